"""Kustomization files, and the other files that they name."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.documents import Scalar, YamlBuilder, plain_scalar
from crdtrack.schema.patches import KUSTOMIZATION_NAMES, is_kustomization
from crdtrack.schema.reader import read_documents

Object = dict[str, Any]
Lookup = Callable[[str], ManifestFile | None]

_TEXT_IN_YAML_1_2 = frozenset({"y", "n", "yes", "no", "on", "off"})
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_LISTS_OF_PATHS = (
    *("resources", "bases", "components", "generators", "transformers", "configurations"),
    *("patches", "patchesStrategicMerge", "patchesJson6902", "replacements", "paths"),
)


class _KustomizeYaml(YamlBuilder):
    """kustomize writes in quotes the words that kubectl would have taken for booleans."""

    @staticmethod
    def plain(text: str) -> Scalar:
        if len(text) <= 3 and text.lower() in _TEXT_IN_YAML_1_2:
            return text
        if len(text) == 10 and _DATE.fullmatch(text):
            with suppress(ValueError):
                return f"{date.fromisoformat(text)}T00:00:00Z"
        return plain_scalar(text)


def documents_of(file: ManifestFile) -> list[Any]:
    if file.problem:
        raise BadInput(f"{file.path}: {file.problem}")
    return [each.value for each in read_documents(file.data, file.path, _KustomizeYaml)]


def folder_of(path: str) -> str:
    """With its last separator, which in `git:REPO@REF:kustomization.yaml` is the colon."""
    return path[: max(path.rfind("/"), path.rfind(":") if path.startswith("git:") else -1) + 1]


def joined(folder: str, name: str) -> str:
    revision = folder[: folder.rfind(":") + 1] if folder.startswith("git:") else ""
    return revision + posixpath.normpath(folder.removeprefix(revision) + name)


def is_inline(entry: str) -> bool:
    return "\n" in entry or entry.startswith("{")


def is_remote(name: str) -> bool:
    return bool(re.search(r"://|^git@|^github\.com[/:]|\?(ref|version)=", name))


def find(folder: str, name: str, lookup: Lookup) -> list[ManifestFile]:
    """The file that a kustomization in `folder` names, or the kustomizations in that folder."""
    if is_remote(name) or name.startswith("/") or "\0" in name:
        return []
    if file := lookup(joined(folder, name)):
        return [file]
    inside = (lookup(joined(folder, f"{name}/{each}")) for each in KUSTOMIZATION_NAMES)
    return list(filter(None, inside))


def reached_from(starts: Sequence[ManifestFile], lookup: Lookup) -> dict[str, ManifestFile]:
    """Every file that these kustomizations lead to, whether or not they can be built."""
    reached: dict[str, ManifestFile] = {}
    pending = [(file, folder_of(file.path)) for file in starts]
    while pending:
        naming, folder = pending.pop()
        for name in _named_in(naming):
            for file in find(folder, name, lookup):
                if file.path in reached:
                    continue
                reached[file.path] = file
                if is_kustomization(file.path):
                    pending.append((file, folder_of(file.path)))
                elif re.search(rb"apiVersion: *[\"']?builtin", file.data):  # A transformer.
                    pending.append((file, folder))
    return reached


def _named_in(file: ManifestFile) -> Iterator[str]:
    with suppress(BadInput):  # Building it will say what is wrong.
        for document in documents_of(file):
            if not isinstance(document, dict):
                continue
            lists = (document.get(key) for key in _LISTS_OF_PATHS)
            entries = (entry for each in lists if isinstance(each, list) for entry in each)
            for entry in (document, *entries):
                name = entry.get("path") if isinstance(entry, dict) else entry
                if isinstance(name, str) and not is_inline(name):
                    yield name
                elif isinstance(name, str):
                    yield from _named_in(ManifestFile(file.path, name.encode()))


def text_in(settings: Object, key: str) -> str:
    return _typed(settings.get(key), str, key, "text") or ""


def mapping_in(settings: Object, key: str) -> Object:
    return _typed(settings.get(key), dict, key, "a mapping") or {}


def texts_in(settings: Object, key: str) -> list[str]:
    return _listed(settings, key, str, "text")


def mappings_in(settings: Object, key: str) -> list[Object]:
    return _listed(settings, key, dict, "a mapping")


def _listed(settings: Object, key: str, kind: type, name: str) -> list[Any]:
    entries = _typed(settings.get(key), list, key, "a list") or []
    return [_typed(each, kind, f"an entry of {key}", name) for each in entries if each is not None]


def _typed(value: Any, kind: type, subject: str, name: str) -> Any:
    if value is not None and not isinstance(value, kind):
        raise BadInput(f"{subject} is not {name}")
    return value
