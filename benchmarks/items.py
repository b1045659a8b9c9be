"""The small items that the queueing jobs send."""

from collections.abc import Iterator

CONTENT = b"x" * 100

Item = tuple[bytes, dict[str, str]]


def items(stop: int, start: int = 0) -> Iterator[Item]:
    """100 bytes and three attributes each, one of which numbers them."""
    return ((CONTENT, {"seq": str(seq), "source": "sensor", "kind": "reading"}) for seq in range(start, stop))


def wide_items(stop: int, start: int = 0) -> Iterator[Item]:
    """With 50 attributes. A hundred different sets of values take turns."""
    sets = [{f"field{n}": str(turn * 7919 % (n + 2) ** 3) for n in range(49)} for turn in range(100)]
    return ((CONTENT, {"seq": str(seq), **sets[seq % 100]}) for seq in range(start, stop))
