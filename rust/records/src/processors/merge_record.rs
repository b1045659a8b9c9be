use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::time::Duration;

use headrace_engine::model::{FlowFile, FlowFileId};
use headrace_engine::{DataSize, Expression, Item, Processor, Result, Session, processor};
use headrace_processors::binning::{Binning, Keep, Merge, Merged, Reason, Strategy};

use crate::{Input, Reader, Records, Writer};

/// The records of a FlowFile up to this size are kept from their counting, in case its bin ends in the same trigger.
const KEPT_BYTES: u64 = 64 << 10;

processor! {
    /// Merges the records of many FlowFiles into one, with every field that any of them has.
    /// Those that wait are parked, so bins survive a restart.
    ///
    /// Sets `record.count`, `mime.type`, `merge.count`, `merge.bin.age` and `merge.completion.reason`.
    #[component("org.apache.nifi.processors.standard.MergeRecord", input = Input::Required, serial = true)]
    pub struct MergeRecord {
        /// The service that reads the inputs.
        #[property("Record Reader", positional, formerly = "record-reader")]
        record_reader: Reader,

        /// The service that writes the merged records.
        #[property("Record Writer", positional, formerly = "record-writer")]
        record_writer: Writer,

        /// Whether to fill bins by count and size, or to put together the FlowFiles of one `fragment.identifier`
        /// in the order of `fragment.index`, once there are `fragment.count` of them.
        #[property("Merge Strategy", default = "Bin-Packing Algorithm", formerly = "merge-strategy")]
        merge_strategy: Strategy,

        /// Whether to keep the attributes that all parts share, or all on which no two disagree.
        #[property("Attribute Strategy", default = "Keep Only Common Attributes")]
        attribute_strategy: Keep,

        /// Only FlowFiles with the same value of this attribute share a bin.
        #[property("Correlation Attribute Name", formerly = "correlation-attribute-name")]
        correlation_attribute_name: Option<Expression>,

        /// A bin with fewer records waits for more.
        #[property("Minimum Number of Records", default = "1", formerly = "min-records")]
        minimum_number_of_records: NonZeroUsize,

        /// A bin with this many records is full. A FlowFile is never cut, so the last may take it past this.
        /// Unset, it is 1000 or the minimum.
        #[property("Maximum Number of Records", formerly = "max-records")]
        maximum_number_of_records: Option<NonZeroUsize>,

        /// A bin with less input waits for more.
        #[property("Minimum Bin Size", default = "0 B", formerly = "min-bin-size")]
        minimum_bin_size: DataSize,

        /// The most input in a bin. A larger FlowFile gets a bin to itself.
        #[property("Maximum Bin Size", formerly = "max-bin-size")]
        maximum_bin_size: Option<DataSize>,

        /// After this much running time a bin is merged as it is, and unfinished fragments go to failure.
        #[property("Max Bin Age", formerly = "max-bin-age")]
        max_bin_age: Option<Duration>,

        /// With more bins than this, the oldest is ended as if it had reached its age.
        #[property("Maximum Number of Bins", default = "1000", nifi_default = "10", formerly = "max.bin.count")]
        maximum_number_of_bins: NonZeroUsize,
    }

    relationships {
        /// One FlowFile for each bin.
        MERGED = "merged",
        /// The parts, with `merge.uuid`.
        ORIGINAL = "original" (ends_by_default),
        /// FlowFiles that could not be merged, with the cause in `error.message`.
        FAILURE = "failure",
    }

    prepare = Merger::of;
}

struct Merger {
    binning: Binning,
    reader: Reader,
    writer: Writer,
}

impl Merger {
    fn of(settings: MergeRecord) -> Result<Self, String> {
        let least = settings.minimum_number_of_records.get() as u64;
        let most = settings.maximum_number_of_records.map_or(least.max(1000), |most| most.get() as u64);
        let binning = Binning {
            strategy: settings.merge_strategy,
            keep: settings.attribute_strategy,
            correlation: settings.correlation_attribute_name,
            entries: least..=most,
            bytes: settings.minimum_bin_size.0..=settings.maximum_bin_size.map_or(u64::MAX, |size| size.0),
            termination: None,
            max_age: settings.max_bin_age,
            max_bins: settings.maximum_number_of_bins.get(),
            relationships: [MERGED, ORIGINAL, FAILURE],
        };
        binning.check("number_of_records", "bin_size")?;
        Ok(Self { binning, reader: settings.record_reader, writer: settings.record_writer })
    }
}

impl Processor for Merger {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        self.binning.trigger(&mut Round { merger: self, counted: HashMap::new() }, session)
    }
}

struct Round<'a> {
    merger: &'a Merger,
    counted: HashMap<FlowFileId, Records>,
}

impl Round<'_> {
    fn open(&mut self, flowfile: &FlowFile, session: &Session) -> Result<Records> {
        let counted = self.counted.remove(&flowfile.id);
        counted.map_or_else(|| Records::open(&self.merger.reader.0, Input::of(flowfile, session)), Ok)
    }

    fn joined(&mut self, parts: &[Item], session: &Session) -> Result<Records> {
        let mut all = Records::default();
        parts.iter().try_for_each(|part| all.append(self.open(part, session)?))?;
        Ok(all)
    }
}

impl Merge for Round<'_> {
    fn entries(&mut self, flowfile: &FlowFile, session: &Session) -> Result<u64> {
        let records = self.open(flowfile, session)?;
        let count = records.count();
        if flowfile.size() <= KEPT_BYTES {
            self.counted.insert(flowfile.id, records);
        }
        Ok(count)
    }

    fn merge(
        &mut self,
        parts: &mut Vec<Item>,
        reason: Reason,
        session: &mut Session,
    ) -> Result<Option<Merged>> {
        let Merger { writer, binning, .. } = self.merger;
        let mut outcome =
            self.joined(parts, session).and_then(|records| writer.write(&records, &parts[0], session));
        if outcome.as_ref().is_err_and(|error| !error.is_outage()) {
            // Each is tried alone, so that one part does not take its whole bin with it.
            for part in std::mem::take(parts) {
                match self.open(&part, session).and_then(|records| writer.write(&records, &part, session)) {
                    Ok(_) => parts.push(part),
                    Err(error) => session.fail(part, error, FAILURE)?,
                }
            }
            let Some(first) = parts.first() else { return Ok(None) };
            outcome = self.joined(parts, session).and_then(|records| writer.write(&records, first, session));
        }
        let written = match outcome {
            Ok(written) => written,
            Err(error) if error.is_outage() => return Err(error),
            Err(error) => {
                return binning.fail_all(std::mem::take(parts), &error.to_string(), session).map(|()| None);
            }
        };
        let mut attributes = written.attributes();
        attributes.set("merge.completion.reason", completion(reason));
        Ok(Some(Merged { content: written.content, attributes }))
    }
}

fn completion(reason: Reason) -> &'static str {
    match reason {
        Reason::Minimum => "Bin is full enough",
        Reason::Age => "Bin has reached Max Bin Age",
        Reason::TooManyBins => "Maximum number of bins has been exceeded",
        Reason::MostBytes | Reason::MostEntries | Reason::Signal => "Bin is full",
    }
}
