"""The red half of a verification: an earlier failure that a pass can be compared with."""

from collections.abc import Iterator
from dataclasses import dataclass

from crdtrack.model.bugs import Link
from crdtrack.model.builds import Build
from crdtrack.model.history import FIDELITY, Run, StreamHistory
from crdtrack.model.results import Outcome
from crdtrack.model.variants import overlap
from crdtrack.policy.cases import Case, Exhibit
from crdtrack.policy.links import is_red, runs_of


@dataclass(frozen=True)
class Red:
    run: Run
    build: Build
    stream: StreamHistory | None = None
    exhibit: Exhibit | None = None


def find_red(case: Case, link: Link, stream: StreamHistory, green: Run) -> Red | None:
    """The latest: in this stream, else this release, else the reported one, else an exhibit."""
    for streams in ([stream], case.streams, case.reported):
        reds = [red for each in streams for red in _reds(link, each, green)]
        if stream.stream.of_clusters:
            reds = [red for red in reds if _was_upgraded(link, red, green)]
        if reds:
            return max(reds, key=lambda red: (red.build.built_at, red.build.position))
    for exhibit in reversed(case.exhibits):
        run = exhibit.run(link)
        if exhibit.build.precedes(green.last) and is_red(link, run) and _is_comparable(run, green):
            return Red(run, exhibit.build, exhibit=exhibit)
    return None


def objection_to_exhibit(case: Case, exhibit: Exhibit) -> str | None:
    red = [(link, run) for link in case.links if is_red(link, run := exhibit.run(link))]
    if not red:
        held = any(exhibit.run(link).results for link in case.links)
        return "no link fails there" if held else "it does not hold the linked CRD"
    for link, run in red:
        failed = [result.entry.variant for result in run.having(Outcome.FAIL)]
        if any(overlap(r.entry.variant, each) for r in run.having(Outcome.PASS) for each in failed):
            return f"it has several copies of {link.crd}, and one passes; name the one that shipped"
    if not any(s.newest and exhibit.build.precedes(s.newest) for s in case.live_streams):
        return f"it is not older than the builds of {case.release}"
    return None


def _reds(link: Link, stream: StreamHistory, green: Run) -> Iterator[Red]:
    for run in runs_of(link, stream):
        if not is_red(link, run):
            continue
        is_earlier = run.first.precedes(green.last) or run.first == green.first
        if is_earlier and _is_comparable(run, green):
            yield Red(run, run.last if run.last.precedes(green.last) else run.first, stream)


def _is_comparable(red: Run, green: Run) -> bool:
    """Judged alike. For `fidelity`, a new declaration may just lack what used to be lost."""
    if red.basis is None or green.basis is None:
        return True
    declared = [{result.entry.declared for result in run.results} for run in (red, green)]
    keeps_declared = red.basis.check != FIDELITY or declared[0] <= declared[1]
    return red.basis.standard == green.basis.standard and keeps_declared


def _was_upgraded(link: Link, red: Red, green: Run) -> bool:
    """Anyone can edit a CRD in a cluster. Only a newer cluster or operator can bring a fix."""
    if red.run.first == green.first or red.build.name != green.last.name:
        return True
    versions = [{result.entry.version for result in run.results} for run in (red.run, green)]
    return link.check != FIDELITY and versions[0] != versions[1]
