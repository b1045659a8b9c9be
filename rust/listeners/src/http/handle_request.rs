use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use headrace_engine::expression::java_regex::Regex;
use headrace_engine::model::Patch;
use headrace_engine::{DataSize, Port, Result, choices, mentions_credential, processor};
use hyper::header::HOST;
use hyper::{Method, StatusCode};
use indexmap::IndexMap;

use super::context_map::{IDENTIFIER, OpenRequests};
use super::forms::{Limits, Reading};
use super::reply::{Refusal, Response};
use super::request::Request;
use super::server::{Handler, Protocols, Server};
use crate::inbox::Busy;
use crate::listener::{Intake, Listener, Protocol};
use crate::parcel::Sender;
use crate::tls::{self, ClientAuth, SslContext};

choices! {
    enum Authentication { No = "No Authentication", Want = "Want Authentication", Need = "Need Authentication" }
}

processor! {
    /// Makes a FlowFile of each HTTP request, and holds the request open until `HandleHttpResponse` answers it.
    ///
    /// Sets `http.context.identifier`, `http.method`, `http.request.uri`, `http.query.param.<name>`,
    /// `http.headers.<name>` and more, which `docs/listeners.md` lists. Under back pressure it answers 503.
    #[component(
        "org.apache.nifi.processors.standard.HandleHttpRequest", input = Input::Forbidden, endless = true, serial = true
    )]
    pub struct HandleHttpRequest {
        /// The port. With 0, a free one is picked.
        #[listen_port(Tcp, "http/1.1", "h2"; host = hostname)]
        #[property("Listening Port", positional, default = "80")]
        listening_port: Port,

        /// The `StandardHttpContextMap` that it shares with `HandleHttpResponse`.
        #[property("HTTP Context Map")]
        http_context_map: Arc<OpenRequests>,

        /// The address to bind, in place of the engine's `listen_host`.
        #[property("Hostname")]
        hostname: Option<String>,

        /// A path that does not match this as a whole is answered with 404.
        #[property("Allowed Paths")]
        allowed_paths: Option<Regex>,

        /// Whether GET is taken. A method that is not is answered with 405.
        #[property("Allow GET", default = "true")]
        allow_get: bool,

        /// Whether POST is taken.
        #[property("Allow POST", default = "true")]
        allow_post: bool,

        /// Whether PUT is taken.
        #[property("Allow PUT", default = "true")]
        allow_put: bool,

        /// Whether DELETE is taken.
        #[property("Allow DELETE", default = "true")]
        allow_delete: bool,

        /// Whether HEAD is taken.
        #[property("Allow HEAD", default = "false")]
        allow_head: bool,

        /// Whether OPTIONS is taken.
        #[property("Allow OPTIONS", default = "false")]
        allow_options: bool,

        /// Other methods to take, with commas between them.
        #[property("Additional HTTP Methods")]
        additional_http_methods: Option<String>,

        /// Whether such headers as `Authorization` and `Cookie` become attributes, which provenance stores.
        #[property("Keep Credentials", default = "false", extension)]
        keep_credentials: bool,

        /// The size of the largest body. It is streamed to disk.
        #[property("Max Request Size", default = "1 GB", extension)]
        max_request_size: DataSize,

        /// A lower limit for forms, which give a FlowFile for each part.
        #[property("Multipart Request Max Size", formerly = "multipart-request-max-size")]
        multipart_request_max_size: Option<DataSize>,

        /// The size of all the headers of a request.
        #[property("Request Header Maximum Size", default = "8 KB")]
        request_header_maximum_size: DataSize,

        /// Further connections wait until one has closed.
        #[property("Max Connections", default = "500", extension)]
        max_connections: NonZeroUsize,

        /// Closes a connection whose client is silent for this long, unless it awaits an answer.
        #[property("Idle Connection Timeout", default = "90 sec", extension)]
        idle_connection_timeout: Duration,

        /// The versions of HTTP to speak.
        #[property("HTTP Protocols", default = "H2_HTTP_1_1", nifi_default = "HTTP_1_1")]
        http_protocols: Protocols,

        /// A `PEMEncodedSSLContextProvider`, to speak TLS.
        #[property("SSL Context Service")]
        ssl_context_service: SslContext,

        /// Whether clients must show a certificate.
        #[property("Client Authentication", default = "No Authentication")]
        client_authentication: Authentication,
    }

    relationships {
        /// The requests, each with its body as content.
        SUCCESS = "success",
    }

    lacks {
        "Parameters to Attributes",
        "parameters-to-attributes",
        "Default URL Character Set" = "UTF-8",
        "Maximum Threads" = "*",
        "Container Queue Size" = "*",
        "container-queue-size" = "*",
        "Multipart Read Buffer Size" = "*",
        "multipart-read-buffer-size" = "*",
    }

    prepare = |own: HandleHttpRequest| {
        tls::check_demand(&own.ssl_context_service, own.client_auth()).and(Listener::of(own))
    };
}

impl HandleHttpRequest {
    fn client_auth(&self) -> ClientAuth {
        match self.client_authentication {
            Authentication::No => ClientAuth::None,
            Authentication::Want => ClientAuth::Want,
            Authentication::Need => ClientAuth::Required,
        }
    }

    fn allows(&self, method: &Method) -> bool {
        let mut additional = self.additional_http_methods.iter().flat_map(|names| names.split(','));
        additional.any(|name| name.trim().eq_ignore_ascii_case(method.as_str()))
            || match *method {
                Method::GET => self.allow_get,
                Method::POST => self.allow_post,
                Method::PUT => self.allow_put,
                Method::DELETE => self.allow_delete,
                Method::HEAD => self.allow_head,
                Method::OPTIONS => self.allow_options,
                _ => false,
            }
    }

    fn describe(&self, request: &Request) -> Patch {
        let Request { head, peer, .. } = request;
        let authority =
            head.uri.authority().map(ToString::to_string).or(request.header(HOST).map(String::from));
        let authority = authority.unwrap_or_else(|| peer.local.to_string());
        let server_name = authority.rsplit_once(':').filter(|pair| !pair.1.ends_with(']')).map(|pair| pair.0);
        let scheme = if peer.is_secure { "https" } else { "http" };
        let mut attributes = Patch::default();
        let mut put = |name: &str, value: &str| {
            attributes.put_distinct(name, Some(value));
        };
        put("http.method", head.method.as_str());
        put("http.protocol", &format!("{:?}", head.version));
        put("http.local.addr", &peer.local.ip().to_string());
        put("http.server.name", server_name.unwrap_or(&authority));
        put("http.server.port", &peer.local.port().to_string());
        put("http.remote.host", &peer.address.ip().to_string());
        put("http.remote.addr", &peer.address.ip().to_string());
        put("http.request.uri", request.path());
        put("http.request.url", &format!("{scheme}://{authority}{}", request.path()));
        if let Some(certificate) = &peer.certificate {
            put("http.subject.dn", &certificate.subject);
            put("http.issuer.dn", &certificate.issuer);
        }
        // Of names that repeat, the last counts.
        let mut named = IndexMap::new();
        for (name, value) in request.headers(self.keep_credentials) {
            if name.eq_ignore_ascii_case("cookie") {
                let cookies = value.split(';').filter_map(|cookie| cookie.trim().split_once('='));
                named.extend(
                    cookies.map(|(name, value)| (format!("http.cookie.{name}.value"), value.to_owned())),
                );
            }
            put(&format!("http.headers.{name}"), &value);
        }
        if let Some(query) = head.uri.query() {
            // Provenance stores attributes, so these are left out as headers are.
            let is_kept = |pair: &&str| {
                self.keep_credentials
                    || !form_urlencoded::parse(pair.as_bytes()).any(|(name, _)| mentions_credential(&name))
            };
            let query = query.split('&').filter(is_kept).collect::<Vec<_>>().join("&");
            put("http.query.string", &query);
            let parameters = form_urlencoded::parse(query.as_bytes());
            named.extend(
                parameters.map(|(name, value)| (format!("http.query.param.{name}"), value.into_owned())),
            );
        }
        named.iter().for_each(|(name, value)| put(name, value));
        attributes
    }
}

impl Protocol for HandleHttpRequest {
    fn open(self: Arc<Self>, intake: Intake) -> Result<()> {
        let server = Server {
            tls: self.ssl_context_service.clone(),
            client_auth: self.client_auth(),
            protocols: self.http_protocols,
            most_connections: self.max_connections.get(),
            most_header_bytes: self.request_header_maximum_size.0,
            idle_time: self.idle_connection_timeout,
            keeps_spellings: true,
        };
        server.serve(&self.listening_port, intake.scope.clone(), Door(self.clone(), intake))
    }
}

struct Door(Arc<HandleHttpRequest>, Intake);

impl Handler for Door {
    async fn handle(&self, request: &mut Request) -> Result<Response, Refusal> {
        let Self(own, Intake { scope, inbox }) = self;
        if !own.allows(&request.head.method) {
            return Err(Refusal::wrong_method());
        } else if own
            .allowed_paths
            .as_ref()
            .is_some_and(|paths| !paths.matches(&request.decoded_path()).unwrap_or(false))
        {
            return Err(Refusal::wrong_path());
        } else if inbox.is_busy() {
            return Err(Busy.into());
        }
        let mut opened = own.http_context_map.open()?;
        let sender = Sender::new(request.uri(), Patch::default().set(IDENTIFIER, &opened.identifier));
        let reading = Reading {
            inlet: &inbox.inlet,
            limits: Limits { body: own.max_request_size, form: own.multipart_request_max_size },
            is_gzipped: false,
            attributes: own.describe(request),
            relationship: SUCCESS,
        };
        inbox.deliver(reading.read(request, sender).await?).await?;
        let answer = scope.until_stopped(opened.answer()).await.flatten();
        answer.ok_or_else(|| {
            Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "the flow took the request, but did not answer in time",
            )
        })
    }
}
