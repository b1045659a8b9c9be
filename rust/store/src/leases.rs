//! What a transaction has taken from queues. The queues keep a share of it, for checkpoints and rollbacks.

use std::ops::Range;
use std::sync::Arc;

use headrace_model::{Layer, Name, Patch};

use crate::change::LAST;
use crate::change_codec::{Earlier, Encoder, Place, Version};
use crate::ledger::Ledger;
use crate::record::Removal;
use crate::{Change, Depth, Entry, Event, Origin, Ticket};

pub(crate) struct Lease {
    pub id: u64,
    pub queue: Name,
    pub entries: Arc<Vec<Entry>>,
    /// Which entries a change has been made of. The others go back.
    pub is_consumed: Vec<bool>,
    pub relay: Option<Relay>,
}

/// One change for a whole lease. Its entries then move on in place, and nothing is copied for each.
pub(crate) struct Relay {
    deltas: Vec<Layer>,
    to: Option<Name>,
    events: Vec<Event>,
    depth: Depth,
}

impl Lease {
    /// Returns how much it holds.
    pub fn relay(&mut self, patch: &mut Patch, to: Option<Name>, events: Vec<Event>) -> Depth {
        let mut depth = Depth::default();
        let delta_of = |Entry { flowfile, .. }: &Entry| {
            depth += Depth::of(flowfile);
            patch.applied_to(&flowfile.attributes.delta)
        };
        let deltas = self.entries.iter().map(delta_of).collect();
        self.is_consumed.fill(true);
        self.relay = Some(Relay { deltas, to, events, depth });
        depth
    }

    /// A relay's entries as one run, unless their sequence has gaps.
    fn relayed_run(&self) -> Option<(Removal, Depth)> {
        let (depth, first) = (self.relay.as_ref()?.depth, self.entries.first()?.key.clone());
        let is_unbroken = first.sequence + depth.count - 1 == self.entries.last()?.key.sequence;
        is_unbroken.then_some((Removal { queue: self.queue, first, count: depth.count }, depth))
    }
}

#[derive(Default)]
pub(crate) struct Leases(pub Vec<Lease>);

impl Leases {
    #[inline]
    pub fn get(&self, ticket: Ticket) -> (Name, &Entry) {
        let lease = &self.0[ticket.lease as usize];
        (lease.queue, &lease.entries[ticket.index as usize])
    }

    #[inline]
    pub fn earlier<'a>(&'a self, change: &'a Change, segment: u64) -> Option<Earlier<'a>> {
        match &change.origin {
            Origin::New => None,
            Origin::Seen(seen) => Some(Earlier { queue: seen.0, flowfile: &seen.1, is_in_segment: false }),
            Origin::Taken(ticket) => {
                let (queue, entry) = self.get(*ticket);
                Some(Earlier { queue, flowfile: &entry.flowfile, is_in_segment: entry.segment == segment })
            }
        }
    }

    pub fn has_relays(&self) -> bool {
        self.0.iter().any(|lease| lease.relay.is_some())
    }

    /// Writes the relays as ordinary changes.
    pub fn encode_relays<'a>(&'a self, encoder: &mut Encoder<'a>, segment: u64) {
        for lease in &self.0 {
            let Some(Relay { deltas, to, events, .. }) = &lease.relay else { continue };
            let place = to.map(|queue| Place { queue, rank: &[], sequence: LAST });
            let is_repeatable = events.iter().all(|event| event.related().is_empty());
            let (mut last, mut pattern) = (None, None::<Range<usize>>);
            for (Entry { flowfile, segment: last_segment, .. }, delta) in lease.entries.iter().zip(deltas) {
                let (version, is_in_segment) = (Version { flowfile, delta }, *last_segment == segment);
                // Changes are written as differences, so all that go on alike from the one before are the same bytes.
                let goes_on = last.replace(version).is_some_and(|last| version.goes_on_from(last));
                let is_alike = goes_on && is_in_segment && is_repeatable;
                if is_alike && let Some(pattern) = &pattern {
                    encoder.repeat(pattern.clone(), events);
                } else {
                    let (earlier, start) =
                        (Earlier { queue: lease.queue, flowfile, is_in_segment }, encoder.position());
                    encoder.push(Some(earlier), version, place, events);
                    pattern = is_alike.then(|| start..encoder.position());
                }
            }
        }
    }

    /// What is consumed: as runs for the record, and as a total for each lease.
    pub fn removals(&self) -> (Vec<Removal>, Vec<Depth>) {
        let (mut removals, mut totals) = (Vec::<Removal>::new(), Vec::new());
        for lease in &self.0 {
            if let Some((run, total)) = lease.relayed_run() {
                removals.push(run);
                totals.push(total);
                continue;
            }
            let mut total = Depth::default();
            for (Entry { key, flowfile, .. }, _) in
                lease.entries.iter().zip(&lease.is_consumed).filter(|pair| *pair.1)
            {
                total += Depth::of(flowfile);
                let continues = |run: &&mut Removal| {
                    run.first.sequence + run.count == key.sequence
                        && run.queue == lease.queue
                        && run.first.rank == key.rank
                };
                match removals.last_mut().filter(continues) {
                    Some(run) => run.count += 1,
                    None => removals.push(Removal { queue: lease.queue, first: key.clone(), count: 1 }),
                }
            }
            totals.push(total);
        }
        (removals, totals)
    }

    /// Ends the leases. Without `consumed`, everything goes back.
    pub fn end(&self, ledger: &mut Ledger, consumed: Option<&[Depth]>) {
        for (index, lease) in self.0.iter().enumerate().rev() {
            let Some(queue) = ledger.queues.get_mut(&lease.queue) else { continue };
            if queue.leases.remove(&lease.id).is_none() {
                continue;
            }
            let total = consumed.map_or(Depth::default(), |totals| totals[index]);
            queue.depth -= total;
            queue.left += total;
            if total.count < lease.entries.len() as u64 {
                let returned =
                    lease.entries.iter().zip(&lease.is_consumed).filter(|pair| consumed.is_none() || !pair.1);
                queue.restore(returned.map(|pair| pair.0.clone()));
            }
        }
    }

    /// Moves out the entries that are relayed to a queue, as they now are. The leases must have ended.
    pub fn take_relayed(&mut self) -> impl Iterator<Item = (Name, Vec<Entry>)> {
        self.0.iter_mut().filter_map(|lease| {
            let Relay { deltas, to: Some(queue), .. } = lease.relay.take()? else { return None };
            let mut entries = std::mem::take(Arc::make_mut(&mut lease.entries));
            entries.iter_mut().zip(deltas).for_each(|(entry, delta)| entry.flowfile.attributes.delta = delta);
            Some((queue, entries))
        })
    }
}
