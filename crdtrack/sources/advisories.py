"""Advisories as others keep them: the Errata Tool's replies, and Konflux shipment files."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from crdtrack.model.bugs import LARGEST_BUG_ID, BugId, BugKey, parse_bug_id
from crdtrack.model.errors import BadInput
from crdtrack.model.releases import Release
from crdtrack.schema.documents import Unparsable, YamlBuilder, decode_text, parse_documents
from crdtrack.sources.common import quoted

_Id = Annotated[int, Field(ge=1, le=LARGEST_BUG_ID)]
_Model = TypeVar("_Model", bound=BaseModel)
_WANTED = "the Errata Tool's reply to /api/v1/erratum/ID, or a Konflux shipment file"
_PUBLISHED = re.compile(r"RH[BES]A-\d{4}(?::|%3A)\d+", re.ASCII)


@dataclass(frozen=True)
class Erratum:
    """An advisory as the Errata Tool has it."""

    id: int
    names: tuple[str, ...]
    """The present one last."""
    bugs: tuple[BugId, ...]
    dropped: bool


@dataclass(frozen=True)
class Shipment:
    """An advisory that ships through Konflux."""

    assembly: str
    """With its group, as in `openshift-4.21/4.21.3`. One assembly has several shipments."""
    release: Release | None
    """If its group names one."""
    type: str
    live_id: int | None
    """The number in its name."""
    published_as: str | None
    bugs: tuple[BugId, ...]
    shipped: bool


class _AsTyped(YamlBuilder):
    """So that the assembly 4.20 is not 4.2, and the number 0062 is not octal."""

    @staticmethod
    def plain(text: str) -> str | None:
        return None if text in ("", "~", "null", "Null", "NULL") else text


def parse_advisory(data: bytes, source: str) -> dict[str, Any]:
    """The one document of a JSON or YAML file. `source` names the file in errors."""
    try:
        found = [each.value for each in parse_documents(decode_text(data), dialect=_AsTyped)]
    except Unparsable as error:
        line = f":{error.line}" if error.line else ""
        raise BadInput(f"{source}{line}: {error.cause}") from None
    found = [each for each in found if each is not None]
    if len(found) > 1:
        raise BadInput(f"{source} holds {len(found)} documents: import one advisory at a time")
    if not found or not isinstance(found[0], dict):
        raise BadInput(f"{source} is not JSON or YAML with an advisory: it must be {_WANTED}")
    return found[0]


def read_advisory(
    document: Any, source: str, bugzilla_hosts: Collection[str] = ()
) -> Erratum | Shipment:
    """`bugzilla_hosts` are the names that a shipment may have for Bugzilla, beside the obvious."""
    keys = document.keys() if isinstance(document, dict) else set()
    if "shipment" in keys:
        return _read_shipment(document, source, bugzilla_hosts)
    # Without a list of bugs, an advisory would look empty, and so ready.
    if not {"errata", "bugs"} <= keys:
        raise BadInput(
            f"{source} has no `errata` with `bugs`, nor `shipment`: it must be {_WANTED}"
        )
    return _read_erratum(document, source)


def _validated(model: type[_Model], document: Any, source: str) -> _Model:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        message = "must be a mapping" if first["type"] == "model_type" else message
        raise BadInput(f"{source}: {'.'.join(map(str, first['loc']))}: {message}") from None


class _Erratum(BaseModel):
    id: _Id
    fulladvisory: str
    old_advisory: str | None = None
    status: str = ""


class _Bug(BaseModel):
    """Its `bug_status` is a copy that lags, so the tracker is asked instead."""

    id: _Id


class _BugRow(BaseModel):
    bug: _Bug


class _Bugs(BaseModel):
    idsfixed: list[_Id] = []
    bugs: list[_BugRow] = []


class _Issue(BaseModel):
    key: BugKey


class _IssueRow(BaseModel):
    jira_issue: _Issue


class _Issues(BaseModel):
    idsfixed: list[BugKey] = []
    jira_issues: list[_IssueRow] = []


class _Reply(BaseModel):
    errata: dict[str, _Erratum] = Field(min_length=1, max_length=1)
    """Under its type, such as `rhba`."""
    bugs: _Bugs
    jira_issues: _Issues = _Issues()


def _read_erratum(document: Any, source: str) -> Erratum:
    reply = _validated(_Reply, document, source)
    if not reply.bugs.model_fields_set:
        raise BadInput(f"{source}: `bugs` has neither `idsfixed` nor `bugs`")
    (erratum,), bugs, issues = reply.errata.values(), reply.bugs, reply.jira_issues
    numbers: set[BugId] = {*bugs.idsfixed, *(row.bug.id for row in bugs.bugs)}
    keys = {*issues.idsfixed, *(row.jira_issue.key for row in issues.jira_issues)}
    return Erratum(
        id=erratum.id,
        names=tuple(filter(None, (erratum.old_advisory, erratum.fulladvisory))),
        bugs=tuple(sorted(numbers | keys)),
        dropped=erratum.status == "DROPPED_NO_SHIP",
    )


class _Part(BaseModel):
    """Of a shipment file. Keys that we do not need are ignored, since the format grows."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _hides_no_bugs(cls, given: Any) -> Any:
        """The list is optional, so a misplaced one would leave the advisory empty, and ready."""
        for key in given.keys() - cls.model_fields.keys() if isinstance(given, dict) else ():
            if get_close_matches(str(key).lower(), ("issues", "fixed"), cutoff=0.8):
                raise ValueError(f"has `{key}`, but bugs belong in data.releaseNotes.issues.fixed")
        return given


class _Metadata(_Part):
    group: str
    assembly: str
    fbc: bool | None = None


class _Published(_Part):
    url: str | None = None
    internal_url: str | None = None


class _Environment(_Part):
    advisory: _Published | None = None


class _Environments(_Part):
    """What went to `stage` has not shipped, and has another number there."""

    prod: _Environment


class _Fixed(_Part):
    id: str
    source: str


class _FixedIssues(_Part):
    fixed: list[_Fixed] | None = None


class _ReleaseNotes(_Part):
    type: Literal["RHBA", "RHEA", "RHSA"]
    live_id: Annotated[int, Field(ge=1, lt=10**9)] | None = None
    issues: _FixedIssues | None = None


class _Data(_Part):
    notes: _ReleaseNotes = Field(alias="releaseNotes")


class _Shipment(_Part):
    metadata: _Metadata
    environments: _Environments
    data: _Data | None = None


class _ShipmentFile(_Part):
    shipment: _Shipment


def _read_shipment(document: Any, source: str, bugzilla_hosts: Collection[str]) -> Shipment:
    shipment = _validated(_ShipmentFile, document, source).shipment
    metadata, published = shipment.metadata, shipment.environments.prod.advisory
    if shipment.data is None:
        what = "ships a catalog" if metadata.fbc else "has no `data.releaseNotes`"
        raise BadInput(f"{source} {what}, and so no advisory: import the shipment of its images")
    notes = shipment.data.notes
    fixed = (notes.issues.fixed if notes.issues else None) or ()
    product, _, line = metadata.group.rpartition("-")
    name = _PUBLISHED.search((published.url if published else None) or "")
    return Shipment(
        assembly=f"{metadata.group}/{metadata.assembly}",
        release=Release.of(product, line),
        type=notes.type,
        live_id=notes.live_id,
        published_as=name[0] if name else None,
        bugs=tuple(sorted({_bug(each, source, bugzilla_hosts) for each in fixed})),
        shipped=bool(published and (published.url or published.internal_url)),
    )


def _bug(issue: _Fixed, source: str, bugzilla_hosts: Collection[str]) -> BugId:
    """Jira has had several addresses, and its keys speak for themselves. A bare number does not."""
    try:
        bug = parse_bug_id(issue.id)
    except BadInput as error:
        raise BadInput(f"{source}: it lists {quoted(issue.id)} as fixed, but {error}") from None
    host = issue.source.lower()
    if isinstance(bug, int) and "bugzilla" not in host and host not in bugzilla_hosts:
        raise BadInput(f"{source}: issue {bug} is in {quoted(host)}, which is not Bugzilla")
    return bug
