//! A queue's place in a flow, its limits and its order.

use std::sync::LazyLock;

use headrace_model::declaration::short_name;
use headrace_model::definition::Connection;
use headrace_model::{FlowFile, Name, units};
use headrace_store::{Depth, Destination, Pick, Rank};

use super::essence::{FIFO, NO_TIME, QUEUE_COUNT, QUEUE_SIZE};
use crate::clock::millis;

/// The first byte of a rank. A queue without prioritizers leaves its other FlowFiles unranked.
const PENALIZED: u8 = 0;
const PRIORITIZED: u8 = 1;

/// The order in which a queue is read. Penalized FlowFiles let the others pass, and go first once due.
pub(crate) static PICKS: LazyLock<[Pick; 3]> = LazyLock::new(|| {
    [
        Pick::between(&[PENALIZED], &[PRIORITIZED]),
        Pick::between(&[PRIORITIZED], &[PRIORITIZED + 1]),
        Pick::exactly(&[]),
    ]
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Prioritizer {
    Oldest,
    Newest,
    Attribute,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Link {
    pub id: Name,
    pub source: Name,
    /// A held queue has none.
    pub destination: Option<Name>,
    pub limit: Depth,
    pub expiration_ms: u64,
    pub prioritizers: Vec<Prioritizer>,
    pub is_in_cycle: bool,
    pub is_before_terminal: bool,
}

impl Link {
    pub fn held(id: Name, source: Name) -> Self {
        Self {
            id,
            source,
            destination: None,
            limit: Depth { count: u64::MAX, bytes: u64::MAX },
            expiration_ms: u64::MAX,
            prioritizers: Vec::new(),
            is_in_cycle: false,
            is_before_terminal: false,
        }
    }

    pub fn of(id: Name, source: Name, destination: Name, connection: &Connection) -> Result<Self, String> {
        let or_unlimited = |value: u64| if value == 0 { u64::MAX } else { value };
        let size = connection.back_pressure_data_size_threshold.as_deref().unwrap_or(QUEUE_SIZE);
        let expiration = connection.flow_file_expiration.as_deref().unwrap_or(NO_TIME);
        Ok(Self {
            destination: Some(destination),
            limit: Depth {
                count: or_unlimited(connection.back_pressure_object_threshold.unwrap_or(QUEUE_COUNT)),
                bytes: or_unlimited(units::parse_size(size)?),
            },
            expiration_ms: or_unlimited(millis(units::parse_duration(expiration)?)),
            prioritizers: parse_prioritizers(connection.prioritizers.as_deref().unwrap_or_default())?,
            ..Self::held(id, source)
        })
    }

    pub fn is_full(&self, depth: Depth) -> bool {
        depth.count >= self.limit.count || depth.bytes >= self.limit.bytes
    }

    /// What it can still take: nothing, once either limit is reached.
    pub fn room(&self, depth: Depth) -> Depth {
        match self.is_full(depth) {
            true => Depth::default(),
            false => Depth { count: self.limit.count - depth.count, bytes: self.limit.bytes - depth.bytes },
        }
    }

    #[inline]
    pub fn has_expired(&self, flowfile: &FlowFile, wall_ms: u64) -> bool {
        wall_ms.saturating_sub(flowfile.entry_ms) > self.expiration_ms
    }

    /// The FlowFile's place in this queue.
    #[inline(always)]
    pub fn place_for(&self, flowfile: &FlowFile) -> Destination {
        let is_plain = flowfile.available_ms == 0 && self.prioritizers.is_empty();
        Destination::new(self.id, if is_plain { Rank::new() } else { self.rank_of(flowfile) })
    }

    fn rank_of(&self, flowfile: &FlowFile) -> Rank {
        let mut rank = RankBytes::new();
        if flowfile.available_ms > 0 {
            rank.push(PENALIZED);
            rank.extend(flowfile.available_ms.to_be_bytes());
        } else {
            rank.push(PRIORITIZED);
            self.prioritizers.iter().for_each(|prioritizer| prioritizer.extend(&mut rank, flowfile));
        }
        Rank::from(&rank[..])
    }
}

type RankBytes = smallvec::SmallVec<u8, 64>;

pub(crate) fn parse_prioritizers(names: &[String]) -> Result<Vec<Prioritizer>, String> {
    // No two FlowFiles arrive at once, so nothing after first in, first out has a say.
    let effective = names.iter().map(|name| short_name(name)).take_while(|name| *name != FIFO);
    let parse = |name| match name {
        "OldestFlowFileFirstPrioritizer" => Ok(Prioritizer::Oldest),
        "NewestFlowFileFirstPrioritizer" => Ok(Prioritizer::Newest),
        "PriorityAttributePrioritizer" => Ok(Prioritizer::Attribute),
        _ => Err(format!("there is no prioritizer {name:?}")),
    };
    effective.map(parse).collect()
}

impl Prioritizer {
    /// Appends bytes that sort as NiFi's comparator does.
    fn extend(self, rank: &mut RankBytes, flowfile: &FlowFile) {
        let age = [flowfile.lineage_start_ms, flowfile.id.number];
        match self {
            Self::Oldest => rank.extend_from_slice_copy(age.map(u64::to_be_bytes).as_flattened()),
            Self::Newest => {
                rank.extend_from_slice_copy(age.map(|field| (!field).to_be_bytes()).as_flattened())
            }
            Self::Attribute => {
                let Some(text) = flowfile.attribute("priority") else { return rank.push(2) };
                match text.trim().parse::<i64>().ok().filter(|_| !text.contains('+')) {
                    Some(number) => {
                        rank.extend([0].into_iter().chain((number.cast_unsigned() ^ (1 << 63)).to_be_bytes()))
                    }
                    None => rank.push(1),
                }
                // The closing zeros put a text before every longer one that starts with it.
                rank.extend(text.encode_utf16().chain([0]).flat_map(u16::to_be_bytes));
            }
        }
    }
}
