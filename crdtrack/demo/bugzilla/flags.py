"""The needinfo flag."""

from crdtrack.demo.bugzilla import site, values
from crdtrack.demo.bugzilla.database import Edit
from crdtrack.demo.bugzilla.faults import Code, Fault
from crdtrack.demo.bugzilla.records import Bug, Flag
from crdtrack.demo.bugzilla.values import Params

_ASKED = "?"
_CLEARED = "X"


def apply(edit: Edit, bug: Bug, request: Params) -> None:
    status = values.required(request, "status")
    if status not in (_ASKED, "+", "-", _CLEARED):
        raise Fault(Code.BAD_FLAG_STATUS, "A flag's status is one of ? + - X.")
    existing = _flag_meant(bug, request)
    if existing:
        bug.flags.remove(existing)
    if status == _CLEARED:
        return
    requestee = ""
    if status == _ASKED and request.get("requestee"):
        requestee = values.login(request["requestee"])
        bug.cc.add(requestee)
    flag_id = existing.id if existing else edit.next_flag_id()
    created = existing.creation_date if existing else edit.now
    bug.flags.append(Flag(flag_id, status, edit.author.login, requestee, created, edit.now))
    bug.flags.sort(key=lambda flag: flag.id)


def _flag_meant(bug: Bug, request: Params) -> Flag | None:
    """By name and without `new`, a request takes over the flag that is already there."""
    if "id" in request:
        for flag in bug.flags:
            if flag.id == values.number(request["id"]):
                return flag
        raise Fault(Code.UNKNOWN_VALUE, f"Bug {bug.id} has no flag {request['id']}.")
    values.one_of([site.FLAG], "flag", values.required(request, "name"))
    if request.get("new") or not bug.flags:
        return None
    if len(bug.flags) > 1:
        raise Fault(Code.AMBIGUOUS_FLAG, f"There are several {site.FLAG} flags: give an id.")
    return bug.flags[0]
