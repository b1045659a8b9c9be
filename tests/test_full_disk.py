"""A real file system that runs out of room, and a limit on the size of files."""

import os
import resource
import subprocess

import headrace as hr
import pytest
from harness import drained, line, raising, run, wait_until
from headrace.processors import GetFile, PutFile


@pytest.fixture
def on_small_disk(tmp_path):
    """Runs a function of a directory, in a process to which that directory is a disk of 16 MB."""
    prefix = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=16m small "$0" && exec "$@"', tmp_path]
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True)
    except OSError, subprocess.CalledProcessError:
        pytest.skip("this system does not allow mounting a tmpfs in a private namespace")
    return lambda function, *arguments: run(function, tmp_path, *arguments, prefix=prefix)


def fill_reopen_and_drain(disk, size):
    def item(number):
        return b"%08d" % number * (size // 8)

    for _ in range(2):
        sent, per_send = 0, max(1, 50_000 // size)
        with hr.Engine(f"{disk}/state", line()) as engine:
            with raising(hr.DiskFullError):
                while True:
                    sent += engine.send_many("in", map(item, range(sent, sent + per_send)))
            assert sent * size > 6_000_000, f"only {sent} fitted"
            assert len(engine.queue("out")) == sent
        with hr.Engine(f"{disk}/state", line()) as engine:
            for first in range(0, sent, per_send):
                with engine.receive("out", limit=per_send) as batch:
                    assert [one.read() for one in batch] == list(map(item, range(first, first + per_send)))
            assert len(engine.queue("out")) == 0


@pytest.mark.parametrize("size", [1000, 20_000, 1_200_000])
def test_sends_are_refused_on_a_full_disk_which_still_opens_drains_and_fills_again(on_small_disk, size):
    on_small_disk(fill_reopen_and_drain, size)


def send_too_much(disk):
    with hr.Engine(f"{disk}/state", line()) as engine:
        engine.send("in", b"before")
        for items in (
            [b"x" * 20_000_000],
            [b"x" * 15_500_000],
            [b"x" * 1000] * 30_000,
            [b"x" * 50_000] * 400,
        ):
            with raising(hr.DiskFullError):
                engine.send_many("in", items)
            engine.send("in", b"y" * 1_500_000)
        assert drained(engine) == [b"before"] + [b"y" * 1_500_000] * 4


def test_a_send_larger_than_the_disk_fails_whole_and_gives_its_space_back(on_small_disk):
    on_small_disk(send_too_much)


def share_the_disk(disk):
    def fill():
        with raising(OSError), open(f"{disk}/other", "ab", buffering=0) as other:
            while True:
                other.write(bytes(4096))

    flow, items = line(hr.Transform(lambda one: one.read().upper())), [b"item %d" % n for n in range(3000)]
    with hr.Engine(f"{disk}/state", flow) as engine:
        engine.send_many("in", items)
    fill()
    with hr.Engine(f"{disk}/state", flow) as engine:
        assert "the disk is full" in engine.status().problems[0]
        with engine.receive("out") as batch:
            assert not batch
        engine.start()
        with raising(hr.DiskFullError):
            engine.send("in", b"refused")
        fill()
        os.unlink(f"{disk}/other")
        engine.send("in", b"last")
        wait_until(lambda: len(engine.queue("out")) == 3001)
        assert drained(engine) == [item.upper() for item in [*items, b"last"]]
        # The history catches up at its next try.
        wait_until(lambda: engine.status().healthy)


def test_work_resumes_by_itself_once_another_program_gives_the_disk_back(on_small_disk):
    on_small_disk(share_the_disk)


def drain_without_a_free_byte(disk):
    items = [b"%d" % n * 3000 for n in range(10, 310)]
    with hr.Engine(f"{disk}/state", line()) as engine:
        engine.send_many("in", items)
    with raising(OSError), open(f"{disk}/other", "ab", buffering=0) as other:
        while True:
            other.write(bytes(4096))
    with hr.Engine(f"{disk}/state", line()) as engine:
        assert drained(engine) == items
    with hr.Engine(f"{disk}/state", line()) as engine:
        assert drained(engine) == []


def test_history_makes_way_so_that_a_disk_without_a_free_byte_can_drain(on_small_disk):
    on_small_disk(drain_without_a_free_byte)


def pass_files_through(disk, folder):
    flow = hr.Flow()
    flow.add("read", GetFile(f"{folder}/in", keep_source_file=False, minimum_file_age=0))
    flow.add("write", PutFile(f"{folder}/out"))
    flow.connect("read", "write")
    with hr.Engine(f"{disk}/state", flow) as engine:
        engine.start("read")
        wait_until(lambda: "disk is full" in str(engine.status().problems))
        assert len(os.listdir(f"{folder}/in")) + len(engine.queue("read-write")) >= 40
        engine.run_until_idle()


def test_a_source_pauses_on_a_full_disk_and_more_than_the_disk_holds_passes_through(
    on_small_disk, tmp_path_factory
):
    folder = tmp_path_factory.mktemp("files")
    (folder / "in").mkdir()
    files = {str(number): bytes([number]) * 600_000 for number in range(40)}
    for name, content in files.items():
        (folder / "in" / name).write_bytes(content)
    on_small_disk(pass_files_through, folder)
    assert {path.name: path.read_bytes() for path in (folder / "out").iterdir()} == files


def meet_a_file_size_limit(state, size):
    unlimited, sent = resource.getrlimit(resource.RLIMIT_FSIZE), 0
    with hr.Engine(state, line()) as engine:
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, unlimited[1]))
        with raising(hr.DiskFullError):
            while True:
                sent += engine.send_many("in", [b"x" * size] * 10)
        assert len(engine.queue("out")) == sent
        resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        sent += engine.send_many("in", [b"x" * size] * 10)
    with hr.Engine(state, line()) as engine:
        assert drained(engine) == [b"x" * size] * sent


@pytest.mark.parametrize("size", [2000, 9000, 1_100_000])
def test_a_limit_on_file_size_fails_a_send_whole_and_lifting_it_is_enough(state, size):
    run(meet_a_file_size_limit, state, size)
