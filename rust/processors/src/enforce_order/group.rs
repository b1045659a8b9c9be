//! One group: where it stands, when its waiting FlowFiles time out, and its entries in the state.

use std::collections::BTreeMap;
use std::time::Duration;

use headrace_engine::{Item, Session};

use super::key::Place;

/// A short one is held in place, which spares each FlowFile a cache miss when groups are many.
pub type GroupName = smol_str::SmolStr;

/// Arrivals this close, as a share of Wait Timeout, may share a deadline. It bounds a group's state.
const DEADLINE_SHARE: u64 = 32;

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub wait_ms: u64,
    pub inactive_ms: Option<u64>,
}

impl Timeouts {
    pub fn new(wait: Duration, inactive: Option<Duration>) -> Self {
        let millis = |time: Duration| time.as_millis().min(u128::from(u64::MAX / 8)) as u64;
        Self { wait_ms: millis(wait), inactive_ms: inactive.map(millis) }
    }
}

/// The parts of a group that change one at a time. Each is a state entry, such as `default.target`.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// The next number. It is wider than an order, so that it can pass the last one.
    pub target: i128,
    pub maximum: Option<i64>,
    /// The highest number that has timed out, until the target has passed it.
    pub overdue: Option<i64>,
    /// More parked FlowFiles may be free to leave than the last trigger had room for.
    pub is_releasing: bool,
    /// How many FlowFiles went to `wait` and have not come back.
    pub away: u64,
    /// When something last arrived or left. It is kept only if groups expire.
    pub active_ms: Option<u64>,
}

impl Standing {
    fn entries(self) -> [(&'static str, Option<i128>); 6] {
        [
            ("target", Some(self.target)),
            ("max", self.maximum.map(i128::from)),
            ("overdue", self.overdue.map(i128::from)),
            ("releasing", self.is_releasing.then_some(1)),
            ("away", (self.away > 0).then_some(self.away.into())),
            ("activeAt", self.active_ms.map(i128::from)),
        ]
    }
}

#[derive(Default)]
pub struct Group {
    pub name: GroupName,
    pub standing: Standing,
    /// The parked FlowFiles that no higher one arrived before. Both their times and their numbers ascend.
    /// A FlowFile that times out takes all lower ones with it, so only these can set a deadline.
    leaders: Vec<Place>,
    /// What the state holds, if it has the group yet.
    stored: Option<Standing>,
    have_leaders_changed: bool,
    /// Its time in the agenda.
    pub booked_ms: Option<u64>,
    /// Whether the present trigger has taken anything for it, and which of that is yet to be served.
    pub has_input: bool,
    pub arrivals: Vec<(Place, Item)>,
}

impl Group {
    pub fn new(name: GroupName, target: i64) -> Self {
        Self { name, standing: Standing { target: target.into(), ..Standing::default() }, ..Self::default() }
    }

    pub fn has_parked(&self) -> bool {
        !self.leaders.is_empty()
    }

    pub fn note_parked(&mut self, place: Place, timeouts: Timeouts) {
        let leads = |a: Place, b: Place| a.since_ms <= b.since_ms && a.order >= b.order;
        if self.leaders.iter().rev().any(|leader| leads(*leader, place)) {
            return;
        }
        self.leaders.retain(|leader| !leads(place, *leader));
        let position = self.leaders.partition_point(|leader| leader.order < place.order);
        self.leaders.insert(position, place);
        if let [.., earlier, _] = self.leaders[..position]
            && place.since_ms - earlier.since_ms < timeouts.wait_ms / DEADLINE_SHARE
        {
            self.leaders.remove(position - 1);
        }
        self.have_leaders_changed = true;
    }

    /// Call it once no parked FlowFile is below the target.
    pub fn forget_passed(&mut self) {
        let target = self.standing.target;
        let passed = self.leaders.partition_point(|leader| i128::from(leader.order) < target);
        self.have_leaders_changed |= self.leaders.drain(..passed).len() > 0;
        self.standing.overdue.take_if(|overdue| i128::from(*overdue) < target);
    }

    /// Call it once no parked FlowFile has a number up to `last`. The target stays, since they have not passed.
    pub fn forget_up_to(&mut self, last: i64) {
        self.leaders.retain(|leader| leader.order > last);
        (self.standing.overdue, self.have_leaders_changed) = (None, true);
    }

    /// FlowFiles that are away may be lower than the parked ones, so they get a second timeout to come back.
    fn patience_ms(&self, timeouts: Timeouts) -> u64 {
        timeouts.wait_ms * if self.standing.away > 0 { 2 } else { 1 }
    }

    /// Stops waiting for whatever is missing below the FlowFiles that have timed out. Returns whether any had.
    pub fn give_up(&mut self, now_ms: u64, timeouts: Timeouts) -> bool {
        let patience_ms = self.patience_ms(timeouts);
        let highest = self.leaders.iter().rfind(|leader| leader.since_ms + patience_ms <= now_ms);
        if let Some(highest) = highest {
            (self.standing.overdue, self.standing.away) = (Some(highest.order), 0);
        }
        highest.is_some()
    }

    pub fn expiry_ms(&self, timeouts: Timeouts) -> Option<u64> {
        let away_ms = if self.standing.away > 0 { timeouts.wait_ms } else { 0 };
        (!self.has_parked()).then_some(self.standing.active_ms? + timeouts.inactive_ms? + away_ms)
    }

    /// When it next needs attention without input. Zero means that it is releasing.
    pub fn due_ms(&self, timeouts: Timeouts) -> Option<u64> {
        match self.leaders.first() {
            _ if self.standing.is_releasing => Some(0),
            Some(first) => Some((first.since_ms + self.patience_ms(timeouts)).max(1)),
            None => self.expiry_ms(timeouts).map(|expiry_ms| expiry_ms.max(1)),
        }
    }

    /// Takes in one state entry.
    pub fn restore(&mut self, field: &str, text: &str) {
        let standing = &mut self.standing;
        let leader = |text: &str| {
            let (order, since_ms) = text.split_once('@')?;
            Some(Place { order: order.parse().ok()?, since_ms: since_ms.parse().ok()? })
        };
        match field {
            "target" => standing.target = text.parse().unwrap_or_default(),
            "max" => standing.maximum = text.parse().ok(),
            "overdue" => standing.overdue = text.parse().ok(),
            "releasing" => standing.is_releasing = true,
            "away" => standing.away = text.parse().unwrap_or_default(),
            "activeAt" => standing.active_ms = text.parse().ok(),
            "waiting" => self.leaders = text.split(' ').filter_map(leader).collect(),
            _ => {}
        }
        self.stored = Some(self.standing);
    }

    /// Writes the entries that have changed.
    pub fn save(&mut self, session: &mut Session) {
        let stored = self.stored.replace(self.standing).map(Standing::entries);
        for (position, (field, value)) in self.standing.entries().into_iter().enumerate() {
            if value != stored.and_then(|stored| stored[position].1) {
                session.set_state(&[&self.name, field].join("."), value.map(|value| value.to_string()));
            }
        }
        if std::mem::take(&mut self.have_leaders_changed) {
            let leaders = self.leaders.iter().map(|leader| format!("{}@{}", leader.order, leader.since_ms));
            let text = self.has_parked().then(|| leaders.collect::<Vec<_>>().join(" "));
            session.set_state(&[&self.name, "waiting"].join("."), text);
        }
    }

    /// Removes the entries of a group that has nothing parked.
    pub fn erase(self, session: &mut Session) {
        for (field, _) in
            self.stored.into_iter().flat_map(Standing::entries).filter(|entry| entry.1.is_some())
        {
            session.set_state(&[&self.name, field].join("."), None);
        }
    }
}

/// The groups with FlowFiles waiting, and the number that each waits for.
pub fn stalled(state: &BTreeMap<String, String>) -> impl Iterator<Item = (&str, &str)> {
    state.keys().filter_map(|key| {
        let has = |name: &str, field| state.get(&[name, field].join("."));
        let away = || key.strip_suffix(".away").filter(|name| has(name, "waiting").is_none());
        let name = key.strip_suffix(".waiting").or_else(away)?;
        Some((name, has(name, "target")?.as_str()))
    })
}
