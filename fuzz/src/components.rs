//! Components' properties and what they read. They are built and never started.
//!
//! A component is written as its type's last word, and then a `keyword=value` on each line.

use std::sync::{Arc, LazyLock};

use headrace_engine::{Built, Config, Native, Values};
use headrace_model::declaration::Declaration;
use headrace_model::{Content, FlowFile, Patch};
use headrace_processors::flowfile_stream::{read_header, write_header};
use headrace_records::{Input, RecordReader, RecordWriter, Records};
use serde_json::value::RawValue;

use crate::{BREAK, seeds};

static CATALOG: LazyLock<Vec<Arc<Native>>> =
    LazyLock::new(|| [headrace_processors::catalog(), headrace_records::catalog()].concat());

fn last_word(declaration: &Declaration) -> &str {
    declaration.type_name.rsplit('.').next().unwrap()
}

fn build(text: &str) -> Option<Built> {
    let (name, lines) = text.split_once('\n').unwrap_or((text, ""));
    let native = CATALOG.iter().find(|native| last_word(&native.declaration) == name)?;
    let (declaration, mut values) = (&native.declaration, Values::default());
    values.declared = declaration.properties.iter().map(|property| property.default.clone()).collect();
    for (keyword, value) in lines.split('\n').filter_map(|line| line.split_once('=')) {
        match declaration.properties.iter().position(|property| property.keyword == keyword) {
            Some(position) => values.declared[position] = Some(value.into()),
            None => values.dynamic.push((keyword.into(), value.into())),
        }
    }
    let (values, parameters) = (&values, &Default::default());
    let config = Config {
        declaration,
        values,
        parameters,
        services: &[],
        function: None,
        endpoints: &[],
        keyword: "",
    };
    (native.build)(&config).ok()
}

fn service<T: ?Sized + 'static>(text: &str) -> Option<Arc<T>> {
    let Built::Service(service) = build(text)? else { return None };
    service.interface()?.downcast().ok().map(|interface| *interface)
}

pub fn properties(input: &[u8]) -> Option<()> {
    build(str::from_utf8(input).ok()?).map(drop)
}

/// A reader, a break and the content. Whatever it reads is written as sound JSON, with no record lost.
pub fn records(input: &[u8]) -> Option<()> {
    let end = memchr::memmem::find(input, BREAK.as_bytes())?;
    let reader = service::<dyn RecordReader>(str::from_utf8(&input[..end]).ok()?)?;
    let records = Records::open(&reader, Input::of_bytes(&input[end + BREAK.len()..])).ok()?;
    let write = |writer| {
        let format =
            service::<dyn RecordWriter>(writer).unwrap().format(records.schema(), &FlowFile::default());
        format.ok()?.output(None).write_all(&records).ok()
    };
    write("CSVRecordSetWriter");
    let Content::Inline(json) = write("JsonRecordSetWriter")?.content else { unreachable!() };
    assert_eq!(serde_json::from_slice::<Vec<&RawValue>>(&json).unwrap().len() as u64, records.count());
    Some(())
}

pub fn flowfile_stream(mut input: &[u8]) -> Option<()> {
    read_header(&mut input, &mut Patch::default()).ok().map(drop)
}

/// Each property of each type, with its choices or a few values of other kinds.
pub fn property_seeds() -> Vec<Vec<u8>> {
    let mut texts = Vec::new();
    for Native { declaration, .. } in CATALOG.iter().map(Arc::as_ref) {
        let required = declaration.properties.iter().filter(|one| one.required && one.default.is_none());
        let start: String = required.map(|one| format!("\n{}=1", one.keyword)).collect();
        for property in declaration.properties.iter().chain(&declaration.dynamic) {
            let others =
                ["1", "2 sec", "3 KB", "$.a[0]", "/a"].into_iter().filter(|_| property.choices.is_empty());
            let values = property.choices.iter().map(String::as_str).chain(others);
            texts.extend(
                values
                    .map(|value| format!("{}{start}\n{}={value}", last_word(declaration), property.keyword)),
            );
        }
    }
    seeds(texts)
}

pub fn record_seeds() -> Vec<Vec<u8>> {
    let schema = r#"schema_text={"fields":[{"name":"a","type":"long"},{"name":"b","type":["null","double"]},
        {"name":"c","type":{"type":"int","logicalType":"date"},"default":"2024-02-29"}]}"#
        .replace('\n', "");
    let csv_settings =
        ["", &schema, "escape_character=\\\ncomment_marker=#\nnull_string=-\nskip_lines=1\ntrim_fields=true"];
    let csv = ["a,b,c\r\n1,2.5e3,\"x\"\"\ny\"\n007,,true\n", "\u{FEFF}sep=;\na;b\n1;2,5\n"];
    let json_settings = ["", &schema, "starting_field_name=d"];
    let json =
        [r#"[{"a":1,"b":-2.5e3},{"a":2,"d":[{"é\n":null,"e":{"f":[true]}}]}]"#, "{\"a\":1}\n{\"a\":\"2\"}"];
    let mut texts = Vec::new();
    for (reader, settings, contents) in
        [("CSVReader", csv_settings, csv), ("JsonTreeReader", json_settings, json)]
    {
        texts.extend(
            settings
                .iter()
                .flat_map(|one| contents.map(|content| format!("{reader}\n{one}{BREAK}{content}"))),
        );
    }
    seeds(texts)
}

pub fn flowfile_stream_seeds() -> Vec<Vec<u8>> {
    let mut header = Vec::new();
    write_header(&FlowFile::default(), &mut header).unwrap();
    vec![header]
}
