"""How a property says that it is a listen port, in Python and in a stored flow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from headrace._units import as_names


@dataclass(frozen=True)
class ListenPort:
    """Declares that a property is a port on which its component accepts traffic, so that it can be discovered.

    Args:
        transport: `"TCP"` or `"UDP"`.
        application_protocols: What is spoken there, in free words such as `"http/1.1"`.
        host: The name of the property that says which address to bind, if there is one.
    """

    transport: Literal["TCP", "UDP"]
    application_protocols: Sequence[str] = ()
    host: str | None = None

    def __post_init__(self) -> None:
        transport = str(self.transport).upper()
        if transport not in ("TCP", "UDP"):
            raise ValueError(f'the transport of a listen port is "TCP" or "UDP", not {self.transport!r}')
        protocols = as_names(self.application_protocols)
        if not all(isinstance(protocol, str) for protocol in protocols):
            raise TypeError(f"application protocols are texts, unlike {self.application_protocols!r}")
        vars(self).update(transport=transport, application_protocols=protocols)

    def _declare(self) -> dict[str, Any]:
        return {
            "transportProtocol": self.transport,
            "applicationProtocols": list(self.application_protocols),
            "hostProperty": self.host,
        }


def port_descriptors(declaration: dict[str, Any]) -> dict[str, Any]:
    """How a stored flow describes a type's listen ports, so that they can be found without that type."""
    properties, descriptors = declaration.get("properties", ()), {}
    for one in properties:
        if listen := one.get("listen_port"):
            host: dict[str, Any] = next(
                (host for host in properties if host["keyword"] == listen.get("hostProperty")), {}
            )
            ours = {"default": one["default"], "host": host.get("name"), "defaultHost": host.get("default")}
            descriptors[one["name"]] = {
                "name": one["name"],
                "displayName": one["name"],
                "listenPortDefinition": {
                    key: listen[key] for key in ("transportProtocol", "applicationProtocols")
                },
                "headrace": {
                    "required": one["required"],
                    **{key: text for key, text in ours.items() if text},
                },
            }
    return descriptors
