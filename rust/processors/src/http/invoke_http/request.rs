//! The request that the properties make of a FlowFile.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use headrace_engine::model::{Content, FlowFile};
use headrace_engine::{Error, Result, Subject};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Method};

use super::{Encoding, FORM_PREFIX, Invoker};
use crate::http::address::{Address, is_past_host};
use crate::http::client::{Body, Request};

/// These describe the connection, so an attribute, perhaps from an earlier response, must not set them.
const FRAMING_HEADERS: [&str; 6] =
    ["host", "content-length", "transfer-encoding", "connection", "expect", "upgrade"];

/// The error does not quote the value, which may be a secret.
pub fn set_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
    let refuse = |why| Error::Processing(format!("the header {name:?} {why}"));
    let parsed = HeaderName::try_from(name).map_err(|_| refuse("has a name that HTTP does not allow"))?;
    let mut value =
        HeaderValue::from_bytes(value.as_bytes()).map_err(|_| refuse("holds a control character"))?;
    value.set_sensitive(true);
    headers.insert(parsed, value);
    Ok(())
}

fn form_field(boundary: &str, name: &str, filename: Option<&str>) -> String {
    let escaped = |text: &str| text.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
    let filename = filename.map_or(String::new(), |filename| format!("; filename=\"{}\"", escaped(filename)));
    format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"{filename}\r\n", escaped(name))
}

impl Invoker {
    /// Later ones replace earlier ones, so what the flow says wins over what an attribute says.
    fn headers(&self, subject: &Subject, address: &Address) -> Result<HeaderMap> {
        let (settings, mut headers) = (&self.settings, HeaderMap::new());
        if let Some(pattern) = &settings.request_header_attributes_pattern {
            for (name, value) in subject.0.all_attributes() {
                let is_framing = FRAMING_HEADERS.iter().any(|framing| name.eq_ignore_ascii_case(framing));
                if !is_framing && !name.starts_with("invokehttp.") && pattern.matches(name)? {
                    set_header(&mut headers, name, &value)?;
                }
            }
        }
        if settings.request_date_header_enabled {
            set_header(
                &mut headers,
                "Date",
                &jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string(),
            )?;
        }
        if let Some(agent) = &settings.request_user_agent {
            set_header(&mut headers, "User-Agent", &agent.evaluate(subject)?)?;
        }
        let password = settings.request_password.as_deref().unwrap_or_default();
        let credentials =
            settings.request_username.as_ref().map(|user| format!("{user}:{password}").into_bytes());
        if let Some(credentials) = credentials.as_ref().or(address.credentials.as_ref()) {
            set_header(&mut headers, "Authorization", &format!("Basic {}", BASE64.encode(credentials)))?;
        }
        for (name, value) in &settings.headers.0 {
            set_header(&mut headers, name, &value.evaluate(subject)?)?;
        }
        Ok(headers)
    }

    fn body(&self, subject: &Subject, headers: &mut HeaderMap) -> Result<Body> {
        let (settings, Subject(flowfile)) = (&self.settings, subject);
        let mut body = Body {
            content: if settings.request_body_enabled { flowfile.content.clone() } else { Content::Empty },
            is_compressed: settings.request_content_encoding == Encoding::Gzip,
            is_chunked: settings.request_chunked_transfer_encoding_enabled,
            ..Body::default()
        };
        let given = settings.request_content_type.evaluate(subject)?;
        let content_type = if given.trim().is_empty() { "application/octet-stream" } else { &given };
        let is_named = settings.headers.0.iter().any(|pair| pair.0.eq_ignore_ascii_case("Content-Type"));
        if !is_named {
            set_header(headers, "Content-Type", content_type)?;
        }
        if body.is_compressed {
            set_header(headers, "Content-Encoding", "gzip")?;
        }
        let name = settings.request_multipart_form_data_name.as_ref();
        if name.is_none() && self.form_fields.is_empty() {
            return Ok(body);
        }
        let boundary = uuid::Uuid::new_v4().to_string();
        for (name, value) in &self.form_fields {
            let head = form_field(&boundary, &name[FORM_PREFIX.len()..], None);
            body.before += &format!("{head}\r\n{}\r\n", value.evaluate(subject)?);
        }
        match name.filter(|_| settings.request_body_enabled) {
            Some(name) => {
                let filename = flowfile
                    .attribute("filename")
                    .filter(|_| settings.request_multipart_form_data_filename_enabled);
                let head = form_field(&boundary, &name.evaluate(subject)?, filename.as_deref());
                set_header(headers, "Content-Type", content_type)?;
                body.before += &format!("{head}Content-Type: {content_type}\r\n\r\n");
                body.after += "\r\n";
            }
            None => body.content = Content::Empty,
        }
        body.after += &format!("--{boundary}--\r\n");
        set_header(headers, "Content-Type", &format!("multipart/form-data; boundary={boundary}"))?;
        Ok(body)
    }

    pub fn request(&self, flowfile: &FlowFile) -> Result<Request> {
        let (url, subject) = (&self.settings.http_url, Subject(flowfile));
        let method = self.settings.http_method.evaluate(&subject)?.trim().to_ascii_uppercase();
        let method: Method =
            method.parse().map_err(|_| Error::Processing(format!("{method:?} is not an HTTP method")))?;
        let address = Address::of(url, &subject)?;
        let mut headers = self.headers(&subject, &address)?;
        let has_body = [Method::POST, Method::PUT, Method::PATCH].contains(&method);
        let body = has_body.then(|| self.body(&subject, &mut headers)).transpose()?;
        let has_fixed_host = url.constant().is_some() || is_past_host(url.literal_prefix());
        Ok(Request { method, address, headers, body, has_fixed_host })
    }
}
