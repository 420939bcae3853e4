//! The stable name of every rule.

use std::fmt;

use serde::{Serialize, Serializer};

use super::Severity;

macro_rules! codes {
    ($($variant:ident $name:literal $severity:ident,)*) => {
        /// A rule. Its name never changes, so scripts and dashboards may rely on it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Code {
            /// Every rule.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that users see.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// How grave a fault is when it is new.
            pub fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity,)*
                }
            }
        }
    };
}

codes! {
    SpecUnreadable "spec-unreadable" Error,
    NameTooLong "name-too-long" Error,
    NoManifests "no-manifests" Error,
    ManifestMalformed "manifest-malformed" Error,
    ManifestIncomplete "manifest-incomplete" Error,
    ManifestGenerateName "manifest-generate-name" Error,
    ManifestTooDeep "manifest-too-deep" Error,
    DuplicateManifest "duplicate-manifest" Error,
    DuplicateObject "duplicate-object" Error,
    ManifestsTooLarge "manifests-too-large" Error,
    TooManyManifests "too-many-manifests" Error,
    TooManyExpressions "too-many-expressions" Error,
    FeedbackPathSyntax "feedback-path-syntax" Error,
    FeedbackNameConflict "feedback-name-conflict" Error,
    CelInvalid "cel-invalid" Error,
    CelMissing "cel-missing" Error,
    ConditionNameInvalid "condition-name-invalid" Error,
    IgnoreSyntax "ignore-syntax" Error,
    IgnoreIdentity "ignore-identity" Error,
    OrphanRuleMisspelt "orphan-rule-misspelt" Error,
    OrphanRuleWildcard "orphan-rule-wildcard" Error,
    OrphanRuleForeground "orphan-rule-foreground" Error,
    OrphanRulesMissing "orphan-rules-missing" Error,
    TtlNegative "ttl-negative" Error,
    ExecutorIncomplete "executor-incomplete" Error,
    ExecutorForbidden "executor-forbidden" Error,
    ExecutorReviewFailed "executor-review-failed" Error,
    AnnotationInvalid "annotation-invalid" Error,
    DependsOnItself "depends-on-itself" Error,
    ClusterWrite "cluster-write" Error,
    SchemaUnknownField "schema-unknown-field" Error,
    SchemaMissingField "schema-missing-field" Error,
    SchemaInvalidValue "schema-invalid-value" Error,
    SchemaDuplicateKey "schema-duplicate-key" Error,
    NamespaceMissing "namespace-missing" Warning,
    ApiVersionRemoved "api-version-removed" Warning,
    KindMisspelt "kind-misspelt" Warning,
    ConfigUnmatched "config-unmatched" Warning,
    ConfigShadowed "config-shadowed" Warning,
    RuleIneffective "rule-ineffective" Warning,
    NoWellKnownStatus "no-well-known-status" Warning,
    NoWellKnownCondition "no-well-known-condition" Warning,
    FeedbackNameWellKnown "feedback-name-well-known" Warning,
    FeedbackVersionMismatch "feedback-version-mismatch" Warning,
    FeedbackNeedsRaw "feedback-needs-raw" Warning,
    PathNoSuchField "path-no-such-field" Warning,
    ConditionReserved "condition-reserved" Warning,
    SsaOptionsUnused "ssa-options-unused" Warning,
    OrphanRuleUnmatched "orphan-rule-unmatched" Warning,
    OrphanRulesEmpty "orphan-rules-empty" Warning,
    OrphanHolderDeleted "orphan-holder-deleted" Warning,
    TtlWithoutComplete "ttl-without-complete" Warning,
    UpdateDeletesData "update-deletes-data" Warning,
    AnnotationUnknown "annotation-unknown" Warning,
    AnnotationMisplaced "annotation-misplaced" Warning,
}

impl Code {
    /// Whether the rule denies even during a gentle roll-out: Open Cluster Management's webhook
    /// denies it too, or it guards access.
    pub fn is_always_enforced(self) -> bool {
        matches!(
            self,
            Self::SpecUnreadable
                | Self::NoManifests
                | Self::ManifestMalformed
                | Self::ManifestIncomplete
                | Self::ManifestGenerateName
                | Self::DuplicateManifest
                | Self::ManifestsTooLarge
                | Self::ExecutorIncomplete
                | Self::ExecutorForbidden
                | Self::ExecutorReviewFailed
                | Self::ClusterWrite
        )
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}
