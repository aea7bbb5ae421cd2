r"""Giving Go's patterns to RE2, which does not know long names of classes such as `\p{Letter}`."""

import re
from typing import Any

_CLASS = re.compile(r"\\Q.*?(?:\\E|\Z)|\\([pP])(?:\{(\^?)([^}]*)\}|([a-z]))|\\.", re.DOTALL)
# Unicode's long names for its categories. Where RE2 has no such class, the
# nearest one stands in.
_CATEGORIES = {
    name: category
    for category, names in {
        "L": "letter casedletter lc",
        "Lu": "uppercaseletter",
        "Ll": "lowercaseletter",
        "Lt": "titlecaseletter",
        "Lm": "modifierletter",
        "Lo": "otherletter",
        "M": "mark combiningmark",
        "Mn": "nonspacingmark",
        "Mc": "spacingmark",
        "Me": "enclosingmark",
        "N": "number",
        "Nd": "decimalnumber digit",
        "Nl": "letternumber",
        "No": "othernumber",
        "P": "punctuation punct",
        "Pc": "connectorpunctuation",
        "Pd": "dashpunctuation",
        "Ps": "openpunctuation",
        "Pe": "closepunctuation",
        "Pi": "initialpunctuation",
        "Pf": "finalpunctuation",
        "Po": "otherpunctuation",
        "S": "symbol",
        "Sm": "mathsymbol",
        "Sc": "currencysymbol",
        "Sk": "modifiersymbol",
        "So": "othersymbol",
        "Z": "separator",
        "Zs": "spaceseparator",
        "Zl": "lineseparator",
        "Zp": "paragraphseparator",
        "C": "other",
        "Cc": "control cntrl",
        "Cf": "format",
        "Cs": "surrogate unassigned cn",
        "Co": "privateuse",
        "Any": "assigned ascii",
    }.items()
    for name in names.split()
}
_INEXACT = frozenset(("casedletter", "lc", "unassigned", "cn", "assigned", "ascii"))
_NEW_SCRIPTS = ("Cypro_Minoan", "Kawi", "Nag_Mundari", "Old_Uyghur", "Tangsa", "Toto", "Vithkuqi")


def with_short_classes(pattern: str) -> str:
    """A pattern that is as valid for RE2 as this one is for Go."""
    return _CLASS.sub(_short_class, pattern)


def has_inexact_class(pattern: str) -> bool:
    """Whether it may match otherwise with short classes."""
    return any(_bare(token[3] or "") in _INEXACT for token in _CLASS.finditer(pattern))


def new_script_in(pattern: str) -> str | None:
    """A class of Unicode 14 or 15, which Go lacked before 1.21."""
    return next((token[0] for token in _CLASS.finditer(pattern) if token[3] in _NEW_SCRIPTS), None)


def _bare(name: str) -> str:
    # Go drops the underscores before it looks, and so no longer finds scripts like Old_Italic.
    return re.sub("[-_ ]", "", name).lower()


def _short_class(token: re.Match[str]) -> str:
    letter, negation, name, initial = token.groups("")
    if not letter:
        return token[0]
    bare = _bare(name or initial)
    return f"\\{letter}{{{negation}{_CATEGORIES.get(bare, bare.capitalize())}}}"


def re2_options(max_mem: int = 64 * 2**20, *, captures: bool = False) -> Any:
    """By default RE2 also prints each error, and has less room than Go."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, not captures, max_mem
    return options
