//! Checks JSON against RFC 8259 and steps over it, building nothing.
//!
//! Each function takes the offset where something starts and returns the offset just past it. The bytes are UTF-8.
//! With `IN_LINE`, no rule accepts a `\n`, so it ends every loop as the end of the bytes does, and tokens can be
//! searched a block at a time without regard for where the line ends.
//!
//! Inlining is forced because a call costs as much as a short token does.

use wide::u8x16;

/// What is wrong, and at which offset.
#[derive(Clone, Copy)]
pub struct Flaw {
    pub at: usize,
    pub problem: Problem,
}

#[derive(Clone, Copy)]
pub enum Problem {
    Value,
    Name,
    Colon,
    Separator,
    Digit,
    Escape,
    Control,
    Trailing,
}

impl Problem {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Value => "expected a value",
            Self::Name => "expected a name in double quotes",
            Self::Colon => "expected a colon",
            Self::Separator => "expected a comma or a closing bracket",
            Self::Digit => "expected a digit",
            Self::Escape => "invalid escape",
            Self::Control => "control character in a string",
            Self::Trailing => "text after the value",
        }
    }

    #[cold]
    pub(super) fn at<T>(self, at: usize) -> Result<T, Flaw> {
        Err(Flaw { at, problem: self })
    }
}

/// Past the end is a zero, which no rule accepts.
#[inline(always)]
fn peek(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

/// Skips white space. Returns the next byte too, since every caller wants it.
#[inline(always)]
pub(super) fn space<const IN_LINE: bool>(bytes: &[u8], mut at: usize) -> (usize, u8) {
    loop {
        let byte = peek(bytes, at);
        if byte > b' ' || !(matches!(byte, b' ' | b'\t' | b'\r') || (byte == b'\n' && !IN_LINE)) {
            return (at, byte);
        }
        at += 1;
    }
}

/// Skips any value. `outer` is scratch space that takes the place of recursion, so any depth is safe.
#[inline(always)]
pub(super) fn value<const IN_LINE: bool>(
    bytes: &[u8],
    mut at: usize,
    outer: &mut Vec<u8>,
) -> Result<usize, Flaw> {
    const TOP: u8 = 0;
    // The byte that closes the innermost open container.
    let mut closer = TOP;
    outer.clear();
    loop {
        let (start, first) = space::<IN_LINE>(bytes, at);
        at = match first {
            b'"' => string(bytes, start)?.0,
            b'{' | b'[' => match open::<IN_LINE>(bytes, start) {
                Next::End(end) => end,
                Next::Item(item) => {
                    if closer != TOP {
                        outer.push(closer);
                    }
                    closer = closer_of(first);
                    at = if closer == b'}' { name::<IN_LINE>(bytes, item)?.after_colon } else { item };
                    continue;
                }
            },
            b'-' => number(bytes, start + 1)?,
            b'0'..=b'9' => number(bytes, start)?,
            _ => literal(bytes, start)?,
        };
        at = loop {
            if closer == TOP {
                return Ok(at);
            }
            match separator::<IN_LINE>(bytes, at, closer)? {
                Next::Item(item) if closer == b'}' => break name::<IN_LINE>(bytes, item)?.after_colon,
                Next::Item(item) => break item,
                Next::End(end) => (at, closer) = (end, outer.pop().unwrap_or(TOP)),
            }
        };
    }
}

/// What comes next in an object or an array.
pub(super) enum Next {
    Item(usize),
    End(usize),
}

/// In ASCII, `}` is two after `{`, and `]` two after `[`.
#[inline(always)]
pub(super) fn closer_of(opener: u8) -> u8 {
    opener + 2
}

/// Enters the object or array at `at`.
#[inline(always)]
pub(super) fn open<const IN_LINE: bool>(bytes: &[u8], at: usize) -> Next {
    match space::<IN_LINE>(bytes, at + 1) {
        (next, byte) if byte == closer_of(peek(bytes, at)) => Next::End(next + 1),
        (next, _) => Next::Item(next),
    }
}

/// Skips what follows an item of the container that `closer` ends.
#[inline(always)]
pub(super) fn separator<const IN_LINE: bool>(bytes: &[u8], at: usize, closer: u8) -> Result<Next, Flaw> {
    match space::<IN_LINE>(bytes, at) {
        (at, b',') => Ok(Next::Item(at + 1)),
        (at, byte) if byte == closer => Ok(Next::End(at + 1)),
        (at, _) => Problem::Separator.at(at),
    }
}

/// A member's name, quotes included.
pub(super) struct Name {
    pub start: usize,
    pub end: usize,
    pub has_escapes: bool,
    pub after_colon: usize,
}

/// Skips a member's name and its colon.
#[inline(always)]
pub(super) fn name<const IN_LINE: bool>(bytes: &[u8], at: usize) -> Result<Name, Flaw> {
    let (start, first) = space::<IN_LINE>(bytes, at);
    if first != b'"' {
        return Problem::Name.at(start);
    }
    let (end, has_escapes) = string(bytes, start)?;
    match space::<IN_LINE>(bytes, end) {
        (colon, b':') => Ok(Name { start, end, has_escapes, after_colon: colon + 1 }),
        (at, _) => Problem::Colon.at(at),
    }
}

/// Skips a string, and says whether it has escapes.
#[inline(always)]
fn string(bytes: &[u8], quote: usize) -> Result<(usize, bool), Flaw> {
    let (mut at, mut has_escapes) = (quote + 1, false);
    loop {
        at = skip_until(bytes, at, |block| equal(block, b'"') | equal(block, b'\\') | at_most(block, 0x1F));
        match peek(bytes, at) {
            b'"' => return Ok((at + 1, has_escapes)),
            b'\\' => (at, has_escapes) = (escape(bytes, at)?, true),
            _ => return Problem::Control.at(at),
        }
    }
}

#[inline(always)]
fn escape(bytes: &[u8], at: usize) -> Result<usize, Flaw> {
    match &bytes[at + 1..] {
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(at + 2),
        [b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) => Ok(at + 6),
        _ => Problem::Escape.at(at),
    }
}

/// Skips a number that has no sign. A digit after a leading zero is left for the caller to refuse.
#[inline(always)]
fn number(bytes: &[u8], mut at: usize) -> Result<usize, Flaw> {
    at = if peek(bytes, at) == b'0' { at + 1 } else { digits(bytes, at)? };
    if peek(bytes, at) == b'.' {
        at = digits(bytes, at + 1)?;
    }
    if matches!(peek(bytes, at), b'e' | b'E') {
        at = digits(bytes, at + 1 + usize::from(matches!(peek(bytes, at + 1), b'+' | b'-')))?;
    }
    Ok(at)
}

#[inline(always)]
fn digits(bytes: &[u8], start: usize) -> Result<usize, Flaw> {
    let at = skip_until(bytes, start, |block| !at_most(block - u8x16::splat(b'0'), 9));
    if at == start { Problem::Digit.at(at) } else { Ok(at) }
}

#[inline(always)]
fn literal(bytes: &[u8], at: usize) -> Result<usize, Flaw> {
    match &bytes[at..] {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Ok(at + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Ok(at + 5),
        _ => Problem::Value.at(at),
    }
}

/// Skips to the first byte that `stops` marks, which it must do for `\n` and for zero.
#[inline(always)]
fn skip_until(bytes: &[u8], mut at: usize, stops: impl Fn(u8x16) -> u8x16) -> usize {
    loop {
        let block = match bytes[at..].first_chunk() {
            Some(block) => u8x16::from_array(*block),
            None => last_block(&bytes[at..]),
        };
        match stops(block).to_bitmask() {
            0 => at += 16,
            marks => return at + marks.trailing_zeros() as usize,
        }
    }
}

#[cold]
fn last_block(rest: &[u8]) -> u8x16 {
    let mut block = [0; 16];
    block[..rest.len()].copy_from_slice(rest);
    u8x16::from_array(block)
}

#[inline(always)]
fn equal(block: u8x16, byte: u8) -> u8x16 {
    block.simd_eq(u8x16::splat(byte))
}

#[inline(always)]
fn at_most(block: u8x16, most: u8) -> u8x16 {
    block.min(u8x16::splat(most)).simd_eq(block)
}
