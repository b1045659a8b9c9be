//! Which files are open for writing, as far as this process may see.

use std::collections::HashMap;
use std::fs::{self, DirEntry};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// It looks once, when it is first asked. It finds none on a system without `/proc`.
#[derive(Default)]
pub struct Writers(OnceLock<OpenFiles>);

/// By real path, whether another process than this one is among its writers.
type OpenFiles = HashMap<PathBuf, bool>;

impl Writers {
    pub fn have_open(&self, path: &Path) -> bool {
        self.find(path).is_some()
    }

    pub fn others_have_open(&self, path: &Path) -> bool {
        self.find(path) == Some(true)
    }

    fn find(&self, path: &Path) -> Option<bool> {
        self.0.get_or_init(open_files).get(&fs::canonicalize(path).ok()?).copied()
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn open_files() -> OpenFiles {
    // A handle's link has the owner's write permission if the handle may write.
    let writes =
        |handle: &DirEntry| handle.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0);
    let (mut files, own) = (OpenFiles::new(), fs::canonicalize("/proc/self").ok());
    let is_process = |path: &PathBuf| !path.is_symlink();
    for process in entries(Path::new("/proc")).map(|entry| entry.path()).filter(is_process) {
        for path in
            entries(&process.join("fd")).filter(writes).flat_map(|handle| fs::read_link(handle.path()))
        {
            *files.entry(path).or_default() |= Some(&process) != own.as_ref();
        }
    }
    files
}
