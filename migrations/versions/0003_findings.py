"""A first bad build for each finding, and advisories under the stricter rules of readiness."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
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
    op.create_index("ix_later_findings_first_bad_id", "later_findings", ["first_bad_id"])
    # Streams are then stale until a sync has worked out their failures again, in silence.
    op.execute("UPDATE streams SET judged_by = NULL")

    op.execute("UPDATE advisories SET readiness = 'blocked' WHERE state = 'dropped'")
