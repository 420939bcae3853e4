//! What admission says of mutated objects, against a strict dry run.
//!
//! `KUBEWORK_MUTANTS` says how many to try, and `KUBEWORK_MUTANT_SEED` picks them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use kubework_rules::admission::{self, Code, Limits, Rule, Schemas, Violation};
use kubework_tests::{Cluster, Tool, api_status, object, repository, work};
use serde_json::Value;

use crate::mutants::{self, Mutant};

/// A larger CRD takes the server a second or more for each mutant, and has nothing that others lack.
const LARGEST_MUTATED: usize = 50_000;

fn setting(name: &str, default: u64) -> Result<u64> {
    std::env::var(name).map_or(Ok(default), |text| text.parse().context(name.to_owned()))
}

fn files_in(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let mut files =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.to_string_lossy().ends_with(ending));
    files.sort();
    Ok(files)
}

fn objects_in(text: &[u8]) -> Result<Vec<Value>> {
    Ok(kubectl_work::input::parse("input", text)?
        .documents
        .into_iter()
        .map(|it| it.value)
        .collect())
}

fn examples() -> Result<Vec<Value>> {
    let folders =
        ["kinds", "shop"].map(|name| files_in(&repository().join("examples").join(name), ".yaml"));
    let files = folders.into_iter().collect::<Result<Vec<_>>>()?.concat();
    Ok(files.iter().map(|file| objects_in(&fs::read(file)?)).collect::<Result<Vec<_>>>()?.concat())
}

fn violations(object: &Value, schemas: &Schemas) -> Vec<Violation> {
    let limits = Limits { manifest_bytes: usize::MAX };
    let mut all =
        admission::inspect_document(&work("edge", "app", [object.clone()]), None, &limits, schemas);
    // These are about the work, and not about what its spoke would say.
    all.retain(|it| !matches!(it.rule, Rule::HelmHook | Rule::Work(Code::TooManyManifests)));
    all
}

/// The server's refusal, unless it accepts the object. Only what the object itself causes counts.
async fn refusal(cluster: &Cluster, original: &Value, object: &Value) -> Result<Option<String>> {
    let path = cluster.path_of(original).await?;
    let path = format!("{}?dryRun=All&fieldValidation=Strict", path.rsplit_once('/').unwrap().0);
    match cluster.request(Method::POST, &path, object).await {
        Err(error) => match api_status(&error) {
            Some(status) if status.code == 409 => Ok(None),
            Some(status) if matches!(status.code, 400 | 422 | 500) => {
                Ok(Some(status.message.clone()))
            }
            // Some malformed schemas make the server's handler panic, and drop the connection.
            None if original["kind"] == "CustomResourceDefinition" => Ok(Some(error.to_string())),
            _ => Err(error),
        },
        Ok(_) => Ok(None),
    }
}

/// Gives the cluster the objects' namespaces and CRDs.
async fn prepare(cluster: &Cluster, objects: &mut [Value]) -> Result<Schemas> {
    let mut schemas = Schemas::default();
    let crds = objects.iter().filter(|it| it["kind"] == "CustomResourceDefinition");
    let crds = BTreeMap::from_iter(crds.map(|crd| (crd["spec"]["names"]["kind"].as_str(), crd)));
    for (_, crd) in
        crds.iter().filter(|(kind, _)| objects.iter().any(|it| it["kind"].as_str() == **kind))
    {
        schemas.add(&crd.to_string())?;
        cluster.install_crd(crd).await?;
    }
    let mut namespaces = BTreeMap::new();
    for it in objects {
        let kind = kubework_rules::kinds::Catalog::default().identify(&it.clone().into());
        if kind.scope == Some(kubework_rules::kinds::Scope::Namespaced)
            && kind.identifier.namespace.is_empty()
        {
            it["metadata"]["namespace"] = "default".into();
        }
        namespaces.extend(
            it["metadata"]["namespace"]
                .as_str()
                .map(|name| (name.to_owned(), object("v1", "Namespace", "", name))),
        );
    }
    for namespace in namespaces.values() {
        cluster.apply(namespace).await?;
    }
    Ok(schemas)
}

async fn compare(cluster: &Cluster, mut objects: Vec<Value>, count: u64) -> Result<()> {
    let schemas = prepare(cluster, &mut objects).await?;
    let mut by_kind = BTreeMap::<_, Vec<_>>::new();
    for object in &objects {
        let said = violations(object, &schemas);
        ensure!(said.is_empty(), "of the unchanged {}: {said:?}", object["metadata"]["name"]);
        if object.to_string().len() <= LARGEST_MUTATED {
            ensure!(
                refusal(cluster, object, object).await?.is_none(),
                "{} is refused",
                object["metadata"]["name"]
            );
            by_kind.entry(object["kind"].to_string()).or_default().push(object);
        }
    }
    let (kinds, first) = (Vec::from_iter(by_kind.values()), setting("KUBEWORK_MUTANT_SEED", 0)?);
    let verdicts = stream::iter(first..first + count).map(async |seed| {
        let mut rng = Rng::with_seed(seed);
        let original = rng.choice(kinds[seed as usize % kinds.len()]).unwrap();
        let Mutant { object, story } = mutants::of(original, &mut rng);
        let theirs = refusal(cluster, original, &object).await.context(story.clone())?;
        anyhow::Ok((story, theirs, violations(&object, &schemas)))
    });
    let verdicts: Vec<_> = verdicts.buffer_unordered(4).try_collect().await?;

    let (mut refused, mut caught, mut denied, mut wronged, mut doubted) = (0, 0, 0, 0, 0);
    for (story, theirs, ours) in verdicts {
        let is_denied = ours.iter().any(Violation::is_error);
        match (theirs, ours.first()) {
            (Some(why), None) => {
                refused += 1;
                eprintln!(
                    "missed: {story}: {}",
                    &why[why.floor_char_boundary(why.len().saturating_sub(200))..]
                );
            }
            (Some(_), Some(_)) => {
                (refused, caught, denied) = (refused + 1, caught + 1, denied + u32::from(is_denied))
            }
            (None, Some(first)) => {
                *(if is_denied { &mut wronged } else { &mut doubted }) += 1;
                eprintln!(
                    "{} though accepted: {story}: {first}",
                    if is_denied { "denied" } else { "warned of" }
                );
            }
            (None, None) => {}
        }
    }
    eprintln!(
        "{count} mutants of {} kinds. Of {refused} that the server refuses, {caught} draw a finding, {denied} an error. \
         Of those that it accepts, {wronged} draw an error and {doubted} a warning.",
        kinds.len()
    );
    ensure!(kinds.len() >= 25 && wronged == 0 && caught * 100 >= refused * 95);
    Ok(())
}

#[tokio::test]
async fn mutated_examples_are_judged_as_the_server_judges_them() -> Result<()> {
    compare(&crate::plane().await?.hub, examples()?, setting("KUBEWORK_MUTANTS", 1000)?).await
}

#[tokio::test]
#[ignore = "needs KUBEWORK_APPS"]
async fn so_are_mutated_applications() -> Result<()> {
    let plane = crate::plane().await?;
    let (folder, mut objects) =
        (std::env::var_os("KUBEWORK_APPS").context("KUBEWORK_APPS is not set")?, examples()?);
    for file in files_in(folder.as_ref(), ".yaml.gz")? {
        let text = Tool::new(&plane.sandbox, Ok("gzip")).arg("-dc").arg(file).succeeds().await?;
        objects.extend(objects_in(text.as_bytes())?);
    }
    compare(&plane.spoke, objects, setting("KUBEWORK_MUTANTS", 1000)?).await
}
