//! Runs flows on a store: sessions, scheduling, ports, and the evolution of a flow with data in it.

mod audit;
mod cancellation;
mod canvas;
mod clock;
mod component;
mod connector;
mod courier;
mod delivery;
mod endpoint;
mod engine;
mod error;
mod evolution;
mod feed;
mod graph;
mod handover;
pub mod inspection;
mod listen_ports;
mod outline;
mod patience;
mod persistence;
mod ports;
mod progress;
mod property;
mod provenance;
mod queues;
mod scheduler;
mod secrets;
mod session;
mod status;
mod update;

pub use audit::{
    Action, AuditListener, AuditService, Change, History, HistoryQuery, PreviousValue, PreviousValues,
};
pub use audit::{SortColumn, SqliteAudit, on_behalf_of, previous_values};
pub use cancellation::Cancellation;
pub use canvas::{Canvas, CanvasQueue, Part, PartRelationship, parent_of};
pub use component::{Built, Catalog, ComponentType, Native, Processor, Relationship, Service};
pub use connector::{Connector, Deployment, Flow};
pub use endpoint::{DEFAULT_LISTEN_HOST, Endpoint, Port, PortRange, parse_ports};
pub use engine::{Engine, Options};
pub use error::{Error, Foreign, Result, without_panic};
pub use evolution::{Difference, EvolutionContext, Filter, Plan, RulePlan, Transform, plan_evolution};
pub use feed::Feed;
pub use graph::Role;
pub use headrace_expression as expression;
pub use headrace_model as model;
pub use headrace_store as store;
pub use listen_ports::{DiscoveredPort, port_clashes};
pub use outline::{Outline, OutlinedComponent, OutlinedConnection};
pub use patience::Patience;
pub use persistence::{
    ArchivedFlow, FileProvider, FlowPersistenceProvider, ProviderContext, SaveContext, write_durably,
};
pub use ports::{Receipt, Sending};
pub use progress::Progress;
pub use property::{AnyService, Interface, Values};
pub use property::{Config, DataSize, Dynamic, Expression, Function, PropertyValue, Routes, Subject};
pub use provenance::{Provenance, ProvenanceEvent, Query};
pub use scheduler::{Inlet, Run, ThreadScope};
pub use secrets::{
    SensitiveKey, exported, mentions_credential, needs_other_key, redact, sensitive_parameters,
    sounds_sensitive,
};
pub use session::{InputMark, Item, Session};
pub use status::{ErrorReport, ProcessorStatus, QueueStatus, Status};
pub use update::Update;
