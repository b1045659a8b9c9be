//! The checkpoint file: the ledger as it stood before a segment, with every queue as a list of blocks.

use std::sync::Arc;

use headrace_model::Name;

use crate::Result;
use crate::block::Block;
use crate::bytes::{Put, seal, unseal};
use crate::disk::Disk;
use crate::error::Fuse;
use crate::history::Segment;
use crate::journal::Stamp;
use crate::ledger::{Ledger, State};
use crate::queue::Queue;

pub(crate) const MANIFEST: &str = "checkpoint";
const UNFINISHED: &str = "checkpoint.new";

#[derive(Default)]
pub(crate) struct Manifest {
    /// The first segment that recovery replays.
    pub next_segment: u64,
    pub stamp: Stamp,
    pub oldest_number: u64,
    pub sealed: Vec<Segment>,
    pub states: Vec<(Name, State)>,
    pub queues: Vec<StoredQueue>,
}

pub(crate) struct StoredQueue {
    pub name: Name,
    pub next_sequence: u64,
    pub blocks: Vec<Arc<Block>>,
}

impl Manifest {
    pub fn blocks(&self) -> impl Iterator<Item = &Arc<Block>> {
        self.queues.iter().flat_map(|queue| &queue.blocks)
    }

    /// Replaces the checkpoint file, whole or not at all.
    pub fn write(&self, disk: &dyn Disk, fuse: &Fuse) -> Result<()> {
        let mut out = Vec::new();
        let Stamp { time_us, running_ms, first_event, next_number } = self.stamp;
        out.numbers([self.next_segment, time_us, running_ms, first_event, next_number, self.oldest_number]);
        out.list(&self.sealed, |out, segment| segment.encode(out));
        out.list(&self.states, |out, (component, state)| {
            out.text(component);
            out.list(state.iter(), |out, (key, value)| {
                out.text(key);
                out.text(value);
            });
        });
        out.list(&self.queues, |out, queue| {
            out.text(&queue.name);
            out.number(queue.next_sequence);
            out.list(&queue.blocks, |out, block| block.encode(out));
        });
        let file = disk.create(UNFINISHED)?;
        file.write_at(&seal(&out), 0)?;
        fuse.guard(file.sync())?;
        disk.rename(UNFINISHED, MANIFEST)?;
        fuse.guard(disk.sync_directory())
    }
}

pub(crate) fn read_ledger(document: &[u8]) -> Result<Ledger> {
    let reader = &mut unseal(document, MANIFEST)?;
    Ok(Ledger {
        current: Segment { number: reader.amount()?, ..Segment::default() },
        stamp: Stamp {
            time_us: reader.number()?,
            running_ms: reader.amount()?,
            first_event: reader.amount()?,
            next_number: reader.amount()?,
        },
        oldest_number: reader.number()?,
        sealed: reader.list(Segment::decode)?,
        states: reader.list(|reader| {
            let component = reader.name()?;
            Ok((
                component,
                Arc::new(reader.list(|reader| Ok((reader.text()?.into(), reader.text()?.into())))?),
            ))
        })?,
        queues: reader.list(|reader| {
            let (name, mut queue) = (reader.name()?, Queue::default());
            queue.next_sequence = reader.amount()?;
            reader.list::<_, ()>(|reader| Block::decode(reader).map(|block| queue.adopt(block)))?;
            Ok((name, queue))
        })?,
        ..Ledger::default()
    })
}
