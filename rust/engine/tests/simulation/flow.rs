//! A random graph of steps, and its versions.

use std::sync::Arc;

use fastrand::Rng;
use headrace_engine::{Connector, EvolutionContext, Flow, Result};
use serde_json::{Value, json};

use crate::steps::{FLAWS, Flaw, KINDS, Kind, Step};

/// More tries than bad luck can use up.
const TRIES: u32 = 1000;

#[derive(Clone, Debug)]
pub struct Node {
    pub mark: String,
    pub kind: Kind,
    pub concurrency: u32,
    flaw: Flaw,
    batch: usize,
    /// The version that last renamed it.
    named_in: u64,
}

#[derive(Clone, Debug)]
pub struct Edge {
    /// A node, or the input port.
    pub from: Option<usize>,
    pub relationship: &'static str,
    /// A node, or the output port of `from`.
    pub to: Option<usize>,
    /// A step on the way that keeps order and content, so that versions can insert and remove it.
    pub relay: Option<Node>,
    /// The connection that ends at `to`.
    queue: String,
    limit: u64,
}

#[derive(Clone, Debug)]
enum Rule {
    Relocate(String, String),
    RelocateState(String, String),
    DropState(String),
}

#[derive(Clone, Debug)]
pub struct Graph {
    pub version: u64,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// From the last version to this one.
    rules: Vec<Rule>,
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn random_limit(random: &mut Rng) -> u64 {
    pick(random, &[1, 3, 10_000, 10_000])
}

pub fn port(leaf: usize) -> String {
    format!("out {leaf}")
}

impl Node {
    fn random(random: &mut Rng, mark: String, kind: Kind, concurrency: u32) -> Self {
        let flaw = if random.bool() { Flaw::None } else { pick(random, &FLAWS) };
        let batch = pick(random, &[1, 3, 100]);
        Self { mark, kind, concurrency, flaw, batch, named_in: 1 }
    }

    /// It stays as it is, or gets new settings, and then perhaps a new name.
    fn evolve(&mut self, random: &mut Rng, version: u64, rules: &mut Vec<Rule>) {
        let old = self.clone();
        if random.u8(..3) > 0 {
            let named_in = pick(random, &[old.named_in, version, version]);
            *self = Self { named_in, ..Self::random(random, old.mark.clone(), old.kind, old.concurrency) };
        }
        if self.name() != old.name() {
            rules.push(Rule::RelocateState(old.name(), self.name()));
        }
    }

    pub fn name(&self) -> String {
        format!("step {} v{}", self.mark, self.named_in)
    }

    pub fn parked(&self) -> String {
        format!("{}.parked", self.name())
    }

    /// The connection that leads to a relay.
    fn inlet(&self) -> String {
        format!("before {}", self.mark)
    }

    fn definition(&self, is_relay: bool) -> Value {
        json!({
            "identifier": self.name(),
            "name": self.name(),
            "type": "Step",
            "properties": {
                "Kind": (self.kind as u8).to_string(),
                "Flaw": (self.flaw as u8).to_string(),
                "Batch": self.batch.to_string(),
                "Mark": self.mark,
                "Relay": is_relay.to_string(),
                "Concurrent": (self.concurrency > 1).to_string(),
            },
            "concurrentlySchedulableTaskCount": self.concurrency,
            "onError": if self.flaw == Flaw::Block { "block" } else { "hold" },
            "errorTries": TRIES,
            "autoTerminatedRelationships": ["retry"],
            "retriedRelationships": Vec::from_iter((self.flaw == Flaw::Retry).then_some("retry")),
            "retryCount": TRIES,
        })
    }
}

impl Edge {
    /// Inserts, changes or removes its relay, and may rename its queue. The rules name the oldest data first.
    fn evolve(&mut self, random: &mut Rng, index: usize, version: u64, rules: &mut Vec<Rule>) {
        let (id, mut removed) = (format!("e{index}-{version}"), Vec::new());
        if random.bool() {
            removed.push(std::mem::replace(&mut self.queue, id.clone()));
            self.limit = random_limit(random);
        }
        let mut heir = self.queue.clone();
        match &mut self.relay {
            None if random.u8(..4) == 0 => {
                let kind = pick(random, &[Kind::Delay, Kind::Pass]);
                heir = self.relay.insert(Node::random(random, id, kind, 1)).inlet();
            }
            None => {}
            Some(relay) if random.u8(..3) == 0 => relay.evolve(random, version, rules),
            Some(relay) => {
                removed.extend([relay.parked(), relay.inlet()]);
                rules.push(Rule::DropState(relay.name()));
                self.relay = None;
            }
        }
        rules.extend(removed.into_iter().map(|queue| Rule::Relocate(queue, heir.clone())));
    }
}

impl Graph {
    pub fn random(random: &mut Rng) -> Self {
        let (mut nodes, mut ends) = (Vec::new(), Vec::new());
        for index in 0..random.usize(1..=5) {
            let kind = pick(random, &KINDS[..Kind::Pass as usize]);
            let concurrency = if random.u8(..if kind == Kind::Delay { 2 } else { 6 }) == 0 { 3 } else { 1 };
            nodes.push(Node::random(random, index.to_string(), kind, concurrency));
            let mut parents = vec![if random.bool() { index } else { random.usize(..=index) }];
            parents.extend((random.u8(..3) == 0).then(|| random.usize(..=index)));
            parents.dedup();
            ends.extend(parents.iter().map(|parent| (parent.checked_sub(1), "success", Some(index))));
            if kind == Kind::Loop {
                ends.push((Some(index), "again", Some(random.usize(..=index))));
            }
        }
        for node in (0..nodes.len()).map(Some) {
            if !ends.iter().any(|end| (end.0, end.1) == (node, "success")) {
                ends.push((node, "success", None));
            }
        }
        let edge = |(index, (from, relationship, to))| {
            let (queue, limit) = (format!("e{index}"), random_limit(random));
            Edge { from, relationship, to, relay: None, queue, limit }
        };
        let edges = ends.into_iter().enumerate().map(edge).collect();
        // Evolved once, so that it starts with relays to remove.
        Self { version: 1, nodes, edges, rules: Vec::new() }.evolved(random)
    }

    /// Any queue, state, timer or parked FlowFile that the engine leaves behind is then missed.
    pub fn evolved(&self, random: &mut Rng) -> Self {
        let mut next = Self { version: self.version + 1, rules: Vec::new(), ..self.clone() };
        for node in &mut next.nodes {
            node.evolve(random, next.version, &mut next.rules);
        }
        for (index, edge) in next.edges.iter_mut().enumerate() {
            edge.evolve(random, index, next.version, &mut next.rules);
        }
        next
    }

    /// The nodes that lead to an output port.
    pub fn leaves(&self) -> Vec<usize> {
        self.edges.iter().filter(|edge| edge.to.is_none()).filter_map(|edge| edge.from).collect()
    }

    fn relays(&self) -> impl Iterator<Item = &Node> {
        self.edges.iter().flat_map(|edge| &edge.relay)
    }

    pub fn step_names(&self) -> Vec<String> {
        self.nodes.iter().chain(self.relays()).map(Node::name).collect()
    }

    /// The queues that must run empty in time.
    pub fn queues(&self) -> impl Iterator<Item = String> {
        let connections =
            self.edges.iter().map(|edge| edge.queue.clone()).chain(self.relays().map(Node::inlet));
        let steps = self.nodes.iter().chain(self.relays());
        connections.chain(steps.filter(|step| step.kind != Kind::Swap).map(Node::parked))
    }
}

impl Connector for Graph {
    fn version(&self) -> Option<u64> {
        Some(self.version)
    }

    fn build_flow(&self) -> Result<Flow> {
        let mut processors: Vec<_> = self.nodes.iter().map(|node| node.definition(false)).collect();
        let mut connections = Vec::new();
        for edge in &self.edges {
            let mut connect = |id: &str, (source, relationship): (String, &str), destination: String| {
                connections.push(json!({
                    "identifier": id,
                    "source": {"id": source},
                    "destination": {"id": destination},
                    "selectedRelationships": [relationship],
                    "backPressureObjectThreshold": edge.limit,
                }));
            };
            let name = |index: usize| self.nodes[index].name();
            let mut outlet = (edge.from.map_or("in".into(), name), edge.relationship);
            if let Some(relay) = &edge.relay {
                processors.push(relay.definition(true));
                connect(&relay.inlet(), outlet, relay.name());
                outlet = (relay.name(), "success");
            }
            connect(&edge.queue, outlet, edge.to.map_or_else(|| port(edge.from.unwrap()), name));
        }
        let group = json!({
            "inputPorts": [{"identifier": "in"}],
            "outputPorts": Vec::from_iter(self.leaves().into_iter().map(|leaf| json!({"identifier": port(leaf)}))),
            "processors": processors,
            "connections": connections,
        });
        let catalog = Arc::new(vec![Arc::new(Step::native())]);
        Ok(Flow { group: serde_json::from_value(group).unwrap(), parameter_contexts: Vec::new(), catalog })
    }

    fn evolve_flow(&self, context: &mut EvolutionContext) -> Result<()> {
        self.rules.iter().try_for_each(|rule| match rule {
            Rule::Relocate(old, new) => context.relocate_flowfiles(old, new, None, None),
            Rule::RelocateState(old, new) => context.relocate_state(old, new),
            Rule::DropState(old) => context.drop_state(old),
        })
    }
}
