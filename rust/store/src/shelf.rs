//! A queue's blocks, by first key.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::block::Block;
use crate::queue::Key;

/// Blocks that hold no ranked entry stand apart, so that looking for one does not walk a whole backlog.
#[derive(Clone, Default)]
pub(crate) struct Shelf([BTreeMap<Key, Arc<Block>>; 2]);

fn side_of(key: &Key) -> usize {
    usize::from(!key.rank.is_empty())
}

impl Shelf {
    pub fn insert(&mut self, block: Block) {
        self.0[side_of(block.keys.end())].insert(block.keys.start().clone(), Arc::new(block));
    }

    pub fn remove(&mut self, block: &Block) {
        self.0[side_of(block.keys.end())].remove(block.keys.start());
    }

    pub fn holds(&self, block: &Arc<Block>) -> bool {
        self.0[side_of(block.keys.end())].get(block.keys.start()).is_some_and(|held| Arc::ptr_eq(held, block))
    }

    /// The earliest block that may hold keys of the range.
    pub fn first_within(&self, keys: &Range<Key>) -> Option<&Arc<Block>> {
        let firsts = self.0[side_of(&keys.start)..].iter().filter_map(|side| {
            side.range(..&keys.end).map(|pair| pair.1).find(|block| *block.keys.end() >= keys.start)
        });
        firsts.min_by_key(|block| block.keys.start())
    }

    /// The blocks that follow `block` if it is the first of its kind, as it is when a queue is drained in order.
    pub fn after_first(&self, block: &Arc<Block>) -> impl Iterator<Item = &Arc<Block>> {
        let mut blocks = self.0[side_of(block.keys.end())].values();
        let is_first = blocks.next().is_some_and(|first| Arc::ptr_eq(first, block));
        blocks.take_while(move |_| is_first)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Block>> {
        self.0.iter().flat_map(BTreeMap::values)
    }
}
