//! Steps through JSON a level at a time, leaving each value as the text that it was written in.

use std::borrow::Cow;

use headrace_engine::{Error, Result};
use headrace_lines::json::{self, Flaw};

use crate::{Kind, Value};

/// The kind of valid JSON. A string keeps its quotes and escapes.
#[inline]
pub fn shallow(raw: &str) -> Value<'_> {
    let kind = match raw.as_bytes().first() {
        Some(b'"') => Kind::Text,
        Some(b'{' | b'[') => Kind::Nested,
        Some(b't' | b'f') => Kind::Boolean,
        Some(b'n') | None => Kind::Null,
        Some(_) => Kind::Number,
    };
    Value { kind, text: raw }
}

/// The text of a JSON string.
#[inline]
pub fn string(raw: &str) -> Result<Cow<'_, str>> {
    unquoted(raw, raw.bytes().fold(false, |any, byte| any | (byte == b'\\')))
}

#[inline]
fn unquoted(raw: &str, has_escapes: bool) -> Result<Cow<'_, str>> {
    if !has_escapes {
        return Ok(raw[1..raw.len() - 1].into());
    }
    let broken = |_| Error::processing("a string has half of a surrogate pair in a \\u escape");
    serde_json::from_str(raw).map(Cow::Owned).map_err(broken)
}

/// Hands `visit` the name and the JSON of each member of a valid object.
pub fn members<'a>(object: &'a str, visit: impl FnMut(&str, &'a str) -> Result<()>) -> Result<()> {
    walk(object, visit).map_err(|flaw| Error::processing(flaw.problem.describe()))?
}

/// Hands `visit` the JSON of each item of a valid array.
pub fn items<'a>(array: &'a str, mut visit: impl FnMut(&'a str) -> Result<()>) -> Result<()> {
    members(array, |_, raw| visit(raw))
}

/// Checks an object or an array as it goes. The outer error is a flaw in it, and the inner one is that of `visit`.
#[inline]
pub(super) fn walk<'a>(
    text: &'a str,
    mut visit: impl FnMut(&str, &'a str) -> Result<()>,
) -> Result<Result<()>, Flaw> {
    json::walk(text, |member| visit(&unquoted(member.name, member.has_escaped_name)?, member.value))
}

/// The characters of valid JSON, each with whether it stands outside the strings. Spacing is left out.
pub(super) fn tokens(json: &str) -> impl Iterator<Item = (char, bool)> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    json.chars().filter_map(move |letter| {
        let is_outside = !is_quoted;
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        (!is_outside || letter > ' ').then_some((letter, is_outside))
    })
}

#[inline]
pub fn write_value(value: Value<'_>, out: &mut Vec<u8>) {
    match value.kind {
        Kind::Null => out.extend_from_slice(b"null"),
        Kind::Boolean if value.is_true() => out.extend_from_slice(b"true"),
        Kind::Boolean => out.extend_from_slice(b"false"),
        Kind::Number | Kind::Nested => out.extend_from_slice(value.text.as_bytes()),
        Kind::Text => write_string(value.text, out),
    }
}

const NEEDS_ESCAPE: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = byte < 0x20 || byte == b'"' as usize || byte == b'\\' as usize;
        byte += 1;
    }
    table
};

#[inline]
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    if text.bytes().fold(false, |any, byte| any | NEEDS_ESCAPE[usize::from(byte)]) {
        return serde_json::to_writer(out, text).expect("a vector takes any string");
    }
    out.push(b'"');
    out.extend_from_slice(text.as_bytes());
    out.push(b'"');
}
