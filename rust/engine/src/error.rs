use std::any::Any;
use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use headrace_model::Name;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the flow is not valid:{}", .0.iter().map(|problem| format!("\n- {problem}")).collect::<String>())]
    InvalidFlow(Vec<String>),
    #[error("{message}")]
    Evolution { message: String, cause: Option<Box<Error>> },
    /// `counts` has the FlowFiles that no rule claimed, by queue.
    #[error("{message}")]
    Stranded { message: String, counts: BTreeMap<Name, u64> },
    #[error("{name:?} could not start: {cause}")]
    Start { name: Name, cause: Box<Error> },
    /// Nothing more can move.
    #[error("{0}")]
    Stuck(String),
    #[error("{0}")]
    Timeout(String),
    #[error("{0}")]
    NotFound(String),
    /// A call that cannot work as it was made.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Persistence(String),
    /// A processor could not do its work.
    #[error("{0}")]
    Processing(String),
    /// The engine is in a hurry to stop. The session rolls back, and that is no failure.
    #[error("the work was cancelled")]
    Cancelled,
    #[error(transparent)]
    Store(#[from] headrace_store::Error),
    #[error("{}", .0.message)]
    Foreign(Box<Foreign>),
}

/// An error of the host language, which passes through the engine unchanged.
#[derive(Debug)]
pub struct Foreign {
    pub message: String,
    pub traceback: String,
    /// A request to stop, such as Ctrl-C, which must not be wrapped in another error.
    pub is_interrupt: bool,
    pub original: Box<dyn Any + Send + Sync>,
}

impl Error {
    pub fn processing(cause: impl ToString) -> Self {
        Self::Processing(cause.to_string())
    }

    /// Gives back an error of the engine that a callback passed through the store.
    pub fn from_store(error: headrace_store::Error) -> Self {
        match error {
            headrace_store::Error::Io(error) => {
                error.downcast().unwrap_or_else(|error| Self::Store(error.into()))
            }
            other => other.into(),
        }
    }

    pub fn traceback(&self) -> &str {
        match self {
            Self::Foreign(foreign) => &foreign.traceback,
            _ => "",
        }
    }

    /// Whether the engine or its disk is at fault, so that no FlowFile may be blamed.
    pub fn is_outage(&self) -> bool {
        use headrace_store::Error::{Closed, Failed, Full, Io};
        matches!(self, Self::Cancelled | Self::Store(Full(_) | Failed(_) | Closed | Io(_)))
    }

    pub(crate) fn evolution(message: String) -> Self {
        Self::Evolution { message, cause: None }
    }

    pub(crate) fn not_found<T: AsRef<str>>(what: &str, name: &str, known: impl Iterator<Item = T>) -> Self {
        Self::NotFound(format!("there is no {what} {name:?}{}", listing(known)))
    }
}

/// Ends a sentence about a missing name with the names that there are.
pub(crate) fn listing<T: AsRef<str>>(known: impl Iterator<Item = T>) -> String {
    const SHOWN: usize = 20;
    let mut names: Vec<String> = known.take(SHOWN + 1).map(|name| format!("{:?}", name.as_ref())).collect();
    if let Some(last) = names.get_mut(SHOWN) {
        *last = "and more".into();
    }
    if names.is_empty() { String::new() } else { format!(". There are: {}", names.join(", ")) }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::InvalidData => Self::processing(error),
            _ => Self::Store(error.into()),
        })
    }
}

/// Lets an error pass through `Read` and `Write` and come out as it went in.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<headrace_expression::EvaluationError> for Error {
    fn from(error: headrace_expression::EvaluationError) -> Self {
        Self::processing(error)
    }
}

/// A bug must come out as an error, and not take a worker or the host process with it.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Err(Error::Processing(format!("it panicked: {}", message.unwrap_or("no message"))))
    })
}
