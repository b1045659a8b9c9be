use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the disk is full ({0}). Nothing was lost, and work resumes once there is room")]
    Full(String),
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("the content is no longer stored: its FlowFile has left the flow, or its file was removed")]
    ContentGone,
    #[error(
        "the store has stopped, because a write could not be made durable ({0}). The outcome of the latest \
         commits is unknown until it is opened again"
    )]
    Failed(String),
    #[error(
        "the store has format version {found}, and this release reads up to {supported}. It was not touched"
    )]
    NewerFormat { found: u32, supported: u32 },
    #[error("{directory} is in use by {holder}. Close that engine first, or wait for it with lock_timeout")]
    Locked { directory: String, holder: String },
    #[error("the engine is closed")]
    Closed,
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        error.downcast().unwrap_or_else(|error| match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::Full(error.to_string()),
            _ => Self::Io(error),
        })
    }
}

/// Lets an error pass through `Read` and `Write` and come out as it went in.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// Remembers the first failed sync. The kernel may have discarded the pages, and a second attempt could
/// then succeed without having written them, so nothing is accepted after it.
#[derive(Default)]
pub(crate) struct Fuse(OnceLock<String>);

impl Fuse {
    pub fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |cause| Err(Error::Failed(cause.clone())))
    }

    pub fn guard(&self, outcome: io::Result<()>) -> Result<()> {
        if let Err(cause) = outcome {
            let cause = self.0.get_or_init(|| cause.to_string());
            log::error!("the store has stopped: {cause}");
        }
        self.check()
    }

    /// A panic may leave the store half changed, so it counts as such a failure.
    pub fn without_panic<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            Err(self.guard(Err(io::Error::other("the store panicked"))).expect_err("it has just blown"))
        })
    }
}
