"""Every check, by name."""

from collections.abc import Mapping

from crdtrack.checks.base import Check
from crdtrack.checks.explain import EXPLAIN
from crdtrack.checks.structural import STRUCTURAL
from crdtrack.model.errors import BadInput
from crdtrack.model.text import did_you_mean

CHECKS: Mapping[str, Check] = {check.name: check for check in (STRUCTURAL, EXPLAIN)}


def find_check(name: str) -> Check:
    if name not in CHECKS:
        hint = did_you_mean(name, CHECKS) or f"; the checks are {', '.join(CHECKS)}"
        raise BadInput(f"there is no check named {name!r}{hint}")
    return CHECKS[name]
