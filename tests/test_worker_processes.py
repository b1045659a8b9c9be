"""`processes=`: functions in worker processes keep order and outlive a worker's death."""

import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import headrace as hr
import pytest
from harness import DEADLINE, crash, die, drained, killed_after, line, wait_until
from headrace.processors import RouteLines


def lines_flow(processor):
    flow = line(processor, outputs=())
    flow.output("out")
    flow.connect("step", "out", "unmatched")
    return flow


def by_key(engine):
    return {one.attributes["route.key"]: one.read() for one in engine.drain("out")}


def is_alive(pid):
    stat = Path(f"/proc/{pid}/stat")
    try:
        return stat.read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False


def test_lines_come_out_as_they_do_in_process():
    divisor = 3

    def remainder(line):
        if line == "100":
            raise StopIteration
        return str(int(line) % divisor), f"{line}\n{line}" if line == "7" else line

    content = b"".join(
        b"caf\xe9\n" if n == 70_000 else b"x\r\n\n" if n % 9999 == 50 else b"%d\n" % n for n in range(150_000)
    )
    results = []
    for processes in (None, 2):
        with hr.Engine(None, lines_flow(RouteLines(remainder, processes=processes))) as engine:
            engine.send_many("in", [content, b"5"])
            engine.run_until_idle()
            outputs = [*engine.drain("out"), *engine.drain("step.incompatible")]
        names = ("route.key", "line.count", "error.message")
        results.append([(one.read(), *map(one.attributes.get, names)) for one in outputs])
    assert results[0] == results[1] and len(results[0]) == 5


def test_transform_and_route_answer_as_they_do_in_process():
    class Unpicklable:
        __reduce_ex__ = None

        def __repr__(self):
            return "this"

    def change(flowfile):
        match int(flowfile.attributes["n"]) % 8:
            case 0:
                raise ValueError(Unpicklable())
            case 1:
                return (chunk for chunk in (b"a", flowfile.text()))
            case 2:
                return flowfile.attributes | {"size": str(flowfile.size), "gone": None}
            case 3:
                return flowfile, {"same": str(flowfile.uuid == flowfile.attributes["uuid"])}
            case 4:
                return 4
            case 5:
                return flowfile.open()
            case 6:
                return None
        return flowfile.read().upper()

    results = []
    for processes in (None, 2):
        flow = line(hr.Transform(change, processes=processes), outputs=())
        flow.add(
            "pick", hr.Route("lambda ff: 'long' if ff.size > 3 else None", ["long"], processes=processes)
        )
        flow.connect("step", "pick")
        with hr.Engine(None, flow) as engine:
            engine.send_many("in", [(f"x{n}", {"n": str(n), "gone": ""}) for n in range(300)])
            engine.run_until_idle()
            queues = [engine.drain(id) for id in ("pick.long", "pick.unmatched", "step.failure")]
        assert "in change" in queues[2][0].attributes["error.traceback"]
        names = ("n", "size", "gone", "same", "error.message")
        results.append([[(one.read(), *map(one.attributes.get, names)) for one in queue] for queue in queues])
    assert results[0] == results[1] and all(results[0])


def test_workers_run_at_once_are_replaced_when_killed_and_end_with_the_processor(tmp_path):
    def meet(flowfile):
        (tmp_path / str(os.getpid())).touch()
        deadline = time.monotonic() + DEADLINE
        while len(os.listdir(tmp_path)) < 2 and time.monotonic() < deadline:
            time.sleep(0.005)
        return {"pid": str(os.getpid())}

    with hr.Engine(None, line(hr.Transform(meet, processes=2))) as engine:
        engine.send_many("in", [b"a", b"b"])
        engine.start()
        engine.run_until_idle()
        first = {int(one.attributes["pid"]) for one in engine.drain("out")}
        assert len(first - {os.getpid()}) == 2
        for pid in first:
            os.kill(pid, 9)
        engine.send_many("in", [b"c"])
        engine.run_until_idle()
        assert drained(engine) == [b"c"]
    assert not any(map(is_alive, os.listdir(tmp_path)))


def test_what_kills_its_worker_is_set_aside_alone():
    def fatal(text):
        return os._exit(7) if text == "2" else ("k", text)

    flow = lines_flow(RouteLines(fatal, processes=2))
    flow.add("each", hr.Transform(lambda one: fatal(one.text()[0])[1], processes=1))
    flow.input("other")
    flow.connect("other", "each")
    with hr.Engine(None, flow) as engine:
        engine.send("in", "0\n1\n2\n3\n4\n")
        engine.send_many("other", ["1", "2", "3"])
        engine.run_until_idle()
        assert by_key(engine) == {"k": b"0\n1\n3\n4\n"} and drained(engine, "each.success") == [b"1", b"3"]
        [bad], [failed] = engine.drain("step.incompatible"), engine.drain("each.failure")
    assert (bad.read(), bad.attributes["error.message"]) == (
        b"2\n",
        "line 3: the worker process died, with exit code 7",
    )
    assert failed.read() == b"2" and "exit code 7" in failed.attributes["error.message"]


def test_a_hurried_close_kills_stuck_workers_and_loses_nothing(state, tmp_path):
    (pids := tmp_path / "pids").mkdir()

    def stuck(text):
        (pids / str(os.getpid())).touch()
        time.sleep(1000)

    engine = hr.Engine(state, lines_flow(RouteLines(stuck, processes=2)), start=True)
    engine.send("in", b"line\n" * 200_000)
    wait_until(lambda: len(os.listdir(pids)) == 2)
    engine.close(timeout=0.1)
    wait_until(lambda: not any(map(is_alive, os.listdir(pids))))
    with hr.Engine(state, lines_flow(RouteLines(lambda text: ("k", text)))) as engine:
        engine.run_until_idle()
        assert by_key(engine) == {"k": b"line\n" * 200_000}


def run_from_main():
    def whoami(flowfile):
        return str(os.getpid())

    engine = hr.Engine(None, line(hr.Transform(whoami, processes=1)), start=True)
    engine.send("in", b"")
    engine.run_until_idle()
    print(drained(engine)[0].decode())
    time.sleep(1000)


def test_workers_take_functions_of_the_main_script_and_end_when_it_is_killed():
    with killed_after(run_from_main) as process:
        worker = int(process.stdout.readline())
        assert is_alive(worker)
    wait_until(lambda: not is_alive(worker))


def test_the_stored_flow_keeps_its_processes(state):
    flow = line(
        hr.Route(
            "import os\nlambda ff: 'success' * (os.getpid() != int(ff.read()))", ["success"], processes=1
        )
    )
    hr.Engine(state, flow).close()
    with hr.Engine(state) as engine:
        engine.send("in", str(os.getpid()))
        engine.run_until_idle()
        assert len(engine.queue("out")) == 1


def test_mistakes_are_named():
    lock = threading.Lock()
    for processor, cause in [
        (hr.Transform(lambda one: lock.locked(), processes=2), "cannot be sent to a worker process"),
        (hr.Transform("raise OSError('no model')\nlambda one: None", processes=1), "OSError: no model"),
        (hr.Transform(len, processes=0), "processes must be from 1"),
    ]:
        with pytest.raises(hr.StartError, match=cause):
            hr.Engine(None, line(processor), start=True)
    with pytest.raises(hr.InvalidFlowError, match="already use every core"):
        hr.Engine(None, lines_flow(RouteLines(key="$.a", processes=2)))


ANNOTATED = """
from dataclasses import dataclass
import headrace as hr
from flows import run, through

type Text = str

@dataclass
class Box:
    held: Unimported

def helper(text: Text) -> Text:
    return text.upper()

def shout(flowfile: Unimported, times=2) -> Unimported:
    return helper(Box(flowfile.text()).held) * times

assert [one.text() for one in run(through(hr.Transform(shout, processes=1)), ["a"])] == ["AA"]
"""


def test_a_scripts_function_reaches_a_worker_whatever_its_annotations_name():
    subprocess.run([sys.executable, "-c", ANNOTATED], cwd=Path(__file__).parent, check=True, timeout=100)


def block_a_worker(note):
    def block(flowfile):
        Path(note).write_text(f"{os.getpid()}\n")
        time.sleep(10 * DEADLINE)

    engine = hr.Engine(None, line(hr.Transform(block, processes=1)), start=True)
    engine.send("in", "x")
    wait_until(lambda: Path(note).exists() and Path(note).read_text().endswith("\n"))
    die()


def test_a_worker_that_is_busy_ends_with_a_killed_engine(tmp_path):
    crash(block_a_worker, str(tmp_path / "pid"))
    wait_until(lambda: not is_alive(int((tmp_path / "pid").read_text())))
