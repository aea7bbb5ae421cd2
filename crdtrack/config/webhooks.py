"""The `webhooks` section."""

import hashlib
from typing import Self
from urllib.parse import urlsplit

from pydantic import model_validator

from crdtrack.config import fields
from crdtrack.config.secrets import read_secret, signing_key
from crdtrack.config.section import Section
from crdtrack.model.errors import BadInput


class WebhookConfig(Section):
    url: fields.HttpUrl
    secret_env: str | None = None
    secret_file: fields.LocalPath | None = None

    @model_validator(mode="after")
    def _has_one_secret(self) -> Self:
        self.require_one_of("secret_env", "secret_file")
        return self

    @property
    def destination(self) -> str:
        """Names it in the outbox and in logs. Its path stays out, as that is often a secret."""
        return f"{urlsplit(self.url).netloc}#{hashlib.sha256(self.url.encode()).hexdigest()[:8]}"

    def signing_key(self) -> bytes:
        origin = str(self.secret_file or f"${self.secret_env}")
        secret = read_secret(self.secret_env, self.secret_file)
        if secret is None:
            raise BadInput(f"{origin} is empty or unset, and must hold a webhook's secret")
        return signing_key(secret, origin)
