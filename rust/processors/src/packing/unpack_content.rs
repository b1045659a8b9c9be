use std::collections::HashMap;
use std::io::{self, BufRead, ErrorKind, Read};

use headrace_engine::expression::java_regex::Regex;
use headrace_engine::model::{Content, FlowFile, Patch};
use headrace_engine::{DataSize, Error, Item, Processor, Result, Session, choices, processor};
use jiff::tz::TimeZone;
use zip::ZipArchive;

use super::{Expansion, OCTET_STREAM, enclosed, flowfile_stream};
use crate::common::streams::Source;
use crate::files::{permissions_text, time_text};

const TAR_BLOCK_BYTES: u64 = 512;

choices! {
    enum Format {
        ByMimeType = "use mime.type attribute",
        Tar = "tar",
        Zip = "zip",
        FlowFileStream = "flowfile-stream-v3",
    }
}

processor! {
    /// Makes a FlowFile of each file in an archive: all of them, or none.
    ///
    /// Sets `filename`, `path`, `file.size`, `file.permissions` and `file.lastModifiedTime`, and the `fragment.*`
    /// attributes with which MergeContent can pack them again. A FlowFile stream restores its own attributes.
    /// A hard link gives a copy of its file, which the filter must take too. Symbolic links,
    /// folders and devices are passed over.
    #[component("org.apache.nifi.processors.standard.UnpackContent", input = Input::Required)]
    pub struct UnpackContent {
        /// The format. Going by `mime.type`, a FlowFile that is no archive goes to success unchanged.
        #[property("Packaging Format", default = "use mime.type attribute", positional)]
        packaging_format: Format,

        /// A regular expression that must be found in the name of a zip or tar entry.
        #[property("File Filter", default = ".*")]
        file_filter: Regex,

        /// An archive whose files add up to more than this goes to failure.
        #[property("Maximum Expanded Size", default = "4 GB", extension)]
        maximum_expanded_size: DataSize,

        /// An archive with more files than this goes to failure.
        #[property("Maximum Number of Entries", default = "100000", extension)]
        maximum_number_of_entries: u64,
    }

    relationships {
        /// The files.
        SUCCESS = "success",
        /// The archive, once it has been unpacked.
        ORIGINAL = "original" (ends_by_default),
        /// An archive that is damaged, too large, without files, or has a name with `..` in it.
        FAILURE = "failure",
    }

    lacks {
        "Password",
        "Filename Character Set" = "UTF-8",
        "Allow Stored Entries With Data Descriptor" = "*",
        "allow-stored-entries-wdd" = "*",
    }
}

/// One archive being read. No FlowFile is made until all of it has been.
struct Unpacking<'a> {
    settings: &'a UnpackContent,
    session: &'a Session,
    expansion: Expansion,
    files: Vec<(Patch, Content)>,
}

impl Unpacking<'_> {
    fn add(&mut self, attributes: Patch, size: u64, from: &mut dyn Read) -> io::Result<()> {
        let most = self.settings.maximum_number_of_entries;
        if self.files.len() as u64 == most {
            return Err(io::Error::other(format!(
                "it has more files than the maximum_number_of_entries of {most}"
            )));
        }
        let content = self.expansion.store(from, self.session)?;
        if content.size() != size {
            return Err(io::Error::new(
                ErrorKind::UnexpectedEof,
                "an entry is not of the size that it states",
            ));
        }
        self.files.push((attributes, content));
        Ok(())
    }

    /// The attributes of a zip or tar entry, unless the filter leaves it out.
    fn describe(
        &self,
        name: &str,
        size: u64,
        mode: Option<u32>,
        seconds: Option<i64>,
    ) -> io::Result<Option<Patch>> {
        if !self.settings.file_filter.is_found(name).map_err(io::Error::other)? {
            return Ok(None);
        }
        let (name, mut patch) = (enclosed(name)?, Patch::default());
        let (folder, filename) = name.rsplit_once('/').unwrap_or((".", &name));
        let modified = seconds.map(|seconds| time_text(i128::from(seconds) * 1_000_000_000));
        patch
            .set("filename", filename)
            .set("path", &format!("{folder}/"))
            .set("mime.type", OCTET_STREAM)
            .set("file.size", &size.to_string())
            .put("file.permissions", mode.map(permissions_text).as_deref())
            .put("file.lastModifiedTime", modified.as_deref())
            .put("file.creationTime", modified.as_deref());
        Ok(Some(patch))
    }

    fn read_tar(&mut self, source: &mut Source) -> io::Result<()> {
        let (total_bytes, mut end) = (source.unread_bytes(), 0);
        // The files that a hard link may name, with their content unless the filter left it out.
        let mut earlier = HashMap::<String, Option<Content>>::new();
        for entry in tar::Archive::new(source).entries()? {
            let mut entry = entry?;
            let (header, size) = (entry.header(), entry.size());
            let stored = if header.entry_type().is_gnu_sparse() { header.entry_size()? } else { size };
            end = entry.raw_file_position().saturating_add(stored);
            let (kind, name) =
                (header.entry_type(), String::from_utf8_lossy(&entry.path_bytes()).into_owned());
            let seconds = header.mtime().ok().and_then(|seconds| seconds.try_into().ok());
            let target = entry.link_name_bytes().filter(|_| kind.is_hard_link());
            let linked = target.and_then(|target| earlier.get(&*String::from_utf8_lossy(&target)).cloned());
            let is_file =
                (kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse()) && !name.ends_with('/');
            if !is_file && linked.is_none() {
                continue;
            }
            let size = linked.as_ref().and_then(Option::as_ref).map_or(size, Content::size);
            let Some(mut patch) = self.describe(&name, size, header.mode().ok(), seconds)? else {
                earlier.insert(name, linked.flatten());
                continue;
            };
            patch.put("file.owner", header.username().ok().flatten());
            patch.put("file.group", header.groupname().ok().flatten());
            match linked {
                None => self.add(patch, size, &mut entry)?,
                Some(Some(content)) => self.add(patch, size, &mut self.session.reader(&content))?,
                Some(None) => {
                    return Err(io::Error::other(format!(
                        "{name:?} is a link to a file that file_filter leaves out"
                    )));
                }
            }
            earlier.insert(name, self.files.last().map(|file| file.1.clone()));
        }
        // An empty block follows the last file.
        if total_bytes.saturating_sub(end) < TAR_BLOCK_BYTES {
            return Err(io::Error::other("it is cut short, or is no tar archive"));
        }
        Ok(())
    }

    fn read_zip(&mut self, source: &mut Source) -> io::Result<()> {
        let mut archive = ZipArchive::new(source)?;
        if archive.has_duplicate_names() {
            return Err(io::Error::other("two of its entries have the same name"));
        }
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            let (size, seconds) = (entry.size(), entry.last_modified().and_then(seconds_of));
            if entry.is_file()
                && let Some(mut patch) = self.describe(&entry.name()?, size, entry.unix_mode(), seconds)?
            {
                patch.set("file.encryptionMethod", "NONE");
                self.add(patch, size, &mut entry)?;
            }
        }
        Ok(())
    }

    fn read_stream(&mut self, source: &mut Source) -> io::Result<()> {
        while !source.fill_buf()?.is_empty() {
            let mut patch = Patch::default();
            let size = flowfile_stream::read_header(source, &mut patch)?;
            self.add(patch, size, &mut source.by_ref().take(size))?;
        }
        Ok(())
    }
}

/// A zip file's times are local.
fn seconds_of(time: zip::DateTime) -> Option<i64> {
    let [month, day, hour, minute, second] =
        [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|part| part as i8);
    let local = jiff::civil::DateTime::new(time.year() as i16, month, day, hour, minute, second, 0).ok()?;
    Some(TimeZone::system().to_timestamp(local).ok()?.as_second())
}

impl UnpackContent {
    fn format_of(&self, flowfile: &FlowFile) -> Result<Option<Format>> {
        if self.packaging_format != Format::ByMimeType {
            return Ok(Some(self.packaging_format));
        }
        match flowfile.attribute("mime.type").as_deref() {
            None => Err(Error::processing("it has no mime.type attribute, and packaging_format is not set")),
            Some("application/tar" | "application/x-tar") => Ok(Some(Format::Tar)),
            Some("application/zip") => Ok(Some(Format::Zip)),
            Some("application/flowfile-v3") => Ok(Some(Format::FlowFileStream)),
            Some(older @ ("application/flowfile-v1" | "application/flowfile-v2")) => {
                Err(Error::Processing(format!("the format {older} is not supported")))
            }
            Some(_) => Ok(None),
        }
    }

    fn read(&self, content: &Content, format: Format, session: &Session) -> Result<Vec<(Patch, Content)>> {
        let expansion = Expansion::up_to(self.maximum_expanded_size);
        let mut unpacking = Unpacking { settings: self, session, expansion, files: Vec::new() };
        let mut source = Source::new(content, session);
        let outcome = match format {
            Format::Tar => unpacking.read_tar(&mut source),
            Format::Zip => unpacking.read_zip(&mut source),
            _ => unpacking.read_stream(&mut source),
        };
        source.judge(outcome)?;
        if unpacking.files.is_empty() {
            return Err(Error::processing("it has no files, or none that file_filter matches"));
        }
        Ok(unpacking.files)
    }

    fn unpack(&self, mut archive: Item, format: Format, session: &mut Session) -> Result<()> {
        let files = match self.read(&archive.content, format, session) {
            Ok(files) => files,
            Err(error) => return session.fail(archive, error, FAILURE),
        };
        let mut whole = Patch::default();
        whole.set("fragment.count", &files.len().to_string());
        whole.put(
            "fragment.identifier",
            (format != Format::FlowFileStream).then_some(&*uuid::Uuid::new_v4().to_string()),
        );
        let name = archive.attribute("filename").unwrap_or_default().into_owned();
        let stem =
            [".tar", ".zip"].iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(&name);
        for (index, (mut attributes, content)) in (1u64..).zip(files) {
            let mut child = session.create(&[&archive]);
            if format != Format::FlowFileStream {
                attributes.set("fragment.index", &index.to_string()).set("segment.original.filename", stem);
                child.update(&mut whole);
            }
            child.update(&mut attributes);
            child.content = content;
            session.transfer(child, SUCCESS)?;
        }
        archive.update(&mut whole);
        session.transfer(archive, ORIGINAL)
    }
}

impl Processor for UnpackContent {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        for item in session.get_sized(100, 1 << 20)? {
            match self.format_of(&item) {
                Ok(Some(format)) => self.unpack(item, format, session)?,
                Ok(None) => session.transfer(item, SUCCESS)?,
                Err(error) => session.fail(item, error, FAILURE)?,
            }
        }
        Ok(())
    }
}
