"""How a processor declares its properties, and reads their values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from functools import lru_cache

from headrace import _core
from headrace._units import property_text
from headrace.nifiapi._validators import StandardValidators as StandardValidators
from headrace.nifiapi._validators import Validator
from headrace.nifiapi.componentstate import StateManager
from headrace.nifiapi.flowfiletransform import InputFlowFile

_compile = lru_cache(maxsize=1024)(_core.Expression)


class ExpressionLanguageScope(Enum):
    NONE = 1
    ENVIRONMENT = 2
    FLOWFILE_ATTRIBUTES = 3


class TimeUnit(Enum):
    """In nanoseconds."""

    NANOSECONDS = 1
    MICROSECONDS = 10**3
    MILLISECONDS = 10**6
    SECONDS = 10**9
    MINUTES = 60 * 10**9
    HOURS = 3600 * 10**9
    DAYS = 86400 * 10**9


class DataUnit(Enum):
    """In bytes."""

    B = 1
    KB = 2**10
    MB = 2**20
    GB = 2**30
    TB = 2**40


@dataclass
class ValidationResult:
    subject: str = ""
    explanation: str = ""
    valid: bool = False
    input: str | None = None


@dataclass
class ResourceDefinition:
    allow_multiple: bool = False
    allow_file: bool = True
    allow_url: bool = False
    allow_directory: bool = False
    allow_text: bool = False


class PropertyDependency:
    def __init__(self, property_descriptor: PropertyDescriptor, *dependent_values: str) -> None:
        self.property_descriptor, self.dependent_values = property_descriptor, dependent_values


class PropertyDescriptor:
    def __init__(
        self,
        name: str,
        description: str,
        required: bool = False,
        sensitive: bool = False,
        display_name: str | None = None,
        default_value: object = None,
        allowable_values: Iterable[str] | None = None,
        dependencies: Iterable[PropertyDependency] | None = None,
        expression_language_scope: ExpressionLanguageScope = ExpressionLanguageScope.NONE,
        dynamic: bool = False,
        validators: Iterable[Validator] | None = None,
        resource_definition: ResourceDefinition | None = None,
        controller_service_definition: str | None = None,
    ) -> None:
        self.name, self.description, self.displayName = name, description, display_name
        self.required, self.sensitive, self.dynamic = required, sensitive, dynamic
        self.defaultValue = None if default_value is None else property_text(default_value, "text")
        self.allowableValues = [property_text(value, "text") for value in allowable_values or ()]
        self.dependencies, self.validators = list(dependencies or ()), list(validators or ())
        self.expressionLanguageScope = expression_language_scope
        self.resourceDefinition = resource_definition
        self.controllerServiceDefinition = controller_service_definition

    def _check(self, text: str) -> None:
        """Raises `ValueError` with what is wrong. It never shows the value, which may be sensitive."""
        if self.controllerServiceDefinition:
            raise ValueError("it names a Java controller service, which cannot run here")
        if self.expressionLanguageScope != ExpressionLanguageScope.NONE and not _compile(text).is_constant:
            return
        if self.allowableValues and text not in self.allowableValues:
            raise ValueError(f"it must be one of {', '.join(self.allowableValues)}")
        for validator in self.validators:
            if not validator.accepts(text):
                raise ValueError(f"it must be {validator.expected}")


@dataclass(frozen=True)
class PropertyValue:
    _text: str | None

    def getValue(self) -> str | None:
        return self._text

    def isSet(self) -> bool:
        return self._text is not None

    def isExpressionLanguagePresent(self) -> bool:
        return self._text is not None and "${" in self._text and not _compile(self._text).is_constant

    def asInteger(self) -> int | None:
        return None if self._text is None else int(self._text)

    def asFloat(self) -> float | None:
        return None if self._text is None else float(self._text)

    def asBoolean(self) -> bool | None:
        return None if self._text is None else self._text.lower() == "true"

    def asTimePeriod(self, unit: TimeUnit) -> int | None:
        if self._text is None:
            return None
        return _core.parse_duration(self._text) // timedelta(microseconds=1) * 1000 // unit.value

    def asDataSize(self, unit: DataUnit) -> float | None:
        return None if self._text is None else _core.parse_size(self._text) / unit.value

    def evaluateAttributeExpressions(self, flowfile: InputFlowFile | None = None) -> PropertyValue:
        if self._text is None:
            return self
        return PropertyValue(_compile(self._text).evaluate(flowfile._flowfile if flowfile else None))


class ProcessContext:
    def __init__(self, name: str, values: Mapping[PropertyDescriptor, str | None]) -> None:
        self._name, self._state_manager = name, StateManager()
        self._has_yielded = False
        by_name = {descriptor.name: (descriptor, text) for descriptor, text in values.items()}

        def is_met(dependency: PropertyDependency) -> bool:
            descriptor, text = by_name[dependency.property_descriptor.name]
            is_wanted = text is not None and text in (dependency.dependent_values or [text])
            return is_wanted and all(map(is_met, descriptor.dependencies))

        self._values = {one: text for one, text in values.items() if all(map(is_met, one.dependencies))}
        self._by_name = {one.name: PropertyValue(text) for one, text in self._values.items()}

    def getProperty(self, descriptor: PropertyDescriptor | str) -> PropertyValue | None:
        """`None` for a property that is unknown, or whose dependencies are not met."""
        return self._by_name.get(descriptor if isinstance(descriptor, str) else descriptor.name)

    def getProperties(self) -> dict[PropertyDescriptor, str | None]:
        return dict(self._values)

    def newPropertyValue(self, text: str | None) -> PropertyValue:
        return PropertyValue(text)

    def getName(self) -> str:
        return self._name

    def getStateManager(self) -> StateManager:
        return self._state_manager

    def yield_resources(self) -> None:
        self._has_yielded = True


ValidationContext = ProcessContext
