//! Looking into a queue, and emptying it by hand.

use std::sync::Arc;

use headrace_model::{FlowFile, Name, Patch};
use headrace_store::{Change, Depth, Event, EventKind, Origin, Pick, Transaction};
use serde_json::json;

use crate::delivery::refreshed;
use crate::graph::{Graph, Link, Node, PICKS};
use crate::scheduler::Turn;
use crate::session::wake;
use crate::{Engine, Error, Patience, Result};

/// The links that a name stands for: a queue's, or all those in front of an output port.
pub(crate) fn links_named(graph: &Graph, name: &str) -> Result<Vec<Arc<Link>>> {
    let port = graph.nodes.get(name).filter(|node| node.is_terminal()).map(|node| node.wiring.inputs.clone());
    let parker = graph.nodes.values().find(|node| *node.parked == *name && graph.has_queue(node.parked));
    let parked = parker.map(|node| vec![Arc::new(Link::held(node.parked, node.name))]);
    graph.link(name).map(|link| vec![link.clone()]).or_else(|error| port.or(parked).ok_or(error))
}

impl Engine {
    /// It counts what sessions have open, too.
    pub fn depth(&self, queue: &str) -> Result<Depth> {
        let mut depth = Depth::default();
        links_named(&*self.scheduler.graph()?, queue)?
            .iter()
            .for_each(|link| depth += self.store.depth(link.id));
        Ok(depth)
    }

    pub fn peek(&self, queue: &str, limit: usize) -> Result<Vec<FlowFile>> {
        let mut flowfiles = Vec::new();
        for link in links_named(&*self.scheduler.graph()?, queue)? {
            flowfiles.extend(
                self.store.peek(link.id, limit - flowfiles.len())?.into_iter().map(|entry| entry.flowfile),
            );
        }
        Ok(flowfiles)
    }

    /// Drops what is queued, apart from what sessions have open. Returns how much.
    pub fn purge(&self, queue: &str, patience: &Patience<'_>) -> Result<Depth> {
        let _editing = self.scheduler.take_turn(Turn::Editing, patience)?;
        let purged = Event::new(EventKind::Drop, format!("Purged from {queue}"));
        self.empty(
            "Purge",
            queue,
            &links_named(&*self.scheduler.graph()?, queue)?,
            None,
            patience,
            |change| change.noting(purged.clone()),
        )
    }

    /// Moves what is queued to the end of another queue, with a clean slate. Returns how many.
    /// Without `to`, a held queue goes back to the one connection that feeds its processor.
    pub fn requeue(&self, queue: &str, to: Option<&str>, patience: &Patience<'_>) -> Result<u64> {
        let _editing = self.scheduler.take_turn(Turn::Editing, patience)?;
        let graph = self.scheduler.graph()?;
        let links = links_named(&graph, queue)?;
        let owner = links
            .first()
            .filter(|link| link.destination.is_none())
            .and_then(|link| graph.nodes.get(&link.source));
        let target = match (to, owner.map(|node| &node.wiring.inputs[..])) {
            (Some(to), _) => graph.link(to)?,
            (None, Some([only])) => only,
            (None, _) => {
                return Err(Error::Usage(format!(
                    "say which connection the FlowFiles of {queue:?} should go to"
                )));
            }
        };
        let requeued = Event::new(EventKind::Relocated, "Requeued");
        let mut forget_error = Patch::default();
        forget_error.remove("error.message").remove("error.traceback");
        self.empty("Requeue", queue, &links, Some(target), patience, |mut change| {
            if change.flowfile.attribute("error.message").is_some() {
                forget_error.apply(&mut change.flowfile.attributes);
            }
            let place = target.place_for(&change.flowfile);
            change.noting(requeued.clone()).to(place)
        })
        .map(|moved| moved.count)
    }

    /// Makes due now what waits at the head of a processor's inputs to be tried again.
    pub(crate) fn end_retry_waits(&self, node: &Node) -> Result<()> {
        let (mut transaction, mut waiting) = (Transaction::new(self.store.clone(), node.name), Vec::new());
        let [_penalized, picks @ ..] = &*PICKS;
        for link in &node.wiring.inputs {
            for pick in picks {
                let taken = transaction.take(link.id, pick, 1000, |next| next.available_ms > 0)?;
                waiting.extend(taken.map(|(ticket, entry)| (ticket, refreshed(entry.flowfile.clone()))));
            }
        }
        if !waiting.is_empty() {
            waiting.into_iter().for_each(|(ticket, flowfile)| transaction.put_back(ticket, flowfile));
            transaction.commit()?;
            self.scheduler.queues_changed(&node.wiring.inputs);
        }
        Ok(())
    }

    fn wake_parker_of(&self, queue: &str, patience: &Patience<'_>) -> Result<()> {
        let graph = self.scheduler.graph()?;
        let is_parker = |node: &&Arc<Node>| *node.parked == *queue && !node.instance.recipe.kind.is_hosted();
        let Some(node) = graph.nodes.values().find(is_parker) else { return Ok(()) };
        let _fence = self.scheduler.fence_one(node.name, patience)?;
        let mut transaction = Transaction::new(self.store.clone(), node.name);
        wake(&mut transaction, node);
        Ok(transaction.commit().map(drop)?)
    }

    /// Commits a batch at a time, and stops at what was there when it began. The first commit has the action.
    fn empty(
        &self,
        operation: &str,
        queue: &str,
        links: &[Arc<Link>],
        target: Option<&Arc<Link>>,
        patience: &Patience<'_>,
        mut settle: impl FnMut(Change) -> Change,
    ) -> Result<Depth> {
        let mut total = Depth::default();
        let details =
            json!({ "queued": self.depth(queue)?.count, "destination": target.map(|link| link.id) });
        let mut unrecorded = vec![crate::Change::new(operation, "Connection", queue, details)];
        for link in links {
            let component: Name = link.destination.unwrap_or(link.source);
            let mut remaining = self.store.depth(link.id).count as usize;
            while remaining > 0 {
                patience.check()?;
                let mut transaction = Transaction::new(self.store.clone(), component);
                let taken = transaction.take(link.id, &Pick::all(), remaining.min(1000), |_| true)?;
                let changes: Vec<_> = taken
                    .map(|(ticket, entry)| {
                        settle(Change::of(Origin::Taken(ticket), refreshed(entry.flowfile.clone())))
                    })
                    .collect();
                if changes.is_empty() {
                    break;
                }
                remaining -= changes.len();
                changes.iter().for_each(|change| total += Depth::of(&change.flowfile));
                changes.into_iter().for_each(|change| transaction.push(change));
                self.audit.outbox.record(&mut transaction, std::mem::take(&mut unrecorded));
                transaction.commit()?;
                self.scheduler.queues_changed([link].into_iter().chain(target));
            }
        }
        if total.count > 0 {
            self.wake_parker_of(queue, patience)?;
        }
        self.store.sync()?;
        self.record_alone(unrecorded, patience)?;
        Ok(total)
    }
}
