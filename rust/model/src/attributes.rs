//! Attributes as two shared, immutable layers: those a FlowFile began with, and what changed since.
//!
//! A layer is one string of length-prefixed names and values, so storing it is a copy and a batch that
//! gets the same change shares one allocation. Lengths are written in ASCII, which keeps a layer valid
//! UTF-8 and lets it be sliced without checks of its own.

use arcstr::ArcStr;

/// Set in each digit of a length but the last. The six bits below it carry the value.
const MORE: usize = 0x40;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layer(Option<ArcStr>);

impl Layer {
    /// Takes the output of [`Layer::as_str`].
    pub fn from_encoded(text: &str) -> Self {
        Self((!text.is_empty()).then(|| text.into()))
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }

    /// Cuts the output of [`Layer::as_str`] into entries, each with the length of the value that it ends in.
    /// Together they are the whole text.
    #[inline]
    pub fn split(text: &str) -> impl Iterator<Item = (&[u8], usize)> {
        let mut rest = text.as_bytes();
        std::iter::from_fn(move || {
            let measure = || {
                let (name_bytes, named) = split_length(rest)?;
                let (length, value) = split_length(named.get(name_bytes..)?)?;
                let value_bytes = length.saturating_sub(1);
                Some((rest.len() - value.get(value_bytes..)?.len(), value_bytes))
            };
            let (entry_bytes, value_bytes) = measure().unwrap_or((rest.len(), 0));
            Some((rest.split_off(..entry_bytes).filter(|entry| !entry.is_empty())?, value_bytes))
        })
    }

    /// Whether both are one allocation: a quick test that implies equality.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        self.0.as_deref().map(str::as_ptr) == other.0.as_deref().map(str::as_ptr)
    }
}

/// The length that `bytes` start with, and what follows it.
#[inline(always)]
fn split_length(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let (&first, mut rest) = bytes.split_first()?;
    let (mut digit, mut shift) = (usize::from(first), 0);
    let mut length = digit % MORE;
    while digit >= MORE {
        (digit, shift) = (usize::from(*rest.split_off_first()?), shift + 6);
        length |= (digit % MORE).checked_shl(shift)?;
    }
    Some((length, rest))
}

/// The entries of encoded text. A missing value marks a removal.
struct Entries<'a>(&'a str);

impl<'a> Entries<'a> {
    #[inline(always)]
    fn length(&mut self) -> Option<usize> {
        let (length, rest) = split_length(self.0.as_bytes())?;
        self.0 = self.0.get(self.0.len() - rest.len()..)?;
        Some(length)
    }

    #[inline]
    fn text(&mut self, length: usize) -> Option<&'a str> {
        let (text, rest) = self.0.split_at_checked(length)?;
        self.0 = rest;
        Some(text)
    }

    #[inline]
    fn value_of(mut self, name: &str) -> Option<Option<&'a str>> {
        self.find(|entry| entry.0 == name).map(|entry| entry.1)
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a str, Option<&'a str>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let name = self.length().and_then(|length| self.text(length))?;
        let value = match self.length()? {
            0 => None,
            length => Some(self.text(length - 1)?),
        };
        Some((name, value))
    }
}

#[inline(always)]
fn encode(text: &mut String, name: &str, value: Option<&str>) {
    #[inline(always)]
    fn put(text: &mut String, mut length: usize, part: &str) {
        while length >= MORE {
            text.push(char::from((MORE + length % MORE) as u8));
            length /= MORE;
        }
        text.push(char::from(length as u8 % MORE as u8));
        text.push_str(part);
    }
    put(text, name.len(), name);
    put(text, value.map_or(0, |value| value.len() + 1), value.unwrap_or_default());
}

/// The entries of `old` that `new` does not mention.
fn untouched<'a>(old: &'a str, new: &'a str) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
    Entries(old).filter(move |entry| Entries(new).value_of(entry.0).is_none())
}

#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub base: Layer,
    pub delta: Layer,
}

impl Attributes {
    /// `Some(None)` if it was removed, and `None` if it was never mentioned.
    #[inline]
    pub(crate) fn lookup(&self, name: &str) -> Option<Option<&str>> {
        Entries(self.delta.as_str()).value_of(name).or_else(|| Entries(self.base.as_str()).value_of(name))
    }

    /// The names that were set or removed, some perhaps twice.
    pub(crate) fn mentioned(&self) -> impl Iterator<Item = &str> {
        Entries(self.base.as_str()).chain(Entries(self.delta.as_str())).map(|entry| entry.0)
    }

    /// The attributes that were set, as opposed to derived.
    pub fn explicit(&self) -> impl Iterator<Item = (&str, &str)> {
        let delta = self.delta.as_str();
        untouched(self.base.as_str(), delta)
            .chain(Entries(delta))
            .filter_map(|(name, value)| Some((name, value?)))
    }

    /// Whether nothing was applied to one to make the other.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        self.base.is(&other.base) && self.delta.is(&other.delta)
    }
}

/// Attributes to set and remove. Reuse one across a batch: it remembers its last result.
#[derive(Clone, Debug, Default)]
pub struct Patch {
    text: String,
    scratch: String,
    last: Option<(Layer, Layer)>,
}

impl Patch {
    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.put(name, Some(value))
    }

    pub fn remove(&mut self, name: &str) -> &mut Self {
        self.put(name, None)
    }

    /// Sets, or removes for `None`. `uuid` is never changed.
    pub fn put(&mut self, name: &str, value: Option<&str>) -> &mut Self {
        if Entries(&self.text).value_of(name).is_some() {
            let earlier = std::mem::take(&mut self.text);
            Entries(&earlier).filter(|entry| entry.0 != name).for_each(|(n, v)| encode(&mut self.text, n, v));
        }
        self.put_distinct(name, value)
    }

    /// A quicker [`Patch::put`] for names that cannot repeat, such as the keys of a map.
    #[inline(always)]
    pub fn put_distinct(&mut self, name: &str, value: Option<&str>) -> &mut Self {
        if name != "uuid" {
            encode(&mut self.text, name, value);
            self.last = None;
        }
        self
    }

    pub fn clear(&mut self) -> &mut Self {
        self.text.clear();
        self.last = None;
        self
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// The text of the layer that it would give a FlowFile without attributes.
    pub fn encoded(&self) -> &str {
        &self.text
    }

    #[inline]
    pub fn apply(&mut self, Attributes { base, delta }: &mut Attributes) {
        if base.0.is_none() && delta.0.is_none() {
            *base = Layer::from_encoded(&self.text);
        } else if !self.is_empty() {
            *delta = self.applied_to(delta);
        }
    }

    #[inline]
    pub fn applied_to(&mut self, delta: &Layer) -> Layer {
        match &self.last {
            Some((before, after)) if before.is(delta) => after.clone(),
            _ if self.is_empty() => delta.clone(),
            _ => self.merged_with(delta),
        }
    }

    fn merged_with(&mut self, delta: &Layer) -> Layer {
        self.scratch.clear();
        for (name, value) in untouched(delta.as_str(), &self.text) {
            encode(&mut self.scratch, name, value);
        }
        self.scratch.push_str(&self.text);
        self.last.insert((delta.clone(), Layer::from_encoded(&self.scratch))).1.clone()
    }
}

impl<N: AsRef<str>, V: AsRef<str>> FromIterator<(N, V)> for Patch {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut patch = Self::default();
        for (name, value) in pairs {
            patch.set(name.as_ref(), value.as_ref());
        }
        patch
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_changes_win_and_long_values_survive() {
        let long = "é".repeat(5000);
        let mut attributes = Attributes::default();
        Patch::from_iter([("a", "0"), ("b", &long), ("c", ""), ("a", "1")]).apply(&mut attributes);
        Patch::default().set("d", "4").remove("c").set("uuid", "x").apply(&mut attributes);
        Patch::default().set("a", "2").apply(&mut attributes);
        assert_eq!(attributes.explicit().collect::<Vec<_>>(), [("b", &*long), ("d", "4"), ("a", "2")]);
    }

    #[test]
    fn a_batch_shares_one_delta() {
        let mut patch = Patch::from_iter([("step", "1")]);
        let [first, second] = ["x", "y"].map(|value| {
            let mut attributes = Attributes::default();
            Patch::from_iter([("own", value)]).apply(&mut attributes);
            patch.apply(&mut attributes);
            attributes
        });
        assert!(first.delta.is(&second.delta));
        assert_eq!(second.lookup("own"), Some(Some("y")));
    }
}
