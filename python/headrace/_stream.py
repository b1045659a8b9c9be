"""A FlowFile's content as a binary file object."""

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from headrace._core import ContentReader


class _Raw(io.RawIOBase):
    def __init__(self, reader: ContentReader, size: int) -> None:
        self._reader, self._size, self._position = reader, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer).cast("B")
        chunk = self._reader.read(len(view))
        view[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise ValueError(f"negative seek position {position}")
        if position != self._position:
            self._reader.seek(position)
            self._position = position
        return position


def open_content(reader: ContentReader, size: int) -> io.BufferedReader:
    return io.BufferedReader(_Raw(reader, size), buffer_size=max(1, min(size, 256 << 10)))
