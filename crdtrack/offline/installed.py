"""What `crdtrack check` says of a cluster, beyond what it says of any CRD."""

from collections.abc import Iterator, Sequence

from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.serving import CHECK as SERVING
from crdtrack.checks.structural import CHECK as STRUCTURAL
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.results import Finding, Judgement, Outcome, Severity, Variant
from crdtrack.model.text import count, listing
from crdtrack.offline.loaded import Loaded, LoadedCrd
from crdtrack.offline.request import FIDELITY, Request
from crdtrack.offline.results import NOT_COMPARED, Result, not_judged
from crdtrack.schema.crd import Crd
from crdtrack.schema.eras import newest_serving
from crdtrack.schema.reader import Position, read_crds
from crdtrack.sources.clusters.build import ClusterBuild, Declaration
from crdtrack.sources.clusters.snapshot import NON_STRUCTURAL, NOT_ESTABLISHED, condition


def fidelity_of(
    check: Check, cluster: ClusterBuild, declared: Loaded | None, request: Request
) -> Iterator[tuple[LoadedCrd, Judgement]]:
    """The pairs that the service would judge, and then why others are left out."""
    if declared:
        cluster = cluster.paired_with(
            Declaration.of(each.crd, each.source, declared.image) for each in declared.crds
        )

    def subject_of(crd: Crd, file: ManifestFile) -> LoadedCrd:
        stated = request.kubernetes or cluster.image.kubernetes
        kubernetes = stated or newest_serving(crd.api_version)
        return LoadedCrd(crd, file, Position(()), kubernetes, stated is None, has_lines=False)

    compared = set()
    for pair in cluster.installations:
        (installed,) = read_crds(pair.installed.data, pair.installed.path)
        if request.wants(installed.name):
            compared.add(installed.name)
            subject = subject_of(installed, pair.installed)
            references = tuple(read_crds(pair.declared.data, pair.declared.path))
            given = CheckInput(
                installed, subject.kubernetes, subject.kubernetes_assumed, references
            )
            yield subject, check.judge(given)
    for unpaired in cluster.unpaired if _is_asked_for(check, request) else ():
        if request.wants(unpaired.crd):
            message = f"It was not compared: {unpaired.reason}."
            skipped = Finding(NOT_COMPARED, Severity.WARNING, message)
            judgement = Judgement(Outcome.SKIP, (skipped,), complete=False)
            # A comparison that was asked for must not exit 0 with nothing compared.
            if not compared or (request.crds and unpaired.crd not in compared):
                judgement = not_judged(NOT_COMPARED, message)
            yield subject_of(Crd.absent(unpaired.crd, Variant()), unpaired.file), judgement


def not_established(cluster: ClusterBuild, request: Request) -> Iterator[Result]:
    """Failures of `serving`. No other check can judge these CRDs, so `--crd` alone exits 2."""
    for name, reason in cluster.unserved.items():
        is_wanted = request.wants(name) and (request.checks or not request.crds)
        if is_wanted and reason.startswith(NOT_ESTABLISHED):
            message = f"The CRD is not served: {reason}; its `status.conditions` say why."
            judgement = Judgement(
                Outcome.FAIL, (Finding("not-established", Severity.ERROR, message),)
            )
            yield Result(
                f"crd/{name}",
                judgement,
                version=cluster.image.version,
                crd=name,
                check=SERVING.name,
            )


def _is_asked_for(check: Check, request: Request) -> bool:
    return check.name in request.checks or request.declared is not None


def notes_on(cluster: ClusterBuild, results: Sequence[Result], request: Request) -> Iterator[str]:
    for name, reason in cluster.unserved.items():
        if request.wants(name):
            yield f"{name} is left out: {reason}"
    names = sorted({unpaired.crd for unpaired in cluster.unpaired if request.wants(unpaired.crd)})
    if names and not request.checks and request.declared is None:
        yield (
            f"fidelity is not judged in full for {count(len(names), 'CRD')} ({listing(names)}); "
            "--check fidelity says why"
        )
    files = set(cluster.files)
    for result in results:
        origin, has_failed = result.origin, result.judgement.outcome is Outcome.FAIL
        if result.check != STRUCTURAL.name or has_failed or not isinstance(origin, LoadedCrd):
            continue
        verdict = condition(origin.crd.document, NON_STRUCTURAL, True)
        if verdict and origin.source in files:
            yield (
                f"the cluster marks {result.crd} as {NON_STRUCTURAL} ({verdict['message']}), "
                f"which Kubernetes {result.kubernetes} is not expected to do"
            )


def require_a_comparison(results: list[Result], declared: Loaded, request: Request) -> list[Result]:
    """A CRD that is not declared is a skip only beside one that is, and unless `--crd` names it."""
    names = sorted({each.crd.name for each in declared.crds})
    if not names:
        return results  # What could not be read of them is an error already.
    has_match = any(result.check == FIDELITY and result.crd in names for result in results)
    if has_match and not request.crds:
        return results
    undeclared = not_judged(
        NOT_COMPARED, f"It was not compared: --declared holds only {listing(names)}."
    )
    results = [
        result._replace(judgement=undeclared)
        if result.check == FIDELITY and result.outcome is Outcome.SKIP and result.crd not in names
        else result
        for result in results
    ]
    is_said = any(r.check in (FIDELITY, None) and r.outcome is Outcome.ERROR for r in results)
    if has_match or is_said:
        return results
    unused = not_judged(NOT_COMPARED, "It was not compared: the targets have no installed copy.")
    return [*results, Result.of_crd(declared.crds[0], FIDELITY, unused, None)]
