//! One piece's worth of lines on its way through the stages, and the view of it that a router gets.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use simdutf8::basic::from_utf8;
use wide::u8x64;

use crate::framer::{Frame, Framer, MAX_LINE_BYTES};
use crate::{Input, Routed, Router};

const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// Buffers that a huge line has stretched past this are freed instead of reused.
const MAX_REUSED_BYTES: usize = 4 << 20;

/// Consecutive lines of the input, without their terminators. Blank lines are left out.
pub struct Chunk<'a> {
    bytes: &'a [u8],
    spans: &'a [Range<usize>],
}

impl<'a> Chunk<'a> {
    /// The lines as bytes.
    pub fn bytes(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + use<'a> {
        let bytes = self.bytes;
        self.spans.iter().map(move |span| &bytes[span.clone()])
    }

    /// The lines with a `\n` between them, which is mostly how they lie already.
    pub fn joined(&self) -> Cow<'a, [u8]> {
        match self.spans {
            [first, .., last] if self.spans.array_windows().all(|[a, b]| a.end + 1 == b.start) => {
                self.bytes[first.start..last.end].into()
            }
            _ => self.bytes().collect::<Vec<_>>().join(&b'\n').into(),
        }
    }

    /// The lines as text.
    ///
    /// # Panics
    /// If the router does not [want text](Router::wants_text) and a line is not valid UTF-8.
    pub fn text(&self) -> impl ExactSizeIterator<Item = &'a str> + use<'a> {
        self.text_with_tails().map(|(line, _)| line)
    }

    /// Each line, and the bytes from its start to the chunk's end, in which a `\n` is sure to follow it.
    pub(crate) fn text_with_tails(&self) -> impl ExactSizeIterator<Item = (&'a str, &'a [u8])> + use<'a> {
        // Checking again takes microseconds, and spares an `unsafe`.
        let text = from_utf8(self.bytes).expect("only a router that wants text may ask for it");
        self.spans.iter().map(move |span| (&text[span.clone()], &text.as_bytes()[span.start..]))
    }
}

/// The buffers for one piece, reused for the next. The methods are the stages, in order.
#[derive(Default)]
pub(crate) struct Batch {
    piece: Vec<u8>,
    spans: Vec<Range<usize>>,
    pub frame: Frame,
    pub bytes: Vec<u8>,
    /// Blank lines included.
    pub line_count: u64,
    pub routed: Routed,
}

impl Batch {
    pub fn read(&mut self, input: &dyn Input, index: usize) -> io::Result<()> {
        if self.bytes.capacity() > MAX_REUSED_BYTES {
            *self = Self::default();
        }
        self.piece.clear();
        input.read(index, &mut self.piece)
    }

    pub fn frame(&mut self, framer: &mut Framer) -> io::Result<()> {
        self.bytes.clear();
        self.frame = framer.frame(&self.piece, &mut self.bytes)?;
        Ok(())
    }

    /// Finds the lines, and sets aside those that the router must not see.
    pub fn split(&mut self, wants_text: bool) {
        self.routed.reset(&self.bytes);
        self.spans.clear();
        self.line_count = 0;

        let mut start = 0;
        for_each_line_end(&self.bytes, |end| {
            let line = &self.bytes[start..end];
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            if start == 0 && self.frame == Frame::OverflowThenLines {
                self.routed.reject(line, || format!("longer than {} MiB", MAX_LINE_BYTES >> 20));
            } else {
                let content = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
                if !content.iter().all(|byte| matches!(byte, b' ' | b'\t'..=b'\r')) {
                    self.spans.push(start + line.len() - content.len()..start + line.len());
                }
            }
            self.line_count += 1;
            start = end + 1;
        });
        if wants_text && !self.spans.is_empty() && from_utf8(&self.bytes).is_err() {
            self.set_aside_invalid_text();
        }
    }

    /// Rejects the lines that are not UTF-8 and blanks them out, so that what remains is one `str`.
    fn set_aside_invalid_text(&mut self) {
        // The end of a line that was too long may start in the middle of a character.
        self.bytes[..self.spans[0].start].iter_mut().filter(|b| !b.is_ascii()).for_each(|b| *b = b' ');
        self.spans.retain(|span| {
            let line = &mut self.bytes[span.clone()];
            let Err(error) = str::from_utf8(line) else { return true };
            self.routed.reject(&*line, || format!("not valid UTF-8 at byte {}", error.valid_up_to() + 1));
            line.fill(b' ');
            false
        });
    }

    pub fn route(&mut self, router: &dyn Router) -> io::Result<()> {
        if self.spans.is_empty() {
            return Ok(());
        }
        router.route(&Chunk { bytes: &self.bytes, spans: &self.spans }, &mut self.routed)
    }
}

/// Calls `visit` with the offset of each `\n`. Short lines make this far quicker than a `memchr` for each.
#[inline(always)]
fn for_each_line_end(bytes: &[u8], mut visit: impl FnMut(usize)) {
    let (blocks, rest) = bytes.as_chunks::<64>();
    let mut padded = [0; 64];
    padded[..rest.len()].copy_from_slice(rest);
    for (index, block) in blocks.iter().chain([&padded]).enumerate() {
        let mut ends = u8x64::from_array(*block).simd_eq(u8x64::splat(b'\n')).to_bitmask();
        while ends != 0 {
            visit(index * 64 + ends.trailing_zeros() as usize);
            ends &= ends - 1;
        }
    }
}
