//! What the plugin says beforehand, against what the agent then does.

use super::*;

#[tokio::test]
async fn works_that_one_command_deletes_keep_nothing_for_each_other() -> Result<()> {
    let scene = start().await?;
    let namespace = new_namespace();
    let [shared, tenant] = ["shared", "tenant"].map(|id| config_map_in(&namespace, id));
    let (a, b) = (scene.work(&[&namespace, &shared]), scene.work(&[&shared, &tenant]));
    scene.deliver(&a).await?;
    scene.deliver(&b).await?;
    assert_says(&scene.dry_run(&[&a]).await?, &shared, "kept")?;

    let preview = scene.dry_run(&[&a, &b]).await?;
    scene.plugin(&["delete", name(&a), name(&b)]).succeeds().await?;
    assert!(!scene.spoke.exists(&namespace).await?);
    assert!(!preview.contains("kept"), "{preview}");
    [&shared, &tenant].iter().try_for_each(|it| assert_says(&preview, it, "would be deleted"))
}

#[tokio::test]
async fn what_one_of_them_orphans_stays_and_so_does_its_namespace() -> Result<()> {
    let scene = start().await?;
    let namespace = new_namespace();
    let (inside, shared) = (config_map_in(&namespace, "a"), scene.config_map("shared", json!({})));
    let owner = scene.work(&[&namespace, &shared]);
    let keeper = orphaning_all(&scene.work(&[&inside, &shared]));
    scene.deliver(&owner).await?;
    scene.deliver(&keeper).await?;

    let preview = scene.dry_run(&[&owner, &keeper]).await?;
    scene.plugin(&["delete", name(&owner), name(&keeper)]).succeeds().await?;
    for object in [&namespace, &inside, &shared] {
        scene.assert_released(object).await?;
        assert_says(&preview, object, "would be kept")?;
    }
    Ok(())
}

#[tokio::test]
async fn an_unreadable_option_keeps_what_was_there_first() -> Result<()> {
    let scene = start().await?;
    let [found, made] = ["found", "made"].map(|name| scene.config_map(name, json!({})));
    scene.spoke.create(&found).await?;
    let work = scene.work(&[&found, &made]);
    scene.deliver(&work).await?;
    scene.put(&with_option(&work, "adopt", "Keep")).await?;
    scene.wait_saying(&work, "Ready", &["adopt"]).await?;

    let preview = scene.dry_run(&[&work]).await?;
    scene.remove(&work).await?;
    scene.assert_released(&found).await?;
    assert!(!scene.spoke.exists(&made).await?);
    assert_says(&preview, &found, "would be kept")?;
    assert!(preview.contains("configmap/made would be deleted"), "{preview}");
    Ok(())
}

#[tokio::test]
async fn an_orphan_stays_when_its_rule_is_dropped_with_its_manifest() -> Result<()> {
    let scene = start().await?;
    let [orphan, pruned, rest] =
        ["orphan", "pruned", "rest"].map(|name| scene.config_map(name, json!({})));
    let work = scene.work(&[&rest]);
    let all = with_manifests(&work, &[&orphan, &pruned, &rest]);
    scene.deliver(&orphaning(&all, &[&orphan])).await?;

    let preview = scene.diff(&work).await?;
    scene.deliver(&work).await?;
    scene.wait_recorded(&work, &["rest"]).await?;
    scene.assert_released(&orphan).await?;
    assert!(!scene.spoke.exists(&pruned).await?);
    assert_says(&preview, &orphan, "release")?;
    assert_says(&preview, &pruned, "delete")
}

#[tokio::test]
async fn status_names_an_adopted_namespace_and_delete_warns_before_it_takes_it() -> Result<()> {
    let scene = start().await?;
    let (found, made) = (new_namespace(), new_namespace());
    let strangers = config_map_in(&found, "strangers");
    scene.spoke.create(&found).await?;
    scene.spoke.create(&strangers).await?;
    let work = scene.work(&[&found, &made]);
    let reported = scene.deliver(&work).await?;
    let adopted = message(&reported, "Adopted");
    assert!(adopted.contains(name(&found)) && !adopted.contains(name(&made)), "{adopted:?}");

    let warning = format!("{} was there before the work, and goes with all", name(&found));
    for flags in [&["--dry-run"][..], &[]] {
        let outcome = scene.plugin(&["delete", name(&work)]).args(flags).run().await?;
        assert!(outcome.code == 0 && outcome.stderr.contains(&warning), "{outcome}");
        assert!(!outcome.stderr.contains(&format!("{} was there", name(&made))), "{outcome}");
        assert_eq!(scene.spoke.exists(&strangers).await?, !flags.is_empty());
    }
    Ok(())
}
