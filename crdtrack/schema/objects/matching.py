"""Searching text with Go's regular expressions, in linear time."""

from functools import lru_cache
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.patterns import pattern_problem

_COMPILER_BYTES = 64 * 2**20


def is_valid_pattern(pattern: str, era: KubernetesVersion) -> bool:
    return not pattern_problem(
        pattern,
        short_named_groups=era >= eras.SHORT_NAMED_GROUPS,
        long_class_names=era >= eras.LONG_CLASS_NAMES,
    )


def search(pattern: str, text: str) -> bool | None:
    """Whether the pattern matches anywhere in the text; None if RE2 cannot compile it."""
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
