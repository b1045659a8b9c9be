//! A schema that the user states, in Avro's notation, and fitting records to it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use headrace_engine::model::FlowFile;
use headrace_engine::{Error, Expression, Result, Subject};
use serde_json::Value as Json;

use crate::reading::then;
use crate::schema::is_boolean;
use crate::{Batch, Batches, Digits, Kind, Schema, Type, Value, json};

pub(crate) struct Declared {
    /// Lists, maps, records and unions are `Null` here. They pass as they are, and their values give their type.
    pub schema: Arc<Schema>,
    rules: Vec<Rule>,
    by_lower_case: HashMap<String, usize>,
}

struct Rule {
    is_required: bool,
    default: Option<(Kind, String)>,
}

/// Where a service gets its declared schema from, if it has one.
pub(crate) enum SchemaText {
    None,
    Fixed(Arc<Declared>),
    Varying(Expression),
}

impl SchemaText {
    /// `is_chosen` is what the service's strategy says, if that is set.
    pub fn new(text: Option<Expression>, is_chosen: Option<bool>) -> Result<Self, String> {
        match (text, is_chosen) {
            (None, Some(true)) => Err("this schema_access_strategy needs schema_text".into()),
            (None, _) | (_, Some(false)) => Ok(Self::None),
            (Some(text), _) => match text.constant() {
                Some(fixed) => Declared::parse(fixed).map(Self::Fixed),
                None => Ok(Self::Varying(text)),
            },
        }
    }

    pub fn evaluate(&self, flowfile: &FlowFile) -> Result<Option<Arc<Declared>>> {
        match self {
            Self::None => Ok(None),
            Self::Fixed(declared) => Ok(Some(declared.clone())),
            Self::Varying(text) => {
                Declared::parse(&text.evaluate(&Subject(flowfile))?).map(Some).map_err(Error::Processing)
            }
        }
    }
}

fn type_of(avro: &Json) -> Result<Type, String> {
    if let Json::Array(choices) = avro {
        let others: Vec<_> = choices.iter().filter(|choice| *choice != "null").collect();
        return if let [only] = others[..] { type_of(only) } else { Ok(Type::Null) };
    }
    let number = |name| avro[name].as_u64().unwrap_or(0).min(u16::MAX.into()) as u32;
    let name = avro.as_str().or(avro["type"].as_str()).ok_or("it has no type")?;
    Ok(match (avro["logicalType"].as_str().unwrap_or_default(), name) {
        ("decimal", _) => Type::Number(Digits::decimal(number("precision"), number("scale"))),
        ("date", _) => Type::Date,
        ("time-millis" | "time-micros", _) => Type::Time,
        ("timestamp-millis" | "timestamp-micros", _) => Type::Instant,
        ("local-timestamp-millis" | "local-timestamp-micros", _) => Type::DateTime,
        (_, "boolean") => Type::Boolean,
        (_, "int" | "long") => Type::Number(Digits::INTEGER),
        (_, "float" | "double") => Type::Number(Digits::FLOAT),
        (_, "string" | "enum") => Type::Text,
        (_, "bytes" | "fixed") => Type::Bytes,
        (_, "null" | "array" | "map" | "record") => Type::Null,
        // The name of a record that the schema has defined.
        _ if name.contains(|letter: char| letter == '.' || letter.is_uppercase()) => Type::Null,
        _ => return Err(format!("{name:?} is not an Avro type")),
    })
}

impl Declared {
    fn parse(text: &str) -> Result<Arc<Self>, String> {
        let avro: Json =
            serde_json::from_str(text).map_err(|error| format!("schema_text is not JSON: {error}"))?;
        let fields = avro["fields"].as_array().ok_or("schema_text is not an Avro record with \"fields\"")?;
        let (mut schema, mut rules) = (Schema::default(), Vec::new());
        for field in fields {
            let name = field["name"].as_str().ok_or("a field of schema_text has no name")?;
            let position = schema.position(name, 0).map_err(|error| error.to_string())?;
            if position < rules.len() {
                return Err(format!("schema_text has two fields named {name:?}"));
            }
            let avro = &field["type"];
            schema.fields[position].holds =
                type_of(avro).map_err(|problem| format!("the field {name:?} of schema_text: {problem}"))?;
            let default = field.get("default").map(|default| match default {
                Json::String(text) => (Kind::Text, text.clone()),
                other => (json::shallow(&other.to_string()).kind, other.to_string()),
            });
            let may_be_null =
                avro == "null" || avro.as_array().is_some_and(|choices| choices.contains(&"null".into()));
            rules.push(Rule { is_required: !may_be_null, default });
        }
        let by_lower_case = schema.names().map(str::to_lowercase).zip(0..).collect();
        Ok(Arc::new(Self { schema: Arc::new(schema), rules, by_lower_case }))
    }

    /// The records with just the declared fields, in their order and of their types.
    pub fn fit(&self, batch: &Batch) -> Result<Batch> {
        let mut fitted = Batch::new(self.schema.clone());
        let (aliases, mut index) = (self.aliases_in(&batch.schema), 0);
        batch.for_each_row(&self.schema, |row| {
            let mut row = Cow::Borrowed(row);
            for &(field, position) in &aliases {
                if row[position].is_none() {
                    row.to_mut()[position] = batch.value_of(index, field);
                }
            }
            index += 1;
            for (position, ((name, field), rule)) in self.schema.fields.iter().zip(&self.rules).enumerate() {
                let default = rule.default.as_ref().map(|(kind, text)| Value { kind: *kind, text });
                let given = row[position].filter(|value| value.kind != Kind::Null || !rule.is_required);
                // An empty CSV field is all that a required string can be empty by.
                let empty = (batch.schema.is_guessed && field.holds == Type::Text && row[position].is_some())
                    .then_some(Value { kind: Kind::Text, text: "" });
                let value = given.or(default).or(empty).unwrap_or_default();
                let (kind, text) = convert(value, &field.holds).map_err(|wanted| {
                    let shown: String = value.text.chars().take(60).collect();
                    Error::Processing(format!(
                        "the field {name:?} is {shown:?}, and schema_text asks for {wanted}"
                    ))
                })?;
                if kind == Kind::Null && rule.is_required {
                    return Err(Error::Processing(format!(
                        "a record has no {name:?}, which schema_text requires"
                    )));
                }
                fitted.push(position, Value { kind, text: &text });
            }
            fitted.end_record()
        })?;
        Ok(fitted)
    }

    /// The fields that are declared only in another letter case, each with the position of the declared one.
    fn aliases_in(&self, schema: &Schema) -> Vec<(usize, usize)> {
        let strange = schema.names().enumerate().filter(|pair| !self.schema.fields.contains_key(pair.1));
        strange.filter_map(|(field, name)| Some((field, self.position_of(name)?))).collect()
    }

    /// That of the field that is spelled just so, or else in another letter case.
    pub fn position_of(&self, name: &str) -> Option<usize> {
        self.schema
            .fields
            .get_index_of(name)
            .or_else(|| self.by_lower_case.get(&name.to_lowercase()).copied())
    }

    pub fn fit_all(declared: Option<Arc<Self>>, batches: Batches) -> Batches {
        let Some(declared) = declared else { return batches };
        then(batches, move |batch| declared.fit(&batch))
    }
}

/// The error is what the value should have been.
fn convert<'a>(Value { kind, text }: Value<'a>, to: &Type) -> Result<(Kind, Cow<'a, str>), String> {
    let trimmed = text.trim();
    let checked = |is_right: bool, kind, wanted: &str| {
        if is_right { Ok((kind, trimmed.into())) } else { Err(wanted.into()) }
    };
    let has_offset = || trimmed.parse::<jiff::Timestamp>().is_ok();
    match to {
        _ if kind == Kind::Null => Ok((kind, "".into())),
        Type::Null | Type::Mixed | Type::List(_) | Type::Record(_) => Ok((kind, text.into())),
        Type::Text | Type::Bytes => Ok((Kind::Text, text.into())),
        _ if trimmed.is_empty() => Ok((Kind::Null, "".into())),
        Type::Boolean => checked(is_boolean(trimmed), Kind::Boolean, "true or false"),
        Type::Number(digits) => number(trimmed, *digits).map(|text| (Kind::Number, text)),
        Type::Date => checked(
            trimmed.len() == 10 && trimmed.parse::<jiff::civil::Date>().is_ok(),
            Kind::Text,
            "a date such as 2024-12-31",
        ),
        Type::Time => checked(
            trimmed.get(2..3) == Some(":") && trimmed.parse::<jiff::civil::Time>().is_ok(),
            Kind::Text,
            "a time such as 23:59:00",
        ),
        Type::DateTime => checked(
            trimmed.parse::<jiff::civil::DateTime>().is_ok() && !has_offset(),
            Kind::Text,
            "a time without an offset, such as 2024-12-31T23:59:00",
        ),
        Type::Instant => {
            checked(has_offset(), Kind::Text, "a time with an offset, such as 2024-12-31T23:59:00Z")
        }
    }
}

fn number(text: &str, room: Digits) -> Result<Cow<'_, str>, String> {
    let spelled: Cow<'_, str> = if Digits::of(text).is_some() { text.into() } else { respelled(text).into() };
    let (whole, fraction) = spelled.split_once('.').unwrap_or((&spelled, ""));
    match Digits::of(&spelled) {
        Some(digits) if room.fits_integer && digits.fits_integer => Ok(spelled),
        Some(_)
            if room.fits_integer
                && whole.parse::<i64>().is_ok()
                && fraction.bytes().all(|digit| digit == b'0') =>
        {
            Ok(whole.to_owned().into())
        }
        _ if room.fits_integer => Err("a whole number of up to 64 bits".into()),
        Some(digits) if digits.whole <= room.whole && digits.scale <= room.scale => Ok(spelled),
        _ if room.fits_float => Err("a number".into()),
        _ => Err(format!(
            "a number with up to {} digits before the point and {} after it",
            room.whole, room.scale
        )),
    }
}

/// `+1`, `007` and `.5` as JSON spells them.
fn respelled(text: &str) -> String {
    let (sign, rest) =
        text.strip_prefix('-').map_or(("", text.strip_prefix('+').unwrap_or(text)), |rest| ("-", rest));
    let digits = rest.trim_start_matches('0');
    let needs_zero = digits.starts_with('.') || (digits.is_empty() && !rest.is_empty());
    format!("{sign}{}{digits}", if needs_zero { "0" } else { "" })
}
