//! The processor that simulated flows are made of.
//!
//! A FlowFile's `trail` names it and all that was done to it. Its `lane` is the path that it has taken, within
//! which the engine promises order. What a step does depends only on the order within a lane, so the model
//! need not know the timing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use headrace_engine::model::{FlowFile, Patch};
use headrace_engine::{Error, Item, Processor, Result, Session, processor};

/// The lane of whatever has been penalized or has met concurrency.
pub const UNORDERED: &str = "unordered";
const DELAY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Counts each lane in its state, and adds the count to the trail.
    Count,
    /// Writes the content anew, backwards.
    Reverse,
    /// Parks every other FlowFile of a lane, and lets it follow the next.
    Swap,
    /// Sends a clone ahead of each FlowFile that is none itself.
    Double,
    /// Sends a FlowFile back upstream, up to twice.
    Loop,
    /// Penalizes the FlowFiles of odd size.
    Penalize,
    /// Parks each FlowFile until its deadline.
    Delay,
    Pass,
}

pub const KINDS: [Kind; 8] = {
    use Kind::*;
    [Count, Reverse, Swap, Double, Loop, Penalize, Delay, Pass]
};

/// How a step undoes some of its sessions, once all their work is done.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    None,
    /// An error that is blamed on a FlowFile.
    Error,
    /// An error that makes the whole step back off.
    Block,
    /// A transfer to a relationship that is retried.
    Retry,
}

pub const FLAWS: [Flaw; 4] = [Flaw::None, Flaw::Error, Flaw::Block, Flaw::Retry];

processor! {
    /// Does what its kind says.
    #[component("Step")]
    pub struct Step {
        /// A position in `KINDS`.
        #[property("Kind")]
        kind: u64,

        /// A position in `FLAWS`.
        #[property("Flaw")]
        flaw: u64,

        /// How many FlowFiles a session takes.
        #[property("Batch")]
        batch: u64,

        /// What it marks FlowFiles with.
        #[property("Mark")]
        mark: String,

        /// Whether it marks `relays`, in place of the trail and the lane.
        #[property("Relay")]
        is_relay: bool,

        /// Whether it has more than one thread.
        #[property("Concurrent")]
        is_concurrent: bool,
    }

    relationships {
        /// Onwards.
        SUCCESS = "success",
        /// Back upstream.
        AGAIN = "again",
        /// Undoes the session.
        RETRY = "retry",
    }
}

pub fn text(flowfile: &FlowFile, attribute: &str) -> String {
    flowfile.attribute(attribute).unwrap_or_default().to_string()
}

fn set(item: &mut Item, attribute: &str, value: &str) {
    item.update(Patch::default().set(attribute, value));
}

fn extend(item: &mut Item, attribute: &str, mark: &str) {
    set(item, attribute, &format!("{} {mark}", text(item, attribute)));
}

fn follow(item: &mut Item, mark: &str) {
    extend(item, "trail", mark);
    if text(item, "lane") != UNORDERED {
        extend(item, "lane", mark);
    }
}

/// Only the timer brings them back, so they stay parked if it is lost.
fn release_those_due(session: &mut Session) -> Result<Vec<Item>> {
    let (now_ms, mut wait_ms) = (session.running_ms(), 0);
    let due = session.unpark_range(&[], None, usize::MAX, |one| {
        wait_ms = text(one, "due").parse::<u64>().unwrap().saturating_sub(now_ms);
        wait_ms == 0
    })?;
    if wait_ms > 0 {
        session.wake_after(Duration::from_millis(wait_ms));
    }
    Ok(due)
}

impl Step {
    fn process(&self, mut item: Item, session: &mut Session) -> Result<()> {
        if self.is_concurrent {
            set(&mut item, "lane", UNORDERED);
        }
        match self.is_relay {
            true => extend(&mut item, "relays", &self.mark),
            false => follow(&mut item, &self.mark),
        }
        let (trail, lane) = (text(&item, "trail"), text(&item, "lane"));
        match KINDS[self.kind as usize] {
            Kind::Count => {
                let count = session.state(&lane).map_or(0, |count| count.parse().unwrap()) + 1;
                session.set_state(&lane, Some(count.to_string()));
                if lane != UNORDERED {
                    extend(&mut item, "trail", &format!("#{count}"));
                }
            }
            Kind::Reverse => {
                let mut content = session.contents().read(&item.content)?;
                content.reverse();
                item.content = session.writes().write(&content)?;
            }
            Kind::Swap if lane != UNORDERED => {
                let Some(follower) = session.unpark(Some(lane.as_bytes()), 1)?.pop() else {
                    session.park(item, lane.as_bytes());
                    return Ok(());
                };
                session.transfer(item, SUCCESS)?;
                item = follower;
            }
            Kind::Double if !trail.contains("clone") => {
                let mut clone = session.clone_of(&item);
                extend(&mut clone, "trail", "clone");
                session.transfer(clone, SUCCESS)?;
            }
            Kind::Loop if trail.matches("again").count() < item.size() as usize % 3 => {
                follow(&mut item, "again");
                return session.transfer(item, AGAIN);
            }
            Kind::Penalize if item.size() % 2 == 1 => {
                set(&mut item, "lane", UNORDERED);
                session.penalize(&mut item, Some(DELAY));
            }
            Kind::Delay => {
                set(&mut item, "due", &(session.running_ms() + DELAY.as_millis() as u64).to_string());
                session.park(item, b"delayed");
                session.wake_after(DELAY);
                return Ok(());
            }
            _ => {}
        }
        session.transfer(item, SUCCESS)
    }
}

impl Processor for Step {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        // The same work fails again until the clock has moved.
        let mut luck = DefaultHasher::new();
        session.running_ms().hash(&mut luck);
        if session.is_woken() && KINDS[self.kind as usize] == Kind::Delay {
            for item in release_those_due(session)? {
                session.transfer(item, SUCCESS)?;
            }
        }
        let items = session.get(self.batch as usize)?;
        let has_input = !items.is_empty();
        for item in items {
            text(&item, "trail").hash(&mut luck);
            self.process(item, session)?;
        }
        if self.is_concurrent {
            // Lets other sessions overtake it.
            std::thread::sleep(Duration::from_micros(luck.finish() % 200));
        }
        match FLAWS[self.flaw as usize] {
            Flaw::Error | Flaw::Block if luck.finish().is_multiple_of(5) => {
                Err(Error::Processing("bad luck".into()))
            }
            Flaw::Retry if has_input && luck.finish().is_multiple_of(5) => {
                let token = session.create(&[]);
                session.transfer(token, RETRY)
            }
            _ => Ok(()),
        }
    }
}
