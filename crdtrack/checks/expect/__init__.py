"""`expect:NAME`: one bug's exact claim about a CRD, or a test suite of OpenShift's."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from crdtrack.checks.expect.expectation import MAX_BYTES, Expectation, json_text
from crdtrack.checks.expect.suites import REPEATED_KEY, Suite, is_suite
from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.text import as_utf8
from crdtrack.schema.lines import repeated_key
from crdtrack.schema.objects.values import shown
from crdtrack.schema.reader import describe, read_documents

__all__ = [
    "Expectation",
    "Expected",
    "Suite",
    "collect_expectations",
    "expectation_of",
    "read_expectations",
]
Expected = Expectation | Suite
_MAX_FILE_BYTES = 4 * MAX_BYTES
_KEY_OF_A_SUITE = re.compile(rb"""on(?:Create|Update)["']?\s*:""")
_KEY_OF_OURS = re.compile(rb"""crd(?:Name)?["']?\s*:""")


def expectation_of(document: Any, path: str = "") -> Expected:
    """Raises BadInput for anything but a well-formed expectation or suite."""
    return _read(json_text(document), path)


@lru_cache(maxsize=512)
def _read(text: str, path: str) -> Expected:
    """The service asks for all that are stored, for most pages and jobs."""
    document = json.loads(text)
    if is_suite(document) and "crd" not in document:
        return Suite.from_document(document, path)
    return Expectation.from_document(document)


def collect_expectations(targets: Iterable[Sequence[ManifestFile]]) -> list[Expected]:
    """`targets` holds the files of each file or folder that was named."""
    read = [each for files in targets for each in _in_target(files)]
    # Of two suites of one name, that in OpenShift's own place for it keeps the name.
    read.sort(key=lambda each: isinstance(each[1], Suite) and f"{each[1].crd}/" not in each[0])
    found: dict[str, Expected] = {}
    for path, new in read:
        name, number = new.name, 1
        while (old := found.get(name)) and _asserted(old) != _asserted(new):
            if not isinstance(new, Suite):
                raise BadInput(f"{path}: another expectation is named {name} too")
            number += 1
            name = f"{new.name}-{number}"
        found.setdefault(name, new.renamed(name) if isinstance(new, Suite) else new)
    return list(found.values())


def _asserted(expected: Expected) -> tuple[str, str]:
    return expected.crd, expected.check.settings


def _in_target(files: Sequence[ManifestFile]) -> Iterator[tuple[str, Expected]]:
    """Suites lie among CRDs and other files, which are passed over."""
    is_mixed = len(files) > 1 and any(_KEY_OF_A_SUITE.search(file.data) for file in files)
    found: list[tuple[str, Expected]] = []
    for file in files:
        if not is_mixed or _may_hold_one(file.data):
            read = read_expectations(file.data, file.path, is_mixed=is_mixed)
            found += [(file.path, each) for each in read]
    tested = [each for each in found if not isinstance(each[1], Suite) or each[1].reported_checks]
    if not tested:
        others = f" or the {len(files) - 1} files beside it" if len(files) > 1 else ""
        raise BadInput(f"there is no expectation and no test in {files[0].path}{others}")
    yield from tested


def _may_hold_one(data: bytes) -> bool:
    text = as_utf8(data)
    return bool(_KEY_OF_OURS.search(text) or _KEY_OF_A_SUITE.search(text))


def read_expectations(data: bytes, name: str, *, is_mixed: bool = False) -> list[Expected]:
    """One for each YAML document, or item of a list. If `is_mixed`, manifests are passed over."""
    if len(data) > _MAX_FILE_BYTES:
        raise BadInput(f"{name}: the file is larger than {_MAX_FILE_BYTES >> 20} MiB")
    entries = list(_entries(data, name, is_mixed=is_mixed))
    if not (entries or is_mixed):
        raise BadInput(f"{name}: the file holds no expectation")
    # The last would win, and the claim under the first would silently go unchecked.
    # That is just what happens in OpenShift's own runner, and some of its suites rely on it.
    if entries and (repeated := repeated_key(data)):
        key, line = repeated
        if not all(is_suite(entry) for _, entry in entries):
            advice = "list claims under `all`, and put `---` between expectations"
            raise BadInput(describe(name, line, f"{shown(key)} is given twice; {advice}"))
        entries = [(place, entry | {REPEATED_KEY: key}) for place, entry in entries]

    found: list[Expected] = []
    names = set()
    for place, entry in entries:
        try:
            found.append(new := expectation_of(entry, name))
        except BadInput as error:
            raise BadInput(f"{name}, {place}: {error}") from error
        if new.name in names and not isinstance(new, Suite):
            raise BadInput(f"{name}, {place}: the name {new.name} is used twice")
        names.add(new.name)
    return found


def _entries(data: bytes, name: str, *, is_mixed: bool) -> Iterator[tuple[str, Any]]:
    for document in read_documents(data, name):
        value = document.value
        kind = value.get("kind") if isinstance(value, dict) and not is_suite(value) else None
        if isinstance(value, list):
            yield from ((f"item {number}", item) for number, item in enumerate(value, 1))
        elif kind == "CustomResourceDefinition" and not is_mixed:
            raise BadInput(describe(name, document.line, "this is a CRD, not an expectation"))
        elif value is not None and not (is_mixed and kind and "crd" not in value):
            yield f"line {document.line}", value
