//! One queue: entries in memory, blocks on disk, and leases on what transactions have taken.
//!
//! Order is by key over all of it. A block is loaded only when it could hold the next entry.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::VecDeque;
use std::ops::{AddAssign, Range, SubAssign};
use std::sync::Arc;

use headrace_model::FlowFile;
use rustc_hash::FxHashMap;

use crate::Rank;
use crate::block::{self, Block};
use crate::ranked::Ranked;
use crate::shelf::Shelf;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub rank: Rank,
    pub sequence: u64,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub flowfile: FlowFile,
    pub(crate) key: Key,
    /// The journal segment that holds this version, so that the next change can be written as a difference.
    pub(crate) segment: u64,
}

impl Entry {
    pub fn rank(&self) -> &Rank {
        &self.key.rank
    }
}

impl Borrow<Key> for Entry {
    #[inline]
    fn borrow(&self) -> &Key {
        &self.key
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.key.cmp(&other.key)
    }
}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for Entry {}

/// Which entries of a queue to take, by rank. Ranks must not start with the byte 0xff.
#[derive(Clone, Debug)]
pub struct Pick(pub(crate) Range<Key>);

impl Pick {
    pub fn all() -> Self {
        Self::between(&[], &[0xff])
    }

    pub fn exactly(rank: &[u8]) -> Self {
        Self(Key { rank: rank.into(), sequence: 0 }..Key { rank: rank.into(), sequence: u64::MAX })
    }

    /// From `start`, up to but without `end`.
    pub fn between(start: &[u8], end: &[u8]) -> Self {
        Self(Key { rank: start.into(), sequence: 0 }..Key { rank: end.max(start).into(), sequence: 0 })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Depth {
    pub count: u64,
    pub bytes: u64,
}

impl Depth {
    #[inline]
    pub fn of(flowfile: &FlowFile) -> Self {
        Self { count: 1, bytes: flowfile.size() }
    }
}

impl AddAssign for Depth {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = Self { count: self.count + other.count, bytes: self.bytes + other.bytes };
    }
}

impl SubAssign for Depth {
    fn sub_assign(&mut self, other: Self) {
        *self = Self { count: self.count - other.count, bytes: self.bytes - other.bytes };
    }
}

/// Up to where the entries in memory are all that the range has, given the first block that may hold others.
fn known_until<'a>(keys: &'a Range<Key>, block: Option<&'a Arc<Block>>) -> &'a Key {
    block.map_or(&keys.end, |block| block.keys.start().max(&keys.start))
}

#[derive(Clone, Default)]
pub(crate) struct Queue {
    pub next_sequence: u64,
    /// Of everything that can be taken, whether in memory, on disk or leased.
    pub depth: Depth,
    /// What has left it since the store was opened.
    pub left: Depth,
    pub leases: FxHashMap<u64, Arc<Vec<Entry>>>,
    pub blocks: Shelf,
    /// Damaged blocks, with what is wrong. They stay stored, and are tried again after the next opening.
    pub unreadable: Vec<(Arc<Block>, String)>,
    /// The entries without a rank, which is most: a deque is several times quicker than a tree.
    line: VecDeque<Entry>,
    pub line_memory_bytes: usize,
    pub ranked: Ranked,
}

impl Queue {
    /// Adds an entry that `depth` already counts.
    #[inline(always)]
    pub fn insert(&mut self, entry: Entry) {
        if entry.key.rank.is_empty()
            && self.line.back().is_none_or(|last| last.key.sequence < entry.key.sequence)
        {
            self.line_memory_bytes += entry.flowfile.memory_bytes();
            self.line.push_back(entry);
        } else {
            self.insert_in_order(entry);
        }
    }

    fn insert_in_order(&mut self, entry: Entry) {
        if !entry.key.rank.is_empty() {
            return self.ranked.insert(entry);
        }
        self.line_memory_bytes += entry.flowfile.memory_bytes();
        let is_after = |other: &Entry| other.key.sequence < entry.key.sequence;
        if !self.line.front().is_some_and(is_after) {
            self.line.push_front(entry);
        } else {
            self.line.insert(self.line.partition_point(is_after), entry);
        }
    }

    /// Adds and counts unranked entries that `segment` has just recorded.
    pub fn append(&mut self, mut entries: Vec<Entry>, segment: u64) {
        for entry in &mut entries {
            (entry.key.sequence, entry.segment) = (self.next_sequence, segment);
            self.next_sequence += 1;
            self.depth += Depth::of(&entry.flowfile);
            self.line_memory_bytes += entry.flowfile.memory_bytes();
        }
        if self.line.is_empty() { self.line = entries.into() } else { self.line.extend(entries) }
    }

    /// Spares an empty line the copies of growing step by step.
    pub fn with_room_for(&mut self, count: usize) -> &mut Self {
        self.line.reserve(if self.line.is_empty() { count } else { 0 });
        self
    }

    /// Adds entries that belong near the head.
    pub fn restore(&mut self, entries: impl DoubleEndedIterator<Item = Entry>) {
        entries.rev().for_each(|entry| self.insert(entry));
    }

    pub fn adopt(&mut self, block: Block) {
        self.depth += block.depth;
        self.blocks.insert(block);
    }

    /// Swaps a block for its entries, unless another thread got there first.
    pub fn install(&mut self, block: &Arc<Block>, entries: Vec<Entry>) {
        if self.blocks.holds(block) {
            self.blocks.remove(block);
            let goes_first = self.line.front().is_none_or(|first| first.key > *block.keys.end());
            match block.keys.end().rank.is_empty() && goes_first && self.line.len() <= entries.len() {
                true => {
                    self.line_memory_bytes += block::warm(entries.iter().map(|entry| &entry.flowfile));
                    let mut later = std::mem::replace(&mut self.line, entries.into());
                    self.line.append(&mut later);
                }
                false if !block.keys.start().rank.is_empty() => self.ranked.insert_run(entries),
                false => self.restore(entries.into_iter()),
            }
        }
    }

    /// Lets the entries behind a damaged block go on.
    pub fn set_aside(&mut self, block: &Arc<Block>, how: &str) {
        self.blocks.remove(block);
        self.depth -= block.depth;
        self.unreadable.push((block.clone(), how.to_owned()));
    }

    /// Notes that an entry has left, if a damaged block can have held it. A block can only shrink from its
    /// start, so any other entry would come again if the block were repaired.
    pub fn remove_unreadable(&mut self, key: &Key) -> Option<()> {
        let is_held = self.unreadable.iter().any(|pair| pair.0.keys.contains(key));
        if let Some(index) = self.unreadable.iter().position(|pair| pair.0.keys.start() == key) {
            match self.unreadable[index].0.without_first() {
                Some(rest) => self.unreadable[index].0 = Arc::new(rest),
                None => drop(self.unreadable.remove(index)),
            }
        }
        is_held.then_some(())
    }

    pub fn all_blocks(&self) -> impl Iterator<Item = &Arc<Block>> {
        self.blocks.iter().chain(self.unreadable.iter().map(|pair| &pair.0))
    }

    /// Moves entries to `taken` in order, up to the first that `accept` refuses.
    /// Returns a block if it has to be installed before the next entry can be known.
    pub fn take(
        &mut self,
        Pick(keys): &Pick,
        limit: usize,
        mut accept: impl FnMut(&Entry) -> bool,
        taken: &mut Vec<Entry>,
    ) -> Option<Arc<Block>> {
        let block = self.blocks.first_within(keys).cloned();
        let end = known_until(keys, block.as_ref());
        if keys.start.rank.is_empty() {
            let end_sequence = if end.rank.is_empty() { end.sequence } else { u64::MAX };
            let is_wanted = |next: &&Entry| next.key.sequence < end_sequence && accept(next);
            let wanted = self.line.iter().take(limit - taken.len()).take_while(is_wanted);
            let (count, memory_bytes) =
                wanted.fold((0, 0), |sum, next| (sum.0 + 1, sum.1 + next.flowfile.memory_bytes()));
            self.line_memory_bytes -= memory_bytes;
            if count == self.line.len() && taken.is_empty() {
                *taken = std::mem::take(&mut self.line).into();
            } else {
                taken.extend(self.line.drain(..count));
            }
            if self.line.front().is_some_and(|next| next.key.sequence < end_sequence) {
                return None;
            }
        }
        let (mut count, mut is_refused) = (0, false);
        for next in self.ranked.within(&keys.start..end) {
            is_refused = taken.len() + count >= limit || !accept(next);
            if is_refused {
                break;
            }
            count += 1;
        }
        if count > 0 {
            self.ranked.take(&keys.start, count, taken);
        }
        block.filter(|_| !is_refused && taken.len() < limit)
    }

    /// When the first entry of the pick may be taken, if there is one. One on disk is worth a try now.
    pub fn available_ms(&mut self, Pick(keys): &Pick) -> Option<u64> {
        let block = self.blocks.first_within(keys);
        let end = known_until(keys, block);
        let in_line = self.line.front().filter(|first| keys.start.rank.is_empty() && first.key < *end);
        let first = in_line.or_else(|| self.ranked.within(&keys.start..end).next());
        first.map(|first| first.flowfile.available_ms).or(block.map(|_| 0))
    }

    /// Removes an entry that is in memory, and stops counting it.
    pub fn remove(&mut self, key: &Key) -> Option<()> {
        let entry = if key.rank.is_empty() {
            let is_first = self.line.front()?.key.sequence == key.sequence;
            let index =
                if is_first { 0 } else { self.line.binary_search_by(|entry| entry.key.cmp(key)).ok()? };
            self.line.remove(index).inspect(|entry| self.line_memory_bytes -= entry.flowfile.memory_bytes())
        } else {
            self.ranked.remove(key)
        }?;
        self.depth -= Depth::of(&entry.flowfile);
        Some(())
    }

    /// Turns all that is in memory into blocks, which a checkpoint then writes.
    pub fn spill(&mut self) {
        self.line_memory_bytes = 0;
        let (line, ranked) = (std::mem::take(&mut self.line), std::mem::take(&mut self.ranked).into_sorted());
        let blocks = block::cut(line.into_iter()).chain(block::cut(ranked.into_iter()));
        blocks.for_each(|block| self.blocks.insert(block));
    }

    /// The entries in memory, leased ones first.
    pub fn in_memory(&self) -> impl Iterator<Item = &Entry> {
        self.leases.values().flat_map(|lease| lease.iter()).chain(&self.line).chain(self.ranked.iter())
    }

    /// A copy to read from, leased entries included. Only its first `limit` entries are sure to be there.
    pub fn snapshot(&mut self, limit: usize) -> Self {
        let Pick(all) = Pick::all();
        let mut copy = Self { blocks: self.blocks.clone(), ..Self::default() };
        let in_order = self.line.iter().chain(self.ranked.within(&all.start..&all.end));
        in_order.take(limit).for_each(|entry| copy.insert(entry.clone()));
        self.leases.values().for_each(|lease| copy.restore(lease.iter().take(limit).cloned()));
        copy
    }
}
