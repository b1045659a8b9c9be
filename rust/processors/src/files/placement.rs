//! Where a FlowFile goes on disk, and the steps that put it there whole.

use std::fs::{self, File};
use std::io::{self, BufRead, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;
use headrace_engine::model::FlowFile;
use headrace_engine::store::disk::EagerFile;
use headrace_engine::{Error, Expression, Result, Session, Subject};
use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

use super::error_at;

/// A directory that may depend on the FlowFile, and can never leave the part of it that the flow fixed.
pub struct Directory {
    expression: Expression,
    /// How much of the expression's text names the fixed directory.
    fixed_length: usize,
    fixed: PathBuf,
}

impl Directory {
    pub fn new(expression: Expression) -> Result<Self, String> {
        let prefix = expression.literal_prefix();
        let fixed =
            expression.constant().unwrap_or(&prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)]);
        // Made absolute now, because the program may change its working directory while the flow runs.
        let absolute = std::path::absolute(Path::new(".").join(fixed)).map_err(|error| error.to_string())?;
        Ok(Self { fixed_length: fixed.len(), fixed: absolute, expression })
    }

    fn evaluate(&self, flowfile: &FlowFile, may_be_absolute: bool) -> Result<PathBuf> {
        let subject = Subject(flowfile);
        let text = self.expression.evaluate_strict(&subject)?;
        let below = Path::new(&text[self.fixed_length..]);
        if below.components().any(|part| part == Component::ParentDir)
            || (below.is_absolute() && !may_be_absolute)
        {
            return Err(Error::Processing(format!(
                "the path {text:?} would lead out of {}",
                self.fixed.display()
            )));
        }
        Ok(self.fixed.join(below).components().collect())
    }

    /// The path that the expression names. One that starts with an attribute fixes nothing, so it may be absolute.
    pub fn resolve(&self, flowfile: &FlowFile) -> Result<PathBuf> {
        self.evaluate(flowfile, self.fixed_length == 0)
    }

    /// The path of the FlowFile's file.
    pub fn target(&self, flowfile: &FlowFile) -> Result<PathBuf> {
        let directory = self.evaluate(flowfile, false)?;
        match flowfile.attribute("filename").as_deref() {
            Some(name) if !matches!(name, "" | "." | "..") && !name.contains('/') => Ok(directory.join(name)),
            Some(name) => Err(Error::Processing(format!("the filename {name:?} is not the name of a file"))),
            None => Err(Error::processing("the FlowFile has no filename attribute")),
        }
    }
}

/// Files and directories that have been changed and not yet synced.
#[derive(Default)]
pub struct Unsynced {
    directories: HashSet<PathBuf>,
    files: Vec<PathBuf>,
}

impl Unsynced {
    pub fn add(&mut self, directory: &Path) {
        if !self.directories.contains(directory) {
            self.directories.insert(directory.to_owned());
        }
    }

    /// Adds a new file, and its directory.
    pub fn add_file(&mut self, path: &Path) {
        path.parent().into_iter().for_each(|directory| self.add(directory));
        self.files.push(path.to_owned());
    }

    pub fn create_directories(&mut self, directory: &Path) -> Result<()> {
        let missing = directory
            .ancestors()
            .take_while(|path| !self.directories.contains(*path) && !path.is_dir())
            .count();
        let created = if missing == 0 { Ok(()) } else { fs::create_dir_all(directory) };
        // One that fails may still have made some.
        let parents = directory.ancestors().skip(1).take(missing);
        parents.filter(|parent| created.is_ok() || parent.is_dir()).for_each(|parent| self.add(parent));
        created.map_err(error_at(directory))
    }

    pub fn sync(&mut self) -> Result<()> {
        let Self { directories, files } = std::mem::take(self);
        // Past a few files, one call for each file system is far quicker than one for each file.
        #[cfg(target_os = "linux")]
        if directories.len() + files.len() > 32 {
            use std::os::unix::fs::MetadataExt;
            let by_device: std::collections::BTreeMap<_, _> =
                directories.iter().filter_map(|path| Some((fs::metadata(path).ok()?.dev(), path))).collect();
            let sync = |path: &PathBuf| {
                File::open(path).and_then(|file| Ok(rustix::fs::syncfs(file)?)).map_err(error_at(path))
            };
            return by_device.into_values().try_for_each(sync);
        }
        files
            .iter()
            .chain(&directories)
            .try_for_each(|path| File::open(path).and_then(|file| file.sync_all()).map_err(error_at(path)))
    }
}

/// Makes a file with the content, and checks the content on the way. With `may_share`, it may instead be
/// another link to the store's own file, which saves a copy. Returns whether it is.
pub fn materialize(flowfile: &FlowFile, path: &Path, may_share: bool, session: &Session) -> Result<bool> {
    let stored = may_share.then(|| session.store().sole_file(&flowfile.content)).flatten();
    if stored.is_some_and(|stored| over_leftover(path, || fs::hard_link(&stored, path)).is_ok()) {
        let cancellation = session.cancellation();
        session.contents().verify(&flowfile.content, &|| Ok(cancellation.check()?))?;
        return Ok(true);
    }
    let file =
        EagerFile::new(Arc::new(over_leftover(path, || File::create_new(path)).map_err(error_at(path))?));
    let (mut reader, mut written) = (session.reader(&flowfile.content), 0);
    loop {
        session.cancellation().check()?;
        let bytes = reader.fill_buf()?;
        let length = bytes.len();
        if length == 0 {
            return file.settle().map(|()| false).map_err(error_at(path));
        }
        file.write_at(bytes, written).map_err(error_at(path))?;
        written += length as u64;
        reader.consume(length);
    }
}

/// A leftover is removed and not truncated, since it may be a link to the store's own file.
fn over_leftover<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            fs::remove_file(path).and_then(|()| create())
        }
        other => other,
    }
}

/// Fails with [`ErrorKind::AlreadyExists`] and does not replace.
pub fn rename_to_new(from: &Path, to: &Path) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // Network file systems lack the flag, and a link never replaces either.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            fs::hard_link(from, to).and_then(|()| fs::remove_file(from))
        }
        Err(Errno::EXIST) => Err(io::Error::new(ErrorKind::AlreadyExists, "a file of that name exists")),
        other => Ok(other?),
    }
}
