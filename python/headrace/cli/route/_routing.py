"""The flow that `headrace route` runs: from the inputs to a synced file for each input and key."""

import re
from dataclasses import dataclass
from pathlib import Path

from headrace import processors
from headrace._component import Processor
from headrace._core import FlowFile, Session
from headrace._engine import Engine
from headrace._flow import Flow
from headrace._native import Native
from headrace._short_forms import Transform
from headrace.cli.route._inputs import Input
from headrace.errors import HeadraceError, InvalidFlowError

#: The reader commits after this many files or bytes, so that routing can start.
_BATCH_FILES, _BATCH_BYTES = 1000, 8 << 20


@dataclass(frozen=True)
class Output:
    input: Input
    #: `None` for the bad rows.
    key: str | None
    lines: int
    #: What is wrong with the first bad row.
    error: str
    #: Holds the files of its key, and no others.
    folder: str

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.input.name}"


class _Reader(Processor):
    """Stops at the first error, and never tries an input again, since a pipe cannot be read twice."""

    input_requirement = "forbidden"

    def __init__(self, inputs: list[Input]) -> None:
        super().__init__()
        self._waiting = iter(enumerate(inputs))
        self.error: Exception | None = None

    def on_trigger(self, session: Session) -> None:
        count = size = 0
        try:
            for number, one in () if self.error else self._waiting:
                flowfile = session.create(content=one.content(), attributes={"input": str(number)})
                session.transfer(flowfile)
                count, size = count + 1, size + flowfile.size
                if count >= _BATCH_FILES or size >= _BATCH_BYTES:
                    session.expect_more()
                    break
        except Exception as error:
            self.error = error
        session.state["count"] = str(int(session.state.get("count", "0")) + count)


def route(inputs: list[Input], router: Native, work: Path) -> list[Output]:
    """Everything that it writes is in `work`."""
    written, outputs = work / "written", dict[str, Output]()
    folders: dict[str | None, str] = {}

    def take_note(flowfile: FlowFile) -> dict[str, str]:
        attributes, uuid = flowfile.attributes, flowfile.uuid
        source, lines = inputs[int(attributes["input"])], int(attributes["line.count"])
        key, error = attributes.get("route.key"), attributes.get("error.message", "")
        folder = folders.setdefault(key, str(len(folders)))
        outputs[uuid] = Output(source, key, lines, error, f"{written}/{folder}")
        return {"folder": folder, "filename": source.name}

    flow = Flow()
    reader = flow.add("read", _Reader(inputs))
    flow.add("route", router)
    flow.add("note", Transform(take_note))
    flow.add("write", processors.PutFile(_literal(written) + "/${folder}"))
    flow.connect("read", "route", max_size="256 MB")
    flow.connect("route", "note", ["unmatched", "incompatible"])
    flow.connect("note", "write")

    with _open(work / "state", flow) as engine:
        status = engine.run_until_idle()
        if reader.error is not None:
            raise reader.error
        if engine.state("read").get("count") != str(len(inputs)):
            error = status.processors["read"].last_error
            raise HeadraceError(
                f"an input could not be stored: {error and error.message}. Nothing was written"
            )
        for id in (id for id, queue in status.queues.items() if queue.count):
            [attributes] = (one.attributes for one in engine.queue(id).peek(1))
            label = inputs[int(attributes["input"])].label
            raise HeadraceError(
                f"{label} cannot be routed: {attributes['error.message']}. Nothing was written"
            )
    return list(outputs.values())


def without_parameters(text: str) -> str:
    """A property's text in which nothing is taken for a parameter."""
    return re.sub(r"#+(?=\{[^}]*\})", r"\g<0>\g<0>", text)


def _literal(path: Path) -> str:
    """Nor for an expression."""
    return re.sub(r"\$+(?=\{)", r"\g<0>\g<0>", without_parameters(str(path)))


def _open(state: Path, flow: Flow) -> Engine:
    try:
        return Engine(state, flow, retention="256 MB", quiet=True)
    except InvalidFlowError as error:
        raise InvalidFlowError("; ".join(one.removeprefix('"route": ') for one in error.problems)) from None
