//! An AdmissionReview, read so that the objects in it stay text.

use k8s_openapi::api::authentication::v1::UserInfo;
use kubework_rules::admission::{Annotations, Carrier, Work, nests_deeper_than};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::body::Refusal;

/// What an API server accepts in an object, and the review around it.
const MAX_DEPTH: usize = 10_000 + 2;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Review<'a> {
    pub api_version: super::reply::ApiVersion,
    #[serde(borrow)]
    pub request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request<'a> {
    pub uid: String,
    #[serde(default)]
    pub namespace: String,
    #[serde(default)]
    pub user_info: UserInfo,
    #[serde(default)]
    sub_resource: String,
    #[serde(borrow)]
    object: Option<Object<'a>>,
    #[serde(borrow)]
    old_object: Option<Object<'a>>,
}

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

/// A creation or an update.
pub(super) struct Change<'a> {
    pub new: Version<'a>,
    pub old: Option<Version<'a>>,
}

/// The object before or after a change.
pub(super) struct Version<'a> {
    /// As JSON text.
    pub metadata: &'a str,
    /// The work's spec, or the replica set's template, as JSON text.
    pub spec: &'a str,
    carrier: Carrier,
    name: String,
    annotations: Annotations,
}

impl<'a> Review<'a> {
    pub fn read(body: &'a [u8]) -> Result<Self, Refusal> {
        if nests_deeper_than(body, MAX_DEPTH) {
            return Err(Refusal::malformed(format!("it nests more than {MAX_DEPTH} levels deep")));
        }
        parse(str::from_utf8(body).map_err(Refusal::malformed)?)
    }

    /// `None` for a deletion or a write to status, which no rule concerns.
    pub fn change(&self, carrier: Carrier) -> Result<Option<Change<'a>>, Refusal> {
        let Request { object, old_object, sub_resource, .. } = &self.request;
        let Some(object) = object.as_ref().filter(|_| sub_resource.is_empty()) else {
            return Ok(None);
        };
        let old = old_object.as_ref().map(|old| Version::of(old, carrier)).transpose()?;
        Ok(Some(Change { new: Version::of(object, carrier)?, old }))
    }

    /// The same as JSON, before and after, with no template: the metadata and the rest of the spec are small.
    pub fn documents(&self) -> Result<Option<(Value, Option<Value>)>, Refusal> {
        let Request { object, old_object, sub_resource, .. } = &self.request;
        let Some(object) = object.as_ref().filter(|_| sub_resource.is_empty()) else {
            return Ok(None);
        };
        Ok(Some((object.document()?, old_object.as_ref().map(Object::document).transpose()?)))
    }
}

impl Object<'_> {
    fn document(&self) -> Result<Value, Refusal> {
        let [metadata, spec] =
            [self.metadata, self.spec].map(|raw| raw.map_or("{}", RawValue::get));
        let without = |json, bulky: &str| {
            let fields = parse::<std::collections::BTreeMap<String, &RawValue>>(json)?
                .into_iter()
                .filter(|(key, _)| key != bulky);
            fields
                .map(|(key, raw)| Ok((key, parse::<Value>(raw.get())?)))
                .collect::<Result<Value, Refusal>>()
        };
        Ok(
            json!({"metadata": without(metadata, "managedFields")?, "spec": without(spec, "manifestWorkTemplate")?}),
        )
    }
}

impl<'a> Version<'a> {
    fn of(object: &Object<'a>, carrier: Carrier) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Metadata {
            name: Option<String>,
            annotations: Option<Annotations>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct ReplicaSetSpec<'a> {
            #[serde(borrow)]
            manifest_work_template: Option<&'a RawValue>,
        }

        let text = |raw: Option<&'a RawValue>| raw.map_or("{}", RawValue::get);
        let metadata = text(object.metadata);
        let Metadata { name, annotations } = parse(metadata)?;
        let spec = match carrier {
            Carrier::Work => object.spec,
            Carrier::ReplicaSet => {
                parse::<ReplicaSetSpec>(text(object.spec))?.manifest_work_template
            }
        };
        let (name, annotations) = (name.unwrap_or_default(), annotations.unwrap_or_default());
        Ok(Self { metadata, spec: text(spec), carrier, name, annotations })
    }

    pub fn work(&self) -> Work<'_> {
        let Self { carrier, name, annotations, spec, .. } = self;
        Work { carrier: *carrier, name, annotations, spec }
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Refusal> {
    serde_json::from_str(json).map_err(|error| Refusal::malformed(error.to_string()))
}
