//! Autoscalers, disruption budgets and priorities.

use super::count_or_percentage;
use crate::admission::objects::field::Field;
use crate::admission::objects::formats::Format::*;

pub fn check(type_: &str, it: Field<'_, '_>) {
    match type_ {
        "HorizontalPodAutoscaler" => _ = it.get("spec").required(),
        "HorizontalPodAutoscalerSpec" => {
            let (least, most) =
                (it.get("minReplicas").at_least(0), it.get("maxReplicas").required().at_least(1));
            if least.int().zip(most.int()).is_some_and(|(least, most)| least > most && most > 0) {
                most.conflict("it must be at least `minReplicas`");
            }
            it.get("targetCPUUtilizationPercentage").at_least(1);
            let (version, kind) =
                (it.at("scaleTargetRef.apiVersion"), it.at("scaleTargetRef.kind").text());
            if matches!(kind, "Deployment" | "StatefulSet" | "ReplicaSet")
                && !version.text().contains('/')
            {
                version.doubtful("the target needs its group; write `apps/v1`");
            }
        }
        "CrossVersionObjectReference" => {
            it.set_of("kind name").into_iter().for_each(|name| _ = name.is(PathSegment))
        }
        "MetricSpec" => {
            let source = match it
                .get("type")
                .one_of("Resource ContainerResource Pods Object External")
                .text()
            {
                "Resource" => "resource",
                "ContainerResource" => "containerResource",
                "Pods" => "pods",
                "Object" => "object",
                "External" => "external",
                _ => return,
            };
            it.get(source).required();
        }
        "MetricTarget" => {
            it.get("type").one_of("Utilization Value AverageValue");
            it.get("averageUtilization").at_least(1);
            if it.set_of("averageUtilization averageValue value").is_empty() {
                it.missing("it needs one of averageUtilization, averageValue, value");
            }
        }
        "HPAScalingRules" => {
            it.get("stabilizationWindowSeconds").within(0..=3600);
            it.get("selectPolicy").one_of("Max Min Disabled");
        }
        "HPAScalingPolicy" => {
            it.get("type").one_of("Pods Percent");
            it.get("value").required().at_least(1);
            it.get("periodSeconds").required().within(1..=1800);
        }
        "PodDisruptionBudgetSpec" => {
            it.at_most_one("minAvailable maxUnavailable");
            it.set_of("minAvailable maxUnavailable")
                .into_iter()
                .for_each(|count| count_or_percentage(count, 100));
        }
        "PriorityClass" if !it.at("metadata.name").text().starts_with("system-") => {
            it.get("value").within(i32::MIN.into()..=1_000_000_000);
        }
        _ => {}
    }
}
