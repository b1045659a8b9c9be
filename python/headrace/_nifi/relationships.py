"""Relationships, where NiFi's rules differ: it tolerates ones that are gone, and wants all others decided."""

import json
from collections.abc import Container, Iterable
from dataclasses import replace
from functools import cached_property

from headrace import _core
from headrace._component import Component, Json
from headrace._definition import to_definition
from headrace._flow import Entry, Flow
from headrace._native import Native
from headrace._nifi.document import OURS
from headrace._nifi.layout import FIFO, new, uuid_of
from headrace._origin import Finding

_SETTINGS = ("autoTerminatedRelationships", "retriedRelationships")


class Outlets:
    """Asks the engine, since properties can add relationships. It imports and runs nothing."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow

    @cached_property
    def _all(self) -> dict[str, list[tuple[str, bool]]]:
        group, contexts = to_definition(self._flow)
        return dict(json.loads(_core.outlets((json.dumps(group), json.dumps(contexts), {}))))

    def of(self, path: str) -> dict[str, bool]:
        """Whether each relationship drops its FlowFiles. It is empty for what the engine cannot build alone."""
        return dict(self._all.get(path, ()))


def declaration_of(member: object) -> Json:
    return member._declare() if isinstance(member, Component | Native) else {}


def current_names(member: object, names: Iterable[str]) -> list[str]:
    declared = member._declaration["relationships"] if isinstance(member, Native) else ()
    by_alias = {alias: one["name"] for one in declared for alias in one["aliases"]}
    return [by_alias.get(name, name) for name in names]


def retire_relationships(flow: Flow) -> None:
    """NiFi keeps a connection whose route has been deleted, and runs without it."""
    doubtful: dict[str, tuple[Entry, set[str]]] = {}
    for prefix, group in flow._groups().items():
        connected = group._connected()
        for name, entry in group._entries.items():
            if isinstance(entry.member, Native) and entry.origin and OURS not in entry.origin.definition:
                used = connected.get(name, set()).union(*(entry.settings.get(key, ()) for key in _SETTINGS))
                if added := {*current_names(entry.member, used)}.difference(entry.member._relationships()):
                    doubtful[prefix + name] = entry, added
    outlets = Outlets(_with_only(flow, doubtful))
    for path, (entry, added) in doubtful.items():
        if entry.origin and (known := outlets.of(path)) and (gone := sorted(added - known.keys())):
            entry.settings["retiredRelationships"] = entry.origin.settings["retiredRelationships"] = gone
            reason = f"it has no {', '.join(map(repr, gone))}, so nothing is sent there"
            entry.findings.append(Finding("relationships", reason, blocks=False))


def _with_only(flow: Flow, processors: Container[str], prefix: str = "") -> Flow:
    """Building all the others would double the time that loading takes."""
    part = Flow(parameters=flow.parameters)
    for name, entry in flow._entries.items():
        if isinstance(entry.member, Flow):
            part._entries[name] = replace(
                entry, member=_with_only(entry.member, processors, f"{prefix}{name}/")
            )
        elif entry.kind == "controllerServices" or prefix + name in processors:
            part._entries[name] = entry
    return part


def settle(
    lists: dict[str, list[Json]],
    processor: Json,
    path: str,
    entry: Entry,
    connected: set[str],
    outlets: Outlets,
) -> None:
    """Terminates each relationship that drops its FlowFiles, and adds a connection for each that holds them."""
    declared = {one["name"]: one for one in declaration_of(entry.member).get("relationships", ())}
    own = processor[OURS] or {}
    if entry.origin and entry.origin.member is entry.member:
        drops = dict.fromkeys(own.get("holds") or (), False)
    else:
        drops = outlets.of(path) or {
            name: declared.get(name, {}).get("ends_by_default", False) for name in entry.relationships()
        }
    terminated, retried = ({*current_names(entry.member, processor.get(key) or ())} for key in _SETTINGS)
    connected = {*current_names(entry.member, connected)}
    terminated = (terminated | {name for name, ends in drops.items() if ends}) - connected
    held = [name for name in drops if name not in connected | terminated]
    processor |= dict(zip(_SETTINGS, map(sorted, (terminated, retried)), strict=True))
    processor[OURS] = own | {"holds": held}
    for number, name in enumerate(held):
        _hold(lists, processor, f"{path}.{name}", name, number, declared.get(name, {}).get("parks", False))


def _hold(
    lists: dict[str, list[Json]], processor: Json, queue: str, relationship: str, number: int, parks: bool
) -> None:
    """As NiFi's users do it: FlowFiles are held before a funnel that leads nowhere, and parked in a loop."""
    group, mark = processor.get("groupIdentifier"), {OURS: {"held": True}}
    source = destination = {"id": processor.get("identifier"), "groupId": group, "type": "PROCESSOR"}
    if not parks:
        funnel = new("funnels", uuid_of(f"{queue}.funnel"), group) | mark
        match processor.get("position"):
            case {"x": float(x) | int(x), "y": float(y) | int(y)}:
                funnel["position"] = {"x": x + 400.0, "y": y + 60.0 * number}
        destination = {"id": funnel["identifier"], "groupId": group, "type": "FUNNEL"}
        lists["funnels"].append(funnel)
    own = {
        "source": source,
        "destination": destination,
        "selectedRelationships": [relationship],
        "backPressureObjectThreshold": 0,
        "backPressureDataSizeThreshold": "0 B",
        "prioritizers": [FIFO],
    }
    lists["connections"].append(new("connections", uuid_of(queue), group) | own | mark)
