"""Annotations for NiFi's documentation. They change nothing."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class ProcessorConfiguration:
    processor_type: str
    configuration: str


def use_case[T](*arguments: object, **keywords: object) -> Callable[[T], T]:
    return lambda processor: processor


multi_processor_use_case = use_case
