//! The command that installs a cluster's agent.

use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::apps::v1::Deployment;
use kube::Api;

use crate::hub::Hub;

/// The image that the hub's own webhook runs, which holds the agent too.
pub async fn image_of(hub: &Hub) -> Option<String> {
    // Anyone can have a Deployment of that name, so only the one that the hub sends its works to counts.
    let configuration = hub
        .call(Api::<ValidatingWebhookConfiguration>::all(hub.client()).get("kubework"))
        .await
        .ok()?;
    let namespace = configuration.webhooks?.into_iter().next()?.client_config.service?.namespace;
    let webhook = hub
        .call(Api::<Deployment>::namespaced(hub.client(), &namespace).get("work-webhook"))
        .await
        .ok()?;
    webhook.spec?.template.spec?.containers.into_iter().next()?.image
}

pub fn command(
    cluster: &str,
    kubeconfig: &str,
    image: Option<&str>,
    has_heartbeat: bool,
) -> String {
    let mut values = vec![("clusterName", cluster)];
    if let Some(image) = image {
        let (name, digest) =
            image.split_once('@').map_or((image, None), |(name, digest)| (name, Some(digest)));
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        values.push(("image.repository", tagged.map_or(name, |(repository, _)| repository)));
        values.extend(
            digest.map(|it| ("image.digest", it)).or(tagged.map(|(_, tag)| ("image.tag", tag))),
        );
    }
    let values = String::from_iter(
        values.iter().map(|(key, value)| format!("--set-string {} ", helm_argument(key, value))),
    );
    let heartbeat = if has_heartbeat { "--set heartbeat.enabled=true " } else { "" };
    format!(
        "helm install work-agent charts/work-agent --namespace kubework-agent --create-namespace {values}{heartbeat}--set-file {}",
        helm_argument("hub.kubeconfig", kubeconfig)
    )
}

/// `KEY=VALUE` as it must be typed for a shell to pass it on, and for Helm not to split it.
fn helm_argument(key: &str, value: &str) -> String {
    if value.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:".contains(c)) {
        return format!("{key}={value}");
    }
    format!("'{key}={}'", value.replace('\\', r"\\").replace(',', r"\,").replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_name_stays_text_in_the_helm_command() {
        assert_eq!(helm_argument("k", "out/hub.yaml"), "k=out/hub.yaml");
        assert_eq!(helm_argument("k", "a,b $(c)'"), r"'k=a\,b $(c)'\'''");
    }

    #[test]
    fn an_image_is_given_as_the_chart_takes_it() {
        for (image, values) in [
            ("r.example:5000/kubework", "image.repository=r.example:5000/kubework --set-file"),
            (
                "r.example/kubework:1.0",
                "image.repository=r.example/kubework --set-string image.tag=1.0 ",
            ),
            (
                "kubework:1.0@sha256:ab",
                "image.repository=kubework --set-string image.digest=sha256:ab ",
            ),
        ] {
            assert!(command("a", "b", Some(image), false).contains(values), "{image}");
        }
    }
}
