//! A work as `describe` shows it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kubework_api::conditions::{
    self, APPLIED, AVAILABLE, FEEDBACK_SYNCED, OPTIONS_OBSERVED, reason,
};
use kubework_api::{Condition, options};
use kubework_rules::retention::preview::Edit;

use super::listing;
use super::table::{self, Table};
use super::terminal::one_line;
use crate::hub::{Silence, Work};
use crate::state::fate::Neighbours;
use crate::state::objects::{self, Object};
use crate::state::outlook::Outlook;
use crate::state::{diagnosis, revision};
use serde_json::{Value, json};

/// The work's summary, its conditions, a tree of its objects, and the diagnosis.
pub fn describe(work: &Work, neighbours: &Neighbours, now: Timestamp) -> String {
    describe_under(work, neighbours, None, now)
}

/// The same on a cluster that may be silent.
pub(crate) fn describe_under(
    work: &Work,
    neighbours: &Neighbours,
    silence: Option<&Silence>,
    now: Timestamp,
) -> String {
    let mut findings = findings(work, silence);
    if findings.is_empty() {
        findings.push("All is well.".to_owned());
    }
    let diagnosis: String = findings.iter().map(|line| one_line(line) + "\n").collect();
    let sections = [
        ("Conditions", conditions_table(work, now)),
        ("Objects", tree(&object_nodes(work, neighbours))),
        ("Diagnosis", diagnosis),
    ];
    let mut text = summary(work, silence, now);
    for (title, body) in sections.iter().filter(|(_, body)| !body.is_empty()) {
        text += &format!("\n{title}:\n");
        text.extend(body.lines().map(|line| format!("  {line}\n")));
    }
    text
}

fn findings(work: &Work, silence: Option<&Silence>) -> Vec<String> {
    silence.map(|it| it.remark.clone()).into_iter().chain(diagnosis::of(work)).collect()
}

/// The same for programs.
pub(crate) fn json(work: &Work, neighbours: &Neighbours, silence: Option<&Silence>) -> Value {
    let outlooks = Outlook::of(&[Edit::Delete(work)], neighbours).into_iter().flatten();
    let outlooks = BTreeMap::from_iter(outlooks.map(|it| (it.prediction.object.clone(), it)));
    let object = |it: &Object<'_>| {
        json!({
            "object": it.to_string(), "phase": it.options().phase, "strategy": it.strategy(&work.spec),
            "conditions": it.status.map_or(&[][..], |status| &status.conditions), "feedback": it.feedback(),
            "onDelete": outlooks.get(&it.id).map(Outlook::json),
        })
    };
    json!({
        "cluster": work.id().cluster, "name": work.id().name, "status": listing::status_under(work, silence.map(|it| it.word)), "revision": revision::of(work),
        "generation": work.metadata.generation, "parts": Vec::from_iter(work.stored().iter().map(|it| it.id().name)),
        "conditions": work.status.as_ref().map_or(&[][..], |status| &status.conditions),
        "objects": Vec::from_iter(objects::of(work).iter().map(object)), "diagnosis": findings(work, silence),
    })
}

fn summary(work: &Work, silence: Option<&Silence>, now: Timestamp) -> String {
    let executor = work.spec.executor.as_ref().and_then(|executor| executor.service_account());
    let ttl = work.spec.delete_option.as_ref().and_then(|option| option.ttl_seconds_after_finished);
    let fields = [
        ("Name:", Some(work.id().name)),
        ("Cluster:", Some(work.id().cluster)),
        ("Status:", Some(listing::status_under(work, silence.map(|it| it.word)))),
        ("Generation:", work.metadata.generation.map(|generation| generation.to_string())),
        (
            "Parts:",
            Some(work.stored().len()).filter(|count| *count > 1).map(|count| count.to_string()),
        ),
        ("Age:", Some(table::age(work.metadata.creation_timestamp.as_ref(), now))),
        ("Labels:", Some(table::labels(work.metadata.labels.as_ref()))),
        ("Options:", options::summary(work.annotation_pairs())),
        ("Executor:", executor.map(|account| format!("{}/{}", account.namespace, account.name))),
        ("TTL:", ttl.map(|seconds| format!("{seconds}s after it completes"))),
    ];
    let mut table = Table::default();
    for (name, value) in fields {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            table.push([name, &value]);
        }
    }
    table.render()
}

fn conditions_table(work: &Work, now: Timestamp) -> String {
    let all = work.status.iter().flat_map(|status| &status.conditions);
    let shown: Vec<&Condition> =
        all.filter(|condition| condition.type_ != OPTIONS_OBSERVED).collect();
    if shown.is_empty() {
        return String::new();
    }
    let mut table = Table::new(["TYPE", "STATUS", "REASON", "AGE", "MESSAGE"]);
    for Condition { type_, reason, message, last_transition_time, .. } in shown {
        let age = table::age(Some(last_transition_time), now);
        table.push([type_, &listing::condition_cell(work, type_), reason, &age, message]);
    }
    table.render()
}

struct Node {
    title: String,
    details: Vec<String>,
    children: Vec<Node>,
}

fn object_nodes(work: &Work, neighbours: &Neighbours) -> Vec<Node> {
    let objects = objects::of(work);
    let mut phases: BTreeMap<i32, Vec<&Object<'_>>> = BTreeMap::new();
    for object in &objects {
        phases.entry(object.options().phase).or_default().push(object);
    }
    let outlooks = Outlook::of(&[Edit::Delete(work)], neighbours).into_iter().flatten();
    let outlooks = BTreeMap::from_iter(outlooks.map(|it| (it.prediction.object.clone(), it)));
    let node = |object: &&Object<'_>| {
        let mut details = details(work, object);
        details.extend(outlooks.get(&object.id).map(|outlook| format!("On delete: {outlook}")));
        Node { title: object.to_string(), details, children: Vec::new() }
    };
    if phases.len() < 2 {
        return phases.values().flatten().map(node).collect();
    }
    let phase_node = |(phase, members): (&i32, &Vec<&Object<'_>>)| {
        let held = members.iter().all(|object| held_back(object).is_some());
        let title = format!("Phase {phase}{}", if held { " (waiting)" } else { "" });
        Node { title, details: Vec::new(), children: members.iter().map(node).collect() }
    };
    phases.iter().map(phase_node).collect()
}

fn held_back<'a>(object: &Object<'a>) -> Option<&'a Condition> {
    conditions::find(&object.status?.conditions, APPLIED)
        .filter(|applied| applied.reason == reason::MANIFEST_PENDING)
}

fn details(work: &Work, object: &Object<'_>) -> Vec<String> {
    let strategy = object.strategy(&work.spec);
    let mut lines = vec![format!("Strategy:  {strategy:?}")];
    let mut conditions: Vec<&Condition> =
        object.status.iter().flat_map(|status| &status.conditions).collect();
    conditions.retain(|condition| condition.type_ != FEEDBACK_SYNCED || !condition.is_true());
    conditions.sort_by_key(|condition| {
        (condition.type_ != APPLIED, condition.type_ != AVAILABLE, &condition.type_)
    });
    if let Some(applied) = held_back(object) {
        lines.push(format!("Blocked:   {}", applied.message));
    } else if !conditions.is_empty() {
        let states: Vec<String> =
            conditions.iter().map(|c| format!("{}={}", c.type_, c.status)).collect();
        let stale = if work.current_condition(APPLIED).is_none() { " (stale)" } else { "" };
        lines.push(format!("State:     {}{stale}", states.join(", ")));
        let unmet = conditions.iter().filter(|c| !c.is_true() && !c.message.is_empty());
        lines.extend(unmet.map(|c| format!("           {}: {}", c.type_, c.message)));
    }
    let values: Vec<String> = object
        .feedback()
        .iter()
        .map(|value| format!("{}={}", value.name, value.field_value))
        .collect();
    if !values.is_empty() {
        lines.push(format!("Feedback:  {}", values.join(", ")));
    }
    lines
}

fn tree(nodes: &[Node]) -> String {
    let mut text = String::new();
    for (index, node) in nodes.iter().enumerate() {
        let (branch, trunk) =
            if index + 1 == nodes.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        text += &format!("{branch}{}\n", one_line(&node.title));
        text.extend(node.details.iter().map(|line| format!("{trunk}  {}\n", one_line(line))));
        text.extend(tree(&node.children).lines().map(|line| format!("{trunk}{line}\n")));
    }
    text
}
