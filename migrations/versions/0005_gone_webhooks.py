"""Remember which webhook URLs answered 410."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("destinations", sa.Column("gone_url", sa.Text()))
