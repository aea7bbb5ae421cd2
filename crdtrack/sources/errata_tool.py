"""An advisory as the Errata Tool gives it at `/api/v1/erratum/ID`."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from crdtrack.model.bugs import LARGEST_BUG_ID
from crdtrack.model.errors import BadInput

_Id = Annotated[int, Field(ge=1, le=LARGEST_BUG_ID)]
_Key = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,40}-[0-9]{1,12}$")]


@dataclass(frozen=True)
class Erratum:
    """An advisory as the Errata Tool has it."""

    id: int
    name: str
    former_name: str | None
    bugs: tuple[int, ...]
    jira_issues: tuple[str, ...]
    dropped: bool


class _Erratum(BaseModel):
    id: _Id
    fulladvisory: str
    old_advisory: str | None = None
    status: str = ""


class _Bug(BaseModel):
    """Its `bug_status` is a copy that lags, so Bugzilla is asked instead."""

    id: _Id


class _BugRow(BaseModel):
    bug: _Bug


class _Bugs(BaseModel):
    idsfixed: list[_Id] = []
    bugs: list[_BugRow] = []


class _Issue(BaseModel):
    key: _Key


class _IssueRow(BaseModel):
    jira_issue: _Issue


class _Issues(BaseModel):
    idsfixed: list[_Key] = []
    jira_issues: list[_IssueRow] = []


class _Reply(BaseModel):
    errata: dict[str, _Erratum] = Field(min_length=1, max_length=1)
    """Under its type, such as `rhba`."""
    bugs: _Bugs
    jira_issues: _Issues = _Issues()


def read_erratum(document: Any, source: str) -> Erratum:
    """`source` names the document in errors."""
    # Without a list of bugs, an advisory would look empty, and so ready.
    if not isinstance(document, dict) or not {"errata", "bugs"} <= document.keys():
        wanted = "the Errata Tool's reply to /api/v1/erratum/ID"
        raise BadInput(f"{source} lacks `errata` or `bugs`: it must be {wanted}")
    try:
        reply = _Reply.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{source}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if not reply.bugs.model_fields_set:
        raise BadInput(f"{source}: `bugs` has neither `idsfixed` nor `bugs`")
    (erratum,), bugs, issues = reply.errata.values(), reply.bugs, reply.jira_issues
    keys = {*issues.idsfixed, *(row.jira_issue.key for row in issues.jira_issues)}
    return Erratum(
        id=erratum.id,
        name=erratum.fulladvisory,
        former_name=erratum.old_advisory or None,
        bugs=tuple(sorted({*bugs.idsfixed, *(row.bug.id for row in bugs.bugs)})),
        jira_issues=tuple(sorted(keys)),
        dropped=erratum.status == "DROPPED_NO_SHIP",
    )
