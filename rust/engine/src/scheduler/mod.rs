//! An event-driven scheduler. Whoever changes a queue or a task dispatches the work that follows from it.
//!
//! Downstream work goes first, and a worker keeps the next job for itself if it can, so a batch runs
//! through several processors while it is in cache. Brief processors share a thread for each core. Every
//! other has threads of its own, so one that blocks starves nobody. No lock is held while a processor runs.

mod alarms;
mod control;
mod crew;
mod idle;
mod inlet;
mod job;
mod swap;
mod task;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread::{self, ThreadId};

use headrace_model::Name;
use headrace_store::Store;
use parking_lot::{Condvar, Mutex, MutexGuard};
use rustc_hash::FxHashMap;

pub(crate) use self::control::{Guest, Turn};
use self::crew::Crew;
pub use self::crew::ThreadScope;
pub use self::idle::Run;
pub use self::inlet::Inlet;
use self::job::{Job, Step};
use self::task::Readiness;
pub(crate) use self::task::{Phase, Task};
use crate::Result;
use crate::clock::{Clock, Now};
use crate::graph::{Graph, Link};
use crate::session::Allowance;

pub(crate) type TaskId = u64;

pub(crate) struct Scheduler {
    pub store: Arc<Store>,
    pub clock: Arc<Clock>,
    board: Mutex<Board>,
    /// Tells callers who wait for tasks or queues to look again.
    changed: Condvar,
    alarm_set: Condvar,
    thread_scope: Option<ThreadScope>,
    cores: usize,
}

#[derive(Default)]
pub(crate) struct Board {
    pub graph: Arc<Graph>,
    pub tasks: BTreeMap<TaskId, Task>,
    /// The task of each node of `graph`.
    pub ids: FxHashMap<Name, TaskId>,
    next_id: TaskId,
    /// The tasks that may have something to do, downstream first.
    candidates: BTreeSet<(usize, TaskId)>,
    alarms: BTreeSet<(u64, TaskId)>,
    shared_crew: Option<Crew>,
    shared_jobs: usize,
    jobs: usize,
    /// How many callers want to hear of every trigger, not only of the last.
    watchers: usize,
    /// The threads that are editing the flow or its queues, and running until idle.
    turns: [Option<ThreadId>; 2],
    is_swapping: bool,
    is_closed: bool,
}

impl Board {
    pub fn task(&self, node: Name) -> Option<&Task> {
        self.tasks.get(self.ids.get(&node)?)
    }

    /// The tasks of the present flow.
    pub fn current(&self) -> impl Iterator<Item = (TaskId, &Task)> {
        self.graph.nodes.keys().map(|name| (self.ids[name], &self.tasks[&self.ids[name]]))
    }

    pub fn add(&mut self, task: Task) -> TaskId {
        self.next_id += 1;
        self.tasks.insert(self.next_id, task);
        self.next_id
    }

    /// Changes a task, and has it looked at by the next dispatch.
    pub fn edit(&mut self, id: TaskId, edit: impl FnOnce(&mut Task)) {
        if let Some(task) = self.tasks.get_mut(&id) {
            edit(task);
            self.candidates.insert((task.node.upstream_rank, id));
        }
    }

    pub fn nominate_all(&mut self) {
        self.candidates.extend(self.tasks.iter().map(|(id, task)| (task.node.upstream_rank, *id)));
    }

    /// Has the tasks at both ends of a link looked at by the next dispatch.
    fn nominate(&mut self, link: &Link) {
        let cycle = self.task(link.source).filter(|_| link.is_in_cycle).map(|task| task.node.clone());
        let members = cycle.iter().flat_map(|node| &node.wiring.cycle).map(|link| link.source);
        for name in [link.source].into_iter().chain(link.destination).chain(members) {
            if let Some(&id) = self.ids.get(&name) {
                self.edit(id, |_| {});
            }
        }
    }

    pub fn is_draining(&self) -> bool {
        self.turns[Turn::Running as usize].is_some()
    }
}

impl Scheduler {
    pub fn new(store: Arc<Store>, clock: Arc<Clock>, thread_scope: Option<ThreadScope>) -> Result<Arc<Self>> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let (board, changed, alarm_set) = Default::default();
        let scheduler = Arc::new(Self { store, clock, board, changed, alarm_set, thread_scope, cores });
        let ringer = scheduler.clone();
        thread::Builder::new().name("headrace-alarms".into()).spawn(move || ringer.ring_alarms())?;
        Ok(scheduler)
    }

    pub fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock()
    }

    pub fn graph(&self) -> Result<Arc<Graph>> {
        self.store.check_open()?;
        Ok(self.board().graph.clone())
    }

    /// To be called after anything but a session has changed these queues.
    pub fn queues_changed<'a>(self: &Arc<Self>, links: impl IntoIterator<Item = &'a Arc<Link>>) {
        let mut board = self.board();
        links.into_iter().for_each(|link| board.nominate(link));
        self.dispatch(&mut board);
    }

    /// Starts all the work that can start, and tells whoever is waiting.
    pub fn dispatch(self: &Arc<Self>, board: &mut Board) {
        self.dispatch_keeping(board, |_, _| false);
        self.changed.notify_all();
    }

    /// Returns the first job that `keeps` wants, in place of handing it to a thread.
    fn dispatch_keeping(
        self: &Arc<Self>,
        board: &mut Board,
        keeps: impl Fn(TaskId, &Task) -> bool,
    ) -> Option<Job> {
        let (now, mut kept, mut deferred) = (self.clock.now(), None, Vec::new());
        while let Some(candidate @ (_, id)) = board.candidates.pop_first() {
            let Some(is_shared) = board.tasks.get(&id).map(Task::shares_threads) else { continue };
            if is_shared && board.shared_jobs >= self.cores {
                deferred.push(candidate);
                continue;
            }
            let Some(step) = self.next_step(board, id, now) else { continue };
            board.candidates.insert(candidate);
            (board.jobs, board.shared_jobs) = (board.jobs + 1, board.shared_jobs + usize::from(is_shared));
            let job = Job { id, is_shared, step };
            if kept.is_none() && keeps(id, &board.tasks[&id]) {
                kept = Some(job);
            } else {
                self.hand_over(board, job);
            }
        }
        board.candidates.extend(deferred);
        kept
    }

    /// Decides what a task does next, and marks it as doing that.
    fn next_step(&self, board: &mut Board, id: TaskId, now: Now) -> Option<Step> {
        let is_draining = board.is_draining();
        let task = board.tasks.get_mut(&id)?;
        if let Some(alarm_ms) = task.alarm_ms.take() {
            board.alarms.remove(&(alarm_ms, id));
        }
        match (task.phase, task.is_wanted) {
            (Phase::Stopped, false) if task.is_retired => {
                board.tasks.remove(&id);
                None
            }
            (Phase::Stopped, true) => {
                task.phase = Phase::Starting;
                Some(Step::Start(task.node.clone()))
            }
            (Phase::Running, false) if task.active == 0 => {
                task.phase = Phase::Stopping;
                Some(Step::Stop(task.trigger(Allowance::default(), now)))
            }
            (Phase::Running, true)
                if !task.is_fenced && task.has_free_thread() && self.store.check_open().is_ok() =>
            {
                match task.readiness(&self.store, now, is_draining) {
                    Readiness::Idle | Readiness::Blocked(_) => None,
                    Readiness::At(alarm_ms) => {
                        task.alarm_ms = Some(alarm_ms);
                        board.alarms.insert((alarm_ms, id));
                        if board.alarms.first() == Some(&(alarm_ms, id)) {
                            self.alarm_set.notify_one();
                        }
                        None
                    }
                    Readiness::Ready(allowance) => {
                        task.waits.is_cut_short = false;
                        (task.active, task.counters.triggers) = (task.active + 1, task.counters.triggers + 1);
                        let trigger = task.trigger(allowance, now);
                        task.is_waking |= trigger.is_woken;
                        Some(Step::Trigger { trigger, is_hasty: task.is_hasty() })
                    }
                }
            }
            _ => None,
        }
    }

    fn hand_over(self: &Arc<Self>, board: &mut Board, job: Job) {
        let Some(task) = board.tasks.get_mut(&job.id) else { return };
        let (crew, name, size, scope) = if job.is_shared {
            (&mut board.shared_crew, "headrace-worker", self.cores, None)
        } else {
            let scope = self.thread_scope.filter(|_| task.node.instance.recipe.kind.is_hosted());
            (&mut task.crew, task.node.name.as_str(), task.node.settings.concurrency as usize, scope)
        };
        match crew.take().map_or_else(|| Crew::new(name, size, scope), Ok) {
            Ok(ready) => {
                let scheduler = self.clone();
                crew.insert(ready).run(move || scheduler.work(job));
            }
            // Only a start can get here, since that makes the crew.
            Err(error) => self.finish(board, &job, job::Done::Started(Err(error))),
        }
    }
}
