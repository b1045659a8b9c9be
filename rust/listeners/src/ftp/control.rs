//! The connection that commands come over. It is read during a transfer too, to learn if the client gives up.

use std::io;

use tokio::io::AsyncReadExt;

use crate::tcp::Stream;

pub const LONGEST_COMMAND: usize = 4096;
/// The most that a client may send ahead during a transfer: hours of keeping the connection alive.
const MOST_AHEAD_BYTES: usize = 64 << 10;
/// Python's client sends the last byte of this line as urgent data, which never shows in the stream.
const URGENT_ABORT: &[u8] = b"ABOR\r";
/// Telnet's signal, which other clients send ahead of `ABOR`.
const INTERRUPT: &[u8] = b"\xFF\xF4";

pub struct Control {
    pub stream: Stream,
    unread: Vec<u8>,
}

fn gives_up(line: &[u8]) -> bool {
    line.starts_with(INTERRUPT)
        || [b"ABOR", b"QUIT"].iter().any(|command| line.trim_ascii().eq_ignore_ascii_case(*command))
}

impl Control {
    pub fn new(stream: Stream) -> Self {
        Self { stream, unread: Vec::new() }
    }

    /// Whether more came, and there was room for it.
    async fn read_more(&mut self, most_bytes: usize) -> io::Result<bool> {
        let room = most_bytes.saturating_sub(self.unread.len());
        Ok((&mut self.stream).take(room as u64).read_buf(&mut self.unread).await? > 0)
    }

    /// `None` if the client has left, or the line is too long.
    pub async fn line(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            let length = match self.unread.starts_with(URGENT_ABORT) {
                true => Some(URGENT_ABORT.len()),
                false => memchr::memchr(b'\n', &self.unread).map(|end| end + 1),
            };
            match length.map(|length| Vec::from_iter(self.unread.drain(..length))) {
                // The end of an `ABOR` that was not urgent.
                Some(line) if line == b"\n" => {}
                None if self.read_more(LONGEST_COMMAND).await? => {}
                line => return Ok(line),
            }
        }
    }

    /// Returns once the client aborts, quits or leaves. Its commands stay, to be answered in their turn.
    pub async fn given_up(&mut self) {
        while !self.unread.split(|byte| *byte == b'\n').any(gives_up)
            && self.read_more(MOST_AHEAD_BYTES).await.unwrap_or(false)
        {}
    }
}
