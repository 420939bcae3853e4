//! Reading and merging the files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use kube::config::Kubeconfig;
use serde_json::Value;

/// The fields that are paths from the file's own folder.
const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// The files as one, in which the first to set something wins.
pub fn read(paths: &[PathBuf]) -> Result<Kubeconfig> {
    let merge = |merged: Kubeconfig, path: &PathBuf| {
        read_one(path)
            .and_then(|next| Ok(merged.merge(next)?))
            .with_context(|| path.display().to_string())
    };
    paths.iter().try_fold(Kubeconfig::default(), merge)
}

fn read_one(path: &Path) -> Result<Kubeconfig> {
    let bytes = std::fs::read(path)?;
    // Further lines of an error would quote the file, credentials and all.
    let documents: Vec<Value> =
        serde_saphyr::from_multiple(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| anyhow!("{}", error.to_string().lines().next().unwrap_or_default()))?;
    let mut merged = Kubeconfig::default();
    for mut document in documents {
        tidy(&mut document, &std::path::absolute(path)?.with_file_name(""));
        name_everything(&mut document);
        // This error would quote a value.
        merged = merged.merge(
            serde_json::from_value(document)
                .ok()
                .context("it is no kubeconfig, or one of its fields has the wrong type")?,
        )?;
    }
    Ok(merged)
}

/// Go cannot tell null or an empty string from a field that was left out.
fn tidy(value: &mut Value, folder: &Path) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| tidy(item, folder)),
        Value::Object(fields) => {
            fields.retain(|key, it| {
                !(it.is_null() || (it == "" && key != "name")) && key != "preferences"
            });
            for (key, field) in fields {
                match field.as_str() {
                    Some(path)
                        if PATHS.contains(&&**key) || (key == "command" && path.contains('/')) =>
                    {
                        *field = folder.join(path).display().to_string().into()
                    }
                    _ if key != "extensions" => tidy(field, folder),
                    _ => {}
                }
            }
        }
        _ => {}
    }
}

/// An entry that is not in use needs no name, and a context no cluster.
fn name_everything(document: &mut Value) {
    for list in ["clusters", "contexts", "users"] {
        let entries = document.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for entry in entries.filter_map(Value::as_object_mut) {
            entry.entry("name").or_insert("".into());
            if let Some(context) = entry.get_mut("context").and_then(Value::as_object_mut) {
                context.entry("cluster").or_insert("".into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_entry_may_lack_its_name_and_a_context_its_cluster() {
        let mut document = serde_json::json!({
            "contexts": [{"name": null, "context": {"cluster": null}}, {"name": "a", "context": {"cluster": ""}}],
            "users": [{"user": {}}],
        });
        super::tidy(&mut document, "".as_ref());
        super::name_everything(&mut document);
        assert_eq!(
            serde_json::from_value::<super::Kubeconfig>(document).unwrap().contexts.len(),
            2
        );
    }
}
