//! Looking into a queue, and emptying it. A queue is a connection, a held queue or an output port.

use std::io::{self, Read};

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH};
use axum::response::IntoResponse;
use headrace_engine::model::{FlowFile, now_ms};
use headrace_engine::parent_of;
use headrace_engine::store::{ContentReader, Depth};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::snapshots::described;
use crate::call::{Answer, Call, Failure, json, reply};
use crate::route::Route;
use crate::{Access, requests};

const LISTED: usize = 100;
/// How deep in a queue a FlowFile can be listed, or found by its uuid.
const DEEPEST: usize = 10_000;
const CHUNK_BYTES: u64 = 1 << 20;
pub const BYTES: &str = "application/octet-stream";
pub const CONTENT_QUERY: &[(&str, &str)] = &[("limit", "At most this many bytes, from the start.")];

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(
            "POST /nifi-api/flowfile-queues/{id}/listing-requests",
            "Lists a queue's first FlowFiles.",
            list,
        )
        .query(&[("limit", "How many: 100 by default, and 10,000 at most.")])
        .gives("Listing")
        .status(StatusCode::ACCEPTED),
        Route::new(
            "GET /nifi-api/flowfile-queues/{id}/listing-requests/{request}",
            "A listing again.",
            requests::get,
        )
        .gives("Listing"),
        Route::new(
            "DELETE /nifi-api/flowfile-queues/{id}/listing-requests/{request}",
            "Forgets a listing.",
            requests::delete,
        )
        .gives("Listing"),
        Route::new(
            "GET /nifi-api/flowfile-queues/{id}/flowfiles/{uuid}",
            "A FlowFile with its attributes.",
            flowfile,
        )
        .gives("FlowFileAnswer"),
        Route::new(
            "GET /nifi-api/flowfile-queues/{id}/flowfiles/{uuid}/content",
            "A FlowFile's content.",
            |call| content(call, &queued(call)?.1),
        )
        .query(CONTENT_QUERY)
        .gives_media(BYTES),
        Route::new("POST /nifi-api/flowfile-queues/{id}/drop-requests", "Purges a queue.", purge)
            .gives("Purge")
            .status(StatusCode::ACCEPTED),
        Route::new(
            "GET /nifi-api/flowfile-queues/{id}/drop-requests/{request}",
            "What a purge did.",
            requests::get,
        )
        .gives("Purge"),
        Route::new(
            "DELETE /nifi-api/flowfile-queues/{id}/drop-requests/{request}",
            "Forgets a purge.",
            requests::delete,
        )
        .gives("Purge"),
        Route::new(
            "POST /api/queues/{id}/requeue",
            "Moves a queue's FlowFiles to `to`, or back to their processor.",
            requeue,
        )
        .takes("Requeue")
        .gives("Requeue"),
    ]
}

impl Call<'_> {
    /// A connection needs the access at both its ends.
    pub(super) fn require_of_queue(&self, access: Access, queue: &str) -> Result<(), Failure> {
        let canvas = self.canvas()?;
        // A name that is no queue's is an output port's, or that of a processor's parked FlowFiles.
        let ends = canvas.queues.get(queue).map_or([queue.split('.').next().unwrap_or(queue); 2], |queue| {
            [queue.source.as_str(), queue.destination.unwrap_or(queue.source).as_str()]
        });
        let group = |end| if canvas.parts.contains_key(end) { parent_of(end) } else { "" };
        ends.into_iter().try_for_each(|end| self.require(access, group(end)))
    }

    fn queue(&self, access: Access) -> Result<&str, Failure> {
        self.require_of_queue(access, self.path("id")).map(|()| self.path("id"))
    }
}

fn summary(index: usize, flowfile: &FlowFile) -> Value {
    let now_ms = now_ms();
    json!({
        "uuid": flowfile.uuid(),
        "filename": flowfile.attribute("filename"),
        "mimeType": flowfile.attribute("mime.type"),
        "size": flowfile.size(),
        "position": index + 1,
        "queuedDuration": now_ms.saturating_sub(flowfile.entry_ms),
        "lineageDuration": now_ms.saturating_sub(flowfile.lineage_start_ms),
        "penalized": flowfile.available_ms > now_ms,
    })
}

fn list(call: &Call<'_>) -> Answer {
    let (queue, limit) =
        (call.queue(Access::ViewData)?, call.number("limit")?.unwrap_or(LISTED).min(DEEPEST));
    let (flowfiles, depth) = (call.engine().peek(queue, limit)?, call.engine().depth(queue)?);
    let listing = json!({
        "maxResults": limit,
        "queueSize": { "objectCount": depth.count, "byteCount": depth.bytes },
        "flowFileSummaries": flowfiles.iter().enumerate().map(|(index, one)| summary(index, one)).collect::<Vec<_>>(),
    });
    requests::finished(call, StatusCode::ACCEPTED, "listingRequest", listing)
}

/// The FlowFile that the call names, after its place in the queue.
fn queued(call: &Call<'_>) -> Result<(usize, FlowFile), Failure> {
    let (queue, uuid) = (call.queue(Access::ViewData)?, call.path("uuid"));
    for limit in [LISTED, DEEPEST] {
        let mut flowfiles = call.engine().peek(queue, limit)?.into_iter().enumerate();
        if let Some(found) = flowfiles.find(|pair| pair.1.uuid().eq_ignore_ascii_case(uuid)) {
            return Ok(found);
        }
    }
    Err(Failure::not_found(format!("there is no FlowFile {uuid:?} among the first 10,000 of {queue:?}")))
}

fn flowfile(call: &Call<'_>) -> Answer {
    let (index, flowfile) = queued(call)?;
    let attributes: Map<_, _> =
        flowfile.all_attributes().map(|(name, value)| (name.into(), value.into())).collect();
    let mut described = summary(index, &flowfile);
    described["attributes"] = attributes.into();
    json(json!({ "flowFile": described }))
}

/// Streams it, and always as a download, whatever type the FlowFile claims to have.
pub fn content(call: &Call<'_>, flowfile: &FlowFile) -> Answer {
    let (contents, size) =
        (call.engine().contents(), flowfile.size().min(call.number("limit")?.unwrap_or(u64::MAX)));
    if !contents.is_available(&flowfile.content) {
        return Err(Failure(StatusCode::GONE, "the content is no longer kept".into()));
    }
    let reader = ContentReader::new(contents.clone(), flowfile.content.clone()).take(size);
    let chunks = futures_util::stream::try_unfold(reader, |mut reader| async move {
        let read = move || {
            let mut chunk = Vec::new();
            reader.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
            io::Result::Ok((!chunk.is_empty()).then_some((chunk, reader)))
        };
        tokio::task::spawn_blocking(read).await.map_err(io::Error::other)?
    });
    let disposition = format!("attachment; filename=\"{}\"", flowfile.uuid());
    let headers = [(CONTENT_DISPOSITION, disposition), (CONTENT_LENGTH, size.to_string())];
    Ok((headers, reply(StatusCode::OK, BYTES, Body::from_stream(chunks))).into_response())
}

fn purge(call: &Call<'_>) -> Answer {
    let (engine, queue) = (call.engine(), call.queue(Access::ModifyData)?);
    let (original, dropped, current) =
        (engine.depth(queue)?, engine.purge(queue, &call.patience)?, engine.depth(queue)?);
    let mut purge = json!({});
    for (name, depth @ Depth { count, bytes }) in
        [("original", original), ("dropped", dropped), ("current", current)]
    {
        super::extend(
            &mut purge,
            json!({ name: described(depth), format!("{name}Count"): count, format!("{name}Size"): bytes }),
        );
    }
    requests::finished(call, StatusCode::ACCEPTED, "dropRequest", purge)
}

fn requeue(call: &Call<'_>) -> Answer {
    #[derive(Default, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Wish {
        to: Option<String>,
    }
    let queue = call.queue(Access::ModifyData)?;
    let Wish { to } = if call.body.is_empty() { Wish::default() } else { call.body()? };
    to.iter().try_for_each(|to| call.require_of_queue(Access::ModifyData, to))?;
    json(json!({ "count": call.engine().requeue(queue, to.as_deref(), &call.patience)? }))
}
