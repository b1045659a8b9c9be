//! Opening a store: read the checkpoint, then replay the segments after it.
//!
//! Recovery allocates nothing, so a store opens on a full disk. It never appends to an old segment
//! either, so whatever lies past a torn record is never read again.

use std::sync::atomic::Ordering::Relaxed;

use crate::bytes::Reader;
use crate::change_codec::{Decoder, Versions};
use crate::content::file_ids;
use crate::disk::{self, Disk, if_present};
use crate::error::Fuse;
use crate::history::Mentions;
use crate::journal::Stamp;
use crate::journal::frame::{self, Frames, HEADER_BYTES, Header, segment_name};
use crate::ledger::Ledger;
use crate::manifest::{self, MANIFEST, Manifest};
use crate::queue::Key;
use crate::record::{Record, Removal};
use crate::{Contents, Error, Result};

pub(crate) fn recover(disk: &dyn Disk, contents: &Contents, fuse: &Fuse, writable: bool) -> Result<Ledger> {
    // Read first: beside a running engine, it must not be newer than the segments that are read.
    let [synced_segment, synced_offset] = frame::read_synced_mark(disk);
    let names = disk.list()?;
    let segments = disk::numbers(&names, frame::EXTENSION);
    if writable && segments.is_empty() && synced_segment == 0 && !names.iter().any(|name| name == MANIFEST) {
        let stamp = Stamp { first_event: 1, next_number: 1, ..Stamp::default() };
        Manifest { next_segment: 1, stamp, ..Manifest::default() }.write(disk, fuse)?;
    }
    let document = if_present(disk.read(MANIFEST))?;
    let mut ledger =
        manifest::read_ledger(&document.ok_or_else(|| Error::Damaged(format!("{MANIFEST} is missing")))?)?;

    let mut previous_end = None;
    loop {
        let (number, name) = (ledger.current.number, segment_name(ledger.current.number));
        let bytes = if_present(disk.read(&name))?.unwrap_or_default();
        let header = Header::decode(&bytes);
        if let (Some(header), Some(end)) = (header, previous_end)
            && header.previous_end != end
        {
            return Err(damaged(number - 1, end));
        }
        if let Some(header) = header {
            replay(&mut ledger, contents, header, &bytes)?;
        }
        let end = ledger.current.end;
        // A segment's file is made before the one before it is synced, but nothing is written to it.
        let has_successor = || {
            let mut later = segments.iter().filter(|later| **later > number);
            later.any(|later| {
                disk.read(&segment_name(*later)).is_ok_and(|bytes| Header::decode(&bytes).is_some())
            })
        };
        if (number, end) < (synced_segment, synced_offset) && (end == 0 || number == synced_segment) {
            return Err(damaged(number, end));
        } else if end == 0 && writable && has_successor() {
            return Err(damaged(number, 0));
        } else if end == 0 {
            break;
        }
        if writable && number >= synced_segment {
            // After a kill or a failed sync these pages may be in memory alone, and not even marked dirty.
            let start = if number == synced_segment { synced_offset } else { 0 };
            let file = disk.open(&name)?;
            file.write_at(&bytes[start as usize..end as usize], start)?;
            fuse.guard(file.sync())?;
        }
        previous_end = Some(end);
        ledger.seal();
    }
    if writable {
        fuse.guard(disk.sync_directory())?;
    }
    let after_files = file_ids(&names).last().map_or(0, |id| id / 2 + 1);
    // After a crash, any of the files may be garbage that nothing has counted.
    if after_files > ledger.stamp.next_number || (after_files > 0 && ledger.replay_bytes > 0) {
        contents.released_bytes.store(u32::MAX.into(), Relaxed);
    }
    ledger.stamp.next_number = ledger.stamp.next_number.max(after_files);
    Ok(ledger)
}

fn damaged(segment: u64, offset: u64) -> Error {
    Error::Damaged(format!(
        "{} is unreadable from byte {offset}, though it was synced past there. Nothing was changed",
        segment_name(segment)
    ))
}

pub(crate) fn replay(ledger: &mut Ledger, contents: &Contents, header: Header, segment: &[u8]) -> Result<()> {
    let mut frames =
        Frames { bytes: &segment[HEADER_BYTES..], salt: header.salt, offset: HEADER_BYTES as u64 };
    let (mut versions, mut changes, mut start) = (Versions::default(), Vec::new(), frames.offset);
    while let Some((stamp, payload)) = frames.next() {
        let mut reader = Reader(payload);
        let record = Record::decode(&mut reader)?;
        record.removals.iter().try_for_each(|removal| remove(ledger, contents, removal))?;
        let mut mentions = Mentions::default();
        for change in Decoder::new(reader.0, Some(&mut versions)) {
            let change = change?;
            mentions.note(change.flowfile.id, &change.events);
            changes.push(change);
        }
        ledger.apply(
            (stamp, start..frames.offset),
            record,
            (std::iter::empty(), &mut changes),
            &mentions.sorted(),
        );
        start = frames.offset;
    }
    Ok(())
}

fn remove(ledger: &mut Ledger, contents: &Contents, removal: &Removal) -> Result<()> {
    let queue = ledger.queues.entry(removal.queue).or_default();
    let mut key = removal.first.clone();
    let missing =
        || Error::Damaged(format!("the journal takes a FlowFile that {:?} never held", removal.queue));
    if removal.count > queue.depth.count + queue.unreadable.iter().map(|pair| pair.0.depth.count).sum::<u64>()
    {
        return Err(missing());
    }
    for _ in 0..removal.count {
        while queue.remove(&key).is_none() {
            let next = Key { sequence: key.sequence + 1, ..key.clone() };
            let Some(block) = queue.blocks.first_within(&(key.clone()..next)).cloned() else {
                queue.remove_unreadable(&key).ok_or_else(missing)?;
                break;
            };
            match block.load(contents) {
                Err(Error::Damaged(how)) => queue.set_aside(&block, &how),
                entries => queue.install(&block, entries?),
            }
        }
        key.sequence += 1;
    }
    Ok(())
}
