//! What a drawing shows, before anything has a place.

use headrace_engine::model::units::format_count;
use serde::{Deserialize, Serialize};

use crate::groups::by_group;
use crate::layout::Layout;
use crate::svg::{self, Medium};
use crate::text;

pub(crate) const LINE_HEIGHT: f64 = 16.0;
pub(crate) const PADDING: f64 = 12.0;
pub(crate) const MARK_WIDTH: f64 = 16.0;

/// With more cards than this, a flow is drawn more tersely.
pub(crate) const MANY_CARDS: usize = 24;
/// More than this would take long to lay out, and nobody could read it.
const MOST_CARDS_AND_ARROWS: usize = 1500;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Tone {
    #[default]
    Plain,
    Active,
    Good,
    Warning,
    Bad,
    Moved,
}

/// What a card stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Kind {
    #[default]
    Processor,
    Port,
    Group,
    Queue,
    Event,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Mark {
    Running,
    Stopped,
    Paused,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Card {
    pub kind: Kind,
    pub id: String,
    /// The path of the frame that it is in, or nothing.
    pub group: String,
    pub tone: Tone,
    pub mark: Option<Mark>,
    pub title: String,
    pub lines: Vec<String>,
    /// To the right of the first line.
    pub aside: String,
    /// On its top right corner.
    pub badge: String,
    /// Room for numbers that change, so that they do not move the drawing about.
    pub least_width: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Arrow {
    /// The queue that it stands for, if any.
    pub id: String,
    /// Positions among the panel's cards.
    pub ends: (usize, usize),
    pub tone: Tone,
    pub is_dashed: bool,
    pub lines: Vec<String>,
    pub least_width: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Panel {
    pub heading: String,
    pub cards: Vec<Card>,
    pub arrows: Vec<Arrow>,
}

/// From a queue of the first panel to one of the last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Move {
    pub source: String,
    pub destination: String,
    pub label: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagram {
    /// What it shows, for those who cannot see it.
    pub(crate) description: String,
    pub(crate) panels: Vec<Panel>,
    /// Its panels are a before and an after, to be lined up.
    pub(crate) is_comparison: bool,
    pub(crate) moves: Vec<Move>,
    pub(crate) notes: Vec<(Tone, String)>,
}

impl Card {
    pub fn size(&self) -> (f64, f64) {
        let title = text::title_width(&self.title) + self.mark.map_or(0.0, |_| MARK_WIDTH);
        let widest = self.lines.iter().map(|line| text::width(line)).fold(title, f64::max);
        let margins = if self.kind == Kind::Port { 3.0 * PADDING } else { 2.0 * PADDING };
        ((widest + margins).max(self.least_width), 32.0 + LINE_HEIGHT * self.lines.len() as f64)
    }
}

impl Arrow {
    pub fn label_size(&self) -> (f64, f64) {
        label_size(&self.lines, self.least_width)
    }
}

pub(crate) fn label_size(lines: &[String], least_width: f64) -> (f64, f64) {
    match lines.iter().map(|line| text::width(line) + 14.0).reduce(f64::max) {
        Some(width) => (width.max(least_width), 6.0 + 14.0 * lines.len() as f64),
        None => (0.0, 0.0),
    }
}

impl Panel {
    /// Ends each side exit to a much-used card, such as an error handler, in a small card that names it.
    /// Drawn in full, those arrows would cross the whole flow and pull it apart.
    fn cut_side_exits(&mut self) {
        const MUCH_USED: usize = 4;
        let (mut entrances, mut exits) = (vec![0; self.cards.len()], vec![0; self.cards.len()]);
        for arrow in &self.arrows {
            exits[arrow.ends.0] += 1;
            entrances[arrow.ends.1] += 1;
        }
        for Arrow { ends: (from, to), .. } in &mut self.arrows {
            if entrances[*to] >= MUCH_USED && exits[*from] > 1 && from != to {
                let title = format!("to {}", self.cards[*to].title);
                *to = self.cards.len();
                self.cards.push(Card { kind: Kind::Port, title, ..Card::default() });
            }
        }
    }
}

impl Diagram {
    pub fn to_svg(mut self, medium: Medium) -> String {
        self.arrange();
        svg::render(&self, &Layout::of(&self, medium.width()), medium)
    }

    /// Whether it has a card with this id: a component's name, or an event's number.
    pub fn shows(&self, id: &str) -> bool {
        self.panels.iter().flat_map(|panel| &panel.cards).any(|card| card.id == id)
    }

    /// Makes a large one fit to be laid out.
    pub(crate) fn arrange(&mut self) {
        let count: usize = self.panels.iter().map(|panel| panel.cards.len() + panel.arrows.len()).sum();
        if count > MOST_CARDS_AND_ARROWS {
            let (count, most) = (format_count(count as u64), format_count(MOST_CARDS_AND_ARROWS as u64));
            let excuse =
                format!("Too large to draw: {count} components and connections. The limit is {most}.");
            self.notes.insert(0, (Tone::Warning, excuse));
            (self.panels, self.moves) = (Vec::new(), Vec::new());
        } else if let [whole] = &self.panels[..]
            && whole.cards.len() > MANY_CARDS
        {
            self.panels = by_group(whole);
            self.panels
                .iter_mut()
                .filter(|panel| panel.cards.len() > MANY_CARDS)
                .for_each(Panel::cut_side_exits);
        }
    }
}
