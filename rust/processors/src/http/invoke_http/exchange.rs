//! One exchange with the server, and the attributes and content that its response becomes.

use std::io::{self, Read};
use std::time::Instant;

use headrace_engine::model::Patch;
use headrace_engine::store::{Event, EventKind};
use headrace_engine::{Expression, Item, Relationship, Result, Session, Subject};
use ureq::http::{HeaderMap, HeaderName, Method};

use super::{Invoker, NO_RETRY, Naming, ORIGINAL, RESPONSE, RETRY};
use crate::common::streams::{head_text, of_data, store_all};
use crate::http::client::Response;

const SECRET_HEADERS: [&str; 4] = ["set-cookie", "cookie", "authorization", "proxy-authorization"];

/// The names are given their usual capitals, so that none can replace `filename` or `path`.
fn header_attributes(headers: &HeaderMap, prefix: &str) -> Patch {
    let capitalized =
        |word: &str| word[..word.len().min(1)].to_ascii_uppercase() + &word[word.len().min(1)..];
    let attribute = |name: &HeaderName| {
        let values: Vec<_> =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        (
            format!("{prefix}{}", name.as_str().split_inclusive('-').map(capitalized).collect::<String>()),
            values.join(", "),
        )
    };
    headers.keys().filter(|name| !SECRET_HEADERS.contains(&name.as_str())).map(attribute).collect()
}

impl Invoker {
    /// Makes the request, and hands on the response. Returns where the input goes.
    pub fn invoke(&self, item: &mut Item, session: &mut Session) -> Result<Relationship> {
        let (settings, began, mut request) = (&self.settings, Instant::now(), self.request(item)?);
        let (address, is_get) = (request.address.clone(), request.method == Method::GET);
        let evaluated = |given: &Option<Expression>| -> Result<Option<String>> {
            given.as_ref().map(|given| Ok(given.evaluate(&Subject(item))?.into_owned())).transpose()
        };
        let attribute = evaluated(&settings.response_body_attribute_name)?;
        let prefix = evaluated(&settings.response_header_request_attributes_prefix)?.unwrap_or_default();
        let sends_content = request.body.is_some() && settings.request_body_enabled;
        let (head, body) =
            Response::into_parts(request.send(self.agent(), settings.response_redirects_enabled, session)?);

        let is_success = head.status.is_success();
        let is_output = settings.response_generation_required || (is_success && attribute.is_none());
        let attribute = attribute.or_else(|| (!is_success).then(|| "invokehttp.response.body".into()));
        let mut body: Box<dyn Read> =
            if settings.response_body_ignored { Box::new(io::empty()) } else { Box::new(body.into_reader()) };
        let content = is_output.then(|| store_all(&mut body, session)).transpose().map_err(of_data)?;
        if let Some(content) = &content {
            body = Box::new(session.reader(content));
        }
        let text = attribute.as_ref().map(|_| head_text(&mut body, settings.response_body_attribute_size));
        let text = text.transpose().map_err(of_data)?;

        item.update(&mut Patch::from_iter([
            ("invokehttp.status.code", head.status.as_str()),
            ("invokehttp.status.message", head.status.canonical_reason().unwrap_or_default()),
            ("invokehttp.request.url", &address.to_string()),
            ("invokehttp.response.url", &request.address.to_string()),
            ("invokehttp.request.duration", &began.elapsed().as_millis().to_string()),
            ("invokehttp.tx.id", &uuid::Uuid::new_v4().to_string()),
        ]));
        if sends_content {
            item.note(Event::new(EventKind::Send, address.to_string()));
        }
        if let Some(content) = content {
            let (mut response, mut patch) = (session.create(&[item]), header_attributes(&head.headers, ""));
            patch.put("mime.type", head.headers.get("content-type").and_then(|value| value.to_str().ok()));
            if let Some(name) = address
                .last_segment()
                .filter(|_| is_get && settings.response_flowfile_naming_strategy == Naming::UrlPath)
            {
                patch.set("filename", name);
            }
            response.content = content;
            response.update(&mut patch);
            response.note(Event::new(EventKind::Fetch, request.address.to_string()));
            session.transfer(response, RESPONSE)?;
        }
        if settings.response_header_request_attributes_enabled {
            item.update(&mut header_attributes(&head.headers, &prefix));
        }
        item.update(&mut attribute.zip(text).into_iter().collect());
        Ok(match head.status.as_u16() {
            200..=299 => ORIGINAL,
            500..=599 => RETRY,
            _ => NO_RETRY,
        })
    }
}
