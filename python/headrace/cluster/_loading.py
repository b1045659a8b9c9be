"""What is sent to a cluster, as bytes that can travel."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from headrace._content import Item
from headrace._core import FlowFile, format_size
from headrace.cluster._courier import LARGEST_BYTES
from headrace.cluster._results import NodeFlowFile
from headrace.errors import UsageError


def loaded(items: Iterable[Item]) -> list[tuple[bytes, dict[str, str] | None]]:
    pairs, room = [], LARGEST_BYTES
    for item in items:
        content, attributes = item if isinstance(item, tuple) else (item, None)
        if attributes is None and isinstance(content, FlowFile | NodeFlowFile):
            attributes = {name: value for name, value in content.attributes.items() if name != "uuid"}
        data = content if type(content) is bytes else _read(content, room)
        if (room := room - len(data)) < 0:
            raise UsageError(
                f"one send to a cluster takes at most {format_size(LARGEST_BYTES)}. Nothing was sent"
            )
        pairs.append((data, None if attributes is None else dict(attributes)))
    return pairs


def _read(content: Any, room: int) -> bytes:
    """It stops once it has more than there is room for."""
    if isinstance(content, str):
        return content.encode()
    if isinstance(content, bytes | bytearray | memoryview):
        return bytes(content)
    if isinstance(content, os.PathLike | FlowFile | NodeFlowFile):
        with Path(content).open("rb") if isinstance(content, os.PathLike) else content.open() as file:
            return _read(file, room)
    if hasattr(content, "read"):
        file = content
        content = iter(lambda: file.read(1 << 20) or None, None)
    if not isinstance(content, Iterator):
        raise TypeError(
            f"content must be bytes, str, a Path, a file or an iterator, not {type(content).__name__}"
        )
    data = bytearray()
    for chunk in content:
        data += chunk.encode() if isinstance(chunk, str) else chunk
        if len(data) > room:
            break
    return bytes(data)
