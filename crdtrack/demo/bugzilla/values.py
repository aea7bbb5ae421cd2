"""What a caller sent, checked as Bugzilla does, and the errors that it answers with."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

from crdtrack.demo.bugzilla import site

Params = Mapping[str, Any]
LINE_LIMIT = 255
COMMENT_LIMIT = 65_535


class Code(IntEnum):
    MISSING_PARAMETER = 50
    UNKNOWN_VALUE = 51
    NOT_A_NUMBER = 52
    BAD_PARAMETER = 53
    EMPTY_COMMENT = 54
    BAD_DATE = 56
    INVALID_BUG = 100
    NO_SUCH_BUG = 101
    PRIVATE_BUG = 102
    TEXT_TOO_LONG = 104
    ENTRY_DENIED = 106
    NO_SUMMARY = 107
    BAD_SEE_ALSO = 112
    NOT_AN_INSIDER = 113
    COMMENT_TOO_LONG = 114
    CHANGE_DENIED = 115
    DEPENDENCY_LOOP = 116
    DUPLICATE_LOOP = 118
    NO_ORIGINAL = 119
    GROUP_DENIED = 120
    NO_RESOLUTION = 121
    RESOLUTION_WHILE_OPEN = 122
    ILLEGAL_TRANSITION = 123
    BAD_FLAG_STATUS = 129
    AMBIGUOUS_FLAG = 132
    BAD_API_KEY = 306
    LOGIN_REQUIRED = 410
    USERS_NEED_LOGIN = 505
    OTHER = 32000
    NO_SUCH_ROUTE = 32614
    NO_SUCH_METHOD = -32601


class Fault(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def listed(value: object) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def words(value: object) -> list[str]:
    """A list, which may also be written with commas."""
    return [word for item in listed(value) for word in str(item).replace(",", " ").split()]


def text(value: object) -> str:
    if isinstance(value, list | dict):
        raise Fault(Code.BAD_PARAMETER, "Expected one value, not a list or an object.")
    return "" if value is None else str(value)


def mapping(name: str, value: object) -> Params:
    if not isinstance(value, dict):
        raise Fault(Code.BAD_PARAMETER, f"{name} must be an object.")
    return value


def required(params: Params, name: str) -> Any:
    if params.get(name) is None:
        raise Fault(Code.MISSING_PARAMETER, f"{name} is required.")
    return params[name]


def number(value: object, otherwise: Code = Code.NOT_A_NUMBER) -> int:
    if not re.fullmatch("[0-9]{1,18}", str(value)):
        raise Fault(otherwise, f"{value!r} is not a number.")
    return int(str(value))


def bug_number(value: object) -> int:
    return number(value, Code.INVALID_BUG)


def moment(value: object) -> datetime:
    try:
        parsed = value if isinstance(value, datetime) else datetime.fromisoformat(str(value))
    except ValueError:
        raise Fault(Code.BAD_DATE, f"{value!r} is not a date.") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def one_of(known: Collection[str], kind: str, value: object) -> str:
    """Names match whatever their case, as they do in Bugzilla's database."""
    wanted = text(value).strip().casefold()
    for name in known:
        if name.casefold() == wanted:
            return name
    raise Fault(Code.UNKNOWN_VALUE, f"Unknown {kind} {value!r}; there are: {', '.join(known)}.")


def login(value: object) -> str:
    return one_of(site.BY_LOGIN, "account", value)


def line(name: str, value: object) -> str:
    cleaned = re.sub(r"[\x00-\x1f\x7f]+", " ", text(value)).strip()
    if len(cleaned) > LINE_LIMIT:
        raise Fault(Code.TEXT_TOO_LONG, f"{name} holds at most {LINE_LIMIT} characters.")
    return cleaned


def summary(value: object) -> str:
    if cleaned := line("summary", value):
        return cleaned
    raise Fault(Code.NO_SUMMARY, "A bug needs a summary.")


def comment(value: object) -> str:
    """Control characters stay, as they do in the real one."""
    cleaned = re.sub(r"\r\n?", "\n", text(value).rstrip())
    if len(cleaned) > COMMENT_LIMIT:
        raise Fault(Code.COMMENT_TOO_LONG, f"A comment holds at most {COMMENT_LIMIT} characters.")
    return cleaned
