//! Coverage-guided fuzzing of the parsers. A target returns on any input, unless it has found a fault.
//!
//! `FUZZ_TARGET` names the target, which puts its seeds into `./corpus`. Without it, the names are listed.

#![no_main]

mod components;
mod expressions;
mod flows;
mod lines;
mod listeners;
#[path = "../../rust/lines/tests/routing/oracle.rs"]
mod oracle;
mod store;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../rust/lines/tests/routing/support.rs"]
mod support;

use std::sync::LazyLock;
use std::{env, fs, process};

/// Its name, what it does with an input, and its seeds. `None` is for an input that was refused.
struct Target(&'static str, fn(&[u8]) -> Option<()>, fn() -> Vec<Vec<u8>>);

const TARGETS: &[Target] = &[
    Target("store", store::recover, store::seeds),
    Target("expression", expressions::template, expressions::template_seeds),
    Target("regex", expressions::regex, expressions::regex_seeds),
    Target("json_path", expressions::json_path, expressions::json_path_seeds),
    Target("json_scanner", lines::json, lines::seeds),
    Target("line_framing", lines::framing, lines::seeds),
    Target("socket_framing", listeners::framing, listeners::syslog_seeds),
    Target("syslog", listeners::syslog, listeners::syslog_seeds),
    Target("snmp", listeners::snmp, listeners::snmp_seeds),
    Target("otlp", listeners::otlp, listeners::otlp_seeds),
    Target("flow", flows::definition, flows::seeds),
    Target("properties", components::properties, components::property_seeds),
    Target("records", components::records, components::record_seeds),
    Target("flowfile_stream", components::flowfile_stream, components::flowfile_stream_seeds),
];

static CHOSEN: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.0));
        process::exit(0)
    };
    TARGETS.iter().find(|target| target.0 == name).expect("FUZZ_TARGET should name a target")
});

/// Stands between the parts of an input that has several.
const BREAK: &str = "\x1e";

fn parts<const N: usize>(input: &[u8]) -> Option<[&str; N]> {
    str::from_utf8(input).ok()?.splitn(N, BREAK).collect::<Vec<_>>().try_into().ok()
}

fn seeds(texts: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<Vec<u8>> {
    texts.into_iter().map(|text| text.as_ref().into()).collect()
}

fn sow() {
    let seeds = CHOSEN.2();
    assert!(seeds.iter().any(|seed| CHOSEN.1(seed).is_some()), "the target refuses all its seeds");
    fs::create_dir_all("corpus").unwrap();
    for (number, seed) in seeds.iter().enumerate() {
        fs::write(format!("corpus/seed-{number}"), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: sow(), |input: &[u8]| {
    CHOSEN.1(input);
});
