pub mod schema;
pub mod transcode;

use std::io::{self, Read, Write};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use headrace_engine::model::Patch;
use headrace_engine::{DataSize, Port, Result, processor};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};

use self::transcode::Fields;
use crate::http::reply::{self, Refusal, Response};
use crate::http::request::Request;
use crate::http::server::{Handler, Protocols, Server};
use crate::inbox::Busy;
use crate::listener::{Intake, Listener, Protocol};
use crate::parcel::{Parcel, Sender, inline};
use crate::tls::{self, ClientAuth, SslContext};
use crate::upload::too_large;

const JSON: &str = "application/json";
const PROTOBUF: &str = "application/x-protobuf";
const GRPC: &str = "application/grpc";
const MOST_HEADER_BYTES: u64 = 16 << 10;

struct Signal {
    name: &'static str,
    http_path: &'static str,
    grpc_path: &'static str,
    fields: &'static Fields,
}

static SIGNALS: [Signal; 3] = [
    Signal {
        name: "LOGS",
        http_path: "/v1/logs",
        grpc_path: "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
        fields: &schema::LOGS,
    },
    Signal {
        name: "METRICS",
        http_path: "/v1/metrics",
        grpc_path: "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
        fields: &schema::METRICS,
    },
    Signal {
        name: "TRACES",
        http_path: "/v1/traces",
        grpc_path: "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        fields: &schema::TRACES,
    },
];

processor! {
    /// Takes OpenTelemetry logs, metrics and traces over gRPC and HTTP on one port, and answers once they are on disk.
    ///
    /// Each request becomes a FlowFile in OTLP's JSON, with `resource.type` (`LOGS`, `METRICS` or `TRACES`),
    /// `resource.count`, `client.socket.address` and `mime.type`.
    #[component("org.apache.nifi.processors.opentelemetry.ListenOTLP", input = Input::Forbidden, endless = true, serial = true)]
    pub struct ListenOtlp {
        /// The port. With 0, a free one is picked.
        #[listen_port(Tcp, "http/1.1", "h2", "grpc", "otlp"; host = address)]
        #[property("Port", positional, default = "4317")]
        port: Port,

        /// The address to bind, in place of the engine's `listen_host`.
        #[property("Address")]
        address: Option<String>,

        /// The size of the largest request, once unpacked.
        #[property("Max Request Size", default = "20 MB", extension)]
        max_request_size: DataSize,

        /// Further connections wait until one has closed.
        #[property("Max Connections", default = "500", extension)]
        max_connections: NonZeroUsize,

        /// Closes a connection that is silent for this long.
        #[property("Idle Connection Timeout", default = "5 min", extension)]
        idle_connection_timeout: Duration,

        /// A `PEMEncodedSSLContextProvider`, to speak TLS.
        #[property("SSL Context Service")]
        ssl_context_service: SslContext,

        /// Whether clients must show a certificate. Unless it is set, they must if the service has authorities.
        #[property("Client Authentication", nifi_default = "WANT")]
        client_authentication: Option<ClientAuth>,
    }

    relationships {
        /// The requests that hold anything.
        SUCCESS = "success",
    }

    lacks {
        "Worker Threads" = "*",
        "Queue Capacity" = "*",
        "Batch Size" = "*",
    }

    prepare = |own: ListenOtlp| tls::check_demand(&own.ssl_context_service, own.client_auth()).and(Listener::of(own));
}

impl ListenOtlp {
    fn client_auth(&self) -> ClientAuth {
        self.client_authentication.unwrap_or(ClientAuth::Auto)
    }
}

impl Protocol for ListenOtlp {
    fn open(self: Arc<Self>, intake: Intake) -> Result<()> {
        let server = Server {
            tls: self.ssl_context_service.clone(),
            client_auth: self.client_auth(),
            protocols: Protocols::Both,
            most_connections: self.max_connections.get(),
            most_header_bytes: MOST_HEADER_BYTES,
            idle_time: self.idle_connection_timeout,
            keeps_spellings: false,
        };
        server.serve(&self.port, intake.scope.clone(), Door { intake, most_bytes: self.max_request_size.0 })
    }
}

struct Door {
    intake: Intake,
    most_bytes: u64,
}

/// Bytes in memory, up to a limit.
struct Bounded(Vec<u8>, u64);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if (self.0.len() + bytes.len()) as u64 > self.1 {
            Err(too_large(self.1))
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Without its parameters.
fn media_type(request: &Request) -> String {
    let whole = request.header(CONTENT_TYPE).unwrap_or_default();
    whole.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

impl Handler for Door {
    async fn handle(&self, request: &mut Request) -> Result<Response, Refusal> {
        let (media_type, path) = (media_type(request), request.path());
        let is_grpc = matches!(media_type.strip_prefix(GRPC), Some("" | "+proto"));
        let signal = SIGNALS.iter().find(|one| path == if is_grpc { one.grpc_path } else { one.http_path });
        let signal = signal.ok_or_else(Refusal::wrong_path)?;
        if request.head.method != Method::POST {
            return Err(Refusal::wrong_method());
        } else if !is_grpc && ![JSON, PROTOBUF].contains(&&*media_type) {
            let reason = format!("the Content-Type must be {JSON} or {PROTOBUF}");
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, reason));
        } else if self.intake.inbox.is_busy() {
            return Err(Busy.into());
        }
        request.check_size(self.most_bytes)?;
        let (mut body, is_gzipped) = (Bounded(Vec::new(), self.most_bytes), request.is_gzipped()?);
        request.read_into(is_gzipped, &mut body).await?;
        let body = if is_grpc { self.unframe(request, &body.0)? } else { body.0 };
        let converted = match &*media_type {
            JSON => transcode::check_json(signal.fields, &body).map(|count| (body, count)),
            _ => transcode::to_json(signal.fields, &body),
        };
        let (json, count) =
            converted.map_err(|problem| Refusal::bad(format!("this is not valid OTLP: {problem}")))?;
        if count > 0 {
            let mut attributes = Patch::from_iter([
                ("mime.type", JSON),
                ("resource.type", signal.name),
                ("resource.count", &count.to_string()),
                ("client.socket.address", &request.peer.address.ip().to_string()),
            ]);
            request.peer.name_certificate(&mut attributes);
            let mut parcel = Parcel::new(Sender::new(request.uri(), &attributes));
            parcel.add(inline(&json), &Patch::default(), SUCCESS);
            self.intake.inbox.deliver(parcel).await?;
        }
        Ok(match &*media_type {
            JSON => reply::typed(StatusCode::OK, JSON, "{}"),
            PROTOBUF => reply::typed(StatusCode::OK, PROTOBUF, ""),
            _ => grpc_reply(&[0; 5], 0, ""),
        })
    }

    fn refuse(&self, request: &Request, refusal: &Refusal) -> Response {
        let code = match refusal.status {
            _ if !media_type(request).starts_with(GRPC) => return refusal.response(),
            StatusCode::BAD_REQUEST => 3,
            StatusCode::PAYLOAD_TOO_LARGE => 8,
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::REQUEST_TIMEOUT => 14,
            _ => 12,
        };
        grpc_reply(&[], code, &refusal.reason)
    }
}

impl Door {
    /// A gRPC message comes after a flag for compression, and its length.
    fn unframe(&self, request: &Request, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        let is_whole =
            |(header, message): &(&[u8; 5], &[u8])| header[1..] == (message.len() as u32).to_be_bytes();
        let framed = body.split_first_chunk().filter(is_whole);
        match framed.ok_or_else(|| Refusal::bad("the body is not one gRPC message"))? {
            ([0, ..], message) => Ok(message.to_vec()),
            (_, packed) if request.header("grpc-encoding").as_deref() == Some("gzip") => {
                let mut message = Vec::new();
                flate2::bufread::MultiGzDecoder::new(packed)
                    .take(self.most_bytes + 1)
                    .read_to_end(&mut message)?;
                if message.len() as u64 > self.most_bytes {
                    Err(too_large(self.most_bytes).into())
                } else {
                    Ok(message)
                }
            }
            _ => Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "the only grpc-encoding is gzip")),
        }
    }
}

fn grpc_reply(data: &'static [u8], code: u16, message: &str) -> Response {
    let (mut response, mut trailers) = (reply::typed(StatusCode::OK, GRPC, data), HeaderMap::new());
    trailers.insert("grpc-status", code.into());
    if let Ok(message) = HeaderValue::from_str(&message.replace('%', "%25")) {
        trailers.insert("grpc-message", message);
    }
    response.headers_mut().insert("grpc-accept-encoding", HeaderValue::from_static("gzip"));
    response.body_mut().trailers = Some(trailers.into());
    response
}
