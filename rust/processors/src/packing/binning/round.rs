//! One trigger: it puts what has come into bins, and ends those that are due.

use std::cmp::Ordering;
use std::time::Duration;

use headrace_engine::model::FlowFile;
use headrace_engine::{Error, Item, Result, Session, Subject};

use super::bins::{Bin, Bins, Key};
use super::{Binning, Insertion, Merge, Merged, Reason};

/// A bin that has its minimum waits for queued input, but no longer than this.
const LINGER_MS: u64 = 1000;

pub struct Round<'a> {
    pub rules: &'a Binning,
    pub bins: Bins,
    pub merge: &'a mut dyn Merge,
    pub session: &'a mut Session,
}

/// What a FlowFile says about where it belongs.
struct Place {
    group: String,
    entries: u64,
    ends_bin: bool,
    expected: Option<u64>,
}

fn number(flowfile: &FlowFile, name: &str) -> Result<Option<u64>> {
    let parse = |text: &str| {
        text.trim()
            .parse()
            .map_err(|_| Error::Processing(format!("its {name} is {text:?}, not a whole number")))
    };
    flowfile.attribute(name).as_deref().map(parse).transpose()
}

fn fragment_index(flowfile: &FlowFile) -> Option<u64> {
    number(flowfile, "fragment.index").ok().flatten()
}

impl Round<'_> {
    pub fn run(mut self) -> Result<()> {
        let mut items = self.bins.take_misplaced(self.session)?;
        items.extend(self.session.get_sized(4096, 64 << 20)?);
        for item in items {
            match self.place_of(&item) {
                Ok(place) if self.rules.defragments() => self.add_fragment(item, place)?,
                Ok(place) => self.add_to_bin(item, place)?,
                Err(error) => self.session.fail(item, error, self.rules.failure())?,
            }
        }
        // Only now, since the rest of the batch may have filled them.
        let excess = self.bins.count().saturating_sub(self.rules.max_bins);
        for key in
            Vec::from_iter(self.bins.oldest_first().into_iter().take(excess).map(|pair| pair.0.clone()))
        {
            self.end(&key, Reason::TooManyBins)?;
        }
        self.end_due()?;
        self.bins.save(self.session);
        Ok(())
    }

    fn place_of(&mut self, flowfile: &FlowFile) -> Result<Place> {
        let subject = Subject(flowfile);
        let group = match &self.rules.correlation {
            Some(name) => flowfile.attribute(&name.evaluate(&subject)?),
            None => flowfile.attribute("fragment.identifier").filter(|_| self.rules.defragments()),
        };
        let entries =
            if self.rules.defragments() { 1 } else { self.merge.entries(flowfile, self.session)? };
        let mut place =
            Place { group: group.unwrap_or_default().into(), entries, ends_bin: false, expected: None };
        if self.rules.defragments() {
            number(flowfile, "fragment.index")?
                .ok_or_else(|| Error::processing("it has no fragment.index"))?;
            place.expected = number(flowfile, "fragment.count")?;
        } else if let Some((check, _)) = &self.rules.termination {
            place.ends_bin = check.matches(&subject)?;
        }
        Ok(place)
    }

    fn add_to_bin(&mut self, item: Item, place: Place) -> Result<()> {
        let insertion = self.rules.termination.as_ref().map_or(Insertion::Last, |pair| pair.1);
        if place.ends_bin && insertion != Insertion::Last {
            for key in self.bins.of_group(&place.group).map(|pair| pair.0.clone()).collect::<Vec<_>>() {
                self.end(&key, Reason::Signal)?;
            }
        }
        let most_bytes = *self.rules.bytes.end();
        let roomy = self.bins.of_group(&place.group).find(|(_, bin)| bin.bytes + item.size() <= most_bytes);
        let key = roomy.map(|pair| pair.0.clone()).unwrap_or_else(|| self.bins.new_key(place.group));
        let bin = self.bins.add(&key, item, place.entries, self.session);
        let reason = if place.ends_bin && insertion != Insertion::First {
            Reason::Signal
        } else if bin.bytes >= most_bytes {
            Reason::MostBytes
        } else if bin.count >= *self.rules.entries.end() {
            Reason::MostEntries
        } else {
            return Ok(());
        };
        self.end(&key, reason)
    }

    fn add_fragment(&mut self, item: Item, place: Place) -> Result<()> {
        let known = self.bins.of_group(&place.group).next().map(|(key, bin)| (key.clone(), bin.expected));
        let (key, expected) = known.unwrap_or_else(|| (self.bins.new_key(place.group), None));
        if let Some((earlier, own)) = expected.zip(place.expected).filter(|pair| pair.0 != pair.1) {
            let why = format!("its fragment.count is {own}, and that of an earlier fragment is {earlier}");
            return self.session.fail(item, Error::Processing(why), self.rules.failure());
        }
        let bin = self.bins.add(&key, item, place.entries, self.session);
        bin.expected = expected.or(place.expected);
        let Some(expected) = bin.expected.filter(|expected| bin.count >= *expected) else { return Ok(()) };

        // Repeats are looked for only now, so that a waiting bin need not remember every index.
        let (whole, mut parts) = self.bins.take(&key, self.session)?;
        parts.sort_by_cached_key(|part| fragment_index(part));
        let mut last = None;
        let is_repeat = |part: &mut Item| last.replace(fragment_index(part)) == Some(fragment_index(part));
        let repeats = parts.extract_if(.., is_repeat).collect();
        self.rules.fail_all(repeats, "an earlier fragment has the same fragment.index", self.session)?;
        match (parts.len() as u64).cmp(&expected) {
            Ordering::Equal => self.merge(parts, &whole, Reason::MostEntries),
            Ordering::Greater => {
                self.rules.fail_all(parts, "there are more fragments than fragment.count", self.session)
            }
            Ordering::Less => {
                for part in parts {
                    let bin = self.bins.add(&key, part, 1, self.session);
                    (bin.opened_ms, bin.expected) = (whole.opened_ms, whole.expected);
                }
                Ok(())
            }
        }
    }

    /// Ends the bins whose time has come, and sets the timer for the next.
    fn end_due(&mut self) -> Result<()> {
        let (now_ms, linger_ms) =
            (self.session.running_ms(), if self.session.has_more_input() { LINGER_MS } else { 0 });
        let deadline = |(key, bin): (&Key, &Bin)| Some((self.rules.deadline(bin, linger_ms)?, key.clone()));
        for ((due_ms, reason), key) in
            self.bins.oldest_first().into_iter().filter_map(deadline).collect::<Vec<_>>()
        {
            if due_ms <= now_ms {
                self.end(&key, reason)?;
            } else {
                self.session.wake_after(Duration::from_millis(due_ms - now_ms));
            }
        }
        Ok(())
    }

    fn end(&mut self, key: &Key, reason: Reason) -> Result<()> {
        let (bin, parts) = self.bins.take(key, self.session)?;
        if !self.rules.defragments() {
            return self.merge(parts, &bin, reason);
        }
        let expected = bin.expected.map_or("the".into(), |count| count.to_string());
        let limit = if reason == Reason::Age { "max_bin_age" } else { "maximum_number_of_bins" };
        self.rules.fail_all(
            parts,
            &format!("only {} of {expected} fragments came within {limit}", bin.count),
            self.session,
        )
    }

    /// A part at fault fails alone, unless it is a fragment: a whole with a hole in it must not pass for one.
    fn merge(&mut self, mut parts: Vec<Item>, bin: &Bin, reason: Reason) -> Result<()> {
        let (count, [to_merged, to_original, _]) = (parts.len(), self.rules.relationships);
        let outcome = self.merge.merge(&mut parts, reason, self.session)?;
        let Some(Merged { content, mut attributes }) =
            outcome.filter(|_| !self.rules.defragments() || parts.len() == count)
        else {
            return self.rules.fail_all(parts, "another fragment of the same whole failed", self.session);
        };
        let mut merged = self.session.create(&Vec::from_iter(parts.iter().map(|part| &**part)));
        let mut patch = self.rules.attributes(&parts, &merged, self.merge.extension());
        patch
            .set("merge.count", &parts.len().to_string())
            .set("merge.bin.age", &self.session.running_ms().saturating_sub(bin.opened_ms).to_string());
        merged.update(&mut patch);
        merged.update(&mut attributes);
        merged.content = content;
        patch.clear().set("merge.uuid", &merged.uuid());
        for mut part in parts {
            part.update(&mut patch);
            self.session.transfer(part, to_original)?;
        }
        self.session.transfer(merged, to_merged)
    }
}
