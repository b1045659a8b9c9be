"""A disk that takes writes and then fails to sync them. Whoever is answered before the sync would be misled."""

import contextlib
import os
import sys
from pathlib import Path

import headrace as hr
import pytest
from flows import out_of, settled_file
from harness import DEADLINE, drained, line
from headrace.processors import GetFile, ListenHTTP
from listening import Running, flow_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def lose_writes(state, pattern):
    """Puts /dev/null, which cannot be synced, in the place of the store's open files of one kind."""
    replaced = 0
    with open(os.devnull, "r+b") as void:
        for handle in Path("/proc/self/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                if handle.readlink().match(f"{state.resolve()}/store/{pattern}"):
                    os.dup2(void.fileno(), int(handle.name), inheritable=False)
                    replaced += 1
    assert replaced


@contextlib.contextmanager
def stopping(engine):
    """For a block in which the sync fails."""
    try:
        yield engine
        assert "the store has stopped" in str(engine.status().problems)
    finally:
        with contextlib.suppress(hr.StoreError):
            engine.close()


@pytest.mark.parametrize("pattern", ["*.journal", "*.content"])
def test_a_send_says_that_its_outcome_is_unknown_and_none_is_taken_until_reopening(state, pattern):
    with stopping(hr.Engine(state, line())) as engine:
        engine.send("in", b"before" * 1000)
        lose_writes(state, pattern)
        for content in (b"lost" * 2000, b"refused"):
            with pytest.raises(hr.StoreError, match=r"outcome .* is unknown"):
                engine.send("in", content)
    with hr.Engine(state, line()) as engine:
        engine.send("in", b"after")
        assert drained(engine) == [b"before" * 1000, b"after"]


def test_an_http_sender_is_not_told_that_its_body_is_stored(state):
    with stopping(hr.Engine(state, flow_of(ListenHTTP(0)), start=True)) as engine:
        assert Running(engine).request(b"before").status == 200
        lose_writes(state, "*.journal")
        assert Running(engine).request(b"lost").status >= 500
    with hr.Engine(state) as engine:
        assert drained(engine) == [b"before"]


def test_a_source_file_is_not_deleted_and_is_read_after_reopening(state, tmp_path):
    file = settled_file(tmp_path / "in/a", "only copy")
    flow = out_of(GetFile(file.parent, keep_source_file=False))
    with stopping(hr.Engine(state, flow)) as engine:
        lose_writes(state, "*.journal")
        with pytest.raises(hr.StoreError, match="the store has stopped"):
            engine.run_until_idle(DEADLINE)
    assert file.exists()
    with hr.Engine(state, flow) as engine:
        engine.run_until_idle(DEADLINE)
        assert (drained(engine), file.exists()) == ([b"only copy"], False)
