//! How an add-on's agent gets an identity and rights on the hub.

use std::sync::Arc;

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use kubework_api::addon::{
    CustomSigner, Driver, KubeClient, RegistrationConfig, RegistrationType, Subject,
};

use crate::Target;
use crate::definition::guarded;

type Callback<Input, Output> =
    Arc<dyn Fn(Input) -> BoxFuture<'static, Result<Output>> + Send + Sync>;
type Identities = Arc<dyn Fn(&Target) -> Result<Vec<Identity>> + Send + Sync>;

fn callback<Input: Send + 'static, Output: 'static, F>(
    call: impl Fn(Input) -> F + Send + Sync + 'static,
) -> Callback<Input, Output>
where
    F: Future<Output = Result<Output>> + Send + 'static,
{
    let call = Arc::new(call);
    Arc::new(move |input| {
        let call = call.clone();
        guarded(async move { call(input).await }).boxed()
    })
}

/// A certificate that an add-on's agent may ask for.
#[derive(Clone, Debug, PartialEq)]
pub enum Identity {
    /// One for the hub's API server.
    KubeClient(Subject),
    /// One from the add-on's own signer, of this name.
    Custom(String, Subject),
}

/// How far a permission callback got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permissions {
    /// The agent has its rights.
    Granted,
    /// Its subject is not known yet; the callback runs again when it is.
    Pending,
}

/// The identities of an add-on's agent, and what the hub does for them.
#[derive(Clone)]
#[must_use]
pub struct Registration {
    identities: Identities,
    pub(crate) grant: Option<Callback<Target, Permissions>>,
    pub(crate) approve: Option<Callback<(Target, CertificateSigningRequest), ()>>,
    pub(crate) sign: Option<Callback<(Target, CertificateSigningRequest), String>>,
}

impl Registration {
    /// Publishes these identities in each ManagedClusterAddOn's status. Their certificate requests
    /// wait for a person, unless there is a check to [approve](Self::approve) them.
    pub fn new(identities: impl Fn(&Target) -> Vec<Identity> + Send + Sync + 'static) -> Self {
        Self::try_new(move |target| Ok(identities(target)))
    }

    /// [`new`](Self::new), for identities that can fail. Those that were published then stay, and
    /// `RegistrationApplied` has the error.
    pub fn try_new(
        identities: impl Fn(&Target) -> Result<Vec<Identity>> + Send + Sync + 'static,
    ) -> Self {
        Self { identities: Arc::new(identities), grant: None, approve: None, sign: None }
    }

    /// One identity for the hub's API server, with the [usual subject](Target::subject).
    pub fn kube_client(agent: &str) -> Self {
        let agent = agent.to_owned();
        Self::new(move |target| vec![Identity::KubeClient(target.subject(&agent))])
    }

    /// Sets up the agent's RBAC on the hub. It is called when the add-on, its configs or its identities change,
    /// and every ten minutes. Make `target.addon` the owner of what it creates, to have it cleaned up.
    pub fn permissions<F>(self, grant: impl Fn(Target) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Permissions>> + Send + 'static,
    {
        Self { grant: Some(callback(grant)), ..self }
    }

    /// Approves the requests that pass `check`, such as [`csr::verify`](crate::csr::verify). The
    /// others are left for a person, and the error is logged.
    pub fn approve<F>(
        self,
        check: impl Fn(Target, CertificateSigningRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        Self { approve: Some(callback(move |(target, request)| check(target, request))), ..self }
    }

    /// Issues the certificate, in PEM, for an approved request to one of the add-on's own signers.
    /// [`csr::Signer`](crate::csr::Signer) does that with a CA's key.
    pub fn sign<F>(
        self,
        sign: impl Fn(Target, CertificateSigningRequest) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        Self { sign: Some(callback(move |(target, request)| sign(target, request))), ..self }
    }

    /// The target with only the identities that the add-on itself gives it. A cluster can write the
    /// status, so no certificate is approved or signed on the status's word.
    pub(crate) fn vouch(&self, mut target: Target) -> Result<Target> {
        Arc::make_mut(&mut target.addon).status.get_or_insert_default().registrations.clear();
        let own = self.publish(&target, &[])?;
        Arc::make_mut(&mut target.addon).status.get_or_insert_default().registrations = own;
        Ok(target)
    }

    /// What to publish. The cluster's registration agent chooses the driver, and with tokens the
    /// subject too, so those are kept from the `earlier` status.
    pub(crate) fn publish(
        &self,
        target: &Target,
        earlier: &[RegistrationConfig],
    ) -> Result<Vec<RegistrationConfig>> {
        let mut earlier =
            earlier.iter().filter_map(|registration| registration.kube_client.as_ref());
        let published = (self.identities)(target)?.into_iter().map(|identity| match identity {
            Identity::KubeClient(subject) => {
                let kube_client = match earlier.next() {
                    Some(chosen) if chosen.driver == Some(Driver::Token) => chosen.clone(),
                    chosen => KubeClient {
                        driver: chosen.and_then(|chosen| chosen.driver),
                        subject: Subject { organization_units: vec![], ..subject },
                    },
                };
                RegistrationConfig {
                    kube_client: Some(kube_client),
                    ..RegistrationConfig::default()
                }
            }
            Identity::Custom(signer_name, subject) => RegistrationConfig {
                type_: RegistrationType::CustomSigner,
                kube_client: None,
                custom_signer: Some(CustomSigner { signer_name, subject }),
            },
        });
        Ok(published.collect())
    }
}

impl Target {
    /// The subject that Open Cluster Management gives an add-on's `agent`. Its first group holds
    /// the add-on's agents on this cluster, and its second those on all clusters.
    pub fn subject(&self, agent: &str) -> Subject {
        let (cluster, addon) = (self.cluster_name(), self.addon_name());
        let group = format!("system:open-cluster-management:cluster:{cluster}:addon:{addon}");
        Subject {
            user: format!("{group}:agent:{agent}"),
            groups: vec![group, format!("system:open-cluster-management:addon:{addon}")],
            organization_units: vec![],
        }
    }

    /// The identities that the add-on's status publishes.
    pub fn registrations(&self) -> &[RegistrationConfig] {
        self.addon.status.as_ref().map_or(&[], |status| &status.registrations)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::target;

    #[test]
    fn the_clusters_choice_of_driver_is_kept_and_with_tokens_its_subject() {
        let published = |driver| {
            let subject = Subject { user: "chosen".into(), ..Subject::default() };
            let earlier = RegistrationConfig {
                kube_client: Some(KubeClient { driver, subject }),
                ..Default::default()
            };
            let client = Registration::kube_client("a")
                .publish(&target(), &[earlier])
                .unwrap()
                .remove(0)
                .kube_client
                .unwrap();
            assert_eq!(client.driver, driver);
            client.subject.user
        };
        assert_eq!(published(Some(Driver::Token)), "chosen");
        for driver in [None, Some(Driver::Csr)] {
            assert_eq!(
                published(driver),
                "system:open-cluster-management:cluster:east:addon:logs:agent:a"
            );
        }
    }

    #[test]
    fn certificates_go_by_the_add_ons_own_identities_whatever_the_status_says() {
        let (registration, mut target) = (Registration::kube_client("a"), target());
        let own = registration.publish(&target, &[]);
        let subject =
            Subject { user: "system:kube-controller-manager".into(), ..Subject::default() };
        let kube_client = Some(KubeClient { driver: Some(Driver::Token), subject });
        Arc::make_mut(&mut target.addon).status.get_or_insert_default().registrations =
            vec![RegistrationConfig { kube_client, ..Default::default() }; 2];
        assert_eq!(registration.vouch(target).unwrap().registrations(), own.unwrap());
    }
}
