"""The commits that went into builds. They outlast the controller's own record."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import delete

from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    rows_with,
)
from crdtrack.db.tables.history import changelogs, landed_pulls
from crdtrack.db.values import Codec, insert_rows
from crdtrack.history.store.builds import builds_by_id
from crdtrack.model.bugs import Bug, BugId
from crdtrack.model.builds import Build, Commit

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
    rows = rows_with(tx, changelogs.c.build_id, build_ids)
    starts = builds_by_id(tx, [row.since_id for row in rows])
    return {
        row.build_id: Changelog(starts[row.since_id], _COMMITS.load(row.commits), row.attempts)
        for row in rows
    }


def builds_with_pull(tx: Transaction, url: str) -> list[Build]:
    """Those whose changelogs have this pull request, oldest first."""
    rows = rows_with(tx, landed_pulls.c.pull_request, [url])
    found = builds_by_id(tx, [row.build_id for row in rows])
    return sorted(found.values(), key=lambda build: build.built_at)


def builds_with_pulls(
    tx: Transaction, bugs: Collection[Bug]
) -> dict[BugId, dict[str, list[Build]]]:
    """For each pull request that is attached to a bug or names it, the builds that brought it."""
    c = landed_pulls.c
    attached = {pull for bug in bugs for pull in bug.pull_requests}
    rows = {
        (row.pull_request, row.bug, row.build_id)
        for column, values in ((c.bug, [bug.id for bug in bugs]), (c.pull_request, attached))
        for row in rows_with(tx, column, values)
    }
    builds = builds_by_id(tx, [build_id for *_, build_id in rows])

    def of(bug: Bug) -> dict[str, list[Build]]:
        found: dict[str, list[Build]] = {pull: [] for pull in bug.pull_requests}
        ours = {(pull, i) for pull, named, i in rows if named == bug.id or pull in found}
        for pull, build_id in sorted(ours):
            found.setdefault(pull, []).append(builds[build_id])
        return found

    return {bug.id: of(bug) for bug in bugs}
