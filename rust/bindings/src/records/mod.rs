//! Records across the boundary. `headrace.records` is the public face of all this.

mod columns;
mod from_python;
mod services;
mod to_python;

use std::sync::Arc;

use headrace_records::{Batch, Batches, Records, Schema, Stream, Type};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
pub use services::{RecordReader, RecordSink, RecordWriter, built_in, interface_of};

use self::columns::{Columns, Form};
use self::to_python::{description, object};
use crate::errors::to_python;

type Field<'a, 'py> = (&'a str, Bound<'py, PyTuple>, Option<&'a str>);

#[pyclass(frozen, module = "headrace._core")]
pub struct RecordSet(Records);

#[pymethods]
impl RecordSet {
    #[staticmethod]
    fn of_rows(
        rows: Bound<'_, PyAny>,
        names: Option<Vec<String>>,
        default: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        from_python::rows(&rows, names, default.as_ref()).map(Self)
    }

    #[staticmethod]
    fn of_columns(count: usize, columns: Vec<columns::Column<'_>>) -> PyResult<Self> {
        let mut records = Records::default();
        records.push(columns::to_batch(count, &columns)?).map_err(to_python)?;
        Ok(Self(records))
    }

    #[staticmethod]
    fn joined(parts: Bound<'_, PyAny>) -> PyResult<Self> {
        let mut records = Records::default();
        for part in parts.try_iter()? {
            records.append(part?.cast::<Self>()?.get().0.clone()).map_err(to_python)?;
        }
        Ok(Self(records))
    }

    fn __len__(&self) -> usize {
        self.0.count() as usize
    }

    /// The name, the type and the origin of each field.
    fn fields<'py>(&self, py: Python<'py>) -> PyResult<Vec<Field<'_, 'py>>> {
        let fields = self.0.schema().fields.iter();
        fields
            .map(|(name, field)| Ok((&**name, description(py, &field.holds)?, field.origin.as_deref())))
            .collect()
    }

    fn batches(&self, py: Python<'_>) -> RecordBatches {
        RecordBatches { batches: Mutex::new(py.detach(|| self.0.batches())), schema: self.0.schema().clone() }
    }

    /// The batches by column. Each of `forms` is `objects`, `text` or `json`.
    fn columns(&self, py: Python<'_>, forms: Vec<String>) -> PyResult<RecordColumns> {
        let forms: Vec<_> = forms.iter().map(|name| Form::named(name)).collect();
        let schema = self.0.schema().clone();
        let columns = py.detach(|| self.0.stream(move |batch| Columns::of(batch, &schema, &forms)));
        Ok(RecordColumns { columns: columns.map_err(to_python)?.into(), schema: self.0.schema().clone() })
    }
}

#[pyclass(module = "headrace._core")]
pub struct RecordColumns {
    columns: Mutex<Stream<Columns>>,
    schema: Arc<Schema>,
}

#[pymethods]
impl RecordColumns {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<(usize, Vec<Bound<'py, PyList>>)>> {
        let columns = py.detach(|| self.columns.get_mut().next().transpose()).map_err(to_python)?;
        columns.map(|columns| columns.into_python(py, &self.schema)).transpose()
    }
}

#[pyclass(module = "headrace._core")]
pub struct RecordBatches {
    batches: Mutex<Batches>,
    schema: Arc<Schema>,
}

#[pymethods]
impl RecordBatches {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<RecordBatch>> {
        let batch = py.detach(|| self.batches.get_mut().next().map(|pending| pending?()).transpose());
        Ok(batch.map_err(to_python)?.map(|batch| RecordBatch { batch, schema: self.schema.clone() }))
    }
}

#[pyclass(frozen, module = "headrace._core")]
pub struct RecordBatch {
    batch: Batch,
    /// That of all the records, which may be wider than the batch's own.
    schema: Arc<Schema>,
}

#[pymethods]
impl RecordBatch {
    fn __len__(&self) -> usize {
        self.batch.len()
    }

    /// Each has just the fields of its record.
    fn dicts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let holds = |name| self.schema.fields.get(name).map_or(&Type::Mixed, |field| &field.holds);
        let fields: Vec<_> =
            self.batch.schema.names().map(|name| (PyString::new(py, name), holds(name))).collect();
        let list = PyList::empty(py);
        for index in 0..self.batch.len() {
            let dict = PyDict::new(py);
            for (field, value) in self.batch.record(index) {
                dict.set_item(&fields[field].0, object(py, value, fields[field].1, 0)?)?;
            }
            list.append(dict)?;
        }
        Ok(list)
    }

    /// Like `dicts`, with each value as its text.
    fn texts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let names: Vec<_> = self.batch.schema.names().map(|name| PyString::new(py, name)).collect();
        let list = PyList::empty(py);
        for index in 0..self.batch.len() {
            let dict = PyDict::new(py);
            for (field, value) in self.batch.record(index) {
                dict.set_item(
                    &names[field],
                    (value.kind != headrace_records::Kind::Null).then_some(value.text),
                )?;
            }
            list.append(dict)?;
        }
        Ok(list)
    }

    /// Each has a value for every field.
    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let (list, mut values) = (PyList::empty(py), Vec::new());
        self.batch.for_each_row(&self.schema, |row| {
            for (value, field) in row.iter().zip(self.schema.fields.values()) {
                values.push(object(py, value.unwrap_or_default(), &field.holds, 0)?);
            }
            list.append(PyTuple::new(py, values.drain(..))?)
        })?;
        Ok(list)
    }
}
