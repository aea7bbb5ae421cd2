"""Faults to plant in the service, each of which some story must catch."""

import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

from crdtrack.jobs.bug_writes import queue_correction
from crdtrack.jobs.late_writes import review_retried_writes
from crdtrack.model.advisories import ReasonType
from crdtrack.model.builds import DoubtKind
from crdtrack.policy.overruling import changed_since_overruled
from crdtrack.policy.readiness import assess
from crdtrack.policy.regressions import find_regression
from crdtrack.policy.taking_back import plan_taking_back
from crdtrack.policy.trust import contradiction, doubts, is_in_the_future, is_superseded
from crdtrack.store.restores import unconfirmed_restore
from crdtrack.store.waivers import revoke_waiver


def _nothing(*_, **__):
    return None


def _ignoring(*kinds):
    return doubts, lambda history: tuple(d for d in doubts(history) if d.kind not in kinds)


def _overlooking(*kinds):
    def assess_without(shipment):
        found = assess(shipment)
        return replace(found, reasons=tuple(r for r in found.reasons if r.type not in kinds))

    return assess, assess_without


FAULTS = {
    "a tag is believed over its image": (
        contradiction,
        lambda name, now, version=None, created=None: contradiction(name, now),
    ),
    "a date in the future is believed": (is_in_the_future, _nothing),
    "a contradictory build holds nothing back": (is_superseded, lambda b, _: b.contradictory),
    "a contradictory build holds all back for ever": (is_superseded, _nothing),
    "a failed poll is no doubt": _ignoring(DoubtKind.POLL_INCOMPLETE),
    "an empty list is no doubt": _ignoring(DoubtKind.NOTHING_LISTED),
    "a deleted newest build is no doubt": _ignoring(DoubtKind.BUILD_UNLISTED),
    "a stale stream is no doubt": _ignoring(DoubtKind.STALE),
    "nothing is a regression": (find_regression, _nothing),
    "a build that cannot be installed can ship": _overlooking(ReasonType.CANNOT_BE_INSTALLED),
    "an upgrade hazard can ship": _overlooking(ReasonType.NEXT_RELEASE_NOT_VERIFIED),
    "a revoked waiver stays in force": (revoke_waiver, _nothing),
    "a restore needs no confirming": (unconfirmed_restore, _nothing),
    "no verdict is taken back": (plan_taking_back, _nothing),
    "a late write goes unnoticed": (review_retried_writes, _nothing),
    "a person's change stays overwritten": (queue_correction, _nothing),
    "a bug that was moved back is verified again": (changed_since_overruled, _nothing),
}


@contextmanager
def planted(fault):
    """The function is replaced in every module that has imported it."""
    function, faulty = FAULTS[fault]
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("crdtrack.") and vars(module).get(function.__name__) is function:
                stack.enter_context(patch.object(module, function.__name__, faulty))
        yield
