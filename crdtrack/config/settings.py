"""The keys of the config file."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, model_validator

from crdtrack.config import fields
from crdtrack.config.secrets import BUGZILLA_KEY_VARIABLE, read_secret, signing_key
from crdtrack.model.builds import StreamKind
from crdtrack.model.errors import BadInput
from crdtrack.model.releases import DEFAULT_PRODUCT, Release
from crdtrack.model.text import did_you_mean


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                hint = did_you_mean(str(key), cls.model_fields)
                hint = hint or f"; the keys here are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}{hint}")
        # A key whose entries are all commented out reads as null.
        return {key: value for key, value in data.items() if value is not None}


class RegistryConfig(_Section):
    repository: str
    tags: str = "*"
    auth_file: fields.LocalPath | None = None
    ca_file: fields.LocalPath | None = None
    plain_http: bool = False


class LayoutConfig(_Section):
    path: fields.LocalPath
    tags: str = "*"


class StreamConfig(_Section):
    name: fields.Name
    release: fields.ReleaseLine
    kind: StreamKind
    registry: RegistryConfig | None = None
    layout: LayoutConfig | None = None
    product: fields.Name = DEFAULT_PRODUCT
    schedule: fields.Schedule = "*/15 * * * *"
    stale_after: fields.Duration | None = None
    against: str | None = None
    kubernetes: fields.Kubernetes | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.registry is None) == (self.layout is None):
            raise ValueError("needs exactly one of registry and layout")
        return self

    @property
    def tags(self) -> str:
        source = self.registry or self.layout
        assert source
        return source.tags

    @property
    def tracked_release(self) -> Release:
        release = Release.of(self.product, self.release)
        assert release
        return release


class BugzillaConfig(_Section):
    url: fields.HttpUrl
    product: str = "OpenShift Container Platform"
    products: dict[str, str] = {}
    release_field: str = "target_milestone"
    write: bool = False
    api_key_file: fields.LocalPath | None = None
    schedule: fields.Schedule = "*/5 * * * *"

    def api_key(self) -> str | None:
        return read_secret(BUGZILLA_KEY_VARIABLE, self.api_key_file)

    def bug_url(self, bug: int) -> str:
        return f"{self.url.rstrip('/').removesuffix('/rest')}/show_bug.cgi?id={bug}"


class WebhookConfig(_Section):
    url: fields.HttpUrl
    secret_env: str | None = None
    secret_file: fields.LocalPath | None = None

    @model_validator(mode="after")
    def _has_one_secret(self) -> Self:
        if (self.secret_env is None) == (self.secret_file is None):
            raise ValueError("needs exactly one of secret_env and secret_file")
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


class Config(_Section):
    database: fields.DatabaseUrl = Field("sqlite:///crdtrack.db", validate_default=True)
    streams: tuple[StreamConfig, ...] = ()
    stale_after: fields.Duration = timedelta(hours=6)
    owners: dict[str, str] = {}
    bugzilla: BugzillaConfig | None = None
    webhooks: tuple[WebhookConfig, ...] = ()
    anonymous_read: bool = False

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        if name := _repeated(stream.name for stream in self.streams):
            raise ValueError(f"two streams are named {name}")
        if _repeated(webhook.url for webhook in self.webhooks):
            raise ValueError("two webhooks have the same url")
        return self

    @property
    def releases(self) -> frozenset[Release]:
        return frozenset(stream.tracked_release for stream in self.streams)

    def stream(self, name: str) -> StreamConfig | None:
        return next((stream for stream in self.streams if stream.name == name), None)

    def owner_of(self, crd: str) -> str | None:
        """The operator that `owners` gives for the CRD's name, else for its group."""
        return self.owners.get(crd) or self.owners.get(crd.partition(".")[2])

    def releases_named(self, bugzilla_product: str, versions: Iterable[str]) -> list[Release]:
        """The releases that a bug's versions or targets stand for, tracked or not."""
        if self.bugzilla is None:
            return []
        products = {release.product for release in self.releases}
        main = products.pop() if len(products) == 1 else DEFAULT_PRODUCT
        names = {main: self.bugzilla.product, **self.bugzilla.products}
        releases = {
            Release.of(product, version)
            for version in versions
            for product, name in names.items()
            if name == bugzilla_product
        }
        return sorted(release for release in releases if release)

    def check_secrets(self) -> None:
        """For commands that send. Others need no secret, so that reading stays easy."""
        for webhook in self.webhooks:
            webhook.signing_key()
        if self.bugzilla and self.bugzilla.api_key() is None and self.bugzilla.write:
            raise BadInput(f"bugzilla.write is true, but ${BUGZILLA_KEY_VARIABLE} holds no key")


def _repeated(values: Iterable[str]) -> str | None:
    return next((value for value, times in Counter(values).items() if times > 1), None)
