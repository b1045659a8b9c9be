import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import headrace as hr
import pytest
from backends import MemoryAudit, tagging
from harness import wait_until
from headrace.testing import check_audit_service
from lanes import Count


def told(actions):
    return [(action.operation, action.component) for action in actions]


def test_the_default_service_keeps_the_contract(tmp_path):
    def make():
        service = hr.SqliteAuditService()
        service.initialize(hr.ProviderContext(tmp_path))
        return service

    check_audit_service(make)


def test_the_contract_catches_a_service_that_repeats_actions():
    service = MemoryAudit()
    with pytest.raises(AssertionError, match="kept once"):
        check_audit_service(lambda: service)


def test_the_first_opening_adds_each_component_and_an_unchanged_one_adds_nothing(state):
    hr.Engine(state, tagging(), user="ana").close()
    with hr.Engine(state, tagging(), user="bo") as engine:
        engine.run_until_idle()
        history = engine.history(ascending=True)
    assert told(history) == [
        ("Add", "in"), ("Add", "out"), ("Add", "tag"), ("Connect", "in-tag"), ("Connect", "tag-out"),
    ]  # fmt: skip
    assert {action.user for action in history} == {"ana"}
    assert history[2].details["properties"]["tag"] == "1"


def test_a_changed_flow_is_recorded_with_its_values_before_and_after(state):
    hr.Engine(state, tagging("1"), user="ana").close()
    before = datetime.now(UTC)
    changed = tagging("2")
    changed.add("tag", changed.processors["tag"], concurrency=3, replace=True)
    with hr.Engine(state, changed, user="bo") as engine:
        assert [action.details for action in engine.history(since=before)] == [
            {"name": "tag", "previous_value": "1", "value": "2"},
            {"name": "Concurrent Tasks", "previous_value": "1", "value": "3"},
        ]
        values = engine.previous_values("tag")["tag"]
        assert [(one.value, one.user) for one in values] == [("2", "bo"), ("1", "ana")]


def counting(name):
    flow = hr.Flow()
    flow.input("in")
    flow.add(name, Count())
    flow.connect("in", name)
    return flow


def test_every_route_of_change_is_an_action(state):
    def evolve(context):
        context.relocate_flowfiles("in-old", "in-new")
        context.drop_flowfiles("old.success")
        context.relocate_state("old", "new")

    with hr.Engine(state, hr.Connector(counting("old"), version=1)) as engine:
        opened = len(engine.history())
        engine.start()
        engine.start()
        engine.stop("old")
        engine.stop()
        engine.send("in", b"x")
        engine.run_until_idle()
        engine.replay(engine.provenance()[0])
        engine.update(hr.Connector(counting("new"), version=2, evolve_flow=evolve))
        engine.run_until_idle()
        engine.queue("new.success").requeue(to="in-new")
        engine.queue("in-new").purge()
        engine.clear_state("new")
        history = engine.history(ascending=True, offset=opened)
    assert told(history) == [
        ("Start", "old"),
        ("Stop", "old"),
        ("Replay", "in-old"),
        ("ChangeVersion", "default"),
        ("Disconnect", "in-old"),
        ("Remove", "old"),
        ("Add", "new"),
        ("Connect", "in-new"),
        ("Relocate", "in-old"),
        ("Drop", "old.success"),
        ("RelocateState", "old"),
        ("Requeue", "new.success"),
        ("Purge", "in-new"),
        ("ClearState", "new"),
    ]
    assert history[8].details == {"destination": "in-new", "count": 1, "size": 1}
    assert history[12].details["queued"] == 1


def test_a_refused_change_leaves_no_action(state):
    with hr.Engine(state, tagging()) as engine:
        engine.send("in", b"x")
        before = engine.history()
        with pytest.raises(hr.StrandedFlowFilesError):
            engine.update(tagging(step="other"))
        assert engine.history() == before


@pytest.mark.parametrize("audit", [lambda: None, MemoryAudit])
def test_history_is_filtered_sorted_and_paged(audit):
    with hr.Engine(None, tagging("0"), user="ana", audit=audit()) as engine:
        for value in "123":
            engine.update(tagging(value))
        page = engine.history(component="tag", operation="Configure", user="ana", offset=1, limit=1)
        assert ([action.details["value"] for action in page], page.total) == (["2"], 3)
        assert engine.history(since=page[0].time, until=page[0].time) == page
        assert engine.history(user="bo") == []
        assert engine.history(sort="component", ascending=True)[0].component == "in"
        assert [one.value for one in engine.previous_values("tag")["tag"]] == ["3", "2", "1", "0"]
        with pytest.raises(ValueError, match="cannot sort by 'details'"):
            engine.history(sort="details")


def test_a_long_history_is_sorted_as_a_short_one_is():
    service, time = hr.SqliteAuditService(), datetime.now(UTC)
    service.initialize(hr.ProviderContext())
    actions = [
        hr.Action(n, time, f"user {n % 3}", "Stop" if n % 9 else "Start", str(n % 7)) for n in range(24_000)
    ]
    service.add_actions(actions)
    for sort in ("user", "component", "operation"):
        query = hr.HistoryQuery(operation="Stop", sort=sort, offset=5, limit=20)
        assert service.get_actions(query) == query.apply(actions)


def test_a_backend_that_is_down_loses_no_action_and_repeats_none(state):
    audit = MemoryAudit()
    with hr.Engine(state, tagging("1"), audit=audit) as engine:
        audit.is_down = True
        engine.update(tagging("2"))
        engine.start()
        assert "the history is down" in engine.status().problems[0]
        audit.is_down = False
        wait_until(lambda: engine.status().healthy)
        audit.is_down = True
        engine.stop()
    audit.is_down = False
    hr.Engine(state, tagging("2"), audit=audit).close()
    assert told(audit.actions[5:]) == [("Configure", "tag"), ("Start", "tag"), ("Stop", "tag")]
    assert [action.id for action in audit.actions] == sorted({action.id for action in audit.actions})


def test_a_new_store_does_not_reuse_the_ids_that_a_backend_holds(tmp_path):
    shared = {"nifi.database.directory": tmp_path / "history"}
    hr.Engine(tmp_path / "one", tagging(), properties=shared).close()
    with hr.Engine(tmp_path / "other", tagging(), properties=shared) as engine:
        assert len(engine.history("tag")) == 2


def test_a_function_hears_every_action_and_its_failure_does_not_hold_back_the_store(state):
    listener = MemoryAudit()
    with hr.Engine(state, tagging("1"), audit=listener.add_actions) as engine:
        listener.is_down = True
        engine.update(tagging("2"))
        engine.update(tagging("3"))
        history = engine.history(ascending=True)
        assert len(history) == 7 and not engine.status().healthy
        listener.is_down = False
    assert history == listener.actions


def test_a_function_may_call_the_engine_that_calls_it():
    engines, totals = [], []
    with hr.Engine(
        None, tagging(), audit=lambda _: totals.extend(e.history().total for e in engines)
    ) as engine:
        engines.append(engine)
        engine.update(tagging("2"))
    assert totals == [6]


def test_an_async_function_does_not_pass_for_a_delivery():
    async def listen(actions): ...

    with hr.Engine(None, tagging(), audit=listen) as engine:
        assert "not an async one" in engine.status().problems[0]


def make_newer(file):
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize("spoil", [lambda file: file.write_bytes(b"rubbish" * 1000), make_newer])
def test_a_history_file_that_cannot_be_read_is_left_alone_and_new_actions_wait(state, spoil):
    hr.Engine(state, tagging("1")).close()
    spoil(file := state / "audit.sqlite")
    spoiled = file.read_bytes()
    with hr.Engine(state, tagging("2")) as engine:
        with pytest.raises(hr.PersistenceError, match=r"audit\.sqlite"):
            engine.history()
        assert not engine.status().healthy and file.read_bytes() == spoiled
    file.unlink()
    with hr.Engine(state) as engine:
        assert told(engine.history()) == [("Configure", "tag")]


def test_purging_the_history_is_itself_an_action(state):
    with hr.Engine(state, tagging("1")) as engine:
        end = engine.history()[0].time
        engine.update(tagging("2"))
        engine.purge_history(end)
        assert told(engine.history()) == [("Purge", "History"), ("Configure", "tag")]


def test_a_function_that_is_down_hears_of_a_purge_later(state):
    audit = MemoryAudit()
    with hr.Engine(state, tagging(), audit=audit.add_actions) as engine:
        audit.is_down = True
        engine.purge_history(datetime.now(UTC))
        audit.is_down = False
        assert told(engine.history()) == told(audit.actions[5:]) == [("Purge", "History")]


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        ("postgresql://ana:{}@db/orders", "postgresql://ana:********@db/orders"),
        ("redis://:p@{}/x@cache", "redis://:********@cache"),
        (
            "jdbc:mysql://db/x?user=ana&Password={}&ssl=1",
            "jdbc:mysql://db/x?user=ana&Password=********&ssl=1",
        ),
    ],
)
def test_a_changed_password_in_a_url_is_recorded_and_not_shown(state, template, shown):
    with hr.Engine(state, tagging(template.format("hunter2"))) as engine:
        engine.update(tagging(template.format("hunter3")))
        assert engine.history()[0].details == {"name": "tag", "previous_value": shown, "value": shown}
        assert "hunter" not in repr([engine.compare(engine.archives()[-1]), engine.previous_values("tag")])
    assert b"hunter" not in (state / "audit.sqlite").read_bytes()
