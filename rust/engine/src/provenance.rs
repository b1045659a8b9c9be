//! Questions about what happened to FlowFiles, and doing it again.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::ops::ControlFlow::{Break, Continue};

use headrace_model::{FlowFile, FlowFileId, Name};
use headrace_store::{Change, ContentReader, Event, EventKind, Origin, Recorded, Search, Store, Transaction};
use uuid::Uuid;

use crate::scheduler::Turn;
use crate::{Engine, Error, Patience, Result};

/// How many events are read between two looks for an interrupt.
const EVENTS_PER_CHECK: u64 = 1 << 16;

/// Every condition that is set must hold.
#[derive(Default)]
pub struct Query {
    pub kinds: Vec<EventKind>,
    /// The event's subject, or one of its parents or children.
    pub uuid: Option<Uuid>,
    pub component: Option<String>,
    pub attributes: Vec<(String, String)>,
    pub since_us: u64,
    pub until_us: Option<u64>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct ProvenanceEvent {
    pub id: u64,
    pub time_us: u64,
    pub component: Name,
    pub event: Event,
    pub flowfile: FlowFile,
    /// The queue that the FlowFile came from, and the FlowFile as it was there.
    pub previous: Option<Box<(Name, FlowFile)>>,
    pub destination: Option<Name>,
}

impl ProvenanceEvent {
    fn of(Recorded { id, time_us, component, change, event }: &Recorded<'_>) -> Self {
        Self {
            id: *id,
            time_us: *time_us,
            component: *component,
            event: (*event).clone(),
            flowfile: change.flowfile.clone(),
            previous: if let Origin::Seen(previous) = &change.origin { Some(previous.clone()) } else { None },
            destination: change.destination.as_ref().map(|destination| destination.queue),
        }
    }

    pub fn parents(&self) -> &[FlowFileId] {
        family(&self.flowfile.id, &self.event).0
    }

    pub fn children(&self) -> &[FlowFileId] {
        family(&self.flowfile.id, &self.event).1
    }
}

/// The parents and the children of an event.
fn family<'a>(subject: &'a FlowFileId, event: &'a Event) -> (&'a [FlowFileId], &'a [FlowFileId]) {
    match event.kind {
        EventKind::Fork | EventKind::Clone => (std::slice::from_ref(subject), event.related()),
        EventKind::Join | EventKind::Replay => (event.related(), std::slice::from_ref(subject)),
        _ => (&[], &[]),
    }
}

fn mentioned<'a>(recorded: &'a Recorded<'_>) -> impl Iterator<Item = &'a FlowFileId> {
    [&recorded.change.flowfile.id].into_iter().chain(recorded.event.related())
}

/// The events that a store has, with or without an engine.
pub struct Provenance<'a>(pub &'a Store);

impl Provenance<'_> {
    /// Calls `visit` for each event until it returns false.
    fn search(
        &self,
        search: &Search<'_>,
        patience: &Patience<'_>,
        mut visit: impl FnMut(&Recorded<'_>) -> bool,
    ) -> Result<()> {
        let (mut interrupted, mut count) = (Ok(()), 0u64);
        self.0.provenance(search, &mut |recorded| {
            count += 1;
            if count.is_multiple_of(EVENTS_PER_CHECK) {
                interrupted = patience.check();
            }
            if interrupted.is_ok() && visit(&recorded) { Continue(()) } else { Break(()) }
        })?;
        interrupted
    }

    /// Visits the matching events, oldest first.
    pub fn each(
        &self,
        query: &Query,
        patience: &Patience<'_>,
        mut visit: impl FnMut(ProvenanceEvent) -> Result<()>,
    ) -> Result<()> {
        let wanted = query.uuid.map(|uuid| ([FlowFileId::number_in(uuid)], uuid));
        let search = Search {
            numbers: wanted.as_ref().map(|pair| &pair.0[..]),
            since_us: query.since_us,
            until_us: query.until_us,
        };
        let (mut wanted_count, mut visited) = (query.limit.unwrap_or(usize::MAX), Ok(()));
        self.search(&search, patience, |recorded| {
            let has = |(name, value): &(String, String)| {
                recorded.change.flowfile.attribute(name).as_deref() == Some(value)
            };
            if wanted_count > 0
                && (query.kinds.is_empty() || query.kinds.contains(&recorded.event.kind))
                && wanted.is_none_or(|([number], uuid)| {
                    mentioned(recorded).any(|id| id.number == number && id.uuid() == uuid)
                })
                && query.component.as_deref().is_none_or(|component| *recorded.component == *component)
                && query.attributes.iter().all(has)
            {
                (wanted_count, visited) = (wanted_count - 1, visit(ProvenanceEvent::of(recorded)));
            }
            wanted_count > 0 && visited.is_ok()
        })?;
        visited
    }

    /// The last `count` events that match and are wanted, newest first. It reads back only as far as it must.
    pub fn latest(
        &self,
        mut query: Query,
        count: usize,
        patience: &Patience<'_>,
        is_wanted: impl Fn(&ProvenanceEvent) -> bool,
    ) -> Result<Vec<ProvenanceEvent>> {
        let (earliest_us, mut found) = (query.since_us, Vec::new());
        let starts_us = self.0.segment_starts_us().into_iter().rev().filter(|start| *start > earliest_us);
        for since_us in starts_us.chain([earliest_us]) {
            if found.len() == count || query.until_us.is_some_and(|until_us| until_us < since_us) {
                continue;
            }
            let (room, mut last) = (count - found.len(), VecDeque::new());
            patience.check()?;
            query.since_us = since_us;
            self.each(&query, patience, |event| {
                if is_wanted(&event) {
                    last.push_front(event);
                    last.truncate(room);
                }
                Ok(())
            })?;
            found.extend(last);
            query.until_us = Some(since_us.saturating_sub(1));
        }
        Ok(found)
    }

    /// The events of a FlowFile, of its ancestors and of its descendants, oldest first.
    pub fn lineage(&self, uuid: Uuid, patience: &Patience<'_>) -> Result<Vec<ProvenanceEvent>> {
        const UP: u8 = 1;
        const DOWN: u8 = 2;
        let start = FlowFileId::number_in(uuid);
        let (mut events, mut seen) = (BTreeMap::new(), BTreeSet::from([start]));
        // The FlowFiles to read next, with the directions in which their relatives count.
        let mut frontier = BTreeMap::from([(start, UP | DOWN)]);
        while !frontier.is_empty() {
            let (numbers, mut next) = (frontier.keys().copied().collect::<Vec<_>>(), BTreeMap::new());
            self.search(&Search { numbers: Some(&numbers), ..Search::default() }, patience, |recorded| {
                let directions = |id: &FlowFileId| {
                    frontier
                        .get(&id.number)
                        .copied()
                        .filter(|_| id.number != start || id.uuid() == uuid)
                        .unwrap_or(0)
                };
                let (parents, children) = family(&recorded.change.flowfile.id, recorded.event);
                let goes_up = children.iter().any(|id| directions(id) & UP != 0);
                let goes_down = parents.iter().any(|id| directions(id) & DOWN != 0);
                // An ancestor's other offspring are no part of this story.
                let subjects = if parents.is_empty() {
                    std::slice::from_ref(&recorded.change.flowfile.id)
                } else {
                    children
                };
                if goes_down || subjects.iter().any(|id| directions(id) != 0) {
                    events.entry(recorded.id).or_insert_with(|| ProvenanceEvent::of(recorded));
                }
                for (relatives, direction, goes) in [(parents, UP, goes_up), (children, DOWN, goes_down)] {
                    next.extend(
                        relatives
                            .iter()
                            .filter(|id| goes && seen.insert(id.number))
                            .map(|id| (id.number, direction)),
                    );
                }
                true
            })?;
            frontier = next;
        }
        Ok(events.into_values().collect())
    }
}

impl Engine {
    /// For going through more events than memory holds.
    pub fn events(&self) -> Result<Provenance<'_>> {
        self.scheduler.graph().map(|_| Provenance(&self.store))
    }

    /// The matching events, oldest first.
    pub fn provenance(&self, query: &Query, patience: &Patience<'_>) -> Result<Vec<ProvenanceEvent>> {
        let mut events = Vec::new();
        self.events()?.each(query, patience, |event| {
            events.push(event);
            Ok(())
        })?;
        Ok(events)
    }

    pub fn lineage(&self, uuid: Uuid, patience: &Patience<'_>) -> Result<Vec<ProvenanceEvent>> {
        self.events()?.lineage(uuid, patience)
    }

    /// Queues a copy of the event's FlowFile, as it was before the event, on the queue that it came from.
    /// For an event that made the FlowFile, that is the queue it went to. Returns the copy's id.
    pub fn replay(
        &self,
        event: &ProvenanceEvent,
        to: Option<&str>,
        patience: &Patience<'_>,
    ) -> Result<FlowFileId> {
        let _editing = self.scheduler.take_turn(Turn::Editing, patience)?;
        let graph = self.scheduler.graph()?;
        let before = event.previous.as_deref().map(|(queue, flowfile)| (*queue, flowfile));
        let candidates = before.into_iter().chain(event.destination.map(|queue| (queue, &event.flowfile)));
        // What was relocated out of a connection that is gone is replayed where it went.
        let is_usable = |(queue, _): &(Name, _)| {
            graph.links.contains_key(queue) || event.event.kind != EventKind::Relocated
        };
        let (queue, original) = match candidates.clone().find(is_usable).or(candidates.clone().next()) {
            Some((queue, flowfile)) => (Some(queue), flowfile),
            None => (self.source_of(event, patience)?, &event.flowfile),
        };
        // What was parked goes back to the one connection that feeds its processor.
        let feeding =
            |queue: Name| match &graph.nodes.values().find(|node| node.parked == queue)?.wiring.inputs[..] {
                [only] => Some(only),
                _ => None,
            };
        let own_link = || {
            queue.and_then(|queue| graph.links.get(&queue).or_else(|| feeding(queue))).ok_or_else(|| {
                let why = queue.map_or("the event names no connection".into(), |queue| {
                    format!("the flow has no connection {queue:?}")
                });
                Error::Usage(format!("{why}, so say which one to replay the FlowFile to"))
            })
        };
        let link = to.map_or_else(own_link, |id| graph.link(id))?;

        // A compacted file has holes where finished content was, and reading one would look like damage.
        if !self.contents().is_available(&original.content) {
            return Err(Error::Store(headrace_store::Error::ContentGone));
        }
        let mut transaction = Transaction::new(self.store.clone(), event.component);
        let mut copy =
            FlowFile::child_of(&[original], self.store.new_id(), self.scheduler.clock.now().wall_ms);
        // Copied, because nothing keeps the old content from being freed meanwhile.
        let mut writer = transaction.writes().writer();
        io::copy(&mut ContentReader::new(self.contents().clone(), original.content.clone()), &mut writer)?;
        copy.content = writer.finish()?;
        let (id, place) = (copy.id, link.place_for(&copy));
        let replayed =
            Event::relating(EventKind::Replay, format!("Replay of event {}", event.id), vec![original.id]);
        transaction.push(Change::of(Origin::New, copy).noting(replayed).to(place));
        let details = serde_json::json!({ "event": event.id, "uuid": id.uuid().to_string() });
        self.audit
            .outbox
            .record(&mut transaction, vec![crate::Change::new("Replay", "Connection", &link.id, details)]);
        transaction.commit_durably()?;
        self.scheduler.queues_changed([link]);
        self.audit.deliver_unless_failing(patience)?;
        Ok(id)
    }

    /// A fork is recorded apart from its parent's own move, which has the queue.
    fn source_of(&self, event: &ProvenanceEvent, patience: &Patience<'_>) -> Result<Option<Name>> {
        // A move that changes nothing has no event, so the record may stop short of this component.
        let graph = self.scheduler.graph()?;
        let inputs = graph.nodes.get(&event.component).map_or(&[][..], |node| &node.wiring.inputs);
        if let [only] = inputs {
            return Ok(Some(only.id));
        }
        let query =
            Query { uuid: Some(event.flowfile.id.uuid()), until_us: Some(event.time_us), ..Query::default() };
        let events = self.provenance(&query, patience)?;
        let own = events.iter().rev().filter(|other| other.flowfile.id == event.flowfile.id);
        let queue = |other: &ProvenanceEvent| {
            other
                .previous
                .as_ref()
                .filter(|_| other.time_us == event.time_us)
                .map(|pair| pair.0)
                .or(other.destination)
        };
        let leads_here = |queue: &Name| inputs.is_empty() || inputs.iter().any(|link| link.id == *queue);
        Ok(own.filter_map(queue).next().filter(leads_here))
    }
}
