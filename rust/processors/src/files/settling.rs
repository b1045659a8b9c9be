//! Which of the files that were found are wanted and finished, and when to look again.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use headrace_engine::{DataSize, Session};
use parking_lot::Mutex;

use super::listing::Found;
use super::writers::Writers;

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// An idle processor spends at most one part in this many of its time on listing.
const LISTING_SHARE: u32 = 50;
/// A program that holds a file open is taken to have finished it after this long without a change.
const WRITER_PAUSE: Duration = Duration::from_secs(60);

/// Which files are wanted, by age and size.
pub struct Bounds {
    pub minimum_age: Duration,
    pub maximum_age: Option<Duration>,
    pub minimum_size: DataSize,
    pub maximum_size: Option<DataSize>,
}

impl Bounds {
    /// How long a file has yet to settle, if it is wanted at all.
    fn wait_for(&self, file: &Found) -> Option<Duration> {
        let (age, size) = (file.version.age(), DataSize(file.version.size));
        let is_wanted = size >= self.minimum_size
            && self.maximum_size.is_none_or(|limit| size <= limit)
            && self.maximum_age.is_none_or(|limit| age <= limit);
        is_wanted.then(|| self.minimum_age.saturating_sub(age))
    }
}

pub struct Settling {
    bounds: Bounds,
    root: PathBuf,
    deletes: bool,
    /// The files that the last listing left to their writers, so that each is logged once.
    unfinished: Mutex<HashSet<PathBuf>>,
}

impl Settling {
    pub fn new(bounds: Bounds, root: PathBuf, deletes: bool) -> Self {
        Self { bounds, root, deletes, unfinished: Mutex::default() }
    }

    /// The files that have settled, and how soon another will.
    pub fn settled(&self, files: Vec<Found>, session: &Session) -> (Vec<Found>, Option<Duration>) {
        let (mut settled, mut settles_in) = (Vec::new(), None::<Duration>);
        let (writers, mut unfinished) = (Writers::default(), self.unfinished.lock());
        let known = std::mem::take(&mut *unfinished);
        for file in files {
            match self.bounds.wait_for(&file) {
                None => {}
                Some(Duration::ZERO) if self.is_unfinished(&file, &writers) => {
                    if !known.contains(&file.path) {
                        let (name, path) = (session.name(), file.path.display());
                        log::info!("{name:?} leaves {path} for later, since it is open for writing");
                    }
                    unfinished.insert(file.path);
                }
                Some(Duration::ZERO) => settled.push(file),
                Some(wait) => settles_in = Some(settles_in.map_or(wait, |other| other.min(wait))),
            }
        }
        (settled, settles_in)
    }

    /// A writer may only be pausing. What it then wrote to a deleted file would be lost, and a file that is kept
    /// would be read twice. But whoever names one file, asks for no wait or is its writer wants it as it is.
    fn is_unfinished(&self, file: &Found, writers: &Writers) -> bool {
        if self.deletes {
            return writers.have_open(&file.path);
        }
        let waits = !self.bounds.minimum_age.is_zero() && file.path != self.root;
        waits && file.version.age() < WRITER_PAUSE && writers.others_have_open(&file.path)
    }

    pub fn details(&self) -> Option<(String, String)> {
        let count = self.unfinished.lock().len();
        (count > 0).then(|| ("open_for_writing".into(), count.to_string()))
    }
}

/// Tells the session when to list again, after a listing that `began` then.
pub fn rest_after(began: Instant, settles_in: Option<Duration>, at_least: Duration, session: &mut Session) {
    match settles_in {
        Some(wait) => session.expect_more(wait.min(SHORTEST_PAUSE).max(began.elapsed())),
        None => session.pause((began.elapsed() * LISTING_SHARE).max(at_least).max(SHORTEST_PAUSE)),
    }
}
