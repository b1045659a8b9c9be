//! How a session ends: in a commit, a retry, or a failure that may set its FlowFile aside.

use std::time::Duration;

use headrace_model::units::format_flowfiles;
use headrace_model::{FlowFile, Patch};
use headrace_store::{Change, Depth, Destination, Event, EventKind, Origin, Rank, Ticket};

use super::{Session, blame};
use crate::clock::millis;
use crate::delivery::refreshed;
use crate::error::without_panic;
use crate::{Error, ErrorReport, Relationship, Result};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

pub(crate) fn backoff(earlier_failures: u32) -> Duration {
    doubled(FIRST_BACKOFF, earlier_failures).min(LONGEST_BACKOFF)
}

fn doubled(wait: Duration, times: u32) -> Duration {
    wait.saturating_mul(2u32.saturating_pow(times))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Verdict {
    /// It committed, or had nothing to commit.
    #[default]
    Done,
    /// Its one FlowFile waits in place for another try.
    Retrying,
    /// Its one FlowFile is in the error queue.
    Held,
    /// One of its FlowFiles may be at fault, so they should be tried one at a time.
    Suspect,
    /// Nothing was changed, and the whole processor should back off.
    Blocked,
    Cancelled,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub verdict: Verdict,
    pub taken: Depth,
    pub given: Depth,
    pub has_committed: bool,
    pub has_unparked: bool,
    pub has_set_timer: bool,
    pub has_touched_timer: bool,
    pub expects_more: bool,
    pub pause: Option<Duration>,
    pub error: Option<ErrorReport>,
}

impl Session {
    fn retry_attribute(&self) -> String {
        format!("retryCount.{}", self.name())
    }

    fn input(&self, ticket: Ticket) -> FlowFile {
        self.transaction.taken(ticket).1.flowfile.clone()
    }

    fn retries_of(&self, ticket: Ticket) -> u32 {
        self.input(ticket)
            .attribute(&self.retry_attribute())
            .and_then(|count| count.parse().ok())
            .unwrap_or(0)
    }

    pub(super) fn consider_retry(&mut self, flowfile: &mut FlowFile, relationship: Relationship) {
        let node = &self.trigger.node;
        let has_tries_left =
            self.first_input.is_some_and(|ticket| self.retries_of(ticket) < node.settings.retry.count);
        self.wants_retry |= has_tries_left && node.outlets[relationship.0].is_retried;
        let attribute = self.retry_attribute();
        if flowfile.attribute(&attribute).is_some() {
            Patch::default().remove(&attribute).apply(&mut flowfile.attributes);
        }
    }

    /// With `is_hasty`, a FlowFile that fails is tried again without a wait.
    pub(crate) fn conclude(mut self, result: Result<()>, is_hasty: bool) -> Outcome {
        let result = result.and_then(|()| match self.open_count {
            0 => Ok(()),
            count => Err(Error::Usage(format!(
                "it left {} neither transferred, parked nor removed",
                format_flowfiles(count as u64)
            ))),
        });
        let settled = match (result, self.first_input) {
            (Ok(()), Some(ticket)) if self.wants_retry => self.retry(ticket),
            (Ok(()), _) => self.commit(),
            (Err(error), _) => self.recover_from(&error, is_hasty),
        };
        self.outcome.verdict = settled.unwrap_or_else(|error| match error {
            Error::Cancelled | Error::Store(headrace_store::Error::Closed) => Verdict::Cancelled,
            error => {
                self.report(&error);
                Verdict::Blocked
            }
        });
        self.outcome
    }

    fn commit_transaction(&mut self) -> Result<()> {
        let fresh = headrace_store::Transaction::new(self.store().clone(), self.name());
        std::mem::replace(&mut self.transaction, fresh).commit()?;
        self.outcome.has_committed = true;
        Ok(())
    }

    fn commit(&mut self) -> Result<Verdict> {
        self.record_parked()?;
        self.record_families();
        self.record_timer();
        self.state.move_into(&mut self.transaction, self.trigger.node.name);
        if !self.transaction.is_empty() {
            self.commit_transaction()?;
        }
        for callback in std::mem::take(&mut self.on_commit) {
            let call = || {
                callback();
                Ok(())
            };
            without_panic(call).unwrap_or_else(|error| self.report(&error));
        }
        if !self.on_durable.is_empty() {
            self.store().sync()?;
            for callback in std::mem::take(&mut self.on_durable) {
                without_panic(callback).unwrap_or_else(|error| self.report(&error));
            }
        }
        Ok(Verdict::Done)
    }

    /// Undoes the session and leaves its input at the head of its queue, for later.
    fn put_back(&mut self, ticket: Ticket, mut flowfile: FlowFile, wait: Duration) -> Result<Verdict> {
        flowfile.available_ms = self.clock.now().wall_ms + millis(wait);
        self.transaction.discard();
        self.transaction.put_back(ticket, flowfile);
        self.commit_transaction().map(|()| Verdict::Retrying)
    }

    fn retry(&mut self, ticket: Ticket) -> Result<Verdict> {
        let (mut flowfile, retries, retry) =
            (self.input(ticket), self.retries_of(ticket), &self.trigger.node.settings.retry);
        Patch::default()
            .set(&self.retry_attribute(), &(retries + 1).to_string())
            .apply(&mut flowfile.attributes);
        self.put_back(ticket, flowfile, doubled(retry.first_wait, retries).min(retry.longest_wait))
    }

    fn recover_from(&mut self, error: &Error, is_hasty: bool) -> Result<Verdict> {
        if matches!(error, Error::Cancelled) || self.store().is_closed() {
            return Ok(Verdict::Cancelled);
        }
        self.report(error);
        let node = self.trigger.node.clone();
        // Damaged content never heals, so waiting for it would only hold up the healthy.
        let is_damaged = matches!(
            error,
            Error::Store(headrace_store::Error::Damaged(_) | headrace_store::Error::ContentGone)
        );
        let is_blamed = !error.is_outage() && (is_damaged || !node.settings.blocks_on_error);
        let Some(ticket) = self.first_input.filter(|_| is_blamed) else { return Ok(Verdict::Blocked) };
        if self.outcome.taken.count > 1 {
            return Ok(Verdict::Suspect);
        }
        let mut flowfile = self.input(ticket);
        flowfile.failures += 1;
        if flowfile.failures < node.settings.error_tries {
            let wait = if is_hasty { Duration::ZERO } else { backoff(flowfile.failures - 1) };
            return self.put_back(ticket, flowfile, wait);
        }
        let held = Event::new(
            EventKind::Route,
            format!("Held in {} after {} tries", node.set_aside, flowfile.failures),
        );
        blame(&mut flowfile, error);
        self.transaction.discard();
        let change = Change::of(Origin::Taken(ticket), refreshed(flowfile)).noting(held);
        self.transaction.push(change.to(Destination::new(node.set_aside, Rank::new())));
        self.commit_transaction().map(|()| Verdict::Held)
    }
}
