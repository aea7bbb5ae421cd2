"""What release controllers said went into builds. It helps people, and proves no fix."""

from collections.abc import Collection
from dataclasses import dataclass, field

from pydantic import Field

from crdtrack.model.bugs import Bug
from crdtrack.model.builds import Build
from crdtrack.model.changelogs import Commit
from crdtrack.model.releases import Release
from crdtrack.reports.views import View
from crdtrack.store.changelogs import builds_with_pulls, load_changelogs
from crdtrack.store.database import Transaction
from crdtrack.store.streams import all_streams

Span = tuple[Build, Build]
"""A last good build and a first bad one."""


class ChangesView(View):
    """Every commit of the span. An image does not say which of them touched a CRD."""

    since: str = Field(description="The last good build, or if its changelog was lost, one before.")
    count: int
    commits: tuple[Commit, ...]


class PullRequestView(View):
    url: str
    reached: dict[str, str] = Field(
        description="By stream, the first build whose changelog has it. Absence proves nothing."
    )


@dataclass
class _Walk:
    at: Build
    commits: list[Commit] = field(default_factory=list)


def changes_in(
    tx: Transaction, spans: Collection[Span], most: int | None
) -> dict[Span, ChangesView]:
    """Only for the spans that changelogs cover without a gap."""
    walks, found = {span: _Walk(span[1]) for span in spans}, {}
    while walks:
        changelogs = load_changelogs(tx, {walk.at.id for walk in walks.values()})
        for span, walk in list(walks.items()):
            step = changelogs.get(walk.at.id)
            if step is None or step.commits is None:
                del walks[span]
                continue
            walk.at = step.since
            walk.commits += step.commits
            if not span[0].precedes(walk.at):
                commits = tuple(walks.pop(span).commits)
                found[span] = ChangesView(
                    since=walk.at.name, count=len(commits), commits=commits[:most]
                )
    return found


def pull_requests_of(tx: Transaction, bug: Bug, release: Release | None) -> list[PullRequestView]:
    streams = [name for name, stream in all_streams(tx).items() if stream.release == release]
    return [
        PullRequestView(
            url=url,
            reached={
                name: min(here, key=lambda build: build.position).name
                for name in streams
                if (here := [build for build in builds if build.stream == name])
            },
        )
        for url, builds in sorted(builds_with_pulls(tx, [bug])[bug.id].items())
    ]
