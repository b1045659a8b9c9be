"""What can be sent."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from headrace._core import FlowFile
from headrace._frames import frame_items, is_frame

type Content = (
    bytes
    | bytearray
    | memoryview
    | str
    | IO[Any]
    | Iterator[bytes]
    | Iterator[str]
    | FlowFile
    | os.PathLike[str]
)
type Item = Content | tuple[Content, Mapping[str, str] | None]


def as_items(
    items: Iterable[Item], content: str | None, attributes: str | Iterable[str] | None
) -> Iterable[Item]:
    """The arguments of `send_many`."""
    if is_frame(items):
        return frame_items(items, content, attributes)
    if content is not None or attributes is not None:
        raise TypeError("content= and attributes= name the columns of a frame. Otherwise, send pairs")
    if isinstance(items, bytes | bytearray | str | Mapping):
        raise TypeError(f"send_many takes an iterable of items, not {type(items).__name__}. Use send for one")
    return items
