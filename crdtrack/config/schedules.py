"""Crontab lines with cron's meaning, which APScheduler's own reading departs from."""

import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_WEEKDAY_RANGE = re.compile(r"(?:\*|([0-7])(?:-([0-7]))?)(?:/([1-7]))?")


def cron_trigger(line: str) -> Any:
    """An APScheduler trigger in UTC. Raises ValueError for a line that cron would refuse."""
    fields = line.split()
    if len(fields) != 5:
        raise ValueError("needs five fields: minute, hour, day of month, month, day of week")
    minute, hour, day, month, weekday = fields
    common = {"minute": minute, "hour": hour, "month": month, "timezone": UTC}
    weekdays = _weekday_names(weekday)
    if day.startswith("*") or weekday.startswith("*"):
        return CronTrigger(day=day, day_of_week=weekdays, **common)
    # With both given, cron fires on either.
    return OrTrigger([CronTrigger(day=day, **common), CronTrigger(day_of_week=weekdays, **common)])


def longest_gap(line: str, start: datetime) -> timedelta | None:
    """Between runs, over a little more than a week. None if it does not run twice."""
    trigger, runs = cron_trigger(line), [start]
    while len(runs) < 3 or runs[-1] < start + timedelta(days=8):
        run = trigger.get_next_fire_time(None, runs[-1] + timedelta(seconds=1))
        if run is None:
            return None
        runs.append(run)
    return max(later - earlier for earlier, later in pairwise(runs))


def _weekday_names(field: str) -> str:
    """Cron counts from Sunday and APScheduler from Monday, so only names are safe."""
    numbered = field.lower()
    for number, name in enumerate(_WEEKDAYS):
        numbered = numbered.replace(name, str(number))
    days: set[int] = set()
    for part in numbered.split(","):
        match = _WEEKDAY_RANGE.fullmatch(part)
        if not match:
            raise ValueError(f"{field!r} is not a day of the week")
        first, last, step = match.groups()
        start = int(first or 0)
        end = int(last) if last else start if first and not step else 6
        if end == 0 < start:
            end = 7
        if end < start:
            raise ValueError(f"{field!r} runs backwards")
        days.update(day % 7 for day in range(start, end + 1, int(step or 1)))
    return ",".join(_WEEKDAYS[day] for day in sorted(days))
