//! One node as the scheduler sees it: whether it can run now, and what follows from how it ran.

use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;

use headrace_model::Name;
use headrace_store::{Depth, Store};

use super::crew::Crew;
use crate::clock::Now;
use crate::graph::{Link, Node, PICKS, Schedule};
use crate::session::{Allowance, Outcome, Trigger, Turn, Verdict, backoff, stored_timer};
use crate::{Cancellation, Error, ErrorReport};

/// After this many FlowFiles in a row are held, the fault is not a passing one, and tries stop waiting.
const HELD_STREAK: u32 = 5;
const FIRST_IDLE_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_IDLE_PAUSE: Duration = Duration::from_secs(1);
/// A cron tick that could not be used within this time is not made up.
const CRON_GRACE_MS: u64 = 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Phase {
    #[default]
    Stopped,
    Starting,
    Running,
    Stopping,
}

pub(super) enum Readiness {
    /// It has no work.
    Idle,
    /// It has work from this running time on.
    At(u64),
    /// It has work, and this connection is full.
    Blocked(Name),
    Ready(Allowance),
}

#[derive(Clone, Default)]
pub(crate) struct Counters {
    pub triggers: u64,
    pub taken: Depth,
    pub given: Depth,
    pub errors: u64,
    pub last_error: Option<ErrorReport>,
}

/// What a run until idle wants of a task.
#[derive(Clone, Copy, Default)]
pub(super) struct Loan {
    /// The run started it, and will stop it again.
    pub is_borrowed: bool,
    /// A source that has not yet handed over what is there.
    pub is_awaited: bool,
    /// Its timer was set for parked FlowFiles that have all left since.
    pub is_timer_moot: bool,
}

/// Running times before which it is not triggered.
#[derive(Clone, Copy, Default)]
pub(super) struct Waits {
    pub schedule_ms: u64,
    pub pause_ms: u64,
    /// Applies to polling a source only, so its input and its timer are not held up.
    pub poll_ms: u64,
    /// The source has been told of new data since its latest trigger began, so it is polled at once.
    pub is_cut_short: bool,
}

/// How its latest triggers went.
#[derive(Clone, Copy, Default)]
pub(crate) struct Streaks {
    pub blocked: u32,
    pub fruitless: u32,
    held: u32,
    /// How many FlowFiles are still to be tried one at a time.
    suspects: u64,
}

pub(crate) struct Task {
    pub node: Arc<Node>,
    pub(super) crew: Option<Crew>,
    pub is_wanted: bool,
    pub phase: Phase,
    /// Nothing new may begin: the flow around it is being changed.
    pub is_fenced: bool,
    /// It has left the flow, and is forgotten once it has stopped.
    pub is_retired: bool,
    pub active: u32,
    /// The threads that are sending or receiving here.
    pub guests: Vec<ThreadId>,
    pub start_error: Option<Error>,
    pub timer_ms: Option<u64>,
    /// An open session has been woken by the timer, so no other is.
    pub(super) is_waking: bool,
    pub counters: Counters,
    pub streaks: Streaks,
    pub(super) loan: Loan,
    pub(super) waits: Waits,
    pub(super) alarm_ms: Option<u64>,
    pub(super) cancellation: Cancellation,
    turn: Arc<Turn>,
}

impl Task {
    pub fn new(node: Arc<Node>, store: &Store) -> Self {
        Self {
            timer_ms: stored_timer(store, &node.name),
            is_waking: false,
            node,
            crew: None,
            is_wanted: false,
            phase: Phase::Stopped,
            is_fenced: false,
            is_retired: false,
            active: 0,
            guests: Vec::new(),
            start_error: None,
            counters: Counters::default(),
            streaks: Streaks::default(),
            loan: Loan::default(),
            waits: Waits::default(),
            alarm_ms: None,
            cancellation: Cancellation::default(),
            turn: Arc::default(),
        }
    }

    /// Whether it is meant to run, and not just on loan to a run until idle.
    pub fn is_kept_running(&self) -> bool {
        self.is_wanted && !self.loan.is_borrowed
    }

    pub fn state(&self) -> &'static str {
        match self.phase {
            Phase::Stopped if self.node.settings.is_disabled => "disabled",
            Phase::Stopped => "stopped",
            Phase::Starting => "starting",
            Phase::Running if self.is_wanted => "running",
            Phase::Running | Phase::Stopping => "stopping",
        }
    }

    pub fn is_at_rest(&self) -> bool {
        self.active == 0 && self.phase == if self.is_wanted { Phase::Running } else { Phase::Stopped }
    }

    pub(super) fn shares_threads(&self) -> bool {
        self.node.instance.declaration().brief && !self.node.instance.recipe.kind.is_hosted()
    }

    /// Forgets back-off, as someone has asked for it to run.
    pub(super) fn refresh(&mut self) {
        (self.waits.pause_ms, self.waits.poll_ms, self.streaks.blocked, self.streaks.fruitless) =
            (0, 0, 0, 0);
    }

    pub(super) fn begin_schedule(&mut self, now: Now) {
        let schedule = &self.node.settings.schedule;
        let waits_for_a_tick = matches!(schedule, Schedule::Cron(_)) && !self.loan.is_borrowed;
        self.waits.schedule_ms =
            if waits_for_a_tick { now.after(schedule.pause_after(now.wall_ms)) } else { 0 };
    }

    pub(super) fn cancel(&mut self) {
        std::mem::take(&mut self.cancellation).cancel();
    }

    fn free_timer_ms(&self) -> Option<u64> {
        self.timer_ms.filter(|_| !self.is_waking)
    }

    /// When the earliest of its queued input can be taken.
    pub(super) fn input_ms(&self, store: &Store, now: Now, is_cycle_only: bool) -> Option<u64> {
        let inputs = self.node.wiring.inputs.iter().filter(|link| link.is_in_cycle || !is_cycle_only);
        inputs
            .filter_map(|link| store.available_ms(link.id, &*PICKS))
            .min()
            .map(|wall_ms| now.running_at(wall_ms))
    }

    /// With `is_draining`, the connections to output ports apply no back pressure.
    pub(super) fn readiness(&mut self, store: &Store, now: Now, is_draining: bool) -> Readiness {
        let Node { wiring, settings, .. } = &*self.node;
        let entering = wiring.cycle.iter().map(|link| link.room(store.depth(link.id)).count).min();
        let is_cycle_only = entering == Some(0);
        let polls =
            self.node.is_source() && !is_cycle_only && (self.loan.is_awaited || !self.loan.is_borrowed);
        if self.waits.is_cut_short {
            self.waits.poll_ms = 0;
        }
        let causes = [
            self.input_ms(store, now, is_cycle_only),
            self.free_timer_ms(),
            polls.then_some(self.waits.poll_ms),
        ];
        let Some(due_ms) = causes.into_iter().flatten().min().filter(|_| !self.node.is_terminal()) else {
            return Readiness::Idle;
        };
        if matches!(settings.schedule, Schedule::Cron(_))
            && (1..now.running_ms.saturating_sub(CRON_GRACE_MS)).contains(&self.waits.schedule_ms)
        {
            self.waits.schedule_ms = now.after(settings.schedule.pause_after(now.wall_ms));
        }
        let due_ms = due_ms.max(self.waits.schedule_ms).max(self.waits.pause_ms);
        if due_ms > now.running_ms {
            return Readiness::At(due_ms);
        }
        // A retry undoes its whole session, so it must not have company.
        let is_one_by_one = self.streaks.suspects > 0 || !settings.retry.relationships.is_empty();
        let (mut count, mut bytes) = (if is_one_by_one { 1 } else { u64::MAX }, u64::MAX);
        let applies = |link: &&Arc<Link>| !(is_draining && link.is_before_terminal);
        for link in wiring.outputs.iter().filter(applies) {
            match link.room(store.depth(link.id)) {
                Depth { count: 0, .. } => return Readiness::Blocked(link.id),
                room => (count, bytes) = (count.min(room.count), bytes.min(room.bytes)),
            }
        }
        Readiness::Ready(Allowance {
            count: count as usize,
            bytes,
            entering: entering.unwrap_or(count) as usize,
        })
    }

    pub(super) fn is_held_back(&self, store: &Store, is_draining: bool) -> bool {
        let wiring = &self.node.wiring;
        let outputs = wiring.outputs.iter().filter(|link| !(is_draining && link.is_before_terminal));
        self.streaks.blocked > 0
            || store.check_open().is_err()
            || outputs.chain(&wiring.cycle).any(|link| link.is_full(store.depth(link.id)))
    }

    pub(super) fn has_free_thread(&self) -> bool {
        self.active
            < if self.loan.is_awaited && self.node.fires_once() { 1 } else { self.node.settings.concurrency }
    }

    pub(super) fn trigger(&self, allowance: Allowance, now: Now) -> Trigger {
        Trigger {
            node: self.node.clone(),
            allowance,
            number: self.counters.triggers as usize,
            is_woken: allowance.count > 0
                && self.free_timer_ms().is_some_and(|due_ms| due_ms <= now.running_ms),
            is_awaited: self.loan.is_awaited,
            is_borrowed: self.loan.is_borrowed,
            cancellation: self.cancellation.clone(),
            turn: self.turn.clone(),
        }
    }

    pub(super) fn is_hasty(&self) -> bool {
        self.streaks.held >= HELD_STREAK
    }

    /// Returns the error if it is news, and so worth logging.
    pub(super) fn count_error(&mut self, mut report: ErrorReport) -> Option<ErrorReport> {
        self.counters.errors += report.count;
        let earlier = self.counters.last_error.take().filter(|earlier| earlier.message == report.message);
        report.count += earlier.as_ref().map_or(0, |earlier| earlier.count);
        let report = self.counters.last_error.insert(report);
        earlier.is_none().then(|| report.clone())
    }

    pub(super) fn absorb(&mut self, outcome: &Outcome, was_awaited: bool, store: &Store, now: Now) {
        let Streaks { blocked, held, suspects, .. } = &mut self.streaks;
        match outcome.verdict {
            Verdict::Cancelled => return,
            Verdict::Suspect => return *suspects = outcome.taken.count,
            Verdict::Retrying => return (*blocked, *suspects) = (0, (*suspects).max(1)),
            Verdict::Blocked => {
                self.waits.pause_ms = now.after(backoff(*blocked));
                return *blocked += 1;
            }
            Verdict::Held => *held += 1,
            Verdict::Done if outcome.taken.count > 0 => *held = 0,
            Verdict::Done => {}
        }
        (*blocked, *suspects) = (0, suspects.saturating_sub(outcome.taken.count));
        self.counters.taken += outcome.taken;
        if outcome.verdict == Verdict::Done {
            self.counters.given += outcome.given;
            self.follow_timer(outcome, store);
        }
        self.pace(outcome, was_awaited, store, now);
    }

    fn follow_timer(&mut self, outcome: &Outcome, store: &Store) {
        if outcome.has_touched_timer {
            self.timer_ms = stored_timer(store, &self.node.name);
        }
        if outcome.has_unparked || outcome.has_set_timer {
            self.loan.is_timer_moot = outcome.has_unparked && store.depth(self.node.parked).count == 0;
        }
    }

    /// Sets when it may run next, so that it keeps to its schedule and never spins.
    fn pace(&mut self, outcome: &Outcome, was_awaited: bool, store: &Store, now: Now) {
        let is_source = self.node.is_source();
        let is_fruitful =
            outcome.taken.count + outcome.given.count > 0 || (outcome.has_committed && !is_source);
        let is_ignoring_input =
            || self.active == 0 && self.input_ms(store, now, false) == Some(now.running_ms);
        let pause = if is_fruitful || outcome.pause.is_some() || !(is_source || is_ignoring_input()) {
            self.streaks.fruitless = 0;
            outcome.pause.unwrap_or_default()
        } else {
            self.streaks.fruitless += 1;
            FIRST_IDLE_PAUSE
                .saturating_mul(2u32.saturating_pow(self.streaks.fruitless - 1))
                .min(LONGEST_IDLE_PAUSE)
        };
        // A run that began during this trigger wants a fresh look at once.
        if was_awaited || !self.loan.is_awaited {
            *if is_source { &mut self.waits.poll_ms } else { &mut self.waits.pause_ms } = now.after(pause);
        }
        if !outcome.expects_more {
            self.waits.schedule_ms = now.after(self.node.settings.schedule.pause_after(now.wall_ms));
            self.loan.is_awaited &= !was_awaited || (is_fruitful && !self.node.fires_once());
        }
    }
}
