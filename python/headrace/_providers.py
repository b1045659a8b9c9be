"""Choosing an engine's flow provider and audit service, and the adapters through which it calls them."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from headrace import _core
from headrace._audit import Action, AuditService, History, HistoryQuery
from headrace._persistence import (
    FileFlowProvider,
    FlowPersistenceProvider,
    ProviderContext,
    SaveContext,
    VersionedDataflow,
)
from headrace._wire import from_wire, to_datetime, to_wire
from headrace.errors import PersistenceError

type Audit = AuditService | Callable[[list[Action]], object]


class Kind(NamedTuple):
    base: type
    #: What makes an object one, whatever its class.
    method: str
    prefix: str
    entry_points: str
    #: The names of the default, which runs in Rust.
    defaults: tuple[str, ...]
    included: Mapping[str, str]


_FLOW = Kind(
    FlowPersistenceProvider,
    "load_flow",
    "nifi.flow.persistence.provider.",
    "headrace.flow_persistence",
    ("file", "org.apache.nifi.controller.flow.StandardFlowPersistenceProvider"),
    {"postgres": "headrace.postgres:PostgresFlowProvider", "s3": "headrace.s3:S3FlowProvider"},
)
_AUDIT = Kind(
    AuditService,
    "add_actions",
    "nifi.audit.service.",
    "headrace.audit",
    ("sqlite", "org.apache.nifi.admin.service.EntityStoreAuditService"),
    {"postgres": "headrace.postgres:PostgresAuditService"},
)
_FILE_FALLBACKS = (
    "file",
    *(f"archive.{name}" for name in ["enabled", "dir", "max.time", "max.storage", "max.count"]),
)


class Adapter:
    """Answers the engine's calls, each a method's name and its arguments as JSON."""

    def __init__(self, given: Any, base: type) -> None:
        self._given, self._base = given, base

    def __call__(self, method: str, arguments: str) -> str:
        try:
            return to_wire(getattr(self, method)(*json.loads(arguments)))
        except PersistenceError:
            raise
        except Exception as error:
            name = getattr(self._given, "__qualname__", f"{type(self._given).__name__}.{method}")
            told = f"{name} failed: {type(error).__name__}: {error}"
            # The cause is the user's own exception, which cannot be masked.
            raise PersistenceError(masked := _core.redact(told)) from (error if masked == told else None)

    def _call(self, method: str, *arguments: object) -> Any:
        """An object that is no subclass gets the base's optional methods all the same."""
        own = getattr(self._given, method, None)
        answer = own(*arguments) if own else getattr(self._base, method)(self._given, *arguments)
        return _finished(answer)

    def initialize(self, directory: str | None, properties: dict[str, str]) -> None:
        self._call("initialize", ProviderContext(None if directory is None else Path(directory), properties))


def _finished(answer: Any) -> Any:
    """A coroutine has done nothing yet, so it must not pass for an acknowledgement."""
    if hasattr(answer, "__await__"):
        getattr(answer, "close", lambda: None)()
        raise TypeError("it must be an ordinary function, not an async one")
    return answer


class FlowAdapter(Adapter):
    def kind(self) -> str:
        return "file" if isinstance(self._given, FileFlowProvider) else type(self._given).__qualname__

    def load_flow(self) -> object:
        return _as_flow(self._call("load_flow"))

    def save_flow(self, flow: dict[str, Any], description: str, user: str) -> None:
        self._call("save_flow", SaveContext(VersionedDataflow(flow), description, user))

    def list_archives(self) -> object:
        listed = self._call("list_archives")
        return None if listed is None else list(listed)

    def load_archive(self, id: str) -> object:
        return _as_flow(self._call("load_archive", id))


def _as_flow(loaded: object) -> object:
    if not isinstance(loaded, Mapping | None):
        raise TypeError(f"it must return a flow's JSON data as a dict, or None, not {type(loaded).__name__}")
    return loaded


class AuditAdapter(Adapter):
    def add_actions(self, actions: list[dict[str, Any]]) -> None:
        self._call("add_actions", [from_wire(Action, one) for one in actions])

    def get_actions(self, query: dict[str, Any]) -> object:
        found = self._call("get_actions", from_wire(HistoryQuery, query))
        page = found if isinstance(found, History) else History(found)
        return {"actions": page, "total": page.total}

    def get_action(self, id: int) -> object:
        return self._call("get_action", id)

    def get_previous_values(self, component: str) -> object:
        return self._call("get_previous_values", component)

    def delete_previous_values(self, property: str, component: str) -> None:
        self._call("delete_previous_values", property, component)

    def purge_actions(self, end: int, action: dict[str, Any]) -> None:
        self._call("purge_actions", to_datetime(end), from_wire(Action, action))


class ListenerAdapter(Adapter):
    def add_actions(self, actions: list[dict[str, Any]]) -> None:
        _finished(self._given([from_wire(Action, one) for one in actions]))


class Chosen:
    """What an engine is to use. An argument wins over the properties, and `None` stands for the default."""

    def __init__(self, flow: object, audit: object, user: str | None, properties: Mapping[str, str]) -> None:
        is_listener = callable(audit) and not hasattr(audit, _AUDIT.method)
        self.user = _login_name() if user is None else user
        self.listener = ListenerAdapter(audit, AuditService) if is_listener else None
        self.flow = _adapt(FlowAdapter, _FLOW, flow, properties)
        self.audit = _adapt(AuditAdapter, _AUDIT, None if is_listener else audit, properties)
        self.flow_properties = _under(f"{_FLOW.prefix}properties.", properties)
        self.audit_properties = _under(f"{_AUDIT.prefix}properties.", properties)
        if self.flow is None:
            older = _under("nifi.flow.configuration.", properties)
            self.flow_properties = {
                name: older[name] for name in _FILE_FALLBACKS if name in older
            } | self.flow_properties
        self.audit_directory = self.audit_properties.get(
            "directory", properties.get("nifi.database.directory")
        )

    @property
    def keeps_flow_elsewhere(self) -> bool:
        return self.flow is not None or "file" in self.flow_properties


def _login_name() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return os.environ.get("USER") or f"uid {os.getuid()}"


def _under(prefix: str, properties: Mapping[str, str]) -> dict[str, str]:
    return {name.removeprefix(prefix): value for name, value in properties.items() if name.startswith(prefix)}


def _adapt(
    adapter: type[Adapter], kind: Kind, given: object, properties: Mapping[str, str]
) -> Adapter | None:
    if given is None:
        name = properties.get(f"{kind.prefix}implementation")
        if name is None or name in kind.defaults:
            return None
        given = _find(kind, name)
    if not hasattr(given, kind.method):
        raise TypeError(f"{type(given).__name__} is no {kind.base.__name__}: it has no {kind.method}")
    return adapter(given() if isinstance(given, type) else given, kind.base)


def _find(kind: Kind, name: str) -> object:
    from importlib.metadata import entry_points
    from pkgutil import resolve_name

    known = {point.name: point.value for point in entry_points(group=kind.entry_points)} | dict(kind.included)
    try:
        found = resolve_name(known.get(name, name))
        if not hasattr(found, kind.method):
            raise ValueError(f"it is no {kind.base.__name__}")
    except (ImportError, AttributeError, ValueError) as error:
        raise PersistenceError(
            f"{kind.prefix}implementation: {name!r} cannot be used ({error}). Give a qualified Python name, "
            f"or one of: {', '.join([*kind.defaults, *sorted(known)])}"
        ) from error
    return found
