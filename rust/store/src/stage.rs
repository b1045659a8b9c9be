//! Large transactions write their changes ahead as blocks, which one small record then adopts.

use std::collections::BTreeSet;

use headrace_model::{Content, Name};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::block::{self, BLOCK_MEMORY_BYTES, Block};
use crate::change_codec::{Earlier, Encoder, Place, Version};
use crate::leases::Leases;
use crate::queue::Key;
use crate::record::Staged;
use crate::threads::on_two_threads;
use crate::{Change, Rank, Result};

type StoreBlock<'a> = dyn Fn(&[u8]) -> Result<Content> + Sync + 'a;

/// From this many changes on, a second thread saves more than it costs.
const SHARED_CHANGES: usize = 4000;

#[derive(Default)]
pub(crate) struct Stage {
    /// How many entries have been staged for each queue.
    counts: FxHashMap<Option<Name>, u64>,
}

fn queue_of(change: &Change) -> Option<Name> {
    change.destination.as_ref().map(|destination| destination.queue)
}

fn rank_of(change: &Change) -> &Rank {
    static NONE: Rank = Rank::new();
    change.destination.as_ref().map_or(&NONE, |destination| &destination.rank)
}

/// The changes stay where they are, to be freed in the order in which they were made. Any other order would
/// scatter what is allocated next.
fn sorted_for(queue: Option<Name>, changes: &[Change]) -> Vec<&Change> {
    let own = changes.iter().enumerate().filter(|pair| queue_of(pair.1) == queue);
    if changes.iter().all(|change| rank_of(change).is_empty()) {
        return own.map(|pair| pair.1).collect();
    }
    let mut keyed: Vec<_> = own.map(|(index, change)| (rank_of(change).start(), index)).collect();
    keyed.sort_unstable_by_key(|pair| pair.0);
    for tied in keyed.chunk_by_mut(|a, b| a.0 == b.0) {
        tied.sort_unstable_by_key(|pair| (rank_of(&changes[pair.1]), pair.1));
    }
    keyed.into_iter().map(|pair| &changes[pair.1]).collect()
}

impl Stage {
    /// Writes the changes as one sorted run for each destination.
    pub fn write(
        &mut self,
        changes: &[Change],
        leases: &Leases,
        store: &StoreBlock<'_>,
        staged: &mut Vec<Staged>,
    ) -> Result<()> {
        let runs = changes.chunk_by(|a, b| queue_of(a) == queue_of(b));
        let queues: BTreeSet<_> = runs.map(|run| queue_of(&run[0])).collect();
        // Changes without a queue go last: they end FlowFiles, or speak of those that the others make.
        for queue in queues.into_iter().rev() {
            let (run, count) = (sorted_for(queue, changes), self.counts.entry(queue).or_default());
            let first = std::mem::replace(count, *count + run.len() as u64);
            let most = block::most_entries(rank_of(run[run.len() - 1]));
            let parts = Mutex::new(run.chunks(most).zip((first..).step_by(most)));
            let next_part = || parts.lock().next();
            let write = || -> Result<_> {
                let mut writer = BlockWriter { leases, store, scratch: Vec::new(), staged: Vec::new() };
                while let Some((part, first)) = next_part() {
                    writer.write(part, first)?;
                }
                Ok(writer.staged)
            };
            let earlier = staged.len();
            if run.len() < SHARED_CHANGES {
                staged.extend(write()?);
            } else {
                let [mine, other] = on_two_threads(write);
                staged.extend(mine?.into_iter().chain(other?));
                staged[earlier..].sort_by_key(|staged| staged.block.keys.start().sequence);
            }
        }
        Ok(())
    }
}

struct BlockWriter<'a> {
    leases: &'a Leases,
    store: &'a StoreBlock<'a>,
    scratch: Vec<u8>,
    staged: Vec<Staged>,
}

impl BlockWriter<'_> {
    /// Writes as few blocks as memory allows. `first` is the sequence of the first change.
    fn write(&mut self, mut changes: &[&Change], mut first: u64) -> Result<()> {
        if !rank_of(changes[0]).is_empty() {
            block::warm(changes.iter().map(|change| &change.flowfile));
        }
        while !changes.is_empty() {
            let mut memory_bytes = 0;
            let fits = |change: &&&Change| {
                let fits = memory_bytes < BLOCK_MEMORY_BYTES;
                memory_bytes += change.flowfile.memory_bytes();
                fits
            };
            let block;
            (block, changes) = changes.split_at(changes.iter().take_while(fits).count());
            self.write_block(block, first)?;
            first += block.len() as u64;
        }
        Ok(())
    }

    fn write_block(&mut self, changes: &[&Change], first: u64) -> Result<()> {
        self.scratch.clear();
        self.scratch.reserve(BLOCK_MEMORY_BYTES);
        let mut encoder = Encoder::new(&mut self.scratch);
        for (change, sequence) in changes.iter().zip(first..) {
            let earlier =
                self.leases.earlier(change, 0).map(|earlier| Earlier { is_in_segment: false, ..earlier });
            let place = change.destination.as_ref().map(|to| Place { sequence, ..to.place() });
            encoder.push(earlier, Version::of(&change.flowfile), place, &change.events);
        }
        let mentions = encoder.mentions.sorted();
        let key =
            |index: usize| Key { rank: rank_of(changes[index]).clone(), sequence: first + index as u64 };
        let flowfiles = changes.iter().map(|change| &change.flowfile);
        let block = Block::written(key(0)..=key(changes.len() - 1), flowfiles, (self.store)(&self.scratch)?);
        self.staged.push(Staged { queue: queue_of(changes[0]), block, mentions });
        Ok(())
    }
}
