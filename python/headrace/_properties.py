"""An engine's settings: a `nifi.properties` file, or a dict with the same keys."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from headrace._secret import Secret
from headrace._units import PathLike, property_text
from headrace.errors import UsageError

type Properties = PathLike | Mapping[str, object]

_ENTRY = r"((?:\\.|[^\\=:\s])*)\s*[=:]?\s*(.*)"
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}


def load_properties(given: Properties | None) -> dict[str, str]:
    """The settings as text. Blank ones are left out, since NiFi takes them as not set."""
    if isinstance(given, str | os.PathLike):
        given = _parse(_read(given))
    texts = {name: _text(name, value) for name, value in (given or {}).items() if value is not None}
    return {name: text for name, text in texts.items() if text}


def _text(name: str, value: object) -> str:
    if isinstance(value, Secret):
        return value._reveal()
    try:
        return property_text(value, "duration" if name.endswith(".time") else "text").strip()
    except TypeError as error:
        raise TypeError(f"the property {name}: {error}") from None


def _read(path: PathLike) -> str:
    try:
        return Path(path).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(
            f"{os.fspath(path)}: byte {error.start} is not UTF-8. Save the file as UTF-8"
        ) from None


def _parse(text: str) -> dict[str, object]:
    """Java's format: `#` and `!` begin comments, and a backslash escapes a character or continues a line."""
    entries: dict[str, object] = {}
    lines = (line.lstrip() for line in re.split(r"\r\n?|\n", text))
    for line in lines:
        if not line or line[0] in "#!":
            continue
        while (len(line) - len(line.rstrip("\\"))) % 2:
            line = line[:-1] + next(lines, "")
        if entry := re.match(_ENTRY, line):
            entries[_unescape(entry[1])] = _unescape(entry[2])
    return entries


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return chr(int(escape[1], 16)) if escape[1] else _ESCAPES.get(escape[2], escape[2])

    # Java writes a character beyond the first 65,536 as two escapes.
    halves = re.sub(r"\\(?:u([0-9a-fA-F]{4})|(.))", character, text)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
