//! Finding the files of a directory tree.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use headrace_engine::expression::java_regex::Regex;
use headrace_engine::model::Patch;
use headrace_engine::{Error, Result, Session};

use super::placement::Unsynced;
use super::{error_at, time_text};

/// How editors, browsers and copy tools mark a file that they have not finished.
const TEMPORARY_ENDINGS: [&str; 8] =
    [".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".swp", "~"];

/// What tells one version of a file from another without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub size: u64,
    pub modified_ns: i128,
    /// No program can set this time, so it shows a rewrite that kept the size and the modification time.
    pub changed_ns: i128,
}

impl Version {
    pub fn of(metadata: &Metadata) -> Self {
        let nanoseconds =
            |seconds: i64, fraction: i64| i128::from(seconds) * 1_000_000_000 + i128::from(fraction);
        Self {
            size: metadata.len(),
            modified_ns: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
            changed_ns: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// A file dated in the future is as old as its last change.
    pub fn age(&self) -> Duration {
        let now_ns = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128;
        let since_ns = if self.modified_ns <= now_ns { self.modified_ns } else { self.changed_ns };
        Duration::from_nanos((now_ns - since_ns).clamp(0, u64::MAX.into()) as u64)
    }
}

/// When a file was made, if the file system says.
pub fn born_ns(metadata: &Metadata) -> Option<i128> {
    Some(metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() as i128)
}

/// Whether a missing file, which was there at `then_ns`, is only out of sight, as on a share that is not mounted.
/// Removing it would have changed a folder since.
pub fn is_out_of_sight(path: &Path, then_ns: i128) -> bool {
    let folder = path.ancestors().skip(1).find_map(|folder| fs::metadata(folder).ok());
    folder.is_some_and(|folder| Version::of(&folder).changed_ns < then_ns)
}

pub struct Found {
    pub path: PathBuf,
    /// Its path below the root.
    pub relative: PathBuf,
    pub version: Version,
    pub inode: u64,
}

impl Found {
    /// A text that no other file of the tree has, even if its name is not valid UTF-8.
    pub fn key(&self) -> String {
        self.relative.to_str().map_or_else(|| format!("/{:?}", self.relative), String::from)
    }

    pub fn attributes(&self) -> Patch {
        let folder = |path: &Path| {
            path.parent()
                .filter(|parent| *parent != Path::new(""))
                .map(|parent| parent.join("").display().to_string())
        };
        Patch::from_iter([
            ("filename", self.path.file_name().unwrap_or_default().display().to_string()),
            ("path", folder(&self.relative).unwrap_or("./".into())),
            ("absolute.path", folder(&self.path).unwrap_or_default()),
            ("file.lastModifiedTime", time_text(self.version.modified_ns)),
        ])
    }
}

pub struct Search<'a> {
    pub root: &'a Path,
    pub file_filter: &'a Regex,
    pub path_filter: Option<&'a Regex>,
    pub recurses: bool,
    pub ignores_hidden: bool,
    pub ignores_temporary: bool,
}

impl Search<'_> {
    /// The regular files, oldest first. Links to files are followed, and links to directories are not.
    pub fn run(&self) -> Result<Vec<Found>> {
        let root = fs::metadata(self.root).map_err(error_at(self.root))?;
        if root.is_file() {
            let relative = self.root.file_name().unwrap_or_default().into();
            return Ok(vec![Found {
                path: self.root.into(),
                relative,
                version: Version::of(&root),
                inode: root.ino(),
            }]);
        }
        let (mut found, mut folders) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            self.read_folder(&folder, &mut found, &mut folders)?;
        }
        found.sort_by(|a, b| (a.version.modified_ns, &a.relative).cmp(&(b.version.modified_ns, &b.relative)));
        Ok(found)
    }

    /// Keeps the state from growing without end. A file that a filter hides is not forgotten.
    /// Each entry must start with the size, the modification time and the change time of its file.
    pub fn forget_vanished(&self, found: &[Found], session: &mut Session) -> Result<()> {
        let listed: HashSet<String> = found.iter().map(Found::key).collect();
        let is_missing =
            |error: std::io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        let is_gone = |(key, memo): &(&str, &str)| {
            let changed_ns = || memo.split(' ').nth(2)?.parse().ok();
            !listed.contains(*key)
                && fs::metadata(self.root.join(key)).is_err_and(is_missing)
                && !changed_ns().is_some_and(|then_ns| is_out_of_sight(&self.root.join(key), then_ns))
        };
        let vanished: Vec<String> =
            session.state_entries().filter(is_gone).map(|pair| pair.0.into()).collect();
        // A power loss could bring back a file whose removal is not synced, and it would then be read again.
        let mut unsynced = Unsynced::default();
        for key in &vanished {
            if let Some(folder) = self.root.join(key).ancestors().find(|folder| folder.is_dir()) {
                unsynced.add(folder);
            }
            session.set_state(key, None);
        }
        unsynced.sync()
    }

    fn read_folder(&self, folder: &Path, found: &mut Vec<Found>, folders: &mut Vec<PathBuf>) -> Result<()> {
        let directory = self.root.join(folder);
        let is_root = folder == Path::new("");
        let entries = match fs::read_dir(&directory) {
            // A flow that read an engine's own files would feed on itself.
            _ if !is_root && directory.join("store/checkpoint").is_file() => return Ok(()),
            Err(error) if !is_root && error.kind() == ErrorKind::NotFound => return Ok(()),
            other => other.map_err(error_at(&directory))?,
        };
        let path_filter = self.path_filter.filter(|_| !is_root);
        let takes_files = path_filter
            .map_or(Ok(true), |filter| filter.matches(&folder.to_string_lossy()))
            .map_err(Error::processing)?;
        for entry in entries {
            let entry = entry.map_err(error_at(&directory))?;
            let (name, relative) = (entry.file_name(), folder.join(entry.file_name()));
            let name = name.to_string_lossy();
            if self.ignores_hidden && name.starts_with('.') {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.extend(self.recurses.then_some(relative));
            } else if takes_files
                && !(self.ignores_temporary && is_temporary(&name))
                && self.file_filter.matches(&name).map_err(Error::processing)?
                && let Some(metadata) = fs::metadata(entry.path()).ok().filter(Metadata::is_file)
            {
                found.push(Found {
                    path: entry.path(),
                    relative,
                    version: Version::of(&metadata),
                    inode: metadata.ino(),
                });
            }
        }
        Ok(())
    }
}

fn is_temporary(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with("~$") || TEMPORARY_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
