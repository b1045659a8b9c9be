//! A file that is synced in the background while it is written, so that the sync that counts has little left to do.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;

use super::File;

const UNSYNCED_BYTES: usize = 4 << 20;

pub struct EagerFile {
    shared: Arc<Shared>,
    syncer: Mutex<Option<JoinHandle<()>>>,
}

struct Shared {
    file: Arc<dyn File>,
    unsynced_bytes: AtomicUsize,
    /// The system reports a failure to one sync only, so syncs take turns and the rest hear of it here.
    failure: Mutex<Option<io::Error>>,
}

impl Shared {
    fn sync(&self) {
        let mut failure = self.failure.lock();
        if failure.is_none() {
            self.unsynced_bytes.store(0, Relaxed);
            *failure = self.file.sync().err();
        }
    }

    fn check(&self) -> io::Result<()> {
        self.failure
            .lock()
            .as_ref()
            .map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }
}

impl EagerFile {
    pub fn new(file: Arc<dyn File>) -> Self {
        let shared = Shared { file, unsynced_bytes: 0.into(), failure: Mutex::default() };
        Self { shared: shared.into(), syncer: Mutex::default() }
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_lazily_at(bytes, offset)?;
        if self.shared.unsynced_bytes.fetch_add(bytes.len(), Relaxed) + bytes.len() >= UNSYNCED_BYTES
            && let Some(mut syncer) = self.syncer.try_lock()
            && syncer.as_ref().is_none_or(JoinHandle::is_finished)
        {
            let shared = self.shared.clone();
            *syncer = thread::Builder::new().name("headrace-eager".into()).spawn(move || shared.sync()).ok();
        }
        Ok(())
    }

    /// For bytes that may never need a sync.
    pub fn write_lazily_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.shared.file.write_at(bytes, offset)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.shared.sync();
        self.shared.check()
    }

    /// Waits for the background, and fails if any sync has. It must come before a sync through another handle.
    pub fn settle(&self) -> io::Result<()> {
        if let Some(syncer) = self.syncer.lock().take() {
            let _ = syncer.join();
        }
        self.shared.check()
    }
}

impl Drop for EagerFile {
    /// A removed file gives its space back only once nothing has it open.
    fn drop(&mut self) {
        let _nobody_needs_it = self.settle();
    }
}
