"""Makes a `Flow` of a NiFi file. Nothing that the file names is imported or run."""

import os
from collections import ChainMap, Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from headrace._component import Json
from headrace._flow import Connection, Entry, Flow
from headrace._native import Native, native_classes
from headrace._nifi import document, unsupported
from headrace._nifi.document import OURS, expect, objects
from headrace._nifi.properties import LEFT_OUT, migrate
from headrace._nifi.relationships import retire_relationships
from headrace._origin import Context, File, Finding, GroupOrigin, Origin
from headrace._placeholder import Placeholder
from headrace._secret import Secret
from headrace._units import PathLike
from headrace.errors import InvalidFlowError

MAX_GROUP_DEPTH = 40

_PORTS = ("inputPorts", "outputPorts")
_KINDS = ("processors", "controllerServices", *_PORTS, "funnels", "processGroups", "remoteProcessGroups")
_UNNAMED = {"funnels": "funnel", "remoteProcessGroups": "remote"}
_ESCAPES = str.maketrans({".": "%2E", "/": "%2F"})

# What the engine reads, with its type. An array holds text.
_PROCESSOR_SETTINGS: dict[str, type] = {
    **dict.fromkeys(["scheduledState", "schedulingStrategy", "schedulingPeriod", "penaltyDuration"], str),
    **dict.fromkeys(
        ["yieldDuration", "backoffMechanism", "maxBackoffPeriod", "executionNode", "onError"], str
    ),
    **dict.fromkeys(["concurrentlySchedulableTaskCount", "retryCount", "errorTries"], int),
    **dict.fromkeys(["autoTerminatedRelationships", "retriedRelationships"], list),
}
_CONNECTION_SETTINGS: dict[str, type] = {
    **dict.fromkeys(["backPressureDataSizeThreshold", "flowFileExpiration"], str),
    **dict.fromkeys(["loadBalanceStrategy", "partitioningAttribute"], str),
    **dict.fromkeys(["selectedRelationships", "prioritizers"], list),
    "backPressureObjectThreshold": int,
}


def load(path: PathLike, ignore: Collection[str]) -> Flow:
    try:
        return from_document(document.read(path), ignore)
    except InvalidFlowError as error:
        raise InvalidFlowError(f"{os.fspath(path)} cannot be loaded: {error}") from None


def from_document(whole: Json, ignore: Collection[str] = ()) -> Flow:
    envelope, group, place = document.unwrap(whole)
    return _Reader(File(envelope, place == "rootGroup"), ignore).flow(group, place)


def connectors_in(envelope: Json) -> Iterator[tuple[str, Flow]]:
    """The flows that a `flow.json.gz` holds beside its top group, by name."""
    listed = [(one, at) for one, at in objects(envelope, "connectors", "") if one.get("managedProcessGroup")]
    names = [expect(one.get("name"), str, f"{at[1:]}.name") for one, at in listed]
    for key, (one, _) in zip(_keys(names, [_identifier(*pair) for pair in listed]), listed, strict=True):
        own = {
            "rootGroup": one["managedProcessGroup"],
            "parameterContexts": one.get("parameterContexts", envelope.get("parameterContexts")),
            "connectors": [one | {"name": "default", "managedProcessGroup": None}],
        }
        yield key, from_document(own)


def with_connectors(whole: Json) -> Flow:
    """The top group of a `flow.json.gz`, with each Connector as a group in it."""
    flow = from_document(dict(whole))
    flow._entries |= {name: Entry("processGroups", one) for name, one in connectors_in(whole)}
    return flow


@cache
def _native_types() -> dict[str, type[Native]]:
    classes = native_classes()
    return {old: one for one in classes.values() for old in one._declaration["formerly"]} | classes


def _settings(definition: Json, types: dict[str, type], place: str) -> Json:
    settings = {key: value for key in types if (value := definition.get(key)) is not None}
    for key, value in settings.items():
        if type(value) is not types[key]:
            expect(value, types[key], f"{place}.{key}")
        if type(value) is list and not all(type(one) is str for one in value):
            raise InvalidFlowError(f"{place}.{key} must hold only text")
        if type(value) is int and not 0 <= value < 2 ** (63 if key.endswith("Threshold") else 31):
            raise InvalidFlowError(f"{place}.{key} is out of range")
    return settings


def _identifier(definition: Json, place: str) -> str:
    given = _settings(definition, dict.fromkeys(["identifier", "id", "instanceIdentifier"], str), place)
    return str(next(filter(None, given.values()), ""))


def _unique(texts: Iterable[str]) -> list[str]:
    """Numbers those that are empty or repeat."""
    seen: dict[str, None] = {}
    for position, text in enumerate(texts):
        while not text or text in seen:
            text = f"{text}~{position}"
        seen[text] = None
    return list(seen)


def _keys(names: list[str], identifiers: list[str]) -> list[str]:
    """A name that is plain and unique is its own key. No key depends on the order in the file."""
    counts = Counter(names)
    short = [
        name
        if name and counts[name] == 1 and name == name.translate(_ESCAPES)
        else f"{name}~{identifier[:8]}"
        for name, identifier in zip(names, identifiers, strict=True)
    ]
    counts = Counter(short)
    full = (
        key + identifier[8:] * (counts[key] > 1) for key, identifier in zip(short, identifiers, strict=True)
    )
    return _unique(key.translate(_ESCAPES) for key in full)


def _ours(definition: Json, place: str) -> Json:
    return expect(definition.get(OURS), dict, f"{place}.{OURS}")


def _listed(group: Json, kind: str, place: str) -> list[tuple[Json, str]]:
    """Without the funnels and connections that saving made for held queues."""
    return [(one, at) for one, at in objects(group, kind, place) if not _ours(one, at).get("held")]


class _Reader:
    def __init__(self, file: File, ignore: Collection[str]) -> None:
        self.file, self.ignore = file, ignore
        connectors = objects(file.envelope, "connectors", "")
        ours = [one for one, _ in connectors if one.get("name") == "default" and "version" in one]
        #: An engine stored it, so what is unset has our defaults and not NiFi's.
        self.is_stored = any(not one.get("imported") for one in ours)
        if ours:
            file.envelope = file.envelope | {"connectors": [one for one, _ in connectors if one not in ours]}

    def flow(self, group: Json, place: str) -> Flow:
        for provider, at in self._of_envelope("parameterProviders"):
            _identifier(provider, at[1:])
        for context, at in self._of_envelope("parameterContexts"):
            values = dict(_parameter(*pair) for pair in objects(context, "parameters", at[1:]))
            _settings(context, {"name": str, "inheritedParameterContexts": list}, at[1:])
            self.file.contexts[context.get("name") or ""] = Context(context, values, dict(values))
        flow = self._group(group, place, "", {}, set())
        flow._identifier = _identifier(group, place) or None
        flow._findings += unsupported.of_envelope(self.file.envelope)
        retire_relationships(flow)
        return flow

    def _of_envelope(self, key: str) -> list[tuple[Json, str]]:
        """A flow.json.gz has these in an array, and a flow definition in an object."""
        given = self.file.envelope.get(key)
        return objects({key: list(given.values()) if isinstance(given, dict) else given}, key, "")

    def _judged(self, findings: Iterable[Finding]) -> list[Finding]:
        return [replace(one, blocks=False) if one.setting in self.ignore else one for one in findings]

    def _group(
        self, group: Json, place: str, prefix: str, services: dict[str, str], variables: set[str]
    ) -> Flow:
        """`services` has the identifier of each one in sight, by its instance's."""
        if prefix.count("/") > MAX_GROUP_DEPTH:
            raise InvalidFlowError(f"{place} is nested more than {MAX_GROUP_DEPTH} groups deep")
        members = [(kind, *pair) for kind in _KINDS for pair in _listed(group, kind, place)]
        identifiers = _unique(_identifier(one, at) for _, one, at in members)
        names = [
            expect(one.get("name"), str, f"{at}.name") or _UNNAMED.get(kind, "") for kind, one, at in members
        ]
        variables = variables | expect(group.get("variables"), dict, f"{place}.variables").keys()
        services = services | {
            str(one.get("instanceIdentifier") or identifier): identifier
            for (kind, one, _), identifier in zip(members, identifiers, strict=True)
            if kind == "controllerServices"
        }

        flow = Flow()
        context = expect(group.get("parameterContextName"), str, f"{place}.parameterContextName")
        flow.parameters = ChainMap(*self._inherited(context)) if context else {}
        flow._findings = self._judged([*unsupported.of_any(group), *unsupported.of_group(group, not members)])
        origin = GroupOrigin(self.file, group, flow.parameters)
        for (kind, one, at), identifier, key in zip(
            members, identifiers, _keys(names, identifiers), strict=True
        ):
            if kind == "processGroups":
                entry = Entry(kind, self._group(one, at, f"{prefix}{key}/", services, variables))
            else:
                entry = self._entry(kind, one, at, services, variables, flow.parameters)
                entry.findings = self._judged([*entry.findings, *unsupported.of_any(one)])
            entry.settings["identifier"] = identifier
            if not self.is_stored:
                entry.origin = Origin(kind, one, entry.member, dict(entry.settings))
            flow._entries[key] = entry
        for one, connection in _connections(flow, group, place, prefix):
            flow._connections[connection.id] = connection
            origin.connections[connection.id] = one, connection
        flow._origin = None if self.is_stored else origin
        return flow

    def _inherited(self, name: str) -> Iterator[dict[str, object]]:
        pending, seen = [name], set()
        while pending:
            if (name := pending.pop()) not in seen:
                seen.add(name)
                context = self.file.contexts.setdefault(name, Context(None, {}, {}))
                pending += reversed((context.definition or {}).get("inheritedParameterContexts") or [])
                yield context.values

    def _entry(
        self,
        kind: str,
        one: Json,
        place: str,
        services: dict[str, str],
        variables: set[str],
        parameters: Mapping[str, object],
    ) -> Entry:
        if kind == "remoteProcessGroups":
            return Entry("processors", Placeholder({"type": "RemoteProcessGroup", "properties": {}}))
        if kind in (*_PORTS, "funnels"):
            return Entry(kind, findings=list(unsupported.of_port(one)))
        type_name = expect(one.get("type"), str, f"{place}.type")
        written = expect(one.get("properties"), dict, f"{place}.properties")
        ours = expect(_ours(one, place).get("properties"), dict, f"{place}.{OURS}.properties")
        unset = {name for name, text in ours.items() if text is None}
        written = written | {name: text for name, text in ours.items() if name not in unset}
        _settings(_ours(one, place), {"holds": list}, f"{place}.{OURS}")
        for name, text in written.items():
            if text is not None and type(text) is not str:
                written[name] = _scalar(text, f"{place}.properties.{name}")
            elif text in services:
                written[name] = services[text]
        settings = _settings(one, _PROCESSOR_SETTINGS, place) if kind == "processors" else {}
        if (native := _native_types().get(type_name)) is None:
            expect(one.get("propertyDescriptors"), dict, f"{place}.propertyDescriptors")
            return Entry(kind, Placeholder(one | {"type": type_name, "properties": written}), settings)
        properties, findings = migrate(
            native._declaration, written, parameters, lambda name: not self.is_stored and name not in unset
        )
        findings += unsupported.of_native(one)
        findings += unsupported.of_properties(type_name, properties)
        findings += unsupported.of_variables(properties, variables)
        return Entry(kind, native._restore({"properties": properties}), settings, findings)


def _scalar(value: object, place: str) -> str:
    """Files that were written by hand have bare numbers and booleans."""
    return str(value).lower() if isinstance(value, int | float) else expect(value, str, place)


def _parameter(parameter: Json, place: str) -> tuple[str, object]:
    name = expect(parameter.get("name"), str, f"{place}.name")
    value = _ours(parameter, place).get("value", parameter.get("value"))
    is_elsewhere = parameter.get("provided") or parameter.get("referencedAssets")
    if value == "provided:parameter" or (value is None and (parameter.get("sensitive") or is_elsewhere)):
        return name, Secret._of(LEFT_OUT)
    text = None if value is None else _scalar(value, f"{place}.value")
    return name, Secret._of(text) if text and parameter.get("sensitive") else text


def _connections(flow: Flow, group: Json, place: str, prefix: str) -> Iterator[tuple[Json, Connection]]:
    # By the identifier of the child group, if any, and that of the end. Identifiers repeat between groups.
    ends: dict[tuple[str | None, str], str] = {}
    for key, entry in flow._entries.items():
        identifier = entry.settings["identifier"]
        ends[None, identifier] = key
        if isinstance(entry.member, Flow):
            inner = {
                one.settings["identifier"]: name
                for name, one in entry.member._entries.items()
                if one.kind in _PORTS
            }
            for port, name in inner.items():
                ends[identifier, port] = f"{key}/{name}"
                ends.setdefault((None, port), f"{key}/{name}")

    def locate(connection: Json, side: str, at: str) -> str:
        end = expect(connection.get(side), dict, f"{at}.{side}")
        _settings(end, {"id": str, "groupId": str, "type": str}, f"{at}.{side}")
        owner, own = end.get("groupId"), end.get("id") or ""
        if (end.get("type") or "").startswith("REMOTE"):
            own = owner or own
        return ends.get((owner, own)) or ends.get((None, own), own)

    listed = _listed(group, "connections", place)
    # A slash stays, since the default id of a connection to a nested port has one.
    ids = _unique(_identifier(one, at).removeprefix(prefix).replace(".", "%2E") for one, at in listed)
    for id, (one, at) in zip(ids, listed, strict=True):
        settings = _settings(one, _CONNECTION_SETTINGS, at)
        relationships = tuple(
            name or "success" for name in settings.pop("selectedRelationships", None) or [""]
        )
        yield (
            one,
            Connection(
                id, locate(one, "source", at), locate(one, "destination", at), relationships, settings
            ),
        )
