//! Writes a layer of attributes entry by entry, for FlowFiles whose attributes were parsed out of their content.
//!
//! Such neighbours have the same names with other values, so they share little of their start. Each entry is
//! written as what it shares with that entry of the layer before, what is new, and how much of it ends the content.

use headrace_model::{Content, Layer};

use crate::Result;
use crate::bytes::{Put, Reader, malformed};

const SAME_ENTRY: u64 = 0;
const END: u64 = 1;
/// Below these sizes it saves too little for its time.
const SHORTEST_LAYER_BYTES: usize = 256;
const SHORTEST_ENDING_BYTES: usize = 16;

#[inline]
pub(crate) fn suits(last: &str, text: &str, content: &Content) -> bool {
    text.len() >= SHORTEST_LAYER_BYTES && matches!(content, Content::Inline(_)) && !std::ptr::eq(last, text)
}

fn inline_bytes(content: &Content) -> &[u8] {
    if let Content::Inline(bytes) = content { bytes } else { &[] }
}

#[inline]
pub(crate) fn shared_start(a: &[u8], b: &[u8]) -> usize {
    let mut start = 0;
    for (a, b) in a.as_chunks().0.iter().zip(b.as_chunks().0) {
        match u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b) {
            0 => start += 8,
            difference => return start + difference.trailing_zeros() as usize / 8,
        }
    }
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}

pub(crate) fn put(out: &mut Vec<u8>, last: &str, text: &str, content: &Content) {
    let (content, mut earlier_entries) = (inline_bytes(content), Layer::split(last));
    for (entry, value_bytes) in Layer::split(text) {
        let earlier = earlier_entries.next().unwrap_or_default().0;
        let (head, value) = entry.split_at(entry.len() - value_bytes);
        let ends_content = value_bytes >= SHORTEST_ENDING_BYTES && content.ends_with(value);
        let written = if ends_content { head } else { entry };
        let shared = shared_start(earlier, written);
        if (shared, shared) == (entry.len(), earlier.len()) {
            out.number(SAME_ENTRY);
            continue;
        }
        out.number(2 * (shared as u64 + 1) + u64::from(ends_content));
        out.bytes(&written[shared..]);
        if ends_content {
            out.number(value_bytes as u64);
        }
    }
    out.number(END);
}

pub(crate) fn read(
    reader: &mut Reader<'_>,
    last: &str,
    content: &Content,
    text: &mut Vec<u8>,
) -> Result<Layer> {
    let (content, mut earlier_entries) = (inline_bytes(content), Layer::split(last));
    text.clear();
    loop {
        let earlier = earlier_entries.next().unwrap_or_default().0;
        match reader.number()? {
            END => {
                return Ok(Layer::from_encoded(simdutf8::basic::from_utf8(text).map_err(|_| malformed())?));
            }
            SAME_ENTRY => text.extend_from_slice(earlier),
            code => {
                text.extend_from_slice(earlier.get(..(code / 2 - 1) as usize).ok_or_else(malformed)?);
                text.extend_from_slice(reader.bytes()?);
                if code % 2 == 1 {
                    let start = content.len().checked_sub(reader.number()? as usize).ok_or_else(malformed)?;
                    text.extend_from_slice(&content[start..]);
                }
            }
        }
    }
}
