"""`bundle`: does a bundle provide each API that its ClusterServiceVersion owns, as opm demands?"""

from collections.abc import Iterator

from crdtrack.checks.base import Check, CheckInput
from crdtrack.model.manifests import OwnedCrd
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema.crd import V1BETA1, Crd
from crdtrack.schema.documents import value_at

_OWNED = "ownedByClusterServiceVersion"
_MISSING = (
    "The ClusterServiceVersion owns this CRD, but no file of its bundle opens with it, and opm "
    "reads only a file's first document; give it a file of its own, or take it out of "
    "spec.customresourcedefinitions.owned."
)


def as_owned(crd: Crd, owned: OwnedCrd) -> Crd:
    """What the check judges: the CRD, and beside it the owned APIs that it does not provide."""
    provided = set(_provided(crd))
    lacking = " and ".join(
        f"{kind or 'no kind'} in {version or 'no version'}"
        for version, kind in owned.apis
        if (owned.name, version, kind) not in provided
    )
    return Crd(crd.document | {_OWNED: lacking}) if lacking else crd


def _provided(crd: Crd) -> Iterator[tuple[str, str, str]]:
    """The name, version and kind of each API. opm counts versions that are not served too."""
    spec = crd.document.get("spec")
    name = f"{value_at(spec, 'names', 'plural')}.{value_at(spec, 'group')}"
    versions = [version.name for version in crd.versions]
    if crd.api_version == V1BETA1 and (only := value_at(spec, "version")):
        versions.append(str(only))
    return ((name, each, str(value_at(spec, "names", "kind"))) for each in dict.fromkeys(versions))


def _judge(given: CheckInput) -> Judgement:
    """It is given only owned CRDs, with a placeholder for each that the bundle lacks."""
    if given.crd.is_absent:
        return Judgement(Outcome.FAIL, (Finding("owned-crd-missing", Severity.ERROR, _MISSING),))
    if not (owned := given.crd.document.get(_OWNED)):
        return Judgement(Outcome.PASS)
    provided = ", ".join(f"{kind} of {name} in {v}" for name, v, kind in _provided(given.crd))
    message = (
        f"The ClusterServiceVersion owns {owned}, but the CRD provides {provided or 'nothing'}, so "
        "opm refuses the bundle; make spec.customresourcedefinitions.owned agree with the CRD."
    )
    return Judgement(Outcome.FAIL, (Finding("owned-api-missing", Severity.ERROR, message),))


CHECK = Check(
    name="bundle",
    version=2,
    summary="A bundle holds each CRD that its ClusterServiceVersion owns.",
    behaviour=lambda kubernetes: "any",
    judge=_judge,
)
