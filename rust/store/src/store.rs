//! The open store, and what can be read from it without a transaction.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use headrace_model::{Content, FlowFileId, Name};
use parking_lot::{Condvar, Mutex};

use crate::block::BLOCK_ENTRIES;
use crate::disk::Disk;
use crate::error::Fuse;
use crate::housekeeping::reserve_bytes;
use crate::journal::{Journal, Stamp};
use crate::ledger::Ledger;
use crate::queue::Queue;
use crate::read_ahead::ReadAhead;
use crate::{Contents, Depth, Entry, Error, Pick, Position, Result, State, Writes, recovery};

pub(crate) fn now_us() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as u64)
}

pub(crate) fn random() -> u64 {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    high ^ low
}

/// How much provenance is kept.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub age: Duration,
    pub size_bytes: u64,
}

impl Default for Retention {
    fn default() -> Self {
        Self { age: Duration::from_secs(30 * 86_400), size_bytes: 1 << 30 }
    }
}

impl Retention {
    pub(crate) fn oldest_us(self, now_us: u64) -> u64 {
        now_us.saturating_sub(self.age.as_micros() as u64)
    }

    /// How much content of finished FlowFiles is kept besides, so that their events can be replayed.
    pub(crate) fn replay_bytes(self) -> u64 {
        self.size_bytes / 32
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub retention: Retention,
    /// Queues spill once their entries take about this much memory.
    pub memory_bytes: usize,
    /// Reads what is there and writes nothing, so it needs no lock.
    pub read_only: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { retention: Retention::default(), memory_bytes: 48 << 20, read_only: false }
    }
}

pub struct Store {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) options: Options,
    pub(crate) fuse: Arc<Fuse>,
    pub(crate) contents: Arc<Contents>,
    pub(crate) journal: Journal,
    pub(crate) read_ahead: ReadAhead,
    pub(crate) ledger: Mutex<Ledger>,
    /// The ledger's current segment, readable without its lock.
    pub(crate) segment: AtomicU64,
    pub(crate) reserve_bytes: u64,
    pub(crate) checkpointing: Mutex<()>,
    pub(crate) untidy: Condvar,
    is_closed: AtomicBool,
    run: u64,
    opened: (Instant, u64),
}

impl Store {
    /// Recovers the store on this disk, or makes one. The caller sees to it that nobody else writes there.
    pub fn open(disk: Arc<dyn Disk>, options: Options) -> Result<Arc<Self>> {
        let fuse = Arc::<Fuse>::default();
        let contents = Arc::new(Contents::new(disk.clone(), fuse.clone(), options.retention.replay_bytes()));
        let ledger = recovery::recover(&*disk, &contents, &fuse, !options.read_only)?;
        contents.next_number.store(ledger.stamp.next_number, Relaxed);
        let journal =
            Journal::new(disk.clone(), fuse.clone(), ledger.sealed.last().map_or(0, |last| last.end));
        if options.read_only {
            journal.close()?;
        }
        Ok(Arc::new(Self {
            reserve_bytes: reserve_bytes(disk.space()?.total_bytes),
            segment: ledger.current.number.into(),
            opened: (Instant::now(), ledger.stamp.running_ms),
            ledger: ledger.into(),
            checkpointing: Mutex::default(),
            untidy: Condvar::new(),
            read_ahead: ReadAhead::default(),
            is_closed: options.read_only.into(),
            run: random(),
            disk,
            options,
            fuse,
            contents,
            journal,
        }))
    }

    /// Syncs every commit and refuses any more. With `tidy` it also checkpoints, so that opening is quick.
    pub fn close(&self, tidy: bool) -> Result<()> {
        let _only_one = self.checkpointing.lock();
        if self.is_closed.swap(true, Relaxed) {
            return Ok(());
        }
        let synced = self.journal.close();
        let is_untidy = self.ledger.lock().replay_bytes > 0 || self.has_garbage();
        if tidy
            && is_untidy
            && synced.is_ok()
            && let Err(error) = self.write_checkpoint()
        {
            log::warn!("closed without a checkpoint, which loses nothing: {error}");
        }
        self.ledger.lock().queues.clear();
        self.read_ahead.close();
        self.contents.close();
        self.untidy.notify_all();
        synced
    }

    /// Fails once the store is closed or a sync has failed.
    pub fn check_open(&self) -> Result<()> {
        if self.is_closed() { Err(Error::Closed) } else { self.fuse.check() }
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub fn contents(&self) -> &Arc<Contents> {
        &self.contents
    }

    /// A place for content that a transaction is to [adopt](Writes::adopt).
    pub fn writes(&self) -> Arc<Writes> {
        Writes::new(self.contents.clone())
    }

    pub fn new_id(&self) -> FlowFileId {
        FlowFileId { number: self.contents.next_number.fetch_add(1, Relaxed), run: self.run }
    }

    /// A clock that runs only while the store is open. Each commit records it.
    pub fn running_ms(&self) -> u64 {
        self.opened.1 + self.opened.0.elapsed().as_millis() as u64
    }

    pub(crate) fn stamp(&self, ledger: &Ledger) -> Stamp {
        Stamp {
            time_us: now_us().max(ledger.stamp.time_us),
            running_ms: self.running_ms(),
            first_event: ledger.stamp.first_event,
            next_number: self.contents.next_number.load(Relaxed),
        }
    }

    pub fn wait_durable(&self, position: Position) -> Result<()> {
        self.journal.wait_durable(position)
    }

    /// Waits until every commit so far is durable.
    pub fn sync(&self) -> Result<()> {
        self.wait_durable(self.journal.position())
    }

    /// Counts what open transactions have taken, too.
    pub fn depth(&self, queue: Name) -> Depth {
        self.ledger.lock().queues.get(&queue).map(|queue| queue.depth).unwrap_or_default()
    }

    /// What has been in a queue since the store was opened, and how much of that has left.
    pub fn traffic(&self, queue: Name) -> (Depth, Depth) {
        let (mut entered, left) =
            self.ledger.lock().queues.get(&queue).map(|queue| (queue.depth, queue.left)).unwrap_or_default();
        entered += left;
        (entered, left)
    }

    /// Every queue that holds something, as of one moment.
    pub fn depths(&self) -> std::collections::BTreeMap<Name, Depth> {
        let ledger = self.ledger.lock();
        ledger
            .queues
            .iter()
            .map(|(name, queue)| (*name, queue.depth))
            .filter(|pair| pair.1.count > 0)
            .collect()
    }

    /// The queues that have been found to hold FlowFiles which cannot be read, with how many and why.
    pub fn damage(&self) -> Vec<(Name, u64, String)> {
        let describe = |(name, queue): (&Name, &Queue)| {
            let count = queue.unreadable.iter().map(|pair| pair.0.depth.count).sum();
            Some((*name, count, queue.unreadable.first()?.1.clone()))
        };
        self.ledger.lock().queues.iter().filter_map(describe).collect()
    }

    /// The earliest wall-clock time at which one of the picks could yield something, if any holds anything.
    pub fn available_ms(&self, queue: Name, picks: &[Pick]) -> Option<u64> {
        let mut ledger = self.ledger.lock();
        let queue = ledger.queues.get_mut(&queue).filter(|queue| queue.depth.count > 0)?;
        picks.iter().filter_map(|pick| queue.available_ms(pick)).min()
    }

    pub fn state(&self, component: Name) -> State {
        self.ledger.lock().states.get(&component).cloned().unwrap_or_default()
    }

    /// The components that have state.
    pub fn stateful(&self) -> Vec<Name> {
        self.ledger.lock().states.iter().filter(|pair| !pair.1.is_empty()).map(|pair| *pair.0).collect()
    }

    /// Reads a queue as it is now, in order and in bounded memory, without taking anything.
    /// It can fail if the queue is being consumed meanwhile.
    pub fn scan(&self, queue: Name, limit: usize) -> Scan<'_> {
        let queue =
            self.ledger.lock().queues.get_mut(&queue).map(|queue| queue.snapshot(limit)).unwrap_or_default();
        Scan { contents: &self.contents, queue, remaining: limit }
    }

    /// The first entries of a queue that may be in use.
    pub fn peek(&self, queue: Name, limit: usize) -> Result<Vec<Entry>> {
        let _nothing_is_freed = self.checkpointing.lock();
        Ok(self.scan(queue, limit).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The path of the file that holds exactly this queued content, if no other FlowFile claims any of it.
    pub fn sole_file(&self, content: &Content) -> Option<PathBuf> {
        let (id, path) = self.contents.own_file(content)?;
        (self.ledger.lock().claimants(id) == Some(1)).then_some(path)
    }
}

/// Yields a queue's entries a batch at a time.
pub struct Scan<'a> {
    contents: &'a Contents,
    queue: Queue,
    remaining: usize,
}

impl Iterator for Scan<'_> {
    type Item = Result<Vec<Entry>>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut batch, limit) = (Vec::new(), self.remaining.min(BLOCK_ENTRIES));
        while let Some(block) = self.queue.take(&Pick::all(), limit, |_| true, &mut batch) {
            match block.load(self.contents) {
                Ok(entries) => self.queue.install(&block, entries),
                Err(error) => return Some(Err(error)),
            }
        }
        self.remaining -= batch.len();
        (!batch.is_empty()).then_some(Ok(batch))
    }
}
