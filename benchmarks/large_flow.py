"""The flow of 200 processors, and its store, that the jobs of the server and the command line look at.

It has 20 lanes of 10 steps. The first lane starts at a port, and the others with a listener. All the FlowFiles have
passed the first step of the first lane, and wait in front of its second.
"""

import os
import shutil
from itertools import pairwise
from pathlib import Path

from benchmarks.items import items
from benchmarks.trial import Trial

LANES, STEPS = 20, 10
PROCESSORS, LISTENERS = LANES * STEPS, LANES - 1
FULL_QUEUE, LAST_QUEUE = "lane0step0-lane0step1", f"lane0step{STEPS - 1}-out"
STORY = ["RECEIVE", "ATTRIBUTES_MODIFIED"]
"""The events of each FlowFile."""


def write(folder: Path, count: int) -> None:
    """Writes `flow.json`, the store `state`, and the `uuid` of the oldest FlowFile, whose `seq` is 0."""
    import headrace as hr
    from headrace.processors import ListenTCP, UpdateAttribute

    flow = hr.Flow()
    flow.input("in")
    flow.output("out")
    for lane in range(LANES):
        steps = [f"lane{lane}step{step}" for step in range(STEPS)]
        for step in steps:
            flow.add(step, ListenTCP(0) if lane and step == steps[0] else UpdateAttribute({"step": step}))
        for source, destination in pairwise([*steps, "out"]):
            flow.connect(source, destination, max_count=0 if source == "lane0step0" else None)
    flow.connect("in", "lane0step0")
    flow.save(folder / "flow.json")
    with hr.Engine(folder / "state", hr.Flow.load(folder / "flow.json"), quiet=True) as engine:
        engine.send_many("in", items(count))
        engine.run_until_idle(only="lane0step0")
        (folder / "uuid").write_text(engine.queue(FULL_QUEUE).peek(1)[0].uuid)


def copy_store(trial: Trial) -> Path:
    copy = shutil.copytree(trial.data / "state", trial.work / "state")
    # Otherwise the engine's first sync would pay for the copy.
    os.sync()
    return copy
