//! Opening, running and closing an engine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use headrace_model::{Name, now_ms};
use headrace_store::disk::{DirectoryLock, Disk, MemoryDisk, RealDisk};
use headrace_store::{Contents, Retention, State, Store, Transaction};
use parking_lot::Mutex;

use crate::audit::{AuditOutbox, Running};
use crate::clock::Clock;
use crate::courier::Courier;
use crate::graph::Role;
use crate::persistence::FlowOutbox;
use crate::scheduler::{Scheduler, Turn};
use crate::session::TIMERS;
use crate::{AuditListener, AuditService, Change, ProviderContext, SqliteAudit};
use crate::{Deployment, Error, FileProvider, FlowPersistenceProvider, Patience, Result, Run, ThreadScope};

pub(crate) const STORE_DIRECTORY: &str = "store";
const IN_MEMORY_RETENTION_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Options {
    /// Without one, everything is kept in memory.
    pub directory: Option<PathBuf>,
    /// Takes the place of the directory's files, as a simulation needs.
    pub disk: Option<Arc<dyn Disk>>,
    pub retention_age: Option<Duration>,
    pub retention_bytes: Option<u64>,
    /// Queues spill once their entries take about this much memory.
    pub memory_bytes: Option<usize>,
    /// The default keeps `flow.json.gz` in the directory.
    pub flow_persistence: Option<Box<dyn FlowPersistenceProvider>>,
    pub flow_context: ProviderContext,
    /// The default keeps `audit.sqlite` in the directory.
    pub audit: Option<Box<dyn AuditService>>,
    pub audit_context: ProviderContext,
    pub audit_listener: Option<AuditListener>,
    /// Whom the history names.
    pub user: Option<String>,
    /// Where listeners bind unless they name a host themselves. The default is loopback.
    pub listen_host: Option<String>,
    pub thread_scope: Option<ThreadScope>,
    /// Time stands still until [`Engine::advance_clock`].
    pub has_manual_clock: bool,
}

/// It opens with no flow. [`Engine::update`] gives it one, under the same rules as any later change.
pub struct Engine {
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) store: Arc<Store>,
    pub(crate) persistence: Arc<Courier<FlowOutbox>>,
    pub(crate) audit: Arc<Courier<AuditOutbox>>,
    pub(crate) deployments: Mutex<BTreeMap<Name, Deployment>>,
    /// Makes checking a dedupe key and committing it one step.
    pub(crate) deduplicating: Mutex<()>,
    pub(crate) listen_host: String,
    lock: Mutex<Option<DirectoryLock>>,
}

fn lock_directory(directory: &Path, patience: &Patience<'_>) -> Result<DirectoryLock> {
    loop {
        match (DirectoryLock::acquire(directory), patience.slice()) {
            (Err(headrace_store::Error::Locked { .. }), Some(slice)) => std::thread::sleep(slice),
            (outcome, _) => return Ok(outcome?),
        }
        patience.check()?;
    }
}

impl Engine {
    /// Opens or recovers a store. `patience` is for waiting on another engine that holds the directory.
    pub fn open(options: Options, patience: &Patience<'_>) -> Result<Self> {
        let directory = options.directory.map(std::path::absolute).transpose()?;
        let lock = directory.as_deref().map(|directory| lock_directory(directory, patience)).transpose()?;
        let disk: Arc<dyn Disk> = match (options.disk, &directory) {
            (Some(disk), _) => disk,
            (None, Some(directory)) => Arc::new(RealDisk::new(&directory.join(STORE_DIRECTORY), true)?),
            (None, None) => Arc::new(MemoryDisk::default()),
        };
        let defaults = headrace_store::Options::default();
        let default_bytes =
            if directory.is_some() { defaults.retention.size_bytes } else { IN_MEMORY_RETENTION_BYTES };
        let retention = Retention {
            age: options.retention_age.unwrap_or(defaults.retention.age),
            size_bytes: options.retention_bytes.unwrap_or(default_bytes),
        };
        let memory_bytes = options.memory_bytes.unwrap_or(defaults.memory_bytes);
        let store = Store::open(disk, headrace_store::Options { retention, memory_bytes, ..defaults })?;

        let user = options.user.unwrap_or_else(|| "anonymous".into());
        let mut provider = options.flow_persistence.unwrap_or_else(|| Box::<FileProvider>::default());
        provider.initialize(&options.flow_context.or_in(directory.as_deref()))?;
        let persistence =
            Courier::new(FlowOutbox::open(store.clone(), provider, directory.as_deref(), user.clone())?);
        let mut service = options.audit.unwrap_or_else(|| Box::<SqliteAudit>::default());
        service.initialize(&options.audit_context.or_in(directory.as_deref()))?;
        let audit = Courier::new(AuditOutbox::new(store.clone(), service, options.audit_listener, user));
        let clock = match options.has_manual_clock {
            true => Clock::Manual { start_ms: now_ms(), elapsed_ms: 0.into() },
            false => Clock::Real(store.clone()),
        };
        let scheduler = Scheduler::new(store.clone(), Arc::new(clock), options.thread_scope)?;
        let engine = Self {
            scheduler,
            store,
            persistence,
            audit,
            deployments: Mutex::default(),
            deduplicating: Mutex::default(),
            listen_host: options.listen_host.unwrap_or_else(|| crate::DEFAULT_LISTEN_HOST.into()),
            lock: lock.into(),
        };
        engine.store.start_housekeeping()?;
        Ok(engine)
    }

    pub fn connectors(&self) -> Vec<Name> {
        self.deployments.lock().keys().copied().collect()
    }

    /// Whether its store works: it has not been closed, and no sync has failed.
    pub fn is_open(&self) -> bool {
        self.store.check_open().is_ok()
    }

    pub fn contents(&self) -> &Arc<Contents> {
        self.store.contents()
    }

    /// Starts a processor, a group, a Connector or everything. Ports and funnels start with anything.
    pub fn start(&self, name: Option<&str>, patience: &Patience<'_>) -> Result<()> {
        let mut guard = self.scheduler.board();
        let board = &mut guard;
        let mut ids = self.scheduler.select_settled(board, name, patience)?;
        let before = Running::among(board, &ids);
        let connectors: Vec<_> = ids.first().map(|id| board.tasks[id].node.connector).into_iter().collect();
        let is_junction = |task: &crate::scheduler::Task| {
            task.node.role != Role::Processor && connectors.contains(&task.node.connector)
        };
        ids.extend(board.current().filter(|pair| is_junction(pair.1)).map(|pair| pair.0));
        ids.iter().for_each(|id| board.keep(*id));
        let started = self.scheduler.start(board, &ids, patience);
        let changes = Running::among(board, &ids).beyond(&before, "Start");
        drop(guard);
        started.and(self.record_alone(changes, patience))
    }

    /// Stops a processor, a group, a Connector or everything, and returns once open sessions have ended.
    pub fn stop(&self, name: Option<&str>, patience: &Patience<'_>) -> Result<()> {
        let mut board = self.scheduler.board();
        let ids = self.scheduler.select_settled(&mut board, name, patience)?;
        let before = Running::among(&board, &ids);
        let stopped = self.scheduler.stop(&mut board, &ids, patience);
        let changes = before.beyond(&Running::among(&board, &ids), "Stop");
        drop(board);
        stopped.and(self.record_alone(changes, patience))?;
        Ok(self.store.sync()?)
    }

    /// Starts what is stopped, and stops it again once everything is delivered, held or in an output port.
    pub fn run_until_idle(&self, run: Run<'_>, patience: &Patience<'_>) -> Result<()> {
        self.scheduler.run_until_idle(run, patience)?;
        Ok(self.store.sync()?)
    }

    pub fn advance_clock(&self, time: Duration) {
        self.scheduler.clock.advance(time);
        self.scheduler.ring(&mut self.scheduler.board());
    }

    /// The name of a processor that is in the flow, or that has left state behind.
    fn stateful_name(&self, name: &str) -> Result<Name> {
        let left_behind =
            self.store.stateful().into_iter().find(|known| **known == *name && !name.contains('.'));
        let node = self
            .scheduler
            .graph()?
            .node("processor", name, |node| node.role == Role::Processor)
            .map(|node| node.name);
        node.or_else(|error| left_behind.ok_or(error))
    }

    pub fn state(&self, name: &str) -> Result<State> {
        Ok(self.store.state(self.stateful_name(name)?))
    }

    /// Forgets a processor's state. Its open sessions end first, so none writes the old state back.
    pub fn clear_state(&self, name: &str, patience: &Patience<'_>) -> Result<()> {
        let _editing = self.scheduler.take_turn(Turn::Editing, patience)?;
        let name = self.stateful_name(name)?;
        let fence = self.scheduler.fence_one(name, patience)?;
        let mut transaction = Transaction::new(self.store.clone(), name);
        transaction.clear_state(name);
        if let Some(node) = self.scheduler.graph()?.nodes.get(&name)
            && self.store.depth(node.parked).count > 0
        {
            crate::session::wake(&mut transaction, node);
        }
        let cleared = Change::new("ClearState", "Processor", &name, serde_json::Value::Null);
        self.audit.outbox.record(&mut transaction, vec![cleared]);
        transaction.commit_durably()?;
        drop(fence);
        self.audit.deliver_unless_failing(patience)
    }

    /// Stops everything and lets go of the directory. Sessions still open at the deadline are rolled back.
    pub fn close(&self, patience: &Patience<'_>) -> Result<()> {
        let mut board = self.scheduler.board();
        let ids: Vec<_> = board.tasks.keys().copied().collect();
        self.scheduler.refuse_self_wait(&board, &ids)?;
        ids.iter().for_each(|id| board.dismiss(*id, true));
        let stopped = self.scheduler.stop(&mut board, &ids, patience);
        drop(board);
        let delivered = self.deliver(patience);
        let closed = self.shut_down(stopped.is_ok()).and(delivered);
        match stopped {
            Err(Error::Timeout(what)) => {
                log::warn!("closed without waiting for all work, which will be done again: {what}")
            }
            other => other?,
        }
        closed
    }

    /// Offers the providers what they are owed.
    pub(crate) fn deliver(&self, patience: &Patience<'_>) -> Result<()> {
        self.persistence.deliver(patience).and(self.audit.deliver(patience))
    }

    fn shut_down(&self, tidy: bool) -> Result<()> {
        self.persistence.close();
        self.audit.close();
        self.audit.outbox.service.close();
        if !self.store.state(*TIMERS).is_empty() {
            // Failing only makes timers run a little longer.
            let _ = self.scheduler.record_running_time();
        }
        let closed = self.store.close(tidy);
        self.scheduler.shut_down();
        self.lock.lock().take();
        let _dropped_outside_the_lock = std::mem::take(&mut *self.deployments.lock());
        Ok(closed?)
    }

    /// For a forked child: closes its copy of the lock, which would otherwise outlive a killed parent.
    pub fn forget_lock(&self) {
        self.lock.try_lock().and_then(|mut lock| lock.take());
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if let Err(error) = self.shut_down(false) {
            log::warn!("an engine was dropped with commits that could not be synced: {error}");
        }
    }
}
