//! Finds what two paths point at, in the same single pass that checks the line.

use std::ops::Range;

use super::path::Step;
use super::skip::{self, Flaw, Next, Problem};
use super::word::{WORD_BYTES, word};

const IN_LINE: bool = true;

/// Which path: an index into [`Found`].
pub(super) const KEY: usize = 0;
pub(super) const VALUE: usize = 1;

/// The span of each path's value, which is empty if there is none.
pub(super) type Found = [Range<usize>; 2];

/// The paths, merged into a tree.
#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    children: Vec<(Step, Node)>,
    /// If this is a member with a short name: its usual spelling, `"name":`, as a word and a length.
    spelling: Option<(u128, usize)>,
    /// For each path, whether it ends here.
    ends: [bool; 2],
    /// For each path, whether it goes on from here.
    passes: [bool; 2],
}

impl Node {
    pub fn insert(&mut self, path: usize, steps: &[Step]) {
        let Some((step, rest)) = steps.split_first() else {
            self.ends[path] = true;
            return;
        };
        self.passes[path] = true;
        let index = self.children.iter().position(|(known, _)| known == step).unwrap_or_else(|| {
            self.children.push((step.clone(), Self { spelling: spelling(step), ..Self::default() }));
            self.children.len() - 1
        });
        self.children[index].1.insert(path, rest);
    }

    /// Skips a member's name and its colon, and gives the child of that name if there is one.
    #[inline(always)]
    fn member(&self, bytes: &[u8], at: usize) -> Result<(usize, Option<&Self>), Flaw> {
        let (at, _) = skip::space::<IN_LINE>(bytes, at);
        for (_, child) in &self.children {
            if let Some((spelling, length)) = child.spelling
                && word(&bytes[at..], length) == Some(spelling)
            {
                return Ok((at + length, Some(child)));
            }
        }
        let name = skip::name::<IN_LINE>(bytes, at)?;
        let quoted = &bytes[name.start..name.end];
        let child = if name.has_escapes {
            serde_json::from_slice(quoted).ok().and_then(|name| self.child(&Step::Member(name)))
        } else {
            let name = &quoted[1..quoted.len() - 1];
            let is_named = |step: &Step| matches!(step, Step::Member(wanted) if wanted.as_bytes() == name);
            self.children.iter().find(|(step, _)| is_named(step)).map(|(_, node)| node)
        };
        Ok((name.after_colon, child))
    }

    fn child(&self, wanted: &Step) -> Option<&Self> {
        self.children.iter().find(|(step, _)| step == wanted).map(|(_, node)| node)
    }
}

/// Matching this in one comparison spares scanning the name.
fn spelling(step: &Step) -> Option<(u128, usize)> {
    let Step::Member(name) = step else { return None };
    let text = format!("{}:", serde_json::Value::from(name.as_str()));
    Some((word(&[text.as_bytes(), &[0; WORD_BYTES]].concat(), text.len())?, text.len()))
}

#[derive(Default)]
pub(super) struct Finder {
    found: Found,
    scratch: Vec<u8>,
}

impl Finder {
    /// Checks the line that `bytes` starts with, which a `\n` must end.
    #[inline(always)]
    pub fn find(&mut self, bytes: &[u8], root: &Node) -> Result<Found, Flaw> {
        self.found = Found::default();
        match skip::space::<IN_LINE>(bytes, self.visit(bytes, 0, root)?) {
            (_, b'\n') => Ok(self.found.clone()),
            (at, _) => Problem::Trailing.at(at),
        }
    }

    /// Skips the value that `node` stands for, following the paths that go into it.
    #[inline(always)]
    fn visit(&mut self, bytes: &[u8], at: usize, node: &Node) -> Result<usize, Flaw> {
        let (start, first) = skip::space::<IN_LINE>(bytes, at);
        let end = match first {
            b'{' | b'[' => self.enter(bytes, start, node)?,
            _ => skip::value::<IN_LINE>(bytes, start, &mut self.scratch)?,
        };
        self.mark(node.ends, start..end);
        Ok(end)
    }

    /// The only recursion, which goes no deeper than the paths do.
    #[inline(never)]
    fn visit_nested(&mut self, bytes: &[u8], at: usize, node: &Node) -> Result<usize, Flaw> {
        // Of members with one name the last wins, even if it lacks what an earlier one had.
        self.mark(node.passes, 0..0);
        self.visit(bytes, at, node)
    }

    /// Visits the items of an object or array.
    #[inline(always)]
    fn enter(&mut self, bytes: &[u8], start: usize, node: &Node) -> Result<usize, Flaw> {
        let closer = skip::closer_of(bytes[start]);
        let mut next = skip::open::<IN_LINE>(bytes, start);
        let mut index = 0;
        loop {
            let (at, child) = match next {
                Next::End(end) => return Ok(end),
                Next::Item(at) if closer == b'}' => node.member(bytes, at)?,
                Next::Item(at) => (at, node.child(&Step::Index(index))),
            };
            let end = match child {
                Some(branch) if !branch.children.is_empty() => self.visit_nested(bytes, at, branch)?,
                leaf => {
                    let (start, _) = skip::space::<IN_LINE>(bytes, at);
                    let end = skip::value::<IN_LINE>(bytes, start, &mut self.scratch)?;
                    self.mark(leaf.map_or([false; 2], |leaf| leaf.ends), start..end);
                    end
                }
            };
            next = skip::separator::<IN_LINE>(bytes, end, closer)?;
            index += 1;
        }
    }

    #[inline(always)]
    fn mark(&mut self, paths: [bool; 2], span: Range<usize>) {
        for path in [KEY, VALUE] {
            if paths[path] {
                self.found[path] = span.clone();
            }
        }
    }
}
