"""How every form is handled: done once, and always answered with a page that can be reloaded.

A handler reads its fields with `typed`, and ends with `done`. If it raises an expected error, or
asks with `confirm`, the form's own page comes back with that and with what was typed. What was
sent is kept in the database, so that any process can show it. `templates/forms.html` draws forms.
"""

import hashlib
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from http import HTTPStatus
from typing import Any, TypeVar

from flask import flash, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from pydantic_core import to_jsonable_python
from werkzeug.datastructures import MultiDict

from crdtrack.access import store
from crdtrack.access.store import Outcome, Submission
from crdtrack.db.values import hash_of
from crdtrack.model.bugs import BugId
from crdtrack.model.errors import BadInput, Conflict, CrdtrackError, MayBeFiled
from crdtrack.triage.views import FilingView
from crdtrack.web.access import (
    CSRF_FIELD,
    SENT,
    authenticate_page,
    body_limit,
    caller,
    former_sender,
    is_reading,
    own_path,
    sender_id,
    service,
    sign_in_url,
    this_page,
)
from crdtrack.web.pages.common import LONGEST_TEXT, check_text, pages

LONGEST_PASTE = 2**20
REPEATS_WITHIN = timedelta(minutes=2)
"""The same form, sent again within this time with no other between, is a double click."""
_ID_FIELD, _PAGE_FIELD = "form_id", "form_page"
_POLL_SECONDS = 0.05
_Handler = TypeVar("_Handler", bound=Callable[..., Outcome])


class _Unconfirmed(Exception):
    def __init__(self, question: dict[str, Any]) -> None:
        self.question = question


def form(rule: str, *, mib: int | None = None) -> Callable[[_Handler], _Handler]:
    """Registers the handler of the forms that are sent to this address. `mib` is for uploads."""

    def register(handler: _Handler) -> _Handler:
        def view(**values: Any) -> ResponseReturnValue:
            return _handle(lambda: handler(**values))

        limited = body_limit(mib)(view) if mib else view
        pages.add_url_rule(rule, handler.__name__, limited, methods=["POST"])
        return handler

    return register


def typed(name: str, longest: int = LONGEST_TEXT) -> str:
    """A field of the form. Browsers send a line break as two characters, but count it as one."""
    return check_text(name, request.form.get(name, "").replace("\r\n", "\n").strip(), longest)


def ticked(name: str) -> list[str]:
    return [check_text(name, each) for each in request.form.getlist(name)]


def typed_bugs() -> list[BugId]:
    """Those that were ticked, and those that were typed."""
    names = [*ticked("bug"), *typed("bugs", LONGEST_PASTE).replace(",", " ").split()]
    return list(map(service().parse_bug, names))


def typed_day(name: str) -> date | None:
    text = typed(name)
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise BadInput(f"{text!r} is not a date such as 2030-01-31") from None


def done(message: str, endpoint: str | None = None, **values: Any) -> Outcome:
    """Show the message once, on that page or else on the form's own."""
    page = url_for(endpoint, **values) if endpoint else request.script_root + _page()
    return Outcome(message=message, goes_to=page)


def found(**views: object) -> Outcome:
    """For a form that changes nothing. Its page gets these, as JSON, in `sent().outcome.found`."""
    return Outcome(found=to_jsonable_python(views))


def confirm(
    question: str,
    button: str,
    *,
    field: str = "confirmed",
    points: Sequence[str] = (),
    new_bug: object = None,
) -> None:
    """Ask first. The button sends the same form with `field` set, and then this returns."""
    if not typed(field):
        asked = {"text": question, "button": button, "field": field, "points": points}
        raise _Unconfirmed(to_jsonable_python(asked | {"new_bug": new_bug}))


def file_asking_first(noun: str, file: Callable[..., FilingView]) -> BugId:
    """Asks whether to overrule a doubt, and with writing off shows the bug for approval."""
    try:
        filing = file(approve=bool(typed("approve")), force=bool(typed("force")))
    except MayBeFiled as error:
        points = [error.doubt, "If it is, link that bug instead"]
        confirm(f"File a {noun} all the same?", "File anyway", field="force", points=points)
        raise
    if filing.bug is None:
        confirm(
            f"This {noun} would be filed",
            "Approve and file",
            field="approve",
            points=["Writing is off, so it needs your approval"],
            new_bug=filing.new_bug,
        )
    assert filing.bug
    return filing.bug


@pages.before_request
def require_reader() -> ResponseReturnValue | None:
    """A form whose session has ended waits on its page until its sender has signed in again."""
    if authenticate_page():
        return None
    if is_reading():
        return redirect(sign_in_url(this_page()), HTTPStatus.SEE_OTHER)
    page = _page()
    if sender := former_sender():
        refusal = "you were signed out. What you typed is kept below: send it again"
        kept = replace(_submission(sender), outcome=Outcome(refusal=refusal))
        with service().database.write() as tx:
            store.make_room_for(tx, kept)
            store.save_submission(tx, kept)
        page = _page_with(kept)
    return redirect(sign_in_url(page), HTTPStatus.SEE_OTHER)


@pages.app_template_global()
def form_fields() -> dict[str, str]:
    """They tell a double click from a second use, and say which page a refusal returns to."""
    return {_ID_FIELD: secrets.token_urlsafe(12), _PAGE_FIELD: this_page(without=SENT)}


@pages.app_template_global()
def sent() -> Submission | None:
    """The form that this page has come back with. Only its sender sees it."""
    if "sent" not in g:
        g.sent, reader = None, g.get("actor")
        if reader and (key := request.args.get(SENT)):
            kept = _load(key)
            is_fresh = kept and service().now() - kept.sent_at < store.FORMS_KEPT_FOR
            if kept and is_fresh and kept.outcome and kept.sender == sender_id(reader):
                g.sent = kept
    submission: Submission | None = g.sent
    return submission


@pages.app_template_global()
def sent_to(action: str, hidden: dict[str, object]) -> MultiDict[str, str]:
    """What was typed, if the form that came back is the one with this address and these fields."""
    kept = sent()
    fields = MultiDict[str, str](kept.fields if kept and kept.action == action else None)
    is_same = all(fields.get(name) == str(value) for name, value in hidden.items())
    return fields if is_same else MultiDict()


def _handle(act: Callable[[], Outcome]) -> ResponseReturnValue:
    mine = _submission(sender_id(caller()))
    outcome = _outcome_of_first_click(mine) or _carry_out(mine, act)
    if outcome.goes_to:
        flash(outcome.message)
    page = outcome.goes_to or request.script_root + _page_with(mine)
    return redirect(page, HTTPStatus.SEE_OTHER)


def _outcome_of_first_click(mine: Submission) -> Outcome | None:
    """None if this is the first, which then has the work to itself. A refusal is tried again."""
    with service().database.write() as tx:
        first = store.find_submission(tx, mine.key)
        is_recent = first and mine.sent_at - first.sent_at < REPEATS_WITHIN
        if not (first and is_recent) or (first.outcome and not first.outcome.goes_to):
            store.make_room_for(tx, mine)
            store.save_submission(tx, replace(mine, fields={}))
            return None
    give_up = time.monotonic() + REPEATS_WITHIN.total_seconds()
    while first and not first.outcome and time.monotonic() < give_up:
        time.sleep(_POLL_SECONDS)
        first = _load(mine.key)
    if not (first and first.outcome):
        raise Conflict("this form was sent before, and is still being worked on")
    return first.outcome


def _carry_out(mine: Submission, act: Callable[[], Outcome]) -> Outcome:
    outcome = Outcome(refusal="crdtrack has a fault; its log has the details")
    try:
        outcome = act()
    except _Unconfirmed as unconfirmed:
        outcome = Outcome(question=unconfirmed.question)
    except CrdtrackError as error:
        outcome = Outcome(refusal=str(error))
    finally:
        _save(replace(mine, fields={} if outcome.goes_to else mine.fields, outcome=outcome))
    return outcome


def _submission(sender: str) -> Submission:
    fields = request.form.to_dict(flat=False)
    for name in (CSRF_FIELD, _ID_FIELD, _PAGE_FIELD):
        fields.pop(name, None)
    action = url_for(str(request.endpoint), **request.view_args or {})
    form_id = request.form.get(_ID_FIELD) or secrets.token_urlsafe(12)
    files = [hashlib.sha256(each.read()).hexdigest() for each in request.files.values()]
    for each in request.files.values():
        each.seek(0)
    key = hash_of([form_id, sender, action, fields, files])[:32]
    is_small = sum(len(each) for values in fields.values() for each in values) < 2 * LONGEST_PASTE
    return Submission(key, sender, action, fields if is_small else {}, service().now())


def _page() -> str:
    return own_path(request.form.get(_PAGE_FIELD, ""))


def _page_with(submission: Submission) -> str:
    page = _page()
    return f"{page}{'&' if '?' in page else '?'}{SENT}={submission.key}"


def _load(key: str) -> Submission | None:
    with service().database.read() as tx:
        return store.find_submission(tx, key)


def _save(submission: Submission) -> None:
    with service().database.write() as tx:
        store.save_submission(tx, submission)
