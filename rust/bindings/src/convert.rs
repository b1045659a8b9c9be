//! Python values as content, attributes and units.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use headrace_engine::model::{Content, Patch, units};
use headrace_engine::store::Writes;
use headrace_engine::{Cancellation, Error};
use pyo3::exceptions::{PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyMapping, PyMemoryView, PyString};

use crate::errors::to_python;
use crate::flowfile::FlowFile;
use crate::interpreter::blocking;

/// Up to here, letting go of the interpreter would cost more than the I/O.
pub const ATTACHED_BYTES: usize = 64 << 10;
/// Attributes are looked up one by one, and travel in memory.
const MAX_ATTRIBUTES: usize = 10_000;

pub fn type_error(expected: &str, found: &Bound<'_, PyAny>) -> PyErr {
    let name = found.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("{expected}, not {name}"))
}

/// Calls `with` on the bytes of `bytes`, `str` (as UTF-8), `bytearray` or `memoryview`.
#[inline]
pub fn with_bytes<T>(value: &Bound<'_, PyAny>, with: impl FnOnce(&[u8]) -> T) -> PyResult<Option<T>> {
    if let Ok(bytes) = value.cast::<PyBytes>() {
        Ok(Some(with(bytes.as_bytes())))
    } else if let Ok(text) = value.cast::<PyString>() {
        Ok(Some(with(text.to_str()?.as_bytes())))
    } else if value.is_instance_of::<PyByteArray>() || value.is_instance_of::<PyMemoryView>() {
        Ok(Some(with(value.py().get_type::<PyBytes>().call1((value,))?.cast::<PyBytes>()?.as_bytes())))
    } else {
        Ok(None)
    }
}

fn maybe_detached<T: Send>(py: Python<'_>, bytes: &[u8], write: impl FnOnce() -> T + Send) -> T {
    if bytes.len() <= ATTACHED_BYTES { write() } else { py.detach(write) }
}

/// Stores bytes or text, or streams a FlowFile's content, a file object or an iterator of chunks.
#[inline]
pub fn content(value: &Bound<'_, PyAny>, writes: &Arc<Writes>) -> PyResult<Content> {
    match with_bytes(value, |bytes| maybe_detached(value.py(), bytes, || writes.write(bytes)))? {
        Some(written) => written.map_err(to_python),
        None => streamed(value, writes),
    }
}

fn streamed(value: &Bound<'_, PyAny>, writes: &Arc<Writes>) -> PyResult<Content> {
    let (py, mut writer) = (value.py(), writes.writer());
    if let Ok(original) = value.cast::<FlowFile>() {
        let mut reader = original.get().reader();
        return py
            .detach(|| std::io::copy(&mut reader, &mut writer).map(|_| writer.finish())?)
            .map_err(to_python);
    }
    if value.hasattr("__fspath__")? && !value.hasattr("read")? {
        return imported(value, writes);
    }
    let mut write = |chunk: Bound<'_, PyAny>| {
        py.check_signals()?;
        let written = with_bytes(&chunk, |bytes| {
            maybe_detached(py, bytes, || writer.write_all(bytes).map(|()| bytes.len()))
        })?;
        written
            .ok_or_else(|| type_error("a chunk of content must be bytes or str", &chunk))?
            .map_err(to_python)
    };
    if value.hasattr("read")? {
        while write(value.call_method1("read", (1 << 20,))?)? > 0 {}
    } else if value.hasattr("__next__")? {
        value.try_iter()?.try_for_each(|chunk| write(chunk?).map(drop))?;
    } else {
        return Err(type_error("content must be bytes, str, an open file or an iterator of chunks", value));
    }
    py.detach(|| writer.finish()).map_err(to_python)
}

/// Copies the file at a path, as long as it is now.
fn imported(path: &Bound<'_, PyAny>, writes: &Arc<Writes>) -> PyResult<Content> {
    let (py, path) = (path.py(), path.extract::<PathBuf>()?);
    let failed = |error: std::io::Error| {
        PyOSError::new_err((error.raw_os_error(), error.to_string(), path.as_os_str().to_owned()))
    };
    let metadata = path.metadata().map_err(failed)?;
    if !metadata.is_file() {
        return Err(PyValueError::new_err(format!("{} is not a regular file", path.display())));
    }
    let file = File::open(&path).map_err(failed)?;
    let cancellation = Cancellation::of_this_thread();
    blocking(py, None, |patience| {
        let go_on = || Ok(cancellation.check().and_then(|()| patience.check())?);
        writes.import(&file, metadata.len(), &go_on).map_err(Error::from_store)
    })
}

/// Refills `patch` from a mapping of text to text, in which `None` removes.
#[inline]
pub fn fill_patch(patch: &mut Patch, attributes: &Bound<'_, PyAny>) -> PyResult<()> {
    patch.clear();
    for_each_attribute(attributes, |name, value| {
        patch.put_distinct(name, value);
    })
}

#[inline]
pub fn for_each_attribute(
    attributes: &Bound<'_, PyAny>,
    mut visit: impl FnMut(&str, Option<&str>),
) -> PyResult<()> {
    if !attributes.is_none() {
        for (name, value) in attribute_dict(attributes)? {
            let (name, value) = attribute(&name, &value)?;
            visit(name, value);
        }
    }
    Ok(())
}

#[inline]
pub fn attribute_dict<'py>(attributes: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
    let dict = match attributes.cast_exact::<PyDict>() {
        Ok(dict) => dict.clone(),
        Err(_) => {
            let mapping = attributes.cast::<PyMapping>();
            let copy = PyDict::new(attributes.py());
            copy.update(mapping.map_err(|_| type_error("attributes must be a dict", attributes))?)?;
            copy
        }
    };
    match dict.len() {
        ..=MAX_ATTRIBUTES => Ok(dict),
        count => Err(PyValueError::new_err(format!(
            "{count} attributes are more than the limit of {MAX_ATTRIBUTES}"
        ))),
    }
}

/// One entry of such a dict.
#[inline(always)]
pub fn attribute<'a>(
    name: &'a Bound<'_, PyAny>,
    value: &'a Bound<'_, PyAny>,
) -> PyResult<(&'a str, Option<&'a str>)> {
    let name =
        name.cast::<PyString>().map_err(|_| type_error("an attribute's name must be str", name))?.to_str()?;
    match value.cast::<PyString>() {
        Ok(text) => Ok((name, Some(text.to_str()?))),
        Err(_) if value.is_none() => Ok((name, None)),
        Err(_) => Err(type_error(&format!("the attribute {name:?} must be str"), value)),
    }
}

pub fn from_json<T: serde::de::DeserializeOwned>(json: &Bound<'_, PyAny>) -> PyResult<T> {
    serde_json::from_str(json.extract()?).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn to_json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

#[pyfunction]
pub fn parse_duration(text: &str) -> PyResult<Duration> {
    units::parse_duration(text).map_err(PyValueError::new_err)
}

#[pyfunction]
pub fn parse_size(text: &str) -> PyResult<u64> {
    units::parse_size(text).map_err(PyValueError::new_err)
}

#[pyfunction]
pub fn format_size(bytes: u64) -> String {
    units::format_size(bytes)
}

/// The declarations of the built-in components, as JSON.
#[pyfunction]
pub fn declarations() -> PyResult<String> {
    to_json(&crate::hosted::NATIVE.iter().map(|native| &native.declaration).collect::<Vec<_>>())
}
