//! Changes to queues and state that commit together, or not at all.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use headrace_model::{Content, FlowFile, Name, Patch};

use crate::block::BLOCK_ENTRIES;
use crate::change::LAST;
use crate::change_codec::{Encoder, Version};
use crate::housekeeping::Urgency;
use crate::journal::frame::Payload;
use crate::leases::{Lease, Leases};
use crate::read_ahead::BLOCKS_AHEAD;
use crate::record::{Edit, Record};
use crate::stage::Stage;
use crate::{
    Change, Depth, Destination, Entry, Error, Event, Origin, Pick, Position, Result, Store, Ticket, Writes,
};

/// A transaction starts staging once its changes take this share of the memory for queues.
const UNSTAGED_SHARE: usize = 6;
/// Ranked runs overlap, and a reader holds a block of each, so they are made as long as can be afforded.
const UNSTAGED_RANKED_SHARE: usize = 2;
/// A smaller one is staged as it commits, if it takes this share and joins a backlog.
const BATCH_SHARE: usize = 256;
const RANKED_BATCH_SHARE: usize = 12;
/// Nor may a ranked batch be less than this share of its queue, which keeps the runs few.
const RANKED_RUN_SHARE: usize = 512;
/// A queue is a backlog once it would take this share if it were all in memory.
const BACKLOG_SHARE: usize = 3;

/// Dropping it rolls it back: what it took returns to the head of its queue.
pub struct Transaction {
    store: Arc<Store>,
    writes: Arc<Writes>,
    record: Record,
    leases: Leases,
    changes: Vec<Change>,
    memory_bytes: usize,
    /// A guess at what its new FlowFiles add to the record.
    new_bytes: usize,
    has_ranks: bool,
    released_bytes: u64,
    stage: Stage,
}

impl Transaction {
    /// Its events will be attributed to `component`.
    pub fn new(store: Arc<Store>, component: Name) -> Self {
        let (leases, changes, memory_bytes, has_ranks, released_bytes, stage) = Default::default();
        let (writes, record) = (Writes::new(store.contents.clone()), Record::new(component));
        Self {
            store,
            writes,
            record,
            leases,
            changes,
            memory_bytes,
            new_bytes: 0,
            has_ranks,
            released_bytes,
            stage,
        }
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// Where the content of its FlowFiles must be written.
    pub fn writes(&self) -> &Arc<Writes> {
        &self.writes
    }

    /// Takes entries in order, up to `limit` or the first that `accept` refuses.
    /// Those that no change is made of go back at the commit.
    ///
    /// It fails once on meeting damaged blocks, and from then on passes over them.
    pub fn take<Accept: FnMut(&FlowFile) -> bool>(
        &mut self,
        name: Name,
        pick: &Pick,
        limit: usize,
        mut accept: Accept,
    ) -> Result<impl ExactSizeIterator<Item = (Ticket, &Entry)> + use<'_, Accept>> {
        self.take_entries(name, pick, limit, move |entry| accept(&entry.flowfile))
    }

    /// Like [`Transaction::take`], for an `accept` that needs the rank.
    pub fn take_entries<Accept: FnMut(&Entry) -> bool>(
        &mut self,
        name: Name,
        pick: &Pick,
        limit: usize,
        mut accept: Accept,
    ) -> Result<impl ExactSizeIterator<Item = (Ticket, &Entry)> + use<'_, Accept>> {
        let first_lease = self.leases.0.len();
        let (mut count, mut damage) = (0, None);
        let mut ledger = self.store.ledger.lock();
        loop {
            ledger.next_lease += 1;
            let id = ledger.next_lease;
            let Some(queue) = ledger.queues.get_mut(&name) else { break };
            let mut entries = Vec::new();
            let needed = queue.take(pick, limit - count, &mut accept, &mut entries);
            if !entries.is_empty() {
                // Leased before the lock is let go, so that a checkpoint cannot miss them.
                count += entries.len();
                let (is_consumed, entries) = (vec![false; entries.len()], Arc::new(entries));
                queue.leases.insert(id, entries.clone());
                self.leases.0.push(Lease { id, queue: name, entries, is_consumed, relay: None });
            }
            let Some(block) = needed else { break };
            let following = queue.blocks.after_first(&block).take(BLOCKS_AHEAD).cloned().collect();
            let load = || self.store.read_ahead.load(&block, following, &self.store.contents);
            let loaded = parking_lot::MutexGuard::unlocked(&mut ledger, load);
            match (ledger.queues.get_mut(&name).filter(|queue| queue.blocks.holds(&block)), loaded) {
                (Some(queue), Ok(entries)) => queue.install(&block, entries),
                (Some(queue), Err(Error::Damaged(how))) => queue.set_aside(&block, damage.insert(how)),
                (Some(_), Err(error)) if count == 0 => return Err(error),
                (Some(_), Err(_)) => break,
                (None, _) => {}
            }
        }
        drop(ledger);
        if let Some(how) = damage {
            return Err(Error::Damaged(format!("{how}. The other FlowFiles of {name:?} can still be taken")));
        }
        let (leases, mut next) = (&self.leases, Ticket { lease: first_lease as u32, index: 0 });
        Ok((0..count).map(move |_| {
            if next.index as usize == leases.0[next.lease as usize].entries.len() {
                next = Ticket { lease: next.lease + 1, index: 0 };
            }
            let ticket = next;
            next.index += 1;
            (ticket, leases.get(ticket).1)
        }))
    }

    /// Takes unranked entries as [`Transaction::take`] does, and gives each the same change: `patch`, `events`,
    /// and the end of the queue `to` if there is one. It is several times quicker than a change for each.
    /// They go ahead of the transaction's other changes, so it must not be mixed with staging.
    pub fn relay(
        &mut self,
        (from, to): (Name, Option<Name>),
        limit: usize,
        accept: impl FnMut(&FlowFile) -> bool,
        patch: &mut Patch,
        events: &[Event],
    ) -> Result<Depth> {
        let (first_lease, mut relayed) = (self.leases.0.len(), Depth::default());
        drop(self.take(from, &Pick::exactly(&[]), limit, accept)?);
        for lease in &mut self.leases.0[first_lease..] {
            relayed += lease.relay(patch, to, events.to_vec());
            let ending = lease
                .entries
                .iter()
                .filter(|entry| to.is_none() && !entry.flowfile.content.pieces().is_empty());
            self.released_bytes += ending.map(|entry| entry.flowfile.size()).sum::<u64>();
        }
        Ok(relayed)
    }

    /// The queue that an entry was taken from, and the entry as it was.
    #[inline]
    pub fn taken(&self, ticket: Ticket) -> (Name, &Entry) {
        self.leases.get(ticket)
    }

    #[inline(always)]
    pub fn push(&mut self, change: Change) {
        if let Origin::Taken(ticket) = change.origin {
            self.leases.0[ticket.lease as usize].is_consumed[ticket.index as usize] = true;
        } else {
            self.new_bytes += 2 * change.flowfile.content.memory_bytes();
        }
        let earlier = self.leases.earlier(&change, 0).map(|earlier| &earlier.flowfile.content);
        let content = &change.flowfile.content;
        if change.destination.is_none() && !content.pieces().is_empty() {
            self.released_bytes += content.size();
        }
        if let Some(replaced) = earlier.filter(|earlier| !earlier.pieces().is_empty() && !earlier.is(content))
        {
            self.released_bytes += replaced.size();
        }
        self.has_ranks |= change.destination.as_ref().is_some_and(|destination| !destination.rank.is_empty());
        self.memory_bytes += change.flowfile.memory_bytes();
        if self.changes.capacity() == 0 {
            self.changes
                .reserve(self.leases.0.first().map_or(1, |lease| lease.entries.len().min(BLOCK_ENTRIES)));
        }
        self.changes.push(change);
    }

    /// Adds changes ahead of those that are not yet staged.
    pub fn push_first(&mut self, changes: impl IntoIterator<Item = Change>) {
        self.changes.splice(..0, changes);
    }

    /// Forgets every change and edit, but keeps what it has taken.
    pub fn discard(&mut self) {
        let mut fresh = Self::new(self.store.clone(), self.record.component);
        fresh.leases = std::mem::take(&mut self.leases);
        for lease in &mut fresh.leases.0 {
            lease.is_consumed.fill(false);
            lease.relay = None;
        }
        *self = fresh;
    }

    /// Leaves a taken entry where it was, as a new version. It must not be followed by staging.
    pub fn put_back(&mut self, ticket: Ticket, flowfile: FlowFile) {
        let (queue, Entry { key, .. }) = self.taken(ticket);
        let place = Destination { queue, rank: key.rank.clone(), sequence: key.sequence };
        self.push(Change::of(Origin::Taken(ticket), flowfile).to(place));
    }

    /// Whether it is time to call [`Transaction::stage`].
    #[inline]
    pub fn is_large(&self) -> bool {
        let share = if self.has_ranks { UNSTAGED_RANKED_SHARE } else { UNSTAGED_SHARE };
        // Once staging has begun, a block at a time keeps the changes in the processor's cache.
        let fills_a_block =
            !self.has_ranks && !self.record.staged.is_empty() && self.changes.len() >= BLOCK_ENTRIES;
        fills_a_block || self.memory_bytes * share >= self.store.options.memory_bytes
    }

    /// Moves the changes so far from memory to disk. They still count only if the transaction commits.
    pub fn stage(&mut self) -> Result<()> {
        self.stage_by(Writes::write_block)
    }

    fn stage_by(&mut self, write: fn(&Writes, &[u8]) -> Result<Content>) -> Result<()> {
        self.store.check_open()?;
        let store = |block: &[u8]| write(&self.writes, block);
        self.stage.write(&self.changes, &self.leases, &store, &mut self.record.staged)?;
        self.changes.clear();
        (self.memory_bytes, self.new_bytes, self.has_ranks) = (0, 0, false);
        Ok(())
    }

    /// Whether it is a large batch, mostly for a queue so deep that it would be spilled before its turn.
    /// Staging it then writes it once in place of twice, and while it is in the processor's cache.
    fn joins_backlog(&self) -> bool {
        let (memory_bytes, count) = (self.store.options.memory_bytes, self.changes.len());
        let share = if self.has_ranks { RANKED_BATCH_SHARE } else { BATCH_SHARE };
        let end_of =
            |change: &Change| change.destination.as_ref().filter(|to| to.sequence == LAST).map(|to| to.queue);
        let Some(queue) = self.changes.get(count / 2).and_then(end_of) else { return false };
        let is_deep = |depth: usize| {
            depth * (self.memory_bytes / count) * BACKLOG_SHARE >= memory_bytes
                && !(self.has_ranks && count * RANKED_RUN_SHARE < depth)
        };
        self.memory_bytes * share >= memory_bytes
            && is_deep(self.store.depth(queue).count as usize)
            && self.changes.iter().all(|change| end_of(change).is_some())
            && self.changes.iter().filter(|change| end_of(change) == Some(queue)).count() * 2 > count
            && !self.leases.has_relays()
            // Only the journal knows how to make room.
            && self.store.check_space().is_ok()
    }

    /// Sets an entry of a component's state, or removes it for `None`.
    pub fn set_state(&mut self, component: Name, key: String, value: Option<String>) {
        self.record.edits.push(Edit::SetState { component, key, value });
    }

    pub fn clear_state(&mut self, component: Name) {
        self.record.edits.push(Edit::ClearState(component));
    }

    /// Empties a queue, ahead of all changes. The caller sees to it that nothing else is using the queue.
    pub fn clear_queue(&mut self, queue: Name) {
        self.released_bytes += self.store.depth(queue).bytes;
        self.record.edits.push(Edit::ClearQueue(queue));
    }

    pub fn is_empty(&self) -> bool {
        !self.leases.has_relays()
            && self.changes.is_empty()
            && self.record.edits.is_empty()
            && self.record.staged.is_empty()
    }

    /// Gives the transaction its place in the journal and makes it visible. It is not yet durable.
    pub fn commit(self) -> Result<Position> {
        let store = self.store.clone();
        store.fuse.without_panic(|| self.commit_to(&store))
    }

    fn commit_to(mut self, store: &Store) -> Result<Position> {
        store.journal.keep_pace()?;
        if self.joins_backlog() {
            self.stage_by(Writes::write_shared_block)?;
        }
        let unsynced = self.writes.leave_to_journal()?;
        self.released_bytes += self.unused_bytes();
        // A transient file can be read again after a crash. What a listener has heard cannot.
        let is_pressing = self.leases.0.is_empty()
            && !(self.changes.is_empty() && self.record.staged.is_empty())
            && !unsynced.iter().any(|file| file.is_transient());
        let mut may_make_room = true;
        let consumed;
        (self.record.removals, consumed) = self.leases.removals();
        let count = self.changes.len() + consumed.iter().map(|total| total.count as usize).sum::<usize>();
        let mut bytes = Vec::with_capacity(256 + self.new_bytes + 16 * count);
        let (position, urgency, spared) = loop {
            // Encoding takes no lock. If a checkpoint starts a new segment meanwhile, it is done again.
            let segment = store.segment.load(Relaxed);
            bytes.clear();
            self.record.encode(&mut bytes);
            let mut encoder = Encoder::new(&mut bytes);
            self.leases.encode_relays(&mut encoder, segment);
            for change in &self.changes {
                let place = change.destination.as_ref().map(Destination::place);
                encoder.push(
                    self.leases.earlier(change, segment),
                    Version::of(&change.flowfile),
                    place,
                    &change.events,
                );
            }
            let mentions = encoder.mentions.sorted();
            let payload = Payload::new(&bytes);

            let mut ledger = store.ledger.lock();
            if ledger.current.number == segment {
                let stamp = store.stamp(&ledger);
                let (position, place) = match store.journal.append(segment, &stamp, &payload, &unsynced) {
                    Err(Error::Full(_)) if std::mem::take(&mut may_make_room) => {
                        drop(ledger);
                        // Whether that freed enough shows at the second try.
                        let _ = store.admit_new_data();
                        continue;
                    }
                    other => other?,
                };
                if is_pressing {
                    store.journal.hasten();
                }
                self.leases.end(&mut ledger, Some(&consumed));
                let record = Record::new(self.record.component);
                ledger.apply(
                    (stamp, place),
                    std::mem::replace(&mut self.record, record),
                    (self.leases.take_relayed(), &mut self.changes),
                    &mentions,
                );
                store.contents.released_bytes.fetch_add(self.released_bytes, Relaxed);
                let is_dead = |file| ledger.claimants(file) == Some(0);
                let spared = if self.released_bytes > 0 { store.journal.spare(is_dead) } else { Vec::new() };
                break (position, store.urgency(&ledger), spared);
            }
        };
        self.leases.0.clear();
        self.writes.keep();
        drop(self);
        store.contents.discard(spared);
        if urgency > Urgency::None {
            store.untidy.notify_one();
        }
        if urgency == Urgency::Overdue {
            // The commit stands whatever happens here, and the background thread reports failures.
            let _ = store.checkpoint_if(|ledger| store.urgency(ledger) == Urgency::Overdue);
        }
        Ok(position)
    }

    /// About how much it wrote that no FlowFile ended up with, such as content that it replaced again.
    fn unused_bytes(&self) -> u64 {
        match self.writes.uncommitted_bytes() {
            0 => 0,
            written => {
                let staged = self.record.staged.iter().map(|staged| &staged.block);
                let staged = staged.map(|block| block.depth.bytes + block.location().size());
                written.saturating_sub(
                    self.changes.iter().map(|change| change.flowfile.size()).chain(staged).sum(),
                )
            }
        }
    }

    /// Commits, and returns once that is durable.
    pub fn commit_durably(self) -> Result<()> {
        let store = self.store.clone();
        store.wait_durable(self.commit()?)
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if !self.leases.0.is_empty() {
            self.leases.end(&mut self.store.ledger.lock(), None);
        }
        let abandoned_bytes = self.writes.uncommitted_bytes();
        if abandoned_bytes > 0 {
            // Unpinned first, or the checkpoint that this asks for would keep the files.
            self.writes = Writes::new(self.store.contents.clone());
            self.store.contents.released_bytes.fetch_add(abandoned_bytes, Relaxed);
            self.store.untidy.notify_one();
        }
    }
}
