//! Where the flow is kept. Every load and every save goes through the engine's one provider.

mod archive;
mod file;
mod outbox;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use headrace_model::definition::{DEFAULT_CONNECTOR, VersionedDataflow};
use serde::{Deserialize, Serialize};

pub use self::file::{FileProvider, write as write_durably};
pub(crate) use self::outbox::{FlowOutbox, committed_flow};
use crate::audit::{Change, changes_between};
use crate::{Engine, Error, Patience, Result};

/// What a flow provider or an audit service is told before its first use.
#[derive(Clone, Debug, Default)]
pub struct ProviderContext {
    /// Where it may keep files. An engine gives its own directory, unless one is set here.
    pub directory: Option<PathBuf>,
    pub properties: BTreeMap<String, String>,
}

impl ProviderContext {
    pub(crate) fn or_in(self, directory: Option<&Path>) -> Self {
        Self { directory: self.directory.or(directory.map(Path::to_owned)), ..self }
    }
}

#[non_exhaustive]
pub struct SaveContext<'a> {
    pub flow: &'a VersionedDataflow,
    pub description: &'a str,
    pub user: &'a str,
}

impl<'a> SaveContext<'a> {
    pub fn new(flow: &'a VersionedDataflow, description: &'a str, user: &'a str) -> Self {
        Self { flow, description, user }
    }
}

/// One saved version of the flow.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArchivedFlow {
    pub id: String,
    pub time_us: u64,
    pub description: String,
}

pub trait FlowPersistenceProvider: Send + Sync {
    fn initialize(&mut self, _context: &ProviderContext) -> Result<()> {
        Ok(())
    }

    /// Tells it from the other kinds of provider that a directory may have had.
    fn kind(&self) -> Result<String> {
        Ok(std::any::type_name::<Self>().into())
    }

    /// `None` means that no flow was ever saved. A flow that cannot be read is an error.
    fn load_flow(&self) -> Result<Option<VersionedDataflow>>;

    /// Replaces the saved flow, whole or not at all.
    fn save_flow(&self, context: &SaveContext<'_>) -> Result<()>;

    /// The versions that were saved, newest first. `None` means that it keeps no archive.
    fn list_archives(&self) -> Result<Option<Vec<ArchivedFlow>>> {
        Ok(None)
    }

    fn load_archive(&self, _id: &str) -> Result<Option<VersionedDataflow>> {
        Ok(None)
    }
}

/// NiFi's own files list no Connector for the root group.
fn is_nifis(flow: &VersionedDataflow) -> bool {
    flow.root_group.has_members() && flow.connector(DEFAULT_CONNECTOR).is_none()
}

impl Engine {
    /// The flow that an engine opened without one should run.
    pub fn stored_flow(&self) -> Result<Option<VersionedDataflow>> {
        self.persistence.outbox.stored_flow()
    }

    /// Newest first.
    pub fn archives(&self, patience: &Patience<'_>) -> Result<Vec<ArchivedFlow>> {
        self.store.check_open()?;
        self.persistence.deliver(patience)?;
        self.persistence.outbox.archives()
    }

    /// An archived version of the flow or, without an id, the one that is running.
    pub fn saved_flow(&self, id: Option<&str>) -> Result<VersionedDataflow> {
        self.store.check_open()?;
        let outbox = &self.persistence.outbox;
        let Some(id) = id else { return Ok(outbox.current_flow()?.unwrap_or_else(VersionedDataflow::empty)) };
        match outbox.archived_flow(id)? {
            Some(flow) => Ok(flow),
            None => Err(Error::not_found("archived flow", id, outbox.archives()?.iter().map(|one| &one.id))),
        }
    }

    /// What going from one saved flow to another would put in the history.
    pub fn compare(&self, old: Option<&str>, new: Option<&str>) -> Result<Vec<Change>> {
        Ok(changes_between(&self.saved_flow(old)?, &self.saved_flow(new)?, &*self.scheduler.graph()?))
    }
}
