"""What was asked of a filing, and the bugs that can be read."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    _keep_what_was_asked_of_filings()
    _list_readable_bugs()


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
