"""The keys of the config file, and reading it."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from crdtrack.config import fields
from crdtrack.config.fields import Section, read_secret
from crdtrack.config.streams import (
    RegistriesConfig,
    StreamConfig,
    StreamEntry,
    StreamSources,
    main_product,
)
from crdtrack.config.trackers import BugzillaConfig, JiraConfig, TrackerConfig
from crdtrack.config.web import WebConfig
from crdtrack.config.webhooks import WebhookConfig
from crdtrack.model.bugs import BUGZILLA, Bug, BugTarget, TrackerProduct
from crdtrack.model.errors import BadInput
from crdtrack.model.releases import DEFAULT_PRODUCT, OPENSHIFT_SUCCESSORS, Release, Succession
from crdtrack.schema.documents import Unparsable, decode_text

DATABASE_PASSWORD_VARIABLE = "CRDTRACK_DATABASE_PASSWORD"
_LARGEST_MIB = 1
CONFIG_VARIABLE = "CRDTRACK_CONFIG"
_PLAIN_WORDS = {
    "missing": "is required",
    "model_type": "must be a mapping of keys to values",
    "dict_type": "must be a mapping of keys to values",
    "tuple_type": "must be a list",
    "frozen_set_type": "must be a list",
    "int_parsing": "must be a whole number",
    "string_type": "must be a single value",
    "bool_parsing": "must be true or false",
}


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("must be a date such as 2020-05-05") from None


Day = Annotated[date, BeforeValidator(_day)]


def _release(name: str, default_product: str) -> Release:
    product, _, line = name.rpartition("/")
    release = Release.of(product or default_product, line)
    assert release
    return release


class BackportsConfig(Section):
    end_of_life: dict[fields.ReleaseName, Day] = Field(default_factory=dict)
    digest: bool = True
    digest_hour: int = Field(default=6, ge=0, le=23)

    def supported(self, releases: Collection[Release], today: date) -> list[Release]:
        """In the order given. A release is still supported on the day of its end of life."""
        main = main_product(releases)
        ends = {_release(name, main): day for name, day in self.end_of_life.items()}
        return [each for each in releases if today <= ends.get(each, date.max)]


class ErrataConfig(Section):
    flaw_products: tuple[str, ...] = ("Security Response",)
    attachable: tuple[str, ...] = ("MODIFIED",)
    """The statuses before ON_QA in which a bug is found for an advisory."""


class OperationsConfig(Section):
    database_password_file: fields.LocalPath | None = None
    keep_builds: fields.Duration | None = None

    def database_password(self) -> str | None:
        return read_secret(DATABASE_PASSWORD_VARIABLE, self.database_password_file)


class OwnerConfig(Section):
    operator: str | None = None
    component: str | None = None
    sub_component: str | None = None


Owner = Annotated[
    OwnerConfig, BeforeValidator(lambda v: {"operator": v} if isinstance(v, str) else v)
]


class Config(Section):
    database: fields.DatabaseUrl = Field("sqlite:///crdtrack.db", validate_default=True)
    streams: tuple[StreamEntry, ...] = ()
    followed_by: dict[fields.ReleaseName, fields.ReleaseName] = Field(default_factory=dict)
    stale_after: fields.Duration = timedelta(hours=6)
    registries: RegistriesConfig = RegistriesConfig()
    owners: dict[str, Owner] = Field(default_factory=dict)
    bugzilla: BugzillaConfig | None = None
    jira: JiraConfig | None = None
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
        if name := _repeated([*self.trackers, *(each.destination for each in self.webhooks)]):
            raise ValueError(f"the webhook name {name} is taken by the writes to that tracker")
        if name := _repeated(ours for each in self.trackers.values() for ours in each.products):
            raise ValueError(f"two trackers have {name} among their `products`")
        return self

    @model_validator(mode="after")
    def _releases_can_be_ordered(self) -> Self:
        main = main_product(self.releases)
        known = self.releases | {_release(name, main) for name in self.backports.end_of_life}
        if len(self.successors) < len(self.followed_by):
            raise ValueError("followed_by: one release is given twice")
        for release, successor in self.successors.items() - OPENSHIFT_SUCCESSORS.items():
            if release.product != successor.product:
                raise ValueError(f"followed_by: {release} and {successor} are of two products")
            if unknown := sorted({release, successor} - known):
                tracked = ", ".join(map(str, sorted(self.releases))) or "none"
                raise ValueError(f"followed_by: no stream tracks {unknown[0]} (tracked: {tracked})")
        try:
            self.succession.in_order(self.releases)
        except ValueError as error:
            raise ValueError(f"followed_by: {error}") from None
        return self

    @cached_property
    def releases(self) -> frozenset[Release]:
        return frozenset(stream.tracked_release for stream in self.streams)

    @cached_property
    def successors(self) -> dict[Release, Release]:
        """Those that the config states."""
        main = main_product(self.releases)
        named = {_release(name, main): successor for name, successor in self.followed_by.items()}
        return {release: _release(name, release.product) for release, name in named.items()}

    @cached_property
    def succession(self) -> Succession:
        return Succession(OPENSHIFT_SUCCESSORS | self.successors)

    def stream(self, name: str) -> StreamConfig | None:
        return next((stream for stream in self.streams if stream.name == name), None)

    def operator_of(self, crd: str) -> str | None:
        return next((owner.operator for owner in self._owners(crd) if owner.operator), None)

    def component_of(self, crd: str) -> OwnerConfig:
        return next((owner for owner in self._owners(crd) if owner.component), OwnerConfig())

    def _owners(self, crd: str) -> list[OwnerConfig]:
        """By the CRD's name, then by its group."""
        return [self.owners[key] for key in (crd, crd.partition(".")[2]) if key in self.owners]

    @property
    def trackers(self) -> dict[str, TrackerConfig]:
        """The sections that are given, by name."""
        return {name: section for name, section in self if isinstance(section, TrackerConfig)}

    @cached_property
    def products(self) -> dict[str, TrackerProduct]:
        """Where the bugs are filed, for each product of ours that has such a place."""
        trackers, ours = self.trackers, {release.product for release in self.releases}
        named = {
            product: TrackerProduct(tracker, name)
            for tracker, section in trackers.items()
            for product, name in section.products.items()
            if product in ours
        }
        if tracker := self._main_tracker():
            name = getattr(trackers[tracker], trackers[tracker].product_key)
            named[main_product(self.releases)] = TrackerProduct(tracker, name)
        return named

    def _main_tracker(self) -> str | None:
        """The main product's, if no `products` lists it.

        Of two it is Bugzilla, unless only Jira's section names its own product or lists no other.
        """
        main, trackers = main_product(self.releases), self.trackers
        is_ours = any(release.product == main for release in self.releases)
        if not is_ours or any(main in each.products for each in trackers.values()):
            return None
        claiming = (
            name
            for name, each in trackers.items()
            if not each.products or each.product_key in each.model_fields_set
        )
        return next(claiming, next(iter(trackers), None))

    @cached_property
    def former_place(self) -> TrackerProduct | None:
        """Where the main product's old bugs are, if it has moved to the other tracker."""
        main = main_product(self.releases)
        for tracker, section in self.trackers.items():
            name = getattr(section, section.product_key)
            is_meant = main == DEFAULT_PRODUCT or section.product_key in section.model_fields_set
            has_moved = main in self.products and self.products[main].tracker != tracker
            if is_meant and has_moved and name not in section.products.values():
                return TrackerProduct(tracker, name)
        return None

    def products_at(self, place: TrackerProduct) -> list[str]:
        """Those of ours whose bugs are filed there, or once were."""
        moved = [main_product(self.releases)] if place == self.former_place else []
        return moved or [product for product, theirs in self.products.items() if theirs == place]

    def products_in(self, tracker: str) -> tuple[str, ...]:
        """By that tracker's names, sorted."""
        return tuple(sorted({p.name for p in self.products.values() if p.tracker == tracker}))

    def product_of(self, release: Release) -> TrackerProduct:
        if release.product not in self.products:
            keys = " or ".join(f"`{name}.products`" for name in self.trackers or [BUGZILLA])
            raise BadInput(f"{keys} has no name for {release.product}")
        return self.products[release.product]

    def may_be_for(self, bug: Bug | BugTarget, release: Release) -> bool:
        """True also of a bug whose target is unset, or cannot be read."""
        return not bug.targets or release in self.releases_named(bug.filed_in, bug.targets)

    def releases_named(self, filed_in: TrackerProduct, versions: Iterable[str]) -> list[Release]:
        """The releases that a bug's versions or targets stand for, tracked or not."""
        products = self.products_at(filed_in)
        releases = {Release.of(product, version) for version in versions for product in products}
        return sorted(release for release in releases if release)

    def check_secrets(self) -> None:
        """For commands that send. Others need no secret, so that reading stays easy."""
        self.web.check_secrets()
        for webhook in self.webhooks:
            webhook.address()
            webhook.signing_keys()
        for name, section in self.trackers.items():
            if section.api_key() is None and section.write:
                raise BadInput(f"{name}.write is true, but ${section.key_variable} holds no key")


def _repeated(values: Iterable[str]) -> str | None:
    return next((value for value, times in Counter(values).items() if times > 1), None)


class _Loader(yaml.SafeLoader):
    """Leaves scalars as they were typed, so that 4.10 is not 4.1, and refuses a repeated key."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key {key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


for _tag in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


def read_config(path: Path | None, sources: StreamSources) -> Config:
    """Read the file at `path`, or else the one that the environment names."""
    if path is None:
        if not os.environ.get(CONFIG_VARIABLE):
            raise BadInput(f"no config file: name one with --config or ${CONFIG_VARIABLE}")
        path = Path(os.environ[CONFIG_VARIABLE])
    context = {"folder": path.absolute().parent, "sources": sources}
    try:
        config = Config.model_validate(_read(path), context=context)
    except ValidationError as error:
        raise BadInput(f"{path}: {_describe(error)}") from None
    for webhook in config.webhooks:
        if read_secret(webhook.secret_env, None):
            webhook.signing_key()
    return config


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_MIB * 2**20 + 1)
        if len(data) > _LARGEST_MIB * 2**20:
            raise BadInput(f"{path}: it is larger than the limit of {_LARGEST_MIB} MiB")
        # Text copied from a web page has no-break spaces, which YAML would take for letters.
        text = decode_text(data).replace("\xa0", " ")
        documents = [d for d in yaml.load_all(text, _Loader) if d is not None]
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        advice = "; indent with spaces" if "\\t" in str(error.problem) else ""
        raise BadInput(f"{path}{line}: {error.problem}{advice}") from None
    except (Unparsable, yaml.YAMLError):
        raise BadInput(f"{path}: not UTF-8 or UTF-16 text") from None
    except RecursionError:
        raise BadInput(f"{path}: nested too deeply") from None
    if len(documents) != 1:
        raise BadInput(f"{path}: holds {len(documents)} YAML documents, and must hold one")
    return documents[0]


def _describe(error: ValidationError) -> str:
    first = error.errors()[0]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    message = _PLAIN_WORDS.get(first["type"]) or first["msg"].removeprefix("Value error, ")
    message = message.replace("Input should be", "must be")
    return f"{where.lstrip('.')}: {message}" if where else message
