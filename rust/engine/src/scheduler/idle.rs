//! Running until there is nothing left to do, and saying why if that cannot be reached.

use std::sync::Arc;

use headrace_model::units::format_flowfiles;
use headrace_store::Store;

use super::task::Readiness;
use super::{Board, Phase, Scheduler, Task, TaskId, Turn};
use crate::clock::Clock;
use crate::{Error, Patience, Result};

/// A processor that has failed, or ignored its input, this many times in a row is stuck: about 3 seconds.
const STUCK_FAILURES: u32 = 6;
const STUCK_FRUITLESS: u32 = 9;

#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// A processor, a group or a Connector. Everything, without one.
    pub only: Option<&'a str>,
    /// Whether to wait out retries, penalties, schedules and timers.
    pub timers: bool,
    /// Whether sources take in what is there. If not, they are stopped.
    pub sources: bool,
}

impl Default for Run<'_> {
    fn default() -> Self {
        Self { only: None, timers: true, sources: true }
    }
}

enum Prospect {
    Done,
    Busy(&'static str),
    /// It has work that the run was told not to wait for.
    Later,
    /// It can go on only if something else does.
    Blocked(String),
    Stuck(String),
}

fn prospect(task: &mut Task, store: &Store, clock: &Clock, run: Run<'_>) -> Prospect {
    let (name, now) = (task.node.name, clock.now());
    let input_ms = task.input_ms(store, now, false).filter(|_| !task.node.is_terminal());
    let waiting =
        || format_flowfiles(task.node.wiring.inputs.iter().map(|link| store.depth(link.id).count).sum());
    let is_timer_moot = task.loan.is_timer_moot
        || (task.node.instance.declaration().tidying_timer && store.depth(task.node.parked).count == 0);
    let has_timer = task.timer_ms.is_some_and(|due_ms| !is_timer_moot || due_ms <= now.running_ms);
    // A source that runs as a service never ends, so only what it has already handed over counts.
    let is_served = task.node.is_source() && !task.loan.is_awaited && !task.loan.is_borrowed;
    if task.streaks.blocked >= STUCK_FAILURES
        && let Some(error) = &task.counters.last_error
    {
        return Prospect::Stuck(format!(
            "{name:?} keeps failing, with {} waiting: {}\n{}",
            waiting(),
            error.message,
            error.traceback
        ));
    } else if task.active > 0 && !is_served {
        return Prospect::Busy("running");
    } else if !(input_ms.is_some() || has_timer || task.loan.is_awaited) {
        return Prospect::Done;
    } else if !task.is_wanted {
        let state = if task.node.settings.is_disabled { "disabled" } else { "stopped" };
        return input_ms.map_or(Prospect::Done, |_| {
            Prospect::Stuck(format!("{name:?} is {state}, with {} waiting", waiting()))
        });
    } else if task.streaks.fruitless >= STUCK_FRUITLESS && input_ms.is_some() {
        return Prospect::Stuck(format!("{name:?} takes none of the {} waiting for it", waiting()));
    } else if task.is_fenced || task.phase != Phase::Running {
        return Prospect::Busy("being changed");
    }
    match task.readiness(store, now, true) {
        Readiness::Ready(_) => Prospect::Busy("running"),
        Readiness::At(_) if task.streaks.blocked > 0 && run.timers => {
            Prospect::Busy("backing off after an error")
        }
        Readiness::At(_) if run.timers => Prospect::Busy("waiting for a retry, a timer or a source"),
        Readiness::At(_) if task.loan.is_awaited && task.streaks.blocked == 0 && clock.is_real() => {
            Prospect::Busy("waiting for its source")
        }
        Readiness::At(_) => Prospect::Later,
        Readiness::Blocked(link) => {
            Prospect::Blocked(format!("{name:?} is held back because {link:?} is full"))
        }
        Readiness::Idle => Prospect::Blocked(format!("{name:?} is held back because its loop is full")),
    }
}

impl Scheduler {
    pub fn run_until_idle(self: &Arc<Self>, run: Run<'_>, patience: &Patience<'_>) -> Result<()> {
        let everything = self.select(&self.board(), run.only)?;
        self.refuse_self_wait(&self.board(), &everything)?;
        let _running = self.take_turn(Turn::Running, patience)?;
        self.expire()?;
        let board = &mut self.board();
        let mut ids = self.select_settled(board, run.only, patience)?;
        let is_source =
            |board: &Board, id: &TaskId| board.tasks.get(id).is_some_and(|task| task.node.is_source());
        if !run.sources {
            let sources: Vec<_> = ids.extract_if(.., |id| is_source(board, id)).collect();
            self.stop(board, &sources, patience)?;
        }
        for id in &ids {
            board.edit(*id, |task| {
                task.loan.is_borrowed = !task.is_wanted;
                let is_source = task.node.is_source() && !task.node.settings.is_disabled;
                task.loan.is_awaited = is_source && (task.loan.is_borrowed || !task.node.fires_once());
                task.refresh();
            });
        }
        let mut outcome =
            self.start(board, &ids, patience).and_then(|()| self.wait_until_idle(board, run, patience));

        board.tasks.values_mut().for_each(|task| task.loan.is_awaited = false);
        let borrowed: Vec<_> =
            board.tasks.iter().filter(|pair| pair.1.loan.is_borrowed).map(|pair| *pair.0).collect();
        match outcome {
            Ok(()) => outcome = self.stop(board, &borrowed, patience),
            Err(_) => self.stop_in_haste(board, &borrowed),
        }
        outcome
    }

    fn wait_until_idle(
        self: &Arc<Self>,
        board: &mut parking_lot::MutexGuard<'_, Board>,
        run: Run<'_>,
        patience: &Patience<'_>,
    ) -> Result<()> {
        let mut prospects = Vec::new();
        let settled = patience.wait(&self.changed, board, |board| {
            // Chosen afresh each time, since an update may replace tasks meanwhile.
            prospects.clear();
            for id in self.select(board, run.only)? {
                prospects.extend(
                    board.tasks.get_mut(&id).map(|task| (id, prospect(task, &self.store, &self.clock, run))),
                );
            }
            let busy: Vec<_> = prospects.iter().filter(|pair| matches!(pair.1, Prospect::Busy(_))).collect();
            // Input that is not due looks ready once it has spilled to disk, long before its task's alarm.
            for (id, _) in &busy {
                if board.tasks[id].alarm_ms.is_some() {
                    board.edit(*id, |_| {});
                }
            }
            self.dispatch_keeping(board, |_, _| false);
            Ok(busy.is_empty().then_some(()))
        })?;
        let is_waiting = prospects.iter().any(|pair| matches!(pair.1, Prospect::Later));
        let describe = |(id, prospect): &(TaskId, Prospect)| match prospect {
            Prospect::Busy(what) => {
                let task = board.tasks.get(id)?;
                let error = task
                    .counters
                    .last_error
                    .as_ref()
                    .map(|error| format!(" (last error: {})", error.message));
                Some(format!("{:?} is {what}{}", task.node.name, error.unwrap_or_default()))
            }
            Prospect::Stuck(why) => Some(why.trim_end().to_owned()),
            Prospect::Blocked(why) if settled.is_none() || !is_waiting => Some(why.clone()),
            _ => None,
        };
        let reasons: String =
            prospects.iter().filter_map(describe).map(|reason| format!("\n- {reason}")).collect();
        match settled {
            None => Err(Error::Timeout(format!(
                "the flow did not become idle in time. Nothing was lost:{reasons}"
            ))),
            Some(()) if reasons.is_empty() => Ok(()),
            Some(()) => Err(Error::Stuck(format!("the flow is stuck. Nothing was lost:{reasons}"))),
        }
    }
}
