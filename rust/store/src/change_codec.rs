//! The encoding of a list of changes, used alike for journal records and blocks.
//!
//! A FlowFile is written as its difference from its earlier version, and each differing field as its
//! difference from that field in the change before. A hop through a processor takes about 8 bytes.

use std::ops::Range;
use std::sync::Arc;

use headrace_model::{Attributes, Body, Content, FlowFile, FlowFileId, Layer, Name};
use rustc_hash::FxHashMap;

use crate::bytes::{LARGEST_AMOUNT, Put, Reader, malformed};
use crate::change::{Change, Destination, Event, EventKind, LAST, Origin, Particulars};
use crate::entry_codec::{self, shared_start};
use crate::history::Mentions;
use crate::{Rank, Result};

const NEW_RUN: u8 = 1;
const FROM_QUEUE: u8 = 2;
/// The earlier version follows. Otherwise it is the last that this segment holds for the id.
const WITH_EARLIER: u8 = 4;
const TO_QUEUE: u8 = 8;
const RANKED: u8 = 16;
const PLACED: u8 = 32;

const DATES: u8 = 1;
const WAIT: u8 = 2;
const BASE: u8 = 4;
const DELTA: u8 = 8;
const CONTENT: u8 = 16;
const SAME_CONTENT: u8 = 32;
/// In place of `BASE`, after the content.
const BASE_BY_ENTRY: u8 = 64;

const NEW_PARTICULARS: u8 = 0x40;
const SAME_PARTICULARS: u8 = 0x80;

fn flag(flag: u8, is_set: bool) -> u8 {
    if is_set { flag } else { 0 }
}

/// The version of a FlowFile that a change starts from.
#[derive(Clone, Copy)]
pub(crate) struct Earlier<'a> {
    pub queue: Name,
    pub flowfile: &'a FlowFile,
    pub is_in_segment: bool,
}

/// A FlowFile with the delta that it is to have, which spares making one only to encode it.
#[derive(Clone, Copy)]
pub(crate) struct Version<'a> {
    pub flowfile: &'a FlowFile,
    pub delta: &'a Layer,
}

impl<'a> Version<'a> {
    #[inline]
    pub fn of(flowfile: &'a FlowFile) -> Self {
        Self { flowfile, delta: &flowfile.attributes.delta }
    }

    /// Whether it has the next id, and the same delta both now and to come.
    #[inline]
    pub fn goes_on_from(self, last: Self) -> bool {
        self.flowfile.id == FlowFileId { number: last.flowfile.id.number + 1, ..last.flowfile.id }
            && self.flowfile.attributes.delta.is(&last.flowfile.attributes.delta)
            && self.delta.is(last.delta)
    }
}

/// Where a change puts a FlowFile.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    pub queue: Name,
    pub rank: &'a [u8],
    pub sequence: u64,
}

impl Destination {
    pub(crate) fn place(&self) -> Place<'_> {
        Place { queue: self.queue, rank: &self.rank, sequence: self.sequence }
    }
}

/// The fields last written. Earlier and later versions alternate, so each kind has its own.
#[derive(Default)]
struct Written<'a> {
    dates: [u64; 2],
    layers: [&'a str; 2],
    content: Option<&'a Content>,
}

impl<'a> Written<'a> {
    #[inline(always)]
    fn put(&mut self, out: &mut Vec<u8>, Version { flowfile: new, delta }: Version<'a>, old: &FlowFile) {
        let mut mask = flag(BASE, !new.attributes.base.is(&old.attributes.base))
            | flag(DELTA, !delta.is(&old.attributes.delta));
        if !new.has_body_of(old) {
            let repeats = || self.content.is_some_and(|last| last.is(&new.content));
            mask |= flag(DATES, (new.entry_ms, new.lineage_start_ms) != (old.entry_ms, old.lineage_start_ms))
                | flag(WAIT, (new.available_ms, new.failures) != (old.available_ms, old.failures))
                | flag(if repeats() { SAME_CONTENT } else { CONTENT }, !new.content.is(&old.content));
        }
        if mask & (BASE | CONTENT) == BASE | CONTENT
            && entry_codec::suits(self.layers[0], new.attributes.base.as_str(), &new.content)
        {
            mask ^= BASE | BASE_BY_ENTRY;
        }
        out.push(mask);
        if mask & DATES != 0 {
            out.step(&mut self.dates[0], new.entry_ms);
            out.step(&mut self.dates[1], new.lineage_start_ms);
        }
        if mask & WAIT != 0 {
            out.number(new.available_ms);
            out.number(new.failures.into());
        }
        if mask & BASE != 0 {
            put_text(out, &mut self.layers[0], new.attributes.base.as_str());
        }
        if mask & DELTA != 0 {
            put_text(out, &mut self.layers[1], delta.as_str());
        }
        if mask & CONTENT != 0 {
            out.content(self.content.insert(&new.content));
        }
        if mask & BASE_BY_ENTRY != 0 {
            let base = new.attributes.base.as_str();
            entry_codec::put(out, std::mem::replace(&mut self.layers[0], base), base, &new.content);
        }
    }
}

/// Writes 0 for a repeat, or else one more than the length of the shared start, and the rest.
#[inline(always)]
fn put_text<'a>(out: &mut Vec<u8>, last: &mut &'a str, text: &'a str) {
    if std::ptr::eq(*last, text) { out.push(0) } else { put_other_text(out, last, text) }
}

fn put_other_text<'a>(out: &mut Vec<u8>, last: &mut &'a str, text: &'a str) {
    if *last == text {
        return out.push(0);
    }
    let shared = shared_start(last.as_bytes(), text.as_bytes());
    out.number(shared as u64 + 1);
    out.bytes(&text.as_bytes()[shared..]);
    *last = text;
}

pub(crate) struct Encoder<'a> {
    out: &'a mut Vec<u8>,
    names: Vec<Name>,
    id: FlowFileId,
    sequence: u64,
    written: [Written<'a>; 2],
    particulars: Option<&'a Arc<Particulars>>,
    blank: FlowFile,
    pub mentions: Mentions,
}

impl<'a> Encoder<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        let (names, id, sequence, written, particulars, blank, mentions) = Default::default();
        Self { out, names, id, sequence, written, particulars, blank, mentions }
    }

    #[inline(always)]
    pub fn push(
        &mut self,
        earlier: Option<Earlier<'a>>,
        version @ Version { flowfile, .. }: Version<'a>,
        to: Option<Place<'_>>,
        events: &'a [Event],
    ) {
        let flags = flag(NEW_RUN, flowfile.id.run != self.id.run)
            | earlier.map_or(0, |earlier| FROM_QUEUE | flag(WITH_EARLIER, !earlier.is_in_segment))
            | to.map_or(0, |to| {
                TO_QUEUE | flag(RANKED, !to.rank.is_empty()) | flag(PLACED, to.sequence != LAST)
            });
        self.out.push(flags);
        self.out.step(&mut self.id.number, flowfile.id.number);
        if flags & NEW_RUN != 0 {
            self.out.step(&mut self.id.run, flowfile.id.run);
        }
        if let Some(earlier) = earlier {
            self.name(earlier.queue);
            if !earlier.is_in_segment {
                self.written[0].put(self.out, Version::of(earlier.flowfile), &self.blank);
            }
        }
        self.written[1].put(self.out, version, earlier.map_or(&self.blank, |earlier| earlier.flowfile));
        if let Some(to) = to {
            self.name(to.queue);
            if flags & RANKED != 0 {
                self.out.bytes(to.rank);
            }
            if flags & PLACED != 0 {
                self.out.step(&mut self.sequence, to.sequence);
            }
        }
        self.out.number(events.len() as u64);
        for event in events {
            self.event(event);
        }
        self.mentions.note(flowfile.id, events);
    }

    /// Pushes a change that `push` would encode just as it did the one at `bytes`, for the next FlowFile by id.
    #[inline]
    pub fn repeat(&mut self, bytes: Range<usize>, events: &[Event]) {
        self.out.extend_from_within(bytes);
        self.id.number += 1;
        self.mentions.note(self.id, events);
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.out.len()
    }

    /// Writes a name's index, and the first time its text.
    #[inline(always)]
    fn name(&mut self, name: Name) {
        match self.names.iter().position(|known| *known == name) {
            Some(index) => self.out.number(index as u64),
            None => self.new_name(name),
        }
    }

    #[cold]
    fn new_name(&mut self, name: Name) {
        self.out.number(self.names.len() as u64);
        self.out.text(&name);
        self.names.push(name);
    }

    #[inline(always)]
    fn event(&mut self, event: &'a Event) {
        let kind = event.kind as u8;
        let Some(particulars) = &event.particulars else { return self.out.push(kind) };
        if self.particulars.is_some_and(|last| Arc::ptr_eq(last, particulars)) {
            return self.out.push(kind | SAME_PARTICULARS);
        }
        self.new_particulars(kind, particulars);
    }

    fn new_particulars(&mut self, kind: u8, particulars: &'a Arc<Particulars>) {
        self.particulars = Some(particulars);
        self.out.push(kind | NEW_PARTICULARS);
        self.out.text(&particulars.details);
        let mut last = self.id;
        self.out.list(&particulars.related, |out, id| {
            out.step(&mut last.number, id.number);
            out.step(&mut last.run, id.run);
        });
    }
}

/// The latest version of each queued FlowFile that a segment has mentioned so far, by number.
pub(crate) type Versions = FxHashMap<u64, FlowFile>;

/// The counterpart of [`Written`].
#[derive(Default)]
struct Read {
    body: Body,
    attributes: Attributes,
    scratch: Vec<u8>,
}

impl Read {
    #[inline(always)]
    fn apply(&mut self, reader: &mut Reader<'_>, flowfile: &mut FlowFile) -> Result<()> {
        let (mask, last) = (reader.byte()?, &mut self.body);
        if mask & DATES != 0 {
            flowfile.entry_ms = reader.step(&mut last.entry_ms)?;
            flowfile.lineage_start_ms = reader.step(&mut last.lineage_start_ms)?;
        }
        if mask & WAIT != 0 {
            (flowfile.available_ms, flowfile.failures) = (reader.number()?, reader.number()? as u32);
        }
        if mask & BASE != 0 {
            flowfile.attributes.base = read_layer(reader, &mut self.attributes.base, &mut self.scratch)?;
        }
        if mask & DELTA != 0 {
            flowfile.attributes.delta = read_layer(reader, &mut self.attributes.delta, &mut self.scratch)?;
        }
        if mask & CONTENT != 0 {
            last.content = reader.content()?;
        }
        if mask & (CONTENT | SAME_CONTENT) != 0 {
            flowfile.content = last.content.clone();
        }
        if mask & BASE_BY_ENTRY != 0 {
            let base = &mut self.attributes.base;
            *base = entry_codec::read(reader, base.as_str(), &last.content, &mut self.scratch)?;
            flowfile.attributes.base = base.clone();
        }
        Ok(())
    }
}

#[inline(always)]
fn read_layer(reader: &mut Reader<'_>, last: &mut Layer, scratch: &mut Vec<u8>) -> Result<Layer> {
    if let Some(shared) = reader.number()?.checked_sub(1) {
        scratch.clear();
        scratch.extend_from_slice(last.as_str().as_bytes().get(..shared as usize).ok_or_else(malformed)?);
        scratch.extend_from_slice(reader.bytes()?);
        *last = Layer::from_encoded(simdutf8::basic::from_utf8(scratch).map_err(|_| malformed())?);
    }
    Ok(last.clone())
}

/// Yields the changes, each with its earlier version as [`Origin::Seen`].
///
/// A change whose earlier version is not in `versions` comes out incomplete. That is harmless to a reader
/// that skips records, provided it has read all those that mention the FlowFiles it cares about.
pub(crate) struct Decoder<'a> {
    reader: Reader<'a>,
    /// Blocks stand alone, and need none.
    versions: Option<&'a mut Versions>,
    has_origins: bool,
    names: Vec<Name>,
    id: FlowFileId,
    sequence: u64,
    read: [Read; 2],
    particulars: Option<Arc<Particulars>>,
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8], versions: Option<&'a mut Versions>) -> Self {
        let (names, id, sequence, read, particulars) = Default::default();
        Self { reader: Reader(bytes), versions, has_origins: true, names, id, sequence, read, particulars }
    }

    /// For a block's entries alone. Every change then comes out as new.
    pub fn without_origins(bytes: &'a [u8]) -> Self {
        Self { has_origins: false, ..Self::new(bytes, None) }
    }

    #[inline(always)]
    fn change(&mut self) -> Result<Change> {
        let flags = self.reader.byte()?;
        self.reader.step(&mut self.id.number)?;
        if flags & NEW_RUN != 0 {
            self.reader.step(&mut self.id.run)?;
        }
        let mut change = Change::of(Origin::New, FlowFile::new(self.id, 0));
        if flags & FROM_QUEUE != 0 {
            let queue = self.name()?;
            let known = self.versions.as_mut().and_then(|versions| versions.remove(&self.id.number));
            if flags & WITH_EARLIER != 0 {
                self.read[0].apply(&mut self.reader, &mut change.flowfile)?;
            } else if let Some(known) = known {
                change.flowfile = known;
            }
            if self.has_origins {
                change.origin = Origin::Seen(Box::new((queue, change.flowfile.clone())));
            }
        }
        self.read[1].apply(&mut self.reader, &mut change.flowfile)?;
        if flags & TO_QUEUE != 0 {
            let queue = self.name()?;
            let rank = if flags & RANKED != 0 { Rank::from(self.reader.bytes()?) } else { Rank::new() };
            let sequence = if flags & PLACED != 0 { self.reader.step(&mut self.sequence)? } else { LAST };
            if flags & PLACED != 0 && sequence > LARGEST_AMOUNT {
                return Err(malformed());
            }
            change.destination = Some(Destination { queue, rank, sequence });
            if let Some(versions) = &mut self.versions {
                versions.insert(self.id.number, change.flowfile.clone());
            }
        }
        for _ in 0..self.reader.number()? {
            change.events.push(self.event()?);
        }
        Ok(change)
    }

    #[inline(always)]
    fn name(&mut self) -> Result<Name> {
        let index = self.reader.number()? as usize;
        if index == self.names.len() {
            self.names.push(self.reader.name()?);
        }
        self.names.get(index).copied().ok_or_else(malformed)
    }

    #[inline(always)]
    fn event(&mut self) -> Result<Event> {
        let byte = self.reader.byte()?;
        let kind = *EventKind::ALL.get(usize::from(byte % NEW_PARTICULARS)).ok_or_else(malformed)?;
        if byte & NEW_PARTICULARS != 0 {
            let (details, mut last) = (self.reader.text()?.to_owned(), self.id);
            let related = self.reader.list(|reader| {
                Ok(FlowFileId { number: reader.step(&mut last.number)?, run: reader.step(&mut last.run)? })
            })?;
            self.particulars = Some(Arc::new(Particulars { details, related }));
        }
        Ok(Event {
            kind,
            particulars: self.particulars.as_ref().filter(|_| byte >= NEW_PARTICULARS).cloned(),
        })
    }
}

impl Iterator for Decoder<'_> {
    type Item = Result<Change>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        (!self.reader.0.is_empty()).then(|| self.change())
    }
}
