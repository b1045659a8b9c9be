//! A disk that fails on demand, and knows what a power loss would leave.
//!
//! The fault model: of all that was not synced, each page, each file's length and each directory entry
//! may or may not have reached the disk, independently and in any order. A page may also be torn.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::memory::Pages;
use super::{Disk, File, FileSize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing more is written.
    Halt,
    /// Nothing more can be allocated.
    Full,
    /// One sync fails. Later ones claim to work.
    FailedSync,
    /// One operation panics, as a bug in the store would.
    Panic,
}

#[derive(Default)]
struct Faults {
    writes: u64,
    planned: Option<(u64, Fault)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Allocate,
    Overwrite,
    Sync,
}

impl Faults {
    fn admit(&mut self, access: Access) -> io::Result<()> {
        self.writes += 1;
        match self.planned.filter(|(after, _)| self.writes > *after) {
            Some((_, Fault::Halt)) => Err(io::Error::other("the machine has halted")),
            Some((_, Fault::Full)) if access == Access::Allocate => Err(io::ErrorKind::StorageFull.into()),
            Some((_, Fault::FailedSync)) if access == Access::Sync => {
                self.planned = None;
                Err(io::Error::other("the sync failed"))
            }
            Some((_, Fault::Panic)) => {
                self.planned = None;
                panic!("as planned")
            }
            _ => Ok(()),
        }
    }
}

struct SimulatedFile {
    faults: Arc<Mutex<Faults>>,
    visible: RwLock<Pages>,
    synced: Mutex<Pages>,
}

type Directory = BTreeMap<String, Arc<SimulatedFile>>;

#[derive(Default)]
pub struct SimulatedDisk {
    faults: Arc<Mutex<Faults>>,
    visible: Mutex<Directory>,
    synced: Mutex<Directory>,
}

impl SimulatedDisk {
    /// How many operations have tried to change the disk.
    pub fn writes(&self) -> u64 {
        self.faults.lock().writes
    }

    /// Lets this many more operations through, and then has the fault.
    pub fn fail_after(&self, writes: u64, fault: Fault) {
        let mut faults = self.faults.lock();
        faults.planned = Some((faults.writes + writes, fault));
    }

    /// Ends the fault and keeps what is unsynced, as a restart of the process alone does.
    pub fn mend(&self) {
        self.faults.lock().planned = None;
    }

    /// What a machine might find after losing power now. Seed 0 loses all that is unsynced.
    pub fn after_power_loss(&self, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (visible, synced) = (self.visible.lock(), self.synced.lock());
        let survivor = Self::default();
        for name in visible.keys().chain(synced.keys()).collect::<BTreeSet<_>>() {
            let Some(file) = (if seed != 0 && random.bool() { &visible } else { &synced }).get(name) else {
                continue;
            };
            let (newer, mut pages) = (file.visible.read(), file.synced.lock().clone());
            for (number, page) in newer.pages.iter().filter(|_| seed != 0) {
                let reached = [0, page.len(), page.len(), random.usize(..page.len())][random.usize(..4)];
                let target = pages.pages.entry(*number).or_insert_with(|| Arc::new([0; _]));
                Arc::make_mut(target)[..reached].copy_from_slice(&page[..reached]);
            }
            if seed != 0 && random.bool() {
                pages.length = newer.length;
            }
            survivor.visible.lock().insert(name.clone(), survivor.file_of(pages));
        }
        survivor.synced.lock().clone_from(&survivor.visible.lock());
        survivor
    }

    fn file_of(&self, pages: Pages) -> Arc<SimulatedFile> {
        Arc::new(SimulatedFile {
            faults: self.faults.clone(),
            visible: pages.clone().into(),
            synced: pages.into(),
        })
    }
}

impl Disk for SimulatedDisk {
    fn create(&self, name: &str) -> io::Result<Arc<dyn File>> {
        self.faults.lock().admit(Access::Allocate)?;
        let file = self.file_of(Pages::default());
        self.visible.lock().insert(name.into(), file.clone());
        Ok(file)
    }

    fn open(&self, name: &str) -> io::Result<Arc<dyn File>> {
        Ok(self.visible.lock().get(name).ok_or(io::ErrorKind::NotFound)?.clone())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.faults.lock().admit(Access::Overwrite)?;
        let mut files = self.visible.lock();
        let file = files.remove(from).ok_or(io::ErrorKind::NotFound)?;
        files.insert(to.into(), file);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.faults.lock().admit(Access::Overwrite)?;
        self.visible.lock().remove(name);
        Ok(())
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.visible.lock().keys().cloned().collect())
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.faults.lock().admit(Access::Sync)?;
        let visible = self.visible.lock();
        self.synced.lock().clone_from(&visible);
        Ok(())
    }
}

impl File for SimulatedFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.visible.read_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let grows = offset + bytes.len() as u64 > self.visible.read().length;
        self.faults.lock().admit(if grows { Access::Allocate } else { Access::Overwrite })?;
        self.visible.write_at(bytes, offset)
    }

    fn size(&self) -> io::Result<FileSize> {
        self.visible.size()
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.faults.lock().admit(Access::Overwrite)?;
        self.visible.truncate(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.faults.lock().admit(Access::Sync)?;
        let visible = self.visible.read();
        self.synced.lock().clone_from(&visible);
        Ok(())
    }

    fn reserve(&self, offset: u64, length: u64) -> io::Result<()> {
        self.faults.lock().admit(Access::Allocate)?;
        let mut file = self.visible.write();
        file.length = file.length.max(offset + length);
        Ok(())
    }
}
