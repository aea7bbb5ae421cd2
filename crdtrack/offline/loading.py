"""From a TARGET to its CRDs, for `check`, `diff` and `explain` alike."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

from crdtrack.checks.bundle import as_owned
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile, Manifests, OriginKind, OwnedCrd, ReleaseImage
from crdtrack.model.results import Variant
from crdtrack.model.text import as_utf8, count, listing
from crdtrack.offline.loaded import Loaded, LoadedCrd, Problem, name_of
from crdtrack.offline.parallel import map_on_all_cores
from crdtrack.schema import patches, reader
from crdtrack.schema.crd import Crd
from crdtrack.schema.eras import NEWEST, newest_serving
from crdtrack.schema.patches import is_kustomization
from crdtrack.schema.payloads import Payload
from crdtrack.schema.reader import (
    Found,
    Position,
    Unread,
    crd_mentions,
    describe,
    find_crds,
    is_read_by_opm,
    must_be_parsed,
)
from crdtrack.schema.repeats import RepeatReader
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.common import AbsentPath, reading
from crdtrack.sources.files import shared_folder
from crdtrack.sources.limits import require_few_values
from crdtrack.sources.olm.names import may_be_catalog
from crdtrack.sources.targets import read_target

_Entries = list[LoadedCrd | Problem]
_CATALOG_SCHEMA = rb"""schema["']?\s*:\s*["']?olm\."""

if TYPE_CHECKING:
    from crdtrack.schema.kustomize.building import Kustomizer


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
        self._repeats = RepeatReader()
        self._loaded: list[Loaded] = []

    def load_base(self, target: str) -> Loaded:
        """The old side of a comparison with what was loaded before. If empty, a note says why."""
        new_files = [entry.file for each in self._loaded for entry in each.entries]
        try:
            loaded, lack = self.load(target), f"there is no CRD at {target}"
        except AbsentPath:
            loaded, lack = Loaded(), f"the base has no such path ({target})"
        except NotFound as error:
            if re.fullmatch(r"[\w./~^-]+", target):
                raise NotFound(f"{error}; if it is a git ref, write git:.@{target}:PATH") from error
            raise
        if loaded.entries:
            return loaded
        # Only a revision can be from before the first CRD. Elsewhere it is a slip in a script.
        if not target.startswith("git:"):
            raise NotFound(f"there is no CRD in {name_of([target])} to compare with")
        from crdtrack.sources.targets.git import would_hold

        if not would_hold(target, new_files):
            raise NotFound(f"{lack}, and the new side has no CRD there either; check its spelling")
        loaded.notes.append(f"{lack}, so every CRD is new")
        return loaded

    def load(self, target: str) -> Loaded:
        """Raises only if the target as a whole cannot be read."""
        loaded = self._load(target)
        self._loaded.append(loaded)
        version = self._kubernetes or (loaded.image.kubernetes if loaded.image else None)
        if version and version.minor > NEWEST.minor:
            known = f"is newer than any known version, so it is judged as {NEWEST}"
            loaded.notes.append(f"Kubernetes {version} {known}")
        return loaded

    def _load(self, target: str) -> Loaded:
        manifests = read_target(target, self._access, self.is_excluded)
        if manifests.image and manifests.image.kind is OriginKind.CLUSTER:
            return self._load_cluster(manifests)
        image = manifests.image
        files = [file for file in manifests.files if not self.is_excluded(file.path)]
        with reading(target):
            require_few_values((*files, *manifests.referenced))
        payload = _payload_of(files, image)
        notes: list[str] = []
        if image:
            files = [file for file in files if file.problem or must_be_parsed(file)]
        if image or not any(is_kustomization(file.path) for file in files):
            self._parse_on_all_cores(files)
            written = [entry for file in files for entry in self._entries(file, image)]
        else:
            written, notes = self._kustomized(files, (*manifests.files, *manifests.referenced))
        entries, unapplied = _placed(written, payload)
        notes += unapplied
        owned = [
            crd
            for each in manifests.owned
            if not self.is_excluded(each.file)
            for crd in self._held(each, entries, manifests.files)
        ]
        if image:
            return Loaded(entries, notes, image=image, owned=owned)
        paths = [os.path.normpath(file.path) for file in manifests.files]
        is_one_file = target == "-" or paths == [os.path.normpath(target)]
        entries, skipped = screen(entries, files, named_by_user=is_one_file)
        is_part = is_one_file and not is_kustomization(target)
        gates = payload.gate_lists
        return Loaded(entries, notes + skipped, is_one_file=is_part, owned=owned, gates=gates)

    def _parse_on_all_cores(self, files: Sequence[ManifestFile]) -> None:
        """Files that open with the same name stay in one process, as they share most text."""
        texts = [file.data for file in files if not (file.problem or file.data in self._parsed)]
        alike: dict[bytes, list[bytes]] = {}
        for data in dict.fromkeys(texts):
            name = re.search(rb"\n  name: .*", data)
            alike.setdefault(name[0] if name else data, []).append(data)

        def parse(group: list[bytes]) -> list[list[Found | Unread]]:
            return [find_crds(data, self._repeats) for data in group]

        groups = list(alike.values())
        parsed = map_on_all_cores(parse, groups, sum(map(len, texts)))
        self._parsed.update(zip(chain(*groups), chain(*parsed), strict=True))

    def _kustomized(
        self, files: Sequence[ManifestFile], others: Sequence[ManifestFile]
    ) -> tuple[list[LoadedCrd | Problem], list[str]]:
        """The CRDs that the kustomizations make, and those of the files that they leave out."""
        built = self._kustomizer.build_all(files, others)
        entries: list[LoadedCrd | Problem] = []
        notes = []
        for file, message, may_hide_crds in built.failures:
            cause = message.removeprefix(f"{file.path}: ")
            if may_hide_crds:
                advice = "pipe `kustomize build` to `-`, or --exclude it"
                entries.append(Problem.in_file(file, f"it cannot be built ({cause}); {advice}"))
            else:
                notes.append(f"skipped {file.path}, which leads to no CRD here: {cause}")
        for found, file, kustomizations in built.made:
            if not self.is_excluded(file.path):
                plain = ManifestFile(file.path, file.data)  # Even if it lies in a bundle.
                entries += self._loaded_from([found], plain, None, kustomizations=kustomizations)
        folders = tuple(built.folders)
        for file in files:
            if file.is_of_a_bundle:
                entries += self._entries(file, None)
            elif file.path not in built.used:
                entries += self._entries(file, None, is_unlisted=file.path.startswith(folders))
        return sorted(entries, key=lambda entry: entry.file.split("/")), notes

    @cached_property
    def _kustomizer(self) -> "Kustomizer":
        from crdtrack.schema.kustomize.building import Kustomizer

        return Kustomizer()

    def _load_cluster(self, cluster: Manifests) -> Loaded:
        from crdtrack.sources.clusters.build import ClusterBuild

        assert isinstance(cluster, ClusterBuild)
        image, notes = cluster.image, []
        if not (self._kubernetes or image.kubernetes) and (usual := _shipped_with(image.version)):
            image = replace(image, kubernetes=usual)
            notes.append(f"the dump states no Kubernetes version; {image.version} has {usual}")
        entries = [
            entry._replace(has_lines=False) if isinstance(entry, LoadedCrd) else entry
            for file in cluster.files
            if not self.is_excluded(file.path)
            for entry in self._entries(file, image)
        ]
        return Loaded(entries, notes, image=image, cluster=replace(cluster, image=image))

    def _held(
        self, owned: OwnedCrd, entries: Sequence[LoadedCrd | Problem], files: Sequence[ManifestFile]
    ) -> list[LoadedCrd]:
        """The CRD as its own bundle holds it, else a placeholder, unless it may only be unread."""
        bundle = {
            f.path for f in files if (f.operator, f.version) == (owned.operator, owned.version)
        }
        own = [entry for entry in entries if entry.file in bundle]
        held = [each for each in own if isinstance(each, LoadedCrd) and each.crd.name == owned.name]
        is_unread = any(isinstance(each, Problem) and each.may_hide(owned.name) for each in own)
        if held or is_unread or any(map(self.is_excluded, bundle)):
            examples = owned.examples
            return [e._replace(crd=as_owned(e.crd, owned), examples=examples) for e in held]
        absent = Crd.absent(owned.name, Variant())
        csv = ManifestFile(owned.file, b"", owned.operator, version=owned.version)
        kubernetes = self._kubernetes or next(
            (each.kubernetes for each in own if isinstance(each, LoadedCrd)), NEWEST
        )
        return [
            LoadedCrd(absent, csv, Position(()), kubernetes, not self._kubernetes, has_lines=False)
        ]

    def is_excluded(self, file: str) -> bool:
        path = file.rpartition(":")[2] if file.startswith("git:") else file
        return any(fnmatchcase(f"/{path}/", f"*/{pattern}/*") for pattern in self._exclude)

    def _entries(
        self, file: ManifestFile, image: ReleaseImage | None, **more: Any
    ) -> Iterator[LoadedCrd | Problem]:
        if file.problem:
            yield Problem.in_file(file, file.problem)
            return
        if file.data not in self._parsed:
            self._parsed[file.data] = find_crds(file.data, self._repeats)
        found = self._parsed[file.data]
        yield from self._loaded_from(found, file, image, has_lines=not file.is_rendered, **more)

    def _loaded_from(
        self,
        entries: Sequence[Found | Unread],
        file: ManifestFile,
        image: ReleaseImage | None,
        **more: Any,
    ) -> Iterator[LoadedCrd | Problem]:
        """`more` are further fields of each `LoadedCrd`."""
        stated = self._kubernetes or (image.kubernetes if image else None)
        for found in entries:
            if isinstance(found, Unread):
                yield Problem.in_file(file, found.cause, found.line, found.crd_name)
            elif not found.crd.deleted:
                kubernetes = stated or newest_serving(found.crd.api_version)
                yield LoadedCrd(found.crd, file, found.place, kubernetes, stated is None, **more)


def sharing_gates(targets: Sequence[Loaded]) -> list[Loaded]:
    """Plain files without FeatureGate manifests get those of the targets named beside them."""
    payload = Payload(tuple(gate_list for target in targets for gate_list in target.gates))

    def under_gates(target: Loaded) -> Loaded:
        if target.image or target.gates or not payload.states_gates:
            return target
        entries, notes = _placed(target.entries, payload)
        notes = target.notes + notes
        return Loaded(entries, notes, is_one_file=target.is_one_file, owned=target.owned)

    return list(map(under_gates, targets))


def _payload_of(files: Sequence[ManifestFile], image: ReleaseImage | None) -> Payload:
    try:
        return Payload.of(files, image)
    except BadInput:
        if image:
            raise
        return Payload()  # Outside an image, each file that does not parse is reported by itself.


def _placed(
    entries: Sequence[LoadedCrd | Problem], payload: Payload
) -> tuple[list[LoadedCrd | Problem], list[str]]:
    """Each CRD in the variants that get it, and a note on each that none gets."""
    placed: list[LoadedCrd | Problem] = []
    notes = []
    for entry in entries:
        if isinstance(entry, Problem):
            placed.append(entry)
        elif cause := _left_out_of_bundle(entry) or payload.refusal(entry.crd):
            notes.append(describe(entry.file, 0, f"{entry.crd.name} is applied nowhere: {cause}"))
        else:
            placed += [entry._replace(crd=crd, payload=payload) for crd in payload.place(entry.crd)]
    return placed, notes


def _left_out_of_bundle(entry: LoadedCrd) -> str | None:
    if entry.source.is_of_a_bundle and not is_read_by_opm(entry.source.data, entry.place.steps):
        return "it is not the first document of its file, and opm reads no other"
    return None


def _shipped_with(openshift: str) -> KubernetesVersion | None:
    """OpenShift 4 has taken each Kubernetes release in turn, except 1.15."""
    if not (match := re.match(r"4\.([1-9][0-9]?)\.", openshift)):
        return None
    minor = int(match[1])
    return KubernetesVersion(1, minor + (13 if minor > 2 else 12))


def screen(
    entries: _Entries, files: Sequence[ManifestFile], *, named_by_user: bool
) -> tuple[_Entries, list[str]]:
    """The entries to keep, and notes on the others."""
    notes: list[str] = []
    if catalogs := _catalogs(files, entries):
        advice = "a catalog is read only when its own folder, file or image is the target"
        notes.append(f"skipped the catalog in {_files(catalogs)}: {advice}")
    entries = _without_patches(entries, files, notes)
    entries = list(_with_templates_refused(entries, notes))
    return entries if named_by_user else _without_idle_templates(entries, files, notes), notes


def _catalogs(files: Sequence[ManifestFile], entries: _Entries) -> list[str]:
    read = {entry.file for entry in entries}
    return [
        file.path
        for file in files
        if file.path not in read
        and may_be_catalog(file.data)
        and re.search(_CATALOG_SCHEMA, file.data.replace(b"\0", b""))
    ]


def _without_patches(
    entries: _Entries, files: Sequence[ManifestFile], notes: list[str]
) -> _Entries:
    listed = patches.listed_patches(files)
    kept: _Entries = []
    skipped = []
    for entry in entries:
        if (
            isinstance(entry, LoadedCrd)
            and not entry.kustomizations
            and patches.is_patch(entry.crd, entry.file, listed)
        ):
            skipped.append(entry.file)
        else:
            kept.append(entry)
    if skipped:
        what = f"{count(len(skipped), 'partial CRD')} in {_files(skipped)}"
        notes.append(
            f"skipped {what}: kustomize patches are not checked unless a kustomization applies them"
        )
    return kept


def _with_templates_refused(entries: _Entries, notes: list[str]) -> Iterator[LoadedCrd | Problem]:
    """A template can happen to parse. Where its actions are only text, it can still be judged."""
    has_braces = cache(lambda data: re.search(rb"\{\{", as_utf8(data)))  # Quicker than `in`.

    def action_in(entry: LoadedCrd) -> reader.Action | None:
        may_have_one = not entry.source.is_rendered and has_braces(entry.source.data)
        return reader.action_in(entry.crd.document) if may_have_one else None

    for entry in entries:
        if isinstance(entry, Problem) or not (action := action_in(entry)):
            yield entry
        elif action.harmless:
            cause = "this looks like an unrendered Helm template; it was read as it is"
            notes.append(describe(entry.file, entry.line_at(action.steps), cause))
            yield entry
        else:
            line = entry.line_at(action.steps)
            yield Problem.in_file(entry.source, reader.UNRENDERED, line, entry.crd.name)


def _without_idle_templates(
    entries: _Entries, files: Sequence[ManifestFile], notes: list[str]
) -> _Entries:
    """Leaves out templates of other kinds, and a chart's copies of CRDs that were read."""
    unrendered = {
        entry.file
        for entry in entries
        if isinstance(entry, Problem) and entry.message.endswith(reader.UNRENDERED)
    }
    if not unrendered:
        return entries
    read = {entry.crd.name for entry in entries if isinstance(entry, LoadedCrd)}
    charts = tuple(
        file.path.removesuffix("Chart.yaml") + "templates/"
        for file in files
        if re.search(r"(?:^|[/:])Chart\.yaml$", file.path)
    )
    idle = {
        file.path
        for file in files
        if file.path in unrendered
        and _defines_only(file.data, read if file.path.startswith(charts) else set())
    }
    if idle:
        what = count(len(idle), "unrendered Helm template")
        notes.append(f"skipped {what} in {_files(idle)}: none adds a CRD to those that were read")
    return [entry for entry in entries if isinstance(entry, LoadedCrd) or entry.file not in idle]


def _defines_only(template: bytes, crd_names: set[str]) -> bool:
    named = re.findall(
        r"""(?m)^ +name: ["']?([\w.-]+)["']?\s*$""", template.decode(errors="ignore")
    )
    return len(list(crd_mentions(template))) <= len(crd_names.intersection(named))


def _files(files: Iterable[str]) -> str:
    paths = sorted(set(files))
    folder = shared_folder(paths)
    return folder if folder and len(paths) > 1 else listing(paths)
