"""The `streams` section, and the `registries` section that a stream can override."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from crdtrack.checks.rules import severities_of
from crdtrack.config import fields
from crdtrack.config.fields import Section, needs_one_of, refuse_unknown_keys
from crdtrack.model.builds import Phase, StreamKind
from crdtrack.model.errors import BadInput
from crdtrack.model.releases import DEFAULT_PRODUCT, Release
from crdtrack.model.results import Severity

_FIRST_MAJOR = 4
_CI_NAME = re.compile(r"-0\.ci[-.]")


class AccessConfig(Section):
    """The keys that a stream's own `registry` can override."""

    auth_file: fields.LocalPath | None = None
    ca_file: fields.LocalPath | None = None
    plain_http: bool = False


class RegistriesConfig(AccessConfig):
    mirrors: dict[str, str] = Field(default_factory=dict)


def _one_or_many(value: object) -> object:
    return value if isinstance(value, list) else [] if value is None else [value]


class StreamConfig(Section):
    name: fields.Name
    release: fields.ReleaseLine
    kind: StreamKind
    product: fields.Name = DEFAULT_PRODUCT
    builds: str = "*"
    backfill: int | None = Field(default=None, ge=1)
    schedule: fields.Schedule = "*/15 * * * *"
    stale_after: fields.Duration | None = None
    against: fields.Target | None = None
    declared: fields.Target | None = None
    objects: Annotated[tuple[fields.ObjectSource, ...], BeforeValidator(_one_or_many)] = ()
    kubernetes: fields.Kubernetes | None = None
    architecture: str = "amd64"
    error: tuple[str, ...] = ()
    warn: tuple[str, ...] = ()
    waivers: fields.LocalPath | None = None

    # What the jobs need to know about a source. Its subclass overrides what differs.
    of_bundles: ClassVar[bool] = False
    """Its builds state no Kubernetes version, and are named for an operator's version."""
    of_clusters: ClassVar[bool] = False
    of_tags: ClassVar[bool] = False
    """One build can have several names."""
    takes_uploads: ClassVar[bool] = False
    reads_without_listing: ClassVar[bool] = False
    """A build's location is enough to read it, so any worker can."""
    default_backfill: ClassVar[int | None] = None

    @model_validator(mode="after")
    def _suits_its_source(self) -> Self:
        if self.of_bundles and not self.kubernetes:
            raise ValueError("needs `kubernetes`, since bundles state no Kubernetes version")
        if self.declared and not self.of_clusters:
            raise ValueError("`declared` applies only to cluster, dumps and uploads")
        return self

    @model_validator(mode="after")
    def _names_known_rules(self) -> Self:
        try:
            severities_of(self.error, self.warn)
        except BadInput as error:
            raise ValueError(str(error)) from error
        return self

    @property
    def severities(self) -> dict[str, Severity]:
        return severities_of(self.error, self.warn)

    @property
    def tracked_release(self) -> Release:
        release = Release.of(self.product, self.release)
        assert release
        return release

    @property
    def phases(self) -> frozenset[Phase]:
        """The phases in which a build may verify a bug, or be a candidate."""
        return frozenset({Phase.ACCEPTED})

    @property
    def operator(self) -> str | None:
        """Who owns the CRDs in plain files, if the source tells."""
        return None

    @property
    def own_access(self) -> AccessConfig:
        """What overrides the `registries` section."""
        return AccessConfig()

    @property
    def first_builds(self) -> int | None:
        """How many of the newest builds a new stream starts with. None is all."""
        return self.backfill or self.default_backfill

    def takes(self, build: str) -> bool:
        # One repository holds both, and a CI build must not pass for one that ships.
        if self.of_tags and self.kind is not StreamKind.CI and _CI_NAME.search(build):
            return False
        return fnmatchcase(build, self.builds) and not self.is_of_another_release(build)

    def is_of_another_release(self, build: str) -> bool:
        """Repositories, stable streams and clusters all span releases.

        Only OpenShift's names tell: an operator's version is not its product's, and a cluster
        without a ClusterVersion goes by its Kubernetes version.
        """
        named = Release.named_by(self.product, build)
        if self.product != DEFAULT_PRODUCT or self.of_bundles or named is None:
            return False
        return named.major >= _FIRST_MAJOR and named != self.tracked_release


def main_product(releases: Iterable[Release]) -> str:
    """The product that the config means where it names none."""
    products = {release.product for release in releases}
    return products.pop() if len(products) == 1 else DEFAULT_PRODUCT


StreamSources = Mapping[str, Callable[[], type[StreamConfig]]]
"""The key of each source, with what imports its class."""


def _as_its_source_reads_it(data: Any, info: ValidationInfo) -> Any:
    if not isinstance(data, dict):
        return data
    assert info.context
    sources: StreamSources = info.context["sources"]
    refuse_unknown_keys(data, [*StreamConfig.model_fields, *sources])
    given = {key: value for key, value in data.items() if not (key in sources and _is_off(value))}
    chosen = [key for key in sources if key in given]
    if len(chosen) != 1:
        raise needs_one_of(*sources)
    return sources[chosen[0]]().model_validate(given, context=info.context)


def _is_off(value: object) -> bool:
    """As in `uploads: false`, or when all of a source's entries are commented out."""
    return value is None or str(value).lower() in ("false", "no", "off", "0")


StreamEntry = Annotated[StreamConfig, BeforeValidator(_as_its_source_reads_it)]
