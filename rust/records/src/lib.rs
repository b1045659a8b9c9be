//! Records: the services that read and write them, and the processors that work on them.
//!
//! Callers may rely on these things:
//! - A value is held as the text that it was written in, so nothing is rounded or reformatted on its way.
//! - [`Records::open`] reads the whole input once. What it returns is sound, counted and typed.
//! - Memory depends on the longest record, not on the size of the input.
//!
//! A processor names its services with [`Reader`] and [`Writer`] properties:
//!
//! ```text
//! let mut records = Records::open(&self.record_reader.0, Input::of(&item, session))?;
//! records.append(Records::open(&self.record_reader.0, Input::of_bytes(datagram))?)?;
//! self.record_writer.write(&records, &item, session)?.put_on(&mut item);
//! ```

mod batch;
mod conversion;
mod csv;
mod declared;
mod digits;
mod input;
pub mod json;
mod parallel;
mod processors;
mod reading;
mod schema;
mod writing;

use std::sync::Arc;

pub use batch::{Batch, Kind, Value};
use declared::Declared;
pub use digits::Digits;
use headrace_engine::{AnyService, Native};
pub use input::Input;
pub use parallel::Stream;
pub use reading::{Batches, Pending, RecordReader, Records};
pub use schema::{Field, Fields, Schema, Type};
pub use writing::{Encoded, Format, Output, RecordWriter, Sink, Written};

/// A property that names any record reader.
pub type Reader = AnyService<dyn RecordReader>;
/// A property that names any record writer.
pub type Writer = AnyService<dyn RecordWriter>;

/// Every type of this crate. It serves as a [`Catalog`](headrace_engine::Catalog).
pub fn catalog() -> Vec<Arc<Native>> {
    let types = [
        csv::CsvReader::native(),
        csv::CsvRecordSetWriter::native(),
        json::JsonRecordSetWriter::native(),
        json::JsonTreeReader::native(),
        processors::ConvertRecord::native(),
        processors::MergeRecord::native(),
        processors::PartitionRecord::native(),
        processors::SplitRecord::native(),
    ];
    types.into_iter().map(Arc::new).collect()
}

/// Makes a type a controller service that provides one interface.
macro_rules! provides {
    ($type:ty: $interface:path) => {
        impl headrace_engine::Service for $type {
            fn interface(self: std::sync::Arc<Self>) -> Option<Box<dyn std::any::Any>> {
                Some(Box::new(self as std::sync::Arc<dyn $interface>))
            }
        }
    };
}
use provides;
