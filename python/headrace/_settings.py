"""The options of `Flow.add` and `Flow.connect`, as settings in NiFi's layout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from headrace._component import Json, OnError
from headrace._units import Duration, Size, as_names, duration_text, size_text
from headrace.errors import InvalidFlowError

_PRIORITIZERS = {
    "fifo": "FirstInFirstOutPrioritizer",
    "oldest": "OldestFlowFileFirstPrioritizer",
    "newest": "NewestFlowFileFirstPrioritizer",
    "priority": "PriorityAttributePrioritizer",
}
_LOAD_BALANCE = {"round_robin": "ROUND_ROBIN", "single_node": "SINGLE_NODE"}


@dataclass(frozen=True)
class Partition:
    attribute: str


def partition_by(attribute: str) -> Partition:
    """For `load_balance=`: FlowFiles with the same value of this attribute go to the same node of a cluster."""
    if not (isinstance(attribute, str) and attribute) or "${" in attribute:
        raise InvalidFlowError(f"partition_by takes the name of an attribute, not {attribute!r}")
    return Partition(attribute)


@dataclass(frozen=True)
class Retry:
    """Undoes a trigger that chose one of `relationships` and tries its FlowFile again, up to `count` times.

    The FlowFile waits at the head of its queue: for `backoff` at first, and twice as long each time.
    """

    count: int = 10
    relationships: str | Sequence[str] = "failure"
    backoff: Duration = "100 ms"
    max_backoff: Duration = "10 min"


def processor_settings(
    concurrency: int,
    schedule: Duration | None,
    retry: int | Retry | None,
    penalty: Duration | None,
    on_error: OnError | None,
    can_fail: bool,
) -> Json:
    """`can_fail` says whether the processor has the relationship `failure`."""
    return _given(
        {
            "concurrentlySchedulableTaskCount": _count("concurrency", concurrency, least=1),
            "penaltyDuration": None if penalty is None else duration_text(penalty),
            "onError": on_error,
            **_schedule_settings(schedule),
            **_retry_settings(retry, can_fail),
        }
    )


def connection_settings(
    max_count: int | None,
    max_size: Size | None,
    prioritizers: str | Iterable[str],
    expiration: Duration | None,
    load_balance: str | Partition | None,
) -> Json:
    classes = [_PRIORITIZERS.get(name.lower(), name) for name in as_names(prioritizers)]
    return _given(
        {
            "backPressureObjectThreshold": _count("max_count", max_count),
            "backPressureDataSizeThreshold": None if max_size is None else size_text(max_size),
            "prioritizers": [
                name if "." in name else f"org.apache.nifi.prioritizer.{name}" for name in classes
            ],
            "flowFileExpiration": None if expiration is None else duration_text(expiration),
            **_balance_settings(load_balance),
        }
    )


def _given(settings: Json) -> Json:
    return {key: value for key, value in settings.items() if value is not None}


def _count(name: str, value: int | None, least: int = 0) -> int | None:
    if value is not None and not (isinstance(value, int) and least <= value < 2**63):
        raise InvalidFlowError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return value


def _balance_settings(balance: str | Partition | None) -> Json:
    if isinstance(balance, Partition):
        return {"loadBalanceStrategy": "PARTITION_BY_ATTRIBUTE", "partitioningAttribute": balance.attribute}
    if balance is not None and balance not in _LOAD_BALANCE:
        raise InvalidFlowError(
            f"load_balance is one of {', '.join(_LOAD_BALANCE)} or partition_by(attribute), not {balance!r}"
        )
    return {"loadBalanceStrategy": _LOAD_BALANCE.get(balance or "")}


def _schedule_settings(schedule: Duration | None) -> Json:
    if schedule is None:
        return {}
    is_cron = isinstance(schedule, str) and len(schedule.split()) > 2
    strategy = "CRON_DRIVEN" if is_cron else "TIMER_DRIVEN"
    return {"schedulingStrategy": strategy, "schedulingPeriod": duration_text(schedule)}


def _retry_settings(retry: int | Retry | None, can_fail: bool) -> Json:
    if retry is None:
        return {}
    settings: Json = {}
    if not isinstance(retry, Retry):
        settings["errorTries"] = (_count("retry", retry) or 0) + 1
        if not can_fail:
            return settings
        retry = Retry(retry)
    return settings | {
        "retriedRelationships": list(as_names(retry.relationships)),
        "retryCount": _count("retry", retry.count),
        "backoffMechanism": "YIELD_PROCESSOR",
        "yieldDuration": duration_text(retry.backoff),
        "maxBackoffPeriod": duration_text(retry.max_backoff),
    }
