"""Everything that keeps a flow from running as its file says."""

import copy
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from headrace._component import require_stored_arguments
from headrace._definition import restore
from headrace._flow import Entry, Flow, Unavailable
from headrace._functions import Function, resolve
from headrace._listen_ports import ListenPorts
from headrace._native import Native
from headrace._placeholder import Placeholder, StandIn
from headrace._table import Table
from headrace.errors import InvalidFlowError


@dataclass(frozen=True)
class Problem:
    #: The name of a component or a group, a connection's id, or `""` for the flow as a whole.
    component: str
    reason: str
    #: Whether an engine refuses the flow for it.
    blocks: bool = True

    def __str__(self) -> str:
        return f'"{self.component}": {self.reason}' if self.component else self.reason


class Report(Table[Problem]):
    """All that will not run, or will run differently, and why."""

    def __init__(self, problems: Iterable[Problem] = ()) -> None:
        super().__init__(problems, Problem)

    def _title(self) -> str:
        return f"Report: {'ok' if self.ok else 'will not run'}"

    @property
    def ok(self) -> bool:
        return not any(problem.blocks for problem in self)

    def _as_error(self) -> InvalidFlowError:
        problems = [str(problem) for problem in self if problem.blocks]
        return InvalidFlowError("\n- ".join(["the flow is not valid:", *problems]), problems)

    def __repr__(self) -> str:
        lines = [f"{'!' if problem.blocks else '-'} {problem}" for problem in self]
        return "\n  ".join([self._title(), *lines])


def findings(flow: Flow) -> Iterator[Problem]:
    """What the engine's own validation cannot see."""
    for prefix, group in flow._groups().items():
        yield from (
            Problem(prefix[:-1], f"{one.setting}: {one.reason}", one.blocks) for one in group._findings
        )
        for name, entry in group._entries.items():
            runs = not entry.is_disabled
            for one in entry.findings:
                yield Problem(prefix + name, f"{one.setting}: {one.reason}", one.blocks and runs)
            if isinstance(entry.member, Placeholder) and not entry.member._names_code:
                reason = f"there is no component type {entry.member.type!r}"
                yield Problem(prefix + name, reason, runs and entry.kind == "processors")


def report(flow: Flow, validate: Callable[[Flow], object], listen_host: str) -> Report:
    """Imports and runs nothing that a file names."""
    problems = Report([*findings(flow), *_lost_code(flow)])
    texts: list[str] = []
    try:
        validate(without_placeholders(flow, may_import=False))
    except InvalidFlowError as error:
        texts += error.problems
    for text in texts + [text for text in _port_clashes(flow, listen_host) if text not in texts]:
        named = re.fullmatch(r'(?:connection )?"([^"]*)": (.*)', text, re.DOTALL)
        problems.append(Problem(named[1], named[2]) if named else Problem("", text))
    problems.sort(key=lambda problem: (not problem.blocks, problem.component))
    return problems


def _lost_code(flow: Flow) -> Iterator[Problem]:
    """What a stored flow names, and no import could bring back. An engine needs even disabled code."""
    for path, entry in flow._walk():
        try:
            _check_code(entry.member)
        except ValueError as error:
            yield Problem(path, str(error))


def _check_code(member: object) -> None:
    text: object = None
    if isinstance(member, Native) and member._function:
        text = member._function.given
    elif isinstance(member, Placeholder) and member._names_code:
        text = member.properties.get("function") if member.type.startswith("headrace:") else member.type
    # Resolving either kind of name imports nothing.
    if isinstance(text, str) and not Function(text)._is_source and re.search(r"^__main__:|<", text):
        resolve(text)
    if isinstance(member, Placeholder):
        require_stored_arguments(member._definition)


def _port_clashes(flow: Flow, listen_host: str) -> list[str]:
    """Validation alone knows neither the listen host nor the ports of code that has not been imported."""
    try:
        return ListenPorts(one for one in flow.listen_ports(listen_host=listen_host) if one.host)._clashes()
    except InvalidFlowError as error:
        return [str(error)]
    except TypeError, ValueError:
        return []  # A value that has no text, which validation reports.


def without_placeholders(flow: Flow, may_import: bool) -> Flow:
    """A copy that an engine can be given."""
    connected = flow._connected()
    twin = copy.copy(flow)
    twin._findings = []
    twin._entries = {
        name: _settled(replace(entry, findings=[]), connected.get(name, set()), may_import)
        for name, entry in flow._entries.items()
    }
    return twin


def _settled(entry: Entry, connected: set[str], may_import: bool) -> Entry:
    member = entry.member
    if isinstance(member, Flow):
        return replace(entry, member=without_placeholders(member, may_import))
    if isinstance(member, Placeholder) and member._names_code and may_import:
        restored = restore(member._definition | member._define())
        settings = entry.settings | (member._define() if isinstance(restored, Unavailable) else {})
        return replace(entry, member=restored, settings=settings)
    is_named = isinstance(member, Native) and member._function and isinstance(member._function.given, str)
    if isinstance(member, Placeholder) or (isinstance(member, Native) and is_named and not may_import):
        ended = [
            entry.settings.get(key, ()) for key in ("autoTerminatedRelationships", "retriedRelationships")
        ]
        is_service = entry.kind == "controllerServices"
        return replace(entry, member=StandIn(member._define(), connected.union(*ended), is_service))
    return entry
