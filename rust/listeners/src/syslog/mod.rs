pub mod parser;
pub mod time;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use headrace_engine::model::Patch;
use headrace_engine::{Config, DataSize, Port, PropertyValue, Result, processor};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::parser::Datum;
use self::time::Calendar;
use crate::listener::{Intake, Listener, Protocol};
use crate::parcel::{Parcel, Sender, inline};
use crate::sockets::batching::{Delimiter, Format};
use crate::sockets::framing::Framing;
use crate::sockets::reading::{Streams, serve_datagrams};
use crate::tcp::Peer;
use crate::tls::{self, ClientAuth, SslContext};

/// The attributes that follow from each priority.
static PRIORITIES: LazyLock<Vec<[String; 3]>> = LazyLock::new(|| {
    (0..=u8::MAX).map(|priority| [priority, priority % 8, priority / 8].map(|one| one.to_string())).collect()
});

processor! {
    /// Takes syslog messages over TCP or UDP, in the forms of RFC 5424 and RFC 3164.
    ///
    /// The content is the message as it came. `docs/listeners.md` lists the `syslog.` attributes.
    #[component("org.apache.nifi.processors.standard.ListenSyslog", input = Input::Forbidden, endless = true, serial = true)]
    pub struct ListenSyslog {
        /// The port for UDP. Set either this or `tcp_port`.
        #[listen_port(Udp, "syslog"; host = address)]
        #[property("UDP Port", formerly = "Port", only_if = "Protocol=UDP")]
        udp_port: Option<Port>,

        /// The port for TCP, where a message starts with its length or ends with a newline or a NUL.
        #[listen_port(Tcp, "syslog"; host = address)]
        #[property("TCP Port", formerly = "Port", only_if = "Protocol=TCP")]
        tcp_port: Option<Port>,

        /// The address to bind, in place of the engine's `listen_host`.
        #[property("Address", extension)]
        address: Option<String>,

        /// Whether to put each message's fields into attributes.
        #[property("Parse Messages", default = "true")]
        parse_messages: bool,

        /// The zone of timestamps that have none, such as `Europe/Paris`. Without it, this machine's.
        #[property("Time Zone", extension)]
        time_zone: Option<Zone>,

        /// How messages are decoded for their attributes.
        #[property("Character Set", default = "UTF-8")]
        character_set: Charset,

        /// The most messages of one sender that go into a FlowFile. Only unparsed messages can be batched.
        #[property("Max Batch Size", default = "1")]
        max_batch_size: NonZeroUsize,

        /// What is put between the messages of a batch. If it is no newline, it alone ends a message over TCP.
        #[property("Message Delimiter", default = "\\n")]
        message_delimiter: Delimiter,

        /// The size of the longest message.
        #[property("Receive Buffer Size", default = "65507 B")]
        receive_buffer_size: DataSize,

        /// While this many FlowFiles wait in memory for their commit, TCP stops reading and UDP drops.
        #[property("Max Size of Message Queue", default = "10000")]
        max_size_of_message_queue: NonZeroUsize,

        /// For UDP, the buffer to ask the system for, which absorbs bursts.
        #[property("Max Size of Socket Buffer", default = "4 MB")]
        max_size_of_socket_buffer: DataSize,

        /// Further connections wait until one has closed.
        #[property("Max Connections", default = "500", extension)]
        max_connections: NonZeroUsize,

        /// Closes a connection that is silent for this long. With 0 it stays open.
        #[property("Idle Connection Timeout", default = "0 sec", extension)]
        idle_connection_timeout: Duration,

        /// A `PEMEncodedSSLContextProvider`, to speak TLS over TCP.
        #[property("SSL Context Service")]
        ssl_context_service: SslContext,

        /// With TLS, whether clients must show a certificate. `AUTO` demands one if the service has authorities.
        #[property("Client Auth", default = "REQUIRED")]
        client_auth: ClientAuth,
    }

    relationships {
        /// The messages.
        SUCCESS = "success",
        /// What could not be parsed, was too long or was cut off, with the reason in `error.message`.
        INVALID = "invalid",
    }

    lacks {
        "Local Network Interface",
        "Worker Threads" = "*",
        "Max Number of TCP Connections" = "*",
        "Socket Keep Alive" = "*",
        "socket-keep-alive" = "*",
    }

    prepare = |own: ListenSyslog| own.check().and_then(Listener::of);
}

struct Zone(TimeZone);

impl PropertyValue for Zone {
    fn parse(name: &str, _: &Config<'_>) -> Result<Self, String> {
        let zone = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name);
        zone.map(Self)
            .map_err(|_| format!("{name:?} is not a time zone, such as UTC, Europe/Paris or +02:00"))
    }
}

struct Charset(&'static Encoding);

impl PropertyValue for Charset {
    fn parse(label: &str, _: &Config<'_>) -> Result<Self, String> {
        let known =
            Encoding::for_label_no_replacement(label.as_bytes()).filter(|one| one.is_ascii_compatible());
        known
            .map(Self)
            .ok_or_else(|| format!("{label:?} is not a character set that extends ASCII, such as UTF-8"))
    }
}

impl ListenSyslog {
    fn check(self) -> Result<Self, String> {
        if self.tcp_port.is_some() == self.udp_port.is_some() {
            Err("set exactly one of tcp_port and udp_port. To listen on both, add two processors".into())
        } else if self.udp_port.is_some() && self.ssl_context_service.is_some() {
            Err("TLS needs tcp_port, and not udp_port".into())
        } else if self.parse_messages && self.max_batch_size.get() > 1 {
            Err("a max_batch_size above 1 needs parse_messages=False".into())
        } else {
            Ok(self)
        }
    }

    fn describe(
        &self,
        bytes: &[u8],
        calendar: &mut Calendar<'_>,
        into: &mut Patch,
    ) -> Result<(), &'static str> {
        let line = match self.character_set.0 {
            encoding if encoding == UTF_8 => simdutf8::basic::from_utf8(bytes).ok().map(Into::into),
            encoding => encoding.decode_without_bom_handling_and_without_replacement(bytes),
        };
        let line = line.ok_or("it is not text in the character_set")?;
        let message = parser::parse(&line)?;
        let time =
            message.timestamp.map(|written| calendar.complete(written).ok_or("it has no valid timestamp"));
        let [priority, severity, facility] = &PRIORITIES[usize::from(message.priority)];
        macro_rules! put {
            ($($name:literal = $value:expr,)*) => {$(
                if let Some(value) = $value {
                    into.put_distinct($name, Some(value));
                }
            )*};
        }
        put! {
            "syslog.valid" = Some("true"),
            "syslog.version" = message.version,
            "syslog.hostname" = message.hostname,
            "syslog.facility" = Some(facility),
            "syslog.severity" = Some(severity),
            "syslog.priority" = Some(priority),
            "syslog.appName" = message.app_name,
            "syslog.procid" = message.process_id,
            "syslog.messageid" = message.message_id,
            "syslog.timestamp" = message.timestamp,
            "syslog.time" = time.transpose()?,
            "syslog.body" = Some(message.body),
            "syslog.message" = Some(message.text),
        }
        if !message.structured_data.is_empty() {
            put_structured_data(&message.structured_data, into);
        }
        Ok(())
    }
}

/// A name that is repeated gets `=2`, `=3` and so on, which no name of the sender's can end in.
fn put_structured_data(data: &[Datum<'_>], into: &mut Patch) {
    let mut counts = HashMap::with_capacity(data.len());
    for Datum { id, name, value } in data {
        let key = ["syslog.structuredData.", id, if name.is_empty() { "" } else { "." }, name].concat();
        match counts.get_mut(&key) {
            Some(count) => {
                *count += 1;
                into.put_distinct(&format!("{key}={count}"), Some(value));
            }
            None => {
                into.put_distinct(&key, Some(value));
                counts.insert(key, 1u32);
            }
        }
    }
}

impl Protocol for ListenSyslog {
    fn open(self: Arc<Self>, intake: Intake) -> Result<()> {
        if let Some(port) = &self.udp_port {
            return serve_datagrams(port, self.max_size_of_socket_buffer, |_| true, self.clone(), intake);
        }
        let streams = Streams {
            framing: match &self.message_delimiter.0[..] {
                b"\n" => Framing::Syslog,
                other => Framing::delimited(other),
            },
            tls: tls::acceptor(&self.ssl_context_service, self.client_auth, &[])?,
            most_connections: self.max_connections,
            idle_time: self.idle_connection_timeout,
        };
        self.tcp_port.as_ref().map_or(Ok(()), |port| streams.serve(port, self.clone(), intake))
    }

    fn queue_size(&self) -> usize {
        self.max_size_of_message_queue.get()
    }
}

impl Format for ListenSyslog {
    fn sender(&self, peer: &Peer) -> Sender {
        let (protocol, scheme) = if self.tcp_port.is_some() { ("TCP", "tcp") } else { ("UDP", "udp") };
        let mut attributes = Patch::from_iter([
            ("mime.type", "text/plain"),
            ("syslog.protocol", protocol),
            ("syslog.port", &peer.local.port().to_string()),
            ("syslog.sender", &peer.address.ip().to_string()),
        ]);
        peer.name_certificate(&mut attributes);
        Sender::new(peer.uri(scheme), &attributes)
    }

    fn batch_size(&self) -> NonZeroUsize {
        self.max_batch_size
    }

    fn most_message_bytes(&self) -> usize {
        self.receive_buffer_size.0.max(1) as usize
    }

    fn convert(&self, messages: &[&[u8]], parcel: &mut Parcel) {
        if !self.parse_messages {
            return self.message_delimiter.join(messages, self.max_batch_size, SUCCESS, parcel);
        }
        let zone = self.time_zone.as_ref().map_or_else(TimeZone::system, |zone| zone.0.clone());
        let (mut calendar, mut attributes) = (Calendar::new(&zone, Timestamp::now()), Patch::default());
        for message in messages {
            match self.describe(message, &mut calendar, attributes.clear()) {
                Ok(()) => parcel.add(inline(message), &attributes, SUCCESS),
                Err(reason) => {
                    self.reject(message, format!("this is not a syslog message: {reason}"), parcel)
                }
            }
        }
    }

    fn reject(&self, message: &[u8], reason: String, parcel: &mut Parcel) {
        parcel.refuse(message, &reason, INVALID);
    }
}
