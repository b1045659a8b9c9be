//! Data in and out of the host program.

use std::collections::BTreeMap;
use std::sync::Arc;

use headrace_model::{Attributes, Content, FlowFile, FlowFileId, Layer, Name, Patch};
use headrace_store::{Change, Destination, Event, EventKind, Origin, Rank, Ticket, Transaction, Writes};

use crate::delivery::{self, deliver, refreshed};
use crate::graph::{Graph, Link, Node, PICKS, Role, queue_of};
use crate::scheduler::Guest;
use crate::{Engine, Error, Patience, Result};

/// How many dedupe keys each port remembers.
const DEDUPE_KEYS: u64 = 100_000;
/// A key `"lane NAME ..."` is pushed out only by this many of its own lane, however busy the others are.
const LANE_KEYS: u64 = 1000;

/// FlowFiles on their way into an input port. Nothing is queued unless it commits.
pub struct Sending<'a> {
    engine: &'a Engine,
    transaction: Transaction,
    port: Arc<Node>,
    links: Vec<Arc<Link>>,
    received: Event,
    wall_ms: u64,
    _guest: Guest,
}

impl Sending<'_> {
    /// Where the content must be written.
    pub fn writes(&self) -> &Arc<Writes> {
        self.transaction.writes()
    }

    /// Queues what follows in any connection or held queue, in place of those of the port.
    pub fn redirect(&mut self, queue: &str) -> Result<()> {
        self.links = vec![self.engine.scheduler.graph()?.link(queue)?.clone()];
        Ok(())
    }

    /// Returns the new FlowFile's id.
    pub fn push(&mut self, content: Content, attributes: Layer) -> FlowFileId {
        let attributes = Attributes { base: attributes, delta: Layer::default() };
        let flowfile = FlowFile::with(self.engine.store.new_id(), self.wall_ms, content, attributes);
        let (id, links) = (flowfile.id, &self.links);
        let change = Change::of(Origin::New, flowfile).noting(self.received.clone());
        deliver(&mut self.transaction, change, &links[0], &links[1..], self.wall_ms);
        id
    }

    pub(crate) fn stage_if_large(&mut self) -> Result<()> {
        if self.transaction.is_large() {
            self.engine.store.admit_new_data()?;
            self.wall_ms = self.engine.scheduler.clock.now().wall_ms;
            self.transaction.stage()?;
        }
        Ok(())
    }

    /// Returns `answer` once everything is on disk. If the key has been committed before, it queues nothing
    /// and returns the answer that was given then.
    pub fn commit(mut self, dedupe_key: Option<&str>, answer: String) -> Result<String> {
        let Engine { store, scheduler, deduplicating, .. } = self.engine;
        if self.writes().uncommitted_bytes() > 0 {
            // It may have eaten the reserve since it was admitted.
            store.admit_new_data()?;
        }
        let one_at_a_time = dedupe_key.map(|_| deduplicating.lock());
        if let Some(key) = dedupe_key {
            if let Some(earlier) = self.engine.earlier_answer(&self.port.name, key)? {
                return Ok(earlier);
            }
            self.remember(key, &answer);
        }
        let position = self.transaction.commit()?;
        drop(one_at_a_time);
        scheduler.queues_changed(&self.links);
        store.wait_durable(position)?;
        Ok(answer)
    }

    /// The keys form a ring: `next` counts them, and each `slot` names the key that it will push out.
    fn remember(&mut self, key: &str, answer: &str) {
        let name = queue_of(&self.port.name, "dedupe");
        let keys = self.engine.store.state(name);
        let lane = key.strip_prefix("lane ").and_then(|rest| rest.split_once(' '));
        let (ring, size) =
            lane.map_or((String::new(), DEDUPE_KEYS), |(lane, _)| (format!("lane {lane} "), LANE_KEYS));
        let counter = format!("{ring}next");
        let next: u64 = keys.get(&counter).and_then(|next| next.parse().ok()).unwrap_or(0);
        let slot = format!("{ring}slot {}", next % size);
        let forgotten = keys.get(&slot).map(|old| (format!("key {old}"), None));
        let entries = [
            (format!("key {key}"), answer.to_owned()),
            (slot, key.to_owned()),
            (counter, (next + 1).to_string()),
        ];
        for (key, value) in forgotten.into_iter().chain(entries.map(|(key, value)| (key, Some(value)))) {
            self.transaction.set_state(name, key, value);
        }
    }
}

/// FlowFiles taken from an output port or a held queue. They go back unless it commits.
pub struct Receipt {
    /// Taken out first when the receipt is dropped, so that the FlowFiles are back before anyone is told.
    transaction: Option<Transaction>,
    taken: Vec<(Ticket, FlowFile)>,
    /// Why, by position.
    rejections: BTreeMap<usize, String>,
    links: Vec<Arc<Link>>,
    rejected: Name,
    guest: Guest,
}

impl Receipt {
    pub fn flowfiles(&self) -> impl ExactSizeIterator<Item = &FlowFile> {
        self.taken.iter().map(|pair| &pair.1)
    }

    /// Has the FlowFile at this position set aside, where the others are removed.
    pub fn reject(&mut self, position: usize, reason: String) {
        self.rejections.insert(position, reason);
    }

    pub fn commit(mut self) -> Result<()> {
        let Some(mut transaction) = self.transaction.take() else { return Ok(()) };
        let (received, rejected) = (
            Event::new(EventKind::Drop, "Received by the program"),
            Event::new(EventKind::Route, "rejected"),
        );
        for (position, (ticket, flowfile)) in self.taken.drain(..).enumerate() {
            let mut change = Change::of(Origin::Taken(ticket), refreshed(flowfile));
            transaction.push(match self.rejections.get(&position) {
                Some(reason) => {
                    Patch::default().set("error.message", reason).apply(&mut change.flowfile.attributes);
                    change.noting(rejected.clone()).to(Destination::new(self.rejected, Rank::new()))
                }
                None => change.noting(received.clone()),
            });
            if transaction.is_large() {
                transaction.stage()?;
            }
        }
        if transaction.is_empty() { Ok(()) } else { Ok(transaction.commit_durably()?) }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.transaction = None;
        self.guest.scheduler.queues_changed(&self.links);
    }
}

/// The node that a name can be received from, and the queues to read.
fn exit<'a>(graph: &'a Graph, name: &str) -> Result<(&'a Arc<Node>, Vec<Arc<Link>>)> {
    match (graph.nodes.get(name).filter(|node| node.is_terminal()), graph.links.get(name)) {
        (Some(port), _) => Ok((port, port.wiring.inputs.clone())),
        (_, Some(link)) if link.destination.is_none() || link.is_before_terminal => {
            Ok((&graph.nodes[&link.destination.unwrap_or(link.source)], vec![link.clone()]))
        }
        _ => {
            let ports = graph.nodes.values().filter(|node| node.is_terminal()).map(|node| node.name);
            let held = graph.links.values().filter(|link| link.destination.is_none()).map(|link| link.id);
            Err(Error::not_found("output port or held queue", name, ports.chain(held).map(Name::as_str)))
        }
    }
}

impl Engine {
    /// What a send with this key answered, if the port still remembers one.
    pub fn earlier_answer(&self, port: &str, dedupe_key: &str) -> Result<Option<String>> {
        let port =
            self.scheduler.graph()?.node("input port", port, |node| node.role == Role::InputPort)?.name;
        let answer = self.store.state(queue_of(&port, "dedupe")).get(&format!("key {dedupe_key}")).cloned();
        if answer.is_some() {
            self.store.sync()?;
        }
        Ok(answer)
    }

    /// Waits while the port is running and one of its connections is full.
    pub fn begin_send(&self, name: &str, patience: &Patience<'_>) -> Result<Sending<'_>> {
        let (scheduler, mut full) = (&self.scheduler, None);
        self.store.admit_new_data()?;
        // A processor that waited here could be the very one that has to make room.
        let may_wait = scheduler.calling_task().is_none();
        let entered = scheduler.watch(&mut scheduler.board(), patience, |board| {
            let port = board.graph.node("input port", name, |node| node.role == Role::InputPort)?.clone();
            let is_running = may_wait && board.task(port.name).is_some_and(|task| task.is_wanted);
            let applies = |link: &&Arc<Link>| is_running && !(link.is_before_terminal && board.is_draining());
            full = port.outlets[0]
                .links
                .iter()
                .filter(applies)
                .find(|link| link.is_full(self.store.depth(link.id)))
                .map(|link| link.id);
            let guest = if full.is_none() { Guest::enter(scheduler, board, port.name)? } else { None };
            Ok(guest.map(|guest| (port, guest)))
        })?;
        let (port, guest) = entered.ok_or_else(|| {
            let cause = full.map_or("the flow is being updated".into(), |id| format!("{id:?} is full"));
            Error::Timeout(format!("nothing was sent to {name:?}, because {cause}"))
        })?;
        Ok(Sending {
            engine: self,
            transaction: Transaction::new(self.store.clone(), port.name),
            received: EventKind::Receive.into(),
            wall_ms: scheduler.clock.now().wall_ms,
            links: port.outlets[0].links.clone(),
            port,
            _guest: guest,
        })
    }

    /// Takes up to `limit` FlowFiles, all of them synced. It waits for the first, and has none at the deadline.
    pub fn receive(&self, name: &str, limit: usize, patience: &Patience<'_>) -> Result<Option<Receipt>> {
        self.receive_due(name, limit, 0, patience)
    }

    /// Takes all that is there now, even what is penalized.
    pub fn drain(&self, name: &str, patience: &Patience<'_>) -> Result<Option<Receipt>> {
        self.receive_due(name, usize::MAX, u64::MAX, patience)
    }

    /// Takes what is due now, or will be within `ahead_ms`.
    fn receive_due(
        &self,
        name: &str,
        limit: usize,
        ahead_ms: u64,
        patience: &Patience<'_>,
    ) -> Result<Option<Receipt>> {
        let scheduler = &self.scheduler;
        let horizon_ms = || scheduler.clock.now().wall_ms.saturating_add(ahead_ms);
        loop {
            let entered = scheduler.watch(&mut scheduler.board(), patience, |board| {
                let graph = board.graph.clone();
                let (node, links) = exit(&graph, name)?;
                let is_due = |link: &Arc<Link>| {
                    self.store.available_ms(link.id, &*PICKS).is_some_and(|due_ms| due_ms <= horizon_ms())
                };
                let guest =
                    if links.iter().any(is_due) { Guest::enter(scheduler, board, node.name)? } else { None };
                Ok(guest.map(|guest| (node.clone(), links, guest)))
            })?;
            let Some((node, links, guest)) = entered else { return Ok(None) };
            let (mut transaction, mut taken) = (Transaction::new(self.store.clone(), node.name), Vec::new());
            for link in &links {
                delivery::take(
                    &mut transaction,
                    link,
                    (limit, &mut { u64::MAX }),
                    (scheduler.clock.now().wall_ms, horizon_ms()),
                    &mut taken,
                    |ticket, flowfile| (ticket, flowfile),
                )?;
            }
            self.store.sync()?;
            let rejections = BTreeMap::new();
            let receipt = Receipt {
                transaction: Some(transaction),
                taken,
                rejections,
                links,
                rejected: node.set_aside,
                guest,
            };
            if !receipt.taken.is_empty() || limit == 0 {
                return Ok(Some(receipt));
            }
            // All that was there had expired, or another receiver was quicker.
            receipt.commit()?;
        }
    }
}
