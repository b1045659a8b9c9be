//! ControlRate. Without groups, FlowFiles over the rate stay in their queue and apply back pressure.
//! With groups, a bounded number are parked, so that one busy group does not hold up the others.

mod window;

use std::collections::HashMap;
use std::time::Duration;

use headrace_engine::model::{FlowFile, units};
use headrace_engine::{DataSize, Error, Item, Processor, Relationship, Result, Session, choices, processor};
use parking_lot::Mutex;

use self::window::Window;

const BATCH: usize = 1000;
/// As many as a connection holds by default.
const MOST_PARKED: u64 = 10_000;

choices! {
    enum Criteria {
        Data = "data rate",
        Count = "flowfile count",
        Attribute = "attribute value",
        DataOrCount = "data rate or flowfile count",
    }
}

choices! {
    enum Strategy { Hold = "Hold FlowFile", Route = "Route to 'rate exceeded'" }
}

processor! {
    /// Limits how much passes in any stretch of time: bytes, FlowFiles, or the sum of an attribute.
    ///
    /// It counts from when the engine opened, or its own settings last changed.
    #[component("org.apache.nifi.processors.standard.ControlRate", input = Input::Required, serial = true, brief = true)]
    pub struct ControlRate {
        /// What is limited.
        #[property("Rate Control Criteria", default = "data rate")]
        rate_control_criteria: Criteria,

        /// The stretch of time that the limits are for.
        #[property("Time Duration", default = "1 min")]
        time_duration: Duration,

        /// The limit, if there is only one: a size or a number, to suit the criteria.
        #[property("Maximum Rate")]
        maximum_rate: Option<String>,

        /// The limit on content, for `data rate or flowfile count`, or in place of `maximum_rate`.
        #[property("Maximum Data Rate")]
        maximum_data_rate: Option<DataSize>,

        /// The limit on FlowFiles, for `data rate or flowfile count`, or in place of `maximum_rate`.
        #[property("Maximum FlowFile Rate")]
        maximum_flowfile_rate: Option<u64>,

        /// Whether FlowFiles over the limit wait, or go to the relationship `rate exceeded`.
        #[property("Rate Exceeded Strategy", default = "Hold FlowFile")]
        rate_exceeded_strategy: Strategy,

        /// For `attribute value`: the attribute to add up.
        #[property("Rate Controlled Attribute")]
        rate_controlled_attribute: Option<String>,

        /// Gives each value of this attribute limits of its own.
        #[property("Grouping Attribute")]
        grouping_attribute: Option<String>,
    }

    relationships {
        /// FlowFiles within the rate.
        SUCCESS = "success",
        /// FlowFiles whose controlled attribute is not a whole number, 1 or more.
        FAILURE = "failure",
    }

    prepare = Throttle::new;
}

enum Measure {
    Bytes,
    Count,
    Attribute(String),
}

impl Measure {
    fn of(&self, flowfile: &FlowFile) -> Result<u64> {
        match self {
            Self::Bytes => Ok(flowfile.size()),
            Self::Count => Ok(1),
            Self::Attribute(name) => flowfile
                .attribute(name)
                .and_then(|text| text.parse().ok().filter(|&amount| amount > 0 && !text.starts_with('+')))
                .ok_or_else(|| Error::processing(format!("{name} is not a whole number, 1 or more"))),
        }
    }
}

struct Throttle {
    limits: Vec<(Measure, u64)>,
    period_ms: u64,
    grouping_attribute: Option<String>,
    /// Has `rate exceeded`, unless FlowFiles are to wait.
    routes: Vec<String>,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    /// By group, one window for each limit.
    windows: HashMap<String, [Window; 2]>,
    swept_ms: u64,
}

enum Verdict {
    Pass,
    Until(u64),
}

impl Throttle {
    fn new(settings: ControlRate) -> Result<Self, String> {
        let criteria = settings.rate_control_criteria;
        let shared = settings.maximum_rate.as_deref().filter(|_| criteria != Criteria::DataOrCount);
        let whole = |text: &str| text.trim().parse().map_err(|_| format!("{text:?} is not a whole number"));
        let limit = |keyword, own: Option<u64>, parse: &dyn Fn(&str) -> Result<u64, String>| match shared
            .map(parse)
            .or(own.map(Ok))
        {
            Some(Ok(0)) | None => Err(format!("{keyword} is required, and must be more than 0")),
            Some(limit) => limit.map_err(|problem| format!("maximum_rate: {problem}")),
        };
        let mut limits = Vec::new();
        if matches!(criteria, Criteria::Data | Criteria::DataOrCount) {
            let own = settings.maximum_data_rate.map(|size| size.0);
            limits.push((Measure::Bytes, limit("maximum_data_rate", own, &units::parse_size)?));
        }
        if matches!(criteria, Criteria::Count | Criteria::DataOrCount) {
            limits.push((
                Measure::Count,
                limit("maximum_flowfile_rate", settings.maximum_flowfile_rate, &whole)?,
            ));
        }
        if criteria == Criteria::Attribute {
            let name = settings.rate_controlled_attribute.ok_or("rate_controlled_attribute is required")?;
            limits.push((Measure::Attribute(name), limit("maximum_rate", None, &whole)?));
        }
        Ok(Self {
            limits,
            period_ms: settings.time_duration.as_millis().clamp(1, 1 << 40) as u64,
            grouping_attribute: settings.grouping_attribute,
            routes: Vec::from_iter(
                (settings.rate_exceeded_strategy == Strategy::Route).then(|| "rate exceeded".into()),
            ),
            usage: Mutex::default(),
        })
    }

    fn full_until_ms(&self, windows: &mut [Window; 2], now_ms: u64) -> Option<u64> {
        windows.iter_mut().for_each(|window| window.slide(now_ms));
        windows.iter().zip(&self.limits).filter_map(|(window, limit)| window.full_until_ms(limit.1)).max()
    }

    /// Counts the FlowFile against its group's limits, if there is room.
    fn judge(&self, flowfile: &FlowFile, group: &str, usage: &mut Usage, now_ms: u64) -> Result<Verdict> {
        let mut amounts = [0; 2];
        for (amount, (measure, _)) in amounts.iter_mut().zip(&self.limits) {
            *amount = measure.of(flowfile)?;
        }
        let windows = usage.windows.entry(group.into()).or_default();
        if let Some(time_ms) = self.full_until_ms(windows, now_ms) {
            return Ok(Verdict::Until(time_ms));
        }
        for ((window, amount), (_, limit)) in windows.iter_mut().zip(amounts).zip(&self.limits) {
            window.add(amount, *limit, now_ms, self.period_ms);
        }
        Ok(Verdict::Pass)
    }

    /// Sends on the parked FlowFiles that there is room for. If any are left, returns when the next may go.
    fn release(&self, session: &mut Session, usage: &mut Usage) -> Result<Option<u64>> {
        let (mut start, mut reopens_ms, now_ms) = (Vec::new(), None::<u64>, session.running_ms());
        loop {
            let mut refused = None;
            let items = session.unpark_by_key((&start, None), usize::MAX, |key, flowfile| {
                let group = String::from_utf8_lossy(key);
                if let Ok(Verdict::Until(time_ms)) = self.judge(flowfile, &group, usage, now_ms) {
                    refused = Some((group.into_owned(), time_ms));
                }
                refused.is_none()
            })?;
            items.into_iter().try_for_each(|item| session.transfer(item, SUCCESS))?;
            let Some((group, time_ms)) = refused else { return Ok(reopens_ms) };
            session.wake_after(Duration::from_millis(time_ms - now_ms));
            start = [group.as_bytes(), &[0]].concat();
            reopens_ms = Some(reopens_ms.map_or(time_ms, |earlier| earlier.min(time_ms)));
        }
    }

    /// Takes one FlowFile at a time, so that none over the rate leaves its queue.
    fn send_while_open(&self, session: &mut Session, usage: &mut Usage) -> Result<()> {
        let now_ms = session.running_ms();
        for _ in 0..BATCH {
            let windows = usage.windows.get_mut("");
            if let Some(time_ms) = windows.and_then(|windows| self.full_until_ms(windows, now_ms)) {
                session.pause(Duration::from_millis(time_ms - now_ms));
                break;
            }
            let Some(item) = session.get(1)?.pop() else { break };
            self.send(item, session, usage)?;
        }
        Ok(())
    }

    fn send(&self, item: Item, session: &mut Session, usage: &mut Usage) -> Result<()> {
        let now_ms = session.running_ms();
        let group =
            self.grouping_attribute.as_ref().and_then(|name| item.attribute(name)).unwrap_or_default();
        match self.judge(&item, &group, usage, now_ms) {
            Err(error) => session.fail(item, error, FAILURE),
            Ok(Verdict::Pass) => session.transfer(item, SUCCESS),
            Ok(Verdict::Until(_)) if !self.routes.is_empty() => {
                session.transfer(item, Relationship(FIRST_ROUTE))
            }
            Ok(Verdict::Until(time_ms)) => {
                session.wake_after(Duration::from_millis(time_ms - now_ms));
                let key = group.into_owned();
                session.park_for_later(item, key.as_bytes())
            }
        }
    }
}

impl Processor for Throttle {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        let (usage, now_ms) = (&mut *self.usage.lock(), session.running_ms());
        if now_ms >= usage.swept_ms + self.period_ms {
            usage.swept_ms = now_ms;
            usage.windows.retain(|_, windows| {
                self.full_until_ms(windows, now_ms).is_some() || !windows.iter().all(Window::is_empty)
            });
        }
        // First, so that a group with FlowFiles left over is full, and its new ones line up behind them.
        let reopens_ms = self.release(session, usage)?;
        if self.grouping_attribute.is_none() && self.routes.is_empty() {
            return self.send_while_open(session, usage);
        }
        match reopens_ms.filter(|_| session.parked_count() >= MOST_PARKED) {
            Some(time_ms) => session.pause(Duration::from_millis(time_ms - now_ms)),
            None => session.get(BATCH)?.into_iter().try_for_each(|item| self.send(item, session, usage))?,
        }
        Ok(())
    }

    fn routes(&self) -> &[String] {
        &self.routes
    }
}
