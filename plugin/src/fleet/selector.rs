//! A label selector as kubectl takes it, made into one as a Placement holds it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};

/// Admission checks the keys and the values.
pub fn parse(text: &str) -> Result<LabelSelector, String> {
    let mut depth = 0;
    let ends_term = |it: char| {
        depth += i32::from(it == '(') - i32::from(it == ')');
        it == ',' && depth == 0
    };
    let term = |term: &str| {
        expression(term.trim()).ok_or_else(|| {
            format!("{:?} is not like a=b, a!=b, a in (b,c), a notin (b,c), a or !a", term.trim())
        })
    };
    let all = text.split(ends_term).map(term).collect::<Result<Vec<_>, _>>()?;
    // `matchLabels` is a map, in which a second value of a key would replace the first.
    let as_list = |it: Expression| {
        if let Expression::Equal(key, value) = it {
            Expression::In(key, [value].into())
        } else {
            it
        }
    };
    Ok(Selector::from_iter(all.into_iter().map(as_list)).into())
}

fn expression(term: &str) -> Option<Expression> {
    let value = |text: &str| {
        Some(text.trim().to_owned()).filter(|it| !it.contains([' ', '(', ')', '=', '!', '<', '>']))
    };
    let key = |text: &str| value(text).filter(|it| !it.is_empty());
    if let Some((head, list)) = term.strip_suffix(')').and_then(|it| it.split_once('(')) {
        let values = list
            .split(',')
            .map(value)
            .collect::<Option<_>>()
            .filter(|_| !list.trim().is_empty())?;
        return match head.trim_end().rsplit_once(' ')? {
            (name, "in") => Some(Expression::In(key(name)?, values)),
            (name, "notin") => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    Some(
        match (
            term.split_once("!="),
            term.split_once("==").or(term.split_once('=')),
            term.strip_prefix('!'),
        ) {
            (Some((name, other)), ..) => Expression::NotIn(key(name)?, [value(other)?].into()),
            (_, Some((name, wanted)), _) => Expression::Equal(key(name)?, value(wanted)?),
            (.., Some(name)) => Expression::DoesNotExist(key(name)?),
            _ => Expression::Exists(key(term)?),
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_kubectl_is_read() {
        let read = |text| parse(text).map(|it| Selector::try_from(it).unwrap().to_string());
        assert_eq!(
            read("a=1, a==2,b!=3,c in (x, y),d notin (z),e,!f").unwrap(),
            "a in (1),a in (2),b notin (3),c in (x,y),d notin (z),e,!f"
        );
        for wrong in ["", "a=1,", "a in ()", "a in (b", "a b", "a>1", "=b", "a=b=c"] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }
}
