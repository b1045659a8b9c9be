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

/// Before 3.14, Python ends a thread that wants the interpreter during its exit with `pthread_exit`. glibc
/// does that by unwinding, which aborts the process at the first Rust frame. This has the thread sleep
/// instead, as 3.14 does.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "only a cleanup handler runs between pthread_exit and the unwinding")]
fn outlast_exit() {
    use std::ffi::c_void;

    /// The size and alignment of glibc's `_pthread_cleanup_buffer`.
    type Buffer = [usize; 4];
    unsafe extern "C" {
        fn _pthread_cleanup_push(buffer: *mut Buffer, run: extern "C" fn(*mut c_void), argument: *mut c_void);
    }
    extern "C" fn sleep_if_exiting(_: *mut c_void) {
        while IS_EXITING.load(Relaxed) {
            std::thread::sleep(Duration::MAX);
        }
    }
    thread_local! {
        // glibc runs a handler whose buffer is not on the stack before it unwinds any frame.
        static HANDLER: Box<std::cell::Cell<Buffer>> = {
            let buffer = Box::<std::cell::Cell<Buffer>>::default();
            // SAFETY: the buffer is freed with the thread's locals, which is after glibc's last look at it.
            unsafe { _pthread_cleanup_push(buffer.as_ptr(), sleep_if_exiting, std::ptr::null_mut()) };
            buffer
        };
    }
    let _ = HANDLER.try_with(|_| ());
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn outlast_exit() {}

/// Runs Python code for the engine.
pub fn call_python<T>(call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    outlast_exit();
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
    outlast_exit();
    let interrupted = || {
        Python::try_attach(|py| py.check_signals().map_err(|error| from_python(py, error))).unwrap_or(Ok(()))
    };
    py.detach(|| without_panic(|| call(&Patience::new(timeout, &interrupted)))).map_err(to_python)
}
