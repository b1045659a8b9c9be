"""What the tests of crashes, disks and process manners share. Child processes import it too."""

import ast
import contextlib
import inspect
import os
import subprocess
import sys
import time
from pathlib import Path

import headrace as hr

#: Only a failing test waits this long.
DEADLINE = 60


def command(function, *arguments):
    """Runs one function in a new interpreter. It sees its module's imports but pytest, and nothing else."""
    module = ast.parse(inspect.getsource(inspect.getmodule(function)))
    imports = [ast.unparse(node) for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
    path = [str(Path(__file__).parent), str(Path(hr.__file__).parents[1])]
    arguments = [str(one) if isinstance(one, Path) else one for one in arguments]
    program = [
        f"import sys; sys.path[:0] = {path}",
        *(statement for statement in imports if statement != "import pytest"),
        inspect.getsource(function),
        f"{function.__name__}(*{arguments!r})",
    ]
    return [sys.executable, "-uc", "\n".join(program)]


def run(function, *arguments, prefix=()):
    """Returns what the function printed. Its assertions are the test's."""
    ended = subprocess.run(
        [*prefix, *command(function, *arguments)], capture_output=True, text=True, timeout=100
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@contextlib.contextmanager
def killed_after(function, *arguments):
    """Runs a function in a process that gets `kill -9` when the block ends."""
    with subprocess.Popen(command(function, *arguments), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
            assert process.poll() is None, "it ended before it was killed"
        finally:
            process.kill()
        process.last_words = process.stdout.read()


def crash(function, *arguments):
    """Runs a function that ends in `die()`."""
    assert subprocess.run(command(function, *arguments), timeout=100).returncode == -9


def die():
    os.kill(os.getpid(), 9)


def wait_until(condition, seconds=DEADLINE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.005)
    return result


@contextlib.contextmanager
def raising(error_type):
    """`pytest.raises` for a child, which may run on a Python without pytest."""
    try:
        yield
    except error_type:
        return
    raise AssertionError(f"{error_type.__name__} was not raised")


def line(processor=None, outputs=("out",), **settings):
    """From the port "in", through the processor "step" if there is one, to each output port."""
    flow = hr.Flow()
    flow.input("in")
    if processor is not None:
        flow.add("step", processor)
        flow.connect("in", "step", **settings)
    for output in outputs:
        flow.output(output)
        flow.connect("in" if processor is None else "step", output, **settings)
    return flow


def drained(engine, source="out"):
    return [flowfile.read() for flowfile in engine.drain(source)]


def stored(state, pattern):
    return sorted(Path(state, "store").glob(pattern))


def disk_use(state):
    total = 0
    for path in stored(state, "*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total


def peak_megabytes():
    # Not getrusage, whose figure starts from that of the parent process.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) >> 10
