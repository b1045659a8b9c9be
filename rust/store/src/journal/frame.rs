//! The bytes of a journal segment: a header, then checksummed frames.

use crate::bytes::{LARGEST_AMOUNT, SEAL_BYTES, VERIFIES_CHECKSUMS, seal, unseal};
use crate::disk::{self, Disk};

pub const EXTENSION: &str = "journal";
pub const HEADER_BYTES: usize = SEAL_BYTES + 16;
/// The payload's length and the checksum, and then the stamp.
pub const FRAME_BYTES: usize = 8 + 32;
/// The file that says how far the journal is known to have been synced.
pub const SYNCED_MARK: &str = "synced";

pub fn segment_name(number: u64) -> String {
    disk::numbered(number, EXTENSION)
}

pub fn seal_pair(pair: [u64; 2]) -> Vec<u8> {
    seal(pair.map(u64::to_le_bytes).as_flattened())
}

fn unseal_pair(bytes: &[u8]) -> Option<[u64; 2]> {
    numbers_in(unseal(bytes.get(..HEADER_BYTES)?, "").ok()?.0)
}

fn numbers_in<const N: usize>(bytes: &[u8]) -> Option<[u64; N]> {
    Some(bytes.as_chunks().0.first_chunk()?.map(u64::from_le_bytes))
}

/// The segment and the offset up to which damage cannot be a torn write.
pub fn read_synced_mark(disk: &dyn Disk) -> [u64; 2] {
    let mark = disk.read(SYNCED_MARK).ok().and_then(|bytes| unseal_pair(&bytes));
    mark.filter(|[segment, _]| *segment <= LARGEST_AMOUNT).unwrap_or_default()
}

#[derive(Clone, Copy)]
pub struct Header {
    /// Random, and part of every checksum, so that no stale frame can pass for one of this segment.
    pub salt: u64,
    /// Where the segment before ended. That one was synced before this header was written.
    pub previous_end: u64,
}

impl Header {
    pub fn encode(self) -> Vec<u8> {
        seal_pair([self.salt, self.previous_end])
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        unseal_pair(bytes).map(|[salt, previous_end]| Self { salt, previous_end })
    }
}

/// The store's clocks and counters at a commit.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    pub time_us: u64,
    pub running_ms: u64,
    pub first_event: u64,
    pub next_number: u64,
}

/// A record with its checksum, which is worked out before any lock is taken.
pub struct Payload<'a> {
    pub bytes: &'a [u8],
    checksum: u32,
}

impl<'a> Payload<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, checksum: crc32fast::hash(bytes) }
    }

    /// The bytes that go before it at this place.
    pub fn frame(&self, stamp: &Stamp, salt: u64, offset: u64) -> [u8; FRAME_BYTES] {
        let fields = [stamp.time_us, stamp.running_ms, stamp.first_event, stamp.next_number, salt, offset];
        let fields = fields.map(u64::to_le_bytes);
        let mut checksum = crc32fast::Hasher::new_with_initial(self.checksum);
        checksum.update(fields.as_flattened());
        let mut frame = [0; FRAME_BYTES];
        frame[..4].copy_from_slice(&(self.bytes.len() as u32).to_le_bytes());
        frame[4..8].copy_from_slice(&checksum.finalize().to_le_bytes());
        frame[8..].copy_from_slice(fields[..4].as_flattened());
        frame
    }
}

/// Yields records up to the first that is incomplete or fails its checksum.
pub struct Frames<'a> {
    pub bytes: &'a [u8],
    pub salt: u64,
    /// Of `bytes` in the segment.
    pub offset: u64,
}

impl<'a> Iterator for Frames<'a> {
    type Item = (Stamp, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        let (frame, rest) = self.bytes.split_first_chunk::<FRAME_BYTES>()?;
        let (payload, rest) = rest.split_at_checked(u32::from_le_bytes(*frame.first_chunk()?) as usize)?;
        let [time_us, running_ms, first_event, next_number] = numbers_in(&frame[8..])?;
        let stamp = Stamp { time_us, running_ms, first_event, next_number };
        let is_altered = || Payload::new(payload).frame(&stamp, self.salt, self.offset) != *frame;
        let is_absurd = running_ms.max(first_event).max(next_number) > LARGEST_AMOUNT;
        if payload.is_empty() || is_absurd || (VERIFIES_CHECKSUMS && is_altered()) {
            return None;
        }
        (self.bytes, self.offset) = (rest, self.offset + (FRAME_BYTES + payload.len()) as u64);
        Some((stamp, payload))
    }
}
