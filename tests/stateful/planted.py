"""Faults to plant in the service, each of which some story must catch."""

import sys
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from unittest.mock import patch

from crdtrack.advisories.policy.readiness import assess
from crdtrack.advisories.policy.values import ReasonType
from crdtrack.db.state import record_restore
from crdtrack.history.policy.builds import contradiction, doubts, is_superseded
from crdtrack.model.builds import DoubtKind, is_in_the_future
from crdtrack.verification.jobs.queueing import queue_correction
from crdtrack.verification.jobs.settling import review_retried_writes
from crdtrack.verification.policy.conditions import changed_since_overruled
from crdtrack.verification.policy.plans import plan_taking_back


def _nothing(*_, **__):
    return None


def _ignoring(*kinds):
    return doubts, lambda history: tuple(d for d in doubts(history) if d.kind not in kinds)


def _overlooking(*kinds):
    def assess_without(shipment):
        found = assess(shipment)
        return replace(found, reasons=tuple(r for r in found.reasons if r.type not in kinds))

    return assess, assess_without


def _by_its_tag_alone(name, now, *_, **__):
    return contradiction(name, now)


GADGET_BREAKS = "arrives', 'nightly', 'good', '(absent|more untyped)"
FAULTS = {
    "a tag is believed over its image": ("of another", contradiction, _by_its_tag_alone),
    "a date in the future is believed": ("future", is_in_the_future, _nothing),
    "a contradiction holds nothing back": ("of CI", is_superseded, lambda b, _: b.contradictory),
    "a contradiction holds all back for ever": ("of CI", is_superseded, _nothing),
    "a failed poll is no doubt": ("withholds", *_ignoring(DoubtKind.POLL_INCOMPLETE)),
    "an empty list is no doubt": ("lists nothing", *_ignoring(DoubtKind.NOTHING_LISTED)),
    "a deleted build is no doubt": ("goes', 'nightly', F", *_ignoring(DoubtKind.BUILD_UNLISTED)),
    "a stale stream is no doubt": ("clock", *_ignoring(DoubtKind.STALE)),
    "a regression can ship": (GADGET_BREAKS, *_overlooking(ReasonType.REGRESSION)),
    "a refused CRD can ship": ("begin[^t]*'refused", *_overlooking(ReasonType.CANNOT_BE_INSTALLED)),
    "an upgrade hazard can ship": ("'fails", *_overlooking(ReasonType.NEXT_RELEASE_NOT_VERIFIED)),
    "a dropped advisory can ship": ("'drop'", *_overlooking(ReasonType.ADVISORY_DROPPED)),
    "a restore needs no confirming": ("restore", record_restore, _nothing),
    "no verdict is taken back": ("'(declined|fails).*retarget", plan_taking_back, _nothing),
    "a late write goes unnoticed": ("late", review_retried_writes, _nothing),
    "a person's change stays overwritten": ("None, 'ASSIGNED", queue_correction, _nothing),
    "a person's veto is ignored": ("bug', 'ON_QA', True", changed_since_overruled, _nothing),
}
"""For each: a pattern for the stories that are worth playing, a function, and its faulty twin."""


@contextmanager
def planted(fault):
    """The function is replaced in every module that has imported it."""
    _, function, faulty = FAULTS[fault]
    with ExitStack() as stack:
        for name, module in list(sys.modules.items()):
            if name.startswith("crdtrack.") and vars(module).get(function.__name__) is function:
                stack.enter_context(patch.object(module, function.__name__, faulty))
        yield
