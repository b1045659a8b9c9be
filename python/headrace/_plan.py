"""What an evolution does, or would do."""

import json
from collections.abc import Mapping
from dataclasses import InitVar, dataclass
from typing import Any

from headrace import _core
from headrace._connector import Deployable
from headrace._drawing import Drawn
from headrace._hosting import host
from headrace._narrator import Narrator, counting
from headrace._properties import Properties, load_properties
from headrace._secret import sensitive_key
from headrace._table import FlowFiles, Table
from headrace._units import PathLike


@dataclass(frozen=True)
class Difference:
    added_processors: list[str]
    removed_processors: list[str]
    changed_processors: list[str]
    added_connections: list[str]
    removed_connections: list[str]
    changed_connections: list[str]


@dataclass(frozen=True)
class RulePlan:
    #: `relocate`, `drop` or `hold`.
    action: str
    source: str
    destination: str | None
    count: int
    size: int
    #: The first few that it takes, as they come out.
    samples: FlowFiles

    def __str__(self) -> str:
        target = f" to {self.destination}" if self.destination else ""
        return f"{self.action} {self.count:,} ({_core.format_size(self.size)}) from {self.source}{target}"


@dataclass(frozen=True)
class Plan(Drawn):
    #: Each Connector's stored version, or `None` if it is new, and its new version.
    versions: dict[str, tuple[int | None, int]]
    difference: Difference
    #: In call order. Those that the engine adds, such as for a held queue that is now connected, come last.
    rules: Table[RulePlan]
    #: Each processor whose state moves, with its new name, or with `None` if the state is dropped.
    states: dict[str, str | None]
    #: How many FlowFiles of each queue no rule claims.
    stranded: dict[str, int]
    #: Why the evolution would be refused, with what would settle it.
    refusals: list[str]
    diagram: InitVar[str]

    def __post_init__(self, diagram: str) -> None:
        # It is no field, so that it stays out of comparisons and of the plan's JSON.
        vars(self)["_diagram"] = diagram

    def to_svg(self) -> str:
        return _core.draw_plan(vars(self)["_diagram"])

    @property
    def ok(self) -> bool:
        return not self.refusals

    def __repr__(self) -> str:
        lines = [
            f"{name}: version {'none' if old is None else old} to {new}"
            for name, (old, new) in self.versions.items()
        ]
        lines += [
            f"{kind.replace('_', ' ')}: {', '.join(names)}"
            for kind, names in vars(self.difference).items()
            if names
        ]
        lines += map(str, self.rules)
        lines += [
            f"relocate the state of {old} to {new}" if new else f"drop the state of {old}"
            for old, new in self.states.items()
        ]
        lines += [f"! {refusal}" for refusal in self.refusals]
        return "\n  ".join([f"Plan: {'ok' if self.ok else 'refused'}", *lines])


def parse_plan(fields: dict[str, Any]) -> Plan:
    difference = Difference(**json.loads(fields["difference"]))
    rules = Table(
        of=RulePlan,
        noun="rule",
        items=[
            RulePlan(action, source, destination, count, size, FlowFiles(samples))
            for action, source, destination, count, size, samples in fields["rules"]
        ],
    )
    return Plan(
        fields["versions"],
        difference,
        rules,
        fields["states"],
        fields["stranded"],
        fields["refusals"],
        fields["diagram"],
    )


def plan_evolution(
    directory: PathLike,
    flow: Deployable | None = None,
    *,
    connectors: Mapping[str, Deployable] | None = None,
    allow_downgrade: bool = False,
    properties: Properties | None = None,
) -> Plan:
    """Works out what opening an engine with these arguments would do, and changes nothing.

    It runs `evolve_flow` and every filter and transform. An engine may be running in the directory.
    """
    if flow is None and connectors is None:
        raise TypeError("plan_evolution needs the new flow or Connectors")
    hosted = host(flow, connectors, key=sensitive_key(load_properties(properties)))
    update = _core.Update(hosted, complete=True, allow_downgrade=allow_downgrade)
    with Narrator().progress(lambda: counting("Planning:", update.progress)):
        return parse_plan(_core.plan_evolution(directory, update))
