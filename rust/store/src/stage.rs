//! Large transactions write their changes ahead as blocks, which one small record then adopts.

use std::collections::BTreeSet;

use headrace_model::{Content, Name};
use rustc_hash::FxHashMap;

use crate::block::{self, BLOCK_MEMORY_BYTES, Block};
use crate::change_codec::{Earlier, Encoder, Place, Version};
use crate::leases::Leases;
use crate::queue::Key;
use crate::record::Staged;
use crate::{Change, Result};

type StoreBlock<'a> = dyn Fn(&[u8]) -> Result<Content> + 'a;

#[derive(Default)]
pub(crate) struct Stage {
    /// How many entries have been staged for each queue.
    counts: FxHashMap<Option<Name>, u64>,
    scratch: Vec<u8>,
}

fn queue_of(change: &Change) -> Option<Name> {
    change.destination.as_ref().map(|destination| destination.queue)
}

fn rank_of(change: &Change) -> &[u8] {
    change.destination.as_ref().map_or(&[], |destination| &destination.rank)
}

/// The changes stay where they are, to be freed in the order in which they were made. Any other order would
/// scatter what is allocated next.
fn sorted_for(queue: Option<Name>, changes: &[Change]) -> Vec<&Change> {
    let start_of = |change| {
        let mut start = [0; 16];
        start.iter_mut().zip(rank_of(change)).for_each(|(to, from)| *to = *from);
        u128::from_be_bytes(start)
    };
    let own = changes.iter().filter(|change| queue_of(change) == queue);
    if changes.iter().all(|change| rank_of(change).is_empty()) {
        return own.collect();
    }
    let mut keyed: Vec<_> = own.map(|change| (start_of(change), change)).collect();
    keyed.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| rank_of(a.1).cmp(rank_of(b.1))));
    keyed.into_iter().map(|pair| pair.1).collect()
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
            let mut rest = &sorted_for(queue, changes)[..];
            while let Some(first) = rest.first() {
                let candidates = &rest[..rest.len().min(block::most_entries(rank_of(first)))];
                if !rank_of(first).is_empty() {
                    block::warm(candidates.iter().map(|change| &change.flowfile));
                }
                let mut memory_bytes = 0;
                let fits = |change: &&&Change| {
                    let fits = memory_bytes < BLOCK_MEMORY_BYTES;
                    memory_bytes += change.flowfile.memory_bytes();
                    fits
                };
                let block;
                (block, rest) = rest.split_at(candidates.iter().take_while(fits).count());
                staged.push(self.write_block(block, leases, store)?);
            }
        }
        Ok(())
    }

    fn write_block(
        &mut self,
        changes: &[&Change],
        leases: &Leases,
        store: &StoreBlock<'_>,
    ) -> Result<Staged> {
        let queue = queue_of(changes[0]);
        let count = self.counts.entry(queue).or_default();
        let first = std::mem::replace(count, *count + changes.len() as u64);
        self.scratch.clear();
        let mut encoder = Encoder::new(&mut self.scratch);
        for (change, sequence) in changes.iter().zip(first..) {
            let earlier =
                leases.earlier(change, 0).map(|earlier| Earlier { is_in_segment: false, ..earlier });
            let place = change.destination.as_ref().map(|to| Place { sequence, ..to.place() });
            encoder.push(earlier, Version::of(&change.flowfile), place, &change.events);
        }
        let mentions = encoder.mentions.sorted();
        let key = |index: usize| Key { rank: rank_of(changes[index]).into(), sequence: first + index as u64 };
        let flowfiles = changes.iter().map(|change| &change.flowfile);
        let block = Block::written(key(0)..=key(changes.len() - 1), flowfiles, store(&self.scratch)?);
        Ok(Staged { queue, block, mentions })
    }
}
