"""The checks that `--expect` brings."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.expect import Suite, collect_expectations
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.results import Judgement
from crdtrack.schema.payloads import Payload
from crdtrack.sources.targets import read_target

_GATES_OF_A_CHECKOUT = "payload-manifests/featuregates"


def choices_in(
    expect: Iterable[Sequence[ManifestFile]], targets: Sequence[str]
) -> dict[str, dict[str, Check]]:
    """The checks that each name selects. A suite's name selects each of its tests."""
    gates = cache(lambda: _gates_around(targets))
    choices = {}
    for each in collect_expectations(expect):
        checks = each.test_checks if isinstance(each, Suite) else each.checks
        if isinstance(each, Suite) and each.gates:
            checks = tuple(_falling_back_on(gates, check) for check in checks)
        choices[each.check.name] = {check.name: check for check in checks}
        choices |= {check.name: {check.name: check} for check in checks}
    return choices


def _falling_back_on(gates: Callable[[], Payload], check: Check) -> Check:
    def judge(given: CheckInput) -> Judgement:
        speaks_for_itself = given.payload.states_gates or given.payload.is_release
        return check.judge(given if speaks_for_itself else given._replace(payload=gates()))

    return check._replace(judge=judge)


def _gates_around(targets: Sequence[str]) -> Payload:
    """Those among the plain files that were named, or else in the checkout of openshift/api."""
    paths = [Path(target).resolve() for target in targets if Path(target).exists()]
    checkouts = (folder / _GATES_OF_A_CHECKOUT for path in paths for folder in path.parents)
    for places in (paths if len(paths) > 1 else (), filter(Path.is_dir, dict.fromkeys(checkouts))):
        read = (read_target(str(place)) for place in places)
        payload = Payload.of([file for each in read if not each.image for file in each.files], None)
        if payload.states_gates:
            return payload
    return Payload()
