//! One trigger of a processor. All that it does to FlowFiles and state commits together, or not at all.

mod conclusion;
mod forwarding;
mod inputs;
mod outlets;
mod parking;
mod state;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::time::Duration;

use headrace_model::{Attributes, Content, FlowFile, FlowFileId, Name, Patch};
use headrace_store::{
    Change, ContentReader, Contents, Depth, Event, EventKind, Origin, Rank, Store, Ticket, Transaction,
    Writes,
};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

pub(crate) use self::conclusion::{Outcome, Verdict, backoff};
pub use self::inputs::InputMark;
pub(crate) use self::parking::{TIMERS, stored_timer, wake};
use self::state::StateEdits;
pub(crate) use self::state::Turn;
use crate::clock::{Clock, Now, millis};
use crate::delivery::{self, deliver, refreshed};
use crate::graph::{Node, Schedule};
use crate::{Cancellation, Error, ErrorReport, Relationship, Result, redact};

/// A FlowFile that a session has open. It must be transferred, parked or removed.
pub struct Item {
    flowfile: FlowFile,
    birth: Birth,
    notes: SmallVec<Event, 1>,
}

#[derive(Clone, Copy)]
enum Birth {
    Taken(Ticket),
    Created,
    /// A child in the family at this position.
    Child(usize),
}

/// The children of one parent, for the event that says so.
struct Family {
    kind: EventKind,
    parent: FlowFile,
    children: Vec<FlowFileId>,
}

impl Item {
    fn new(flowfile: FlowFile, birth: Birth) -> Self {
        Self { flowfile, birth, notes: SmallVec::new() }
    }

    /// Whether it came from a queue, as opposed to being made in this session.
    pub fn is_taken(&self) -> bool {
        matches!(self.birth, Birth::Taken(_))
    }

    #[inline]
    pub fn update(&mut self, patch: &mut Patch) {
        patch.apply(&mut self.flowfile.attributes);
    }

    /// Adds a provenance event, such as where it was received from or sent to. Changes, forks and drops
    /// are recorded without being asked.
    pub fn note(&mut self, event: Event) {
        self.notes.push(redacted(&event));
    }

    /// A quicker [`Item::note`], for an event that can hold no secret, such as the name of a route.
    #[inline]
    pub fn note_public(&mut self, event: Event) {
        self.notes.push(event);
    }

    /// Says in its attributes what went wrong with it.
    pub fn blame(&mut self, error: &Error) {
        blame(&mut self.flowfile, error);
    }
}

fn redacted(event: &Event) -> Event {
    match redact(event.details()) {
        Cow::Owned(details) => Event::relating(event.kind, details, event.related().to_vec()),
        Cow::Borrowed(_) => event.clone(),
    }
}

fn blame(flowfile: &mut FlowFile, error: &Error) {
    let traceback = Some(redact(error.traceback())).filter(|text| !text.is_empty());
    let mut patch = Patch::default();
    patch
        .set("error.message", &redact(&error.to_string()))
        .put("error.traceback", traceback.as_deref())
        .apply(&mut flowfile.attributes);
}

impl Deref for Item {
    type Target = FlowFile;
    fn deref(&self) -> &FlowFile {
        &self.flowfile
    }
}

impl DerefMut for Item {
    fn deref_mut(&mut self) -> &mut FlowFile {
        &mut self.flowfile
    }
}

/// How much a session may take from its inputs, so that a backlog does not flood what follows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allowance {
    pub count: usize,
    /// The FlowFile that uses this up is still taken.
    pub bytes: u64,
    /// How many of them may come from outside its cycle.
    pub entering: usize,
}

/// What the scheduler tells a session.
#[derive(Clone)]
pub(crate) struct Trigger {
    pub node: Arc<Node>,
    pub allowance: Allowance,
    /// Counts triggers, so that inputs take turns at being read first.
    pub number: usize,
    pub is_woken: bool,
    /// A run until idle is waiting for this source.
    pub is_awaited: bool,
    /// Such a run has started it, and will stop it again.
    pub is_borrowed: bool,
    pub cancellation: Cancellation,
    pub turn: Arc<Turn>,
}

type Callback = Box<dyn FnOnce() -> Result<()> + Send + Sync>;

pub struct Session {
    trigger: Trigger,
    clock: Arc<Clock>,
    now: Now,
    transaction: Transaction,
    /// The first FlowFile taken from an input: the only one, if it is to be retried.
    first_input: Option<Ticket>,
    open_count: usize,
    families: Vec<Family>,
    has_children: bool,
    /// The numbers of the FlowFiles that others have been made from.
    parents: FxHashSet<u64>,
    state: StateEdits,
    /// What this session has parked, which it may still take back.
    parked: BTreeMap<Rank, Vec<Item>>,
    wake_ms: Option<u64>,
    wants_retry: bool,
    on_commit: Vec<Box<dyn FnOnce() + Send + Sync>>,
    on_durable: Vec<Callback>,
    outcome: Outcome,
}

impl Session {
    pub(crate) fn new(store: Arc<Store>, clock: Arc<Clock>, trigger: Trigger) -> Self {
        let transaction = Transaction::new(store, trigger.node.name);
        if trigger.is_borrowed {
            transaction.writes().favour_throughput();
        }
        Self {
            now: clock.now(),
            transaction,
            first_input: None,
            open_count: 0,
            families: Vec::new(),
            has_children: false,
            parents: FxHashSet::default(),
            state: StateEdits::default(),
            parked: BTreeMap::new(),
            wake_ms: None,
            wants_retry: false,
            on_commit: Vec::new(),
            on_durable: Vec::new(),
            outcome: Outcome::default(),
            trigger,
            clock,
        }
    }

    /// Moves the session out, for a host language that needs to own it. Put it back before returning.
    pub fn lend(&mut self) -> Self {
        let placeholder = Self::new(self.store().clone(), self.clock.clone(), self.trigger.clone());
        std::mem::replace(self, placeholder)
    }

    pub fn name(&self) -> Name {
        self.trigger.node.name
    }

    pub fn store(&self) -> &Arc<Store> {
        self.transaction.store()
    }

    pub fn contents(&self) -> &Arc<Contents> {
        self.store().contents()
    }

    /// Where new content is written.
    pub fn writes(&self) -> &Arc<Writes> {
        self.transaction.writes()
    }

    pub fn reader(&self, content: &Content) -> ContentReader {
        ContentReader::new(self.contents().clone(), content.clone())
    }

    pub fn cancellation(&self) -> Cancellation {
        self.trigger.cancellation.clone()
    }

    pub fn relationship(&self, name: &str) -> Result<Relationship> {
        self.trigger.node.relationship(name)
    }

    /// Whether the relationship drops its FlowFiles, so that nothing will read them again.
    pub fn is_terminated(&self, relationship: Relationship) -> bool {
        self.trigger.node.outlets[relationship.0].links.is_empty()
    }

    /// Takes up to `limit` FlowFiles from the inputs. It may give fewer than are queued.
    pub fn get(&mut self, limit: usize) -> Result<Vec<Item>> {
        self.get_sized(limit, u64::MAX)
    }

    /// Like [`Session::get`], and it stops once it has this much content. A processor that reads content
    /// uses it so that the next one can start on the first large FlowFile.
    pub fn get_sized(&mut self, limit: usize, bytes: u64) -> Result<Vec<Item>> {
        let Trigger { node, allowance, number, .. } = &mut self.trigger;
        let limit = limit.min(allowance.count - self.outcome.taken.count as usize);
        let mut bytes = bytes.min(allowance.bytes.saturating_sub(self.outcome.taken.bytes));
        let (inputs, wall_ms, mut items) = (&node.wiring.inputs, self.clock.now().wall_ms, Vec::new());
        for link in (0..inputs.len()).map(|offset| &inputs[(*number + offset) % inputs.len()]) {
            let earlier = items.len();
            let limit =
                if link.is_in_cycle { limit } else { limit.min(allowance.entering.saturating_add(earlier)) };
            let wrap = |ticket, flowfile| Item::new(refreshed(flowfile), Birth::Taken(ticket));
            delivery::take(
                &mut self.transaction,
                link,
                (limit, &mut bytes),
                (wall_ms, wall_ms),
                &mut items,
                wrap,
            )?;
            allowance.entering -= if link.is_in_cycle { 0 } else { items.len() - earlier };
        }
        if let Some(Item { birth: Birth::Taken(ticket), .. }) = items.first() {
            self.first_input.get_or_insert(*ticket);
        }
        self.outcome.taken.count += items.len() as u64;
        self.outcome.taken.bytes += items.iter().map(|item| item.size()).sum::<u64>();
        self.hand_out(items)
    }

    fn hand_out(&mut self, items: Vec<Item>) -> Result<Vec<Item>> {
        self.open_count += items.len();
        if self.trigger.node.instance.declaration().external_effects && !items.is_empty() {
            self.store().sync()?;
        }
        Ok(items)
    }

    /// A FlowFile without content. It takes its attributes and its lineage from its parents, if it has any.
    pub fn create(&mut self, parents: &[&FlowFile]) -> Item {
        if let [parent] = parents {
            return self.child(parent, EventKind::Fork);
        }
        self.open_count += 1;
        let mut item =
            Item::new(FlowFile::child_of(parents, self.store().new_id(), self.now.wall_ms), Birth::Created);
        if !parents.is_empty() {
            self.parents.extend(parents.iter().map(|parent| parent.id.number));
            item.note(Event::relating(EventKind::Join, "", parents.iter().map(|parent| parent.id).collect()));
        }
        item
    }

    /// A child that shares its parent's content.
    pub fn clone_of(&mut self, parent: &FlowFile) -> Item {
        let mut item = self.child(parent, EventKind::Clone);
        item.content = parent.content.clone();
        item
    }

    fn child(&mut self, parent: &FlowFile, kind: EventKind) -> Item {
        if !self.families.last().is_some_and(|family| (family.kind, family.parent.id) == (kind, parent.id)) {
            self.parents.insert(parent.id.number);
            self.families.push(Family { kind, parent: parent.clone(), children: Vec::new() });
        }
        self.open_count += 1;
        let flowfile = FlowFile::child_of(&[parent], self.store().new_id(), self.now.wall_ms);
        Item::new(flowfile, Birth::Child(self.families.len() - 1))
    }

    /// Keeps the next processor from taking it for a while: for the penalty duration, unless told otherwise.
    pub fn penalize(&self, flowfile: &mut FlowFile, time: Option<Duration>) {
        flowfile.available_ms =
            self.clock.now().wall_ms + millis(time.unwrap_or(self.trigger.node.settings.penalty));
    }

    #[inline]
    pub fn transfer(&mut self, mut item: Item, relationship: Relationship) -> Result<()> {
        self.see_off(&mut item, relationship);
        let change = self.close(item);
        self.send_on(change, relationship)
    }

    /// Makes and transfers FlowFiles that one event explains. It is much quicker than an [`Item`] for each.
    pub fn emit(
        &mut self,
        event: &Event,
        batch: impl IntoIterator<Item = (Content, Attributes, Relationship)>,
    ) -> Result<()> {
        let event = redacted(event);
        for (content, attributes, relationship) in batch {
            let mut flowfile = FlowFile::with(self.store().new_id(), self.now.wall_ms, content, attributes);
            self.see_off(&mut flowfile, relationship);
            self.send_on(Change::of(Origin::New, flowfile).noting(event.clone()), relationship)?;
        }
        Ok(())
    }

    /// Applies the relationship's retries and penalty, and counts the FlowFile.
    #[inline(always)]
    fn see_off(&mut self, flowfile: &mut FlowFile, relationship: Relationship) {
        if !self.trigger.node.settings.retry.relationships.is_empty() {
            self.consider_retry(flowfile, relationship);
        }
        if self.trigger.node.outlets[relationship.0].is_penalized && flowfile.available_ms <= self.now.wall_ms
        {
            self.penalize(flowfile, None);
        }
        self.outcome.given += Depth::of(flowfile);
    }

    #[inline(always)]
    fn send_on(&mut self, mut change: Change, relationship: Relationship) -> Result<()> {
        let outlet = &self.trigger.node.outlets[relationship.0];
        match outlet.links.split_first() {
            None => self.transaction.push(change.noting(outlet.dropped.clone())),
            Some((first, others)) => {
                if first.destination.is_none() && change.flowfile.available_ms > 0 {
                    change.flowfile.available_ms = 0;
                }
                deliver(&mut self.transaction, change, first, others, self.now.wall_ms);
            }
        }
        self.stage_if_large()
    }

    /// Sends a FlowFile on with the error in its attributes, unless the error is not its fault.
    pub fn fail(&mut self, mut item: Item, error: Error, relationship: Relationship) -> Result<()> {
        if error.is_outage() {
            return Err(error);
        }
        item.blame(&error);
        self.report(&error);
        self.transfer(item, relationship)
    }

    /// Shows an error that was handled in the processor's status and in the log.
    pub fn report(&mut self, error: &Error) {
        let earlier = self.outcome.error.take().map_or(0, |report| report.count);
        self.outcome.error =
            Some(ErrorReport { count: earlier + 1, ..ErrorReport::of(error, self.now.wall_ms) });
    }

    /// Drops a FlowFile. One that this session made leaves no trace, unless a lineage runs through it.
    pub fn remove(&mut self, item: Item) -> Result<()> {
        if item.is_taken() || self.parents.contains(&item.id.number) {
            let change = self.close(item);
            self.transaction.push(change.noting(EventKind::Drop.into()));
        } else {
            self.open_count -= 1;
        }
        self.stage_if_large()
    }

    /// Runs once the session has committed, before it is synced: the moment to trust a cache of its state.
    pub fn on_commit(&mut self, callback: impl FnOnce() + Send + Sync + 'static) {
        self.on_commit.push(Box::new(callback));
    }

    /// Runs once the session has committed and is synced: the moment to acknowledge a source.
    pub fn on_durable(&mut self, callback: impl FnOnce() -> Result<()> + Send + Sync + 'static) {
        self.on_durable.push(Box::new(callback));
    }

    /// For a source: more is on its way, so trigger again after `wait` and do not count it as dry.
    pub fn expect_more(&mut self, wait: Duration) {
        (self.outcome.expects_more, self.outcome.pause) = (true, Some(wait));
    }

    /// Asks not to be triggered again for a while.
    pub fn pause(&mut self, wait: Duration) {
        self.outcome.pause = Some(wait);
    }

    /// Whether it runs on a schedule, and not whenever there is work.
    pub fn is_scheduled(&self) -> bool {
        self.trigger.node.settings.schedule != Schedule::Continuous
    }

    /// The wall clock when the session began, in milliseconds since 1970.
    pub fn wall_ms(&self) -> u64 {
        self.now.wall_ms
    }

    /// Turns an item into its change, with the events that follow from what was done to it.
    #[inline(always)]
    fn close(&mut self, Item { flowfile, birth, notes }: Item) -> Change {
        self.open_count -= 1;
        let mut change = Change::of(Origin::New, flowfile);
        let is_explained = |kinds: &[EventKind]| notes.iter().any(|note| kinds.contains(&note.kind));
        let implied = match birth {
            Birth::Taken(ticket) => {
                change.origin = Origin::Taken(ticket);
                let earlier = &self.transaction.taken(ticket).1.flowfile;
                if !earlier.content.is(&change.flowfile.content) {
                    (!is_explained(&[EventKind::Fetch])).then_some(EventKind::ContentModified)
                } else {
                    (!earlier.attributes.is(&change.flowfile.attributes))
                        .then_some(EventKind::AttributesModified)
                }
            }
            Birth::Created => {
                (!is_explained(&[EventKind::Receive, EventKind::Join])).then_some(EventKind::Create)
            }
            Birth::Child(family) => {
                self.families[family].children.push(change.flowfile.id);
                self.has_children = true;
                None
            }
        };
        if let Some(kind) = implied {
            change.events.push(kind.into());
        }
        if !notes.is_empty() {
            change.events.extend(notes);
        }
        change
    }

    #[inline]
    fn stage_if_large(&mut self) -> Result<()> {
        if self.transaction.is_large() {
            self.trigger.cancellation.check()?;
            self.record_families();
            self.transaction.stage()?;
        }
        Ok(())
    }

    fn record_families(&mut self) {
        if std::mem::take(&mut self.has_children) {
            let grown = self.families.iter_mut().filter(|family| !family.children.is_empty());
            self.transaction.push_first(grown.map(|family| {
                let event = Event::relating(family.kind, "", std::mem::take(&mut family.children));
                Change::of(Origin::New, family.parent.clone()).noting(event)
            }));
        }
    }
}
