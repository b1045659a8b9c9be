"""The hops job where the steps are most of the work."""

from benchmarks.jobs import hops

JOB = hops.job(
    "pass {count:,} items through 200 steps", 100_000, hops.Shape([f"step{n}" for n in range(200)])
)
