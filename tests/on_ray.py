"""Run by test_cluster_on_ray.py, in a network that holds nothing but loopback."""

import os
import signal
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import headrace as hr
import pytest
import ray
from clusters import by_key, crossing, in_order, numbered, ordering
from harness import wait_until
from headrace.cluster import Cluster
from headrace.cluster._ray import private_surroundings
from headrace.processors import ListenHTTP, ListenSyslog
from ray.cluster_utils import Cluster as Raylets
from rest import Client

DISKS = ["disk-a", "disk-b", "disk-c"]


class Machines:
    def __init__(self):
        self._raylets, self._by_disk = Raylets(), {}
        for disk in DISKS:
            self.start(disk)
        ray.init(self._raylets.address)

    def start(self, disk):
        self._by_disk[disk] = self._raylets.add_node(
            node_ip_address="127.0.0.1",
            num_cpus=0,
            object_store_memory=100 << 20,
            resources={disk: 1},
            include_dashboard=False,
        )

    def kill(self, disk):
        self._raylets.remove_node(self._by_disk[disk], allow_graceful=False)

    def close(self):
        ray.shutdown()
        self._raylets.shutdown()


@pytest.fixture(scope="module")
def machines():
    with private_surroundings():
        machines = Machines()
        yield machines
        machines.close()


def with_listeners(flow):
    flow.add("http", ListenHTTP(listening_port=0))
    flow.add("syslog", ListenSyslog(udp_port=0))
    flow.add("pid", hr.Transform(lambda ff: str(os.getpid())))
    flow.output("pids")
    flow.connect("http", "pid")
    flow.connect("pid", "pids")
    return flow


def process_of(cluster, node, api):
    """Asks the node itself, at the port that REST gives for it."""
    ports = api("GET /flow/listen-ports").json()["listenPorts"]
    assert sorted((one["node"], one["componentName"]) for one in ports) == [
        (name, listener) for name in cluster.nodes for listener in ("http", "syslog")
    ]
    [address] = [
        one["boundAddress"] for one in ports if (one["node"], one["componentName"]) == (node, "http")
    ]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"http://{address}/contentListener", b"who", timeout=30).close()
    with cluster.receive("pids", timeout=30) as [answer]:
        assert answer.node == node
        return int(answer.text())


def test_every_number_arrives_once_and_in_order_through_kills_an_upgrade_and_moves(machines, state):
    first = with_listeners(crossing(hr.partition_by("key")))
    second = hr.Connector(
        with_listeners(ordering()),
        evolve_flow=lambda it: it.relocate_flowfiles("in-out", "spread"),
        version=2,
    )
    with Cluster(first, DISKS[:2], directory=state, start=True) as cluster, ThreadPoolExecutor() as pool:
        api, sent = Client(cluster.serve()), 200

        def stream(is_over):
            """Numbers go out in swapped pairs, until one has followed the action."""
            nonlocal sent
            for is_last in iter(lambda: is_over.wait(0.05), None):
                cluster.send_many("in", numbered([sent + 1, sent]))
                sent += 2
                if is_last:
                    return

        def in_mid_stream(action):
            streaming = pool.submit(stream, is_over := threading.Event())
            try:
                action()
            finally:
                is_over.set()
            streaming.result()

        def replace_machine():
            machines.kill("disk-b")
            # The first ends with the actor. The second must fail too, and not wait for the restart.
            for method in ("outlive", "has_store"):
                with pytest.raises(hr.NodeUnavailableError):
                    cluster._coordinator.member("node-1").handle.call(method)
            assert "node-1: it does not answer" in str(cluster.status().problems)
            machines.start("disk-b")

        # Without EnforceOrder, only the crossing can keep these from being repeated or reordered.
        sender = process_of(cluster, "node-0", api)
        for start in range(0, sent, 10):
            cluster.send_many("in", numbered(range(start, start + 10)))
            if start == 100:
                os.kill(sender, signal.SIGKILL)
        cluster.run_until_idle(60)
        assert by_key(cluster.queue("out").peek(10_000)) == in_order(sent)
        assert process_of(cluster, "node-0", api) != sender

        cluster.update(second)
        in_mid_stream(replace_machine)
        in_mid_stream(lambda: cluster.add_node("disk-c"))
        assert len({process_of(cluster, node, api) for node in cluster.nodes}) == 3
        in_mid_stream(lambda: cluster.retire_node("node-1"))
        status = cluster.run_until_idle(60)
        received = cluster.drain("out")
        assert by_key(received) == in_order(sent) and status.queues["order.skipped"].count == 0
        assert {one.node for one in received} == {"node-0", "node-2"}
        with pytest.raises(hr.NotFoundError, match="nowhere"):
            cluster.send("nowhere", b"")
        wait_until(lambda: cluster.status().healthy)
