"""Putting, listing and fetching objects on MinIO, beside obstore with as many requests at a time. It needs `minio`.

Small objects have 1 KB. A row that ends in "MB" counts the bytes of one large object. The peer works from memory
to memory. The outcome is a digest of the keys that were listed and the contents that came back.
"""

import hashlib
import json
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from random import Random
from typing import Any

from benchmarks import servers
from benchmarks.job import Job
from benchmarks.trial import Trial

BUCKET = "flows"
REQUESTS_AT_ONCE = 8


def _loads(count: int) -> dict[str, tuple[dict[str, bytes], int]]:
    """By size: the objects, and what their rate counts."""
    random = Random(1)
    large = random.randbytes(64_000 * count)
    return {
        "small": ({f"{number:08}": random.randbytes(1000) for number in range(count)}, count),
        "MB": ({"large": large}, len(large)),
    }


def _digest(objects: Iterable[tuple[str, Any]]) -> str:
    digest = hashlib.sha256()
    for key, content in objects:
        digest.update(key.rpartition("/")[2].encode())
        digest.update(content)
    return digest.hexdigest()[:16]


def prepare(data: Path, count: int) -> list[str]:
    (data / "settings").write_text(json.dumps(servers.minio()))
    return [_digest(objects.items()) for objects, _ in _loads(count).values()]


def headrace(trial: Trial) -> list[str]:
    import headrace as hr
    import obstore  # noqa: F401
    from headrace.processors import FetchS3Object, ListS3, PutS3Object
    from headrace.services import AWSCredentialsProviderControllerService

    keys, digests = json.loads((trial.data / "settings").read_text()), []
    reach = {"aws_credentials_provider_service": "keys", "endpoint_override_url": keys.pop("endpoint")}
    for size, (objects, items) in _loads(trial.count).items():
        flow, folder = hr.Flow(), uuid.uuid4().hex
        flow.add("keys", AWSCredentialsProviderControllerService(**keys))
        flow.add("put", PutS3Object(BUCKET, **reach))
        flow.add("list", ListS3(BUCKET, prefix=f"{folder}/", **reach))
        flow.add("fetch", FetchS3Object(**reach))
        flow.input("in")
        flow.output("out")
        for source, destination in [("in", "put"), ("list", "fetch"), ("fetch", "out")]:
            flow.connect(source, destination, max_count=0)
        with hr.Engine(trial.work / size, flow, quiet=True) as engine:
            engine.send_many("in", ((one, {"filename": f"{folder}/{key}"}) for key, one in objects.items()))
            for step in ("put", "list", "fetch"):
                with _timed(trial, step, size, items):
                    engine.run_until_idle(only=step)
            digests.append(_digest((one.attributes["s3.key"], one.read()) for one in engine.drain("out")))
    return digests


def plain(trial: Trial) -> list[str]:
    from obstore.store import S3Store

    settings, digests = json.loads((trial.data / "settings").read_text()), []
    store = S3Store(BUCKET, **settings, client_options={"allow_http": True})
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        for size, (objects, items) in _loads(trial.count).items():
            folder = uuid.uuid4().hex
            with _timed(trial, "put", size, items):
                list(pool.map(store.put, [f"{folder}/{key}" for key in objects], objects.values()))
            with _timed(trial, "list", size, items):
                keys = [one["path"] for one in store.list(folder).collect()]
            with _timed(trial, "fetch", size, items):
                contents = list(pool.map(lambda key: store.get(key).bytes(), keys))
            digests.append(_digest(zip(keys, contents, strict=True)))
    return digests


def _timed(trial: Trial, step: str, size: str, items: int) -> AbstractContextManager[None]:
    """Listing one object makes no row."""
    return nullcontext() if (step, size) == ("list", "MB") else trial.timed(items, f"{step} {size}")


JOB = Job(
    title="put, list and fetch {count:,} small objects and a large one",
    count=1000,
    prepare=prepare,
    contenders={"headrace": headrace, "obstore": plain},
    targets=[],
)
