//! Provenance is a view of the journal.
//!
//! A segment holds each FlowFile whole the first time that it mentions it, so an event has all its
//! attributes however many older segments retention has dropped.

use std::ops::ControlFlow::{self, Continue};
use std::ops::Range;

use headrace_model::Name;

use crate::bytes::{Reader, unseal};
use crate::change_codec::{Decoder, Versions};
use crate::checkpoint::INDEX;
use crate::disk::{self, if_present};
use crate::history::{Segment, bucket_of, decode_spans};
use crate::journal::Stamp;
use crate::journal::frame::{Frames, HEADER_BYTES, Header, segment_name};
use crate::record::Record;
use crate::store::now_us;
use crate::{Change, Error, Event, Result, Store};

#[derive(Default)]
pub struct Search<'a> {
    /// Only the events that may mention FlowFiles of these numbers. Those that turn out not to
    /// may show their FlowFile incomplete.
    pub numbers: Option<&'a [u64]>,
    pub since_us: u64,
    pub until_us: Option<u64>,
}

pub struct Recorded<'a> {
    pub id: u64,
    pub time_us: u64,
    pub component: Name,
    pub change: &'a Change,
    pub event: &'a Event,
}

type Visit<'a> = dyn FnMut(Recorded<'_>) -> ControlFlow<()> + 'a;

struct Walk<'a, 'v> {
    store: &'a Store,
    /// Sorted.
    buckets: Option<Vec<u64>>,
    times_us: Range<u64>,
    visit: &'a mut Visit<'v>,
}

impl Store {
    /// The time from which a search reads no earlier segment, for each segment but the oldest, ascending.
    pub fn segment_starts_us(&self) -> Vec<u64> {
        self.ledger.lock().sealed.iter().map(|segment| segment.last_time_us + 1).collect()
    }

    /// Visits the durable events, oldest first.
    pub fn provenance(&self, search: &Search<'_>, visit: &mut Visit<'_>) -> Result<()> {
        let segments = {
            let ledger = self.ledger.lock();
            ledger.sealed.iter().chain([&ledger.current]).cloned().collect::<Vec<_>>()
        };
        self.sync()?;
        let buckets = search.numbers.map(|numbers| {
            let mut buckets: Vec<u64> = numbers.iter().copied().map(bucket_of).collect();
            buckets.sort_unstable();
            buckets
        });
        let since_us = search.since_us.max(self.options.retention.oldest_us(now_us()));
        let times_us = since_us..search.until_us.map_or(u64::MAX, |until| until.saturating_add(1));
        let mut walk = Walk { store: self, buckets, times_us, visit };
        for segment in segments.iter().filter(|segment| segment.end > 0 && segment.last_time_us >= since_us) {
            if walk.segment(segment)?.is_break() || segment.last_time_us >= walk.times_us.end {
                break;
            }
        }
        Ok(())
    }
}

impl Walk<'_, '_> {
    fn wants(&self, buckets: &[u64]) -> bool {
        self.buckets
            .as_ref()
            .is_none_or(|wanted| buckets.iter().any(|bucket| wanted.binary_search(bucket).is_ok()))
    }

    /// The parts of a segment that are worth reading: all of it, if its index is lost.
    fn ranges(&self, segment: &Segment) -> Vec<Range<u64>> {
        let stored = || {
            let index = self.store.disk.read(&disk::numbered(segment.number, INDEX)).ok()?;
            decode_spans(unseal(&index, INDEX).ok()?).ok().map(Into::into)
        };
        match Some(segment.spans.clone()).filter(|spans| !spans.is_empty()).or_else(stored) {
            Some(spans) => {
                spans.iter().filter(|span| self.wants(&span.buckets)).map(|span| span.bytes.clone()).collect()
            }
            None => std::iter::once(HEADER_BYTES as u64..segment.end).collect(),
        }
    }

    fn segment(&mut self, segment: &Segment) -> Result<ControlFlow<()>> {
        let (name, ranges) = (segment_name(segment.number), self.ranges(segment));
        let damaged = |offset: u64| Error::Damaged(format!("{name} fails its checksum at byte {offset}"));
        // Retention may have dropped it since the walk began.
        let Some(file) = if_present(self.store.disk.open(&name))? else { return Ok(Continue(())) };
        let mut bytes = vec![0; HEADER_BYTES];
        file.read_at(&mut bytes, 0)?;
        let salt = Header::decode(&bytes).ok_or_else(|| damaged(0))?.salt;
        let mut versions = Versions::default();
        let length = file.size()?.length;
        for range in ranges {
            if range.start > range.end || range.end > length {
                return Err(Error::Damaged(format!("{name} is shorter than recorded")));
            }
            bytes.resize((range.end - range.start) as usize, 0);
            file.read_at(&mut bytes, range.start)?;
            let mut frames = Frames { bytes: &bytes, salt, offset: range.start };
            for (stamp, payload) in &mut frames {
                if stamp.time_us >= self.times_us.end
                    || self.record(stamp, payload, &mut versions)?.is_break()
                {
                    return Ok(ControlFlow::Break(()));
                }
            }
            if frames.offset < range.end {
                return Err(damaged(frames.offset));
            }
        }
        Ok(Continue(()))
    }

    fn record(
        &mut self,
        mut stamp: Stamp,
        payload: &[u8],
        versions: &mut Versions,
    ) -> Result<ControlFlow<()>> {
        let mut reader = Reader(payload);
        let record = Record::decode(&mut reader)?;
        for staged in &record.staged {
            if self.times_us.contains(&stamp.time_us) && self.wants(&staged.mentions.buckets) {
                let bytes = match self.store.contents.read(&staged.block.location()) {
                    Err(Error::ContentGone) => Vec::new(),
                    other => other?,
                };
                if self.changes(stamp, record.component, Decoder::new(&bytes, None))?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            stamp.first_event += staged.mentions.events;
        }
        self.changes(stamp, record.component, Decoder::new(reader.0, Some(versions)))
    }

    fn changes(&mut self, stamp: Stamp, component: Name, changes: Decoder<'_>) -> Result<ControlFlow<()>> {
        let (mut id, time_us) = (stamp.first_event, stamp.time_us);
        for change in changes {
            let change = &change?;
            for event in change.events.iter().filter(|_| self.times_us.contains(&time_us)) {
                if (self.visit)(Recorded { id, time_us, component, change, event }).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
                id += 1;
            }
        }
        Ok(Continue(()))
    }
}
