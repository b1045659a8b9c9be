use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use headrace_engine::expression::java_regex::Regex;
use headrace_engine::model::Content;
use headrace_engine::store::{Event, EventKind};
use headrace_engine::{DataSize, Processor, Result, Session, processor};
use parking_lot::Mutex;

use super::error_at;
use super::listing::{Found, Search, Version};
use super::settling::{Bounds, Settling, rest_after};
use super::writers::Writers;

/// A trigger ends once it has read this much, so that the next processor can start.
const BATCH_BYTES: u64 = 8 << 20;

processor! {
    /// Reads the files of a directory, each version of a file once.
    ///
    /// A file is taken once it has settled. One that changes while it is read is left for later, and so is one that
    /// another program has open for writing and has changed within a minute.
    /// Sets `filename`, `path`, `absolute.path` and `file.lastModifiedTime`. Its status says how many files it
    /// had already read; clearing its state has them read again.
    #[component("org.apache.nifi.processors.standard.GetFile", input = Input::Forbidden, serial = true)]
    pub struct GetFile {
        /// The directory to read, or a single file.
        #[property("Input Directory", positional)]
        input_directory: PathBuf,

        /// A regular expression that a file's whole name must match.
        #[property("File Filter", default = "[^\\.].*")]
        file_filter: Regex,

        /// A regular expression that a subdirectory's whole relative path must match for its files to be read.
        #[property("Path Filter")]
        path_filter: Option<Regex>,

        /// The most files that one trigger takes.
        #[property("Batch Size", default = "1000")]
        batch_size: NonZeroUsize,

        /// Whether to leave files in place. If not, each is deleted once it is safely stored.
        #[property("Keep Source File", default = "true", nifi_default = "false")]
        keep_source_file: bool,

        /// Whether to look in subdirectories.
        #[property("Recurse Subdirectories", default = "true")]
        recurse_subdirectories: bool,

        /// The least time between two listings, once one has found nothing new.
        #[property("Polling Interval", default = "0 sec")]
        polling_interval: Duration,

        /// Whether to skip files and directories whose names start with a dot.
        #[property("Ignore Hidden Files", default = "true")]
        ignore_hidden_files: bool,

        /// Whether to skip names that start with `~$` or end in `.tmp`, `.temp`, `.part`, `.partial`,
        /// `.filepart`, `.crdownload`, `.swp` or `~`.
        #[property("Ignore Temporary Files", default = "true", nifi_default = "false", extension)]
        ignore_temporary_files: bool,

        /// A file has settled once its modification time is this old.
        #[property("Minimum File Age", default = "1 sec", nifi_default = "0 sec")]
        minimum_file_age: Duration,

        /// Older files are skipped.
        #[property("Maximum File Age")]
        maximum_file_age: Option<Duration>,

        /// Smaller files are skipped.
        #[property("Minimum File Size", default = "0 B")]
        minimum_file_size: DataSize,

        /// Larger files are skipped.
        #[property("Maximum File Size")]
        maximum_file_size: Option<DataSize>,
    }

    relationships {
        /// One FlowFile for each file.
        SUCCESS = "success",
    }

    prepare = Reader::of;
}

struct Reader {
    settings: GetFile,
    settling: Settling,
    /// What the last listing found and no trigger has got to yet.
    pending: Mutex<VecDeque<Found>>,
    /// How many files the first listing since the start passed over.
    already_read: Mutex<Option<usize>>,
}

/// The state of a file that was read: its size, its two times, and a digest of its content.
fn memo(version: Version, digest: &str) -> String {
    format!("{} {} {} {digest}", version.size, version.modified_ns, version.changed_ns)
}

fn digest(content: &Content) -> String {
    let mut hasher = crc32fast::Hasher::new();
    if let Content::Inline(bytes) = content {
        hasher.update(bytes);
    }
    for piece in content.pieces() {
        hasher.combine(&crc32fast::Hasher::new_with_initial_len(piece.checksum, piece.length.into()));
    }
    format!("{:08x}", hasher.finalize())
}

impl Reader {
    fn of(settings: GetFile) -> Result<Self, String> {
        let bounds = Bounds {
            minimum_age: settings.minimum_file_age,
            maximum_age: settings.maximum_file_age,
            minimum_size: settings.minimum_file_size,
            maximum_size: settings.maximum_file_size,
        };
        let settling = Settling::new(bounds, settings.input_directory.clone(), !settings.keep_source_file);
        Ok(Self { settings, settling, pending: Mutex::default(), already_read: Mutex::default() })
    }

    fn search(&self) -> Search<'_> {
        let settings = &self.settings;
        Search {
            root: &settings.input_directory,
            file_filter: &settings.file_filter,
            path_filter: settings.path_filter.as_ref(),
            recurses: settings.recurse_subdirectories,
            ignores_hidden: settings.ignore_hidden_files,
            ignores_temporary: settings.ignore_temporary_files,
        }
    }

    /// Lists the files that are new and have settled, and tells the session when to look again.
    fn list(&self, later_writers: &Arc<Writers>, session: &mut Session) -> Result<VecDeque<Found>> {
        let (began, mut found) = (Instant::now(), self.search().run()?);
        self.search().forget_vanished(&found, session)?;
        let is_read = |file: &mut Found| {
            session.state(&file.key()).is_some_and(|known| known.starts_with(&memo(file.version, "")))
        };
        let read: Vec<_> = found.extract_if(.., is_read).collect();
        let already_read = read.len();
        read.into_iter().for_each(|file| self.delete_when_durable(file, later_writers.clone(), session));
        let (ready, settles_in) = self.settling.settled(found, session);
        self.already_read.lock().get_or_insert_with(|| {
            if already_read > 0 {
                log::info!(
                    "{:?} has already read {already_read} of the files. Clear its state to read them again",
                    session.name()
                );
            }
            already_read
        });
        if ready.is_empty() {
            rest_after(began, settles_in, self.settings.polling_interval, session);
        }
        Ok(ready.into())
    }

    /// Returns how many bytes it read.
    fn take(&self, file: Found, later_writers: &Arc<Writers>, session: &mut Session) -> Result<u64> {
        let source = match File::open(&file.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
            other => other.map_err(error_at(&file.path))?,
        };
        let is_unchanged = || source.metadata().is_ok_and(|metadata| Version::of(&metadata) == file.version);
        let cancellation = session.cancellation();
        let imported = session.writes().import(&source, file.version.size, &|| Ok(cancellation.check()?));
        if !is_unchanged() {
            session.expect_more(Duration::ZERO);
            return Ok(0);
        }
        let (content, key) = (imported?, file.key());
        let (digest, size) = (digest(&content), content.size());
        // Changing its owner or permissions, or copying it with its dates, does not make a new version.
        let is_same = |known: &str| {
            known.starts_with(&format!("{size} {} ", file.version.modified_ns)) && known.ends_with(&digest)
        };
        if self.settings.keep_source_file && session.state(&key).is_some_and(is_same) {
            session.expect_more(Duration::ZERO);
        } else {
            let mut item = session.create(&[]);
            item.content = content;
            item.update(&mut file.attributes());
            item.note(Event::new(EventKind::Receive, format!("file://{}", file.path.display())));
            session.transfer(item, SUCCESS)?;
        }
        session.set_state(&key, Some(memo(file.version, &digest)));
        self.delete_when_durable(file, later_writers.clone(), session);
        Ok(size)
    }

    /// A file that is spared keeps its memo, so a later listing deletes it or reads its next version.
    fn delete_when_durable(&self, file: Found, writers: Arc<Writers>, session: &mut Session) {
        if !self.settings.keep_source_file {
            session.on_durable(move || match fs::metadata(&file.path) {
                Ok(metadata) if Version::of(&metadata) == file.version && !writers.have_open(&file.path) => {
                    fs::remove_file(&file.path).map_err(error_at(&file.path))
                }
                _ => Ok(()),
            });
        }
    }
}

impl Processor for Reader {
    fn on_start(&self) -> Result<()> {
        self.pending.lock().clear();
        self.already_read.lock().take();
        let directory = &self.settings.input_directory;
        fs::metadata(directory).map(drop).map_err(error_at(directory))
    }

    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        let mut pending = self.pending.lock();
        let (is_fresh, later_writers) = (pending.is_empty(), Arc::default());
        if is_fresh {
            *pending = self.list(&later_writers, session)?;
        }
        let (mut taken, mut bytes, mut unreadable) = (0, 0, None);
        while taken < self.settings.batch_size.get() && bytes < BATCH_BYTES {
            let Some(file) = pending.pop_front() else { break };
            match self.take(file, &later_writers, session) {
                Ok(size) => (taken, bytes) = (taken + 1, bytes + size),
                Err(error) if error.is_outage() => {
                    pending.clear();
                    return Err(error);
                }
                Err(error) => unreadable = Some(error),
            }
        }
        // A file that cannot be read holds up no other. It is a failure once it is all that is left.
        match unreadable {
            Some(error) if taken == 0 && is_fresh => return Err(error),
            Some(_) => session.expect_more(Duration::ZERO),
            None => {}
        }
        Ok(())
    }

    fn details(&self, _: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let count = self.already_read.lock().filter(|count| *count > 0);
        count
            .map(|count| ("already_read".into(), count.to_string()))
            .into_iter()
            .chain(self.settling.details())
            .collect()
    }
}
