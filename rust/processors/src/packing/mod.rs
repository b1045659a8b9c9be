//! Processors that pack, unpack and compress content.

pub mod binning;
mod compress_content;
pub mod flowfile_stream;
mod merge_content;
mod pack;
mod unpack_content;

use std::io::{self, Read, Write};

pub use compress_content::CompressContent;
use headrace_engine::model::Content;
use headrace_engine::model::units::format_size;
use headrace_engine::{DataSize, Session};
pub use merge_content::MergeContent;
pub use unpack_content::UnpackContent;

use crate::common::streams::pour;

const OCTET_STREAM: &str = "application/octet-stream";
/// Past this much, even small entries go to disk, so that an archive of many does not fill memory.
const INLINE_TOTAL_BYTES: u64 = 16 << 20;

/// What one FlowFile has expanded to so far.
struct Expansion {
    limit: DataSize,
    bytes: u64,
}

impl Expansion {
    fn up_to(limit: DataSize) -> Self {
        Self { limit, bytes: 0 }
    }

    fn store(&mut self, from: &mut dyn Read, session: &Session) -> io::Result<Content> {
        let (mut writer, DataSize(limit)) = (session.writes().writer(), self.limit);
        self.bytes += pour(&mut from.take((limit - self.bytes).saturating_add(1)), &mut writer)?;
        if self.bytes > limit {
            let limit = format_size(limit);
            return Err(io::Error::other(format!("it expands past the maximum_expanded_size of {limit}")));
        } else if self.bytes > INLINE_TOTAL_BYTES {
            writer.flush()?;
        }
        Ok(writer.finish()?)
    }
}

/// The name of an archive's entry as a path that stays below wherever it is unpacked.
fn enclosed(name: &str) -> io::Result<String> {
    let parts: Vec<&str> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.is_empty() || name.split(['/', '\\']).any(|part| part == "..") {
        return Err(io::Error::other(format!("the name {name:?} is not that of a file inside the archive")));
    }
    Ok(parts.join("/"))
}

fn checked_level(level: u64) -> Result<u32, String> {
    if level <= 9 { Ok(level as u32) } else { Err(format!("compression_level is from 0 to 9, not {level}")) }
}
