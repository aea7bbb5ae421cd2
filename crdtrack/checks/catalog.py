"""Every built-in check, by name. Each is `CHECK` in a module of this package."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pkgutil import iter_modules

import crdtrack.checks
from crdtrack.checks.base import Check, Reference
from crdtrack.model.errors import BadInput
from crdtrack.model.text import did_you_mean

COMPARISONS: Mapping[str, Reference] = {
    "compatibility": Reference.AGAINST,
    "fidelity": Reference.DECLARED,
}
"""Those that run, and are loaded, only when their reference is given."""

_CAUSES_FIRST = ("admission", "structural")
"""What these find often explains what the others find, so it is reported first."""
_NEED_MORE_THAN_A_CRD = (*COMPARISONS, "bundle", "expect", "objects", "presence")
_NOT_LOADED = (*_NEED_MORE_THAN_A_CRD, "rules")


def _discover() -> Iterator[Check]:
    found = (module.name for module in iter_modules(crdtrack.checks.__path__))
    names = (name for name in found if name not in _NOT_LOADED)
    for name in dict.fromkeys((*_CAUSES_FIRST, *names)):
        if check := getattr(import_module(f"crdtrack.checks.{name}"), "CHECK", None):
            yield check


CHECKS: Mapping[str, Check] = {check.name: check for check in _discover()}
"""Those that need nothing but the CRD, and so always run."""


def find_check(name: str) -> Check:
    if name in (*COMPARISONS, "bundle"):
        check: Check = import_module(f"crdtrack.checks.{name}").CHECK
        return check
    if name not in CHECKS:
        names = [*CHECKS, *COMPARISONS, "bundle", "objects", "expect:NAME"]
        hint = did_you_mean(name, names) or f"; the checks are {', '.join(names)}"
        raise BadInput(f"there is no check named {name!r}{hint}")
    return CHECKS[name]
