//! What listeners read from the network. No socket is opened.

use std::sync::LazyLock;

use headrace_listeners::parsers::ber::{OCTETS, Reader};
use headrace_listeners::parsers::framing::{Framer, Framing};
use headrace_listeners::parsers::otlp_schema::{LOGS, METRICS, TRACES};
use headrace_listeners::parsers::syslog_time::Calendar;
use headrace_listeners::parsers::trap::Trap;
use headrace_listeners::parsers::usm::{self, User};
use headrace_listeners::parsers::{Level, otlp, syslog};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::seeds;

/// How the bytes are divided among reads makes no difference. The first three choose the settings.
pub fn framing(input: &[u8]) -> Option<()> {
    let (choices, bytes) = input.split_first_chunk()?;
    let [delimiter, most_bytes, read_bytes] = choices.map(usize::from);
    let framed = |read_bytes| {
        let delimiter = [None, Some(&b"\n"[..]), Some(b"aa<")][delimiter % 3];
        let mut framer = Framer::new(delimiter.map_or(Framing::Syslog, Framing::delimited), most_bytes + 1);
        let mut messages = Vec::new();
        for read in bytes.chunks(read_bytes) {
            framer.buffer.extend(read);
            framer.cut(|message, flaw| messages.push((message.to_vec(), flaw)));
        }
        messages.extend(framer.finish(true).map(|(message, flaw)| (message.to_vec(), flaw)));
        messages
    };
    assert_eq!(framed(read_bytes + 1), framed(usize::MAX));
    Some(())
}

/// What the calendar remembers of earlier messages changes no answer.
pub fn syslog(input: &[u8]) -> Option<()> {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
    let calendar = || Calendar::new(&zone, Timestamp::UNIX_EPOCH);
    let mut shared = calendar();
    for line in str::from_utf8(input).ok()?.split(crate::BREAK) {
        let written = syslog::parse(line).ok()?.timestamp?;
        assert_eq!(shared.complete(written), calendar().complete(written));
    }
    Some(())
}

pub fn snmp(datagram: &[u8]) -> Option<()> {
    const USERS_JSON: &[u8] = br#"[{"securityName": "u"},
        {"securityName": "v", "authProtocol": "MD5", "authPassphrase": "12345678"}]"#;
    static USERS: LazyLock<Vec<User>> = LazyLock::new(|| User::all_in(USERS_JSON).unwrap());
    let mut message = Reader(datagram).sequence()?;
    if message.integer()? == 3 {
        let (_, scoped) = usm::unseal(datagram, message, &USERS, Level::Open).ok()?;
        return Reader(&scoped).sequence().map(drop);
    }
    message.bytes(OCTETS)?;
    Trap::read(message).map(drop)
}

/// Whatever is transcoded is JSON.
pub fn otlp(input: &[u8]) -> Option<()> {
    let (choice, bytes) = input.split_first()?;
    let fields = [LOGS, METRICS, TRACES][usize::from(choice % 3)];
    let _ = otlp::check_json(fields, bytes);
    let (json, _) = otlp::to_json(fields, bytes).ok()?;
    serde_json::from_slice::<&serde_json::value::RawValue>(&json).unwrap();
    otlp::check_json(fields, &json).ok().map(drop)
}

pub fn syslog_seeds() -> Vec<Vec<u8>> {
    let modern = r#"<165>1 2003-10-11T22:14:15.003Z host app 7 ID47 [i@1 n="v\]"][j] text"#;
    seeds([
        &[modern; 2].join(crate::BREAK),
        "<34>Oct 11 22:14:15 host su[12]: text",
        "0~\x017 <1>text<2>aa<\r\n",
    ])
}

/// A tag, a length below 128 and the parts: how both BER and Protocol Buffers nest.
fn nest(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    [&[tag, parts.concat().len() as u8], &parts.concat()[..]].concat()
}

pub fn snmp_seeds() -> Vec<Vec<u8>> {
    let (one, three, text, oid) = (b"\x02\x01\x01", b"\x02\x01\x03", b"\x04\x01u", b"\x06\x03\x2b\x86\x01");
    let bindings = nest(0x30, &[&nest(0x30, &[oid, text]), &nest(0x30, &[oid, one])]);
    let old_trap = nest(0xA4, &[oid, b"\x40\x04\x7f\0\0\x01", one, one, b"\x43\x01\x01", &bindings]);
    let trap = nest(0xA7, &[one, one, one, &bindings]);
    let header = nest(0x30, &[one, one, b"\x04\x01\0", three]);
    let security = nest(OCTETS, &[&nest(0x30, &[text, one, one, text, text, text])]);
    let secured = nest(0x30, &[three, &header, &security, &nest(0x30, &[text, text, &trap])]);
    vec![nest(0x30, &[one, text, &old_trap]), nest(0x30, &[one, text, &trap]), secured]
}

pub fn otlp_seeds() -> Vec<Vec<u8>> {
    let attribute = nest(0x0A, &[b"\x0A\x01k", &nest(0x12, &[b"\x0A\x01v"])]);
    let request = nest(0x0A, &[&nest(0x0A, &[&attribute]), &nest(0x12, &[&nest(0x12, &[])])]);
    (0..3).map(|signal| [&[signal], &request[..]].concat()).collect()
}
