//! Processors that read and write the file system.

mod fetch_file;
mod get_file;
mod list_file;
mod listing;
mod placement;
mod put_file;
mod settling;
mod stamp;
mod tail_file;
mod writers;

use std::io;
use std::path::Path;

pub use fetch_file::FetchFile;
pub use get_file::GetFile;
use headrace_engine::Error;
use jiff::Timestamp;
use jiff::tz::TimeZone;
pub use list_file::ListFile;
pub use placement::Directory;
pub use put_file::PutFile;
pub use tail_file::TailFile;

/// How the `file.*` attributes spell a time.
pub const TIME_FORMAT: &str = "%Y-%m-%dT%H:%M:%S%z";

pub fn time_text(nanoseconds: i128) -> String {
    let time = Timestamp::from_nanosecond(nanoseconds).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime(TIME_FORMAT).to_string()
}

/// Such as `rw-r--r--`.
pub fn permissions_text(mode: u32) -> String {
    "rwxrwxrwx"
        .chars()
        .zip(0..)
        .map(|(letter, bit)| if mode & (0o400 >> bit) == 0 { '-' } else { letter })
        .collect()
}

/// Names the path in an error. One that waiting cannot cure is the FlowFile's failure, not an outage.
pub fn error_at(path: &Path) -> impl Fn(io::Error) -> Error {
    use io::ErrorKind::{
        AlreadyExists, InvalidFilename, InvalidInput, IsADirectory, NotADirectory, NotFound, PermissionDenied,
    };
    move |error| {
        let message = format!("{}: {error}", path.display());
        match error.kind() {
            AlreadyExists | InvalidFilename | InvalidInput | IsADirectory | NotADirectory | NotFound
            | PermissionDenied => Error::Processing(message),
            kind => io::Error::new(kind, message).into(),
        }
    }
}
