//! The default provider: gzipped JSON in one file, with an archive beside it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::read::MultiGzDecoder;
use flate2::{Compression, GzBuilder};
use headrace_model::definition::VersionedDataflow;
use headrace_model::units::{format_size, parse_duration, parse_size};
use headrace_store::disk::{create_directories, sync_directory};

use super::archive::{Archive, Limits};
use super::{ArchivedFlow, FlowPersistenceProvider, ProviderContext, SaveContext, is_nifis};
use crate::{Error, Result};

pub(super) const FILE_NAME: &str = "flow.json.gz";
pub(super) const ARCHIVE_DIRECTORY: &str = "archive";
const LARGEST_FLOW_BYTES: u64 = 256 << 20;
const PROPERTIES: [&str; 6] = [
    "file",
    "archive.enabled",
    "archive.dir",
    "archive.max.time",
    "archive.max.storage",
    "archive.max.count",
];

/// Keeps nothing if it has neither a directory nor the property `file`.
#[derive(Default)]
pub struct FileProvider {
    path: Option<PathBuf>,
    archive: Option<Archive>,
    /// Whether the file that was last loaded is one of NiFi's own.
    is_nifis: AtomicBool,
}

impl FlowPersistenceProvider for FileProvider {
    fn initialize(&mut self, context: &ProviderContext) -> Result<()> {
        if let Some(unknown) = context.properties.keys().find(|name| !PROPERTIES.contains(&name.as_str())) {
            let known = crate::error::listing(PROPERTIES.iter());
            return Err(Error::Persistence(format!("the flow provider has no property {unknown:?}{known}")));
        }
        let absolute = |text: &str| std::path::absolute(text);
        let in_directory = context.directory.as_ref().map(|directory| directory.join(FILE_NAME));
        let Some(path) = setting(context, "file", absolute)?.or(in_directory) else { return Ok(()) };
        let limits = Limits::or_default(
            setting(context, "archive.max.time", parse_duration)?,
            setting(context, "archive.max.storage", parse_size)?,
            setting(context, "archive.max.count", str::parse)?,
        );
        let directory = setting(context, "archive.dir", absolute)?;
        let directory = directory.unwrap_or_else(|| path.with_file_name(ARCHIVE_DIRECTORY));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_enabled = setting(context, "archive.enabled", |text| text.to_lowercase().parse())?;
        self.archive = is_enabled.unwrap_or(true).then(|| Archive::new(directory, &name, limits));
        self.path = Some(path);
        Ok(())
    }

    fn kind(&self) -> Result<String> {
        Ok("file".into())
    }

    fn load_flow(&self) -> Result<Option<VersionedDataflow>> {
        let flow = self.path.as_deref().map_or(Ok(None), read).map_err(|error| {
            Error::Persistence(format!(
                "{error}. It was left as it is. Restore it, or remove it to go back to the flow that last ran"
            ))
        })?;
        self.is_nifis.store(flow.as_ref().is_some_and(is_nifis), Ordering::Relaxed);
        Ok(flow)
    }

    fn save_flow(&self, context: &SaveContext<'_>) -> Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let (bytes, original) = (encode(context)?, path.with_added_extension("nifi"));
        // NiFi cannot open what takes its place, and the archive expires.
        if self.is_nifis.load(Ordering::Relaxed) && !original.exists() {
            write(&original, &fs::read(path).map_err(failure(path, "read"))?)?;
        }
        self.archive.iter().try_for_each(|archive| archive.add(&bytes))?;
        write(path, &bytes)
    }

    fn list_archives(&self) -> Result<Option<Vec<ArchivedFlow>>> {
        self.archive.as_ref().map(Archive::list).transpose()
    }

    fn load_archive(&self, id: &str) -> Result<Option<VersionedDataflow>> {
        self.archive.as_ref().map_or(Ok(None), |archive| archive.load(id))
    }
}

fn setting<T, E: std::fmt::Display>(
    context: &ProviderContext,
    name: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>> {
    let parsed = context.properties.get(name).map(|text| parse(text)).transpose();
    parsed.map_err(|error| Error::Persistence(format!("the flow provider's property {name}: {error}")))
}

pub(super) fn failure(path: &Path, verb: &str) -> impl Fn(io::Error) -> Error {
    move |error| Error::Persistence(format!("{} cannot be {verb}: {error}", path.display()))
}

/// The description goes in the gzip header, which leaves the JSON as NiFi has it.
pub(super) fn encode(context: &SaveContext<'_>) -> Result<Vec<u8>> {
    let comment: String = context.description.chars().filter(|c| *c != '\0').take(1000).collect();
    let mut encoder = GzBuilder::new().comment(comment).write(Vec::new(), Compression::fast());
    encoder.write_all(&serde_json::to_vec(context.flow).map_err(io::Error::from)?)?;
    Ok(encoder.finish()?)
}

pub(super) fn read(path: &Path) -> Result<Option<VersionedDataflow>> {
    let decode = |file| {
        let mut json = Vec::new();
        if MultiGzDecoder::new(file).take(LARGEST_FLOW_BYTES).read_to_end(&mut json)? as u64
            == LARGEST_FLOW_BYTES
        {
            return Err(io::Error::other(format!("it holds more than {}", format_size(LARGEST_FLOW_BYTES))));
        }
        Ok(serde_json::from_slice(&json)?)
    };
    match File::open(path).and_then(decode) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some).map_err(failure(path, "read")),
    }
}

/// After a crash the file is wholly old or wholly new.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || {
        let (directory, unfinished) = (path.parent().unwrap_or(path), path.with_added_extension("new"));
        create_directories(directory)?;
        let mut file = File::create(&unfinished)?;
        file.write_all(bytes)?;
        file.sync_data()?;
        fs::rename(&unfinished, path)?;
        sync_directory(directory)
    };
    replace().map_err(failure(path, "written"))
}
