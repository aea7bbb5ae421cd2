"""Reading test suites in the format of openshift/api, and naming their tests."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Any

from crdtrack.checks.base import Check
from crdtrack.checks.expect.claims import text_of
from crdtrack.checks.expect.expectation import (
    as_check,
    as_json,
)
from crdtrack.checks.expect.runner import ON_CREATE, ON_UPDATE, ApiTest, judge_tests
from crdtrack.model.errors import BadInput
from crdtrack.schema.names import is_subdomain
from crdtrack.schema.objects.values import shown

REPEATED_KEY = "repeatedKey"
"""Added to the document of a suite whose file repeats a key."""
_TEXT_KEYS = ("initial", "updated", "expected", "expectedError", "expectedStatusError")
_ID = re.compile(r"[a-z0-9](?:[a-z0-9.-]{0,398}[a-z0-9])?")
_SLUG_LENGTH = 120


def is_suite(document: Any) -> bool:
    return isinstance(document, dict) and ("crdName" in document or "tests" in document)


@dataclass(frozen=True)
class Suite:
    name: str
    crd: str
    gates: tuple[str, ...]
    tests: dict[str, ApiTest]
    """By the names that follow the suite's name and a colon."""
    document: dict[str, Any]
    """As it was written, with the suite's name under `id`."""

    @classmethod
    def from_document(cls, document: Any, path: str = "") -> "Suite":
        """`path` helps to name it."""
        document = as_json(document)
        crd = text_of(document, "crdName")
        if not ("." in crd and is_subdomain(crd)):
            raise BadInput("`crdName` must be the CRD's full name, such as widgets.example.com")
        tests = _tests(document)
        name = _stated_id(document) or _made_up_name(document, tests, path)
        return cls(name, crd, _gates(document), tests, {"id": name} | document)

    def renamed(self, name: str) -> "Suite":
        return Suite(name, self.crd, self.gates, self.tests, self.document | {"id": name})

    def document_of(self, test: str) -> dict[str, Any]:
        """The suite with one test only, which keeps its name."""
        only = self.tests[test]
        return self.document | {"tests": {only.kind: [{"id": test} | only.entry]}}

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.check, *self.test_checks

    @property
    def reported_checks(self) -> tuple[Check, ...]:
        """Its tests, and the whole suite too if they do not tell all about it."""
        return self.checks if self._slip else self.test_checks

    @cached_property
    def _slip(self) -> str:
        """What OpenShift's runner passes over in silence. Some of its own suites have these."""
        if key := self.document.get(REPEATED_KEY):
            return f"The suite gives {shown(key)} twice, and only the last is run; merge the two."
        if key := next((key for key in _TEXT_KEYS if key in self.document), None):
            return f"The suite's own {shown(key)} is not run; indent its test into `tests`."
        outside = {key: value for key, value in self.document.items() if key != "tests"}
        for holder in (outside, *(test.entry for test in self.tests.values())):
            for key, value in holder.items():
                if key != "initialCRDPatches" and _holds_a_test(value):
                    return f"The tests under {shown(key)} are not run; move them into `tests`."
        return ""

    @cached_property
    def check(self) -> Check:
        title = f"Every test of the suite {self.document.get('name') or self.name}."
        asserted = [check.settings for check in self.test_checks]
        judge = partial(judge_tests, tuple(self.tests.values()), self.gates, self._slip, True)
        return as_check(self.name, self.crd, title, asserted, judge)

    @cached_property
    def test_checks(self) -> tuple[Check, ...]:
        return tuple(
            as_check(
                f"{self.name}:{name}",
                self.crd,
                test.title,
                [self.crd, self.gates, self._slip, test.asserted],
                partial(judge_tests, (test,), self.gates, self._slip, False),
            )
            for name, test in self.tests.items()
        )


def _holds_a_test(value: Any) -> bool:
    if isinstance(value, dict):
        return not value.keys().isdisjoint(_TEXT_KEYS) or any(map(_holds_a_test, value.values()))
    return isinstance(value, list) and any(map(_holds_a_test, value))


def _gates(document: dict[str, Any]) -> tuple[str, ...]:
    """Older suites name one gate, under `featureGate`."""
    gates = document.get("featureGates") or list(filter(None, [document.get("featureGate")]))
    if not (isinstance(gates, list) and all(isinstance(gate, str) for gate in gates)):
        raise BadInput(f"`featureGates` must be a list of names, but is {shown(gates)}")
    return tuple(filter(None, gates))


def _tests(document: dict[str, Any]) -> dict[str, ApiTest]:
    version = text_of(document, "version") if document.get("version") else ""
    tests: dict[str, ApiTest] = {}
    repeats: dict[str, int] = {}
    for kind, entry in _entries(document.get("tests") or {}):
        test = ApiTest(kind, entry, version)
        name = first = _stated_id(entry) or _slug(test.title) or "test"
        while name in tests:
            repeats[first] = repeats.get(first, 1) + 1
            name = f"{first}-{repeats[first]}"
        tests[name] = test
    return tests


def _entries(tests: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if not (isinstance(tests, dict) and tests.keys() <= {ON_CREATE, ON_UPDATE}):
        raise BadInput(
            f"`tests` must hold lists under `{ON_CREATE}` and `{ON_UPDATE}`, and no more"
        )
    for kind in (ON_CREATE, ON_UPDATE):
        entries = tests.get(kind) or []
        if not (isinstance(entries, list) and all(isinstance(each, dict) for each in entries)):
            raise BadInput(f"`tests.{kind}` must be a list of tests, each starting with `- name:`")
        for number, entry in enumerate(entries, 1):
            for key in _TEXT_KEYS:
                if not isinstance(entry.get(key), str | None):
                    raise BadInput(f"{kind} test {number}: `{key}` must be text; write `{key}: |`")
            yield kind, entry


def _stated_id(entry: dict[str, Any]) -> str:
    name = text_of(entry, "id")
    if name and not _ID.fullmatch(name):
        form = "lower-case letters and digits, with `-` or `.` between them"
        raise BadInput(f"the id {shown(name)} must be {form}")
    return name


def _made_up_name(document: dict[str, Any], tests: dict[str, ApiTest], path: str) -> str:
    """Titles repeat, but OpenShift keeps a CRD's suites for one version in one folder."""
    initials = (test.entry.get("initial") or "" for test in tests.values())
    group = re.escape(document["crdName"].partition(".")[2])
    api_version = re.compile(rf"""apiVersion["']?: *["']?{group}/(\w+)""")
    stated = (found[1] for text in initials if (found := api_version.search(text)))
    version = document.get("version") or next(stated, "")
    file = PurePosixPath(path.replace(":", "/"))
    own = file.stem if file.suffix else str(document.get("name") or "")
    return ".".join(filter(None, (document["crdName"], _slug(version[:20]), _slug(own))))


def _slug(text: str) -> str:
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return "-".join(re.findall("[a-z0-9]+", unaccented.lower()))[:_SLUG_LENGTH].rstrip("-")
