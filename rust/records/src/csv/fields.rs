//! Cuts CSV into rows and fields.
//!
//! A quote opens a field only at its start, after any padding. Anywhere else it is data, as in `5" disk`.

use std::ops::Range;

use memchr::{memchr2, memchr3, memrchr2};
use wide::u8x16;

use super::dialect::{Dialect, is_line_end};

pub struct Field {
    /// Without its quotes.
    pub range: Range<usize>,
    pub is_quoted: bool,
    /// Whether it must go through [`Dialect::unescape`].
    pub has_escapes: bool,
    pub ends_row: bool,
}

pub enum Flaw {
    NeverClosed,
    AfterQuote,
}

impl Flaw {
    pub fn describe(&self) -> &'static str {
        match self {
            Self::NeverClosed => "a quote is opened and never closed",
            Self::AfterQuote => {
                "text follows a closing quote. Double a quote inside a field, or set escape_character or value_separator"
            }
        }
    }
}

/// The position of the first of four bytes from `at` on, or the length. Fields are short, so a call would cost more.
#[inline(always)]
fn find(bytes: &[u8], mut at: usize, [a, b, c, d]: [u8; 4]) -> usize {
    while let Some(block) = bytes[at..].first_chunk() {
        let is = |byte| u8x16::from_array(*block).simd_eq(u8x16::splat(byte));
        match (is(a) | is(b) | is(c) | is(d)).to_bitmask() {
            0 => at += 16,
            marks => return at + marks.trailing_zeros() as usize,
        }
    }
    bytes[at..].iter().position(|byte| [a, b, c, d].contains(byte)).map_or(bytes.len(), |found| at + found)
}

fn line_end(bytes: &[u8], at: usize) -> Option<usize> {
    memchr2(b'\n', b'\r', &bytes[at..]).map(|found| at + found)
}

impl Dialect {
    /// The start of the next row, past empty lines and comments.
    #[inline]
    pub fn row_start(&self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            at = match *bytes.get(at)? {
                byte if is_line_end(byte) => at + 1,
                byte if Some(byte) == self.comment => line_end(bytes, at)?,
                _ => return Some(at),
            };
        }
    }

    /// Reads the field at `at`, and moves `at` past the separator or the line end that follows.
    #[inline(always)]
    pub fn field(&self, bytes: &[u8], at: &mut usize) -> Result<Field, Flaw> {
        let separator = self.separator.as_bytes();
        let is_separator = |at: usize| {
            bytes[at] == separator[0] && (separator.len() == 1 || bytes[at..].starts_with(separator))
        };
        let is_end = |at: usize| at == bytes.len() || is_line_end(bytes[at]);
        let first = self.skip_padding(bytes, *at);
        let (is_quoted, mut has_escapes) =
            (bytes.get(first).is_some_and(|byte| Some(*byte) == self.quote), false);
        let (range, end) = if is_quoted {
            let close = self.closing_quote(bytes, first, &mut has_escapes).ok_or(Flaw::NeverClosed)?;
            let end = self.skip_padding(bytes, close + 1);
            if !is_end(end) && !is_separator(end) {
                return Err(Flaw::AfterQuote);
            }
            (first + 1..close, end)
        } else {
            let (stops, mut end) = ([separator[0], b'\n', b'\r', self.escape.unwrap_or(b'\n')], first);
            loop {
                end = find(bytes, end, stops);
                if is_end(end) || is_separator(end) {
                    break (*at..end, end);
                }
                let is_escape = Some(bytes[end]) == self.escape;
                has_escapes |= is_escape;
                end = bytes.len().min(end + 1 + usize::from(is_escape));
            }
        };
        let ends_row = is_end(end);
        *at = end + if ends_row { 1 } else { separator.len() };
        Ok(Field { range, is_quoted, has_escapes, ends_row })
    }

    #[inline(always)]
    fn skip_padding(&self, bytes: &[u8], mut at: usize) -> usize {
        while bytes.get(at).is_some_and(|byte| *byte <= b' ' && self.is_padding(*byte)) {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn closing_quote(&self, bytes: &[u8], open: usize, has_escapes: &mut bool) -> Option<usize> {
        let (quote, mut at) = (bytes[open], open + 1);
        let escape = self.escape.unwrap_or(quote);
        loop {
            at = find(bytes, at, [quote, quote, escape, escape]);
            if *bytes.get(at)? == quote && bytes.get(at + 1) != Some(&quote) {
                return Some(at);
            }
            (at, *has_escapes) = (bytes.len().min(at + 2), true);
        }
    }

    pub fn trimmed(&self, bytes: &[u8], Range { mut start, mut end }: Range<usize>) -> Range<usize> {
        start = self.skip_padding(&bytes[..end], start);
        while end > start && self.is_padding(bytes[end - 1]) {
            end -= 1;
        }
        start..end
    }

    pub fn unescape(&self, text: &str, is_quoted: bool, out: &mut String) {
        let [quote, escape, comment] =
            [self.quote, self.escape, self.comment].map(|byte| byte.map(char::from));
        let mut letters = text.chars().peekable();
        while let Some(letter) = letters.next() {
            let meant = match letters.peek().copied() {
                Some(next) if Some(letter) == escape => match next {
                    'n' | '\n' => Some('\n'),
                    'r' | '\r' => Some('\r'),
                    't' | '\t' => Some('\t'),
                    _ => ([quote, escape, comment].contains(&Some(next)) || self.separator.contains(next))
                        .then_some(next),
                },
                next => quote.filter(|_| is_quoted && Some(letter) == quote && next == quote),
            };
            out.push(meant.inspect(|_| _ = letters.next()).unwrap_or(letter));
        }
    }

    /// How many bytes are whole rows. It looks only at quotes, escapes and comments, to keep ahead of the parsers.
    pub fn whole_rows(&self, bytes: &[u8]) -> usize {
        let marks = [self.quote, self.escape, self.comment];
        let [a, b, c] = marks.map(|mark| mark.or(self.quote).unwrap_or(0));
        let (mut at, mut length) = (0, 0);
        loop {
            let mark = memchr3(a, b, c, &bytes[at..]).map_or(bytes.len(), |found| at + found);
            let before = &bytes[at..mark];
            length = memrchr2(b'\n', b'\r', before).map_or(length, |end| at + end + 1);
            let padding = before.iter().rev().take_while(|byte| self.is_padding(**byte)).count();
            let starts_field = mark - padding == length
                || before[..before.len() - padding].ends_with(self.separator.as_bytes());
            let next = match bytes.get(mark).copied() {
                None => None,
                byte if byte == self.escape => Some(mark + 2),
                byte if byte == self.quote && starts_field => {
                    self.closing_quote(bytes, mark, &mut false).map(|close| close + 1)
                }
                byte if byte == self.comment && mark == length => line_end(bytes, mark),
                _ => Some(mark + 1),
            };
            match next {
                Some(next) if next <= bytes.len() => at = next,
                _ => return length,
            }
        }
    }
}
