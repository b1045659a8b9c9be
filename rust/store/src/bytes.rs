//! The primitives of every stored format: varints, length-prefixed bytes and checksummed documents.

use std::ops::RangeInclusive;
use std::sync::Arc;

use headrace_model::{Content, Name, Piece};

use crate::content::PIECE_BYTES;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"headrace";
const FORMAT_VERSION: u32 = 1;
/// A fuzzer cannot guess checksums, and is after the code behind them.
pub const VERIFIES_CHECKSUMS: bool = !cfg!(fuzzing);
/// No real count, size or sequence comes near it, and sums of such do not overflow.
pub const LARGEST_AMOUNT: u64 = 1 << 56;
/// What [`seal`] adds to a body.
pub const SEAL_BYTES: usize = 16;

#[cold]
pub fn malformed() -> Error {
    Error::Damaged("stored data has a valid checksum but cannot be decoded".into())
}

/// Puts the format version before a body and a checksum after it.
pub fn seal(body: &[u8]) -> Vec<u8> {
    let mut document = [MAGIC, &FORMAT_VERSION.to_le_bytes()[..], body].concat();
    document.extend(crc32fast::hash(&document).to_le_bytes());
    document
}

pub fn unseal<'a>(document: &'a [u8], name: &str) -> Result<Reader<'a>> {
    let damaged = || Error::Damaged(format!("{name} fails its checksum"));
    let (checked, checksum) = document.split_last_chunk().ok_or_else(damaged)?;
    let (version, body) =
        checked.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
    match u32::from_le_bytes(*version) {
        found if found > FORMAT_VERSION => Err(Error::NewerFormat { found, supported: FORMAT_VERSION }),
        _ if VERIFIES_CHECKSUMS && crc32fast::hash(checked) != u32::from_le_bytes(*checksum) => {
            Err(damaged())
        }
        _ => Ok(Reader(body)),
    }
}

pub trait Put {
    fn number(&mut self, value: u64);
    fn bytes(&mut self, bytes: &[u8]);

    fn numbers<const N: usize>(&mut self, values: [u64; N]) {
        values.into_iter().for_each(|value| self.number(value));
    }

    /// A number as its distance from the one before, which it then replaces.
    #[inline]
    fn step(&mut self, last: &mut u64, value: u64) {
        let step = value.wrapping_sub(std::mem::replace(last, value)) as i64;
        self.number(((step << 1) ^ (step >> 63)) as u64);
    }

    fn text(&mut self, text: &str) {
        self.bytes(text.as_bytes());
    }

    fn list<I: IntoIterator<IntoIter: ExactSizeIterator>>(
        &mut self,
        items: I,
        mut put: impl FnMut(&mut Self, I::Item),
    ) {
        let items = items.into_iter();
        self.number(items.len() as u64);
        items.for_each(|item| put(self, item));
    }

    fn steps(&mut self, values: &[u64]) {
        let mut last = 0;
        self.list(values, |out, value| out.step(&mut last, *value));
    }

    #[inline]
    fn content(&mut self, content: &Content) {
        self.list(content.pieces(), |out, piece| {
            out.numbers([piece.file, piece.offset, piece.length.into(), piece.checksum.into()]);
        });
        match content {
            Content::Empty => self.bytes(&[]),
            Content::Inline(bytes) => self.bytes(bytes),
            Content::Stored(_) => {}
        }
    }
}

impl Put for Vec<u8> {
    #[inline(always)]
    fn number(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }
}

/// Reads what [`Put`] wrote.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8> {
        self.0.split_off_first().copied().ok_or_else(malformed)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(malformed())
    }

    #[inline]
    pub fn within(&mut self, range: RangeInclusive<u64>) -> Result<u64> {
        Some(self.number()?).filter(|number| range.contains(number)).ok_or_else(malformed)
    }

    /// A number that will be added to.
    #[inline]
    pub fn amount(&mut self) -> Result<u64> {
        self.within(0..=LARGEST_AMOUNT)
    }

    #[inline(always)]
    pub fn step(&mut self, last: &mut u64) -> Result<u64> {
        let zigzag = self.number()?;
        *last = last.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg());
        Ok(*last)
    }

    #[inline(always)]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.number()? as usize;
        self.0.split_off(..length).ok_or_else(malformed)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| malformed())
    }

    pub fn name(&mut self) -> Result<Name> {
        self.text().map(Name::new)
    }

    pub fn list<T, C: FromIterator<T>>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<C> {
        (0..self.number()?).map(|_| read(self)).collect()
    }

    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        (self.number()? > 0).then(|| read(self)).transpose()
    }

    pub fn steps(&mut self) -> Result<Vec<u64>> {
        let mut last = 0;
        self.list(|reader| reader.step(&mut last))
    }

    #[inline(always)]
    pub fn content(&mut self) -> Result<Content> {
        if self.0.first() != Some(&0) {
            return self.pieces().map(Content::Stored);
        }
        self.byte()?;
        Ok(match self.bytes()? {
            [] => Content::Empty,
            bytes => Content::Inline(bytes.into()),
        })
    }

    fn pieces(&mut self) -> Result<Arc<[Piece]>> {
        self.list(|reader| {
            let (file, offset) = (reader.number()?, reader.amount()?);
            let length = reader.within(0..=PIECE_BYTES as u64)? as u32;
            Ok(Piece { file, offset, length, checksum: reader.number()? as u32 })
        })
    }
}
