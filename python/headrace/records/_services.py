"""Record readers and writers, as Python processors use them and as Python classes define them."""

import io
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import TYPE_CHECKING, BinaryIO, ClassVar

from headrace import _core
from headrace._component import Service
from headrace._core import FlowFile, Session
from headrace.records._records import Records

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_ROWS_AT_ONCE = 4096


class RecordReader(Service):
    """Any record reader. `Property(RecordReader)` names one, and a subclass that defines `parse` is one."""

    def read(self, source: FlowFile | bytes | str) -> Records:
        """Checks all of the content, and raises if any of it cannot be read."""
        return Records(self._record_handle.read(source))

    def read_each(self, sources: Iterable[FlowFile | bytes | str]) -> tuple[Records, dict[int, str]]:
        """The records of many small sources together, and by position what is wrong with each that gave none."""
        records, problems = self._record_handle.read_each(sources)
        return Records(records), dict(problems)

    def parse(self, stream: BinaryIO) -> Iterable[object]:
        """Yields dicts, or tables of them. It may be called more than once for the same content."""
        raise NotImplementedError(f"{type(self).__name__} must define parse")

    @property
    def _record_handle(self) -> _core.RecordReader:
        return _core.RecordReader(self)

    def _parts(self, stream: BinaryIO) -> Iterator[_core.RecordSet]:
        for is_row, run in groupby(self.parse(stream), lambda item: isinstance(item, dict)):
            while some := list(islice(run, _ROWS_AT_ONCE if is_row else 1)):
                yield Records(some if is_row else some[0])._core


class RecordWriter(Service):
    """Any record writer. `Property(RecordWriter)` names one, and a subclass that defines `dump` is one.

    Wherever it takes records, it takes anything that `Records` does. Its expressions read `flowfile`.
    """

    mime_type: ClassVar[str] = "application/octet-stream"

    def write(self, session: Session, flowfile: FlowFile, records: object) -> FlowFile:
        """Makes the records the content of a FlowFile, and sets its `record.count` and `mime.type`."""
        return self._record_handle.write(session, flowfile, Records(records)._core)

    def encode(self, records: object, flowfile: FlowFile | None = None) -> bytes:
        return self._record_handle.encode(Records(records)._core, flowfile)

    def encode_each(self, records: object, flowfile: FlowFile | None = None) -> list[bytes]:
        """What `encode` would give for each record by itself."""
        return self._record_handle.encode_each(Records(records)._core, flowfile)

    def dump(self, records: Records, stream: BinaryIO) -> None:
        """Writes the records of one FlowFile."""
        raise NotImplementedError(f"{type(self).__name__} must define dump")

    @property
    def _record_handle(self) -> _core.RecordWriter:
        return _core.RecordWriter(self)

    def _write_whole(self, records: _core.RecordSet, sink: _core.RecordSink) -> None:
        with io.BufferedWriter(_Raw(sink), 64 << 10) as stream:
            self.dump(Records(records), stream)


class _Raw(io.RawIOBase):
    def __init__(self, sink: _core.RecordSink) -> None:
        self._sink, self._position = sink, 0

    def writable(self) -> bool:
        return True

    def write(self, buffer: ReadableBuffer) -> int:
        self._sink.write(data := bytes(buffer))
        self._position += len(data)
        return len(data)

    def tell(self) -> int:
        return self._position


class BuiltInReader(RecordReader):
    def __init__(self, handle: _core.RecordReader) -> None:
        self._handle = handle

    @property
    def _record_handle(self) -> _core.RecordReader:
        return self._handle


class BuiltInWriter(RecordWriter):
    def __init__(self, handle: _core.RecordWriter) -> None:
        self._handle = handle

    @property
    def _record_handle(self) -> _core.RecordWriter:
        return self._handle
