//! A pod's volumes.

use crate::admission::objects::built_in;
use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;
use crate::admission::text::quote;

const MODES: std::ops::RangeInclusive<i64> = 0..=0o777;

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "Volume" => {
            it.get("name").is(DnsLabel);
            let known = built_in::named("core.v1.Volume");
            let is_source = |key| {
                key != "name" && key != "image" && known.is_some_and(|it| it.field(key).is_some())
            };
            let mut sources =
                it.entries().filter(|entry| is_source(entry.key) && entry.value.is_object());
            if let Some((first, second)) = sources.next().zip(sources.next()) {
                second.conflict(format_args!(
                    "a volume has one source, and this one has {} too",
                    quote(first.key)
                ));
            }
        }
        "ConfigMapVolumeSource" => files(it, "name"),
        "SecretVolumeSource" => files(it, "secretName"),
        "ConfigMapProjection" | "SecretProjection" => _ = it.get("name").required(),
        "ProjectedVolumeSource" | "DownwardAPIVolumeSource" => mode(it.get("defaultMode")),
        "VolumeProjection" => {
            _ = it.at_most_one("secret configMap downwardAPI serviceAccountToken")
        }
        "KeyToPath" => file(it),
        "DownwardAPIVolumeFile" => {
            file(it);
            it.exactly_one("fieldRef resourceFieldRef");
        }
        "ServiceAccountTokenProjection" => {
            it.get("path").is(RelativePath);
            it.get("expirationSeconds").within(600..=1 << 32);
        }
        "HostPathVolumeSource" if it.get("path").text().split('/').any(|part| part == "..") => {
            it.get("path").invalid("the path cannot hold `..`");
        }
        "NFSVolumeSource" if it.get("path").is_set() && !it.get("path").text().starts_with('/') => {
            it.get("path").invalid("the path must start with `/`");
        }
        "EmptyDirVolumeSource" => _ = it.get("sizeLimit").not_negative(),
        "EphemeralVolumeSource" => _ = it.get("volumeClaimTemplate").required(),
        _ => {}
    }
}

fn files<'a>(it: Field<'_, 'a>, name: &'a str) {
    it.get(name).required();
    mode(it.get("defaultMode"));
}

fn file(it: Field<'_, '_>) {
    it.get("path").is(RelativePath);
    mode(it.get("mode"));
}

fn mode(it: Field<'_, '_>) {
    if it.int().is_some_and(|mode| !MODES.contains(&mode)) {
        it.invalid("a mode is from 0 to 0777; in YAML, an octal number starts with 0");
    }
}
