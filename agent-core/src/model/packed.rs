//! JSON as the caches hold it.

use serde_json::value::RawValue;

/// Text that most works, records and objects have. Each of those is too short to repeat itself much.
/// Nothing that is packed leaves the process, so this can change freely.
const DICTIONARY: &str = concat!(
    r#""strategy":{"type":"RollingUpdate","rollingUpdate":{"maxUnavailable":"25%","maxSurge":"25%"}},"#,
    r#""revisionHistoryLimit":10,"progressDeadlineSeconds":600},"resources":{},"#,
    r#""terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File","#,
    r#""imagePullPolicy":"IfNotPresent"}],"restartPolicy":"Always","terminationGracePeriodSeconds":30,"#,
    r#""dnsPolicy":"ClusterFirst","securityContext":{},"schedulerName":"default-scheduler"}},"#,
    r#""selector":{"matchLabels":{"app.kubernetes.io/name":"template":{"spec":{"containers":[{"image":"#,
    r#"{"manifestConfigs":[{"feedbackRules":[{"type":"WellKnownStatus"}],"resourceIdentifier":{"group":"#,
    r#""workload":{"manifests":[{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"#,
    r#"{"conditions":[{"lastTransitionTime":"message":"","observedGeneration":1,"#,
    r#""reason":"AppliedManifestWorkComplete","status":"True","type":"Applied"},"ResourcesAvailable","#,
    r#""type":"StatusFeedbackSynced"}],"resourceMeta":{"ordinal":0,"resource":"version":"v1"},"#,
    r#""statusFeedback":{"values":[{"fieldValue":{"integer":"resourceStatus":{"manifests":[{"#,
    r#""annotations":{"kubework.dev/inventory":"{\"format\":1,\"objects\":{\"stated\":,\"fields\":\""#,
    r#""finalizers":["cluster.open-cluster-management.io/applied-manifest-work-cleanup"],"generation":"#,
    r#""spec":{"hubHash":"agentID":"manifestWorkName":"status":{"appliedResources":[{"namespace":"#,
    r#""uid":"resourceVersion":"creationTimestamp":"ownerReferences":[{"#,
    r#""apiVersion":"work.open-cluster-management.io/v1","kind":"AppliedManifestWork","name":"#,
    r#""managedFields":[{"manager":"work-agent","operation":"Update","apiVersion":"v1","time":"#,
    r#""fieldsType":"FieldsV1","fieldsV1":{"f:metadata":{"f:ownerReferences":{".":{},"k:{\"uid\":\""#,
);

/// Compressed text, which takes a fraction of the memory of its decoded form.
#[derive(Clone)]
pub struct Packed(Box<[u8]>);

impl Packed {
    pub fn new(json: &[u8]) -> Self {
        // A copy, since shrinking in place would keep the room for the worst case.
        Self(
            lz4_flex::block::compress_prepend_size_with_dict(json, DICTIONARY.as_bytes())[..]
                .into(),
        )
    }

    pub fn of_raw(json: &RawValue) -> Self {
        Self::new(json.get().as_bytes())
    }

    pub fn decode<T: serde::de::DeserializeOwned>(&self) -> serde_json::Result<T> {
        let json =
            lz4_flex::block::decompress_size_prepended_with_dict(&self.0, DICTIONARY.as_bytes());
        serde_json::from_slice(&json.map_err(serde::de::Error::custom)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn text_comes_back_whole(before in ".{0,40}", from in 0..DICTIONARY.len(), copies in 0..3_usize) {
            let text = before + &DICTIONARY[from..].repeat(copies);
            let packed = Packed::new(&serde_json::to_vec(&text).unwrap());
            prop_assert_eq!(packed.decode::<String>().unwrap(), text);
        }
    }
}
