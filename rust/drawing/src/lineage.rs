//! A lineage as a diagram: a card for each event, and arrows along each FlowFile's life.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use headrace_engine::model::FlowFileId;
use headrace_engine::model::units::{format_count, format_size};
use headrace_engine::store::EventKind;
use headrace_engine::{ProvenanceEvent, redact};

use crate::diagram::{Arrow, Card, Diagram, Kind, Panel, Tone};
use crate::text::counted;

/// How many relatives of one fork or join are followed.
const MOST_BRANCHES: usize = 4;
const MOST_FLOWFILES: usize = 16;
/// Of a longer life, this many events are drawn from each end, and as many relocations from the middle.
const EVENTS_AT_EACH_END: usize = 8;

/// The positions of the events in which each FlowFile takes part, by its number.
type Lives = BTreeMap<u64, Vec<usize>>;

fn involved(event: &ProvenanceEvent) -> impl Iterator<Item = &FlowFileId> {
    let others = event.parents().iter().chain(event.children()).filter(|id| **id != event.flowfile.id);
    [&event.flowfile.id].into_iter().chain(others)
}

impl Diagram {
    /// `events` are the lineage of the FlowFile with this uuid, oldest first.
    pub fn of_lineage(uuid: &str, events: &[&ProvenanceEvent]) -> Self {
        let mut lives = Lives::new();
        for (position, event) in events.iter().enumerate() {
            involved(event).for_each(|id| lives.entry(id.number).or_default().push(position));
        }
        let subject =
            events.iter().flat_map(|event| involved(event)).find(|id| id.uuid().to_string() == uuid);
        let followed = subject.map(|id| follow(id.number, events, &lives)).unwrap_or_default();
        let chosen: BTreeSet<_> = followed.iter().flat_map(|one| abridge(&lives[one], events)).collect();
        let cards: BTreeMap<_, _> = chosen.iter().copied().zip(0..).collect();

        let mut arrows = BTreeMap::new();
        for life in followed.iter().map(|one| &lives[one]) {
            let drawn = life.iter().enumerate().filter_map(|(step, event)| Some((step, *cards.get(event)?)));
            for ((earlier, from), (later, to)) in drawn.clone().zip(drawn.skip(1)) {
                let skipped = (later - earlier - 1) as u64;
                let lines = Vec::from_iter((skipped > 0).then(|| counted(skipped, "more event")));
                arrows.insert(
                    (from, to),
                    Arrow { ends: (from, to), is_dashed: skipped > 0, lines, ..Arrow::default() },
                );
            }
        }
        let cards = chosen.iter().map(|position| card_of(events[*position], followed.len() > 1)).collect();
        let note = match (chosen.len(), events.len()) {
            (_, 0) => Some(format!("There are no events of {uuid}.")),
            (some, all) => {
                (some < all).then(|| format!("Showing {some} of {} events.", format_count(all as u64)))
            }
        };
        Self {
            description: format!("The lineage of {uuid}"),
            panels: vec![Panel { cards, arrows: arrows.into_values().collect(), ..Panel::default() }],
            notes: Vec::from_iter(note.map(|note| (Tone::Plain, note))),
            ..Self::default()
        }
    }
}

/// The FlowFiles to draw: the nearest relatives, and of many, those that were relocated.
fn follow(subject: u64, events: &[&ProvenanceEvent], lives: &Lives) -> BTreeSet<u64> {
    let is_relocated = |one: &u64| lives[one].iter().any(|at| events[*at].event.kind == EventKind::Relocated);
    let (mut followed, mut waiting) = (BTreeSet::from([subject]), VecDeque::from([subject]));
    let mut visited = BTreeSet::new();
    while let Some(next) = waiting.pop_front() {
        for position in abridge(&lives[&next], events).filter(|position| visited.insert(*position)) {
            let mut relatives: Vec<_> = involved(events[position]).map(|id| id.number).collect();
            // A sibling has no events here but its birth.
            relatives.retain(|one| !followed.contains(one) && lives[one].len() > 1);
            relatives.sort_by_cached_key(|one| !is_relocated(one));
            relatives.truncate(MOST_BRANCHES.min(MOST_FLOWFILES - followed.len()));
            followed.extend(&relatives);
            waiting.extend(relatives);
        }
    }
    followed
}

fn abridge(life: &[usize], events: &[&ProvenanceEvent]) -> impl Iterator<Item = usize> {
    let (first, rest) = life.split_at(life.len().min(EVENTS_AT_EACH_END));
    let (middle, last) = rest.split_at(rest.len().saturating_sub(EVENTS_AT_EACH_END));
    let relocations = middle.iter().filter(|at| events[**at].event.kind == EventKind::Relocated);
    first.iter().chain(relocations.take(EVENTS_AT_EACH_END)).chain(last).copied()
}

fn card_of(event: &ProvenanceEvent, has_relatives: bool) -> Card {
    let kind = event.event.kind;
    let time = jiff::Timestamp::from_microsecond(event.time_us as i64).unwrap_or_default();
    let (tone, what) = match kind {
        EventKind::Relocated => (Tone::Moved, relocation(event)),
        EventKind::Fork | EventKind::Clone => (Tone::Active, relatives("into", event.children())),
        EventKind::Join => (Tone::Active, relatives("of", event.parents())),
        EventKind::AttributesModified => (Tone::Plain, changed_attributes(event)),
        EventKind::Create | EventKind::Receive | EventKind::Replay => {
            (Tone::Good, format_size(event.flowfile.size()))
        }
        EventKind::ContentModified => (Tone::Plain, format_size(event.flowfile.size())),
        EventKind::Expire => (Tone::Warning, redact(event.event.details()).into()),
        _ => (Tone::Plain, redact(event.event.details()).into()),
    };
    let mut when = time.strftime("%H:%M:%S%.3f UTC").to_string();
    if has_relatives {
        when += &format!(" · {}", &event.flowfile.uuid()[..8]);
    }
    let lines =
        [format!("at {}", event.component), what, when].into_iter().filter(|line| !line.is_empty()).collect();
    Card {
        kind: Kind::Event,
        id: event.id.to_string(),
        tone,
        title: kind.name().into(),
        lines,
        ..Card::default()
    }
}

fn relatives(word: &str, ids: &[FlowFileId]) -> String {
    format!("{word} {}", counted(ids.len() as u64, "FlowFile"))
}

fn relocation(event: &ProvenanceEvent) -> String {
    let ends = event.previous.as_ref().map(|previous| previous.0).zip(event.destination);
    ends.map(|(from, to)| format!("{from} → {to}")).unwrap_or_default()
}

fn changed_attributes(event: &ProvenanceEvent) -> String {
    let Some((_, previous)) = event.previous.as_deref() else { return String::new() };
    let [old, new] =
        [previous, &event.flowfile].map(|one| one.attributes.explicit().collect::<BTreeSet<_>>());
    let names: BTreeSet<_> = old.symmetric_difference(&new).map(|(name, _)| *name).collect();
    if names.is_empty() { String::new() } else { format!("changed {}", Vec::from_iter(names).join(", ")) }
}
