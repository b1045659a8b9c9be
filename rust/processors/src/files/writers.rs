//! Which files are open for writing, as far as this process may see.

use std::collections::HashSet;
use std::fs::{self, DirEntry};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// Their real paths. There are none on a system without `/proc`.
pub fn files_being_written() -> HashSet<PathBuf> {
    // A handle's link has the owner's write permission if the handle may write.
    let writes =
        |handle: &DirEntry| handle.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0);
    entries(Path::new("/proc"))
        .flat_map(|process| entries(&process.path().join("fd")))
        .filter(writes)
        .filter_map(|handle| fs::read_link(handle.path()).ok())
        .collect()
}
