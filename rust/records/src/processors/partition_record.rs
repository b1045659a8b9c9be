use std::borrow::Cow;

use headrace_engine::model::{FlowFile, Patch};
use headrace_engine::{Dynamic, Error, Processor, Result, Session, processor};
use headrace_lines::MAX_KEYS;
use headrace_processors::{Fragments, Parsed};
use indexmap::IndexMap;

use super::path::RecordPath;
use crate::{Batch, Encoded, Format, Input, Output, Reader, Records, Writer, Written};

/// The outputs are flushed when they may hold this much between them.
const BUFFERED_BYTES: usize = 64 << 20;

processor! {
    /// Makes one FlowFile of the records that have the same values at some paths.
    ///
    /// Each has those values as attributes, unless they are null, and the attributes that SplitRecord sets.
    #[component("org.apache.nifi.processors.standard.PartitionRecord", input = Input::Required)]
    pub struct PartitionRecord {
        /// The service that reads the input.
        #[property("Record Reader", positional, formerly = "record-reader")]
        record_reader: Reader,

        /// The service that writes the partitions.
        #[property("Record Writer", positional, formerly = "record-writer")]
        record_writer: Writer,

        /// For each attribute, a path such as `/city`, `/address/city`, `/tags[0]` or `/'odd/name'`.
        #[dynamic(positional)]
        paths: Dynamic<Parsed<RecordPath>>,
    }

    relationships {
        /// The partitions, in the order of their first records. Each keeps its records in order.
        SUCCESS = "success",
        /// The input, once it has been partitioned.
        ORIGINAL = "original" (ends_by_default),
        /// An input that could not be partitioned, unchanged, with the cause in `error.message`.
        FAILURE = "failure",
    }

    prepare = PartitionRecord::checked;
}

type Key = Vec<Option<String>>;
type ByKey<K, V> = IndexMap<K, V, foldhash::fast::RandomState>;

/// Sorts the records of a batch, already encoded, by their values at `paths`.
fn sorted(batch: &Batch, paths: &[Cow<'_, RecordPath>], format: &Format) -> Result<Vec<(Key, Encoded)>> {
    let fields: Vec<_> = paths.iter().map(|path| batch.schema.fields.get_index_of(&path.field)).collect();
    let (all, mut groups, mut key) = (format.encode(batch)?, ByKey::<Vec<_>, Encoded>::default(), Vec::new());
    for index in 0..batch.len() {
        key.clear();
        for (path, field) in paths.iter().zip(&fields) {
            let value = field.and_then(|field| batch.value_of(index, field));
            key.push(path.text_in(value.unwrap_or_default())?);
        }
        let position = groups
            .get_index_of(&key)
            .unwrap_or_else(|| groups.insert_full(key.clone(), Encoded::default()).0);
        groups[position].copy_from(&all, index);
    }
    let owned = |key: Vec<Option<Cow<'_, str>>>| key.into_iter().map(|text| text.map(String::from)).collect();
    Ok(groups.into_iter().map(|(key, encoded)| (owned(key), encoded)).collect())
}

impl PartitionRecord {
    fn checked(self) -> Result<Self, String> {
        if self.paths.0.is_empty() { Err("paths needs at least one entry".into()) } else { Ok(self) }
    }

    fn partition(&self, input: &FlowFile, session: &Session) -> Result<Vec<(Key, Written)>> {
        let mut paths: Vec<_> =
            self.paths.0.iter().map(|(name, path)| path.evaluate(name, input)).collect::<Result<_>>()?;
        let records = Records::open(&self.record_reader.0, Input::of(input, session))?;
        for path in &mut paths {
            if let Some(field) =
                records.schema().spelling_of(&path.field).filter(|field| *field != path.field)
            {
                path.to_mut().field = field.into();
            }
        }
        let format = self.record_writer.format(records.schema(), input)?;
        let (mut outputs, mut buffered) = (ByKey::<Key, Output<'_>>::default(), 0);
        let deal = |groups: Vec<(Key, Encoded)>| {
            for (key, encoded) in groups {
                let output = outputs.entry(key).or_insert_with(|| format.output(Some(session)));
                output.write(&encoded, 0..encoded.count())?;
                buffered += encoded.bytes.len();
            }
            if outputs.len() > MAX_KEYS {
                return Err(Error::Processing(format!(
                    "its records fall into more than {MAX_KEYS} partitions"
                )));
            } else if buffered > BUFFERED_BYTES {
                buffered = 0;
                outputs.values_mut().try_for_each(Output::flush)?;
            }
            Ok(())
        };
        records.map(|batch| sorted(&batch, &paths, &format), deal)?;
        outputs.into_iter().map(|(key, output)| Ok((key, output.finish()?))).collect()
    }
}

impl Processor for PartitionRecord {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        for input in super::batch(session)? {
            let partitions = match self.partition(&input, session) {
                Ok(partitions) => partitions,
                Err(error) => {
                    session.fail(input, error, FAILURE)?;
                    continue;
                }
            };
            let mut fragments = Fragments::new(session, &input, SUCCESS, 0..partitions.len() as u64);
            for (key, written) in partitions {
                let mut values = Patch::default();
                for ((name, _), value) in self.paths.0.iter().zip(&key) {
                    values.put(name, value.as_deref());
                }
                fragments.send_with(session, |child| {
                    child.update(&mut values);
                    written.put_on(child);
                })?;
            }
            session.transfer(input, ORIGINAL)?;
        }
        Ok(())
    }
}
