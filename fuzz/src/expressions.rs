//! The Expression Language with its dates, and Java's regular expressions and JSONPath by themselves.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use headrace_expression::Template;
use headrace_expression::java_regex::Regex;
use headrace_expression::json_path::{Json, JsonPath};

use crate::{BREAK, parts, seeds};

static ATTRIBUTES: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../rust/expression/tests/nifi/attributes.json")).unwrap()
});

pub fn template(input: &[u8]) -> Option<()> {
    let template = Template::compile_with(str::from_utf8(input).ok()?, &|name| ATTRIBUTES.get(name).cloned());
    template.ok()?.evaluate(&*ATTRIBUTES).ok().map(drop)
}

pub fn regex(input: &[u8]) -> Option<()> {
    let [pattern, text, replacement] = parts(input)?;
    let regex = Regex::compile(pattern).ok()?;
    let _ = (regex.matches(text), regex.captures_whole(text), regex.split(text));
    regex.replace_all(text, replacement).ok().map(drop)
}

pub fn json_path(input: &[u8]) -> Option<()> {
    let [path, document] = parts(input)?;
    let (path, document) = (JsonPath::compile(path), Json::parse(document).ok()?);
    path.ok()?.read(&document).ok()?.map(|found| drop(found.to_text()))
}

/// The expressions that real NiFi answered.
fn answered() -> impl Iterator<Item = String> {
    let lines = include_str!("../../rust/expression/tests/nifi/answers.txt").lines();
    lines.filter_map(|line| serde_json::from_str(line.split_once(" => ")?.0).ok())
}

/// The first argument of each call of these functions, followed by the other parts of an input.
fn arguments_of(functions: &[&str], others: &[&str]) -> Vec<Vec<u8>> {
    let argument = |text: &str, function| {
        let argument = text.split_once(&format!(":{function}('"))?.1.split('\'').next()?;
        Some([&[argument], others].concat().join(BREAK))
    };
    seeds(answered().filter_map(|text| functions.iter().find_map(|function| argument(&text, function))))
}

pub fn template_seeds() -> Vec<Vec<u8>> {
    seeds(answered())
}

pub fn regex_seeds() -> Vec<Vec<u8>> {
    arguments_of(&["find", "matches", "replaceAll"], &["Hello World é😀\r\n12", "<$1${name}\\$>"])
}

pub fn json_path_seeds() -> Vec<Vec<u8>> {
    ["j", "shop"].iter().flat_map(|name| arguments_of(&["jsonPath"], &[&ATTRIBUTES[*name]])).collect()
}
