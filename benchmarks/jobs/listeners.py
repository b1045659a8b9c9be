"""Each listener, from the first byte sent until all is queued and synced. `syslog` and `listen_http` time two more.

Messages have 100 bytes. Clients send bytes that were made beforehand, so that they take little of the two cores. A
row that ends in "MB" counts the bytes of one large upload. The outcome is how many items of each row arrived.
"""

import ftplib
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.items import CONTENT
from benchmarks.job import Job
from benchmarks.listening import HOST, wait_until
from benchmarks.trial import Trial

CONNECTIONS = 64
RECORDS_PER_EXPORT = 100
#: Linux's socket option by which one call sends many datagrams, and the most that it takes.
UDP_SEGMENT, BURST = 103, 64
#: So many datagrams fit in the smallest buffer that Linux gives a listener by default.
DATAGRAMS_UNDER_WAY = 384

#: SNMPv2c for `public`, with the uptime, the trap's name and the text "disk full".
TRAP = bytes.fromhex(
    "305d 020101 04067075626c6963 a750 020101 020100 020100 3045"
    "300d 06082b06010201010300 43014d"
    "3019 060a2b060106030101040100 060b2b06010401bf0802030001"
    "3019 060c2b06010401bf080203020100 04096469736b2066756c6c"
)
WEBSOCKET_OPENING = (
    b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
#: Text under a mask of ones.
WEBSOCKET_FRAME = bytes([0x81, 0x80 | len(CONTENT), 1, 1, 1, 1, *(byte ^ 1 for byte in CONTENT)])


@dataclass(frozen=True)
class Run:
    """One row of a trial."""

    trial: Trial
    phase: str
    items: int

    @contextmanager
    def engine(self, listener: Any, relationship: str = "success", **others: Any) -> Iterator[Any]:
        """It is started. What the listener takes ends in the queue `taken`, by way of `respond` if there is one."""
        import headrace as hr

        flow = hr.Flow()
        for name, component in {"listen": listener, **others}.items():
            flow.add(name, component)
        last = "respond" if "respond" in others else "listen"
        if last != "listen":
            flow.connect("listen", last)
        flow.input("barrier")
        flow.output("out")
        flow.connect("barrier", "out")
        flow.connect(last, "out", relationship, id="taken", max_count=0, max_size="1 TB")
        with hr.Engine(self.trial.work / self.phase, flow, start=True, quiet=True) as engine:
            yield engine

    @contextmanager
    def timed(self, engine: Any, flowfiles: int) -> Iterator[tuple[str, int]]:
        """Yields the listener's address."""
        address, taken = (HOST, engine.listen_ports()[0].port), engine.queue("taken")
        with self.trial.timed(self.items, self.phase):
            yield address
            wait_until(lambda: len(taken) >= flowfiles, pause=0.0005)
            # This returns once it is synced, and so is all that came before it.
            engine.send("barrier", b"")


def _bytes_taken(engine: Any) -> int:
    return int(engine.status().queues["taken"].size)


def _send_repeated(connection: socket.socket, message: bytes, count: int) -> None:
    block = memoryview(message * 1000)
    for sent in range(0, count, 1000):
        connection.sendall(block[: (count - sent) * len(message)])


def _send_datagrams(run: Run, engine: Any, datagram: bytes) -> None:
    burst, taken = datagram * BURST, engine.queue("taken")
    with socket.socket(type=socket.SOCK_DGRAM) as sender, run.timed(engine, run.items) as address:
        sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, len(datagram))
        for sent in range(0, run.items, BURST):
            wait_until(lambda sent=sent: sent + BURST - len(taken) <= DATAGRAMS_UNDER_WAY, pause=1e-5)
            sender.sendto(burst[: (run.items - sent) * len(datagram)], address)


def _head(path: str, size: int, media_type: str = "text/plain") -> bytes:
    headers = f"Host: localhost\r\nContent-Type: {media_type}\r\nContent-Length: {size}\r\n"
    return f"POST {path} HTTP/1.1\r\n{headers}\r\n".encode()


def _expect(connection: socket.socket, status: bytes = b"200", body: bytes = b"") -> None:
    answer = b""
    while not answer.endswith(b"\r\n\r\n" + body):
        answer += (more := connection.recv(4096))
        if not more or not answer.startswith(b"HTTP/1.1 " + status):
            raise ValueError(f"the answer was {answer!r}")


def _post(address: tuple[str, int], request: bytes, count: int, answer: bytes = b"") -> None:
    """Each connection has one request open at a time."""
    with ExitStack() as held:
        connections = [held.enter_context(socket.create_connection(address)) for _ in range(CONNECTIONS)]
        for number in range(count + CONNECTIONS):
            connection = connections[number % CONNECTIONS]
            if number >= CONNECTIONS:
                _expect(connection, body=answer)
            if number < count:
                connection.sendall(request)


def tcp(run: Run) -> int:
    from headrace.processors import ListenTCP

    with run.engine(ListenTCP(0)) as engine:
        with run.timed(engine, run.items) as address, socket.create_connection(address) as connection:
            _send_repeated(connection, CONTENT + b"\n", run.items)
        return _bytes_taken(engine) // len(CONTENT)


def udp(run: Run) -> int:
    from headrace.processors import ListenUDP

    with run.engine(ListenUDP(0)) as engine:
        _send_datagrams(run, engine, CONTENT)
        return _bytes_taken(engine) // len(CONTENT)


def snmp(run: Run) -> int:
    from headrace.processors import ListenTrapSNMP

    with run.engine(ListenTrapSNMP(0)) as engine:
        _send_datagrams(run, engine, TRAP)
        taken = engine.queue("taken")
        return len(taken) if "disk full" in taken.peek(1)[0].attributes.values() else 0


def websocket(run: Run) -> int:
    from headrace.processors import ListenWebSocket
    from headrace.services import WebSocketServer

    with run.engine(ListenWebSocket("server"), "text message", server=WebSocketServer(0)) as engine:
        with socket.socket() as connection, run.timed(engine, run.items) as address:
            connection.connect(address)
            connection.sendall(WEBSOCKET_OPENING)
            _expect(connection, b"101")
            _send_repeated(connection, WEBSOCKET_FRAME, run.items)
        return _bytes_taken(engine) // len(CONTENT)


def http_echo(run: Run) -> int:
    from headrace.processors import HandleHttpRequest, HandleHttpResponse
    from headrace.services import StandardHttpContextMap

    others = {"open": StandardHttpContextMap(), "respond": HandleHttpResponse(200, http_context_map="open")}
    with run.engine(HandleHttpRequest(0, http_context_map="open"), **others) as engine:
        with run.timed(engine, run.items) as address:
            _post(address, _head("/", len(CONTENT)) + CONTENT, run.items, CONTENT)
        return _bytes_taken(engine) // len(CONTENT)


def otlp(run: Run) -> int:
    """Its items are requests, in Protocol Buffers over HTTP."""
    from headrace.processors import ListenOTLP
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

    record = {"time_unix_nano": 10**18, "severity_number": 9, "body": {"string_value": CONTENT.decode()}}
    logs = [{"scope_logs": [{"log_records": [record] * RECORDS_PER_EXPORT}]}]
    body = ExportLogsServiceRequest(resource_logs=logs).SerializeToString()
    with run.engine(ListenOTLP(0)) as engine:
        with run.timed(engine, run.items) as address:
            _post(address, _head("/v1/logs", len(body), "application/x-protobuf") + body, run.items)
        taken = engine.queue("taken")
        return len(taken) * taken.peek(1)[0].read().count(CONTENT) // RECORDS_PER_EXPORT


def http_upload(run: Run) -> int:
    from headrace.processors import ListenHTTP

    with run.engine(ListenHTTP(0)) as engine, (run.trial.data / "upload").open("rb") as file:
        with run.timed(engine, 1) as address, socket.create_connection(address) as connection:
            connection.sendall(_head("/contentListener", run.items))
            connection.sendfile(file)
            _expect(connection)
        return _bytes_taken(engine)


def ftp_upload(run: Run) -> int:
    from headrace.processors import ListenFTP

    with run.engine(ListenFTP(0)) as engine, (run.trial.data / "upload").open("rb") as file:
        with run.timed(engine, 1) as address, closing(ftplib.FTP()) as client:
            client.connect(*address)
            client.login()
            client.voidcmd("TYPE I")
            with client.transfercmd("STOR upload") as connection:
                connection.sendfile(file)
            client.voidresp()
        return _bytes_taken(engine)


#: Each row's function, and its items for each one of the job's count.
ROWS: dict[str, tuple[Callable[[Run], int], float]] = {
    "TCP lines": (tcp, 1),
    "UDP": (udp, 0.2),
    "SNMP traps": (snmp, 0.1),
    "WebSocket": (websocket, 0.5),
    "HTTP echo": (http_echo, 0.05),
    f"OTLP, {RECORDS_PER_EXPORT} logs each": (otlp, 0.005),
    "HTTP upload MB": (http_upload, 250),
    "FTP upload MB": (ftp_upload, 250),
}


def _items(count: int) -> dict[str, int]:
    return {phase: max(1, round(count * share)) for phase, (_, share) in ROWS.items()}


def prepare(data: Path, count: int) -> dict[str, int]:
    items = _items(count)
    with (data / "upload").open("wb") as file:
        block = Random(1).randbytes(1 << 20)
        while left := items["HTTP upload MB"] - file.tell():
            file.write(block[:left])
        # Otherwise it would be written back while the first listener runs.
        file.flush()
        os.fsync(file)
    return items


def headrace(trial: Trial) -> dict[str, int]:
    return {phase: ROWS[phase][0](Run(trial, phase, items)) for phase, items in _items(trial.count).items()}


JOB = Job(
    title="{count:,} lines to ListenTCP, and a like load to each other listener",
    count=1_000_000,
    prepare=prepare,
    contenders={"headrace": headrace},
    targets=[],
)
