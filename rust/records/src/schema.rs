//! The names and types of fields, and how they are found from values.

use std::collections::HashMap;
use std::sync::Arc;

use headrace_engine::{Error, Result};
use indexmap::IndexMap;

use crate::{Digits, Kind, Value, json};

const MAX_FIELDS: usize = 50_000;
/// An object with more names than this, or deeper than this, is data rather than structure.
const MAX_NESTED_FIELDS: usize = 1000;
const MAX_TYPED_DEPTH: usize = 32;

pub type Fields = IndexMap<String, Field, foldhash::fast::RandomState>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    pub fields: Fields,
    /// Its values were all written as text, as in CSV. They are numbers or booleans only if a whole column is.
    pub is_guessed: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    pub holds: Type,
    /// Its exact type in the format that it came from, for a writer that understands it.
    pub origin: Option<Arc<str>>,
}

/// Any type may hold nulls. Bytes are text in Base64, and dates and times are text in ISO 8601.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    /// Nothing but nulls so far.
    #[default]
    Null,
    Boolean,
    Number(Digits),
    Text,
    Bytes,
    Date,
    Time,
    /// A date and a time without an offset.
    DateTime,
    /// A date and a time with one.
    Instant,
    List(Box<Type>),
    Record(Box<Fields>),
    Mixed,
}

impl From<Type> for Field {
    fn from(holds: Type) -> Self {
        Self { holds, origin: None }
    }
}

impl Schema {
    /// The position of a field, which is added if it is new. Records mostly repeat their order, so `guess` is tried first.
    #[inline]
    pub fn position(&mut self, name: &str, guess: usize) -> Result<usize> {
        if self.fields.get_index(guess).is_some_and(|pair| pair.0 == name) {
            return Ok(guess);
        }
        let position = self.fields.get_index_of(name);
        let position = position.unwrap_or_else(|| self.fields.insert_full(name.into(), Field::default()).0);
        self.check_width().map(|()| position)
    }

    fn check_width(&self) -> Result<()> {
        if self.fields.len() > MAX_FIELDS {
            return Err(Error::Processing(format!(
                "the records have more than {MAX_FIELDS} different fields"
            )));
        }
        Ok(())
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// Its name for a field that is spelled just so, or else in another letter case.
    pub(crate) fn spelling_of(&self, name: &str) -> Option<&str> {
        let in_any_case = || {
            let wanted = name.to_lowercase();
            self.names().find(|own| own.to_lowercase() == wanted)
        };
        self.fields.get_key_value(name).map(|pair| pair.0.as_str()).or_else(in_any_case)
    }

    /// This one with the names that `model` has in another letter case spelled as there, if there are any.
    pub(crate) fn spelled_like(&self, model: &Self) -> Option<Self> {
        let strange = || self.names().filter(|name| !model.fields.contains_key(*name));
        strange().next()?;
        let missing = model.names().filter(|name| !self.fields.contains_key(*name));
        let mut missing: HashMap<_, _> = missing.map(|name| (name.to_lowercase(), name)).collect();
        let renamed: HashMap<_, _> =
            strange().filter_map(|name| Some((name, missing.remove(&name.to_lowercase())?))).collect();
        let respelled = |(name, field): (&String, &Field)| {
            (renamed.get(&**name).map_or_else(|| name.clone(), |&new| new.into()), field.clone())
        };
        (!renamed.is_empty()).then(|| Self { fields: self.fields.iter().map(respelled).collect(), ..*self })
    }

    /// Whether records come out as the same CSV or JSON under either.
    pub(crate) fn writes_like(&self, other: &Self) -> bool {
        let same_kind = |(a, b): (&Field, &Field)| a.holds.guessed_kind() == b.holds.guessed_kind();
        self.is_guessed == other.is_guessed
            && self.names().eq(other.names())
            && (!self.is_guessed || self.fields.values().zip(other.fields.values()).all(same_kind))
    }

    pub(crate) fn merge(&mut self, other: &Self) -> Result<()> {
        if !other.fields.is_empty() {
            self.is_guessed = other.is_guessed && (self.is_guessed || self.fields.is_empty());
        }
        merge_fields(
            &mut self.fields,
            &other.fields,
            if self.is_guessed { &Type::Text } else { &Type::Mixed },
        );
        self.check_width()
    }
}

fn merge_fields(fields: &mut Fields, others: &Fields, otherwise: &Type) {
    for (name, other) in others {
        match fields.get_mut(name) {
            Some(field) => {
                field.origin.take_if(|origin| Some(&*origin) != other.origin.as_ref());
                field.holds.merge_or(&other.holds, otherwise);
            }
            None => _ = fields.insert(name.clone(), other.clone()),
        }
    }
}

pub(crate) fn is_boolean(text: &str) -> bool {
    text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
}

/// What lies beyond any float is more likely a code, such as `12e345`.
#[inline]
fn number_in(text: &str) -> Option<Digits> {
    Digits::of(text)
        .filter(|digits| digits.fits_float || digits.whole.max(digits.scale) < Digits::FLOAT.whole)
}

impl Type {
    /// Widens it to hold the values of `other` too.
    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.merge_or(other, &Self::Mixed);
    }

    #[inline]
    fn merge_or(&mut self, other: &Self, otherwise: &Self) {
        match (&mut *self, other) {
            (Self::Number(digits), Self::Number(other)) => digits.merge(*other),
            (_, Self::Null) | (Self::Text, Self::Text) => {}
            _ => self.merge_rest(other, otherwise),
        }
    }

    fn merge_rest(&mut self, other: &Self, otherwise: &Self) {
        match (&mut *self, other) {
            (Self::Null, _) => *self = other.clone(),
            (Self::List(item), Self::List(other)) => item.merge(other),
            (Self::Record(fields), Self::Record(others)) if fields.len() <= MAX_NESTED_FIELDS => {
                merge_fields(fields, others, otherwise);
            }
            (this, _) if this == other => {}
            (this, _) => *this = otherwise.clone(),
        }
    }

    /// What the values of a guessed column of this type become.
    pub(crate) fn guessed_kind(&self) -> Kind {
        match self {
            Self::Number(_) => Kind::Number,
            Self::Boolean => Kind::Boolean,
            Self::Null => Kind::Null,
            _ => Kind::Text,
        }
    }

    /// Widens it to hold text that may spell a number or a boolean.
    #[inline]
    pub(crate) fn guess(&mut self, text: &str) {
        match self {
            Self::Text => {}
            Self::Number(digits) => match number_in(text) {
                Some(other) => digits.merge(other),
                None => *self = Self::Text,
            },
            _ if is_boolean(text) => *self = Self::Boolean,
            Self::Null => *self = number_in(text).map_or(Self::Text, Self::Number),
            _ => *self = Self::Text,
        }
    }

    #[inline]
    pub(crate) fn observe(&mut self, value: Value<'_>, depth: usize) -> Result<()> {
        match value.kind {
            Kind::Null => {}
            Kind::Boolean => self.merge(&Self::Boolean),
            Kind::Number => self.merge(&Digits::of(value.text).map_or(Self::Mixed, Self::Number)),
            Kind::Text => self.merge(&Self::Text),
            Kind::Nested => self.observe_nested(value.text, depth)?,
        }
        Ok(())
    }

    fn observe_nested(&mut self, text: &str, depth: usize) -> Result<()> {
        let is_list = text.starts_with('[');
        if *self == Self::Null && depth < MAX_TYPED_DEPTH {
            *self = if is_list { Self::List(Box::default()) } else { Self::Record(Box::default()) };
        }
        match self {
            Self::List(item) if is_list => {
                json::items(text, |raw| item.observe(json::shallow(raw), depth + 1))
            }
            Self::Record(fields) if !is_list && fields.len() <= MAX_NESTED_FIELDS => {
                json::members(text, |name, raw| {
                    let known = fields.get_index_of(name);
                    let position =
                        known.unwrap_or_else(|| fields.insert_full(name.into(), Field::default()).0);
                    fields[position].holds.observe(json::shallow(raw), depth + 1)
                })
            }
            _ => {
                *self = Self::Mixed;
                Ok(())
            }
        }
    }
}
