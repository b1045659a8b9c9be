"""From a file to a file for each key, where making the folders and files dominates."""

from benchmarks import lines, routers
from benchmarks.job import Job
from benchmarks.targets import Speed

JOB = Job(
    title="route {count:,} small JSON lines, with a key for every twenty, from a file to files",
    count=2_000_000,
    unit="lines",
    prepare=lines.many_keys,
    contenders={"headrace": routers.headrace_native, "a Python loop": routers.gathering_loop},
    targets=[Speed(1, "a Python loop")],
)
