"""Every built-in check, by name."""

from collections.abc import Mapping
from importlib import import_module

from crdtrack.checks.admission import ADMISSION
from crdtrack.checks.base import Check, Reference
from crdtrack.checks.explain import EXPLAIN
from crdtrack.checks.structural import STRUCTURAL
from crdtrack.model.errors import BadInput
from crdtrack.model.text import did_you_mean

CHECKS: Mapping[str, Check] = {check.name: check for check in (ADMISSION, STRUCTURAL, EXPLAIN)}
"""Those that need nothing but the CRD, and so always run."""

COMPARISONS: Mapping[str, Reference] = {
    "compatibility": Reference.AGAINST,
    "fidelity": Reference.DECLARED,
}
"""Those that run when their reference is given. Each is `CHECK` in the module of its name."""


def find_check(name: str) -> Check:
    if name in COMPARISONS:
        check: Check = import_module(f"crdtrack.checks.{name}").CHECK
        return check
    if name not in CHECKS:
        names = [*CHECKS, *COMPARISONS]
        hint = did_you_mean(name, names) or f"; the checks are {', '.join(names)}"
        raise BadInput(f"there is no check named {name!r}{hint}")
    return CHECKS[name]
