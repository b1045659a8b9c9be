//! The state in parsed form, with an agenda of when each group next needs attention.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;
use headrace_engine::Session;
use headrace_engine::store::Rank;

use super::group::{Group, GroupName, Timeouts};
use super::key;
use super::reading::Reading;

pub struct Groups {
    pub by_name: HashMap<GroupName, Group>,
    pub agenda: Agenda,
    /// The time that the processor's timer was last set for.
    timer_ms: Option<u64>,
    /// The last time at which no group was kept waiting to release or to time out.
    pub caught_up_ms: u64,
    pub reading: Reading,
    /// How many FlowFiles it has left parked. The store has fewer if someone has taken any away.
    pub parked_count: u64,
}

/// Groups that are due together go in the order of their parked FlowFiles, so that those are read in one sweep.
#[derive(Default)]
pub struct Agenda(BTreeMap<(u64, Rank), GroupName>);

impl Agenda {
    pub fn book(&mut self, group: &mut Group, due_ms: Option<u64>) {
        if group.booked_ms != due_ms {
            let (start, _) = key::bounds(&group.name);
            if let Some(booked_ms) = std::mem::replace(&mut group.booked_ms, due_ms) {
                self.0.remove(&(booked_ms, start.clone()));
            }
            self.0.extend(due_ms.map(|due_ms| ((due_ms, start), group.name.clone())));
        }
    }

    pub fn due(&self, time_ms: u64) -> impl Iterator<Item = &GroupName> {
        self.0.iter().take_while(move |entry| entry.0.0 <= time_ms).map(|entry| entry.1)
    }
}

impl Groups {
    pub fn load(session: &mut Session, timeouts: Timeouts) -> Self {
        let (mut by_name, mut agenda) = (HashMap::<GroupName, Group>::default(), Agenda::default());
        for (key, text) in session.state_entries() {
            if let Some((name, field)) = key.rsplit_once('.') {
                by_name
                    .entry(name.into())
                    .or_insert_with_key(|name| Group::new(name.clone(), 0))
                    .restore(field, text);
            }
        }
        for group in by_name.values_mut() {
            // Inactive Timeout may be newer than the group.
            if timeouts.inactive_ms.is_some() && group.standing.active_ms.is_none() {
                group.standing.active_ms = Some(session.running_ms());
                group.save(session);
            }
            agenda.book(group, group.due_ms(timeouts));
        }
        let (caught_up_ms, parked_count) =
            (session.running_ms(), by_name.values().any(Group::has_parked).into());
        Self { by_name, agenda, timer_ms: None, caught_up_ms, reading: Reading::default(), parked_count }
    }

    /// For when nothing is parked any more, although it has not let it go.
    pub fn forget_parked(&mut self, timeouts: Timeouts, session: &mut Session) {
        for group in self.by_name.values_mut().filter(|group| group.has_parked()) {
            group.forget_up_to(i64::MAX);
            group.standing.is_releasing = false;
            group.standing.active_ms = timeouts.inactive_ms.map(|_| session.running_ms());
            group.save(session);
            self.agenda.book(group, group.due_ms(timeouts));
        }
    }

    pub fn forget(&mut self, name: &str, session: &mut Session) {
        if let Some(mut group) = self.by_name.remove(name) {
            self.agenda.book(&mut group, None);
            group.erase(session);
        }
    }

    pub fn set_timer(&mut self, session: &mut Session) {
        self.timer_ms.take_if(|_| session.is_woken());
        let due_ms = self.agenda.0.keys().next().map(|key| key.0);
        if let Some(due_ms) = due_ms.filter(|due_ms| self.timer_ms.is_none_or(|timer_ms| *due_ms < timer_ms))
        {
            session.wake_after(Duration::from_millis(due_ms.saturating_sub(session.running_ms())));
            self.timer_ms = Some(due_ms);
        }
    }
}
