"""Processors and controller services written in Python, and the properties that configure them."""

import builtins
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_origin, overload

from headrace._core import Endpoint, Expression, Session
from headrace._functions import Function, reference_to
from headrace._port_declarations import ListenPort, port_descriptors
from headrace._secret import Secret, shown
from headrace._units import as_names, property_text, to_timedelta
from headrace.errors import UsageError

type Json = dict[str, Any]
type OnError = Literal["hold", "block"]

_KINDS: dict[type, str] = {
    int: "integer",
    float: "number",
    bool: "boolean",
    timedelta: "duration",
    Path: "path",
    Function: "function",
    Expression: "expression",
}
_REQUIRED: Any = object()


class Property[T]:
    """A typed setting of a processor, a service or a Connector. Without a default it is required.

    `type` is `str`, `bytes` (of UTF-8), an enum, `int`, `float`, `bool`, `timedelta`, `Path`, `list` or `dict`
    (of JSON data), `re.Pattern`, `Expression`, a `Service` class (the value is then a service's name), or any
    class that can be made from its own text.
    The value of a `sensitive` one is never stored or shown in the clear.
    A `listen_port` is an `int`, or a `str` if it may be a range such as `"50000-50009"`.
    """

    def __init__(
        self,
        type: type[T],
        *,
        default: object = _REQUIRED,
        description: str = "",
        choices: Iterable[object] = (),
        sensitive: bool = False,
        listen_port: ListenPort | None = None,
    ) -> None:
        type = getattr(type, "__value__", type)  # An alias stands for its type.
        if listen_port is not None and (not isinstance(listen_port, ListenPort) or type not in (int, str)):
            raise TypeError('a listen port is declared as Property(int, listen_port=ListenPort("TCP"))')
        if listen_port is not None and sensitive:
            raise ValueError("a listen port cannot be sensitive, since it is there to be discovered")
        self.listen_port = listen_port
        self.type: builtins.type[T] = get_origin(type) or type
        self.default, self.description, self.sensitive = default, description, sensitive
        self.kind = "service" if issubclass(self.type, Service) else _KINDS.get(self.type, "text")
        self.choices = [self.text_of(choice) for choice in choices]
        self.keyword = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self.keyword = name

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: object, owner: type) -> object:
        # Reached only while the instance has no value of its own.
        if instance is None:
            return self
        if self.default is _REQUIRED:
            raise AttributeError(f"the property {self.keyword} of {owner.__name__} has no value")
        return self.default

    @property
    def default_text(self) -> str | None:
        return None if self.default is _REQUIRED or self.default is None else self.text_of(self.default)

    def declare(self) -> Json:
        return {
            "name": self.keyword,
            "keyword": self.keyword,
            "description": self.description,
            "kind": self.kind,
            "choices": self.choices,
            "required": self.default is _REQUIRED,
            "default": self.default_text,
            "sensitive": self.sensitive,
            "listen_port": self.listen_port and self.listen_port._declare(),
        }

    def text_of(self, value: object) -> str:
        if isinstance(value, Function):
            return value.text
        if self.type in (list, dict) and not isinstance(value, str | Secret):
            return json.dumps(value)
        if isinstance(value, Service):
            raise TypeError("it takes the name of a controller service, as given to flow.add")
        is_own_class = (
            self.kind == "text" and self.type not in (str, bytes, re.Pattern) and isinstance(value, self.type)
        )
        return str(getattr(value, "value", value)) if is_own_class else property_text(value, self.kind)

    def parse(self, text: str) -> Any:
        """Raises `ValueError` with what is wrong."""
        if self.choices and text not in self.choices:
            raise ValueError(f"{shown(text, self.sensitive)} is not one of {', '.join(self.choices)}")
        if self.type is timedelta:
            return to_timedelta(text)
        if self.type is bytes:
            return text.encode()
        if self.type is Expression:
            return Expression(text)
        if self.type is re.Pattern:
            try:
                return re.compile(text)
            except re.error as error:
                raise ValueError(f"{shown(text, self.sensitive)} is not a valid pattern: {error}") from None
        try:
            if self.type is bool:
                return {"true": True, "false": False}[text.strip().lower()]
            if issubclass(self.type, Enum):
                return {self.text_of(member): member for member in self.type}[text]
            value = json.loads(text) if self.type in (list, dict) else self.type(text)  # type: ignore[call-arg]
        except ArithmeticError, KeyError, TypeError, ValueError:
            value = None
        if not isinstance(value, self.type):
            raise ValueError(f"{shown(text, self.sensitive)} is not a valid {self.type.__name__}")
        return value


class Configurable:
    """Takes its properties as keyword arguments."""

    _properties: ClassVar[dict[str, Property[Any]]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        cls._properties = {name: member for name, member in members.items() if isinstance(member, Property)}
        for name, member in cls._properties.items():
            if member.listen_port and member.listen_port.host not in (None, *cls._properties):
                raise TypeError(
                    f"{cls.__name__} has no property {member.listen_port.host!r} to hold the host of {name}"
                )

    def __init__(self, **properties: object) -> None:
        for name, value in properties.items():
            if name not in self._properties:
                known = ", ".join(self._properties) or "none"
                raise TypeError(
                    f"{type(self).__name__} has no property {name!r}. Its properties are: {known}"
                )
            setattr(self, name, value)

    def _given(self) -> dict[str, object]:
        """The properties as the user set them, before an engine replaced them with resolved values."""
        own = vars(self)
        resolved: dict[str, tuple[object, object]] = own.get("_resolved", {})
        given = {name: own[name] for name in self._properties if name in own}
        given |= {name: before for name, (before, after) in resolved.items() if own.get(name) is after}
        return {name: value for name, value in given.items() if value is not None}

    def _take_resolved(self, values: Mapping[str, object]) -> None:
        given = self._given()
        vars(self).update(
            values, _resolved={name: (given.get(name), value) for name, value in values.items()}
        )

    def _stored_properties(self) -> dict[str, str]:
        return {name: self._properties[name].text_of(value) for name, value in self._given().items()}

    def __repr__(self) -> str:
        given = [
            f"{name}={shown(value, self._properties[name].sensitive)}"
            for name, value in self._given().items()
        ]
        return f"{type(self).__name__}({', '.join(given)})"


class Component(Configurable):
    """What processors and controller services have in common."""

    _arguments: tuple[object, ...]
    _endpoints: Mapping[str, Endpoint] = {}

    def __new__(cls, *arguments: object, **keywords: object) -> Self:
        component = super().__new__(cls)
        # What a stored flow cannot hold. It tells an update whether two instances are alike.
        stored = (*cls._properties, "on_error", "external_effects")
        component._arguments = (*arguments, *(pair for pair in keywords.items() if pair[0] not in stored))
        return component

    def on_start(self) -> None:
        """Called before any work. Open connections and files here."""

    def on_stop(self) -> None:
        """Called after the last work."""

    def listen_address(self, property: str | None = None) -> tuple[str, int]:
        """In `on_start`, the host and port to bind. `property` says which listen port, if several are set.

        The host is that of the port's host property, or else the engine's `listen_host`.
        """
        return self._endpoint(property).address()

    def report_bound(self, address: tuple[Any, ...], property: str | None = None) -> None:
        """Tells the engine where it listens, until it stops. `address` is a socket's `getsockname()`."""
        self._endpoint(property).report_bound(address[0].partition("%")[0], address[1])

    def _endpoint(self, property: str | None) -> Endpoint:
        found = [one for name, one in self._endpoints.items() if property in (None, name)]
        if len(found) != 1:
            known = ", ".join(sorted(self._endpoints)) or "none"
            raise UsageError(
                f"name one listen port of {type(self).__name__}, once it is starting. Those set are: {known}"
            )
        return found[0]

    @classmethod
    def migrate_properties(cls, properties: dict[str, str]) -> None:
        """Called with the properties of a stored flow. Change them in place to suit this version."""

    @classmethod
    def _type_name(cls) -> str:
        return reference_to(cls)

    def _declare(self) -> Json:
        return {
            "type_name": self._type_name(),
            "properties": [one.declare() for one in self._properties.values()],
        }

    def _define(self) -> Json:
        """Its part of a stored flow."""
        definition: Json = {"type": self._type_name(), "properties": self._stored_properties()}
        # Even if empty, to say that it has no listen ports.
        definition["propertyDescriptors"] = port_descriptors(self._declare())
        return definition | ({"needsArguments": True} if self._needs_arguments() else {})

    def _needs_arguments(self) -> bool:
        return bool(self._arguments)

    @classmethod
    def _restore(cls, definition: Json) -> Self:
        require_stored_arguments(definition)
        properties = {name: text for name, text in definition["properties"].items() if text is not None}
        cls.__new__(cls).migrate_properties(properties)
        return cls(**properties)


def require_stored_arguments(definition: Json) -> None:
    if definition.get("needsArguments"):
        name = re.split("[:.]", definition["type"])[-1]
        raise ValueError(f"{name} was made with arguments that are not stored. Give the engine its flow")


class Service(Component):
    """Something that processors share, such as a connection pool.

    A processor names it through a `Property` of its class. It runs for as long as any such processor does.
    """

    def _declare(self) -> Json:
        return super()._declare() | {"is_service": True}


class Processor(Component):
    """A step of a flow. Subclasses declare properties and relationships, and write `on_trigger`.

    With a concurrency of one, all its methods are called on one thread of its own.
    """

    relationships: Sequence[str] = ("success",)
    #: The relationships that drop their FlowFiles if left unconnected. The others hold them.
    ends_by_default: Sequence[str] = ()
    #: Whether it acts on the outside world. It is then fed only synced data, and blocks on an error.
    external_effects: bool = False
    #: Whether it is a source that never runs dry. `run_until_idle` then triggers it once.
    endless: bool = False
    #: After an exception, `"hold"` sets the FlowFile at fault aside. `"block"` keeps order and waits.
    on_error: OnError | None = None
    #: Whether a connection that leads to it is `"required"`, `"allowed"` or `"forbidden"`.
    input_requirement: ClassVar[str] = "allowed"
    #: Whether it keeps to one thread, whatever concurrency a flow asks for.
    single_threaded: ClassVar[bool] = False

    def __init__(
        self, *, on_error: OnError | None = None, external_effects: bool | None = None, **properties: object
    ) -> None:
        super().__init__(**properties)
        if on_error is not None:
            self.on_error = on_error
        if external_effects is not None:
            self.external_effects = external_effects

    def on_trigger(self, session: Session) -> None:
        """Does one batch of work. Returning commits the session, and an exception rolls it back."""
        raise NotImplementedError(f"{type(self).__name__} must define on_trigger")

    def before_stop(self, session: Session) -> None:
        """Called before `on_stop` with a last session, in which to pass on what it has fetched or settle its state."""

    def _routes(self) -> list[str]:
        """The relationships that its configuration adds to the declared ones."""
        return []

    def _worker(self) -> Processor:
        """What an engine triggers. It is another object if each engine needs state of its own."""
        return self

    def _relationships(self) -> list[str]:
        return list(as_names(self.relationships))

    def _declare(self) -> Json:
        names = self._relationships()
        return super()._declare() | {
            "relationships": [
                {"name": name, "ends_by_default": name in self.ends_by_default} for name in names
            ],
            "input": self.input_requirement,
            "serial": self.single_threaded,
            "external_effects": bool(self.external_effects),
            "endless": bool(self.endless),
        }

    def _define(self) -> Json:
        own = {"externalEffects": vars(self).get("external_effects"), "endless": vars(self).get("endless")}
        return super()._define() | {
            key: value for key, value in {"onError": self.on_error, **own}.items() if value is not None
        }

    @classmethod
    def _restore(cls, definition: Json) -> Self:
        processor = super()._restore(definition)
        processor.external_effects = definition.get("externalEffects", processor.external_effects)
        processor.endless = definition.get("endless", processor.endless)
        return processor
