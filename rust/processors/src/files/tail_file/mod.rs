//! Follows growing files through rotation.
//!
//! Every file that is tailed, or was rolled from one that is, has a [`Cursor`] under its identity. So a
//! renamed file keeps its place, and a rolled file without a cursor is one that came and went unseen.

mod cursor;
mod logs;

use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use headrace_engine::expression::java_regex::Regex;
use headrace_engine::model::Patch;
use headrace_engine::store::{Event, EventKind};
use headrace_engine::{Error, Processor, Result, Session, choices, processor};
use parking_lot::Mutex;

use self::cursor::{Cursor, Cursors, is_utf16, last_line_end, parts_of};
use self::logs::{Handles, Log, Role, copied_from};
use super::listing::is_out_of_sight;
use super::settling::rest_after;
use crate::common::streams::store_all;

/// A FlowFile ends with the last line that fits in this much, unless none does.
const BATCH_BYTES: u64 = 8 << 20;
/// The entry of the state that says that the initial position has been taken.
const STARTED: &str = "started";

choices! {
    enum Mode { Single = "Single file", Multiple = "Multiple files" }
}

choices! {
    enum Start { Time = "Beginning of Time", File = "Beginning of File", Now = "Current Time" }
}

processor! {
    /// Reads the lines that are added to a file, each once, through restarts, renaming and truncation.
    ///
    /// An unfinished last line is held until it is complete. Sets `filename`, `mime.type` and
    /// `tailfile.original.path`. A file in UTF-16 is an error, and one that is replaced is read from its start.
    ///
    /// The newest 128 files are held open, so each is read to its end even if it is deleted or moved to another folder.
    /// After a closing or a change of its settings, a rolled file is found only in the folder where it was.
    #[component("org.apache.nifi.processors.standard.TailFile", input = Input::Forbidden, serial = true)]
    pub struct TailFile {
        /// The file, which need not exist yet. For several, a regular expression for their paths below the base.
        #[property("File to Tail", positional)]
        file_to_tail: String,

        /// Whether it follows one file or several.
        #[property("tail-mode", default = "Single file")]
        tailing_mode: Mode,

        /// Where several files are looked for.
        #[property("tail-base-directory")]
        base_directory: Option<PathBuf>,

        /// Whether several files are looked for in subdirectories too.
        #[property("tailfile-recursive-lookup", default = "false")]
        recursive_lookup: bool,

        /// Of several files, one that was last written longer ago than this is not begun.
        #[property("tailfile-maximum-age", nifi_default = "24 hours")]
        maximum_age: Option<Duration>,

        /// The names of rolled files, with `*`, `?`, and `${filename}` for the file's name without its extension.
        /// One renaming is followed without it. It is needed for rotation by copying, and for several
        /// rotations while the processor is stopped.
        #[property("Rolling Filename Pattern")]
        rolling_filename_pattern: Option<String>,

        /// How long a rolled file must lie unchanged before it counts as finished, last line and all.
        #[property("Post-Rollover Tail Period", default = "1 min", nifi_default = "0 sec")]
        post_rollover_tail_period: Duration,

        /// Where to begin the first time: with the rolled files, with the file, or at its end.
        #[property("Initial Start Position", default = "Beginning of File")]
        initial_start_position: Start,
    }

    relationships {
        /// The new lines, in order.
        SUCCESS = "success",
    }

    lacks {
        "File Location" = "Local",
        "Line Start Pattern",
        "reread-on-nul" = "false",
        "tailfile-lookup-frequency" = "*",
        "pre-allocated-buffer-size" = "*",
        "Max Buffer Size" = "*",
    }

    prepare = Tailer::of;
}

enum Target {
    One(PathBuf),
    Matching { base: PathBuf, paths: Box<Regex>, any_name: Box<Regex> },
}

struct Tailer {
    settings: TailFile,
    target: Target,
    handles: Mutex<Handles>,
}

impl Tailer {
    fn of(settings: TailFile) -> Result<Self, String> {
        let regex = |text| Regex::compile(text).map_err(|error| format!("file_to_tail: {error}"));
        let target = match (settings.tailing_mode, settings.base_directory.clone()) {
            (Mode::Single, None) => {
                Target::One(std::path::absolute(&settings.file_to_tail).map_err(|error| error.to_string())?)
            }
            (Mode::Multiple, Some(base)) => Target::Matching {
                base,
                paths: regex(&settings.file_to_tail)?.into(),
                any_name: regex(".*")?.into(),
            },
            _ => return Err("base_directory and the tailing_mode \"Multiple files\" need each other".into()),
        };
        if settings.rolling_filename_pattern.as_ref().is_some_and(|pattern| pattern.contains('/')) {
            return Err("rolling_filename_pattern names files in the tailed file's own directory".into());
        }
        Ok(Self { settings, target, handles: Mutex::default() })
    }

    /// Gives each log its cursor: its own, that of the truncated file which it is a copy of, or a new one.
    fn place(&self, logs: &[Log], known: &Cursors, is_first: bool) -> io::Result<Cursors> {
        let (mut cursors, mut orphans) = (Cursors::new(), Vec::new());
        for log in logs {
            match known.get(&log.identity) {
                Some(cursor) if cursor.fits(&log.open()?)? => {
                    drop(cursors.insert(log.identity.clone(), cursor.clone()))
                }
                truncated => orphans.extend(truncated),
            }
        }
        for log in logs {
            if cursors.contains_key(&log.identity) {
                continue;
            }
            let (file, size) = (log.open()?, log.version.size);
            let offset = match (self.settings.initial_start_position, log.role) {
                (Start::Now, Role::Live) if is_first => last_line_end(&file, 0, size)?.unwrap_or(0),
                (Start::Now | Start::File, Role::Rolled) if is_first => size,
                _ => {
                    let copied = orphans.iter().position(|orphan| orphan.fits(&file).unwrap_or(false));
                    copied.map_or(0, |position| orphans.remove(position).offset)
                }
            };
            let mut cursor = Cursor::at(log.origin.clone(), &file, offset)?;
            cursor.linked_folder = log.linked_folder();
            cursors.insert(log.identity.clone(), cursor);
        }
        Ok(cursors)
    }

    fn is_finished(&self, log: &Log, session: &Session) -> bool {
        let quiet_ms = session.wall_ms().saturating_sub((log.version.changed_ns / 1_000_000) as u64);
        log.role != Role::Live && Duration::from_millis(quiet_ms) >= self.settings.post_rollover_tail_period
    }

    /// Hands over the next lines, and says whether there were any.
    fn read(&self, log: &Log, cursor: &mut Cursor, session: &mut Session) -> io::Result<bool> {
        let (start, size) = (cursor.offset, log.version.size);
        if start >= size {
            return Ok(false);
        }
        let (mut file, mut end, mut scanned) = (log.open()?, None, start);
        if is_utf16(&file) {
            let path = log.path.display();
            session.report(&Error::Processing(format!(
                "{path} is in UTF-16, which cannot be followed by lines"
            )));
            return Ok(false);
        }
        while end.is_none() && scanned < size {
            end = last_line_end(&file, scanned, size.min(scanned + BATCH_BYTES))?;
            scanned += BATCH_BYTES;
        }
        let Some(end) = end.or(self.is_finished(log, session).then_some(size)) else { return Ok(false) };
        let next = cursor.moved_to(&file, end)?;
        file.seek(SeekFrom::Start(start))?;
        let content = store_all(&mut (&file).take(end - start), session)?;
        if content.size() != end - start || !cursor.fits(&file)? || !next.fits(&file)? {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let (stem, extension) = (log.origin.file_stem().unwrap_or_default(), log.origin.extension());
        let extension = extension.map_or(String::new(), |extension| format!(".{}", extension.display()));
        let mut item = session.create(&[]);
        item.content = content;
        item.update(&mut Patch::from_iter([
            ("filename", format!("{}.{start}-{end}{extension}", stem.display())),
            ("mime.type", "text/plain".into()),
            ("tailfile.original.path", log.origin.display().to_string()),
        ]));
        item.note(Event::new(EventKind::Receive, format!("file://{}", log.path.display())));
        session.transfer(item, SUCCESS)?;
        *cursor = next;
        Ok(true)
    }

    /// Reads on in each log. Returns whether any had something new.
    fn advance(&self, logs: &[Log], cursors: &mut Cursors, session: &mut Session) -> io::Result<bool> {
        let (mut read_from, mut copies, mut finished) = (Vec::new(), Vec::new(), Vec::new());
        // Before reading, so that a handle outlasts the commit of its last lines.
        self.hold(logs, |log| {
            self.is_finished(log, session) && cursors[&log.identity].offset >= log.version.size
        });
        for log in logs {
            let Some(cursor) = cursors.get_mut(&log.identity) else { continue };
            if let Some(source) = copied_from(log, logs)? {
                copies.push((log, source));
            } else if read_from.contains(&&log.origin) {
                // An older file is read to its end before the next one is begun.
                continue;
            } else if self.read(log, cursor, session)? {
                read_from.push(&log.origin);
            } else if log.role == Role::Stray && self.is_finished(log, session) {
                finished.push(&log.identity);
            }
        }
        for (copy, source) in copies {
            let offset =
                cursors[&source.identity].offset.min(copy.version.size).max(cursors[&copy.identity].offset);
            cursors.insert(copy.identity.clone(), Cursor::at(copy.origin.clone(), &copy.open()?, offset)?);
        }
        cursors.retain(|identity, _| !finished.contains(&identity));
        Ok(!read_from.is_empty())
    }

    /// Whether a file that is not there may come back, with nothing else in its place.
    fn may_return(&self, identity: &str, Cursor { origin, .. }: &Cursor) -> bool {
        let is_hidden = || parts_of(identity).is_some_and(|(_, born_ns)| is_out_of_sight(origin, born_ns));
        !origin.exists() && (matches!(self.target, Target::One(_)) || is_hidden())
    }
}

impl Processor for Tailer {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        let (began, is_first) = (Instant::now(), session.state(STARTED).is_none());
        let parse = |(key, text): (&str, &str)| Some((key.to_owned(), serde_json::from_str(text).ok()?));
        let known: Cursors = session.state_entries().filter_map(parse).collect();
        let mut cursors = None;
        let advanced = self.find_logs(&known)?.ok_or(ErrorKind::NotFound.into()).and_then(|logs| {
            self.advance(&logs, cursors.insert(self.place(&logs, &known, is_first)?), session)
        });
        match advanced {
            Ok(false) => rest_after(began, None, Duration::ZERO, session),
            Ok(true) => session.expect_more(Duration::ZERO),
            // A file was renamed or truncated meanwhile. What was read before that stands.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => {
                session.expect_more(Duration::from_millis(10));
            }
            Err(error) => return Err(error.into()),
        }
        let Some(cursors) = cursors else { return Ok(()) };
        let is_gone =
            |(key, cursor): &(&String, &Cursor)| !cursors.contains_key(*key) && !self.may_return(key, cursor);
        known.iter().filter(is_gone).for_each(|(key, _)| session.set_state(key, None));
        for (key, cursor) in cursors.iter().filter(|(key, cursor)| known.get(*key) != Some(cursor)) {
            session.set_state(key, Some(serde_json::to_string(cursor).map_err(Error::processing)?));
        }
        session.set_state(STARTED, Some("true".into()));
        Ok(())
    }
}
