//! Why an object stays, in types and in words.

use std::fmt;

use kubework_api::ResourceIdentifier;

/// Why an object stays.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// Its strategy is ReadOnly.
    ReadOnly,
    /// The delete option says so.
    Orphaned,
    /// It is part of the cluster, like the Namespace `kube-system`.
    Protected,
    /// It was there before the work, under `adopt: keep` or `never`.
    FoundFirst,
    /// The work never took it on, has released it, or knew another object by its name.
    NotOwned,
    /// The work goes on listing it.
    Listed,
    /// Another work owns it, keeps it or takes it over.
    Shared(Option<String>),
    /// It is a Namespace or CRD around an object that stays.
    Holds {
        /// That object.
        object: ResourceIdentifier,
        /// Why that stays.
        why: Box<Reason>,
    },
    /// It is a Namespace or CRD in which a work has left something.
    LeftBehind,
    /// It is a Namespace or CRD that this work still uses. Its deletion is deferred until none does.
    InUse(String),
}

/// How the reader of a message names objects.
type Naming<'a> = &'a dyn Fn(&ResourceIdentifier) -> String;

impl Reason {
    /// The reason as a fact, to stand in brackets or after a colon.
    pub fn because(&self, name: Naming<'_>) -> String {
        match self {
            Self::ReadOnly => "read-only".to_owned(),
            Self::Orphaned => "orphaned".to_owned(),
            Self::Protected => "it is part of the cluster".to_owned(),
            Self::FoundFirst => "it was there before the work".to_owned(),
            Self::NotOwned => "the work does not own it".to_owned(),
            Self::Listed => "the work still lists it".to_owned(),
            Self::Shared(Some(work)) => format!("the work {work} also lists it"),
            Self::Shared(None) => "another work has it too".to_owned(),
            Self::Holds { .. } => format!("it holds {}", self.contents(name)),
            Self::LeftBehind => "a work has left something in it".to_owned(),
            Self::InUse(_) => {
                format!("it holds {}, and is deleted once no work uses it", self.contents(name))
            }
        }
    }

    /// The reason as a condition, to follow "unless".
    pub fn condition(&self, name: Naming<'_>) -> String {
        match self {
            Self::ReadOnly | Self::Orphaned => format!("it is {}", self.because(name)),
            Self::Shared(Some(work)) => format!("the work {work} keeps it"),
            Self::Holds { object, .. } => format!("{} stays in it", name(object)),
            Self::InUse(work) => format!("the work {work} still uses it"),
            _ => self.because(name),
        }
    }

    /// What a Namespace or CRD that stays for this reason has in it.
    pub fn contents(&self, name: Naming<'_>) -> String {
        match self {
            Self::Holds { object, why } => match **why {
                Self::ReadOnly | Self::Orphaned => format!("the {why} {}", name(object)),
                Self::FoundFirst => format!("{}, which was there before the work", name(object)),
                Self::NotOwned => format!("{}, which the work does not own", name(object)),
                _ => name(object),
            },
            Self::InUse(work) => format!("an object of the work {work}"),
            _ => "everything in it".to_owned(),
        }
    }

    /// Several reasons as one condition, such as `unless A, or B`.
    pub fn unless(reasons: &[Self], name: Naming<'_>) -> String {
        const MOST_NAMED: usize = 4;
        let mut conditions =
            Vec::from_iter(reasons.iter().take(MOST_NAMED).map(|reason| reason.condition(name)));
        if reasons.len() > MOST_NAMED {
            conditions.push("something else keeps it".to_owned());
        }
        format!("unless {}", conditions.join(", or "))
    }
}

/// Reads as [`Reason::because`].
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.because(&ToString::to_string))
    }
}
