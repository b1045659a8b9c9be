//! Flow providers and audit services across the boundary, in both directions.
//!
//! Each call is a method's name and its arguments as JSON, and answers in JSON. The Python side is
//! `headrace._providers`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use headrace_engine::model::definition::VersionedDataflow;
use headrace_engine::{
    Action, ArchivedFlow, AuditListener, AuditService, Engine, Error, FileProvider, FlowPersistenceProvider,
    History, HistoryQuery, Options, Patience, PreviousValues, ProviderContext, Result, SaveContext,
    SqliteAudit,
};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::convert::{from_json, to_json};
use crate::interpreter::{blocking, call_python};

fn read<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| Error::Usage(format!("an argument is not valid: {error}")))
}

fn write(answer: impl Serialize) -> Result<String> {
    serde_json::to_string(&answer).map_err(|error| Error::Usage(error.to_string()))
}

fn unknown(method: &str) -> Result<String> {
    Err(Error::Usage(format!("there is no method {method:?}")))
}

/// A provider, a service or a listener that is written in Python.
struct Hosted(Py<PyAny>);

impl Hosted {
    fn call<T: DeserializeOwned>(&self, method: &str, arguments: impl Serialize) -> Result<T> {
        let arguments = write(arguments)?;
        let answer: String = call_python(|py| self.0.bind(py).call1((method, arguments))?.extract())?;
        serde_json::from_str(&answer)
            .map_err(|error| Error::Persistence(format!("what {method} returned cannot be read: {error}")))
    }

    fn initialize(&self, context: &ProviderContext) -> Result<()> {
        let directory = context.directory.as_ref().map(|directory| directory.to_string_lossy());
        self.call("initialize", json!([directory, context.properties]))
    }
}

impl FlowPersistenceProvider for Hosted {
    fn initialize(&mut self, context: &ProviderContext) -> Result<()> {
        Self::initialize(self, context)
    }

    fn kind(&self) -> Result<String> {
        self.call("kind", Value::Array(Vec::new()))
    }

    fn load_flow(&self) -> Result<Option<VersionedDataflow>> {
        self.call("load_flow", Value::Array(Vec::new()))
    }

    fn save_flow(&self, context: &SaveContext<'_>) -> Result<()> {
        self.call("save_flow", (context.flow, context.description, context.user))
    }

    fn list_archives(&self) -> Result<Option<Vec<ArchivedFlow>>> {
        self.call("list_archives", Value::Array(Vec::new()))
    }

    fn load_archive(&self, id: &str) -> Result<Option<VersionedDataflow>> {
        self.call("load_archive", [id])
    }
}

impl AuditService for Hosted {
    fn initialize(&mut self, context: &ProviderContext) -> Result<()> {
        Self::initialize(self, context)
    }

    fn add_actions(&self, actions: &[Action]) -> Result<()> {
        self.call("add_actions", [actions])
    }

    fn get_actions(&self, query: &HistoryQuery) -> Result<History> {
        self.call("get_actions", [query])
    }

    fn get_action(&self, id: u64) -> Result<Option<Action>> {
        self.call("get_action", [id])
    }

    fn get_previous_values(&self, component: &str) -> Result<PreviousValues> {
        self.call("get_previous_values", [component])
    }

    fn delete_previous_values(&self, property: &str, component: &str) -> Result<()> {
        self.call("delete_previous_values", [property, component])
    }

    fn purge_actions(&self, end_us: u64, action: &Action) -> Result<()> {
        self.call("purge_actions", (end_us, action))
    }
}

/// A `headrace._providers.Chosen`.
#[derive(FromPyObject)]
pub struct Chosen {
    user: Option<String>,
    flow: Option<Py<PyAny>>,
    flow_properties: BTreeMap<String, String>,
    audit: Option<Py<PyAny>>,
    audit_properties: BTreeMap<String, String>,
    audit_directory: Option<PathBuf>,
    listener: Option<Py<PyAny>>,
}

impl Chosen {
    pub fn into_options(self) -> Options {
        let listen =
            |hosted: Hosted| Box::new(move |actions: &[Action]| hosted.add_actions(actions)) as AuditListener;
        Options {
            user: self.user,
            flow_persistence: self.flow.map(|hosted| Box::new(Hosted(hosted)) as _),
            flow_context: ProviderContext { directory: None, properties: self.flow_properties },
            audit: self.audit.map(|hosted| Box::new(Hosted(hosted)) as _),
            audit_context: ProviderContext {
                directory: self.audit_directory,
                properties: self.audit_properties,
            },
            audit_listener: self.listener.map(Hosted).map(listen),
            ..Options::default()
        }
    }
}

/// What an engine has on record.
pub fn ask(engine: &Engine, method: &str, arguments: &str, patience: &Patience<'_>) -> Result<String> {
    match method {
        "history" => write(engine.history(&read(arguments)?, patience)?),
        "previous_values" => write(engine.previous_values(&read::<String>(arguments)?, patience)?),
        "purge_history" => write(engine.purge_history(read(arguments)?, patience)?),
        "archives" => write(engine.archives(patience)?),
        "saved_flow" => write(engine.saved_flow(read::<Option<String>>(arguments)?.as_deref())?),
        "compare" => {
            let [old, new]: [Option<String>; 2] = read(arguments)?;
            write(engine.compare(old.as_deref(), new.as_deref())?)
        }
        _ => unknown(method),
    }
}

/// The default flow provider, for use without an engine.
#[pyclass(frozen, module = "headrace._core")]
pub struct FileFlowProvider(FileProvider);

#[pymethods]
impl FileFlowProvider {
    #[new]
    fn new(
        py: Python<'_>,
        directory: Option<PathBuf>,
        properties: BTreeMap<String, String>,
    ) -> PyResult<Self> {
        let mut provider = FileProvider::default();
        blocking(py, None, |_| provider.initialize(&ProviderContext { directory, properties }))?;
        Ok(Self(provider))
    }

    fn ask(&self, py: Python<'_>, method: &str, arguments: &str) -> PyResult<String> {
        blocking(py, None, |_| match method {
            "load_flow" => write(self.0.load_flow()?),
            "save_flow" => {
                let (flow, description, user): (_, String, String) = read(arguments)?;
                write(self.0.save_flow(&SaveContext::new(&flow, &description, &user))?)
            }
            "list_archives" => write(self.0.list_archives()?),
            "load_archive" => write(self.0.load_archive(&read::<String>(arguments)?)?),
            _ => unknown(method),
        })
    }
}

/// The default audit service, for use without an engine.
#[pyclass(frozen, module = "headrace._core")]
pub struct SqliteAuditService(SqliteAudit);

#[pymethods]
impl SqliteAuditService {
    #[new]
    fn new(py: Python<'_>, directory: Option<PathBuf>) -> PyResult<Self> {
        let mut service = SqliteAudit::default();
        blocking(py, None, |_| service.initialize(&ProviderContext { directory, ..Default::default() }))?;
        Ok(Self(service))
    }

    fn ask(&self, py: Python<'_>, method: &str, arguments: &str) -> PyResult<String> {
        blocking(py, None, |_| match method {
            "add_actions" => write(self.0.add_actions(&read::<Vec<_>>(arguments)?)?),
            "get_actions" => write(self.0.get_actions(&read(arguments)?)?),
            "get_action" => write(self.0.get_action(read(arguments)?)?),
            "get_previous_values" => write(self.0.get_previous_values(&read::<String>(arguments)?)?),
            "delete_previous_values" => {
                let [property, component]: [String; 2] = read(arguments)?;
                write(self.0.delete_previous_values(&property, &component)?)
            }
            "purge_actions" => {
                let (end_us, action) = read(arguments)?;
                write(self.0.purge_actions(end_us, &action)?)
            }
            _ => unknown(method),
        })
    }
}

#[pyfunction]
pub fn previous_values(actions: Bound<'_, PyAny>) -> PyResult<String> {
    to_json(&headrace_engine::previous_values(from_json(&actions)?))
}
