"""SQL over the records of a FlowFile, on DuckDB."""

import re
from decimal import Decimal
from typing import Any

from headrace._core import Expression, FlowFile, Session
from headrace._extras import need
from headrace._integrations.declaring import IntegrationProcessor, Setting
from headrace.records import RecordReader, Records, RecordWriter

_SEALED = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
_EXPRESSION = r"\$\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}"
#: A comment, a name in quotes, a text in quotes, or an expression outside all of those.
_TOKEN = re.compile(
    rf"""--[^\n]*|/\*.*?\*/|"[^"]*"|'((?:{_EXPRESSION}|[^']|'')*+)'|({_EXPRESSION})""", re.DOTALL
)
#: A table must have a column.
_NO_COLUMN = "no column"
_MISSING = re.compile(r'[Cc]olumn (?:named )?"(.+?)"')
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


class _Query:
    """SQL in which each expression is a bound value, so that no attribute can change what it does."""

    def __init__(self, text: str) -> None:
        self._values: list[tuple[Expression, bool]] = []
        self.sql = _TOKEN.sub(self._bind, text)

    def _bind(self, token: re.Match[str]) -> str:
        quoted, bare = token.groups()
        if bare:
            return self._parameter(bare, is_text=False)
        if not quoted or len(parts := re.split(f"({_EXPRESSION})", quoted)) == 1:
            return token[0]
        joined = [
            self._parameter(part, is_text=True) if n % 2 else f"'{part}'"
            for n, part in enumerate(parts)
            if part
        ]
        return f"({' || '.join(joined)})"

    def _parameter(self, expression: str, is_text: bool) -> str:
        self._values.append((Expression(expression), is_text))
        return f"${len(self._values)}"

    def _bound(self, flowfile: FlowFile) -> list[object]:
        texts = [(expression.evaluate(flowfile), is_text) for expression, is_text in self._values]
        return [text if is_text or not _NUMBER.fullmatch(text) else _number(text) for text, is_text in texts]

    def run(self, connection: Any, flowfile: FlowFile, names: dict[str, str]) -> Records:
        """`names` gives back those that DuckDB changed, because they were empty or differed only in case."""
        pa, result = need("pyarrow", "duckdb"), connection.sql(self.sql, params=self._bound(flowfile))
        kinds, titles = [str(kind) for kind in result.types], [names.get(one, one) for one in result.columns]
        if "INTERVAL" in kinds:
            casts = (f"#{n}{'::VARCHAR' * (kind == 'INTERVAL')}" for n, kind in enumerate(kinds, 1))
            result = result.project(", ".join(casts))
        table = result.to_arrow_table()
        # DuckDB hands JSON over as plain text.
        columns = [
            one.cast(pa.json_()) if kind == "JSON" else one
            for one, kind in zip(table.columns, kinds, strict=True)
        ]
        return Records(pa.table(columns, titles))

    def run_without_fields(self, connection: Any, flowfile: FlowFile, count: int) -> Records:
        """An input such as `[]` says nothing of its columns, so whatever the query misses is one, of nulls."""
        pa, names = need("pyarrow", "duckdb"), [_NO_COLUMN]
        while True:
            connection.register("FLOWFILE", pa.table(dict.fromkeys(names, pa.nulls(count))))
            try:
                rows = self.run(connection, flowfile, {})
                return Records({name: one for name, one in row.items() if name != _NO_COLUMN} for row in rows)
            except need("duckdb", "duckdb").BinderException as error:
                if (missing := _MISSING.search(str(error))) and missing[1] not in names:
                    names.append(missing[1])
                elif count:
                    raise
                else:
                    return Records(())


def _number(text: str) -> int | Decimal:
    return Decimal(text) if "." in text else int(text)


class QueryRecord(IntegrationProcessor):
    """Runs SQL over the records of each FlowFile, which are the table `FLOWFILE`, and makes a FlowFile of each
    query's result. The SQL is DuckDB's, and can reach no file or network. Needs `pip install 'headrace[duckdb]'`.
    """

    package = "processors.standard"
    input_requirement = "required"
    ends_by_default = ("original",)
    outcomes = {
        "original": "The input, once it has been queried.",
        "failure": "An input for which any query failed, unchanged, with the cause in `error.message`.",
    }

    record_reader = Setting(
        RecordReader,
        "Record Reader",
        "The service that reads the input.",
        positional=True,
        formerly=["record-reader"],
    )
    record_writer = Setting(
        RecordWriter,
        "Record Writer",
        "The service that writes the results.",
        positional=True,
        formerly=["record-writer"],
    )
    include_zero_record_flowfiles = Setting(
        bool,
        "Include Zero Record FlowFiles",
        "Whether a result without rows makes a FlowFile.",
        True,
        formerly=["include-zero-record-flowfiles"],
    )
    dynamic = {
        "keyword": "queries",
        "kind": "expression",
        "positional": True,
        "description": "For each relationship, a `SELECT`. A `${...}` in it is bound as a value.",
    }
    lacks = {
        "Default Decimal Precision|dbf-default-precision|Default Decimal Scale|dbf-default-scale|cache-schema": "*"
    }

    def _routes(self) -> list[str]:
        return list(self.dynamic_properties)

    def on_start(self) -> None:
        need("pyarrow", "duckdb")
        duckdb = need("duckdb", "duckdb")
        self._queries = {name: _Query(text) for name, text in self.dynamic_properties.items()}
        self._database = duckdb.connect(config=_SEALED)
        for name, query in self._queries.items():
            try:
                kinds = [statement.type for statement in self._database.extract_statements(query.sql)]
            except duckdb.Error as error:
                raise ValueError(f"the query {name!r}: {error}") from None
            if kinds != [duckdb.StatementType.SELECT]:
                raise ValueError(f"the query {name!r} is not one SELECT")

    def on_stop(self) -> None:
        self._database.close()

    def on_trigger(self, session: Session) -> None:
        for flowfile in session.get(1):
            results: dict[str, FlowFile] = {}
            try:
                self._query(session, flowfile, results)
            except Exception as error:
                session.remove(results.values())
                session._fail(flowfile, error)
                continue
            for name, result in results.items():
                session.transfer(result, name)
            session.transfer(flowfile, "original")

    def _query(self, session: Session, flowfile: FlowFile, results: dict[str, FlowFile]) -> None:
        records = self.record_reader.read(flowfile)
        with self._database.cursor() as connection:
            if records.names:
                connection.register("FLOWFILE", records.to_arrow())
                names = dict(zip(connection.table("FLOWFILE").columns, records.names, strict=True))
            for name, query in self._queries.items():
                if records.names:
                    rows = query.run(connection, flowfile, names)
                else:
                    rows = query.run_without_fields(connection, flowfile, len(records))
                if len(rows) or self.include_zero_record_flowfiles:
                    results[name] = session.create(flowfile, attributes={"QueryRecord.Route": name})
                    self.record_writer.write(session, results[name], rows)
