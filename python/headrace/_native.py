"""The Python face of the built-in components, made from their declarations."""

import json
from collections.abc import Mapping
from functools import cache
from inspect import Parameter, Signature
from typing import Any, ClassVar, Self

from headrace import _core
from headrace._component import Component, Json
from headrace._functions import Function
from headrace._secret import LITERAL, Secret, is_sensitive, shown
from headrace._units import property_text


class Native:
    """A built-in component. An instance is only its configuration."""

    _declaration: ClassVar[Json]
    #: What an engine makes to run it, if it is written in Python and not in Rust.
    _implementation: ClassVar[type[Component] | None] = None
    __signature__: ClassVar[Signature]

    def __init__(self, *arguments: object, **keywords: object) -> None:
        try:
            self._given = self.__signature__.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{type(self).__name__}{self.__signature__}: {error}") from None
        self._function: Function | None = None
        self._stored: dict[str, str | None] = {}
        for declared in _parameters_of(self._declaration):
            if (value := self._given.get(declared["keyword"])) is None:
                continue
            try:
                self._set(declared, value)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{declared['keyword']} of {type(self).__name__}: {error}") from None

    def _set(self, declared: Json, value: Any) -> None:
        if declared is self._declaration["dynamic"]:
            if declared["kind"] == "route":
                value = dict.fromkeys([value] if isinstance(value, str) else value, True)
            if not isinstance(value, Mapping):
                raise TypeError(f"it takes a dict, not {type(value).__name__}")
            for name, entry in value.items():
                if not isinstance(name, str):
                    raise ValueError(f"{name!r} cannot be used as a name. Give it as text: {str(name)!r}")
                if any(name == one["name"] for one in self._declaration["properties"]):
                    raise ValueError(f"{name!r} cannot be used as a name")
                self._stored[name] = property_text(entry, declared["kind"])
        elif declared["kind"] == "function":
            self._function = Function(value)
            self._stored[declared["name"]] = self._function.text
        else:
            self._stored[declared["name"]] = property_text(value, declared["kind"])

    def _declare(self) -> Json:
        return self._declaration

    def _define(self) -> Json:
        return {"type": self._declaration["type_name"], "properties": self._stored}

    def _relationships(self) -> list[str]:
        return [relationship["name"] for relationship in self._declaration["relationships"]]

    def _routes(self) -> list[str]:
        has_routes = (self._declaration["dynamic"] or {}).get("kind") == "route"
        declared = {one["name"] for one in self._declaration["properties"]}
        return [
            name
            for name, text in self._stored.items()
            if has_routes and name not in declared and text == "true"
        ]

    @classmethod
    def _restore(cls, definition: Json) -> Self:
        native = cls.__new__(cls)
        native._stored = native._given = dict(definition["properties"])
        names = [one["name"] for one in cls._declaration["properties"] if one["kind"] == "function"]
        native._function = next((Function(text) for text in map(native._stored.get, names) if text), None)
        return native

    @property
    def properties(self) -> dict[str, str | Secret]:
        """Those that are set, by NiFi's names. A sensitive value is a `Secret`."""
        return {
            name: Secret._of(text)
            if is_sensitive(self._declaration, name) or text.startswith(LITERAL)
            else text
            for name, text in self._stored.items()
            if text is not None
        }

    def _shown(self, name: str, value: object) -> str:
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{key!r}: {self._shown(key, one)}" for key, one in value.items()) + "}"
        return shown(value, is_sensitive(self._declaration, name))

    def __repr__(self) -> str:
        given = self.properties if self._given is self._stored else self._given
        pairs = [f"{name}={self._shown(name, value)}" for name, value in given.items()]
        return f"{type(self).__name__}({', '.join(pairs)})"


def _parameters_of(declaration: Json) -> list[Json]:
    """Its properties, the dynamic ones as one, with the positional first."""
    parameters = [*declaration["properties"], *filter(None, [declaration["dynamic"]])]
    return sorted(parameters, key=lambda declared: not declared["positional"])


def _parameter(declared: Json) -> Parameter:
    is_required = declared["required"] and declared["default"] is None
    kind = Parameter.POSITIONAL_OR_KEYWORD if declared["positional"] else Parameter.KEYWORD_ONLY
    default = declared["default"]
    if default is not None and declared["kind"] in ("boolean", "integer", "number"):
        default = json.loads(default)
    return Parameter(declared["keyword"], kind, default=Parameter.empty if is_required else default)


def _class_of(declaration: Json, implementation: type[Component] | None = None) -> type[Native]:
    parameters = _parameters_of(declaration)
    sections = {
        "Args": [(one["keyword"], one["description"]) for one in parameters],
        "Relationships": [(one["name"], one["description"]) for one in declaration["relationships"]],
    }
    doc = declaration["description"]
    for title, entries in sections.items():
        doc += f"\n\n{title}:" * bool(entries) + "".join(f"\n    {name}: {text}" for name, text in entries)
    members = {
        "__doc__": doc,
        "__module__": "headrace.services" if declaration["is_service"] else "headrace.processors",
        "__signature__": Signature([_parameter(declared) for declared in parameters]),
        "_declaration": declaration,
        "_implementation": implementation,
    }
    return type(declaration["name"] or declaration["type_name"].rpartition(".")[2], (Native,), members)


@cache
def _compiled_classes() -> list[type[Native]]:
    return [_class_of(declaration) for declaration in json.loads(_core.declarations())]


@cache
def native_classes() -> dict[str, type[Native]]:
    """By the type that a stored flow gives them."""
    from headrace._integrations import COMPONENTS

    hosted = [_class_of(implementation()._declare(), implementation) for implementation in COMPONENTS]
    return {one._declaration["type_name"]: one for one in (*_compiled_classes(), *hosted)}


def exported_by(module: str) -> dict[str, type[Native]]:
    return {one.__name__: one for one in native_classes().values() if one.__module__ == module}


def lookup(module: str, name: str) -> object:
    """A module's `__getattr__`. The classes are made on first use, to keep importing quick."""
    # The import system asks for names such as `__path__`, which must not cost anything.
    if name == "__all__":
        return sorted(exported_by(module))
    if not name.startswith("__"):
        compiled = (one for one in _compiled_classes() if (one.__module__, one.__name__) == (module, name))
        if found := next(compiled, None) or exported_by(module).get(name):
            return found
    raise AttributeError(f"module {module!r} has no attribute {name!r}")
