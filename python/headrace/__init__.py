"""Apache NiFi's model of dataflow as a library: durable queues, back pressure and provenance."""

from headrace import processors, services
from headrace._audit import (
    Action,
    AuditService,
    Change,
    History,
    HistoryQuery,
    PreviousValue,
    SqliteAuditService,
)
from headrace._component import Processor, Property, Service
from headrace._connector import Connector
from headrace._core import VERSION as __version__
from headrace._core import Attributes, Expression, FlowEvolutionContext, FlowFile, ProvenanceEvent, Session
from headrace._engine import Engine, RunningConnector
from headrace._flow import Connection, Flow
from headrace._listen_ports import DiscoveredPort, ListenPorts, listen_ports
from headrace._persistence import (
    ArchivedFlow,
    FileFlowProvider,
    FlowPersistenceProvider,
    ProviderContext,
    SaveContext,
    VersionedDataflow,
)
from headrace._placeholder import Placeholder
from headrace._plan import Difference, Plan, RulePlan, plan_evolution
from headrace._port_declarations import ListenPort
from headrace._provenance import Lineage, Retention
from headrace._queues import Batch, Queue
from headrace._report import Problem, Report
from headrace._secret import Secret
from headrace._server import Policy, Server
from headrace._settings import Retry, partition_by
from headrace._short_forms import Route, Sink, Transform
from headrace._source import Source
from headrace._status import ErrorReport, ProcessorStatus, QueueStatus, Status
from headrace._table import Events, FlowFiles, Table
from headrace._watch import Watch
from headrace.errors import (
    ContentUnavailableError,
    CorruptStoreError,
    DiskFullError,
    EngineClosedError,
    EngineTimeoutError,
    EvolutionError,
    HeadraceError,
    InvalidFlowError,
    NodeUnavailableError,
    NotFoundError,
    PersistenceError,
    StartError,
    StoreError,
    StoreLockedError,
    StrandedFlowFilesError,
    StuckFlowError,
    UsageError,
)
from headrace.records import RecordReader, Records, RecordWriter, TransformRecords

__all__ = [
    "Action",
    "ArchivedFlow",
    "Attributes",
    "AuditService",
    "Batch",
    "Change",
    "Connection",
    "Connector",
    "ContentUnavailableError",
    "CorruptStoreError",
    "Difference",
    "DiscoveredPort",
    "DiskFullError",
    "Engine",
    "EngineClosedError",
    "EngineTimeoutError",
    "ErrorReport",
    "Events",
    "EvolutionError",
    "Expression",
    "FileFlowProvider",
    "Flow",
    "FlowEvolutionContext",
    "FlowFile",
    "FlowFiles",
    "FlowPersistenceProvider",
    "HeadraceError",
    "History",
    "HistoryQuery",
    "InvalidFlowError",
    "Lineage",
    "ListenPort",
    "ListenPorts",
    "NodeUnavailableError",
    "NotFoundError",
    "PersistenceError",
    "Placeholder",
    "Plan",
    "Policy",
    "PreviousValue",
    "Problem",
    "Processor",
    "ProcessorStatus",
    "Property",
    "ProvenanceEvent",
    "ProviderContext",
    "Queue",
    "QueueStatus",
    "RecordReader",
    "RecordWriter",
    "Records",
    "Report",
    "Retention",
    "Retry",
    "Route",
    "RulePlan",
    "RunningConnector",
    "SaveContext",
    "Secret",
    "Server",
    "Service",
    "Session",
    "Sink",
    "Source",
    "SqliteAuditService",
    "StartError",
    "Status",
    "StoreError",
    "StoreLockedError",
    "StrandedFlowFilesError",
    "StuckFlowError",
    "Table",
    "Transform",
    "TransformRecords",
    "UsageError",
    "VersionedDataflow",
    "Watch",
    "__version__",
    "listen_ports",
    "partition_by",
    "plan_evolution",
    "processors",
    "services",
]
