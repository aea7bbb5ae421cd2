"""What a TARGET turned out to hold."""

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile, ReleaseImage
from crdtrack.model.text import did_you_mean, one_line
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import Steps
from crdtrack.schema.payloads import GateList, Payload
from crdtrack.schema.reader import Position, describe

if TYPE_CHECKING:
    from crdtrack.sources.clusters.build import ClusterBuild


class LoadedCrd(NamedTuple):
    crd: Crd
    source: ManifestFile
    place: Position
    kubernetes: KubernetesVersion
    kubernetes_assumed: bool
    has_lines: bool = True
    """False if `source` is not a file that the user could open."""
    payload: Payload = Payload()
    """Of its target. It has already settled the variant of `crd`, as far as it can."""
    kustomizations: tuple[str, ...] = ()
    """Those that make `crd` of what `source` holds."""
    is_unlisted: bool = False
    """It lies in a kustomization's folder, and none includes it."""
    examples: str = ""
    """For a CRD that a bundle owns, the bundle's `alm-examples`."""

    @property
    def file(self) -> str:
        return self.source.path

    @property
    def operator(self) -> str | None:
        return self.source.operator

    def line_of(self, field: str) -> int:
        """The line of a field in the server's spelling, or of the nearest value around it."""
        from crdtrack.schema.lines import steps_to

        return self.line_at(steps_to(field, self.crd.document))

    def line_at(self, steps: Steps) -> int:
        from crdtrack.schema.lines import line_at

        return line_at(self.source.data, self.place.steps + (() if self.place.embedded else steps))


class Problem(NamedTuple):
    """A target, a file or a CRD in a file that could not be read."""

    file: str
    message: str
    """Names the file and the cause."""
    operator: str | None = None
    line: int | None = None
    crd_name: str | None = None
    """Known when the file names the one CRD that is missing from it."""

    @classmethod
    def in_file(
        cls, file: ManifestFile, cause: str, line: int = 0, crd_name: str | None = None
    ) -> "Problem":
        message = one_line(describe(file.path, line, cause))
        return cls(file.path, message, file.operator, line or None, crd_name)

    def __str__(self) -> str:
        return self.message

    def may_hide(self, crd_name: str) -> bool:
        """Whether this CRD could be what was not read, and so cannot be called gone or new."""
        return self.crd_name in (None, crd_name)


class Loaded:
    def __init__(
        self,
        entries: Sequence[LoadedCrd | Problem] = (),
        notes: Sequence[str] = (),
        *,
        image: ReleaseImage | None = None,
        is_one_file: bool = False,
        owned: Sequence[LoadedCrd] = (),
        cluster: "ClusterBuild | None" = None,
        gates: Sequence[GateList] = (),
    ) -> None:
        self.entries = entries
        """In the order of the files."""
        self.crds = [entry for entry in entries if isinstance(entry, LoadedCrd)]
        self.problems = [entry for entry in entries if isinstance(entry, Problem)]
        self.notes = list(notes)
        """Sentences for stderr, about what was left out on purpose."""
        self.image = image
        self.is_one_file = is_one_file
        """The target named a file or standard input, rather than a collection of files."""
        self.owned = owned
        """Each CRD that a ClusterServiceVersion owns, or a placeholder if its bundle lacks it."""
        self.cluster = cluster
        self.gates = gates
        """What the FeatureGate manifests among its plain files say."""


def hiding(crd_name: str, problems: Sequence[Problem]) -> Problem | None:
    return next((problem for problem in problems if problem.may_hide(crd_name)), None)


def name_of(targets: Sequence[str]) -> str:
    if len(targets) > 1:
        return "any of the targets"
    return "standard input" if targets[0] == "-" else one_line(targets[0])


def suggestion(crd_name: str, known: Collection[str]) -> str:
    """People type the plural alone, as they would to `oc`."""
    if in_a_group := sorted(full for full in known if full.startswith(f"{crd_name}.")):
        return f"; did you mean {in_a_group[0]}?"
    return did_you_mean(crd_name, sorted(known))


def by_name(crds: Iterable[LoadedCrd]) -> dict[str, list[LoadedCrd]]:
    found: dict[str, list[LoadedCrd]] = {}
    for each in crds:
        found.setdefault(each.crd.name, []).append(each)
    return found


def size_of(crds: Iterable[LoadedCrd]) -> int:
    """The bytes of their files."""
    return sum(map(len, {each.source.data for each in crds}))
