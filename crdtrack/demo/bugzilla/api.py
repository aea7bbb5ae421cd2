"""Bugzilla's API methods, by their own names, independent of any protocol."""

from collections.abc import Callable
from datetime import UTC, datetime
from threading import Lock

from crdtrack.demo.bugzilla import editing, site, values, views
from crdtrack.demo.bugzilla.database import Bug, Database, Edit
from crdtrack.demo.bugzilla.search import page, search
from crdtrack.demo.bugzilla.values import Code, Fault, Params
from crdtrack.demo.bugzilla.views import View
from crdtrack.demo.standins import ACCOUNTS, BY_API_KEY, Account, Clock

KEY_PARAMETERS = ("Bugzilla_api_key", "api_key")

Method = Callable[[Database, Account | None, Params], View]


class Api:
    """Runs one call at a time."""

    def __init__(
        self, clock: Clock = lambda: datetime.now(UTC), setup: site.Site = site.USUAL
    ) -> None:
        self.methods = dict(_METHODS)
        self._database = Database(clock, setup)
        self._lock = Lock()

    def api_key(self, params: Params, _authorization: str) -> str:
        """Bugzilla 5.2 reads it from the parameters, and ignores the header."""
        return next((values.text(params[name]) for name in KEY_PARAMETERS if name in params), "")

    def call(self, method: str, params: Params, authorization: str) -> View:
        key = self.api_key(params, authorization)
        if method == "Bugzilla.version":  # Answered whatever the key: connecting proves nothing.
            return {"version": site.VERSION}
        if method not in self.methods:
            raise Fault(Code.NO_SUCH_METHOD, f"The stand-in has no method {method}.")
        arguments = {name: value for name, value in params.items() if name not in KEY_PARAMETERS}
        with self._lock:
            return self.methods[method](self._database, _caller(key), arguments)

    def public_bugs(self) -> list[Bug]:
        """Safe to read without the lock, as an edit replaces a bug instead of changing it."""
        with self._lock:
            return self._database.visible_to(None)

    def public_bug(self, bug_id: str) -> Bug:
        with self._lock:
            return self._database.read(bug_id, None)


def _caller(key: str) -> Account | None:
    if key and key not in BY_API_KEY:
        raise Fault(Code.BAD_API_KEY, "Unknown API key. Here, each account's key is its name.")
    return BY_API_KEY.get(key)


def _bugs_named(database: Database, caller: Account | None, params: Params) -> list[Bug]:
    return [database.read(each, caller) for each in values.words(values.required(params, "ids"))]


def _get(database: Database, caller: Account | None, params: Params) -> View:
    bugs, faults = [], []
    for bug_id in map(values.bug_number, values.words(values.required(params, "ids"))):
        try:
            bugs.append(views.bug(database.read(bug_id, caller), caller, params))
        except Fault as fault:
            if not params.get("permissive"):
                raise
            faults.append({"id": bug_id, "faultCode": int(fault.code), "faultString": str(fault)})
    return {"bugs": bugs, "faults": faults}


def _search(database: Database, caller: Account | None, params: Params) -> View:
    found = page(search(database, caller, params), params)
    return {"bugs": [views.bug(bug, caller, params) for bug in found]}


def _comments(database: Database, caller: Account | None, params: Params) -> View:
    bugs = {
        str(bug.id): {"comments": [views.comment(c, bug.id) for c in bug.comments_for(caller)]}
        for bug in _bugs_named(database, caller, params)
    }
    return {"bugs": bugs, "comments": {}}


def _history(database: Database, caller: Account | None, params: Params) -> View:
    bugs = _bugs_named(database, caller, params)
    return {"bugs": [{"id": b.id, "alias": [], "history": views.history(b.history)} for b in bugs]}


def _create(database: Database, caller: Account | None, params: Params) -> View:
    edit = Edit(database, caller)
    bug = editing.file_bug(edit, params)
    edit.commit()
    return {"id": bug.id}


def _update(database: Database, caller: Account | None, params: Params) -> View:
    edit = Edit(database, caller)
    bugs = [edit.draft(bug.id) for bug in _bugs_named(database, caller, params)]
    for bug in bugs:
        editing.change_bug(edit, bug, params)
    changes = {bug.id: edit.changes(bug) for bug in bugs}
    edit.commit()
    return {"bugs": [views.update(bug, changes[bug.id]) for bug in bugs]}


def _add_comment(database: Database, caller: Account | None, params: Params) -> View:
    edit = Edit(database, caller)
    bug = edit.open(values.required(params, "id"))
    text = values.comment(params.get("comment"))
    if not text:
        raise Fault(Code.EMPTY_COMMENT, "The comment is empty.")
    comment = edit.comment(bug, text, private=bool(params.get("is_private")))
    edit.commit()
    return {"id": comment.id}


def _products(database: Database, _caller: Account | None, params: Params) -> View:
    """Unknown names are left out."""
    wanted = {str(name).casefold() for name in values.listed(values.required(params, "names"))}
    names = [name for name in database.site.products if name.casefold() in wanted]
    return {"products": [views.product(database.site, name, params) for name in names]}


def _fields(database: Database, _caller: Account | None, params: Params) -> View:
    for name in values.words(params.get("names")):
        values.one_of(["bug_status"], "field", name)
    return {"fields": [views.status_field(database.site)]}


def _users(_database: Database, caller: Account | None, params: Params) -> View:
    ids = [values.number(each) for each in values.words(params.get("ids"))]
    if ids and caller is None:
        raise Fault(Code.USERS_NEED_LOGIN, "Finding users by id needs an API key.")
    names = [] if ids else values.words(values.required(params, "names"))
    logins = [values.login(name) for name in names]
    return {"users": [views.user(a) for a in ACCOUNTS if a.id in ids or a.login in logins]}


def _time(database: Database, _caller: Account | None, _params: Params) -> View:
    times = dict.fromkeys(("db_time", "web_time", "web_time_utc"), database.now())
    return {**times, "tz_name": "UTC", "tz_short_name": "UTC", "tz_offset": "+0000"}


_METHODS: dict[str, Method] = {
    "Bug.add_comment": _add_comment,
    "Bug.comments": _comments,
    "Bug.create": _create,
    "Bug.fields": _fields,
    "Bug.get": _get,
    "Bug.history": _history,
    "Bug.search": _search,
    "Bug.update": _update,
    "Bugzilla.time": _time,
    "Product.get": _products,
    "User.get": _users,
}
