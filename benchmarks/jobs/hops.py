"""The cost of one item passing one step. Making and dropping the items is part of the time.

The outcome is how many items reached the end, and the last one's attributes there.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.items import Item, items
from benchmarks.job import Job
from benchmarks.targets import Speed
from benchmarks.trial import Trial

STEPS = [f"step{number}" for number in range(1, 6)]

Outcome = tuple[int, dict[str, str]]


class Shape(NamedTuple):
    steps: list[str] = STEPS
    items: Callable[[int, int], Iterator[Item]] = items


USUAL = Shape()


def chain(steps: list[str]) -> Any:
    """A flow from the port "in" through the steps. The last one is left to be connected."""
    import headrace as hr
    from headrace.processors import UpdateAttribute

    flow = hr.Flow()
    flow.input("in")
    for step in steps:
        flow.add(step, UpdateAttribute({step: "done"}))
    for source, destination in pairwise(["in", *steps]):
        flow.connect(source, destination)
    return flow


def expect(_folder: Path, count: int, shape: Shape = USUAL) -> Outcome:
    _, attributes = next(shape.items(count, count - 1))
    return count, attributes | dict.fromkeys(shape.steps, "done")


def headrace(
    trial: Trial, shape: Shape = USUAL, watch: Callable[[Any], object] = lambda engine: None
) -> Outcome:
    import headrace as hr

    flow = chain(shape.steps)
    flow.terminate(shape.steps[-1], "success")

    with hr.Engine(trial.work / "state", flow) as engine:
        watch(engine)
        with trial.timed(trial.count * len(shape.steps)):
            engine.send_many("in", shape.items(trial.count, 0))
            engine.run_until_idle()
        passed = engine.status().processors[shape.steps[-1]].flowfiles_in
        (drop,) = engine.provenance(type="DROP", attributes={"seq": str(trial.count - 1)})
        # The engine adds attributes of its own, such as uuid.
        _, expected = expect(trial.data, trial.count, shape)
        return passed, {name: drop.attributes[name] for name in expected}


def bytewax(trial: Trial, shape: Shape = USUAL) -> Outcome:
    """One worker, which is faster than two; batches of 1000; items changed in place; nothing stored."""
    import bytewax.operators as op
    from bytewax.dataflow import Dataflow
    from bytewax.inputs import DynamicSource, StatelessSourcePartition
    from bytewax.outputs import DynamicSink, StatelessSinkPartition
    from bytewax.testing import run_main

    class Source(DynamicSource[Item], StatelessSourcePartition[Item]):
        starts = iter(range(0, trial.count, 1000))

        def build(self, *_: object) -> "Source":
            return self

        def next_batch(self) -> list[Item]:
            start = next(self.starts)  # StopIteration ends the input.
            return list(shape.items(min(start + 1000, trial.count), start))

    class Sink(DynamicSink[Item], StatelessSinkPartition[Item]):
        outcome: Outcome = (0, {})

        def build(self, *_: object) -> "Sink":
            return self

        def write_batch(self, batch: list[Item]) -> None:
            if batch:
                self.outcome = self.outcome[0] + len(batch), batch[-1][1]

    flow, sink = Dataflow("hops"), Sink()
    stream = op.input("in", flow, Source())
    for step in shape.steps:

        def update(item: Item, step: str = step) -> Item:
            item[1][step] = "done"
            return item

        stream = op.map(step, stream, update)
    op.output("out", stream, sink)

    with trial.timed(trial.count * len(shape.steps)):
        run_main(flow)  # type: ignore[no-untyped-call]
    return sink.outcome


def job(title: str, count: int, shape: Shape) -> Job:
    return Job(
        title=title,
        count=count,
        unit="hops",
        prepare=partial(expect, shape=shape),
        contenders={"headrace": partial(headrace, shape=shape), "Bytewax": partial(bytewax, shape=shape)},
        targets=[Speed(1, "Bytewax")],
    )


JOB = job("pass {count:,} items of 100 bytes through five steps that each set an attribute", 1_000_000, USUAL)
