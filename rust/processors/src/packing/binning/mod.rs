//! Gathers FlowFiles in bins, and has a bin merged when it is full, old, or all that there is.

mod bins;
mod round;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use headrace_engine::model::{Content, FlowFile, Patch};
use headrace_engine::{Error, Expression, Item, Relationship, Result, Session, choices};

use self::bins::{Bin, Bins};
use self::round::Round;

choices! {
    pub enum Strategy { BinPacking = "Bin-Packing Algorithm", Defragment = "Defragment" }
}

choices! {
    pub enum Keep { Common = "Keep Only Common Attributes", Unique = "Keep All Unique Attributes" }
}

choices! {
    pub enum Insertion { Last = "Last in Bin", First = "First in New Bin", Isolated = "Isolated" }
}

/// Why a bin ended.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Minimum,
    Age,
    MostBytes,
    MostEntries,
    Signal,
    TooManyBins,
}

pub struct Binning {
    pub strategy: Strategy,
    pub keep: Keep,
    /// The name of the attribute that a bin's FlowFiles share.
    pub correlation: Option<Expression>,
    pub entries: RangeInclusive<u64>,
    pub bytes: RangeInclusive<u64>,
    pub termination: Option<(Expression, Insertion)>,
    pub max_age: Option<Duration>,
    pub max_bins: usize,
    /// For what is merged, its parts, and failures.
    pub relationships: [Relationship; 3],
}

/// What a processor makes of a bin.
pub trait Merge {
    /// How many entries a FlowFile counts for. An error fails it.
    fn entries(&mut self, _flowfile: &FlowFile, _session: &Session) -> Result<u64> {
        Ok(1)
    }

    /// Takes each part that is at fault out of `parts` and fails it. Gives `None` if none is left.
    fn merge(
        &mut self,
        parts: &mut Vec<Item>,
        reason: Reason,
        session: &mut Session,
    ) -> Result<Option<Merged>>;

    /// What is added to the name of a merged FlowFile.
    fn extension(&self) -> &str {
        ""
    }
}

pub struct Merged {
    pub content: Content,
    pub attributes: Patch,
}

/// The value of an attribute, if all of `parts` have the same.
pub(super) fn shared(parts: &[Item], name: &str) -> Option<String> {
    let value = parts.first()?.attribute(name)?;
    parts.iter().all(|part| part.attribute(name).as_ref() == Some(&value)).then(|| value.into())
}

impl Binning {
    /// `entries` and `bytes` are the keywords of those limits, without `minimum_` and `maximum_`.
    pub fn check(&self, entries: &str, bytes: &str) -> Result<(), String> {
        match [(&self.entries, entries), (&self.bytes, bytes)].into_iter().find(|pair| pair.0.is_empty()) {
            Some((_, limit)) if !self.defragments() => {
                Err(format!("minimum_{limit} is more than maximum_{limit}"))
            }
            _ => Ok(()),
        }
    }

    pub fn trigger(&self, merge: &mut dyn Merge, session: &mut Session) -> Result<()> {
        let attribute: String = self.correlation.iter().flat_map(Expression::sources).collect();
        let rule = format!("{} {attribute}", if self.defragments() { "fragments" } else { "packing" });
        Round { rules: self, bins: Bins::load(rule, session), merge, session }.run()
    }

    fn failure(&self) -> Relationship {
        self.relationships[2]
    }

    pub fn fail_all(&self, items: Vec<Item>, why: &str, session: &mut Session) -> Result<()> {
        items.into_iter().try_for_each(|item| session.fail(item, Error::processing(why), self.failure()))
    }

    fn defragments(&self) -> bool {
        self.strategy == Strategy::Defragment
    }

    fn has_minimum(&self, bin: &Bin) -> bool {
        !self.defragments() && bin.count >= *self.entries.start() && bin.bytes >= *self.bytes.start()
    }

    /// The running time at which a bin ends if nothing fills it, and the reason that it then gives.
    fn deadline(&self, bin: &Bin, linger_ms: u64) -> Option<(u64, Reason)> {
        let ready = self.has_minimum(bin).then_some((linger_ms, Reason::Minimum));
        let old = self.max_age.map(|age| (age.as_millis() as u64, Reason::Age));
        ready.into_iter().chain(old).min().map(|(wait_ms, reason)| (bin.opened_ms + wait_ms, reason))
    }

    /// What `merged` gets beyond the attributes that it has inherited, which are those that its parts share.
    fn attributes(&self, parts: &[Item], merged: &FlowFile, extension: &str) -> Patch {
        let mut patch = Patch::default();
        if self.keep == Keep::Unique {
            let mut values = BTreeMap::new();
            for (name, value) in parts.iter().flat_map(|part| part.attributes.explicit()) {
                values.entry(name).or_insert(Some(value)).take_if(|known| *known != value);
            }
            for (name, value) in values.into_iter().filter(|pair| pair.1.is_some()) {
                patch.put_distinct(name, value);
            }
        }
        let filename =
            parts[0].attribute(if parts.len() == 1 { "filename" } else { "segment.original.filename" });
        patch.set("path", shared(parts, "path").as_deref().unwrap_or("./"));
        patch.set("filename", &format!("{}{extension}", filename.unwrap_or_else(|| merged.uuid().into())));
        patch
    }
}
