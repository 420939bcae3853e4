//! Finalizers, labels and other fixed names that programs outside this project rely on.

/// Holds a work on the hub until its objects and its record have left the spoke.
pub const WORK_FINALIZER: &str = "cluster.open-cluster-management.io/manifest-work-cleanup";

/// Holds a record on the spoke until its objects are deleted or released.
pub const RECORD_FINALIZER: &str =
    "cluster.open-cluster-management.io/applied-manifest-work-cleanup";

/// Marks a work that a ManifestWorkReplicaSet owns; the TTL clean-up leaves those alone.
pub const REPLICA_SET_LABEL: &str = "work.open-cluster-management.io/manifestworkreplicaset";

/// Holds the manifest's hash on an object that is applied with `ignoreFields`.
pub const SPEC_HASH_ANNOTATION: &str = "open-cluster-management.io/config-spec-hash";
/// On a Namespace or CRD that a work owns: the objects that works have left behind in it.
pub const LEFT_BEHIND_ANNOTATION: &str = "kubework.dev/left-behind";
/// On a Namespace or CRD that outlived its work because others use it: the name of that work. It is
/// deleted once no work uses it, unless this is removed.
pub const DELETION_DEFERRED_ANNOTATION: &str = "kubework.dev/deletion-deferred";

/// On a Job's pod template: any text. A new one runs the Job again, even in a work that is complete.
pub const RUN_ANNOTATION: &str = "kubework.dev/run";
/// On a work with Helm hooks: the revision that it was installed with, until it is first upgraded.
pub const INSTALLED_ANNOTATION: &str = "kubework.dev/installed";

/// The field manager that the agent writes as.
pub const FIELD_MANAGER: &str = "work-agent";

/// The longest work name: a record's name is a 64-character hash, a dash and the work's name.
pub const MAX_WORK_NAME_LENGTH: usize = 253 - 65;

/// The metadata that an object that was exported from a cluster carries along, and no manifest can mean.
pub const SERVER_METADATA: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Whether a text can name a namespace: up to 63 lower-case letters, digits and inner dashes.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_dns_subdomain(text)
}

/// Whether a text can name most other objects: up to 253 characters, in such labels of any length,
/// with dots between them.
pub fn is_dns_subdomain(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && part.trim_matches('-') == part
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_a_short_subdomain_without_dots() {
        let [long, longer] = [64, 254].map(|length| "a".repeat(length));
        for (text, is_label, is_subdomain) in [
            ("a-1", true, true),
            (&long[1..], true, true),
            (&long, false, true),
            ("a.b", false, true),
        ] {
            assert_eq!(
                (is_dns_label(text), is_dns_subdomain(text)),
                (is_label, is_subdomain),
                "{text}"
            );
        }
        for text in ["", "-a", "a-", "A", "a_b", "a..b", "a.", "a.-b", "é", &longer] {
            assert!(!is_dns_label(text) && !is_dns_subdomain(text), "{text}");
        }
    }
}
