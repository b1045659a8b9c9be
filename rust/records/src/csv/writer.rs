use std::sync::Arc;

use headrace_engine::model::FlowFile;
use headrace_engine::{Error, Expression, Result, choices, service};
use headrace_lines::Charset;

use super::dialect::{Character, Dialect, Escaped, Preset, is_line_end};
use crate::declared::SchemaText;
use crate::digits::Digits;
use crate::writing::Access;
use crate::{Batch, Encoded, Format, Kind, RecordWriter, Schema, Value, provides};

choices! {
    enum Quoting { Minimal = "MINIMAL", All = "ALL", NonNumeric = "NON_NUMERIC", None = "NONE" }
}

service! {
    /// Writes records as CSV, with a column for every field that any of them has.
    ///
    /// Null is an empty field, empty text is `""`, and a list or an object is its JSON.
    #[component("org.apache.nifi.csv.CSVRecordSetWriter")]
    pub struct CsvRecordSetWriter {
        /// What stands between fields.
        #[property("Value Separator", default = ",", positional)]
        value_separator: Escaped,

        /// Whether the first row has the names of the fields.
        #[property("Include Header Line", default = "true")]
        include_header_line: bool,

        /// Which values get quotes. With `NONE`, one that would need them needs `escape_character`.
        #[property("Quote Mode", default = "MINIMAL")]
        quote_mode: Quoting,

        /// What encloses a field.
        #[property("Quote Character", default = "\"")]
        quote_character: Character,

        /// What comes before a quote inside a field, and before itself. Without one, the quote is doubled.
        #[property("Escape Character", default = "", nifi_default = "\\")]
        escape_character: Character,

        /// A value that starts with this gets quotes, so that it is not taken for a comment.
        #[property("Comment Marker", default = "")]
        comment_marker: Character,

        /// What is written for null.
        #[property("Null String")]
        null_string: Option<String>,

        /// Whether to drop spaces around text.
        #[property("Trim Fields", default = "false", nifi_default = "true")]
        trim_fields: bool,

        /// For files that people open in a spreadsheet: puts `'` before text that starts with `=`, `+`, `-` or `@`.
        #[property("Escape Formulas", default = "true", extension)]
        escape_formulas: bool,

        /// What ends a row.
        #[property("Record Separator", default = "\\n")]
        record_separator: Escaped,

        /// Whether a separator follows the last field too.
        #[property("Include Trailing Delimiter", default = "false")]
        include_trailing_delimiter: bool,

        /// The encoding. Text that it cannot hold is an error.
        #[property("Character Set", default = "UTF-8", formerly = "csvutils-character-set")]
        character_set: String,

        /// Any but `custom` fixes the separators, the quote, the escape, comments and nulls.
        #[property("CSV Format", default = "custom")]
        csv_format: Preset,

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
        "CSV Writer" = "*", "csv-writer" = "*",
    }

    prepare = Writing::of;
}

struct Writing {
    style: Arc<Style>,
    has_header: bool,
    schema_text: SchemaText,
}

provides!(Writing: RecordWriter);

struct Style {
    dialect: Dialect,
    quoting: Quoting,
    /// The bytes that cannot stand in a field without quotes.
    is_special: [bool; 256],
    row_end: String,
    trims: bool,
    escapes_formulas: bool,
    charset: Charset,
}

impl Writing {
    fn of(settings: CsvRecordSetWriter) -> Result<Self, String> {
        let dialect = Dialect {
            separator: settings.value_separator.0,
            quote: settings.quote_character.0,
            escape: settings.escape_character.0,
            comment: settings.comment_marker.0,
            null: settings.null_string,
        };
        let (dialect, is_custom) =
            (dialect.or_preset(settings.csv_format)?, settings.csv_format == Preset::Custom);
        let mut row_end = if is_custom { settings.record_separator.0 } else { "\r\n".into() };
        let Some(first_of_end) = row_end.bytes().next() else {
            return Err("record_separator is empty".into());
        };
        if settings.include_trailing_delimiter {
            row_end.insert_str(0, &dialect.separator);
        }
        let marks = [dialect.quote, dialect.escape, dialect.separator.bytes().next(), Some(first_of_end)];
        let style = Style {
            is_special: std::array::from_fn(|byte| {
                is_line_end(byte as u8) || marks.contains(&Some(byte as u8))
            }),
            quoting: if dialect.quote.is_some() { settings.quote_mode } else { Quoting::None },
            trims: settings.trim_fields && is_custom,
            escapes_formulas: settings.escape_formulas,
            charset: settings.character_set.parse()?,
            dialect,
            row_end,
        };
        Ok(Self {
            style: Arc::new(style),
            has_header: settings.include_header_line,
            schema_text: Access::choose(settings.schema_access_strategy, settings.schema_text)?,
        })
    }
}

impl RecordWriter for Writing {
    fn format(&self, schema: &Arc<Schema>, flowfile: &FlowFile) -> Result<Format> {
        let (style, declared) = (self.style.clone(), self.schema_text.evaluate(flowfile)?);
        let schema = declared.as_ref().map_or(schema, |declared| &declared.schema).clone();
        let mut opening = Vec::new();
        if self.has_header && !schema.fields.is_empty() {
            let names: Vec<_> = schema.names().map(|text| Some(Value { kind: Kind::Text, text })).collect();
            style.row(&names, &mut opening)?;
        }
        let encode = Box::new(move |batch: &Batch| {
            let mut encoded = Encoded::for_batch(batch);
            batch.for_each_row(&schema, |row| {
                style.row(row, &mut encoded.bytes).map(|()| encoded.ends.push(encoded.bytes.len()))
            })?;
            Ok(encoded)
        });
        let format = Format {
            mime_type: "text/csv".into(),
            opening,
            closing: b"",
            separator_length: 0,
            encode,
            whole: None,
        };
        Ok(format.fitting(declared))
    }
}

impl Style {
    fn row(&self, values: &[Option<Value<'_>>], out: &mut Vec<u8>) -> Result<()> {
        let (start, separator) = (out.len(), self.dialect.separator.as_bytes());
        for (column, value) in values.iter().enumerate() {
            match separator {
                _ if column == 0 => {}
                [byte] => out.push(*byte),
                _ => out.extend_from_slice(separator),
            }
            match value {
                Some(value) if value.kind != Kind::Null => self.field(*value, values.len() == 1, out)?,
                _ => out.extend_from_slice(self.dialect.null.as_deref().unwrap_or_default().as_bytes()),
            }
        }
        // Readers skip a row that holds nothing, and this one is a record.
        if let Some(quote) = self.dialect.quote.filter(|_| self.quoting != Quoting::None)
            && out.len() - start == values.len().saturating_sub(1) * separator.len()
        {
            out.splice(start..start, [quote, quote]);
        }
        out.extend_from_slice(self.row_end.as_bytes());
        if self.charset != Charset::default() {
            let row = String::from_utf8(out.split_off(start)).map_err(Error::processing)?;
            let lacking =
                || Error::Processing(format!("{} cannot hold the row {:?}", self.charset, shortened(&row)));
            out.extend_from_slice(&self.charset.encode(&row).ok_or_else(lacking)?);
        }
        Ok(())
    }

    #[inline]
    fn field(&self, Value { kind, mut text }: Value<'_>, is_alone: bool, out: &mut Vec<u8>) -> Result<()> {
        let defused;
        if self.trims {
            text = text.trim_ascii();
        }
        if self.escapes_formulas
            && kind == Kind::Text
            && text.trim_ascii_start().starts_with(['=', '+', '-', '@'])
            // `-5` is no formula, and is text only because its column has an `n/a`.
            && Digits::of(text).is_none()
        {
            defused = format!("'{text}");
            text = &defused;
        }
        let (bytes, dialect) = (text.as_bytes(), &self.dialect);
        let has_special = bytes.iter().fold(false, |any, byte| any | self.is_special[usize::from(*byte)]);
        let is_quoted = match (self.quoting, bytes.first().zip(bytes.last())) {
            (Quoting::None, _) => false,
            (Quoting::All, _) | (_, None) => true,
            (Quoting::NonNumeric, _) if kind != Kind::Number => true,
            (_, Some((&first, &last))) => {
                has_special
                    // With one column there is no separator to find, and a reader would take one of these for it.
                    || (is_alone && text.contains([',', ';', '\t', '|']))
                    || first.min(last) <= b' '
                    || Some(first) == dialect.comment
                    || dialect.null.as_deref() == Some(text)
            }
        };
        let quote = dialect.quote.filter(|_| is_quoted);
        out.extend(quote);
        if has_special || (quote.is_none() && dialect.comment.is_some()) {
            self.escaped(text, quote, out)?;
        } else {
            out.extend_from_slice(bytes);
        }
        out.extend(quote);
        Ok(())
    }

    fn escaped(&self, text: &str, quote: Option<u8>, out: &mut Vec<u8>) -> Result<()> {
        let Dialect { escape, separator, .. } = &self.dialect;
        for (at, &byte) in text.as_bytes().iter().enumerate() {
            let needs_escape = match quote {
                Some(quote) => byte == quote,
                None => {
                    let opens_quote =
                        Some(byte) == self.dialect.quote && text.as_bytes()[..at].trim_ascii_end().is_empty();
                    opens_quote
                        || (at == 0 && Some(byte) == self.dialect.comment)
                        || is_line_end(byte)
                        || text.as_bytes()[at..].starts_with(separator.as_bytes())
                }
            };
            if needs_escape || Some(byte) == *escape {
                let unfit = || {
                    format!("{:?} cannot be written without quotes or an escape_character", shortened(text))
                };
                out.push(escape.or(quote).ok_or_else(|| Error::Processing(unfit()))?);
            }
            out.push(byte);
        }
        Ok(())
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(60).collect()
}
