"""`headrace route`: from files to a folder for each key."""

import gzip
import json
import os
import shutil
import signal
import subprocess

import pytest
from harness import wait_until
from headrace.cli.route._names import told_apart
from shell import COMMAND, headrace, headrace_json


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def rows(*keys):
    return "".join(json.dumps({"type": key, "n": n}) + "\n" for n, key in enumerate(keys))


def write(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "wb") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def tree(root):
    assert all(folder.is_dir() and any(folder.iterdir()) for folder in root.iterdir())
    return {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def route(*arguments, **options):
    return headrace("route", *arguments, "--key", "$.type", "--value", "$.n", "--out", "out", **options)


def test_each_key_gets_a_folder_and_bad_rows_are_kept_and_counted(here):
    write(
        "a.jsonl",
        b"\xef\xbb\xbf" + rows("red", "blue", "red").replace("\n", "\r\n").encode() + b"oops\n\ncaf\xe9",
    )
    write("b.jsonl", rows("blue"))
    write("empty.jsonl", "")
    summary = route("a.jsonl", "b.jsonl", "empty.jsonl", "./a.jsonl").stdout
    assert tree(here / "out") == {
        "red/a.jsonl": b"0\n2\n",
        "blue/a.jsonl": b"1\n",
        "blue/b.jsonl": b"0\n",
        "incompatible/a.jsonl": b"oops\ncaf\xe9\n",
    }
    assert "Routed 4 lines from 3 files into 2 folders" in summary
    assert "2 bad rows, kept in out/incompatible" in summary and "a.jsonl, line 4" in summary
    assert sorted(os.listdir(here)) == ["a.jsonl", "b.jsonl", "empty.jsonl", "out"]


def test_an_input_that_gets_a_namesake_is_not_written_twice(here):
    write("mon/e", rows("red"))
    write("tue/e", rows("blue"))
    route("mon/e")
    assert "--overwrite" in route("mon/e", "tue/e", code=1).stderr
    route("mon/e", "tue/e", "--overwrite")
    route("mon/e", code=1)
    assert tree(here / "out") == {"red/mon_e": b"0\n", "blue/tue_e": b"0\n"}


def test_overwrite_deletes_only_its_own_output_and_says_so(here):
    write("a", rows("red", "blue", "edited"))
    route("a")
    shutil.copytree("out/blue", "out/copy")
    write("out/edited/a", "9\n")
    write("out/notes/a", "mine")
    write("a", rows("red"))
    said = route("a", "--overwrite").stderr
    kept = {"copy/a": b"1\n", "edited/a": b"9\n", "notes/a": b"mine"}
    assert tree(here / "out") == kept | {"red/a": b"0\n"}
    assert "Deleted out/blue/a" in said and all(f"Kept out/{path}" in said for path in kept)
    assert "out/copy/a and 2 other files could be taken for output" in route("a", code=1).stderr


def test_overwrite_keeps_the_output_of_an_input_with_another_name(here):
    write("mon_e", rows("blue"))
    write("mon/e", rows("red"))
    route("mon_e")
    route("mon/e", "--overwrite")
    assert tree(here / "out") == {"blue/mon_e": b"0\n", "red/e": b"0\n"}


def test_keys_and_names_need_no_utf8_locale(here):
    write("größe", '{"clé": "日本"}\n')
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for _ in range(2):
        headrace("route", "größe", "--key", "$['clé']", "--out", "triés", env=ascii_only)
        assert tree(here / "triés") == {"日本/größe": '{"clé": "日本"}\n'.encode()}


def test_a_linked_folder_is_read_once(here):
    write("elsewhere/a", rows("red"))
    os.mkdir("logs")
    os.symlink("../elsewhere", "logs/2026")
    os.symlink(".", "logs/loop")
    route("logs")
    assert tree(here / "out") == {"red/2026_a": b"0\n"}


def test_arguments_hold_no_parameters(here):
    write("a", "## title\n")
    headrace("route", "a", "--pattern", "(?P<key>#{2})", "--out", "$${x}##{y}")
    assert tree(here / "$${x}##{y}") == {"##/a": b"## title\n"}


@pytest.mark.parametrize("more", [[], ["--processes", "2"]])
def test_what_a_function_prints_stays_out_of_the_json(more):
    write("a", "x\n")
    write("noisy.py", "def f(line):\n    print(line)\n    return 'k', line\n")
    assert headrace_json("route", "a", "--function", "noisy.py:f", "--out", "out", *more)["lines"] == 1


def test_a_file_that_is_reached_through_another_folder_is_not_routed_twice(here):
    write("logs/2026/e", rows("red"))
    route("logs/2026")
    assert "--overwrite" in route("logs", code=1).stderr
    route("logs", "--overwrite")
    assert tree(here / "out") == {"red/2026_e": b"0\n"}


def test_a_large_file_is_routed_exactly_and_in_order(here):
    keys = [f"k{n % 3}" for n in range(150_000)]
    write("a", rows(*keys))
    summary = headrace_json("route", "a", "--key", "type", "--out", "o ${x} #{y}")
    lines = (here / "a").read_bytes().splitlines(keepends=True)
    assert tree(here / "o ${x} #{y}") == {f"k{n}/a": b"".join(lines[n::3]) for n in range(3)}
    assert (summary["lines"], summary["bad_rows"], summary["keys"]["k1"]["lines"]) == (150_000, 0, 50_000)


def test_any_key_gets_a_folder_of_its_own_inside_the_output(here):
    keys = [
        "../x",
        "/abs",
        "a/b",
        "a%2Fb",
        "",
        ".",
        "..",
        ".headrace-route",
        "%empty",
        "Red",
        "red",
        "a\0b\n",
    ]
    keys += ["incompatible", "%69ncompatible", "é" * 5000, "é" * 5000 + "!", "${x}", "\x1b[2J", "plain key"]
    write("a", rows(*keys) + "bad\n")
    summary = json.loads(route("a", "--format", "json").stdout)
    expected = {f"{summary['keys'][key]['folder']}/a": b"%d\n" % n for n, key in enumerate(keys)}
    assert tree(here / "out") == expected | {"incompatible/a": b"bad\n"}
    assert len(os.listdir("out")) == len(keys) + 1 and not any(name[0] == "." for name in os.listdir("out"))
    assert summary["keys"]["../x"]["folder"] == "%2E.%2Fx" and sorted(os.listdir(here)) == ["a", "out"]
    assert "\x1b" not in route("a").stdout


def test_keys_stay_apart_where_the_file_system_ignores_case():
    keys = ["red", "Red", "Incompatible", "caf\xe9", "cafe\u0301"]
    folders = told_apart({key: key for key in keys}, {"red"})
    assert [key for key in keys if folders[key] == key] == ["red", "cafe\u0301"]
    assert told_apart({"Red": "Red"}, {folders["Red"]}) == {"Red": folders["Red"]}


def test_running_again_changes_nothing_and_other_input_needs_overwrite(here):
    write("a", rows("red", "blue") + "bad\n")
    write("b", rows("red"))
    first = route("a", "b").stdout
    before = tree(here / "out")
    os.remove("out/red/a")
    assert route("a", "b").stdout == first and tree(here / "out") == before

    write("a", rows("green", "red"))
    assert "--overwrite" in route("a", code=1).stderr and tree(here / "out") == before
    route("a", "--overwrite")
    assert tree(here / "out") == {"green/a": b"0\n", "red/a": b"1\n", "red/b": b"0\n"}


def test_folders_archives_pipes_and_files_that_share_a_name(here):
    for path in ["one/x", "two/x", "in/y", "in/deep/y", "in/.hidden"]:
        write(path, rows("k"))
    write("z.jsonl.gz", gzip.compress(rows("k").encode()))
    route("one/x", "two/x", "in", "z.jsonl.gz", "-", input=rows("k"))
    names = ["one_x", "two_x", "y", "deep_y", "z.jsonl", "stdin"]
    assert tree(here / "out") == {f"k/{name}": b"0\n" for name in names}


def test_the_output_is_never_taken_for_input(here):
    write("a", rows("k"))
    assert route(".").stdout == route(".").stdout and tree(here / "out") == {"k/a": b"0\n"}
    assert "Choose another --out" in route("out/k/a", "--overwrite", code=1).stderr


def test_a_json_array_is_kept_and_the_summary_says_what_was_expected(here):
    write("a", array := json.dumps([{"type": "red", "n": 1}], indent=2) + "\n")
    assert "Each line must be one whole JSON value" in route("a").stdout
    assert tree(here / "out") == {"incompatible/a": array.encode()}


def test_patterns_and_functions(here):
    write("log", "WARN disk\nINFO up\n?\n")
    write("rules.py", "def first(line):\n    key, value = line.split()\n    return key, value\n")
    expected = {"WARN/log": b"disk\n", "INFO/log": b"up\n", "incompatible/log": b"?\n"}
    headrace("route", "log", "--pattern", r"(?P<key>\w+) (?P<value>.*)", "--out", "p")
    headrace("route", "log", "--function", "rules.py:first", "--processes", 2, "--out", "f")
    assert tree(here / "p") == tree(here / "f") == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing", "--key", "$.type"], "missing: No such file"),
        (["--key", "$..["], "is not a path"),
        (["cut.gz", "--key", "$.type"], "cut.gz cannot be decompressed"),
        (["odd", "--key", "$.type"], "odd cannot be routed"),
    ],
)
def test_a_mistake_is_a_sentence_and_nothing_is_written(here, arguments, cause):
    write("a", rows("k"))
    write("cut.gz", gzip.compress(rows("k").encode())[:-5])
    write("odd", b"\xff\xfe\x00\xd8a\x00")
    error = headrace("route", "a", *arguments, "--out", "new/out", code=1).stderr
    assert cause in error and error.count("\n") == 1 and not (here / "new").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_shows_no_output_and_the_next_tidies_up(here, number):
    command = [*COMMAND, "route", "-", "--key", "$.type", "--out", "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdin.write(rows("old").encode() * 100_000)
        process.stdin.flush()
        process.send_signal(number)
        wait_until(lambda: process.poll() is not None)
    assert process.returncode in (128 + number, -number) and not list(here.glob("out/[!.]*"))
    route("-", input=rows("new"))
    assert tree(here / "out") == {"new/stdin": b"0\n"}
