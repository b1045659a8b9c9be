//! Running a processor's code, and recording how it went.

use std::cell::Cell;
use std::sync::Arc;

use super::{Board, Inlet, Phase, Scheduler, TaskId};
use crate::error::without_panic;
use crate::graph::Node;
use crate::session::{Outcome, Trigger};
use crate::{ErrorReport, Result, Session};

thread_local! {
    /// The scheduler, by address, and the task whose code this thread is running.
    static RUNNING: Cell<Option<(usize, TaskId)>> = const { Cell::new(None) };
}

pub(super) struct Job {
    pub id: TaskId,
    pub is_shared: bool,
    pub step: Step,
}

pub(super) enum Step {
    Start(Arc<Node>),
    Trigger { trigger: Trigger, is_hasty: bool },
    Stop(Trigger),
}

pub(super) enum Done {
    Started(Result<()>),
    Triggered(Outcome),
    Stopped(Outcome),
}

impl Scheduler {
    /// The task whose code is making the present call, if any is.
    pub fn calling_task(&self) -> Option<TaskId> {
        RUNNING.get().filter(|running| running.0 == std::ptr::from_ref(self).addr()).map(|running| running.1)
    }

    pub(super) fn work(self: Arc<Self>, first: Job) {
        let mut next = Some(first);
        while let Some(job) = next {
            RUNNING.set(Some((Arc::as_ptr(&self).addr(), job.id)));
            let done = self.perform(&job);
            let is_routine = matches!(done, Done::Triggered(Outcome { error: None, .. }));
            let mut board = self.board();
            self.finish(&mut board, &job, done);
            next = self.dispatch_keeping(&mut board, |id, task| {
                id == job.id || (job.is_shared && task.shares_threads())
            });
            if !is_routine || board.jobs == 0 || board.watchers > 0 {
                self.changed.notify_all();
            }
            drop(board);
        }
        RUNNING.set(None);
    }

    fn perform(self: &Arc<Self>, Job { id, step, .. }: &Job) -> Done {
        let open = |trigger: &Trigger| Session::new(self.store.clone(), self.clock.clone(), trigger.clone());
        match step {
            Step::Start(node) => {
                let (processor, inlet) = (node.instance.processor(), Inlet::new(self, *id));
                let start = || without_panic(|| processor.on_start().and_then(|()| processor.listen(inlet)));
                Done::Started(node.instance.with_services_started(start))
            }
            Step::Trigger { trigger, is_hasty } => {
                let (mut session, node) = (open(trigger), &trigger.node);
                trigger.cancellation.govern_this_thread();
                if trigger.is_woken {
                    // It will spend the timer, so it must see all that other sessions have set it for.
                    session.take_state_turn();
                }
                let result = without_panic(|| {
                    if node.wiring.inputs.is_empty() {
                        self.store.admit_new_data()?;
                    }
                    node.instance.processor().on_trigger(&mut session)
                });
                Done::Triggered(session.conclude(result, *is_hasty))
            }
            Step::Stop(trigger) => {
                let (mut session, instance) = (open(trigger), &trigger.node.instance);
                let result = without_panic(|| instance.processor().on_stop(&mut session));
                let outcome = session.conclude(result, false);
                instance.release_services();
                Done::Stopped(outcome)
            }
        }
    }

    pub(super) fn finish(&self, board: &mut Board, job: &Job, done: Done) {
        (board.jobs, board.shared_jobs) = (board.jobs - 1, board.shared_jobs - usize::from(job.is_shared));
        let Some(task) = board.tasks.get_mut(&job.id) else { return };
        let (now, node) = (self.clock.now(), task.node.clone());
        let (error, has_committed) = match done {
            Done::Started(Ok(())) => {
                task.phase = Phase::Running;
                task.begin_schedule(now);
                (None, false)
            }
            Done::Started(Err(error)) => {
                (task.phase, task.is_wanted) = (Phase::Stopped, false);
                (Some(ErrorReport::of(task.start_error.insert(error), now.wall_ms)), false)
            }
            Done::Triggered(outcome) => {
                task.active -= 1;
                task.is_waking &= !matches!(&job.step, Step::Trigger { trigger, .. } if trigger.is_woken);
                let was_awaited = matches!(&job.step, Step::Trigger { trigger, .. } if trigger.is_awaited);
                task.absorb(&outcome, was_awaited, &self.store, now);
                if outcome.has_set_timer {
                    self.alarm_set.notify_one();
                }
                (outcome.error, outcome.has_committed)
            }
            Done::Stopped(outcome) => {
                task.phase = Phase::Stopped;
                task.counters.given += outcome.given;
                (outcome.error, outcome.has_committed)
            }
        };
        if let Some(ErrorReport { message, traceback, .. }) = error.and_then(|error| task.count_error(error))
        {
            log::warn!("{:?} failed: {message}\n{traceback}", node.name);
        }
        board.edit(job.id, |_| {});
        if has_committed {
            let outputs = node
                .outlets
                .iter()
                .flat_map(|outlet| &outlet.links)
                .filter(|link| link.destination.is_some());
            node.wiring.inputs.iter().chain(outputs).for_each(|link| board.nominate(link));
        }
    }
}
