//! Batches by column, for Arrow. A column crosses as the three buffers of an Arrow array of strings, which Arrow
//! casts to and from its own types, or else as a list of objects.

use std::sync::Arc;

use headrace_engine::{Error, Result};
use headrace_records::{Batch, Digits, Field, Kind, Schema, Type, Value, json};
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

/// How Python wants a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Objects,
    Text,
    Json,
}

impl Form {
    pub fn named(name: &str) -> Self {
        match name {
            "objects" => Self::Objects,
            "json" => Self::Json,
            _ => Self::Text,
        }
    }
}

/// Validity, offsets and data.
type Strings = [Vec<u8>; 3];

/// A batch whose columns are ready for Python, as far as that can be done without it.
pub struct Columns {
    batch: Batch,
    strings: Vec<Option<Strings>>,
}

impl Columns {
    pub fn of(batch: Batch, schema: &Schema, forms: &[Form]) -> Result<Self> {
        let offsets = || {
            let mut offsets = Vec::with_capacity(4 * (batch.len() + 1));
            offsets.extend([0; 4]);
            offsets
        };
        let empty = |form: &Form| {
            (*form != Form::Objects).then(|| [vec![0; batch.len().div_ceil(8)], offsets(), Vec::new()])
        };
        let (mut strings, mut index): (Vec<_>, usize) = (forms.iter().map(empty).collect(), 0);
        batch.for_each_row(schema, |row| {
            for ((strings, value), form) in strings.iter_mut().zip(row).zip(forms) {
                let Some([valid, offsets, data]) = strings else { continue };
                let value: Value<'_> = value.unwrap_or_default();
                match value.kind {
                    Kind::Null => {}
                    _ if *form == Form::Json => json::write_value(value, data),
                    _ => data.extend_from_slice(value.text.as_bytes()),
                }
                valid[index / 8] |= u8::from(value.kind != Kind::Null) << (index % 8);
                offsets
                    .extend_from_slice(&i32::try_from(data.len()).map_err(Error::processing)?.to_ne_bytes());
            }
            index += 1;
            Result::<()>::Ok(())
        })?;
        Ok(Self { batch, strings })
    }

    /// The number of records, and the columns.
    pub fn into_python<'py>(
        self,
        py: Python<'py>,
        schema: &Schema,
    ) -> PyResult<(usize, Vec<Bound<'py, PyList>>)> {
        let list_of = |strings: &Option<Strings>| {
            PyList::new(py, strings.as_slice().as_flattened().iter().map(|buffer| PyBytes::new(py, buffer)))
        };
        let lists = self.strings.iter().map(list_of).collect::<PyResult<Vec<_>>>()?;
        let of_objects: Vec<_> = (0..lists.len()).filter(|column| self.strings[*column].is_none()).collect();
        if !of_objects.is_empty() {
            self.batch.for_each_row(schema, |row| {
                of_objects.iter().try_for_each(|&column| {
                    lists[column].append(object(
                        py,
                        row[column].unwrap_or_default(),
                        &schema.fields[column].holds,
                        0,
                    )?)
                })
            })?;
        }
        Ok((self.batch.len(), lists))
    }
}
