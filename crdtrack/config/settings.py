"""The keys of the config file."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from functools import cached_property
from typing import Annotated, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from crdtrack.config import fields
from crdtrack.config.bugzilla import BugzillaConfig
from crdtrack.config.fields import BUGZILLA_KEY_VARIABLE, Section
from crdtrack.config.sections import BackportsConfig, ErrataConfig, OperationsConfig
from crdtrack.config.streams import RegistriesConfig, StreamConfig, StreamEntry, main_product
from crdtrack.config.web import WebConfig
from crdtrack.config.webhooks import WebhookConfig
from crdtrack.model.bugs import Bug
from crdtrack.model.errors import BadInput
from crdtrack.model.messages import BUGZILLA
from crdtrack.model.releases import Release


class OwnerConfig(Section):
    operator: str | None = None
    component: str | None = None
    sub_component: str | None = None


Owner = Annotated[
    OwnerConfig, BeforeValidator(lambda v: {"operator": v} if isinstance(v, str) else v)
]


class TrackerProduct(NamedTuple):
    tracker: str
    name: str
    """In that tracker."""


class Config(Section):
    database: fields.DatabaseUrl = Field("sqlite:///crdtrack.db", validate_default=True)
    streams: tuple[StreamEntry, ...] = ()
    stale_after: fields.Duration = timedelta(hours=6)
    registries: RegistriesConfig = RegistriesConfig()
    owners: dict[str, Owner] = Field(default_factory=dict)
    bugzilla: BugzillaConfig | None = None
    webhooks: tuple[WebhookConfig, ...] = ()
    web: WebConfig = WebConfig()
    backports: BackportsConfig = BackportsConfig()
    operations: OperationsConfig = OperationsConfig()
    errata: ErrataConfig = ErrataConfig()
    anonymous_read: bool = False
    public_url: fields.HttpUrl | None = None

    @model_validator(mode="after")
    def _names_are_unique(self) -> Self:
        if name := _repeated(stream.name for stream in self.streams):
            raise ValueError(f"two streams are named {name}")
        if name := _repeated(webhook.destination for webhook in self.webhooks):
            raise ValueError(f"two webhooks are named {name}")
        return self

    @cached_property
    def releases(self) -> frozenset[Release]:
        return frozenset(stream.tracked_release for stream in self.streams)

    def stream(self, name: str) -> StreamConfig | None:
        return next((stream for stream in self.streams if stream.name == name), None)

    def operator_of(self, crd: str) -> str | None:
        return next((owner.operator for owner in self._owners(crd) if owner.operator), None)

    def component_of(self, crd: str) -> OwnerConfig:
        return next((owner for owner in self._owners(crd) if owner.component), OwnerConfig())

    def _owners(self, crd: str) -> list[OwnerConfig]:
        """By the CRD's name, then by its group."""
        return [self.owners[key] for key in (crd, crd.partition(".")[2]) if key in self.owners]

    @cached_property
    def products(self) -> dict[str, TrackerProduct]:
        """Where the bugs are filed, for each product of ours that has such a place."""
        if self.bugzilla is None:
            return {}
        ours = {release.product for release in self.releases}
        names = {main_product(self.releases): self.bugzilla.product, **self.bugzilla.products}
        return {each: TrackerProduct(BUGZILLA, names[each]) for each in names if each in ours}

    def product_of(self, release: Release) -> TrackerProduct:
        if release.product not in self.products:
            raise BadInput(f"`bugzilla.products` has no name for {release.product}")
        return self.products[release.product]

    def may_be_for(self, bug: Bug, release: Release) -> bool:
        """True also of a bug whose target is unset, or cannot be read."""
        return not bug.targets or release in self.releases_named(bug.product, bug.targets)

    def releases_named(self, name: str, versions: Iterable[str]) -> list[Release]:
        """The releases that a bug's versions or targets stand for, tracked or not."""
        releases = {
            Release.of(product, version)
            for version in versions
            for product, filed_in in self.products.items()
            if filed_in.name == name
        }
        return sorted(release for release in releases if release)

    @property
    def may_write(self) -> bool:
        return bool(self.bugzilla and self.bugzilla.write)

    def check_secrets(self) -> None:
        """For commands that send. Others need no secret, so that reading stays easy."""
        self.web.check_secrets()
        for webhook in self.webhooks:
            webhook.address()
            webhook.signing_keys()
        if self.bugzilla and self.bugzilla.api_key() is None and self.bugzilla.write:
            raise BadInput(f"bugzilla.write is true, but ${BUGZILLA_KEY_VARIABLE} holds no key")


def _repeated(values: Iterable[str]) -> str | None:
    return next((value for value, times in Counter(values).items() if times > 1), None)
