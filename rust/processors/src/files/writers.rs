//! Which files are open for writing, as far as this process may see.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// It looks once, when it is first asked. It finds none on a system without `/proc`.
#[derive(Default)]
pub struct Writers(OnceLock<HashSet<PathBuf>>);

impl Writers {
    pub fn have_open(&self, path: &Path) -> bool {
        fs::canonicalize(path).is_ok_and(|path| self.0.get_or_init(real_paths).contains(&path))
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn real_paths() -> HashSet<PathBuf> {
    // A handle's link has the owner's write permission if the handle may write.
    let writes =
        |handle: &DirEntry| handle.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0);
    entries(Path::new("/proc"))
        .flat_map(|process| entries(&process.path().join("fd")))
        .filter(writes)
        .filter_map(|handle| fs::read_link(handle.path()).ok())
        .collect()
}
