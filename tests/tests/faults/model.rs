//! What users have asked for, and so what may and must be true of the spoke.
//!
//! An agent under faults can miss any state between two quiet moments. So the model keeps, for each
//! object, what has happened since the last one, and demands only what holds whichever states the
//! agent saw.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use kubework_tests::{object, work};
use serde_json::{Value, json};

pub const NAMESPACES: [&str; 2] = ["left", "right"];
pub const KINDS: [(&str, &str, &str); 3] = [
    ("v1", "ConfigMap", "configmaps"),
    ("v1", "Secret", "secrets"),
    ("rbac.authorization.k8s.io/v1", "Role", "roles"),
];
/// Works list these. Beyond them are objects that someone else made, and no work may touch.
const LISTABLE: usize = 12;
const FOREIGN: usize = 3;
const MAX_WORKS: usize = 5;
/// The label that carries an object's content.
pub const VERSION: &str = "version";

#[derive(Clone, Default)]
pub struct Work {
    pub objects: Vec<usize>,
    /// Its orphaning rules. One stays when its manifest goes.
    pub orphans: BTreeSet<usize>,
    orphans_all: bool,
    /// All that it has listed since the last quiet moment.
    recent: BTreeSet<usize>,
}

#[derive(Clone, Default)]
pub struct Object {
    version: u32,
    /// Its UID at the last quiet moment, if it existed.
    pub uid: Option<String>,
    /// No work owned it then, or one has orphaned it since.
    may_stay: bool,
    /// A work let go of it without orphaning it.
    was_dropped: bool,
    /// Someone deleted it by hand, or it was dropped and then in no work.
    may_go: bool,
}

impl Object {
    /// The UID that it must still have.
    pub fn kept_uid(&self) -> Option<&str> {
        self.uid.as_deref().filter(|_| !self.may_go)
    }
}

/// One thing that a user does.
#[derive(Debug)]
pub enum Write {
    PutWork(Value),
    DeleteWork(Value),
    EditByHand(Value),
    DeleteByHand(Value),
}

pub struct Model {
    pub cluster: String,
    pub works: BTreeMap<String, Work>,
    pub objects: Vec<Object>,
    works_created: usize,
    /// What has happened since the last quiet moment, for a failure's message.
    pub story: Vec<String>,
}

impl Model {
    pub fn new(cluster: &str) -> Self {
        let objects = vec![Object::default(); LISTABLE + FOREIGN];
        Self {
            cluster: cluster.to_owned(),
            works: BTreeMap::new(),
            objects,
            works_created: 0,
            story: Vec::new(),
        }
    }

    pub fn foreign_objects(&self) -> impl Iterator<Item = Value> {
        (LISTABLE..self.objects.len()).map(|number| self.manifest(number))
    }

    pub fn manifest(&self, number: usize) -> Value {
        let (api_version, kind, _) = KINDS[number % KINDS.len()];
        let mut manifest = object(api_version, kind, NAMESPACES[number % 2], &format!("o{number}"));
        manifest["metadata"]["labels"] = json!({VERSION: self.objects[number].version.to_string()});
        manifest
    }

    pub fn listers(&self, number: usize) -> impl Iterator<Item = (&String, &Work)> {
        self.works.iter().filter(move |(_, work)| work.objects.contains(&number))
    }

    /// The works whose records must own the object.
    pub fn owners(&self, number: usize) -> impl Iterator<Item = &String> {
        self.listers(number)
            .filter(move |(_, work)| !work.orphans.contains(&number))
            .map(|(name, _)| name)
    }

    /// Whether the object's existence would be a leak.
    pub fn must_be_gone(&self, number: usize) -> bool {
        self.listers(number).next().is_none() && !self.objects[number].may_stay
    }

    /// Starts afresh from what the spoke holds at a quiet moment.
    pub fn settle(&mut self, uids: Vec<Option<String>>) {
        for (number, uid) in uids.into_iter().enumerate() {
            let is_orphaned = self.listers(number).any(|(_, work)| work.orphans.contains(&number));
            let may_stay = is_orphaned || (uid.is_some() && self.owners(number).next().is_none());
            self.objects[number] = Object {
                version: self.objects[number].version,
                uid,
                may_stay,
                ..Object::default()
            };
        }
        for work in self.works.values_mut() {
            work.recent = work.objects.iter().copied().collect();
        }
        self.story = self
            .works
            .iter()
            .map(|(name, work)| {
                format!("{name} lists {:?}, orphans {:?}", work.objects, work.orphans)
            })
            .collect();
    }

    /// Makes one random edit, and gives the writes that carry it out.
    pub fn edit(&mut self, rng: &mut Rng) -> Vec<Write> {
        let any = rng.usize(..LISTABLE);
        let chosen = rng.choice(self.works.keys().cloned().collect::<Vec<_>>());
        let Some(name) = chosen.filter(|_| self.works.len() >= MAX_WORKS || rng.u8(..5) > 0) else {
            self.works_created += 1;
            let name = format!("w{}", self.works_created);
            self.works.insert(name.clone(), Work::default());
            (0..rng.usize(..3)).for_each(|_| drop(self.add(&name, rng.usize(..LISTABLE))));
            return vec![self.add(&name, any)];
        };
        let listed = *rng.choice(&self.works[&name].objects).unwrap();
        let other = rng.choice(self.works.keys().cloned().collect::<Vec<_>>()).unwrap();
        match rng.u8(..14) {
            0..3 => vec![self.add(&name, any)],
            3 => vec![self.add(&other, listed)],
            4 => [self.add(&other, listed)].into_iter().chain(self.remove(&name, listed)).collect(),
            5 | 6 => self.change(listed),
            7 | 8 => self.remove(&name, listed),
            9 => {
                self.set_orphaned(&name, listed, !self.works[&name].orphans.contains(&listed));
                vec![self.put(&name)]
            }
            10 => {
                self.set_orphaned(&name, listed, true);
                self.remove(&name, listed)
            }
            11 => self.delete(&name, rng.u8(..3) == 0),
            12 => {
                self.story.push(format!("edit o{listed} by hand"));
                vec![Write::EditByHand(self.manifest(listed))]
            }
            _ => {
                self.story.push(format!("delete o{listed} by hand"));
                self.objects[listed].may_go = true;
                vec![Write::DeleteByHand(self.manifest(listed))]
            }
        }
    }

    fn work(&mut self, name: &str) -> &mut Work {
        self.works.get_mut(name).unwrap()
    }

    fn add(&mut self, name: &str, number: usize) -> Write {
        if !self.works[name].objects.contains(&number) {
            self.story.push(format!("{name}: add o{number}"));
            let work = self.work(name);
            work.objects.push(number);
            work.recent.insert(number);
            work.orphans.remove(&number);
        }
        self.put(name)
    }

    /// Works that share an object change it one after the other, and so disagree for a moment.
    fn change(&mut self, number: usize) -> Vec<Write> {
        self.story.push(format!("change o{number}"));
        self.objects[number].version += 1;
        self.listers(number).map(|(name, _)| self.put(name)).collect()
    }

    fn set_orphaned(&mut self, name: &str, number: usize, is_orphaned: bool) {
        self.story.push(format!("{name}: orphan o{number}: {is_orphaned}"));
        self.objects[number].may_stay |= is_orphaned;
        let orphans = &mut self.work(name).orphans;
        if is_orphaned {
            orphans.insert(number)
        } else {
            orphans.remove(&number)
        };
    }

    fn remove(&mut self, name: &str, number: usize) -> Vec<Write> {
        if self.works[name].objects == [number] {
            return self.delete(name, false);
        }
        self.story.push(format!("{name}: remove o{number}"));
        self.work(name).objects.retain(|listed| *listed != number);
        self.let_go(number, self.works[name].orphans.contains(&number));
        vec![self.put(name)]
    }

    fn delete(&mut self, name: &str, orphans_all: bool) -> Vec<Write> {
        self.story.push(format!("{name}: delete, orphaning all: {orphans_all}"));
        self.work(name).orphans_all = orphans_all;
        let last = self.render(name);
        let work = self.works.remove(name).unwrap();
        for number in work.recent {
            self.objects[number].may_stay |= orphans_all;
        }
        for number in work.objects {
            self.let_go(number, orphans_all || work.orphans.contains(&number));
        }
        vec![Write::PutWork(last.clone()), Write::DeleteWork(last)]
    }

    fn let_go(&mut self, number: usize, is_orphaned: bool) {
        let is_unlisted = self.listers(number).next().is_none();
        let object = &mut self.objects[number];
        object.was_dropped |= !is_orphaned;
        object.may_go |= object.was_dropped && is_unlisted;
    }

    fn put(&self, name: &str) -> Write {
        Write::PutWork(self.render(name))
    }

    fn render(&self, name: &str) -> Value {
        let Work { objects, orphans, orphans_all, .. } = &self.works[name];
        let identifier = |number: &usize| {
            let (api_version, _, resource) = KINDS[number % KINDS.len()];
            let group = api_version.split_once('/').map_or("", |(group, _)| group);
            json!({"group": group, "resource": resource, "namespace": NAMESPACES[number % 2], "name": format!("o{number}")})
        };
        let config = |number: &usize| {
            let path = json!({"name": VERSION, "path": format!(".metadata.labels.{VERSION}")});
            let strategy = match number % 4 {
                3 => json!({"type": "ServerSideApply", "serverSideApply": {"force": true}}),
                _ => json!({"type": "Update"}),
            };
            json!({
                "resourceIdentifier": identifier(number),
                "feedbackRules": [{"type": "JSONPaths", "jsonPaths": [path]}],
                "feedbackScrapeType": "Watch",
                "updateStrategy": strategy,
            })
        };
        let mut work =
            work(&self.cluster, name, objects.iter().map(|number| self.manifest(*number)));
        work["spec"]["manifestConfigs"] = objects.iter().map(config).collect();
        work["spec"]["deleteOption"] = match (
            orphans_all,
            Vec::from_iter(orphans.iter().map(identifier)),
        ) {
            (true, _) => json!({"propagationPolicy": "Orphan"}),
            (_, rules) if rules.is_empty() => json!({"propagationPolicy": "Foreground"}),
            (_, rules) => {
                json!({"propagationPolicy": "SelectivelyOrphan", "selectivelyOrphans": {"orphaningRules": rules}})
            }
        };
        work
    }
}
