"""One message at a time: sent, passed through five steps, received and acknowledged, before the next is sent.

SQLite does the least that a durable queue can, with two synced commits. The outcome is how many came back changed.
"""

import json
import sqlite3

from benchmarks.items import items
from benchmarks.job import Job
from benchmarks.jobs.hops import STEPS, chain
from benchmarks.trial import Trial


def headrace(trial: Trial) -> int:
    import headrace as hr

    flow, changed = chain(STEPS), 0
    flow.output("out")
    flow.connect(STEPS[-1], "out")
    with hr.Engine(trial.work / "state", flow, start=True) as engine, trial.timed(trial.count):
        for item in items(trial.count):
            engine.send("in", *item)
            with engine.receive("out", timeout=10) as batch:
                changed += sum(STEPS[-1] in flowfile.attributes for flowfile in batch)
    return changed


def sqlite(trial: Trial) -> int:
    database, changed = sqlite3.connect(trial.work / "queue"), 0
    database.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE queue(content, attributes)"
    )
    with trial.timed(trial.count):
        for content, attributes in items(trial.count):
            with database:
                database.execute("INSERT INTO queue VALUES (?, ?)", (content, json.dumps(attributes)))
            with database:
                for (stored,) in database.execute("DELETE FROM queue RETURNING attributes").fetchall():
                    changed += STEPS[-1] in json.loads(stored) | dict.fromkeys(STEPS, "done")
    return changed


JOB = Job(
    title="pass {count:,} messages through five steps, one at a time",
    count=2000,
    unit="messages",
    prepare=lambda _folder, count: count,
    contenders={"headrace": headrace, "SQLite": sqlite},
    targets=[],
)
