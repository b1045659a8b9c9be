//! How a processor is scheduled, and what happens when it fails.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use headrace_model::declaration::Declaration;
use headrace_model::definition::Component;
use headrace_model::parameters::Parameters;
use headrace_model::units::parse_duration;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::essence::{LONGEST_BACKOFF, NO_TIME, PENALTY, RETRIES, YIELD};

const MAX_CONCURRENCY: u32 = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Schedule {
    /// Whenever there is work.
    #[default]
    Continuous,
    /// With this pause after each trigger.
    Every(Duration),
    Cron(Box<Cron>),
}

impl Schedule {
    fn parse(strategy: Option<&str>, period: &str) -> Result<Self, String> {
        if strategy != Some("CRON_DRIVEN") {
            let period = parse_duration(period)?;
            return Ok(if period.is_zero() { Self::Continuous } else { Self::Every(period) });
        }
        let parser = CronParser::builder().seconds(Seconds::Required).year(Year::Optional);
        match parser.sloppy_ranges(true).dom_and_dow(true).build().parse(period.trim()) {
            Ok(cron) => Ok(Self::Cron(cron.into())),
            Err(error) => {
                Err(format!("{period:?} is not a cron schedule of six fields, seconds first: {error}"))
            }
        }
    }

    /// The time from a trigger that ends at `wall_ms` to the next.
    pub fn pause_after(&self, wall_ms: u64) -> Duration {
        match self {
            Self::Continuous => Duration::ZERO,
            Self::Every(period) => *period,
            Self::Cron(cron) => {
                let second = Timestamp::from_second((wall_ms / 1000) as i64).unwrap_or_default();
                let next = cron.find_next_occurrence(&second.to_zoned_datetime(TimeZone::system()), false);
                let pause_ms = |next: jiff::ZonedDateTime| {
                    (next.timestamp().as_millisecond() as u64).saturating_sub(wall_ms)
                };
                // One more, because the two clocks are read in whole milliseconds that do not line up.
                next.map_or(Duration::MAX, |next| Duration::from_millis(pause_ms(next) + 1))
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Retry {
    pub relationships: Vec<String>,
    pub count: u32,
    pub first_wait: Duration,
    pub longest_wait: Duration,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub is_disabled: bool,
    pub concurrency: u32,
    pub schedule: Schedule,
    pub penalty: Duration,
    pub retry: Retry,
    pub blocks_on_error: bool,
    pub error_tries: u32,
}

impl Settings {
    pub fn of(
        component: &Component,
        declaration: &Declaration,
        parameters: &Parameters,
    ) -> Result<Self, String> {
        let duration = |text: &Option<String>, default| parse_duration(text.as_deref().unwrap_or(default));
        let penalty = duration(&component.penalty_duration, PENALTY)?;
        let period =
            parameters.substitute(component.scheduling_period.as_deref().unwrap_or(NO_TIME), false)?;
        let concurrency = component.concurrently_schedulable_task_count.unwrap_or(1);
        if !(1..=MAX_CONCURRENCY).contains(&concurrency) {
            return Err(format!("concurrency must be from 1 to {MAX_CONCURRENCY}"));
        }
        Ok(Self {
            is_disabled: component.scheduled_state.as_deref() == Some("DISABLED"),
            concurrency: if declaration.serial { 1 } else { concurrency },
            schedule: Schedule::parse(component.scheduling_strategy.as_deref(), &period)?,
            penalty,
            retry: Retry {
                relationships: component.retried_relationships.clone().unwrap_or_default(),
                count: component.retry_count.unwrap_or(RETRIES),
                first_wait: match component.backoff_mechanism.as_deref() {
                    Some("YIELD_PROCESSOR") => duration(&component.yield_duration, YIELD)?,
                    _ => penalty,
                },
                longest_wait: duration(&component.max_backoff_period, LONGEST_BACKOFF)?,
            },
            blocks_on_error: match component.on_error.as_deref() {
                None => declaration.external_effects,
                Some("block") => true,
                Some("hold") => false,
                Some(other) => return Err(format!("on_error is \"hold\" or \"block\", not {other:?}")),
            },
            error_tries: component.error_tries.unwrap_or(3),
        })
    }
}
