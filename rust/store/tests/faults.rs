mod common;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use common::{Model, Workload, open};
use headrace_model::{FlowFile, Name};
use headrace_store::disk::{Disk, Fault, MemoryDisk, SimulatedDisk};
use headrace_store::{Change, Destination, Error, Origin, Pick, Rank, Search, Store, Transaction, survey};

const STEPS: usize = 24;
const LARGE_BYTES: usize = 1_100_000;

/// Runs the seed's workload once for each write that it makes, with the fault starting at that write.
fn at_every_write(seed: u64, fault: Fault, mut then: impl FnMut(Arc<SimulatedDisk>, Workload, String)) {
    for writes in 0.. {
        let (disk, mut workload) = (Arc::<SimulatedDisk>::default(), Workload::new(seed, Model::default()));
        disk.fail_after(writes, fault);
        let _ = open(&disk).and_then(|store| workload.run(&store, STEPS).and_then(|()| store.close(true)));
        if disk.writes() <= writes {
            return assert!(writes > 50, "seed {seed} hardly used the disk");
        }
        then(disk, workload, format!("seed {seed}, {fault:?} after {writes} writes"));
    }
}

/// Opens the disk, checks it, and shows that what is committed next survives another power loss.
fn recovers(disk: &Arc<SimulatedDisk>, workload: &Workload, story: &str) {
    let store = open(disk).unwrap_or_else(|error| panic!("{story}: {error}"));
    let mut later = Workload::new(disk.writes(), workload.check(&store, story));
    later.run(&store, 3).unwrap_or_else(|error| panic!("{story}: {error}"));
    let again =
        open(&Arc::new(disk.after_power_loss(0))).unwrap_or_else(|error| panic!("{story}, again: {error}"));
    later.check(&again, &format!("{story}, again"));
}

#[test]
fn queues_match_a_model_through_spills_rollbacks_and_restarts() {
    for seed in 0..8 {
        let (disk, mut model) = (Arc::<SimulatedDisk>::default(), Model::default());
        for round in 0..4 {
            let store = open(&disk).unwrap();
            assert_eq!(Model::of(&store).unwrap(), model, "seed {seed}");
            let mut workload = Workload::new(seed * 4 + round, model);
            workload.run(&store, 40).unwrap();
            model = workload.latest().clone();
            assert_eq!(Model::of(&store).unwrap(), model, "seed {seed}");
            store.close(round % 2 == 0).unwrap();
        }
    }
}

#[test]
fn acknowledged_commits_survive_power_loss_at_any_write() {
    for seed in 0..3 {
        at_every_write(seed, Fault::Halt, |disk, workload, story| {
            for loss in [0, disk.writes(), disk.writes() + 1000] {
                recovers(&Arc::new(disk.after_power_loss(loss)), &workload, &format!("{story}, loss {loss}"));
            }
        });
    }
}

#[test]
fn what_is_recovered_after_a_kill_survives_a_power_loss_right_after() {
    for seed in 10..12 {
        at_every_write(seed, Fault::Halt, |disk, workload, story| {
            disk.mend();
            let seen = workload.check(&open(&disk).unwrap(), &story);
            assert_eq!(
                Model::of(&open(&Arc::new(disk.after_power_loss(0))).unwrap()).unwrap(),
                seen,
                "{story}"
            );
            recovers(&disk, &workload, &story);
        });
    }
}

#[test]
fn a_full_disk_fails_commits_whole_and_work_resumes_with_room() {
    for writes in 0..80 {
        let (disk, mut workload) = (Arc::<SimulatedDisk>::default(), Workload::new(writes, Model::default()));
        let store = open(&disk).unwrap();
        disk.fail_after(writes, Fault::Full);
        let error = workload.run(&store, 10_000).unwrap_err();
        assert!(matches!(error, Error::Full(_)), "{error}");
        assert_eq!(&Model::of(&store).unwrap(), workload.latest());

        let still_full = Arc::new(disk.after_power_loss(1));
        still_full.fail_after(0, Fault::Full);
        workload.check(&open(&still_full).unwrap(), "opened on a full disk");

        disk.mend();
        workload.run(&store, 5).unwrap();
        store.close(false).unwrap();
        assert_eq!(&Model::of(&open(&disk).unwrap()).unwrap(), workload.latest());
    }
}

#[test]
fn a_failed_sync_stops_the_store_until_it_is_reopened() {
    for writes in 0..100 {
        let (disk, mut workload) = (Arc::<SimulatedDisk>::default(), Workload::new(writes, Model::default()));
        let store = open(&disk).unwrap();
        disk.fail_after(writes, Fault::FailedSync);
        assert!(matches!(workload.run(&store, 10_000), Err(Error::Failed(_))));
        assert!(store.check_open().unwrap_err().to_string().contains("unknown until it is opened again"));
        let commits = workload.history.len();
        assert!(workload.run(&store, 50).is_err() && workload.history.len() == commits);
        recovers(&disk, &workload, &format!("failed sync after {writes} writes"));
    }
}

#[test]
fn a_panic_in_a_commit_a_sync_or_a_checkpoint_stops_the_store_and_hangs_nobody() {
    for writes in 0.. {
        let disk = Arc::<SimulatedDisk>::default();
        let (store, counter) = (open(&disk).unwrap(), Name::new("counter"));
        let mut transaction = Transaction::new(store.clone(), counter);
        transaction.set_state(counter, "key".into(), Some("value".into()));
        disk.fail_after(writes, Fault::Panic);
        let committed = transaction.commit_durably();
        let Err(error) = committed
            .as_ref()
            .map_err(Error::to_string)
            .and_then(|()| store.checkpoint().map_err(|error| error.to_string()))
        else {
            return assert!(writes > 5);
        };
        assert!(error.contains("the store panicked") && store.check_open().is_err(), "{error}");
        let _returns = store.close(true);
        assert!(committed.is_err() || open(&disk).unwrap().state(counter)["key"] == "value");
    }
}

#[test]
fn a_flipped_byte_anywhere_is_named_or_harmless_and_never_changes_the_data() {
    let (disk, mut workload) = (Arc::<SimulatedDisk>::default(), Workload::new(3, Model::default()));
    let store = open(&disk).unwrap();
    workload.run(&store, 31).unwrap();
    store.close(false).unwrap();
    let (mut random, mut noticed) = (fastrand::Rng::with_seed(1), Vec::new());
    for name in disk.list().unwrap() {
        let bytes = disk.read(&name).unwrap();
        let used = bytes.iter().rposition(|byte| *byte != 0).unwrap_or(0) + 1;
        for offset in (0..40).map(|_| random.usize(..used)).filter(|_| !bytes.is_empty()) {
            disk.open(&name).unwrap().write_at(&[bytes[offset] ^ 4], offset as u64).unwrap();
            match open(&disk).and_then(|store| Model::of(&store)) {
                Ok(found) => assert_eq!(&found, workload.latest(), "{name} at {offset}"),
                Err(Error::Damaged(message)) if message.contains(&name) => noticed.push(name.clone()),
                Err(Error::NewerFormat { .. }) => assert_eq!((&*name, offset / 4), ("checkpoint", 2)),
                Err(other) => panic!("{name} at {offset}: {other}"),
            }
            disk.open(&name).unwrap().write_at(&bytes[offset..=offset], offset as u64).unwrap();
        }
    }
    for kind in ["checkpoint", "journal", "blocks", "content"] {
        assert!(noticed.iter().any(|name| name.ends_with(kind)), "no damage to a {kind} file was tried");
    }
}

fn used_disk() -> Arc<SimulatedDisk> {
    let disk = Arc::<SimulatedDisk>::default();
    let store = open(&disk).unwrap();
    Workload::new(1, Model::default()).run(&store, STEPS).unwrap();
    store.close(true).unwrap();
    disk
}

#[test]
fn a_huge_number_under_a_valid_checksum_is_an_error_and_no_crash() {
    let sound = used_disk();
    let manifest = sound.read("checkpoint").unwrap();
    let (mut refused, checked) = (0, &manifest[..manifest.len() - 4]);
    let huge = |length: usize| [vec![0xff; length], vec![1]].concat();
    for (offset, number) in (12..checked.len()).flat_map(|offset| [(offset, huge(6)), (offset, huge(9))]) {
        let mut forged = [&checked[..offset], &number, &checked[offset + 1..]].concat();
        forged.extend(crc32fast::hash(&forged).to_le_bytes());
        let disk = Arc::new(sound.after_power_loss(0));
        disk.create("checkpoint").unwrap().write_at(&forged, 0).unwrap();
        let outcome = survey(disk.clone(), &|| Ok(())).and(open(&disk)).and_then(|store| {
            store.provenance(&Search::default(), &mut |_| ControlFlow::Continue(()))?;
            store.depths().into_keys().try_for_each(|queue| store.peek(queue, usize::MAX).map(drop))
        });
        refused += usize::from(matches!(outcome, Err(Error::Damaged(_))));
    }
    assert!(refused > checked.len() / 2, "only {refused} were refused");
}

#[test]
fn a_stray_segment_with_a_far_number_does_not_hold_up_a_survey() {
    let disk = used_disk();
    for number in [999_999_999_999, u64::MAX] {
        disk.create(&format!("{number}.journal")).unwrap();
    }
    let asked = std::cell::Cell::new(0);
    let go_on = || match asked.replace(asked.get() + 1) {
        ..10_000 => Ok(()),
        _ => Err(std::io::Error::other("it goes on and on")),
    };
    assert_eq!(survey(disk, &go_on).unwrap().damage, Vec::<String>::new());
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let disk = Arc::<SimulatedDisk>::default();
    open(&disk).unwrap();
    disk.open("checkpoint").unwrap().write_at(&[2], 8).unwrap();
    let writes = disk.writes();
    assert!(matches!(open(&disk), Err(Error::NewerFormat { found: 2, supported: 1 })));
    assert_eq!(disk.writes(), writes);
}

/// Imports a large file and replaces its content by a word, with or without a sync in between.
fn import_and_replace(store: &Arc<Store>, syncs_between: bool) -> Result<(), Error> {
    let (source, queue) = (MemoryDisk::default().create("source")?, Name::new("first"));
    source.write_at(&vec![7; LARGE_BYTES], 0)?;
    let place = || Destination::new(queue, Rank::new());

    let mut transaction = Transaction::new(store.clone(), queue);
    let mut flowfile = FlowFile::new(store.new_id(), 1);
    flowfile.content = transaction.writes().import(&*source, LARGE_BYTES as u64, &|| Ok(()))?;
    transaction.push(Change::of(Origin::New, flowfile.clone()).to(place()));
    transaction.commit()?;
    if syncs_between {
        store.sync()?;
    }

    let mut transaction = Transaction::new(store.clone(), queue);
    let (ticket, _) = transaction.take(queue, &Pick::all(), 1, |_| true)?.next().unwrap();
    // Long enough that this record lies in other pages than the first.
    transaction.set_state(queue, "padding".into(), Some("x".repeat(20_000)));
    flowfile.content = transaction.writes().write(b"word")?;
    transaction.push(Change::of(Origin::Taken(ticket), flowfile).to(place()));
    transaction.commit_durably()
}

#[test]
fn content_that_was_spared_its_sync_is_never_needed_after_a_power_loss() {
    for (syncs_between, is_mid_segment) in [(false, false), (false, true), (true, false)] {
        let mut found_bytes = BTreeSet::new();
        for writes in 0.. {
            let disk = Arc::<SimulatedDisk>::default();
            let store = open(&disk).unwrap();
            if is_mid_segment {
                // The bytes that are held back are then a frame's, and not the segment header's.
                Transaction::new(store.clone(), Name::new("first")).commit_durably().unwrap();
            }
            disk.fail_after(writes, Fault::Halt);
            let is_acknowledged = import_and_replace(&store, syncs_between).is_ok();
            for loss in 0..12 {
                let recovered = open(&Arc::new(disk.after_power_loss(loss))).unwrap();
                Model::of(&recovered).unwrap_or_else(|error| panic!("{writes} writes, loss {loss}: {error}"));
                let bytes = recovered.depth(Name::new("first")).bytes as usize;
                assert!(!is_acknowledged || bytes == 4);
                found_bytes.insert(bytes);
            }
            if is_acknowledged {
                break;
            }
        }
        assert_eq!(found_bytes.contains(&LARGE_BYTES), syncs_between);
    }
}

#[test]
fn a_sync_that_failed_in_the_background_is_not_taken_for_done() {
    let disk = Arc::<SimulatedDisk>::default();
    let (store, queue) = (open(&disk).unwrap(), Name::new("first"));
    let mut transaction = Transaction::new(store.clone(), queue);
    let mut flowfile = FlowFile::new(store.new_id(), 1);
    // The creation and the write go through. The third operation is a sync that nobody has asked for yet.
    let writes = disk.writes();
    disk.fail_after(2, Fault::FailedSync);
    flowfile.content = transaction.writes().write(&vec![7; 5 << 20]).unwrap();
    let began = Instant::now();
    while disk.writes() < writes + 3 {
        assert!(began.elapsed().as_secs() < 60, "it was not synced early");
        std::thread::yield_now();
    }
    transaction.push(Change::of(Origin::New, flowfile).to(Destination::new(queue, Rank::new())));
    assert!(transaction.commit_durably().is_err());
    assert_eq!(open(&Arc::new(disk.after_power_loss(0))).unwrap().depth(queue).count, 0);
}
