"""When a green CI build may speak for a nightly that has not caught up with it."""

from crdtrack.model.bugs import Link
from crdtrack.model.builds import DoubtKind
from crdtrack.model.history import Run, StreamHistory
from crdtrack.policy.cases import Case
from crdtrack.policy.links import Light, is_red, runs_of
from crdtrack.policy.trust import as_clause, doubts


def objection_to_stand_in(case: Case, link: Link, green: Run, nightly: StreamHistory) -> str | None:
    """None only if the nightly passes too, or still ships the CRD as it was before the fix."""
    runs = runs_of(link, nightly)
    for doubt in doubts(nightly):
        return "that stream is stale" if doubt.kind is DoubtKind.STALE else as_clause(doubt)
    if not (runs and green.results):
        return None
    shown = case.light(link, nightly, runs[-1].last)
    if shown is Light.GREEN:
        return None
    head, fix = runs[-1], green.first
    if shown is not Light.RED:
        return f"in {head.last.name}, {link} {shown}"
    if any(not is_red(link, run) and fix.precedes(run.last) for run in runs):
        return f"{link} failed again in {head.first.name}, after the fix"
    before_the_fix = [
        run.contents
        for stream in case.streams
        for run in runs_of(link, stream)
        if is_red(link, run) and run.first.precedes(fix)
    ]
    if head.contents not in before_the_fix:
        return f"{head.first.name} fails with a CRD that is newer than the one in CI"
    ci_version, nightly_version = green.last.kubernetes, head.last.kubernetes
    if (
        green.basis != head.basis
        and ci_version
        and nightly_version
        and ci_version < nightly_version
    ):
        return f"CI is on Kubernetes {ci_version}, which is laxer here than {nightly_version}"
    return None
