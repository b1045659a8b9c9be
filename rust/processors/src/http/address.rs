//! URLs: built so that data stays text, and shown without their secrets.

use std::fmt::{self, Write};

use headrace_engine::{Error, Expression, Result, Subject, redact};
use ureq::http::Uri;

/// What may stand in a URL as it is, besides letters and digits.
const URL_MARKS: &str = "-._~:/?#[]@!$&'()*+,;=%";
const TEXT_MARKS: &str = "-._~";

#[derive(Clone)]
pub struct Address {
    /// It has no user name or password.
    pub uri: Uri,
    /// The `user:password` that the URL had.
    pub credentials: Option<Vec<u8>>,
    /// Some of the URL is a secret, as all of a webhook's may be, so its path is not shown.
    is_secret: bool,
}

fn push_encoded(url: &mut String, text: &str, marks: &str) {
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || marks.as_bytes().contains(&byte) {
            url.push(byte.into());
        } else {
            let _ = write!(url, "%{byte:02X}");
        }
    }
}

fn decoded(text: &str) -> Vec<u8> {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part.bytes().skip(2))),
            None => bytes.extend("%".bytes().chain(part.bytes())),
        }
    }
    bytes
}

/// Whether the start of a URL reaches past its host and port.
pub fn is_past_host(start: &str) -> bool {
    start.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?', '#']))
}

impl Address {
    /// An expression at the very start is a URL, or the start of one. The value of any other is text.
    pub fn of(template: &Expression, subject: &Subject) -> Result<Self> {
        let (mut url, mut values) = (String::new(), Vec::new());
        let mut written = String::new();
        for (position, piece) in template.pieces(subject)?.into_iter().enumerate() {
            written += &piece.text;
            let start = url.len();
            match piece.source.filter(|_| position > 0) {
                None => push_encoded(&mut url, &piece.text, URL_MARKS),
                Some(source) if source.ends_with("urlEncode()}") => url.push_str(&piece.text),
                Some(_) => push_encoded(&mut url, &piece.text, TEXT_MARKS),
            }
            values.extend(piece.source.filter(|_| position > 0).map(|source| (start, source)));
        }
        let path = url.split(['?', '#']).next().unwrap_or_default();
        for (start, source) in values.into_iter().filter(|value| value.0 < path.len()) {
            let segment = path[path[..start].rfind('/').map_or(0, |slash| slash + 1)..].split('/').next();
            if matches!(segment, Some("." | "..")) {
                return Err(Error::Processing(format!(
                    "the value of {source} would lead out of the URL's path"
                )));
            }
        }
        Self::parse(&url, redact(&written) != written)
    }

    /// Errors do not quote the URL, which may hold a secret.
    fn parse(url: &str, is_secret: bool) -> Result<Self> {
        let invalid = || Error::processing("the URL is not a valid one that starts with http:// or https://");
        let (scheme, rest) = url.split_once("://").ok_or_else(invalid)?;
        let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (credentials, host) =
            authority.rsplit_once('@').map_or((None, authority), |pair| (Some(pair.0), pair.1));
        let uri: Uri =
            format!("{}://{host}{rest}", scheme.to_ascii_lowercase()).parse().map_err(|_| invalid())?;
        let has_bad_port = uri.port().is_none() && uri.host() != Some(host);
        if !matches!(uri.scheme_str(), Some("http" | "https")) || has_bad_port || uri.host() == Some("") {
            return Err(invalid());
        }
        Ok(Self { uri, credentials: credentials.map(decoded), is_secret })
    }

    pub fn origin(&self) -> String {
        let authority = self.uri.authority().map_or("", |authority| authority.as_str());
        format!("{}://{authority}", self.uri.scheme_str().unwrap_or_default())
    }

    /// Where a `Location` header leads from here.
    pub fn follow(&self, location: &str) -> Result<Self> {
        let (origin, path) = (self.origin(), self.uri.path());
        let mut url = match location.as_bytes() {
            [b'/', b'/', ..] => format!("{}:", self.uri.scheme_str().unwrap_or_default()),
            [b'/', ..] => origin,
            [b'?', ..] => origin + path,
            _ if location.split(['/', '?']).next().is_some_and(|first| first.ends_with(':')) => String::new(),
            _ => origin + path.trim_end_matches(|character| character != '/'),
        };
        push_encoded(&mut url, location, URL_MARKS);
        Self::parse(&url, self.is_secret)
    }

    pub fn last_segment(&self) -> Option<&str> {
        self.uri.path().rsplit('/').find(|segment| !segment.is_empty())
    }
}

/// Leaves the query out too, as that is where many services want their key.
impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.origin(), if self.is_secret { "/..." } else { self.uri.path() })
    }
}
