//! Which of a work's objects may be deleted now.
//!
//! Phases go backwards, and within one: custom resources and other kinds that a controller may have
//! to finalize; CRDs, which take the rest of their objects along; what serves those; Namespaces.
//! Each turn is planned afresh, so a Namespace or CRD is judged just before it is deleted.

use std::cmp::Reverse;
use std::collections::HashSet;

use kubework_rules::retention::is_holder;

use super::fate::{Case, Fate};
use crate::model::address::is_crd;
use crate::model::object::{items, text};
use crate::model::progress::{Stage, Turn};
use crate::plan::order::Rank;

impl Turn {
    pub fn of(case: &Case<'_>) -> Self {
        let stage = match rank(case) {
            _ if is_crd(case.id()) => Stage::Definitions,
            _ if is_holder(case.id()) => Stage::Namespaces,
            Rank::OTHER => Stage::Resources,
            _ => Stage::Rest,
        };
        Self(Reverse(case.phase()), stage)
    }
}

pub fn rank(case: &Case<'_>) -> Rank {
    Rank::of(case.leaving.present().map_or("", |live| text(&live["kind"])))
}

/// The earliest turn that has yet to be over. In a part of a work, the controller of any kind may be in another.
pub fn first(cases: &[Case<'_>], is_part: bool) -> Option<Turn> {
    let served = ServedGroups::of(cases);
    let ends_by = |case: &Case<'_>| {
        let Turn(phase, stage) = Turn::of(case);
        let is_served = stage == Stage::Definitions
            || (stage == Stage::Resources && (is_part || served.has(case)));
        // The stage that it keeps from being passed.
        let stage = match case.fate {
            Fate::Out | Fate::Release { .. } | Fate::InUse | Fate::Spared => return None,
            Fate::Later | Fate::Defer(_) => return None,
            _ if is_served => stage,
            Fate::Delete => stage.max(Stage::Rest),
            // Deleting its Namespace may be what frees it, as with a claim that a stranger's pod uses.
            Fate::Going | Fate::Open { .. } => Stage::Namespaces,
        };
        Some(Turn(phase, stage))
    };
    cases.iter().filter_map(ends_by).min()
}

/// The API groups that a controller or server among the leaving objects may be working on.
struct ServedGroups<'a>(HashSet<&'a str>);

impl<'a> ServedGroups<'a> {
    const ANY: &'static str = "*";

    fn of(cases: &[Case<'a>]) -> Self {
        let mut groups = HashSet::new();
        for live in cases.iter().filter_map(|case| case.leaving.present()) {
            match text(&live["kind"]) {
                "CustomResourceDefinition" | "APIService" => {
                    groups.insert(text(&live["spec"]["group"]));
                }
                "Role" | "ClusterRole" => groups.extend(
                    items(&live["rules"]).iter().flat_map(|it| items(&it["apiGroups"])).map(text),
                ),
                "RoleBinding" | "ClusterRoleBinding"
                    if live["roleRef"]["name"] == "cluster-admin" =>
                {
                    groups.insert(Self::ANY);
                }
                _ => {}
            }
        }
        Self(groups)
    }

    fn has(&self, case: &Case<'_>) -> bool {
        self.0.contains(case.id().group.as_str()) || self.0.contains(Self::ANY)
    }
}
