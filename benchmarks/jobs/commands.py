"""Each command on a large flow with a full queue, as a fresh process. The times include Python's start and imports.

`run` takes every FlowFile through the rest of its lane. The outcome is a fact from what each command prints.
"""

import json
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import large_flow
from benchmarks.job import Job
from benchmarks.large_flow import FULL_QUEUE, LAST_QUEUE, LISTENERS, PROCESSORS, STORY
from benchmarks.trial import Trial

PAGE = 100


@dataclass(frozen=True)
class Command:
    arguments: str
    fact: Callable[[Any], object]
    """Picks it from the output."""
    expected: object
    prints_json: bool = True


def _commands(data: Path, count: int) -> dict[str, Command]:
    def queued(queue: str) -> Callable[[Any], object]:
        return lambda printed: printed["queues"][queue]["count"]

    def story(events: Any) -> list[str]:
        return [event["type"] for event in events]

    def drawn(svg: str) -> int:
        return len(set(re.findall(r"lane\d+step\d+", svg)))

    return {
        "--help": Command("--help", lambda text: "provenance" in text, True, prints_json=False),
        "validate": Command("validate flow.json", lambda printed: printed["valid"], True),
        "graph": Command("graph flow.json", drawn, PROCESSORS, prints_json=False),
        "ports": Command("ports flow.json", lambda printed: len(printed["ports"]), LISTENERS),
        "status": Command("status state", queued(FULL_QUEUE), count),
        "history": Command(f"history state --limit {PAGE}", len, PAGE),
        "provenance --last": Command(f"provenance state --last {PAGE}", len, min(PAGE, len(STORY) * count)),
        "provenance --attribute": Command("provenance state --attribute seq=0", story, STORY),
        "provenance --lineage": Command(
            f"provenance state --lineage {(data / 'uuid').read_text()}", story, STORY
        ),
        "plan": Command("plan state flow.json", lambda printed: printed["ok"], True),
        "check": Command("check state", queued(FULL_QUEUE), count),
        "run --until-idle": Command("run state --until-idle", queued(LAST_QUEUE), count),
    }


def prepare(data: Path, count: int) -> dict[str, object]:
    large_flow.write(data, count)
    return {name: command.expected for name, command in _commands(data, count).items()}


def headrace(trial: Trial) -> dict[str, object]:
    large_flow.copy_store(trial)
    (trial.work / "flow.json").symlink_to(trial.data / "flow.json")
    facts = {}
    for name, command in _commands(trial.data, trial.count).items():
        arguments = command.arguments.split() + ["--format", "json"] * command.prints_json
        with trial.timed(phase=name):
            ended = subprocess.run(
                [sys.executable, "-m", "headrace", *arguments], cwd=trial.work, capture_output=True, text=True
            )
        if ended.returncode:
            raise ValueError(f"{name} exited with {ended.returncode}: {ended.stderr or ended.stdout}")
        facts[name] = command.fact(json.loads(ended.stdout) if command.prints_json else ended.stdout)
    return facts


JOB = Job(
    title=f"run each command on a flow of {PROCESSORS} processors with {{count:,}} FlowFiles queued",
    count=1_000_000,
    prepare=prepare,
    contenders={"headrace": headrace},
    targets=[],
)
