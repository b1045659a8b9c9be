//! The running flow as NiFi's clients know it: groups, components and queues, each with an id, and no secrets.

use std::collections::BTreeMap;
use std::sync::Arc;

use headrace_model::Name;
use headrace_model::declaration::Declaration;
use headrace_model::definition::{Component, Connection, Group, prefix_of};
use headrace_store::Depth;
use uuid::Uuid;

use crate::graph::{Instance, Role, flatten};
use crate::{Engine, Result, redact};

pub struct Canvas {
    /// The id of each group and component, by its path. The root group's path is empty.
    ids: BTreeMap<String, String>,
    /// The paths of the groups, the root and Connectors among them.
    pub groups: Vec<String>,
    pub parts: BTreeMap<Name, Part>,
    pub queues: BTreeMap<Name, CanvasQueue>,
}

/// A processor, a port, a funnel or a controller service.
pub struct Part {
    pub name: Name,
    /// A controller service has none.
    pub role: Option<Role>,
    /// With its defaults filled in, and its secrets masked.
    pub definition: Component,
    pub relationships: Vec<PartRelationship>,
    pub is_running: bool,
    pub active_threads: u32,
    /// What it has taken and given since it was built.
    pub taken: Depth,
    pub given: Depth,
    instance: Arc<Instance>,
}

pub struct PartRelationship {
    pub name: String,
    pub ends: bool,
    pub is_retried: bool,
}

pub struct CanvasQueue {
    pub id: Name,
    pub source: Name,
    /// A held queue has none, and no definition.
    pub destination: Option<Name>,
    pub definition: Option<Connection>,
    pub group: String,
    pub limit: Depth,
    /// Since the engine opened. What it found in the queue counts as having entered.
    pub entered: Depth,
    pub left: Depth,
}

impl Part {
    fn new(name: Name, mut definition: Component, instance: &Arc<Instance>) -> Self {
        let declaration = instance.declaration();
        for property in &declaration.properties {
            let value = definition.properties.entry(property.name.clone()).or_default();
            *value = value.take().or(property.default.clone());
        }
        // The stored flow has its secrets sealed, and that is what this masks.
        definition.properties.values_mut().flatten().for_each(|text| *text = redact(text).into());
        Self {
            name,
            role: None,
            definition,
            relationships: Vec::new(),
            is_running: instance.is_in_use(),
            active_threads: 0,
            taken: Depth::default(),
            given: Depth::default(),
            instance: instance.clone(),
        }
    }

    pub fn declaration(&self) -> &Declaration {
        self.instance.declaration()
    }
}

/// The path of the group that holds a component or a group.
pub fn parent_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |pair| pair.0)
}

impl Canvas {
    /// NiFi's own identifier where that is unique, and otherwise one that is made of the path.
    pub fn id_of(&self, path: &str) -> String {
        let derived =
            || Uuid::new_v5(&Uuid::NAMESPACE_URL, format!("headrace:{path}").as_bytes()).to_string();
        self.ids.get(path).cloned().unwrap_or_else(derived)
    }

    /// The path that an id stands for. Anything else is taken for a path already.
    pub fn path_of<'a>(&'a self, id: &'a str) -> &'a str {
        let found = self.ids.iter().find(|pair| pair.1 == id).map(|pair| pair.0.as_str());
        found.unwrap_or(id)
    }

    /// Adds a group and those within it, and lists the identifier of all that they hold.
    fn add_group(&mut self, prefix: &str, group: &Group, identifiers: &mut Vec<(String, String)>) {
        let path = prefix.trim_end_matches('/').to_owned();
        if !path.is_empty() {
            identifiers.push((path.clone(), group.identifier.clone()));
            self.groups.push(path);
        }
        let components = group.processors.iter().chain(&group.controller_services);
        identifiers.extend(components.map(|one| (format!("{prefix}{}", one.name), one.identifier.clone())));
        for one in group.input_ports.iter().chain(&group.output_ports).chain(&group.funnels) {
            let name = one.name.as_ref().unwrap_or(&one.identifier);
            identifiers.push((format!("{prefix}{name}"), one.identifier.clone()));
        }
        for child in &group.process_groups {
            self.add_group(&format!("{prefix}{}/", child.name), child, identifiers);
        }
    }

    fn settle_ids(&mut self, identifiers: &[(String, String)]) {
        // The root's id counts, or a policy on a group loaded from the same file would cover the whole flow.
        let root = self.id_of("");
        let mut uses = BTreeMap::from([(root.as_str(), 1)]);
        identifiers.iter().for_each(|pair| *uses.entry(&pair.1).or_default() += 1);
        for (path, identifier) in identifiers {
            let is_usable = uses[&**identifier] == 1 && Uuid::try_parse(identifier).is_ok();
            let id = if is_usable { identifier.clone() } else { self.id_of(path) };
            self.ids.insert(path.clone(), id);
        }
    }
}

impl Engine {
    pub fn canvas(&self) -> Result<Canvas> {
        let (flow, graph) = (self.saved_flow(None)?, self.scheduler.graph()?);
        let mut canvas = Canvas {
            ids: BTreeMap::from([(String::new(), flow.root_group_id().to_owned())]),
            groups: vec![String::new()],
            parts: BTreeMap::new(),
            queues: BTreeMap::new(),
        };
        for link in graph.links.values() {
            let (id, source, destination, limit) = (link.id, link.source, link.destination, link.limit);
            let (group, (entered, left)) = (parent_of(&source).to_owned(), self.store.traffic(id));
            canvas.queues.insert(
                id,
                CanvasQueue { id, source, destination, definition: None, group, limit, entered, left },
            );
        }
        let mut identifiers = Vec::new();
        for connector in &flow.connectors {
            let (prefix, group) = (prefix_of(&connector.name), flow.group_of(connector));
            canvas.add_group(&prefix, group, &mut identifiers);
            let flat = flatten(&prefix, group, flow.contexts_of(connector));
            let defined =
                flat.processors.iter().chain(&flat.services).map(|one| (one.name, one.definition.clone()));
            for (name, definition) in
                defined.chain(flat.junctions.iter().map(|one| (one.0, Component::default())))
            {
                // During an update, the flow may be a step ahead of what runs.
                let instance = graph.instance_of(name);
                canvas.parts.extend(instance.map(|instance| (name, Part::new(name, definition, instance))));
            }
            for one in &flat.connections {
                if let Some(queue) = canvas.queues.get_mut(&one.id) {
                    let prefix = &one.id[..one.id.len() - one.definition.identifier.len()];
                    (queue.group, queue.definition) =
                        (prefix.trim_end_matches('/').into(), Some(one.definition.clone()));
                }
            }
        }
        canvas.settle_ids(&identifiers);
        for (_, task) in self.scheduler.board().current() {
            let Some(part) = canvas.parts.get_mut(&task.node.name) else { continue };
            (part.role, part.is_running, part.active_threads) =
                (Some(task.node.role), task.is_wanted, task.active);
            (part.taken, part.given) = (task.counters.taken, task.counters.given);
            part.relationships.extend(task.node.outlets.iter().map(|outlet| PartRelationship {
                name: outlet.name.clone(),
                ends: outlet.links.is_empty(),
                is_retried: outlet.is_retried,
            }));
        }
        Ok(canvas)
    }
}
