"""Failures, bugs and the ON_QA queue, with their forms."""

from contextlib import suppress
from datetime import date

from flask import render_template, request
from flask.typing import ResponseReturnValue

from crdtrack.advisories.actions.waivers import revoke_waiver, waive
from crdtrack.advisories.policy.values import term
from crdtrack.advisories.views import list_waivers
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.dashboards.failures import (
    Selection,
    by_urgency,
    failures_of,
    list_briefs,
    show_failure,
)
from crdtrack.dashboards.timelines import show_timeline
from crdtrack.model.bugs import BugId, parse_bug_id
from crdtrack.model.errors import BadInput, Conflict
from crdtrack.triage.actions import Suggestions, cancel_filing, file_bug, suggest_bugs
from crdtrack.triage.evidence import ProposalView
from crdtrack.triage.views import FilingView, show_proposals, show_queue, waiting_filings
from crdtrack.verification.actions import link_bug_to_all, unlink_bug
from crdtrack.verification.views import show_tracked_bug
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import (
    ID,
    asked,
    asked_bug,
    asked_choice,
    asked_number,
    attempt,
    done,
    pages,
    typed,
    writing_is_on,
)

BUGS_ON_A_PAGE = 200


@pages.get("/failures")
def failures() -> str:
    show = asked_choice("show", Selection) or Selection.OPEN
    view = list_briefs(
        service(),
        caller(),
        show=show,
        release=asked("release"),
        operator=asked("operator"),
        check=asked("check"),
        after=asked_number("after"),
    )
    rows = by_urgency(view.failures)
    return render_template("pages/failures.html", view=view, rows=rows, show=show)


@pages.get(f"/failures/<{ID}:failure_id>")
def failure(
    failure_id: int, draft: FilingView | None = None, alike: Suggestions | None = None
) -> str:
    view = show_failure(service(), caller(), failure_id)
    release = f"{view.product}/{view.release}"
    given = list_waivers(service(), caller(), release=release, crd=view.crd, check=view.check)
    product = service().config.products.get(view.product)
    site = (
        service().sites[product.tracker]
        if product
        else next(iter(service().configured_sites), None)
    )
    proposals: tuple[ProposalView, ...] = ()
    with suppress(BadInput):
        proposals = show_proposals(service(), caller(), parse_bug_id(request.values.get("bug", "")))
    waiting = (each for each in waiting_filings(service(), caller()) if each.failure == failure_id)
    return render_template(
        "pages/failure.html",
        view=view,
        story=show_timeline(service(), caller(), failure_id),
        waivers=given.waivers,
        alike=alike,
        draft=draft,
        waiting=next(waiting, None),
        proposals=proposals,
        now=service().now(),
        site=site,
        writes=writing_is_on(site),
    )


@pages.post(f"/failures/<{ID}:failure_id>/link")
def link_failure(failure_id: int) -> ResponseReturnValue:
    def act() -> ResponseReturnValue:
        view = show_failure(service(), caller(), failure_id)
        number = service().parse_bug(typed("bug"))
        ticked = request.form.getlist("also")
        also = [
            p for p in show_proposals(service(), caller(), number) if str(p.link(number)) in ticked
        ]
        if len(also) < len(ticked):
            raise Conflict(f"the queue no longer proposes those links for bug {number}")
        targets = [(view.crd, view.check, typed("path")), *((p.crd, p.check, p.path) for p in also)]
        link_bug_to_all(service(), caller(), number, targets)
        return done(f"Bug {number} is linked.", "pages.bug", bug_id=number)

    return attempt(act, lambda: failure(failure_id))


@pages.post(f"/failures/<{ID}:failure_id>/suggest")
def suggest(failure_id: int) -> ResponseReturnValue:
    """A POST, as it asks the tracker."""
    return attempt(
        lambda: failure(failure_id, alike=suggest_bugs(service(), caller(), failure_id)),
        lambda: failure(failure_id),
    )


@pages.post(f"/failures/<{ID}:failure_id>/file")
def file_failure(failure_id: int) -> ResponseReturnValue:
    """With writing off, the bug is shown first, and filed only once it is approved."""

    def act() -> ResponseReturnValue:
        filing = file_bug(
            service(),
            caller(),
            failure_id,
            component=typed("component"),
            sub_component=typed("sub_component"),
            approve=bool(typed("approve")),
            force=bool(typed("force")),
        )
        if filing.bug is None:
            return failure(failure_id, filing)
        return done(f"Bug {filing.bug} is filed.", "pages.bug", bug_id=filing.bug)

    return attempt(act, lambda: failure(failure_id))


@pages.post(f"/failures/<{ID}:failure_id>/file/cancel")
def cancel(failure_id: int) -> ResponseReturnValue:
    def act() -> ResponseReturnValue:
        cancel_filing(service(), caller(), failure_id)
        return done("The filing is cancelled.", "pages.failure", failure_id=failure_id)

    return attempt(act, lambda: failure(failure_id))


@pages.post(f"/failures/<{ID}:failure_id>/waive")
def waive_failure(failure_id: int) -> ResponseReturnValue:
    def act() -> ResponseReturnValue:
        view = show_failure(service(), caller(), failure_id)
        release, until = f"{view.product}/{view.release}", _day(typed("until"))
        terms = typed("reason"), until, typed("cause")
        waiver = waive(service(), caller(), release, view.crd, view.check, *terms)
        message = f"It is waived {term(waiver.expires_at, view.check)}."
        return done(message, "pages.failure", failure_id=failure_id)

    return attempt(act, lambda: failure(failure_id))


@pages.post(f"/failures/<{ID}:failure_id>/waivers/<{ID}:waiver>/revoke")
def revoke(failure_id: int, waiver: int) -> ResponseReturnValue:
    revoke_waiver(service(), caller(), waiver)
    return done("The waiver is revoked.", "pages.failure", failure_id=failure_id)


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise BadInput(f"{text!r} is not a date such as 2030-01-31") from None


@pages.get("/bugs/<bug:bug_id>")
def bug(bug_id: BugId) -> str:
    view = show_tracked_bug(service(), caller(), bug_id)
    failures = failures_of(service(), caller(), set(map(subject_of, view.links)))
    return render_template(
        "pages/bug.html", view=view, failures=failures, site=service().site_of(bug_id)
    )


@pages.post("/bugs/<bug:bug_id>/unlink")
def unlink(bug_id: BugId) -> ResponseReturnValue:
    def act() -> ResponseReturnValue:
        view = unlink_bug(service(), caller(), bug_id, typed("crd"), typed("check"), typed("path"))
        if view.links:
            return done("The link is removed.", "pages.bug", bug_id=bug_id)
        return done(f"Bug {bug_id} has no link any more.", "pages.queue")

    return attempt(act, lambda: bug(bug_id))


@pages.get("/bugs")
def queue() -> str:
    release, qa_contact, after = asked("release"), asked("qa_contact"), asked_bug("after")
    view = show_queue(service(), caller(), release, qa_contact, after=after, limit=BUGS_ON_A_PAGE)
    return render_template("pages/queue.html", view=view)
