//! What the start of a CSV file says about the rest: its separator, its names, its padding and its quoting.

use headrace_engine::{Error, Result};
use memchr::memchr2;

use super::dialect::Dialect;
use super::fields::{Field, Flaw};
use crate::input::Unread;

const SEPARATORS: [&str; 4] = [",", ";", "\t", "|"];
pub const SAMPLE_ROWS: usize = 20;

#[derive(Default)]
pub struct Header {
    pub names: Vec<String>,
    /// As it was written.
    pub row: String,
    /// It has spaces around a separator, as in `a, b`.
    pub is_padded: bool,
    pub is_all_quoted: bool,
}

/// Drops `count` lines. Then, if a line such as `sep=;` follows, as Excel writes it, drops that and returns its separator.
pub fn skip_preamble(unread: &mut Unread, count: u64) -> Result<Option<String>> {
    let (mut at, mut left) = (0, count);
    let end_of_line = |unread: &mut Unread, at: usize| loop {
        match memchr2(b'\n', b'\r', &unread.bytes[at..]).map(|found| at + found) {
            Some(end) if unread.bytes[end..].starts_with(b"\r\n") => return Ok(end + 2),
            Some(end) if end + 1 < unread.bytes.len() => return Ok(end + 1),
            _ if unread.is_all => return Ok::<_, Error>(unread.bytes.len()),
            _ => unread.read_more()?,
        }
    };
    while left > 0 && at < unread.bytes.len() {
        (at, left) = (end_of_line(unread, at)?, left - 1);
    }
    let named = match unread.bytes[at..] {
        [b's', b'e', b'p', b'=', separator, b'\r' | b'\n', ..]
            if separator.is_ascii_punctuation() || separator == b'\t' =>
        {
            at = end_of_line(unread, at)?;
            Some(char::from(separator).into())
        }
        _ => None,
    };
    if at > 0 {
        unread.cut(at);
    }
    Ok(named)
}

/// The next row that holds anything.
fn row(dialect: &Dialect, bytes: &[u8], at: &mut usize) -> Result<Option<Vec<Field>>, Flaw> {
    while let Some(start) = dialect.row_start(bytes, *at) {
        *at = start;
        let mut fields = vec![dialect.field(bytes, at)?];
        while fields.last().is_some_and(|field| !field.ends_row) {
            fields.push(dialect.field(bytes, at)?);
        }
        if fields.iter().any(|field| !dialect.trimmed(bytes, field.range.clone()).is_empty()) {
            return Ok(Some(fields));
        }
    }
    Ok(None)
}

/// The rows that are at hand, up to the first flaw. Only the first may be incomplete.
pub fn rows(dialect: &Dialect, unread: &Unread) -> impl Iterator<Item = Vec<Field>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (is_first, fields) = (at == 0, row(dialect, &unread.bytes, &mut at).ok()??);
        (is_first || unread.is_all || at <= unread.bytes.len()).then_some(fields)
    })
}

/// The usual separator that the first row has. If it has several, the rows that follow decide.
pub fn find_separator(dialect: &Dialect, unread: &Unread) -> Result<&'static str> {
    let widths = |separator: &str, count| {
        let dialect = Dialect { separator: separator.into(), ..dialect.clone() };
        rows(&dialect, unread).take(count).map(|fields| fields.len()).collect::<Vec<_>>()
    };
    let is_even =
        |widths: &[usize]| widths.len() > 1 && widths.iter().all(|width| *width > 1 && *width == widths[0]);
    let mut found = SEPARATORS.to_vec();
    found.retain(|separator| widths(separator, 1).first().is_some_and(|width| *width > 1));
    if found.is_empty() {
        // Either one column, or a title above a table, which must not pass for one.
        let splits_rest =
            |separator: &&str| is_even(widths(separator, SAMPLE_ROWS).get(1..).unwrap_or_default());
        return Ok(SEPARATORS.into_iter().find(splits_rest).unwrap_or(","));
    }
    if found.len() > 1 && found.iter().any(|separator| is_even(&widths(separator, SAMPLE_ROWS))) {
        found.retain(|separator| is_even(&widths(separator, SAMPLE_ROWS)));
    }
    match found[..] {
        [only] => Ok(only),
        _ => Err(Error::Processing(format!("the separator could be any of {found:?}. Set value_separator"))),
    }
}

/// Takes the first row off the input.
pub fn take_header(dialect: &Dialect, unread: &mut Unread) -> Result<Header> {
    loop {
        let mut at = 0;
        match row(dialect, &unread.bytes, &mut at) {
            Ok(Some(fields)) if at <= unread.bytes.len() || unread.is_all => {
                // A `\r\n` stays whole, so that it counts as one line.
                at += usize::from(unread.bytes.get(at - 1..=at) == Some(b"\r\n"));
                let text = unread.cut(at.min(unread.bytes.len())).into_text(super::reader::CHARSET_ADVICE)?;
                return header_of(dialect, &text, &fields);
            }
            Ok(_) if unread.is_all => return Ok(Header::default()),
            Err(flaw) if unread.is_all || matches!(flaw, Flaw::AfterQuote) => {
                return Err(Error::Processing(format!("line {}: {}", unread.line_at(at), flaw.describe())));
            }
            _ => unread.read_more()?,
        }
    }
}

fn header_of(dialect: &Dialect, text: &str, fields: &[Field]) -> Result<Header> {
    if text.contains('\0') || text.starts_with("PK\x03\x04") {
        return Err(Error::processing("this is not CSV text. If it is UTF-16, set character_set"));
    }
    let name = |field: &Field| {
        let (mut name, whole) = (String::new(), field.range.clone());
        let range = if field.is_quoted { whole } else { dialect.trimmed(text.as_bytes(), whole) };
        dialect.unescape(&text[range], field.is_quoted, &mut name);
        name
    };
    let is_padded = |field: &Field| {
        let outer = field.range.start - usize::from(field.is_quoted);
        text[..outer].ends_with(' ')
            || (!field.is_quoted && text[field.range.clone()].trim() != &text[field.range.clone()])
    };
    Ok(Header {
        names: fields.iter().map(name).collect(),
        row: text.trim_matches(['\r', '\n']).into(),
        is_padded: fields.iter().any(is_padded),
        is_all_quoted: fields.iter().all(|field| field.is_quoted),
    })
}
