mod exchange;
mod request;

use std::sync::OnceLock;
use std::time::Duration;

use headrace_engine::expression::java_regex::Regex;
use headrace_engine::model::FlowFile;
use headrace_engine::{
    Dynamic, Expression, Processor, Relationship, Result, Session, Subject, choices, processor,
};
use ureq::Agent;
use ureq::http::HeaderMap;

use self::request::set_header;
use super::address::Address;
use super::client::TLS;

const FORM_PREFIX: &str = "post:form:";
/// How often it asks when it has neither input nor a schedule.
const POLLING_PERIOD: Duration = Duration::from_secs(1);

choices! {
    enum Encoding { Disabled = "DISABLED", Gzip = "GZIP" }
}

choices! {
    enum Naming { Random = "RANDOM", UrlPath = "URL_PATH" }
}

processor! {
    /// Sends an HTTP request for each FlowFile, or on its schedule if it has no input. Delivery is at least once.
    ///
    /// Sets `invokehttp.status.code`, `.status.message`, `.request.url`, `.response.url`, `.request.duration` and
    /// `.tx.id`. While a host that the flow fixed cannot be reached, FlowFiles wait in their queue.
    #[component("org.apache.nifi.processors.standard.InvokeHTTP", external_effects = true, endless = true)]
    pub struct InvokeHttp {
        /// The URL. The value of an expression is percent-encoded, unless the expression comes first.
        #[property("HTTP URL", positional, formerly = "Remote URL")]
        http_url: Expression,

        /// The method. POST, PUT and PATCH send the content.
        #[property("HTTP Method", default = "GET")]
        http_method: Expression,

        /// The longest wait for a connection.
        #[property("Connection Timeout", default = "5 secs")]
        connection_timeout: Duration,

        /// The longest wait for the next bytes of the response.
        #[property("Socket Read Timeout", default = "15 secs", formerly = "Read Timeout")]
        socket_read_timeout: Duration,

        /// The longest wait for the server to take the next bytes of the request.
        #[property("Socket Write Timeout", default = "15 secs")]
        socket_write_timeout: Duration,

        /// How long an idle connection may be used again.
        #[property("Socket Idle Timeout", default = "5 mins", formerly = "idle-timeout")]
        socket_idle_timeout: Duration,

        /// How many idle connections are kept.
        #[property("Socket Idle Connections", default = "5", formerly = "max-idle-connections")]
        socket_idle_connections: u64,

        /// The user name for Basic authentication.
        #[property("Request Username", formerly = "Basic Authentication Username")]
        request_username: Option<String>,

        /// The password for Basic authentication.
        #[property("Request Password", sensitive, formerly = "Basic Authentication Password")]
        request_password: Option<String>,

        /// Whether FlowFiles that go to `No Retry` are penalized.
        #[property("Request Failure Penalization Enabled", default = "false", formerly = "Penalize on \"No Retry\"")]
        request_failure_penalization_enabled: bool,

        /// Whether to send the content.
        #[property("Request Body Enabled", default = "true", formerly = "send-message-body")]
        request_body_enabled: bool,

        /// Sends the content as the form field of this name.
        #[property("Request Multipart Form-Data Name", formerly = "form-body-form-name")]
        request_multipart_form_data_name: Option<Expression>,

        /// Whether that field names the `filename` attribute.
        #[property("Request Multipart Form-Data Filename Enabled", default = "true", formerly = "set-form-filename")]
        request_multipart_form_data_filename_enabled: bool,

        /// Whether to send the body in chunks, without stating its length.
        #[property("Request Chunked Transfer-Encoding Enabled", default = "false", formerly = "Use Chunked Encoding")]
        request_chunked_transfer_encoding_enabled: bool,

        /// Whether to compress the body, which is then sent in chunks.
        #[property("Request Content-Encoding", default = "DISABLED", formerly = "Content-Encoding")]
        request_content_encoding: Encoding,

        /// The type of the body. If it is empty, `application/octet-stream`.
        #[property("Request Content-Type", default = "${mime.type}", formerly = "Content-Type")]
        request_content_type: Expression,

        /// Whether to send a `Date` header.
        #[property("Request Date Header Enabled", default = "true", formerly = "Include Date Header")]
        request_date_header_enabled: bool,

        /// Attributes whose whole name matches this regular expression are sent as headers.
        #[property("Request Header Attributes Pattern", formerly = "Attributes to Send")]
        request_header_attributes_pattern: Option<Regex>,

        /// The `User-Agent` header.
        #[property("Request User-Agent", formerly = "Useragent")]
        request_user_agent: Option<Expression>,

        /// Puts the response's body in this attribute of the original, which then does not end by default.
        #[property("Response Body Attribute Name", formerly = "Put Response Body In Attribute")]
        response_body_attribute_name: Option<Expression>,

        /// The most bytes of a body that go in an attribute.
        #[property("Response Body Attribute Size", default = "256", formerly = "Max Length To Put In Attribute")]
        response_body_attribute_size: u64,

        /// Whether to leave the response's body unread.
        #[property("Response Body Ignored", default = "false", formerly = "ignore-response-content")]
        response_body_ignored: bool,

        /// Whether every response goes to `Response`, whatever its status.
        #[property("Response Generation Required", default = "false", formerly = "Always Output Response")]
        response_generation_required: bool,

        /// With `URL_PATH`, the response to a GET is named for the end of the URL's path.
        #[property("Response FlowFile Naming Strategy", default = "RANDOM", formerly = "flow-file-naming-strategy")]
        response_flowfile_naming_strategy: Naming,

        /// Whether the original gets the response's headers as attributes too.
        #[property("Response Header Request Attributes Enabled", default = "false", formerly = "Add Response Headers to Request")]
        response_header_request_attributes_enabled: bool,

        /// What the names of those attributes start with.
        #[property("Response Header Request Attributes Prefix")]
        response_header_request_attributes_prefix: Option<Expression>,

        /// Whether to follow redirects. Credentials and added headers are not sent on to another host.
        #[property("Response Redirects Enabled", default = "true", formerly = "Follow Redirects")]
        response_redirects_enabled: bool,

        /// Headers to send, by name. `post:form:name` is a field of a form instead.
        #[dynamic]
        headers: Dynamic<Expression>,
    }

    relationships {
        /// The response to a request that succeeded, with its headers as attributes.
        RESPONSE = "Response" or "success",
        /// The input of a request that succeeded.
        ORIGINAL = "Original" (ends_by_default) or "original",
        /// The input of a request that got a 5xx status, penalized, with `invokehttp.response.body`.
        RETRY = "Retry" or "retry",
        /// The input of a request that got any other status.
        NO_RETRY = "No Retry" or "no retry",
        /// An input for which no request could be made or completed, with the cause in `error.message`.
        FAILURE = "Failure" or "failure",
    }

    lacks {
        "HTTP/2 Disabled" = "*", "disable-http2" = "*",
        "SSL Context Service",
        "Proxy Configuration Service", "proxy-configuration-service",
        "Proxy Host", "Proxy Port", "Proxy Type" = "*", "invokehttp-proxy-user", "invokehttp-proxy-password",
        "Request OAuth2 Access Token Provider", "oauth2-access-token-provider",
        "OAuth2 Access Token Refresh Strategy" = "*",
        "Request Digest Authentication Enabled" = "false", "Digest Authentication" = "false",
        "Response Cache Enabled" = "false", "use-etag" = "false",
        "Response Cache Size" = "*", "etag-max-cache-size" = "*",
        "Response Cookie Strategy" = "DISABLED", "cookie-strategy" = "DISABLED",
    }

    prepare = Invoker::of;
}

struct Invoker {
    settings: InvokeHttp,
    form_fields: Vec<(String, Expression)>,
    agent: OnceLock<Agent>,
}

impl Invoker {
    fn of(mut settings: InvokeHttp) -> Result<Self, String> {
        if settings.http_url.constant().is_some() {
            Address::of(&settings.http_url, &Subject(&FlowFile::default()))
                .map_err(|error| format!("http_url: {error}"))?;
        }
        if settings.request_password.is_some() && settings.request_username.is_none() {
            return Err("request_password needs a request_username".into());
        }
        let form_fields = settings.headers.0.extract_if(.., |pair| pair.0.starts_with(FORM_PREFIX)).collect();
        for (name, _) in &settings.headers.0 {
            set_header(&mut HeaderMap::new(), name, "").map_err(|error| error.to_string())?;
        }
        Ok(Self { settings, form_fields, agent: OnceLock::new() })
    }

    fn agent(&self) -> &Agent {
        let (settings, limit) = (&self.settings, |time: Duration| Some(time).filter(|time| !time.is_zero()));
        self.agent.get_or_init(|| {
            let config = Agent::config_builder()
                .tls_config(TLS.clone())
                .proxy(None)
                .user_agent("headrace")
                .http_status_as_error(false)
                .allow_non_standard_methods(true)
                .max_redirects(0)
                .timeout_connect(limit(settings.connection_timeout))
                .timeout_per_read(limit(settings.socket_read_timeout))
                .timeout_per_write(limit(settings.socket_write_timeout))
                .max_idle_age(settings.socket_idle_timeout)
                .max_idle_connections(settings.socket_idle_connections as usize)
                .max_idle_connections_per_host(settings.socket_idle_connections as usize);
            config.build().new_agent()
        })
    }
}

impl Processor for Invoker {
    fn on_trigger(&self, session: &mut Session) -> Result<()> {
        // One to a commit, so that a rollback never repeats a request that had succeeded.
        let mut item = match session.get(1)?.pop() {
            Some(item) => item,
            None if session.has_input() => return Ok(()),
            None => session.create(&[]),
        };
        if !session.has_input() && !session.is_scheduled() {
            session.pause(POLLING_PERIOD);
        }
        match self.invoke(&mut item, session) {
            Ok(relationship) => {
                if relationship == RETRY
                    || (relationship == NO_RETRY && self.settings.request_failure_penalization_enabled)
                {
                    session.penalize(&mut item, None);
                }
                session.transfer(item, relationship)
            }
            Err(error) if !item.is_taken() => Err(error),
            Err(error) => {
                session.penalize(&mut item, None);
                session.fail(item, error, FAILURE)
            }
        }
    }

    fn carries_result(&self, _: Relationship) -> bool {
        self.settings.response_body_attribute_name.is_some()
    }
}
