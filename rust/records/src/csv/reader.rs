use std::sync::Arc;

use headrace_engine::{Error, Expression, Result, choices, service};
use headrace_lines::Charset;

use super::dialect::{Character, Dialect, Escaped, Preset, is_line_end};
use super::header::{Header, find_separator, skip_preamble, take_header};
use super::{commas, title};
use crate::declared::SchemaText;
use crate::input::{Chunk, Unread, line_ends};
use crate::{Batch, Batches, Declared, Input, Kind, Pending, RecordReader, Schema, Type, provides};

pub const CHARSET_ADVICE: &str = "Set character_set, such as to windows-1252";
const TITLE_ADVICE: &str = "If there is a title above the header, set skip_lines";

choices! {
    enum Access { Infer = "infer-schema", Strings = "csv-header-derived", Text = "schema-text-property" }
}

service! {
    /// Reads CSV as records, named by its header.
    ///
    /// A column holds numbers or booleans only if all its values do, and `007` is text. An empty field is null.
    #[component("org.apache.nifi.csv.CSVReader")]
    pub struct CsvReader {
        /// What stands between fields. Unset, it is the comma, semicolon, tab or `|` that the first row has.
        #[property("Value Separator", positional)]
        value_separator: Option<Escaped>,

        /// What encloses a field that holds separators or line ends. Inside, it is doubled.
        #[property("Quote Character", default = "\"")]
        quote_character: Character,

        /// What takes the meaning from the next character, often a backslash.
        #[property("Escape Character", default = "", nifi_default = "\\")]
        escape_character: Character,

        /// A line that starts with this is skipped.
        #[property("Comment Marker", default = "")]
        comment_marker: Character,

        /// A field that is this, without quotes, is null.
        #[property("Null String")]
        null_string: Option<String>,

        /// Whether to drop spaces around a field without quotes. Unset, they are dropped if the header has any.
        #[property("Trim Fields")]
        trim_fields: Option<bool>,

        /// The encoding of a file without a byte order mark.
        #[property("Character Set", default = "UTF-8", formerly = "csvutils-character-set")]
        character_set: String,

        /// How many lines, such as a title, come before the table. Unset, what looks like a title is an error.
        #[property("Skip Lines", nifi_default = "0", extension)]
        skip_lines: Option<u64>,

        /// Whether `1,5` is the number 1.5, or text. Unset, a column of such is an error, unless commas separate fields.
        #[property("Decimal Comma", nifi_default = "false", extension)]
        decimal_comma: Option<bool>,

        /// Any but `custom` fixes the separator, the quote, the escape, comments and nulls.
        #[property("CSV Format", default = "custom")]
        csv_format: Preset,

        /// An Avro schema. Records then have just its fields, of its types.
        #[property("Schema Text", formerly = "schema-text")]
        schema_text: Option<Expression>,

        /// `csv-header-derived` keeps every value as text. Unset, it is `schema_text` if there is one.
        #[property("Schema Access Strategy", formerly = "schema-access-strategy")]
        schema_access_strategy: Option<Access>,

        /// With `schema_text`: whether there is a header. If not, the columns are the schema's fields in order.
        #[property("Treat First Line as Header", default = "true", nifi_default = "false", formerly = "Skip Header Line")]
        treat_first_line_as_header: bool,

        /// With `schema_text`: whether the columns are the schema's fields in order, whatever the header says.
        #[property("Ignore CSV Header Column Names", default = "false", formerly = "ignore-csv-header")]
        ignore_csv_header_column_names: bool,
    }

    lacks {
        "Schema Name" = "*", "schema-name" = "*",
        "CSV Parser" = "*", "csv-reader-csv-parser" = "*",
        "Record Separator" = "\\n",
        "Allow Duplicate Header Names" = "*", "csvutils-allow-duplicate-header-names" = "*",
        "Trim Double Quote" = "*", "Trim double quote" = "*",
    }

    prepare = Reading::of;
}

struct Reading {
    dialect: Dialect,
    finds_separator: bool,
    trims: Option<bool>,
    charset: Charset,
    skip_lines: Option<u64>,
    decimal_comma: Option<bool>,
    schema_text: SchemaText,
    keeps_text: bool,
    has_header: bool,
    ignores_header: bool,
}

provides!(Reading: RecordReader);

impl Reading {
    fn of(settings: CsvReader) -> Result<Self, String> {
        let (access, is_custom) = (settings.schema_access_strategy, settings.csv_format == Preset::Custom);
        let finds_separator = is_custom && settings.value_separator.is_none();
        let dialect = Dialect {
            separator: settings.value_separator.map_or(",".into(), |separator| separator.0),
            quote: settings.quote_character.0,
            escape: settings.escape_character.0,
            comment: settings.comment_marker.0,
            null: settings.null_string,
        };
        if !settings.treat_first_line_as_header && access.is_none() && settings.schema_text.is_none() {
            return Err("a file without a header needs schema_text, to name its columns".into());
        }
        Ok(Self {
            dialect: dialect.or_preset(settings.csv_format)?,
            finds_separator,
            trims: if is_custom { settings.trim_fields } else { Some(settings.csv_format == Preset::Tabs) },
            charset: settings.character_set.parse()?,
            skip_lines: settings.skip_lines,
            decimal_comma: settings.decimal_comma,
            schema_text: SchemaText::new(settings.schema_text, access.map(|access| access == Access::Text))?,
            keeps_text: access == Some(Access::Strings),
            has_header: settings.treat_first_line_as_header,
            ignores_header: settings.ignore_csv_header_column_names,
        })
    }

    fn table(&self, unread: &mut Unread, declared: Option<&Declared>) -> Result<Table> {
        let (mut dialect, named) =
            (self.dialect.clone(), skip_preamble(unread, self.skip_lines.unwrap_or(0))?);
        if self.finds_separator {
            dialect.separator =
                named.map_or_else(|| find_separator(&dialect, unread).map(String::from), Ok)?;
        }
        let has_header = self.has_header || declared.is_none();
        if declared.is_none() && self.skip_lines.is_none() {
            title::refuse(&dialect, unread)?;
        }
        let mut header = if has_header { take_header(&dialect, unread)? } else { Header::default() };
        match declared {
            Some(declared) if !has_header || self.ignores_header => {
                header.names = declared.schema.names().map(String::from).collect()
            }
            Some(declared) => match_case(&mut header.names, declared)?,
            None => {}
        }
        let mut schema = Schema { is_guessed: !self.keeps_text, ..Schema::default() };
        let mut columns = Vec::new();
        for (column, name) in header.names.iter().enumerate() {
            // The first may be an index, which pandas and R leave without a name.
            let known = schema.fields.len();
            let field = (column == 0 || !name.is_empty()).then(|| schema.position(name, 0)).transpose()?;
            if field.is_some_and(|field| field < known) {
                return Err(Error::Processing(format!("the header has two columns named {name:?}")));
            }
            columns.push(field);
        }
        if self.keeps_text {
            schema.fields.values_mut().for_each(|field| field.holds = Type::Text);
        }
        let guesses_types = !self.keeps_text && declared.is_none();
        let is_declared_text = |name: &str| {
            declared.is_some_and(|declared| {
                declared.schema.fields.get(name).is_none_or(|field| field.holds == Type::Text)
            })
        };
        let is_settled = !guesses_types || dialect.separator == ",";
        Ok(Table {
            decimal_comma: self.decimal_comma.or(is_settled.then_some(false)),
            is_declared_text: schema.names().map(is_declared_text).collect(),
            trims: self.trims.unwrap_or(header.is_padded),
            is_all_quoted: header.is_all_quoted,
            least_width: columns.iter().rposition(Option::is_some).map_or(0, |last| last + 1),
            schema: Arc::new(schema),
            header: header.row.into(),
            dialect,
            columns,
        })
    }
}

/// Lets a column `ID` fill the declared field `id`.
fn match_case(names: &mut [String], declared: &Declared) -> Result<()> {
    for name in &mut *names {
        if let Some(position) = declared.position_of(name) {
            name.clone_from(&declared.schema.fields.keys()[position]);
        }
    }
    match names.first() {
        Some(first) if !names.iter().any(|name| declared.schema.fields.contains_key(name)) => {
            Err(Error::Processing(format!(
                "the header, which starts with {first:?}, has no field of schema_text. \
             If the file has no header, set treat_first_line_as_header to false. {TITLE_ADVICE}"
            )))
        }
        _ => Ok(()),
    }
}

impl RecordReader for Reading {
    fn batches(&self, input: &Input) -> Result<Batches> {
        let (mut unread, declared) =
            (Unread::open(input, self.charset)?, self.schema_text.evaluate(&input.flowfile)?);
        let (table, mut is_done) = (Arc::new(self.table(&mut unread, declared.as_deref())?), false);
        // Even a file without rows gives a batch, for the names of its columns.
        let mut next = move || loop {
            if is_done {
                return Ok(None);
            }
            is_done = unread.is_all;
            let length = if is_done { unread.bytes.len() } else { table.dialect.whole_rows(&unread.bytes) };
            if length > 0 || is_done {
                let (chunk, table) = (unread.cut(length), table.clone());
                return Ok(Some(Box::new(move || table.parse(chunk)) as Pending));
            }
            unread.read_more()?;
        };
        Ok(Declared::fit_all(declared, Box::new(std::iter::from_fn(move || next().transpose()))))
    }
}

/// How the rows of one file are read.
struct Table {
    dialect: Dialect,
    schema: Arc<Schema>,
    /// The field of each column that has a name.
    columns: Vec<Option<usize>>,
    least_width: usize,
    /// The header's row as it was written.
    header: Vec<u8>,
    trims: bool,
    /// `""` is then only an empty field, and not empty text.
    is_all_quoted: bool,
    /// By field. One that the declared schema leaves out counts too.
    is_declared_text: Vec<bool>,
    decimal_comma: Option<bool>,
}

impl Table {
    fn parse(&self, chunk: Chunk) -> Result<Batch> {
        let (first_line, mut text) = (chunk.line, chunk.into_text(CHARSET_ADVICE)?);
        // The batch's own text is what had to be unescaped, and is put after `text` in the end.
        let (mut batch, mut at) = (Batch::new(self.schema.clone()), 0);
        while let Some(start) = self.dialect.row_start(text.as_bytes(), at) {
            at = start;
            self.row(&text, &mut at, &mut batch).map_err(|problem| {
                Error::Processing(format!(
                    "line {}: {problem}",
                    first_line + line_ends(&text.as_bytes()[..start])
                ))
            })?;
        }
        text.push_str(&batch.text);
        batch.text = text;
        match self.decimal_comma {
            Some(true) => commas::replace(&mut batch, |field| !self.is_declared_text[field])?,
            Some(false) => {}
            None => commas::refuse(&batch)?,
        }
        Ok(batch)
    }

    #[inline(always)]
    fn row(&self, text: &str, at: &mut usize, batch: &mut Batch) -> Result<(), String> {
        let (dialect, bytes, start) = (&self.dialect, text.as_bytes(), *at);
        let (mut width, mut is_blank) = (0, true);
        loop {
            let field = dialect.field(bytes, at).map_err(|flaw| flaw.describe())?;
            let mut range = field.range;
            if self.trims && !field.is_quoted {
                range = dialect.trimmed(bytes, range);
            }
            is_blank = is_blank && !field.is_quoted && dialect.trimmed(bytes, range.clone()).is_empty();
            let is_null = match field.is_quoted {
                true => range.is_empty() && self.is_all_quoted,
                false => {
                    range.is_empty() || dialect.null.as_ref().is_some_and(|null| *null == text[range.clone()])
                }
            };
            match self.columns.get(width) {
                Some(&Some(position)) if is_null => batch.mark(position, Kind::Null, 0..0),
                Some(&Some(position)) if field.has_escapes => {
                    let start = text.len() + batch.text.len();
                    dialect.unescape(&text[range], field.is_quoted, &mut batch.text);
                    batch.mark(position, Kind::Text, start..text.len() + batch.text.len());
                }
                Some(&Some(position)) => batch.mark(position, Kind::Text, range),
                _ if dialect.trimmed(bytes, range).is_empty() => {}
                _ => {
                    return Err(format!(
                        "field {} has a value, and no name in the header. {}",
                        width + 1,
                        self.advice()
                    ));
                }
            }
            width += 1;
            if field.ends_row {
                break;
            }
        }
        if is_blank {
            batch.drop_record();
            return Ok(());
        } else if width < self.least_width {
            return Err(format!("it has {width} of the header's {} fields", self.least_width));
        }
        batch.end_record().map_err(|error| error.to_string())?;
        if self.least_width > 1 && self.repeats_header(&text[start..]) {
            return Err("it repeats the header. Join CSV files with MergeRecord".into());
        }
        Ok(())
    }

    #[inline(always)]
    fn repeats_header(&self, rest: &str) -> bool {
        let rest = rest.strip_prefix('\u{FEFF}').unwrap_or(rest).as_bytes();
        rest.split_at_checked(self.header.len()).is_some_and(|(start, after)| {
            after.first().is_none_or(|byte| is_line_end(*byte)) && start.eq_ignore_ascii_case(&self.header)
        })
    }

    fn advice(&self) -> String {
        format!("A value with {:?} in it needs quotes. {TITLE_ADVICE}", self.dialect.separator)
    }
}
