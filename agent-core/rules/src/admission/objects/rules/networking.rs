//! Services, endpoints, Ingresses and network policies.

use std::collections::HashSet;

use super::{PORTS, meta, port};
use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "Service" => {
            it.get("spec").required();
            let name = it.at("metadata.name");
            if name.text().starts_with(|first: char| first.is_ascii_digit()) {
                name.doubtful("most versions want a Service's name to start with a letter");
            }
        }
        "ServiceSpec" => [service, service_ports].into_iter().for_each(|rules| it.check(rules)),
        "ServicePort" => {
            it.get("name").is(DnsLabel);
            it.get("port").required().within(PORTS);
            it.get("nodePort").within(0..=*PORTS.end());
            it.get("appProtocol").is(QualifiedName);
            if it.get("targetPort").int() != Some(0) {
                port(it.get("targetPort"));
            }
        }
        "EndpointAddress" => _ = it.get("ip").is(Ip),
        "EndpointSubset" if it.set_of("addresses notReadyAddresses").is_empty() => {
            it.missing("it needs addresses")
        }
        "EndpointPort" => {
            it.get("name").is(DnsLabel);
            if it.root().get("kind").text() == "Endpoints" {
                it.get("port").required().within(PORTS);
            }
        }
        "Ingress" => _ = it.get("spec").required(),
        "IngressSpec" => {
            it.get("ingressClassName").is(DnsSubdomain);
            if it.set_of("rules defaultBackend").is_empty() {
                it.missing("an Ingress needs `rules` or a `defaultBackend`");
            }
        }
        "IngressRule" => match it.get("host") {
            host if Ip.accepts(host.text()) => {
                host.invalid("the host must be a name, and no IP address")
            }
            host => _ = host.is(Host),
        },
        "IngressTLS" => {
            it.get("hosts").items().for_each(|host| _ = host.is(Host));
            it.get("secretName").is(DnsSubdomain);
        }
        "HTTPIngressRuleValue" if it.get("paths").value.is_array() => {
            _ = it.get("paths").required()
        }
        "HTTPIngressPath" => ingress_path(it),
        "IngressBackend" => it.exactly_one("service resource"),
        "IngressServiceBackend" => {
            it.get("name").is(DnsLabel);
            it.get("port").required();
        }
        "ServiceBackendPort" => match (it.get("name").is(PortName), it.get("number")) {
            (name, number) if name.is_set() && number.int().is_some_and(|it| it != 0) => {
                number.conflict("it cannot be set beside `name`")
            }
            (name, number) if !name.is_set() => _ = number.required().within(PORTS),
            _ => {}
        },
        "IngressClass" => {
            let controller = it.at("spec.controller").required();
            let parts = controller.text().split_once('/');
            let is_valid = parts.is_some_and(|(domain, path)| {
                DnsSubdomain.accepts(domain) && !path.is_empty() && !path.contains(' ')
            });
            if controller.is_set() && (!is_valid || controller.text().len() > 250) {
                controller.invalid("the controller is a domain and a path, such as `example.com/ingress`, of up to 250 characters");
            }
        }
        "NetworkPolicyPort" => policy_port(it),
        "NetworkPolicyPeer" => match it.set_of("ipBlock podSelector namespaceSelector")[..] {
            [] => it.missing("it needs one of ipBlock, podSelector, namespaceSelector"),
            [block, selector, ..] if block.key == "ipBlock" => {
                selector.conflict("it cannot be set beside `ipBlock`")
            }
            _ => {}
        },
        "IPBlock" => {
            it.get("except").items().chain([it.get("cidr")]).for_each(|block| _ = block.is(Cidr))
        }
        _ => {}
    }
}

fn service(spec: Field<'_, '_>) {
    let (type_, address) = (spec.get("type").text(), spec.get("clusterIP"));
    let is_headless = address.text() == "None" || spec.get("clusterIPs").value[0] == "None";
    if type_ == "ExternalName" {
        let name = spec.get("externalName").required();
        if !DnsSubdomain.accepts(name.text().trim_end_matches('.')) {
            name.is(DnsSubdomain);
        }
    } else if !is_headless {
        spec.get("ports").required();
        address.is(Ip);
    } else if matches!(type_, "NodePort" | "LoadBalancer") {
        address.conflict(format_args!("a {type_} Service cannot be headless"));
    }
    meta::labels(spec.get("selector"));
    spec.get("externalIPs").items().for_each(|address| _ = address.is(Ip));
    spec.at("sessionAffinityConfig.clientIP")
        .set_of("timeoutSeconds")
        .into_iter()
        .filter(|_| spec.get("sessionAffinity").text() == "ClientIP")
        .for_each(|timeout| _ = timeout.within(1..=86_400));
    let for_balancers =
        spec.set_of("loadBalancerSourceRanges loadBalancerClass allocateLoadBalancerNodePorts");
    for field in for_balancers.into_iter().filter(|_| type_ != "LoadBalancer") {
        field.conflict("it needs the type LoadBalancer");
    }
    for range in spec
        .get("loadBalancerSourceRanges")
        .items()
        .filter(|range| !Cidr.accepts(range.text().trim()))
    {
        range.is(Cidr);
    }
    let is_internal = matches!(type_, "" | "ClusterIP") && !spec.get("externalIPs").is_set();
    for policy in spec.set_of("externalTrafficPolicy").into_iter().filter(|_| is_internal) {
        policy.conflict("it needs the type NodePort or LoadBalancer, or `externalIPs`");
    }
}

fn service_ports(spec: Field<'_, '_>) {
    let (ports, mut seen, mut node_ports) =
        (spec.get("ports").items(), HashSet::new(), HashSet::new());
    Field::unique(ports.clone().map(|port| port.get("name")));
    let has_several = ports.clone().count() > 1;
    for port in ports {
        if has_several && !port.get("name").is_set() {
            port.get("name").missing("each port needs a name when there are several");
        }
        let (number, node_port) = (port.get("port"), port.get("nodePort"));
        let protocol =
            Some(port.get("protocol").text()).filter(|it| !it.is_empty()).unwrap_or("TCP");
        if number.int().is_some_and(|number| !seen.insert((number, protocol))) {
            number.conflict("an earlier port has the same number and protocol");
        }
        if node_port
            .int()
            .is_some_and(|number| number > 0 && !node_ports.insert((number, protocol)))
        {
            node_port.conflict("an earlier port has the same nodePort and protocol");
        }
        if node_port.int() > Some(0) && matches!(spec.get("type").text(), "" | "ClusterIP") {
            node_port.conflict("it needs the type NodePort or LoadBalancer");
        }
    }
}

fn ingress_path(it: Field<'_, '_>) {
    let (path, is_plain) =
        (it.get("path"), matches!(it.get("pathType").text(), "Exact" | "Prefix"));
    if is_plain {
        path.required();
    }
    if !path.text().is_empty() && !path.text().starts_with('/') {
        path.invalid("the path must start with `/`");
    } else if is_plain
        && ["//", "/./", "/../", "%2f", "%2F"].iter().any(|part| path.text().contains(part))
    {
        path.invalid("the path cannot hold `//`, `/./`, `/../` or an escaped slash");
    }
}

fn policy_port(it: Field<'_, '_>) {
    let (first, last) = (it.get("port"), it.get("endPort").within(PORTS));
    port(first);
    if last.is_set() && first.int().is_none_or(|first| Some(first) > last.int()) {
        last.conflict("it needs a `port` that is a number, and no higher");
    }
}
