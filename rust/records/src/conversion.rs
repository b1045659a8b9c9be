//! From one format to another, mostly in one pass.
//!
//! How a record is written depends on all the others: they decide CSV's columns, and whether a column of CSV holds
//! numbers. The first few nearly always tell. So writing goes ahead on them, and starts again if they misled.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use headrace_engine::model::FlowFile;
use headrace_engine::{Result, Session};

use crate::parallel::map_in_order;
use crate::{Input, Pending, RecordReader, RecordWriter, Records, Schema, Written};

const SAMPLE_BATCHES: usize = 2;

/// Gives what writing the outcome of [`Records::open`] would.
pub(crate) fn convert(
    reader: &Arc<dyn RecordReader>,
    writer: &(dyn RecordWriter + 'static),
    flowfile: &FlowFile,
    session: &Session,
) -> Result<Written> {
    let input = Input::of(flowfile, session);
    let (mut rest, mut sample) = (reader.batches(&input)?.peekable(), Records::default());
    for pending in rest.by_ref().take(SAMPLE_BATCHES) {
        sample.push(pending?()?)?;
    }
    let format = rest.peek().map(|_| writer.format(sample.schema(), flowfile)).transpose()?;
    let Some(format) = format.filter(|format| format.whole.is_none()) else {
        return writer.write(&sample.completed(rest, reader, input)?, flowfile, session);
    };

    let (guess, is_misled) = (sample.schema(), AtomicBool::new(false));
    let (mut schema, mut count, mut output) = (Schema::clone(guess), 0, format.output(Some(session)));
    let examine_and_encode = |pending: Pending| {
        let mut batch = pending()?;
        let inferred = batch.inferred()?;
        batch.settle(guess);
        // An error may be due to the guess. If it is not, the second pass meets it again.
        let encoded = (!is_misled.load(Relaxed)).then(|| format.encode(&batch).ok()).flatten();
        Ok((inferred, batch.len(), encoded))
    };
    map_in_order(sample.batches().chain(rest), examine_and_encode, |(inferred, length, encoded)| {
        schema.merge(&inferred)?;
        count += length as u64;
        match encoded.filter(|_| !is_misled.load(Relaxed) && schema.writes_like(guess)) {
            Some(encoded) => output.write(&encoded, 0..encoded.count())?,
            None => is_misled.store(true, Relaxed),
        }
        Ok(())
    })?;
    if is_misled.into_inner() {
        drop(output);
        return writer.write(
            &Records::known(reader.clone(), input, Arc::new(schema), count),
            flowfile,
            session,
        );
    }
    output.finish()
}
