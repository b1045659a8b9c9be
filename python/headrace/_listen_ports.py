"""What a flow listens on, found from declarations alone. Nothing here runs or imports a flow's code."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from headrace import _core
from headrace._component import Component, Json
from headrace._connector import DEFAULT, Deployable, built_flow
from headrace._flow import Entry, Flow
from headrace._native import Native
from headrace._placeholder import Placeholder
from headrace._port_declarations import port_descriptors
from headrace._secret import ENCRYPTED, ENVIRONMENT, LITERAL, MASK, WITHHELD
from headrace._table import Row, Table, counted
from headrace._units import PathLike
from headrace.errors import InvalidFlowError

LOOPBACK = "127.0.0.1"
MAX_PORTS = 200_000

_SECRETS = (ENCRYPTED, ENVIRONMENT, LITERAL, WITHHELD)
_COMPONENT_TYPES = {"processors": "Processor", "controllerServices": "ControllerService"}


@dataclass(frozen=True)
class DiscoveredPort:
    """One port on which one component listens. A range gives one for each of its ports."""

    #: `None` if it is required but unset, or cannot be resolved. An engine replaces 0 by the port that it got.
    port: int | None
    transport: Literal["TCP", "UDP"]
    application_protocols: list[str]
    #: Where it binds. `None` if that cannot be told, as for a type that only NiFi runs.
    host: str | None
    #: Its name, as `"group/name"` in a nested flow or a Connector.
    component: str
    component_type: Literal["Processor", "ControllerService"]
    component_class: str
    property: str
    #: The property's value as it is written, such as `"#{port}"`.
    declared: str | None = None
    #: In an engine, `running`, `stopped` and so on. In a flow, `disabled` or `None`.
    state: str | None = None
    #: Such as `"127.0.0.1:8080"`, while it is listening.
    bound_address: str | None = None
    #: Which engine it belongs to, where several answer together.
    node: str | None = None


@dataclass(frozen=True)
class Span:
    """The ports of one property."""

    ports: list[DiscoveredPort]

    @property
    def first(self) -> DiscoveredPort:
        return self.ports[0]

    def __str__(self) -> str:
        if self.first.port is None:
            return f"unresolved {self.first.declared}" if self.first.declared else "unset"
        return f"{self.first.port}{f'-{self.ports[-1].port}' * (len(self.ports) > 1)}"


class ListenPorts(Table[DiscoveredPort]):
    def __init__(self, ports: Iterable[DiscoveredPort] = (), unjudged: Iterable[str] = ()) -> None:
        super().__init__(ports, DiscoveredPort, "listen port")
        #: The types of which it is not known whether they listen. With none, the list is complete.
        self.unjudged = sorted(set(unjudged))

    def _spans(self) -> Iterator[Span]:
        by_property = groupby(self, lambda one: (one.node, one.component, one.property))
        return (Span(list(ports)) for _, ports in by_property)

    def _clashes(self) -> list[str]:
        return _core.port_clashes(json.dumps(list(map(vars, self))))

    def _rows_to_show(self) -> Iterable[Row]:
        for span in self._spans():
            one = span.first
            yield {
                "port": str(span),
                "transport": one.transport,
                "protocols": one.application_protocols,
                "host": one.host,
                "component": one.component,
                "property": one.property,
                "state": one.state,
                "node": one.node,
            }

    def _title(self) -> str:
        unjudged = f". Not judged: {', '.join(map(repr, self.unjudged))}" * bool(self.unjudged)
        return counted(len(self), self._noun) + unjudged


def listen_ports(
    flow: PathLike | Deployable | Mapping[str, Deployable], *, listen_host: str = LOOPBACK
) -> ListenPorts:
    """The listen ports of a flow file, a state directory, a flow, a Connector, or several of those by name.

    `listen_host` is that of the engine that will run it.
    """
    if isinstance(flow, str | os.PathLike):
        return _of_file(os.path.join(flow, "flow.json.gz") if os.path.isdir(flow) else flow, listen_host)
    found = _Discovery(listen_host)
    for name, given in (flow if isinstance(flow, Mapping) else {DEFAULT: flow}).items():
        found.add_flow(built_flow(name, given), "" if name == DEFAULT else f"{name}/")
    return found.result()


def _of_file(path: PathLike, listen_host: str) -> ListenPorts:
    from headrace._nifi import document, reading

    found = _Discovery(listen_host)
    try:
        envelope, group, place = document.unwrap(document.read(path))
        found.add_file(reading.from_document(envelope | {place: group}), envelope, "")
    except InvalidFlowError as error:
        raise InvalidFlowError(f"{os.fspath(path)} cannot be loaded: {error}") from None
    return found.result()


def listen_host_in(properties: Mapping[str, str]) -> str:
    return properties.get("headrace.listen.host", LOOPBACK)


def of_engine(text: str) -> ListenPorts:
    return ListenPorts(DiscoveredPort(**one) for one in json.loads(text))


class _Discovery:
    def __init__(self, listen_host: str) -> None:
        self.listen_host = listen_host
        self.ports: list[DiscoveredPort] = []
        self.unjudged: list[str] = []

    def result(self) -> ListenPorts:
        return ListenPorts(sorted(self.ports, key=lambda one: one.component), self.unjudged)

    def add_flow(self, flow: Flow, prefix: str) -> None:
        self.add_file(flow, flow._origin.file.envelope if flow._origin else {}, prefix)

    def add_file(self, flow: Flow, envelope: Json, prefix: str) -> None:
        """A flow, and what its file holds around it."""
        self._add_group(flow, prefix, {})
        if envelope:
            from headrace._nifi import listeners

            self.unjudged += listeners.unjudged_around(envelope)
            for inner, other in listeners.flows_around(envelope):
                self._add_group(other, prefix + inner, {})

    def _add_group(self, flow: Flow, prefix: str, outer: Mapping[str, str | None]) -> None:
        parameters = {**outer, **flow._parameter_texts()}
        if any(finding.setting == "versionedFlowCoordinates" for finding in flow._findings):
            self.unjudged.append(f"the group {prefix[:-1] or 'at the top'}, whose contents are in a registry")
        for name, entry in flow._entries.items():
            if isinstance(entry.member, Flow):
                self._add_group(entry.member, f"{prefix}{name}/", parameters)
            elif entry.kind in _COMPONENT_TYPES:
                self._add_component(prefix + name, entry, parameters)

    def _add_component(self, path: str, entry: Entry, parameters: Mapping[str, str | None]) -> None:
        member, default_host = entry.member, self.listen_host
        needed: list[str] = []
        if isinstance(member, Native | Component):
            declaration = member._declare()
            if not (descriptors := port_descriptors(declaration)):
                return
            definition = member._define()
            selectors = {(one.get("only_if") or "").partition("=")[0] for one in declaration["properties"]}
            # The file does not say which of its ports counts.
            if any(finding.setting in selectors for finding in entry.findings):
                self.unjudged.append(definition["type"])
            # One of several alternatives is required, so with none set it may be any.
            choices = [one["name"] for one in declaration["properties"] if one.get("only_if")]
            if not any(definition["properties"].get(name) for name in choices):
                needed = choices
        elif isinstance(member, Placeholder):
            from headrace._nifi import listeners

            definition = member._define()
            if (known := listeners.descriptors_of(member, path)) is None:
                return self.unjudged.append(member.type)
            descriptors, default_host = known, default_host if member._names_code else ""
        else:
            return self.unjudged.append(entry.settings["type"])
        values = definition["properties"]
        for name, descriptor in descriptors.items():
            ours, listen = descriptor["headrace"], descriptor["listenPortDefinition"]
            text = values.get(name) or ours.get("default")
            if _resolved(text or "", parameters) == "" and not ours["required"] and name not in needed:
                continue
            host = _resolved(values.get(ours.get("host")) or ours.get("defaultHost") or "", parameters)
            found = DiscoveredPort(
                port=None,
                transport=listen["transportProtocol"],
                application_protocols=[],
                host=None if host is None else host or default_host or None,
                component=path,
                component_type=_COMPONENT_TYPES[entry.kind],  # type: ignore[arg-type]
                component_class=definition["type"],
                property=descriptor.get("displayName") or name,
                declared=MASK if text and text.startswith(_SECRETS) else text,
                state="disabled" if entry.settings.get("scheduledState") == "DISABLED" else None,
            )
            ends = _core.parse_ports(_resolved(text or "", parameters) or "")
            for port in range(ends[0], ends[1] + 1) if ends else [None]:
                protocols = list(listen["applicationProtocols"])
                self.ports.append(replace(found, port=port, application_protocols=protocols))
            if len(self.ports) > MAX_PORTS:
                raise InvalidFlowError(f"it has more than {MAX_PORTS:,} listen ports")


def _resolved(text: str, parameters: Mapping[str, str | None]) -> str | None:
    """`None` if it rests on a secret, an expression or a missing parameter."""
    value = _core.substitute_parameters(text, dict(parameters)) if "#{" in text else text
    return None if value is None or any(mark in value for mark in ("${", *_SECRETS)) else value.strip()
