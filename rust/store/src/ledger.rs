//! All that the journal's records add up to. Commits and recovery change it through the same code.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use headrace_model::Name;
use rustc_hash::FxHashMap;

use crate::Change;
use crate::change::LAST;
use crate::history::{Mentions, Segment};
use crate::journal::Stamp;
use crate::queue::{Depth, Entry, Key, Queue};
use crate::record::{Edit, Record};

/// A component's state.
pub type State = Arc<BTreeMap<String, String>>;

#[derive(Default)]
pub(crate) struct Ledger {
    pub queues: FxHashMap<Name, Queue>,
    pub states: FxHashMap<Name, State>,
    /// What the next record would be stamped with if no time passed.
    pub stamp: Stamp,
    /// The segment that takes the next record. Its file is made when one arrives.
    pub current: Segment,
    /// The earlier segments that are kept, oldest first.
    pub sealed: Vec<Segment>,
    /// The counter of FlowFiles and files at the end of the last segment that retention dropped.
    pub oldest_number: u64,
    /// What recovery would have to replay.
    pub replay_bytes: u64,
    pub next_lease: u64,
}

impl Ledger {
    /// Does all that a record says but its removals, which live commits make through their leases.
    pub fn apply(
        &mut self,
        (stamp, bytes): (Stamp, Range<u64>),
        record: Record,
        (relayed, changes): (impl Iterator<Item = (Name, Vec<Entry>)>, &mut Vec<Change>),
        mentions: &Mentions,
    ) {
        self.replay_bytes += bytes.end - bytes.start;
        self.current.note(bytes, &stamp, &record, mentions);
        let events = mentions.events + record.staged.iter().map(|staged| staged.mentions.events).sum::<u64>();
        self.stamp = Stamp { first_event: stamp.first_event + events, ..stamp };

        record.edits.into_iter().for_each(|edit| self.edit(edit));
        let mut bases = FxHashMap::default();
        for staged in record.staged {
            let Some(name) = staged.queue else { continue };
            let queue = self.queues.entry(name).or_default();
            let base = *bases.entry(name).or_insert(queue.next_sequence);
            queue.next_sequence += staged.block.depth.count;
            queue.adopt(staged.block.rebased(base));
        }
        for (name, entries) in relayed {
            self.queues.entry(name).or_default().append(entries, self.current.number);
        }
        let (count, mut last): (_, Option<(Name, &mut Queue)>) = (changes.len(), None);
        for Change { flowfile, destination, .. } in changes.drain(..) {
            let Some(destination) = destination else { continue };
            let last_was_none = last.is_none();
            let queue = match last {
                Some((name, queue)) if name == destination.queue => queue,
                _ => self.queues.entry(destination.queue).or_default().with_room_for(if last_was_none {
                    count
                } else {
                    0
                }),
            };
            let sequence =
                if destination.sequence == LAST { queue.next_sequence } else { destination.sequence };
            queue.next_sequence = queue.next_sequence.max(sequence + 1);
            queue.depth += Depth::of(&flowfile);
            let key = Key { rank: destination.rank, sequence };
            queue.insert(Entry { flowfile, key, segment: self.current.number });
            last = Some((destination.queue, queue));
        }
    }

    pub fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::SetState { component, key, value } => {
                let state = Arc::make_mut(self.states.entry(component).or_default());
                match value {
                    Some(value) => state.insert(key, value),
                    None => state.remove(&key),
                };
            }
            Edit::ClearState(component) => drop(self.states.remove(&component)),
            Edit::ClearQueue(queue) => drop(self.queues.remove(&queue)),
        }
    }

    /// Ends the current segment, if it has any records.
    pub fn seal(&mut self) {
        if self.current.end > 0 {
            let next = Segment { number: self.current.number + 1, ..Segment::default() };
            self.sealed.push(std::mem::replace(&mut self.current, next));
        }
    }

    /// How many FlowFiles have content in a file. It is unknown if any of them is spilled.
    pub fn claimants(&self, file: u64) -> Option<usize> {
        let mut spilled = self.queues.values().flat_map(Queue::all_blocks).flat_map(|block| &block.claims);
        let claims = |entry: &&Entry| entry.flowfile.content.pieces().iter().any(|piece| piece.file == file);
        let in_memory = self.queues.values().flat_map(Queue::in_memory).filter(claims);
        spilled.all(|claim| claim.0 != file).then(|| in_memory.count())
    }

    /// The memory that entries without a rank take, and those with one.
    pub fn memory_bytes(&self) -> (usize, usize) {
        let add = |sum: (usize, usize), queue: &Queue| {
            (sum.0 + queue.line_memory_bytes, sum.1 + queue.ranked.memory_bytes)
        };
        self.queues.values().fold((0, 0), add)
    }
}
