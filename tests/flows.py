"""Small flows and helpers that many tests share."""

import os

import headrace as hr

#: Long enough for a busy machine. A passing test never waits for it.
PATIENCE = 60


def through(processor, relationships="success", *, parameters=None, queue=None, **settings):
    """in -> step -> out. `queue` has the settings of the connection "in-step"."""
    flow = hr.Flow(parameters=parameters)
    flow.input("in")
    flow.add("step", processor, **settings)
    flow.output("out")
    flow.connect("in", "step", **(queue or {}))
    flow.connect("step", "out", relationships)
    return flow


def into(processor, **settings):
    """in -> step, with every relationship left unconnected."""
    flow = hr.Flow()
    flow.input("in")
    flow.add("step", processor, **settings)
    flow.connect("in", "step")
    return flow


def out_of(source, *, queue=None, **settings):
    """source -> out. `queue` has the settings of the connection "source-out"."""
    flow = hr.Flow()
    flow.add("source", source, **settings)
    flow.output("out")
    flow.connect("source", "out", **(queue or {}))
    return flow


def pipe(**settings):
    """in -> out, through the connection "in-out"."""
    flow = hr.Flow()
    flow.input("in")
    flow.output("out")
    flow.connect("in", "out", **settings)
    return flow


def run(flow, items=(), source="out"):
    """Sends the items through a flow in memory, and gives what arrives at `source`."""
    with hr.Engine(None, flow) as engine:
        if items:
            engine.send_many("in", items)
        engine.run_until_idle(PATIENCE)
        return engine.drain(source)


def texts(flowfiles):
    return [flowfile.text() for flowfile in flowfiles]


def numbers(count):
    return [str(number) for number in range(count)]


def counts(status):
    """The queues that hold something."""
    return {id: queue.count for id, queue in status.queues.items() if queue.count}


def collect(engine, count, source="out"):
    """Receives from a running engine until it has this many texts."""
    received = []
    while len(received) < count:
        with engine.receive(source, limit=count - len(received), timeout=PATIENCE) as batch:
            assert batch, f"only {len(received)} of {count} arrived"
            received += texts(batch)
    return received


def settled_file(path, content, modified=1_700_000_000):
    """Writes a file that is old enough for GetFile to take at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, (modified, modified))
    return path


def files_in(folder):
    """The text of every file, hidden ones too, by relative path."""
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
