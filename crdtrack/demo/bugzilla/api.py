"""Bugzilla's API methods, by their own names, independent of any protocol."""

from collections.abc import Callable
from threading import Lock

from crdtrack.demo.bugzilla import editing, redhat, site, values, views
from crdtrack.demo.bugzilla.database import Clock, Database, Edit
from crdtrack.demo.bugzilla.faults import Code, Fault
from crdtrack.demo.bugzilla.records import Bug
from crdtrack.demo.bugzilla.search import page, search
from crdtrack.demo.bugzilla.site import Account
from crdtrack.demo.bugzilla.values import Params
from crdtrack.demo.bugzilla.views import View

_KEY_PARAMETERS = ("Bugzilla_api_key", "api_key")


class Api:
    """Runs one call at a time."""

    def __init__(self, clock: Clock, setup: site.Site) -> None:
        self._database = Database(clock, setup)
        self._lock = Lock()

    def call(self, method: str, params: Params, authorization: str) -> View:
        is_red_hat = self._database.site.is_red_hat
        key = _bearer_key(params, authorization) if is_red_hat else _parameter_key(params)
        if method == "Bugzilla.version":  # Answered whatever the key: connecting proves nothing.
            return {"version": site.VERSION}
        methods = _RED_HAT_METHODS if is_red_hat else _METHODS
        if method not in methods:
            raise Fault(Code.NO_SUCH_METHOD, f"The stand-in has no method {method}.")
        arguments = {name: value for name, value in params.items() if name not in _KEY_PARAMETERS}
        with self._lock:
            return methods[method](self._database, _caller(key), arguments)

    def public_bugs(self) -> list[Bug]:
        """Safe to read without the lock, as an edit replaces a bug instead of changing it."""
        with self._lock:
            return self._database.visible_to(None)

    def public_bug(self, bug_id: str) -> Bug:
        with self._lock:
            return self._database.read(bug_id, None)


def _parameter_key(params: Params) -> str:
    """Upstream's way. A key in a header leaves the caller anonymous."""
    return next((values.text(params[name]) for name in _KEY_PARAMETERS if name in params), "")


def _bearer_key(params: Params, authorization: str) -> str:
    if any(name in params for name in _KEY_PARAMETERS):
        raise Fault(Code.OTHER, "The API key belongs in an Authorization: Bearer header.")
    scheme, _, key = authorization.partition(" ")
    return key if scheme == "Bearer" else ""


def _caller(key: str) -> Account | None:
    if key and key not in site.BY_API_KEY:
        raise Fault(Code.BAD_API_KEY, "Unknown API key. Here, each account's key is its name.")
    return site.BY_API_KEY.get(key)


def _bugs_named(database: Database, caller: Account | None, params: Params) -> list[Bug]:
    return [database.read(each, caller) for each in values.words(values.required(params, "ids"))]


def _get(database: Database, caller: Account | None, params: Params) -> View:
    bugs, faults = [], []
    for bug_id in map(values.bug_number, values.words(values.required(params, "ids"))):
        try:
            bugs.append(views.bug(database.site, database.read(bug_id, caller), caller, params))
        except Fault as fault:
            if not params.get("permissive"):
                raise
            faults.append({"id": bug_id, "faultCode": int(fault.code), "faultString": str(fault)})
    return {"bugs": bugs, "faults": faults}


def _search(database: Database, caller: Account | None, params: Params) -> View:
    found = search(database, caller, params)
    bugs = [views.bug(database.site, b, caller, params) for b in page(database.site, found, params)]
    return {"bugs": bugs} | ({"total_matches": len(found)} if database.site.is_red_hat else {})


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


def _add_external_bug(database: Database, caller: Account | None, params: Params) -> View:
    edit = Edit(database, caller)
    for bug_id in values.words(values.required(params, "bug_ids")):
        redhat.add_external_bugs(edit.open(bug_id), params)
    edit.commit()
    return {}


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
    return {"users": [views.user(a) for a in site.ACCOUNTS if a.id in ids or a.login in logins]}


def _time(database: Database, _caller: Account | None, _params: Params) -> View:
    times = dict.fromkeys(("db_time", "web_time", "web_time_utc"), database.now())
    return {**times, "tz_name": "UTC", "tz_short_name": "UTC", "tz_offset": "+0000"}


_METHODS: dict[str, Callable[[Database, Account | None, Params], View]] = {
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
_RED_HAT_METHODS = _METHODS | {"ExternalBugs.add_external_bug": _add_external_bug}
