//! The journal's copy of the flow, and what the provider is owed of it.
//!
//! The flow is saved again only while a save is unacknowledged. Any other difference between the two is an
//! outside edit, which is archived before it is replaced, unless the provider was only left behind for another.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use headrace_model::Name;
use headrace_model::definition::{
    Connector, DEFAULT_CONNECTOR, ENCODING_MAJOR_VERSION, INSTANCE_ID, VersionedDataflow,
};
use headrace_store::{State, Store, Transaction};
use parking_lot::Mutex;

use super::archive::{Archive, Limits};
use super::file::{ARCHIVE_DIRECTORY, FILE_NAME, encode};
use super::{ArchivedFlow, FlowPersistenceProvider, SaveContext, is_nifis};
use crate::courier::Outbox;
use crate::{Error, Result};

/// The state that holds the journal's copy of the flow.
static FLOW: LazyLock<Name> = LazyLock::new(|| Name::new(".flow"));
const DEFINITION: &str = "definition";
/// The root group's id in the first flow. Policies name it, so every later flow is saved with it.
const ROOT_ID: &str = "root";
/// The checksum of the flow that was last acknowledged. After it, a provider's kind gives the same for that provider.
const SAVED: &str = "saved";
/// Starts the key of each change that the provider has not acknowledged. The value describes it.
const UNSAVED: &str = "unsaved";
/// Marks a flow that NiFi wrote, which must be migrated and checked like any other file of NiFi's.
const IMPORTED: &str = "imported";

/// The flow that the stored data belongs to.
pub(crate) fn committed_flow(store: &Store) -> Result<Option<VersionedDataflow>> {
    flow_in(&store.state(*FLOW))
}

fn flow_in(state: &State) -> Result<Option<VersionedDataflow>> {
    let parsed = state.get(DEFINITION).map(|json| serde_json::from_str(json)).transpose();
    parsed.map_err(|error| {
        Error::Persistence(format!("the journal's copy of the flow cannot be read: {error}"))
    })
}

fn unsaved(state: &State) -> impl DoubleEndedIterator<Item = (&String, &String)> {
    state.iter().filter(|pair| pair.0.starts_with(UNSAVED))
}

fn to_json(flow: &VersionedDataflow) -> Result<String> {
    serde_json::to_string(flow).map_err(|error| Error::Persistence(error.to_string()))
}

fn checksum(flow: &VersionedDataflow) -> Result<String> {
    let mut crc = flate2::Crc::new();
    crc.update(to_json(flow)?.as_bytes());
    Ok(crc.sum().to_string())
}

/// A flow as the provider is given it.
fn as_saved(mut flow: VersionedDataflow, state: &State) -> VersionedDataflow {
    if let Some(id) = state.get(ROOT_ID).filter(|id| *id != flow.root_group_id()) {
        flow.root_group.other.insert(INSTANCE_ID.into(), id.as_str().into());
    }
    flow
}

/// Refuses what is not a flow of a known format, since a lenient reading would take it for an empty one.
fn checked(mut flow: VersionedDataflow) -> Result<VersionedDataflow> {
    let problem = match flow.encoding_version.major_version {
        0 => "has no encodingVersion".into(),
        found if found > ENCODING_MAJOR_VERSION => {
            format!("has encoding version {found}, and this release reads 1 to {ENCODING_MAJOR_VERSION}")
        }
        _ if flow.root_group.identifier.is_empty() => "has no rootGroup with an identifier".into(),
        _ => {
            if is_nifis(&flow) {
                let (group, contexts) = (flow.root_group.clone(), flow.parameter_contexts.clone());
                let other = [(IMPORTED.into(), true.into())].into_iter().collect();
                let owner =
                    Connector { name: DEFAULT_CONNECTOR.into(), version: 1, other, ..Connector::default() };
                flow.put_connector(owner, group, contexts);
            }
            return Ok(flow);
        }
    };
    Err(Error::Persistence(format!("the stored flow {problem}. It was left as it is")))
}

pub(crate) struct FlowOutbox {
    store: Arc<Store>,
    provider: Box<dyn FlowPersistenceProvider>,
    /// Takes outside edits, if the provider keeps no archive.
    spare_archive: Option<Archive>,
    user: String,
    saved_key: String,
    /// What the provider held when it was last used.
    held: Mutex<Option<VersionedDataflow>>,
}

impl FlowOutbox {
    pub fn open(
        store: Arc<Store>,
        provider: Box<dyn FlowPersistenceProvider>,
        directory: Option<&Path>,
        user: String,
    ) -> Result<Self> {
        let held = provider.load_flow()?.map(checked).transpose()?.into();
        let spare_archive = directory
            .map(|directory| Archive::new(directory.join(ARCHIVE_DIRECTORY), FILE_NAME, Limits::default()));
        let saved_key = format!("{SAVED} by {}", provider.kind()?);
        Ok(Self { store, provider, spare_archive, user, saved_key, held })
    }

    /// Whether it is just as this engine left it with the provider.
    fn is_unedited(&self, held: &VersionedDataflow, state: &State) -> Result<bool> {
        let left = state.get(&self.saved_key).or(state.get(SAVED));
        Ok(left == Some(&checksum(held)?))
    }

    pub fn current_flow(&self) -> Result<Option<VersionedDataflow>> {
        let state = self.store.state(*FLOW);
        Ok(flow_in(&state)?.map(|flow| as_saved(flow, &state)))
    }

    pub fn stored_flow(&self) -> Result<Option<VersionedDataflow>> {
        let (held, state) = (self.held.lock().clone(), self.store.state(*FLOW));
        match held {
            Some(held)
                if !self.is_pending()
                    && Some(&held) != self.current_flow()?.as_ref()
                    && !self.is_unedited(&held, &state)? =>
            {
                Ok(Some(held))
            }
            _ => committed_flow(&self.store),
        }
    }

    /// Makes `new` the flow that the data belongs to and that the provider is owed, if the transaction commits.
    pub fn record(
        &self,
        transaction: &mut Transaction,
        old: Option<&VersionedDataflow>,
        new: &VersionedDataflow,
        description: String,
    ) -> Result<()> {
        let (state, held) = (self.store.state(*FLOW), self.held.lock());
        if !state.contains_key(ROOT_ID) {
            transaction.set_state(
                *FLOW,
                ROOT_ID.into(),
                Some(held.as_ref().unwrap_or(new).root_group_id().into()),
            );
        }
        if old != Some(new) {
            transaction.set_state(*FLOW, DEFINITION.into(), Some(to_json(new)?));
        } else if *held == Some(as_saved(new.clone(), &state)) {
            let checksum = held.as_ref().map(checksum).transpose()?;
            if state.get(&self.saved_key) != checksum.as_ref() {
                transaction.set_state(*FLOW, self.saved_key.clone(), checksum);
            }
            return Ok(());
        }
        // Each has its own key, so that a save under way acknowledges only the changes that it holds.
        let now = jiff::Timestamp::now().as_nanosecond();
        transaction.set_state(*FLOW, format!("{UNSAVED} {now}"), Some(description));
        Ok(())
    }

    pub fn archives(&self) -> Result<Vec<ArchivedFlow>> {
        match (self.provider.list_archives()?, &self.spare_archive) {
            (None, Some(spare)) => spare.list(),
            (own, _) => Ok(own.unwrap_or_default()),
        }
    }

    pub fn archived_flow(&self, id: &str) -> Result<Option<VersionedDataflow>> {
        let found = match (self.provider.load_archive(id)?, &self.spare_archive) {
            (None, Some(spare)) => spare.load(id)?,
            (own, _) => own,
        };
        found.map(checked).transpose()
    }

    fn archive_edit(&self, edit: &VersionedDataflow, is_replaced: bool) -> Result<()> {
        let context = SaveContext::new(edit, "Changed outside this engine", &self.user);
        match (self.provider.list_archives()?, &self.spare_archive) {
            (Some(archives), _) => {
                // One that cannot be read is no copy of the edit.
                let newest = archives.first().and_then(|newest| self.archived_flow(&newest.id).ok()?);
                if newest.as_ref() == Some(edit) { Ok(()) } else { self.provider.save_flow(&context) }
            }
            (None, Some(spare)) if is_replaced => spare.add(&encode(&context)?),
            (None, _) => Ok(()),
        }
    }
}

impl Outbox for FlowOutbox {
    const FAILURE: &str = "the flow has not been saved";

    fn is_pending(&self) -> bool {
        unsaved(&self.store.state(*FLOW)).next().is_some()
    }

    fn deliver(&self) -> Result<()> {
        let state = self.store.state(*FLOW);
        self.store.sync()?;
        let (Some(flow), Some((_, description))) = (flow_in(&state)?, unsaved(&state).next_back()) else {
            return Ok(());
        };
        let flow = as_saved(flow, &state);
        // Loaded again, so that neither a later edit nor a damaged flow is overwritten unseen.
        let held = self.provider.load_flow()?.map(checked).transpose()?;
        if let Some(held) = &held
            && !self.is_unedited(held, &state)?
        {
            self.archive_edit(held, *held != flow)?;
        }
        if held.as_ref() != Some(&flow) {
            self.provider.save_flow(&SaveContext::new(&flow, description, &self.user))?;
        }
        let mut transaction = Transaction::new(self.store.clone(), *FLOW);
        for key in [SAVED, &self.saved_key] {
            transaction.set_state(*FLOW, key.into(), Some(checksum(&flow)?));
        }
        unsaved(&state).for_each(|pair| transaction.set_state(*FLOW, pair.0.clone(), None));
        *self.held.lock() = Some(flow);
        Ok(transaction.commit_durably()?)
    }
}
