"""Functions as a flow names them: by reference or as source text, and never pickled."""

import ast
import importlib
import inspect
import linecache
import re
import textwrap
from annotationlib import Format
from collections.abc import Callable
from functools import cached_property, reduce
from types import FunctionType
from typing import Any

type FunctionLike = Callable[..., Any] | str

_REFERENCE = re.compile(r"[\w.]+:[\w.<>]+")


def reference_to(target: object) -> str:
    """`module:name`. The name has angle brackets if importing it would not give this very object."""
    named = target if hasattr(target, "__qualname__") else type(target)
    module, name = getattr(named, "__module__", None) or "builtins", getattr(named, "__qualname__", "")
    reference = f"{module}:{name}"
    if "<" in name:
        return reference
    try:
        is_importable = resolve(reference) == target
    except ValueError:
        is_importable = False
    return reference if is_importable else f"{module}:<{name}>"


def resolve(reference: str) -> Any:
    module, _, name = reference.partition(":")
    advice = "Give the engine the flow that defines it"
    if "<" in name:
        raise ValueError(
            f"{reference} exists only in the program that made it, and cannot be imported. {advice}"
        )
    try:
        return reduce(getattr, name.split("."), importlib.import_module(module))
    except Exception as error:
        raise ValueError(
            f"{reference} cannot be imported ({type(error).__name__}: {error}). {advice}"
        ) from error


def is_same(one: object, other: object, depth: int = 0) -> bool:
    """Whether one can stand in for the other. Mutable objects and edited functions never can."""
    if one is other:
        return True
    if type(one) is not type(other) or depth > 8:
        return False
    if isinstance(one, FunctionType) and isinstance(other, FunctionType):
        is_alike = one.__code__ == other.__code__ and one.__globals__ is other.__globals__
        return is_alike and is_same(_captured(one), _captured(other), depth + 1)
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(
            is_same(a, b, depth + 1) for a, b in zip(one, other, strict=True)
        )
    return type(one).__hash__ is not None and (one == other) is True


def _captured(function: FunctionType) -> tuple[object, ...]:
    keywords = tuple((function.__kwdefaults__ or {}).items())
    try:
        return (
            function.__defaults__,
            keywords,
            tuple(cell.cell_contents for cell in function.__closure__ or ()),
        )
    except ValueError:
        return (function,)


class Function:
    """A callable, `"package.module:name"`, or source text that ends in the `def` or `lambda` to call."""

    def __init__(self, given: FunctionLike) -> None:
        if not (isinstance(given, str) or callable(given)):
            raise TypeError(f"it takes a callable or text, not {type(given).__name__}")
        self.given = given

    @property
    def text(self) -> str:
        return self.given if isinstance(self.given, str) else reference_to(self.given)

    def __repr__(self) -> str:
        return repr(self.text)

    @property
    def _is_source(self) -> bool:
        return isinstance(self.given, str) and not _REFERENCE.fullmatch(self.given.removeprefix("lambda:"))

    def check(self, arguments: int) -> None:
        """Raises `ValueError` unless it can take this many arguments. Source text is compiled, not run."""
        function = self._stand_in() if self._is_source else self.load()
        if not callable(function):
            raise ValueError(f"{self.text} is not callable")
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise ValueError("it is async, and must be a plain function")
        try:
            # Its annotations may name what only a type checker imports.
            signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        except ValueError:
            return  # Some built-in functions do not say what they take.
        try:
            signature.bind(*range(arguments))
        except TypeError as error:
            wanted = "one argument" if arguments == 1 else "no arguments"
            raise ValueError(f"it must take {wanted}, but its parameters are {signature}: {error}") from None

    def load(self) -> Callable[..., Any]:
        return self._loaded

    @cached_property
    def _loaded(self) -> Callable[..., Any]:
        if not isinstance(self.given, str):
            return self.given
        return self._run(self._parse().body) if self._is_source else resolve(self.given)

    def _parse(self) -> ast.Module:
        try:
            module = ast.parse(self._source, self._filename)
            compile(module, self._filename, "exec", dont_inherit=True)
        except SyntaxError as error:
            line = (error.text or "").strip()
            raise ValueError(
                f"it does not compile: SyntaxError: {error.msg}, in line {error.lineno}: {line}"
            ) from None
        return module

    @cached_property
    def _source(self) -> str:
        return textwrap.dedent(self.text.removeprefix("\ufeff").replace("\r\n", "\n"))

    @property
    def _filename(self) -> str:
        return f"<function {hash(self._source) & 0xFFFFFF:06x}>"

    def _stand_in(self) -> Callable[..., Any]:
        """A function with the same parameters, which runs nothing of the user's."""
        last = next(reversed(self._parse().body), None)
        node = last.value if isinstance(last, ast.Expr | ast.Assign) else last
        if not isinstance(node, ast.FunctionDef | ast.Lambda):
            raise ValueError(
                'it must be "package.module:name", or source text that ends in a def or a lambda'
            )
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        node.args.defaults = [ast.Constant(...) for _ in node.args.defaults]
        node.args.kw_defaults = [default and ast.Constant(...) for default in node.args.kw_defaults]
        return self._run([ast.Expr(ast.Lambda(node.args, ast.Constant(None)))])

    def _run(self, body: list[ast.stmt]) -> Callable[..., Any]:
        """Runs statements, and gives the function that the last of them makes."""
        last, name = body[-1], "_headrace_function"
        if isinstance(last, ast.Expr | ast.Assign):
            body = [
                *body[:-1],
                ast.Assign([*getattr(last, "targets", ()), ast.Name(name, ast.Store())], last.value),
            ]
        module = ast.fix_missing_locations(ast.Module(body, []))
        # Lets tracebacks show the source.
        linecache.cache[self._filename] = (
            len(self._source),
            None,
            self._source.splitlines(True),
            self._filename,
        )
        namespace: dict[str, Any] = {"__name__": "headrace.function"}
        exec(compile(module, self._filename, "exec", dont_inherit=True), namespace)
        function: Callable[..., Any] = namespace[getattr(last, "name", name)]
        return function
