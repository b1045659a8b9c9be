//! What network tasks make of a sender's data, ready to become FlowFiles.

use std::collections::VecDeque;
use std::sync::Arc;

use headrace_engine::model::{Attributes, Content, Layer, Patch};
use headrace_engine::store::{Event, EventKind, Writes};
use headrace_engine::{Error, Relationship, Result, Session};

/// What all FlowFiles of one connection or request have in common.
#[derive(Clone)]
pub struct Sender {
    /// These win over a FlowFile's own, so that a sender cannot forge them.
    attributes: Layer,
    received: Event,
}

impl Sender {
    /// `uri` is what provenance says that the data was received from.
    pub fn new(uri: String, attributes: &Patch) -> Self {
        Self {
            attributes: Layer::from_encoded(attributes.encoded()),
            received: Event::new(EventKind::Receive, uri),
        }
    }
}

struct Arrival {
    /// Inline content may be of any size here.
    content: Content,
    attributes: Layer,
    relationship: Relationship,
}

/// FlowFiles from one sender.
pub struct Parcel {
    sender: Sender,
    arrivals: VecDeque<Arrival>,
    /// What has no relationship to go to, and why.
    rejects: Vec<(Vec<u8>, String)>,
    /// Where its stored content was written.
    pub writes: Option<Arc<Writes>>,
    memory_bytes: usize,
}

pub fn inline(bytes: &[u8]) -> Content {
    if bytes.is_empty() { Content::Empty } else { Content::Inline(bytes.into()) }
}

impl Parcel {
    pub fn new(sender: Sender) -> Self {
        Self { sender, arrivals: VecDeque::new(), rejects: Vec::new(), writes: None, memory_bytes: 0 }
    }

    pub fn reserve(&mut self, count: usize) {
        self.arrivals.reserve(count);
    }

    #[inline]
    pub fn add(&mut self, content: Content, attributes: &Patch, relationship: Relationship) {
        self.memory_bytes += content.memory_bytes() + attributes.encoded().len();
        let attributes = Layer::from_encoded(attributes.encoded());
        self.arrivals.push_back(Arrival { content, attributes, relationship });
    }

    /// Sends bytes that could not be used to a relationship for such, with the reason.
    pub fn refuse(&mut self, bytes: &[u8], reason: &str, relationship: Relationship) {
        self.add(inline(bytes), Patch::default().set("error.message", reason), relationship);
    }

    /// Has these bytes held in the processor's error queue.
    pub fn set_aside(&mut self, bytes: &[u8], reason: String) {
        self.memory_bytes += bytes.len();
        self.rejects.push((bytes.into(), reason));
    }

    pub fn count(&self) -> usize {
        self.arrivals.len() + self.rejects.len()
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }

    /// Takes out the first FlowFiles, if there are more than `count`.
    pub fn split_front(&mut self, count: usize) -> Option<Self> {
        (count < self.arrivals.len()).then(|| {
            let memory_bytes = self.memory_bytes / self.arrivals.len() * count;
            self.memory_bytes -= memory_bytes;
            let arrivals = self.arrivals.drain(..count).collect();
            Self { arrivals, memory_bytes, ..Self::new(self.sender.clone()) }
        })
    }

    /// Leaves it whole, in case the session rolls back.
    pub fn put_into(&self, session: &mut Session) -> Result<()> {
        let (writes, Sender { attributes: shared, received }) = (session.writes().clone(), &self.sender);
        if let Some(own) = &self.writes {
            writes.adopt(own)?;
        }
        let mut failure = Ok(());
        let arrivals = self.arrivals.iter().map_while(|Arrival { content, attributes, relationship }| {
            let content = match content {
                Content::Inline(bytes) if !Writes::inlines(bytes.len() as u64) => {
                    writes.write(bytes).map_err(|error| failure = Err(error)).ok()?
                }
                other => other.clone(),
            };
            // With the shared layer on top, a later step that changes all alike can share its result too.
            Some((content, Attributes { base: attributes.clone(), delta: shared.clone() }, *relationship))
        });
        session.emit(received, arrivals)?;
        failure?;
        for (bytes, reason) in &self.rejects {
            let mut item = session.create(&[]);
            (item.content, item.attributes.base) = (writes.write(bytes)?, shared.clone());
            item.note(received.clone());
            session.set_aside(item, Error::processing(reason))?;
        }
        Ok(())
    }
}
