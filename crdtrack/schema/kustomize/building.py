"""From a target's kustomizations to the CRDs that they make."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.documents import value_at
from crdtrack.schema.kustomize.files import (
    Object,
    documents_of,
    find,
    folder_of,
    is_inline,
    is_remote,
    mapping_in,
    mappings_in,
    reached_from,
    text_in,
    texts_in,
)
from crdtrack.schema.kustomize.resources import CRD, Resource, require_within_limits
from crdtrack.schema.kustomize.transformers import Build
from crdtrack.schema.patches import is_kustomization
from crdtrack.schema.reader import (
    Found,
    PlacedObject,
    Unread,
    crds_among,
    may_hold_crd,
    placed_objects,
)

MAX_STEPS = 20_000
"""Files and objects in one build. Overlays that share bases can multiply them."""
MAX_NESTING = 50

_FIELDS = frozenset(
    [
        "apiVersion",
        "kind",
        "metadata",
        "openapi",
        "namePrefix",
        "nameSuffix",
        "namespace",
        "commonLabels",
        "labels",
        "commonAnnotations",
        "patchesStrategicMerge",
        "patchesJson6902",
        "patches",
        "images",
        "imageTags",
        "replacements",
        "replicas",
        "vars",
        "sortOptions",
        "resources",
        "components",
        "crds",
        "bases",
        "configMapGenerator",
        "secretGenerator",
        "helmGlobals",
        "helmCharts",
        "helmChartInflationGenerator",
        "generatorOptions",
        "configurations",
        "generators",
        "transformers",
        "validators",
        "buildMetadata",
    ]
)
_BEYOND_US = ("helmCharts", "helmChartInflationGenerator", "generators", "openapi")
_SPARING_CRDS = ("ImageTagTransformer", "ReplicaCountTransformer", "HashTransformer")
_OWN_LABELS: Object = {"path": "metadata/labels", "create": True}
_LOCAL = "config.kubernetes.io/local-config"


class Made(NamedTuple):
    entry: Found | Unread
    file: ManifestFile
    """The one that the CRD was first written in."""
    kustomizations: tuple[str, ...]


class Failure(NamedTuple):
    file: ManifestFile
    cause: str
    may_hide_crds: bool


class Kustomized(NamedTuple):
    made: list[Made]
    failures: list[Failure]
    used: set[str]
    """The paths of the files that must not also be judged as they are written."""
    folders: list[str]
    """Of the kustomizations."""


class Kustomizer:
    """Files with equal bytes are parsed once, also across targets."""

    def __init__(self) -> None:
        self._parsed: dict[bytes, list[Any]] = {}

    def build_all(self, own: Sequence[ManifestFile], others: Iterable[ManifestFile]) -> Kustomized:
        """Builds each kustomization in `own` that no other includes. Any file can be named."""
        files = {file.path: file for file in (*others, *own)}
        candidates = [file for file in own if self._stands_alone(file)]
        reach = {file.path: reached_from([file], files.get) for file in candidates}
        used = {path: file for each in reach.values() for path, file in each.items()}
        made: list[Made] = []
        failures = []
        top = folder_of(own[0].path) if own else ""
        while not all(file.path.startswith(top) for file in own):
            top = folder_of(top[:-1])
        for root in candidates:
            reached = reach[root.path]
            # Those that include each other are all tried, so that the ring is reported.
            if any(root.path in each and path not in reached for path, each in reach.items()):
                continue
            try:
                made += _Builder(files, self).crds_of(root)
            except (BadInput, RecursionError) as error:
                folder = folder_of(root.path)
                near = [*reached.values(), *(f for f in own if f.path.startswith(folder))]
                matters = folder == top or CRD.encode() in root.data or any(map(_may_matter, near))
                failures.append(Failure(root, str(error), matters))
                # As they are written, the CRDs beside it could fail for want of their patches.
                used |= {file.path: file for file in near}
        with_crds = {path for path, file in used.items() if may_hold_crd(file.data)}
        reported = {each.file.path for each in failures if each.may_hide_crds}
        return Kustomized(
            _distinct(made), failures, with_crds | reported, list(map(folder_of, reach))
        )

    def documents(self, file: ManifestFile) -> list[Any]:
        if file.problem or file.data not in self._parsed:
            self._parsed[file.data] = documents_of(file)
        return self._parsed[file.data]

    def _stands_alone(self, file: ManifestFile) -> bool:
        """Not a component, nor Flux's object of the same name."""
        if not is_kustomization(file.path):
            return False
        try:
            settings = next(filter(None, self.documents(file)), None)
        except BadInput:
            return True  # Building it will say what is wrong.
        api = str(value_at(settings, "apiVersion") or "kustomize.config.k8s.io")
        return api.startswith("kustomize.config.") and value_at(settings, "kind") != "Component"


def _distinct(made: Iterable[Made]) -> list[Made]:
    """Overlays mostly leave a CRD alike, and it is then judged once."""
    by_file: dict[str, list[Made]] = {}
    for new in made:
        known = by_file.setdefault(new.file.path, [])
        for index, old in enumerate(known):
            if old.entry == new.entry and repr(old.entry) == repr(new.entry):  # True is not 1.
                known[index] = old._replace(kustomizations=old.kustomizations + new.kustomizations)
                break
        else:
            known.append(new)
    return [each for known in by_file.values() for each in known]


def _may_matter(file: ManifestFile) -> bool:
    return bool(file.problem) or may_hold_crd(file.data)


class _Located(BadInput):
    """Its message already names the file at fault."""


@contextmanager
def _inside(path: str) -> Iterator[None]:
    try:
        yield
    except _Located:
        raise
    except BadInput as error:
        raise _Located(error if str(error).startswith(path) else f"{path}: {error}") from error


class _Builder:
    """One run of `kustomize build`."""

    def __init__(self, files: dict[str, ManifestFile], kustomizer: Kustomizer) -> None:
        self._files = files
        self._documents = kustomizer.documents
        self._open: list[str] = []
        self._steps = 0

    def crds_of(self, root: ManifestFile) -> list[Made]:
        build = Build()
        self._apply(root, build, "Kustomization")
        build.finish()
        for each in build.resources:
            require_within_limits(each.document)
        return [
            Made(entry, each.file, (root.path,))
            for each in build.resources
            if value_at(each.document, "metadata", "annotations", _LOCAL) in (None, "false")
            for entry in crds_among([PlacedObject(each.document, each.steps)], each.file.data)
        ]

    def _apply(self, file: ManifestFile, build: Build, kind: str) -> None:
        """A component changes its parent's build, and a kustomization starts with an empty one."""
        if file.path in self._open or len(self._open) >= MAX_NESTING:
            raise BadInput(f"{file.path} includes itself, or is nested too deeply")
        self._open.append(file.path)
        with _inside(file.path):
            settings = self._settings(file, kind)
            for name in (*texts_in(settings, "resources"), *texts_in(settings, "bases")):
                self._add(name, build)
            for name in texts_in(settings, "configurations"):
                build.configurations += self._objects(name)
            _generate(settings, file, build)
            for name in texts_in(settings, "components"):
                self._apply(self._find(name), build, "Component")
            self._transform(settings, build)
            for variable in mappings_in(settings, "vars"):
                build.declare(variable)
            counts = Counter(each.identity.effective for each in build.resources)
            if twice := next((each for each in counts if counts[each] > 1), None):
                raise BadInput(f"it includes {twice} twice")
        self._open.pop()

    def _settings(self, file: ManifestFile, kind: str) -> Object:
        settings = next(filter(None, self._documents(file)), None)
        if not isinstance(settings, dict):
            raise BadInput("it is empty, or is no mapping")
        known = {name.lower(): name for name in _FIELDS}  # Go's decoder ignores letter case.
        if unknown := [key for key in settings if key.lower() not in known]:
            raise BadInput(f"there is no field {unknown[0]!r}")
        settings = {known[key.lower()]: value for key, value in settings.items()}
        if (stated := text_in(settings, "kind") or "Kustomization") != kind:
            raise BadInput(f"it is a {stated}, and is included as a {kind}")
        if beyond := [key for key in _BEYOND_US if settings.get(key)]:
            raise BadInput(f"only kustomize can follow its {beyond[0]}")
        return settings

    def _add(self, name: str, build: Build) -> None:
        file = self._find(name)
        if is_kustomization(file.path):
            base = Build()
            self._apply(file, base, "Kustomization")
            build.resources += base.resources
            build.configurations += base.configurations
            build.variables |= base.variables
            return
        with _inside(file.path):
            for document, steps in placed_objects(self._documents(file)):
                if document:
                    self._count_a_step()
                    build.resources.append(Resource(document, file, steps))

    def _transform(self, settings: Object, build: Build) -> None:
        """In kustomize's order."""
        for name in texts_in(settings, "patchesStrategicMerge"):
            self._patch({"patch" if is_inline(name) else "path": name}, build)
        for patch in mappings_in(settings, "patches"):
            self._patch(patch, build)
        if namespace := text_in(settings, "namespace"):
            build.set_namespace(namespace, build.fields("namespace"))
        build.rename(
            text_in(settings, "namePrefix"),
            text_in(settings, "nameSuffix"),
            build.fields("namePrefix"),
        )
        for labels in mappings_in(settings, "labels"):
            usual = (
                build.fields("commonLabels") if labels.get("includeSelectors") else [_OWN_LABELS]
            )
            build.add_pairs(mapping_in(labels, "pairs"), [*mappings_in(labels, "fields"), *usual])
        for key in ("commonLabels", "commonAnnotations"):
            build.add_pairs(mapping_in(settings, key), build.fields(key))
        for patch in mappings_in(settings, "patchesJson6902"):
            self._patch(patch, build)
        self._replace(settings, build)
        for name in texts_in(settings, "transformers"):
            for transformer in self._transformers(name):
                self._run(transformer, build)

    def _transformers(self, name: str) -> list[Object]:
        if is_inline(name):
            return self._objects(name)
        configs = Build()
        self._add(name, configs)
        return [each.document for each in configs.resources]

    def _run(self, transformer: Object, build: Build) -> None:
        kind, fields = text_in(transformer, "kind"), mappings_in(transformer, "fieldSpecs")
        match kind if transformer.get("apiVersion") == "builtin" else None:
            case "PatchTransformer":
                self._patch(transformer, build)
            case "PatchJson6902Transformer":
                self._patch(transformer | {"patch": transformer.get("jsonOp")}, build)
            case "LabelTransformer":
                build.add_pairs(mapping_in(transformer, "labels"), fields)
            case "AnnotationsTransformer":
                build.add_pairs(mapping_in(transformer, "annotations"), fields)
            case "NamespaceTransformer" if not transformer.get("unsetOnly"):
                build.set_namespace(text_in(transformer["metadata"], "namespace"), fields)
            case "PrefixSuffixTransformer" | "PrefixTransformer" | "SuffixTransformer":
                build.rename(text_in(transformer, "prefix"), text_in(transformer, "suffix"), fields)
            case "ReplacementTransformer":
                self._replace(transformer, build)
            case other if other not in _SPARING_CRDS:
                raise BadInput(f"only kustomize can run its transformer {kind}")

    def _patch(self, entry: Object, build: Build) -> None:
        path, text = text_in(entry, "path"), text_in(entry, "patch")
        if bool(path) == bool(text):
            raise BadInput("a patch needs either `path` or `patch`")
        file = self._find(path) if path else self._inline(text)
        target = None if entry.get("target") is None else mapping_in(entry, "target")
        with _inside(file.path):
            build.patch(self._documents(file), target, mapping_in(entry, "options"))

    def _replace(self, settings: Object, build: Build) -> None:
        for entry in mappings_in(settings, "replacements"):
            for replacement in self._objects(path) if (path := text_in(entry, "path")) else [entry]:
                build.replace(replacement)

    def _objects(self, name: str) -> list[Object]:
        """The mappings in a file of settings, or in the lists that it holds."""
        documents = self._documents(self._inline(name) if is_inline(name) else self._find(name))
        entries = [e for each in documents for e in (each if isinstance(each, list) else [each])]
        return mappings_in({name: entries}, name)

    def _inline(self, text: str) -> ManifestFile:
        return ManifestFile(f"a patch in {self._open[-1]}", text.encode())

    def _find(self, name: str) -> ManifestFile:
        self._count_a_step()
        folder = folder_of(self._open[-1])
        found = find(folder, name, self._files.get)
        if is_remote(name):
            raise BadInput(f"{name} is remote, and nothing is fetched")
        if len(found) != 1:
            raise BadInput(f"{name} is neither a file nor a folder with one kustomization")
        inner = found[0].path.removeprefix(folder)
        is_below = found[0].path.startswith(folder) and not inner.startswith("../")
        if not (is_below or is_kustomization(found[0].path)):
            raise BadInput(f"kustomize reads no file outside the folder, such as {name}")
        return found[0]

    def _count_a_step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise BadInput(f"it takes more than the limit of {MAX_STEPS:,} files and objects")


def _generate(settings: Object, file: ManifestFile, build: Build) -> None:
    """Only the names and literals of ConfigMaps and Secrets, so that they can be referred to."""
    for key, kind in (("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")):
        for entry in mappings_in(settings, key):
            name = text_in(entry, "name")
            if text_in(entry, "behavior") in ("merge", "replace"):
                for each in build.resources:
                    each.is_exact &= (kind, name) not in (old[2:4] for old in each.identities)
                continue
            literals = [text.partition("=") for text in texts_in(entry, "literals")]
            document = {
                "apiVersion": "v1",
                "kind": kind,
                "metadata": {"name": name, "namespace": text_in(entry, "namespace")},
                "data": {field: value.strip("\"'") for field, _, value in literals},
            }
            is_exact = kind == "ConfigMap" and entry.keys().isdisjoint(("env", "envs", "files"))
            build.resources.append(Resource(document, file, (), is_exact=is_exact))
