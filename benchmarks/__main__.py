"""The command line: python -m benchmarks [job ...] [--scale F] [--runs N] [--growth]."""

import argparse
import sys

import benchmarks
from benchmarks import jobs
from benchmarks.report import report, report_growth
from benchmarks.runner import measure


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=benchmarks.__doc__,
        epilog="Exits with 1 if a contender fails or gives wrong output, but not for a missed target.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    known = jobs.names()
    parser.add_argument("jobs", nargs="*", metavar="job", help=f"any of {', '.join(known)} (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each workload's size (default: 1)")
    parser.add_argument("--runs", type=int, default=3, help="runs of each contender (default: 3)")
    parser.add_argument(
        "--growth", action="store_true", help="times headrace alone, then on ten times the work"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.jobs if name not in known]:
        parser.error(f"no job is called {', '.join(unknown)}; there are {', '.join(known)}")
    if arguments.scale <= 0 or arguments.runs < 1:
        parser.error("--scale and --runs must be positive")

    if arguments.scale != 1:
        print(f"Scale {arguments.scale:g}: the targets are set for scale 1.\n")
    failed = False
    for name in arguments.jobs or known:
        job = jobs.load(name)
        count = max(1, round(job.count * arguments.scale))
        print(f"{name}: {job.title.format(count=count)}", flush=True)
        if arguments.growth:
            own = [contender for contender in job.contenders if contender.startswith("headrace")]
            sizes = [measure(name, size, arguments.runs, own) for size in (count, count * 10)]
            print(report_growth(*sizes), end="\n\n", flush=True)
        else:
            sizes = [measure(name, count, arguments.runs, job.contenders)]
            print(report(job, *sizes), end="\n\n", flush=True)
        failed |= any(results.failures for results in sizes)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
