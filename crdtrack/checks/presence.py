"""`presence`: does a stream still ship each CRD that it once did?

That depends on the builds before, so `history.policy.runs` works it out. All that one
build can add is a manifest that announces a deletion, and this check records those.
"""

from crdtrack.checks.base import Check
from crdtrack.model.history import PRESENCE
from crdtrack.model.results import Finding, Judgement, Outcome, Severity

_ANNOUNCED = Finding("crd-deleted", Severity.WARNING, "The manifest deletes the CRD.")

CHECK = Check(
    name=PRESENCE,
    version=1,
    summary="A stream still ships each CRD that it once did.",
    behaviour=lambda kubernetes: "any",
    judge=lambda given: Judgement(Outcome.SKIP, (_ANNOUNCED,)),
)
