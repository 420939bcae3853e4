//! One `kubectl work apply` that moves objects between works.

use kubework_tests::Outcome;

use super::*;

async fn apply(scene: &Scene, works: &[&Value]) -> Result<Outcome> {
    scene.plugin(&["apply", "-f", "-"]).stdin(json!(works).to_string()).run().await
}

/// Two works, and a ConfigMap for each that keeps it from being empty.
fn two_works(scene: &Scene) -> [(Value, Value); 2] {
    ["a", "b"].map(|name| {
        let anchor = scene.config_map(name, json!({}));
        (scene.work(&[&anchor]), anchor)
    })
}

#[tokio::test]
async fn a_crd_keeps_its_objects_as_it_moves_in_either_order() -> Result<()> {
    let scene = start().await?;
    let ((crd, group), mut works) = (widget_crd(&["v1"]), two_works(&scene));
    scene.deliver(&with_manifests(&works[0].0, &[&works[0].1, &crd])).await?;
    scene.spoke.install_crd(&crd).await?;
    let widget = scene.object(&format!("{group}/v1"), "Widget", "w", json!({}));
    let widget = scene.spoke.create(&widget).await?;

    for _ in 0..6 {
        let [(loser, _), (gainer, anchor)] = &works;
        let outcome = apply(&scene, &[loser, &with_manifests(gainer, &[anchor, &crd])]).await?;
        assert_eq!(outcome.code, 0, "{outcome}");
        scene.wait_owners(&crd, &[gainer]).await?;
        scene.assert_intact(&widget).await?;
        works.reverse();
    }
    Ok(())
}

#[tokio::test]
async fn works_swap_objects_without_losing_either() -> Result<()> {
    let scene = start().await?;
    let [(a, mut of_a), (b, mut of_b)] = two_works(&scene);
    scene.deliver(&a).await?;
    scene.deliver(&b).await?;
    let first = [scene.spoke.get(&of_a).await?, scene.spoke.get(&of_b).await?];
    for _ in 0..4 {
        std::mem::swap(&mut of_a, &mut of_b);
        let swapped = [with_manifests(&a, &[&of_a]), with_manifests(&b, &[&of_b])];
        let outcome = apply(&scene, &swapped.each_ref()).await?;
        assert_eq!(outcome.code, 0, "{outcome}");
        scene.wait_owners(&of_a, &[&a]).await?;
        scene.wait_owners(&of_b, &[&b]).await?;
        for object in &first {
            scene.assert_intact(object).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_loss_is_held_back_when_the_gain_fails() -> Result<()> {
    let scene = start().await?;
    let ([(loser, rest), (gainer, _)], moved) = (two_works(&scene), new_namespace());
    let before = scene.deliver(&with_manifests(&loser, &[&rest, &moved])).await?;
    // A work that is being deleted takes no edit.
    scene.put(&with_finalizer(&gainer)).await?;
    scene.hub.delete(&gainer).await?;

    let outcome = apply(&scene, &[&loser, &with_manifests(&gainer, &[&moved])]).await?;
    assert_eq!(scene.hub.get(&loser).await?["spec"], before["spec"], "{outcome}");
    assert!(outcome.code != 0 && outcome.stderr.contains("it was not sent"), "{outcome}");
    Ok(())
}
