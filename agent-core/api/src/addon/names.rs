//! The labels, annotations, finalizers, conditions and reasons of add-ons. Those outside
//! `kubework.dev` are Open Cluster Management's.

/// The API group of Open Cluster Management's add-on resources.
pub const GROUP: &str = "addon.open-cluster-management.io";
/// Where an add-on's agent runs unless something says otherwise.
pub const DEFAULT_INSTALL_NAMESPACE: &str = "open-cluster-management-agent-addon";
/// The signer of certificates that the hub's API server accepts.
pub const KUBE_CLIENT_SIGNER: &str = "kubernetes.io/kube-apiserver-client";
/// The name of a `v1beta1` default config where `v1alpha1` has a supported type with no default.
pub const NO_DEFAULT_CONFIG: &str = "__reserved_no_default__";

/// On a work or a certificate request: the add-on that it belongs to.
pub const NAME_LABEL: &str = "open-cluster-management.io/addon-name";
/// On a work for a hosting cluster: the managed cluster that it serves.
pub const NAMESPACE_LABEL: &str = "open-cluster-management.io/addon-namespace";

/// On a manifest: leave the object behind.
pub const ORPHAN: &str = "addon.open-cluster-management.io/deletion-orphan";
/// On a Job or a Pod: run it when the add-on is deleted. Also the finalizer that waits for it.
pub const PRE_DELETE: &str = "addon.open-cluster-management.io/addon-pre-delete";
/// On a manifest, in hosted mode: `managed`, `hosting` or `none`.
pub const HOSTED_LOCATION: &str = "addon.open-cluster-management.io/hosted-manifest-location";
/// On a ManagedClusterAddOn: the cluster that runs its agent, which makes it hosted.
pub const HOSTING_CLUSTER: &str = "addon.open-cluster-management.io/hosting-cluster-name";
/// On a ManagedClusterAddOn: what `v1alpha1` calls `spec.installNamespace`.
pub const INSTALL_NAMESPACE: &str = "addon.open-cluster-management.io/v1alpha1-install-namespace";
/// On a ClusterManagementAddOn: `self`, or `addon-manager` if Open Cluster Management installs it.
pub const LIFECYCLE: &str = "addon.open-cluster-management.io/lifecycle";
/// On a ManagedCluster: `true` keeps every install strategy from adding or removing add-ons.
pub const NO_AUTOMATIC_INSTALL: &str =
    "addon.open-cluster-management.io/disable-automatic-installation";
/// On a ManagedCluster: the add-ons that no install strategy may put there, separated by commas.
pub const DISABLED_ADDONS: &str = "kubework.dev/disabled-addons";
/// On a ManagedClusterAddOn: an install strategy created it, and may therefore delete it.
pub const AUTOMATIC: &str = "kubework.dev/installed-automatically";
/// On a ManagedClusterAddOn: `NAMESPACE/PLACEMENT/GROUP`, where its cluster was last selected.
pub const PLACED_BY: &str = "kubework.dev/placed-by";
/// On a ClusterManagementAddOn: `true` has a cluster succeed only once the add-on is `Available` there.
pub const AWAIT_AVAILABLE: &str = "kubework.dev/await-available";
/// On a TemplatedAddOn: `true` applies the AddOnDeploymentConfigs in use to its manifests.
pub const APPLY_DEPLOYMENT_CONFIG: &str = "kubework.dev/apply-deployment-config";
/// On a manifest of a template: `true` has its strings taken as they are.
pub const VERBATIM: &str = "kubework.dev/verbatim";
/// On a ManagedCluster: JSON with the `registries` to use where no config names any.
pub const IMAGE_REGISTRIES: &str = "open-cluster-management.io/image-registries";
/// On a hosted work: it is meant to outlive its ManagedClusterAddOn.
pub const ORPHANED_WORK: &str = "kubework.dev/orphaned";

/// Holds a ManagedClusterAddOn until its hook on the hosting cluster has run.
pub const HOSTING_PRE_DELETE_FINALIZER: &str =
    "addon.open-cluster-management.io/hosting-addon-pre-delete";
/// Holds a ManagedClusterAddOn until its works for the hosting cluster are deleted.
pub const HOSTING_WORKS_FINALIZER: &str =
    "addon.open-cluster-management.io/hosting-manifests-cleanup";
/// Holds a TemplatedAddOn until it has been removed from every cluster.
pub const TEMPLATE_FINALIZER: &str = "kubework.dev/addon-cleanup";

/// The works for the managed cluster are applied.
pub const MANIFEST_APPLIED: &str = "ManifestApplied";
/// The works for the hosting cluster are applied.
pub const HOSTING_MANIFEST_APPLIED: &str = "HostingManifestApplied";
/// The hosting cluster is a cluster of this hub.
pub const HOSTING_CLUSTER_VALIDITY: &str = "HostingClusterValidity";
/// The pre-delete hooks have run.
pub const HOOK_COMPLETED: &str = "HookManifestCompleted";
/// The agent's identities are published and its permissions granted.
pub const REGISTRATION_APPLIED: &str = "RegistrationApplied";
/// Its references name the configs that it should have; False while it waits for its turn.
pub const CONFIGURED: &str = "Configured";
/// One of its works is in error.
pub const DEGRADED: &str = "Degraded";
/// Its agent has its certificates.
pub const CERTIFICATE_ROTATED: &str = "ClusterCertificateRotated";
/// Its agent's account for the token driver exists.
pub const TOKEN_READY: &str = "TokenInfrastructureReady";
/// On a TemplatedAddOn: its name is its own, and it is being served.
pub const ACCEPTED: &str = "Accepted";

/// The reasons of those conditions, and of `Available`.
pub mod reason {
    /// The works are applied.
    pub const APPLIED: &str = "AddonManifestApplied";
    /// The agent could not apply a work.
    pub const APPLY_FAILED: &str = "AddonManifestAppliedFailed";
    /// The agent has yet to report on the newest works.
    pub const APPLY_PENDING: &str = "AddonManifestPending";
    /// The works could not be rendered or written.
    pub const WORK_FAILED: &str = "ManifestWorkApplyFailed";
    /// The hosting cluster is known.
    pub const HOSTING_VALID: &str = "HostingClusterValid";
    /// The hosting cluster is unknown.
    pub const HOSTING_INVALID: &str = "HostingClusterInvalid";
    /// The hooks have run.
    pub const HOOK_COMPLETED: &str = "HookManifestIsCompleted";
    /// A hook has yet to succeed.
    pub const HOOK_PENDING: &str = "HookManifestIsNotCompleted";
    /// The add-on needs no registration.
    pub const NO_REGISTRATION: &str = "NilRegistration";
    /// The permissions are granted.
    pub const PERMISSION_APPLIED: &str = "SetPermissionApplied";
    /// Granting them failed.
    pub const PERMISSION_FAILED: &str = "SetPermissionFailed";
    /// They wait for the agent's subject.
    pub const PERMISSION_PENDING: &str = "PermissionConfigPending";
    /// There is no work to judge health by.
    pub const WORK_NOT_FOUND: &str = "WorkNotFound";
    /// A work's objects do not all exist.
    pub const WORK_NOT_APPLIED: &str = "WorkNotApplied";
    /// They all exist, and nothing more is probed.
    pub const WORK_APPLIED: &str = "WorkApplied";
    /// The probed values have not arrived.
    pub const NO_PROBE_RESULT: &str = "NoProbeResult";
    /// The probed values pass.
    pub const PROBE_AVAILABLE: &str = "ProbeAvailable";
    /// The probed values fail.
    pub const PROBE_UNAVAILABLE: &str = "ProbeUnavailable";
    /// The agent renews its Lease.
    pub const LEASE_UPDATED: &str = "ManagedClusterAddOnLeaseUpdated";
    /// It has stopped renewing it.
    pub const LEASE_STOPPED: &str = "ManagedClusterAddOnLeaseUpdateStopped";
    /// There is no Lease.
    pub const LEASE_NOT_FOUND: &str = "ManagedClusterAddOnLeaseNotFound";
    /// It has had its turn.
    pub const CONFIGURED: &str = "ConfigurationsConfigured";
    /// It waits for its turn.
    pub const NOT_CONFIGURED: &str = "ConfigurationsNotConfigured";
    /// Its works have yet to succeed with its configs.
    pub const PROGRESSING: &str = "Progressing";
    /// They have.
    pub const COMPLETED: &str = "Completed";
    /// They cannot be written, or are in error.
    pub const FAILED: &str = "Failed";
    /// Its spec names a type of config that the add-on does not read.
    pub const CONFIG_UNSUPPORTED: &str = "ConfigurationUnsupported";
    /// The add-on's own process has yet to report on its works.
    pub const AWAITING_APPLIED: &str = "WaitingForManifestApplied";
    /// The same, for the hosting cluster.
    pub const AWAITING_HOSTING_APPLIED: &str = "WaitingForHostingManifestApplied";
    /// A work is in error, which may pass.
    pub const WORK_ERROR: &str = "WorkError";
    /// A work is in error until someone acts.
    pub const LASTING_WORK_ERROR: &str = "LastingWorkError";
    /// It needs something that kubework does not do.
    pub const UNSUPPORTED: &str = "UnsupportedByKubework";
    /// A TemplatedAddOn is being served.
    pub const SERVED: &str = "Served";
    /// Another add-on has its name.
    pub const NAME_TAKEN: &str = "NameTaken";
}
