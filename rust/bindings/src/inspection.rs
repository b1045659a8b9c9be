//! A state directory as the command line reads it. The Python side is `headrace.cli`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use headrace_engine::store::Store;
use headrace_engine::store::disk::DirectoryLock;
use headrace_engine::{Provenance, Query, inspection};
use pyo3::prelude::*;
use serde_json::json;

use crate::convert::to_json;
use crate::interpreter::{blocking, call_python};
use crate::provenance::{ProvenanceEvent, event_kind, parse_uuid};

/// A store as it was at one moment.
#[pyclass(frozen, module = "headrace._core")]
pub struct Snapshot(Arc<Store>);

impl Snapshot {
    fn event(&self, inner: headrace_engine::ProvenanceEvent) -> ProvenanceEvent {
        ProvenanceEvent { inner, contents: self.0.contents().clone() }
    }
}

#[pymethods]
impl Snapshot {
    #[new]
    fn new(py: Python<'_>, directory: PathBuf) -> PyResult<Self> {
        blocking(py, None, |_| inspection::open_read_only(&directory)).map(Self)
    }

    fn flow(&self, py: Python<'_>) -> PyResult<Option<String>> {
        blocking(py, None, |_| inspection::flow_of(&self.0))?.as_ref().map(to_json).transpose()
    }

    fn depths(&self) -> BTreeMap<&'static str, (u64, u64)> {
        self.0.depths().into_iter().map(|(name, depth)| (name.as_str(), (depth.count, depth.bytes))).collect()
    }

    fn damage(&self) -> Vec<(&'static str, u64, String)> {
        self.0.damage().into_iter().map(|(queue, count, how)| (queue.as_str(), count, how)).collect()
    }

    #[pyo3(signature = (visit, *, types, uuid, component, attributes, times_us, limit, last))]
    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn provenance(
        &self,
        visit: Bound<'_, PyAny>,
        types: Vec<String>,
        uuid: Option<&str>,
        component: Option<String>,
        attributes: Vec<(String, String)>,
        times_us: (u64, Option<u64>),
        limit: Option<usize>,
        last: Option<usize>,
    ) -> PyResult<()> {
        let kinds = types.iter().map(|name| event_kind(name)).collect::<PyResult<_>>()?;
        let (uuid, (since_us, until_us)) = (uuid.map(parse_uuid).transpose()?, times_us);
        let query = Query { kinds, uuid, component, attributes, since_us, until_us, limit };
        let (py, visit) = (visit.py(), visit.unbind());
        let visit = |event| call_python(|py| visit.call1(py, (self.event(event),)).map(drop));
        blocking(py, None, |patience| match (Provenance(&self.0), last) {
            (events, None) => events.each(&query, patience, visit),
            (events, Some(count)) => {
                events.latest(query, count, patience, |_| true)?.into_iter().rev().try_for_each(visit)
            }
        })
    }

    fn lineage(&self, py: Python<'_>, uuid: &str) -> PyResult<Vec<ProvenanceEvent>> {
        let uuid = parse_uuid(uuid)?;
        let events = blocking(py, None, |patience| Provenance(&self.0).lineage(uuid, patience))?;
        Ok(events.into_iter().map(|event| self.event(event)).collect())
    }
}

#[pyfunction]
pub fn holder_of(directory: PathBuf) -> Option<String> {
    DirectoryLock::holder(&directory)
}

/// What a check finds, as JSON. With `target`, all that is healthy is copied there.
#[pyfunction]
pub fn check_store(py: Python<'_>, directory: PathBuf, target: Option<PathBuf>) -> PyResult<String> {
    let survey = blocking(py, None, |patience| match &target {
        Some(target) => inspection::salvage(&directory, target, patience),
        None => inspection::check(&directory, patience),
    })?;
    let queues = survey.queues.iter().map(|(name, queue)| {
        let (count, size) = (queue.healthy.count, queue.healthy.bytes);
        (
            name,
            json!({ "count": count, "size": size, "damaged": queue.damaged_count, "disk": queue.disk_bytes }),
        )
    });
    to_json(&json!({
        "damage": survey.damage,
        "queues": queues.collect::<BTreeMap<_, _>>(),
        "journal_disk": survey.journal_bytes,
        "finished_disk": survey.finished_bytes,
    }))
}
