//! CustomResourceDefinitions themselves.

use super::webhooks;
use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;
use crate::admission::text::quote;

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "CustomResourceDefinitionSpec" => {
            [identity, versions].into_iter().for_each(|rules| it.check(rules))
        }
        "CustomResourceDefinitionNames" => {
            let lists = it.get("shortNames").items().chain(it.get("categories").items());
            it.set_of("plural singular")
                .into_iter()
                .chain(lists)
                .for_each(|name| _ = name.is(DnsLabel));
            for kind in it
                .set_of("kind listKind")
                .into_iter()
                .filter(|kind| !DnsLabel.accepts(&kind.text().to_lowercase()))
            {
                kind.is(DnsLabel);
            }
        }
        "CustomResourceDefinitionVersion" => {
            it.get("name").is(DnsLabel);
            let root = it.at("schema.openAPIV3Schema").required();
            root.get("type").one_of("object");
            structural(root);
        }
        "CustomResourceColumnDefinition" => {
            it.get("type").one_of("integer number string boolean date");
            if !it.get("jsonPath").text().is_empty() && !it.get("jsonPath").text().starts_with('.')
            {
                it.get("jsonPath").invalid("the path must start with a dot");
            }
        }
        "CustomResourceConversion"
            if it.get("strategy").one_of("None Webhook").text() == "Webhook" =>
        {
            it.at("webhook.clientConfig").required();
        }
        "WebhookClientConfig" => webhooks::client(it),
        "ServiceReference" => webhooks::service(it),
        "JSONSchemaProps" => {
            it.get("type").one_of("object array string integer number boolean");
            it.get("x-kubernetes-list-type").one_of("atomic set map");
            it.get("x-kubernetes-map-type").one_of("atomic granular");
            for forbidden in it.set_of(
                "$ref $schema id definitions dependencies patternProperties additionalItems",
            ) {
                forbidden.invalid("a CRD's schema cannot have it");
            }
        }
        _ => {}
    }
}

fn identity(spec: Field<'_, '_>) {
    let (group, plural) = (spec.get("group").is(DnsSubdomain), spec.at("names.plural"));
    spec.get("scope").one_of("Namespaced Cluster");
    if DnsSubdomain.accepts(group.text()) && !group.text().contains('.') {
        group.invalid("the group needs a dot, as in `example.com`");
    }
    let (name, wanted) =
        (spec.root().at("metadata.name"), format!("{}.{}", plural.text(), group.text()));
    if DnsSubdomain.accepts(&wanted) && name.text() != wanted {
        name.conflict(format_args!(
            "the name must be the plural and the group; write {}",
            quote(wanted)
        ));
    }
}

fn versions(spec: Field<'_, '_>) {
    let versions = spec.get("versions");
    Field::unique(versions.items().map(|version| version.get("name")));
    if versions.items().filter(|version| version.get("storage").value == true).count() != 1 {
        versions.conflict("exactly one version must have `storage: true`");
    }
}

/// Every value that a schema describes must have a type.
fn structural(schema: Field<'_, '_>) {
    if !schema.value.is_object() {
        return;
    }
    let is_untyped = ["x-kubernetes-int-or-string", "x-kubernetes-preserve-unknown-fields"]
        .iter()
        .any(|key| schema.value[key] == true);
    let type_ = schema.get("type");
    if !is_untyped {
        type_.required();
    }
    if type_.text() == "array" {
        schema.get("items").required();
    }
    if schema.value["x-kubernetes-list-type"] == "map" {
        let keys = schema.get("x-kubernetes-list-map-keys").required().items();
        for key in keys.filter(|key| schema.value["items"]["properties"].get(key.text()).is_none())
        {
            key.check(|key| key.conflict("the list's items have no such field"));
        }
    }
    schema
        .get("properties")
        .entries()
        .chain(schema.set_of("items additionalProperties"))
        .for_each(structural);
}
