"""Finding builds and advisories by a part of their names."""

from sqlalchemy import or_, select

from crdtrack.model.builds import Build
from crdtrack.store.builds import builds_by_id
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import builds
from crdtrack.store.tables.errata import advisories

BUILDS_SEARCHED = 2000


def search_builds(tx: Transaction, text: str, most: int) -> list[Build]:
    """Any by its whole name, and recent ones by a part of the name or the start of the digest."""
    in_streams = select(builds).where(builds.c.stream_id.is_not(None))
    in_streams = in_streams.with_only_columns(*builds.c["id", "name", "digest", "built_at"])
    recent = in_streams.order_by(builds.c.built_at.desc(), builds.c.id.desc())
    c = recent.limit(BUILDS_SEARCHED).subquery().c
    tests = [c.name.icontains(text, autoescape=True)]
    if text.startswith("sha256:"):
        tests.append(c.digest.startswith(text, autoescape=True))
    partly = select(c.id).where(or_(*tests)).order_by(c.built_at.desc(), c.id.desc())
    wholly = in_streams.where(builds.c.name == text).order_by(builds.c.id.desc())
    ids = list(dict.fromkeys(i for q in (wholly, partly) for i in tx.scalars(q.limit(most))))
    found = builds_by_id(tx, ids[:most])
    return [found[build_id] for build_id in ids[:most]]


def search_advisories(tx: Transaction, text: str, most: int) -> list[str]:
    query = select(advisories.c.name).where(advisories.c.name.icontains(text, autoescape=True))
    return list(tx.scalars(query.order_by(advisories.c.id.desc()).limit(most)))
