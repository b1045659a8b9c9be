//! Searching provenance, lineage and replay. A caller sees only the events of groups whose data they may view.

mod search;

use std::collections::{BTreeMap, BTreeSet};

use axum::http::StatusCode;
use headrace_engine::model::FlowFileId;
use headrace_engine::model::units::{format_count, format_size};
use headrace_engine::store::EventKind;
use headrace_engine::{Canvas, ProvenanceEvent, Query, parent_of, redact};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use self::search::{MOST_RESULTS, Request, latest};
use super::queues::{BYTES, CONTENT_QUERY, content};
use super::{date, instant, now, own_name};
use crate::call::{Answer, Call, Failure, JSON, json, reply};
use crate::route::Route;
use crate::{Access, requests};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "POST /nifi-api/provenance",
            "The latest events that meet every term, newest first.",
            search,
        )
        .takes("Provenance")
        .gives("Provenance")
        .status(StatusCode::CREATED),
        Route::new("GET /nifi-api/provenance/{request}", "A search again.", requests::get)
            .gives("Provenance"),
        Route::new("DELETE /nifi-api/provenance/{request}", "Forgets a search.", requests::delete)
            .gives("Provenance"),
        Route::new(
            "POST /nifi-api/provenance/lineage",
            "The story of a FlowFile, by its uuid or an event's id.",
            lineage,
        )
        .takes("Lineage")
        .gives("Lineage")
        .status(StatusCode::CREATED),
        Route::new("GET /nifi-api/provenance/lineage/{request}", "A lineage again.", requests::get)
            .gives("Lineage"),
        Route::new("DELETE /nifi-api/provenance/lineage/{request}", "Forgets a lineage.", requests::delete)
            .gives("Lineage"),
        Route::new("GET /nifi-api/provenance-events/{id}", "One event.", |call| {
            json(json!({ "provenanceEvent": describe(call, call.canvas()?, &named_event(call)?, false) }))
        })
        .gives("EventAnswer"),
        Route::new(
            "GET /nifi-api/provenance-events/{id}/content/input",
            "The content before an event.",
            |call| {
                let previous = named_event(call)?.previous;
                content(call, &previous.ok_or_else(|| Failure::not_found("the event has no input"))?.1)
            },
        )
        .query(CONTENT_QUERY)
        .gives_media(BYTES),
        Route::new(
            "GET /nifi-api/provenance-events/{id}/content/output",
            "The content after an event.",
            |call| content(call, &named_event(call)?.flowfile),
        )
        .query(CONTENT_QUERY)
        .gives_media(BYTES),
        Route::new("POST /nifi-api/provenance-events/replays", "Queues an event's FlowFile again.", replay)
            .takes("Replay")
            .gives("EventAnswer")
            .status(StatusCode::CREATED),
    ]
}

impl Call<'_> {
    /// Refuses a caller who may view no data at all, which is clearer than finding nothing.
    fn require_some_data(&self) -> Result<(), Failure> {
        match self.canvas()?.groups.iter().any(|group| self.may(Access::ViewData, group)) {
            true => Ok(()),
            false => self.require(Access::ViewData, ""),
        }
    }

    fn may_see(&self, event: &ProvenanceEvent) -> bool {
        self.may(Access::ViewData, parent_of(&event.component))
    }

    /// The events of a lineage that the caller may see, oldest first.
    pub fn lineage(&self, uuid: &str) -> Result<Vec<ProvenanceEvent>, Failure> {
        self.require_some_data()?;
        let mut events = self.engine().lineage(parse_uuid(uuid)?, &self.patience)?;
        events.retain(|event| self.may_see(event));
        if events.len() > MOST_RESULTS {
            return Err(Failure::conflict(
                "this lineage has more than 10,000 events. Ask for that of a descendant",
            ));
        }
        Ok(events)
    }
}

fn parse_uuid(text: &str) -> Result<Uuid, Failure> {
    text.trim().parse().map_err(|_| Failure::bad_request(format!("{text:?} is not a uuid")))
}

fn event(call: &Call<'_>, id: u64) -> Result<ProvenanceEvent, Failure> {
    call.require_some_data()?;
    // Events are indexed by FlowFile, so a caller who names it is spared a scan.
    let query = Query { uuid: call.query("uuid").map(parse_uuid).transpose()?, ..Query::default() };
    let found = latest(call, query, 1, |event| event.id == id)?.pop();
    found.ok_or_else(|| Failure::not_found(format!("there is no event {id} that you may see")))
}

fn named_event(call: &Call<'_>) -> Result<ProvenanceEvent, Failure> {
    event(call, call.path("id").parse().map_err(|_| Failure::bad_request("an event's id is a whole number"))?)
}

fn uuids(ids: &[FlowFileId]) -> Vec<String> {
    ids.iter().map(|id| id.uuid().to_string()).collect()
}

/// The events whose details are the address that the FlowFile came from or went to.
fn transit_uri(event: &ProvenanceEvent) -> Option<&str> {
    use EventKind::{Fetch, Receive, RemoteInvocation, Send};
    matches!(event.event.kind, Receive | Fetch | Send | RemoteInvocation).then(|| event.event.details())
}

fn relationship(event: &ProvenanceEvent) -> Option<&str> {
    (event.event.kind == EventKind::Route).then(|| event.event.details())
}

pub(super) fn describe(call: &Call<'_>, canvas: &Canvas, event: &ProvenanceEvent, is_summary: bool) -> Value {
    let ProvenanceEvent { id, time_us, component, flowfile, .. } = event;
    let (previous, part) = (event.previous.as_deref(), canvas.parts.get(component));
    let mut described = json!({
        "id": id.to_string(),
        "eventId": id,
        "eventTime": instant(*time_us).strftime("%m/%d/%Y %H:%M:%S%.3f UTC").to_string(),
        "eventTimestamp": instant(*time_us).to_string(),
        "eventType": event.event.kind.name(),
        "flowFileUuid": flowfile.uuid(),
        "fileSize": format_size(flowfile.size()),
        "fileSizeBytes": flowfile.size(),
        "groupId": canvas.id_of(parent_of(component)),
        "componentId": canvas.id_of(component),
        "componentName": own_name(component),
        "componentPath": component,
        "componentType": part.map(|part| part.declaration().short_name()),
        "parentUuids": uuids(event.parents()),
        "childUuids": uuids(event.children()),
        "details": redact(event.event.details()),
        "transitUri": transit_uri(event).map(redact),
        "relationship": relationship(event),
        "sourceConnectionIdentifier": previous.map(|pair| pair.0),
        "destinationConnectionIdentifier": event.destination,
    });
    if !is_summary {
        let before = previous.map(|pair| &pair.1);
        let names: BTreeSet<_> = before
            .into_iter()
            .chain([flowfile])
            .flat_map(|one| one.all_attributes())
            .map(|pair| pair.0)
            .collect();
        let attribute = |name| json!({ "name": name, "value": flowfile.attribute(name), "previousValue": before.and_then(|one| one.attribute(name)) });
        let contents = call.engine().contents();
        let (input, output) =
            (before.map(|one| contents.is_available(&one.content)), contents.is_available(&flowfile.content));
        let more = json!({
            "attributes": names.into_iter().map(attribute).collect::<Vec<_>>(),
            "inputContentAvailable": input.unwrap_or(false),
            "outputContentAvailable": output,
            "replayAvailable": input.unwrap_or(output),
        });
        super::extend(&mut described, more);
    }
    described
}

/// What NiFi's clients send as `{name: {"request": ...}}`.
fn request_in<T: serde::de::DeserializeOwned>(call: &Call<'_>, name: &str) -> Result<T, Failure> {
    serde_json::from_value(call.body::<Value>()?[name]["request"].clone())
        .map_err(|error| Failure::bad_request(format!("{name}.request is not valid: {error}")))
}

fn search(call: &Call<'_>) -> Answer {
    call.require_some_data()?;
    let (canvas, request) = (call.canvas()?, request_in::<Request>(call, "provenance")?);
    let is_summary = request.summarize.unwrap_or(false);
    let events: Vec<_> =
        request.run(call)?.iter().map(|event| describe(call, canvas, event, is_summary)).collect();
    let results = json!({
        "totalCount": events.len(),
        "total": format_count(events.len() as u64),
        "generated": now(),
        "errors": [],
        "provenanceEvents": events,
    });
    requests::finished(
        call,
        StatusCode::CREATED,
        "provenance",
        json!({ "request": request, "results": results }),
    )
}

fn lineage(call: &Call<'_>) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Subject {
        uuid: Option<String>,
        event_id: Option<u64>,
    }
    let uuid = match request_in(call, "lineage")? {
        Subject { uuid: Some(uuid), .. } => uuid,
        Subject { event_id: Some(id), .. } => event(call, id)?.flowfile.uuid(),
        _ => return Err(Failure::bad_request("lineage.request needs a uuid or an eventId")),
    };
    let (mut nodes, mut links, mut last) = (Vec::new(), Vec::new(), BTreeMap::new());
    for event in call.lineage(&uuid)? {
        let (id, own, millis) = (event.id.to_string(), event.flowfile.uuid(), event.time_us / 1000);
        let (parents, children) = (uuids(event.parents()), uuids(event.children()));
        for subject in parents.iter().chain([&own]).collect::<BTreeSet<_>>() {
            let link = |source| json!({ "sourceId": source, "targetId": id, "flowFileUuid": subject, "millis": millis });
            links.extend(last.get(subject).map(link));
        }
        last.extend(children.iter().chain([&own]).map(|subject| (subject.clone(), id.clone())));
        nodes.push(json!({
            "id": id,
            "type": "EVENT",
            "eventType": event.event.kind.name(),
            "flowFileUuid": own,
            "componentPath": event.component,
            "parentUuids": parents,
            "childUuids": children,
            "millis": millis,
            "timestamp": date(event.time_us),
        }));
    }
    let results = json!({ "nodes": nodes, "links": links, "errors": [] });
    requests::finished(
        call,
        StatusCode::CREATED,
        "lineage",
        json!({ "request": { "uuid": uuid }, "results": results }),
    )
}

fn replay(call: &Call<'_>) -> Answer {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Wish {
        event_id: u64,
        to: Option<String>,
    }
    let Wish { event_id, to } = call.body()?;
    let original = event(call, event_id)?;
    call.require(Access::ModifyData, parent_of(&original.component))?;
    to.iter().try_for_each(|to| call.require_of_queue(Access::ModifyData, to))?;
    let copy = call.engine().replay(&original, to.as_deref(), &call.patience)?;
    let query = Query { uuid: Some(copy.uuid()), kinds: vec![EventKind::Replay], ..Query::default() };
    let replayed = call.engine().provenance(&query, &call.patience)?;
    let canvas = call.canvas()?;
    let described = replayed.first().map(|event| describe(call, canvas, event, false));
    Ok(reply(StatusCode::CREATED, JSON, json!({ "provenanceEvent": described }).to_string()))
}
