//! What orders a queue.

use std::cmp::Ordering;
use std::ops::Deref;

/// As many as fit beside a length, in the space that the longer kind needs anyway.
const SHORT_BYTES: usize = 22;

/// Orders a queue, lowest first and bytewise. Entries of equal rank are first in, first out, and the
/// empty rank is the fast path for that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rank(Bytes);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Bytes {
    /// Padded with zeros and ended by their length, so that two compare as whole numbers do.
    Short([u8; SHORT_BYTES + 1]),
    Long(Box<[u8]>),
}

impl Default for Rank {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl Rank {
    #[inline]
    pub const fn new() -> Self {
        Self(Bytes::Short([0; _]))
    }

    #[inline]
    pub fn concat<const N: usize>(parts: [&[u8]; N]) -> Self {
        if parts.iter().map(|part| part.len()).sum::<usize>() > SHORT_BYTES {
            return Self(Bytes::Long(parts.concat().into()));
        }
        let (mut bytes, mut length) = ([0; _], 0);
        for part in parts {
            bytes[length..length + part.len()].copy_from_slice(part);
            length += part.len();
        }
        bytes[SHORT_BYTES] = length as u8;
        Self(Bytes::Short(bytes))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self.0, Bytes::Short([.., 0]))
    }

    /// Its first 16 bytes as a number. A lower one means a lower rank.
    #[inline]
    pub(crate) fn start(&self) -> u128 {
        let bytes = match &self.0 {
            Bytes::Short(padded) => padded,
            Bytes::Long(bytes) => &bytes[..],
        };
        bytes.first_chunk().copied().map_or(0, u128::from_be_bytes)
    }
}

impl From<&[u8]> for Rank {
    #[inline]
    fn from(bytes: &[u8]) -> Self {
        Self::concat([bytes])
    }
}

impl Deref for Rank {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &self.0 {
            Bytes::Short([padded @ .., length]) => &padded[..usize::from(*length).min(SHORT_BYTES)],
            Bytes::Long(bytes) => bytes,
        }
    }
}

impl Ord for Rank {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let end = |padded: &[u8]| padded.last_chunk().copied().map(u64::from_be_bytes);
        self.start().cmp(&other.start()).then_with(|| match (&self.0, &other.0) {
            (Bytes::Short(ours), Bytes::Short(theirs)) => end(ours).cmp(&end(theirs)),
            _ => self[..].cmp(other),
        })
    }
}

impl PartialOrd for Rank {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_keep_their_bytes_and_order_as_those_do() {
        let mut random = fastrand::Rng::with_seed(0);
        // Mostly zeros, which look like padding and make long shared starts.
        let mut draw = || (0..random.usize(..30)).map(|_| random.u8(..24) / 23 * 200).collect::<Vec<_>>();
        for _ in 0..20_000 {
            let (a, b) = (draw(), draw());
            let (ours, theirs) = (Rank::from(&a[..]), Rank::from(&b[..]));
            assert_eq!((&*ours, ours.is_empty()), (&a[..], a.is_empty()));
            assert_eq!((ours.cmp(&theirs), ours == theirs), (a.cmp(&b), a == b), "{a:?} and {b:?}");
        }
    }
}
