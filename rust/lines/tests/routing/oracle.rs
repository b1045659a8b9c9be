//! serde_json as the judge of the JSON scanner. The fuzzer uses it too.

use std::collections::HashMap;

use headrace_lines::JsonRouter;
use serde_json::value::RawValue;

use crate::support::sort;

/// Each with its steps, as [`follow`] takes them.
pub const PATHS: [(&str, &str); 6] =
    [("$", ""), ("$.a", "a"), ("$.b", "b"), ("$.a.b", "ab"), ("$['a'][1]", "a1"), ("$[0].a", "0a")];

/// What serde_json finds at a path whose steps are single characters: a digit is an index.
fn follow<'a>(json: &'a str, steps: &str) -> Option<&'a str> {
    let root: &RawValue = serde_json::from_str(json).ok()?;
    steps.chars().try_fold(root.get(), |json, step| {
        let item = match step.to_digit(10) {
            Some(index) => *serde_json::from_str::<Vec<&RawValue>>(json).ok()?.get(index as usize)?,
            None => *serde_json::from_str::<HashMap<String, &RawValue>>(json).ok()?.get(&step.to_string())?,
        };
        Some(item.get())
    })
}

/// Asserts that the two agree, and says whether the line was fit to route.
/// `padding` varies the distance to the end of the chunk, where scanning is different.
pub fn route_as_serde_json_would(line: &str, paths: [(&str, &str); 2], padding: usize) -> bool {
    let [(key_path, key_steps), (value_path, value_steps)] = paths;
    let key = follow(line, key_steps).and_then(|json| match json.as_bytes()[0] {
        b'"' => serde_json::from_str(json).ok(),
        b'n' | b'{' | b'[' => None,
        _ => Some(json.to_string()),
    });
    let expected = key.zip(follow(line, value_steps).map(|value| format!("{value}\n")));
    let router = JsonRouter::new(key_path, Some(value_path)).unwrap();
    let mut sorted = sort(format!("{line}\n{}", " ".repeat(padding)), &router);
    assert_eq!(sorted.keys.pop(), expected, "{key_path} and {value_path} of {line:?}");
    if !line.bytes().all(|byte| matches!(byte, b' ' | b'\t'..=b'\r')) {
        assert_eq!(sorted.error.contains("not valid JSON"), follow(line, "").is_none(), "{line:?}");
    }
    expected.is_some()
}
