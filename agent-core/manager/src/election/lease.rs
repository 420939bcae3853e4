//! What a Lease says, and what a leader writes into it.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::time::Instant;

/// A held Lease as a candidate last saw it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Observed {
    pub(super) holder: String,
    pub(super) version: String,
    /// When it is free, on our own clock, unless it changes.
    pub(super) expires: Instant,
}

impl Observed {
    /// What is known after reading `lease` at `now`; `None` if nobody holds it.
    pub(super) fn after(
        earlier: Option<Self>,
        lease: Option<&Lease>,
        now: Instant,
        own_duration: Duration,
    ) -> Option<Self> {
        // Deleting a Lease does not stop its holder.
        let Some(lease) = lease else { return earlier };
        let holder = holder(lease)?.to_owned();
        let version = lease.metadata.resource_version.clone().unwrap_or_default();
        // The holder goes by its own duration, which may be longer than ours.
        let stated = lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
        let stated = stated.and_then(|seconds| u64::try_from(seconds).ok());
        let expires = now + stated.map_or(own_duration, Duration::from_secs);
        earlier.filter(|seen| seen.version == version).or(Some(Self { holder, version, expires }))
    }
}

pub(super) fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// `lease`, taken or renewed by `identity`.
pub(super) fn held_by(
    mut lease: Lease,
    identity: &str,
    duration: Duration,
    now: Timestamp,
) -> Lease {
    let is_renewal = holder(&lease) == Some(identity);
    let spec = lease.spec.get_or_insert_default();
    if !is_renewal {
        spec.holder_identity = Some(identity.to_owned());
        spec.acquire_time = Some(MicroTime(now));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
    }
    spec.renew_time = Some(MicroTime(now));
    spec.lease_duration_seconds = Some(duration.as_secs_f64().ceil() as i32);
    lease
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn lease(holder: &str, version: &str) -> Lease {
        let mut lease = held_by(Lease::default(), holder, 2 * MINUTE, Timestamp::UNIX_EPOCH);
        lease.metadata.resource_version = Some(version.to_owned());
        lease
    }

    #[test]
    fn a_lease_expires_by_its_holders_duration_from_when_we_saw_it_change() {
        let start = Instant::now();
        let first = Observed::after(None, Some(&lease("a", "1")), start, MINUTE);
        assert_eq!(first.as_ref().unwrap().expires, start + 2 * MINUTE);

        let later = |lease| Observed::after(first.clone(), lease, start + MINUTE, MINUTE);
        let (same, renewed, released) = (lease("a", "1"), lease("a", "2"), lease("", "2"));
        assert_eq!(later(Some(&same)), first);
        assert_eq!(later(None), first, "a deleted Lease is still waited out");
        assert_eq!(later(Some(&renewed)).unwrap().expires, start + 3 * MINUTE);
        assert_eq!(later(Some(&released)), None);
    }

    #[test]
    fn only_a_new_holder_is_a_transition_and_durations_round_up() {
        let after = |holder| {
            let lease =
                held_by(lease("a", "1"), holder, Duration::from_millis(1500), Timestamp::MAX);
            lease.spec.map(|spec| (spec.lease_transitions, spec.lease_duration_seconds)).unwrap()
        };
        assert_eq!(after("a"), (Some(0), Some(2)));
        assert_eq!(after("b"), (Some(1), Some(2)));
    }
}
