"""The `webhooks` section."""

import hashlib
from datetime import timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, TypeAdapter, ValidationError, model_validator

from crdtrack.config import fields
from crdtrack.config.fields import Section, read_secret, signing_key
from crdtrack.model.bugs import BUGZILLA
from crdtrack.model.errors import BadInput
from crdtrack.model.messages import EVENT_TYPES
from crdtrack.model.releases import Release
from crdtrack.model.text import did_you_mean

LONGEST_TIMEOUT = timedelta(seconds=60)
"""Well within a message's lease."""

_URL = TypeAdapter[str](fields.HttpUrl)


class WebhookFormat(StrEnum):
    STANDARD = "standard"
    SLACK = "slack"


def _event_type(text: str) -> str:
    if text not in EVENT_TYPES:
        hint = did_you_mean(text, map(str, EVENT_TYPES))
        hint = hint or f"; the types are {', '.join(EVENT_TYPES)}"
        raise ValueError(f"{text!r} is not a type of event{hint}")
    return text


class WebhookConfig(Section):
    name: fields.Name | None = None
    url: fields.HttpUrl = ""
    url_env: str | None = None
    url_file: fields.LocalPath | None = None
    format: WebhookFormat = WebhookFormat.STANDARD
    secret_env: str | None = None
    secret_file: fields.LocalPath | None = None
    previous_secret_env: str | None = None
    previous_secret_file: fields.LocalPath | None = None
    types: tuple[Annotated[str, AfterValidator(_event_type)], ...] = ()
    releases: tuple[fields.ReleaseName, ...] = ()
    operators: tuple[str, ...] = ()
    timeout: fields.Duration = timedelta(seconds=15)
    give_up_after: fields.Duration = timedelta(days=3)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        self.require_one_of("url", "url_env", "url_file")
        if self.format is WebhookFormat.STANDARD or self.secret_env or self.secret_file:
            self.require_one_of("secret_env", "secret_file")
        if self.previous_secret_env or self.previous_secret_file:
            self.require_one_of("secret_env", "secret_file")
            self.require_one_of("previous_secret_env", "previous_secret_file")
        if not (self.url or self.name):
            raise ValueError("needs a name, since its URL is a secret")
        if self.name == BUGZILLA:
            raise ValueError(f"the name {BUGZILLA} is taken by the writes to Bugzilla")
        if self.timeout > LONGEST_TIMEOUT:
            raise ValueError(f"timeout must be at most {LONGEST_TIMEOUT.seconds}s")
        return self

    @property
    def destination(self) -> str:
        """Names it in the outbox and in logs. Its path stays out, as that is often a secret."""
        mark = hashlib.sha256(self.url.encode()).hexdigest()[:8]
        return self.name or f"{urlsplit(self.url).hostname}-{mark}"

    def takes(self, kind: str) -> bool:
        return not self.types or kind in self.types

    def wants(self, release: Release, operator: str | None) -> bool:
        """An event that names no operator passes any filter by operator."""
        if self.releases and not {str(release), release.line} & set(self.releases):
            return False
        return operator is None or not self.operators or operator in self.operators

    def address(self) -> str:
        """Read at each use, as are the secrets, so that a file can change under the service."""
        if self.url:
            return self.url
        url = _required(self.url_env, self.url_file, "URL")
        try:
            return _URL.validate_python(url)
        except ValidationError:
            origin = _origin(self.url_env, self.url_file)
            raise BadInput(
                f"{origin} must hold an http:// or https:// URL without a password"
            ) from None

    def signing_key(self) -> bytes | None:
        """None for Slack, which needs none."""
        if not (self.secret_env or self.secret_file):
            return None
        secret = _required(self.secret_env, self.secret_file, "secret")
        return signing_key(secret, _origin(self.secret_env, self.secret_file))

    def signing_keys(self) -> list[bytes]:
        """The current one and, until that is emptied, the previous one."""
        keys = [self.signing_key()]
        source = self.previous_secret_env, self.previous_secret_file
        if previous := read_secret(*source):
            keys.append(signing_key(previous, _origin(*source)))
        return [key for key in keys if key]


def _required(variable: str | None, file: Path | None, what: str) -> str:
    if value := read_secret(variable, file):
        return value
    raise BadInput(f"{_origin(variable, file)} is empty or unset, and must hold a webhook's {what}")


def _origin(variable: str | None, file: Path | None) -> str:
    return str(file or f"${variable}")
