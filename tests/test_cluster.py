"""A cluster's logic, on nodes in this process. test_cluster_on_ray.py has real processes and real kills."""

import io
import random
import shutil
import threading
import time
from collections import Counter
from types import SimpleNamespace

import headrace as hr
import pytest
from clusters import LocalCluster, by_key, crossing, in_order, numbered, ordering
from harness import wait_until
from headrace.cluster._ray import RayRuntime
from headrace.postgres import PostgresAuditService, PostgresFlowProvider
from headrace.processors import ConsumeKafka, EnforceOrder, GenerateFlowFile, ListenHTTP, UpdateAttribute
from headrace.services import Kafka3ConnectionService
from rest import Client
from servers import running_postgres


class Count(hr.Processor):
    def on_trigger(self, session):
        for one in session.get():
            key = one.attributes["key"]
            session.state[key] = seen = str(int(session.state.get(key, "-1")) + 1)
            session.transfer(session.put_attributes(one, {"seq": seen}))


def through(processor, balance="round_robin"):
    flow = hr.Flow()
    flow.input("in")
    flow.add("work", processor)
    flow.output("out")
    flow.connect("in", "work", load_balance=balance)
    flow.connect("work", "out")
    return flow


@pytest.mark.parametrize(
    ("balance", "counts"), [("round_robin", [4, 4, 4]), ("single_node", [12]), (None, [12])]
)
def test_a_connection_is_spread_as_it_says(state, balance, counts):
    with LocalCluster(crossing(balance), directory=state) as cluster:
        assert cluster.send_many("in", numbered([0])) == 12
        assert cluster.status().queues["in-out"].count == 12
        status = cluster.run_until_idle(30)
        assert status.healthy and status.queues["in-out"].count == 12
        assert not [name for name in [*status.queues, *status.processors] if ":" in name]
        assert list(Counter(one.node for one in cluster.drain("out")).values()) == counts


def test_a_single_engine_ignores_partitioning_and_a_file_keeps_it(tmp_path):
    ordering().save(tmp_path / "flow.json")
    loaded = hr.Flow.load(tmp_path / "flow.json")
    with hr.Engine(None, loaded) as engine:
        engine.send_many("in", numbered([1, 0]))
        engine.run_until_idle()
        assert by_key(engine.drain("out")) == in_order(2)
    with LocalCluster(loaded, directory=tmp_path / "state") as cluster:
        cluster.send_many("in", numbered([1, 0]))
        cluster.run_until_idle(30)
        out = cluster.drain("out")
        assert by_key(out) == in_order(2) and len({one.node for one in out}) == 3


def test_every_kind_of_content_crosses_with_its_attributes_and_its_story(state, tmp_path):
    (tmp_path / "large").write_bytes(large := random.Random(1).randbytes(3 << 20))
    with LocalCluster(crossing("single_node"), 2, directory=state) as cluster:
        uuid = cluster.send("in", "é", {"a": "b"}, dedupe_key="once")
        assert cluster.send("in", "é", {"a": "b"}, dedupe_key="once") == uuid
        cluster.send_many("in", [tmp_path / "large", io.StringIO("text"), iter([b"x", b"y"]), b""])
        cluster.run_until_idle(30)
        with pytest.raises(ZeroDivisionError), cluster.receive("out") as batch:
            raise ZeroDivisionError
        with cluster.receive("out") as batch:
            batch.reject(batch[2], "no")
        assert [one.read() for one in batch] == ["é".encode(), large, b"text", b"xy", b""]
        assert (
            batch[0].attributes.items() >= {"a": "b", "filename": uuid, "cluster.previous.uuid": uuid}.items()
        )
        assert [one.text() for one in cluster.queue("out.rejected").peek()] == ["text"] and "é" in repr(batch)
        for either in (uuid, batch[0].uuid):
            types = Counter(one.type for one in cluster.lineage(either).events)
            assert types == {"RECEIVE": 2, "SEND": 1, "DROP": 2}
        assert [(one.node, one.details) for one in cluster.provenance(type="SEND", limit=1)] == [
            ("node-0",) * 2
        ]


@pytest.mark.parametrize("seed", range(3))
def test_order_per_key_holds_through_kills_lost_messages_and_changes_of_nodes(state, seed):
    chance, luck, received, sent = random.Random(seed), random.Random(seed), [], 0
    flow = crossing(hr.partition_by("key"))
    with LocalCluster(flow, directory=state, start=True) as cluster:
        lossy = ("accept", "take_in", "take_state", "hand_over", "configure", "lease")
        cluster.is_lost = lambda handle, method, part: method in lossy and luck.random() < 0.15
        for _ in range(20):
            count = chance.randrange(1, 6)
            cluster.send_many("in", numbered(range(sent, sent := sent + count)))
            match chance.randrange(7):
                case 0 | 1:
                    cluster.handles[chance.choice(cluster.nodes)].kill()
                case 2 if len(cluster.nodes) < 5:
                    cluster.add_node()
                case 3 if len(cluster.nodes) > 1:
                    cluster.retire_node(chance.choice(cluster.nodes[1:]))
                case 4:
                    with cluster.receive("out", chance.randrange(1, 30)) as batch:
                        received += batch
        cluster.run_until_idle(60)
        assert by_key([*received, *cluster.drain("out")]) == in_order(sent)


def test_a_queue_is_that_of_every_node(state):
    with LocalCluster(ordering(), directory=state) as cluster:
        cluster.send_many("in", [*numbered([0]), *numbered([0])])
        assert len(cluster.queue("spread")) == len(cluster.queue("spread").peek()) == 24
        cluster.run_until_idle(30)
        cluster.clear_state("order")
        assert cluster.queue("order.skipped").requeue("spread") == 12
        cluster.run_until_idle(30)
        assert len(cluster.queue("out").peek(20)) == 20
        assert cluster.queue("out").purge() == 24 and cluster.queue("out").size == 0


def test_a_drain_repeats_only_what_came_from_a_node_that_died(state):
    with LocalCluster(crossing("round_robin"), directory=state) as cluster:
        cluster.send_many("in", numbered([0]))
        cluster.run_until_idle(30)
        cluster.is_lost = lambda handle, method, part: (handle.name, method) == ("node-1", "commit")
        assert len(cluster.drain("out")) == 12
        assert [one.node for one in cluster.queue("out").peek()] == ["node-1"] * 4


def test_a_busy_sender_does_not_push_out_the_keys_of_one_that_is_down(state):
    with LocalCluster(crossing("round_robin"), 1, directory=state) as cluster:
        for key in ["lane quiet 0", *(f"lane busy {n}" for n in range(1001)), "lane quiet 0", "lane busy 0"]:
            cluster.handles["node-0"].call("accept", "in-out", [(key.encode(), {})], key)
        taken = Counter(one.text() for one in cluster.drain("out"))
        assert (taken["lane quiet 0"], taken["lane busy 0"]) == (1, 2)


def test_what_is_too_large_to_travel_is_refused_held_or_taken_in_parts(state, monkeypatch):
    for module in ("_courier", "_loading", "_node", "_handover"):
        monkeypatch.setattr(f"headrace.cluster.{module}.LARGEST_BYTES", 10)
    flow = through(hr.Transform(lambda ff: ff.read() * 2), None)
    flow.output("far")
    flow.connect("work", "far", load_balance=hr.partition_by("filename"))
    with LocalCluster(flow, 1, directory=state) as cluster:
        with pytest.raises(hr.UsageError, match="Nothing was sent"):
            cluster.send_many("in", [b"a", iter(lambda: b"endless", None)])
        cluster.send_many("in", ["aa", "bb", "cccccc"])
        status = cluster.run_until_idle(30)
        assert status.queues["work-far:courier.failure"].count == 1 and status.queues["work-far"].count == 2
        with cluster.receive("out") as batch:
            assert [one.text() for one in batch] == ["aaaa", "bbbb"]
        cluster.send("in", "ddd")
        cluster.run_until_idle(30)
        with pytest.raises(hr.EvolutionError, match="'work-far' holds more than"):
            cluster.add_node()


def test_a_parcel_whose_answer_was_lost_is_not_repeated_after_a_restart_with_more_behind_it(state):
    with LocalCluster(crossing("round_robin"), 2, directory=state, start=True) as cluster:
        cluster.is_lost = lambda handle, method, part: (method, part) == ("accept", "answer")
        cluster.send_many("in", numbered([0]))
        wait_until(lambda: cluster.status("node-1").queues["in-out"].count == 6)
        cluster.send_many("in", numbered([1]))
    with LocalCluster(crossing("round_robin"), directory=state) as cluster:
        cluster.run_until_idle(30)
        assert sorted(one.text() for one in cluster.drain("out")) == sorted(
            text for text, _ in numbered([0, 1])
        )


def test_back_pressure_reaches_the_sender_and_never_blocks_a_run(state):
    with LocalCluster(crossing("round_robin", max_count=2), 2, directory=state, start=True) as cluster:
        sent = 0
        with pytest.raises(TimeoutError):
            while sent < 200:
                cluster.send("in", b"", timeout=0.3)
                sent += 1
        assert cluster.run_until_idle(30).queues["in-out"].count == sent


def test_waiting_flowfiles_and_state_follow_their_keys(state):
    with LocalCluster(ordering(), 2, directory=state) as cluster:
        cluster.send_many("in", numbered([0, 1, 3, 5]))
        assert cluster.run_until_idle(30, timers=False).processors["order"].parked == 24
        assert cluster.add_node() == "node-2"
        cluster.send_many("in", numbered([2]))
        assert cluster.run_until_idle(30, timers=False).processors["order"].parked == 12
        assert cluster.status("node-2").processors["order"].parked > 0
        cluster.retire_node("node-1")
    with pytest.warns(match="keeps its nodes"), LocalCluster(ordering(), 3, directory=state) as cluster:
        assert cluster.nodes == ["node-0", "node-2"]
        cluster.send_many("in", numbered([4]))
        cluster.run_until_idle(30)
        assert by_key(cluster.drain("out")) == in_order(6)
        assert sum(len(one) for one in cluster.state("order").values()) == 12


@pytest.mark.parametrize("step", ["take_in", "take_state"])
def test_an_interrupted_move_is_finished_at_the_next_opening(state, step):
    def interrupt(handle, method, part):
        if (method, part) == (step, "answer"):
            raise KeyboardInterrupt

    with LocalCluster(ordering(), directory=state) as cluster:
        cluster.send_many("in", numbered([0, 2]))
        cluster.run_until_idle(30, timers=False)
        cluster.is_lost = interrupt
        with pytest.raises(KeyboardInterrupt, match="finish the move"):
            cluster.retire_node("node-1")
    with pytest.raises(hr.EvolutionError, match="old flow first"):
        LocalCluster(
            hr.Connector(ordering("new"), evolve_flow=lambda it: it.relocate_flowfiles("spread", "new")),
            directory=state,
        )
    with LocalCluster(ordering(), directory=state) as cluster:
        cluster.send_many("in", numbered([1]))
        assert cluster.run_until_idle(30).queues["order.skipped"].count == 0
        assert cluster.nodes == ["node-0", "node-2"] and by_key(cluster.drain("out")) == in_order(3)


def test_state_moves_only_if_it_is_known_to_be_by_key(state):
    flow = through(Count(), hr.partition_by("key"))
    with LocalCluster(flow, 2, directory=state, start=True) as cluster:
        cluster.send_many("in", numbered([7]))
        with pytest.raises(hr.EvolutionError, match=r"node-0: 'work' has state .* keyed_state"):
            cluster.add_node()
        with pytest.raises(hr.UsageError, match="cannot be retired"):
            cluster.retire_node("node-0")
        assert len(cluster.nodes) == 2 and cluster.status().processors["work"].state == "running"
    with LocalCluster(flow, directory=state, keyed_state=["work"]) as cluster:
        cluster.retire_node("node-1")
        cluster.send_many("in", numbered([7]))
        cluster.run_until_idle(30)
        assert by_key(cluster.drain("out")) == in_order(2)


@pytest.mark.parametrize(
    ("processor", "words"),
    [
        (hr.Transform(lambda ff: {"key": None}), "without their key 'key'"),
        (hr.Route(lambda ff: None, routes=["success"]), None),
    ],
)
def test_held_flowfiles_move_unless_they_have_lost_their_key(state, processor, words):
    with LocalCluster(through(processor, hr.partition_by("key")), 2, directory=state) as cluster:
        cluster.send_many("in", numbered([0]))
        cluster.run_until_idle(30)
        if words:
            with pytest.raises(hr.EvolutionError, match=words):
                cluster.retire_node("node-1")
        else:
            cluster.retire_node("node-1")
            assert by_key(cluster.drain("work.unmatched")) == in_order(1)


def test_a_key_that_was_changed_after_the_crossing_refuses_a_move(state):
    flow = hr.Flow()
    flow.input("in")
    flow.add("tidy", UpdateAttribute({"key": "${key:toUpper()}"}))
    flow.add("order", EnforceOrder("seq", group_identifier="${key}"))
    flow.connect("in", "tidy", load_balance=hr.partition_by("key"))
    flow.connect("tidy", "order")
    flow.terminate("order", "success", "overtook")
    with LocalCluster(flow, 2, directory=state) as cluster:
        cluster.send_many("in", numbered([0, 2]))
        cluster.run_until_idle(30, timers=False)
        with pytest.raises(hr.EvolutionError, match=r"(?s)'order.parked' holds .* 'order' has state under"):
            cluster.add_node()


def test_ordering_by_another_group_than_the_key_refuses_a_move(state):
    flow = through(EnforceOrder("seq"), hr.partition_by("key"))
    flow.terminate("work", "overtook")
    with LocalCluster(flow, 2, directory=state) as cluster:
        cluster.send_many("in", numbered([1]))
        cluster.run_until_idle(30, timers=False)
        with pytest.raises(hr.EvolutionError, match="parked FlowFiles that cannot move"):
            cluster.add_node()


def test_an_upgrade_runs_nothing_until_the_cluster_says_so(state):
    def flow(name):
        made = hr.Flow()
        made.add(name, GenerateFlowFile())
        made.output("out")
        made.connect(name, "out", id="made")
        return made

    with LocalCluster(flow("old"), 2, directory=state) as cluster:
        cluster.run_until_idle(30)
        cluster.update(flow("new"))
        assert cluster.status().processors["new"].triggers == 0 and len(cluster.drain("out")) == 1


def test_an_upgrade_that_one_node_refuses_changes_none(state):
    def upgrade(filter):
        rule = lambda it: it.relocate_flowfiles("in-out", "spread", filter=filter)  # noqa: E731
        return hr.Connector(ordering(), evolve_flow=rule, version=2)

    with LocalCluster(crossing(hr.partition_by("key")), directory=state, start=True) as cluster:
        cluster.send_many("in", numbered([1, 0]))
        with pytest.raises(hr.StrandedFlowFilesError, match="no node was changed") as refusal:
            cluster.update(upgrade("${key:equals('k.3'):not()}"))
        assert refusal.value.counts == {"in-out": 2}
        assert all("order" not in cluster.status(node).processors for node in cluster.nodes)
        with pytest.raises(hr.EvolutionError, match="its load balancing changes"):
            cluster.update(crossing("round_robin"))
        plans = cluster.update(upgrade(None))
        assert sum(rule.count for plan in plans.values() for rule in plan.rules) == 24
        cluster.handles["node-1"].kill()
        cluster.send_many("in", numbered([2]))
        wait_until(lambda: len(cluster.queue("out")) == 36)
        assert by_key(cluster.drain("out")) == in_order(3)


def test_an_upgrade_does_not_part_keys_from_their_state(state):
    def flow(balance):
        made = through(EnforceOrder("seq", group_identifier="${key}"), balance)
        made.terminate("work", "overtook")
        return made

    with LocalCluster(flow(None), 2, directory=state) as cluster:
        cluster.send_many("in", numbered([0, 1, 3]))
        cluster.run_until_idle(30, timers=False)
    with pytest.raises(hr.EvolutionError, match="without their state"):
        LocalCluster(flow(hr.partition_by("key")), directory=state)
    with LocalCluster(flow(None), directory=state) as cluster:
        with pytest.raises(hr.EvolutionError, match="without their state"):
            cluster.update(flow(hr.partition_by("key")))
        cluster.retire_node("node-1")
        cluster.update(flow(hr.partition_by("key")))
        cluster.add_node()
        cluster.send_many("in", numbered([4, 2]))
        cluster.run_until_idle(30, timers=False)
        assert by_key(cluster.drain("out")) == in_order(5)


@pytest.mark.parametrize("way", ["drain", "receive", "requeue"])
def test_what_an_upgrade_holds_can_be_had_from_either_side_of_a_crossing(state, way):
    with LocalCluster(crossing("round_robin"), directory=state) as cluster:
        cluster.send_many("in", numbered([0], keys=2))
        cluster.run_until_idle(30)
        cluster.send_many("in", numbered([1], keys=2))
    new = hr.Connector(ordering(), evolve_flow=lambda it: it.hold_flowfiles("in-out"))
    with LocalCluster(new, directory=state) as cluster:
        assert len(cluster.queue("in-out")) == len(cluster.queue("in-out").peek()) == 4
        taken = []
        if way == "requeue":
            cluster.queue("in-out").requeue("spread")
            cluster.run_until_idle(30)
        while way == "receive" and len(taken) < 4:
            with cluster.receive("in-out") as batch:
                taken += batch
            assert batch
        taken += cluster.drain("in-out" if way == "drain" else "out")
        assert sorted(one.text() for one in taken) == ["0 0", "0 1", "1 0", "1 1"]


def test_opening_with_a_new_flow_relocates_what_has_not_crossed_yet(state):
    with LocalCluster(crossing("round_robin"), directory=state) as cluster:
        cluster.send_many("in", numbered([1, 0]))
    with pytest.raises(hr.StrandedFlowFilesError):
        LocalCluster(ordering(), directory=state)
    new = hr.Connector(ordering(), evolve_flow=lambda it: it.relocate_flowfiles("in-out", "spread"))
    with LocalCluster(new, directory=state) as cluster:
        cluster.run_until_idle(30)
        assert by_key(cluster.drain("out")) == in_order(2)


@pytest.mark.parametrize(("every_node", "count"), [((), 1), (["make"], 3)])
def test_a_source_runs_once_unless_it_is_asked_for_on_every_node(state, every_node, count):
    inner = hr.Flow()
    inner.input("in")
    inner.add("tag", UpdateAttribute({"tag": "x"}))
    inner.output("out")
    inner.connect("in", "tag", load_balance="round_robin")
    inner.connect("tag", "out", load_balance="single_node")
    flow = hr.Flow()
    flow.add("make", GenerateFlowFile())
    flow.add("group", inner)
    flow.output("out")
    flow.connect("make", "group", load_balance="round_robin")
    flow.connect("group", "out")
    with LocalCluster(flow, directory=state, every_node=every_node) as cluster:
        status = cluster.run_until_idle(30)
        assert status.processors["group/tag"].state == "stopped"
        assert [(one.node, one.attributes["tag"]) for one in cluster.drain("out")] == [
            ("node-0", "x")
        ] * count


def test_a_connection_to_and_from_a_named_port_of_a_nested_flow_is_balanced(state):
    flow = hr.Flow()
    flow.input("in")
    flow.add("group", crossing(None))
    flow.output("out")
    flow.connect("in", "group/in", load_balance="round_robin")
    flow.connect("group/out", "out", load_balance=hr.partition_by("key"))
    with LocalCluster(flow, 2, directory=state) as cluster:
        cluster.send_many("in", numbered([0]))
        cluster.run_until_idle(30)
    with LocalCluster(flow, directory=state) as cluster:
        cluster.add_node()
        out = cluster.drain("out")
        assert by_key(out) == in_order(1) and len({one.node for one in out}) > 1


def test_a_node_that_is_down_is_reported_and_waited_for(state):
    with LocalCluster(
        crossing("round_robin"), 2, directory=state, start=True, restart_timeout=0.2
    ) as cluster:
        cluster.handles["node-1"].is_down = True
        cluster.send_many("in", numbered([0]))
        assert "node-1: it does not answer" in cluster.status().problems[0]
        with pytest.raises(hr.NodeUnavailableError, match="node-1"):
            cluster.update(ordering())
        cluster.handles["node-1"].is_down = False
        wait_until(lambda: cluster.status("node-1").queues["in-out"].count == 6)


def test_a_dead_node_does_not_hold_up_receiving_from_the_others(state):
    def receive():
        with cluster.receive("out") as batch:
            return [one.node for one in batch]

    with LocalCluster(crossing("round_robin"), directory=state, restart_timeout=2) as cluster:
        cluster.send_many("in", numbered([0]))
        cluster.run_until_idle(30)
        with pytest.raises(hr.NodeUnavailableError, match="again"), cluster.receive("out") as batch:
            dead = cluster.handles[batch[0].node]
            dead.is_down = True
            dead.kill()
        live = [node for node in cluster.nodes if node != dead.name]
        assert sorted(receive() + receive()) == sorted(live * 4)
        # It may hold more, so the port does not pass for empty.
        with pytest.raises(hr.NodeUnavailableError, match=dead.name):
            receive()
        dead.is_down = False
        assert (receive(), receive()) == ([dead.name] * 4, [])


def test_a_batch_that_is_granted_after_its_node_was_given_up_goes_back(state):
    asked, may_arrive = threading.Event(), threading.Event()

    def die_as_it_is_asked(handle, method, part):
        if (handle.name, method, part) == ("node-0", "lease", "request") and not asked.is_set():
            asked.set()
            handle.is_down = True
            handle.kill()
            return may_arrive.wait(60)

    with LocalCluster(crossing("round_robin"), 2, directory=state) as cluster:
        cluster.send_many("in", numbered([0]))
        cluster.run_until_idle(30)
        cluster.is_lost = die_as_it_is_asked
        with cluster.receive("out") as batch:
            assert asked.is_set() and {one.node for one in batch} == {"node-1"}
        late = []
        cluster.is_lost = lambda handle, method, part: late.append((method, part))
        cluster.handles["node-0"].is_down = False
        may_arrive.set()
        wait_until(lambda: ("release", "answer") in late)
        assert ("lease", "answer") in late and len(cluster.drain("out")) == 6


def test_errors_use_the_names_of_the_users_flow(state):
    with LocalCluster(crossing("round_robin", max_count=1), 1, directory=state) as cluster:
        cluster.send_many("in", numbered([0]))
        for call, choices in [
            (lambda: cluster.send("no", b""), '"in"'),
            (lambda: cluster.drain("no"), '"out", "in-out:courier.failure", "out.rejected"'),
            (lambda: cluster.state("no"), "none"),
        ]:
            with pytest.raises(hr.NotFoundError, match=f"There are: {choices}$"):
                call()
    with pytest.raises(hr.StrandedFlowFilesError, match='no "in-out", which still holds 12') as refusal:
        LocalCluster(ordering(), directory=state)
    assert refusal.value.counts == {"in-out": 12} and "outbox" not in str(refusal.value)
    with (
        LocalCluster(crossing("round_robin", max_count=1), directory=state, start=True) as cluster,
        pytest.raises(TimeoutError, match='"in-out" is full'),
    ):
        for _ in range(200):
            cluster.send("in", b"", timeout=0.1)


def test_a_retiring_node_leaves_its_kafka_offsets_to_the_others(state):
    flow = hr.Flow()
    flow.add("kafka", Kafka3ConnectionService("127.0.0.1:1"))
    flow.add("read", ConsumeKafka("t", kafka_connection_service="kafka", group_id="g"))
    with LocalCluster(flow, directory=state) as cluster:
        cluster.handles["node-0"].call("take_state", "read", {"g/t/0": "10", "g/t/1": "9"})
        cluster.handles["node-2"].call("take_state", "read", {"g/t/0": "9", "g/t/1": "10"})
        cluster.retire_node("node-2")
        assert cluster.state("read") == {
            "node-0": {"g/t/0": "10", "g/t/1": "10"},
            "node-1": {"g/t/0": "9", "g/t/1": "10"},
        }


def test_a_waiting_receive_gets_data_and_lets_the_cluster_change(state):
    with LocalCluster(crossing("round_robin"), 2, directory=state, start=True) as cluster:
        sender = threading.Thread(target=lambda: (cluster.add_node(), cluster.send("in", "late")))
        sender.start()
        with cluster.receive("out", timeout=60) as batch:
            assert [one.text() for one in batch] == ["late"]
            with pytest.raises(hr.UsageError, match="inside a receive"):
                cluster.stop()
        sender.join()


def test_a_missing_disk_or_record_is_never_taken_for_an_empty_one(state):
    with LocalCluster(ordering(), 2, directory=state), pytest.raises(hr.StoreLockedError):
        LocalCluster(ordering(), directory=state)
    shutil.rmtree(state / "node-1")
    with pytest.raises(hr.StoreError, match="store of node-1 is missing"):
        LocalCluster(ordering(), directory=state)
    (state / "cluster.json").write_text("[")
    with pytest.raises(hr.CorruptStoreError):
        LocalCluster(ordering(), directory=state)
    (state / "cluster.json").unlink()
    with pytest.raises(hr.StoreError, match="does not know of"):
        LocalCluster(ordering(), directory=state)


def test_an_engines_directory_is_not_taken_for_an_empty_cluster(state):
    with hr.Engine(state, ordering()) as engine:
        engine.send_many("in", numbered([0]))
    with pytest.raises(hr.StoreError, match="single engine's"):
        LocalCluster(ordering(), directory=state)


def test_mistakes_are_named(state):
    looping = through(UpdateAttribute({"a": "b"}))
    looping.connect("work", "work", load_balance="round_robin")
    lock = threading.Lock()
    for flow, words in [
        (looping, "inside a loop"),
        (through(hr.Transform(lambda ff: lock)), "cannot be sent"),
    ]:
        with pytest.raises(hr.InvalidFlowError, match=words):
            LocalCluster(flow, directory=state)
    for nodes in (0, True, "three", [], [1]):
        with pytest.raises(ValueError, match="nodes is a number"):
            LocalCluster(ordering(), nodes, directory=state)
    with pytest.raises(hr.NotFoundError, match="'oder'"):
        LocalCluster(ordering(), directory=state, keyed_state=["oder"])
    with pytest.raises(hr.InvalidFlowError, match="name of an attribute"):
        hr.partition_by("${key}")
    with LocalCluster(ordering(), 1, directory=state) as cluster:
        for call in (
            lambda: cluster.send("no", b""),
            lambda: cluster.start("no"),
            lambda: cluster.drain("no"),
        ):
            with pytest.raises(hr.NotFoundError, match="no"):
                call()
        with pytest.raises(TypeError, match="not int"):
            cluster.send("in", 5)
    with pytest.raises(hr.UsageError, match="closed"):
        cluster.status()


def test_an_empty_ray_address_starts_a_private_ray(monkeypatch):
    starts = []
    ray = SimpleNamespace(is_initialized=lambda: False, init=lambda *where, **_: starts.append(where))
    monkeypatch.setattr("headrace.cluster._ray.need", lambda *_: ray)
    monkeypatch.setenv("RAY_ADDRESS", "")
    RayRuntime()
    assert starts == [("local",)]


def test_rest_gives_every_nodes_ports_and_cannot_start_the_coordinator(state):
    flow = hr.Flow()
    flow.add("http", ListenHTTP(listening_port=0))
    with LocalCluster(flow, 2, directory=state, start=True) as cluster:
        api = Client(cluster.serve())
        ports = api("GET /flow/listen-ports").json()["listenPorts"]
        assert [(one["node"], one["portNumber"]) for one in ports] == [
            (one.node, one.port) for one in cluster.listen_ports()
        ]
        assert len({one["portNumber"] for one in ports}) == 2
        assert api("GET /flow/history").status == 200
        assert api("GET /flow/status").status == 501
        assert api("PUT /flow/process-groups/root", body={"state": "RUNNING"}).status == 501


def test_only_the_coordinator_saves_the_flow_and_the_history_in_postgresql(state):
    with running_postgres() as server:
        providers = {
            "flow_persistence": PostgresFlowProvider(server.url),
            "audit": PostgresAuditService(server.url),
        }
        with LocalCluster(crossing("round_robin"), directory=state, user="ana", **providers) as cluster:
            cluster.update(ordering())
            assert [one.operation for one in cluster.history("order")] == ["Add"]
        flows = PostgresFlowProvider(server.url)
        assert len(flows.list_archives()) == 2
        assert [one["name"] for one in flows.load_flow()["rootGroup"]["processors"]] == ["order"]
        assert {one.user for one in PostgresAuditService(server.url).get_actions(hr.HistoryQuery())} == {
            "ana"
        }


class Slow(hr.Processor):
    began, may_end = threading.Event(), threading.Event()

    def on_trigger(self, session):
        for one in session.get():
            self.began.set()
            self.may_end.wait(60)
            session.transfer(one)


@pytest.mark.parametrize("call", ["run_until_idle", "stop", "update"])
def test_a_busy_processor_does_not_outlast_a_timeout(state, call):
    Slow.began.clear(), Slow.may_end.clear()
    with LocalCluster(through(Slow()), 2, directory=state, start=True) as cluster:
        cluster.send("in", "x")
        assert Slow.began.wait(30)
        with pytest.raises(hr.EngineTimeoutError):
            getattr(cluster, call)(*[through(Slow())] * (call == "update"), timeout=0.1)
        Slow.may_end.set()
        cluster.run_until_idle(30)
        assert [one.text() for one in cluster.drain("out")] == ["x"]


def test_what_waits_to_cross_expires(state):
    with LocalCluster(crossing("round_robin", expiration="50 ms"), 2, directory=state) as cluster:
        cluster.send("in", "old")
        time.sleep(0.1)
        cluster.run_until_idle(30)
        assert len(cluster.drain("out")) == 0


def test_a_processor_that_is_stopped_on_one_node_is_a_problem(state):
    with LocalCluster(ordering(), 2, directory=state, start=True) as cluster:
        cluster.handles["node-1"].call("ask", "stop", ["order"], {})
        assert cluster.status().problems == ['node-1: "order" is stopped, and runs on other nodes']


def test_an_engine_refuses_a_clusters_directory(state):
    LocalCluster(ordering(), 1, directory=state).close()
    with pytest.raises(hr.StoreError, match="a cluster's"):
        hr.Engine(state, ordering())
