//! The operating system's files.

use std::fs;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Disk, File, FileSize, Space, if_present};

pub struct RealDisk {
    directory: PathBuf,
    writable: bool,
}

impl RealDisk {
    pub fn new(directory: &Path, writable: bool) -> io::Result<Self> {
        if writable {
            create_directories(directory)?;
        }
        // The program may change its working directory while the store is open.
        Ok(Self { directory: std::path::absolute(directory)?, writable })
    }
}

/// Like `create_dir_all`, and what it creates survives a power loss.
pub fn create_directories(directory: &Path) -> io::Result<()> {
    let directory = std::path::absolute(directory)?;
    let missing = directory.ancestors().take_while(|path| !path.is_dir()).count();
    fs::create_dir_all(&directory)?;
    directory.ancestors().skip(1).take(missing).try_for_each(sync_directory)
}

pub fn sync_directory(directory: &Path) -> io::Result<()> {
    fs::File::open(directory)?.sync_all()
}

impl Disk for RealDisk {
    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let path = self.directory.join(name);
        let create = || fs::File::create_new(&path);
        // Truncating instead would reach into any other link to the old file.
        Ok(Arc::new(create().or_else(|_| if_present(fs::remove_file(&path)).and_then(|_| create()))?))
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(fs::File::options().read(true).write(self.writable).open(self.directory.join(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.directory.join(from), self.directory.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        if_present(fs::remove_file(self.directory.join(name))).map(drop)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.directory)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn sync_directory(&self) -> io::Result<()> {
        sync_directory(&self.directory)
    }

    fn space(&self) -> io::Result<Space> {
        let space = rustix::fs::statvfs(&self.directory)?;
        // Some network and user-space file systems report no size at all.
        let bytes =
            |blocks: u64| if space.f_blocks == 0 { u64::MAX } else { blocks.saturating_mul(space.f_frsize) };
        Ok(Space { free_bytes: bytes(space.f_bavail), total_bytes: bytes(space.f_blocks) })
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.directory.join(name))
    }
}

impl File for fs::File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.read_exact_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn size(&self) -> io::Result<FileSize> {
        self.metadata()
            .map(|metadata| FileSize { length: metadata.len(), allocated: metadata.blocks() * 512 })
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }

    fn reserve(&self, offset: u64, length: u64) -> io::Result<()> {
        match rustix::fs::fallocate(self, rustix::fs::FallocateFlags::empty(), offset, length) {
            Err(rustix::io::Errno::OPNOTSUPP) => self.write_all_at(&vec![0; length as usize], offset),
            other => Ok(other?),
        }
    }

    #[cfg(target_os = "linux")]
    fn evict(&self, end: u64) {
        let _only_a_hint = rustix::fs::fadvise(self, 0, end.try_into().ok(), rustix::fs::Advice::DontNeed);
    }
}
