//! What sets two flows apart, as the history tells it. Changes are found on the real values, and then masked.

use std::collections::{BTreeMap, BTreeSet};

use headrace_model::declaration::Declaration;
use headrace_model::definition::{Connector, DEFAULT_CONNECTOR, Properties, VersionedDataflow, prefix_of};
use serde_json::{Map, Value, json};

use super::{ADD, CONFIGURE, Change};
use crate::Plan;
use crate::graph::essence::{self, Fields, fields_of};
use crate::graph::{Graph, Role, flatten};
use crate::secrets::{MASK, is_sealed, is_sensitive, redact};

const CONNECTION: &str = "Connection";
const CONNECTOR: &str = "Connector";

/// Where NiFi's history does not simply spell out a field's name.
const LABELS: &[(&str, &str)] = &[
    ("concurrentlySchedulableTaskCount", "Concurrent Tasks"),
    ("schedulingPeriod", "Run Schedule"),
    ("selectedRelationships", "Relationships"),
];

#[derive(Clone)]
struct Setting {
    text: String,
    is_sensitive: bool,
}

impl Setting {
    fn new(text: &str, is_declared_sensitive: bool) -> Self {
        Self { text: text.into(), is_sensitive: is_declared_sensitive || is_sealed(text) }
    }

    fn shown(&self, is_hidden: bool) -> Value {
        if is_hidden || self.is_sensitive { MASK.into() } else { redact(&self.text).into() }
    }
}

type Settings = BTreeMap<String, Setting>;

#[derive(Default)]
struct Described {
    /// What it is, such as its type or its ends.
    facts: Settings,
    settings: Settings,
    /// What the settings come to, if that may be less than is written.
    essence: Option<Settings>,
}

impl Described {
    fn new<const N: usize>(facts: [(&str, &str); N], settings: Settings) -> Self {
        Self {
            facts: facts.map(|(name, text)| (name.into(), Setting::new(text, false))).into(),
            settings,
            essence: None,
        }
    }

    fn details(&self) -> Value {
        let shown = |settings: &Settings| -> Map<_, _> {
            settings.iter().map(|(name, setting)| (name.clone(), setting.shown(false))).collect()
        };
        let mut details = shown(&self.facts);
        details.insert("properties".into(), shown(&self.settings).into());
        details.into()
    }
}

fn label(field: &str) -> String {
    let spelled = || {
        let letters = field.char_indices().flat_map(|(index, letter)| match index {
            0 => [None, Some(letter.to_ascii_uppercase())],
            _ => [letter.is_ascii_uppercase().then_some(' '), Some(letter)],
        });
        letters.flatten().collect()
    };
    LABELS.iter().find(|pair| pair.0 == field).map_or_else(spelled, |pair| pair.1.into())
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text_of).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

fn settings_of(fields: &Fields) -> Settings {
    let settings = fields.iter().map(|(field, value)| (label(field), Setting::new(&text_of(value), false)));
    settings.filter(|pair| !pair.1.text.is_empty()).collect()
}

fn properties_of(properties: &Properties, declaration: Option<&Declaration>) -> Settings {
    let is_sensitive = |name: &str| declaration.is_some_and(|declaration| is_sensitive(declaration, name));
    let setting = |(name, text): (&String, &Option<String>)| {
        Some((name.clone(), Setting::new(text.as_ref()?, is_sensitive(name))))
    };
    properties.iter().filter_map(setting).collect()
}

/// Everything in a flow by type and name. Connections sort last, since they need their ends.
type Inventory = BTreeMap<(bool, &'static str, String), Described>;

fn inventory(flow: &VersionedDataflow, graph: &Graph) -> Inventory {
    let mut all = Inventory::new();
    let mut put =
        |kind, name: &str, described| all.insert((kind == CONNECTION, kind, name.into()), described);
    for connector in &flow.connectors {
        let Connector { name, r#type, properties, .. } = connector;
        let (prefix, contexts) = (prefix_of(name), flow.contexts_of(connector));
        if name != DEFAULT_CONNECTOR || !properties.is_empty() {
            let facts = [("type", r#type.as_deref().unwrap_or(CONNECTOR))];
            put(CONNECTOR, name, Described::new(facts, properties_of(properties, None)));
        }
        for context in contexts {
            let parameters = context.parameters.iter().filter_map(|one| {
                Some((one.name.clone(), Setting::new(one.value.as_ref()?, one.sensitive == Some(true))))
            });
            put(
                "ParameterContext",
                &format!("{prefix}{}", context.name),
                Described::new([], parameters.collect()),
            );
        }
        let flat = flatten(&prefix, flow.group_of(connector), contexts);
        for (kind, components) in [("Processor", &flat.processors), ("ControllerService", &flat.services)] {
            for one in components {
                let (definition, declaration) =
                    (one.definition, graph.instance_of(one.name).map(|one| one.declaration()));
                let both = |fields: &Fields, properties| {
                    settings_of(fields).into_iter().chain(properties_of(properties, declaration)).collect()
                };
                let (fields, properties) = essence::of_component(one, &flat, graph);
                let described = Described::new(
                    [("type", &definition.r#type)],
                    both(&fields_of(definition), &definition.properties),
                );
                put(kind, &one.name, Described { essence: Some(both(&fields, &properties)), ..described });
            }
        }
        for (name, role) in &flat.junctions {
            let kind = match role {
                Role::InputPort => "InputPort",
                Role::OutputPort => "OutputPort",
                _ => "Funnel",
            };
            put(kind, name, Described::default());
        }
        for one in &flat.connections {
            let ends = [("source", one.source.as_str()), ("destination", one.destination.as_str())];
            let described = Described::new(ends, settings_of(&fields_of(one.definition)));
            let essence = Some(settings_of(&essence::of_connection(one.definition)));
            put(CONNECTION, &one.id, Described { essence, ..described });
        }
    }
    all
}

/// The names whose values differ.
fn differing<'a>(old: &'a Settings, new: &'a Settings) -> BTreeSet<&'a String> {
    let differs = |name: &&String| old.get(*name).map(|one| &one.text) != new.get(*name).map(|one| &one.text);
    old.keys().chain(new.keys()).filter(differs).collect()
}

fn configured(kind: &str, component: &str, old: &Described, new: &Described, changes: &mut Vec<Change>) {
    let [old_essence, new_essence] = [old, new].map(|one| one.essence.as_ref().unwrap_or(&one.settings));
    let facts = differing(&old.facts, &new.facts).into_iter().map(|name| (name, [&old.facts, &new.facts]));
    let settings =
        differing(old_essence, new_essence).into_iter().map(|name| (name, [&old.settings, &new.settings]));
    for (name, written) in facts.chain(settings) {
        let [before, after] = written.map(|settings| settings.get(name));
        let [was_hidden, is_hidden] = [before, after].map(|one| one.is_some_and(|one| one.is_sensitive));
        let [previous, value] = [before, after].map(|one| one.map(|one| one.shown(was_hidden || is_hidden)));
        let details = json!({ "name": name, "previous_value": previous, "value": value });
        let conceals = before.is_some() && !was_hidden && is_hidden;
        changes.push(Change { conceals, ..Change::new(CONFIGURE, kind, component, details) });
    }
}

/// `graph` has the declarations that say which properties are sensitive.
pub(crate) fn changes_between(
    old: &VersionedDataflow,
    new: &VersionedDataflow,
    graph: &Graph,
) -> Vec<Change> {
    let mut changes = Vec::new();
    if old == new {
        return changes;
    }
    for Connector { name, version, .. } in &new.connectors {
        if let Some(earlier) = old.connector(name).filter(|earlier| earlier.version != *version) {
            let details =
                json!({ "previous_value": earlier.version.to_string(), "value": version.to_string() });
            changes.push(Change::new("ChangeVersion", CONNECTOR, name, details));
        }
    }
    let (old, new) = (inventory(old, graph), inventory(new, graph));
    for ((is_connection, kind, name), gone) in old.iter().rev().filter(|pair| !new.contains_key(pair.0)) {
        changes.push(Change::new(
            if *is_connection { "Disconnect" } else { "Remove" },
            kind,
            name,
            gone.details(),
        ));
    }
    for (key @ (is_connection, kind, name), described) in &new {
        if let Some(earlier) = old.get(key) {
            configured(kind, name, earlier, described, &mut changes);
        } else {
            changes.push(Change::new(
                if *is_connection { "Connect" } else { ADD },
                kind,
                name,
                described.details(),
            ));
        }
    }
    changes
}

/// What an evolution did to queued FlowFiles (`Relocate`, `Drop` or `Hold`), and to state.
pub(crate) fn changes_of_data(plan: &Plan) -> impl Iterator<Item = Change> {
    let queues = plan.rules.iter().filter(|rule| rule.taken.count > 0).map(|rule| {
        let details =
            json!({ "destination": rule.destination, "count": rule.taken.count, "size": rule.taken.bytes });
        Change::new(&label(rule.action), CONNECTION, &rule.source, details)
    });
    queues.chain(plan.states.iter().map(|(from, to)| match to {
        Some(to) => Change::new("RelocateState", "Processor", from, json!({ "destination": to })),
        None => Change::new("ClearState", "Processor", from, Value::Null),
    }))
}

/// One line for the archive.
pub(crate) fn describe(is_first: bool, changes: &[Change]) -> String {
    const SHOWN: usize = 3;
    let mut parts: Vec<_> =
        changes.iter().map(|one| format!("{} {}", one.operation, one.component)).collect();
    parts.dedup();
    match parts.len() {
        _ if is_first => "Created the flow".into(),
        0 => "Saved the flow again".into(),
        1..=SHOWN => format!("Updated the flow: {}", parts.join(", ")),
        count => format!("Updated the flow: {} and {} more", parts[..SHOWN].join(", "), count - SHOWN),
    }
}
