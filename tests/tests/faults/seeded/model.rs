//! What users have asked for, and the writes that ask it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::oracle::{Oracle, Works};
use super::snapshot::Snapshot;
use super::spec::Spec;
use super::universe::{Id, VERSION};

/// One thing that a user does.
#[derive(Debug)]
pub enum Write {
    PutWork(Value),
    DeleteWork(Value),
    CreateByHand(Value),
    EditByHand(Value),
    DeleteByHand(Value),
}

/// What every work that lists an object says of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Content {
    pub version: u32,
    pub phase: i8,
}

pub struct Model {
    pub cluster: String,
    pub works: Works,
    pub oracle: Oracle,
    /// What has happened since the last quiet moment, for a failure's message.
    pub story: Vec<String>,
    contents: BTreeMap<Id, Content>,
    works_created: usize,
    unsent: Vec<Write>,
}

impl Model {
    pub fn new(cluster: &str) -> Self {
        Self {
            cluster: cluster.to_owned(),
            works: Works::new(),
            oracle: Oracle::new(),
            story: Vec::new(),
            contents: BTreeMap::new(),
            works_created: 0,
            unsent: Vec::new(),
        }
    }

    /// The writes that carry out the edits since the last call.
    pub fn take_writes(&mut self) -> Vec<Write> {
        std::mem::take(&mut self.unsent)
    }

    pub fn content(&self, id: Id) -> Content {
        self.contents.get(&id).copied().unwrap_or_default()
    }

    pub fn is_written(&self, id: Id) -> bool {
        self.works.values().any(|work| work.writes(id))
    }

    pub fn settle(&mut self, quiet: &Snapshot) {
        self.oracle.settle(&self.works, quiet);
        let works = self.works.iter().map(|(name, spec)| format!("{name} is {spec:?}"));
        let objects = quiet.objects.iter().map(|(id, live)| format!("{id:?} is {live:?}"));
        self.story = works.chain(objects).collect();
    }

    pub fn new_name(&mut self) -> String {
        self.works_created += 1;
        format!("w{}", self.works_created)
    }

    /// Creates or replaces a work. One that would be empty is deleted instead.
    pub fn put(&mut self, name: &str, mut spec: Spec) {
        if spec.objects.is_empty() {
            return self.delete(name);
        }
        spec.revision += 1;
        self.story.push(format!("put {name}: {spec:?}"));
        self.unsent.push(Write::PutWork(self.render(name, &spec)));
        self.works.insert(name.to_owned(), spec);
        self.oracle.note(&self.works);
    }

    pub fn update(&mut self, name: &str, change: impl FnOnce(&mut Spec)) {
        let mut spec = self.works[name].clone();
        change(&mut spec);
        self.put(name, spec);
    }

    pub fn delete(&mut self, name: &str) {
        let Some(spec) = self.works.remove(name) else { return };
        self.story.push(format!("delete {name}"));
        self.unsent.push(Write::DeleteWork(self.render(name, &spec)));
        self.oracle.note(&self.works);
    }

    /// Works that share an object change it one after the other, and so disagree for a moment.
    pub fn change(&mut self, id: Id, phase: i8) {
        let content = Content { version: self.content(id).version + 1, phase };
        self.story.push(format!("change {id:?}: {content:?}"));
        self.contents.insert(id, content);
        for (name, spec) in self.works.clone() {
            if spec.objects.contains(&id) {
                self.put(&name, spec);
            }
        }
    }

    pub fn create_by_hand(&mut self, id: Id) {
        self.oracle.note_made_by_hand(id);
        self.by_hand("create", id, Write::CreateByHand);
    }

    pub fn edit_by_hand(&mut self, id: Id) {
        self.by_hand("edit", id, Write::EditByHand);
    }

    pub fn delete_by_hand(&mut self, id: Id) {
        self.oracle.note_may_go(id);
        self.by_hand("delete", id, Write::DeleteByHand);
    }

    fn by_hand(&mut self, verb: &str, id: Id, write: fn(Value) -> Write) {
        self.story.push(format!("{verb} {id:?} by hand"));
        self.unsent.push(write(id.bare()));
        self.oracle.note(&self.works);
    }

    fn render(&self, name: &str, spec: &Spec) -> Value {
        spec.render(&self.cluster, name, |id| {
            let (mut manifest, Content { version, phase }) = (id.bare(), self.content(id));
            manifest["metadata"]["labels"] = json!({VERSION: version.to_string()});
            if phase != 0 {
                manifest["metadata"]["annotations"] =
                    json!({"kubework.dev/phase": phase.to_string()});
            }
            manifest
        })
    }
}
