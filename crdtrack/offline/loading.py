"""From a TARGET to its CRDs, for `check`, `diff` and `explain` alike."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile, ReleaseImage
from crdtrack.offline.loaded import Loaded, LoadedCrd, Problem
from crdtrack.offline.screening import screen
from crdtrack.schema.eras import newest_serving
from crdtrack.schema.reader import Found, Unread, find_crds, may_hold_crd
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.errors import AbsentPath
from crdtrack.sources.targets import read_target

__all__ = ["Loaded", "LoadedCrd", "Loader", "Problem", "load_target"]


def load_target(target: str, kubernetes: KubernetesVersion | None = None) -> Loaded:
    """Raises only if the target as a whole cannot be read."""
    return Loader(kubernetes).load(target)


class Loader:
    """Loads several targets. Files with equal bytes are parsed once, and share their `Crd`s."""

    def __init__(
        self,
        kubernetes: KubernetesVersion | None = None,
        access: RegistryAccess | None = None,
        exclude: Sequence[str] = (),
    ) -> None:
        if kubernetes and kubernetes.major != 1:
            advice = "give 1.Y, not an OpenShift release"
            raise BadInput(f"there is no Kubernetes {kubernetes}; {advice}")
        self._kubernetes = kubernetes
        self._access = access
        self._exclude = [os.path.normpath(pattern).strip("/") for pattern in exclude]
        self._parsed: dict[bytes, list[Found | Unread]] = {}

    def load(self, target: str, *, as_base: bool = False) -> Loaded:
        """`as_base` marks the old side of a comparison, whose `git:` path need not exist yet."""
        try:
            manifests = read_target(target, self._access)
        except AbsentPath:
            if not as_base:
                raise
            return Loaded(notes=[f"{target} does not exist, so every CRD is new"])
        image = manifests.image
        files = [file for file in manifests.files if not self._is_excluded(file.path)]
        if image:
            # An image holds templates that are not YAML, so there only likely files are parsed.
            files = [file for file in files if file.problem or may_hold_crd(file.data)]
        entries = [entry for file in files for entry in self._entries(file, image)]
        if image:
            return Loaded(entries, image=image)
        paths = [os.path.normpath(file.path) for file in manifests.files]
        is_one_file = target == "-" or paths == [os.path.normpath(target)]
        entries, notes = screen(entries, files, named_by_user=is_one_file)
        return Loaded(entries, notes, is_one_file=is_one_file)

    def _is_excluded(self, file: str) -> bool:
        path = file.rpartition(":")[2] if file.startswith("git:") else file
        return any(fnmatchcase(f"/{path}/", f"*/{pattern}/*") for pattern in self._exclude)

    def _entries(
        self, file: ManifestFile, image: ReleaseImage | None
    ) -> Iterator[LoadedCrd | Problem]:
        if file.problem:
            yield Problem.in_file(file, file.problem)
            return
        if file.data not in self._parsed:
            self._parsed[file.data] = find_crds(file.data)
        stated = self._kubernetes or (image.kubernetes if image else None)
        for found in self._parsed[file.data]:
            if isinstance(found, Unread):
                yield Problem.in_file(file, found.cause, found.line, found.crd_name)
            elif not found.crd.deleted:
                kubernetes = stated or newest_serving(found.crd.api_version)
                yield LoadedCrd(found.crd, file, found.place, kubernetes, stated is None)
