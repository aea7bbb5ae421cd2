"""`bundle`: does a bundle hold each CRD that its ClusterServiceVersion owns?"""

from crdtrack.checks.base import Check, CheckInput
from crdtrack.model.results import Finding, Judgement, Outcome, Severity


def _judge(given: CheckInput) -> Judgement:
    """It is given only owned CRDs, with a placeholder for each that the bundle lacks."""
    if not given.crd.is_absent:
        return Judgement(Outcome.PASS)
    message = (
        "The ClusterServiceVersion owns this CRD, but its bundle does not hold it, so OLM cannot "
        "install it; add its manifest, or take it out of spec.customresourcedefinitions.owned."
    )
    return Judgement(Outcome.FAIL, (Finding("owned-crd-missing", Severity.ERROR, message),))


CHECK = Check(
    name="bundle",
    version=1,
    summary="A bundle holds each CRD that its ClusterServiceVersion owns.",
    behaviour=lambda kubernetes: "any",
    judge=_judge,
)
