//! Writes each FlowFile exactly once, whenever the process dies.
//!
//! A batch is written to hidden files, which are synced. The state then records the intent to rename them.
//! After a crash, an intent whose hidden file is gone has been carried out, even if the output has since
//! been taken away.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use headrace_engine::store::{Event, EventKind};
use headrace_engine::{Error, Expression, Item, Processor, Result, Session, choices, processor};

use super::error_at;
use super::placement::{Directory, Unsynced, materialize, rename_to_new};
use super::stamp::Stamp;

choices! {
    enum Conflict { Replace = "replace", Ignore = "ignore", Fail = "fail" }
}

processor! {
    /// Writes each FlowFile to a file named by its `filename` attribute. Readers never see a partial file.
    #[component("org.apache.nifi.processors.standard.PutFile", input = Input::Required, external_effects = true, serial = true)]
    pub struct PutFile {
        /// The directory to write to. What attributes add to it cannot lead out of its fixed part.
        #[property("Directory", positional)]
        directory: Expression,

        /// What to do if the file exists.
        #[property("Conflict Resolution Strategy", default = "fail")]
        conflict_resolution_strategy: Conflict,

        /// Whether to make the directory if it is missing.
        #[property("Create Missing Directories", default = "true")]
        create_missing_directories: bool,

        /// The file's modification time, as in `2026-01-31T12:00:00+0000`.
        #[property("Last Modified Time")]
        last_modified_time: Option<Expression>,

        /// The file's permissions, as in `rw-r-----` or `640`.
        #[property("Permissions")]
        permissions: Option<Expression>,
    }

    relationships {
        /// FlowFiles that were written, or ignored because the file exists.
        SUCCESS = "success" (ends_by_default),
        /// FlowFiles whose file exists, or whose path is not allowed, with the cause in `error.message`.
        FAILURE = "failure",
    }

    lacks {
        "Maximum File Count",
        "Owner",
        "Group",
    }

    prepare = Writer::of;
}

struct Writer {
    directory: Directory,
    conflict: Conflict,
    creates_directories: bool,
    stamp: Stamp,
}

/// A FlowFile that has, or had, a complete hidden file.
struct Intent {
    hidden: PathBuf,
    target: PathBuf,
    is_shared: bool,
}

impl Writer {
    fn of(settings: PutFile) -> Result<Self, String> {
        let (conflict, creates_directories) =
            (settings.conflict_resolution_strategy, settings.create_missing_directories);
        let stamp = Stamp::new(settings.last_modified_time, settings.permissions)?;
        Ok(Self { directory: Directory::new(settings.directory)?, conflict, creates_directories, stamp })
    }

    fn prepare(&self, item: &Item, unsynced: &mut Unsynced, session: &mut Session) -> Result<Intent> {
        let uuid = item.uuid();
        let intent = |target: PathBuf| Intent {
            hidden: target.with_file_name(format!(".{uuid}.headrace")),
            target,
            is_shared: false,
        };
        if let Some(target) = session.state(&uuid) {
            return Ok(intent(target.into()));
        }
        let Intent { hidden, target, .. } = intent(self.directory.target(item)?);
        let recorded = target
            .to_str()
            .ok_or_else(|| Error::Processing(format!("{} is not valid UTF-8", target.display())))?;
        let directory = hidden.parent().unwrap_or(&hidden);
        if self.creates_directories {
            unsynced.create_directories(directory)?;
        }
        // A link would share its time and permissions with the store's own file.
        let may_share = session.is_terminated(SUCCESS) && self.stamp.is_empty();
        let is_shared = materialize(item, &hidden, may_share, session)
            .and_then(|is_shared| self.stamp.apply(item, &hidden).map(|()| is_shared))
            .inspect_err(|_| {
                let _ = fs::remove_file(&hidden);
            })?;
        unsynced.add_file(&hidden);
        session.set_state(&uuid, Some(recorded.into()));
        Ok(Intent { hidden, target, is_shared })
    }

    /// Returns whether the FlowFile's content is now the target's.
    fn publish(&self, Intent { hidden, target, .. }: &Intent) -> Result<bool> {
        let renamed = if self.conflict == Conflict::Replace {
            fs::rename(hidden, target)
        } else {
            rename_to_new(hidden, target)
        };
        match renamed {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && self.conflict == Conflict::Ignore => {
                Ok(false)
            }
            other => other.map(|()| true).map_err(error_at(target)),
        }
    }
}

impl Processor for Writer {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        let (mut unsynced, mut batch) = (Unsynced::default(), Vec::new());
        for item in session.get_sized(1000, 64 << 20)? {
            let is_resumed = session.state(&item.uuid()).is_some();
            match self.prepare(&item, &mut unsynced, session) {
                Ok(intent) => batch.push((item, intent, is_resumed)),
                Err(error) => session.fail(item, error, FAILURE)?,
            }
        }
        if batch.is_empty() {
            return Ok(());
        }
        unsynced.sync()?;
        session.commit_state_now()?;

        for (mut item, intent, is_resumed) in batch {
            let was_done = is_resumed && !intent.hidden.try_exists().map_err(error_at(&intent.hidden))?;
            let published = if was_done { Ok(true) } else { self.publish(&intent) };
            session.set_state(&item.uuid(), None);
            if matches!(published, Ok(true)) {
                intent
                    .target
                    .parent()
                    .filter(|directory| !was_done || directory.is_dir())
                    .into_iter()
                    .for_each(|directory| unsynced.add(directory));
                item.note(Event::new(EventKind::Send, format!("file://{}", intent.target.display())));
                if intent.is_shared {
                    let (contents, content) = (session.contents().clone(), item.content.clone());
                    session.on_durable(move || Ok(contents.give_away(&content)?));
                }
            } else {
                // Only once the intent is withdrawn, or a crash would make it look carried out.
                session.on_durable(move || fs::remove_file(&intent.hidden).map_err(error_at(&intent.hidden)));
            }
            match published {
                Ok(_) => session.transfer(item, SUCCESS)?,
                Err(error) => session.fail(item, error, FAILURE)?,
            }
        }
        unsynced.sync()
    }
}
