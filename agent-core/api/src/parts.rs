//! A work that is too large for one object, and is stored as several ordinary works: its parts.
//!
//! Part 0 has the work's own name, and the others add `.part-N`. All have the same options and configs.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use sha2::{Digest, Sha256};

/// On each part, with the value that [`label_value`] gives.
pub const LABEL: &str = "kubework.dev/part-of";
/// On each part: the revision that it was sent with, and the numbers of that revision's parts, as in
/// `5f1c9a2:0,1,3`.
pub const ANNOTATION: &str = "kubework.dev/parts";

const INFIX: &str = ".part-";

/// What a part says of itself and of the others.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// The name of the whole work.
    pub whole: String,
    /// Its own number.
    pub number: usize,
    /// The same for parts that were sent together.
    pub revision: String,
    /// The numbers of those, its own included.
    pub numbers: BTreeSet<usize>,
}

impl Part {
    /// `None` for a work that is whole.
    pub fn of(metadata: &ObjectMeta) -> Option<Self> {
        let (revision, numbers) =
            metadata.annotations.as_ref()?.get(ANNOTATION)?.split_once(':')?;
        let (whole, number) = parse_name(metadata.name.as_deref()?);
        let numbers = numbers.split(',').map(|it| it.parse().ok()).collect::<Option<_>>()?;
        Some(Self { whole: whole.to_owned(), number, revision: revision.to_owned(), numbers })
    }

    /// The names of all parts of its revision.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.numbers.iter().map(|number| name(&self.whole, *number))
    }
}

/// The value of [`ANNOTATION`].
pub fn annotation(revision: &str, numbers: impl IntoIterator<Item = usize>) -> String {
    format!("{revision}:{}", Vec::from_iter(numbers.into_iter().map(|it| it.to_string())).join(","))
}

/// The name of one of a work's parts.
pub fn name(whole: &str, number: usize) -> String {
    if number == 0 { whole.to_owned() } else { format!("{whole}{INFIX}{number}") }
}

/// The whole work's name and the number, if `name` were a part's.
pub fn parse_name(name: &str) -> (&str, usize) {
    let numbered =
        name.rsplit_once(INFIX).and_then(|(whole, number)| Some((whole, number.parse().ok()?)));
    numbered.filter(|(whole, number)| self::name(whole, *number) == name).unwrap_or((name, 0))
}

/// A work's name, shortened to what a label can hold.
pub fn label_value(work: &str) -> String {
    match work.len() {
        ..=63 => work.to_owned(),
        _ => format!(
            "{}-{}",
            &work[..work.floor_char_boundary(46)],
            hex::encode(&Sha256::digest(work)[..8])
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_and_an_annotation_read_back() {
        let annotations = Some([(ANNOTATION.to_owned(), annotation("abc", [0, 12]))].into());
        let part = Part::of(&ObjectMeta {
            name: Some(name("a.b", 12)),
            annotations,
            ..ObjectMeta::default()
        })
        .unwrap();
        assert_eq!((&*part.whole, part.number, &*part.revision), ("a.b", 12, "abc"));
        assert_eq!(Vec::from_iter(part.names()), ["a.b", "a.b.part-12"]);
        for whole in ["a.part-0", "a.part-01", "a.part-x", "a"] {
            assert_eq!(parse_name(whole), (whole, 0));
        }
    }
}
