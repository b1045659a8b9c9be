"""NiFi's standard validators. Each says whether a text is valid, or raises."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from headrace import _core


@dataclass(frozen=True)
class Validator:
    expected: str
    test: Callable[[str], object]

    def accepts(self, text: str) -> bool:
        try:
            return self.test(text) is not False
        except ValueError, re.error:
            return False


def _whole(least: int, most: int) -> Validator:
    return Validator(f"a whole number from {least} to {most}", lambda text: least <= int(text) <= most)


def _are_addresses(text: str) -> bool:
    return all(urlsplit(f"//{address.strip()}").port is not None for address in text.split(","))


class StandardValidators:
    ALWAYS_VALID = Validator("anything", str)
    NON_EMPTY_VALIDATOR = NON_EMPTY_EL_VALIDATOR = Validator("some text", bool)
    INTEGER_VALIDATOR = _whole(-(2**31), 2**31 - 1)
    POSITIVE_INTEGER_VALIDATOR = _whole(1, 2**31 - 1)
    NON_NEGATIVE_INTEGER_VALIDATOR = _whole(0, 2**31 - 1)
    LONG_VALIDATOR = _whole(-(2**63), 2**63 - 1)
    POSITIVE_LONG_VALIDATOR = _whole(1, 2**63 - 1)
    PORT_VALIDATOR = _whole(0, 65535)
    NUMBER_VALIDATOR = Validator("a number", float)
    BOOLEAN_VALIDATOR = Validator("true or false", lambda text: text.lower() in ("true", "false"))
    HOSTNAME_PORT_LIST_VALIDATOR = Validator("a list of host:port", _are_addresses)
    URL_VALIDATOR = Validator("a URL", lambda text: bool(urlsplit(text).scheme))
    URI_VALIDATOR = Validator("a URI", lambda text: bool(re.fullmatch(r"\S+", text)))
    REGULAR_EXPRESSION_VALIDATOR = Validator("a regular expression", re.compile)
    REGULAR_EXPRESSION_WITH_EL_VALIDATOR = REGULAR_EXPRESSION_VALIDATOR
    TIME_PERIOD_VALIDATOR = Validator('a duration such as "5 sec"', _core.parse_duration)
    DATA_SIZE_VALIDATOR = Validator('a size such as "1 MB"', _core.parse_size)
    FILE_EXISTS_VALIDATOR = Validator("a file that exists", os.path.exists)
