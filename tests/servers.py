"""Real servers on loopback, each in a scratch directory."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import wait_until


def program(name, *other_places):
    """Finds a program. Without it the test is skipped, or fails if HEADRACE_REQUIRE_SERVERS is set."""
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *other_places]))
    return found or give_up(f"{name} is not installed")


def give_up(reason):
    (pytest.fail if os.environ.get("HEADRACE_REQUIRE_SERVERS") else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    def __init__(self, directory):
        self._pg_ctl = program("pg_ctl", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True))
        self._directory, self._port = directory, free_port()
        self.url = f"postgresql://tester@127.0.0.1:{self._port}/postgres"
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.getuid() == 0 else None
        if self._user:
            shutil.chown(directory, self._user)
        self._control("init", "-o", "-U tester -A trust -E UTF8 --no-locale --no-sync")

    def _control(self, *arguments):
        command = [self._pg_ctl, "-s", "-w", "-D", "data", *arguments]
        subprocess.run(command, cwd=self._directory, user=self._user, check=True)

    def start(self):
        self._control("start", "-l", "log", "-o", f"-p {self._port} -c listen_addresses=127.0.0.1 -k '' -F")

    def stop(self):
        self._control("stop", "-m", "fast")

    def crash(self):
        self._control("stop", "-m", "immediate")


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory() as directory:
        server = Postgres(directory)
        server.start()
        try:
            yield server
        finally:
            server.stop()


class Minio:
    """It has one bucket, `flows`."""

    def __init__(self, directory: Path):
        self._program, self._directory, self._address = (
            program("minio"),
            directory,
            f"127.0.0.1:{free_port()}",
        )
        (directory / "data/flows").mkdir(parents=True)
        self.settings = {
            "endpoint": f"http://{self._address}",
            "access_key_id": "testkey",
            "secret_access_key": "testsecret",
        }

    def start(self):
        environment = {
            "HOME": str(self._directory),
            "MINIO_ROOT_USER": "testkey",
            "MINIO_ROOT_PASSWORD": "testsecret",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_BROWSER": "off",
        }
        command = [
            self._program,
            "server",
            "data",
            "--quiet",
            "--address",
            self._address,
            "--certs-dir",
            "certs",
        ]
        self._process = subprocess.Popen(command, cwd=self._directory, env=environment)
        wait_until(self._is_ready)

    def _is_ready(self):
        assert self._process.poll() is None, "MinIO has ended"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            direct.open(f"http://{self._address}/minio/health/cluster", timeout=5).close()
        except OSError:
            return False
        return True

    def kill(self):
        self._process.kill()
        self._process.wait()


class Kafka:
    """One broker, from the jars that tools/fetch_kafka.sh fetches."""

    def __init__(self, directory: Path):
        jars = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headrace/kafka")
        if not jars.is_dir():
            give_up("Kafka is not installed: run tools/fetch_kafka.sh")
        # Without the optimising compiler it starts in half the time.
        self._java = [
            program("java"),
            "-Xmx512m",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-cp",
            f"{jars}/*",
        ]
        self._directory, self.address = directory, f"127.0.0.1:{free_port()}"
        while (controller := f"127.0.0.1:{free_port()}") == self.address:
            pass
        (directory / "server.properties").write_text(
            f"""
            process.roles=broker,controller
            node.id=1
            listeners=PLAINTEXT://{self.address},CONTROLLER://{controller}
            controller.listener.names=CONTROLLER
            controller.quorum.voters=1@{controller}
            log.dirs=data
            auto.create.topics.enable=false
            offsets.topic.replication.factor=1
            offsets.topic.num.partitions=1
            transaction.state.log.replication.factor=1
            transaction.state.log.min.isr=1
            transaction.state.log.num.partitions=1
            group.initial.rebalance.delay.ms=0
            group.min.session.timeout.ms=1000
            # Else a restart waits about 15 s for its own old registration to lapse.
            broker.session.timeout.ms=4000
            broker.heartbeat.interval.ms=500
            """
        )
        formatting = [
            "kafka.tools.StorageTool",
            "format",
            "-t",
            "headrace-tests-AAAAAAA",
            "-c",
            "server.properties",
        ]
        subprocess.run([*self._java, *formatting], cwd=directory, check=True, capture_output=True)

    def start(self):
        log = self._directory / "log"
        with log.open("w") as output:
            command = [*self._java, "kafka.Kafka", "server.properties"]
            self._process = subprocess.Popen(command, cwd=self._directory, stdout=output, stderr=output)
        deadline = time.monotonic() + 100
        while "Kafka Server started" not in log.read_text():
            assert self._process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.1)

    def kill(self):
        self._process.kill()
        self._process.wait()


@contextmanager
def running(server):
    try:
        server.start()
        yield server
    finally:
        server.kill()


@contextmanager
def running_minio(directory: Path):
    """Yields the settings that reach it."""
    with running(Minio(directory)) as server:
        yield server.settings
