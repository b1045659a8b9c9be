//! The ranked entries that a queue has in memory. They are put in order only as far as someone looks.

use std::collections::BTreeSet;
use std::ops::Range;
use std::vec::IntoIter;

use headrace_model::FlowFile;

use crate::block;
use crate::queue::{Entry, Key};

/// Merging two trees rebuilds both, so it pays only if they are of about the same size.
const MERGED_SHARE: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Ranked {
    sorted: BTreeSet<Entry>,
    /// Sorting many at once is several times quicker than inserting each.
    unsorted: Vec<Entry>,
    /// What is left of loaded blocks. They overlap, and merging only their starts keeps the tree small.
    runs: Vec<IntoIter<Entry>>,
    pub memory_bytes: usize,
}

impl Ranked {
    pub fn insert(&mut self, entry: Entry) {
        self.memory_bytes += entry.flowfile.memory_bytes();
        self.unsorted.push(entry);
    }

    /// Adds entries that are in order.
    pub fn insert_run(&mut self, entries: Vec<Entry>) {
        self.memory_bytes += entries.iter().map(|entry| entry.flowfile.memory_bytes()).sum::<usize>();
        self.runs.push(entries.into_iter());
    }

    /// Brings every entry that `is_wanted` into the tree. It must hold of all keys up to some key.
    fn sort(&mut self, is_wanted: impl Fn(&Key) -> bool) {
        self.runs.retain_mut(|run| {
            let count = run.as_slice().iter().take_while(|entry| is_wanted(&entry.key)).count();
            self.unsorted.extend(run.take(count));
            run.len() > 0
        });
        match self.unsorted.len() {
            0 => {}
            count if count * MERGED_SHARE < self.sorted.len() => self.sorted.extend(self.unsorted.drain(..)),
            _ => self.sorted.append(&mut std::mem::take(&mut self.unsorted).into_iter().collect()),
        }
    }

    /// In order.
    pub fn within(&mut self, keys: Range<&Key>) -> impl Iterator<Item = &Entry> {
        self.sort(|key| key < keys.end);
        self.sorted.range::<Key, _>(keys)
    }

    /// Moves out the first `count` entries that [`Ranked::within`] has just given from `start`.
    pub fn take(&mut self, start: &Key, count: usize, taken: &mut Vec<Entry>) {
        let earlier = taken.len();
        taken.reserve(count);
        if count == self.sorted.len() {
            // That spares rebalancing the tree after each.
            taken.extend(std::mem::take(&mut self.sorted));
        } else {
            let from = Entry { flowfile: FlowFile::default(), key: start.clone(), segment: 0 };
            taken.extend(self.sorted.extract_if(from.., |_| true).take(count));
        }
        self.memory_bytes -= block::warm(taken[earlier..].iter().map(|entry| &entry.flowfile));
    }

    pub fn remove(&mut self, key: &Key) -> Option<Entry> {
        self.sort(|other| other <= key);
        self.sorted.take(key).inspect(|entry| self.memory_bytes -= entry.flowfile.memory_bytes())
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.sorted.iter().chain(&self.unsorted).chain(self.runs.iter().flat_map(IntoIter::as_slice))
    }

    pub fn into_sorted(self) -> Vec<Entry> {
        let mut entries = self.unsorted;
        entries.extend(self.sorted.into_iter().chain(self.runs.into_iter().flatten()));
        entries.sort_unstable();
        entries
    }
}
