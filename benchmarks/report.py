"""Lays out a job's results as text."""

from benchmarks.job import Job
from benchmarks.runner import Results
from benchmarks.targets import Rows, Target, duration


def report(job: Job, results: Results) -> str:
    rows = results.rows()
    lines = [f"  {'':<32}{'median':>10}{'range':>24}{f'M {job.unit}/s':>16}{'peak MB':>10}"]
    for row, sample in rows.items():
        times = [run.seconds for run in results.samples[row]]
        spread = f"{duration(min(times))} - {duration(max(times))}"
        millions = (sample.items or 0) / sample.seconds / 1e6
        rate = f"{millions:.{2 if millions >= 0.1 else 4}f}" if millions else "-"
        lines.append(
            f"  {row:<32}{duration(sample.seconds):>10}{spread:>24}{rate:>16}{sample.peak_mb:>10.0f}"
        )
    verdicts = [f"  {_verdict(target, rows)}" for target in job.targets]
    return "\n".join(lines + _failures(results) + verdicts)


def report_growth(results: Results, tenfold: Results) -> str:
    """Ten times the work may take twelve times as long."""
    lines, before = [], results.rows()
    for row, after in tenfold.rows().items():
        if row in before:
            ratio = after.seconds / before[row].seconds
            times = f"{duration(before[row].seconds)}, then {duration(after.seconds)}: {ratio:.1f}x"
            memory = f"{before[row].peak_mb:.0f} MB, then {after.peak_mb:.0f} MB"
            lines.append(f"  {'met' if ratio <= 12 else 'MISSED':<8}{row:<32}{times:<36}{memory}")
    return "\n".join(lines + _failures(results) + _failures(tenfold))


def _failures(results: Results) -> list[str]:
    return [f"  FAILED  {contender}: {error}" for contender, error in results.failures.items()]


def _verdict(target: Target, rows: Rows) -> str:
    try:
        is_met, figure = target.judge(rows)
    except KeyError:
        is_met, figure = False, "not measured"
    return f"{'met' if is_met else 'MISSED':<8}{target}: {figure}"
