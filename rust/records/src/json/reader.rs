use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use headrace_engine::{Error, Expression, Result, choices, service};
use headrace_lines::Charset;
use headrace_lines::json::Flaw;

use super::frame::Objects;
use super::tree::{self, items, members, shallow};
use crate::declared::SchemaText;
use crate::input::{Chunk, Unread, line_ends};
use crate::{Batch, Batches, Declared, Input, Kind, Pending, RecordReader, Schema, provides};

const MAX_STARTING_DEPTH: usize = 16;

choices! {
    enum Access { Infer = "infer-schema", Text = "schema-text-property" }
}

choices! {
    enum Start { Root = "ROOT_NODE", Nested = "NESTED_FIELD" }
}

service! {
    /// Reads JSON objects as records: an array of them, one on each line, or one after another.
    ///
    /// Numbers stay as they were written, and a record keeps its own fields in its own order.
    #[component("org.apache.nifi.json.JsonTreeReader")]
    pub struct JsonTreeReader {
        /// Takes the records from the first field of this name, as in `{"data": [...]}`.
        #[property("Starting Field Name", formerly = "starting-field-name")]
        starting_field_name: Option<String>,

        /// `ROOT_NODE` sets `starting_field_name` aside.
        #[property("Starting Field Strategy", default = "NESTED_FIELD", nifi_default = "ROOT_NODE", formerly = "starting-field-strategy")]
        starting_field_strategy: Start,

        /// An Avro schema. Records then have just its fields, of its types.
        #[property("Schema Text", formerly = "schema-text")]
        schema_text: Option<Expression>,

        /// Where the schema comes from. Unset, it is `schema_text` if there is one.
        #[property("Schema Access Strategy", formerly = "schema-access-strategy")]
        schema_access_strategy: Option<Access>,
    }

    lacks {
        "Schema Name" = "*", "schema-name" = "*",
        "Schema Inference Cache" = "*", "schema-inference-cache" = "*",
        "Schema Application Strategy" = "SELECTED_PART", "schema-application-strategy" = "SELECTED_PART",
        "Max String Length" = "*",
        "Allow Comments" = "false",
        "Parsing Strategy" = "STANDARD",
    }

    prepare = Reading::of;
}

struct Reading {
    starting_field: Option<Arc<str>>,
    schema_text: SchemaText,
}

provides!(Reading: RecordReader);

pub(crate) fn plain_reader() -> Arc<dyn RecordReader> {
    Arc::new(Reading { starting_field: None, schema_text: SchemaText::None })
}

impl Reading {
    fn of(settings: JsonTreeReader) -> Result<Self, String> {
        let is_chosen = settings.schema_access_strategy.map(|access| access == Access::Text);
        let starting_field =
            settings.starting_field_name.filter(|_| settings.starting_field_strategy == Start::Nested);
        Ok(Self {
            starting_field: starting_field.map(Arc::from),
            schema_text: SchemaText::new(settings.schema_text, is_chosen)?,
        })
    }
}

impl RecordReader for Reading {
    fn batches(&self, input: &Input) -> Result<Batches> {
        let (mut objects, field) =
            (Objects::new(Unread::open(input, Charset::default())?), self.starting_field.clone());
        let batches = std::iter::from_fn(move || objects.next().transpose()).map(move |framed| {
            let ((chunk, objects), field) = (framed?, field.clone());
            Ok(Box::new(move || parse(chunk, &objects, field.as_deref())) as Pending)
        });
        Ok(Declared::fit_all(self.schema_text.evaluate(&input.flowfile)?, Box::new(batches)))
    }
}

fn parse(chunk: Chunk, objects: &[Range<usize>], starting_field: Option<&str>) -> Result<Batch> {
    let (first_line, mut text) = (chunk.line, chunk.into_text("Save the JSON as UTF-8")?);
    let mut parser =
        Parser { text: &text, batch: Batch::default(), schema: Schema::default(), last_records: Vec::new() };
    for range in objects {
        let object = &text[range.clone()];
        let outcome = match starting_field {
            None => parser.record(object),
            Some(name) => tree::walk(object, |_, _| Ok(())).map(|_| parser.records_under(name, object)),
        };
        let line_at = |at: usize| first_line + line_ends(&text.as_bytes()[..range.start + at]);
        match outcome {
            Ok(Ok(())) => {}
            Ok(Err(problem)) => {
                return Err(Error::Processing(format!("the record at line {}: {problem}", line_at(0))));
            }
            Err(Flaw { at, problem }) => {
                let problem = if at < object.len() { problem.describe() } else { "it ends too soon" };
                return Err(Error::Processing(format!("line {} is not valid JSON: {problem}", line_at(at))));
            }
        }
    }
    let Parser { mut batch, schema, .. } = parser;
    text.push_str(&batch.text);
    (batch.text, batch.schema) = (text, Arc::new(schema));
    Ok(batch)
}

struct Parser<'a> {
    text: &'a str,
    /// Its own text is what had to be rewritten, and is put after `text` in the end.
    batch: Batch,
    schema: Schema,
    /// For each field, the number of the last record that had it.
    last_records: Vec<usize>,
}

impl<'a> Parser<'a> {
    fn record(&mut self, object: &'a str) -> Result<Result<()>, Flaw> {
        let (number, mut guess) = (self.batch.len() + 1, 0);
        let outcome = tree::walk(object, |name, raw| {
            let field = self.schema.position(name, guess)?;
            guess = field + 1;
            self.last_records.resize(self.schema.fields.len(), 0);
            if std::mem::replace(&mut self.last_records[field], number) == number {
                return Err(Error::Processing(format!("it has two fields named {name:?}")));
            }
            self.value(field, raw)
        });
        outcome.map(|outcome| outcome.and_then(|()| self.batch.end_record()))
    }

    #[inline]
    fn value(&mut self, field: usize, raw: &'a str) -> Result<()> {
        let kind = shallow(raw).kind;
        let text = match kind {
            Kind::Text => tree::string(raw)?,
            Kind::Nested if raw.bytes().any(|byte| byte <= b' ') => {
                tree::tokens(raw).map(|token| token.0).collect()
            }
            Kind::Null => raw[..0].into(),
            _ => raw.into(),
        };
        let start = match &text {
            Cow::Borrowed(part) => part.as_ptr().addr() - self.text.as_ptr().addr(),
            Cow::Owned(rewritten) => {
                self.batch.text.push_str(rewritten);
                self.text.len() + self.batch.text.len() - rewritten.len()
            }
        };
        self.batch.mark(field, kind, start..start + text.len());
        Ok(())
    }

    fn records_under(&mut self, name: &str, document: &'a str) -> Result<()> {
        let found =
            find(name, document, 0)?.ok_or_else(|| Error::Processing(format!("it has no field {name:?}")))?;
        let mut record = |raw: &'a str| match raw.starts_with('{') {
            true => self.record(raw).map_err(|flaw| Error::processing(flaw.problem.describe()))?,
            false => Err(Error::Processing(format!("its {name:?} holds something other than objects"))),
        };
        if found.starts_with('[') { items(found, record) } else { record(found) }
    }
}

fn find<'a>(wanted: &str, nested: &'a str, depth: usize) -> Result<Option<&'a str>> {
    let mut found = None;
    members(nested, |name, raw| {
        if found.is_none() && name == wanted {
            found = Some(raw);
        } else if found.is_none() && depth < MAX_STARTING_DEPTH && shallow(raw).kind == Kind::Nested {
            found = find(wanted, raw, depth + 1)?;
        }
        Ok(())
    })?;
    Ok(found)
}
