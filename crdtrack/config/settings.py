"""The keys of the config file."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, model_validator

from crdtrack.config import fields
from crdtrack.config.secrets import BUGZILLA_KEY_VARIABLE, read_secret, signing_key
from crdtrack.config.section import Section
from crdtrack.config.streams import AccessConfig, StreamConfig
from crdtrack.model.errors import BadInput
from crdtrack.model.releases import DEFAULT_PRODUCT, Release


class RegistriesConfig(AccessConfig):
    mirrors: dict[str, str] = Field(default_factory=dict)


class OwnerConfig(Section):
    operator: str | None = None
    component: str | None = None


Owner = Annotated[
    OwnerConfig, BeforeValidator(lambda v: {"operator": v} if isinstance(v, str) else v)
]


class BugzillaConfig(Section):
    url: fields.HttpUrl
    product: str = "OpenShift Container Platform"
    products: dict[str, str] = Field(default_factory=dict)
    release_field: str = "target_milestone"
    write: bool = False
    api_key_file: fields.LocalPath | None = None
    schedule: fields.Schedule = "*/5 * * * *"

    def api_key(self) -> str | None:
        return read_secret(BUGZILLA_KEY_VARIABLE, self.api_key_file)

    def bug_url(self, bug: int) -> str:
        return f"{self.url.rstrip('/').removesuffix('/rest')}/show_bug.cgi?id={bug}"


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


class Config(Section):
    database: fields.DatabaseUrl = Field("sqlite:///crdtrack.db", validate_default=True)
    streams: tuple[StreamConfig, ...] = ()
    stale_after: fields.Duration = timedelta(hours=6)
    registries: RegistriesConfig = RegistriesConfig()
    owners: dict[str, Owner] = Field(default_factory=dict)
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

    def operator_of(self, crd: str) -> str | None:
        return next((owner.operator for owner in self._owners(crd) if owner.operator), None)

    def component_of(self, crd: str) -> str | None:
        return next((owner.component for owner in self._owners(crd) if owner.component), None)

    def _owners(self, crd: str) -> list[OwnerConfig]:
        """By the CRD's name, then by its group."""
        return [self.owners[key] for key in (crd, crd.partition(".")[2]) if key in self.owners]

    @property
    def bugzilla_products(self) -> dict[str, str]:
        """Bugzilla's name for each product of ours that has one."""
        if self.bugzilla is None:
            return {}
        products = {release.product for release in self.releases}
        main = next(iter(products)) if len(products) == 1 else DEFAULT_PRODUCT
        names = {main: self.bugzilla.product, **self.bugzilla.products}
        return {product: name for product, name in names.items() if product in products}

    def releases_named(self, bugzilla_product: str, versions: Iterable[str]) -> list[Release]:
        """The releases that a bug's versions or targets stand for, tracked or not."""
        names = self.bugzilla_products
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
