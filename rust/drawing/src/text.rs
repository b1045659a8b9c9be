//! Words and numbers as a drawing has them. Its font is the reader's, so widths are generous guesses.

use std::fmt;

use headrace_engine::model::units::format_count;

const LONGEST_LINE: usize = 42;

/// Shortens a line by leaving out its middle, since names that are alike often differ at the end.
fn clip(text: &str) -> String {
    let count = text.chars().count();
    if count <= LONGEST_LINE {
        return text.into();
    }
    text.chars().take(LONGEST_LINE - 11).chain(['…']).chain(text.chars().skip(count - 10)).collect()
}

fn ems(text: &str) -> f64 {
    let of = |character| match character {
        ' ' | 'i' | 'j' | 'l' | 'I' | '.' | ',' | ':' | ';' | '\'' | '|' | '!' | '·' => 0.3,
        'f' | 'r' | 't' | '(' | ')' | '/' | '-' | '"' => 0.42,
        'm' | 'w' | 'M' | 'W' | '@' | '%' => 0.92,
        'A'..='Z' => 0.72,
        '\u{1100}'.. => 1.05,
        _ => 0.61,
    };
    text.chars().map(of).sum()
}

pub fn width(line: &str) -> f64 {
    (ems(&clip(line)) * 11.0).ceil()
}

pub fn title_width(title: &str) -> f64 {
    (ems(&clip(title)) * 13.7).ceil()
}

/// Breaks a note into lines of at most `width`, and cuts it short after a few.
pub fn wrap(note: &str, width: f64) -> Vec<String> {
    const MOST_LINES: usize = 5;
    let fits = |line: &str| ems(line) * 12.0 <= width;
    let mut lines = vec![String::new()];
    for character in note.chars().map(|one| if one.is_whitespace() { ' ' } else { one }) {
        let is_last = lines.len() == MOST_LINES;
        let line = lines.last_mut().expect("it starts with one");
        line.push(character);
        if !fits(line) && is_last {
            line.push('…');
            break;
        } else if !fits(line) {
            let rest = line.split_off(line.rfind(' ').map_or(line.len(), |space| space + 1));
            lines.push(rest);
        }
    }
    lines
}

/// At most five characters.
pub fn brief(count: u64) -> String {
    if count < 10_000 {
        return format_count(count);
    }
    let power = count.ilog10() / 3;
    let (scaled, unit) = (count as f64 / 1000f64.powi(power as i32), &" kMGTPE"[power as usize..][..1]);
    format!("{scaled:.*}{unit}", usize::from(scaled < 99.95))
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_count(count), if count == 1 { "" } else { "s" })
}

/// Any text as XML text or as an attribute's value.
pub struct Escaped<'a>(pub &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '<' | '>' | '&' | '"' | '\t' | '\n' | '\r' => write!(to, "&#{};", character as u32),
            // XML has no way to write these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => write!(to, "\u{fffd}"),
            _ => write!(to, "{character}"),
        })
    }
}

/// A line as it is drawn.
pub fn shown(line: &str) -> String {
    Escaped(&clip(line)).to_string()
}
