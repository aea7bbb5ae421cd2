"""The second format: bugs by tracker and key, doubts, dated findings, objects and kept forms."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_LARGEST_ISSUE = 10**10 - 1
_ORDERED_OTHERWISE = re.compile(r"\+|(-(x86_64|amd64|aarch64|arm64|ppc64le|s390x|multi)){2}$")
_CONDITION = re.compile(r"(include\.)?release\.openshift\.io/")
_SHIPPING = sa.text(
    """
    SELECT id FROM streams WHERE NOT of_clusters AND EXISTS (
        SELECT 1 FROM builds
        WHERE (builds.stream_id = streams.id OR builds.id = streams.against_id)
        AND builds.inventory_id = :inventory
    )
    """
)
_Variant = tuple[tuple[str, ...], tuple[str, ...]]
_RESULTS_WHEN_WAIVED = sa.text(
    """
    SELECT builds.id AS build, feature_sets, profiles, entries.content, judgements.findings,
        streams.id NOT IN (SELECT stream_id FROM retired_streams) AND NOT EXISTS (
            SELECT 1 FROM builds AS later
            WHERE later.stream_id = streams.id AND later.position > builds.position
            AND later.scanned_at <= waivers.created_at
        ) AS was_newest
    FROM waivers
    JOIN failures ON failures.id = waivers.failure_id
    JOIN streams ON streams.product = failures.product AND streams.release = failures.release
    JOIN builds ON builds.stream_id = streams.id AND builds.state = 'scanned'
    JOIN entries ON entries.inventory_id = builds.inventory_id AND entries.crd = failures.crd
    JOIN bases ON bases.ruleset_id = builds.ruleset_id AND bases."check" = failures."check"
    JOIN judgements USING (content, purpose, check_version, behaviour)
    WHERE waivers.id = :waiver AND builds.scanned_at <= waivers.created_at
    AND judgements."check" = bases."check" AND judgements.declared = entries.declared
    """
).columns(feature_sets=sa.JSON, profiles=sa.JSON, findings=sa.JSON)

_BUG_COLUMNS = {
    **dict.fromkeys(("bugs", "queued_bugs", "readable_bugs"), ("id",)),
    **dict.fromkeys(("audit", "events", "landed_pulls", "outbox"), ("bug",)),
    **dict.fromkeys(("advisory_bugs", "attestations", "declines", "exhibits"), ("bug_id",)),
    **dict.fromkeys(("filings", "followed_bugs", "lineages", "places"), ("bug_id",)),
    **dict.fromkeys(("retried_writes", "stated_links", "verifications"), ("bug_id",)),
    **dict.fromkeys(("links", "confidential_links"), ("bug_id", "via")),
    "relations": ("bug_id", "other"),
    "destinations": ("last_error_bug",),
}


def upgrade() -> None:
    _add_doubts()
    _date_findings()
    _add_stream_settings()
    _keep_what_was_asked_of_filings()
    _keep_submissions()
    _list_readable_bugs()
    _mark_streams_that_are_read_otherwise()
    op.add_column("streams", sa.Column("objects", sa.JSON()))
    op.add_column("destinations", sa.Column("gone_url", sa.Text()))
    op.add_column("verifications", sa.Column("comment", sa.Text()))
    _index_filters()
    _date_failures()
    _store_bugs_by_tracker()
    _attach_jira_issues()
    _name_waived_variants()


def _name_waived_variants() -> None:
    """A waiver was for the findings of its moment, so it gets the variants that had them then."""
    database, tables = op.get_bind(), sa.MetaData()
    tables.reflect(database, only=["waivers"])
    waivers = tables.tables["waivers"]
    for waiver, keys in database.execute(sa.select(*waivers.c["id", "finding_keys"])).all():
        rows = database.execute(_RESULTS_WHEN_WAIVED, {"waiver": waiver}).all()
        named = [[rule, path, "", "", _waived_in(rows, rule, path)] for rule, path in keys]
        database.execute(waivers.update().where(waivers.c.id == waiver).values(finding_keys=named))


def _waived_in(rows: Sequence[sa.Row[Any]], rule: str, path: str) -> list[_Variant]:
    """Only variants that are sure to have had the finding. None, if its builds are gone."""
    answers = defaultdict(list)
    for row in rows:
        errors = (each for each in row.findings if each["severity"] == "error")
        variant = tuple(row.feature_sets), tuple(row.profiles)
        has_it = any((each["rule"], each["path"]) == (rule, path) for each in errors)
        answers[row.build, variant, row.content].append(has_it)
    ever = {variant for (_, variant, _), each in answers.items() if any(each)}
    if len(ever) <= 1:
        return list(ever)
    # A build is judged again when `against` or an expectation changes, at no stored time.
    sure: dict[int, set[_Variant]] = {}
    for (build, variant, _), each in answers.items():
        if any(each):
            sure.setdefault(build, set()).update([variant] * all(each))
    newest = set().union(*(sure.get(row.build, ()) for row in rows if row.was_newest))
    # If none, it was waived for an older build, such as a pinned one, and nothing says which.
    return sorted(newest or ever.intersection(*sure.values()))


def _date_failures() -> None:
    op.add_column(
        "failures", sa.Column("gravity", sa.Integer(), nullable=False, server_default="0")
    )
    op.add_column("failures", sa.Column("since", sa.DateTime(), nullable=True))
    op.execute("""
        UPDATE failures SET since = (
            SELECT min(built_at) FROM failure_streams its JOIN builds ON builds.id = first_bad_id
            WHERE its.failure_id = failures.id AND its.state = failures.state
        )
    """)


def _index_filters() -> None:
    op.create_index("ix_bugs_aim_id", "bugs", ["aim", "id"])
    op.create_index("ix_advisories_readiness", "advisories", ["readiness"])
    op.create_index(
        "ix_judgements_complete_outcome_check", "judgements", ["complete", "outcome", "check"]
    )


def _add_doubts() -> None:
    for table, flag in (
        ("streams", "lists_nothing"),
        ("streams", "unvetted"),
        ("builds", "contradictory"),
    ):
        op.add_column(
            table, sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.add_column("streams", sa.Column("unlisted", sa.Text(), nullable=True))
    op.create_table(
        "unconfirmed_restores",
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("at", name="pk_unconfirmed_restores"),
    )
    op.create_table(
        "failed_readings",
        sa.Column("tracker", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("tracker", name="pk_failed_readings"),
    )
    op.create_table(
        "retried_writes",
        sa.Column("marker", sa.Text(), nullable=False),
        sa.Column("bug_id", sa.BigInteger(), nullable=False),
        sa.Column("retried_at", sa.DateTime(), nullable=False),
        sa.Column("changed_at", sa.DateTime(), nullable=True),
        sa.Column("checked_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["bug_id"], ["bugs.id"], name="fk_retried_writes_bug_id"),
        sa.PrimaryKeyConstraint("marker", name="pk_retried_writes"),
    )
    op.execute(
        """
        INSERT INTO retried_writes (marker, bug_id, retried_at)
        SELECT marker, bug_id, MAX(decided_at) FROM verifications
        JOIN outbox ON outbox.key = 'bugzilla.update:' || verifications.id
        WHERE outbox.attempts > 1 GROUP BY marker, bug_id
        """
    )
    # Format 0001 took every tag at its word. Where that may have been wrong, or where the newest
    # build may be gone, the stream is stale until its next poll has looked.
    op.execute(
        """
        UPDATE streams SET unvetted = TRUE WHERE EXISTS (
            SELECT 1 FROM builds
            WHERE builds.stream_id = streams.id AND builds.state = 'scanned' AND (
                builds.name <> builds.version
                OR builds.built_at > builds.scanned_at
                OR (streams.head IS NULL AND NOT streams.of_clusters)
                OR builds.position > (
                    SELECT head.position FROM builds AS head
                    WHERE head.stream_id = streams.id AND head.name = streams.head
                    ORDER BY head.id DESC LIMIT 1
                )
            )
        )
        """
    )


def _add_stream_settings() -> None:
    for name in ("severities", "raised_until"):
        op.add_column("streams", sa.Column(name, sa.JSON(), nullable=True))
    op.add_column(
        "streams",
        sa.Column("against_is_cluster", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.execute("UPDATE streams SET against_is_cluster = TRUE WHERE against LIKE 'cluster:%'")


def _date_findings() -> None:
    op.create_table(
        "later_findings",
        sa.Column("failure_id", _ID, nullable=False),
        sa.Column("first_bad_id", _ID, nullable=False),
        sa.Column("finding_keys", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["failure_id"], ["failures.id"], name="fk_later_findings_failure_id"
        ),
        sa.ForeignKeyConstraint(
            ["first_bad_id"], ["builds.id"], name="fk_later_findings_first_bad_id"
        ),
        sa.PrimaryKeyConstraint("failure_id", "first_bad_id", name="pk_later_findings"),
    )
    op.create_table(
        "successors",
        sa.Column("release", sa.Text(), nullable=False),
        sa.Column("successor", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("release", name="pk_successors"),
    )
    op.create_index("ix_later_findings_first_bad_id", "later_findings", ["first_bad_id"])
    # Streams are then stale until a sync has worked out their failures again, in silence.
    op.execute("UPDATE streams SET judged_by = NULL")

    op.execute("UPDATE advisories SET readiness = 'blocked' WHERE state = 'dropped'")


def _keep_what_was_asked_of_filings() -> None:
    op.add_column("filings", sa.Column("request", sa.JSON(), nullable=True))
    op.add_column("filings", sa.Column("cancelled_by", sa.Text(), nullable=True))
    filings = sa.table(
        "filings",
        sa.column("id"),
        sa.column("asked_by"),
        sa.column("new_bug", sa.JSON()),
        sa.column("request", sa.JSON()),
    )
    asked = sa.select(filings.c.id, filings.c.new_bug).where(filings.c.asked_by.is_not(None))
    for filing_id, bug in op.get_bind().execute(asked).all():
        request = {"component": bug["component"], "sub_component": bug["sub_component"]}
        op.execute(filings.update().where(filings.c.id == filing_id).values(request=request))


def _keep_submissions() -> None:
    op.create_table(
        "submissions",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("sent_at", sa.DateTime(), nullable=False),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_submissions"),
    )
    op.create_index("ix_submissions_sent_at", "submissions", ["sent_at"])


def _list_readable_bugs() -> None:
    """The next sync corrects this list: it reads again each bug that its search does not find."""
    op.create_table(
        "readable_bugs",
        sa.Column("id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("in_products", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_readable_bugs"),
    )
    op.execute(
        "INSERT INTO readable_bugs (id, in_products) "
        "SELECT id, true FROM bugs WHERE status <> '' UNION SELECT id, true FROM queued_bugs"
    )


def _mark_streams_that_are_read_otherwise() -> None:
    # Such a stream is stale until its next poll has ordered its builds and applied their gates.
    database = op.get_bind()
    names = database.execute(sa.text("SELECT stream_id, name FROM builds")).all()
    streams = {stream for stream, name in names if stream and _ORDERED_OTHERWISE.search(name)}
    for inventory in _inventories_with_conditions(database):
        streams.update(database.scalars(_SHIPPING, {"inventory": inventory}))
    for stream in streams:
        database.execute(
            sa.text("UPDATE streams SET unvetted = TRUE WHERE id = :id"), {"id": stream}
        )


def _inventories_with_conditions(database: sa.Connection) -> set[int]:
    conditional = set()
    for key in database.scalars(sa.text("SELECT hash FROM contents")).all():
        query = sa.text("SELECT document FROM contents WHERE hash = :key")
        document = json.loads(zlib.decompress(database.scalar(query, {"key": key})))
        annotations = document["metadata"].get("annotations")
        if isinstance(annotations, dict) and any(map(_CONDITION.match, annotations)):
            conditional.add(key)
    query = sa.text("SELECT inventory_id, content FROM entries WHERE purpose = 'shipped'")
    return {inventory for inventory, key in database.execute(query) if key in conditional}


def _store_bugs_by_tracker() -> None:
    """Bug 1769016 becomes `bugzilla:0001769016`. In JSON it stays a number."""
    for name in ("filings", "sweeps"):
        op.add_column(
            name, sa.Column("tracker", sa.Text(), nullable=False, server_default="bugzilla")
        )
    database = op.get_bind()
    if database.dialect.name == "sqlite":
        _rebuild_with_bug_names(database)
        return
    referring = [
        name
        for (_, name), keys in sa.inspect(database).get_multi_foreign_keys().items()
        if any(key["referred_table"] == "bugs" for key in keys)
    ]
    for name in referring:
        op.drop_constraint(f"fk_{name}_bug_id", name)
    for name, columns in _BUG_COLUMNS.items():
        for column in columns:
            digits = f"lpad({column}::text, greatest(10, length({column}::text)), '0')"
            using = f"'bugzilla:' || {digits}"
            op.alter_column(name, column, type_=sa.Text(collation="C"), postgresql_using=using)
    for name in referring:
        op.create_foreign_key(f"fk_{name}_bug_id", name, "bugs", ["bug_id"], ["id"])


def _rebuild_with_bug_names(database: sa.Connection) -> None:
    """SQLite cannot change a column's type, nor drop a table while rows refer to it."""
    metadata = sa.MetaData()
    metadata.reflect(database, only=list(_BUG_COLUMNS))
    tables = [table for table in metadata.sorted_tables if table.name in _BUG_COLUMNS]
    for table in reversed(tables):
        values = {column.name: f'"{column.name}"' for column in table.c}
        for name in _BUG_COLUMNS[table.name]:
            table.c[name].type = sa.Text()
            values[name] = f"CASE WHEN {name} NOTNULL THEN printf('bugzilla:%010d', {name}) END"
        # Columns without a type keep each value exactly as it is stored.
        op.execute(
            f"CREATE TABLE old_{table.name} ({', '.join(f'c{n}' for n in range(len(values)))})"
        )
        selected = ", ".join(values.values())
        database.exec_driver_sql(
            f"INSERT INTO old_{table.name} SELECT {selected} FROM {table.name}"
        )
        table.drop(database)
    for table in tables:
        table.create(database)
        op.execute(f"INSERT INTO {table.name} SELECT * FROM old_{table.name}")
        op.drop_table(f"old_{table.name}")


def _attach_jira_issues() -> None:
    """Imported Jira issues become bugs of their advisories, unreadable until a sync reads them."""
    database, now = op.get_bind(), datetime.now(UTC).replace(tzinfo=None)
    tables = sa.MetaData()
    tables.reflect(database, only=["advisories", "advisory_bugs", "bugs", "followed_bugs"])
    advisories, keys = tables.tables["advisories"], {}
    attached = set()
    for advisory, issues in database.execute(sa.select(*advisories.c["id", "jira_issues"])).all():
        for project, _, digits in (issue.upper().partition("-") for issue in issues):
            # A number that no Jira has becomes the largest, so its advisory does not turn ready.
            number = min(int(digits) or _LARGEST_ISSUE, _LARGEST_ISSUE)
            keys[name := f"jira:{project}-{number:010}"] = f"{project}-{number}"
            attached.add((advisory, name))
    unread = {"status": "", "resolution": "", "assignee": "", "aim": '[""]'}
    unread_at = {**unread, "read_at": now, "status_by": now}
    rows: dict[str, list[dict[str, object]]] = {
        "bugs": [
            {"id": name, "fields": {"id": key, "access": "unreadable"}, **unread_at}
            for name, key in keys.items()
        ],
        "followed_bugs": [{"bug_id": name, "due": True} for name in keys],
        "advisory_bugs": [{"advisory_id": owner, "bug_id": name} for owner, name in attached],
    }
    for table in rows if keys else ():
        database.execute(tables.tables[table].insert(), rows[table])
    op.drop_column("advisories", "jira_issues")
    op.add_column("advisories", sa.Column("assembly", sa.Text()))
