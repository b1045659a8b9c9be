//! Writes content where its size says it belongs: inline, in a shared file, or in a file of its own.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use headrace_model::{Content, Piece};
use parking_lot::Mutex;

use super::{Contents, GrowingFile, Holds, PIECE_BYTES};
use crate::Result;
use crate::disk::{Disk, File};
use crate::threads::on_two_threads;

const DEFERRED_SYNC_BYTES: u64 = 512 << 20;
const INLINE_BYTES: usize = 4 << 10;
const OWN_FILE_BYTES: usize = 1 << 20;
/// Smaller writes are gathered, to save system calls.
const DIRECT_WRITE_BYTES: usize = 32 << 10;
/// How many files one transaction keeps open.
const OPEN_FILES: usize = 64;

/// The files that one transaction has written to. They are kept from the sweep until it ends.
///
/// Unless it commits, those that only it wrote to are then removed. They may be what filled the disk, and
/// a checkpoint needs room.
pub struct Writes {
    contents: Arc<Contents>,
    files: Mutex<Files>,
    uncommitted_bytes: AtomicU64,
    may_hold_up_others: AtomicBool,
}

#[derive(Default)]
struct Files {
    pins: Vec<Arc<u64>>,
    uncommitted: Vec<u64>,
    unsynced: Vec<Arc<GrowingFile>>,
    open_count: usize,
    blocks: Option<Arc<GrowingFile>>,
}

impl Writes {
    pub(crate) fn new(contents: Arc<Contents>) -> Arc<Self> {
        Arc::new(Self {
            contents,
            files: Mutex::default(),
            uncommitted_bytes: 0.into(),
            may_hold_up_others: false.into(),
        })
    }

    /// Lets a file of any size be transient, for a batch job. Whoever then needs a sync waits for all of it.
    pub fn favour_throughput(&self) {
        self.may_hold_up_others.store(true, Relaxed);
    }

    fn may_defer(&self, size: u64) -> bool {
        size <= DEFERRED_SYNC_BYTES || self.may_hold_up_others.load(Relaxed)
    }

    pub fn uncommitted_bytes(&self) -> u64 {
        self.uncommitted_bytes.load(Relaxed)
    }

    /// Lets what has been written so far stay.
    pub(crate) fn keep(&self) {
        self.uncommitted_bytes.store(0, Relaxed);
        self.files.lock().uncommitted.clear();
    }

    /// Takes over the finished content of `other`, which then stays or goes with its own.
    pub fn adopt(&self, other: &Self) -> Result<()> {
        let Files { pins, uncommitted, unsynced, .. } = std::mem::take(&mut *other.files.lock());
        self.uncommitted_bytes.fetch_add(other.uncommitted_bytes.swap(0, Relaxed), Relaxed);
        let mut files = self.files.lock();
        files.pins.extend(pins);
        files.uncommitted.extend(uncommitted);
        drop(files);
        unsynced.iter().try_for_each(|file| self.will_sync(file))
    }

    fn create(&self, holds: Holds, files: &mut Files) -> Result<Arc<GrowingFile>> {
        let file = self.contents.create(holds)?;
        files.uncommitted.push(*file.id);
        Ok(file)
    }

    pub fn writer(self: &Arc<Self>) -> ContentWriter {
        ContentWriter { writes: self.clone(), buffer: Vec::new(), pieces: Vec::new(), own_file: None }
    }

    pub fn write(self: &Arc<Self>, bytes: &[u8]) -> Result<Content> {
        match bytes.len() {
            0 => Ok(Content::Empty),
            1..=INLINE_BYTES => Ok(Content::Inline(bytes.into())),
            _ => {
                let mut writer = self.writer();
                writer.write_all(bytes)?;
                writer.finish()
            }
        }
    }

    /// Copies the first `size` bytes of a file. `go_on` is asked now and then, and its error ends the copy.
    ///
    /// A copy that is too large to be kept for replay is transient: it goes to the disk only if a sync needs it.
    pub fn import(
        self: &Arc<Self>,
        source: &dyn File,
        size: u64,
        go_on: &(dyn Fn() -> io::Result<()> + Sync),
    ) -> Result<Content> {
        if size <= OWN_FILE_BYTES as u64 {
            let mut bytes = vec![0; size as usize];
            source.read_at(&mut bytes, 0)?;
            return self.write(&bytes);
        }
        let (target, next_offset) = (self.create(Holds::Content, &mut self.files.lock())?, AtomicU64::new(0));
        self.uncommitted_bytes.fetch_add(size, Relaxed);
        if size >= self.contents.replay_bytes && self.may_defer(size) {
            target.transient_bytes.store(size, Relaxed);
        }
        let copy = || {
            let (mut buffer, mut pieces) = (vec![0; PIECE_BYTES], Vec::new());
            while let offset = next_offset.fetch_add(PIECE_BYTES as u64, Relaxed)
                && offset < size
            {
                go_on()?;
                let bytes = &mut buffer[..PIECE_BYTES.min((size - offset) as usize)];
                source.read_at(bytes, offset)?;
                target.write_at(bytes, offset, &mut pieces)?;
            }
            Result::<_>::Ok(pieces)
        };
        // One thread reads and checksums while the other writes. More would only queue for the file's lock.
        let [mine, other] = on_two_threads(copy);
        let mut pieces = [mine?, other?].concat();
        pieces.sort_unstable_by_key(|piece| piece.offset);
        self.will_sync(&target)?;
        Ok(Content::Stored(pieces.into()))
    }

    /// A range of content, which shares the stored bytes unless it is small enough to inline.
    /// `bytes` are those that the range holds, which the caller has at hand from finding it.
    pub fn slice(self: &Arc<Self>, content: &Content, start: u64, bytes: &[u8]) -> Result<Content> {
        if Self::inlines(bytes.len() as u64) {
            return self.write(bytes);
        }
        let mut pieces = Vec::new();
        Self::share(content.pieces(), start, bytes, &mut pieces);
        Ok(Content::Stored(pieces.into()))
    }

    /// Whether content of this size travels with its FlowFile.
    pub fn inlines(size: u64) -> bool {
        size <= INLINE_BYTES as u64
    }

    /// A step of [`Writes::slice`], for a slice of several ranges or one too large to have at hand.
    pub fn share(stored: &[Piece], mut start: u64, mut bytes: &[u8], pieces: &mut Vec<Piece>) {
        for piece in stored {
            if bytes.is_empty() {
                break;
            }
            let inside = u64::from(piece.length).saturating_sub(start).min(bytes.len() as u64);
            if inside > 0 {
                let (part, rest) = bytes.split_at(inside as usize);
                let (offset, checksum) = (piece.offset + start, crc32fast::hash(part));
                pieces.push(Piece { file: piece.file, offset, length: inside as u32, checksum });
                bytes = rest;
            }
            start = start.saturating_sub(piece.length.into());
        }
    }

    /// Stores an encoded block. Blocks live and die together, so they share a file apart from content.
    pub(crate) fn write_block(&self, bytes: &[u8]) -> Result<Content> {
        let mut files = self.files.lock();
        let file = files.blocks.clone().map_or_else(|| self.create(Holds::Blocks, &mut files), Ok)?;
        files.blocks = Some(file.clone());
        drop(files);
        let mut pieces = Vec::new();
        self.append(&file, bytes, &mut pieces)?;
        self.will_sync(&file)?;
        Ok(Content::Stored(pieces.into()))
    }

    /// For a transaction with too few blocks to be worth a file.
    pub(crate) fn write_shared_block(&self, bytes: &[u8]) -> Result<Content> {
        let mut pieces = Vec::new();
        self.append_shared(Holds::Blocks, bytes, &mut pieces)?;
        Ok(Content::Stored(pieces.into()))
    }

    fn append_shared(&self, holds: Holds, bytes: &[u8], pieces: &mut Vec<Piece>) -> Result<()> {
        let file = self.contents.shared_file(holds)?;
        // It may be this file that cannot grow, and not the disk.
        self.append(&file, bytes, pieces).inspect_err(|_| self.contents.retire_shared_files())?;
        self.will_sync(&file)
    }

    fn append(&self, file: &GrowingFile, bytes: &[u8], pieces: &mut Vec<Piece>) -> Result<()> {
        self.uncommitted_bytes.fetch_add(bytes.len() as u64, Relaxed);
        file.append(bytes, pieces)
    }

    fn will_sync(&self, file: &Arc<GrowingFile>) -> Result<()> {
        let mut files = self.files.lock();
        if !files.unsynced.iter().any(|known| Arc::ptr_eq(known, file)) {
            files.pins.push(file.id.clone());
            files.unsynced.push(file.clone());
        }
        let is_crowded = files.unsynced.len() >= OPEN_FILES;
        drop(files);
        if is_crowded { self.sync() } else { Ok(()) }
    }

    fn open_own_file(&self) -> Result<Option<Arc<GrowingFile>>> {
        let mut files = self.files.lock();
        if files.open_count >= OPEN_FILES {
            return Ok(None);
        }
        let file = self.create(Holds::Content, &mut files)?;
        files.open_count += 1;
        Ok(Some(file))
    }

    /// Makes all finished content durable. It must come before any record that names that content.
    pub(crate) fn sync(&self) -> Result<()> {
        let unsynced = std::mem::take(&mut self.files.lock().unsynced);
        self.contents.fuse.guard(sync_files(&*self.contents.disk, &unsynced))
    }

    /// The files that the journal must sync ahead of the record, so that the next processor need not wait.
    /// A great deal of content is synced here and now, or it would hold up every other commit.
    pub(crate) fn leave_to_journal(&self) -> Result<Vec<Arc<GrowingFile>>> {
        if !self.may_defer(self.uncommitted_bytes()) {
            self.sync()?;
        }
        Ok(std::mem::take(&mut self.files.lock().unsynced))
    }
}

pub(crate) fn sync_files(disk: &dyn Disk, files: &[Arc<GrowingFile>]) -> io::Result<()> {
    files.iter().try_for_each(|file| file.file.sync())?;
    if files.iter().any(|file| !file.is_linked_durably.load(Relaxed)) {
        disk.sync_directory()?;
        files.iter().for_each(|file| file.is_linked_durably.store(true, Relaxed));
    }
    Ok(())
}

impl Drop for Writes {
    fn drop(&mut self) {
        for id in &self.files.get_mut().uncommitted {
            // A later sweep takes what cannot be removed now.
            let _ = self.contents.remove(*id);
        }
    }
}

/// Buffers up to 1 MiB. `flush` moves the buffer to disk and frees it.
pub struct ContentWriter {
    writes: Arc<Writes>,
    buffer: Vec<u8>,
    pieces: Vec<Piece>,
    own_file: Option<Arc<GrowingFile>>,
}

impl ContentWriter {
    pub fn finish(mut self) -> Result<Content> {
        if self.pieces.is_empty() && self.buffer.len() <= INLINE_BYTES {
            return self.writes.write(&self.buffer);
        }
        self.flush()?;
        if let Some(file) = &self.own_file {
            self.writes.will_sync(file)?;
        }
        Ok(Content::Stored(std::mem::take(&mut self.pieces).into()))
    }

    /// Writes the buffer and then `bytes`.
    fn write_through(&mut self, bytes: &[u8]) -> Result<()> {
        for bytes in [&self.buffer[..], bytes].into_iter().filter(|bytes| !bytes.is_empty()) {
            if let Some(file) = &self.own_file {
                self.writes.append(file, bytes, &mut self.pieces)?;
            } else {
                self.writes.append_shared(Holds::Content, bytes, &mut self.pieces)?;
            }
        }
        self.buffer.clear();
        Ok(())
    }
}

impl Write for ContentWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let total = self.buffer.len() + bytes.len();
        if self.own_file.is_some() && (bytes.len() >= DIRECT_WRITE_BYTES || total > PIECE_BYTES) {
            self.write_through(bytes)?;
        } else if total > OWN_FILE_BYTES {
            self.own_file = self.writes.open_own_file()?;
            self.write_through(bytes)?;
            self.buffer = Vec::new();
        } else {
            self.buffer.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_through(&[])?;
        self.buffer = Vec::new();
        Ok(())
    }
}

impl Drop for ContentWriter {
    fn drop(&mut self) {
        if self.own_file.is_some() {
            self.writes.files.lock().open_count -= 1;
        }
    }
}
