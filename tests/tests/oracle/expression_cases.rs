//! The expressions to compare. A line of `expressions.txt` is an expression, in which `<name>` stands for
//! each value of that name in turn, or it is `name := value ; value ; ...`.

use std::collections::BTreeMap;

pub fn all() -> Vec<String> {
    let lines = include_str!("expressions.txt")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut values, mut cases) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for line in lines {
        match line.split_once(" := ") {
            Some((name, more)) => {
                values.entry(format!("<{name}>")).or_default().extend(more.split(" ; "))
            }
            None => expand(line, &values, &mut cases),
        }
    }
    cases
}

fn expand(line: &str, values: &BTreeMap<String, Vec<&str>>, cases: &mut Vec<String>) {
    match values.iter().find(|(name, _)| line.contains(*name)) {
        Some((name, all)) => {
            all.iter().for_each(|value| expand(&line.replacen(name, value, 1), values, cases))
        }
        None => cases.push(line.to_owned()),
    }
}
