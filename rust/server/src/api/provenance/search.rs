//! NiFi's provenance query.

use std::borrow::Cow;
use std::collections::BTreeMap;

use headrace_engine::model::units;
use headrace_engine::store::EventKind;
use headrace_engine::{ProvenanceEvent, Query};
use serde::{Deserialize, Serialize};

use super::{parse_uuid, relationship, transit_uri};
use crate::api::parse_period;
use crate::call::{Call, Failure};

pub const MOST_RESULTS: usize = 10_000;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    max_results: Option<usize>,
    search_terms: Option<BTreeMap<String, Term>>,
    start_date: Option<String>,
    end_date: Option<String>,
    minimum_file_size: Option<String>,
    maximum_file_size: Option<String>,
    pub summarize: Option<bool>,
}

#[derive(Deserialize, Serialize)]
struct Term {
    value: String,
    inverse: Option<bool>,
}

/// A key that is none of NiFi's fields names an attribute.
fn has(event: &ProvenanceEvent, key: &str, value: &str) -> bool {
    let is = |found: Option<Cow<'_, str>>| found.as_deref() == Some(value);
    match key {
        "EventType" => event.event.kind.name().eq_ignore_ascii_case(value),
        "FlowFileUUID" => [&event.flowfile.id]
            .into_iter()
            .chain(event.event.related())
            .any(|id| Ok(id.uuid()) == value.trim().parse()),
        "ProcessorID" => *event.component == *value,
        "Relationship" => relationship(event) == Some(value),
        "TransitURI" => transit_uri(event) == Some(value),
        "Filename" => is(event.flowfile.attribute("filename")),
        name => is(event.flowfile.attribute(name)),
    }
}

impl Request {
    pub fn run(&self, call: &Call<'_>) -> Result<Vec<ProvenanceEvent>, Failure> {
        let (since_us, until_us) = parse_period(self.start_date.as_deref(), self.end_date.as_deref())?;
        let size = |text: &Option<String>, default| {
            text.as_deref().map_or(Ok(default), units::parse_size).map_err(Failure::bad_request)
        };
        let sizes = size(&self.minimum_file_size, 0)?..=size(&self.maximum_file_size, u64::MAX)?;
        let (mut query, mut terms) =
            (Query { since_us: since_us.unwrap_or(0), until_us, ..Query::default() }, Vec::new());
        for (key, Term { value, inverse }) in self.search_terms.iter().flatten() {
            let is_wanted = !inverse.unwrap_or(false);
            match key.as_str() {
                "FlowFileUUID" if is_wanted => query.uuid = Some(parse_uuid(value)?),
                "EventType" if !EventKind::ALL.iter().any(|kind| kind.name().eq_ignore_ascii_case(value)) => {
                    return Err(Failure::bad_request(format!("there is no event type {value:?}")));
                }
                "ProcessorID" => terms.push((key, call.canvas()?.path_of(value), is_wanted)),
                _ => terms.push((key, value, is_wanted)),
            }
        }
        latest(call, query, self.max_results.unwrap_or(1000).min(MOST_RESULTS), |event| {
            sizes.contains(&event.flowfile.size())
                && terms.iter().all(|(key, value, is_wanted)| has(event, key, value) == *is_wanted)
        })
    }
}

/// The last `limit` events that match and that the caller may see, newest first.
pub fn latest(
    call: &Call<'_>,
    query: Query,
    limit: usize,
    is_wanted: impl Fn(&ProvenanceEvent) -> bool,
) -> Result<Vec<ProvenanceEvent>, Failure> {
    let is_shown = |event: &ProvenanceEvent| is_wanted(event) && call.may_see(event);
    Ok(call.engine().events()?.latest(query, limit, &call.patience, is_shown)?)
}
