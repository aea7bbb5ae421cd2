"""Searching text with Go's regular expressions, in linear time."""

from functools import lru_cache
from typing import Any

_COMPILER_BYTES = 64 * 2**20


def search(pattern: str, text: str) -> bool | None:
    """Whether the pattern matches anywhere in the text; None if it cannot be compiled."""
    compiled = _compiled(pattern)
    return None if compiled is None else bool(compiled.search(text.encode(errors="replace")))


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = _COMPILER_BYTES
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error:
        return None
