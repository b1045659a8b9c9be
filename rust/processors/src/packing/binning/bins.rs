//! Bins of FlowFiles. Those are parked and the totals are the processor's state, so both commit together.

use std::collections::BTreeMap;

use headrace_engine::{Item, Result, Session};
use serde::{Deserialize, Serialize};

/// A bin's group, and a number that grows with each bin that is opened.
pub type Key = (String, u64);

#[derive(Default, Serialize, Deserialize)]
pub struct Bin {
    pub count: u64,
    pub bytes: u64,
    /// In running time.
    pub opened_ms: u64,
    /// How many fragments make the whole, once one of them has said.
    pub expected: Option<u64>,
    /// How many FlowFiles it has parked.
    #[serde(default)]
    parts: u64,
    /// What made them a group.
    #[serde(default)]
    rule: String,
}

pub struct Bins {
    open: BTreeMap<Key, Bin>,
    changed: Vec<Key>,
    next_number: u64,
    rule: String,
}

impl Bins {
    pub fn load(rule: String, session: &mut Session) -> Self {
        let parse = |(key, bin): (&str, &str)| {
            let (number, group) = key.split_once(' ')?;
            Some(((group.to_owned(), number.parse().ok()?), serde_json::from_str(bin).ok()?))
        };
        let open: BTreeMap<Key, Bin> = session.state_entries().filter_map(parse).collect();
        Self {
            next_number: open.keys().map(|key| key.1 + 1).max().unwrap_or(0),
            open,
            changed: Vec::new(),
            rule,
        }
    }

    /// Takes back all that is parked, unless the bins account for it. They may not after a purge, a cleared state
    /// or a change of the rule.
    pub fn take_misplaced(&mut self, session: &mut Session) -> Result<Vec<Item>> {
        let parts: u64 = self.open.values().map(|bin| bin.parts).sum();
        if parts == session.parked_count() && self.open.values().all(|bin| bin.rule == self.rule) {
            return Ok(Vec::new());
        }
        self.changed.extend(std::mem::take(&mut self.open).into_keys());
        session.unpark(None, usize::MAX)
    }

    pub fn save(mut self, session: &mut Session) {
        self.changed.sort_unstable();
        self.changed.dedup();
        for key in &self.changed {
            let bin = self.open.get(key).and_then(|bin| serde_json::to_string(bin).ok());
            session.set_state(&format!("{} {}", key.1, key.0), bin);
        }
    }

    pub fn count(&self) -> usize {
        self.open.len()
    }

    pub fn oldest_first(&self) -> Vec<(&Key, &Bin)> {
        let mut bins: Vec<_> = self.open.iter().collect();
        bins.sort_unstable_by_key(|(key, _)| key.1);
        bins
    }

    /// The bins of a group, oldest first.
    pub fn of_group(&self, group: &str) -> impl Iterator<Item = (&Key, &Bin)> {
        self.open.range((group.to_owned(), 0)..(group.to_owned(), u64::MAX))
    }

    pub fn new_key(&mut self, group: String) -> Key {
        self.next_number += 1;
        (group, self.next_number - 1)
    }

    /// Parks a FlowFile in a bin, which it opens if need be.
    pub fn add(&mut self, key: &Key, item: Item, entries: u64, session: &mut Session) -> &mut Bin {
        if self.changed.last() != Some(key) {
            self.changed.push(key.clone());
        }
        let opened_ms = session.running_ms();
        let bin = self.open.entry(key.clone()).or_insert_with(|| Bin {
            opened_ms,
            rule: self.rule.clone(),
            ..Bin::default()
        });
        (bin.parts, bin.count, bin.bytes) = (bin.parts + 1, bin.count + entries, bin.bytes + item.size());
        session.park(item, &key.1.to_be_bytes());
        bin
    }

    /// Closes a bin, and takes its FlowFiles back in the order that they came.
    pub fn take(&mut self, key: &Key, session: &mut Session) -> Result<(Bin, Vec<Item>)> {
        self.changed.push(key.clone());
        Ok((
            self.open.remove(key).unwrap_or_default(),
            session.unpark(Some(&key.1.to_be_bytes()), usize::MAX)?,
        ))
    }
}
