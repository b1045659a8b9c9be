"""SQL as NiFi's users write it, with `?` and `${...}`. Nothing from a FlowFile becomes part of its syntax."""

import re
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

from headrace._core import Expression, FlowFile
from headrace._integrations.declaring import Rejected, Setting

#: While the SQL is taken apart, an expression is stood in for by its number between two of these.
_GAP = "\0"
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
      | (?P<verbatim>(?<![\w$])(?:\$(?P<tag>[^\W\d]\w*|)\$.*?\$(?P=tag)\$|[eE]'(?:\\.|''|[^'\\])*+'))
      | '(?P<text>(?:''|[^'])*+)' | "(?P<name>(?:""|[^"])*+)"
      | (?P<bare>\0\d+\0) | (?P<mark>\?\??|;)""",
    re.DOTALL | re.VERBOSE,
)
_IN_EXPRESSION = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|[{}]""", re.DOTALL)
_TRANSACTION_CONTROL = re.compile(
    r"\s*(abort|begin|commit|end|prepare\s+transaction|release|rollback|savepoint|start)\b", re.I
)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")


def quoted(name: str) -> str:
    if not name or "\0" in name:
        raise Rejected(f"{name!r} cannot be a name in SQL")
    return '"' + name.replace('"', '""') + '"'


class Statement:
    """One statement. `?` takes the next of the attributes `sql.args.N.value`. An expression is a bound value, or
    within double quotes a name."""

    def __init__(self) -> None:
        #: Each is SQL, or else whether it is a value and what makes it of a FlowFile.
        self._parts: list[str | tuple[bool, Callable[[Any], Any]]] = []
        #: By marker, if no FlowFile can change it.
        self._fixed_sql: dict[str, str] = {}

    @cached_property
    def has_fixed_names(self) -> bool:
        return all(isinstance(part, str) or part[0] for part in self._parts)

    def bind(self, flowfile: FlowFile | None, marker: str) -> tuple[str, list[object]]:
        """`marker` is the database's placeholder, with `{}` for its number."""
        sql = self._fixed_sql.get(marker) or self._sql(flowfile, marker)
        return sql, [part[1](flowfile) for part in self._parts if not isinstance(part, str) and part[0]]

    def _sql(self, flowfile: FlowFile | None, marker: str) -> str:
        sql, numbers = "", count(1)
        for part in self._parts:
            if isinstance(part, str):
                sql += part
            else:
                sql += f" {marker.format(next(numbers))} " if part[0] else quoted(part[1](flowfile))
        if _TRANSACTION_CONTROL.match(sql):
            raise Rejected("a statement cannot begin or end a transaction: the processor does that")
        if self.has_fixed_names:
            self._fixed_sql[marker] = sql
        return sql

    def _is_blank(self) -> bool:
        return all(isinstance(part, str) and not part.strip() for part in self._parts)


class Sql:
    """The value of a property. If it is one expression and nothing else, that gives the whole of the SQL."""

    def __init__(self, text: str) -> None:
        self._text = text
        outline, expressions = _without_expressions(text)
        self._whole = expressions[0] if outline.strip() == f"{_GAP}0{_GAP}" else None
        self._statements = _parse(outline, expressions)

    def __str__(self) -> str:
        return self._text

    @property
    def has_fixed_names(self) -> bool:
        return not self._whole and all(statement.has_fixed_names for statement in self._statements)

    def statements(self, flowfile: FlowFile | None) -> list[Statement]:
        return statements_in(self._whole.evaluate(flowfile)) if self._whole else self._statements


class SqlSetting(Setting[Sql]):
    def declare(self) -> dict[str, Any]:
        return super().declare() | {"kind": "expression"}

    def parse(self, text: str) -> Sql:
        return Sql(text)


def statements_in(text: str) -> list[Statement]:
    """Of SQL that is data, in which `${` means nothing."""
    if _GAP in text:
        raise Rejected("SQL cannot hold a NUL character")
    return (_parse_remembering if len(text) < 10_000 else _parse)(text.removeprefix("\ufeff"), ())


def only(statements: list[Statement]) -> Statement:
    if len(statements) != 1:
        raise Rejected(f"there must be one SQL statement, not {len(statements)}")
    return statements[0]


def _without_expressions(text: str) -> tuple[str, tuple[Expression, ...]]:
    outline, position = "", 0
    expressions: list[Expression] = []
    while (start := text.find("${", position)) >= 0:
        if text[position:start].endswith("$"):
            outline, position = f"{outline}{text[position:start]}{{", start + 2
            continue
        depth, end = 0, len(text)
        for token in _IN_EXPRESSION.finditer(text, start):
            if not (depth := depth + (token[0] == "{") - (token[0] == "}")):
                end = token.end()
                break
        outline, position = f"{outline}{text[position:start]}{_GAP}{len(expressions)}{_GAP}", end
        expressions.append(Expression(text[start:end]))
    return outline + text[position:], tuple(expressions)


def _parse(outline: str, expressions: tuple[Expression, ...]) -> list[Statement]:
    def filling(text: str) -> Callable[[FlowFile | None], str]:
        pieces = text.split(_GAP)
        return lambda flowfile: "".join(
            expressions[int(piece)].evaluate(flowfile) if n % 2 else piece for n, piece in enumerate(pieces)
        )

    def parts_of(token: re.Match[str]) -> Iterator[str | tuple[bool, Callable[[Any], Any]]]:
        if token["comment"]:
            yield " "
        elif token["mark"] == "?":
            number = next(numbers)
            yield True, lambda flowfile: _argument(flowfile, number)
        elif _GAP not in token[0]:
            yield "?" if token["mark"] == "??" else token[0]
        elif token["text"]:
            yield True, filling(token["text"].replace("''", "'"))
        elif token["name"]:
            yield False, filling(token["name"].replace('""', '"'))
        elif token["bare"]:
            expression = expressions[int(token["bare"].strip(_GAP))]
            yield True, lambda flowfile: _literal(expression.evaluate(flowfile))
        else:
            raise ValueError("an expression cannot stand within $$...$$ or E'...'. Use plain quotes")

    statements, numbers, position = [Statement()], count(1), 0
    # The body of a trigger or a function may have statements of its own.
    has_body = (
        re.search(r"\bbegin\b.*;\s*end\s*;?\s*\Z", outline, re.I | re.S)
        if "create" in outline[:200].lower()
        else None
    )
    for token in _TOKEN.finditer(outline):
        statements[-1]._parts.append(outline[position : token.start()])
        position = token.end()
        if token["mark"] == ";" and not has_body:
            statements.append(Statement())
        else:
            statements[-1]._parts += parts_of(token)
    statements[-1]._parts.append(outline[position:])
    return [statement for statement in statements if not statement._is_blank()]


_parse_remembering = lru_cache(maxsize=256)(_parse)


def _literal(text: str) -> object:
    """What an expression outside quotes stands for."""
    number = _NUMBER.fullmatch(text)
    return (Decimal(text) if number[2] else int(text)) if number else text or None


def _argument(flowfile: FlowFile | None, number: int) -> object:
    attributes: Mapping[str, str] = flowfile.attributes if flowfile is not None else {}
    name = f"sql.args.{number}"
    text, code, form = (attributes.get(f"{name}.{part}") for part in ("value", "type", "format"))
    if text is None and code is None:
        raise Rejected(f"the statement has a parameter {number}, but there is no attribute {name}.value")
    try:
        return text if text is None or code is None else _typed(text, int(code), form)
    except ArithmeticError, LookupError, ValueError:
        raise Rejected(
            f"{name}.value, {text!r}, is not of the JDBC type {code} in the format {form or 'usual for it'}"
        ) from None


def _typed(text: str, code: int, form: str | None) -> object:
    """The codes are those of java.sql.Types."""
    match code:
        case -6 | 5 | 4 | -5:
            return int(text)
        case 6 | 7 | 8:
            return float(text)
        case 2 | 3:
            return Decimal(text)
        case -7 | 16:
            return {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}[text.lower()]
        case -2 | -3 | -4:
            return (
                b64decode(text, validate=True)
                if form == "base64"
                else bytes.fromhex(text)
                if form == "hex"
                else text.encode()
            )
        case 91 | 92 | 93 if form and not form.startswith(("ISO_", "yyyy-MM-dd", "HH:mm")):
            raise ValueError("a database would have to guess at such a date")
        case 91 | 92 | 93 if text.removeprefix("-").isdecimal():
            moment = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=int(text))
            return (moment.date() if code == 91 else moment.time() if code == 92 else moment).isoformat()
    return text
