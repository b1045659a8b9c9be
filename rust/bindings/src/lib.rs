//! `headrace._core`: conversions and adapters between Python and the engine. No engine logic lives here.
//!
//! Two rules keep it free of deadlocks. Every call that can wait lets go of the interpreter first, and no
//! engine lock is held while Python code runs.

mod attribute_dicts;
mod attributes;
mod columns;
mod connector;
mod convert;
mod drawing;
mod endpoint;
mod engine;
mod errors;
mod evolution;
mod expression;
mod flowfile;
mod hosted;
mod inspection;
mod interpreter;
mod line_function;
mod line_workers;
mod logging;
mod ports;
mod provenance;
mod providers;
mod records;
mod secrets;
mod server;
mod session;

use pyo3::prelude::*;

/// FlowFiles are small allocations that one thread makes and another frees, which the system allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _core {
    #[pymodule_export]
    use crate::attributes::Attributes;
    #[pymodule_export]
    use crate::connector::{Update, outlets};
    #[pymodule_export]
    use crate::convert::{declarations, format_size, parse_duration, parse_size};
    #[pymodule_export]
    use crate::drawing::{Monitor, Progress, draw_flow, draw_lineage, draw_plan, outline};
    #[pymodule_export]
    use crate::endpoint::{Endpoint, parse_ports, port_clashes, substitute_parameters};
    #[pymodule_export]
    use crate::engine::Engine;
    #[pymodule_export]
    use crate::evolution::{EvolutionContext, plan_evolution};
    #[pymodule_export]
    use crate::expression::Expression;
    #[pymodule_export]
    use crate::flowfile::{ContentReader, FlowFile};
    #[pymodule_export]
    use crate::inspection::{Snapshot, check_store, holder_of};
    #[pymodule_export]
    use crate::interpreter::bar_callbacks;
    #[pymodule_export]
    use crate::line_workers::{check_cancellation, route_lines};
    #[pymodule_export]
    use crate::logging::next_log;
    #[pymodule_export]
    use crate::ports::Receipt;
    #[pymodule_export]
    use crate::provenance::ProvenanceEvent;
    #[pymodule_export]
    use crate::providers::{FileFlowProvider, SqliteAuditService, previous_values};
    #[pymodule_export]
    use crate::records::{
        RecordBatch, RecordBatches, RecordColumns, RecordReader, RecordSet, RecordSink, RecordWriter,
    };
    #[pymodule_export]
    use crate::secrets::{SensitiveKey, exported, redact, sensitive_parameters, sounds_sensitive};
    #[pymodule_export]
    use crate::server::Server;
    #[pymodule_export]
    use crate::session::Session;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
