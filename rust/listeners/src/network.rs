//! The threads of one listening component, and its tasks' means to learn that it is stopping.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use headrace_engine::{Error, Result};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::watch;

use crate::tally::Tally;

/// Tasks end long before this when told to. Any that does not is cancelled.
const STOP_GRACE: Duration = Duration::from_secs(3);
const MOST_THREADS: usize = 4;

/// Each component has its own, so that stopping closes all its sockets and leaves no thread behind.
pub struct Network {
    runtime: Option<Runtime>,
    stopping: watch::Sender<bool>,
    scope_alive: mpsc::Receiver<()>,
}

/// A stop waits until nothing holds this.
pub struct Scope {
    pub tally: Arc<Tally>,
    handle: Handle,
    stopping: watch::Receiver<bool>,
    _alive: mpsc::Sender<()>,
}

impl Network {
    /// `open` binds the sockets and spawns the tasks that serve them.
    pub fn start(tally: Arc<Tally>, open: impl FnOnce(Arc<Scope>) -> Result<()>) -> Result<Self> {
        // The other cores are for the flow.
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get() / 2);
        let runtime = Builder::new_multi_thread()
            .worker_threads(threads.clamp(1, MOST_THREADS))
            .thread_name("headrace-listen")
            .enable_all()
            .build()
            .map_err(Error::processing)?;
        Self::start_on(runtime, tally, open)
    }

    /// The runtime must have worker threads.
    pub fn start_on(
        runtime: Runtime,
        tally: Arc<Tally>,
        open: impl FnOnce(Arc<Scope>) -> Result<()>,
    ) -> Result<Self> {
        let ((stopping, is_stopping), (alive, scope_alive)) = (watch::channel(false), mpsc::channel());
        let handle = runtime.handle().clone();
        let _within = handle.enter();
        open(Arc::new(Scope { tally, handle: handle.clone(), stopping: is_stopping, _alive: alive }))?;
        Ok(Self { runtime: Some(runtime), stopping, scope_alive })
    }

    /// Its ports are free when this returns.
    pub fn stop(self) {
        drop(self.end_tasks());
    }

    /// Like [`Self::stop`], but leaves behind any blocking call that takes longer than `limit`.
    pub fn stop_within(self, limit: Duration) {
        self.end_tasks().into_iter().for_each(|runtime| runtime.shutdown_timeout(limit));
    }

    fn end_tasks(mut self) -> Option<Runtime> {
        self.stopping.send_replace(true);
        let _ = self.scope_alive.recv_timeout(STOP_GRACE);
        self.runtime.take()
    }
}

impl Drop for Network {
    /// An abandoned engine may be dropped on any thread, even one of these.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Scope {
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.handle.spawn(task);
    }

    pub fn is_stopping(&self) -> bool {
        *self.stopping.borrow()
    }

    pub async fn stopping(&self) {
        let _ = self.stopping.clone().wait_for(|is_stopping| *is_stopping).await;
    }

    /// The outcome of `work`, unless a stop comes first.
    pub async fn until_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            outcome = work => Some(outcome),
            () = self.stopping() => None,
        }
    }
}

/// Waits for a socket. Once a stop has begun it yields only what the sender had already sent.
#[derive(Default)]
pub struct Draining {
    deadline: Option<tokio::time::Instant>,
    taken_bytes: usize,
}

impl Draining {
    const SILENCE: Duration = Duration::from_millis(20);
    const LONGEST: Duration = Duration::from_millis(500);
    /// More than the system's buffers for a socket hold.
    const MOST_BYTES: usize = 16 << 20;
    const LEAST_COST_BYTES: usize = 256;

    /// `next` must lose nothing when it is dropped.
    pub async fn wait<T>(&mut self, scope: &Scope, next: impl Future<Output = T>) -> Option<T> {
        let mut next = std::pin::pin!(next);
        if !scope.is_stopping()
            && let Some(outcome) = scope.until_stopped(&mut next).await
        {
            return Some(outcome);
        }
        let now = tokio::time::Instant::now();
        let deadline = (now + Self::SILENCE).min(*self.deadline.get_or_insert(now + Self::LONGEST));
        // Being made to yield to other tasks must not pass for silence.
        tokio::time::timeout_at(deadline, tokio::task::coop::unconstrained(next)).await.ok()
    }

    /// Counts what was read, and says whether a sender that never pauses has had its share since the stop.
    pub fn is_over(&mut self, scope: &Scope, bytes: usize) -> bool {
        self.taken_bytes += if scope.is_stopping() { bytes.max(Self::LEAST_COST_BYTES) } else { 0 };
        self.taken_bytes > Self::MOST_BYTES
    }
}

/// `None` if `work` takes longer than `limit`. Without a limit it may take any time.
pub async fn within<T>(limit: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
    match limit {
        Some(limit) => tokio::time::timeout(limit, work).await.ok(),
        None => Some(work.await),
    }
}

/// In a property, no time means no limit.
pub fn as_limit(time: Duration) -> Option<Duration> {
    Some(time).filter(|time| !time.is_zero())
}
