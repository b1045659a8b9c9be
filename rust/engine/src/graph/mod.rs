//! A flow made ready to run: groups flattened, settings parsed, and every relationship given a queue.

mod compile;
pub(crate) mod essence;
mod flatten;
mod instance;
mod link;
mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;

use headrace_model::Name;
use headrace_store::Event;

pub(crate) use self::compile::compile;
pub(crate) use self::flatten::{Flat, FlatComponent, FlatConnection, flatten};
pub(crate) use self::instance::Instance;
pub(crate) use self::link::{Link, PICKS, parse_prioritizers};
pub(crate) use self::settings::{Schedule, Settings};
use crate::{Error, Relationship, Result};

/// What the queue of a processor's parked FlowFiles is called, after the processor's name and a dot.
pub(crate) const PARKED: &str = "parked";
const ERROR: &str = "error";
const REJECTED: &str = "rejected";

pub(crate) fn queue_of(component: &str, suffix: &str) -> Name {
    Name::new(&format!("{component}.{suffix}"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Processor,
    InputPort,
    OutputPort,
    Funnel,
}

/// Where the FlowFiles of one relationship go.
#[derive(Clone)]
pub(crate) struct Outlet {
    pub name: String,
    /// Its connections, or its held queue. With none, it drops.
    pub links: Vec<Arc<Link>>,
    pub dropped: Event,
    pub is_retried: bool,
    /// It is `failure` and leads straight back, where a FlowFile would fail again at once, without end.
    pub is_penalized: bool,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Wiring {
    pub inputs: Vec<Arc<Link>>,
    /// Its connections that apply back pressure.
    pub outputs: Vec<Arc<Link>>,
    /// The connections of the cycle that it is part of. While one is full, nothing new may enter.
    pub cycle: Vec<Arc<Link>>,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub name: Name,
    pub connector: Name,
    pub role: Role,
    pub instance: Arc<Instance>,
    pub settings: Settings,
    pub outlets: Vec<Outlet>,
    pub wiring: Wiring,
    pub parked: Name,
    /// A processor's error queue. It also takes what a receiver rejects, which is all it does for a port.
    pub set_aside: Name,
    /// Nodes further downstream have lower numbers, and are scheduled first.
    pub upstream_rank: usize,
}

impl Node {
    pub fn is_source(&self) -> bool {
        self.role == Role::Processor && self.wiring.inputs.iter().all(|link| link.source == self.name)
    }

    /// An output port or a funnel that leads nowhere. FlowFiles wait in front of it to be received.
    pub fn is_terminal(&self) -> bool {
        self.outlets.is_empty() && self.role != Role::Processor
    }

    /// Whether a link is its error queue, or holds what it sends to `failure`.
    pub fn has_failures_in(&self, link: &Link) -> bool {
        let is_held = self.role == Role::Processor && link.destination.is_none();
        is_held && (link.id == self.set_aside || link.id.ends_with(".failure"))
    }

    /// Whether running until idle gives it one turn, since it would never run dry.
    pub fn fires_once(&self) -> bool {
        self.instance.declaration().endless || self.settings.schedule != Schedule::Continuous
    }

    pub fn relationship(&self, name: &str) -> Result<Relationship> {
        let declared = &self.instance.declaration().relationships;
        let by_alias = || {
            declared.iter().position(|relationship| relationship.aliases.iter().any(|alias| alias == name))
        };
        let position = self.outlets.iter().position(|outlet| outlet.name == name).or_else(by_alias);
        let known = self.outlets.iter().map(|outlet| &outlet.name);
        position.map(Relationship).ok_or_else(|| Error::not_found("relationship", name, known))
    }

    pub fn is_wired_like(&self, other: &Self) -> bool {
        fn shape(outlet: &Outlet) -> (&str, &[Arc<Link>], bool) {
            (&outlet.name, &outlet.links, outlet.is_retried)
        }
        self.wiring == other.wiring && self.outlets.iter().map(shape).eq(other.outlets.iter().map(shape))
    }
}

#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub nodes: BTreeMap<Name, Arc<Node>>,
    /// Connections and held queues, but not the queues of parked FlowFiles.
    pub links: BTreeMap<Name, Arc<Link>>,
    pub services: BTreeMap<Name, Arc<Instance>>,
}

impl Graph {
    pub fn merge(&mut self, other: &Self) {
        self.nodes.extend(other.nodes.clone());
        self.links.extend(other.links.clone());
        self.services.extend(other.services.clone());
    }

    /// What its nodes and its services run.
    pub fn instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        self.nodes.values().map(|node| &node.instance).chain(self.services.values())
    }

    /// That of a processor or a service.
    pub fn instance_of(&self, name: Name) -> Option<&Arc<Instance>> {
        self.nodes.get(&name).map(|node| &node.instance).or(self.services.get(&name))
    }

    /// Adds a held queue that is no part of any flow, with a node of its own at which to receive from it.
    pub fn keep(&mut self, queue: Name, connector: Name) {
        let node =
            compile::new_node(queue_of(&queue, "kept"), connector, Role::Funnel, Instance::pass_through());
        self.links.insert(queue, Arc::new(Link::held(queue, node.name)));
        self.nodes.insert(node.name, Arc::new(Node { outlets: Vec::new(), set_aside: queue, ..node }));
    }

    pub fn node(&self, what: &str, name: &str, has_role: impl Fn(&Node) -> bool) -> Result<&Arc<Node>> {
        let known = self.nodes.values().filter(|node| has_role(node)).map(|node| node.name.as_str());
        self.nodes.get(name).filter(|node| has_role(node)).ok_or_else(|| Error::not_found(what, name, known))
    }

    pub fn link(&self, id: &str) -> Result<&Arc<Link>> {
        self.links
            .get(id)
            .ok_or_else(|| Error::not_found("queue", id, self.links.keys().map(|id| id.as_str())))
    }

    /// Whether FlowFiles have a place under this name.
    pub fn has_queue(&self, name: Name) -> bool {
        let parker = name.strip_suffix(PARKED).and_then(|rest| self.nodes.get(rest.strip_suffix('.')?));
        self.links.contains_key(&name) || parker.is_some_and(|node| node.role == Role::Processor)
    }
}
