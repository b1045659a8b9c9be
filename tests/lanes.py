"""Flows whose connections can each be filled directly, for the tests of evolution."""

import headrace as hr


def lanes(*ids, **settings):
    """A connection of each id, from an input port of the same name to the output port `out`."""
    flow = hr.Flow()
    flow.output("out")
    for id in ids:
        flow.input(id)
        flow.connect(id, "out", id=id, **settings)
    return flow


def through(name, processor, **settings):
    """`in`, then one processor, then `out`. The connections' ids do not depend on its name."""
    flow = hr.Flow()
    flow.input("in")
    flow.add(name, processor, **settings)
    flow.output("out")
    flow.connect("in", name, id="before")
    flow.connect(name, "out", id="after")
    return flow


def evolving(flow, *rules, **settings):
    """A Connector whose `evolve_flow` calls each rule with the context."""
    return hr.Connector(flow, evolve_flow=lambda context: [rule(context) for rule in rules], **settings)


def relocate(*ids, **options):
    return lambda context: context.relocate_flowfiles(*ids, **options)


def drop(id, **options):
    return lambda context: context.drop_flowfiles(id, **options)


def hold(id, **options):
    return lambda context: context.hold_flowfiles(id, **options)


def numbered(numbers):
    return ((str(n), {"n": str(n)}) for n in numbers)


def fill(directory, **numbers):
    """Leaves a closed store with these numbers queued in each lane."""
    with hr.Engine(directory, lanes(*numbers)) as engine:
        for id, own in numbers.items():
            engine.send_many(id, numbered(own))


def number(flowfile):
    return int(flowfile.attributes["n"])


def queued(engine, id):
    return [number(flowfile) for flowfile in engine.queue(id).peek(10**9)]


class Count(hr.Processor):
    def on_trigger(self, session):
        for flowfile in session.get():
            session.state["total"] = str(int(session.state.get("total", "0")) + 1)
            session.transfer(flowfile)


class Pair(hr.Processor):
    """Parks each FlowFile until another of the same `n` arrives."""

    def on_trigger(self, session):
        for flowfile in session.get():
            if earlier := session.unpark(flowfile.attributes["n"]):
                session.transfer([*earlier, flowfile])
            else:
                session.park(flowfile, flowfile.attributes["n"])
