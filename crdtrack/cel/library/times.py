"""Durations and timestamps."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache

from crdtrack.cel.library import function
from crdtrack.cel.library.standard import as_int, not_convertible, quotient, whole_number
from crdtrack.cel.limits import spend
from crdtrack.cel.values import INT_MAX, Duration, EvaluationError, Timestamp, quoted

SECOND = 10**9
UNITS = {"ns": 1, "us": 10**3, "\xb5s": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": SECOND}
UNITS |= {"m": 60 * SECOND, "h": 3600 * SECOND}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SECONDS = range(-62135596800, 253402300800)
_CYCLE_DAYS = 146097
"""The calendar repeats after 400 years, which brings any year into Python's range."""
_PART = re.compile(r"(?=\.?[0-9])0*+([0-9]{0,19}+)(?:\.([0-9]*+))?+([^0-9.]++)")
_RFC3339 = re.compile(
    r"(\d{4})-(\d\d)-(\d\d)T([01]?\d|2[0-3]):([0-5]\d):([0-5]\d)(?:[.,](\d+))?"
    r"(?:Z|([-+])([01]\d|2[0-4]):([0-5]\d|60))",
    re.ASCII,
)


def read_duration(text: str) -> Duration | None:
    """Go's form, such as `-1h30.5m`."""
    spend(len(text))
    position = 1 if text.startswith(("-", "+")) else 0
    if text[position:] in ("", "0"):
        return Duration(0) if text[position:] else None
    total = 0
    while position < len(text):
        part = _PART.match(text, position)
        if not part or part[3] not in UNITS:
            return None
        unit, fraction = UNITS[part[3]], (part[2] or "")[:18]
        total += int(part[1] or 0) * unit + int(int(fraction or 0) * (unit / 10.0 ** len(fraction)))
        position = part.end()
    is_negative = text[0] == "-"
    return None if total > INT_MAX + is_negative else Duration(-total if is_negative else total)


def read_timestamp(text: str) -> Timestamp | None:
    """RFC 3339, as leniently as Go reads it."""
    spend(len(text) >> 4)
    if not (match := _RFC3339.fullmatch(text)):
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    cycles, year = divmod(year, 400)
    try:
        days = (date(2000 + year, month, day) - _EPOCH.date()).days + (cycles - 5) * _CYCLE_DAYS
    except ValueError:
        return None
    offset = int(f"{match[8]}60") * (int(match[9]) * 60 + int(match[10])) if match[8] else 0
    seconds = days * 86400 + hour * 3600 + minute * 60 + second - offset
    return Timestamp(seconds * SECOND + int((match[7] or "")[:9].ljust(9, "0")), offset)


@function("duration", str)
def parse_duration(text: str) -> Duration:
    if (duration := read_duration(text)) is None:
        raise not_convertible(Duration.type_name)
    return duration


@function("timestamp", str)
def parse_timestamp(text: str) -> Timestamp:
    if (moment := read_timestamp(text)) is None:
        raise not_convertible(Timestamp.type_name)
    return _shifted(moment, 0)


def _shifted(moment: Timestamp, nanos: int) -> Timestamp:
    if (moment.nanos + nanos) // SECOND not in _SECONDS:
        raise EvaluationError("timestamp overflow")
    return Timestamp(moment.nanos + nanos, moment.offset)


@function("duration", int)
def _duration_of_int(_: int) -> Duration:
    """The server declares it, and cannot do it."""
    raise EvaluationError(f"type conversion error from 'int' to '{Duration.type_name}'")


function("timestamp", int)(lambda seconds: _shifted(Timestamp(0), seconds * SECOND))
function("int", Duration)(lambda duration: duration.nanos)
function("int", Timestamp)(lambda moment: moment.nanos // SECOND)
function("-_", Duration)(lambda duration: Duration(as_int(-duration.nanos)))
function("_+_", Duration, Duration)(lambda left, right: Duration(as_int(left.nanos + right.nanos)))
function("_+_", Timestamp, Duration)(lambda moment, duration: _shifted(moment, duration.nanos))
function("_+_", Duration, Timestamp)(lambda duration, moment: _shifted(moment, duration.nanos))
function("_-_", Timestamp, Duration)(lambda moment, span: _shifted(moment, as_int(-span.nanos)))
for _kind in (Duration, Timestamp):
    function("_-_", _kind, _kind)(lambda left, right: Duration(as_int(left.nanos - right.nanos)))


@function("string", Duration)
def duration_text(duration: Duration) -> str:
    from decimal import Decimal

    whole = quotient(duration.nanos, SECOND)
    seconds = whole + (duration.nanos - whole * SECOND) / 1e9
    return f"{Decimal(repr(seconds)).normalize():f}s"


def _clock(moment: Timestamp, offset: int) -> tuple[int, datetime]:
    """The year, and the same day and time in a year that Python can hold."""
    cycles, seconds = divmod(moment.nanos // SECOND + offset, _CYCLE_DAYS * 86400)
    clock = _EPOCH + timedelta(seconds=seconds, microseconds=moment.nanos % SECOND // 1000)
    return clock.year + 400 * cycles, clock


@function("string", Timestamp)
def timestamp_text(moment: Timestamp) -> str:
    year, clock = _clock(moment, moment.offset)
    fraction = f".{moment.nanos % SECOND:09}".rstrip("0").rstrip(".")
    hours, minutes = divmod(abs(moment.offset) // 60, 60)
    zone = f"{'-' if moment.offset < 0 else '+'}{hours:02}:{minutes:02}" if moment.offset else "Z"
    return f"{year:04}-{clock:%m-%dT%H:%M:%S}{fraction}{zone}"


def _offset_in(zone: str, moment: Timestamp) -> int:
    hours, colon, minutes = zone.partition(":")
    if colon:
        sign = -1 if zone[0] == "-" else 1
        return (_zone_number(hours) * 60 + sign * _zone_number(minutes)) * 60
    if zone in ("", "UTC", "Local"):
        return 0
    spend(100 + len(zone))
    seconds = min(max(moment.nanos // SECOND, _SECONDS[2 * 86400]), _SECONDS[-2 * 86400])
    return _named_offset(zone, seconds)


def _zone_number(text: str) -> int:
    if (number := whole_number(text)) is None:
        raise EvaluationError(f"strconv.Atoi: parsing {quoted(text)}: invalid syntax")
    return number


@lru_cache(maxsize=64)
def _named_offset(zone: str, seconds: int) -> int:
    from zoneinfo import ZoneInfo

    if ".." in zone or zone[0] in "/\\":
        raise EvaluationError("time: invalid location name")
    try:
        local = (_EPOCH + timedelta(seconds=seconds)).astimezone(ZoneInfo(zone))
    except (LookupError, ValueError, OSError):
        raise EvaluationError(f"unknown time zone {zone}") from None
    return int((local.utcoffset() or timedelta()).total_seconds())


def _getter(name: str, read: Callable[[int, datetime], int], unit: str = "") -> None:
    function(name, Timestamp)(lambda moment: read(*_clock(moment, 0)))
    function(name, Timestamp, str)(lambda at, zone: read(*_clock(at, _offset_in(zone, at))))
    if unit:
        function(name, Duration)(lambda duration: quotient(duration.nanos, UNITS[unit]))


_getter("getFullYear", lambda year, _: year)
_getter("getMonth", lambda _, clock: clock.month - 1)
_getter("getDayOfYear", lambda _, clock: clock.timetuple().tm_yday - 1)
_getter("getDayOfMonth", lambda _, clock: clock.day - 1)
_getter("getDate", lambda _, clock: clock.day)
_getter("getDayOfWeek", lambda _, clock: clock.isoweekday() % 7)
_getter("getHours", lambda _, clock: clock.hour, "h")
_getter("getMinutes", lambda _, clock: clock.minute, "m")
_getter("getSeconds", lambda _, clock: clock.second, "s")
_getter("getMilliseconds", lambda _, clock: clock.microsecond // 1000, "ms")
