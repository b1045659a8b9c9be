"""ListFile and FetchFile."""

import os
from itertools import pairwise

import headrace as hr
import pytest
from harness import drained
from headrace.processors import FetchFile, ListFile
from headrace.testing import Runner


def put(path, content, modified=1_600_000_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    os.utime(path, (modified, modified))


def chain(*processors):
    flow, names = hr.Flow(), [type(one).__name__ for one in processors]
    for name, processor in zip(names, processors, strict=True):
        flow.add(name, processor)
    flow.output("out")
    for source, destination in pairwise([*names, "out"]):
        flow.connect(source, destination)
    return flow


def fetched(state, flow):
    with hr.Engine(state, flow) as engine:
        engine.run_until_idle(timeout=60)
        return sorted(drained(engine))


def test_a_listing_has_nifis_attributes(folder):
    put(folder / "sub" / "é b.txt", "abc")
    (folder / "sub" / "é b.txt").chmod(0o640)
    with Runner(ListFile(folder)) as runner:
        [listed] = runner.run().output()
    attributes = dict(listed.attributes)
    assert attributes.pop("file.lastModifiedTime").startswith("2020-09-1")
    assert all(attributes.pop(name) for name in ("uuid", "file.creationTime", "file.lastAccessTime"))
    assert attributes == {
        "filename": "é b.txt",
        "path": "sub/",
        "absolute.path": f"{folder}/sub/",
        "file.size": "3",
        "file.permissions": "rw-r-----",
        "file.owner": folder.owner(),
        "file.group": folder.group(),
    }


def test_each_version_of_a_file_is_listed_once_whatever_its_date(folder, state):
    flow = chain(ListFile(folder), FetchFile())
    put(folder / "a", "1")
    put(folder / "deep" / "a", "2")
    assert fetched(state, flow) == [b"1", b"2"]
    (folder / "a").chmod(0o600)
    assert fetched(state, flow) == []
    put(folder / "older", "3", modified=1_000_000_000)
    put(folder / "a", "changed")
    assert fetched(state, flow) == [b"3", b"changed"]
    put(folder.parent / "elsewhere", "4")
    (folder.parent / "elsewhere").replace(folder / "deep" / "a")
    assert fetched(state, flow) == [b"4"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "a.txt big.csv c.txt"),
        ({"recurse_subdirectories": False}, "a.txt big.csv"),
        ({"file_filter": r".*\.txt"}, "a.txt c.txt"),
        ({"path_filter": "s.b"}, "c.txt"),
        ({"minimum_file_size": 6}, "big.csv"),
        ({"maximum_file_size": 5}, "a.txt c.txt"),
        ({"maximum_file_age": "1 day"}, ""),
        ({"ignore_temporary_files": False}, "a.txt big.csv c.txt d.part"),
    ],
)
def test_filters_choose_what_is_listed(folder, settings, expected):
    for name in ("a.txt", "big.csv", "sub/c.txt", ".hidden", "d.part"):
        put(folder / name, name.rpartition("/")[2])
    assert fetched(None, chain(ListFile(folder, **settings), FetchFile())) == expected.encode().split()


def test_a_fresh_file_is_waited_for_and_an_emptied_folder_leaves_no_state(folder, state):
    (folder / "fresh").write_text("1")
    flow = chain(ListFile(folder, minimum_file_age="200 ms"), FetchFile(completion_strategy="Delete File"))
    assert fetched(state, flow) == [b"1"]
    with hr.Engine(state) as engine:
        engine.run_until_idle()
        assert (list(folder.iterdir()), engine.state("ListFile")) == ([], {})


def test_large_content_is_fetched_whole(folder):
    put(folder / "large", "0123456789" * 300_000)
    assert fetched(None, chain(ListFile(folder), FetchFile())) == [b"0123456789" * 300_000]


def test_what_cannot_be_fetched_says_why_and_harms_no_other(folder):
    put(folder.parent / "secret", "outside")
    put(folder / "sub" / "good", "inside")
    os.mkfifo(folder / "pipe")
    names = ["missing", "../secret", str(folder.parent / "secret"), "sub", "pipe", "nul\0", "sub/good"]
    with Runner(FetchFile(f"{folder}/${{name}}")) as runner:
        runner.engine.send_many("in", [*((name, {"name": name}) for name in names), "no attribute"])
        assert [ff.text() for ff in runner.run().output()] == ["inside"]
        assert [ff.text() for ff in runner.output("not.found")] == ["missing"]
        assert [ff.text() for ff in runner.output("failure")] == [*names[1:-1], "no attribute"]
        assert "would lead out of" in runner.output("failure")[0].attributes["error.message"]
        assert runner.engine.provenance(type="FETCH")[0].details == f"file://{folder}/sub/good"


@pytest.mark.parametrize(
    ("conflict", "moved", "relationship"),
    [
        ("Rename", ["new", "old"], "success"),
        ("Replace File", ["new"], "success"),
        ("Keep Existing", ["old"], "success"),
        ("Fail", ["old"], "failure"),
    ],
)
def test_a_fetched_file_is_moved_as_the_conflict_strategy_says(folder, conflict, moved, relationship):
    done = folder.parent / "done"
    put(folder / "a.txt", "new")
    put(done / "a.txt", "old")
    moving = {"completion_strategy": "Move File", "move_destination_directory": done}
    with Runner(FetchFile(folder / "a.txt", **moving, move_conflict_strategy=conflict)) as runner:
        runner.enqueue()
        assert len(runner.run().output(relationship)) == 1
    assert sorted(path.read_text() for path in done.glob("*.txt")) == moved
    assert (folder / "a.txt").exists() == (conflict == "Fail")
