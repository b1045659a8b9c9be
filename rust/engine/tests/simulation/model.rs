//! What a flow must put out and keep, worked out by taking one message at a time all the way through.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::flow::Graph;
use crate::steps::{Kind, UNORDERED};

#[derive(Clone, Default)]
pub struct Message {
    pub trail: String,
    pub lane: String,
    pub content: Rc<[u8]>,
    /// The relays on its way, if the flow stays at the version that it was sent to.
    pub relays: String,
    pub version: u64,
}

impl Message {
    fn follow(&mut self, mark: &str) {
        self.trail += &format!(" {mark}");
        if self.lane != UNORDERED {
            self.lane += &format!(" {mark}");
        }
    }
}

#[derive(Default)]
pub struct Model {
    /// What is still to be received, by leaf.
    pub owed: BTreeMap<usize, Vec<Message>>,
    /// By node, and then by lane.
    pub counts: BTreeMap<usize, BTreeMap<String, u64>>,
    /// What waits for the next of its lane, by node and lane.
    pub parked: BTreeMap<(usize, String), Message>,
}

impl Model {
    pub fn send(&mut self, graph: &Graph, messages: Vec<Message>) {
        for message in messages {
            self.leave(graph, None, "success", Message { version: graph.version, ..message });
        }
    }

    fn leave(&mut self, graph: &Graph, from: Option<usize>, relationship: &str, message: Message) {
        for edge in graph.edges.iter().filter(|edge| (edge.from, edge.relationship) == (from, relationship)) {
            let mut message = message.clone();
            message.relays.extend(edge.relay.iter().map(|relay| format!(" {}", relay.mark)));
            match edge.to {
                Some(index) => self.enter(graph, index, message),
                None => self.owed.entry(from.unwrap()).or_default().push(message),
            }
        }
    }

    fn enter(&mut self, graph: &Graph, index: usize, mut message: Message) {
        let (node, here, size) = (&graph.nodes[index], Some(index), message.content.len());
        if node.concurrency > 1 || (node.kind == Kind::Penalize && size % 2 == 1) {
            message.lane = UNORDERED.into();
        }
        message.follow(&node.mark);
        match node.kind {
            Kind::Count => {
                let count = self.counts.entry(index).or_default().entry(message.lane.clone()).or_default();
                *count += 1;
                if message.lane != UNORDERED {
                    message.trail += &format!(" #{count}");
                }
            }
            Kind::Reverse => message.content = message.content.iter().rev().copied().collect(),
            Kind::Swap if message.lane != UNORDERED => {
                let Some(follower) = self.parked.remove(&(index, message.lane.clone())) else {
                    self.parked.insert((index, message.lane.clone()), message);
                    return;
                };
                self.leave(graph, here, "success", std::mem::replace(&mut message, follower));
            }
            Kind::Double if !message.trail.contains("clone") => {
                let trail = format!("{} clone", message.trail);
                self.leave(graph, here, "success", Message { trail, ..message.clone() });
            }
            Kind::Loop if message.trail.matches("again").count() < size % 3 => {
                message.follow("again");
                return self.leave(graph, here, "again", message);
            }
            _ => {}
        }
        self.leave(graph, here, "success", message);
    }
}

/// Takes a message from those that are owed. It must be there, and the first of its lane.
pub fn take(owed: &mut Vec<Message>, trail: &str) -> Message {
    let position = owed.iter().position(|one| one.trail == trail);
    let position = position.unwrap_or_else(|| panic!("{trail:?} is wrong, or has come twice"));
    let message = owed.remove(position);
    if let Some(earlier) = owed[..position].iter().find(|one| one.lane == message.lane) {
        assert_eq!(message.lane, UNORDERED, "{trail:?} has come before {:?}", earlier.trail);
    }
    message
}
