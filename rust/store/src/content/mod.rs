//! Content files: append-only, and read in checksummed pieces so that wrong bytes are never delivered.
//!
//! Nothing counts references. Each checkpoint works out what is live and sweeps the rest; a file that a
//! transaction is still writing is pinned against that.

mod reader;
mod sweep;
mod writer;

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use headrace_model::{Content, Piece};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

pub use self::reader::ContentReader;
pub(crate) use self::sweep::{Pins, Sweep};
pub(crate) use self::writer::sync_files;
pub use self::writer::{ContentWriter, Writes};
use crate::bytes::VERIFIES_CHECKSUMS;
use crate::disk::{self, Disk, EagerFile, File};
use crate::error::Fuse;
use crate::threads::on_two_threads;
use crate::{Error, Result};

pub(crate) const PIECE_BYTES: usize = 256 << 10;
const SHARED_FILE_BYTES: u64 = 16 << 20;
const OPEN_READERS: usize = 64;

/// What a file holds. It is the lowest bit of the file's id.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Holds {
    Content = 0,
    Blocks = 1,
}

const EXTENSIONS: [&str; 2] = ["content", "blocks"];

pub(crate) fn file_name(id: u64) -> String {
    disk::numbered(id, EXTENSIONS[id as usize % 2])
}

/// The ids of the content and block files in a listing, ascending.
pub(crate) fn file_ids(names: &[String]) -> Vec<u64> {
    let mut ids = EXTENSIONS.map(|extension| disk::numbers(names, extension)).concat();
    ids.sort_unstable();
    ids
}

pub struct Contents {
    disk: Arc<dyn Disk>,
    fuse: Arc<Fuse>,
    /// Numbers files and FlowFiles alike, so that one counter in the journal keeps both from repeating.
    pub(crate) next_number: AtomicU64,
    /// Grows when stored bytes may have become garbage.
    pub(crate) released_bytes: AtomicU64,
    /// How much finished content is kept for replay.
    replay_bytes: u64,
    pins: Mutex<Vec<Weak<u64>>>,
    /// By what they hold.
    shared: Mutex<[Option<Arc<GrowingFile>>; 2]>,
    readers: Mutex<FxHashMap<u64, Arc<dyn File>>>,
    /// The process that may make and remove files, until the store closes.
    owner: RwLock<Option<u32>>,
}

/// A file that is being appended to. Its id is pinned for as long as anyone holds it.
pub(crate) struct GrowingFile {
    id: Arc<u64>,
    file: EagerFile,
    end: AtomicU64,
    is_linked_durably: AtomicBool,
    /// Its size, if it is likely to be finished with before anyone needs a sync, and then need never reach the disk.
    transient_bytes: AtomicU64,
}

impl GrowingFile {
    pub fn id(&self) -> u64 {
        *self.id
    }

    pub fn is_transient(&self) -> bool {
        self.transient_bytes() > 0
    }

    pub fn transient_bytes(&self) -> u64 {
        self.transient_bytes.load(Relaxed)
    }

    pub fn append(&self, bytes: &[u8], pieces: &mut Vec<Piece>) -> Result<()> {
        self.write_at(bytes, self.end.fetch_add(bytes.len() as u64, Relaxed), pieces)
    }

    fn write_at(&self, bytes: &[u8], start: u64, pieces: &mut Vec<Piece>) -> Result<()> {
        let write = if self.is_transient() { EagerFile::write_lazily_at } else { EagerFile::write_at };
        write(&self.file, bytes, start)?;
        let (mut rest, mut offset) = (bytes, start);
        while !rest.is_empty() {
            let continues = |piece: &mut Piece| {
                (piece.file, piece.offset + u64::from(piece.length)) == (*self.id, offset)
                    && (piece.length as usize) < PIECE_BYTES
            };
            let mut piece =
                pieces.pop_if(continues).unwrap_or(Piece { file: *self.id, offset, length: 0, checksum: 0 });
            let (part, after) = rest.split_at(rest.len().min(PIECE_BYTES - piece.length as usize));
            let mut checksum = crc32fast::Hasher::new_with_initial(piece.checksum);
            checksum.update(part);
            (piece.length, piece.checksum) = (piece.length + part.len() as u32, checksum.finalize());
            pieces.push(piece);
            (rest, offset) = (after, offset + part.len() as u64);
        }
        Ok(())
    }
}

impl Contents {
    pub(crate) fn new(disk: Arc<dyn Disk>, fuse: Arc<Fuse>, replay_bytes: u64) -> Self {
        let (next_number, released_bytes, pins, shared, readers) = Default::default();
        let owner = Some(std::process::id()).into();
        Self { disk, fuse, next_number, released_bytes, replay_bytes, pins, shared, readers, owner }
    }

    /// A forked child, or a session that outlived the store, would hit the files of whoever owns them now.
    fn as_owner<T>(&self, change: impl FnOnce() -> io::Result<T>) -> Result<T> {
        let owner = self.owner.read();
        if *owner == Some(std::process::id()) { Ok(change()?) } else { Err(Error::Closed) }
    }

    fn create(&self, holds: Holds) -> Result<Arc<GrowingFile>> {
        let id = {
            let mut pins = self.pins.lock();
            let id = Arc::new(self.next_number.fetch_add(1, Relaxed) * 2 + holds as u64);
            pins.push(Arc::downgrade(&id));
            id
        };
        let file = EagerFile::new(self.as_owner(|| self.disk.create(&file_name(*id)))?);
        let (end, is_linked_durably, transient_bytes) = Default::default();
        Ok(Arc::new(GrowingFile { id, file, end, is_linked_durably, transient_bytes }))
    }

    /// The file that takes what is too small for a file of its own.
    fn shared_file(&self, holds: Holds) -> Result<Arc<GrowingFile>> {
        let shared = &mut self.shared.lock()[holds as usize];
        match &*shared {
            Some(file) if file.end.load(Relaxed) < SHARED_FILE_BYTES => Ok(file.clone()),
            _ => Ok(shared.insert(self.create(holds)?).clone()),
        }
    }

    fn open(&self, id: u64) -> io::Result<Arc<dyn File>> {
        let mut readers = self.readers.lock();
        if let Some(file) = readers.get(&id) {
            return Ok(file.clone());
        }
        if readers.len() >= OPEN_READERS {
            readers.clear();
        }
        let file = self.disk.open(&file_name(id))?;
        readers.insert(id, file.clone());
        Ok(file)
    }

    fn remove(&self, id: u64) -> Result<()> {
        self.as_owner(|| self.disk.remove(&file_name(id)))?;
        let _closed_outside_the_lock = self.readers.lock().remove(&id);
        Ok(())
    }

    /// Removes files that were never synced. Their pages are freed at the last close, which nobody waits for.
    pub(crate) fn discard(&self, files: Vec<Arc<GrowingFile>>) {
        for file in files {
            // A later sweep takes what cannot be removed now.
            let _ = self.remove(file.id());
            let _ = std::thread::Builder::new().name("headrace-free".into()).spawn(move || drop(file));
        }
    }

    /// Fills a buffer of the piece's length, and checks it.
    pub fn read_piece(&self, piece: &Piece, buffer: &mut [u8]) -> Result<()> {
        let damaged =
            |how| Error::Damaged(format!("{} {how} at byte {}", file_name(piece.file), piece.offset));
        match self.open(piece.file).and_then(|file| file.read_at(buffer, piece.offset)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Error::ContentGone),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(damaged("is shorter than recorded"))
            }
            Err(error) => Err(error.into()),
            Ok(()) if VERIFIES_CHECKSUMS && crc32fast::hash(buffer) != piece.checksum => {
                Err(damaged("fails its checksum"))
            }
            Ok(()) => Ok(()),
        }
    }

    /// Fills a buffer of the content's size.
    pub fn read_into(&self, content: &Content, mut buffer: &mut [u8]) -> Result<()> {
        if let Content::Inline(bytes) = content {
            buffer.copy_from_slice(bytes);
        }
        for piece in content.pieces() {
            let (part, rest) = buffer.split_at_mut(piece.length as usize);
            self.read_piece(piece, part)?;
            buffer = rest;
        }
        Ok(())
    }

    pub fn read(&self, content: &Content) -> Result<Vec<u8>> {
        let mut bytes = vec![0; content.size() as usize];
        self.read_into(content, &mut bytes)?;
        Ok(bytes)
    }

    /// Checks all of some large content. `go_on` is asked now and then, and its error ends the check.
    pub fn verify(&self, content: &Content, go_on: &(dyn Fn() -> io::Result<()> + Sync)) -> Result<()> {
        let next = AtomicU64::new(0);
        let check = || {
            let mut buffer = vec![0; PIECE_BYTES];
            while let Some(piece) = content.pieces().get(next.fetch_add(1, Relaxed) as usize) {
                go_on()?;
                self.read_piece(piece, &mut buffer[..piece.length as usize])?;
            }
            Ok(())
        };
        on_two_threads(check).into_iter().collect()
    }

    /// Whether content that may have left the flow can still be read.
    pub fn is_available(&self, content: &Content) -> bool {
        content.pieces().chunk_by(|a, b| a.file == b.file).all(|pieces| {
            let Ok(size) = self.open(pieces[0].file).and_then(|file| file.size()) else { return false };
            let is_intact =
                |piece: &Piece| self.read_piece(piece, &mut vec![0; piece.length as usize]).is_ok();
            let end = pieces.iter().map(|piece| piece.offset + u64::from(piece.length)).max().unwrap_or(0);
            (size.allocated >= size.length && size.length >= end) || pieces.iter().all(is_intact)
        })
    }

    /// The id and path of the file that holds exactly this content and will not grow.
    pub(crate) fn own_file(&self, content: &Content) -> Option<(u64, PathBuf)> {
        let id = content.pieces().first()?.file;
        let next = |end, piece: &Piece| {
            ((piece.file, piece.offset) == (id, end)).then_some(end + u64::from(piece.length))
        };
        let end = content.pieces().iter().try_fold(0, next)?;
        let is_whole =
            !self.pins().holds(id) && self.open(id).and_then(|file| file.size()).ok()?.length == end;
        is_whole.then_some((id, self.disk.path(&file_name(id))?))
    }

    /// Forgets the file of content that has left the flow, without waiting for a sweep.
    pub fn give_away(&self, content: &Content) -> Result<()> {
        content.pieces().first().map_or(Ok(()), |piece| self.remove(piece.file))
    }

    /// Has later writes start new shared files, since one that is growing cannot be swept.
    pub(crate) fn retire_shared_files(&self) {
        *self.shared.lock() = Default::default();
    }

    /// Lets go of every open file. Content can still be read afterwards.
    pub(crate) fn close(&self) {
        self.owner.write().take();
        self.retire_shared_files();
        self.readers.lock().clear();
    }
}
