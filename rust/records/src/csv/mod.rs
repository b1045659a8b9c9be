//! Records as CSV.

mod commas;
mod dialect;
mod fields;
mod header;
mod reader;
mod title;
mod writer;

pub use reader::CsvReader;
pub use writer::CsvRecordSetWriter;
