"""The commits that went into builds. They outlast the controller's own record."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import delete, select

from crdtrack.model.builds import Build
from crdtrack.model.changelogs import Commit
from crdtrack.store.builds import builds_by_id
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import changelogs, landed_pulls
from crdtrack.store.values import Codec, batches, insert_rows

_COMMITS = Codec[tuple[Commit, ...] | None](tuple[Commit, ...] | None)


@dataclass(frozen=True)
class Changelog:
    since: Build
    commits: tuple[Commit, ...] | None
    """None if the controller's answer was blank, which proves nothing."""
    attempts: int


def save_changelog(
    tx: Transaction, build: Build, since: Build, commits: tuple[Commit, ...] | None, attempts: int
) -> None:
    for table in (changelogs, landed_pulls):
        tx.execute(delete(table).where(table.c.build_id == build.id))
    row = {"since_id": since.id, "commits": _COMMITS.dump(commits), "attempts": attempts}
    insert_rows(tx, changelogs, [{"build_id": build.id, **row}])
    pulls = (
        {"build_id": build.id, "pull_request": commit.pull_request, "bug": bug}
        for commit in commits or ()
        for bug in commit.bugs or [None]
        if commit.pull_request
    )
    insert_rows(tx, landed_pulls, pulls)


def load_changelogs(tx: Transaction, build_ids: Collection[int]) -> dict[int, Changelog]:
    rows = [
        row
        for batch in batches(build_ids)
        for row in tx.execute(select(changelogs).where(changelogs.c.build_id.in_(batch)))
    ]
    starts = builds_by_id(tx, [row.since_id for row in rows])
    return {
        row.build_id: Changelog(starts[row.since_id], _COMMITS.load(row.commits), row.attempts)
        for row in rows
    }


def builds_with_pulls(tx: Transaction, bug: int, attached: Sequence[str]) -> dict[str, list[Build]]:
    """For each pull request that is attached to the bug or names it, the builds that brought it."""
    ours = (landed_pulls.c.bug == bug) | landed_pulls.c.pull_request.in_(attached)
    rows = tx.execute(
        select(*landed_pulls.c["pull_request", "build_id"]).where(ours).distinct()
    ).all()
    builds = builds_by_id(tx, [row.build_id for row in rows])
    found: dict[str, list[Build]] = {pull: [] for pull in attached}
    for pull, build_id in rows:
        found.setdefault(pull, []).append(builds[build_id])
    return found
