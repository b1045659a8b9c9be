//! Notices a title that has as many fields as the table below it, and so would pass for its header.

use headrace_engine::{Error, Result};

use super::dialect::Dialect;
use super::header::{SAMPLE_ROWS, rows};
use crate::input::Unread;
use crate::schema::is_boolean;

/// What people put where a value is missing.
const GAPS: [&str; 11] =
    ["n/a", "na", "n.a.", "nan", "inf", "null", "nil", "none", "unknown", "missing", "tbd"];
/// One figure under a word may be chance.
const LEAST_FIGURES: usize = 2;

/// A number, a date or a boolean, however it is spelled.
fn is_figure(text: &str) -> bool {
    is_boolean(text) || (text.contains(char::is_numeric) && !text.contains(char::is_alphabetic))
}

fn is_name(text: &str) -> bool {
    text.contains(char::is_alphabetic)
        && !text.starts_with('#')
        && !is_boolean(text)
        && !GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(text))
}

/// What a title has and a header seldom does: nothing, a label, or a figure such as a year.
fn is_caption(text: &str) -> bool {
    text.is_empty() || text.ends_with(':') || text.split_whitespace().any(is_figure)
}

/// Fails if the second row is all names and has columns of figures below it, as only a header does, or a label above.
pub fn refuse(dialect: &Dialect, unread: &Unread) -> Result<()> {
    let mut rows = rows(dialect, unread).map(|fields| {
        let texts = fields.iter().map(|field| dialect.trimmed(&unread.bytes, field.range.clone()));
        let texts = texts.map(|range| String::from_utf8_lossy(&unread.bytes[range]));
        (fields[0].range.start, texts.collect::<Vec<_>>())
    });
    let Some((_, first)) = rows.next() else { return Ok(()) };
    // Rows such as `Date:,2026-01-31` belong to a title.
    let mut rows = rows.take(SAMPLE_ROWS).skip_while(|(_, texts)| texts[0].ends_with(':'));
    let Some((start, mut names)) = rows.next().filter(|(_, texts)| texts.len() == first.len()) else {
        return Ok(());
    };
    while names.pop_if(|name| name.is_empty()).is_some() {}
    let is_new = |column: usize| !names[..column].contains(&names[column]);
    if !names.iter().all(|name| is_name(name)) {
        return Ok(());
    }
    let below: Vec<_> = rows.map(|(_, texts)| texts).collect();
    let has_figures = |column: &usize| {
        let values = || below.iter().filter_map(|row| row.get(*column)).filter(|text| !text.is_empty());
        values().count() >= LEAST_FIGURES && values().all(|text| is_figure(text))
    };
    // Under a row of names, one word above some numbers is only a value.
    let least_columns = match &first[..] {
        [label, value, ..] if label.ends_with(':') && !value.ends_with(':') => 0,
        _ if first.iter().any(|text| is_caption(text)) => 1,
        _ => 2,
    };
    if (0..names.len()).filter(has_figures).count() < least_columns || !(0..names.len()).all(is_new) {
        return Ok(());
    }
    let line = unread.line_at(start);
    Err(Error::Processing(format!(
        "line {line}, which starts with {:?}, looks like the header, below a title. \
         If it is, set skip_lines to {}. If it is a record or holds units, set skip_lines to 0",
        names[0],
        line - 1
    )))
}
