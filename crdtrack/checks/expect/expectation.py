"""One expectation, and the check that it becomes."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from typing import Any

from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.expect import judging
from crdtrack.checks.expect.claims import Claim, ExampleClaim
from crdtrack.checks.expect.syntax import read_claims, text_of
from crdtrack.model.errors import BadInput
from crdtrack.model.results import Judgement
from crdtrack.model.text import one_line
from crdtrack.schema.documents import Unparsable, parse_documents
from crdtrack.schema.names import is_host_label, is_subdomain
from crdtrack.schema.objects.values import shown

MAX_BYTES = 2**20
_NOT_JSON = "an expectation must be plain JSON, and not nested too deeply"
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9._-]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Expectation:
    name: str
    crd: str
    version: str
    """Empty for every served version."""
    claims: tuple[Claim, ...]
    document: dict[str, Any]

    @classmethod
    def from_document(cls, document: Any) -> "Expectation":
        """Raises BadInput for anything but a well-formed expectation."""
        document = as_json(document)
        name = document.get("name")
        try:
            claims = read_claims(document)
            text_of(document, "note")
            return cls(
                _name(document), _crd(document), _version(document, claims), claims, document
            )
        except BadInput as error:
            named = isinstance(name, str) and _NAME.fullmatch(name)
            raise BadInput(f"expectation {name}: {error}" if named else str(error)) from error

    @property
    def checks(self) -> tuple[Check, ...]:
        return (self.check,)

    @cached_property
    def check(self) -> Check:
        asserted = {key: self.document[key] for key in self.document.keys() - {"name", "note"}}
        summary = self.document.get("note", f"What {self.name} claims of {self.crd}.")
        judge = partial(judging.judge, self.claims, self.version)
        return as_check(self.name, self.crd, summary, asserted, judge)


def as_check(
    name: str, crd: str, summary: str, asserted: object, judge: Callable[[CheckInput], Judgement]
) -> Check:
    """Results compare only while what is `asserted` stays the same."""
    return Check(
        name=f"expect:{name}",
        version=judging.VERSION,
        summary=one_line(summary),
        behaviour=judging.behaviour,
        judge=judge,
        only_crd=crd,
        settings=sha256(json.dumps(asserted, sort_keys=True).encode()).hexdigest()[:32],
    )


def json_text(document: Any) -> str:
    if not isinstance(document, dict):
        raise BadInput("an expectation must be a mapping with `name`, `crd` and a claim")
    try:
        text = json.dumps(document, allow_nan=False)
    except (ValueError, TypeError, RecursionError) as error:
        raise BadInput(_NOT_JSON) from error
    if len(text) > MAX_BYTES:
        raise BadInput(f"an expectation is larger than {MAX_BYTES >> 20} MiB")
    return text


def as_json(document: Any) -> dict[str, Any]:
    """A copy that a file could have held."""
    try:
        copy: dict[str, Any] = parse_documents(json_text(document))[0].value
    except Unparsable as error:
        raise BadInput(_NOT_JSON) from error
    if type(copy.get("name")) is int:  # A bug's number.
        copy["name"] = str(copy["name"])
    return copy


def _name(document: dict[str, Any]) -> str:
    name = text_of(document, "name")
    if not name:
        raise BadInput("`name` is missing; add one such as `name: keeps-nullable`")
    if not _NAME.fullmatch(name):
        form = "at most 63 lower-case letters and digits, with `-`, `_` or `.` between them"
        raise BadInput(f"the name {shown(name)} must be {form}")
    return name


def _crd(document: dict[str, Any]) -> str:
    crd = text_of(document, "crd")
    if not ("." in crd and is_subdomain(crd)):
        stated = f", not {shown(crd)}" if crd else ""
        raise BadInput(f"`crd` must be the CRD's full name, such as widgets.example.com{stated}")
    return crd


def _version(document: dict[str, Any], claims: tuple[Claim, ...]) -> str:
    stated, group = text_of(document, "version"), document["crd"].partition(".")[2]
    version = stated.removeprefix(f"{group}/")
    if stated and not is_host_label(version):
        raise BadInput(f"`version` must be a version of the CRD, such as v1, not {shown(stated)}")
    examples = [claim for claim in claims if isinstance(claim, ExampleClaim)]
    for own in (
        obj.get("apiVersion") for each in examples for obj in (each.example, each.old or {})
    ):
        if own is None:
            continue
        own_group, _, own_version = own.partition("/")
        if own_group != group or not own_version or version not in ("", own_version):
            wanted = f"{group}/{version or 'VERSION'}"
            raise BadInput(f"the example's apiVersion is {shown(own)}; write {wanted}, or omit it")
    return version
