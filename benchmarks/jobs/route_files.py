"""From many small files to a file for each of them and each key."""

from dataclasses import replace

from benchmarks import lines
from benchmarks.jobs import route_keys

JOB = replace(
    route_keys.JOB,
    title="route {count:,} small JSON lines from files of twenty to files",
    count=200_000,
    prepare=lines.many_files,
)
