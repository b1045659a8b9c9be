//! What a transaction does to one FlowFile.

use std::sync::Arc;

use headrace_model::{FlowFile, FlowFileId, Name};
use smallvec::SmallVec;

use crate::Rank;

/// Stands for an entry that a transaction has taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub(crate) lease: u32,
    pub(crate) index: u32,
}

#[derive(Clone, Debug, Default)]
pub enum Origin {
    /// It was in no queue: it is new, or only the subject of an event.
    #[default]
    New,
    Taken(Ticket),
    /// It was read from this queue as this FlowFile, without being taken.
    Seen(Box<(Name, FlowFile)>),
}

#[derive(Clone, Debug)]
pub struct Destination {
    pub queue: Name,
    pub rank: Rank,
    /// Its place among equals, or [`LAST`].
    pub(crate) sequence: u64,
}

/// In place of an `Option`, which would make a change too large to be moved without a call.
pub(crate) const LAST: u64 = u64::MAX;

impl Destination {
    #[inline]
    pub fn new(queue: Name, rank: Rank) -> Self {
        Self { queue, rank, sequence: LAST }
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub origin: Origin,
    pub flowfile: FlowFile,
    /// Without one, the FlowFile leaves the flow.
    pub destination: Option<Destination>,
    pub events: SmallVec<Event, 2>,
}

impl Change {
    #[inline]
    pub fn of(origin: Origin, flowfile: FlowFile) -> Self {
        Self { origin, flowfile, destination: None, events: SmallVec::new() }
    }

    #[inline]
    pub fn to(mut self, destination: Destination) -> Self {
        self.destination = Some(destination);
        self
    }

    #[inline]
    pub fn noting(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }
}

macro_rules! event_kinds {
    ($($kind:ident = $name:literal),* $(,)?) => {
        /// Stored by position: add new kinds at the end.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum EventKind { $($kind),* }

        impl EventKind {
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name),* }
            }
        }
    };
}

event_kinds! {
    Create = "CREATE", Receive = "RECEIVE", Fetch = "FETCH", Send = "SEND", Drop = "DROP", Expire = "EXPIRE",
    Fork = "FORK", Join = "JOIN", Clone = "CLONE", ContentModified = "CONTENT_MODIFIED",
    AttributesModified = "ATTRIBUTES_MODIFIED", Route = "ROUTE", Replay = "REPLAY", Relocated = "RELOCATED",
    RemoteInvocation = "REMOTE_INVOCATION",
}

/// A provenance event about the FlowFile of the change that carries it. Clones share their details.
#[derive(Clone, Debug)]
pub struct Event {
    pub kind: EventKind,
    pub(crate) particulars: Option<Arc<Particulars>>,
}

#[derive(Debug)]
pub(crate) struct Particulars {
    pub details: String,
    pub related: Vec<FlowFileId>,
}

impl From<EventKind> for Event {
    #[inline]
    fn from(kind: EventKind) -> Self {
        Self { kind, particulars: None }
    }
}

impl Event {
    pub fn new(kind: EventKind, details: impl Into<String>) -> Self {
        Self::relating(kind, details, Vec::new())
    }

    /// `related` are the parents for a join or a replay, and the children for a fork or a clone.
    pub fn relating(kind: EventKind, details: impl Into<String>, related: Vec<FlowFileId>) -> Self {
        Self { kind, particulars: Some(Arc::new(Particulars { details: details.into(), related })) }
    }

    #[inline]
    pub fn details(&self) -> &str {
        self.particulars.as_ref().map_or("", |particulars| &particulars.details)
    }

    #[inline]
    pub fn related(&self) -> &[FlowFileId] {
        self.particulars.as_ref().map_or(&[], |particulars| &particulars.related)
    }
}
