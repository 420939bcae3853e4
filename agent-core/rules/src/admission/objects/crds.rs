//! The schemas of custom resources.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::schema::Schema;

/// The schemas of the kinds that some CRDs define. Each is read when an object first needs it.
#[derive(Debug, Default)]
pub struct Schemas(HashMap<(String, String), Version>);

#[derive(Debug)]
struct Version {
    json: Box<RawValue>,
    schema: OnceLock<Option<Schema>>,
}

#[derive(Deserialize)]
struct Crd {
    spec: CrdSpec,
}

#[derive(Deserialize)]
struct CrdSpec {
    group: String,
    names: Names,
    versions: Vec<CrdVersion>,
}

#[derive(Deserialize)]
struct Names {
    kind: String,
}

#[derive(Deserialize)]
struct CrdVersion {
    name: String,
    schema: Option<Wrapped>,
}

#[derive(Deserialize)]
struct Wrapped {
    #[serde(rename = "openAPIV3Schema")]
    schema: Box<RawValue>,
}

impl Schemas {
    /// Adds the versions of a CustomResourceDefinition, given as JSON text.
    pub fn add(&mut self, crd: &str) -> Result<(), serde_json::Error> {
        let CrdSpec { group, names, versions } = serde_json::from_str::<Crd>(crd)?.spec;
        for CrdVersion { name, schema } in versions {
            let version = schema.map(|it| Version { json: it.schema, schema: OnceLock::new() });
            self.0.extend(version.map(|it| ((format!("{group}/{name}"), names.kind.clone()), it)));
        }
        Ok(())
    }

    pub(super) fn get(&self, api_version: &str, kind: &str) -> Option<&Schema> {
        let version = self.0.get(&(api_version.to_owned(), kind.to_owned()))?;
        let read = || {
            let mut schema: Schema = serde_json::from_str(version.json.get()).ok()?;
            // The agent never sends a status.
            schema.properties.remove("status");
            schema.required.retain(|key| &**key != "status");
            Some(Schema { is_resource: true, ..schema })
        };
        version.schema.get_or_init(read).as_ref()
    }
}
