//! Label selectors as kubectl's `-l` takes them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

pub(super) fn parse(text: &str) -> Result<LabelSelector, String> {
    let mut in_set = false;
    let terms = text.split(|character| {
        in_set = (in_set || character == '(') && character != ')';
        character == ',' && !in_set
    });
    let requirements = terms.map(|term| {
        requirement(term.trim()).ok_or_else(|| {
            format!("{term:?} is not like a=b, a!=b, a, !a, a in (b,c) or a notin (b,c)")
        })
    });
    Ok(LabelSelector {
        match_expressions: Some(requirements.collect::<Result<_, _>>()?),
        match_labels: None,
    })
}

fn requirement(term: &str) -> Option<LabelSelectorRequirement> {
    let (key, operator, values) = if let Some((head, set)) =
        term.strip_suffix(')').and_then(|term| term.split_once('('))
    {
        let (key, word) = head.trim().split_once(' ')?;
        let operator = [("in", "In"), ("notin", "NotIn")]
            .into_iter()
            .find(|(known, _)| *known == word.trim())?
            .1;
        (key, operator, set.split(',').collect())
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, "NotIn", vec![value])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, "In", vec![value])
    } else {
        term.strip_prefix('!').map_or((term, "Exists", vec![]), |key| (key, "DoesNotExist", vec![]))
    };
    let (key, values) = (
        key.trim().to_owned(),
        Vec::from_iter(values.into_iter().map(|value| value.trim().to_owned())),
    );
    let is_plain = |word: &String| {
        word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte))
    };
    (!key.is_empty() && is_plain(&key) && values.iter().all(is_plain)).then(|| {
        LabelSelectorRequirement {
            key,
            operator: operator.to_owned(),
            values: Some(values).filter(|values| !values.is_empty()),
        }
    })
}

#[cfg(test)]
mod tests {
    use kube::core::Selector;

    use super::*;

    #[test]
    fn every_form_is_read_and_nothing_else() {
        let selector = parse("a=1,b==2, c != 3,d,!e,x.io/f in (4, 5),g notin (6)").unwrap();
        let expected = "a in (1),b in (2),c notin (3),d,!e,x.io/f in (4,5),g notin (6)";
        assert_eq!(Selector::try_from(selector).unwrap().to_string(), expected);
        for bad in ["", "a=1,", "a in 1", "a is (1)", "a in (1", "a=b=c", "a>1"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
