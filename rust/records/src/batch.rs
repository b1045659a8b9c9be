//! Some records in memory: one text, and a flat list of where their values lie in it.

use std::ops::Range;
use std::sync::Arc;

use headrace_engine::{Error, Result};

use crate::{Schema, Type};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Null,
    /// `true` or `false`, in any letter case.
    Boolean,
    /// As JSON spells one.
    Number,
    Text,
    /// A list or an object, as compact JSON.
    Nested,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl Value<'_> {
    #[inline]
    pub fn is_true(&self) -> bool {
        self.text.len() == "true".len()
    }
}

#[derive(Clone, Copy)]
struct Cell {
    start: u32,
    end: u32,
    field: u16,
    kind: Kind,
}

/// A record has only the fields that it was written with, in its own order.
#[derive(Clone, Default)]
pub struct Batch {
    /// The type of a field that is `Null` here is still to be found from its values.
    pub schema: Arc<Schema>,
    pub text: String,
    cells: Vec<Cell>,
    /// Where each record ends among the cells.
    ends: Vec<u32>,
    /// Its guessed values have their types, and keep them.
    is_settled: bool,
    /// The cells that were rewritten as numbers, by position and as they were.
    rewritten: Vec<(usize, Cell)>,
}

impl Batch {
    /// Whoever fills a batch ends it once its text has about this size.
    pub const BYTES: usize = 256 << 10;
    pub const MAX_RECORD_BYTES: usize = 256 << 20;

    pub fn new(schema: Arc<Schema>) -> Self {
        Self { schema, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn memory_bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.cells) + size_of_val(&*self.ends)
    }

    /// Adds a value to the record that is being built, given its place in `text`.
    #[inline]
    pub fn mark(&mut self, field: usize, kind: Kind, Range { start, end }: Range<usize>) {
        self.cells.push(Cell { start: start as u32, end: end as u32, field: field as u16, kind });
    }

    #[inline]
    pub fn push(&mut self, field: usize, value: Value<'_>) {
        let start = self.text.len();
        self.text.push_str(value.text);
        self.mark(field, value.kind, start..self.text.len());
    }

    #[inline]
    pub fn end_record(&mut self) -> Result<()> {
        self.ends.push(self.cells.len() as u32);
        if self.text.len() > 4 * Self::MAX_RECORD_BYTES { Err(Self::too_long("a record")) } else { Ok(()) }
    }

    pub(crate) fn too_long(what: &str) -> Error {
        Error::Processing(format!("{what} is longer than {} MiB", Self::MAX_RECORD_BYTES >> 20))
    }

    /// Forgets the values of the record that is being built.
    pub(crate) fn drop_record(&mut self) {
        self.cells.truncate(self.ends.last().map_or(0, |end| *end as usize));
    }

    /// The values of a record, each with the position of its field in this batch's schema.
    #[inline]
    pub fn record(&self, index: usize) -> impl Iterator<Item = (usize, Value<'_>)> {
        self.cells_of(index).iter().map(|cell| self.value(cell))
    }

    /// Every value, after its field.
    pub(crate) fn values(&self) -> impl Iterator<Item = (usize, Value<'_>)> {
        self.cells.iter().map(|cell| self.value(cell))
    }

    /// Replaces each text for which `as_number`, given its field, gives another. If its column turns out to hold
    /// text, it gets its own back.
    pub(crate) fn rewrite_as_numbers(&mut self, as_number: impl Fn(usize, &str) -> Option<String>) {
        for (position, cell) in self.cells.iter_mut().enumerate() {
            let written = &self.text[cell.start as usize..cell.end as usize];
            if let Some(text) = as_number(cell.field.into(), written) {
                self.rewritten.push((position, *cell));
                cell.start = self.text.len() as u32;
                self.text.push_str(&text);
                cell.end = self.text.len() as u32;
            }
        }
    }

    pub(crate) fn value_of(&self, index: usize, field: usize) -> Option<Value<'_>> {
        self.cells_of(index)
            .iter()
            .find(|cell| usize::from(cell.field) == field)
            .map(|cell| self.value(cell).1)
    }

    #[inline(always)]
    fn cells_of(&self, index: usize) -> &[Cell] {
        let start = index.checked_sub(1).map_or(0, |earlier| self.ends[earlier]);
        &self.cells[start as usize..self.ends[index] as usize]
    }

    #[inline(always)]
    fn value(&self, cell: &Cell) -> (usize, Value<'_>) {
        (
            cell.field.into(),
            Value { kind: cell.kind, text: &self.text[cell.start as usize..cell.end as usize] },
        )
    }

    /// Hands `visit` each record as a value for every field of `schema`, with `None` for one that it lacks.
    #[inline]
    pub fn for_each_row<'a, E>(
        &'a self,
        schema: &Schema,
        mut visit: impl FnMut(&[Option<Value<'a>>]) -> Result<(), E>,
    ) -> Result<(), E> {
        let columns: Vec<_> = self.schema.names().map(|name| schema.fields.get_index_of(name)).collect();
        let mut row = vec![None; schema.fields.len()];
        (0..self.len()).try_for_each(|index| {
            row.fill(None);
            for (field, value) in self.record(index) {
                if let Some(column) = columns[field] {
                    row[column] = Some(value);
                }
            }
            visit(&row)
        })
    }

    /// Its schema, with the types that its values show.
    pub(crate) fn inferred(&self) -> Result<Schema> {
        let mut schema = Schema::clone(&self.schema);
        let is_guessed = schema.is_guessed;
        let mut unknown: Vec<_> = schema
            .fields
            .values_mut()
            .map(|field| Some(&mut field.holds).filter(|holds| **holds == Type::Null))
            .collect();
        for cell in self.cells.iter().filter(|cell| cell.kind != Kind::Null) {
            match &mut unknown[usize::from(cell.field)] {
                None => {}
                Some(Type::Text) if cell.kind == Kind::Text => {}
                Some(_) if is_guessed && cell.start == cell.end => {}
                Some(holds) if is_guessed => holds.guess(self.value(cell).1.text),
                Some(holds) => holds.observe(self.value(cell).1, 0)?,
            }
        }
        Ok(schema)
    }

    /// Gives guessed values the type that their column has in the whole input.
    pub(crate) fn settle(&mut self, whole: &Schema) {
        if !self.schema.is_guessed || self.is_settled {
            return;
        }
        self.is_settled = true;
        let kind_of = |name| whole.fields.get(name).map_or(Kind::Text, |field| field.holds.guessed_kind());
        let kinds: Vec<Kind> = self.schema.names().map(kind_of).collect();
        for cell in self.cells.iter_mut().filter(|cell| cell.kind != Kind::Null) {
            let kind = kinds[usize::from(cell.field)];
            cell.kind = if kind != Kind::Text && cell.start == cell.end { Kind::Null } else { kind };
        }
        for (position, written) in std::mem::take(&mut self.rewritten) {
            if self.cells[position].kind == Kind::Text {
                self.cells[position] = written;
            }
        }
    }

    /// Takes in the records of `other`, if it has the same fields and both are small.
    pub(crate) fn absorb(this: &mut Arc<Self>, other: &Self) -> bool {
        let fits = this.memory_bytes() + other.memory_bytes() <= Self::BYTES
            && this.is_settled == other.is_settled
            && this.schema == other.schema
            && this.schema.names().eq(other.schema.names());
        if fits {
            let this = Arc::make_mut(this);
            let (offset, earlier) = (this.text.len() as u32, this.cells.len() as u32);
            this.text.push_str(&other.text);
            let moved = |cell: &Cell| Cell { start: cell.start + offset, end: cell.end + offset, ..*cell };
            this.cells.extend(other.cells.iter().map(moved));
            this.rewritten
                .extend(other.rewritten.iter().map(|(at, cell)| (at + earlier as usize, moved(cell))));
            this.ends.extend(other.ends.iter().map(|end| end + earlier));
        }
        fits
    }
}
