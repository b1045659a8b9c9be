//! Loads the next blocks of a backlog on another core, while whoever drains it works on the last one.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::block::Block;
use crate::{Contents, Entry, Result};

pub(crate) const BLOCKS_AHEAD: usize = 4;
/// For all queues together. Past it the oldest is forgotten, which bounds the memory.
const MOST_BLOCKS: usize = 4 * BLOCKS_AHEAD;

#[derive(Default)]
pub(crate) struct ReadAhead {
    agenda: Mutex<Agenda>,
    grown: Condvar,
}

#[derive(Default)]
struct Agenda {
    slots: VecDeque<Slot>,
    is_closed: bool,
}

struct Slot {
    block: Arc<Block>,
    /// From when its loading has begun. It is locked until that ends.
    entries: Option<Arc<Mutex<Option<Vec<Entry>>>>>,
}

impl ReadAhead {
    /// The entries of `block`. `following` are those that are likely to be wanted next.
    pub fn load(
        &self,
        block: &Arc<Block>,
        following: Vec<Arc<Block>>,
        contents: &Contents,
    ) -> Result<Vec<Entry>> {
        let mut agenda = self.agenda.lock();
        let slots = &mut agenda.slots;
        let position =
            |slots: &VecDeque<Slot>, block: &_| slots.iter().position(|slot| Arc::ptr_eq(&slot.block, block));
        let begun = position(slots, block).and_then(|position| slots.remove(position)?.entries);
        for block in following {
            if position(slots, &block).is_none() {
                slots.push_back(Slot { block, entries: None });
                self.grown.notify_one();
            }
        }
        slots.drain(..slots.len().saturating_sub(MOST_BLOCKS));
        drop(agenda);
        // If loading it ahead has failed, this meets the error again.
        begun.and_then(|entries| entries.lock().take()).map_or_else(|| block.load(contents), Ok)
    }

    /// Runs until [`ReadAhead::close`].
    pub fn work(&self, contents: &Contents) {
        let mut agenda = self.agenda.lock();
        while !agenda.is_closed {
            let Some(slot) = agenda.slots.iter_mut().find(|slot| slot.entries.is_none()) else {
                self.grown.wait(&mut agenda);
                continue;
            };
            let (block, entries) = (slot.block.clone(), slot.entries.get_or_insert_default().clone());
            let mut loading = entries.lock();
            MutexGuard::unlocked(&mut agenda, move || *loading = block.load(contents).ok());
        }
    }

    pub fn close(&self) {
        *self.agenda.lock() = Agenda { slots: VecDeque::new(), is_closed: true };
        self.grown.notify_all();
    }
}
