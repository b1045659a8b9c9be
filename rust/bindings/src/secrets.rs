//! The key for sensitive values, and the masking of text.

use pyo3::prelude::*;

use crate::errors::to_python;

#[pyclass(frozen, from_py_object, module = "headrace._core")]
#[derive(Clone)]
pub struct SensitiveKey(pub headrace_engine::SensitiveKey);

#[pymethods]
impl SensitiveKey {
    #[new]
    fn new(password: String, algorithm: Option<&str>) -> PyResult<Self> {
        headrace_engine::SensitiveKey::new(password, algorithm).map(Self).map_err(to_python)
    }

    fn fails_on(&self, py: Python<'_>, text: &str) -> bool {
        py.detach(|| headrace_engine::needs_other_key(text, &self.0))
    }
}

#[pyfunction]
pub fn redact(text: &str) -> String {
    headrace_engine::redact(text).into()
}

#[pyfunction]
pub fn exported(
    py: Python<'_>,
    owner: Option<&str>,
    name: &str,
    text: &str,
    is_sensitive: bool,
    key: Option<SensitiveKey>,
) -> String {
    let export =
        || headrace_engine::exported(owner, name, text, is_sensitive, key.as_ref().map(|key| &key.0));
    // Deriving a key takes a while.
    if key.is_some() { py.detach(export) } else { export() }
}

#[pyfunction]
pub fn sensitive_parameters(text: &str, is_sensitive: bool) -> Vec<String> {
    headrace_engine::sensitive_parameters(text, is_sensitive)
}

#[pyfunction]
pub fn sounds_sensitive(name: &str) -> bool {
    headrace_engine::sounds_sensitive(name)
}
