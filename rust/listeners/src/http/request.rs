//! A request as handlers see it: its headers as text, and its body within limits.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use headrace_engine::mentions_credential;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Incoming};
use hyper::header::{AsHeaderName, CONTENT_ENCODING, EXPECT, HeaderValue};
use hyper::http::request::Parts;

use super::reply::Refusal;
use crate::network::within;
use crate::tcp::Peer;
use crate::upload::too_large;

/// A sender that is cut off while it writes never gets to read why, so it is given this long to finish.
const DISCARDING_TIME: Duration = Duration::from_secs(5);
/// So little can unpack to a thousand times as much, so other connections get a turn in between.
const UNPACKING_BYTES: usize = 8 << 10;

pub struct Request {
    pub head: Parts,
    pub peer: Arc<Peer>,
    body: Incoming,
    spellings: Vec<String>,
    idle_time: Option<Duration>,
    is_body_begun: bool,
}

/// Headers that are not UTF-8 are Latin-1, as HTTP first had it.
pub fn text(value: &HeaderValue) -> Cow<'_, str> {
    str::from_utf8(value.as_bytes())
        .map_or_else(|_| encoding_rs::mem::decode_latin1(value.as_bytes()), Into::into)
}

impl Request {
    pub fn new(
        spellings: Vec<String>,
        head: Parts,
        body: Incoming,
        peer: Arc<Peer>,
        idle_time: Option<Duration>,
    ) -> Self {
        Self { head, peer, body, spellings, idle_time, is_body_begun: false }
    }

    pub fn path(&self) -> &str {
        self.head.uri.path()
    }

    /// For comparing with the paths that properties name.
    pub fn decoded_path(&self) -> Cow<'_, str> {
        percent_encoding::percent_decode_str(self.path()).decode_utf8_lossy()
    }

    /// For provenance. The query is left out, since it may hold a credential.
    pub fn uri(&self) -> String {
        self.peer.uri(if self.peer.is_secure { "https" } else { "http" }) + self.path()
    }

    pub fn header(&self, name: impl AsHeaderName) -> Option<Cow<'_, str>> {
        self.head.headers.get(name).map(text)
    }

    /// Each name once, as it was spelled, with its values joined.
    pub fn headers(&self, with_credentials: bool) -> impl Iterator<Item = (&str, String)> {
        let names = self.head.headers.keys().map(|name| name.as_str());
        let is_kept = move |name: &&str| with_credentials || !mentions_credential(name);
        names.filter(is_kept).map(|name| {
            let spelled = self.spellings.iter().find(|spelled| spelled.eq_ignore_ascii_case(name));
            let values: Vec<_> = self.head.headers.get_all(name).iter().map(text).collect();
            (spelled.map_or(name, String::as_str), values.join(if name == "cookie" { "; " } else { ", " }))
        })
    }

    /// Refuses a body that says it is too large, before any of it is read.
    pub fn check_size(&self, most_bytes: u64) -> io::Result<()> {
        if self.body.size_hint().lower() > most_bytes { Err(too_large(most_bytes)) } else { Ok(()) }
    }

    pub fn is_gzipped(&self) -> Result<bool, Refusal> {
        match self.header(CONTENT_ENCODING).map(|name| name.to_ascii_lowercase()).as_deref() {
            None | Some("" | "identity") => Ok(false),
            Some("gzip" | "x-gzip") => Ok(true),
            Some(_) => {
                Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only Content-Encoding is gzip"))
            }
        }
    }

    /// The next piece of the body. One that is cut off ends in an error.
    pub async fn piece(&mut self) -> io::Result<Option<Bytes>> {
        self.is_body_begun = true;
        while !self.body.is_end_stream() {
            let frame = within(self.idle_time, self.body.frame()).await.ok_or(io::ErrorKind::TimedOut)?;
            let Some(frame) = frame.transpose().map_err(io::Error::other)? else { break };
            if let Ok(data) = frame.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    pub async fn read_into(&mut self, is_gzipped: bool, mut target: impl Write) -> io::Result<()> {
        if !is_gzipped {
            while let Some(piece) = self.piece().await? {
                target.write_all(&piece)?;
            }
            return Ok(());
        }
        let mut decoder = MultiGzDecoder::new(target);
        while let Some(piece) = self.piece().await? {
            for part in piece.chunks(UNPACKING_BYTES) {
                decoder.write_all(part)?;
                tokio::task::yield_now().await;
            }
        }
        decoder.try_finish()
    }

    pub(super) fn discard_body(self) {
        let is_withheld = !self.is_body_begun && self.head.headers.contains_key(EXPECT);
        let mut body = self.body;
        if !body.is_end_stream() && !is_withheld {
            tokio::spawn(tokio::time::timeout(DISCARDING_TIME, async move {
                while let Some(Ok(_)) = body.frame().await {}
            }));
        }
    }
}
