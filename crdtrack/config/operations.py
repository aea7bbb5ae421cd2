"""The `operations` section."""

from crdtrack.config import fields
from crdtrack.config.secrets import read_secret
from crdtrack.config.section import Section

DATABASE_PASSWORD_VARIABLE = "CRDTRACK_DATABASE_PASSWORD"


class OperationsConfig(Section):
    database_password_file: fields.LocalPath | None = None
    keep_builds: fields.Duration | None = None

    def database_password(self) -> str | None:
        return read_secret(DATABASE_PASSWORD_VARIABLE, self.database_password_file)
