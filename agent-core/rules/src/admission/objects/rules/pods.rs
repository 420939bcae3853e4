//! Pods and their templates: what ties containers together, and where they run.

use std::collections::HashSet;

use super::meta;
use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;
use crate::admission::text::{closest, did_you_mean, quote};

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "Pod" => _ = it.get("spec").required(),
        "PodTemplateSpec" => {
            meta::labels_and_annotations(it.get("metadata"));
            it.get("spec").required();
        }
        "PodSpec" => [pod, mounts, host_ports, init_containers, dns]
            .into_iter()
            .for_each(|rules| it.check(rules)),
        "Toleration" => toleration(it),
        "HostAlias" => {
            it.get("ip").is(Ip);
            it.get("hostnames").items().for_each(|name| _ = name.is(DnsSubdomain));
        }
        "NodeSelector" if it.get("nodeSelectorTerms").value.is_array() => {
            _ = it.get("nodeSelectorTerms").required()
        }
        "NodeSelectorRequirement" => {
            it.get("key").is(QualifiedName);
            meta::values_fit_operator(it);
        }
        "PreferredSchedulingTerm" | "WeightedPodAffinityTerm" => {
            _ = it.get("weight").required().within(1..=100)
        }
        "PodAffinityTerm" => {
            it.get("topologyKey").is(QualifiedName);
            it.get("namespaces").items().for_each(|name| _ = name.is(DnsLabel));
        }
        "TopologySpreadConstraint" => {
            it.get("maxSkew").required().at_least(1);
            it.get("minDomains").at_least(1);
        }
        "PodDNSConfigOption" => _ = it.get("name").required(),
        "PodOS" => _ = it.get("name").one_of("linux windows"),
        "PodReadinessGate" => _ = it.get("conditionType").is(QualifiedName),
        _ => {}
    }
}

fn all_containers<'f, 'a>(pod: Field<'f, 'a>) -> impl Iterator<Item = Field<'f, 'a>> {
    pod.get("initContainers").items().chain(pod.get("containers").items())
}

fn pod(it: Field<'_, '_>) {
    if it.get("containers").value.is_array() {
        it.get("containers").required();
    }
    Field::unique(all_containers(it).map(|container| container.get("name")));
    Field::unique(it.get("volumes").items().map(|volume| volume.get("name")));
    meta::labels(it.get("nodeSelector"));
    let account = it.set_of("serviceAccountName serviceAccount").into_iter().take(1);
    account
        .chain(it.set_of("nodeName priorityClassName runtimeClassName"))
        .for_each(|name| _ = name.is(DnsSubdomain));
    it.set_of("hostname subdomain").into_iter().for_each(|name| _ = name.is(DnsLabel));
    it.get("activeDeadlineSeconds").within(1..=i32::MAX.into());
    for containers in it.set_of("ephemeralContainers") {
        containers.invalid("ephemeral containers can only be added to a running pod");
    }
    if it.get("shareProcessNamespace").value == true && it.get("hostPID").value == true {
        it.get("shareProcessNamespace").conflict("it cannot be true beside `hostPID`");
    }
}

fn mounts(it: Field<'_, '_>) {
    let claims =
        it.root().at("spec.volumeClaimTemplates").items().map(|claim| claim.at("metadata.name"));
    let volumes = Vec::from_iter(
        it.get("volumes").items().map(|volume| volume.get("name")).chain(claims).map(Field::text),
    );
    let known = HashSet::<_>::from_iter(&volumes);
    let uses = all_containers(it)
        .flat_map(|it| it.get("volumeMounts").items().chain(it.get("volumeDevices").items()));
    for name in
        uses.map(|it| it.get("name")).filter(|name| name.is_set() && !known.contains(&name.text()))
    {
        let fix = closest(name.text(), volumes.iter().copied().take(100))
            .map_or("add it to `volumes`".to_owned(), did_you_mean);
        name.conflict(format_args!("the pod has no volume {}; {fix}", quote(name.text())));
    }
}

fn host_ports(it: Field<'_, '_>) {
    let (is_on_host, mut seen) = (it.get("hostNetwork").value == true, HashSet::new());
    for port in it.get("containers").items().flat_map(|container| container.get("ports").items()) {
        let host = port.get("hostPort");
        let Some(number @ 1..) = host.int() else { continue };
        let protocol =
            Some(port.get("protocol").text()).filter(|it| !it.is_empty()).unwrap_or("TCP");
        if is_on_host && host.int() != port.get("containerPort").int() {
            host.conflict("with `hostNetwork` it must equal `containerPort`");
        } else if !seen.insert((protocol, port.get("hostIP").text(), number)) {
            host.conflict("an earlier port has the same `hostPort`");
        }
    }
}

fn init_containers(it: Field<'_, '_>) {
    for container in
        it.get("initContainers").items().filter(|it| it.get("restartPolicy").text() != "Always")
    {
        for field in container.set_of("lifecycle livenessProbe readinessProbe startupProbe") {
            field.conflict(
                "an init container cannot have it; a sidecar, with `restartPolicy: Always`, can",
            );
        }
    }
}

fn dns(it: Field<'_, '_>) {
    let servers = it.at("dnsConfig.nameservers");
    servers.items().for_each(|server| _ = server.is(Ip));
    match servers.items().count() {
        0 if it.get("dnsPolicy").text() == "None" => {
            servers.missing("the dnsPolicy None needs `dnsConfig.nameservers`")
        }
        4.. => servers.invalid("a pod can have three name servers"),
        _ => {}
    }
}

fn toleration(it: Field<'_, '_>) {
    let (key, operator, value) =
        (it.get("key").is(QualifiedName), it.get("operator"), it.get("value"));
    match operator.text() {
        "Exists" if value.is_set() => value.conflict("the operator Exists takes no value"),
        "" | "Equal" if !key.is_set() => {
            operator.conflict("without a key, the operator must be Exists")
        }
        "" | "Equal" => _ = value.is(LabelValue),
        _ => {}
    }
    if it.get("tolerationSeconds").is_set() && it.get("effect").text() != "NoExecute" {
        it.get("tolerationSeconds").conflict("it needs the effect NoExecute");
    }
}
