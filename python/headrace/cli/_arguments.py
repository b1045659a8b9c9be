"""Counts, durations and times as arguments."""

import argparse
from datetime import datetime, timedelta

from headrace._units import to_timedelta


def add_period(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", type=_moment, metavar="TIME", help='2026-01-31T12:00, or an age: "10 min"')
    parser.add_argument("--until", type=_moment, metavar="TIME", help="the same. Both are inclusive")


def count(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def duration(text: str) -> timedelta:
    """A bare number is seconds."""
    try:
        return to_timedelta(float(text) if text.replace(".", "", 1).isdecimal() else text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).astimezone()
    except ValueError:
        try:
            return datetime.now().astimezone() - to_timedelta(text)
        except ValueError, OverflowError:
            raise argparse.ArgumentTypeError(
                f'{text!r} is neither a time such as 2026-01-31T12:00 nor an age such as "10 min"'
            ) from None
