"""Putting fully shuffled FlowFiles back in order, durably and with provenance.

The time is from a full input queue to a full output queue. The outcome is how many FlowFiles were missing
or out of place in their group.
"""

import random
from collections import Counter
from functools import partial

from benchmarks.items import CONTENT
from benchmarks.job import Job
from benchmarks.targets import Growth, Rate
from benchmarks.trial import Trial


def order(trial: Trial, count: int, groups: int, phase: str, is_shuffled: bool = True) -> int:
    """Returns how many were missing or out of place."""
    import headrace as hr
    from headrace.processors import EnforceOrder

    flow = hr.Flow()
    flow.input("in")
    flow.output("out")
    flow.add("order", EnforceOrder("seq", group_identifier="${device}"))
    flow.connect("in", "order")
    flow.connect("order", "out")
    flow.terminate("order", "overtook")
    numbers = random.Random(0).sample(range(count), count) if is_shuffled else range(count)

    with hr.Engine(trial.work / f"state {phase}", flow) as engine:
        engine.send_many(
            "in", ((CONTENT, {"seq": str(n // groups), "device": str(n % groups)}) for n in numbers)
        )
        del numbers
        with trial.timed(count, phase):
            engine.run_until_idle()
        seen: Counter[str] = Counter()
        while len(engine.queue("order-out")):
            with engine.receive("out", limit=10_000, timeout=0) as batch:
                for flowfile in batch:
                    device = flowfile.attributes["device"]
                    seen[device] += flowfile.attributes["seq"] == str(seen[device])
    return count - seen.total()


def headrace(groups: int, trial: Trial) -> int:
    return order(trial, trial.count // 10, groups, "tenth") + order(trial, trial.count, groups, "")


CONTENDERS = {"headrace, 1 group": 1, "headrace, 10,000 groups": 10_000}

JOB = Job(
    title="put {count:,} fully shuffled FlowFiles in order",
    count=1_000_000,
    prepare=lambda _folder, _count: 0,
    contenders={name: partial(headrace, groups) for name, groups in CONTENDERS.items()},
    targets=[
        target for name in CONTENDERS for target in (Rate(1e6, name), Growth(12, f"{name} tenth", name))
    ],
)
