"""ListS3, FetchS3Object and PutS3Object, against a real MinIO."""

import hashlib
import random
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import headrace as hr
import pytest
from harness import drained, line, peak_megabytes, run, wait_until
from headrace.processors import FetchS3Object, ListS3, PutS3Object
from headrace.services import AWSCredentialsProviderControllerService
from obstore.store import S3Store
from servers import Minio, running


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running(Minio(tmp_path_factory.mktemp("minio"))) as server:
        yield server


@pytest.fixture
def folder():
    return uuid.uuid4().hex


@pytest.fixture
def store(minio, folder):
    return S3Store("flows", prefix=folder, config=minio.settings, client_options={"allow_http": True})


@pytest.fixture
def flow_of(minio):
    def flow_of(kind, *arguments, secret="testsecret", max_count=None, **properties):
        reach = {
            "aws_credentials_provider_service": "keys",
            "endpoint_override_url": minio.settings["endpoint"],
        }
        processor = kind(*arguments, **reach, **properties)
        if kind is ListS3:
            flow = hr.Flow()
            flow.add("step", processor)
            flow.output("out")
            flow.connect("step", "out", max_count=max_count)
        else:
            flow = line(processor)
        flow.add(
            "keys", AWSCredentialsProviderControllerService(access_key_id="testkey", secret_access_key=secret)
        )
        return flow

    return flow_of


def listed(flow, state=None):
    with hr.Engine(state, flow) as engine:
        engine.run_until_idle(timeout=100)
        return [one.attributes["filename"].partition("/")[2] for one in engine.drain("out")]


def through(flow, *items):
    with hr.Engine(None, flow) as engine:
        engine.send_many("in", items)
        engine.run_until_idle(timeout=100)
        return engine.drain("out"), engine.drain("step.failure")


def test_objects_are_written_listed_over_several_pages_and_fetched(flow_of, folder):
    names = sorted([*(f"{number:04}" for number in range(1010)), "a b/é+%20#?&.txt", "empty"])
    items = [(b"" if name == "empty" else name, {"filename": f"{folder}/{name}"}) for name in names]
    written, failed = through(flow_of(PutS3Object, "flows"), *items)
    assert (len(written), failed) == (len(names), [])
    with hr.Engine(None, flow_of(ListS3, "flows", prefix=f"{folder}/")) as engine:
        engine.run_until_idle(timeout=100)
        listing = engine.drain("out")
    assert [one.attributes["filename"] for one in listing] == [f"{folder}/{name}" for name in names]
    assert [one.attributes["s3.etag"] for one in listing] == [one.attributes["s3.etag"] for one in written]
    fetched, failed = through(
        flow_of(FetchS3Object), *[(b"", dict(one.attributes)) for one in listing[-100:]]
    )
    assert ([one.read() for one in fetched], failed) == ([one.read() for one in written[-100:]], [])
    assert fetched[-2].attributes["filename"] == "é+%20#?&.txt"


def test_each_version_of_an_object_is_listed_once(flow_of, store, folder, state):
    flow = flow_of(ListS3, "flows", prefix=f"{folder}/")
    for name in "bcd":
        store.put(name, b"1")
    assert listed(flow, state) == ["b", "c", "d"]
    assert listed(flow, state) == []
    store.put("a", b"1")
    store.put("c", b"2")
    store.delete("d")
    assert listed(flow, state) == ["a", "c"]
    with hr.Engine(state, flow) as engine:
        assert len(engine.state("step")) == 3


def test_a_listing_keeps_to_back_pressure(flow_of, store, folder):
    for name in "abcde":
        store.put(name, b"1")
    with hr.Engine(None, flow_of(ListS3, "flows", prefix=folder, max_count=2), start=True) as engine:
        names = []
        while len(names) < 5:
            with engine.receive("out", timeout=60) as batch:
                assert 1 <= len(batch) <= 2
                names += [one.attributes["filename"][-1] for one in batch]
    assert names == list("abcde")


@pytest.mark.parametrize(
    "prefix, properties, expected",
    [
        ("log", {}, ["log-1", "log.txt", "logs/a", "logs/b/c"]),
        ("log.txt", {}, ["log.txt"]),
        ("log.t", {}, ["log.txt"]),
        ("logs/", {"delimiter": "/"}, ["logs/a"]),
        ("m", {}, ["m"]),
        ("", {"minimum_object_age": "1 hour"}, []),
    ],
)
def test_a_prefix_is_the_start_of_a_key(flow_of, store, folder, prefix, properties, expected):
    for name in ["lo", "log-1", "log.txt", "logs/a", "logs/b/c", "m"]:
        store.put(name, b"1")
    assert listed(flow_of(ListS3, "flows", prefix=f"{folder}/{prefix}", **properties)) == expected


@pytest.mark.parametrize(("key", "shown"), [("a//b", '"a//b"'), ("a&#10;b", r'"a\nb"')])
def test_a_key_that_cannot_be_listed_is_named_until_it_is_renamed(key, shown):
    class Bucket(BaseHTTPRequestHandler):
        def do_GET(self):
            rest = "<Size>1</Size><LastModified>2020-01-01T00:00:00Z</LastModified>"
            objects = "".join(f"<Contents><Key>{one}</Key>{rest}</Contents>" for one in keys)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"<ListBucketResult>{objects}</ListBucketResult>".encode())

    keys = ["a", key]
    with HTTPServer(("127.0.0.1", 0), Bucket) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        flow = hr.Flow()
        flow.add("keys", AWSCredentialsProviderControllerService(access_key_id="id", secret_access_key="no"))
        flow.add(
            "list", ListS3("flows", aws_credentials_provider_service="keys", endpoint_override_url=address)
        )
        with hr.Engine(None, flow, start=True) as engine:
            message = wait_until(lambda: engine.status().processors["list"].last_error).message
            assert f"stops at the key {shown}" in message and "Rename that object" in message
            keys[1] = "b"
            wait_until(lambda: len(engine.queue("list.success")) == 2)
        server.shutdown()


def test_the_type_and_the_metadata_go_there_and_back(flow_of, folder):
    named = {"filename": f"{folder}/a", "s3.bucket": "flows"}
    through(
        flow_of(PutS3Object, metadata={"owner": "${who}"}),
        (b"{}", named | {"who": "ana", "mime.type": "a/b"}),
    )
    [fetched], _ = through(flow_of(FetchS3Object), (b"", named))
    assert {"owner": "ana", "mime.type": "a/b"}.items() <= fetched.attributes.items()


def test_the_last_flowfile_for_a_key_wins(flow_of, store, folder):
    through(flow_of(PutS3Object, "flows", object_key=f"{folder}/one"), *[b"%d" % n for n in range(40)])
    assert store.get("one").bytes() == b"39"


def test_a_name_from_data_cannot_reach_elsewhere(flow_of, store, folder):
    keys = ["../x", "/x", "a//b", "", "x/", "x\n", "x" * 2000]
    bad = [{"name": key, "to": "flows"} for key in keys]
    bad += [{"name": "x", "to": to} for to in ("flows/other", "", "missing")]
    bad += [{"name": "x", "to": "flows", "mime.type": "a\r\nb: c"}]
    flow = flow_of(PutS3Object, "${to}", object_key=f"{folder}/${{name}}")
    written, failed = through(flow, *[(b"bad", one) for one in bad], (b"good", {"name": "ok", "to": "flows"}))
    assert (len(written), len(failed)) == (1, len(bad))
    assert [one["path"] for one in store.list().collect()] == ["ok"]


def test_a_fixed_bucket_that_cannot_exist_is_refused_at_the_start(flow_of):
    flow = flow_of(PutS3Object, "s3://flows")
    with hr.Engine(None, flow) as engine, pytest.raises(hr.StartError, match="not a valid name"):
        engine.start()


def test_a_missing_object_fails_alone(flow_of, store, folder):
    store.put("there", b"1")
    items = [(b"kept", {"filename": f"{folder}/{name}"}) for name in ("gone", "there")]
    [fetched], [failed] = through(flow_of(FetchS3Object, "flows"), *items)
    assert (fetched.read(), failed.read()) == (b"1", b"kept")
    assert "NoSuchKey" in failed.attributes["error.message"]


@pytest.mark.parametrize(
    "kind, bucket, secret, cause",
    [
        (PutS3Object, "missing", "testsecret", "NoSuchBucket"),
        (FetchS3Object, "flows", "not the secret", "SignatureDoesNotMatch"),
        (FetchS3Object, "missing", "testsecret", "NoSuchBucket"),
        (ListS3, "missing", "testsecret", "NoSuchBucket"),
    ],
)
def test_a_wrong_setting_is_named_and_sets_nothing_aside(flow_of, kind, bucket, secret, cause):
    with hr.Engine(None, flow_of(kind, bucket, secret=secret), start=True) as engine:
        if kind is not ListS3:
            engine.send("in", b"waits")
        assert cause in wait_until(lambda: engine.status().processors["step"].last_error).message
        engine.stop()
        assert kind is ListS3 or len(engine.queue("in-step")) == 1


def copy_a_large_object(state, settings, folder):
    def chunks():
        return (random.Random(number).randbytes(1024) * 1024 for number in range(300))

    reach = {"aws_credentials_provider_service": "keys", "endpoint_override_url": settings.pop("endpoint")}
    flow = hr.Flow()
    flow.input("in")
    flow.add("keys", AWSCredentialsProviderControllerService(**settings))
    flow.add("put", PutS3Object("flows", object_key=f"{folder}/large", **reach))
    flow.add("fetch", FetchS3Object(object_key="${s3.key}", **reach))
    flow.connect("in", "put")
    flow.connect("put", "fetch")
    before, expected = peak_megabytes(), hashlib.sha1()
    with hr.Engine(state, flow) as engine:
        engine.send("in", chunks())
        engine.run_until_idle()
        [fetched] = engine.queue("fetch.success").peek()
        for chunk in chunks():
            expected.update(chunk)
        assert hashlib.file_digest(fetched.open(), "sha1").digest() == expected.digest()
        assert len(engine.provenance(type="FETCH")) == 1
    assert peak_megabytes() - before < 220


def test_a_large_object_is_streamed_both_ways(minio, folder, state):
    run(copy_a_large_object, state, minio.settings, folder)


def test_flowfiles_wait_in_order_while_the_store_is_away(minio, flow_of, store, folder):
    items = [(b"%d" % number, {"filename": f"{folder}/{number:03}"}) for number in range(200)]
    with hr.Engine(None, flow_of(PutS3Object, "flows"), start=True) as engine:
        engine.send_many("in", items[:150])
        wait_until(lambda: len(engine.queue("step-out")) > 0)
        minio.kill()
        try:
            engine.send_many("in", items[150:])
            wait_until(lambda: engine.status().processors["step"].last_error)
        finally:
            minio.start()
        wait_until(lambda: len(engine.queue("step-out")) == 200)
        assert drained(engine) == [content for content, _ in items]
    assert [store.get(f"{number:03}").bytes() for number in range(200)] == [content for content, _ in items]
