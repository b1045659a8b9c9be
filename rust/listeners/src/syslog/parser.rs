//! Reads RFC 5424 and the older BSD form of RFC 3164, as slices of the message.

use std::borrow::Cow;
use std::net::Ipv6Addr;

const HIGHEST_PRIORITY: u8 = 191;
/// Twice what the standard allows. An id is repeated in the name of each of its attributes.
const LONGEST_NAME: usize = 64;

type Parsed<T> = Result<T, &'static str>;

#[derive(Debug, Default, PartialEq)]
pub struct Message<'a> {
    pub priority: u8,
    pub version: Option<&'a str>,
    pub timestamp: Option<&'a str>,
    pub hostname: Option<&'a str>,
    /// All that follows the host, which the remaining fields divide up.
    pub body: &'a str,
    pub app_name: Option<&'a str>,
    pub process_id: Option<&'a str>,
    pub message_id: Option<&'a str>,
    pub structured_data: Vec<Datum<'a>>,
    pub text: &'a str,
}

/// A parameter, or with an empty name an element that has none.
#[derive(Debug, PartialEq)]
pub struct Datum<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub value: Cow<'a, str>,
}

/// Takes what comes before the next space, and that space.
#[inline]
fn word<'a>(rest: &mut &'a str) -> &'a str {
    let end = rest.bytes().position(|byte| byte == b' ').unwrap_or(rest.len());
    let word = &rest[..end];
    *rest = rest.get(end + 1..).unwrap_or_default();
    word
}

#[inline]
fn field<'a>(rest: &mut &'a str) -> Parsed<Option<&'a str>> {
    match word(rest) {
        "" => Err("a field of the header is missing"),
        "-" => Ok(None),
        value => Ok(Some(value)),
    }
}

pub fn parse(line: &str) -> Parsed<Message<'_>> {
    let line = line.strip_suffix('\0').unwrap_or(line);
    let line = line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line));
    let (priority, mut rest) = priority(line).ok_or("it does not start with a priority from <0> to <191>")?;
    let mut message = Message { priority, ..Message::default() };
    if let [b'1'..=b'9', b' ', ..] = rest.as_bytes() {
        message.version = Some(word(&mut rest));
    }
    rest = rest.trim_ascii_start();
    let is_bsd_time = rest.starts_with(|first: char| first.is_ascii_alphabetic());
    if is_bsd_time {
        let start = rest;
        word(&mut rest);
        rest = rest.trim_ascii_start();
        word(&mut rest);
        word(&mut rest);
        // Some devices add the year, which would pass for the host.
        if let [b'2', b'0', b'0'..=b'9', b'0'..=b'9', b' ' | b':', ..] = rest.as_bytes()
            && rest[4..].trim_start_matches(':').starts_with(' ')
        {
            word(&mut rest);
        }
        message.timestamp = Some(start[..start.len() - rest.len()].trim_end_matches([' ', ':']));
        rest = rest.trim_start_matches(' ');
    } else {
        message.timestamp = field(&mut rest)?;
    }
    if is_bsd_time || message.version.is_none() {
        message.read_bsd(rest);
    } else {
        message.read_rfc5424(rest)?;
    }
    Ok(message)
}

#[inline]
fn priority(line: &str) -> Option<(u8, &str)> {
    let rest = line.strip_prefix('<')?;
    let (digits, rest) = rest.split_at(rest.bytes().take(3).take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok().filter(|value| *value <= HIGHEST_PRIORITY)?, rest.strip_prefix('>')?))
}

impl<'a> Message<'a> {
    /// Senders leave out the host and the tag as they please.
    fn read_bsd(&mut self, rest: &'a str) {
        let mut after = rest;
        let first = word(&mut after);
        let is_host = !first.contains([':', '[']) || first.parse::<Ipv6Addr>().is_ok();
        self.body = rest;
        if is_host && first.len() < rest.len() {
            (self.hostname, self.body) = (Some(first).filter(|host| !matches!(*host, "" | "-")), after);
        }
        self.text = self.body;
        let (tag, rest) = self.body.split_at(self.body.find([' ', ':', '[']).unwrap_or(0));
        let bracketed = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        if let Some(text) =
            bracketed.map_or(rest, |pair| pair.1).strip_prefix(':').filter(|_| !tag.is_empty())
        {
            (self.app_name, self.process_id) = (Some(tag), bracketed.map(|pair| pair.0));
            self.text = text.strip_prefix(' ').unwrap_or(text);
        }
    }

    fn read_rfc5424(&mut self, mut rest: &'a str) -> Parsed<()> {
        self.hostname = field(&mut rest)?;
        self.body = rest;
        (self.app_name, self.process_id, self.message_id) =
            (field(&mut rest)?, field(&mut rest)?, field(&mut rest)?);
        let after = rest.strip_prefix('-').or_else(|| self.read_elements(rest));
        let text = after.and_then(|after| after.strip_prefix(' ').or(after.is_empty().then_some("")));
        let text = text.ok_or("its structured data is neither - nor [id name=\"value\" ...]")?;
        self.text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
        Ok(())
    }

    fn read_elements(&mut self, mut rest: &'a str) -> Option<&'a str> {
        while let Some(element) = rest.strip_prefix('[') {
            rest = element;
            let id = name(&mut rest)?;
            if rest.starts_with(']') {
                self.structured_data.push(Datum { id, name: "", value: "".into() });
            }
            while let Some(parameter) = rest.strip_prefix(' ') {
                rest = parameter;
                let name = name(&mut rest)?;
                rest = rest.strip_prefix("=\"")?;
                self.structured_data.push(Datum { id, name, value: quoted(&mut rest)? });
            }
            rest = rest.strip_prefix(']')?;
        }
        (!self.structured_data.is_empty()).then_some(rest)
    }
}

fn name<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let end = rest.bytes().position(|byte| matches!(byte, b' ' | b'=' | b']' | b'"'))?;
    let name = &rest[..end];
    *rest = &rest[end..];
    (1..=LONGEST_NAME).contains(&end).then_some(name)
}

/// Takes a value and its closing quote. A backslash that escapes nothing stays.
fn quoted<'a>(rest: &mut &'a str) -> Option<Cow<'a, str>> {
    let mut value = Cow::Borrowed("");
    loop {
        let (plain, after) = rest.split_at(memchr::memchr2(b'"', b'\\', rest.as_bytes())?);
        value += plain;
        match after.as_bytes() {
            [b'"', ..] => {
                *rest = &after[1..];
                return Some(value);
            }
            [_, b'"' | b'\\' | b']', ..] => (value, *rest) = (value + &after[1..2], &after[2..]),
            _ => (value, *rest) = (value + "\\", &after[1..]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(random: &mut fastrand::Rng, words: &[&str], most: usize) -> String {
        (0..random.usize(..most)).filter_map(|_| random.choice(words).copied()).collect()
    }

    #[test]
    fn structured_data_and_text_come_back_as_they_were_written() {
        let (mut random, words) =
            (fastrand::Rng::with_seed(3), ["a", " ", "\"", "\\", "]", "[", "=", "é", "\\q"]);
        for _ in 0..20_000 {
            let values: Vec<_> = (0..random.usize(1..4)).map(|_| text(&mut random, &words, 6)).collect();
            let escaped =
                |value: &String| value.replace('\\', "\\\\").replace('"', "\\\"").replace(']', "\\]");
            let elements: String =
                values.iter().map(|value| format!("[i@1 n=\"{}\"]", escaped(value))).collect();
            let (priority, said) = (random.u8(..=191), text(&mut random, &words, 9));
            let line = format!("<{priority}>1 - host app 7 - {elements} {said}");
            let message = parse(&line).unwrap();
            assert_eq!((message.priority, message.hostname, message.text), (priority, Some("host"), &*said));
            assert!(message.structured_data.iter().map(|datum| &datum.value).eq(&values), "{line}");
        }
    }

    #[test]
    fn neither_a_year_nor_a_space_is_taken_for_the_host() {
        for time in ["Mar  5 01:02:03 2026", "Mar  5 01:02:03 "] {
            let line = format!("<13>{time} host app: text");
            let Message { timestamp, hostname, app_name, .. } = parse(&line).unwrap();
            assert_eq!((timestamp, hostname, app_name), (Some(time.trim()), Some("host"), Some("app")));
        }
    }

    #[test]
    fn any_text_is_refused_or_keeps_its_ending() {
        let starts =
            ["", "<13>", "<13>1 ", "<13>1 - h a - - ", "<13>Mar  5 01:02:03 ", "<13>1 - h a - - [i n=\""];
        let words = ["<", ">", "1", "-", " ", "é", "Mar", ":", "[", "]", "\"", "\\", "=", "::1", "\u{FEFF}"];
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(4), 0);
        for round in 0..100_000 {
            let line = format!("{}{}", starts[round % starts.len()], text(&mut random, &words, 12));
            if let Ok(message) = parse(&line) {
                assert!(line.ends_with(message.body) && message.body.ends_with(message.text), "{line}");
                accepted += 1;
            }
        }
        assert!(accepted > 10_000);
    }
}
