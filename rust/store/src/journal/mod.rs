//! The journal: an append-only log with one record for each commit.
//!
//! Callers may rely on two things:
//! - Recovery yields a prefix of the commits, each one whole.
//! - Once `wait_durable(position)` returns, that prefix reaches `position`.
//!
//! `append` returns before the sync, so the next processor can start at once. That is safe because its own
//! commit lands later in the same log. Whoever needs a sync first does it, for everyone who is waiting.
//!
//! Content that comes and goes between two syncs need not be synced at all, provided that recovery finds
//! either all the records in between or none. [`Journal::spare`] sees to that.

pub mod frame;

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

pub use self::frame::Stamp;
use self::frame::{FRAME_BYTES, HEADER_BYTES, Header, Payload, SYNCED_MARK, seal_pair, segment_name};
use crate::content::{GrowingFile, sync_files};
use crate::disk::{Disk, File};
use crate::error::Fuse;
use crate::{Error, Result};

/// Space is reserved in steps that grow with the segment, so that a new store stays small.
const RESERVE_BYTES: Range<u64> = 64 << 10..4 << 20;
/// Ahead of writes this small the file is zeroed, which spares their syncs a metadata update.
const SMALL_WRITE_BYTES: usize = 32 << 10;
const ZEROED_BYTES: u64 = 512 << 10;
/// The background sync starts once this much is waiting, or the oldest of it has waited this long.
const FLUSH_BYTES: u64 = 2 << 20;
const FLUSH_DELAY: Duration = Duration::from_millis(20);
/// The background sync gives transient content this long to be finished with, for each of these amounts.
const TRANSIENT_DELAY: Duration = Duration::from_secs(2);
const TRANSIENT_BYTES: u64 = 256 << 20;
/// Recovery stops at a frame or a segment header unless this many of its first bytes are there.
const LEADING_BYTES: usize = 8;
/// Past this much unsynced data, committers wait for the disk.
const BACKLOG_BYTES: u64 = 6 << 20;
const BACKLOG_FILES: usize = 32;

/// A place in the journal: the bytes appended since the store was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(u64);

pub(crate) struct Journal {
    disk: Arc<dyn Disk>,
    fuse: Arc<Fuse>,
    tail: Mutex<Tail>,
    /// Used only by the thread whose turn it is to flush.
    writer: Mutex<Writer>,
    flushed: Condvar,
    appended: Condvar,
}

#[derive(Default)]
struct Tail {
    segment: Option<OpenSegment>,
    previous_end: u64,
    unwritten: Vec<Chunk>,
    /// Empty buffers for chunks. One is filled while another is flushed, and a new segment needs a third.
    recycled: Vec<Vec<u8>>,
    appended: u64,
    durable: u64,
    is_flushing: bool,
    /// What is waiting includes new data that may exist nowhere else.
    is_pressing: bool,
    is_closed: bool,
}

#[derive(Clone)]
struct OpenSegment {
    number: u64,
    file: Arc<dyn File>,
    salt: u64,
    end: u64,
    reserved: u64,
}

/// The bytes that go just before `segment.end`.
struct Chunk {
    segment: OpenSegment,
    bytes: Vec<u8>,
    /// The content that they name.
    files: Vec<Arc<GrowingFile>>,
    /// Its earlier records name content that was spared a sync, so they must not be found without the later ones.
    is_indivisible: bool,
}

#[derive(Default)]
struct Writer {
    zeroed: u64,
    synced_mark: Option<Arc<dyn File>>,
}

impl Journal {
    pub fn new(disk: Arc<dyn Disk>, fuse: Arc<Fuse>, previous_end: u64) -> Self {
        let tail = Tail { previous_end, ..Tail::default() }.into();
        Self { disk, fuse, tail, writer: Mutex::default(), flushed: Condvar::new(), appended: Condvar::new() }
    }

    /// Gives a record its place, in a new segment if `number` has changed. A failure leaves no trace.
    /// `content` is synced before the record is written.
    pub fn append(
        &self,
        number: u64,
        stamp: &Stamp,
        payload: &Payload<'_>,
        content: &[Arc<GrowingFile>],
    ) -> Result<(Position, Range<u64>)> {
        self.fuse.check()?;
        let tail = &mut *self.tail.lock();
        if tail.is_closed {
            return Err(Error::Closed);
        }
        if u32::try_from(payload.bytes.len()).is_err() {
            return Err(Error::Io(io::Error::other(
                "one commit holds more than 4 GB of attributes and state",
            )));
        }
        let mut segment = match &tail.segment {
            Some(segment) if segment.number == number => segment.clone(),
            _ => {
                let file = self.disk.create(&segment_name(number))?;
                OpenSegment { number, file, salt: crate::store::random(), end: 0, reserved: 0 }
            }
        };
        let start = segment.end.max(HEADER_BYTES as u64);
        let end = start + (FRAME_BYTES + payload.bytes.len()) as u64;
        segment.reserve(end)?;

        let open = tail.unwritten.pop_if(|chunk| chunk.segment.number == number);
        let (mut bytes, mut files, is_indivisible) = open.map_or_else(
            || (tail.recycled.pop().unwrap_or_default(), Vec::new(), false),
            |chunk| (chunk.bytes, chunk.files, chunk.is_indivisible),
        );
        for file in content {
            if !files.iter().any(|known| Arc::ptr_eq(known, file)) {
                files.push(file.clone());
            }
        }
        if segment.end == 0 {
            bytes.extend(Header { salt: segment.salt, previous_end: tail.previous_end }.encode());
        }
        bytes.extend(payload.frame(stamp, segment.salt, start));
        bytes.extend_from_slice(payload.bytes);
        (segment.end, tail.previous_end) = (end, end);
        tail.segment = Some(segment.clone());
        tail.unwritten.push(Chunk { segment, bytes, files, is_indivisible });

        let waiting = tail.appended - tail.durable;
        tail.appended += end - start;
        if waiting == 0 || waiting + end - start >= FLUSH_BYTES {
            self.appended.notify_one();
        }
        Ok((Position(tail.appended), start..end))
    }

    /// Gives up syncing the transient files that are dead as of the last record, and returns them.
    pub fn spare(&self, is_dead: impl Fn(u64) -> bool) -> Vec<Arc<GrowingFile>> {
        let mut tail = self.tail.lock();
        let Some(chunk) = tail.unwritten.last_mut() else { return Vec::new() };
        let dead: Vec<_> =
            chunk.files.extract_if(.., |file| file.is_transient() && is_dead(file.id())).collect();
        chunk.is_indivisible |= !dead.is_empty();
        dead
    }

    /// Keeps the background sync of what is waiting from being put off for transient content.
    pub fn hasten(&self) {
        let tail = &mut *self.tail.lock();
        tail.is_pressing = !tail.unwritten.is_empty();
    }

    pub fn position(&self) -> Position {
        Position(self.tail.lock().appended)
    }

    pub fn wait_durable(&self, position: Position) -> Result<()> {
        let mut tail = self.tail.lock();
        while tail.durable < position.0 {
            self.fuse.check()?;
            if tail.is_flushing { self.flushed.wait(&mut tail) } else { self.flush(&mut tail) }
        }
        Ok(())
    }

    /// Keeps a fast committer from running far ahead of a slow disk.
    pub fn keep_pace(&self) -> Result<()> {
        let tail = self.tail.lock();
        let is_crowded = tail.unwritten.iter().map(|chunk| chunk.files.len()).sum::<usize>() >= BACKLOG_FILES;
        let position = Position(tail.appended.saturating_sub(if is_crowded { 0 } else { BACKLOG_BYTES }));
        drop(tail);
        self.wait_durable(position)
    }

    /// Syncs what nobody is waiting for, until the journal closes or fails.
    pub fn flush_in_background(&self) {
        let mut tail = self.tail.lock();
        while !tail.is_closed && self.fuse.check().is_ok() {
            if tail.appended == tail.durable {
                self.appended.wait(&mut tail);
            } else if tail.is_flushing {
                // Not woken by that flush, so that a stream of waiting senders pays for no wake-ups.
                self.appended.wait_for(&mut tail, FLUSH_DELAY);
            } else {
                let (durable, began) = (tail.durable, Instant::now());
                while tail.durable == durable
                    && tail.appended - durable < FLUSH_BYTES
                    && !tail.is_closed
                    && began.elapsed() < tail.flush_delay()
                {
                    self.appended.wait_for(&mut tail, FLUSH_DELAY);
                }
                if tail.durable == durable && !tail.is_flushing {
                    self.flush(&mut tail);
                }
            }
        }
    }

    /// Refuses further records, and syncs those that it has.
    pub fn close(&self) -> Result<()> {
        self.tail.lock().is_closed = true;
        self.appended.notify_all();
        let synced = self.wait_durable(self.position());
        self.tail.lock().segment = None;
        self.writer.lock().synced_mark = None;
        synced
    }

    fn flush(&self, tail: &mut MutexGuard<'_, Tail>) {
        let (chunks, target) = (std::mem::take(&mut tail.unwritten), tail.appended);
        (tail.is_flushing, tail.is_pressing) = (true, false);
        let outcome = MutexGuard::unlocked(tail, || {
            let mut writer = self.writer.lock();
            self.fuse.check()?;
            let mut write = || chunks.iter().try_for_each(|chunk| writer.write(&*self.disk, chunk));
            self.fuse.without_panic(|| self.fuse.guard(write()))
        });
        tail.is_flushing = false;
        if outcome.is_ok() {
            tail.durable = target;
        }
        for Chunk { mut bytes, .. } in chunks {
            // One that a huge record has stretched is not worth its memory.
            if bytes.capacity() as u64 <= 2 * BACKLOG_BYTES {
                bytes.clear();
                tail.recycled.push(bytes);
            }
        }
        self.flushed.notify_all();
    }
}

impl Tail {
    fn flush_delay(&self) -> Duration {
        let files = self.unwritten.iter().flat_map(|chunk| &chunk.files);
        match files.map(|file| file.transient_bytes()).max() {
            Some(bytes @ 1..) if !self.is_pressing => {
                TRANSIENT_DELAY * bytes.div_ceil(TRANSIENT_BYTES) as u32
            }
            _ => FLUSH_DELAY,
        }
    }
}

impl OpenSegment {
    fn reserve(&mut self, end: u64) -> io::Result<()> {
        if end > self.reserved {
            let reserve = |end: u64| self.file.reserve(self.reserved, end - self.reserved).map(|()| end);
            let ahead = self.reserved.clamp(RESERVE_BYTES.start, RESERVE_BYTES.end);
            self.reserved = reserve(end + ahead).or_else(|_| reserve(end))?;
        }
        Ok(())
    }
}

impl Writer {
    fn write(&mut self, disk: &dyn Disk, chunk: &Chunk) -> io::Result<()> {
        let Chunk { segment, bytes, files, is_indivisible } = chunk;
        sync_files(disk, files)?;
        let start = segment.end - bytes.len() as u64;
        let (last, first) = bytes.split_at(if *is_indivisible { LEADING_BYTES } else { bytes.len() });
        if !first.is_empty() {
            segment.file.write_at(first, start + last.len() as u64)?;
            segment.file.sync()?;
        }
        segment.file.write_at(last, start)?;
        if start == 0 {
            self.zeroed = 0;
        }
        if bytes.len() <= SMALL_WRITE_BYTES && segment.end > self.zeroed {
            self.zeroed = segment.reserved.min(segment.end + ZEROED_BYTES);
            let _only_for_speed =
                segment.file.write_at(&vec![0; (self.zeroed - segment.end) as usize], segment.end);
        }
        segment.file.sync()?;
        if bytes.len() > SMALL_WRITE_BYTES {
            segment.file.evict(segment.end);
        }
        if start == 0 {
            disk.sync_directory()?;
        }
        // The mark is never synced and may be missing. Any value that it ever had is a true lower bound.
        if self.synced_mark.is_none() {
            self.synced_mark = disk.open(SYNCED_MARK).or_else(|_| disk.create(SYNCED_MARK)).ok();
        }
        if let Some(mark) = &self.synced_mark {
            let _ = mark.write_at(&seal_pair([segment.number, segment.end]), 0);
        }
        Ok(())
    }
}
