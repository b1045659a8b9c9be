//! Entering and leaving the interpreter: from engine threads, around waits, and at its exit.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use headrace_engine::{Error, Patience, Result, without_panic};
use pyo3::prelude::*;

use crate::errors::{from_python, to_python};

static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Keeps engine threads out of an interpreter that is about to shut down.
#[pyfunction]
pub fn bar_callbacks() {
    IS_EXITING.store(true, Relaxed);
}

/// Runs Python code for the engine.
pub fn call_python<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    let attached = || Python::try_attach(|py| call(py).map_err(|error| from_python(py, error)));
    (!IS_EXITING.load(Relaxed)).then(attached).flatten().unwrap_or(Err(Error::Cancelled))
}

/// Gives a thread one Python thread state for its whole life. That makes each call cheap, and lets
/// `threading.local` and objects that are tied to a thread outlive a trigger.
pub fn with_thread_state(body: &mut (dyn FnMut() + Send)) {
    Python::try_attach(|py| py.detach(body));
}

/// Runs engine code that may wait, without the interpreter. Ctrl-C ends the wait.
pub fn blocking<T: Send>(
    py: Python<'_>,
    timeout: Option<Duration>,
    call: impl FnOnce(&Patience<'_>) -> Result<T> + Send,
) -> PyResult<T> {
    let interrupted = || {
        Python::try_attach(|py| py.check_signals().map_err(|error| from_python(py, error))).unwrap_or(Ok(()))
    };
    py.detach(|| without_panic(|| call(&Patience::new(timeout, &interrupted)))).map_err(to_python)
}
