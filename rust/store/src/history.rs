//! What is known of journal segments without reading them: for retention, and to narrow a search.

use std::ops::Range;
use std::sync::Arc;

use headrace_model::FlowFileId;

use crate::bytes::{Put, Reader};
use crate::journal::Stamp;
use crate::record::Record;
use crate::{Event, Result};

/// Neighbouring FlowFiles travel together, so an index of buckets stays small.
const BUCKET_BITS: u32 = 10;
const SPAN_BYTES: u64 = 32 << 10;

pub(crate) fn bucket_of(number: u64) -> u64 {
    number >> BUCKET_BITS
}

/// The FlowFiles that some changes mention, and how many events they carry.
#[derive(Clone, Default)]
pub(crate) struct Mentions {
    pub events: u64,
    pub buckets: Vec<u64>,
}

impl Mentions {
    #[inline(always)]
    pub fn note(&mut self, subject: FlowFileId, events: &[Event]) {
        self.events += events.len() as u64;
        self.add(subject);
        for event in events {
            event.related().iter().for_each(|id| self.add(*id));
        }
    }

    #[inline]
    fn add(&mut self, id: FlowFileId) {
        if self.buckets.last() != Some(&bucket_of(id.number)) {
            self.buckets.push(bucket_of(id.number));
        }
    }

    pub fn sorted(mut self) -> Self {
        self.buckets.sort_unstable();
        self.buckets.dedup();
        self
    }
}

/// Consecutive records of a segment.
#[derive(Clone)]
pub(crate) struct Span {
    pub bytes: Range<u64>,
    pub buckets: Vec<u64>,
}

pub(crate) fn encode_spans(spans: &[Span]) -> Vec<u8> {
    let mut out = Vec::new();
    out.list(spans, |out, span| {
        out.number(span.bytes.start);
        out.number(span.bytes.end);
        out.steps(&span.buckets);
    });
    out
}

pub(crate) fn decode_spans(mut reader: Reader<'_>) -> Result<Vec<Span>> {
    reader.list(|reader| Ok(Span { bytes: reader.number()?..reader.number()?, buckets: reader.steps()? }))
}

#[derive(Clone, Default)]
pub(crate) struct Segment {
    pub number: u64,
    /// Where its last record ends.
    pub end: u64,
    pub last_time_us: u64,
    /// The store's counter of FlowFiles and files when it was last written to.
    pub next_number: u64,
    /// The block files that its records adopted, which hold part of its provenance.
    pub staged_files: Vec<u64>,
    pub staged_bytes: u64,
    /// Empty once they are in the segment's index file.
    pub spans: Arc<Vec<Span>>,
}

impl Segment {
    pub fn note(&mut self, bytes: Range<u64>, stamp: &Stamp, record: &Record, mentions: &Mentions) {
        (self.end, self.last_time_us, self.next_number) = (bytes.end, stamp.time_us, stamp.next_number);
        let spans = Arc::make_mut(&mut self.spans);
        let open = spans.pop_if(|span| bytes.end - span.bytes.start <= SPAN_BYTES);
        let mut span = open.unwrap_or(Span { bytes: bytes.clone(), buckets: Vec::new() });
        span.bytes.end = bytes.end;
        span.buckets.extend(&mentions.buckets);
        for staged in &record.staged {
            span.buckets.extend(&staged.mentions.buckets);
            let location = staged.block.location();
            self.staged_bytes += location.size();
            self.staged_files.extend(location.pieces().first().map(|piece| piece.file));
            self.staged_files.dedup();
        }
        span.buckets.sort();
        span.buckets.dedup();
        spans.push(span);
    }

    pub fn bytes(&self) -> u64 {
        self.end + self.staged_bytes
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.numbers([self.number, self.end, self.last_time_us, self.next_number, self.staged_bytes]);
        out.steps(&self.staged_files);
    }

    pub fn decode(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self {
            number: reader.amount()?,
            end: reader.amount()?,
            last_time_us: reader.number()?,
            next_number: reader.number()?,
            staged_bytes: reader.amount()?,
            staged_files: reader.steps()?,
            spans: Arc::default(),
        })
    }
}
