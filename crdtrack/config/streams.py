"""The keys of a stream, and of each place that its builds can come from."""

from fnmatch import fnmatchcase
from typing import Self

from pydantic import Field, model_validator

from crdtrack.config import fields
from crdtrack.config.section import Section
from crdtrack.model.builds import Phase, StreamKind
from crdtrack.model.releases import DEFAULT_PRODUCT, Release

CONTROLLER_BACKFILL = 10
_FIRST_MAJOR = 4


class AccessConfig(Section):
    auth_file: fields.LocalPath | None = None
    ca_file: fields.LocalPath | None = None
    plain_http: bool = False


class RegistryConfig(AccessConfig):
    repository: str
    tags: str = "*"


class LayoutConfig(Section):
    path: fields.LocalPath
    tags: str = "*"


class ControllerConfig(Section):
    url: fields.HttpUrl
    stream: str | None = None
    phases: frozenset[Phase] = Field(default=frozenset({Phase.ACCEPTED}), min_length=1)


class CatalogConfig(Section):
    image: str | None = None
    path: fields.LocalPath | None = None
    package: str | None = None
    packages: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        self.require_one_of("image", "path")
        self.require_one_of("package", "packages")
        return self


class ClusterConfig(Section):
    kubeconfig: fields.LocalPath | None = None
    context: str | None = None
    in_cluster: bool = False

    @model_validator(mode="after")
    def _names_its_credentials(self) -> Self:
        self.require_one_of("kubeconfig", "in_cluster")
        return self


class StreamConfig(Section):
    name: fields.Name
    release: fields.ReleaseLine
    kind: StreamKind
    registry: RegistryConfig | None = None
    layout: LayoutConfig | None = None
    controller: ControllerConfig | None = None
    bundles: fields.LocalPath | None = None
    catalog: CatalogConfig | None = None
    cluster: ClusterConfig | None = None
    dumps: fields.LocalPath | None = None
    uploads: bool = False
    product: fields.Name = DEFAULT_PRODUCT
    builds: str = "*"
    backfill: int | None = Field(default=None, ge=1)
    schedule: fields.Schedule = "*/15 * * * *"
    stale_after: fields.Duration | None = None
    against: fields.Target | None = None
    declared: fields.Target | None = None
    kubernetes: fields.Kubernetes | None = None
    architecture: str = "amd64"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        images, olm = ("registry", "layout", "controller"), ("bundles", "catalog")
        self.require_one_of(*images, *olm, "cluster", "dumps", "uploads")
        if (self.bundles or self.catalog) and not self.kubernetes:
            raise ValueError("needs `kubernetes`, since bundles state no Kubernetes version")
        if self.declared and not self.of_clusters:
            raise ValueError("`declared` applies only to cluster, dumps and uploads")
        return self

    @property
    def of_clusters(self) -> bool:
        return bool(self.cluster or self.dumps or self.uploads)

    @property
    def tracked_release(self) -> Release:
        release = Release.of(self.product, self.release)
        assert release
        return release

    @property
    def phases(self) -> frozenset[Phase]:
        return self.controller.phases if self.controller else frozenset({Phase.ACCEPTED})

    @property
    def first_builds(self) -> int | None:
        """How many of the newest builds a new stream starts with. None is all."""
        return self.backfill or (CONTROLLER_BACKFILL if self.controller else None)

    def takes(self, build: str) -> bool:
        return fnmatchcase(build, self.builds) and not self.is_of_another_release(build)

    def is_of_another_release(self, build: str) -> bool:
        """Repositories, stable streams and clusters all span releases.

        Only OpenShift's names tell: an operator's version is not its product's, and a cluster
        without a ClusterVersion goes by its Kubernetes version.
        """
        named = Release.named_by(self.product, build)
        if self.product != DEFAULT_PRODUCT or self.bundles or self.catalog or named is None:
            return False
        return named.major >= _FIRST_MAJOR and named != self.tracked_release
