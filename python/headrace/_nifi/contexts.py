"""The parameter contexts of a file that is being written. Flows from several files may have used the same names."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from headrace._component import Json
from headrace._nifi.layout import uuid_of
from headrace._origin import Context, File


def _identity(name: str) -> Json:
    return {"identifier": uuid_of(f"parameters of {name}")}


class Contexts:
    def __init__(self) -> None:
        self.by_name: dict[str, Context] = {}
        #: Those that a loaded group named, before it was given other parameters.
        self.replaced: set[str] = set()
        self._adopted: dict[int, dict[str, str]] = {}

    def add(self, name: str, values: dict[str, object], outer: str | None) -> str:
        """Returns the name that it gets."""
        name = self._free(name, ())
        definition = {
            "componentType": "PARAMETER_CONTEXT",
            "inheritedParameterContexts": [outer] if outer else [],
        }
        self.by_name[name] = Context(_identity(name) | definition, values, {})
        return name

    def adopt(self, file: File) -> dict[str, str]:
        """Takes in those of a loaded file, and returns the name that each gets."""
        if id(file) not in self._adopted:
            clashes = any(self.by_name.get(name, one) != one for name, one in file.contexts.items())
            names = {name: self._free(name, file.contexts) if clashes else name for name in file.contexts}
            for name, one in file.contexts.items():
                self.by_name[names[name]] = _renamed(one, name, names) if clashes else one
            self._adopted[id(file)] = names
        return self._adopted[id(file)]

    def covers(self, name: str | None, parameters: Iterable[str]) -> bool:
        """Whether a context has all of these, and so can take the place of theirs."""
        return name is not None and self.by_name[name].values.keys() >= set(parameters)

    def kept(self, named: Iterable[str]) -> dict[str, Context]:
        """Without those that were replaced, which may hold a secret, unless `named` still lead to them."""
        dropped = self._with_inherited(self.replaced)
        dropped -= self._with_inherited({*named, *self.by_name.keys() - dropped})
        return {
            name: one
            for name, one in self.by_name.items()
            if name not in dropped and (one.definition or one.values)
        }

    def _with_inherited(self, names: set[str]) -> set[str]:
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) in self.by_name and name not in found:
                found.add(name)
                pending += (self.by_name[name].definition or {}).get("inheritedParameterContexts") or ()
        return found

    def _free(self, name: str, reserved: Collection[str]) -> str:
        free, number = name, 1
        while free in self.by_name or (free != name and free in reserved):
            free = f"{name} ({(number := number + 1)})"
        return free


def _renamed(context: Context, name: str, names: dict[str, str]) -> Context:
    if context.definition is None:
        return context
    inherited = [names.get(one, one) for one in context.definition.get("inheritedParameterContexts") or ()]
    definition = context.definition | _identity(names[name]) | {"inheritedParameterContexts": inherited}
    definition.pop("instanceIdentifier", None)
    return replace(context, definition=definition)
