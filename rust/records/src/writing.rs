//! Record writers, and the content that they make.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use headrace_engine::model::{Content, FlowFile, Patch};
use headrace_engine::store::{ContentWriter, Contents, Writes};
use headrace_engine::{Expression, Interface, Item, Result, Session, choices};

use crate::declared::SchemaText;
use crate::{Batch, Declared, Input, Records, Schema, json};

pub trait RecordWriter: Send + Sync {
    /// How records of this schema are written. Expressions read `flowfile`.
    fn format(&self, schema: &Arc<Schema>, flowfile: &FlowFile) -> Result<Format>;
}

impl Interface for dyn RecordWriter {
    const DESCRIPTION: &str = "a record writer";
}

impl dyn RecordWriter {
    /// Writes all of `records` as the content of one FlowFile.
    pub fn write(&self, records: &Records, flowfile: &FlowFile, session: &Session) -> Result<Written> {
        self.format(records.schema(), flowfile)?.output(Some(session)).write_all(records)
    }
}

choices! {
    pub(crate) enum Access { Inherit = "inherit-record-schema", Text = "schema-text-property" }
}

impl Access {
    pub fn choose(access: Option<Self>, text: Option<Expression>) -> Result<SchemaText, String> {
        SchemaText::new(text, access.map(|access| access == Self::Text))
    }
}

type Encode = Box<dyn Fn(&Batch) -> Result<Encoded> + Send + Sync>;

/// Writes all the records of an output at once.
pub(crate) struct Whole {
    schema: Arc<Schema>,
    write: Box<dyn Fn(Records, Sink) -> Result<Sink> + Send + Sync>,
}

/// Each record is encoded by itself, so that batches can be encoded at once and then dealt out to any outputs.
pub struct Format {
    pub(crate) mime_type: Arc<str>,
    pub(crate) opening: Vec<u8>,
    pub(crate) closing: &'static [u8],
    /// Each encoded record starts with a separator of this length, which the first of an output loses.
    pub(crate) separator_length: usize,
    pub(crate) encode: Encode,
    pub(crate) whole: Option<Whole>,
}

#[derive(Default)]
pub struct Encoded {
    pub(crate) bytes: Vec<u8>,
    pub(crate) ends: Vec<usize>,
}

impl Encoded {
    pub(crate) fn for_batch(batch: &Batch) -> Self {
        Self {
            bytes: Vec::with_capacity(batch.memory_bytes() * 5 / 4),
            ends: Vec::with_capacity(batch.len()),
        }
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    fn start_of(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |earlier| self.ends[earlier])
    }

    /// Appends one record of `other`.
    pub(crate) fn copy_from(&mut self, other: &Self, index: usize) {
        self.bytes.extend_from_slice(&other.bytes[other.start_of(index)..other.ends[index]]);
        self.ends.push(self.bytes.len());
    }
}

impl Format {
    /// For a format such as Parquet, which needs an output's records together.
    /// Those that come in parts wait as JSON in the store.
    pub fn of_whole(
        mime_type: &str,
        schema: &Arc<Schema>,
        write: impl Fn(Records, Sink) -> Result<Sink> + Send + Sync + 'static,
    ) -> Self {
        let whole = Some(Whole { schema: schema.clone(), write: Box::new(write) });
        Self { mime_type: mime_type.into(), whole, ..json::plain_format() }
    }

    pub(crate) fn fitting(self, declared: Option<Arc<Declared>>) -> Self {
        let Some(declared) = declared else { return self };
        let encode = self.encode;
        Self { encode: Box::new(move |batch| encode(&declared.fit(batch)?)), ..self }
    }

    pub fn encode(&self, batch: &Batch) -> Result<Encoded> {
        (self.encode)(batch)
    }

    /// Without a session the content is inline whatever its size, and not fit for a FlowFile.
    pub fn output(&self, session: Option<&Session>) -> Output<'_> {
        let store = session.map(|session| (session.writes().clone(), session.contents().clone()));
        Output { format: self, sink: Sink::new(&store), store, count: 0 }
    }
}

type Store = Option<(Arc<Writes>, Arc<Contents>)>;

/// Where the bytes of an output go.
pub enum Sink {
    Stored(ContentWriter),
    Memory(Vec<u8>),
}

impl Sink {
    fn new(store: &Store) -> Self {
        store.as_ref().map_or(Self::Memory(Vec::new()), |(writes, _)| Self::Stored(writes.writer()))
    }

    pub fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Stored(writer) => writer,
            Self::Memory(bytes) => bytes,
        }
    }

    fn finish(self) -> Result<Content> {
        match self {
            Self::Stored(writer) => Ok(writer.finish()?),
            Self::Memory(bytes) => Ok(Content::Inline(bytes.into())),
        }
    }
}

/// The content of one FlowFile, while it is written. It buffers up to 1 MiB.
pub struct Output<'a> {
    format: &'a Format,
    store: Store,
    sink: Sink,
    count: u64,
}

impl Output<'_> {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn write(&mut self, encoded: &Encoded, records: Range<usize>) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let mut start = encoded.start_of(records.start);
        if self.count == 0 {
            self.sink.writer().write_all(&self.format.opening)?;
            start += self.format.separator_length;
        }
        self.count += records.len() as u64;
        Ok(self.sink.writer().write_all(&encoded.bytes[start..encoded.ends[records.end - 1]])?)
    }

    pub fn write_all(mut self, records: &Records) -> Result<Written> {
        let format = self.format;
        if let (0, Some(whole)) = (self.count, &format.whole) {
            let content = (whole.write)(records.clone(), self.sink)?.finish()?;
            return Ok(Written { content, count: records.count(), mime_type: format.mime_type.clone() });
        }
        records.map(|batch| format.encode(&batch), |encoded| self.write(&encoded, 0..encoded.count()))?;
        self.finish()
    }

    /// Frees its buffer.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.sink.writer().flush()?)
    }

    pub fn finish(self) -> Result<Written> {
        let Self { format, store, mut sink, count } = self;
        if count == 0 {
            sink.writer().write_all(&format.opening)?;
        }
        sink.writer().write_all(format.closing)?;
        let mut content = sink.finish()?;
        if let Some(Whole { schema, write }) = &format.whole {
            let sink = Sink::new(&store);
            let input = Input::of_content(content, store.map(|pair| pair.1));
            content =
                write(Records::known(json::plain_reader(), input, schema.clone(), count), sink)?.finish()?;
        }
        Ok(Written { content, count, mime_type: format.mime_type.clone() })
    }
}

pub struct Written {
    pub content: Content,
    pub count: u64,
    pub mime_type: Arc<str>,
}

impl Written {
    pub fn attributes(&self) -> Patch {
        Patch::from_iter([("record.count", &*self.count.to_string()), ("mime.type", &self.mime_type)])
    }

    /// Gives `item` its content and its attributes.
    pub fn put_on(self, item: &mut Item) {
        item.update(&mut self.attributes());
        item.content = self.content;
    }
}
