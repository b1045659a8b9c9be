"""The flow that a command is given: a NiFi flow file, `file.py:name`, or a state directory."""

import argparse
import copy
import importlib.util
import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from headrace._connector import DEFAULT, Connector, Deployable, built_flow
from headrace._flow import Flow
from headrace.cli._state import flows_at
from headrace.errors import NotFoundError, UsageError


def add_flow(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flow", metavar="FLOW", help="a NiFi flow file, file.py:name, or a state directory")
    add_properties(parser)
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="SETTING",
        help="a setting of a NiFi flow file to go on without, although it is not supported",
    )


def add_properties(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--properties", metavar="FILE", help="a nifi.properties file")


def add_downgrade(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-downgrade", action="store_true", help="accept a Connector of a lower version"
    )


def find_code_here() -> None:
    """Lets what a flow names as `module:name` be in the working directory."""
    sys.path.append(os.getcwd())


def load_flow(arguments: argparse.Namespace) -> Flow:
    """The flow to look at, with several Connectors as its groups. No code that a flow file names is imported."""
    return as_one_flow({name: built_flow(name, given) for name, given in load_connectors(arguments).items()})


def as_one_flow(flows: Mapping[str, Flow]) -> Flow:
    if list(flows) == [DEFAULT]:
        return flows[DEFAULT]
    whole = copy.copy(flows.get(DEFAULT) or Flow())
    whole._entries = dict(whole._entries)
    for name, flow in flows.items():
        if name != DEFAULT:
            whole.add(name, flow)
    return whole


def load_connectors(arguments: argparse.Namespace) -> Mapping[str, Deployable]:
    """What `Engine` takes as `connectors=`. A lone flow is named `default`."""
    given: str = arguments.flow
    if os.path.isdir(given):
        return flows_at(given)
    path, _, name = given.rpartition(":") if ".py:" in given else (given, "", "")
    if not path.endswith(".py"):
        return {DEFAULT: Flow.load(given, ignore=arguments.ignore)}
    found = _find(_import(Path(path)), path, name)
    return found if isinstance(found, Mapping) else {DEFAULT: found}


def load_object(reference: str) -> Any:
    """What `file.py:name` names."""
    path, _, name = reference.rpartition(":")
    module = _import(Path(path))
    if name not in vars(module):
        raise NotFoundError(f"{path} has no {name!r}")
    return vars(module)[name]


def _import(path: Path) -> ModuleType:
    """Under its own name and beside its neighbours, so that a stored flow can name its functions."""
    path.stat()
    sys.path.insert(0, str(path.parent.resolve()))
    name = f"{path.stem}_flow" if path.stem in sys.modules else path.stem
    specification = importlib.util.spec_from_file_location(name, path)
    assert specification and specification.loader
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    # What it prints must not get mixed into JSON.
    with redirect_stdout(sys.stderr):
        specification.loader.exec_module(module)
    return module


def _find(module: ModuleType, path: str, name: str) -> Deployable | Mapping[str, Deployable]:
    flows = [name for name, value in vars(module).items() if _is_flow(value)]
    there = f"There are: {', '.join(flows)}" if flows else "It defines no Flow or Connector"
    if not name and len(flows) != 1:
        raise UsageError(f"say which flow to take, as {path}:NAME. {there}")
    name = name or flows[0]
    if name not in vars(module):
        raise NotFoundError(f"{path} has no {name!r}. {there}")
    found: Deployable | Mapping[str, Deployable] = vars(module)[name]
    if not (_is_flow(found) or callable(found) or isinstance(found, Mapping)):
        raise UsageError(
            f"{path}:{name} is {type(found).__name__}. It must be a Flow, a Connector, "
            "a function that returns a flow, or a dict of those by name"
        )
    return found


def _is_flow(value: object) -> bool:
    is_subclass = isinstance(value, type) and issubclass(value, Connector) and value is not Connector
    return is_subclass or isinstance(value, Flow | Connector)
