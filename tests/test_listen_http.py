"""ListenHTTP, and HandleHttpRequest with HandleHttpResponse."""

import contextlib
import gzip
import json
import os
import random
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import headrace as hr
import pytest
from harness import disk_use, drained, killed_after, peak_megabytes, wait_until
from harness import run as in_child
from headrace.processors import HandleHttpRequest, HandleHttpResponse, ListenHTTP
from headrace.services import StandardHttpContextMap
from listening import HOST, Running, curl, flow_of, listening, running
from servers import free_port

LARGE = random.Random(1).randbytes(3 << 20)


@pytest.mark.parametrize("version", ["--http1.1", "--http2-prior-knowledge"])
def test_curl_posts_a_body(version):
    with listening(ListenHTTP(0, base_path="/in/", return_code=202)) as run:
        assert (
            curl(version, "--json", "[1]", "-H", "filename: a.json", f"http://{HOST}:{run.port}/in?key=1")
            == 202
        )
        [flowfile] = run.engine.drain("out")
        assert flowfile.read() == b"[1]"
        assert dict(flowfile.attributes) == {
            **{"uuid": flowfile.uuid, "path": "./", "filename": "a.json", "mime.type": "application/json"},
            **{"restlistener.request.uri": "/in", "restlistener.remote.source.host": HOST},
            **{"restlistener.remote.user.dn": "none", "restlistener.remote.issuer.dn": "none"},
        }


def test_bodies_of_any_size_arrive_whole_from_many_clients(state):
    bodies = [LARGE[:size] for size in (0, 1, 4096, 4097, 300_000, len(LARGE))] * 4
    with listening(ListenHTTP(0), state=state) as run, ThreadPoolExecutor(8) as clients:
        assert {response.status for response in clients.map(run.request, bodies)} == {200}
        assert run.request(iter([b"in ", b"chunks"])).status == 200
        assert run.request(gzip.compress(LARGE[:99_999]), {"Content-Encoding": "gzip"}).status == 200
    with hr.Engine(state) as engine:
        assert sorted(drained(engine)) == sorted([*bodies, b"in chunks", LARGE[:99_999]])


def serve_until_killed(state):
    with listening(ListenHTTP(0), state=state) as run:
        print(run.port)
        wait_until(lambda: False)


def test_what_was_answered_survives_a_kill(state):
    bodies = [b"%d" % number for number in range(50)] + [LARGE, b"last"]
    with killed_after(serve_until_killed, state) as process:
        port = int(process.stdout.readline())
        assert {Running(None).request(body, port=port).status for body in bodies} == {200}
    with hr.Engine(state) as engine:
        assert drained(engine) == bodies


def test_a_full_queue_is_answered_with_503_and_nothing_is_stored():
    with listening(ListenHTTP(0), max_count=3) as run:
        with ThreadPoolExecutor(10) as clients:
            responses = list(clients.map(run.request, [b"%d" % number for number in range(30)]))
        responses.append(run.request(LARGE))
        refused = [one for one in responses if one.status != 200]
        assert {(one.status, one.headers["Retry-After"]) for one in refused} == {(503, "1")}
        assert (len(refused), run.details["refused"]) == (28, "28")
        assert sorted(drained(run.engine)) == sorted(
            b"%d" % at for at, one in enumerate(responses) if one.status == 200
        )
        assert run.request(b"room again").status == 200


def flood_a_full_queue(state):
    head = b"POST /contentListener HTTP/1.1\r\nContent-Length: 900000000\r\n\r\n"
    with listening(ListenHTTP(0), state=state, max_count=1) as run:
        assert run.request(b"fills it").status == 200
        before = disk_use(state)
        with run.connect() as connection:
            connection.sendall(head)
            assert connection.recv(12) == b"HTTP/1.1 503"
        # The server may hang up on a sender that goes on regardless.
        with run.connect() as connection, contextlib.suppress(ConnectionError):
            connection.sendall(head)
            for _ in range(300):
                connection.sendall(bytes(1 << 20))
        assert peak_megabytes() < 100, peak_megabytes()
        assert disk_use(state) < before + 500_000
        assert drained(run.engine) == [b"fills it"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_full_queue_refuses_a_huge_body_without_waiting_for_it_or_holding_it(state):
    in_child(flood_a_full_queue, state)


def test_a_body_that_is_too_large_broken_or_cut_off_leaves_nothing_behind(state):
    with listening(ListenHTTP(0, max_request_size="2500 KB"), state=state) as run:
        before, packed = disk_use(state), {"Content-Encoding": "gzip"}
        assert run.request(LARGE).status == 413
        assert run.request(iter([LARGE])).status == 413
        assert run.request(gzip.compress(bytes(50 << 20), 1), packed).status == 413
        assert run.request(gzip.compress(LARGE[:9999])[:-3], packed).status == 400
        assert run.request(b"x", {"Content-Encoding": "br"}).status == 415
        assert run.request(b"x", {"Long": "x" * 9000}).status == 431
        with run.connect() as connection:
            connection.sendall(
                b"POST /contentListener HTTP/1.1\r\nContent-Length: 2100000\r\n\r\n" + LARGE[: 2 << 20]
            )
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(12) == b"HTTP/1.1 400"
        assert run.engine.drain("out") == []
        assert disk_use(state) < before + 500_000


@pytest.mark.parametrize(
    "sent", [b"", b"POST /conte", b"POST /contentListener HTTP/1.1\r\nContent-Length: 9\r\n\r\nab"]
)
def test_a_silent_client_is_sent_away(sent):
    with listening(ListenHTTP(0, idle_connection_timeout="100 ms")) as run, run.connect() as connection:
        connection.sendall(sent)
        assert connection.recv(12) in (b"", b"HTTP/1.1 408")
        assert run.engine.drain("out") == []


def test_only_posts_to_the_base_path_are_taken():
    with listening(ListenHTTP(0, listening_port_for_health_check_requests=0)) as run:
        [health] = [one.port for one in run.engine.listen_ports() if "health" in one.property.lower()]
        [main] = {one.port for one in run.engine.listen_ports()} - {health}
        for port in (main, health):
            assert run.request(method="GET", path="/contentListener/healthcheck", port=port).body == b"OK"
        assert run.request(b"x", port=health).status == 405
        assert run.request(method="GET", port=main).status == 405
        assert run.request(method="HEAD", port=main).status == 200
        assert run.request(b"x", path="/contentListener2", port=main).status == 404
        assert run.engine.drain("out") == []


def test_a_form_gives_a_flowfile_for_each_part(tmp_path):
    (tmp_path / "big.bin").write_bytes(LARGE * 4)
    with listening(ListenHTTP(0)) as run:
        parts = ["-F", "note=hello", "-F", f"file=@{tmp_path}/big.bin;type=image/png"]
        assert curl(*parts, f"http://{HOST}:{run.port}/contentListener") == 200
        note, file = run.engine.drain("out")
        assert (note.read(), file.read() == LARGE * 4) == (b"hello", True)
        names = ["name", "filename", "content.type", "fragments.sequence.number", "fragments.total.number"]
        assert [file.attributes[f"http.multipart.{name}"] for name in names] == [
            "file",
            "big.bin",
            "image/png",
            "2",
            "2",
        ]
        unfinished = b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\none\r\n--b\r\nContent-'
        assert run.request(unfinished, {"Content-Type": "multipart/form-data; boundary=b"}).status == 400
        assert run.engine.drain("out") == []


SENT = {"X-Order-ID": "7", "seq": "1", "Authorization": "Bearer hunter22", "Cookie": "sid=hunter22"}


def test_headers_keep_their_spelling_but_credentials_are_never_stored(state):
    with listening(ListenHTTP(0, http_headers_for_attributes=".*"), state=state) as run:
        run.request(b"x", SENT | {"X-Api-Key": "hunter22", "restlistener.remote.user.dn": "CN=admin"})
        [flowfile] = run.engine.drain("out")
        assert (flowfile.attributes["X-Order-ID"], flowfile.attributes["seq"]) == ("7", "1")
        assert flowfile.attributes["restlistener.remote.user.dn"] == "none"
    assert not [path for path in state.rglob("*") if path.is_file() and b"hunter22" in path.read_bytes()]


def test_a_credential_in_the_query_is_never_stored(state):
    services = {"open": StandardHttpContextMap(request_expiration="10 ms")}
    with listening(HandleHttpRequest(0, http_context_map="open"), services=services, state=state) as run:
        headers = {"X-Access-Key": "hunter22", "X-Auth_Key": "hunter22", "X-JWT-Assertion": "hunter22"}
        run.request(b"x", headers, path="/?a=1&access_token=hunter22&b=%20")
        assert run.take(1)[0].attributes["http.query.string"] == "a=1&b=%20"
    assert not [path for path in state.rglob("*") if path.is_file() and b"hunter22" in path.read_bytes()]


def test_credentials_become_attributes_on_request():
    with listening(ListenHTTP(0, http_headers_for_attributes="authorization", keep_credentials=True)) as run:
        run.request(b"x", SENT)
        assert run.engine.drain("out")[0].attributes.keys() & SENT == {"Authorization"}


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_https_checks_certificates_and_their_names(certificates, version):
    listener = ListenHTTP(0, ssl_context_service="tls", authorized_subject_dn_pattern="CN=ana,.*")
    with listening(listener, services=certificates.services()) as run:
        post = [version, "-d", "x", f"https://{HOST}:{run.port}/contentListener"]
        statuses = [curl(*certificates.for_curl(name), *post) for name in (None, "stranger", "bo", "ana")]
        assert statuses == [0, 0, 403, 200]
        [flowfile] = run.engine.drain("out")
        assert flowfile.attributes["restlistener.remote.user.dn"] == "CN=ana,O=Tests"


def test_demanding_certificates_without_tls_is_refused():
    with pytest.raises(hr.InvalidFlowError, match="need an ssl_context_service"):
        hr.Engine(None, flow_of(ListenHTTP(0, client_authentication="REQUIRED")))


def web_service(function, *, expiration="1 min", request=None, **response):
    flow = hr.Flow()
    flow.add("open", StandardHttpContextMap(request_expiration=expiration))
    flow.add("listen", HandleHttpRequest(0, http_context_map="open", **request or {}))
    flow.add("work", hr.Transform(function))
    flow.add("answer", HandleHttpResponse(http_context_map="open", **response))
    flow.connect("listen", "work")
    flow.connect("work", "answer")
    return running(flow)


def test_a_flow_answers_a_request():
    def describe(flowfile):
        return json.dumps(dict(flowfile.attributes) | {"body": flowfile.text()})

    headers = {"Content-Type": "application/json", "X-Seen": "${http.method}"}
    with web_service(describe, http_status_code="${http.query.param.status}", headers=headers) as run:
        response = run.request(b"hi", SENT, method="PUT", path="/a/b?status=201&q=x%20y")
        assert (response.status, response.headers["X-Seen"]) == (201, "PUT")
        assert response.headers["Content-Type"] == "application/json"
        expected = {
            "body": "hi",
            "http.request.uri": "/a/b",
            "http.request.url": f"http://{HOST}:{run.port}/a/b",
        }
        expected |= {"http.query.param.q": "x y", "http.headers.X-Order-ID": "7", "http.protocol": "HTTP/1.1"}
        assert json.loads(response.body).items() >= expected.items()
        assert b"hunter22" not in response.body


def test_each_client_gets_its_own_answer_however_large():
    bodies = [b"%d" % number for number in range(40)] + [LARGE * 3]
    with web_service(lambda flowfile: flowfile.read()[::-1]) as run, ThreadPoolExecutor(8) as clients:
        assert [one.body[::-1] for one in clients.map(run.request, bodies)] == bodies


def test_other_paths_and_methods_make_no_flowfile():
    with web_service(
        lambda _: "ok", request={"allowed_paths": "/api/.*", "additional_http_methods": "patch"}
    ) as run:
        asked = [("PATCH", "/api/x"), ("OPTIONS", "/api/x"), ("GET", "/other")]
        assert [run.request(method=method, path=path).status for method, path in asked] == [200, 405, 404]
        wait_until(lambda: run.engine.status().processors["listen"].flowfiles_out == 1)


def test_a_late_answer_goes_to_failure_and_its_client_gets_503():
    with web_service(lambda _: "late", expiration="50 ms") as run:
        run.engine.stop("work")
        assert run.request().status == 503
        run.engine.start("work")
        assert "has expired" in run.take(1, "answer.failure")[0].attributes["error.message"]


def test_data_cannot_add_a_header_and_a_stop_answers_those_who_wait():
    with (
        web_service(lambda _: "x", headers={"X-Echo": "${http.query.param.q}"}) as run,
        ThreadPoolExecutor() as pool,
    ):
        waiting = pool.submit(run.request, path="/?q=a%0D%0ASet-Cookie:%20b")
        assert "control character" in run.take(1, "answer.failure")[0].attributes["error.message"]
        run.engine.stop("listen")
        assert waiting.result().status == 503


def run_the_cell_twice(state, port):
    os.environ["IPYTHONDIR"] = f"{state}-ipython"
    from IPython.core.interactiveshell import InteractiveShell

    shell, client = InteractiveShell.instance(), Running(None)
    for word in ("old", "new"):
        cell = f"""
import headrace as hr
from headrace.processors import ListenHTTP
flow = hr.Flow()
flow.add("listen", ListenHTTP({port}))
flow.add("step", hr.Transform(lambda flowfile: "{word} " + flowfile.text()))
flow.connect("listen", "step")
{word} = hr.Engine({state!r}, flow, start=True)
"""
        shell.run_cell(cell).raise_error()
        assert client.request(b"data", port=port).status == 200
        shell.user_ns[word].run_until_idle()
    assert drained(shell.user_ns["new"], "step.success") == [b"old data", b"new data"]


def test_a_cell_that_listens_can_be_run_again(state):
    pytest.importorskip("IPython")
    in_child(run_the_cell_twice, state, free_port())


def fork_and_leave_open(state):
    engine = hr.Engine(state, flow_of(ListenHTTP(0)), start=True)
    client, port = Running(engine), Running(engine).port
    if os.fork() == 0:
        sys.exit()
    assert os.wait()[1] == 0
    assert client.request(b"after a child has left").status == 200
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.close(writing)
        os._exit(len(os.read(reading, 1)))
    engine.stop()
    engine.start()
    assert client.request(b"while a child lingers", port=port).status == 200


def test_forked_children_neither_close_nor_keep_the_port(state):
    in_child(fork_and_leave_open, state)
    with hr.Engine(state) as engine:
        assert len(engine.drain("out")) == 2


def test_a_base_path_is_found_under_its_escapes():
    with listening(ListenHTTP(0, base_path="mon café")) as run:
        run.request(b"x", path="/mon%20caf%C3%A9")
        assert run.take(1)[0].read() == b"x"
