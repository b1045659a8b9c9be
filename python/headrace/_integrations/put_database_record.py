"""PutDatabaseRecord: records become rows. Values go as they are written, and the database parses them."""

from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import cache, partial
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any

from headrace._core import Expression, FlowFile
from headrace._integrations.database import Column, Database, DBCPConnectionPool, Row, Table
from headrace._integrations.declaring import Rejected, Setting
from headrace._integrations.sql_text import quoted
from headrace._integrations.sql_writer import PROGRESS_TABLE, SqlWriter
from headrace.records import RecordReader, Records

_BATCH_COUNT = 10_000
_STATEMENT_TYPES = ["INSERT", "INSERT_IGNORE", "UPSERT", "UPDATE", "DELETE"]
_FROM_ATTRIBUTE = "Use statement.type Attribute"
_KINDS = {bool: "boolean", int: "integer", float: "float", Decimal: "decimal"}
_NO_FIELD = "a record has no field for any column of the table"


class PutDatabaseRecord(SqlWriter):
    """Writes each FlowFile's records to a table, in order and exactly once. All of a FlowFile is written, or
    none of it."""

    table_name = Setting(
        Expression, "Table Name", "The table.", positional=True, formerly=["put-db-record-table-name"]
    )
    record_reader = Setting(
        RecordReader, "Record Reader", "Reads the records.", formerly=["put-db-record-record-reader"]
    )
    database_connection_pooling_service = Setting(
        DBCPConnectionPool,
        "Database Connection Pooling Service",
        "A DBCPConnectionPool.",
        formerly=["put-db-record-dcbp-service"],
    )
    schema_name = Setting(
        Expression, "Schema Name", "The table's schema.", None, formerly=["put-db-record-schema-name"]
    )
    statement_type = Setting(
        str,
        "Statement Type",
        "What to do with each record.",
        "INSERT",
        choices=[*_STATEMENT_TYPES, _FROM_ATTRIBUTE],
        # NiFi has no default, so a saved flow must say it.
        nifi_default="INSERT",
        formerly=["put-db-record-statement-type"],
    )
    update_keys = Setting(
        Expression,
        "Update Keys",
        "The columns that identify a row, separated by commas. By default those of the primary key.",
        None,
        formerly=["put-db-record-update-keys"],
    )
    delete_keys = Setting(
        Expression, "Delete Keys", "The same for `DELETE`. By default a row must match every field.", None
    )
    translate_field_names = Setting(
        bool,
        "Translate Field Names",
        "Lets a field match a column whatever their letter case, underscores and spaces.",
        True,
        formerly=["put-db-record-translate-field-names"],
    )
    unmatched_field_behavior = Setting(
        str,
        "Unmatched Field Behavior",
        "What to do about a field that has no column.",
        "Fail on Unmatched Fields",
        choices=["Fail on Unmatched Fields", "Ignore Unmatched Fields"],
        nifi_default="Ignore Unmatched Fields",
        formerly=["put-db-record-unmatched-field-behavior"],
    )
    lacks = {
        "Database Type|db-type|Database Name|Catalog Name|put-db-record-catalog-name": "*",
        "Unmatched Column Behavior|put-db-record-unmatched-column-behavior": "*",
        "Quote Column Identifiers|put-db-record-quoted-identifiers": "*",
        "Quote Table Identifiers|put-db-record-quoted-table-identifiers": "*",
        "Allow Multiple SQL Statements|put-db-record-allow-multiple-statements": "*",
        "Maximum Batch Size|put-db-record-max-batch-size|Table Schema Cache Size|table-schema-cache-size": "*",
        "Database Session AutoCommit|database-session-autocommit|Max Wait Time|put-db-record-query-timeout": "*",
        "Binary String Format|put-db-record-binary-format": "UTF-8",
        "Column Name Translation Strategy": "REMOVE_UNDERSCORE",
    }

    def _pool_and_batch_count(self) -> tuple[DBCPConnectionPool, int]:
        return self.database_connection_pooling_service, _BATCH_COUNT

    def _write(self, database: Database, flowfiles: list[FlowFile]) -> dict[str, str]:
        rejections: dict[str, str] = {}
        find_table = cache(partial(self._table, database))
        settings = (self.schema_name, self.table_name, self.update_keys, self.delete_keys)
        is_uniform = self.statement_type != _FROM_ATTRIBUTE and all(
            one.is_constant for one in settings if one
        )
        runs = (
            [(self._target_of(flowfiles[0]), flowfiles)]
            if is_uniform
            else groupby(flowfiles, self._target_of)
        )
        for (schema, name, action, keys), alike in runs:
            table, run = find_table(schema, name), list(alike)
            records, problems = self.record_reader.read_each(run)
            rejections |= {run[position].uuid: problem for position, problem in problems.items()}
            parts: Iterable[Records] = [records]
            if len(run) > 1 and (fields := self._may_have_lost_types(database, table, records)):
                parts = self._read_by_types((one for one in run if one.uuid not in rejections), fields)
            for part in parts:
                self._write_records(database, table, action, keys, part)
        return rejections

    def _may_have_lost_types(self, database: Database, table: Table, records: Records) -> list[str]:
        """FlowFiles that are read together share their types, and one must not change another's values."""

        at_stake: set[str] = set()
        as_truth: dict[str, Callable[[str], object]] = {}
        for field, kind in records.types.items():
            if not (column := self._column(table, field)):
                continue
            if database.conversion(column, "integer"):
                if kind not in ("integer", "boolean", "mixed"):
                    at_stake.add(field)
            elif kind == "text" and (conversion := database.conversion(column, "boolean")):
                as_truth[field] = conversion
        if as_truth:
            texts = {(field, record.get(field)) for record in records.texts() for field in as_truth}
            at_stake.update(field for field, text in texts if text and as_truth[field](text) != text)
        return list(at_stake)

    def _read_by_types(self, flowfiles: Iterable[FlowFile], fields: list[str]) -> Iterator[Records]:
        """Reads neighbours together if they agree on the types of these fields."""
        reader = self.record_reader
        for _, alike in groupby(flowfiles, lambda one: list(map(reader.read(one).types.get, fields))):
            yield reader.read_each(list(alike))[0]

    def _target_of(self, flowfile: FlowFile) -> tuple[str | None, str, str, str | None]:
        action = self.statement_type
        if action == _FROM_ATTRIBUTE:
            action = flowfile.attributes.get("statement.type", "").upper()
        if action not in _STATEMENT_TYPES:
            raise Rejected(f"statement.type must be one of {', '.join(_STATEMENT_TYPES)}, not {action!r}")
        keys = self.delete_keys if action == "DELETE" else self.update_keys
        schema = self.schema_name.evaluate(flowfile) if self.schema_name else None
        return schema, self.table_name.evaluate(flowfile), action, keys.evaluate(flowfile) if keys else None

    def _table(self, database: Database, schema: str | None, name: str) -> Table:
        is_fixed = self.table_name.is_constant and (not self.schema_name or self.schema_name.is_constant)
        if is_fixed and not schema and "." in name:
            schema, _, name = name.partition(".")
        # As SQL would, if the names were not quoted.
        table = database.describe(schema, name) or database.describe(schema and schema.lower(), name.lower())
        if table is None or name.lower() == PROGRESS_TABLE:
            # If no FlowFile chose the table, then none is at fault, and all wait for it.
            raise (LookupError if is_fixed else Rejected)(f"there is no table {name!r} to write to")
        return table

    def _column(self, table: Table, name: str) -> Column | None:
        found = [column for column in table.columns if column.name == name]
        if not found and self.translate_field_names:
            found = [column for column in table.columns if _loosely(column.name) == _loosely(name)]
        if len(found) > 1:
            raise Rejected(f"{name!r} could be any of the columns {', '.join(one.name for one in found)}")
        return found[0] if found else None

    def _write_records(
        self, database: Database, table: Table, action: str, keys: str | None, records: Records
    ) -> None:
        columns = {field: column for field in records.names if (column := self._column(table, field))}
        unmatched = [field for field in records.names if field not in columns]
        if unmatched and self.unmatched_field_behavior.startswith("Fail"):
            raise Rejected(f"{table.name} has no column for {', '.join(map(repr, unmatched))}")
        if len(set(columns.values())) < len(columns):
            raise Rejected(f"some of the fields {', '.join(map(repr, columns))} are for the same column")
        # A record that lacks one of these needs another statement. For the rest, NULL is the same as leaving it out.
        decisive = {
            field
            for field, column in columns.items()
            if column.has_default or not action.startswith("INSERT")
        }
        texts = _converted(database, columns, records)
        for present, alike in groupby(texts, decisive.intersection) if decisive else [(decisive, texts)]:
            fields = {
                columns[field].name: field for field in columns if field in present or field not in decisive
            }
            if not fields and len(records):
                raise Rejected(_NO_FIELD)
            if action == "INSERT" and fields:
                database.insert(table, list(fields), _rows(alike, list(fields.values())))
            elif fields:
                sql, order = _statement(
                    database, table, action, list(fields), self._keys(table, action, keys)
                )
                database.execute_many(sql, _rows(alike, [fields[name] for name in order]))

    def _keys(self, table: Table, action: str, given: str | None) -> list[str]:
        if not given:
            return [
                column.name for column in table.columns if column.is_key and action in ("UPDATE", "UPSERT")
            ]
        columns = [self._column(table, name.strip()) for name in given.split(",")]
        if None in columns:
            raise Rejected(f"{table.name} does not have all of the keys {given!r}")
        return [column.name for column in columns if column]


def _statement(
    database: Database, table: Table, action: str, names: list[str], keys: list[str]
) -> tuple[str, list[str]]:
    """The SQL, and the column of each of its values."""
    if action in ("UPDATE", "UPSERT") and not keys:
        raise Rejected(f"{table.name} has no primary key, so {action} needs update_keys")
    if missing := [key for key in keys if key not in names and action != "INSERT_IGNORE"]:
        raise Rejected(f"a record lacks the key {missing[0]!r}")
    others = [name for name in names if name not in keys]

    def paired(columns: list[str], sign: str, separator: str, first: int = 1) -> str:
        pairs = (
            f"{quoted(name)} {sign} {database.marker.format(n)}" for n, name in enumerate(columns, first)
        )
        return separator.join(pairs)

    if action == "DELETE":
        test = paired(keys, "=", " AND ") if keys else paired(names, database.same_or_both_null, " AND ")
        return f"DELETE FROM {table.name} WHERE {test}", keys or names
    if action == "UPDATE":
        changed = others or keys
        test = paired(keys, "=", " AND ", len(changed) + 1)
        return f"UPDATE {table.name} SET {paired(changed, '=', ', ')} WHERE {test}", changed + keys
    target = f" ({', '.join(map(quoted, keys))})" if keys else ""
    changes = ", ".join(f"{quoted(name)} = excluded.{quoted(name)}" for name in others if action == "UPSERT")
    outcome = f"UPDATE SET {changes}" if changes else "NOTHING"
    return f"{database.insertion(table, names)} ON CONFLICT{target} DO {outcome}", names


def _loosely(name: str) -> str:
    return name.casefold().replace("_", "").replace(" ", "")


def _rows(records: Iterable[dict[str, Any]], fields: list[str]) -> Iterator[Row]:
    values_of = itemgetter(*fields) if len(fields) > 1 else lambda record: (record[fields[0]],)
    for record in records:
        try:
            row = values_of(record)
        except KeyError:
            if record.keys().isdisjoint(fields):
                raise Rejected(_NO_FIELD) from None
            row = tuple(map(record.get, fields))
        yield row


def _converted(database: Database, columns: dict[str, Column], records: Records) -> Iterable[dict[str, Any]]:
    """The records' values as text, but for those that a column cannot take so."""
    types = records.types
    mixed = [field for field in columns if types[field] == "mixed"]
    conversion = cache(lambda field, kind: database.conversion(columns[field], kind))
    uniform = [
        (field, change)
        for field in columns
        if field not in mixed and (change := conversion(field, types[field]))
    ]

    def convert(record: dict[str, Any], typed: dict[str, Any]) -> dict[str, Any]:
        for field, change in uniform:
            if (text := record.get(field)) is not None:
                record[field] = change(text)
        for field in mixed:
            if (text := record.get(field)) is not None:
                record[field] = (conversion(field, _KINDS.get(type(typed[field]), "text")) or str)(text)
        return record

    if not (uniform or mixed):
        return records.texts()
    return map(convert, records.texts(), records if mixed else repeat({}), strict=False)
