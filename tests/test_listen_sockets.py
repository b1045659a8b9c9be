"""ListenTCP, ListenUDP and ListenUDPRecord, and what all listeners do on starting and stopping."""

import contextlib
import json
import socket
import struct
import threading
import time

import headrace as hr
import pytest
from harness import wait_until
from headrace.processors import ListenTCP, ListenUDP, ListenUDPRecord
from headrace.services import CSVReader, JsonRecordSetWriter, JsonTreeReader
from listening import HOST, Running, flow_of, listening, running


def test_tcp_messages_keep_their_order_and_the_last_needs_no_delimiter():
    with listening(ListenTCP(0)) as run:
        run.send(b"one\n\n" + b"x" * 60_000 + b"\n\xff\x00\nlast")
        taken = run.take(4)
        assert [one.read() for one in taken] == [b"one", b"x" * 60_000, b"\xff\x00", b"last"]
        assert (taken[0].attributes["tcp.sender"], taken[0].attributes["tcp.port"]) == (HOST, str(run.port))
        [event] = run.engine.provenance(uuid=taken[0].uuid, type="RECEIVE")
        assert event.details == f"tcp://{HOST}:{run.port}"


def test_batches_hold_whole_messages_of_one_sender_and_do_not_wait_to_fill():
    messages = [b"m%d" % number for number in range(25)]
    listener = ListenTCP(0, max_batch_size=10, batching_message_delimiter="||")
    with listening(listener) as run, run.connect() as still_open:
        still_open.sendall(b"||".join([*messages, b""]))
        assert run.contents(3) == [b"||".join(messages[start : start + 10]) for start in (0, 10, 20)]


def test_a_message_that_is_too_long_or_cut_off_is_held_and_the_next_is_read():
    with listening(ListenTCP(0, receive_buffer_size=10)) as run:
        with run.connect() as connection:
            connection.sendall(b"before\n" + b"x" * 300_000 + b"\nafter\nhal")
            assert run.contents(2) == [b"before", b"after"]
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        long, cut = run.take(2, "listen.error")
        assert (long.read(), cut.read()) == (b"x" * 10, b"hal")
        assert "longer than receive_buffer_size" in long.attributes["error.message"]
        assert "ended in the middle" in cut.attributes["error.message"]


def test_tcp_stops_reading_while_the_queue_is_full_and_loses_nothing():
    line = b"x" * 9999 + b"\n"
    with listening(ListenTCP(0, max_size_of_message_queue=10), max_count=50) as run:
        with run.connect() as connection:
            connection.settimeout(0.5)
            sent = 0
            with pytest.raises(TimeoutError):
                while sent < 200e6:
                    sent += connection.send(line[sent % len(line) :])
            wait_until(lambda: len(run.engine.queue("listen-out")) == 50)
        assert b"".join(run.contents(-(-sent // len(line)))) == b"x" * (sent - sent // len(line))


def test_what_was_sent_before_a_stop_is_kept_even_under_back_pressure(state):
    flow = flow_of(ListenTCP(0, max_size_of_message_queue=1), max_count=1)
    with running(flow, state) as run:
        for sender in range(20):
            run.send(b"".join(b"%d %d\n" % (sender, number) for number in range(100)))
    with hr.Engine(state, flow) as engine:
        assert len({flowfile.read() for flowfile in engine.drain("out")}) == 2000


def test_connections_past_the_limit_wait_until_an_idle_one_is_closed():
    listener = ListenTCP(0, max_connections=1, idle_connection_timeout="300 ms")
    with listening(listener) as run, run.connect() as first, run.connect() as second:
        second.sendall(b"second\n")
        assert run.contents(1) == [b"second"]
        first.setblocking(False)
        assert first.recv(1) == b""


def test_an_idle_listener_is_not_triggered():
    with listening(ListenTCP(0)) as run:
        run.send(b"one\n")
        run.take(1)
        time.sleep(0.3)
        assert run.engine.status().processors["listen"].triggers <= 3


def test_a_run_until_idle_does_not_wait_for_a_listener():
    with hr.Engine(None, flow_of(ListenTCP(0))) as engine:
        assert engine.run_until_idle(timeout=60).processors["listen"].state == "stopped"


def test_tls_takes_only_clients_with_a_known_certificate(certificates):
    def send(name):
        client = certificates.client(name)
        with contextlib.suppress(OSError), client.wrap_socket(run.connect(), server_hostname=HOST) as secure:
            secure.sendall(f"from {name}\n".encode())

    with listening(ListenTCP(0, ssl_context_service="tls"), services=certificates.services()) as run:
        send(None)
        send("stranger")
        run.send(b"in the clear\n")
        wait_until(lambda: run.details.get("refused") == "3")
        send("ana")
        [flowfile] = run.take(1)
        assert flowfile.read() == b"from ana"
        assert flowfile.attributes["client.certificate.subject.dn"] == "CN=ana,O=Tests"
        assert flowfile.attributes["client.certificate.issuer.dn"] == "CN=Test Authority"


def test_tls_that_cannot_work_says_why_at_the_start(certificates):
    flow = flow_of(
        ListenTCP(0, ssl_context_service="tls"), services=certificates.services(knows_clients=False)
    )
    with hr.Engine(None, flow) as engine, pytest.raises(hr.HeadraceError, match="no certificate_authorities"):
        engine.start()


def test_a_stop_frees_the_port_and_tcp_and_udp_share_a_number():
    with listening(ListenTCP(0)) as run, run.connect():
        port = run.port
        run.engine.stop()
        with listening(ListenTCP(port)) as again, listening(ListenUDP(port)) as other:
            again.send(b"tcp")
            other.send_datagrams(b"udp")
            assert again.contents(1) + other.contents(1) == [b"tcp", b"udp"]


def test_an_update_to_a_port_that_is_taken_leaves_the_old_flow_running():
    with listening(ListenTCP(0)) as run, socket.create_server((HOST, 0)) as taken:
        port, old_port = taken.getsockname()[1], run.port
        with pytest.raises(hr.HeadraceError, match=f"cannot listen on TCP port {port} of {HOST}"):
            run.engine.update(flow_of(ListenTCP(port)))
        run.send(b"still here\n")
        assert (run.contents(1), run.port) == ([b"still here"], old_port)


def test_a_sender_is_not_disturbed_by_an_update_behind_the_listener():
    def flow(suffix):
        flow = hr.Flow()
        flow.add("listen", ListenTCP(0))
        flow.add(f"step{suffix}", hr.Transform(lambda flowfile: flowfile.read()))
        flow.output("out")
        flow.connect("listen", f"step{suffix}", id="received")
        flow.connect(f"step{suffix}", "out", id="done")
        return flow

    messages = [b"%d" % number for number in range(3000)]
    with hr.Engine(None, flow(0), start=True) as engine:
        run = Running(engine)
        with run.connect() as connection:
            sender = threading.Thread(target=lambda: [connection.sendall(one + b"\n") for one in messages])
            sender.start()
            for suffix in range(1, 4):
                engine.update(flow(suffix))
            sender.join()
        assert run.contents(3000) == messages


def test_each_datagram_is_a_message():
    with listening(ListenUDP(0)) as run:
        run.send_datagrams(b"one\ntwo\n", b"", b"x" * 9000)
        first, second = run.take(2)
        assert (first.read(), second.read()) == (b"one\ntwo\n", b"x" * 9000)
        assert (first.attributes["udp.sender"], first.attributes["udp.port"]) == (f"/{HOST}", str(run.port))
        assert run.details["dropped"] == "0"


def test_datagrams_are_batched_by_sender_and_strangers_are_refused():
    with socket.socket(type=socket.SOCK_DGRAM) as known:
        known.bind((HOST, 0))
        only = {"sending_host": HOST, "sending_host_port": known.getsockname()[1]}
        with listening(ListenUDP(0, max_batch_size=3, **only)) as run:
            run.send_datagrams(b"stranger")
            for number in range(7):
                known.sendto(b"%d" % number, (HOST, run.port))
            batches = []
            wait_until(
                lambda: batches.extend(run.engine.drain("out")) or sum(one.size + 1 for one in batches) >= 14
            )
            assert b"\n".join(one.read() for one in batches) == b"0\n1\n2\n3\n4\n5\n6"
            assert max(one.size for one in batches) <= 5
            assert run.details["refused"] == "1"


@pytest.mark.parametrize("socket_buffer", ["4 MB", "1 KB"])
def test_every_datagram_is_either_kept_or_counted_as_dropped(socket_buffer):
    listener = ListenUDP(0, max_size_of_message_queue=10, max_size_of_socket_buffer=socket_buffer)
    with listening(listener, max_count=10) as run:
        # One burst may be taken in whole, before the flow is seen to be full.
        for sent in range(900, 90_000, 900):  # noqa: B007
            run.send_datagrams(*[b"x" * 100] * 900)
            if int(run.details["dropped"]):
                break
            time.sleep(0.05)
        run.engine.stop()
        dropped = int(run.details["dropped"])
        assert dropped > 0
        assert len(run.engine.drain("out")) + dropped == sent


def records_listener(reader, **settings):
    listener = ListenUDPRecord(0, record_reader="reader", record_writer="writer", **settings)
    return listening(listener, services={"reader": reader, "writer": JsonRecordSetWriter()})


def test_records_of_several_datagrams_are_written_together_with_their_values_unchanged():
    with records_listener(JsonTreeReader(), batch_size=3, poll_timeout="1 min") as run:
        run.send_datagrams(b'{"n":1.10}', b"{broken", b'[{"n":12345678901234567890},{"n":"007"}]')
        [flowfile] = run.take(1)
        assert flowfile.text() == '[{"n":1.10},{"n":12345678901234567890},{"n":"007"}]'
        assert (flowfile.attributes["record.count"], flowfile.attributes["mime.type"]) == (
            "3",
            "application/json",
        )
        assert run.contents(1, "listen.parse.failure") == [b"{broken"]


@pytest.mark.parametrize("batch_size", [1, 3])
def test_a_value_has_the_same_type_whichever_datagrams_share_its_batch(batch_size):
    with records_listener(CSVReader(), batch_size=batch_size, poll_timeout="1 min") as run:
        run.send_datagrams(b"a,b\n12,true\n", b"a,b\n007,maybe\n5,no\n", b'a,b\n3,""\n')
        assert [record for batch in run.contents(3 // batch_size) for record in json.loads(batch)] == [
            {"a": 12, "b": True},
            {"a": "007", "b": "maybe"},
            {"a": "5", "b": "no"},
            {"a": 3, "b": None},
        ]


def test_a_datagram_without_records_is_a_parse_failure():
    with records_listener(CSVReader()) as run:
        run.send_datagrams(b"id,name\n", b"id,name\n007,Bond\n")
        assert json.loads(run.contents(1)[0]) == [{"id": "007", "name": "Bond"}]
        assert "no records" in run.take(1, "listen.parse.failure")[0].attributes["error.message"]
