//! Large transactions write their changes ahead as blocks, which one small record then adopts.

use headrace_model::{Content, Name};
use rustc_hash::FxHashMap;

use crate::block::{BLOCK_ENTRIES, BLOCK_MEMORY_BYTES, Block};
use crate::change_codec::{Earlier, Encoder, Version};
use crate::leases::Leases;
use crate::queue::Key;
use crate::record::Staged;
use crate::{Change, Result};

type StoreBlock<'a> = dyn Fn(&[u8]) -> Result<Content> + 'a;

#[derive(Default)]
pub(crate) struct Stage {
    /// How many entries have been staged for each queue.
    counts: FxHashMap<Name, u64>,
    scratch: Vec<u8>,
}

fn queue_of(change: &Change) -> Option<Name> {
    change.destination.as_ref().map(|destination| destination.queue)
}

fn key_of(change: &Change) -> Key {
    let key = |to: &crate::Destination| Key { rank: to.rank.clone(), sequence: to.sequence };
    change.destination.as_ref().map(key).unwrap_or_default()
}

impl Stage {
    /// Writes the changes as one sorted run for each destination.
    pub fn write(
        &mut self,
        changes: &mut [Change],
        leases: &Leases,
        store: &StoreBlock<'_>,
        staged: &mut Vec<Staged>,
    ) -> Result<()> {
        let order = |a: &Change, b: &Change| match (&a.destination, &b.destination) {
            (Some(a), Some(b)) if a.queue == b.queue => a.rank.cmp(&b.rank),
            // Changes without a queue go last: they end FlowFiles, or speak of those that the others make.
            _ => queue_of(b).cmp(&queue_of(a)),
        };
        if !changes.is_sorted_by(|a, b| order(a, b).is_le()) {
            changes.sort_by(order);
        }
        for mut run in changes.chunk_by_mut(|a, b| queue_of(a) == queue_of(b)) {
            if let Some(queue) = queue_of(&run[0]) {
                let count = self.counts.entry(queue).or_default();
                for destination in run.iter_mut().filter_map(|change| change.destination.as_mut()) {
                    destination.sequence = *count;
                    *count += 1;
                }
            }
            while !run.is_empty() {
                let mut memory_bytes = 0;
                let fits = |change: &&Change| {
                    let fits = memory_bytes < BLOCK_MEMORY_BYTES;
                    memory_bytes += change.flowfile.memory_bytes();
                    fits
                };
                let count = run.iter().take(BLOCK_ENTRIES).take_while(fits).count();
                let (block, rest) = run.split_at_mut(count);
                staged.push(self.write_block(block, leases, store)?);
                run = rest;
            }
        }
        Ok(())
    }

    fn write_block(&mut self, changes: &[Change], leases: &Leases, store: &StoreBlock<'_>) -> Result<Staged> {
        self.scratch.clear();
        let mut encoder = Encoder::new(&mut self.scratch);
        for change in changes {
            let earlier =
                leases.earlier(change, 0).map(|earlier| Earlier { is_in_segment: false, ..earlier });
            encoder.push(
                earlier,
                Version::of(&change.flowfile),
                change.destination.as_ref().map(|to| to.place()),
                &change.events,
            );
        }
        let mentions = encoder.mentions.sorted();
        let keys = key_of(&changes[0])..=key_of(&changes[changes.len() - 1]);
        let flowfiles = changes.iter().map(|change| &change.flowfile);
        let block = Block::written(keys, flowfiles, store(&self.scratch)?);
        Ok(Staged { queue: queue_of(&changes[0]), block, mentions })
    }
}
