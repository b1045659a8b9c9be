//! A checkpoint spills every queue, starts a new segment, and frees what is no longer needed.
//!
//! Commits go on meanwhile. Nothing that recovery reads is removed until the new manifest is durable, so a
//! crash at any point leaves a manifest with all that it needs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use headrace_model::Piece;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::block::{self, Block};
use crate::bytes::seal;
use crate::content::{Pins, Sweep};
use crate::history::{Segment, encode_spans};
use crate::journal::frame::{self, segment_name};
use crate::manifest::{self, MANIFEST, Manifest, StoredQueue};
use crate::queue::Queue;
use crate::store::now_us;
use crate::{Error, Position, Result, Retention, Store, Writes, disk};

pub(crate) const INDEX: &str = "index";

impl Store {
    /// The caller holds the `checkpointing` lock.
    pub(crate) fn write_checkpoint(&self) -> Result<()> {
        self.fuse.check()?;
        self.contents.retire_shared_files();
        let (mut manifest, pins, position) = self.cut();
        self.journal.wait_durable(position)?;
        manifest.sealed.iter().for_each(|segment| self.trim_segment(segment));
        let replayed = manifest.sealed.clone();
        match self.write_manifest(&mut manifest) {
            Ok(retention) => self.free_content(&manifest, &pins, retention),
            Err(error @ Error::Full(_)) => self.make_room(&manifest, &replayed, &pins).and(Err(error)),
            Err(error) => Err(error),
        }
    }

    /// Returns the retention that it applied.
    fn write_manifest(&self, manifest: &mut Manifest) -> Result<Retention> {
        let writes = Writes::new(self.contents.clone());
        let (mut written, mut scratch) = (Vec::new(), Vec::new());
        for queue in &manifest.queues {
            for block in &queue.blocks {
                written.extend(
                    block.write(queue.name, &writes, &mut scratch)?.map(|location| (block, location)),
                );
            }
        }
        writes.sync()?;
        writes.keep();
        written.into_iter().for_each(|(block, location)| block.settle(location));

        let retention = self.affordable_retention(&manifest.sealed);
        if let Some(dropped) = manifest.sealed.drain(..expired_count(&manifest.sealed, retention)).next_back()
        {
            manifest.oldest_number = dropped.next_number;
        }
        manifest.sealed.iter_mut().for_each(|segment| self.index_segment(segment));
        manifest.write(&*self.disk, &self.fuse)?;
        let mut ledger = self.ledger.lock();
        (ledger.sealed, ledger.oldest_number) = (manifest.sealed.clone(), manifest.oldest_number);
        ledger.replay_bytes = ledger.current.end;
        drop(ledger);

        self.remove_segments_before(
            manifest.sealed.first().map_or(manifest.next_segment, |first| first.number),
        )?;
        Ok(retention)
    }

    /// With no room for a new manifest, frees all that recovery from the old one can do without.
    fn make_room(&self, unwritten: &Manifest, segments: &[Segment], pins: &Pins) -> Result<()> {
        let stored = manifest::read_ledger(&self.disk.read(MANIFEST)?)?;
        let first_kept = if self.missing_space_bytes() > 0 { stored.current.number } else { 0 };
        self.remove_segments_before(first_kept)?;
        let locations = stored.queues.values().flat_map(Queue::all_blocks).map(|block| block.location());
        let mut kept_whole = staged_files(segments.iter().filter(|segment| segment.number >= first_kept));
        kept_whole.extend(locations.filter_map(|location| Some(location.pieces().first()?.file)));
        let live_bytes = live_bytes(unwritten);
        self.contents
            .sweep(Sweep { pins, live_bytes, kept_whole, replay_bytes: 0, oldest_number: 0 })
            .map(drop)
    }

    /// Describes the store as of one moment between commits.
    fn cut(&self) -> (Manifest, Pins, Position) {
        let ledger = &mut *self.ledger.lock();
        ledger.seal();
        self.segment.store(ledger.current.number, Relaxed);
        self.contents.released_bytes.store(0, Relaxed);
        ledger.states.retain(|_, state| !state.is_empty());
        // Empty queues are kept: if this checkpoint fails, a replay must number their next entries alike.
        let queues = ledger.queues.iter_mut().map(|(name, queue)| {
            queue.spill();
            let leased =
                queue.leases.values().flat_map(|lease| block::cut(lease.iter().cloned())).map(Arc::new);
            let blocks = queue.all_blocks().cloned().chain(leased).collect();
            StoredQueue { name: *name, next_sequence: queue.next_sequence, blocks }
        });
        let manifest = Manifest {
            queues: queues.collect(),
            next_segment: ledger.current.number,
            stamp: self.stamp(ledger),
            oldest_number: ledger.oldest_number,
            sealed: ledger.sealed.clone(),
            states: ledger.states.iter().map(|(name, state)| (*name, state.clone())).collect(),
        };
        (manifest, self.contents.pins(), self.journal.position())
    }

    /// On a disk that is nearly full, queued data comes before history.
    fn affordable_retention(&self, sealed: &[Segment]) -> Retention {
        let retention = self.options.retention;
        match self.missing_space_bytes() {
            0 => retention,
            missing => {
                let kept = sealed.iter().map(Segment::bytes).sum::<u64>().saturating_sub(missing) / 2;
                Retention {
                    size_bytes: if kept < missing { 0 } else { kept.min(retention.size_bytes) },
                    ..retention
                }
            }
        }
    }

    /// Gives back the space that a newly sealed segment had reserved.
    fn trim_segment(&self, segment: &Segment) {
        if !segment.spans.is_empty() {
            let _ = self.disk.open(&segment_name(segment.number)).and_then(|file| file.truncate(segment.end));
        }
    }

    /// Writes a sealed segment's index, which a search can do without.
    fn index_segment(&self, segment: &mut Segment) {
        let spans = std::mem::take(&mut segment.spans);
        if !spans.is_empty() {
            let index = self.disk.create(&disk::numbered(segment.number, INDEX));
            let _ = index.and_then(|file| file.write_at(&seal(&encode_spans(&spans)), 0));
        }
    }

    fn remove_segments_before(&self, first_kept: u64) -> Result<()> {
        let names = self.disk.list()?;
        for extension in [frame::EXTENSION, INDEX] {
            for number in disk::numbers(&names, extension).into_iter().filter(|number| *number < first_kept) {
                self.disk.remove(&disk::numbered(number, extension))?;
            }
        }
        Ok(())
    }

    fn free_content(&self, manifest: &Manifest, pins: &Pins, retention: Retention) -> Result<()> {
        let mut wasteful = self.contents.sweep(Sweep {
            pins,
            live_bytes: live_bytes(manifest),
            kept_whole: staged_files(&manifest.sealed),
            replay_bytes: retention.replay_bytes(),
            oldest_number: manifest.oldest_number,
        })?;
        let mut live = Vec::new();
        for block in manifest.blocks() {
            // What a damaged block claims is unknown, so those files stay whole.
            if self.collect_pieces(block, &wasteful, &mut live).is_err() {
                wasteful.retain(|file| block.claims.iter().all(|claim| claim.0 != *file));
            }
        }
        live.retain(|piece| wasteful.contains(&piece.file));
        live.sort_unstable_by_key(|piece| (piece.file, piece.offset));
        live.dedup();
        live.chunk_by(|a, b| a.file == b.file)
            .try_for_each(|pieces| self.contents.compact(pieces[0].file, pieces))
    }

    fn collect_pieces(&self, block: &Block, files: &FxHashSet<u64>, pieces: &mut Vec<Piece>) -> Result<()> {
        let is_wanted = |piece: &&Piece| files.contains(&piece.file);
        pieces.extend(block.location().pieces().iter().filter(is_wanted));
        if block.claims.iter().any(|claim| files.contains(&claim.0)) {
            for entry in block.load(&self.contents)? {
                pieces.extend(entry.flowfile.content.pieces().iter().filter(is_wanted));
            }
        }
        Ok(())
    }
}

/// How much of each file is queued content or a queue's block.
fn live_bytes(manifest: &Manifest) -> FxHashMap<u64, u64> {
    let mut live_bytes = FxHashMap::default();
    for block in manifest.blocks() {
        let location = block.location();
        let own = location.pieces().iter().map(|piece| (piece.file, u64::from(piece.length)));
        own.chain(block.claims.iter().copied())
            .for_each(|(file, bytes)| *live_bytes.entry(file).or_default() += bytes);
    }
    live_bytes
}

fn staged_files<'a>(segments: impl IntoIterator<Item = &'a Segment>) -> FxHashSet<u64> {
    segments.into_iter().flat_map(|segment| segment.staged_files.iter().copied()).collect()
}

/// How many of the oldest segments are past the retention. The one that crosses the size limit stays.
fn expired_count(segments: &[Segment], retention: Retention) -> usize {
    let (oldest_us, mut newer_bytes) = (retention.oldest_us(now_us()), 0);
    let is_expired = |segment: &Segment| {
        let is_expired = newer_bytes >= retention.size_bytes || segment.last_time_us < oldest_us;
        newer_bytes += segment.bytes();
        is_expired
    };
    segments.iter().rposition(is_expired).map_or(0, |index| index + 1)
}
