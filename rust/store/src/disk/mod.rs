//! All file access of the store: one flat directory, real or in memory.

mod eager;
mod lock;
mod memory;
mod real;
#[cfg(feature = "simulation")]
mod simulated;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

pub use eager::EagerFile;
pub use lock::DirectoryLock;
pub use memory::MemoryDisk;
pub use real::{RealDisk, create_directories, sync_directory};
#[cfg(feature = "simulation")]
pub use simulated::{Fault, SimulatedDisk};

use crate::bytes::LARGEST_AMOUNT;

/// Creations, renames and removals are durable only after [`Disk::sync_directory`].
pub trait Disk: Send + Sync {
    /// Makes an empty file, in place of any that has the name.
    fn create(&self, name: &str) -> io::Result<Arc<dyn File>>;
    fn open(&self, name: &str) -> io::Result<Arc<dyn File>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn list(&self) -> io::Result<Vec<String>>;
    fn sync_directory(&self) -> io::Result<()>;

    fn space(&self) -> io::Result<Space> {
        Ok(Space { free_bytes: u64::MAX, total_bytes: u64::MAX })
    }

    /// Where the file is, if other programs can reach it.
    fn path(&self, _name: &str) -> Option<PathBuf> {
        None
    }

    fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let file = self.open(name)?;
        let mut bytes = vec![0; file.size()?.length as usize];
        file.read_at(&mut bytes, 0)?;
        Ok(bytes)
    }
}

/// Writes are durable only after [`File::sync`].
pub trait File: Send + Sync {
    /// Fills the whole buffer, or fails.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn size(&self) -> io::Result<FileSize>;
    fn truncate(&self, length: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;

    /// Makes sure that writing this range will not run out of space.
    fn reserve(&self, _offset: u64, _length: u64) -> io::Result<()> {
        Ok(())
    }

    /// A hint that all before `end` is synced and seldom read, so that its memory can serve the next write.
    fn evict(&self, _end: u64) {}
}

#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub free_bytes: u64,
    pub total_bytes: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct FileSize {
    pub length: u64,
    /// Less than the length if the file has holes.
    pub allocated: u64,
}

pub(crate) fn numbered(number: u64, extension: &str) -> String {
    format!("{number:012}.{extension}")
}

/// The numbers of the files in a listing that have this extension, ascending.
pub(crate) fn numbers(names: &[String], extension: &str) -> Vec<u64> {
    let number = |name: &String| name.strip_suffix(extension)?.strip_suffix('.')?.parse().ok();
    let mut numbers: Vec<u64> =
        names.iter().filter_map(number).filter(|number| *number <= LARGEST_AMOUNT).collect();
    numbers.sort_unstable();
    numbers
}

/// Turns "no such file" into `None`.
pub(crate) fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
