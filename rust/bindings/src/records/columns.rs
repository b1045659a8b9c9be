//! Batches by column, for Arrow. A column crosses as the three buffers of an Arrow array of strings, which Arrow
//! casts to and from its own types, or else as a list of objects.

use std::sync::Arc;

use headrace_records::{Batch, Digits, Field, Kind, Schema, Type, Value, json};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyList};

use super::from_python::{add_field, push, type_named, write_float};
use super::to_python::object;
use crate::errors::to_python;

/// Its name, the description of its type, its origin and its values.
#[derive(FromPyObject)]
pub struct Column<'py>(String, (String, u32, u32), Option<String>, Values<'py>);

#[derive(FromPyObject)]
enum Values<'py> {
    Objects(Bound<'py, PyList>),
    /// Validity, offsets and data.
    Strings(Option<PyBackedBytes>, PyBackedBytes, PyBackedBytes),
}

impl Values<'_> {
    /// All the strings, end to end.
    fn text(&self) -> Option<&str> {
        if let Self::Strings(.., data) = self { simdutf8::basic::from_utf8(data).ok() } else { None }
    }
}

fn string_at<'a>(valid: Option<&[u8]>, offsets: &[u8], data: &'a str, row: usize) -> Option<Option<&'a str>> {
    if let Some(valid) = valid
        && valid.get(row / 8)? >> (row % 8) & 1 == 0
    {
        return Some(None);
    }
    let offset = |index: usize| Some(u32::from_ne_bytes(*offsets.get(4 * index..)?.first_chunk()?) as usize);
    data.get(offset(row)?..offset(row + 1)?).map(Some)
}

pub fn to_batch(count: usize, columns: &[Column<'_>]) -> PyResult<Batch> {
    let (mut batch, mut schema) = (Batch::default(), Schema::default());
    for (position, Column(name, (kind, precision, scale), origin, _)) in columns.iter().enumerate() {
        add_field(&mut schema, name, position)?;
        let holds = if kind == "decimal" {
            Type::Number(Digits::decimal(*precision, *scale))
        } else {
            type_named(kind)
        };
        schema.fields[position] = Field { holds, origin: origin.as_deref().map(Arc::from) };
    }
    let texts: Vec<_> = columns.iter().map(|column| column.3.text()).collect();
    batch.text.reserve(texts.iter().flatten().map(|text| text.len()).sum());
    for row in 0..count {
        for (field, Column(name, .., values)) in columns.iter().enumerate() {
            let holds = &mut schema.fields[field].holds;
            let text = match values {
                Values::Objects(list) => {
                    push(&mut batch, field, &list.get_item(row)?, holds, None)?;
                    continue;
                }
                Values::Strings(valid, offsets, _) => {
                    texts[field].and_then(|data| string_at(valid.as_deref(), offsets, data, row)).ok_or_else(
                        || PyValueError::new_err(format!("the column {name:?} is not valid UTF-8")),
                    )?
                }
            };
            let start = batch.text.len();
            batch.text.push_str(text.unwrap_or_default());
            let kind = match (text, &*holds) {
                (None, _) => Kind::Null,
                (_, Type::Boolean) => Kind::Boolean,
                // Arrow writes 1.0 as `1`, and has its own words for what is not finite.
                (Some(text), Type::Number(Digits::FLOAT)) if !text.contains('.') => {
                    batch.text.truncate(start);
                    write_float(text.parse()?, &mut batch.text)
                }
                (_, Type::Number(_)) => Kind::Number,
                _ => Kind::Text,
            };
            batch.mark(field, kind, start..batch.text.len());
        }
        batch.end_record().map_err(to_python)?;
    }
    batch.schema = Arc::new(schema);
    Ok(batch)
}

enum Builder<'py> {
    Objects(Bound<'py, PyList>),
    Strings { is_json: bool, valid: Vec<u8>, offsets: Vec<u8>, data: Vec<u8> },
}

/// Each of `forms` is `objects`, `text` or `json`.
pub fn of_batch<'py>(
    py: Python<'py>,
    batch: &Batch,
    schema: &Schema,
    forms: &[String],
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let builder = |form: &String| match &**form {
        "objects" => Builder::Objects(PyList::empty(py)),
        form => Builder::Strings {
            is_json: form == "json",
            valid: vec![0; batch.len().div_ceil(8)],
            offsets: vec![0; 4],
            data: Vec::new(),
        },
    };
    let (mut builders, mut index): (Vec<_>, usize) = (forms.iter().map(builder).collect(), 0);
    batch.for_each_row(schema, |row| {
        for ((builder, value), field) in builders.iter_mut().zip(row).zip(schema.fields.values()) {
            let value: Value<'_> = value.unwrap_or_default();
            match builder {
                Builder::Objects(list) => list.append(object(py, value, &field.holds, 0)?)?,
                Builder::Strings { is_json, valid, offsets, data } => {
                    match value.kind {
                        Kind::Null => {}
                        _ if *is_json => json::write_value(value, data),
                        _ => data.extend_from_slice(value.text.as_bytes()),
                    }
                    valid[index / 8] |= u8::from(value.kind != Kind::Null) << (index % 8);
                    offsets.extend_from_slice(&i32::try_from(data.len())?.to_ne_bytes());
                }
            }
        }
        index += 1;
        PyResult::Ok(())
    })?;
    let finish = |builder| match builder {
        Builder::Objects(list) => Ok(Bound::into_any(list)),
        Builder::Strings { valid, offsets, data, .. } => {
            [valid, offsets, data].map(|buffer| PyBytes::new(py, &buffer)).into_bound_py_any(py)
        }
    };
    builders.into_iter().map(finish).collect()
}
