"""What the engine calls in Python: the adapters around users' components and Connectors."""

import json
from collections.abc import Callable, Mapping

from headrace import _core
from headrace._component import Component, Json, Processor
from headrace._connector import DEFAULT, Connector, Deployable, as_connector, flow_of
from headrace._definition import from_definition, to_definition
from headrace._flow import Flow, Unavailable
from headrace._functions import Function, is_same, reference_to
from headrace._listen_ports import LOOPBACK, listen_host_in
from headrace._native import Native
from headrace._properties import Properties, load_properties
from headrace._report import Report, findings, report, without_placeholders
from headrace._secret import sensitive_key
from headrace._short_forms import FunctionProcessor


class Runtime:
    """A component with its resolved properties, which it gets only as it starts: until then, an earlier
    flow may still be running the same object."""

    def __init__(
        self, component: Component, values: Mapping[str, object], endpoints: Mapping[str, _core.Endpoint]
    ) -> None:
        self.component, self._values, self._endpoints = component, values, endpoints
        self.routes = component._routes() if isinstance(component, Processor) else []
        self._worker = component._worker() if isinstance(component, Processor) else component

    def on_start(self) -> None:
        self.component._take_resolved(self._values)
        self.component._endpoints = self._endpoints
        self._worker.on_start()

    def on_trigger(self, session: _core.Session) -> None:
        assert isinstance(self._worker, Processor)
        self._worker.on_trigger(session)

    def on_stop(self, session: _core.Session | None = None) -> None:
        try:
            if session is not None and isinstance(self._worker, Processor):
                self._worker.before_stop(session)
        finally:
            self._worker.on_stop()


class Hosted:
    """A Python processor or service, as the type that the engine builds it from."""

    def __init__(self, component: Component) -> None:
        self.component, self.given = component, component._given()
        self.declaration = json.dumps(component._declare())

    def build(
        self,
        declared: list[str | None],
        dynamic: list[tuple[str, str]],
        services: Mapping[str, object],
        endpoints: Mapping[str, _core.Endpoint],
    ) -> tuple[Runtime, list[str]]:
        if dynamic:
            # Its routes may depend on them, and are asked for before it starts.
            vars(self.component)["dynamic_properties"] = dict(dynamic)
        values: dict[str, object] = {}
        problems = []
        for (name, declaration), text in zip(self.component._properties.items(), declared, strict=True):
            try:
                values[name] = None if text is None else self._value(name, declaration.type, text, services)
            except ValueError as error:
                problems.append(f"{name}: {error}")
        return Runtime(self.component, values, endpoints), problems

    def _value(self, name: str, wanted: type, text: str, services: Mapping[str, object]) -> object:
        declaration, given = self.component._properties[name], self.given.get(name)
        if isinstance(given, Function) and isinstance(self.component, FunctionProcessor):
            given.check(self.component._argument_count)
            return given
        if declaration.kind != "service":
            return declaration.parse(text)
        if text not in services or not isinstance(services[text], wanted):
            raise ValueError(f"the controller service {text!r} is not a {wanted.__name__}")
        return services[text]

    def is_same(self, other: object) -> bool:
        return isinstance(other, Hosted) and is_same(self._fingerprint(), other._fingerprint())

    def _fingerprint(self) -> tuple[object, ...]:
        """What the engine cannot see in the definition."""
        component = self.component
        if isinstance(component, FunctionProcessor) and type(component).__module__.startswith("headrace."):
            return type(component), component.function.given
        return type(component), component._arguments


class HostedFunction:
    """The function of a built-in processor."""

    def __init__(self, native: Native, function: Function) -> None:
        self.function, self.declaration = function, json.dumps(native._declaration)

    def build(self, *resolved: object) -> tuple[Function, list[str]]:
        try:
            self.function.check(1)
        except ValueError as error:
            return self.function, [f"function: {error}"]
        return self.function, []

    def is_same(self, other: object) -> bool:
        return isinstance(other, HostedFunction) and is_same(self.function.given, other.function.given)


class HostedConnector:
    def __init__(
        self, name: str, connector: Connector, key: _core.SensitiveKey | None, stored: Json | None = None
    ) -> None:
        connector._resolve(is_complete=True)
        self.key = key
        self.name, self.version, self.previous_name = name, connector.version, connector.previous_name
        own_type = None if type(connector) is Connector else reference_to(type(connector))
        self.type = stored.get("type") if stored else own_type
        self.properties = stored["properties"] if stored else connector._stored_properties()
        self.evolve_flow: Callable[[_core.FlowEvolutionContext], None] = connector.evolve_flow
        self._connector = connector

    def build_flow(self) -> tuple[str, str, dict[str, object]]:
        flow = flow_of(self.name, self._connector)
        if any(problem.blocks for problem in findings(flow)):
            raise _report(flow, self.key)._as_error()
        flow = without_placeholders(flow, may_import=True)
        hosted: dict[str, object] = {}
        group, contexts = to_definition(flow)
        for path, entry in flow._walk():
            if isinstance(entry.member, Unavailable):
                hosted[path] = entry.member.reason
            elif isinstance(entry.member, Component):
                hosted[path] = Hosted(entry.member)
            elif isinstance(entry.member, Native) and entry.member._implementation:
                hosted[path] = Hosted(entry.member._implementation())
            elif isinstance(entry.member, Native) and entry.member._function:
                hosted[path] = HostedFunction(entry.member, entry.member._function)
        return json.dumps(group), json.dumps(contexts), hosted


def _report(flow: Flow, key: _core.SensitiveKey | None, listen_host: str = LOOPBACK) -> Report:
    return report(
        flow, lambda complete: _core.Update([HostedConnector(DEFAULT, Connector(complete), key)]), listen_host
    )


def report_on(flow: Flow, properties: Properties | None) -> Report:
    settings = load_properties(properties)
    return _report(flow, sensitive_key(settings), listen_host_in(settings))


def host(
    flow: Deployable | None,
    connectors: Mapping[str, Deployable] | None,
    name: str = DEFAULT,
    key: _core.SensitiveKey | None = None,
) -> list[HostedConnector]:
    named = [*([] if flow is None else [(name, flow)]), *(connectors or {}).items()]
    if len(dict(named)) < len(named):
        raise TypeError(f"the Connector {name!r} was given twice")
    return [HostedConnector(name, as_connector(given), key) for name, given in named]


def stored_flows(dataflow: Json, *, may_import: bool = False) -> dict[str, Flow]:
    """The flows of a stored document, by Connector."""
    if _is_imported(dataflow):
        from headrace._nifi.reading import from_document

        return {DEFAULT: from_document(dict(dataflow))}
    flows = {}
    for stored in dataflow["connectors"]:
        group = stored.get("managedProcessGroup")
        contexts = (stored if group else dataflow)["parameterContexts"]
        flows[stored["name"]] = from_definition(
            group or dataflow["rootGroup"], contexts, may_import=may_import
        )
    return flows


def _is_imported(dataflow: Json) -> bool:
    return any(stored.get("imported") for stored in dataflow["connectors"])


def host_stored(dataflow: Json, key: _core.SensitiveKey | None) -> list[HostedConnector]:
    """The Connectors of a stored flow, without their own code."""
    flows = stored_flows(dataflow, may_import=True)
    if _is_imported(dataflow):
        return host(flows[DEFAULT], None, key=key)
    return [
        HostedConnector(one["name"], Connector(flows[one["name"]], version=one["version"]), key, one)
        for one in dataflow["connectors"]
    ]
