"""A `Flow` to and from a process group in NiFi's JSON layout."""

from collections.abc import Callable

from headrace._component import Component, Json
from headrace._flow import Connection, Entry, Flow, Member, Unavailable
from headrace._functions import resolve
from headrace._native import Native, native_classes
from headrace._placeholder import Placeholder
from headrace.errors import InvalidFlowError

END_TYPES = {
    "processors": "PROCESSOR",
    "inputPorts": "INPUT_PORT",
    "outputPorts": "OUTPUT_PORT",
    "funnels": "FUNNEL",
}
_KINDS = (*END_TYPES, "controllerServices", "processGroups")
_ROOT = "root"


def to_definition(flow: Flow) -> tuple[Json, list[Json]]:
    """The flow's process group, and the parameter contexts that it names."""
    contexts: list[Json] = []
    return _group(flow, flow._identifier or _ROOT, _ROOT, None, contexts), contexts


def _group(flow: Flow, identifier: str, path: str, context: str | None, contexts: list[Json]) -> Json:
    if flow.parameters:
        parameters = [{"name": key, "value": text} for key, text in sorted(flow._parameter_texts().items())]
        contexts.append(
            {"name": path, "parameters": parameters, "inheritedParameterContexts": [context] * bool(context)}
        )
        context = path
    group: Json = {
        "identifier": identifier,
        "name": path.rpartition("/")[2],
        "parameterContextName": context,
        **{kind: [] for kind in _KINDS},
    }
    # Sorted, so that the order of declaration is no part of the flow.
    for own_name, entry in sorted(flow._entries.items()):
        if isinstance(entry.member, Flow):
            definition = _group(
                entry.member, entry.identifier(own_name), f"{path}/{own_name}", context, contexts
            )
        else:
            definition = {"identifier": own_name, "name": own_name} | _define(
                f"{path}/{own_name}", entry.member
            )
        group[entry.kind].append(definition | entry.settings)
    group["connections"] = [
        _connection(flow, identifier, one) for _, one in sorted(flow._connections.items())
    ]
    return group


def _define(path: str, member: Member | None) -> Json:
    try:
        return member._define() if isinstance(member, Component | Native | Placeholder) else {}
    except (TypeError, ValueError) as error:
        raise InvalidFlowError(f"a property of {path.partition('/')[2]!r}: {error}") from error


def _connection(flow: Flow, group: str, connection: Connection) -> Json:
    source = end_of(flow, group, connection.source, "outputPorts", _identifier)
    is_anonymous = source["type"] != "PROCESSOR" and connection.relationships == ("success",)
    return {
        "identifier": connection.id,
        "source": source,
        "destination": end_of(flow, group, connection.destination, "inputPorts", _identifier),
        "selectedRelationships": [""] if is_anonymous else sorted(connection.relationships),
        **connection.settings,
    }


def _identifier(entry: Entry, path: str) -> str:
    return entry.identifier(path.rpartition("/")[2])


def end_of(flow: Flow, group: str, path: str, ports: str, identify: Callable[[Entry, str], str]) -> Json:
    """`ports` is the kind that may be in a nested flow. An end that names nothing is left for validation."""
    name, _, port = path.partition("/")
    entry = flow._entries.get(name)
    if entry and isinstance(entry.member, Flow):
        inner = [own_name for own_name, one in entry.member._entries.items() if one.kind == ports]
        if port in inner or (not port and len(inner) == 1):
            port = port or inner[0]
            id = identify(entry.member._entries[port], f"{name}/{port}")
            return {"id": id, "groupId": identify(entry, name), "type": END_TYPES[ports]}
    is_own = entry is not None and not port
    return {
        "id": identify(entry, path) if entry and is_own else path,
        "groupId": group,
        "type": END_TYPES.get(entry.kind if entry and is_own else "", "PROCESSOR"),
    }


def from_definition(
    group: Json, contexts: list[Json], inherited: str | None = None, *, may_import: bool = True
) -> Flow:
    """The flow that `to_definition` was given. The classes that it names are imported, or are placeholders."""
    name = group.get("parameterContextName")
    own = [context for context in contexts if context["name"] == name and name != inherited]
    flow = Flow(
        parameters={one["name"]: one.get("value") for context in own for one in context["parameters"]}
    )
    flow._identifier = group["identifier"]
    for kind in _KINDS:
        for definition in group[kind]:
            identity = {"identifier": definition["identifier"]}
            if kind == "processGroups":
                entry = Entry(
                    kind, from_definition(definition, contexts, name, may_import=may_import), identity
                )
            elif kind in ("processors", "controllerServices"):
                member = restore(definition, may_import)
                is_owned = (
                    {"properties", "propertyDescriptors"} if not isinstance(member, Unavailable) else set()
                )
                entry = Entry(
                    kind, member, {key: value for key, value in definition.items() if key not in is_owned}
                )
            else:
                entry = Entry(kind, None, identity)
            flow._entries[definition.get("name", definition["identifier"])] = entry
    paths = _paths(flow)
    for definition in group["connections"]:
        settings = dict(definition)
        id, relationships = settings.pop("identifier"), settings.pop("selectedRelationships")
        source = _path(paths, settings.pop("source"), "OUTPUT_PORT")
        destination = _path(paths, settings.pop("destination"), "INPUT_PORT")
        names = tuple(relationship or "success" for relationship in relationships)
        flow._connections[id] = Connection(id, source, destination, names, settings)
    return flow


def _paths(flow: Flow) -> dict[tuple[str | None, str], str]:
    """What a connection can end at, by the identifier of the nested flow, if any, and its own."""
    paths: dict[tuple[str | None, str], str] = {}
    for name, entry in flow._entries.items():
        paths[None, entry.identifier(name)] = name
        if isinstance(entry.member, Flow):
            inner = entry.member._entries.items()
            paths |= {(entry.identifier(name), one.identifier(port)): f"{name}/{port}" for port, one in inner}
    return paths


def _path(paths: dict[tuple[str | None, str], str], end: Json, inner_type: str) -> str:
    inner = paths.get((end.get("groupId"), end["id"])) if end.get("type") == inner_type else None
    return inner or paths.get((None, end["id"])) or str(end["id"])


def restore(definition: Json, may_import: bool = True) -> Member:
    type_name = definition["type"]
    if type_name in native_classes():
        return native_classes()[type_name]._restore(definition)
    if ":" not in type_name or not may_import:
        return Placeholder(definition)
    try:
        component = resolve(type_name)
        if not (isinstance(component, type) and issubclass(component, Component)):
            return Unavailable(f"{type_name} is not a processor or a controller service")
        return component._restore(definition)
    except (TypeError, ValueError) as error:
        return Unavailable(str(error))
