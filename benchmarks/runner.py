"""Runs a job's contenders in turn, each in a fresh process, and checks their outcomes."""

import pickle
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import NamedTemporaryFile, TemporaryDirectory

from benchmarks import jobs, servers
from benchmarks.trial import Sample

ROOT = Path(__file__).parents[1]
#: `make bench` sets it up, since Bytewax has no build for the Python that headrace needs.
BYTEWAX_PYTHON = str(ROOT / ".venv/bytewax/bin/python")


@dataclass(frozen=True)
class Results:
    samples: dict[str, list[Sample]]
    """By row, from the contenders that never failed."""
    failures: dict[str, str]
    """By contender."""

    def rows(self) -> dict[str, Sample]:
        """The median time and the highest peak of memory."""
        return {
            row: Sample(median(s.seconds for s in samples), max(s.peak_mb for s in samples), samples[0].items)
            for row, samples in self.samples.items()
        }


def measure(name: str, count: int, runs: int, contenders: Iterable[str]) -> Results:
    job = jobs.load(name)
    trials: dict[str, list[dict[str, Sample]]] = {contender: [] for contender in contenders}
    failures = {}
    with TemporaryDirectory(prefix="headrace-input-") as data, servers.RUNNING:
        try:
            expected = job.prepare(Path(data), count)
        except servers.MissingError as error:
            return Results({}, dict.fromkeys(trials, str(error)))
        for _ in range(runs):
            for contender in list(trials):
                try:
                    trials[contender].append(_run(name, contender, count, Path(data), expected))
                except Exception as error:
                    failures[contender] = f"{type(error).__name__}: {error}"
                    del trials[contender]

    samples = defaultdict(list)
    for finished in trials.values():
        for trial in finished:
            for row, sample in trial.items():
                samples[row].append(sample)
    return Results(dict(samples), failures)


def _run(name: str, contender: str, count: int, data: Path, expected: object) -> dict[str, Sample]:
    python = BYTEWAX_PYTHON if contender == "Bytewax" else sys.executable
    # Removing the folder also drops a peer's unsynced pages, which would slow the next one's syncs.
    with TemporaryDirectory(prefix="headrace-work-") as work, NamedTemporaryFile() as answer:
        arguments = [name, contender, str(count), str(data), work, answer.name]
        subprocess.run([python, "-m", "benchmarks.contest", *arguments], cwd=ROOT, check=True)
        samples, outcome = pickle.load(answer)
    if outcome != expected:
        raise ValueError(f"wrong output: expected {expected!s:.300}, got {outcome!s:.300}")
    return dict(samples)
