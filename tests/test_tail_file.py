"""TailFile: no line is skipped, clipped or repeated."""

import os
import random
import shutil

import headrace as hr
import pytest
from flows import out_of
from harness import crash, die, drained, wait_until
from headrace.processors import TailFile


@pytest.fixture
def log(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs" / "app.log"


def tailing(*arguments, **settings):
    return out_of(TailFile(*arguments, **settings))


@pytest.fixture
def read(state):
    """What is new. The engine is opened afresh each time."""

    def read(*arguments, **settings):
        with hr.Engine(state, tailing(*arguments, **settings)) as engine:
            engine.run_until_idle(timeout=60)
            return b"".join(drained(engine)).decode()

    return read


def append(path, text):
    with path.open("a", newline="") as file:
        file.write(text)


def test_an_unfinished_line_is_held_until_it_is_complete(log, read):
    assert read(log) == ""
    append(log, "one\r\ntw")
    assert (read(log), read(log)) == ("one\r\n", "")
    append(log, "o\n")
    assert read(log) == "two\n"


def test_lines_have_nifis_attributes(log):
    append(log, "one\n")
    with hr.Engine(None, tailing(log)) as engine:
        engine.run_until_idle()
        [lines] = engine.drain("out")
    names = ("filename", "mime.type", "tailfile.original.path")
    assert [lines.attributes[name] for name in names] == ["app.0-4.log", "text/plain", str(log)]


def test_a_renamed_log_is_read_to_its_end_before_its_successor(log, read):
    append(log, "1\n")
    assert read(log) == "1\n"
    append(log, "2\n")
    old = log.rename(log.with_name("anything"))
    append(log, "3\n")
    assert read(log) == "2\n3\n"
    append(old, "late\nlast")
    assert read(log) == "late\n"
    assert read(log, post_rollover_tail_period=0) == "last"


@pytest.mark.parametrize("refill", ["x\n", "other\n", "first\n".upper() + "longer than before\n"])
def test_a_truncated_log_is_read_from_its_start(log, read, refill):
    append(log, "first\n")
    assert read(log) == "first\n"
    log.write_text(refill)
    assert read(log) == refill


def test_logs_that_share_a_header_are_told_apart(log, read):
    header = "column," * 2000 + "\n"
    append(log, header + "1\n")
    assert read(log) == header + "1\n"
    log.write_text(header + "2\n3\n")
    assert read(log) == header + "2\n3\n"
    log.unlink()
    append(log, header + "4\n5\n6\n")
    assert read(log) == header + "4\n5\n6\n"


def test_several_rotations_while_stopped_lose_nothing(log, read):
    pattern = {"rolling_filename_pattern": "${filename}.log.*"}
    append(log, "1\n")
    assert read(log, **pattern) == "1\n"
    for number in (2, 3, 4):
        append(log, f"{number}\n")
        os.utime(log, (number, number))
        log.rename(f"{log}.{number}")
    append(log, "5\n")
    append(log.with_name("app.log.0.gz"), "compressed\n")
    assert read(log, **pattern) == "2\n3\n4\n5\n"


@pytest.mark.parametrize("looks_between", [False, True])
def test_rotation_by_copying_and_truncating_repeats_nothing(log, read, looks_between):
    pattern = {"rolling_filename_pattern": "app.log.?"}
    append(log, "1\n")
    text = read(log, **pattern)
    append(log, "2\n")
    shutil.copy(log, f"{log}.1")
    text += read(log, **pattern) if looks_between else ""
    log.write_text("3\n")
    assert text + read(log, **pattern) == "1\n2\n3\n"


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("Beginning of Time", "old\nnow\nnext\n"),
        ("Beginning of File", "now\nnext\n"),
        ("Current Time", "next\n"),
    ],
)
def test_the_initial_position_applies_once(log, read, start, expected):
    settings = {"rolling_filename_pattern": "app.log.*", "initial_start_position": start}
    append(log.with_name("app.log.1"), "old\n")
    append(log, "now\nne")
    text = read(log, **settings)
    append(log, "xt\n")
    assert text + read(log, **settings) == expected


def test_several_files_with_the_same_header_are_each_followed(log, read):
    settings = {"tailing_mode": "Multiple files", "base_directory": log.parent}
    for name in ("a.csv", "b.csv", "c.txt"):
        append(log.with_name(name), "id\n")
    assert read(r".*\.csv", **settings) == "id\nid\n"
    append(log.with_name("b.csv"), "2\n")
    log.with_name("a.csv").rename(log.with_name("renamed.csv"))
    assert read(r".*\.csv", **settings) == "2\n"


def test_a_backlog_leaves_in_parts_that_end_with_whole_lines(log):
    lines = "short line\n" * 900_000 + "x" * 9_000_000 + "\nend\n"
    append(log, lines)
    with hr.Engine(None, tailing(log)) as engine:
        engine.run_until_idle(timeout=60)
        parts = drained(engine)
    assert len(parts) > 1
    assert all(part.endswith(b"\n") for part in parts)
    assert b"".join(parts) == lines.encode()


def test_a_log_that_rotates_while_it_is_read_gives_each_line_once_in_order(log):
    chance, expected, received = random.Random(0), "".join(f"{n}\n" for n in range(3000)), []
    with hr.Engine(None, tailing(log, rolling_filename_pattern="app.log.*")) as engine:
        engine.run_until_idle()
        for number, text in enumerate(expected.splitlines(keepends=True)):
            append(log, text[:1])
            if chance.random() < 0.01:
                engine.stop()
                engine.start()
            append(log, text[1:])
            if chance.random() < 0.01:
                log.rename(f"{log}.{9999 - number}")
        engine.start()
        wait_until(lambda: received.extend(drained(engine)) or sum(map(len, received)) >= len(expected))
    assert b"".join(received).decode() == expected


def tail_and_die(state):
    hr.Engine(state).run_until_idle()
    die()


def test_a_kill_neither_repeats_nor_skips(log, state, read):
    read(log)
    for text in ("1\n2", "\n3\n"):
        append(log, text)
        crash(tail_and_die, state)
    assert read(log) == "1\n2\n3\n"


def test_a_log_is_finished_wherever_it_goes_while_the_engine_is_open(log, tmp_path):
    with hr.Engine(None, tailing(log)) as engine:
        for number, rotate in enumerate([lambda: log.rename(tmp_path / "old"), log.unlink]):
            append(log, f"first {number}\n")
            engine.run_until_idle()
            append(log, f"last {number}\n")
            rotate()
        engine.run_until_idle()
        assert b"".join(drained(engine)) == b"first 0\nlast 0\nfirst 1\nlast 1\n"


def test_a_link_that_is_pointed_at_another_log_loses_nothing_of_the_first(log, read, tmp_path):
    append(tmp_path / "first", "1\n")
    log.symlink_to(tmp_path / "first")
    assert read(log) == "1\n"
    append(tmp_path / "first", "2\n")
    append(tmp_path / "second", "3\n")
    log.unlink()
    log.symlink_to(tmp_path / "second")
    assert read(log) == "2\n3\n"


def test_a_folder_that_is_away_for_a_while_is_not_read_again(log, read, tmp_path):
    append(log, "1\n")
    assert read(log) == "1\n"
    log.parent.rename(tmp_path / "away")
    assert read(log) == ""
    (tmp_path / "away").rename(log.parent)
    append(log, "2\n")
    assert read(log) == "2\n"


def test_utf16_and_a_directory_are_errors(log, read):
    log.write_text("one\ntwo\n", "utf-16")
    with hr.Engine(None, tailing(log)) as engine:
        assert "UTF-16" in engine.run_until_idle().processors["source"].last_error.message
        assert drained(engine) == []
    with pytest.raises(hr.HeadraceError, match="is a directory"):
        read(log.parent)


def test_a_log_that_is_copied_and_then_deleted_repeats_nothing(log):
    with hr.Engine(None, tailing(log, rolling_filename_pattern="app.log.*")) as engine:
        append(log, "1\n")
        engine.run_until_idle()
        append(log, "2\n")
        shutil.copy(log, f"{log}.1")
        append(log, "3\n")
        log.unlink()
        append(log, "4\n")
        engine.run_until_idle()
        assert b"".join(drained(engine)) == b"1\n2\n3\n4\n"


def test_a_deleted_log_is_read_to_its_end_among_more_files_than_are_held(log):
    for number in range(130):
        append(log.with_name(f"{number}.log"), "")
    settings = {"tailing_mode": "Multiple files", "base_directory": log.parent}
    with hr.Engine(None, tailing(".*", **settings)) as engine:
        append(log, "first\n")
        engine.run_until_idle()
        append(log, ("x" * 99 + "\n") * 100_000)
        log.unlink()
        engine.run_until_idle()
        assert sum(map(len, drained(engine))) == 10_000_006
