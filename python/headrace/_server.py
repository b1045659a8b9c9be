"""An engine's REST API, and who may use it."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self, get_args
from urllib.parse import quote

from headrace._listen_ports import DiscoveredPort
from headrace._secret import ENCRYPTED, WITHHELD, Secret
from headrace._table import Table
from headrace._units import PathLike

if TYPE_CHECKING:
    from headrace._engine import Engine

type Access = Literal["view", "operate", "view_data", "modify_data", "administer"]

POLICY_FILE = "authorizations.json"
#: Every file in it is served, by its path there.
_PAGE = Path(__file__).with_name("_page")


@dataclass(frozen=True)
class Policy:
    #: As NiFi names it, such as `/flow` or `/data/process-groups/ID`.
    resource: str
    action: Literal["read", "write"]
    users: list[str]


@dataclass(repr=False)
class _Settings:
    host: str
    port: int
    tls: tuple[PathLike, PathLike] | None
    behind_proxy: bool
    admin: str
    token: str | None
    passwords: dict[str, str]
    policy_file: str | None
    flow_definition: Callable[[str, str], str]
    listen_ports: Callable[[], str] | None
    page: dict[str, bytes] = field(default_factory=dict)


class Server:
    """The REST API of an engine, from `engine.serve()`. It runs until it or the engine is closed.

    Args:
        port: With 0, a free one is picked.
        host: Any but loopback needs `tls` or `behind_proxy`.
        tls: The PEM files of the certificate chain and of its key.
        behind_proxy: Says that a proxy in front of it speaks TLS.
        admin: The user whom `token` stands for. If there are no policies yet, this user is given all.
        token: A random one by default. It is also the password of an admin who has none in `users`.
        users: The passwords of those who may log in. They can do nothing until they are granted access.
        listen_ports: Answers for the listen ports in place of the engine, as a cluster does for its nodes.
            Only they and the history are then served.
    """

    def __init__(
        self,
        engine: "Engine",
        port: int = 0,
        *,
        host: str = "127.0.0.1",
        tls: tuple[PathLike, PathLike] | None = None,
        behind_proxy: bool = False,
        admin: str = "admin",
        token: str | Secret | None = None,
        users: Mapping[str, str | Secret] | None = None,
        listen_ports: Callable[[], Iterable[DiscoveredPort]] | None = None,
    ) -> None:
        if type(port) is not int or not 0 <= port <= 65535:
            raise ValueError(f"a port is a whole number from 0 to 65535, not {port!r}")
        if tls is not None and (isinstance(tls, str | os.PathLike) or len(tls) != 2):
            raise TypeError("tls takes two PEM files: the certificate chain, and its key")
        settings = _Settings(
            host=host,
            port=port,
            tls=tls and (tls[0], tls[1]),
            behind_proxy=behind_proxy,
            admin=admin,
            token=None if token is None else _clear(token),
            passwords={user: _clear(password) for user, password in (users or {}).items()},
            policy_file=engine.directory and os.path.join(engine.directory, POLICY_FILE),
            flow_definition=_flow_definition,
            listen_ports=listen_ports and (lambda: json.dumps(list(map(vars, listen_ports())))),
            page={
                path.relative_to(_PAGE).as_posix(): path.read_bytes()
                for path in _PAGE.rglob("*")
                if path.is_file()
            },
        )
        # An engine that nobody refers to closes itself.
        self._engine, self._core = engine, engine._core.serve(settings)
        bound, self.port = self._core.address()
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, host)
        #: Without a path. NiFi's clients want `/nifi-api` after it.
        self.url = f"{'https' if tls else 'http'}://{f'[{name}]' if ':' in name else name}:{self.port}"
        #: The admin's, to be sent as `Authorization: Bearer TOKEN`.
        self.token = self._core.token()

    @property
    def page_url(self) -> str:
        """The page, signed in as the admin. It holds the token."""
        return f"{self.url}/#token={quote(self.token, safe='')}"

    def token_for(self, user: str) -> str:
        """A new token that stands for `user` as long as this server runs, such as one for Prometheus."""
        return self._core.token_for(user)

    def grant(self, user: str, *access: Access, group: str = "") -> None:
        """Lets a user do more, in the whole flow or in one group or Connector. With no `access`, only view.

        `view` is the flow, its status, metrics and history, and comes with any other. `operate` is starting and
        stopping. `view_data` is FlowFiles, provenance, state and the text of errors. `modify_data` is purging,
        requeuing and replaying. `administer` is purging the history.
        """
        self._allow(user, access, group, True)

    def revoke(self, user: str, *access: Access, group: str = "") -> None:
        """Takes back a `grant`, at once. With no `access`, or with `view`, it takes back all of the user's."""
        self._allow(user, access, group, False)

    def _allow(self, user: str, access: tuple[Access, ...], group: str, is_allowed: bool) -> None:
        if unknown := [one for one in access if one not in get_args(Access.__value__)]:
            raise ValueError(f"access is one of {', '.join(get_args(Access.__value__))}, not {unknown[0]!r}")
        for one in access or ["view"]:
            self._core.allow(user, json.dumps(one), group, is_allowed)

    def policies(self) -> Table[Policy]:
        return Table((Policy(**one) for one in json.loads(self._core.policies())), Policy, "rule")

    def close(self) -> None:
        """Frees the port. The engine goes on."""
        self._core.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Server at {self.url}>"


def _clear(secret: str | Secret) -> str:
    if not isinstance(secret, str | Secret):
        raise TypeError(f"a password or a token is text or a Secret, not {type(secret).__name__}")
    return secret._reveal() if isinstance(secret, Secret) else secret


def _flow_definition(dataflow: str, group: str) -> str:
    """A group of a stored flow as `Flow.save` writes it. Even encrypted secrets are left out."""
    from headrace._nifi.reading import with_connectors
    from headrace._nifi.writing import definition_of

    whole = json.loads(re.sub(rf"(?:{re.escape(ENCRYPTED)}|{re.escape(WITHHELD)})\w*", WITHHELD, dataflow))
    flow = with_connectors(whole)._groups()[group and f"{group}/"]
    definition = definition_of(flow, group.rpartition("/")[2] or "flow")
    definition.pop("connectors", None)
    return json.dumps(definition)
