"""Code on its way to another process, even if it was made in a notebook."""

import io
from annotationlib import Format, ForwardRef, get_annotations
from types import FunctionType
from typing import Any, TypeAliasType

import cloudpickle


def pickled(value: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle evaluates annotations, which may name what only a type checker imports, or an alias of a script."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, TypeAliasType) and value.__module__ == "__main__":
            return TypeAliasType, (value.__name__, value.__value__)
        if isinstance(value, ForwardRef):
            return ForwardRef, (value.__forward_arg__,)
        try:
            return super().reducer_override(value)
        except NameError:
            if not isinstance(value, FunctionType):
                raise
            return super().reducer_override(_with_annotations_as_text(value))


def _with_annotations_as_text(function: FunctionType) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in ("name", "qualname", "module", "doc", "dict", "defaults", "kwdefaults"):
        setattr(copy, f"__{name}__", getattr(function, f"__{name}__"))
    copy.__annotations__ = get_annotations(function, format=Format.STRING)
    return copy
