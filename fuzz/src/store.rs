//! A whole store on a disk in memory: manifest, journal, index and blocks. This build verifies no checksums.
//!
//! An input is the name and the bytes of each file, with a mark after each.

use std::ops::ControlFlow::Continue;
use std::sync::Arc;

use headrace_model::{FlowFile, Name, Patch};
use headrace_store::disk::{Disk, MemoryDisk};
use headrace_store::{
    Change, Destination, Event, EventKind, Options, Origin, Pick, Rank, Result, Search, Store, Transaction,
    salvage,
};

const MARK: &[u8] = b"<|>";

fn disk_of(mut input: &[u8]) -> Arc<dyn Disk> {
    let mut part = || {
        let part = input.split_off(..memchr::memmem::find(input, MARK)? + MARK.len())?;
        part.strip_suffix(MARK)
    };
    let disk = MemoryDisk::default();
    while let (Some(name), Some(bytes)) = (part(), part()) {
        disk.create(&String::from_utf8_lossy(name)).unwrap().write_at(bytes, 0).unwrap();
    }
    Arc::new(disk)
}

/// Salvages it. Then opens it, reads its provenance, moves all that is queued, and checkpoints.
pub fn recover(input: &[u8]) -> Option<()> {
    let disk = disk_of(input);
    let _ = salvage(disk.clone(), Arc::new(MemoryDisk::default()), &|| Ok(()));
    let store = Store::open(disk, Options::default()).ok()?;
    let _ = store.provenance(&Search::default(), &mut |recorded| {
        recorded.change.flowfile.all_attributes().for_each(drop);
        Continue(())
    });
    store.depths().into_keys().try_for_each(|queue| pass_on(&store, queue, usize::MAX)).ok()?;
    store.close(true).ok()
}

fn pass_on(store: &Arc<Store>, queue: Name, limit: usize) -> Result<()> {
    let mut transaction = Transaction::new(store.clone(), Name::new("pass"));
    let taken = transaction.take(queue, &Pick::all(), limit, |_| true)?;
    for (ticket, mut flowfile) in
        taken.map(|(ticket, entry)| (ticket, entry.flowfile.clone())).collect::<Vec<_>>()
    {
        Patch::default().set("passed", "yes").apply(&mut flowfile.attributes);
        let onward = Destination::new(Name::new("out"), Rank::concat([b"r"]));
        transaction.push(Change::of(Origin::Taken(ticket), flowfile).to(onward));
    }
    transaction.commit_durably()
}

fn add(store: &Arc<Store>, is_staged: bool) -> Result<()> {
    let mut transaction = Transaction::new(store.clone(), Name::new("add"));
    // The long value is stored entry by entry.
    for value in ["short".to_owned(), "other".to_owned(), "long".repeat(64)] {
        let mut flowfile = FlowFile::new(store.new_id(), 1);
        flowfile.content = transaction.writes().write(&value.as_bytes()[..5])?;
        Patch::default().set("name", &value).apply(&mut flowfile.attributes);
        let change = Change::of(Origin::New, flowfile).noting(Event::new(EventKind::Receive, "details"));
        transaction.push(change.to(Destination::new(Name::new("in"), Rank::new())));
    }
    if is_staged {
        transaction.stage()?;
    }
    transaction.set_state(Name::new("add"), "key".into(), Some("value".into()));
    transaction.commit_durably()
}

fn seed(is_staged: bool, has_checkpoint: bool) -> Result<Vec<u8>> {
    let disk = Arc::new(MemoryDisk::default());
    let store = Store::open(disk.clone(), Options::default())?;
    add(&store, is_staged)?;
    pass_on(&store, Name::new("in"), 1)?;
    if has_checkpoint {
        store.checkpoint()?;
    }
    pass_on(&store, Name::new("in"), 1)?;
    store.close(false)?;
    let mut input = Vec::new();
    for name in disk.list()? {
        let mut bytes = disk.read(&name)?;
        // A segment is zeroed far ahead of its end.
        bytes.truncate(bytes.iter().rposition(|byte| *byte != 0).unwrap_or(0) + 16);
        input.extend([name.as_bytes(), MARK, &bytes, MARK].concat());
    }
    Ok(input)
}

pub fn seeds() -> Vec<Vec<u8>> {
    [(false, false), (false, true), (true, false), (true, true)].map(|(a, b)| seed(a, b).unwrap()).into()
}
