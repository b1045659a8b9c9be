"""The hops job where the attributes are most of each item."""

from benchmarks.items import wide_items
from benchmarks.jobs import hops

JOB = hops.job(
    "pass {count:,} items with 50 attributes through five steps", 200_000, hops.Shape(items=wide_items)
)
