"""What casts doubt on a stream, a build, a write or a restored database."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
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
