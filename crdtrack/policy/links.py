"""What a run says about a link: red, green, or neither, because absence is not evidence."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum

from crdtrack.model.bugs import Link
from crdtrack.model.builds import Build
from crdtrack.model.history import FIDELITY, Result, Run, StreamHistory, Subject
from crdtrack.model.results import Finding, Outcome, Variant
from crdtrack.model.variants import cover

PresentPaths = Collection[tuple[str, str]]
"""The (content, path) pairs in which a link's path exists."""


class Light(StrEnum):
    """Each value completes the sentence "In this build, the link ..."."""

    GREEN = "passes"
    RED = "fails"
    NOT_RUN = "has no verdict: this stream has never had that check on that CRD"
    CRD_GONE = "has no verdict: the CRD is not there"
    NOT_COMPARED = "has no verdict: no install by this version could be compared with its bundle"
    NOT_JUDGED = "has no verdict: the check could not judge the CRD"
    SKIPPED = "has no verdict: the check does not apply to the CRD"
    HIDDEN = "has no verdict: another error may hide findings at that path"
    PATH_GONE = "has no verdict: the path is not in the schema"
    VARIANT_GONE = "has no verdict: a variant that failed is no longer there"


def subject_of(link: Link) -> Subject:
    return Subject(link.crd, link.check)


def runs_of(link: Link, stream: StreamHistory) -> tuple[Run, ...]:
    return stream.runs.get(subject_of(link), ())


def run_at(link: Link, stream: StreamHistory, build: Build) -> Run | None:
    """The run that `build` is in, cut off there. None if the stream never had the subject."""
    runs = runs_of(link, stream)
    run = next((run for run in reversed(runs) if run.first.position <= build.position), None)
    if run:
        return Run(run.first, build, run.results)
    return Run(build, build, ()) if runs else None


def red_findings(link: Link, results: Iterable[Result]) -> tuple[Finding, ...]:
    """The errors at the link's path or below it."""
    return tuple(dict.fromkeys(_red_findings(link, results)))


def is_red(link: Link, run: Run) -> bool:
    return any(_red_findings(link, run.results))


def red_variants(link: Link, runs: Sequence[Run]) -> set[Variant]:
    """The variants in which the link failed, in the last stretch of runs in which it did."""
    variants: set[Variant] = set()
    for run in reversed(runs):
        red = {each.entry.variant for each in run.results if any(_red_findings(link, [each]))}
        if variants and not red and run.passes:
            break
        variants |= red
    return variants


def _red_findings(link: Link, results: Iterable[Result]) -> Iterator[Finding]:
    for result in results:
        if result.judgement.outcome is Outcome.FAIL:
            for finding in result.judgement.errors:
                if not link.path or f"{finding.path}.".startswith(f"{link.path}."):
                    yield finding


def light(link: Link, run: Run | None, failed: Collection[Variant], paths: PresentPaths) -> Light:
    """Green needs a clean result in each of the `failed` variants, and no doubt in any other."""
    if run is None:
        return Light.NOT_RUN
    if not run.results:
        return Light.NOT_COMPARED if link.check == FIDELITY else Light.CRD_GONE
    if is_red(link, run):
        return Light.RED
    if run.having(Outcome.ERROR):
        return Light.NOT_JUDGED
    judged = run.having(Outcome.PASS) + run.having(Outcome.FAIL)
    if not all(result.judgement.complete for result in judged):
        return Light.HIDDEN
    with_path = [r for r in judged if not link.path or (r.entry.content, link.path) in paths]
    for results, otherwise in (
        (run.results, Light.VARIANT_GONE),
        (judged, Light.SKIPPED),
        (with_path, Light.PATH_GONE),
    ):
        if not results or not cover([result.entry.variant for result in results], failed):
            return otherwise
    return Light.GREEN
