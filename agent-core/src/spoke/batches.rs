//! The works that wait to join or leave a crowded object's owners in one write.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::client::ApiError;
use crate::model::address::Address;
use crate::model::object::Object;
use crate::plan::OwnerChange;

/// The object as a batch has left it, and the server's warnings.
type Outcome = Result<(Object, Vec<String>), ApiError>;
/// An object, and the resource version that its changes were planned from.
type Subject = (Arc<Address>, String);

#[derive(Default)]
pub struct OwnerBatches(Mutex<HashMap<Subject, Vec<Member>>>);

pub struct Member {
    pub change: OwnerChange,
    /// Dropped if the change is not made.
    pub outcome: oneshot::Sender<Outcome>,
}

/// The batch of the work that came first. Those who come too late for it wait for its end.
pub struct Lead<'a> {
    batches: &'a OwnerBatches,
    subject: Subject,
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        self.batches.0.lock().remove(&self.subject);
    }
}

impl OwnerBatches {
    pub fn join(&self, subject: Subject, member: Member) -> Option<Lead<'_>> {
        let mut open = self.0.lock();
        let lead = (!open.contains_key(&subject))
            .then(|| Lead { batches: self, subject: subject.clone() });
        open.entry(subject).or_default().push(member);
        lead
    }
}

impl Lead<'_> {
    /// The members whose changes go in the write.
    ///
    /// Each that leaves counts on another owner, who may be leaving too. So of several, one stays for
    /// now: its record is sure to exist, and it plans again with the object as the others left it.
    pub fn close(&self) -> Vec<Member> {
        let mut open = self.batches.0.lock();
        let Some(waiting) = open.get_mut(&self.subject) else { return Vec::new() };
        let mut members = std::mem::take(waiting);
        let is_leaving = |it: &Member| it.change.joining.is_none();
        let ends = (members.iter().position(is_leaving), members.iter().rposition(is_leaving));
        if let (Some(first), Some(last)) = ends
            && first != last
        {
            waiting.push(members.remove(last));
        }
        members
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::object::Owner;

    #[test]
    fn a_batch_leaves_an_owner_and_takes_nobody_after_it_has_closed() {
        for (leaving, sent) in [(1, 1), (2, 1), (5, 4)] {
            let batches = OwnerBatches::default();
            let join = || {
                let change =
                    OwnerChange { live: json!({}).into(), owner: Owner::default(), joining: None };
                let (outcome, answer) = oneshot::channel();
                let address = Address { id: Default::default(), version: String::new() };
                (batches.join((address.into(), String::new()), Member { change, outcome }), answer)
            };
            let mut leads = Vec::from_iter((0..leaving).filter_map(|_| join().0));
            assert_eq!((leads.len(), leads[0].close().len()), (1, sent));
            let (lead, mut late) = join();
            assert!(
                lead.is_none()
                    && matches!(late.try_recv(), Err(oneshot::error::TryRecvError::Empty))
            );
            leads.clear();
            assert!(matches!(late.try_recv(), Err(oneshot::error::TryRecvError::Closed)));
        }
    }
}
