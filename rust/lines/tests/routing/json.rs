use fastrand::Rng;
use headrace_lines::JsonRouter;

use crate::oracle::{PATHS, route_as_serde_json_would};
use crate::support::*;

/// Routes one line, and gives its key and value or the reason for setting it aside.
fn pick(line: &str, key: &str, value: Option<&str>) -> Result<(String, String), String> {
    let mut sorted = sort(format!("{line}\n"), &JsonRouter::new(key, value).unwrap());
    let (key, value) = sorted.keys.pop().ok_or(sorted.error.replace("line 1: ", ""))?;
    Ok((key, value.strip_suffix('\n').unwrap().into()))
}

fn key_of(line: &str, path: &str) -> Result<String, String> {
    pick(line, path, None).map(|(key, _)| key)
}

fn random_json(rng: &mut Rng, depth: usize) -> String {
    const NAMES: &str = r#""a"|"a"|"b"|"b"|"\u0061"|"ab"|""|"é""#;
    const SCALARS: &str = concat!(
        r#"0|-0|17|-1.50|2e9|0.1E-07|1e+400|true|false|null|""|"red"|"r\u0065d"|"\ud83d\ude00"|"\ud83d"|"#,
        r#""\"\\\/\b\f\n\r\t"|"longer than one block, with é and a \" in the second or third""#,
    );
    let choose =
        |rng: &mut Rng, choices: &'static str| rng.choice(choices.split('|').collect::<Vec<_>>()).unwrap();
    let space = |rng: &mut Rng| choose(rng, "||||| |\t|\r ");
    let items = |rng: &mut Rng, is_object: bool| {
        let items = (0..rng.usize(..5)).map(|_| {
            let name = format!("{}{}{}:", space(rng), choose(rng, NAMES), space(rng));
            format!("{}{}", if is_object { &name } else { "" }, random_json(rng, depth + 1))
        });
        items.collect::<Vec<_>>().join(",") + space(rng)
    };
    let value = match rng.usize(..3 + depth * depth * 2) {
        0 | 1 if depth < 5 => format!("{{{}}}", items(rng, true)),
        2 if depth < 5 => format!("[{}]", items(rng, false)),
        _ => choose(rng, SCALARS).into(),
    };
    format!("{}{value}{}", space(rng), space(rng))
}

fn mutate(rng: &mut Rng, line: &str) -> String {
    let mut chars: Vec<_> = line.chars().collect();
    let alphabet: Vec<_> = "{}[]\",:\\ 019.-+eEutnaf/\0\t\x0C\x1F\x7Fé".chars().collect();
    for _ in 0..rng.usize(..3) {
        let at = rng.usize(..=chars.len());
        let removed = rng.usize(..2).min(chars.len() - at);
        chars.splice(at..at + removed, rng.bool().then(|| *rng.choice(&alphabet).unwrap()));
    }
    chars.into_iter().collect()
}

#[test]
fn agrees_with_serde_json_on_mutated_lines() {
    let mut routed = 0;
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let paths = [(); 2].map(|()| rng.choice(PATHS).unwrap());
        for _ in 0..100 {
            let line = random_json(&mut rng, 0);
            let line = mutate(&mut rng, &line);
            routed += usize::from(route_as_serde_json_would(&line, paths, rng.usize(..32)));
        }
    }
    assert!(routed > 1000, "only {routed} lines were fit to route");
}

#[test]
fn value_is_its_text_as_written_or_the_whole_line() {
    let line = r#" {"p" : { "x": "\u00e9", "y":1.0 } , "t\u0079pe":"r\u0065d"} "#;
    assert_eq!(pick(line, "$.type", Some("$.p")), Ok(("red".into(), r#"{ "x": "\u00e9", "y":1.0 }"#.into())));
    assert_eq!(pick(line, "$.p.y", None), Ok(("1.0".into(), line.into())));
    assert_eq!(pick(line, "$.type", Some("$.q")), Err("the value $.q is missing".into()));
    assert_eq!(pick(line, "$.r", Some("$.q")), Err("the key $.r is missing".into()));
}

#[test]
fn keys_of_every_length_and_spelling_stay_apart() {
    let mut rng = Rng::with_seed(1);
    let (mut json, mut plain) = (String::new(), String::new());
    for number in 0..20_000 {
        let key = format!("{}{}", "k".repeat(rng.usize(..20)), rng.usize(..30));
        let spelled = if rng.bool() { key.clone() } else { key.replacen('k', r"\u006b", 1) };
        json += &format!("{{\"k\":\"{spelled}\",\"a rather long name\":{number}}}\n");
        plain += &format!("{key},{number}\n");
    }
    let router = JsonRouter::new("$.k", Some("$['a rather long name']")).unwrap();
    assert!(sort(json, &router) == sort(plain, &by_comma(true)));
}

#[test]
fn last_duplicate_wins() {
    assert_eq!(key_of(r#"{"a":1,"a":2}"#, "$.a"), Ok("2".into()));
    assert_eq!(key_of(r#"{"a":{"b":1},"a":{}}"#, "$.a.b"), Err("the key $.a.b is missing".into()));
}

#[test]
fn reasons_say_what_and_where() {
    for (line, reason) in [
        (r#"{BAD ROW}"#, "not valid JSON: expected a name in double quotes at column 2"),
        (r#"{"k":"é"} x"#, "not valid JSON: text after the value at column 11"),
        (r#"{"k":1,"x":NaN}"#, "not valid JSON: expected a value at column 12"),
        (r#"{"k":01}"#, "not valid JSON: expected a comma or a closing bracket at column 7"),
        (r#"{"k":1.}"#, "not valid JSON: expected a digit at column 8"),
        (r#"{"k" 1}"#, "not valid JSON: expected a colon at column 6"),
        (r#"{"k":"\x"}"#, "not valid JSON: invalid escape at column 7"),
        ("{\"k\":\"\t\"}", "not valid JSON: control character in a string at column 7"),
        (r#"{"k":"red"#, "not valid JSON: the line ends too soon"),
        (r#"{"k":null}"#, "the key $.k is null"),
        (r#"{"k":{}}"#, "the key $.k is an object"),
        (r#"{"k":[]}"#, "the key $.k is an array"),
        (r#"{"k":"\ud800"}"#, "the key $.k holds a lone surrogate"),
    ] {
        assert_eq!(key_of(line, "$.k"), Err(reason.into()), "{line}");
    }
}

#[test]
fn value_cannot_go_on_in_the_next_line() {
    let sorted = sort("{\"k\":\n1}\n{\"k\":\"a\nb\"}\n", &JsonRouter::new("$.k", None).unwrap());
    assert_eq!(sorted.keys, []);
}

#[test]
fn any_depth_is_safe() {
    let (open, close) = (r#"[{"a":"#.repeat(500_000), "}]".repeat(500_000));
    assert_eq!(key_of(&format!(r#"{{"a":{open}0{close},"k":true}}"#), "$.k"), Ok("true".into()));
    assert!(key_of(&open, "$[0].a").is_err());
}

#[test]
fn paths_name_any_member() {
    let line = r#"{"a b":{"it's":[0,{"é-1":7}]}}"#;
    assert_eq!(key_of(line, r"$['a b']['it\'s'][1].é-1"), Ok("7".into()));
    assert_eq!(key_of(line, r#"$["a b"]["it's"][0]"#), Ok("0".into()));
}

#[test]
fn path_that_names_no_single_place_is_refused() {
    for path in
        ["", "type", "$.", "$..a", "$.*", "$[*]", "$[-1]", "$[0:2]", "$['a", "$['a'", "$a", "$.a.length()"]
    {
        let error = JsonRouter::new("$.k", Some(path)).unwrap_err();
        assert!(error.starts_with(&format!("{path:?} is not a path")), "{error}");
    }
}
