"""GetFile and PutFile."""

import os
import subprocess
import sys
import threading
import time

import headrace as hr
import pytest
from flows import PATIENCE, collect, counts, files_in, into, out_of, run, settled_file, texts
from harness import wait_until
from headrace.processors import GetFile, ListFile, PutFile


def read(state, folder, **settings):
    with hr.Engine(state, out_of(GetFile(folder, **settings))) as engine:
        engine.run_until_idle(PATIENCE)
        return texts(engine.drain("out"))


def write(directory, items, **settings):
    """Gives what failed."""
    return run(into(PutFile(directory, **settings)), items, "step.failure")


def test_files_are_read_oldest_first_with_their_names_and_left_in_place(folder):
    settled_file(folder / "sub/é.txt", "older", 1000)
    settled_file(folder / "a.txt", "", 2000)
    seen = [
        (one.text(), *(one.attributes[name] for name in ("filename", "path", "absolute.path")))
        for one in run(out_of(GetFile(folder)))
    ]
    assert seen == [("older", "é.txt", "sub/", f"{folder}/sub/"), ("", "a.txt", "./", f"{folder}/")]
    assert len(files_in(folder)) == 2


def test_each_version_of_a_file_is_read_once(state, folder):
    settled_file(folder / "a", "one")
    assert read(state, folder) == ["one"]
    assert read(state, folder) == []
    settled_file(folder / "same-time", "two")
    settled_file(folder.parent / "outside", "last year", 1_000_000).rename(folder / "moved")
    assert read(state, folder) == ["last year", "two"]
    settled_file(folder / "a", "uno")
    (folder / "moved").chmod(0o600)
    assert read(state, folder) == ["uno"]


def test_status_says_how_many_files_were_already_read_until_the_state_is_cleared(state, folder):
    settled_file(folder / "a", "one")
    read(state, folder)
    with hr.Engine(state, out_of(GetFile(folder))) as engine:
        assert "already read: 1" in repr(engine.run_until_idle())
        engine.clear_state("source")
        assert counts(engine.run_until_idle()) == {"source-out": 1}


def test_run_waits_for_a_fresh_file_to_settle(state, folder):
    (folder / "a").write_text("fresh")
    assert read(state, folder) == ["fresh"]
    assert time.time() - (folder / "a").stat().st_mtime >= 1


def test_half_written_file_is_not_taken_until_it_stops_changing(folder):
    source = GetFile(folder, minimum_file_age="1 hour", keep_source_file=False)
    with hr.Engine(None, out_of(source), start=True) as engine:
        (folder / "a").write_text("x" * 1_000_000)
        looks = engine.status().processors["source"].triggers
        wait_until(lambda: engine.status().processors["source"].triggers > looks + 1)
        settled_file(folder / "a", "x" * 2_000_000)
        assert collect(engine, 1) == ["x" * 2_000_000]
        wait_until(lambda: files_in(folder) == {})


def test_file_that_grows_after_it_was_seen_to_be_settled_is_neither_clipped_nor_deleted(folder):
    settled_file(folder / "a", "first", 1000)
    settled_file(folder / "b", "x" * 1_000_000, 2000)
    source = GetFile(folder, minimum_file_age="1 hour", keep_source_file=False, batch_size=1)
    with hr.Engine(None, out_of(source, queue={"max_count": 1}), start=True) as engine:
        # Both are listed, and the second waits for room.
        wait_until(lambda: not (folder / "a").exists())
        with (folder / "b").open("a") as file:
            file.write("y" * 1_000_000)
        looks = engine.status().processors["source"].triggers
        assert collect(engine, 1) == ["first"]
        wait_until(lambda: engine.status().processors["source"].triggers > looks + 2)
        assert (counts(engine.status()), os.listdir(folder)) == ({}, ["b"])
        os.utime(folder / "b", (2000, 2000))
        assert collect(engine, 1) == ["x" * 1_000_000 + "y" * 1_000_000]


@pytest.mark.skipif(sys.platform != "linux", reason="only /proc shows who is writing")
def test_file_is_not_consumed_while_its_writer_pauses(state, folder):
    with (folder / "a").open("w") as file:
        print("x" * 1_000_000, end="", file=file, flush=True)
        os.utime(folder / "a", (1000, 1000))
        assert (read(state, folder, keep_source_file=False), os.listdir(folder)) == ([], ["a"])
        file.write("y" * 1_000_000)
    assert read(state, folder, keep_source_file=False) == ["x" * 1_000_000 + "y" * 1_000_000]


@pytest.mark.skipif(sys.platform != "linux", reason="only /proc shows who is writing")
@pytest.mark.parametrize("source", [GetFile, ListFile])
def test_file_that_is_kept_waits_for_another_program_that_pauses(folder, source):
    def taken(*arguments, **settings):
        with hr.Engine(None, out_of(source(*arguments, **settings))) as engine:
            engine.run_until_idle(PATIENCE)
            return len(engine.drain("out")), engine.status().processors["source"].details

    def pause(seconds):
        os.utime(folder / "a", (time.time() - seconds,) * 2)

    with (folder / "a").open("w") as file:
        pause(10)
        assert taken(folder) == (1, {})
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file):
            assert taken(folder) == (0, {"open_for_writing": "1"})
            assert taken(folder / "a") == taken(folder, minimum_file_age=0) == (1, {})
            pause(70)
            assert taken(folder) == (1, {})


def test_files_on_a_share_that_is_not_mounted_are_not_forgotten(state, tmp_path):
    def mount(name):
        (tmp_path / "link").unlink(missing_ok=True)
        (tmp_path / "link").symlink_to(name)
        return read(state, tmp_path / "link")

    (tmp_path / "bare").mkdir()
    time.sleep(0.02)
    settled_file(tmp_path / "share/a", "x")
    assert [mount(name) for name in ("share", "bare", "share")] == [["x"], [], []]


def test_hidden_temporary_and_filtered_names_are_skipped(state, folder):
    for name in ["a.log", "b.txt", ".c.log", "d.log.tmp", "e.log.part", "~$f.log", ".git/g.log", "sub/h.log"]:
        settled_file(folder / name, name)
    os.mkfifo(folder / "pipe.log")
    assert read(None, folder) == ["a.log", "b.txt", "sub/h.log"]
    assert read(None, folder, file_filter=r".*\.log", recurse_subdirectories=False) == ["a.log"]


def test_consumed_file_is_deleted_and_its_name_can_be_used_again(state, folder):
    for _ in range(2):
        settled_file(folder / "a", "same")
        assert read(state, folder, keep_source_file=False) == ["same"]
        assert files_in(folder) == {}


def test_file_that_was_stored_but_not_deleted_is_deleted_unread_unless_it_has_changed(state, folder):
    for name in ("changed", "same"):
        settled_file(folder / name, name)
    # This leaves what a crash between the commit and the deletion does.
    assert read(state, folder) == ["changed", "same"]
    settled_file(folder / "changed", "CHANGED")
    assert (read(state, folder, keep_source_file=False), files_in(folder)) == (["CHANGED"], {})


def test_missing_directory_is_named(state, folder):
    with pytest.raises(hr.StartError, match="files/nope"):
        read(state, folder / "nope")


def test_engine_does_not_read_its_own_directory(folder):
    settled_file(folder / "a", "one")
    assert read(folder / "state", folder, minimum_file_age=0) == ["one"]


def test_large_folder_is_copied_with_few_file_handles(state, folder, tmp_path, few_file_handles):
    for number in range(2500):
        settled_file(folder / str(number), str(number))
    flow = hr.Flow()
    flow.add("read", GetFile(folder))
    flow.add("write", PutFile(tmp_path / "out"))
    flow.connect("read", "write")
    with hr.Engine(state, flow) as engine:
        assert counts(engine.run_until_idle()) == {}
    assert files_in(tmp_path / "out") == files_in(folder)


@pytest.mark.parametrize(
    ("strategy", "kept", "failed"), [(None, "old", ["new"]), ("ignore", "old", []), ("replace", "new", [])]
)
def test_existing_file_is_not_replaced_unless_asked(folder, strategy, kept, failed):
    items = [(content, {"filename": "a"}) for content in ("old", "new")]
    failures = write(folder, items, conflict_resolution_strategy=strategy)
    assert (files_in(folder), texts(failures)) == ({"a": kept}, failed)
    assert all("exists" in one.attributes["error.message"] for one in failures)


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"key": "../../x"}, "lead out of"),
        ({"key": "a/../.."}, "lead out of"),
        ({"key": "/x"}, "lead out of"),
        ({}, "key"),
        ({"key": "a", "filename": "../x"}, "not the name of a file"),
        ({"key": "a", "filename": ""}, "not the name of a file"),
        ({"key": "a\0"}, "NUL"),
        ({"key": "a", "filename": "x" * 300}, "too long"),
    ],
)
def test_name_built_from_bad_data_goes_to_failure_and_writes_nothing(tmp_path, attributes, cause):
    [failed] = write(
        tmp_path / "deep/er/out/${key}", [("bad", attributes), ("good", {"key": "k", "filename": "f"})]
    )
    assert cause in failed.attributes["error.message"]
    assert files_in(tmp_path) == {"deep/er/out/k/f": "good"}


def test_readers_never_see_a_partial_file(state, folder):
    sizes, done = set(), threading.Event()

    def watch():
        while not done.wait(0.001):
            sizes.update(path.stat().st_size for path in folder.glob("[!.]*"))

    with hr.Engine(None, into(PutFile(folder))) as engine:
        engine.send_many("in", [b"x" * 8_000_000] * 3)
        watcher = threading.Thread(target=watch)
        watcher.start()
        engine.run_until_idle()
        wait_until(lambda: sizes)
        done.set()
        watcher.join()
    assert sizes == {8_000_000}


def test_written_file_is_independent_of_copies_that_are_still_queued(state, folder):
    flow = into(PutFile(folder))
    flow.output("out")
    flow.connect("in", "out")
    with hr.Engine(state, flow) as engine:
        engine.send("in", b"x" * 20_000_000, {"filename": "a"})
        engine.run_until_idle()
        (folder / "a").write_text("edited")
        assert engine.drain("out")[0].read() == b"x" * 20_000_000


@pytest.mark.skipif(sys.platform != "linux", reason="only /proc shows who is writing")
def test_file_that_was_read_is_not_deleted_under_its_writer(state, folder):
    settled_file(folder / "a", "one")
    with (folder / "a").open("a"):
        assert read(state, folder) == ["one"]
        assert (read(state, folder, keep_source_file=False), os.listdir(folder)) == ([], ["a"])
    assert (read(state, folder, keep_source_file=False), os.listdir(folder)) == ([], [])
