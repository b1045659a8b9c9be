"""What a built-in component says of itself beyond what any Python component does: its names in NiFi's files."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from headrace import _core
from headrace._component import Component, Json, Processor, Property
from headrace._core import FlowFile, Session

REQUIRED: Any = object()


class ByteCount(int):
    """The type of a property that takes a size such as `1 MB`."""


class Setting[T](Property[T]):
    """A property under NiFi's name. `declared` holds further fields of its declaration, such as `formerly`."""

    def __init__(
        self,
        type: type[T],
        name: str,
        description: str,
        default: object = REQUIRED,
        *,
        choices: Sequence[str] = (),
        sensitive: bool = False,
        least: int = 0,
        **declared: object,
    ) -> None:
        optional = {} if default is REQUIRED else {"default": default}
        super().__init__(type, description=description, choices=choices, sensitive=sensitive, **optional)  # type: ignore[arg-type]
        self.kind = "size" if type is ByteCount else self.kind
        self._least, self._declared = least, {"name": name, **declared}

    def declare(self) -> Json:
        return _DECLARED_PROPERTY | super().declare() | self._declared

    def parse(self, text: str) -> Any:
        value = ByteCount(_core.parse_size(text)) if self.type is ByteCount else super().parse(text)
        if self.type is int and value < self._least:
            raise ValueError(f"{text!r} is not a whole number, {self._least} or more")
        return value


_DECLARED_PROPERTY: Json = {
    "choices": [],
    "required": False,
    "default": None,
    "positional": False,
    "sensitive": False,
    "formerly": [],
    "nifi_default": None,
    "extension": False,
}


class Integration(Component):
    """Users configure it through the `Native` class that is made from its declaration."""

    #: Its Java package in NiFi.
    package: ClassVar[str]
    #: NiFi's properties that it does not have, each with the value that changes nothing, or `*` for any.
    #: A property's several names are separated by `|`.
    lacks: ClassVar[Mapping[str, str | None]] = {}
    #: The keyword, kind and description of the properties that users name themselves, if there are any.
    dynamic: ClassVar[Json | None] = None
    dynamic_properties: Mapping[str, str] = {}

    @classmethod
    def _type_name(cls) -> str:
        return f"org.apache.nifi.{cls.package}.{cls.__name__}"

    def _declare(self) -> Json:
        return (
            {"name": None, "is_service": False, "relationships": []}
            | super()._declare()
            | {
                "description": " ".join((self.__doc__ or "").split()),
                "dynamic": self.dynamic and _DECLARED_PROPERTY | self.dynamic,
                "formerly": [],
                "lacks": [
                    {"name": name, "harmless": harmless}
                    for names, harmless in self.lacks.items()
                    for name in names.split("|")
                ],
            }
        )


class IntegrationProcessor(Integration, Processor):
    #: Its relationships, each with what it gets.
    outcomes: ClassVar[Mapping[str, str]]

    def _relationships(self) -> list[str]:
        return list(self.outcomes)

    def _declare(self) -> Json:
        declaration = super()._declare()
        for relationship in declaration["relationships"]:
            relationship |= {"description": self.outcomes[relationship["name"]], "aliases": []}
        return declaration


class Rejected(Exception):
    """The other side will never take, or give, this FlowFile. Any other error is an outage."""


def fail(session: Session, flowfile: FlowFile, reason: object) -> None:
    message = _core.redact(str(reason))
    session.transfer(flowfile, "failure", attributes={"error.message": message})
