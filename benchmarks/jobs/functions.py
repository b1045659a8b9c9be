"""Transform and Route with a Python function, from queue to queue, beside a loop over ready objects.

The slow function takes about 200 µs, and gets a fiftieth of the FlowFiles. Starting the worker processes is not
timed. The outcome is a digest of each row's results, in order.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import compress
from types import SimpleNamespace
from typing import Any

from benchmarks.items import items
from benchmarks.job import Job
from benchmarks.lines import digest
from benchmarks.trial import Trial

ROUTES = ("even", "odd")
SLOW_SHARE = 50


def quick(flowfile: Any) -> int:
    return int(flowfile.attributes["seq"])


def slow(flowfile: Any) -> int:
    number = quick(flowfile)
    for step in range(4000):
        number = (number * 31 + step) % 1_000_003
    return number


def _functions(number_of: Callable[[Any], int]) -> dict[str, Callable[[Any], Any]]:
    return {
        "Transform": lambda flowfile: b"%d %s" % (number_of(flowfile), flowfile.read()),
        "Route": lambda flowfile: ROUTES[number_of(flowfile) % 2],
    }


def _rows(count: int) -> Iterator[tuple[str, Callable[[Any], Any], int]]:
    """Each one's phase, function and number of FlowFiles."""
    for number_of, share in ((quick, 1), (slow, SLOW_SHARE)):
        for kind, function in _functions(number_of).items():
            yield f"{kind} {number_of.__name__}", function, max(1, count // share)


def _numbers(flowfiles: Iterable[Any]) -> str:
    return digest(f"{flowfile.attributes['seq']} ".encode() for flowfile in flowfiles)


def headrace(trial: Trial, **options: Any) -> dict[str, list[str]]:
    import headrace as hr
    from headrace.processors import UpdateAttribute

    digests = {}
    for phase, function, count in _rows(trial.count):
        is_route = phase.startswith("Route")
        flow = hr.Flow()
        flow.input("in")
        flow.add(
            "step", (partial(hr.Route, routes=ROUTES) if is_route else hr.Transform)(function, **options)
        )
        # It keeps the FlowFiles from the step until the workers have started.
        flow.add("gate", UpdateAttribute({}))
        flow.connect("in", "gate")
        flow.connect("gate", "step")
        with hr.Engine(trial.work / phase, flow, quiet=True) as engine:
            engine.send_many("in", items(count))
            engine.start("step")
            with trial.timed(count, phase):
                engine.run_until_idle()
            if is_route:
                digests[phase] = [_numbers(engine.drain(f"step.{route}")) for route in ROUTES]
            else:
                digests[phase] = [digest(flowfile.read() for flowfile in engine.drain("step.success"))]
    return digests


def python_loop(trial: Trial) -> dict[str, list[str]]:
    digests = {}
    for phase, function, count in _rows(trial.count):
        flowfiles = [
            SimpleNamespace(read=content.__bytes__, attributes=attributes)
            for content, attributes in items(count)
        ]
        with trial.timed(count, phase):
            results = [function(flowfile) for flowfile in flowfiles]
        if phase.startswith("Route"):
            digests[phase] = [_numbers(compress(flowfiles, map(route.__eq__, results))) for route in ROUTES]
        else:
            digests[phase] = [digest(results)]
    return digests


JOB = Job(
    title="pass {count:,} FlowFiles through a Python function",
    count=200_000,
    prepare=lambda data, count: python_loop(Trial("", count, data, data)),
    contenders={"headrace": headrace, "2 processes": partial(headrace, processes=2), "a loop": python_loop},
    targets=[],
)
