//! The Secret's contents, and the steps of a rotation: stage, promote, retire.
//!
//! An overlap passes between the steps, so that at every moment each API server trusts whatever
//! any replica serves, however late either hears of a change.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;

use super::issue::{CLOCK_SKEW, Generation};

/// Bounds the harm of a wall clock that jumps during a long wait.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
const RETIRING_CA: &str = "retiring-ca.crt";

/// What certificates are issued for.
pub(super) struct Policy {
    pub(super) hosts: Vec<String>,
    pub(super) validity: Duration,
}

#[derive(Clone, PartialEq)]
pub(super) struct State {
    pub(super) current: Generation,
    /// Trusted, but not yet served.
    next: Option<Generation>,
    /// No longer served, but still trusted.
    retiring_ca: Option<String>,
}

impl State {
    /// `None` if the Secret holds nothing that can be served.
    pub(super) fn read(secret: &Secret) -> Option<Self> {
        let text = |key: &str| String::from_utf8(secret.data.as_ref()?.get(key)?.0.clone()).ok();
        let generation = |prefix: &str| {
            let [ca, certificate, key] = keys(prefix).map(|key| text(&key));
            Generation::parse(ca?, certificate?, key?).ok()
        };
        let (current, next) = (generation("")?, generation("next-"));
        Some(Self { current, next, retiring_ca: text(RETIRING_CA) })
    }

    pub(super) fn write(&self, secret: &mut Secret) {
        let mut data = BTreeMap::new();
        for (prefix, generation) in [("", Some(&self.current)), ("next-", self.next.as_ref())] {
            let values = generation.into_iter().flat_map(|it| [&it.ca, &it.certificate, &it.key]);
            data.extend(keys(prefix).into_iter().zip(values));
        }
        data.extend(self.retiring_ca.iter().map(|ca| (RETIRING_CA.to_owned(), ca)));
        let data = data.into_iter().map(|(key, text)| (key, ByteString(text.clone().into())));
        secret.data = Some(data.collect());
    }

    /// Every CA that must be trusted now.
    pub(super) fn bundle(&self) -> String {
        let next = self.next.as_ref().map(|next| &next.ca);
        let all = [self.retiring_ca.as_ref(), Some(&self.current.ca), next];
        all.into_iter().flatten().map(String::as_str).collect()
    }
}

fn keys(prefix: &str) -> [String; 3] {
    ["ca.crt", "tls.crt", "tls.key"].map(|key| format!("{prefix}{key}"))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    Wait(Duration),
    /// Make a certificate. If one still works, the new one waits behind it.
    Issue,
    Promote,
    Retire,
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Wait(_) => "nothing is due",
            Self::Issue => "issued a new certificate",
            Self::Promote => "switched to the new certificate",
            Self::Retire => "stopped trusting the old CA",
        })
    }
}

/// `settles_in` is how much longer the present bundle must stay published before all have seen it.
pub(super) fn plan(
    stored: Option<&State>,
    policy: &Policy,
    now: Timestamp,
    settles_in: Duration,
) -> Step {
    let Some(state) = stored.filter(|state| now < state.current.not_after) else {
        return Step::Issue;
    };
    let once_settled = |step| if settles_in.is_zero() { step } else { Step::Wait(settles_in) };
    if state.next.as_ref().is_some_and(|next| now < next.not_after) {
        return once_settled(Step::Promote);
    }
    if state.retiring_ca.is_some() {
        return once_settled(Step::Retire);
    }
    // Its own lifetime counts, not the policy's: replicas may differ in that during an upgrade.
    let current = &state.current;
    let lifetime = current.not_after.duration_since(current.not_before).unsigned_abs();
    let left = current.not_after.duration_since(now).unsigned_abs();
    let due_in = left.saturating_sub(lifetime.saturating_sub(CLOCK_SKEW) / 3);
    match due_in.is_zero() || !current.covers(&policy.hosts) {
        true => Step::Issue,
        false => Step::Wait(due_in.min(LONGEST_WAIT)),
    }
}

/// The state after `step`. `before` is the Secret's, or what is being served if it was emptied.
pub(super) fn take(
    step: Step,
    before: Option<State>,
    policy: &Policy,
    now: Timestamp,
) -> anyhow::Result<State> {
    let issue = || Generation::issue(&policy.hosts, now, policy.validity);
    let Some(mut state) = before.filter(|state| now < state.current.not_after) else {
        return Ok(State { current: issue()?, next: None, retiring_ca: None });
    };
    match step {
        Step::Wait(_) => {}
        Step::Issue => state.next = Some(issue()?),
        Step::Promote => {
            if let Some(next) = state.next.take() {
                state.retiring_ca = Some(std::mem::replace(&mut state.current, next).ca);
            }
        }
        Step::Retire => state.retiring_ca = None,
    }
    Ok(state)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);
    const SETTLED: Duration = Duration::ZERO;

    fn policy(hosts: &[&str]) -> Policy {
        Policy { hosts: hosts.iter().map(ToString::to_string).collect(), validity: 3 * HOUR }
    }

    fn hour(hours: u32) -> Timestamp {
        Timestamp::from_second(1_800_000_000).unwrap() + hours * HOUR
    }

    /// Takes `step` through the Secret, as the replicas do.
    fn after(step: Step, before: Option<&State>, now: Timestamp) -> State {
        let mut secret = Secret::default();
        take(step, before.cloned(), &policy(&["a.svc", "::1"]), now).unwrap().write(&mut secret);
        State::read(&secret).unwrap()
    }

    #[test]
    fn each_step_trusts_what_the_steps_beside_it_serve() {
        let policy = policy(&["a.svc", "0::1"]);
        let mut state = after(Step::Issue, None, hour(0));
        let first = state.current.clone();
        assert_eq!(plan(Some(&state), &policy, hour(1), SETTLED), Step::Wait(HOUR));

        for step in [Step::Issue, Step::Promote, Step::Retire] {
            if step != Step::Issue {
                assert_eq!(plan(Some(&state), &policy, hour(2), HOUR), Step::Wait(HOUR));
            }
            assert_eq!(plan(Some(&state), &policy, hour(2), SETTLED), step);
            let next = after(step, Some(&state), hour(2));
            assert!(next.bundle().contains(&state.current.ca), "{step}");
            assert!(state.bundle().contains(&next.current.ca), "{step}");
            state = next;
        }
        assert!(state.current != first && state.bundle() == state.current.ca);
        assert_eq!(state.current.not_after, hour(5));
    }

    #[test]
    fn an_expired_certificate_is_replaced_without_an_overlap() {
        let old = after(Step::Issue, None, hour(0));
        assert_eq!(plan(Some(&old), &policy(&["a.svc"]), hour(3), HOUR), Step::Issue);
        let new = after(Step::Issue, Some(&old), hour(3));
        assert!(new.current.not_after == hour(6) && new.bundle() == new.current.ca);
    }

    #[test]
    fn a_new_host_starts_a_rotation() {
        let state = after(Step::Issue, None, hour(0));
        assert_eq!(plan(Some(&state), &policy(&["b.svc"]), hour(0), HOUR), Step::Issue);
    }

    #[test]
    fn a_secret_whose_parts_do_not_belong_together_reads_as_empty() {
        let [mut ours, mut other] = [Secret::default(), Secret::default()];
        after(Step::Issue, None, hour(0)).write(&mut ours);
        after(Step::Issue, None, hour(1)).write(&mut other);
        for (key, value) in other.data.unwrap() {
            let mut mixed = ours.clone();
            mixed.data.as_mut().unwrap().insert(key.clone(), value);
            assert!(State::read(&mixed).is_none(), "{key}");
        }
    }
}
