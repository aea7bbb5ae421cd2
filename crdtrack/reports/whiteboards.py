"""Whiteboard tokens that cannot mean what their writers meant."""

from collections.abc import Collection

from crdtrack.checks.catalog import COMPARISONS
from crdtrack.model.bugs import Bug
from crdtrack.policy import whiteboard
from crdtrack.rules import common_rules
from crdtrack.store.contents import crd_names
from crdtrack.store.database import Transaction


def mistyped_tokens(tx: Transaction, bugs: Collection[Bug]) -> dict[Bug, list[str]]:
    """For each bug that has any, what is wrong with them."""
    marked = [bug for bug in bugs if whiteboard.has_token(bug)]
    if not marked:
        return {}
    crds, checks = crd_names(tx), {*common_rules(tx).checks, *COMPARISONS}
    return {bug: found for bug in marked if (found := whiteboard.mistakes(bug, crds, checks))}
