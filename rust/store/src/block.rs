//! A run of one queue's entries, in order, on disk. Blocks are both the spill and the checkpoint.

use std::ops::RangeInclusive;
use std::sync::Arc;

use headrace_model::{Content, FlowFile, Name};
use parking_lot::Mutex;

use crate::bytes::{Put, Reader, malformed};
use crate::change::LAST;
use crate::change_codec::{Decoder, Encoder, Place, Version};
use crate::content::file_name;
use crate::queue::{Depth, Entry, Key};
use crate::{Contents, Error, Rank, Result, Writes};

pub(crate) const BLOCK_ENTRIES: usize = 1000;
pub(crate) const BLOCK_MEMORY_BYTES: usize = 512 << 10;

pub(crate) struct Block {
    pub keys: RangeInclusive<Key>,
    pub depth: Depth,
    /// The bytes that its entries claim in each content file, so that a sweep need not read it.
    pub claims: Vec<(u64, u64)>,
    /// Added to the stored sequence numbers: a staged block is written before its place is known.
    pub sequence_base: u64,
    data: Mutex<Data>,
}

#[derive(Clone)]
enum Data {
    Unwritten(Arc<Vec<Entry>>),
    Written(Content),
}

/// Ranked runs overlap, and a reader holds a block of each, so those are shorter.
pub(crate) fn most_entries(rank: &Rank) -> usize {
    if rank.is_empty() { BLOCK_ENTRIES } else { BLOCK_ENTRIES / 4 }
}

/// Cuts ordered entries into unwritten blocks.
pub(crate) fn cut(entries: impl Iterator<Item = Entry>) -> impl Iterator<Item = Block> {
    let mut entries = entries.peekable();
    std::iter::from_fn(move || {
        let most = most_entries(entries.peek()?.rank());
        let (mut run, mut memory_bytes) = (Vec::with_capacity(entries.size_hint().0.min(most)), 0);
        while run.len() < most && memory_bytes < BLOCK_MEMORY_BYTES {
            let Some(entry) = entries.next() else { break };
            memory_bytes += entry.flowfile.memory_bytes();
            run.push(entry);
        }
        let keys = run.first()?.key.clone()..=run.last()?.key.clone();
        let run = Arc::new(run);
        Some(Block::of(keys, run.iter().map(|entry| &entry.flowfile), Data::Unwritten(run.clone())))
    })
}

/// Reads a little of each allocation of FlowFiles that lie scattered in memory, or in another core's cache. In so
/// short a loop the misses overlap, where the work that follows would wait for each in turn. Returns their memory.
pub(crate) fn warm<'a>(flowfiles: impl Iterator<Item = &'a FlowFile>) -> usize {
    let touch = |flowfile: &FlowFile| {
        if let Content::Inline(bytes) = &flowfile.content {
            std::hint::black_box(
                [0, bytes.len() / 2, bytes.len().saturating_sub(1)].map(|at| bytes.get(at).copied()),
            );
        }
        flowfile.memory_bytes()
    };
    std::hint::black_box(flowfiles.map(touch).sum())
}

fn warm_if_ranked(entries: &[Entry]) {
    if entries.first().is_some_and(|first| !first.key.rank.is_empty()) {
        warm(entries.iter().map(|entry| &entry.flowfile));
    }
}

impl Block {
    fn of<'a>(keys: RangeInclusive<Key>, flowfiles: impl Iterator<Item = &'a FlowFile>, data: Data) -> Self {
        let (mut depth, mut claims) = (Depth::default(), Vec::<(u64, u64)>::new());
        for flowfile in flowfiles {
            depth += Depth::of(flowfile);
            for piece in flowfile.content.pieces() {
                match claims.last_mut() {
                    Some((file, bytes)) if *file == piece.file => *bytes += u64::from(piece.length),
                    _ => claims.push((piece.file, piece.length.into())),
                }
            }
        }
        claims.sort_unstable();
        let total = |same: &[(u64, u64)]| (same[0].0, same.iter().map(|claim| claim.1).sum());
        let claims = claims.chunk_by(|a, b| a.0 == b.0).map(total).collect();
        Self { keys, depth, claims, sequence_base: 0, data: data.into() }
    }

    pub fn written<'a>(
        keys: RangeInclusive<Key>,
        flowfiles: impl Iterator<Item = &'a FlowFile>,
        at: Content,
    ) -> Self {
        Self::of(keys, flowfiles, Data::Written(at))
    }

    pub fn rebased(self, base: u64) -> Self {
        let (mut first, mut last) = self.keys.into_inner();
        first.sequence += base;
        last.sequence += base;
        Self { keys: first..=last, sequence_base: base, ..self }
    }

    /// What is left without the first entry, worked out unread. Its size and claims stay upper bounds.
    pub fn without_first(&self) -> Option<Self> {
        let (mut first, last) = self.keys.clone().into_inner();
        first.sequence += 1;
        (self.depth.count > 1).then(|| Self {
            keys: first..=last,
            depth: Depth { count: self.depth.count - 1, ..self.depth },
            claims: self.claims.clone(),
            sequence_base: self.sequence_base,
            data: self.data.lock().clone().into(),
        })
    }

    /// Where it is stored: nowhere, until it is written.
    pub fn location(&self) -> Content {
        match &*self.data.lock() {
            Data::Written(location) => location.clone(),
            Data::Unwritten(_) => Content::Empty,
        }
    }

    /// Stores it if it is only in memory. It stays there until [`Block::settle`], once the write is synced.
    pub fn write(&self, queue: Name, writes: &Writes, scratch: &mut Vec<u8>) -> Result<Option<Content>> {
        let Data::Unwritten(entries) = self.data.lock().clone() else { return Ok(None) };
        warm_if_ranked(&entries);
        scratch.clear();
        let mut encoder = Encoder::new(scratch);
        for Entry { flowfile, key, .. } in entries.iter() {
            encoder.push(
                None,
                Version::of(flowfile),
                Some(Place { queue, rank: &key.rank, sequence: key.sequence }),
                &[],
            );
        }
        writes.write_block(scratch).map(Some)
    }

    pub fn settle(&self, location: Content) {
        let earlier = std::mem::replace(&mut *self.data.lock(), Data::Written(location));
        if let Data::Unwritten(entries) = earlier {
            warm_if_ranked(&entries);
        }
    }

    pub fn load(&self, contents: &Contents) -> Result<Vec<Entry>> {
        let data = self.data.lock().clone();
        let bytes = match data {
            Data::Unwritten(entries) => return Ok(entries.to_vec()),
            Data::Written(location) => contents.read(&location).map_err(|error| match error {
                Error::ContentGone => {
                    Error::Damaged(format!("{} is missing", file_name(location.pieces()[0].file)))
                }
                other => other,
            })?,
        };
        let mut entries = Vec::with_capacity(self.depth.count as usize);
        for change in Decoder::without_origins(&bytes) {
            let change = change?;
            let place = change.destination.filter(|place| place.sequence != LAST).ok_or_else(malformed)?;
            let key = Key { rank: place.rank, sequence: self.sequence_base + place.sequence };
            entries.push(Entry { flowfile: change.flowfile, key, segment: 0 });
        }
        entries.drain(..entries.len().saturating_sub(self.depth.count as usize));
        let bytes: u64 = entries.iter().map(|entry| entry.flowfile.size()).sum();
        let is_as_listed = entries.len() as u64 == self.depth.count && bytes <= self.depth.bytes;
        is_as_listed.then_some(entries).ok_or_else(malformed)
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        for key in [self.keys.start(), self.keys.end()] {
            key.encode(out);
        }
        out.numbers([self.depth.count, self.depth.bytes, self.sequence_base]);
        out.list(&self.claims, |out, claim| out.numbers([claim.0, claim.1]));
        out.content(&self.location());
    }

    pub fn decode(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self {
            keys: Key::decode(reader)?..=Key::decode(reader)?,
            depth: Depth { count: reader.within(1..=BLOCK_ENTRIES as u64)?, bytes: reader.amount()? },
            sequence_base: reader.amount()?,
            claims: reader.list(|reader| Ok((reader.number()?, reader.amount()?)))?,
            data: Data::Written(reader.content()?).into(),
        })
    }
}

impl Key {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.bytes(&self.rank);
        out.number(self.sequence);
    }

    pub fn decode(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self { rank: reader.bytes()?.into(), sequence: reader.amount()? })
    }
}
