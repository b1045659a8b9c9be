//! The key of a parked FlowFile: its group, its number, and when it began to wait. They sort in that order.
//!
//! Each number takes only the bytes that it needs, since a key of up to 21 bytes needs no allocation.

use headrace_engine::store::Rank;

/// The byte that ends a group's name is never part of UTF-8. This one comes before a negative number, and each
/// of the next nine before a number of 0 to 8 bytes.
const NEGATIVE: u8 = 0xf5;
const PAST_NUMBERS: u8 = 0xff;
/// A time below this takes four bytes. A later one takes eight, of which the first bit is set.
const SHORT_TIME_MS: u64 = 1 << 31;
const LONG_TIME: u64 = 1 << 63;

/// Where a FlowFile stands in its group.
#[derive(Clone, Copy)]
pub struct Place {
    pub order: i64,
    /// The running time at which it arrived.
    pub since_ms: u64,
}

impl Place {
    pub fn key(self, group: &str) -> Rank {
        let length = 8 - self.order.leading_zeros() as u8 / 8;
        let mark = if self.order < 0 { NEGATIVE } else { NEGATIVE + 1 + length };
        let (time, spare) =
            if self.since_ms < SHORT_TIME_MS { (self.since_ms, 4) } else { (self.since_ms | LONG_TIME, 0) };
        let order = &self.order.to_be_bytes()[8 - usize::from(length)..];
        Rank::concat([group.as_bytes(), &[mark], order, &time.to_be_bytes()[spare..]])
    }

    pub fn of(key: &[u8], group: &str) -> Self {
        let number = |bytes: &[u8]| bytes.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
        let length = key[group.len()].checked_sub(NEGATIVE + 1).unwrap_or(8);
        let (order, time) = key[group.len() + 1..].split_at(length.into());
        Self { order: number(order).cast_signed(), since_ms: number(time) & !LONG_TIME }
    }
}

/// The start and the end of a group's keys.
pub fn bounds(group: &str) -> (Rank, Rank) {
    [NEGATIVE, PAST_NUMBERS].map(|mark| Rank::concat([group.as_bytes(), &[mark]])).into()
}
