"""Remember which webhook URLs answered 410, and mark the streams that are read otherwise now."""

import json
import re
import zlib

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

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


def upgrade() -> None:
    op.add_column("destinations", sa.Column("gone_url", sa.Text()))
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
