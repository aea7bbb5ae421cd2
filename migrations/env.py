"""Runs revisions on the connection that crdtrack passes in, inside its write transaction."""

from alembic import context

from crdtrack.db.tables import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    render_as_batch=True,
)
context.run_migrations()
