"""Writes a `Flow` as NiFi would. What was loaded and has not changed goes back exactly as it came."""

from collections.abc import Collection, Iterator
from pathlib import Path

from headrace import _core
from headrace._component import Component, Json
from headrace._definition import end_of
from headrace._flow import Connection, Entry, Flow
from headrace._native import Native
from headrace._nifi import document, unsupported
from headrace._nifi.contexts import Contexts
from headrace._nifi.document import OURS
from headrace._nifi.layout import DATAFLOW, FIFO, LISTS, bundle_of, new, uuid_of
from headrace._nifi.properties import selector_of
from headrace._nifi.relationships import Outlets, current_names, declaration_of, settle
from headrace._origin import Context, File
from headrace._placeholder import Placeholder
from headrace._port_declarations import port_descriptors
from headrace._properties import Properties, load_properties
from headrace._report import Problem, Report
from headrace._secret import ENCRYPTED, ENVIRONMENT, LITERAL, WITHHELD, Secret, is_sensitive, sensitive_key
from headrace._units import PathLike, parameter_text
from headrace.errors import InvalidFlowError


def save(flow: Flow, path: PathLike, properties: Properties | None) -> Report:
    is_dataflow = Path(path).suffix == ".gz"
    # NiFi decrypts only its own flow.json.gz.
    key = sensitive_key(load_properties(properties)) if is_dataflow else None
    writer = _Writer(flow, Path(path).name.partition(".")[0] or "flow", is_dataflow, key)
    document.write(path, writer.document(flow))
    return Report(writer.problems)


def definition_of(flow: Flow, name: str) -> Json:
    return _Writer(flow, name, is_dataflow=False, key=None).document(flow)


def _identifier(entry: Entry, path: str) -> str:
    return entry.settings["identifier"] if entry.origin else uuid_of(path)


def _groups(group: Json) -> Iterator[Json]:
    yield group
    for child in group.get("processGroups") or ():
        yield from _groups(child)


def _follow_references(sensitive: set[str], contexts: Collection[Context]) -> None:
    """Adds the parameters that the sensitive ones stand for."""
    pending = list(sensitive)
    while pending:
        name = pending.pop()
        for value in (context.values.get(name) for context in contexts):
            found = (
                {*_core.sensitive_parameters(value, True)} - sensitive if isinstance(value, str) else set()
            )
            sensitive |= found
            pending += found


class _Writer:
    def __init__(self, flow: Flow, name: str, is_dataflow: bool, key: _core.SensitiveKey | None) -> None:
        self.name, self.is_dataflow, self.key, self.outlets = name, is_dataflow, key, Outlets(flow)
        self.problems: list[Problem] = []
        #: The properties that NiFi does not let use a sensitive parameter, with the parameters that they use.
        self.open_uses: list[tuple[str, str, list[str]]] = []
        self.contexts = Contexts()
        self.sensitive_parameters: set[str] = set()
        #: Those that only unchanged parts of a loaded file use as secrets. An unchanged value goes back as it came.
        self.sensitive_if_changed: set[str] = set()

    def document(self, flow: Flow) -> Json:
        file = flow._origin.file if flow._origin else File({}, self.is_dataflow)
        own = (
            flow._origin.definition
            if flow._origin
            else new("processGroups", uuid_of(""), None) | {"name": self.name}
        )
        group = self._group(flow, own, "", None, {})
        if file.is_dataflow != self.is_dataflow:
            self._convert(group)
        kept = self.contexts.kept(one.get("parameterContextName") or "" for one in _groups(group))
        for sensitive in (self.sensitive_parameters, self.sensitive_if_changed):
            _follow_references(sensitive, kept.values())
        contexts = {name: self._context(name, one) for name, one in kept.items()}
        for path, name, used in self.open_uses:
            if secret := next((one for one in used if one in self.sensitive_parameters), None):
                reason = f"{name}: in NiFi, #{{{secret}}} must be the whole value of a sensitive property"
                self.problems.append(Problem(path, reason))
        envelope, shape = dict(file.envelope), list if self.is_dataflow else dict
        if not isinstance(envelope.get("parameterProviders"), shape) and (
            self.is_dataflow or file.is_dataflow
        ):
            providers = envelope.get("parameterProviders") or []
            listed = list(providers.values()) if isinstance(providers, dict) else providers
            envelope["parameterProviders"] = (
                listed if self.is_dataflow else {one.get("identifier"): one for one in listed}
            )
        if self.is_dataflow:
            return DATAFLOW | envelope | {"rootGroup": group, "parameterContexts": list(contexts.values())}
        envelope.setdefault("flowEncodingVersion", "1.0")
        return envelope | {"flowContents": group, "parameterContexts": contexts}

    def _convert(self, top: Json) -> None:
        """A flow.json.gz knows everything by its instance's identifier, and a definition by the portable one."""
        groups = list(_groups(top))
        services = [one for group in groups for one in group.get("controllerServices") or ()]
        pairs = [
            (one.get("identifier"), one["instanceIdentifier"])
            for one in services
            if one.get("instanceIdentifier")
        ]
        renamed = dict(pair if self.is_dataflow else pair[::-1] for pair in pairs)
        for one in [top, *(one for group in groups for kind in LISTS for one in group.get(kind) or ())]:
            if self.is_dataflow:
                one.setdefault("instanceIdentifier", one.get("identifier"))
            if renamed and isinstance(one.get("properties"), dict):
                one["properties"] = {
                    name: renamed.get(str(text), text) for name, text in one["properties"].items()
                }

    def _group(
        self, flow: Flow, own: Json, prefix: str, context: str | None, services: dict[str, str]
    ) -> Json:
        """`services` has the identifier of each one in sight, by its name."""
        context = self._context_of(flow, prefix, context)
        group = own | (
            {"parameterContextName": context} if context or own.get("parameterContextName") else {}
        )
        identifiers = {name: _identifier(entry, prefix + name) for name, entry in flow._entries.items()}
        services = services | {
            name: identifiers[name]
            for name, entry in flow._entries.items()
            if entry.kind == "controllerServices"
        }
        connected = flow._connected()
        lists: dict[str, list[Json]] = {kind: [] for kind in LISTS}
        parent = own.get("identifier")
        for number, (name, entry) in enumerate(flow._entries.items()):
            origin, path = entry.origin, prefix + name
            if origin and origin.member is entry.member:
                kind, definition = origin.kind, origin.definition
                if isinstance(entry.member, Native | Placeholder):
                    self._examine_loaded(path, entry.member, definition, services)
            else:
                kind, definition = (
                    entry.kind,
                    new(entry.kind, identifiers[name], parent, number) | {"name": name},
                )
                if isinstance(entry.member, Flow) and entry.member._origin:
                    definition = entry.member._origin.definition | definition
                elif origin and origin.kind == kind:
                    definition |= {
                        key: value for key, value in origin.definition.items() if key != "annotationData"
                    }
                if isinstance(entry.member, Component | Native | Placeholder):
                    definition |= self._component(path, entry.member, services)
            loaded = origin.settings if origin else {"identifier": entry.settings.get("identifier")}
            definition = definition | {
                key: value for key, value in entry.settings.items() if loaded.get(key) != value
            }
            if isinstance(entry.member, Flow):
                definition = self._group(entry.member, definition, f"{path}/", context, services)
            elif kind == "processors" and OURS in definition:
                settle(lists, definition, path, entry, connected.get(name, set()), self.outlets)
            lists[kind].append(definition)
        lists["connections"] += [_connection(flow, one, parent, prefix) for one in flow._connections.values()]
        return group | {kind: listed for kind, listed in lists.items() if listed or own.get(kind)}

    def _context_of(self, flow: Flow, prefix: str, outer: str | None) -> str | None:
        if flow._origin:
            names = self.contexts.adopt(flow._origin.file)
            named = names.get(flow._origin.definition.get("parameterContextName") or "")
            if flow.parameters is flow._origin.parameters and (named or not flow.parameters):
                is_changed = any(
                    not one.origin or one.origin.member is not one.member for one in flow._entries.values()
                )
                if named in self.contexts.replaced and self.contexts.covers(outer, flow.parameters):
                    return outer
                return named or (outer if is_changed else None)
            self.contexts.replaced.add(named or "")
        if not flow.parameters:
            return outer
        return self.contexts.add(f"{self.name}/{prefix}".rstrip("/"), dict(flow.parameters), outer)

    def _examine_loaded(
        self, path: str, member: Native | Placeholder, definition: Json, services: dict[str, str]
    ) -> None:
        """Notes the problems and the secrets of a component that goes back as it came."""
        if OURS in definition:
            self._component(path, member, services)
            return
        declaration = declaration_of(member)
        for name, text in member._define()["properties"].items():
            if text and "#{" in text:
                is_secret = is_sensitive(declaration, name)
                self.sensitive_if_changed.update(_core.sensitive_parameters(text, is_secret))
            self._check_ciphertext(path, name, text)

    def _check_ciphertext(self, path: str | None, name: str, text: object) -> None:
        """Loading decrypts nothing, so saving can neither change the key nor leave it out."""
        is_encrypted = isinstance(text, str) and text.startswith(ENCRYPTED)
        if is_encrypted and (self.key.fails_on(str(text)) if self.key else not self.is_dataflow):
            reason = f"{name}: its secret stays encrypted with the key of the file that it came from"
            self.problems.append(Problem(path or "", reason, blocks=False))

    def _context(self, name: str, context: Context) -> Json:
        definition = context.definition or {}
        earlier = {one.get("name"): one for one in definition.get("parameters") or ()}
        parameters = []
        for key, value in context.values.items():
            parameter = earlier.get(key, {})
            is_new_secret = key in self.sensitive_parameters and not parameter.get("sensitive")
            if key not in context.loaded or context.loaded[key] != value or is_new_secret:
                if (
                    isinstance(value, Secret)
                    or parameter.get("sensitive")
                    or key in self.sensitive_if_changed
                ):
                    self.sensitive_parameters.add(key)
                is_secret = key in self.sensitive_parameters
                text, ours = (
                    (None, None)
                    if value is None
                    else self._value(None, key, parameter_text(value), is_secret)
                )
                parameter = parameter | {
                    "name": key,
                    "sensitive": is_secret,
                    "provided": False,
                    "value": text,
                }
                parameter[OURS] = {"value": ours} if ours else {}
            else:
                self._check_ciphertext(None, key, parameter.get("value"))
            parameters.append(parameter)
        if self.is_dataflow and not definition.get("instanceIdentifier"):
            definition = definition | {"instanceIdentifier": uuid_of(f"parameters of {name}")}
        return definition | {"name": name, "parameters": parameters}

    def _value(
        self, path: str | None, name: str, text: str, is_secret: bool
    ) -> tuple[str | None, str | None]:
        """A property or, without a path, a parameter: what NiFi is given, and what we keep beside that."""
        if "#{" in text and not text.startswith(LITERAL):
            self.sensitive_parameters.update(_core.sensitive_parameters(text, is_secret))
            is_whole = text.startswith("#{") and text.find("}") == len(text) - 1
            if path and not (is_secret and is_whole):
                self.open_uses.append((path, name, _core.sensitive_parameters(text, True)))
        self._check_ciphertext(path, name, text)
        sealed = _core.exported(path, name, text, is_secret, self.key)
        is_ours = sealed.startswith((ENVIRONMENT, WITHHELD)) or (
            sealed.startswith(ENCRYPTED) and not self.is_dataflow
        )
        if is_ours or WITHHELD in sealed:
            reason = f"{name}: NiFi will not find its secret in the file. Enter it there"
            self.problems.append(Problem(path or "", reason, blocks=False))
        return (None, sealed) if is_ours else (sealed, None)

    def _component(
        self, path: str, member: Component | Native | Placeholder, services: dict[str, str]
    ) -> Json:
        definition, declaration = member._define(), declaration_of(member)
        type_name, declared = (
            definition["type"],
            {one["name"]: one for one in declaration.get("properties", ())},
        )
        defaults = {
            name: one["default"] for name, one in declared.items() if one.get("nifi_default") is not None
        }
        given, theirs, descriptors = defaults | definition["properties"], {}, {}
        #: What only this engine reads. `None` keeps NiFi's default from applying.
        ours: dict[str, str | None] = {}
        for name, text in given.items():
            one = declared.get(name) or declaration.get("dynamic") or {}
            if text is None:
                if not one.get("extension") and (limit := one.get("nifi_default")):
                    reason = f"{name}: it has no limit here, and NiFi's is {limit}"
                    self.problems.append(Problem(path, reason, blocks=False))
                if one.get("nifi_default") is not None:
                    ours[name] = None
                continue
            is_service, is_secret = one.get("kind") == "service", is_sensitive(declaration, name)
            value, kept = self._value(path, name, services.get(text, text) if is_service else text, is_secret)
            if one.get("extension"):
                value, kept = None, kept or value
                if text != one.get("nifi_default"):
                    self.problems.append(Problem(path, f"{name}: NiFi has no such property", blocks=False))
            if kept is not None:
                ours[name] = kept
            if value is not None:
                # Every release of NiFi understands the oldest name, and only recent ones the newest.
                key = (one.get("formerly") or [name])[0]
                theirs[key] = value
                for selector, choice in selector_of(one).items():
                    if theirs.setdefault(selector, choice) != choice:
                        raise InvalidFlowError(
                            f"{path!r}: {name} is set beside its alternative. Set only one"
                        )
                descriptors[key] = {
                    "name": key,
                    "displayName": name,
                    "sensitive": is_secret,
                    "identifiesControllerService": is_service,
                }
        for name, ports in (definition.get("propertyDescriptors") or port_descriptors(declaration)).items():
            key = next((key for key, one in descriptors.items() if one["displayName"] == name), name)
            descriptors[key] = descriptors.get(key, {}) | ports | {"name": key}
        if not type_name.startswith("org.apache.nifi."):
            self.problems.append(Problem(path, f"NiFi has no component type {type_name!r}"))
        self.problems += [
            Problem(path, f"{one.setting}: {one.reason}", one.blocks)
            for one in unsupported.of_properties(type_name, given)
        ]
        return definition | {
            "bundle": bundle_of(type_name),
            "properties": theirs,
            "propertyDescriptors": descriptors,
            OURS: {"properties": ours},
        }


def _connection(flow: Flow, connection: Connection, group: str | None, prefix: str) -> Json:
    def identify(entry: Entry, path: str) -> str:
        return _identifier(entry, prefix + path)

    ends = {
        "source": end_of(flow, group or "", connection.source, "outputPorts", identify),
        "destination": end_of(flow, group or "", connection.destination, "inputPorts", identify),
    }
    earlier, loaded = flow._origin.connections.get(connection.id, ({}, None)) if flow._origin else ({}, None)
    if loaded is connection:
        # A processor may have taken the place of a remote group.
        entries = {side: flow._entries.get(getattr(connection, side)) for side in ends}
        moved = [
            side
            for side, one in entries.items()
            if one and one.origin and one.origin.kind != one.kind and one.origin.member is not one.member
        ]
        return (
            earlier
            | {side: ends[side] for side in moved}
            | ({"selectedRelationships": ["success"]} if "source" in moved else {})
        )
    source = flow._entries.get(connection.source)
    prioritizers = connection.settings.get("prioritizers") or []
    return (
        new("connections", uuid_of(f"{prefix}{connection.id}.queue"), group)
        | connection.settings
        | ends
        | {
            # Its id, so that the queue is the same one when the file is loaded again.
            "identifier": prefix + connection.id,
            "selectedRelationships": current_names(source.member, connection.relationships)
            if source and source.kind == "processors"
            else [""],
            # Without one, NiFi's order is unspecified.
            "prioritizers": prioritizers if FIFO in prioritizers else [*prioritizers, FIFO],
        }
    )
