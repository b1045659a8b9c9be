//! Finds the objects in a stream of JSON, and checks what lies between them. Their insides are left to the parser.

use std::ops::Range;

use headrace_engine::{Error, Result};
use headrace_lines::json::object_length;

use crate::input::{Chunk, MARK, Unread};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    ArrayStart,
    AfterItem,
    AfterComma,
}

pub(super) struct Objects {
    unread: Unread,
    place: Place,
}

impl Objects {
    pub fn new(unread: Unread) -> Self {
        Self { unread, place: Place::Top }
    }

    /// The next chunk, and where each object lies in it.
    pub fn next(&mut self) -> Result<Option<(Chunk, Vec<Range<usize>>)>> {
        loop {
            let mut objects = Vec::new();
            match self.scan(&mut objects)? {
                0 if !self.unread.is_all => self.unread.read_more()?,
                0 if self.place == Place::Top => return Ok(None),
                0 => return Err(Error::processing("the JSON ends before its array is closed")),
                length => return Ok(Some((self.unread.cut(length), objects))),
            }
        }
    }

    /// Returns how much it has dealt with. A flaw is reported only once all before it has been handed out.
    fn scan(&mut self, objects: &mut Vec<Range<usize>>) -> Result<usize> {
        let (bytes, is_all, mut at) = (&self.unread.bytes[..], self.unread.is_all, 0);
        while let Some(&byte) = bytes.get(at) {
            let mut next = at + 1;
            self.place = match (self.place, byte) {
                (place, b' ' | b'\n' | b'\r' | b'\t') => place,
                (Place::Top, b'[') => Place::ArrayStart,
                (Place::ArrayStart | Place::AfterItem, b']') => Place::Top,
                (Place::AfterItem, b',') => Place::AfterComma,
                (place @ (Place::Top | Place::ArrayStart | Place::AfterComma), b'{') => {
                    // The parser says best what is wrong with one that never ends.
                    let Some(end) = object_length(&bytes[at..])
                        .map(|length| at + length)
                        .or(is_all.then_some(bytes.len()))
                    else {
                        break;
                    };
                    objects.push(at..end);
                    next = end;
                    if place == Place::Top { place } else { Place::AfterItem }
                }
                // Joining files leaves their marks.
                (Place::Top, _) if bytes[at..].starts_with(MARK) => {
                    next = at + MARK.len();
                    Place::Top
                }
                _ if at > 0 || (!is_all && bytes.len() < 100) => break,
                (place, _) => return Err(self.flaw(place)),
            };
            at = next;
        }
        Ok(at)
    }

    fn flaw(&self, place: Place) -> Error {
        let expected =
            if place == Place::AfterItem { "a comma or ]" } else { "a record, which is a JSON object," };
        let found = String::from_utf8_lossy(&self.unread.bytes[..self.unread.bytes.len().min(30)]);
        let found = found.lines().next().unwrap_or_default();
        Error::Processing(format!("line {} has {found:?} where {expected} should be", self.unread.line_at(0)))
    }
}
