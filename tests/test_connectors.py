import itertools
from datetime import timedelta

import headrace as hr
import pytest
from flows import pipe
from harness import wait_until
from headrace.processors import UpdateAttribute
from lanes import Count, Pair, evolving, hold, lanes, numbered, queued, relocate, through


class Tagging(hr.Connector):
    version = 2
    copies = hr.Property(int)
    patience = hr.Property(timedelta, default="1 min")
    colour = hr.Property(str, default="red", choices=["red", "blue"])

    def build_flow(self):
        tag = f"{self.colour * self.copies} {self.patience.total_seconds():.0f}"
        return through("tag", UpdateAttribute({"tag": tag}))


def states(engine):
    return {name: processor.state for name, processor in engine.status().processors.items()}


def counting():
    return through("count", Count())


def test_typed_properties_configure_the_flow_and_the_stored_flow_runs_without_the_class(state):
    hr.Engine(state, Tagging(copies="2", patience=90)).close()
    with hr.Engine(state) as engine:
        engine.send("in", "")
        engine.run_until_idle()
        assert engine.update(Tagging(copies=1, colour="blue")).versions == {"default": (2, 2)}
        engine.send("in", "")
        engine.run_until_idle()
        assert [one.attributes["tag"] for one in engine.drain("out")] == ["redred 90", "blue 60"]


def test_mistakes_in_a_connector_are_named_before_anything_is_stored(state):
    with pytest.raises(hr.InvalidFlowError, match=r"copies.*colour"):
        Tagging(copies="many", colour="green")
    with pytest.raises(TypeError, match="no property 'color'"):
        Tagging(color="red")
    with pytest.raises(hr.InvalidFlowError, match="version must be a whole number"):
        hr.Connector(lanes(), version="2")
    with pytest.raises(TypeError, match="takes a Flow"):
        hr.Connector("flow.json")
    with pytest.raises(hr.InvalidFlowError, match="copies is required"):
        hr.Engine(state, Tagging())
    with pytest.raises(TypeError, match="must return a Flow"):
        hr.Engine(state, lambda: None)
    with pytest.raises(hr.InvalidFlowError, match="cannot name a Connector"):
        hr.Engine(state, connectors={"a/b": lanes()})
    assert not state.exists()


def test_each_connector_starts_and_stops_alone(state):
    with hr.Engine(state, connectors={"orders": counting, "logs": counting}) as engine:
        engine.connector("orders").start()
        assert states(engine) == {"orders/count": "running", "logs/count": "stopped"}
        for name in engine.connectors:
            engine.send_many(f"{name}/in", numbered([1]))
        wait_until(lambda: queued(engine, "orders/out") == [1])
        assert queued(engine, "logs/before") == [1]
        engine.start()
        engine.connector("orders").stop()
        assert states(engine) == {"orders/count": "stopped", "logs/count": "running"}
        with pytest.raises(hr.NotFoundError, match="logs, orders"):
            engine.connector("mail")


def test_draining_stops_the_sources_and_delivers_the_rest_of_one_connector(state):
    delivered, flow = [], hr.Flow()
    flow.add("ticks", hr.Source(lambda: numbered(itertools.count()), endless=True))
    flow.add("sink", hr.Sink(lambda batch: delivered.extend(int(one.text()) for one in batch)))
    flow.connect("ticks", "sink", max_count=10)
    with hr.Engine(state, connectors={"busy": flow, "other": counting}) as engine:
        engine.send("other/in", "")
        engine.start("busy/ticks")
        wait_until(lambda: len(engine.queue("busy/ticks-sink")))
        status = engine.connector("busy").drain()
        assert (status.queues["busy/ticks-sink"].count, status.queues["other/before"].count) == (0, 1)
        assert delivered and delivered == list(range(status.processors["busy/ticks"].flowfiles_out))
        engine.connector("busy").remove()
        assert list(engine.connectors) == ["other"]


def test_rules_are_relative_to_their_connector_and_the_others_are_left_alone(state):
    seen = []
    with hr.Engine(state, connectors={"orders": lanes("a"), "logs": lanes("a")}) as engine:
        engine.send_many("orders/a", numbered([1]))
        engine.send_many("logs/a", numbered([2]))
        new = evolving(lanes("x"), lambda it: seen.append(it.removed_connections), relocate("a", "x"))
        with pytest.raises(hr.UsageError, match="say which Connector"):
            engine.update(new)
        engine.connector("orders").update(new)
        assert (seen, queued(engine, "orders/x"), queued(engine, "logs/a")) == ([{"a": 1}], [1], [2])
        (event,) = engine.provenance(type="RELOCATED")
        assert (event.source_connection, event.destination_connection) == ("orders/a", "orders/x")
    with hr.Engine(state) as engine:
        assert (queued(engine, "orders/x"), queued(engine, "logs/a")) == ([1], [2])


def test_one_refused_connector_keeps_all_of_them_old(state):
    with hr.Engine(state, connectors={"first": lanes("a"), "second": lanes("a")}) as engine:
        engine.send_many("first/a", numbered([1]))
        engine.send_many("second/a", numbered([2]))
        with pytest.raises(hr.StrandedFlowFilesError, match="second/a"):
            engine.update(
                connectors={"first": evolving(lanes("x"), relocate("a", "x")), "second": lanes("x")}
            )
        assert queued(engine, "first/a") == [1]


def test_a_connector_is_not_removed_while_it_holds_data(state):
    with hr.Engine(state, connectors={"orders": lanes("a"), "logs": lanes("a")}) as engine:
        engine.send("logs/a", "")
    with pytest.raises(hr.StrandedFlowFilesError, match="logs/a"):
        hr.Engine(state, connectors={"orders": lanes("a")})
    with hr.Engine(state) as engine:
        engine.update(evolving(lanes(), hold("a")), name="logs")
        with pytest.raises(hr.StrandedFlowFilesError, match="logs/a"):
            engine.remove("logs")
        engine.queue("logs/a").purge()
        engine.remove("logs")
        assert not any(id.startswith("logs") for id in engine.status().queues)
    with hr.Engine(state) as engine:
        assert list(engine.connectors) == ["orders"]


@pytest.mark.parametrize(("old", "new"), [("default", "orders"), ("orders", "default"), ("orders", "sales")])
def test_a_renamed_connector_keeps_its_queues_state_and_parked_flowfiles(state, old, new):
    def flow(*ids):
        flow = lanes(*ids)
        flow.input("in")
        flow.add("count", Count())
        flow.add("pair", Pair())
        flow.connect("in", "count")
        flow.connect("count", "pair")
        flow.connect("pair", "out")
        return flow

    before, after = ("" if name == "default" else f"{name}/" for name in (old, new))
    with hr.Engine(state, connectors={old: flow("a", "b", "x")}) as engine:
        for n, id in enumerate(["in", "a", "b", "x"]):
            engine.send_many(before + id, numbered([n]), dedupe_key="once")
        engine.run_until_idle()
    renamed = evolving(flow("x"), relocate("a", "x"), hold("b"), previous_name=old)
    hr.Engine(state, connectors={new: renamed}).close()
    with hr.Engine(state, connectors={new: renamed}) as engine:
        assert list(engine.connectors) == [new]
        assert (queued(engine, after + "x"), queued(engine, after + "b")) == ([3, 1], [2])
        engine.send_many(after + "in", numbered([0]), dedupe_key="once")
        engine.send_many(after + "in", numbered([0]))
        engine.run_until_idle()
        assert (queued(engine, after + "pair-out"), engine.state(after + "count")) == ([0, 0], {"total": "2"})


def test_a_lone_flow_can_take_the_name_of_one_of_its_groups(state):
    flow = hr.Flow()
    flow.input("in")
    flow.add("orders", lanes("a"))
    flow.connect("in", "orders")
    with hr.Engine(state, flow) as engine:
        engine.send_many("in", numbered([1]))
        engine.run_until_idle()
    with hr.Engine(state, connectors={"orders": hr.Connector(flow, previous_name="default")}) as engine:
        assert queued(engine, "orders/orders/a") == [1]


def test_a_connector_that_changes_its_name_does_not_silently_lose_its_state(state):
    with hr.Engine(state, counting) as engine:
        engine.send("in", "")
        engine.run_until_idle()
        engine.drain("out")
    with pytest.raises(hr.EvolutionError, match='previous_name="default"'):
        hr.Engine(state, connectors={"orders": counting})
    with hr.Engine(state) as engine:
        engine.remove("default")
    with hr.Engine(state, connectors={"orders": counting}) as engine:
        assert engine.state("orders/count") == {}


def test_connectors_are_added_and_renamed_while_running_and_keep_to_their_run_state(state):
    with hr.Engine(state, connectors={"a": counting, "b": counting}, start=True) as engine:
        engine.stop("b")
        engine.update(counting, name="c")
        engine.update(hr.Connector(counting, previous_name="a"), name="d")
        engine.update(hr.Connector(counting, previous_name="b"), name="e")
        assert states(engine) == {"c/count": "running", "d/count": "running", "e/count": "stopped"}


def test_two_connectors_cannot_succeed_one():
    with hr.Engine(None, connectors={"old": pipe()}) as engine:
        heirs = {name: hr.Connector(pipe(), previous_name="old") for name in "ab"}
        with pytest.raises(hr.HeadraceError, match="two Connectors have the previous_name"):
            engine.update(connectors=heirs)
