"""The tests' servers on loopback, for a job's `prepare`. They run until the runner closes `RUNNING`."""

import importlib
import sys
import uuid
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

RUNNING = ExitStack()


class MissingError(Exception):
    """The server is not installed."""


def postgres() -> str:
    """Returns its URL."""
    return str(_hold(_of_tests().running_postgres()).url)


def minio() -> dict[str, str]:
    """Returns its endpoint and keys. It has the bucket `flows`."""
    return dict(_hold(_of_tests().running_minio(_folder())))


def kafka() -> str:
    """Returns its address."""
    servers = _of_tests()
    return str(_hold(servers.running(servers.Kafka(_folder()))).address)


def new_topic(address: str, partitions: int) -> str:
    from confluent_kafka.admin import AdminClient, NewTopic

    admin, topic = AdminClient({"bootstrap.servers": address}), uuid.uuid4().hex
    admin.create_topics([NewTopic(topic, partitions)])[topic].result()
    return topic


def _hold(context: AbstractContextManager[Any]) -> Any:
    import pytest

    try:
        return RUNNING.enter_context(context)
    except pytest.skip.Exception as reason:
        raise MissingError(reason) from None


def _folder() -> Path:
    return Path(_hold(TemporaryDirectory(prefix="headrace-server-")))


def _of_tests() -> Any:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    return importlib.import_module("servers")
