use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::time::Duration;

use headrace_engine::model::Patch;
use headrace_engine::{DataSize, Expression, Item, Processor, Result, Session, choices, processor};

use super::binning::{Binning, Insertion, Keep, Merge, Merged, Reason, Strategy, shared};
use super::checked_level;
use super::pack::{Delimiter, Format, Packer};
use crate::files::Directory;

choices! {
    enum Delimiters { Text = "Text", Filename = "Filename", None = "Do Not Use Delimiters" }
}

processor! {
    /// Merges FlowFiles into one. Those that wait are parked, so bins survive a restart.
    ///
    /// Sets `filename`, `mime.type`, `merge.count`, `merge.bin.age` and `merge.reason`.
    #[component("org.apache.nifi.processors.standard.MergeContent", input = Input::Required, serial = true)]
    pub struct MergeContent {
        /// How the contents are put together.
        #[property("Merge Format", default = "Binary Concatenation", positional)]
        merge_format: Format,

        /// Whether to fill bins by count and size, or to put together the FlowFiles of one `fragment.identifier`
        /// in the order of `fragment.index`, once there are `fragment.count` of them.
        #[property("Merge Strategy", default = "Bin-Packing Algorithm")]
        merge_strategy: Strategy,

        /// Whether to keep the attributes that all parts share, or all on which no two disagree.
        #[property("Attribute Strategy", default = "Keep Only Common Attributes")]
        attribute_strategy: Keep,

        /// Only FlowFiles with the same value of this attribute share a bin.
        #[property("Correlation Attribute Name")]
        correlation_attribute_name: Option<Expression>,

        /// A bin with fewer FlowFiles waits for more.
        #[property("Minimum Number of Entries", default = "1")]
        minimum_number_of_entries: NonZeroUsize,

        /// A bin with this many FlowFiles is full.
        #[property("Maximum Number of Entries", default = "1000")]
        maximum_number_of_entries: NonZeroUsize,

        /// A bin with less content waits for more.
        #[property("Minimum Group Size", default = "0 B")]
        minimum_group_size: DataSize,

        /// The most content in a bin. A larger FlowFile gets a bin to itself.
        #[property("Maximum Group Size")]
        maximum_group_size: Option<DataSize>,

        /// A FlowFile for which this is true ends its bin.
        #[property("Bin Termination Check")]
        bin_termination_check: Option<Expression>,

        /// Where the FlowFile that ends a bin goes.
        #[property("FlowFile Insertion Strategy", default = "Last in Bin")]
        flowfile_insertion_strategy: Insertion,

        /// After this much running time a bin is merged as it is, and unfinished fragments go to failure.
        #[property("Max Bin Age")]
        max_bin_age: Option<Duration>,

        /// With more bins than this, the oldest is ended as if it had reached its age.
        #[property("Maximum Number of Bins", default = "1000", nifi_default = "5", formerly = "Maximum number of Bins")]
        maximum_number_of_bins: NonZeroUsize,

        /// Whether the header, footer and demarcator are text or the paths of files.
        #[property("Delimiter Strategy", default = "Text", nifi_default = "Do Not Use Delimiters")]
        delimiter_strategy: Delimiters,

        /// What comes before concatenated parts. Expressions read the first part.
        #[property("Header", formerly = "Header File")]
        header: Option<Expression>,

        /// What comes after them.
        #[property("Footer", formerly = "Footer File")]
        footer: Option<Expression>,

        /// What comes between them.
        #[property("Demarcator", formerly = "Demarcator File")]
        demarcator: Option<Expression>,

        /// For zip: from 1, the quickest, to 9, the smallest.
        #[property("Compression Level", default = "1")]
        compression_level: u64,

        /// For zip and tar: whether an entry's name starts with the `path` attribute.
        #[property("Keep Path", default = "false")]
        keep_path: bool,

        /// For tar: an entry's time, such as `2020-01-02T03:04:05+0000`. Anything else stands for now.
        #[property("Tar Modified Time", default = "${file.lastModifiedTime}")]
        tar_modified_time: Expression,
    }

    relationships {
        /// One FlowFile for each bin.
        MERGED = "merged",
        /// The parts, with `merge.uuid`.
        ORIGINAL = "original" (ends_by_default),
        /// FlowFiles that could not be merged, with the cause in `error.message`.
        FAILURE = "failure",
    }

    lacks {
        "Metadata Strategy" = "*",
        "mergecontent-metadata-strategy" = "*",
    }

    prepare = Merger::of;
}

struct Merger {
    binning: Binning,
    packer: Packer,
}

impl Merger {
    fn of(settings: MergeContent) -> Result<Self, String> {
        let binning = Binning {
            strategy: settings.merge_strategy,
            keep: settings.attribute_strategy,
            correlation: settings.correlation_attribute_name,
            entries: settings.minimum_number_of_entries.get() as u64
                ..=settings.maximum_number_of_entries.get() as u64,
            bytes: settings.minimum_group_size.0
                ..=settings.maximum_group_size.map_or(u64::MAX, |size| size.0),
            termination: settings
                .bin_termination_check
                .map(|check| (check, settings.flowfile_insertion_strategy)),
            max_age: settings.max_bin_age,
            max_bins: settings.maximum_number_of_bins.get(),
            relationships: [MERGED, ORIGINAL, FAILURE],
        };
        binning.check("number_of_entries", "group_size")?;
        let delimiter = |given: &Option<Expression>| match (given.clone(), settings.delimiter_strategy) {
            (None, _) | (_, Delimiters::None) => Ok(Delimiter::None),
            _ if settings.merge_format != Format::Concatenation => {
                Err("header, footer and demarcator are only for Binary Concatenation".to_owned())
            }
            (Some(text), Delimiters::Text) => Ok(Delimiter::Text(text)),
            (Some(path), Delimiters::Filename) => Directory::new(path).map(Delimiter::File),
        };
        let packer = Packer {
            format: settings.merge_format,
            header: delimiter(&settings.header)?,
            demarcator: delimiter(&settings.demarcator)?,
            footer: delimiter(&settings.footer)?,
            level: checked_level(settings.compression_level)?,
            keeps_path: settings.keep_path,
            modified_time: settings.tar_modified_time.clone(),
        };
        Ok(Self { binning, packer })
    }
}

impl Merge for &Packer {
    fn merge(
        &mut self,
        parts: &mut Vec<Item>,
        reason: Reason,
        session: &mut Session,
    ) -> Result<Option<Merged>> {
        let mut names = HashSet::new();
        for item in std::mem::take(parts) {
            match self.admit(&item, &mut names) {
                Ok(()) => parts.push(item),
                Err(error) => session.fail(item, error, FAILURE)?,
            }
        }
        while !parts.is_empty() {
            match self.pack(parts, session) {
                Ok(content) => {
                    let (mime_type, extension) = self.kind();
                    let kept = extension.is_empty().then(|| shared(parts, "mime.type")).flatten();
                    let mut attributes = Patch::default();
                    attributes
                        .set("mime.type", kept.as_deref().unwrap_or(mime_type))
                        .set("merge.reason", name_of(reason));
                    return Ok(Some(Merged { content, attributes }));
                }
                Err((position, error)) => session.fail(parts.remove(position), error, FAILURE)?,
            }
        }
        Ok(None)
    }

    fn extension(&self) -> &str {
        self.kind().1
    }
}

fn name_of(reason: Reason) -> &'static str {
    match reason {
        Reason::TooManyBins => "BIN_MANAGER_FULL",
        Reason::MostBytes => "MAX_BYTES_THRESHOLD_REACHED",
        Reason::MostEntries => "MAX_ENTRIES_THRESHOLD_REACHED",
        Reason::Minimum => "MIN_THRESHOLDS_REACHED",
        Reason::Age => "TIMEOUT",
        Reason::Signal => "BIN_TERMINATION_SIGNAL",
    }
}

impl Processor for Merger {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        self.binning.trigger(&mut &self.packer, session)
    }
}
