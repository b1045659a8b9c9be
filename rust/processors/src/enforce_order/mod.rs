//! EnforceOrder: FlowFiles leave in the order of a number in an attribute, per group.
//!
//! Early FlowFiles are parked under their group and number, so the store keeps them sorted and they need no
//! state of their own. A trigger touches only the groups that have input or whose time has come.

mod exits;
mod group;
mod groups;
mod key;
mod reading;
mod round;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use headrace_engine::model::FlowFile;
use headrace_engine::{Error, Expression, Processor, Result, Session, Subject, processor};
use parking_lot::Mutex;

use self::group::Timeouts;
use self::groups::Groups;
use self::key::Place;
use self::round::Round;
use crate::common::parsed::Parsed;

/// The status names this many stalled groups. The state has them all.
const SHOWN_GROUPS: usize = 100;
/// At a start, this many parked FlowFiles are checked against the settings.
const SAMPLED_PARKED: usize = 1000;

processor! {
    /// Lets FlowFiles through in the order of a number in an attribute, and has early ones wait for their turn.
    #[component(
        "org.apache.nifi.processors.standard.EnforceOrder",
        input = Input::Required,
        serial = true,
        brief = true,
        tidying_timer = true,
    )]
    pub struct EnforceOrder {
        /// The name of the attribute that holds each FlowFile's number, a 64-bit integer.
        #[property("Order Attribute", positional, formerly = "order-attribute")]
        order_attribute: String,

        /// Names the FlowFile's group, such as `${device}`. Each group has an order of its own.
        #[property("Group Identifier", default = "default", nifi_default = "${filename}", formerly = "group-id")]
        group_identifier: Expression,

        /// The first number of a new group, evaluated on the first FlowFile that arrives for it.
        #[property("Initial Order", default = "0", formerly = "initial-order")]
        initial_order: Parsed<i64>,

        /// The last number of a group, evaluated once for it. A higher one goes to `failure`.
        #[property("Maximum Order", formerly = "maximum-order")]
        maximum_order: Option<Parsed<i64>>,

        /// How many FlowFiles to take at a time.
        #[property("Batch Count", default = "1000", formerly = "batch-count")]
        batch_count: NonZeroUsize,

        /// How long an early FlowFile waits before it goes to `overtook`. Time with the engine closed does not count.
        #[property("Wait Timeout", default = "10 min", formerly = "wait-timeout")]
        wait_timeout: Duration,

        /// Forgets a group after this long with nothing arriving or waiting. By default none is forgotten.
        #[property("Inactive Timeout", nifi_default = "30 min", formerly = "inactive-timeout")]
        inactive_timeout: Option<Duration>,
    }

    relationships {
        /// FlowFiles whose turn has come.
        SUCCESS = "success",
        /// Early FlowFiles, penalized. If it is unconnected or loops straight back, they are parked instead.
        WAIT = "wait" (parks),
        /// FlowFiles that stopped waiting for a missing number, in order.
        OVERTOOK = "overtook" (needs_decision) or "timeout",
        /// FlowFiles whose number has already been passed: repeats and latecomers.
        SKIPPED = "skipped",
        /// FlowFiles without a valid group or number. `EnforceOrder.detail` says why.
        FAILURE = "failure",
    }

    prepare = Orderer::new;
}

impl EnforceOrder {
    /// A FlowFile's group and number.
    #[inline]
    fn position_of<'a>(&'a self, subject: &'a Subject<'a>) -> Result<(Cow<'a, str>, i64)> {
        let (group, attribute) = (self.group_identifier.evaluate(subject)?, &self.order_attribute);
        if group.trim().is_empty() {
            return Err(Error::processing("its group identifier is blank"));
        }
        let order = match subject.0.attribute(attribute) {
            None => Err(format!("it has no attribute {attribute:?}")),
            Some(text) => text.parse().map_err(|_| format!("{attribute} is {text:?}, not a 64-bit integer")),
        };
        Ok((group, order.map_err(Error::Processing)?))
    }
}

struct Orderer {
    settings: EnforceOrder,
    /// A trigger takes it and only a commit puts it back, so after a rollback it is read from the state again.
    groups: Arc<Mutex<Option<Groups>>>,
}

impl Orderer {
    fn new(settings: EnforceOrder) -> Result<Self, String> {
        if settings.order_attribute.is_empty() {
            return Err("order_attribute must name an attribute".into());
        }
        Ok(Self { settings, groups: Arc::default() })
    }

    /// Whether FlowFiles were parked under other groups or numbers than the settings give them now.
    fn has_misplaced(&self, session: &Session) -> bool {
        let is_in_place = |key: &[u8], flowfile: &FlowFile| {
            let subject = Subject(flowfile);
            let Ok((group, order)) = self.settings.position_of(&subject) else { return false };
            let (start, end) = key::bounds(&group);
            (&*start..&*end).contains(&key) && Place::of(key, &group).order == order
        };
        !session.peek_parked(SAMPLED_PARKED).iter().all(|(key, flowfile)| is_in_place(key, flowfile))
    }
}

impl Processor for Orderer {
    fn on_start(&self) -> Result<()> {
        *self.groups.lock() = None;
        Ok(())
    }

    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        let is_cleared = session.state_entries().next().is_none();
        let cached = self.groups.lock().take().filter(|_| !is_cleared);
        let timeouts = Timeouts::new(self.settings.wait_timeout, self.settings.inactive_timeout);
        let must_regroup = cached.is_none() && self.has_misplaced(session);
        let mut groups = cached.unwrap_or_else(|| Groups::load(session, timeouts));
        Round::new(&self.settings, timeouts, session).run(&mut groups, must_regroup)?;
        groups.set_timer(session);
        let slot = self.groups.clone();
        session.on_commit(move || *slot.lock() = Some(groups));
        Ok(())
    }

    fn details(&self, state: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let stalled: Vec<_> = group::stalled(state).collect();
        let count = (!stalled.is_empty()).then(|| ("stalled_groups".into(), stalled.len().to_string()));
        let shown = stalled.iter().take(SHOWN_GROUPS);
        shown
            .map(|(name, target)| (format!("group {name}"), format!("waiting for {target}")))
            .chain(count)
            .collect()
    }
}
