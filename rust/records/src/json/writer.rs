use std::sync::Arc;

use headrace_engine::model::FlowFile;
use headrace_engine::{Expression, Result, choices, service};

use super::tree::{tokens, write_string, write_value};
use crate::declared::SchemaText;
use crate::writing::Access;
use crate::{Batch, Encoded, Format, Kind, RecordWriter, Schema, provides};

/// Deeper values get no more indentation, so that output stays in proportion to input.
const MAX_INDENT: usize = 64;

choices! {
    enum Grouping { Array = "output-array", Lines = "output-oneline" }
}

choices! {
    enum Nulls { Never = "never-suppress", Always = "always-suppress", Missing = "suppress-missing" }
}

service! {
    /// Writes records as JSON objects. Numbers stay as they were written.
    #[component("org.apache.nifi.json.JsonRecordSetWriter")]
    pub struct JsonRecordSetWriter {
        /// Whether to write one array, or an object on each line.
        #[property("Output Grouping", default = "output-array", positional, formerly = "output-grouping")]
        output_grouping: Grouping,

        /// Whether to indent an array over many lines.
        #[property("Pretty Print JSON", default = "false")]
        pretty_print_json: bool,

        /// `always-suppress` leaves out a record's fields that are null. A field that a record lacks is never added.
        #[property("Suppress Null Values", default = "never-suppress", formerly = "suppress-nulls")]
        suppress_null_values: Nulls,

        /// An Avro schema. Records then have just its fields, of its types.
        #[property("Schema Text", formerly = "schema-text")]
        schema_text: Option<Expression>,

        /// Where the schema comes from. Unset, it is `schema_text` if there is one.
        #[property("Schema Access Strategy", formerly = "schema-access-strategy")]
        schema_access_strategy: Option<Access>,
    }

    lacks {
        "Schema Name" = "*", "schema-name" = "*",
        "Schema Cache" = "*", "schema-cache" = "*",
        "schema-protocol-version" = "*",
        "Schema Write Strategy" = "no-schema",
        "Allow Scientific Notation" = "*",
        "Compression Format" = "none", "compression-format" = "none",
        "Compression Level" = "*", "compression-level" = "*",
    }

    prepare = Writing::of;
}

#[derive(Clone, Copy, Default)]
struct Style {
    is_array: bool,
    is_pretty: bool,
    omits_nulls: bool,
}

struct Writing {
    style: Style,
    schema_text: SchemaText,
}

provides!(Writing: RecordWriter);

impl Writing {
    fn of(settings: JsonRecordSetWriter) -> Result<Self, String> {
        let style = Style {
            is_array: settings.output_grouping == Grouping::Array,
            is_pretty: settings.pretty_print_json,
            omits_nulls: settings.suppress_null_values == Nulls::Always,
        };
        if style.is_pretty && !style.is_array {
            return Err("pretty_print_json cannot keep to one line for each record".into());
        }
        Ok(Self {
            style,
            schema_text: Access::choose(settings.schema_access_strategy, settings.schema_text)?,
        })
    }
}

impl RecordWriter for Writing {
    fn format(&self, _: &Arc<Schema>, flowfile: &FlowFile) -> Result<Format> {
        Ok(self.style.format().fitting(self.schema_text.evaluate(flowfile)?))
    }
}

pub(crate) fn plain_format() -> Format {
    Style::default().format()
}

impl Style {
    fn format(self) -> Format {
        let (opening, closing): (&[u8], &[u8]) = match self {
            Self { is_pretty: true, .. } => (b"[", b" ]"),
            Self { is_array: true, .. } => (b"[", b"]"),
            _ => (b"", b""),
        };
        Format {
            mime_type: "application/json".into(),
            opening: opening.into(),
            closing,
            separator_length: self.is_array.into(),
            encode: Box::new(move |batch| Ok(self.encode(batch))),
            whole: None,
        }
    }

    fn encode(self, batch: &Batch) -> Encoded {
        let key = |name| {
            let mut key = Vec::new();
            write_string(name, &mut key);
            key.push(b':');
            key
        };
        let keys: Vec<Vec<u8>> = batch.schema.names().map(key).collect();
        let Encoded { bytes: mut out, mut ends } = Encoded::for_batch(batch);
        for index in 0..batch.len() {
            if self.is_array {
                out.push(b',');
            }
            let start = out.len();
            out.push(b'{');
            for (field, value) in batch.record(index) {
                if !(self.omits_nulls && value.kind == Kind::Null) {
                    out.extend_from_slice(&keys[field]);
                    write_value(value, &mut out);
                    out.push(b',');
                }
            }
            out.pop_if(|last| *last == b',');
            out.push(b'}');
            if self.is_pretty {
                let compact = out.split_off(start);
                out.extend_from_slice(indented(&String::from_utf8_lossy(&compact)).as_bytes());
            } else if !self.is_array {
                out.push(b'\n');
            }
            ends.push(out.len());
        }
        Encoded { bytes: out, ends }
    }
}

/// An item of an array in NiFi's layout: objects over many lines, and arrays along one.
fn indented(compact: &str) -> String {
    let (mut out, mut open, mut depth) = (String::from(" "), Vec::new(), 0);
    let new_line = |out: &mut String, depth: usize| {
        out.push('\n');
        out.extend(std::iter::repeat_n("  ", depth.min(MAX_INDENT)));
    };
    let mut tokens = tokens(compact).peekable();
    while let Some(token) = tokens.next() {
        match token {
            ('{', true) if tokens.next_if_eq(&('}', true)).is_some() => out.push_str("{ }"),
            ('[', true) if tokens.next_if_eq(&(']', true)).is_some() => out.push_str("[ ]"),
            (letter @ ('{' | '[' | ','), true) => {
                open.extend((letter != ',').then_some(letter));
                depth += usize::from(letter == '{');
                out.push(letter);
                if open.last() == Some(&'{') { new_line(&mut out, depth) } else { out.push(' ') }
            }
            (letter @ ('}' | ']'), true) => {
                open.pop();
                depth -= usize::from(letter == '}');
                if letter == '}' {
                    new_line(&mut out, depth)
                } else {
                    out.push(' ')
                }
                out.push(letter);
            }
            (':', true) => out.push_str(" : "),
            (letter, _) => out.push(letter),
        }
    }
    out
}
