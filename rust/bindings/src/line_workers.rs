//! The router of RouteLines whose function runs in worker processes, and those workers' own loop.
//!
//! Lines cross in bulk in both directions, so the engine's interpreter does nothing for each of them.

use std::cell::LazyCell;
use std::io;
use std::sync::Arc;

use headrace_engine::{Cancellation, Result};
use headrace_processors::FunctionRouter;
use headrace_processors::lines::{Chunk, Routed, Router};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::errors::to_python;
use crate::interpreter::call_python;
use crate::line_function::settle;

/// What became of some lines: how many there were, each key with its values and their count, the positions
/// of those that were rejected, and why the first was.
type Outcome<'py> = (usize, Vec<(String, Bound<'py, PyBytes>, u64)>, Vec<usize>, String);

pub struct WorkerRouter {
    /// A `headrace._workers.LineWorkers`.
    workers: Py<PyAny>,
    is_binary: bool,
}

impl WorkerRouter {
    pub fn new(function: &Arc<Py<PyAny>>, is_binary: bool, processes: usize) -> Result<Self> {
        let workers = call_python(|py| {
            let arguments = (function.bind(py), processes, is_binary);
            Ok(py.import("headrace._workers")?.call_method1("LineWorkers", arguments)?.unbind())
        })?;
        Ok(Self { workers, is_binary })
    }
}

impl Router for WorkerRouter {
    fn route(&self, chunk: &Chunk<'_>, out: &mut Routed) -> io::Result<()> {
        let (joined, lines) = (chunk.joined(), LazyCell::new(|| chunk.bytes().collect::<Vec<_>>()));
        Ok(call_python(|py| {
            let outcomes = self.workers.bind(py).call_method1("route", (PyBytes::new(py, &joined),))?;
            let mut first = 0;
            for (count, keys, rejected, reason) in outcomes.extract::<Vec<Outcome<'_>>>()? {
                keys.iter().for_each(|(key, values, count)| out.extend(key, values.as_bytes(), *count));
                rejected.iter().for_each(|position| out.reject(lines[first + position], || reason.clone()));
                first += count;
            }
            Ok(())
        })?)
    }

    fn is_parallel(&self) -> bool {
        true
    }

    fn wants_text(&self) -> bool {
        !self.is_binary
    }
}

impl FunctionRouter for WorkerRouter {
    fn start(&self) -> Result<()> {
        call_python(|py| self.workers.call_method0(py, "start").map(drop))
    }

    fn stop(&self) -> Result<()> {
        call_python(|py| self.workers.call_method0(py, "stop").map(drop))
    }
}

/// Runs in a worker, on lines that are joined by newlines.
#[pyfunction]
pub fn route_lines<'py>(
    is_binary: bool,
    function: &Bound<'py, PyAny>,
    lines: &[u8],
) -> PyResult<Outcome<'py>> {
    let py = function.py();
    let (mut out, mut rejected, mut reason) = (Routed::default(), Vec::new(), None);
    let (mut count, mut start) = (0, 0);
    for end in memchr::memchr_iter(b'\n', lines).chain([lines.len()]) {
        let line = match &lines[start..end] {
            line if is_binary => PyBytes::new(py, line).into_any(),
            line => PyString::from_bytes(py, line)?.into_any(),
        };
        if let Some(error) = settle(py, function.call1((line,)), &mut out)? {
            reason.get_or_insert_with(|| error.to_string());
            rejected.push(count);
        }
        (count, start) = (count + 1, end + 1);
    }
    let keys = out.values().map(|(key, values, count)| (key.to_owned(), PyBytes::new(py, values), count));
    Ok((count, keys.collect(), rejected, reason.unwrap_or_default()))
}

/// Raises `Cancelled` if the engine will not wait for the trigger that this thread is working for.
#[pyfunction]
pub fn check_cancellation() -> PyResult<()> {
    Cancellation::of_this_thread().check().map_err(to_python)
}
