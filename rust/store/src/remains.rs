//! Recovery that goes on past damage, to find all that can still be trusted.
//!
//! Up to the first gap in the journal it is the ordinary replay. A record names what it removes by its place
//! in a queue, and past a gap those places are unknown, so from there FlowFiles are followed by their ids.
//! One whose latest version may depend on the gap stays as it last was, and is never pieced together.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::sync::Arc;

use headrace_model::units::format_flowfiles;
use headrace_model::{Content, FlowFile, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::bytes::Reader;
use crate::change::LAST;
use crate::change_codec::{Decoder, Versions};
use crate::content::file_name;
use crate::disk::{self, Disk, if_present};
use crate::history::Segment;
use crate::journal::Stamp;
use crate::journal::frame::{self, FRAME_BYTES, Frames, HEADER_BYTES, Header, segment_name};
use crate::ledger::Ledger;
use crate::manifest::{self, MANIFEST};
use crate::queue::Key;
use crate::record::{Edit, Record};
use crate::survey::GoOn;
use crate::{Change, Contents, Entry, Error, Origin, Result, recovery};

/// Of a run of missing segments, only so many are looked for. A stray file can have any number.
const NAMED_GAPS: u64 = 100;

pub(crate) struct Remains {
    pub disk: Arc<dyn Disk>,
    pub contents: Arc<Contents>,
    /// The queues as of the first gap, and the state and the clocks as of the last record.
    pub ledger: Ledger,
    pub later: Later,
    pub damage: Vec<String>,
    is_past_gap: bool,
}

/// What is wrong with stored bytes. An error that says nothing about them is passed on.
pub(crate) fn reason(error: Error, content: &Content) -> Result<String> {
    let name = content.pieces().first().map(|piece| file_name(piece.file)).unwrap_or_default();
    match error {
        Error::Damaged(how) => Ok(how),
        Error::ContentGone => Ok(format!("{name} is missing")),
        Error::Io(error) if error.raw_os_error() == Some(rustix::io::Errno::IO.raw_os_error()) => {
            Ok(format!("{name} cannot be read ({error})"))
        }
        other => Err(other),
    }
}

impl Remains {
    pub fn read(disk: Arc<dyn Disk>, go_on: GoOn<'_>) -> Result<Self> {
        let [synced_segment, synced_offset] = frame::read_synced_mark(&*disk);
        let contents = Arc::new(Contents::new(disk.clone(), Arc::default(), 0));
        let (ledger, later, damage, is_past_gap) = Default::default();
        let mut remains = Self { disk, contents, ledger, later, damage, is_past_gap };
        let numbers = disk::numbers(&remains.disk.list()?, frame::EXTENSION);
        remains.read_manifest(numbers.first().copied())?;
        for segment in remains.ledger.sealed.clone() {
            go_on()?;
            remains.check_history(&segment)?;
        }
        let mut known = BTreeSet::from_iter(numbers);
        known.insert(synced_segment);
        let first_from =
            |number: u64| Some(number.max(known.range(number..).next()?.saturating_sub(NAMED_GAPS)));
        for number in successors(first_from(remains.ledger.current.number), |number| first_from(number + 1)) {
            go_on()?;
            let successor = remains.header_of(number + 1)?.map(|header| header.previous_end);
            let synced = match number.cmp(&synced_segment) {
                std::cmp::Ordering::Less => HEADER_BYTES as u64,
                std::cmp::Ordering::Equal => synced_offset,
                std::cmp::Ordering::Greater => 0,
            };
            remains.replay(number, successor.unwrap_or(synced))?;
        }
        Ok(remains)
    }

    fn read_manifest(&mut self, first_segment: Option<u64>) -> Result<()> {
        let missing = || Error::Damaged(format!("{MANIFEST} is missing"));
        let document = if_present(self.disk.read(MANIFEST))?.ok_or_else(missing);
        match document.and_then(|document| manifest::read_ledger(&document)) {
            Ok(ledger) => self.ledger = ledger,
            Err(Error::Damaged(how)) => {
                self.ledger.current.number = first_segment.unwrap_or(1);
                self.is_past_gap = first_segment != Some(1);
                self.damage.push(match self.is_past_gap {
                    true => format!(
                        "{how}: FlowFiles and state untouched since before the journal begins are lost"
                    ),
                    false => format!("{how}: the journal still has all that it held"),
                });
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    fn header_of(&self, segment: u64) -> Result<Option<Header>> {
        let mut bytes = [0; HEADER_BYTES];
        let file = if_present(self.disk.open(&segment_name(segment)))?;
        Ok(file.filter(|file| file.read_at(&mut bytes, 0).is_ok()).and_then(|_| mended_header(&bytes)))
    }

    /// A segment from before the manifest is needed for provenance alone.
    fn check_history(&mut self, segment: &Segment) -> Result<()> {
        let name = segment_name(segment.number);
        let bytes = if_present(self.disk.read(&name))?.unwrap_or_default();
        let (mut faults, mut end) = (Vec::new(), 0);
        if let Some(header) = Header::decode(&bytes) {
            let mut frames = frames_from(&bytes, header, HEADER_BYTES as u64);
            for (_, payload) in &mut frames {
                for staged in Record::decode(&mut Reader(payload))?.staged {
                    let location = staged.block.location();
                    if let Err(error) = self.contents.read(&location) {
                        faults.push(reason(error, &location)?);
                    }
                }
            }
            end = frames.offset;
        }
        faults.extend((end < segment.end).then(|| format!("{name} is unreadable from byte {end}")));
        faults.dedup();
        self.damage.extend(faults.into_iter().map(|how| format!("{how}: some provenance is lost")));
        Ok(())
    }

    /// The segment is known to have been whole up to `known_end`. A bad frame past that is a torn tail.
    fn replay(&mut self, number: u64, known_end: u64) -> Result<()> {
        let name = segment_name(number);
        let bytes = if_present(self.disk.read(&name))?.unwrap_or_default();
        let Some(header) = mended_header(&bytes) else {
            if known_end > 0 {
                self.is_past_gap = true;
                self.damage.push(format!("{name} is missing or unreadable: its commits are lost"));
            }
            return Ok(());
        };
        if Header::decode(&bytes).is_none() {
            self.damage.push(format!("{name} has a damaged header, which costs none of its commits"));
        }
        let mut offset = HEADER_BYTES as u64;
        if !self.is_past_gap {
            recovery::replay(&mut self.ledger, &self.contents, header, &bytes)?;
            offset = offset.max(self.ledger.current.end);
            self.ledger.seal();
        }
        loop {
            let (mut frames, mut versions) = (frames_from(&bytes, header, offset), Versions::default());
            for (stamp, payload) in &mut frames {
                self.follow(stamp, payload, &mut versions)?;
            }
            let start = frames.offset;
            if start >= known_end {
                return Ok(());
            }
            offset = next_frame(&bytes, header, start + 1..known_end).unwrap_or(known_end);
            self.is_past_gap = true;
            self.damage.push(format!(
                "{name} is unreadable from byte {start} to {offset}: what was committed there is lost, and \
                 FlowFiles that it moved are back where they were"
            ));
        }
    }

    fn follow(&mut self, stamp: Stamp, payload: &[u8], versions: &mut Versions) -> Result<()> {
        let mut reader = Reader(payload);
        let record = Record::decode(&mut reader)?;
        self.ledger.stamp = stamp;
        for edit in record.edits {
            if let Edit::ClearQueue(queue) = edit {
                self.later.queued.retain(|_, arrival| arrival.queue != queue);
            }
            self.ledger.edit(edit);
        }
        for staged in record.staged {
            let location = staged.block.location();
            match self.contents.read(&location) {
                Ok(bytes) => {
                    Decoder::new(&bytes, None).try_for_each(|one| one.map(|one| self.later.note(one)))?
                }
                Err(error) => {
                    let (how, count) =
                        (reason(error, &location)?, format_flowfiles(staged.block.depth.count));
                    self.damage.push(format!("{how}: what one commit did to {count} is lost"));
                }
            }
        }
        for change in Decoder::new(reader.0, Some(versions)) {
            let change = change?;
            // One that is put back to be tried again keeps its place by staying as it was.
            if change.destination.as_ref().is_none_or(|place| place.sequence == LAST) {
                self.later.note(change);
            }
        }
        Ok(())
    }
}

fn frames_from(segment: &[u8], header: Header, offset: u64) -> Frames<'_> {
    Frames { bytes: segment.get(offset as usize..).unwrap_or_default(), salt: header.salt, offset }
}

/// One wrong byte would cost the whole segment. Each frame's checksum confirms the salt that this finds.
fn mended_header(segment: &[u8]) -> Option<Header> {
    let stored: &[u8; HEADER_BYTES] = segment.first_chunk()?;
    let with = |(index, flipped): (usize, u8)| {
        let mut bytes = *stored;
        bytes[index] ^= flipped;
        Header::decode(&bytes)
    };
    (0..HEADER_BYTES).flat_map(|index| (0..=u8::MAX).map(move |flipped| (index, flipped))).find_map(with)
}

/// The first of the offsets at which a frame passes its checksum.
fn next_frame(segment: &[u8], header: Header, offsets: std::ops::Range<u64>) -> Option<u64> {
    // Checksums are worth working out only where the clocks could be real: a date from 2005 to 2255, and a
    // running time of under a century.
    let has_clocks = |offset: &u64| {
        let frame = segment[*offset as usize..].first_chunk::<FRAME_BYTES>();
        frame.is_some_and(|frame| {
            let field = |index: usize| u64::from_le_bytes(frame.as_chunks().0[index]);
            (1 << 50..1 << 53).contains(&field(1)) && field(2) < 1 << 42
        })
    };
    (offsets.start..offsets.end.min(segment.len() as u64))
        .filter(has_clocks)
        .find(|offset| frames_from(segment, header, *offset).next().is_some())
}

/// What the records past a gap did, by the FlowFile's number.
#[derive(Default)]
pub(crate) struct Later {
    /// These are no longer where they were at the gap.
    moved: FxHashSet<u64>,
    queued: FxHashMap<u64, Arrival>,
    /// These were last queued in a version that cannot be known, and no earlier one has turned up yet.
    unknown: FxHashSet<u64>,
    arrivals: u64,
}

struct Arrival {
    queue: Name,
    entry: Entry,
}

impl Later {
    fn note(&mut self, Change { origin, flowfile, destination, .. }: Change) {
        let number = flowfile.id.number;
        match (destination, origin) {
            (None, Origin::New) => return,
            (None, _) => drop(self.queued.remove(&number)),
            // The decoder starts from a blank where it lacks the earlier version.
            (Some(_), _) if flowfile.entry_ms == 0 => {
                self.unknown.insert(number);
                return;
            }
            (Some(place), _) => {
                self.arrivals += 1;
                let entry =
                    Entry { flowfile, key: Key { rank: place.rank, sequence: self.arrivals }, segment: 0 };
                self.queued.insert(number, Arrival { queue: place.queue, entry });
            }
        }
        self.unknown.remove(&number);
        self.moved.insert(number);
    }

    /// What arrived in each queue and is still there, in order.
    pub fn take_queues(&mut self) -> BTreeMap<Name, Vec<Entry>> {
        let mut queues = BTreeMap::<Name, Vec<Entry>>::new();
        for (number, Arrival { queue, entry }) in self.queued.drain() {
            self.unknown.remove(&number);
            queues.entry(queue).or_default().push(entry);
        }
        queues.values_mut().for_each(|entries| entries.sort_unstable());
        queues
    }

    /// For a FlowFile that was queued at the gap.
    pub fn is_still_queued(&mut self, flowfile: &FlowFile) -> bool {
        self.unknown.remove(&flowfile.id.number);
        !self.moved.contains(&flowfile.id.number)
    }

    pub fn losses(&self) -> Option<String> {
        let count = format_flowfiles(self.unknown.len() as u64);
        (!self.unknown.is_empty()).then(|| format!("{count} that later commits moved cannot be read"))
    }
}
