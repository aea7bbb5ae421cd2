"""From a TARGET to its CRDs, for `check`, `diff` and `explain` alike."""

from dataclasses import dataclass, field

from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile, ReleaseImage
from crdtrack.schema.crd import Crd
from crdtrack.schema.eras import newest_serving
from crdtrack.schema.reader import may_hold_crd, read_crds
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.targets import read_target


@dataclass(frozen=True)
class LoadedCrd:
    crd: Crd
    file: str
    operator: str | None
    kubernetes: KubernetesVersion
    kubernetes_assumed: bool


@dataclass(frozen=True)
class Problem:
    """A file that could not be read."""

    file: str
    message: str
    """Names the file and the cause."""
    operator: str | None = None

    def __str__(self) -> str:
        return self.message

    def may_hide(self, crd_name: str) -> bool:
        """Whether this CRD could be in the file, and so cannot be called gone or new."""
        return True


@dataclass
class Loaded:
    image: ReleaseImage | None = None
    crds: list[LoadedCrd] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences for stderr, about what was left out on purpose."""


def load_target(target: str, kubernetes: KubernetesVersion | None = None) -> Loaded:
    """Raises only if the target as a whole cannot be read."""
    return Loader(kubernetes).load(target)


class Loader:
    """Loads several targets. Files with equal bytes are parsed once, and share their `Crd`s."""

    def __init__(
        self, kubernetes: KubernetesVersion | None = None, access: RegistryAccess | None = None
    ) -> None:
        if kubernetes and kubernetes.major != 1:
            advice = "give 1.Y, not an OpenShift release"
            raise BadInput(f"there is no Kubernetes {kubernetes}; {advice}")
        self._kubernetes = kubernetes
        self._access = access
        self._parsed: dict[bytes, list[Crd]] = {}

    def load(self, target: str, *, as_base: bool = False) -> Loaded:
        """`as_base` marks the old side of a comparison, whose `git:` path need not exist yet."""
        manifests = read_target(target, self._access)
        loaded = Loaded(manifests.image)
        for file in manifests.files:
            # An image holds templates that are not YAML, so there only likely files are parsed.
            if file.problem or not loaded.image or may_hold_crd(file.data):
                self._add(file, loaded)
        return loaded

    def _add(self, file: ManifestFile, loaded: Loaded) -> None:
        try:
            crds = self._parse(file)
        except BadInput as error:
            loaded.problems.append(Problem(file.path, str(error), file.operator))
            return
        stated = self._kubernetes or (loaded.image.kubernetes if loaded.image else None)
        for crd in crds:
            if not crd.deleted:
                kubernetes = stated or newest_serving(crd.api_version)
                loaded.crds.append(LoadedCrd(crd, file.path, file.operator, kubernetes, not stated))

    def _parse(self, file: ManifestFile) -> list[Crd]:
        if file.problem:
            raise BadInput(f"{file.path}: {file.problem}")
        if file.data not in self._parsed:
            self._parsed[file.data] = read_crds(file.data, file.path)
        return self._parsed[file.data]
