//! Setting FlowFiles aside under a key, durably, and the timer that brings a processor back to them.

use std::sync::LazyLock;
use std::time::Duration;

use headrace_model::{FlowFile, Name};
use headrace_store::{Destination, Entry, Pick, Rank, Store, Transaction};

use super::{Birth, Item, Session};
use crate::Result;
use crate::graph::Node;

/// The state that holds, for each processor, the running time at which it wants to be woken.
pub(crate) static TIMERS: LazyLock<Name> = LazyLock::new(|| Name::new(".timers"));

pub(crate) fn stored_timer(store: &Store, processor: &str) -> Option<u64> {
    store.state(*TIMERS).get(processor)?.parse().ok()
}

/// Makes a built-in processor's timer due, since its state or what it parked has been changed for it.
/// A hosted one is left alone, as it may take any waking to mean that its time is up. It must be fenced.
pub(crate) fn wake(transaction: &mut Transaction, node: &Node) {
    if !node.instance.recipe.kind.is_hosted() {
        transaction.set_state(*TIMERS, node.name.to_string(), Some("0".into()));
    }
}

/// The leading byte makes any key a valid rank.
fn rank_of(key: &[u8]) -> Rank {
    Rank::concat([&[0], key])
}

fn past_all_keys() -> Rank {
    Rank::concat([&[1]])
}

impl Session {
    /// Sets a FlowFile aside. It counts against no back pressure and costs nothing while it waits.
    pub fn park(&mut self, item: Item, key: &[u8]) {
        self.open_count -= 1;
        self.parked.entry(rank_of(key)).or_default().push(item);
    }

    /// A quicker [`Session::park`], for a FlowFile that this session will not take back.
    pub fn park_for_later(&mut self, item: Item, key: &[u8]) -> Result<()> {
        let change = self.close(item);
        self.transaction.push(change.to(Destination::new(self.trigger.node.parked, rank_of(key))));
        self.stage_if_large()
    }

    /// How many FlowFiles were parked when the session began.
    pub fn parked_count(&self) -> u64 {
        self.store().depth(self.trigger.node.parked).count
    }

    /// The first few that earlier sessions have parked, each after its key. Damage is left for whoever takes them.
    pub fn peek_parked(&self, limit: usize) -> Vec<(Rank, FlowFile)> {
        let entries =
            (self.parked_count() > 0).then(|| self.store().peek(self.trigger.node.parked, limit).ok());
        entries
            .flatten()
            .into_iter()
            .flatten()
            .map(|entry| (entry.rank()[1..].into(), entry.flowfile))
            .collect()
    }

    /// Like [`Session::unpark_range`], for an `accept` that needs the key.
    pub fn unpark_by_key(
        &mut self,
        (start, end): (&[u8], Option<&[u8]>),
        limit: usize,
        mut accept: impl FnMut(&[u8], &FlowFile) -> bool,
    ) -> Result<Vec<Item>> {
        let pick = Pick::between(&rank_of(start), &end.map_or_else(past_all_keys, rank_of));
        self.take_parked(&pick, limit, |entry| accept(&entry.rank()[1..], &entry.flowfile))
    }

    /// Takes back what was parked under a key, in the order that it was parked. Without a key it takes
    /// any, by ascending key.
    pub fn unpark(&mut self, key: Option<&[u8]>, limit: usize) -> Result<Vec<Item>> {
        let rank = key.map(rank_of);
        let mut items =
            self.take_parked(&rank.as_deref().map_or_else(Pick::all, Pick::exactly), limit, |_| true)?;
        let stored_rank = |item: &Item| match item.birth {
            Birth::Taken(ticket) => self.transaction.taken(ticket).1.rank().clone(),
            _ => Rank::new(),
        };
        let mut ranked: Vec<_> = items.drain(..).map(|item| (stored_rank(&item), item)).collect();
        for (rank, own) in
            self.parked.range_mut(rank.clone().unwrap_or_default()..=rank.unwrap_or_else(past_all_keys))
        {
            let count = own.len().min(limit - ranked.len());
            self.open_count += count;
            ranked.extend(own.drain(..count).map(|item| (rank.clone(), item)));
        }
        ranked.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(ranked.into_iter().map(|pair| pair.1).collect())
    }

    /// Takes back what *earlier* sessions parked, by ascending key, from `start` up to but without `end`,
    /// until `accept` refuses one.
    pub fn unpark_range(
        &mut self,
        start: &[u8],
        end: Option<&[u8]>,
        limit: usize,
        mut accept: impl FnMut(&FlowFile) -> bool,
    ) -> Result<Vec<Item>> {
        self.unpark_by_key((start, end), limit, |_, flowfile| accept(flowfile))
    }

    fn take_parked(
        &mut self,
        pick: &Pick,
        limit: usize,
        accept: impl FnMut(&Entry) -> bool,
    ) -> Result<Vec<Item>> {
        let taken = self.transaction.take_entries(self.trigger.node.parked, pick, limit, accept)?;
        let items: Vec<Item> =
            taken.map(|(ticket, entry)| Item::new(entry.flowfile.clone(), Birth::Taken(ticket))).collect();
        self.outcome.has_unparked |= !items.is_empty();
        self.hand_out(items)
    }

    pub(super) fn record_parked(&mut self) -> Result<()> {
        for (rank, items) in std::mem::take(&mut self.parked) {
            for item in items {
                self.open_count += 1;
                self.park_for_later(item, &rank[1..])?;
            }
        }
        Ok(())
    }

    /// Has the processor triggered after this much running time, with or without input.
    /// A processor has one timer: the earliest request stands.
    pub fn wake_after(&mut self, wait: Duration) {
        self.take_state_turn();
        // One more, because the clock is read in whole milliseconds.
        let wake_ms = self.clock.now().after(wait) + u64::from(self.clock.is_real() && !wait.is_zero());
        self.wake_ms = Some(self.wake_ms.map_or(wake_ms, |earlier| earlier.min(wake_ms)));
    }

    /// Whether the timer has fired. It is spent once this session commits.
    pub fn is_woken(&self) -> bool {
        self.trigger.is_woken
    }

    /// The clock of timers when the session began. It stands still while the engine is closed.
    pub fn running_ms(&self) -> u64 {
        self.now.running_ms
    }

    pub(super) fn record_timer(&mut self) {
        if self.wake_ms.is_none() && !self.is_woken() {
            return;
        }
        self.take_state_turn();
        let stored = stored_timer(self.store(), &self.name());
        let pending = stored.filter(|wake_ms| !self.is_woken() || *wake_ms > self.now.running_ms);
        let next = pending.into_iter().chain(self.wake_ms).min();
        if next != stored {
            self.transaction.set_state(
                *TIMERS,
                self.name().to_string(),
                next.map(|wake_ms| wake_ms.to_string()),
            );
        }
        (self.outcome.has_set_timer, self.outcome.has_touched_timer) = (self.wake_ms.is_some(), true);
    }
}
