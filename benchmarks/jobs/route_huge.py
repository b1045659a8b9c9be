"""One file of 5 GB, which is too large to be spared its sync."""

from dataclasses import replace

from benchmarks import routers
from benchmarks.jobs import route_big
from benchmarks.targets import Memory, Speed

JOB = replace(
    route_big.JOB,
    count=10_000_000,
    contenders={"headrace": routers.headrace_native, "DuckDB": routers.duckdb_copy},
    targets=[Speed(2, "DuckDB"), Memory(100)],
)
