//! [`retention`](kubework_rules::retention)'s predictions, in the plugin's words.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use kubework_api::ResourceIdentifier;
use kubework_rules::retention::preview::{Edit, Prediction, Taker, predict};
use kubework_rules::retention::{Reason, Verdict, is_holder};

use super::fate::Neighbours;
use super::objects;

/// What becomes of one object.
pub struct Outlook {
    pub prediction: Prediction,
    names: Rc<HashMap<ResourceIdentifier, String>>,
}

impl Outlook {
    /// For each edit of one cluster's works, the objects that leave its work.
    pub fn of(edits: &[Edit<'_>], neighbours: &Neighbours) -> Vec<Vec<Self>> {
        let works = edits.iter().flat_map(|edit| match *edit {
            Edit::Update { old, new } => vec![old, new],
            Edit::Delete(work) => vec![work],
            _ => Vec::new(),
        });
        let named =
            works.flat_map(objects::of).map(|object| (object.id.clone(), object.to_string()));
        let names = Rc::new(HashMap::from_iter(named));
        let all = predict(&Vec::from_iter(edits.iter().copied().chain(neighbours.edits())));
        let worded = |prediction| Self { prediction, names: Rc::clone(&names) };
        all.into_iter().take(edits.len()).map(|own| own.into_iter().map(worded).collect()).collect()
    }

    /// The object, as options name it.
    pub fn name(&self) -> String {
        self.name_of(&self.prediction.object)
    }

    fn name_of(&self, object: &ResourceIdentifier) -> String {
        self.names.get(object).cloned().unwrap_or_else(|| {
            let ResourceIdentifier { resource, namespace, name, .. } = object;
            format!("{namespace}/{resource}/{name}").trim_start_matches('/').to_owned()
        })
    }

    pub fn stays(&self) -> bool {
        self.prediction.verdict.stays().is_yes()
    }

    /// For programs. `stays` is null where only the cluster can tell.
    pub fn json(&self) -> serde_json::Value {
        let stays = self.stays().then_some(true).or(self.remark().is_none().then_some(false));
        serde_json::json!({"stays": stays, "message": self.to_string(), "warning": self.warning()})
    }

    /// Why it stays, or on what condition it does not.
    pub fn remark(&self) -> Option<String> {
        let name = |object: &ResourceIdentifier| self.name_of(object);
        match &self.prediction.verdict {
            Verdict::Keep(reason) => Some(reason.because(&name)),
            Verdict::DependsOn(reasons) => Some(Reason::unless(reasons, &name)),
            _ => None,
        }
    }

    /// What Open Cluster Management's agent deletes with it, and kubework's would not.
    pub fn overlooked(&self) -> Option<String> {
        Some(self.prediction.overlooked.as_ref()?.contents(&|object| self.name_of(object)))
    }

    /// Such as `with namespace/shop`, if it goes although its own work would leave it alone.
    pub fn taker(&self) -> Option<String> {
        Some(match self.prediction.taken_by.as_ref()? {
            Taker::Work(work) => format!("by the work {work}"),
            Taker::Holder(holder) => format!("with {}", self.name_of(holder)),
            _ => "with something else".to_owned(),
        })
    }

    /// Why it stays, if only its holder could take it, and its holder may well stay for its sake.
    pub fn likely_stays(&self) -> Option<String> {
        self.prediction.verdict.reasons().iter().find_map(|reason| match reason {
            Reason::Holds { object, why } if *object == self.prediction.object => {
                Some(why.to_string())
            }
            _ => None,
        })
    }

    /// What someone who deletes or prunes it may not expect.
    pub fn warning(&self) -> Option<String> {
        let Prediction { object, verdict, was_found, was_deferred, .. } = &self.prediction;
        let is_deferred = matches!(verdict, Verdict::Keep(Reason::InUse(_)));
        let name = self.name();
        if self.overlooked().is_some() || self.prediction.taken_by.is_some() {
            Some(format!("{name} is {self}"))
        } else if !is_holder(object) || (self.stays() && !is_deferred) {
            None
        } else if *was_deferred {
            Some(format!(
                "{name} outlived its own work for this one's sake, and goes with all that is in it"
            ))
        } else {
            was_found.then(|| {
                format!("{name} was there before the work, and goes with all that is in it")
            })
        }
    }
}

/// Follows "is" or "would be".
impl fmt::Display for Outlook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.stays() {
            return write!(f, "kept ({})", self.remark().unwrap_or_default());
        }
        if let (Some(why), Some(taker)) = (self.likely_stays(), self.taker()) {
            return write!(f, "kept ({why}), unless it goes {taker}");
        }
        f.write_str("deleted")?;
        self.taker().map_or(Ok(()), |taker| write!(f, " {taker}"))?;
        if let Some(inner) = self.overlooked() {
            write!(f, " by Open Cluster Management's agent, and with it {inner}")?;
        }
        self.remark().map_or(Ok(()), |unless| write!(f, ", {unless}"))
    }
}
