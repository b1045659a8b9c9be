"""Each kind of call to the server, over one connection, on a large flow with a full queue.

A row is the median of several calls, until the last byte of the answer. The outcome is a fact from each answer.
"""

import http.client
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

from benchmarks import large_flow
from benchmarks.job import Job
from benchmarks.large_flow import FULL_QUEUE, LISTENERS, PROCESSORS, STORY
from benchmarks.trial import Trial

ROUNDS = 5
PAGE = 100


@dataclass(frozen=True)
class Call:
    request: str
    fact: Callable[[Any], object]
    """Picks it from the answer."""
    expected: object
    body: object = None


def _calls(data: Path, count: int) -> dict[str, Call]:
    def search(expected: int, terms: object) -> Call:
        return Call(
            "POST /nifi-api/provenance",
            lambda answer: len(answer["provenance"]["results"]["provenanceEvents"]),
            expected,
            {"provenance": {"request": {"maxResults": PAGE, "searchTerms": terms}}},
        )

    def switch(state: str) -> Call:
        request = "PUT /nifi-api/processors/lane1step1/run-status"
        return Call(request, lambda answer: answer["component"]["state"], state, {"state": state})

    return {
        "status": Call("GET /api/status", lambda answer: answer["queues"][FULL_QUEUE]["count"], count),
        "group status": Call(
            "GET /nifi-api/flow/process-groups/root/status",
            lambda answer: answer["processGroupStatus"]["aggregateSnapshot"]["flowFilesQueued"],
            count,
        ),
        "view": Call(
            "GET /api/view", lambda answer: len(set(re.findall(r"lane\d+step\d+", answer["svg"]))), PROCESSORS
        ),
        "metrics": Call("GET /metrics", lambda text: text.count("headrace_processor_running{"), PROCESSORS),
        "list a queue": Call(
            f"POST /nifi-api/flowfile-queues/{FULL_QUEUE}/listing-requests",
            lambda answer: len(answer["listingRequest"]["flowFileSummaries"]),
            min(PAGE, count),
        ),
        "newest events": search(min(PAGE, len(STORY) * count), {}),
        "events by attribute": search(len(STORY), {"seq": {"value": "0"}}),
        "lineage": Call(
            "POST /nifi-api/provenance/lineage",
            lambda answer: [node["eventType"] for node in answer["lineage"]["results"]["nodes"]],
            STORY,
            {"lineage": {"request": {"uuid": (data / "uuid").read_text()}}},
        ),
        "history": Call(
            f"GET /nifi-api/flow/history?offset=0&count={PAGE}",
            lambda answer: len(answer["history"]["actions"]),
            PAGE,
        ),
        "listen ports": Call(
            "GET /nifi-api/flow/listen-ports", lambda answer: len(answer["listenPorts"]), LISTENERS
        ),
        "start": switch("RUNNING"),
        "stop": switch("STOPPED"),
    }


def prepare(data: Path, count: int) -> dict[str, object]:
    large_flow.write(data, count)
    return {name: call.expected for name, call in _calls(data, count).items()}


def headrace(trial: Trial) -> dict[str, object]:
    import headrace as hr

    times, facts = defaultdict(list), {}
    with hr.Engine(large_flow.copy_store(trial), quiet=True) as engine:
        server = engine.serve(port=0)
        client = http.client.HTTPConnection(urlsplit(server.url).netloc)
        for name, call in [*_calls(trial.data, trial.count).items()] * ROUNDS:
            method, path = call.request.split()
            body = json.dumps(call.body).encode() if call.body else None
            start = time.perf_counter()
            client.request(method, path, body, {"Authorization": f"Bearer {server.token}"})
            response = client.getresponse()
            text = response.read().decode()
            times[name].append(time.perf_counter() - start)
            if response.status >= 300:
                raise ValueError(f"{call.request}: {response.status} {text}")
            facts[name] = call.fact(json.loads(text) if "json" in response.headers["Content-Type"] else text)
    for name, seconds in times.items():
        trial.record(median(seconds), phase=name)
    return facts


JOB = Job(
    title=f"call the server of a flow of {PROCESSORS} processors with {{count:,}} FlowFiles queued",
    count=1_000_000,
    prepare=prepare,
    contenders={"headrace": headrace},
    targets=[],
)
