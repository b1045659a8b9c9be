//! When to checkpoint, and the threads that do what no caller is waiting for.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use crate::ledger::Ledger;
use crate::store::now_us;
use crate::{Error, Result, Store};

/// Sources pause when less than this is free, or an eighth of a small disk, so that queues can still drain.
const RESERVE_BYTES: u64 = 128 << 20;
/// Bounds the replay at opening.
const SEGMENT_BYTES: std::ops::Range<u64> = 64 << 10..32 << 20;
/// Ranked entries are looked up at random, which blocks on disk serve badly, so more of them stay in memory.
const RANKED_MEMORY_FACTOR: usize = 3;
const GARBAGE_DELAY: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Urgency {
    None,
    /// Only space is to be gained. Removing large files holds up the disk, so that is done a few at a time.
    Soon,
    Due,
    /// The background thread is falling behind, so committers must wait for a checkpoint.
    Overdue,
}

pub(crate) fn reserve_bytes(total_bytes: u64) -> u64 {
    RESERVE_BYTES.min(total_bytes / 8)
}

impl Store {
    /// Starts syncing, checkpointing and reading ahead. Without this, callers do each when they must.
    pub fn start_housekeeping(self: &Arc<Self>) -> Result<()> {
        let start = |name: &str, work: fn(&Self)| {
            let store = self.clone();
            thread::Builder::new().name(name.into()).spawn(move || work(&store)).map(drop)
        };
        start("headrace-sync", |store| store.journal.flush_in_background())?;
        start("headrace-tidy", Self::keep_house)?;
        Ok(start("headrace-ahead", |store| store.read_ahead.work(&store.contents))?)
    }

    pub fn checkpoint(&self) -> Result<()> {
        self.checkpoint_if(|_| true)
    }

    pub(crate) fn checkpoint_if(&self, is_wanted: impl FnOnce(&Ledger) -> bool) -> Result<()> {
        let _only_one = self.checkpointing.lock();
        self.check_open()?;
        let is_wanted = is_wanted(&self.ledger.lock());
        if is_wanted { self.fuse.without_panic(|| self.write_checkpoint()) } else { Ok(()) }
    }

    /// Fails if new data would eat into the reserve, after freeing what can be freed.
    pub fn admit_new_data(&self) -> Result<()> {
        self.check_space().or_else(|_| {
            let is_worth_it =
                |ledger: &Ledger| ledger.replay_bytes > 0 || !ledger.sealed.is_empty() || self.has_garbage();
            match self.checkpoint_if(is_worth_it) {
                // One that found no room to finish may still have made some.
                Ok(()) | Err(Error::Full(_)) => self.check_space(),
                Err(error) => Err(error),
            }
        })
    }

    pub fn check_space(&self) -> Result<()> {
        match self.missing_space_bytes() {
            0 => Ok(()),
            _ => Err(Error::Full("what is left is reserved for the data already queued".into())),
        }
    }

    pub(crate) fn has_garbage(&self) -> bool {
        self.contents.released_bytes.load(Relaxed) > 0
    }

    pub(crate) fn missing_space_bytes(&self) -> u64 {
        self.disk.space().map_or(0, |space| self.reserve_bytes.saturating_sub(space.free_bytes))
    }

    pub(crate) fn urgency(&self, ledger: &Ledger) -> Urgency {
        let (line_bytes, ranked_bytes) = ledger.memory_bytes();
        let memory =
            (line_bytes + ranked_bytes / RANKED_MEMORY_FACTOR) * 2 / self.options.memory_bytes.max(1);
        // A checkpoint needs about as much room as the segment that it replaces, so a small disk has small ones.
        let segment_bytes = (self.options.retention.size_bytes / 8).min(self.reserve_bytes / 4);
        let segment_bytes = segment_bytes.clamp(SEGMENT_BYTES.start, SEGMENT_BYTES.end);
        let garbage_bytes = self.contents.released_bytes.load(Relaxed) + ledger.current.staged_bytes;
        if memory >= 3 || ledger.current.end >= segment_bytes * 2 {
            Urgency::Overdue
        } else if memory >= 2 || ledger.replay_bytes >= segment_bytes {
            Urgency::Due
        } else if garbage_bytes >= segment_bytes {
            Urgency::Soon
        } else {
            Urgency::None
        }
    }

    fn keep_house(&self) {
        let retention = self.options.retention;
        let has_aged = |ledger: &Ledger| {
            let oldest = ledger.sealed.first().unwrap_or(&ledger.current);
            oldest.end > 0 && oldest.last_time_us < retention.oldest_us(now_us())
        };
        let is_wanted = |ledger: &Ledger| self.urgency(ledger) > Urgency::None || has_aged(ledger);
        let mut ledger = self.ledger.lock();
        while self.check_open().is_ok() {
            let until = Instant::now() + GARBAGE_DELAY;
            while self.urgency(&ledger) == Urgency::Soon
                && !self.is_closed()
                && !self.untidy.wait_until(&mut ledger, until).timed_out()
            {}
            if self.is_closed() {
                return;
            } else if !is_wanted(&ledger) {
                let interval =
                    (retention.age / 4).clamp(Duration::from_millis(100), Duration::from_secs(3600));
                self.untidy.wait_for(&mut ledger, interval);
            } else if let Err(error) =
                parking_lot::MutexGuard::unlocked(&mut ledger, || self.checkpoint_if(is_wanted))
                && self.check_open().is_ok()
            {
                log::warn!("a checkpoint failed and will be tried again: {error}");
                parking_lot::MutexGuard::unlocked(&mut ledger, || thread::sleep(PAUSE_AFTER_FAILURE));
            }
        }
    }
}
