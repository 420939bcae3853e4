//! The committed CRDs of add-ons and fleets are the generated ones, and keep what Open Cluster Management's keep.
#![cfg(test)]

use std::path::{Path, PathBuf};
use std::{env, fs};

use kubework_api::{addon, fleet};
use serde_json::Value;

fn file_of(crd: &Value) -> String {
    format!("{}.crd.yaml", crd["spec"]["names"]["plural"].as_str().unwrap())
}

/// Each with its folder in the chart.
fn all() -> impl Iterator<Item = (&'static str, Value)> {
    let addons =
        addon::crd::all().into_iter().chain(addon::crd::for_rollouts()).map(|crd| ("addons", crd));
    addons.chain(fleet::crd::all().into_iter().map(|crd| ("fleet", crd)))
}

#[test]
fn the_chart_holds_the_current_crds() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../charts/work-hub/files");
    for (feature, crd) in all() {
        let folder = folder.join(feature);
        let header =
            "# Generated from agent-core/api: KUBEWORK_UPDATE_CRDS=1 cargo test --test addon_crds";
        let (path, yaml) = (folder.join(file_of(&crd)), serde_saphyr::to_string(&crd).unwrap());
        let wanted = format!("{header}\n{yaml}");
        if env::var_os("KUBEWORK_UPDATE_CRDS").is_some() {
            fs::write(&path, &wanted).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap() == wanted, "{path:?} is stale: {header}");
    }
}

fn assert_keeps(ours: &Value, stock: &Value, at: &str) {
    assert_eq!(ours["type"], stock["type"], "{at}");
    if ours["x-kubernetes-preserve-unknown-fields"] == true {
        return;
    }
    for (key, field) in stock["properties"].as_object().into_iter().flatten() {
        assert_keeps(&ours["properties"][key], field, &format!("{at}.{key}"));
    }
    if let Some(items) = stock.get("items") {
        assert_keeps(&ours["items"], items, at);
    }
}

#[test]
#[ignore = "needs Open Cluster Management's CRDs in the folder that KUBEWORK_STOCK_CRDS names"]
fn every_stock_field_is_kept_in_every_version() {
    let folder = PathBuf::from(env::var_os("KUBEWORK_STOCK_CRDS").unwrap());
    for (_, ours) in all().filter(|(_, crd)| crd["spec"]["group"] != "kubework.dev") {
        let ours = &ours;
        let text = fs::read_to_string(folder.join(file_of(ours))).unwrap();
        let stock: Value = serde_saphyr::from_str(&text).unwrap();
        for (index, theirs) in stock["spec"]["versions"].as_array().unwrap().iter().enumerate() {
            let version = &ours["spec"]["versions"][index];
            assert_eq!(
                (&version["name"], &version["storage"]),
                (&theirs["name"], &theirs["storage"])
            );
            for part in ["spec", "status"] {
                let [mine, theirs] =
                    [version, theirs].map(|v| &v["schema"]["openAPIV3Schema"]["properties"][part]);
                assert_keeps(
                    mine,
                    theirs,
                    &format!("{} {} {part}", file_of(ours), version["name"]),
                );
            }
        }
    }
}
