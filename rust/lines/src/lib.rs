//! The kernel of RouteLines: sorts the lines of a stream into one output for each key.
//!
//! Callers of [`route`] may rely on these things:
//! - Each key's values stay in input order, each ended by `\n`, however many cores did the work.
//! - Every line is routed, set aside as incompatible, or blank (nothing but ASCII white space).
//! - Memory depends on the longest line and the number of keys, not on the size of the input.
//! - Nothing is silently replaced. In UTF-8 input, a line that is not valid is set aside with its own
//!   bytes. Other encodings are converted to UTF-8, and the input fails if they cannot be.
//!
//! `\n` and `\r\n` end a line, and the last line needs neither. A lone `\r` is data, unless the first
//! 64 KiB hold one and no `\n`: then it ends lines too. A byte order mark at the start of the input
//! overrides the charset. It is dropped there and at the start of any line, where joining files leaves it.

mod batch;
mod charset;
mod collector;
mod framer;
pub mod json;
mod pattern;
mod pipeline;
mod relay;
mod routed;

use std::io;

pub use batch::Chunk;
pub use charset::{Charset, Decoder};
pub use collector::{MAX_KEYS, Output, Outputs};
pub use framer::MAX_LINE_BYTES;
pub use json::JsonRouter;
pub use pattern::PatternRouter;
pub use pipeline::route;
pub use routed::Routed;

/// Content that is cut into pieces at arbitrary bytes. Several threads may read it at once.
pub trait Input: Sync {
    /// How many pieces there are.
    fn pieces(&self) -> usize;

    /// Appends piece `index`, of up to 256 KiB, to `into`.
    fn read(&self, index: usize, into: &mut Vec<u8>) -> io::Result<()>;
}

/// Decides the key and the value of each line.
pub trait Router: Sync {
    /// Pushes or rejects each of `lines`, in order. An error aborts the whole input.
    fn route(&self, lines: &Chunk<'_>, out: &mut Routed) -> io::Result<()>;

    /// Whether chunks may be routed at once on several threads. If not, they are routed in input order on
    /// the thread that called [`route`], while other threads do all the rest.
    fn is_parallel(&self) -> bool;

    /// Whether lines that are not valid UTF-8 are set aside before the router sees them.
    fn wants_text(&self) -> bool {
        true
    }
}
