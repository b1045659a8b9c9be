//! Durable queues, component state and provenance, kept in one journal.
//!
//! A [`Transaction`] takes FlowFiles from queues, puts FlowFiles on queues and changes state. It commits
//! as one journal record, which is also its provenance. A checkpoint moves all that is queued into blocks
//! on disk, which is how queues spill, and then frees whatever nothing refers to.
//! `docs/storage-format.md` describes the bytes.

mod block;
mod bytes;
mod change;
mod change_codec;
mod checkpoint;
mod content;
pub mod disk;
mod entry_codec;
mod error;
mod history;
mod housekeeping;
mod journal;
mod leases;
mod ledger;
mod manifest;
mod provenance;
mod queue;
mod rank;
mod ranked;
mod read_ahead;
mod record;
mod recovery;
mod remains;
mod salvage;
mod shelf;
mod stage;
mod store;
mod survey;
mod threads;
mod transaction;

pub use change::{Change, Destination, Event, EventKind, Origin, Ticket};
pub use content::{ContentReader, ContentWriter, Contents, Writes};
pub use error::{Error, Result};
pub use journal::Position;
pub use ledger::State;
pub use provenance::{Recorded, Search};
pub use queue::{Depth, Entry, Pick};
pub use rank::Rank;
pub use salvage::salvage;
pub use store::{Options, Retention, Scan, Store};
pub use survey::{QueueSurvey, Survey, survey};
pub use transaction::Transaction;
