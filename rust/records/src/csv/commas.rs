//! Numbers with a decimal comma, as spreadsheets save them in much of the world.

use headrace_engine::{Error, Result};

use crate::{Batch, Digits};

/// What may stand between thousands.
const GROUP_MARKS: [char; 5] = ['.', ' ', '\u{A0}', '\u{202F}', '\''];

/// Whether it is a whole number in groups of three digits, such as `1.234`.
fn is_grouped(text: &str) -> bool {
    let Some((first, rest)) = text.trim_start_matches('-').split_once(GROUP_MARKS) else { return false };
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    (1..=3).contains(&first.len())
        && is_digits(first)
        && !first.starts_with('0')
        && rest.split(GROUP_MARKS).all(|group| group.len() == 3 && is_digits(group))
}

/// A number with a decimal comma, as JSON spells it.
fn with_point(text: &str) -> Option<String> {
    let (whole, fraction) = text.split_once(',')?;
    let whole = if is_grouped(whole) { whole.replace(GROUP_MARKS, "") } else { whole.into() };
    Some(whole + "." + fraction).filter(|number| Digits::of(number).is_some())
}

/// The name of a column that holds nothing but numbers, and one of them that `is_doubtful`.
fn doubtful_number(batch: &Batch, is_doubtful: impl Fn(usize, &str) -> bool) -> Option<(&str, &str)> {
    let width = batch.schema.fields.len();
    let (mut examples, mut is_text) = (vec![None; width], vec![false; width]);
    for (field, value) in batch.values() {
        if is_text[field] || value.text.is_empty() {
            continue;
        } else if Digits::of(value.text).is_none() && with_point(value.text).is_none() {
            (examples[field], is_text[field]) = (None, true);
        } else if is_doubtful(field, value.text) {
            examples[field] = Some(value.text);
        }
    }
    batch.schema.names().zip(examples).find_map(|(name, example)| Some((name, example?)))
}

/// `1,234` may be either of two numbers, or a list. As text, it would sort and add up wrongly without a word.
pub fn refuse(batch: &Batch) -> Result<()> {
    match batch.text.contains(',').then(|| doubtful_number(batch, |_, text| text.contains(','))).flatten() {
        Some((name, example)) => Err(Error::Processing(format!(
            "the column {name:?} has values such as {example}. \
             Set decimal_comma to true to read them as numbers, or to false to keep them as text"
        ))),
        None => Ok(()),
    }
}

/// Reads the commas as decimal in the fields that `may_hold_numbers`. There `1.234` is likely a thousand times
/// what JSON takes it for, unless the column has other points that cannot mark thousands.
pub fn replace(batch: &mut Batch, may_hold_numbers: impl Fn(usize) -> bool) -> Result<()> {
    if batch.text.contains('.') {
        let mut is_clear: Vec<_> =
            (0..batch.schema.fields.len()).map(|field| !may_hold_numbers(field)).collect();
        for (field, value) in batch.values() {
            is_clear[field] |=
                value.text.contains('.') && !is_grouped(value.text) && Digits::of(value.text).is_some();
        }
        if let Some((name, example)) =
            doubtful_number(batch, |field, text| !is_clear[field] && is_grouped(text))
        {
            return Err(Error::Processing(format!(
                "the column {name:?} has values such as {example}, whose point may mark thousands. \
                 Save the file without such marks, or declare the column a string in schema_text"
            )));
        }
    }
    batch.rewrite_as_numbers(|field, text| may_hold_numbers(field).then(|| with_point(text))?);
    Ok(())
}
