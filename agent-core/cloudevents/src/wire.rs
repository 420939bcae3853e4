//! The protobuf messages of `io.cloudevents.v1`.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;

pub const DATA_TYPE: &str = "io.open-cluster-management.works.v1alpha1.manifestbundles";

#[derive(prost::Message)]
pub struct PublishRequest {
    #[prost(message, optional, tag = "1")]
    pub event: Option<CloudEvent>,
}

/// With no source, which would be the first field, it is for all of them.
#[derive(prost::Message)]
pub struct SubscriptionRequest {
    #[prost(string, tag = "2")]
    pub cluster_name: String,
    #[prost(string, tag = "3")]
    pub data_type: String,
}

#[derive(prost::Message)]
pub struct CloudEvent {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub source: String,
    #[prost(string, tag = "3")]
    pub spec_version: String,
    #[prost(string, tag = "4")]
    pub event_type: String,
    #[prost(btree_map = "string, message", tag = "5")]
    pub attributes: BTreeMap<String, Attribute>,
    #[prost(bytes = "bytes", tag = "6")]
    pub data: Bytes,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Attribute {
    #[prost(oneof = "Value", tags = "2, 3, 7")]
    pub value: Option<Value>,
}

/// The kinds that works' events use.
#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Value {
    #[prost(int32, tag = "2")]
    Integer(i32),
    #[prost(string, tag = "3")]
    Text(String),
    #[prost(message, tag = "7")]
    Time(Time),
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Time {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
    #[prost(int32, tag = "2")]
    pub nanos: i32,
}

impl CloudEvent {
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.attributes.get(key)?.value.as_ref()
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        match self.get(key)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// CloudEvents lets any value be spelt as a string.
    pub fn integer(&self, key: &str) -> Option<i32> {
        match self.get(key)? {
            Value::Integer(number) => Some(*number),
            Value::Text(text) => text.parse().ok(),
            Value::Time(_) => None,
        }
    }

    pub fn time(&self, key: &str) -> Option<Timestamp> {
        match self.get(key)? {
            Value::Time(time) => Timestamp::from_second(time.seconds).ok(),
            Value::Text(text) => text.parse().ok(),
            Value::Integer(_) => None,
        }
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.attributes.insert(key.to_owned(), Attribute { value: Some(value.into()) });
        self
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<i32> for Value {
    fn from(number: i32) -> Self {
        Self::Integer(number)
    }
}

impl From<Timestamp> for Value {
    fn from(time: Timestamp) -> Self {
        Self::Time(Time { seconds: time.as_second(), nanos: time.subsec_nanosecond() })
    }
}
