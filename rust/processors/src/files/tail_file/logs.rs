//! Finds the files that are tailed, and those that were rolled from them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, DirEntry, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use headrace_engine::{Error, Result};

use super::cursor::{Cursor, Cursors, identity, parts_of};
use super::{Tailer, Target};
use crate::files::error_at;
use crate::files::listing::{Search, Version, born_ns};

/// A copy of a tailed file is expected to be followed by its truncation within this time.
const COPY_GRACE: Duration = Duration::from_secs(10);
/// More files than this are not all held open.
const MOST_HANDLES: usize = 128;
const COMPRESSED_ENDINGS: [&str; 5] = [".gz", ".bz2", ".xz", ".zst", ".zip"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It has been renamed to something that the pattern does not name, or is found only by its handle.
    Stray,
    Rolled,
    Live,
}

pub struct Log {
    pub path: PathBuf,
    pub origin: PathBuf,
    pub role: Role,
    pub identity: String,
    pub version: Version,
    born_ns: Option<i128>,
    /// For one that has no path any more, or an unknown one.
    handle: Option<Arc<File>>,
}

/// The files that are being followed, by identity, so that one can be finished wherever it goes.
pub type Handles = HashMap<String, Arc<File>>;

impl Log {
    fn at(path: PathBuf, origin: &Path, role: Role) -> Result<Option<Self>> {
        let metadata = match fs::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other.map_err(error_at(&path))?,
        };
        Ok(metadata.is_file().then(|| Self::of(&metadata, path, origin, role)))
    }

    fn of(metadata: &Metadata, path: PathBuf, origin: &Path, role: Role) -> Self {
        let (identity, version, born_ns) = (identity(metadata), Version::of(metadata), born_ns(metadata));
        Self { path, origin: origin.into(), role, identity, version, born_ns, handle: None }
    }

    /// The folder of the file that its path links to.
    pub fn linked_folder(&self) -> Option<PathBuf> {
        Some(self.path.is_symlink().then(|| self.path.canonicalize().ok())??.parent()?.into())
    }

    /// Fails with [`ErrorKind::NotFound`] if it has been rotated since it was found.
    pub fn open(&self) -> io::Result<File> {
        if let Some(handle) = &self.handle {
            return handle.try_clone();
        }
        let file = File::open(&self.path)?;
        if identity(&file.metadata()?) == self.identity { Ok(file) } else { Err(ErrorKind::NotFound.into()) }
    }
}

fn is_glob_match(pattern: &[char], name: &[char]) -> bool {
    match pattern {
        [] => name.is_empty(),
        ['*', rest @ ..] => (0..=name.len()).any(|skipped| is_glob_match(rest, &name[skipped..])),
        [wanted, rest @ ..] => {
            name.first().is_some_and(|first| [*first, '?'].contains(wanted))
                && is_glob_match(rest, &name[1..])
        }
    }
}

impl Tailer {
    fn tailed_paths(&self, cursors: &Cursors) -> Result<Vec<PathBuf>> {
        let (base, paths, any_name) = match &self.target {
            Target::One(path) if path.is_dir() => {
                return Err(Error::Processing(format!(
                    "{} is a directory. To follow its files, set tailing_mode and base_directory",
                    path.display()
                )));
            }
            Target::One(path) => return Ok(vec![path.clone()]),
            Target::Matching { base, paths, any_name } => (base, paths, any_name),
        };
        let search = Search {
            root: base,
            file_filter: any_name,
            path_filter: None,
            recurses: self.settings.recursive_lookup,
            ignores_hidden: false,
            ignores_temporary: false,
        };
        let mut tailed: Vec<PathBuf> = cursors.values().map(|cursor| cursor.origin.clone()).collect();
        for file in search.run()? {
            if paths.matches(&file.relative.to_string_lossy()).map_err(Error::processing)?
                && self.settings.maximum_age.is_none_or(|age| file.version.age() <= age)
            {
                tailed.push(file.path);
            }
        }
        tailed.sort();
        tailed.dedup();
        Ok(tailed)
    }

    fn is_rolled_from(&self, origin: &Path, entry: &DirEntry) -> bool {
        let Some(pattern) = &self.settings.rolling_filename_pattern else { return false };
        let pattern =
            pattern.replace("${filename}", &origin.file_stem().unwrap_or_default().to_string_lossy());
        let name = entry.file_name().to_string_lossy().into_owned();
        !COMPRESSED_ENDINGS.iter().any(|ending| name.ends_with(ending))
            && is_glob_match(&Vec::from_iter(pattern.chars()), &Vec::from_iter(name.chars()))
    }

    /// Each file once, in the order of its lines. `None` if a rotation is under way.
    pub fn find_logs(&self, cursors: &Cursors) -> Result<Option<Vec<Log>>> {
        let (mut logs, mut listings) = (Vec::new(), HashMap::new());
        let origins = self.tailed_paths(cursors)?;
        for origin in &origins {
            logs.extend(Log::at(origin.clone(), origin, Role::Live)?);
        }
        for origin in &origins {
            let is_moved = |key: &String| !logs.iter().any(|log| log.identity == *key);
            let moved = Vec::from_iter(
                cursors.iter().filter(|(key, cursor)| cursor.origin == *origin && is_moved(key)),
            );
            let inodes: Vec<u64> = moved.iter().filter_map(|(key, _)| Some(parts_of(key)?.0)).collect();
            let linked = moved.iter().filter_map(|(_, cursor)| cursor.linked_folder.as_deref());
            for directory in linked.chain(origin.parent()).collect::<BTreeSet<_>>() {
                if !listings.contains_key(directory) {
                    listings.insert(directory, entries_of(directory).map_err(error_at(directory))?);
                }
                for entry in &listings[directory] {
                    let is_rolled = Some(directory) == origin.parent() && self.is_rolled_from(origin, entry);
                    if is_rolled || inodes.contains(&entry.ino()) {
                        match Log::at(
                            entry.path(),
                            origin,
                            if is_rolled { Role::Rolled } else { Role::Stray },
                        )? {
                            None if !entry.path().is_symlink() && !entry.path().is_dir() => return Ok(None),
                            log => logs
                                .extend(log.filter(|log| is_rolled || cursors.contains_key(&log.identity))),
                        }
                    }
                }
            }
        }
        // After the others, so that they count only for what has not been found.
        for (key, handle) in self.handles.lock().iter() {
            // On a network, a file that another machine has deleted is gone for its handles too.
            if let (Some(Cursor { origin, .. }), Ok(metadata)) = (cursors.get(key), handle.metadata()) {
                let log = Log::of(&metadata, origin.clone(), origin, Role::Stray);
                logs.push(Log { handle: Some(handle.clone()), ..log });
            }
        }
        let mut seen = HashSet::new();
        logs.retain(|log| seen.insert(log.identity.clone()));
        // Times are coarse, and among equals `log.2` is older than `log.1`.
        logs.sort_by(|a, b| {
            let age = |log: &Log| (log.role == Role::Live, log.version.modified_ns);
            age(a).cmp(&age(b)).then_with(|| b.path.cmp(&a.path))
        });
        Ok(Some(logs))
    }

    /// Keeps the handles of rolled files until they are finished, and then holds the newest tailed files open.
    pub fn hold(&self, logs: &[Log], is_finished: impl Fn(&Log) -> bool) {
        let mut handles = self.handles.lock();
        let earlier = std::mem::take(&mut *handles);
        let handle_of = |log: &Log| {
            let opened = || (log.role == Role::Live).then(|| log.open().ok().map(Arc::new))?;
            Some((log.identity.clone(), earlier.get(&log.identity).cloned().or_else(opened)?))
        };
        let (live, rolled): (Vec<_>, Vec<_>) = logs.iter().rev().partition(|log| log.role == Role::Live);
        let unfinished = rolled.into_iter().filter(|log| !is_finished(log));
        handles.extend(unfinished.chain(live).filter_map(handle_of).take(MOST_HANDLES));
    }
}

fn entries_of(directory: &Path) -> io::Result<Vec<DirEntry>> {
    match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other.and_then(Iterator::collect),
    }
}

/// The file of which a rolled one is a copy, if the lines are still read there: a tailed one that is about to be
/// truncated, or one that is left only as a handle.
pub fn copied_from<'a>(log: &Log, logs: &'a [Log]) -> io::Result<Option<&'a Log>> {
    let is_source = |source: &&Log| {
        let is_read =
            source.handle.is_some() || (source.role == Role::Live && log.version.age() <= COPY_GRACE);
        // One that is older than the tailed file was renamed, however alike the two begin.
        is_read && source.origin == log.origin && source.born_ns <= log.born_ns
    };
    let Some(source) = (log.role == Role::Rolled).then(|| logs.iter().find(is_source)).flatten() else {
        return Ok(None);
    };
    let whole = Cursor::at(PathBuf::new(), &log.open()?, log.version.size)?;
    Ok(whole.fits(&source.open()?)?.then_some(source))
}
