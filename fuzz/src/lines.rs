//! The JSON scanner and the line framing of RouteLines. An input's first byte chooses the settings.

use crate::oracle::{PATHS, route_as_serde_json_would};
use crate::support::{by_comma, cut, try_sort};

pub fn json(input: &[u8]) -> Option<()> {
    let (choice, line) = (usize::from(*input.first()?), str::from_utf8(&input[1..]).ok()?);
    let is_one_bare_line = !line.contains('\n') && !line.starts_with('\u{FEFF}');
    let paths = [choice, choice / PATHS.len()].map(|index| PATHS[index % PATHS.len()]);
    (is_one_bare_line && route_as_serde_json_would(line, paths, choice / 8)).then_some(())
}

/// Where the pieces are cut makes no difference.
pub fn framing(input: &[u8]) -> Option<()> {
    let (choice, bytes) = (usize::from(*input.first()?), &input[1..]);
    let charset = ["UTF-8", "UTF-16LE", "windows-1252", "Shift_JIS"][choice % 4].parse().unwrap();
    let sort = |size| try_sort(&cut(bytes, || size), charset, &by_comma(true)).ok();
    let at_once = sort(usize::MAX);
    assert_eq!(sort(1 + choice / 4), at_once);
    at_once.map(drop)
}

pub fn seeds() -> Vec<Vec<u8>> {
    let json = r#"{"a":{"b":"r\u0065d \ud83d\ude00"},"b":[-1.5e3,true,false,null]}"#;
    crate::seeds([format!("\x03{json}"), format!("\0\u{FEFF}k,é\r\n\n{json}\rlast")])
}
