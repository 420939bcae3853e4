//! Admission webhooks and aggregated APIs.

use super::PORTS;
use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;
use crate::admission::text::quote;

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            Field::unique(it.get("webhooks").items().map(|webhook| webhook.get("name")));
        }
        "MutatingWebhook" | "ValidatingWebhook" => {
            let name = it.get("name").is(DnsSubdomain);
            if DnsSubdomain.accepts(name.text()) && name.text().split('.').count() < 3 {
                name.invalid(
                    "a webhook's name has at least three parts, as in `check.example.com`",
                );
            }
            it.get("timeoutSeconds").within(1..=30);
            if matches!(it.get("sideEffects").text(), "Some" | "Unknown") {
                it.get("sideEffects").one_of("None NoneOnDryRun");
            }
            let versions = it.get("admissionReviewVersions");
            if versions.value.is_array()
                && !versions.items().any(|version| matches!(version.text(), "v1" | "v1beta1"))
            {
                versions.conflict("it must include v1");
            }
            versions.items().for_each(|version| _ = version.is(DnsLabel));
        }
        "WebhookClientConfig" => client(it),
        "ServiceReference" if it.root().get("kind").text() != "APIService" => service(it),
        "RuleWithOperations" => {
            ["operations", "apiGroups", "apiVersions", "resources"]
                .into_iter()
                .for_each(|key| _ = it.get(key).required());
            it.get("scope").one_of("* Cluster Namespaced");
        }
        "APIService" => api_service(it.get("spec").required()),
        _ => {}
    }
}

pub fn client(it: Field<'_, '_>) {
    it.exactly_one("url service");
    let url = it.get("url");
    if !url.text().is_empty() && !url.text().to_lowercase().starts_with("https://") {
        url.invalid("the URL must start with `https://`");
    }
}

pub fn service(it: Field<'_, '_>) {
    it.get("port").within(PORTS);
    let path = it.get("path");
    let is_valid = |path: &str| path.split_terminator('/').all(|part| DnsSubdomain.accepts(part));
    if !path.text().is_empty() && !path.text().strip_prefix('/').is_some_and(is_valid) {
        path.invalid("the path must start with `/`, and have lower-case DNS names as its parts");
    }
}

fn api_service(spec: Field<'_, '_>) {
    let (group, version) =
        (spec.get("group").is(DnsSubdomain), spec.get("version").required().is(DnsLabel));
    spec.get("groupPriorityMinimum").required().within(1..=20_000);
    spec.get("versionPriority").required().within(1..=1000);
    let (name, wanted) =
        (spec.root().at("metadata.name"), format!("{}.{}", version.text(), group.text()));
    if version.is_set() && name.text() != wanted {
        name.conflict(format_args!(
            "the name must be the version and the group; write {}",
            quote(wanted)
        ));
    }
    for service in spec.set_of("service") {
        ["namespace", "name"].into_iter().for_each(|key| _ = service.get(key).required());
        service.get("port").within(PORTS);
    }
    for skips in spec
        .set_of("insecureSkipTLSVerify")
        .into_iter()
        .filter(|it| it.value == true && !spec.get("service").is_set())
    {
        skips.conflict("it needs a `service`");
    }
}
