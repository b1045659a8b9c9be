"""The commands that run a flow and read its state directory."""

import json
import signal
import subprocess
import threading
from pathlib import Path

import headrace as hr
import pytest
from harness import line, wait_until
from headrace.processors import RouteLines, UpdateAttribute
from shell import COMMAND, headrace, headrace_json

COPY = """
import headrace as hr
from headrace.processors import GetFile, PutFile

def shout(flowfile):
    return flowfile.read().decode().upper()

flow = hr.Flow()
flow.add("read", GetFile("in", minimum_file_age=0))
flow.add("shout", hr.Transform(shout))
flow.add("write", PutFile("out"))
flow.connect("read", "shout")
flow.connect("shout", "write")
"""

UPGRADE = """
import headrace as hr
print("loading")

def direct():
    flow = hr.Flow()
    flow.input("in")
    flow.output("out")
    flow.connect("in", "out")
    return flow

class Second(hr.Connector):
    version = 2
    def build_flow(self):
        return direct()
    def evolve_flow(self, context):
        context.relocate_flowfiles("in-step", "in-out")
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("copying.py").write_text(COPY)
    Path("upgrade.py").write_text(UPGRADE)
    return tmp_path


def arrive(name, content):
    Path(name).write_bytes(content)
    Path(name).rename(Path("in", name))


def test_run_works_to_completion_and_again_from_the_state_directory():
    arrive("a", b"one")
    status = headrace_json("run", "copying.py:flow", "--until-idle")
    assert status["healthy"] and status["processors"]["write"]["flowfiles_in"] == 1
    arrive("b", b"two")
    headrace("run", "state", "--until-idle")
    assert {path.name: path.read_text() for path in Path("out").iterdir()} == {"a": "ONE", "b": "TWO"}
    arrive("c", b"\xff")
    assert "shout.failure" in headrace("run", "state", "--until-idle", code=1).stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_service_stops_cleanly(number):
    command = [*COMMAND, "run", "copying.py", "--format", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("Running" in line for line in process.stderr)
            arrive("a", b"one")
            wait_until(Path("out/a").exists)
            assert f"process {process.pid}" in headrace("run", "copying.py", code=1).stderr
            process.send_signal(number)
            output, errors = process.communicate()
        finally:
            process.kill()
    assert process.returncode == 0 and "Traceback" not in errors
    assert json.loads(output)["processors"]["write"]["state"] == "stopped"


def test_a_nifi_file_is_validated_and_read_without_importing_what_it_names():
    Path("named.py").write_text("open('imported', 'w')\ndef pick(line): ...")
    flow = line(hr.Transform("named:pick"))
    flow.add("lines", RouteLines("named:pick"))
    flow.add("text", RouteLines("open('imported', 'w')\nlambda line: (line, line)"))
    flow.connect("in", "lines")
    flow.connect("in", "text")
    flow.save("flow.json")
    assert headrace_json("validate", "flow.json") == {"valid": True, "problems": []}
    assert not Path("imported").exists()

    headrace("run", "flow.json", "--until-idle")
    Path("imported").unlink()
    assert "valid" in headrace("validate", "state").stdout and headrace_json("status", "state")["healthy"]
    assert not Path("imported").exists()


class Multiply(hr.Processor):
    def __init__(self, factor):
        super().__init__()


def test_validate_reports_stored_code_that_cannot_be_loaded():
    class Local(hr.Processor):
        pass

    flow = line(hr.Transform(lambda ff: None))
    others = {
        "lines": RouteLines(lambda line: (line, line)),
        "local": Local(),
        "arguments": Multiply(2),
        "text": hr.Transform("lambda ff: {'small': str(ff.size<9)}"),
    }
    for name, processor in others.items():
        flow.add(name, processor)
        flow.connect("in", name)
    assert flow.report().ok
    hr.Engine("state", flow).close()
    flow.save("flow.json")
    for stored in ("state", "flow.json"):
        problems = headrace_json("validate", stored, code=1)["problems"]
        assert [one["component"] for one in problems] == ["arguments", "lines", "local", "step"]
        assert all(one["blocks"] and "Give the engine" in one["reason"] for one in problems)


def test_validate_reports_a_function_of_the_script_that_stored_the_flow():
    Path("script.py").write_text(COPY + "hr.Engine('state', flow).close()")
    subprocess.run([COMMAND[0], "script.py"], check=True)
    assert "__main__:shout cannot be imported" in headrace("validate", "state", code=1).stdout


def test_validate_lists_every_mistake():
    source = "from headrace import *\nflow = Flow()\nflow.add('a', processors.UpdateAttribute({'a': '${x:y()}'}))\n"
    Path("bad.py").write_text(source + "flow.connect('a', 'nowhere')")
    found = headrace_json("validate", "bad.py:flow", code=1)
    assert not found["valid"] and {one["component"] for one in found["problems"]} == {"a", "a-nowhere"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "missing.json"], "missing.json: No such file"),
        (["run", "in"], "no flow is stored in in"),
        (["run", "copying.py:other"], "has no 'other'. There are: flow"),
        (["validate", "broken.py"], "ZeroDivisionError: division by zero"),
        (["validate", "broken.json"], "not valid JSON"),
        (["status", "in"], "there is no headrace store in in"),
    ],
)
def test_an_error_is_a_sentence(arguments, cause):
    Path("broken.py").write_text("1 / 0")
    Path("broken.json").write_text("{")
    error = headrace(*arguments, code=1).stderr
    assert cause in error and error.count("\n") == 1
    assert not list(Path("in").iterdir()) and not Path("state").exists()


def test_the_reading_commands_work_beside_an_engine(state):
    with hr.Engine(state, line(UpdateAttribute({"seen": "yes"})), user="ana") as engine:
        first = engine.send("in", b"12345", {"n": "1"})
        engine.run_until_idle()
        engine.send_many("in", [b"a", b"b"])

        status = headrace_json("status", state)
        assert status["queues"]["in-step"] == {"count": 2, "size": 2, "held": False}
        assert status["queues"]["step-out"]["size"] == 5 and "process" in status["holder"]

        events = headrace_json("provenance", state)
        assert [(one["id"], one["type"]) for one in events] == [
            (one.id, one.type) for one in engine.provenance()
        ]
        [changed] = headrace_json(
            "provenance", state, "--component", "step", "--attribute", "n=1", "--since", "1 hour"
        )
        assert (changed["uuid"], changed["attributes"]["seen"]) == (first, "yes")
        assert headrace_json("provenance", state, "--last", 1) == events[-1:]
        assert headrace_json("provenance", state, "--type", "drop") == []
        assert headrace("provenance", state, "--lineage", first).stdout.count(first) == 2

        [added] = headrace_json("history", state, "--component", "step", "--operation", "Add")
        assert added["user"] == "ana" and "Add step" in headrace("history", state).stdout

        plan = headrace_json("plan", state, "upgrade.py:direct", code=1)
        assert not plan["ok"] and plan["stranded"] == {"in-step": 2, "step-out": 1}
        assert (
            "relocate 2 (2 B) from in-step to in-out" in headrace("plan", state, "upgrade.py", code=1).stdout
        )
        assert len(engine.queue("in-step")) == 2
    assert headrace_json("status", state)["holder"] is None


def test_a_busy_engine_is_never_taken_for_a_damaged_one(state):
    flow, done = line(UpdateAttribute({"seen": "yes"}), outputs=()), threading.Event()
    flow.terminate("step")

    def churn():
        while not done.is_set():
            engine.send_many("in", [b"x" * 5000] * 200)

    with hr.Engine(state, flow, start=True, retention="512 KB") as engine:
        sender = threading.Thread(target=churn)
        sender.start()
        try:
            assert headrace_json("status", state)["healthy"] and headrace_json("check", state)["healthy"]
            headrace("provenance", state, "--last", 1)
        finally:
            done.set()
            sender.join()


def test_status_names_connectors_held_queues_and_errors(state):
    class Fails(hr.Processor):
        def on_trigger(self, session):
            if session.get():
                raise ValueError("no")

    failing = line()
    failing.add("step", Fails(), retry=0)
    failing.connect("in", "step")
    with hr.Engine(state, connectors={"a": failing, "b": line()}) as engine:
        engine.send("a/in", b"x")
        engine.run_until_idle()
        expected = engine.status()
    status = headrace_json("status", state, code=1)
    assert status["problems"] == expected.problems and status["queues"]["a/step.error"]["held"]
    assert status["queues"]["b/in-out"] == {"count": 0, "size": 0, "held": False}


def test_history_is_read_from_the_service_that_the_properties_name():
    Path("elsewhere.py").write_text(
        "import dataclasses, pathlib, headrace as hr\n"
        "class Audit(hr.SqliteAuditService):\n"
        "    def initialize(self, context):\n"
        "        super().initialize(dataclasses.replace(context, directory=pathlib.Path('audit')))\n"
    )
    Path("nifi.properties").write_text("nifi.audit.service.implementation=elsewhere.Audit")
    headrace("run", "copying.py", "--until-idle", "--properties", "nifi.properties")
    assert "give --properties" in headrace("history", "state", code=1).stderr
    found = headrace_json("history", "state", "--properties", "nifi.properties", "--component", "shout")
    assert found[-1]["operation"] == "Add"


def test_the_last_events_are_found_across_openings(state):
    for batch in range(4):
        with hr.Engine(state, line()) as engine:
            engine.send_many("in", [("", {"batch": str(batch)})] * 3)
    events = headrace_json("provenance", state)
    assert len(events) == 12
    for count in (2, 7, 100):
        assert headrace_json("provenance", state, "--last", count) == events[-count:]
    assert headrace_json("provenance", state, "--last", 2, "--attribute", "batch=1") == events[4:6]
