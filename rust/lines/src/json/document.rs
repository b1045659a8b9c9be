//! Steps through JSON that may span lines.

use wide::u8x64;

use super::skip::{self, Flaw, Next, Problem};

const IN_LINE: bool = false;

/// A member of an object, or an item of an array, as it was written.
pub struct Member<'a> {
    /// With its quotes and escapes. An item's is `""`.
    pub name: &'a str,
    pub has_escaped_name: bool,
    pub value: &'a str,
}

/// Checks the object or array that `text` starts with, and visits its members on the way.
/// The outer error is a flaw in it, and the inner one is that of `visit`.
#[inline]
pub fn walk<'a, E>(
    text: &'a str,
    mut visit: impl FnMut(Member<'a>) -> Result<(), E>,
) -> Result<Result<(), E>, Flaw> {
    let (bytes, mut scratch) = (text.as_bytes(), Vec::new());
    let (start, first) = skip::space::<IN_LINE>(bytes, 0);
    if !matches!(first, b'{' | b'[') {
        return Problem::Value.at(start);
    }
    let mut next = skip::open::<IN_LINE>(bytes, start);
    while let Next::Item(at) = next {
        let (name, has_escaped_name, at) = match first {
            b'{' => skip::name::<IN_LINE>(bytes, at)
                .map(|name| (&text[name.start..name.end], name.has_escapes, name.after_colon))?,
            _ => (r#""""#, false, at),
        };
        let (start, _) = skip::space::<IN_LINE>(bytes, at);
        let end = skip::value::<IN_LINE>(bytes, start, &mut scratch)?;
        if let Err(refusal) = visit(Member { name, has_escaped_name, value: &text[start..end] }) {
            return Ok(Err(refusal));
        }
        next = skip::separator::<IN_LINE>(bytes, end, skip::closer_of(first))?;
    }
    Ok(Ok(()))
}

/// The length of the object that `bytes` start with, if it ends within them. It only pairs the braces that are
/// outside strings, with a bit for each byte of a block.
pub fn object_length(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0usize, false, false);
    for (number, block) in bytes.chunks(64).enumerate() {
        let padded = || std::array::from_fn(|at| block.get(at).copied().unwrap_or(0));
        let block = u8x64::from_array(block.try_into().unwrap_or_else(|_| padded()));
        let places_of = |byte| block.simd_eq(u8x64::splat(byte)).to_bitmask();

        let mut escaped = u64::from(std::mem::take(&mut is_escaped));
        let mut escapes = places_of(b'\\') & !escaped;
        while escapes != 0 {
            let escape = escapes.isolate_lowest_one();
            (escaped, is_escaped) = (escaped | escape << 1, escape << 1 == 0);
            escapes &= !(escape | escape << 1);
        }
        // Each quote flips all the bits from its own on.
        let quotes = (places_of(b'"') & !escaped) ^ u64::from(is_quoted);
        let quoted = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, shift| bits ^ bits << shift);
        is_quoted = quoted.leading_zeros() == 0;

        let openers = places_of(b'{');
        let mut braces = (openers | places_of(b'}')) & !quoted;
        while braces != 0 {
            let brace = braces.isolate_lowest_one();
            depth = if openers & brace != 0 { depth + 1 } else { depth.saturating_sub(1) };
            if depth == 0 {
                return Some(number * 64 + brace.trailing_zeros() as usize + 1);
            }
            braces ^= brace;
        }
    }
    None
}
