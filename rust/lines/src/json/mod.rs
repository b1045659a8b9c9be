//! Scanning JSON, and routing lines of it by path.

mod document;
mod find;
mod key;
mod path;
mod skip;
mod word;

use std::io;

pub use self::document::{Member, object_length, walk};
use self::find::{Finder, KEY, Node, VALUE};
use self::key::KeyCache;
pub use self::skip::{Flaw, Problem};
use crate::{Chunk, Routed, Router};

/// Takes the key and the value of each line from paths such as `$.type`, `$['a b']` and `$.a[0]`.
///
/// The whole line must be valid JSON. Of members with the same name, the last counts. A string key is its
/// decoded text, and a number or boolean key is its text as written. The value is its JSON text as written,
/// spacing and escapes included.
#[derive(Clone, Debug)]
pub struct JsonRouter {
    paths: Node,
    key_path: String,
    value_path: Option<String>,
}

/// Why a line is incompatible. It is put into words only for the first such line.
enum Refusal {
    Invalid(Flaw),
    Key(&'static str),
    NoValue,
}

impl JsonRouter {
    /// Without `value_path`, the value is the whole line.
    pub fn new(key_path: &str, value_path: Option<&str>) -> Result<Self, String> {
        let mut paths = Node::default();
        paths.insert(KEY, &path::parse(key_path)?);
        if let Some(value_path) = value_path {
            paths.insert(VALUE, &path::parse(value_path)?);
        }
        Ok(Self { paths, key_path: key_path.into(), value_path: value_path.map(Into::into) })
    }

    fn explain(&self, refusal: Refusal, line: &str) -> String {
        match refusal {
            Refusal::Invalid(flaw) if flaw.at >= line.len() => {
                "not valid JSON: the line ends too soon".into()
            }
            Refusal::Invalid(Flaw { at, problem }) => {
                let column = line.char_indices().take_while(|(start, _)| *start <= at).count();
                format!("not valid JSON: {} at column {column}", problem.describe())
            }
            Refusal::Key(problem) => format!("the key {} {problem}", self.key_path),
            Refusal::NoValue => {
                format!("the value {} is missing", self.value_path.as_deref().unwrap_or_default())
            }
        }
    }
}

impl Router for JsonRouter {
    fn route(&self, lines: &Chunk<'_>, out: &mut Routed) -> io::Result<()> {
        let (mut finder, mut keys) = (Finder::default(), KeyCache::new());
        for (line, tail) in lines.text_with_tails() {
            let mut route_line = || {
                let [key, value] = finder.find(tail, &self.paths).map_err(Refusal::Invalid)?;
                let value = match self.value_path {
                    None => line.as_bytes(),
                    // If both are missing, the key is the one to report.
                    Some(_) if value.is_empty() && !key.is_empty() => return Err(Refusal::NoValue),
                    Some(_) => &tail[value],
                };
                let bucket = keys.bucket(line, tail, key, out).map_err(Refusal::Key)?;
                out.push_to(bucket, value);
                Ok(())
            };
            if let Err(refusal) = route_line() {
                out.reject(line, || self.explain(refusal, line));
            }
        }
        Ok(())
    }

    fn is_parallel(&self) -> bool {
        true
    }
}
