"""Crontab lines, with the meaning that cron gives them."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from cronsim import CronSim, CronSimError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_RANGE_TO_SUNDAY = re.compile(r"\b([1-7]|mon|tue|wed|thu|fri|sat)-(?:0|sun)\b")
_STEP_WITHOUT_END = re.compile(r"(^|,)(\w+)/")


def runs_after(line: str, start: datetime) -> Iterator[datetime]:
    """In UTC. Raises ValueError for a line that cron would refuse."""
    fields = _NICKNAMES.get(line.strip().lower(), line).lower().split()
    if len(fields) != 5:
        raise ValueError(
            "needs five fields: minute, hour, day of month, month, day of week; "
            f"or one of {', '.join(_NICKNAMES)}"
        )
    minute, hour, day, month, weekday = fields
    day = day.replace("last", "L")
    # Sunday ends `fri-sun`, and is no part of `mon/2`.
    weekday = _STEP_WITHOUT_END.sub(r"\1\2-6/", _RANGE_TO_SUNDAY.sub(r"\1-7", weekday))
    try:
        for half in (f"{minute} {hour} {day} * {weekday}", f"* * * {month} *"):
            CronSim(half, start)
    except CronSimError as error:
        raise ValueError(f"is not a crontab line: {str(error).lower()}") from None
    try:
        return CronSim(f"{minute} {hour} {day} {month} {weekday}", start.astimezone(UTC))
    except CronSimError:
        return iter(())  # A day that never comes, such as 30 February, is how people say never.


def longest_gap(line: str, start: datetime) -> timedelta | None:
    """Between runs, over a little more than a week. None if it does not run twice."""
    longest, last = timedelta(), start
    for number, run in enumerate(runs_after(line, start)):
        longest, last = max(longest, run - last), run
        if number and run >= start + timedelta(days=8):
            return longest
    return None
