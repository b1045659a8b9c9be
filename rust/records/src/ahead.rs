//! Batches for a caller that has work of its own to do on each.

use std::thread;

use crossbeam_channel::{Receiver, bounded};
use headrace_engine::{Error, Result};

use crate::{Batch, Batches, Pending};

/// While the caller has one batch, another core reads the next. The first needs no thread.
pub struct BatchesAhead {
    batches: Batches,
    next: Option<Receiver<Result<Batch>>>,
}

impl BatchesAhead {
    pub fn new(batches: Batches) -> Self {
        Self { batches, next: None }
    }
}

fn begin(pending: Result<Pending>) -> Receiver<Result<Batch>> {
    let (reply, receiver) = bounded(1);
    let read = move || _ = reply.send(pending.and_then(|pending| pending()));
    let _shows_as_no_reply = thread::Builder::new().name("headrace-records".into()).spawn(read);
    receiver
}

impl Iterator for BatchesAhead {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = match self.next.take() {
            Some(reply) => reply.recv().unwrap_or_else(|_| Err(Error::processing("a worker failed"))),
            None => self.batches.next()?.and_then(|pending| pending()),
        };
        if batch.is_ok() {
            self.next = self.batches.next().map(begin);
        }
        Some(batch)
    }
}
