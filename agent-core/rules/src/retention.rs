//! Whether an object stays on its cluster when its manifest, or its whole work, is removed.
//!
//! [`verdict`] is the one answer, for the agent that acts, for the plugin's [`preview`] and for
//! admission's warnings. They differ only in their [`Facts`]: the agent has them all, and the hub
//! says [`Truth::Unknown`] for what it lacks. So a verdict of `Keep` or `Delete` on the hub is the
//! agent's too, and any other names what it depends on.

mod holders;
mod policy;
pub mod preview;
mod reason;
pub mod status;
#[cfg(test)]
mod tests;
mod truth;

use kubework_api::ResourceIdentifier;
use kubework_api::options::Adopt;

pub use holders::{Content, holders_of, holds, is_holder, made_by_cluster};
pub use policy::{Lister, Policy, manifest_options, work_options};
pub use reason::Reason;
pub use truth::Truth;

/// What is known of an object that a work no longer lists.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Facts {
    /// What the work's newest spec says of it.
    pub policy: Policy,
    /// What the last spec that listed it said, and whether the agent saw that spec.
    pub earlier: Option<(Policy, Truth)>,
    /// It was there before the work.
    pub found: Truth,
    /// It is this work's to delete.
    pub owned: Truth,
    /// Other works that own it, keep it or take it over; `None` for one whose name is not known.
    pub claims: Vec<(Option<String>, Truth)>,
    /// Of a Namespace or CRD: the objects in it that stay.
    pub contents: Vec<Content>,
    /// Of a Namespace or CRD: its list of what works left behind names something that is still there.
    pub left_behind: Truth,
    /// Of a Namespace or CRD: the works that go on using it.
    pub tenants: Vec<(String, Truth)>,
}

impl Facts {
    /// The facts of an object of which only the policy is known.
    pub fn new(object: &ResourceIdentifier, policy: Policy) -> Self {
        Self {
            policy,
            earlier: None,
            found: Truth::Unknown,
            owned: Truth::Unknown,
            claims: vec![(None, Truth::Unknown)],
            contents: Vec::new(),
            left_behind: Truth::Unknown & is_holder(object),
            tenants: Vec::new(),
        }
    }

    /// Every reason to stay and whether it holds, the most telling first.
    fn reasons(&self) -> Vec<(Reason, Truth)> {
        let mut reasons = Vec::from(self.policy.reasons(self.found));
        if let Some((earlier, was_seen)) = self.earlier {
            reasons.extend(earlier.reasons(self.found).map(|(reason, holds)| match was_seen {
                Truth::Yes => (reason, holds),
                _ => (Reason::NotOwned, holds & was_seen),
            }));
        }
        reasons.push((Reason::NotOwned, !self.owned));
        let claims = self.claims.iter().cloned();
        reasons.extend(claims.map(|(work, holds)| (Reason::Shared(work), holds)));
        reasons.extend(self.contents.iter().map(Content::as_reason));
        reasons.push((Reason::LeftBehind, self.left_behind));
        let tenants = self.tenants.iter().cloned();
        reasons.extend(tenants.map(|(work, holds)| (Reason::InUse(work), holds)));
        reasons
    }
}

/// What becomes of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It is deleted.
    Delete,
    /// It stays.
    Keep(Reason),
    /// It is deleted, unless one of these turns out to hold.
    DependsOn(Vec<Reason>),
}

impl Verdict {
    /// Whether the object stays.
    pub fn stays(&self) -> Truth {
        match self {
            Self::Delete => Truth::No,
            Self::Keep(_) => Truth::Yes,
            Self::DependsOn(_) => Truth::Unknown,
        }
    }

    /// Why it stays, or may.
    pub fn reasons(&self) -> &[Reason] {
        match self {
            Self::Delete => &[],
            Self::Keep(reason) => std::slice::from_ref(reason),
            Self::DependsOn(reasons) => reasons,
        }
    }
}

/// An object is deleted only when no reason to stay holds.
pub fn verdict(facts: &Facts) -> Verdict {
    let mut open = Vec::new();
    for (reason, holds) in facts.reasons() {
        match holds {
            Truth::Yes => return Verdict::Keep(reason),
            Truth::Unknown if !open.contains(&reason) => open.push(reason),
            Truth::Unknown | Truth::No => {}
        }
    }
    if open.is_empty() { Verdict::Delete } else { Verdict::DependsOn(open) }
}

/// The verdict of Open Cluster Management's agent, which knows no `adopt` and does not look inside a
/// Namespace or CRD.
pub fn verdict_of_ocm(facts: &Facts) -> Verdict {
    let plain = |policy| Policy { adopt: Adopt::Always, ..policy };
    verdict(&Facts {
        policy: plain(facts.policy),
        earlier: facts.earlier.map(|(policy, was_seen)| (plain(policy), was_seen)),
        contents: Vec::new(),
        left_behind: Truth::No,
        tenants: Vec::new(),
        ..facts.clone()
    })
}
