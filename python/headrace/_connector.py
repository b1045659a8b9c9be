"""Connectors: code that owns a flow, and knows how to bring an older one's data along."""

from collections.abc import Callable
from typing import Any

from headrace._component import Configurable
from headrace._core import FlowEvolutionContext
from headrace._drawing import Drawn
from headrace._flow import Flow
from headrace._secret import Secret
from headrace.errors import InvalidFlowError

type Deployable = Flow | Connector | Callable[[], Flow]

DEFAULT = "default"


class Connector(Configurable, Drawn):
    """Subclass it with `version`, `build_flow` and `evolve_flow`, or make one from a flow and a function.

    A subclass may declare `Property` settings, and takes their values as keyword arguments.
    """

    #: Going back to a lower one is refused unless asked for. With `None`, the stored version stands.
    version: int | None = 1
    #: The name that it was stored under, if it has been renamed. A lone flow is stored as `default`.
    previous_name: str | None = None

    _flow: Flow | Callable[[], Flow] | None = None
    _evolve: Callable[[FlowEvolutionContext], object] | None = None

    def __init__(
        self,
        flow: Flow | Callable[[], Flow] | None = None,
        *,
        evolve_flow: Callable[[FlowEvolutionContext], object] | None = None,
        version: int | None = None,
        previous_name: str | None = None,
        **properties: object,
    ) -> None:
        super().__init__(**properties)
        if not (flow is None or isinstance(flow, Flow) or callable(flow)):
            raise TypeError(f"a Connector takes a Flow or a function that returns one, not {flow!r}")
        self._flow, self._evolve = flow, evolve_flow
        if version is not None or type(self) is Connector:
            self.version = version
        if previous_name is not None:
            self.previous_name = previous_name
        self._resolve(is_complete=False)

    def build_flow(self) -> Flow:
        """The flow of this version."""
        if self._flow is None:
            raise InvalidFlowError(f"{type(self).__name__} must be given a flow, or define build_flow")
        return self._flow if isinstance(self._flow, Flow) else self._flow()

    def evolve_flow(self, context: FlowEvolutionContext) -> None:
        """Says where the data of removed connections and processors now belongs. Rules may stay for good."""
        if self._evolve is not None:
            self._evolve(context)

    def to_svg(self) -> str:
        return self.build_flow().to_svg()

    def _stored_properties(self) -> dict[str, str]:
        return {
            name: Secret._of(text)._text if self._properties[name].sensitive else text
            for name, text in super()._stored_properties().items()
        }

    def _resolve(self, is_complete: bool) -> None:
        """Gives each property its type. A subclass may set a required one after `__init__`."""
        given, values, problems = self._given(), {}, []
        for name, declared in self._properties.items():
            try:
                text = declared.text_of(given[name]) if name in given else declared.default_text
                if isinstance(given.get(name), Secret):
                    values[name] = given[name]  # For build_flow to hand on, so that it stays a secret.
                elif text is not None:
                    values[name] = declared.parse(text)
                elif is_complete and declared.declare()["required"]:
                    problems.append(f"{name} is required")
            except (TypeError, ValueError) as error:
                problems.append(f"{name}: {error}")
        if not (self.version is None or (type(self.version) is int and 0 <= self.version < 2**63)):
            problems.append(f"version must be a whole number, 0 or more, not {self.version!r}")
        if problems:
            raise InvalidFlowError(f"{type(self).__name__} is not valid: {'; '.join(problems)}", problems)
        self._take_resolved(values)


def as_connector(given: Any) -> Connector:
    if isinstance(given, type) and issubclass(given, Connector):
        return given()
    if isinstance(given, Connector):
        return given
    if isinstance(given, Flow) or callable(given):
        return Connector(given)
    raise TypeError(f"an engine runs a Flow or a Connector, not {type(given).__name__}")


def built_flow(name: str, given: Deployable) -> Flow:
    connector = as_connector(given)
    connector._resolve(is_complete=True)
    return flow_of(name, connector)


def flow_of(name: str, connector: Connector) -> Flow:
    flow = connector.build_flow()
    if not isinstance(flow, Flow):
        raise TypeError(f"build_flow of {name!r} must return a Flow, not {type(flow).__name__}")
    return flow
