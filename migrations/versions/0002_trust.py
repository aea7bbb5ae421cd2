"""What casts doubt on a stream, a build or a restored database."""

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
