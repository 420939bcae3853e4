//! Containers: their variables, ports, probes and resources.

use std::collections::HashSet;

use super::{PORTS, port};
use crate::admission::objects::field::{Field, none_of};
use crate::admission::objects::formats::Format::*;
use crate::admission::text::quote;

const IDS: std::ops::RangeInclusive<i64> = 0..=i32::MAX as i64;
const POD_FIELDS: &str = "metadata.name metadata.namespace metadata.uid spec.nodeName spec.host spec.serviceAccountName \
     status.hostIP status.hostIPs status.podIP status.podIPs metadata.labels metadata.annotations";

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "Container" => container(it),
        "ContainerPort" => {
            it.get("name").is(PortName);
            it.get("containerPort").required().within(PORTS);
            it.get("hostPort").within(0..=*PORTS.end());
        }
        "EnvVar" => {
            it.get("name").is(EnvName);
            it.at_most_one("value valueFrom");
        }
        "EnvVarSource" => {
            it.exactly_one("fieldRef resourceFieldRef configMapKeyRef secretKeyRef fileKeyRef");
            let path = it.at("fieldRef.fieldPath");
            if matches!(path.text(), "metadata.labels" | "metadata.annotations") {
                path.invalid(format_args!(
                    "a variable holds one entry; write `{}['KEY']`",
                    path.text()
                ));
            }
        }
        "EnvFromSource" => {
            it.exactly_one("configMapRef secretRef");
            it.get("prefix").is(EnvName);
        }
        "ConfigMapEnvSource" | "SecretEnvSource" => reference(it),
        "ConfigMapKeySelector" | "SecretKeySelector" => {
            reference(it);
            it.get("key").is(DataKey);
        }
        "ObjectFieldSelector" => {
            it.get("apiVersion").one_of("v1");
            if !it.get("fieldPath").text().ends_with("']") {
                it.get("fieldPath").one_of(POD_FIELDS);
            }
        }
        "ResourceFieldSelector" if !it.get("resource").text().contains(".hugepages-") => {
            it.get("resource").one_of("limits.cpu limits.memory limits.ephemeral-storage requests.cpu requests.memory requests.ephemeral-storage");
        }
        "ResourceRequirements" => resources(it),
        "Probe" => {
            it.exactly_one("exec httpGet tcpSocket grpc");
            let counts = it.set_of("initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold");
            counts.into_iter().for_each(|count| _ = count.at_least(0));
            it.get("terminationGracePeriodSeconds").at_least(1);
        }
        "LifecycleHandler" => it.exactly_one("exec httpGet tcpSocket sleep"),
        "ExecAction" => _ = it.get("command").required(),
        "HTTPGetAction" | "TCPSocketAction" => port(it.get("port")),
        "GRPCAction" => _ = it.get("port").required().within(PORTS),
        "HTTPHeader" => _ = it.get("name").is(HeaderName),
        "SecurityContext" | "PodSecurityContext" => security(it),
        "SeccompProfile" => match (it.get("type").text(), it.get("localhostProfile")) {
            ("Localhost", profile) => _ = profile.required().is(RelativePath),
            (_, profile) if !profile.value.is_null() => {
                profile.conflict("it needs the type Localhost")
            }
            _ => {}
        },
        "VolumeMount" => {
            it.at_most_one("subPath subPathExpr").inspect(|path| _ = path.is(RelativePath));
        }
        _ => {}
    }
}

/// The name of a ConfigMap or Secret. The server takes one that ends in a dash.
fn reference(it: Field<'_, '_>) {
    let name = it.get("name").required();
    if !DnsSubdomain.accepts(name.text().trim_end_matches('-')) {
        name.is(DnsSubdomain);
    }
}

fn container(it: Field<'_, '_>) {
    it.get("name").is(DnsLabel);
    it.get("image").required();
    Field::unique(it.get("ports").items().map(|port| port.get("name")));
    Field::unique(it.get("volumeMounts").items().map(|mount| mount.get("mountPath")));
    for probe in it.set_of("livenessProbe startupProbe") {
        // Zero stands for the default.
        if probe.get("successThreshold").int() > Some(1) {
            probe.get("successThreshold").invalid(format_args!("in a {} it must be 1", probe.key));
        }
    }
    for grace in it.get("readinessProbe").set_of("terminationGracePeriodSeconds") {
        grace.conflict("a readinessProbe cannot have it");
    }
    let is_privileged = it.at("securityContext.privileged").value == true;
    for propagation in it.get("volumeMounts").items().map(|mount| mount.get("mountPropagation")) {
        if propagation.text() == "Bidirectional" && !is_privileged {
            propagation.conflict("only a privileged container can have Bidirectional");
        }
    }
}

fn resources(it: Field<'_, '_>) {
    let (limits, requests) = (it.get("limits"), it.get("requests"));
    for entry in limits.entries().chain(requests.entries()) {
        if entry.key.contains('/') {
            entry.key_is(QualifiedName);
        } else if !entry.key.starts_with("hugepages-")
            && !["cpu", "memory", "ephemeral-storage"].contains(&entry.key)
        {
            entry.invalid(none_of(entry.key, &["cpu", "memory", "ephemeral-storage"]));
        }
        entry.not_negative();
    }
    for request in requests.entries() {
        // Defaulting rounds both up to thousandths first.
        let thousandths = |field: Field<'_, '_>| {
            field.amount().map(|it| it.saturating_add(999_999).div_euclid(1_000_000))
        };
        let limit = limits.get(request.key);
        let is_extended = request.key.contains('/') && !request.key.contains("kubernetes.io/");
        if (is_extended || request.key.starts_with("hugepages-"))
            && thousandths(request) != thousandths(limit)
        {
            request.conflict(format_args!(
                "{} cannot be overcommitted; give it a limit that equals the request",
                quote(request.key)
            ));
            continue;
        }
        if thousandths(request)
            .zip(thousandths(limit))
            .is_some_and(|(request, limit)| request > limit)
        {
            request.conflict(format_args!(
                "the request for {} is above its limit",
                quote(request.key)
            ));
        }
    }
}

fn security(it: Field<'_, '_>) {
    let ids = it
        .set_of("runAsUser runAsGroup fsGroup")
        .into_iter()
        .chain(it.get("supplementalGroups").items());
    ids.for_each(|id| _ = id.within(IDS));
    let escalation = it.get("allowPrivilegeEscalation");
    let added = HashSet::<_>::from_iter(it.at("capabilities.add").items().map(Field::text));
    if escalation.value == false
        && (it.get("privileged").value == true || added.contains("CAP_SYS_ADMIN"))
    {
        escalation
            .conflict("it cannot be false in a container that is privileged or has CAP_SYS_ADMIN");
    }
}
