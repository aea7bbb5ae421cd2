"""The ON_QA queue and each bug's page, with the forms that link and verify."""

from collections.abc import Sequence

from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from crdtrack.access.store import Outcome
from crdtrack.bugs.actions import read_in_sight, restore_link
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.dashboards.bugs import (
    doubts_about_linking,
    present_key,
    show_known_bug,
    show_link_choices,
    what_rests_on,
)
from crdtrack.dashboards.failures import failures_of
from crdtrack.model.bugs import BugId, Fault, Link
from crdtrack.model.errors import BadInput, Conflict, NotFound, Unreachable
from crdtrack.model.releases import Release
from crdtrack.model.text import count
from crdtrack.triage.actions import confirm_queue, read_queue
from crdtrack.triage.policy.queue import Group
from crdtrack.triage.views import show_proposals, show_queue, show_unlinked_bug
from crdtrack.verification.actions import exempt_bug, link_bug_to_all, unlink_bug, verify_bug
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import pages, writing_is_on
from crdtrack.web.pages.filters import asked, page_of
from crdtrack.web.pages.forms import confirm, done, form, ticked, typed, typed_bugs

BUGS_ON_A_PAGE = 200
_URGENCY = (
    *(Group.VERIFIABLE, Group.NEEDS_PERSON, Group.NEEDS_OLDER_BUILD),
    *(Group.WAITING_FOR_BUILD, Group.NO_CHECK),
)


@pages.get("/bugs")
def queue() -> str:
    """Judged whole, since a bug's place in the order depends on its verdict."""
    release, qa_contact = asked("release"), asked("qa_contact")
    view = show_queue(service(), caller(), release, qa_contact)
    part = page_of(sorted(view.bugs, key=lambda bug: _URGENCY.index(bug.group)), BUGS_ON_A_PAGE)
    chosen = {"release": release or "", "qa_contact": qa_contact or ""}
    undoubted = [b.id for b in part.rows if b.proposals and not any(p.doubt for p in b.proposals)]
    return render_template(
        "pages/queue.html", view=view, part=part, chosen=chosen, undoubted=undoubted
    )


@form("/bugs/read")
def read_the_queue() -> Outcome:
    view = read_queue(service(), caller(), typed("release") or None)
    if view.problem:
        raise Unreachable(view.problem)
    return done("The queue is up to date.")


@form("/bugs/confirm")
def confirm_proposals() -> Outcome:
    """Only of the bugs that the page showed, as the queue may go on beyond it."""
    if not (bugs := typed_bugs()):
        raise BadInput("choose at least one bug")
    filters = typed("release") or None, typed("qa_contact") or None
    result = confirm_queue(service(), caller(), typed("code"), bugs, *filters)
    left = (f" Bug {bug} is passed over: {why}." for bug, why in result.passed_over.items())
    shown = "".join(left) if len(result.passed_over) < 4 else " The others need a closer look."
    return done(f"Made {count(len(result.linked), 'link')}.{shown}")


@pages.get("/bugs/<bug:bug_id>")
def bug(bug_id: BugId) -> ResponseReturnValue:
    """Of a bug that is not mirrored, it shows what the queue knows, and the link forms."""
    site = service().site_of(bug_id)
    if (present := present_key(service(), bug_id)) != bug_id:
        return redirect(url_for("pages.bug", bug_id=present))
    view = show_known_bug(service(), caller(), bug_id)
    if not (view or site.is_configured):
        raise NotFound(f"bug {bug_id} would be in {site.title}, which the config does not name")
    queued = None if view and view.links else show_unlinked_bug(service(), caller(), bug_id)
    known = view or queued
    return render_template(
        "pages/bug.html" if view else "pages/untracked_bug.html",
        bug_id=bug_id,
        view=view,
        queued=queued,
        failures=failures_of(service(), caller(), set(map(subject_of, view.links if view else ()))),
        choices=show_link_choices(
            service(), bug_id, known.release if known else None, request.args.get("crd")
        ),
        site=site,
        writes=writing_is_on(site),
    )


@form("/bugs/<bug:bug_id>/read")
def read_bug(bug_id: BugId) -> Outcome:
    present = read_in_sight(service(), caller(), bug_id)
    return done(f"Read from {service().site_of(bug_id).title}.", "pages.bug", bug_id=present)


@form("/bugs/<bug:bug_id>/link")
def link(bug_id: BugId) -> Outcome:
    return link_asking_first(bug_id, [_typed_fault()])


@form("/bugs/<bug:bug_id>/confirm")
def confirm_proposal(bug_id: BugId) -> Outcome:
    bug_id = read_in_sight(service(), caller(), bug_id)  # Its summary may have changed.
    if not (faults := ticked_proposals(bug_id)):
        raise Conflict("tick the links to make")
    return done(link_asking_first(bug_id, faults).message)


def ticked_proposals(bug_id: BugId) -> list[Fault]:
    proposed = (each.link(bug_id).fault for each in show_proposals(service(), caller(), bug_id))
    by_name = {str(fault): fault for fault in proposed}
    if not by_name.keys() >= set(ticked("also")):
        raise Conflict(f"the queue no longer proposes those links for bug {bug_id}")
    return [by_name[name] for name in ticked("also")]


def link_asking_first(
    bug_id: BugId, faults: Sequence[Fault], meant_for: Release | None = None
) -> Outcome:
    bug_id = read_in_sight(service(), caller(), bug_id)
    if doubts := doubts_about_linking(service(), bug_id, faults, meant_for):
        confirm(f"Link bug {bug_id} all the same?", "Link anyway", points=doubts)
    link_bug_to_all(service(), caller(), bug_id, [(f.crd, f.check, f.path) for f in faults])
    return done(f"Bug {bug_id} is linked.", "pages.bug", bug_id=bug_id)


@form("/bugs/<bug:bug_id>/unlink")
def unlink(bug_id: BugId) -> Outcome:
    fault = _typed_fault()
    if points := what_rests_on(service(), caller(), Link(bug_id, **vars(fault))):
        confirm(f"Remove the link to {fault}?", "Remove it", points=points)
    unlink_bug(service(), caller(), bug_id, **vars(fault))
    return done("The link is removed. You can undo that under Links.")


@form("/bugs/<bug:bug_id>/relink")
def undo_unlink(bug_id: BugId) -> Outcome:
    restore_link(service(), caller(), bug_id, **vars(_typed_fault()))
    return done("The link is back.")


@form("/bugs/<bug:bug_id>/verify")
def verify(bug_id: BugId) -> Outcome:
    broken = typed("broken") or None
    view = verify_bug(service(), caller(), bug_id, broken=broken)
    if not (view.verified or broken):
        unmet = (each.message for each in view.conditions if not each.met)
        raise Conflict(f"bug {view.id} is not verified. {next(unmet, view.note or '')}")
    named = f"{broken} shows the fault." if broken else ""
    return done(f"{named} Bug {view.id} is verified.".strip() if view.verified else named)


@form("/bugs/<bug:bug_id>/exempt")
def exempt(bug_id: BugId) -> Outcome:
    view = exempt_bug(service(), caller(), bug_id, exempt=not typed("undo"))
    return done(f"crdtrack {'writes nothing' if view.exempted_by else 'may write again'} to it.")


def _typed_fault() -> Fault:
    return Fault(typed("crd"), typed("check"), typed("path"))
