"""The `registries` section."""

from pydantic import Field

from crdtrack.config import fields
from crdtrack.config.section import Section


class AccessConfig(Section):
    """The keys that a stream's own `registry` can override."""

    auth_file: fields.LocalPath | None = None
    ca_file: fields.LocalPath | None = None
    plain_http: bool = False


class RegistriesConfig(AccessConfig):
    mirrors: dict[str, str] = Field(default_factory=dict)
