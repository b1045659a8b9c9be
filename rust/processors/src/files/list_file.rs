use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, PathBuf};
use std::time::{Duration, Instant};

use headrace_engine::expression::java_regex::Regex;
use headrace_engine::model::Patch;
use headrace_engine::{DataSize, Error, Processor, Result, Session, choices, processor};

use super::listing::{Found, Search, Version, born_ns};
use super::settling::{Bounds, Settling, rest_after};
use super::{error_at, permissions_text, time_text};

choices! {
    enum Strategy { Timestamps = "timestamps", Entities = "entities" }
}

processor! {
    /// Makes an empty FlowFile for each new or changed file of a directory, for FetchFile to read.
    ///
    /// Sets `filename`, `path`, `absolute.path`, `file.size` and `file.lastModifiedTime`. Clearing its state has
    /// all files listed again. It waits for a file's writer as GetFile does.
    #[component("org.apache.nifi.processors.standard.ListFile", input = Input::Forbidden, serial = true)]
    pub struct ListFile {
        /// The directory to list.
        #[property("Input Directory", positional)]
        input_directory: PathBuf,

        /// Both remember each file, so one that arrives with an old date is not missed.
        #[property("Listing Strategy", default = "timestamps", formerly = "listing-strategy")]
        listing_strategy: Strategy,

        /// Whether to look in subdirectories.
        #[property("Recurse Subdirectories", default = "true")]
        recurse_subdirectories: bool,

        /// A regular expression that a file's whole name must match.
        #[property("File Filter", default = "[^\\.].*")]
        file_filter: Regex,

        /// A regular expression that a directory's whole relative path must match for its files to be listed.
        #[property("Path Filter")]
        path_filter: Option<Regex>,

        /// Whether to set `file.owner`, `file.group`, `file.permissions`, `file.creationTime` and
        /// `file.lastAccessTime` too.
        #[property("Include File Attributes", default = "true")]
        include_file_attributes: bool,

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

        /// Whether to skip files and directories whose names start with a dot.
        #[property("Ignore Hidden Files", default = "true")]
        ignore_hidden_files: bool,

        /// Whether to skip names that mark a file as unfinished, as GetFile does.
        #[property("Ignore Temporary Files", default = "true", nifi_default = "false", extension)]
        ignore_temporary_files: bool,
    }

    relationships {
        /// One FlowFile for each version of a file.
        SUCCESS = "success",
    }

    lacks {
        "Record Writer", "record-writer",
        "Input Directory Location" = "Local",
        "Distributed Cache Service" = "*",
        "Target System Timestamp Precision" = "*", "target-system-timestamp-precision" = "*",
        "Entity Tracking State Cache" = "*", "et-state-cache" = "*",
        "Entity Tracking Time Window" = "3 hours", "et-time-window" = "3 hours",
        "Entity Tracking Initial Listing Target" = "all", "et-initial-listing-target" = "all",
        "Entity Tracking Node Identifier" = "*", "et-node-identifier" = "*",
        "Track Performance" = "false", "track-performance" = "false",
        "Maximum Number of Files to Track" = "*", "max-performance-metrics" = "*",
        "Max Disk Operation Time" = "*", "max-operation-time" = "*",
        "Max Directory Listing Time" = "*", "max-listing-time" = "*",
    }

    prepare = Lister::of;
}

struct Lister {
    settings: ListFile,
    settling: Settling,
}

impl Lister {
    fn of(settings: ListFile) -> Result<Self, String> {
        let (Strategy::Timestamps | Strategy::Entities) = settings.listing_strategy;
        let bounds = Bounds {
            minimum_age: settings.minimum_file_age,
            maximum_age: settings.maximum_file_age,
            minimum_size: settings.minimum_file_size,
            maximum_size: settings.maximum_file_size,
        };
        Ok(Self { settling: Settling::new(bounds, settings.input_directory.clone(), false), settings })
    }
}

/// The names of the local users and groups.
struct Accounts {
    users: String,
    groups: String,
}

impl Accounts {
    fn read() -> Self {
        let [users, groups] =
            ["/etc/passwd", "/etc/group"].map(|path| fs::read_to_string(path).unwrap_or_default());
        Self { users, groups }
    }

    fn describe(&self, file: &Found, patch: &mut Patch) {
        let Ok(metadata) = fs::metadata(&file.path) else { return };
        let name = |table: &str, id: u32| {
            let id = id.to_string();
            let row = table.lines().find(|row| row.split(':').nth(2) == Some(&id));
            row.and_then(|row| row.split(':').next()).map_or(id, String::from)
        };
        patch
            .set("file.owner", &name(&self.users, metadata.uid()))
            .set("file.group", &name(&self.groups, metadata.gid()))
            .set("file.permissions", &permissions_text(metadata.mode()))
            .set("file.creationTime", &time_text(born_ns(&metadata).unwrap_or(file.version.modified_ns)))
            .set("file.lastAccessTime", &time_text(i128::from(metadata.atime()) * 1_000_000_000));
    }
}

fn memo(file: &Found) -> String {
    let Version { size, modified_ns, changed_ns } = file.version;
    format!("{size} {modified_ns} {changed_ns} {}", file.inode)
}

/// Compares a file's size, modification time, change time and inode with what they were. Of the last two,
/// `chmod` changes only one and mounting again only the other, while a file that takes its place changes both.
fn is_same_file(known: &str, now: &str) -> bool {
    let same = Vec::from_iter(known.split(' ').zip(now.split(' ')).map(|(known, now)| known == now));
    matches!(same[..], [true, true, true, _] | [true, true, _, true])
}

impl ListFile {
    fn find(&self, session: &mut Session) -> Result<Vec<Found>> {
        // FetchFile refuses a path with `..` in it.
        let (given, has_dots) = (&self.input_directory, |part| part == Component::ParentDir);
        let root = if given.components().any(has_dots) {
            &given.canonicalize().map_err(error_at(given))?
        } else {
            given
        };
        let search = Search {
            root,
            file_filter: &self.file_filter,
            path_filter: self.path_filter.as_ref(),
            recurses: self.recurse_subdirectories,
            ignores_hidden: self.ignore_hidden_files,
            ignores_temporary: self.ignore_temporary_files,
        };
        let mut found = search.run()?;
        search.forget_vanished(&found, session)?;
        if let Some(filter) = &self.path_filter
            && !filter.matches("").map_err(Error::processing)?
        {
            found.retain(|file| file.relative.components().count() > 1);
        }
        Ok(found)
    }
}

impl Processor for Lister {
    fn on_start(&self) -> Result<()> {
        let directory = &self.settings.input_directory;
        fs::metadata(directory).map(drop).map_err(error_at(directory))
    }

    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        let (began, mut accounts, mut found) = (Instant::now(), None, self.settings.find(session)?);
        found
            .retain(|file| !session.state(&file.key()).is_some_and(|known| is_same_file(known, &memo(file))));
        let (ready, settles_in) = self.settling.settled(found, session);
        for file in &ready {
            let (mut item, mut patch) = (session.create(&[]), file.attributes());
            patch.set("file.size", &file.version.size.to_string());
            if self.settings.include_file_attributes {
                accounts.get_or_insert_with(Accounts::read).describe(file, &mut patch);
            }
            item.update(&mut patch);
            session.transfer(item, SUCCESS)?;
            session.set_state(&file.key(), Some(memo(file)));
        }
        if ready.is_empty() {
            rest_after(began, settles_in, Duration::ZERO, session);
        } else {
            session.expect_more(began.elapsed());
        }
        Ok(())
    }

    fn details(&self, _: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        self.settling.details().into_iter().collect()
    }
}
