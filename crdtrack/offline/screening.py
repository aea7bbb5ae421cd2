"""Setting aside what a source tree holds that only looks like a CRD: patches and templates."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from crdtrack.model.manifests import ManifestFile
from crdtrack.model.text import count
from crdtrack.offline.loaded import LoadedCrd, Problem
from crdtrack.offline.wording import listing
from crdtrack.schema import patches, templates
from crdtrack.schema.reader import crd_mentions, describe
from crdtrack.sources.olm.names import may_be_catalog

_Entries = list[LoadedCrd | Problem]
_CATALOG_SCHEMA = rb"""schema["']?\s*:\s*["']?olm\."""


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
    for entry in entries:
        if isinstance(entry, Problem) or not (action := _action_in(entry)):
            yield entry
        elif action.harmless:
            cause = "this looks like an unrendered Helm template; it was read as it is"
            notes.append(describe(entry.file, entry.line_at(action.steps), cause))
            yield entry
        else:
            line = entry.line_at(action.steps)
            yield Problem.in_file(entry.source, templates.UNRENDERED, line, entry.crd.name)


def _action_in(entry: LoadedCrd) -> templates.Action | None:
    has_braces = b"{{" in entry.source.data or b"{\0{" in entry.source.data
    return templates.action_in(entry.crd.document) if has_braces else None


def _without_idle_templates(
    entries: _Entries, files: Sequence[ManifestFile], notes: list[str]
) -> _Entries:
    """Leaves out templates of other kinds, and a chart's copies of CRDs that were read."""
    unrendered = {
        entry.file
        for entry in entries
        if isinstance(entry, Problem) and entry.message.endswith(templates.UNRENDERED)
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
    folder = posixpath.dirname(posixpath.commonprefix(paths))
    return folder if folder and len(paths) > 1 else listing(paths)
