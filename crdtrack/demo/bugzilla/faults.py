"""Bugzilla's errors. The codes are the real ones, as clients branch on them; the words are not."""

from enum import IntEnum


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
