//! A seeded workload, and the plain model that a store must agree with.

use std::collections::BTreeMap;
use std::sync::Arc;

use headrace_model::{FlowFile, Name, Patch};
use headrace_store::disk::SimulatedDisk;
use headrace_store::{
    Change, Destination, EventKind, Options, Origin, Pick, Rank, Result, Retention, Store, Transaction,
};

const QUEUES: [&str; 3] = ["first", "second", "ranked"];

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    rank: Vec<u8>,
    label: String,
    /// The length and checksum of the content.
    content: (usize, u32),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Model {
    queues: [Vec<Item>; 3],
    state: BTreeMap<String, String>,
}

impl Model {
    pub fn of(store: &Store) -> Result<Self> {
        let mut model = Self { state: (*store.state(Name::new("counter"))).clone(), ..Self::default() };
        for (items, name) in model.queues.iter_mut().zip(QUEUES.map(Name::new)) {
            for entry in store.peek(name, usize::MAX)? {
                let content = store.contents().read(&entry.flowfile.content)?;
                let label = entry.flowfile.attribute("label").unwrap_or_default().into_owned();
                items.push(Item {
                    rank: entry.rank().to_vec(),
                    label,
                    content: (content.len(), crc32fast::hash(&content)),
                });
            }
            let bytes = items.iter().map(|item| item.content.0 as u64).sum();
            assert_eq!((store.depth(name).count, store.depth(name).bytes), (items.len() as u64, bytes));
        }
        Ok(model)
    }
}

/// Limits so low that a few dozen commits spill, stage, drop segments and free content.
pub fn open(disk: &Arc<SimulatedDisk>) -> Result<Arc<Store>> {
    let retention = Retention { size_bytes: 20_000, ..Retention::default() };
    Store::open(disk.clone(), Options { memory_bytes: 30_000, retention, read_only: false })
}

pub struct Workload {
    random: fastrand::Rng,
    /// The model after each commit that was given a place, starting with the one before any.
    pub history: Vec<Model>,
    /// The index in `history` that is known to be durable.
    pub acknowledged: usize,
}

impl Workload {
    pub fn new(seed: u64, start: Model) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), history: vec![start], acknowledged: 0 }
    }

    pub fn latest(&self) -> &Model {
        &self.history[self.history.len() - 1]
    }

    pub fn run(&mut self, store: &Arc<Store>, steps: usize) -> Result<()> {
        (0..steps).try_for_each(|_| self.step(store))
    }

    fn step(&mut self, store: &Arc<Store>) -> Result<()> {
        let mut model = self.latest().clone();
        let mut transaction = Transaction::new(store.clone(), Name::new("test"));
        let mut outputs = Vec::new();
        if self.random.bool() {
            for _ in 0..[1, 2, 5, 40][self.random.usize(..4)] {
                let length = match self.random.usize(..300) {
                    0 => 1_100_000,
                    1..20 => 5000,
                    _ => self.random.usize(..50),
                };
                let bytes = vec![self.random.u8(1..); length];
                let mut flowfile = FlowFile::new(store.new_id(), 1);
                flowfile.content = transaction.writes().write(&bytes)?;
                let item =
                    Item { rank: vec![], label: String::new(), content: (length, crc32fast::hash(&bytes)) };
                outputs.push((Change::of(Origin::New, flowfile).noting(EventKind::Create.into()), item));
            }
        } else {
            let from = self.random.usize(..3);
            let limit = self.random.usize(1..30);
            let taken = transaction.take(Name::new(QUEUES[from]), &Pick::all(), limit, |_| true)?;
            assert_eq!(taken.len(), limit.min(model.queues[from].len()));
            let items = model.queues[from].drain(..taken.len());
            for ((ticket, entry), item) in taken.zip(items) {
                assert_eq!(entry.flowfile.attribute("label").as_deref(), Some(&*item.label));
                outputs.push((Change::of(Origin::Taken(ticket), entry.flowfile.clone()), item));
            }
        }
        if self.random.usize(..6) == 0 {
            store.checkpoint()?;
        }
        for (mut change, mut item) in outputs {
            item.label.push(self.random.alphanumeric());
            Patch::default().set("label", &item.label).apply(&mut change.flowfile.attributes);
            if let Some(to) = self.random.usize(..4).checked_sub(1) {
                item.rank = if to == 2 { vec![self.random.u8(..4)] } else { vec![] };
                change = change.to(Destination::new(Name::new(QUEUES[to]), Rank::from(&item.rank[..])));
                let queue = &mut model.queues[to];
                queue.insert(queue.partition_point(|other| other.rank <= item.rank), item);
            }
            transaction.push(change);
            if transaction.is_large() {
                transaction.stage()?;
            }
        }
        let total = self.random.u64(..).to_string();
        transaction.set_state(Name::new("counter"), "total".into(), Some(total.clone()));
        model.state.insert("total".into(), total);
        if self.random.usize(..8) > 0 {
            let position = transaction.commit()?;
            self.history.push(model);
            if self.random.bool() {
                store.wait_durable(position)?;
                self.acknowledged = self.history.len() - 1;
            }
        }
        Ok(())
    }

    /// The store must hold exactly the outcome of some prefix of the commits, no shorter than acknowledged.
    pub fn check(&self, store: &Store, story: &str) -> Model {
        let found = Model::of(store).unwrap_or_else(|error| panic!("{story}: {error}"));
        assert!(self.history[self.acknowledged..].contains(&found), "{story}: not an acknowledged prefix");
        found
    }
}
