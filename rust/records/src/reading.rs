//! Record readers, and the records that they give.

use std::sync::Arc;

use headrace_engine::{Interface, Result};

use crate::parallel::{map_in_order, stream_in_order};
use crate::{Batch, Input, Schema, Stream};

/// Records that take less memory than this are kept from the first reading, and so parsed only once.
const KEPT_BYTES: usize = 16 << 20;

/// The part of reading a batch that any thread may do, in any order.
pub type Pending = Box<dyn FnOnce() -> Result<Batch> + Send>;
pub type Batches = Stream<Pending>;

pub trait RecordReader: Send + Sync {
    /// Reads from the start. Callers stop at the first error. Use it through [`Records::open`].
    fn batches(&self, input: &Input) -> Result<Batches>;
}

impl Interface for dyn RecordReader {
    const DESCRIPTION: &str = "a record reader";
}

/// Records that are known to be sound. They can be gone through any number of times.
#[derive(Clone, Default)]
pub struct Records {
    schema: Arc<Schema>,
    count: u64,
    parts: Vec<Part>,
    kept_bytes: usize,
    /// Where all of them can be read again, if they came from one input.
    source: Option<Part>,
}

#[derive(Clone)]
enum Part {
    Kept(Arc<Batch>),
    Unread(Arc<dyn RecordReader>, Input),
}

fn respell(batch: &mut Batch, model: &Schema) {
    if let Some(schema) = batch.schema.spelled_like(model) {
        batch.schema = Arc::new(schema);
    }
}

/// A reader whose names are spelled like those of a schema.
struct Respelling(Arc<dyn RecordReader>, Arc<Schema>);

impl RecordReader for Respelling {
    fn batches(&self, input: &Input) -> Result<Batches> {
        let model = self.1.clone();
        Ok(then(self.0.batches(input)?, move |mut batch| {
            respell(&mut batch, &model);
            Ok(batch)
        }))
    }
}

/// Adds a step to the reading of each batch.
pub(crate) fn then(
    batches: impl Iterator<Item = Result<Pending>> + Send + 'static,
    step: impl Fn(Batch) -> Result<Batch> + Clone + Send + 'static,
) -> Batches {
    Box::new(batches.map(move |pending| {
        let (pending, step) = (pending?, step.clone());
        Ok(Box::new(move || step(pending()?)) as Pending)
    }))
}

impl Records {
    pub fn open(reader: &Arc<dyn RecordReader>, input: Input) -> Result<Self> {
        Self::default().completed(reader.batches(&input)?, reader, input)
    }

    /// With the `rest` of the input that these are the start of.
    pub(crate) fn completed(
        self,
        rest: impl Iterator<Item = Result<Pending>>,
        reader: &Arc<dyn RecordReader>,
        input: Input,
    ) -> Result<Self> {
        let mut records = self;
        let examine = |pending: Pending| pending().and_then(|batch| Ok((batch.inferred()?, batch)));
        map_in_order(rest, examine, |(schema, batch)| {
            records.add(schema, batch)?;
            if records.kept_bytes > KEPT_BYTES {
                records.parts.clear();
            }
            Ok(())
        })?;
        let source = Part::Unread(reader.clone(), input);
        if records.kept_bytes > KEPT_BYTES {
            (records.parts, records.kept_bytes) = (vec![source.clone()], 0);
        }
        Ok(Self { source: Some(source), ..records })
    }

    /// Records that have been examined before.
    pub(crate) fn known(
        reader: Arc<dyn RecordReader>,
        input: Input,
        schema: Arc<Schema>,
        count: u64,
    ) -> Self {
        Self { schema, count, parts: vec![Part::Unread(reader, input)], ..Self::default() }
    }

    /// Adds records that were made in memory.
    pub fn push(&mut self, batch: Batch) -> Result<()> {
        self.source = None;
        self.add(batch.inferred()?, batch)
    }

    fn add(&mut self, schema: Schema, batch: Batch) -> Result<()> {
        if self.schema.fields.is_empty() {
            self.schema = Arc::new(schema);
        } else {
            Arc::make_mut(&mut self.schema).merge(&schema)?;
        }
        self.count += batch.len() as u64;
        self.kept_bytes += batch.memory_bytes();
        self.parts.push(Part::Kept(Arc::new(batch)));
        Ok(())
    }

    /// The same records in memory, whose values keep their types whatever they are joined with.
    pub fn settled(self) -> Result<Self> {
        if !self.schema.is_guessed {
            return Ok(self);
        }
        let parts = self.batches().map(|pending| Ok(Part::Kept(Arc::new(pending?()?))));
        let schema = Arc::new(Schema { is_guessed: false, ..Schema::clone(&self.schema) });
        Ok(Self { schema, parts: parts.collect::<Result<_>>()?, source: None, ..self })
    }

    /// Puts `other` after these. The schema widens to hold both. CSV's headers match in any letter case.
    pub fn append(&mut self, mut other: Self) -> Result<()> {
        if self.schema.is_guessed
            && other.schema.is_guessed
            && let Some(schema) = other.schema.spelled_like(&self.schema)
        {
            other.schema = Arc::new(schema);
            for part in other.parts.iter_mut().chain(&mut other.source) {
                match part {
                    Part::Kept(batch) => respell(Arc::make_mut(batch), &other.schema),
                    Part::Unread(reader, _) => {
                        *reader = Arc::new(Respelling(reader.clone(), other.schema.clone()))
                    }
                }
            }
        }
        Arc::make_mut(&mut self.schema).merge(&other.schema)?;
        (self.count, self.source) = (self.count + other.count, None);
        match other.source.take() {
            Some(source) if self.kept_bytes > KEPT_BYTES => other.parts = vec![source],
            _ => self.kept_bytes += other.kept_bytes,
        }
        for part in other.parts {
            if let (Some(Part::Kept(last)), Part::Kept(batch)) = (self.parts.last_mut(), &part)
                && Batch::absorb(last, batch)
            {
                continue;
            }
            self.parts.push(part);
        }
        Ok(())
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn batches(&self) -> Batches {
        let schema = self.schema.clone();
        let batches_of = |part| -> Batches {
            let one = |pending: Result<Pending>| Box::new([pending].into_iter());
            match part {
                Part::Kept(batch) => one(Ok(Box::new(|| Ok(Arc::unwrap_or_clone(batch))))),
                Part::Unread(reader, input) => reader.batches(&input).unwrap_or_else(|error| one(Err(error))),
            }
        };
        then(self.parts.clone().into_iter().flat_map(batches_of), move |mut batch| {
            batch.settle(&schema);
            Ok(batch)
        })
    }

    /// Does `work` on each batch, on every core, and hands the results to `take` in order on this thread.
    pub fn map<T: Send>(
        &self,
        work: impl Fn(Batch) -> Result<T> + Sync,
        take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        map_in_order(self.batches(), |pending| work(pending()?), take)
    }

    /// Like [`Records::map`], for a caller that asks for each result in turn.
    pub fn stream<T: Send + 'static>(
        &self,
        work: impl Fn(Batch) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Stream<T>> {
        stream_in_order(self.batches(), move |pending: Pending| work(pending()?))
    }
}
