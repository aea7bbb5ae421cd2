"""One expectation, and how its claims are judged. Absence and doubt are never a pass."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from typing import Any
from weakref import WeakKeyDictionary

from crdtrack.checks.base import Check, CheckInput, remember_last
from crdtrack.checks.catalog import find_check
from crdtrack.checks.expect.claims import (
    Claim,
    DefinitionClaim,
    ExampleClaim,
    FieldClaim,
    Miss,
    Part,
    claims_a_presence,
    read_claims,
    text_of,
)
from crdtrack.checks.expect.examples import example_misses
from crdtrack.checks.expect.fields import field_misses
from crdtrack.checks.expect.patches import with_patches
from crdtrack.checks.server_view import CHANGES, judge_decoded, merged, schema_field
from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.model.text import one_line
from crdtrack.schema import decoding, eras
from crdtrack.schema.crd import Crd, Version, to_v1
from crdtrack.schema.documents import Unparsable, parse_documents
from crdtrack.schema.names import is_host_label, is_subdomain
from crdtrack.schema.objects import admit
from crdtrack.schema.objects.values import same, shown

MAX_BYTES = 2**20
_NOT_JSON = "an expectation must be plain JSON, and not nested too deeply"
_NAME = re.compile(r"[a-z0-9](?:[a-z0-9._-]{0,61}[a-z0-9])?")
_ADMISSION = find_check("admission")
_CHANGES = (*CHANGES, *admit.CHANGES)
_VARIANTS_REMEMBERED = 6
VERSION = 2 + _ADMISSION.version
_OF_NAMES = {Part.SHORT_NAMES: "shortNames", Part.CATEGORIES: "categories"}
_OF_VERSIONS = {Part.SERVED_VERSIONS: "served", Part.STORAGE_VERSION: "storage"}
OF_ONE_VERSION = {
    Part.PRINTER_COLUMNS: "additionalPrinterColumns",
    Part.SUBRESOURCES: "subresources",
    Part.SELECTABLE_FIELDS: "selectableFields",
}
_COLUMN_DEFAULTS = {"priority": 0, "format": "", "description": ""}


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
        judge = partial(judge_claims, self.claims, self.version)
        return as_check(self.name, self.crd, summary, asserted, judge)


def as_check(
    name: str, crd: str, summary: str, asserted: object, judge: Callable[[CheckInput], Judgement]
) -> Check:
    """Results compare only while what is `asserted` stays the same."""
    return Check(
        name=f"expect:{name}",
        version=VERSION,
        summary=one_line(summary),
        behaviour=behaviour,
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


def behaviour(kubernetes: KubernetesVersion) -> str:
    return f"{eras.era_of(kubernetes, _CHANGES)}/{_ADMISSION.behaviour(kubernetes)}"


class Server:
    """An API server that has been given one CRD."""

    def __init__(self, written: Crd, kubernetes: KubernetesVersion) -> None:
        self.written = written
        self.kubernetes = kubernetes
        self.misses: WeakKeyDictionary[Any, Miss | None] = WeakKeyDictionary()
        """The outcome of each test that was run here, for as long as the test exists."""
        self._patched: dict[str, Server] = {}

    @cached_property
    def refusal(self) -> Judgement | None:
        """The answer to any claim that holds of a CRD which no server would take."""
        if self.written.is_absent:
            return _ABSENT
        admission = _ADMISSION.judge(CheckInput(self.written, self.kubernetes))
        if not admission.errors:
            return None
        verb = "cannot" if admission.outcome is Outcome.FAIL else "may not"
        return unproven("crd-refused", f"The CRD {verb} be created. {admission.errors[0].message}")

    @cached_property
    def resources(self) -> dict[str, admit.Resource]:
        """By served version. Only for a CRD that is not refused."""
        era = eras.era_of(self.kubernetes, _CHANGES)
        crd = decoding.decode(self.written, eras.era_of(era, decoding.CHANGES))
        return {each.name: admit.Resource(crd, each, era) for each in crd.versions if each.served}

    def patched(self, patches: Any) -> "Server":
        """Raises PatchError. Tests tend to come in runs that share their patches."""
        key = json.dumps(patches)
        if key not in self._patched:
            written = Crd(with_patches(self.written.document, patches))
            self._patched = {key: Server(written, self.kubernetes)}
        return self._patched[key]


_recent: deque[Server] = deque(maxlen=_VARIANTS_REMEMBERED)


@remember_last(1)
def server_with(written: Crd, kubernetes: KubernetesVersion) -> Server:
    """The variants of a CRD often differ in annotations only, and then share their outcomes."""
    server = Server(written, kubernetes)
    for other in tuple(_recent):
        sides = (each.written.document for each in (server, other))
        essentials = [[side.get("apiVersion"), side.get("spec")] for side in sides]
        if other.kubernetes == kubernetes and same(*essentials):
            server.misses = other.misses
    _recent.append(server)
    return server


def judge_claims(claims: tuple[Claim, ...], version: str, given: CheckInput) -> Judgement:
    if given.crd.is_absent:
        return _ABSENT
    era = eras.era_of(given.kubernetes, _CHANGES)
    judgement = judge_decoded(given.crd, era, partial(_judge_claims, claims, version, era))
    if judgement.outcome is not Outcome.PASS:
        return judgement
    return server_with(given.crd, given.kubernetes).refusal or judgement


def judgement_of(misses: Sequence[Miss]) -> Judgement:
    # A failure is evidence, so a mere doubt beside it must not pass for part of it.
    fails = any(not miss.in_doubt for miss in misses)
    findings = tuple(
        Finding(
            rule, Severity.WARNING if fails and in_doubt else Severity.ERROR, message, path, field
        )
        for rule, message, path, field, in_doubt in misses
    )
    outcome = Outcome.FAIL if fails else Outcome.ERROR if misses else Outcome.PASS
    # An expectation is one claim: it cannot be half true at some path.
    return Judgement(outcome, findings, complete=not misses)


def unproven(rule: str, message: str) -> Judgement:
    return judgement_of([Miss(rule, message, in_doubt=True)])


_ABSENT = unproven("crd-absent", "The CRD is not there, so nothing can be said of it.")


def _judge_claims(
    claims: tuple[Claim, ...], named: str, era: KubernetesVersion, crd: Crd
) -> Judgement:
    found: list[tuple[Version | None, Miss]] = []
    for claim in claims:
        if isinstance(claim, DefinitionClaim) and claim.part not in OF_ONE_VERSION:
            found += [(None, miss) for miss in definition_misses(claim, crd)]
            continue
        name = named or (claim.version if isinstance(claim, ExampleClaim) else "")
        versions = [each for each in crd.versions if each.served and name in ("", each.name)]
        if not versions:
            found.append((None, _not_served(claim, name, crd)))
        found += [(each, miss) for each in versions for miss in _misses(claim, crd, each, era)]

    judgement = judgement_of([miss for _, miss in found])
    findings = merged(
        zip((version for version, _ in found), judgement.findings, strict=True),
        among=[each for each in crd.versions if each.served],
    )
    return replace(judgement, findings=findings)


def _misses(claim: Claim, crd: Crd, version: Version, era: KubernetesVersion) -> Iterator[Miss]:
    if isinstance(claim, DefinitionClaim):
        yield from definition_misses(claim, crd, version.name)
        return
    for miss in _schema_misses(claim, crd, version, era):
        yield miss._replace(field=schema_field(crd, version) + miss.field)


def _schema_misses(
    claim: FieldClaim | ExampleClaim, crd: Crd, version: Version, era: KubernetesVersion
) -> Iterator[Miss]:
    if not version.schema:
        # Without a schema any example is accepted, which is no sign of a fix.
        is_false = claim.exists if isinstance(claim, FieldClaim) else not claims_a_presence(claim)
        message = "There is no schema to hold the claim against; add an `openAPIV3Schema`."
        yield Miss("no-schema", message, in_doubt=not is_false)
    elif isinstance(claim, FieldClaim):
        yield from field_misses(claim, version.schema, prunes=not crd.preserves_unknown_fields)
    else:
        yield from example_misses(claim, crd, version, era)


def _not_served(claim: Claim, name: str, crd: Crd) -> Miss:
    served = ", ".join(each.name for each in crd.versions if each.served)
    message = (
        f"Version {name} is not served, only {served}; serve it, or name another."
        if served
        else "No version is served; set `served: true` on one."
    )
    return Miss("version-not-served", message, "", "spec.versions", not claims_a_presence(claim))


def definition_misses(claim: DefinitionClaim, crd: Crd, version: str = "") -> Iterator[Miss]:
    """`version` is needed for the parts that each version has of its own."""
    members, field = _members(claim.part, to_v1(crd).document["spec"], version)
    wanted = claim.includes + (claim.exactly or ())
    problems = [
        *(f"lacks {shown(each, 200)}; add it" for each in wanted if not _among(each, members)),
        *(f"has {shown(each, 200)}; remove it" for each in claim.excludes if _among(each, members)),
    ]
    if claim.exactly is not None:
        others = (m for m in members if not any(_among(each, [m]) for each in claim.exactly))
        problems += [f"has {shown(_member_name(other))} too; remove it" for other in others]
    held = shown(list(map(_member_name, members)), 200)
    for problem in problems:
        yield Miss("definition-differs", f"`{claim.part}` is {held}, and so {problem}.", "", field)


def _members(part: Part, spec: dict[str, Any], version: str) -> tuple[list[Any], str]:
    """What the part holds, and its field."""
    entries = spec.get("versions") or ()
    if key := _OF_NAMES.get(part):
        return (spec.get("names") or {}).get(key) or [], f"spec.names.{key}"
    if key := _OF_VERSIONS.get(part):
        return [each.get("name") for each in entries if each.get(key)], "spec.versions"
    index = next(index for index, each in enumerate(entries) if each.get("name", "") == version)
    key = OF_ONE_VERSION[part]
    stated: Any = entries[index].get(key) or {}
    if part is Part.SUBRESOURCES:
        members = [name for name, value in stated.items() if value is not None]
    elif part is Part.SELECTABLE_FIELDS:
        members = [each.get("jsonPath", "").removeprefix(".") for each in stated]
    else:
        members = [_COLUMN_DEFAULTS | column for column in stated]
    return members, f"spec.versions[{index}].{key}"


def _among(wanted: Any, members: list[Any]) -> bool:
    """A column is known by its name, or by as many of its keys as the claim gives."""
    if isinstance(wanted, dict):
        return any(all(same(each.get(key), wanted[key]) for key in wanted) for each in members)
    return wanted in map(_member_name, members)


def _member_name(member: Any) -> Any:
    return member.get("name") if isinstance(member, dict) else member
