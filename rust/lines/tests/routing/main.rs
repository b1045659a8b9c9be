//! The promises of the crate, tested through its public interface.

mod encodings;
mod json;
mod lines;
mod oracle;
mod pattern;
mod resources;
mod support;
mod threads;
