//! How far a growing file has been read, and whether a file still is the one that was.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::files::listing::born_ns;

/// How much of each end of what was read is compared.
const SAMPLE_BYTES: u64 = 4 << 10;
const SCAN_BYTES: u64 = 32 << 10;

/// What stays with a file when it is renamed. The device is left out, since its number may change at a reboot,
/// and the time of birth is in, since a new file often gets the inode of a deleted one.
pub fn identity(metadata: &Metadata) -> String {
    format!("{} {}", metadata.ino(), born_ns(metadata).unwrap_or_default())
}

/// The inode and the time of birth in an [`identity`].
pub fn parts_of(identity: &str) -> Option<(u64, i128)> {
    let (inode, born_ns) = identity.split_once(' ')?;
    Some((inode.parse().ok()?, born_ns.parse().ok()?))
}

/// By the [`identity`] of their files.
pub type Cursors = BTreeMap<String, Cursor>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// The tailed path that the file had, or was rolled from.
    pub origin: PathBuf,
    /// Where the file really was, if the tailed path is a link.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linked_folder: Option<PathBuf>,
    pub offset: u64,
    fingerprint: u32,
}

impl Cursor {
    pub fn at(origin: PathBuf, file: &File, offset: u64) -> io::Result<Self> {
        Self { origin, linked_folder: None, offset, fingerprint: 0 }.moved_to(file, offset)
    }

    pub fn moved_to(&self, file: &File, offset: u64) -> io::Result<Self> {
        Ok(Self { offset, fingerprint: fingerprint(file, offset)?, ..self.clone() })
    }

    /// Whether the file starts with what has been read. One that was truncated and refilled does not.
    pub fn fits(&self, file: &File) -> io::Result<bool> {
        match fingerprint(file, self.offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            other => Ok(other? == self.fingerprint),
        }
    }
}

fn fingerprint(file: &File, offset: u64) -> io::Result<u32> {
    let (mut hasher, length) = (crc32fast::Hasher::new(), offset.min(SAMPLE_BYTES));
    let mut sample = vec![0; length as usize];
    for start in [0, offset - length] {
        file.read_exact_at(&mut sample, start)?;
        hasher.update(&sample);
    }
    Ok(hasher.finalize())
}

/// Its lines do not end in the byte `\n`.
pub fn is_utf16(file: &File) -> bool {
    let mut mark = [0; 2];
    file.read_exact_at(&mut mark, 0).is_ok() && matches!(mark, [0xFF, 0xFE] | [0xFE, 0xFF])
}

/// Where the last complete line between `start` and `end` ends.
pub fn last_line_end(file: &File, start: u64, mut end: u64) -> io::Result<Option<u64>> {
    while end > start {
        let mut block = vec![0; SCAN_BYTES.min(end - start) as usize];
        end -= block.len() as u64;
        file.read_exact_at(&mut block, end)?;
        if let Some(position) = block.iter().rposition(|byte| *byte == b'\n') {
            return Ok(Some(end + position as u64 + 1));
        }
    }
    Ok(None)
}
