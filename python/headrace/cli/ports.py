"""List the ports that a flow will listen on, and check them against a policy.

No code that a flow file names is imported or run. A RULE is a transport, a port, a range, or both, as in udp,
8000-8999 or 514/udp. Several go in one option with commas, or in several options.

The exit code is 1 if a port breaks the policy, if two clash, or if a manifest would need a port that is not fixed.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from headrace import _core
from headrace._listen_ports import DiscoveredPort, ListenPorts, Span, listen_host_in, listen_ports
from headrace._properties import load_properties
from headrace._table import printable
from headrace.cli import _manifests
from headrace.cli._errors import FAILED, OK
from headrace.cli._flows import add_flow, load_connectors
from headrace.cli._output import columns, to_json

_MANIFESTS = {
    "kubernetes": _manifests.kubernetes,
    "k8s": _manifests.kubernetes,
    "compose": _manifests.compose,
}


@dataclass(frozen=True)
class _Rule:
    text: str
    transport: str | None
    ends: tuple[int, int] | None

    def covers(self, one: DiscoveredPort, if_open: bool) -> bool:
        """`if_open` is the answer where that depends on a port that is not fixed."""
        if self.transport not in (None, one.transport):
            return False
        return self.ends is None or (self.ends[0] <= one.port <= self.ends[1] if one.port else if_open)


def _rules(text: str) -> list[_Rule]:
    rules = []
    for part in map(str.strip, text.split(",")):
        ports, _, transport = part.upper().rpartition("/")
        if transport not in ("TCP", "UDP"):
            ports, transport = part, ""
        ends = _core.parse_ports(ports)
        if not (ends or (transport and not ports)):
            raise argparse.ArgumentTypeError(
                f"{part!r} is not a rule such as udp, 8080, 8000-8999 or 514/udp"
            )
        rules.append(_Rule(part, transport or None, ends))
    return rules


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?", text):
        raise argparse.ArgumentTypeError(
            "it takes up to 63 small letters, digits and hyphens, a letter first"
        )
    return text


def configure(parser: argparse.ArgumentParser) -> None:
    add_flow(parser)
    parser.add_argument(
        "--format", choices=["text", "json", *_MANIFESTS], default="text", help="text by default"
    )
    for option, meaning in {
        "--allow": "every port must match one",
        "--deny": "no port may match one",
    }.items():
        parser.add_argument(option, action="extend", type=_rules, default=[], metavar="RULE", help=meaning)
    parser.add_argument("--strict", action="store_true", help="fail if a type cannot be judged")
    parser.add_argument(
        "--listen-host", metavar="HOST", help="as it will be given to run. Loopback by default"
    )
    parser.add_argument(
        "--name", type=_name, default="headrace", help="of the service, and its pods' app label"
    )


def execute(arguments: argparse.Namespace) -> int:
    ports = _discover(arguments)
    errors, notes = list(_errors(ports, arguments)), list(_notes(ports, arguments))
    if arguments.format == "json":
        answer = {
            "ok": not errors,
            "ports": ports,
            "unjudged": ports.unjudged,
            "errors": errors,
            "notes": notes,
        }
        print(to_json(answer, indent=2))
    elif arguments.format == "text":
        print("\n".join([*_table(ports), *(f"note: {printable(note)}" for note in notes)]))
    else:
        print(*(f"note: {printable(note)}\n" for note in notes), sep="", end="", file=sys.stderr)
        # It may be piped straight into a deployment.
        if not errors:
            print(_MANIFESTS[arguments.format](arguments.name, _enabled(ports)))
    sys.stdout.flush()
    print(*(f"error: {printable(error)}\n" for error in errors), sep="", end="", file=sys.stderr)
    return FAILED if errors else OK


def _discover(arguments: argparse.Namespace) -> ListenPorts:
    host = arguments.listen_host or listen_host_in(load_properties(arguments.properties))
    is_flow_file = os.path.isfile(arguments.flow) and not arguments.flow.endswith(".py")
    return listen_ports(arguments.flow if is_flow_file else load_connectors(arguments), listen_host=host)


def _enabled(ports: ListenPorts) -> list[Span]:
    return [span for span in ports._spans() if span.first.state != "disabled"]


def _named(span: Span) -> str:
    return f'"{span.first.component}": {span.first.property} ({span}/{span.first.transport})'


def _breach(one: DiscoveredPort, arguments: argparse.Namespace) -> str | None:
    unfixed = "" if one.port else "is not fixed, so it may be "
    if denial := next((rule for rule in arguments.deny if rule.covers(one, if_open=True)), None):
        return f"{(denial.ends and unfixed) or 'is '}denied by --deny {denial.text}"
    if arguments.allow and not any(rule.covers(one, if_open=False) for rule in arguments.allow):
        return f"{unfixed or 'is '}outside --allow {','.join(rule.text for rule in arguments.allow)}"
    return None


def _errors(ports: ListenPorts, arguments: argparse.Namespace) -> Iterator[str]:
    yield from ports._clashes()
    for span in ports._spans():
        if span.first.port is None and (span.first.declared or "").lstrip("-").isdecimal():
            yield f'"{span.first.component}": {span.first.property} is {span.first.declared}, which is no port'
        if breach := next(filter(None, (_breach(one, arguments) for one in span.ports)), None):
            yield f"{_named(span)} {breach}"
    if arguments.format in _MANIFESTS:
        yield from (f"{_named(span)} needs a fixed port" for span in _enabled(ports) if not span.first.port)
    if arguments.strict:
        yield from (f"it is not known whether this listens: {name}" for name in ports.unjudged)


def _is_loopback(host: str | None) -> bool:
    import ipaddress

    try:
        return ipaddress.ip_address((host or "").strip("[]")).is_loopback
    except ValueError:
        return (host or "").lower() in ("localhost", "lo")


def _notes(ports: ListenPorts, arguments: argparse.Namespace) -> Iterator[str]:
    if closed := dict.fromkeys(
        f'"{span.first.component}"' for span in _enabled(ports) if _is_loopback(span.first.host)
    ):
        advice = "--listen-host 0.0.0.0, here and for run, opens all that name no host of their own"
        if arguments.listen_host and not _is_loopback(arguments.listen_host):
            advice = "They name that host themselves, so --listen-host does not open them"
        names = ", ".join(closed)
        yield f"bound to loopback, and so closed to other machines and containers: {names}. {advice}"
    if ports.unjudged and not arguments.strict:
        yield f"it is not known whether these listen: {', '.join(ports.unjudged)}"


def _table(ports: ListenPorts) -> list[str]:
    rows = [{**row, "protocols": ", ".join(row["protocols"])} for row in ports._rows_to_show()]
    if not rows:
        return ["No listen ports."]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [[name.upper() for name in names], *([row[name] or "-" for name in names] for row in rows)]
    return [line.removeprefix("  ") for line in columns(lines, "<" * len(names))]
