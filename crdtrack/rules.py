"""What a stream is judged by: the built-in checks, QE's expectations and its `against` build."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from crdtrack.checks import bundle, presence
from crdtrack.checks.base import Check
from crdtrack.checks.catalog import CHECKS, find_check
from crdtrack.checks.expect import expectation_of
from crdtrack.model.builds import Stream
from crdtrack.model.errors import NotFound
from crdtrack.model.history import COMPATIBILITY, EXPECT, FIDELITY, PRESENCE, Basis, Entry, Purpose
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.text import did_you_mean
from crdtrack.store.database import Transaction
from crdtrack.store.expectations import list_expectations
from crdtrack.store.values import hash_of

_CHECK_FOR = {
    Purpose.MISSED: COMPATIBILITY,
    Purpose.OWNED: bundle.CHECK.name,
    Purpose.INSTALLED: FIDELITY,
    Purpose.DELETED: PRESENCE,
}
_NOT_FOR_SHIPPED = (bundle.CHECK.name, FIDELITY, PRESENCE)


@dataclass(frozen=True)
class Rules:
    checks: Mapping[str, Check]
    against: int | None = None
    """The inventory of the `against` build."""

    @cached_property
    def key(self) -> str:
        """History that was judged under another key has to be judged again."""
        checks = self.checks.values()
        return hash_of(sorted((c.name, c.version, self._settings(c)) for c in checks))

    def bases(
        self, kubernetes: KubernetesVersion, rivals: Mapping[str, list[str]]
    ) -> frozenset[Basis]:
        """`rivals` has the contents of the build's CRDs whose names clash.

        Like the Kubernetes version, they change a judgement of the same CRD by the same standard.
        """

        def behaviour(check: Check) -> str:
            era = check.behaviour(kubernetes)
            has_clashes = check.needs_neighbours and rivals
            return f"{era} {hash_of(sorted(rivals.items()))}" if has_clashes else era

        return frozenset(
            Basis(check.name, check.version, behaviour(check), self._settings(check))
            for check in self.checks.values()
        )

    def of_stream(self, stream: Stream) -> "Rules":
        if stream.against_inventory is None:
            return self
        checks = {**self.checks, COMPATIBILITY: find_check(COMPATIBILITY)}
        return Rules(checks, stream.against_inventory)

    def _settings(self, check: Check) -> str:
        return (
            f"against inventory {self.against}" if check.name == COMPATIBILITY else check.settings
        )


def common_rules(tx: Transaction) -> Rules:
    expected = [c for each in list_expectations(tx) for c in expectation_of(each.document).checks]
    special = [bundle.CHECK, presence.CHECK, find_check(FIDELITY)]
    return Rules({**CHECKS, **{check.name: check for check in (*special, *expected)}})


def judges(check: Check, entry: Entry) -> bool:
    if entry.purpose is not Purpose.SHIPPED:
        return check.name == _CHECK_FOR[entry.purpose]
    return check.name not in _NOT_FOR_SHIPPED and check.only_crd in (None, entry.crd)


def find_any_check(tx: Transaction, name: str) -> Check:
    """A built-in check, or a stored expectation."""
    checks = common_rules(tx).checks
    if name not in checks and name.startswith(EXPECT):
        raise NotFound(f"there is no expectation {name}{did_you_mean(name, checks)}")
    return checks.get(name) or find_check(name)
