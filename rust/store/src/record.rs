//! One commit, as the journal holds it. Its encoded changes follow these fields.

use headrace_model::Name;

use crate::Result;
use crate::block::Block;
use crate::bytes::{Put, Reader, malformed};
use crate::history::Mentions;
use crate::queue::Key;

/// Applied in the order of its fields.
pub(crate) struct Record {
    pub component: Name,
    pub removals: Vec<Removal>,
    pub edits: Vec<Edit>,
    pub staged: Vec<Staged>,
}

/// Entries of one rank with consecutive sequence numbers.
pub(crate) struct Removal {
    pub queue: Name,
    pub first: Key,
    pub count: u64,
}

pub(crate) enum Edit {
    SetState { component: Name, key: String, value: Option<String> },
    ClearState(Name),
    ClearQueue(Name),
}

/// Changes that were written ahead of the commit. Those without a queue are there only as provenance.
pub(crate) struct Staged {
    pub queue: Option<Name>,
    pub block: Block,
    pub mentions: Mentions,
}

impl Record {
    pub fn new(component: Name) -> Self {
        Self { component, removals: Vec::new(), edits: Vec::new(), staged: Vec::new() }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.text(&self.component);
        out.list(&self.removals, |out, removal| {
            out.text(&removal.queue);
            removal.first.encode(out);
            out.number(removal.count);
        });
        out.list(&self.edits, |out, edit| {
            let (tag, name) = match edit {
                Edit::SetState { component, .. } => (0, component),
                Edit::ClearState(component) => (1, component),
                Edit::ClearQueue(queue) => (2, queue),
            };
            out.push(tag);
            out.text(name);
            if let Edit::SetState { key, value, .. } = edit {
                out.text(key);
                out.list(value, |out, value| out.text(value));
            }
        });
        out.list(&self.staged, |out, staged| {
            out.list(staged.queue, |out, queue| out.text(&queue));
            staged.block.encode(out);
            out.number(staged.mentions.events);
            out.steps(&staged.mentions.buckets);
        });
    }

    pub fn decode(reader: &mut Reader<'_>) -> Result<Self> {
        Ok(Self {
            component: reader.name()?,
            removals: reader.list(|reader| {
                Ok(Removal { queue: reader.name()?, first: Key::decode(reader)?, count: reader.number()? })
            })?,
            edits: reader.list(|reader| match (reader.byte()?, reader.name()?) {
                (0, component) => {
                    let key = reader.text()?.to_owned();
                    Ok(Edit::SetState {
                        component,
                        key,
                        value: reader.optional(Reader::text)?.map(String::from),
                    })
                }
                (1, component) => Ok(Edit::ClearState(component)),
                (2, queue) => Ok(Edit::ClearQueue(queue)),
                _ => Err(malformed()),
            })?,
            staged: reader.list(|reader| {
                let (queue, block) = (reader.optional(Reader::name)?, Block::decode(reader)?);
                Ok(Staged {
                    queue,
                    block,
                    mentions: Mentions { events: reader.amount()?, buckets: reader.steps()? },
                })
            })?,
        })
    }
}
