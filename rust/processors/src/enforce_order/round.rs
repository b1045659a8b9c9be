//! One trigger: sorts what has arrived, merges it with what is parked, and lets go of what has timed out.

use std::ops::Range;

use foldhash::HashSet;
use headrace_engine::{Error, Item, Result, Session, Subject};

use super::exits::{self, Exits};
use super::group::{Group, GroupName, Timeouts};
use super::groups::Groups;
use super::key::{self, Place};
use super::{EnforceOrder, WAIT};
use crate::common::parsed::Parsed;

/// How many parked FlowFiles, and how many due groups, one trigger deals with. The timer brings it back for more.
const STRIDE: usize = 1000;
/// Past this many, parked FlowFiles are mostly on disk, where one sweep costs far less than a search for each gap
/// that fills. So input that is already queued is read first, though for no longer than the time below.
/// That grows with what is parked, as the cost of a sweep does.
const MANY_PARKED: u64 = 50_000;
const DEFERRAL_MS_PER_MILLION: u64 = 2000;
/// Meanwhile a trigger takes this much memory's worth, which the store writes as one sorted run. A short run is
/// sorted within the processor's cache, so it grows only as much as keeps the runs few.
const RUN_BYTES: Range<usize> = 5 << 20..20 << 20;
const RUN_BYTES_PER_PARKED: usize = 3;
/// Serving a group costs about as much as parking a FlowFile, so a run should hold several of each.
const RUN_BYTES_PER_GROUP: usize = 1500;

pub struct Round<'a> {
    settings: &'a EnforceOrder,
    timeouts: Timeouts,
    now_ms: u64,
    session: &'a mut Session,
    exits: Exits,
    /// How many more parked FlowFiles may leave.
    room: usize,
    parked_count: u64,
    parks: bool,
    /// Input is read ahead of releasing what is parked.
    defers: bool,
    /// No input is read while a group is releasing, and then nothing may time out: what it lacks may be queued.
    reads_input: bool,
    /// The groups that have arrivals.
    arrived: Vec<GroupName>,
}

impl<'a> Round<'a> {
    pub fn new(settings: &'a EnforceOrder, timeouts: Timeouts, session: &'a mut Session) -> Self {
        let (now_ms, room) = (session.running_ms(), session.room().min(STRIDE));
        let parks = session.stays_here(WAIT);
        Self {
            settings,
            timeouts,
            now_ms,
            parked_count: session.parked_count(),
            session,
            exits: Exits::new(),
            room,
            parks,
            defers: false,
            reads_input: true,
            arrived: Vec::new(),
        }
    }

    pub fn run(mut self, groups: &mut Groups, must_regroup: bool) -> Result<()> {
        if must_regroup || (groups.parked_count > 0 && self.parked_count == 0) {
            groups.forget_parked(self.timeouts, self.session);
        }
        let is_caught_up = groups.agenda.due(0).next().is_none();
        let waiting_since_ms =
            if groups.agenda.due(self.now_ms).next().is_some() { groups.caught_up_ms } else { self.now_ms };
        let parked_count = self.parked_count;
        self.defers = parked_count > MANY_PARKED
            && self.now_ms < waiting_since_ms + DEFERRAL_MS_PER_MILLION * parked_count.div_ceil(1_000_000)
            && self.session.has_more_input();
        self.reads_input = is_caught_up || self.defers;
        groups.caught_up_ms = if is_caught_up && !self.defers { self.now_ms } else { waiting_since_ms };
        if self.defers {
            self.room = 0;
        }
        // If the state was cleared, what is still parked starts afresh.
        if must_regroup || groups.by_name.is_empty() {
            let parked = self.session.unpark(None, usize::MAX)?;
            self.parked_count = 0;
            self.admit_all(parked, groups)?;
        }
        let run_bytes = (parked_count as usize * RUN_BYTES_PER_PARKED)
            .max(groups.by_name.len() * RUN_BYTES_PER_GROUP)
            .clamp(RUN_BYTES.start, RUN_BYTES.end);
        let mut wanted_bytes = if self.defers { run_bytes } else { self.reads_input.into() };
        let mut has_taken = false;
        while wanted_bytes > 0
            && let items = self.session.get(self.settings.batch_count.get())?
            && !items.is_empty()
        {
            wanted_bytes = wanted_bytes.saturating_sub(items.iter().map(|item| item.memory_bytes()).sum());
            has_taken = true;
            self.admit_all(items, groups)?;
        }
        if self.reads_input {
            groups.reading.advance(has_taken, self.session);
        }

        let arrived = std::mem::take(&mut self.arrived);
        arrived.iter().try_for_each(|name| self.serve(name, groups))?;
        if !self.defers {
            self.serve_due(groups, &arrived.into_iter().collect())?;
        }
        groups.parked_count = self.parked_count;
        Ok(())
    }

    fn admit_all(&mut self, items: Vec<Item>, groups: &mut Groups) -> Result<()> {
        for item in items {
            match self.admit(&item, groups) {
                // It would not be looked at again before the sweep, so it is parked while it is in the cache.
                Ok((group, place)) if self.defers && self.parks && is_past_a_gap(group, place.order) => {
                    self.keep_waiting(item, place, group)?
                }
                Ok((group, place)) => group.arrivals.push((place, item)),
                Err(error) => exits::fail(item, &error, self.session)?,
            }
        }
        Ok(())
    }

    /// What this session parked cannot be taken back by it, so the groups that it has `served` are left out.
    fn serve_due(&mut self, groups: &mut Groups, served: &HashSet<GroupName>) -> Result<()> {
        let due = groups.agenda.due(if self.reads_input { groups.reading.until_ms } else { 0 }).take(STRIDE);
        for name in due.filter(|name| !served.contains(*name)).cloned().collect::<Vec<_>>() {
            if self.room == 0 && !self.reads_input {
                break;
            } else if self.has_expired(&groups.by_name[&name], groups.reading.until_ms) {
                groups.forget(&name, self.session);
            } else if self.room > 0 {
                self.serve(&name, groups)?;
            }
        }
        Ok(())
    }

    fn has_expired(&self, group: &Group, by_ms: u64) -> bool {
        !group.has_input && group.expiry_ms(self.timeouts).is_some_and(|expiry_ms| expiry_ms <= by_ms)
    }

    /// Checks a FlowFile, and makes its group if it is the first. A FlowFile that fails changes no group.
    fn admit<'g>(&mut self, item: &Item, groups: &'g mut Groups) -> Result<(&'g mut Group, Place)> {
        let subject = Subject(item);
        let (name, order) = self.settings.position_of(&subject)?;
        let since_ms = exits::waiting_since(item, self.session);
        let place = Place { order, since_ms: since_ms.unwrap_or(self.now_ms) };

        // It may have been queued for long, but not since before it entered the flow.
        let entered_ms = self.now_ms.saturating_sub(self.session.wall_ms().saturating_sub(item.entry_ms));
        let queued_ms = entered_ms.max(groups.reading.until_ms);
        let known = groups.by_name.get_key_value(&*name).filter(|pair| !self.has_expired(pair.1, queued_ms));
        let maximum = self.maximum(item, order, known.and_then(|pair| pair.1.standing.maximum))?;
        match known {
            Some((name, group)) => self.arrived.extend((!group.has_input).then(|| name.clone())),
            None => {
                let name = GroupName::from(&*name);
                let group =
                    Group::new(name.clone(), *self.settings.initial_order.evaluate("Initial Order", item)?);
                groups.forget(&name, self.session);
                groups.by_name.insert(name.clone(), group);
                self.arrived.push(name);
            }
        }
        let group = groups.by_name.get_mut(&*name).expect("it was found or made");
        (group.has_input, group.standing.maximum) = (true, maximum);
        group.standing.away = group.standing.away.saturating_sub(since_ms.is_some().into());
        Ok((group, place))
    }

    /// Checks the number against Maximum Order. Returns the maximum if the group must remember it.
    fn maximum(&self, item: &Item, order: i64, remembered: Option<i64>) -> Result<Option<i64>> {
        let Some(property) = &self.settings.maximum_order else { return Ok(None) };
        let is_varying = matches!(property, Parsed::Varying(_));
        let maximum = match remembered {
            Some(maximum) if is_varying => maximum,
            _ => *property.evaluate("Maximum Order", item)?,
        };
        if order > maximum {
            return Err(Error::processing(format!("{order} is above the maximum order, {maximum}")));
        }
        Ok(is_varying.then_some(maximum))
    }

    /// Moves a group on as far as it can go.
    fn serve(&mut self, name: &str, groups: &mut Groups) -> Result<()> {
        let Some(group) = groups.by_name.get_mut(name) else { return Ok(()) };
        group.has_input = false;
        group.arrivals.sort_by_cached_key(|arrival| arrival.0.order);
        let mut arrivals = std::mem::take(&mut group.arrivals).into_iter().peekable();
        loop {
            let next = arrivals.peek().map(|arrival| arrival.0.order);
            if group.standing.is_releasing {
                self.release(group, next)?;
            }
            if group.standing.is_releasing {
                break;
            }
            if let Some((place, item)) = arrivals.next_if(|next| may_leave(group, next.0.order)) {
                group.standing.is_releasing = group.has_parked();
                self.send(item, place, group)?;
            } else if let Some(overdue) = group.standing.overdue {
                // What timed out is no longer parked: an evolution or a purge has taken it.
                group.forget_up_to(overdue);
            } else if self.reads_input && group.give_up(groups.reading.until_ms, self.timeouts) {
                // Only now, since the missing number might have been among the arrivals.
                group.standing.is_releasing = true;
            } else {
                break;
            }
        }
        for (place, item) in arrivals {
            self.keep_waiting(item, place, group)?;
        }
        group.standing.active_ms = self.timeouts.inactive_ms.map(|_| match group.standing.active_ms {
            // It cannot expire meanwhile, so the entry need not be written again.
            Some(active_ms) if group.has_parked() => active_ms,
            _ => self.now_ms,
        });
        group.save(self.session);
        groups.agenda.book(group, group.due_ms(self.timeouts));
        Ok(())
    }

    /// Sends on the parked FlowFiles that may leave, up to the number `last`, as far as there is room.
    fn release(&mut self, group: &mut Group, last: Option<i64>) -> Result<()> {
        if self.room == 0 {
            return Ok(());
        }
        let (start, end) = key::bounds(&group.name);
        let mut places = Vec::new();
        let mut reach = reach_of(group);
        let items = self.session.unpark_by_key((&start, Some(&end)), self.room, |key, _| {
            let place = Place::of(key, &group.name);
            let is_free = i128::from(place.order) <= reach && last.is_none_or(|last| place.order <= last);
            if is_free {
                reach = reach.max(i128::from(place.order) + 1);
                places.push(place);
            }
            is_free
        })?;
        self.room -= items.len();
        self.parked_count = self.parked_count.saturating_sub(items.len() as u64);
        for (item, place) in items.into_iter().zip(places) {
            self.send(item, place, group)?;
        }
        group.standing.is_releasing = self.room == 0;
        if !group.standing.is_releasing {
            group.forget_passed();
        }
        Ok(())
    }

    fn send(&mut self, item: Item, place: Place, group: &mut Group) -> Result<()> {
        let (target, order) = (group.standing.target, i128::from(place.order));
        if order < target {
            return exits::skip(item, place, target, self.session);
        }
        group.standing.target = order + 1;
        if group.standing.overdue.is_some_and(|overdue| place.order <= overdue) {
            exits::overtake(item, place, target, self.session)
        } else {
            self.exits.succeed(item, place, self.session)
        }
    }

    /// Once one FlowFile is back from `wait` too late, its group's others are parked as they come, to leave in order.
    fn keep_waiting(&mut self, item: Item, place: Place, group: &mut Group) -> Result<()> {
        let deadline_ms = place.since_ms + self.timeouts.wait_ms;
        if self.parks || group.has_parked() || deadline_ms <= self.now_ms {
            group.note_parked(place, self.timeouts);
            self.parked_count += 1;
            return self.session.park_for_later(item, &place.key(&group.name));
        }
        group.standing.away += u64::from(!self.session.is_terminated(WAIT));
        exits::wait(item, place, group.standing.target, deadline_ms, self.session)
    }
}

/// The highest number that may leave next.
fn reach_of(group: &Group) -> i128 {
    group.standing.target.max(group.standing.overdue.map_or(i128::MIN, i128::from))
}

fn may_leave(group: &Group, order: i64) -> bool {
    i128::from(order) <= reach_of(group)
}

/// Whether the arrivals so far cannot make it the next number.
fn is_past_a_gap(group: &Group, order: i64) -> bool {
    i128::from(order) > reach_of(group) + group.arrivals.len() as i128
}
