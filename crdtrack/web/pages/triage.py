"""Failures, bugs and the ON_QA queue, with their forms."""

from contextlib import suppress
from functools import partial

from flask import render_template

from crdtrack.access.store import Outcome
from crdtrack.advisories.actions.waivers import revoke_waiver, waive
from crdtrack.advisories.policy.values import term
from crdtrack.advisories.views import list_waivers
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.dashboards.failures import (
    Selection,
    failures_of,
    list_briefs,
    show_failure,
)
from crdtrack.dashboards.timelines import show_timeline
from crdtrack.model.bugs import BugId, parse_bug_id
from crdtrack.model.errors import BadInput, Conflict
from crdtrack.triage.actions import cancel_filing, file_bug, suggest_bugs
from crdtrack.triage.evidence import ProposalView
from crdtrack.triage.policy.queue import Group
from crdtrack.triage.views import show_proposals, show_queue, waiting_filings
from crdtrack.verification.actions import link_bug_to_all, unlink_bug
from crdtrack.verification.views import show_tracked_bug
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import ID, pages, writing_is_on
from crdtrack.web.pages.filters import Part, asked, asked_choice, asked_number, page_of
from crdtrack.web.pages.forms import done, file_asking_first, form, found, ticked, typed, typed_day

BUGS_ON_A_PAGE = 200
_URGENCY = (
    *(Group.VERIFIABLE, Group.NEEDS_PERSON, Group.NEEDS_OLDER_BUILD),
    *(Group.WAITING_FOR_BUILD, Group.NO_CHECK),
)
FAILURES_ON_A_PAGE = 100


@pages.get("/failures")
def failures() -> str:
    show = asked_choice("show", Selection) or Selection.OPEN
    skip = asked_number("after")
    view = list_briefs(
        service(),
        caller(),
        show=show,
        release=asked("release"),
        operator=asked("operator"),
        check=asked("check"),
        skip=skip,
        limit=FAILURES_ON_A_PAGE,
    )
    part = Part(view.failures, skip, view.counts[show])
    return render_template("pages/failures.html", part=part, counts=view.counts, show=show)


@pages.get(f"/failures/<{ID}:failure_id>")
def failure(failure_id: int) -> str:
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
        proposals = show_proposals(service(), caller(), parse_bug_id(asked("bug") or ""))
    waiting = (each for each in waiting_filings(service(), caller()) if each.failure == failure_id)
    return render_template(
        "pages/failure.html",
        view=view,
        story=show_timeline(service(), caller(), failure_id),
        waivers=given.waivers,
        waiting=next(waiting, None),
        proposals=proposals,
        now=service().now(),
        site=site,
        writes=writing_is_on(site),
    )


@form(f"/failures/<{ID}:failure_id>/link")
def link_failure(failure_id: int) -> Outcome:
    view = show_failure(service(), caller(), failure_id)
    number, chosen = service().parse_bug(typed("bug")), ticked("also")
    also = [p for p in show_proposals(service(), caller(), number) if str(p.link(number)) in chosen]
    if len(also) < len(chosen):
        raise Conflict(f"the queue no longer proposes those links for bug {number}")
    targets = [(view.crd, view.check, typed("path")), *((p.crd, p.check, p.path) for p in also)]
    link_bug_to_all(service(), caller(), number, targets)
    return done(f"Bug {number} is linked.", "pages.bug", bug_id=number)


@form(f"/failures/<{ID}:failure_id>/suggest")
def suggest(failure_id: int) -> Outcome:
    """A POST, as it asks the tracker."""
    return found(alike=suggest_bugs(service(), caller(), failure_id))


@form(f"/failures/<{ID}:failure_id>/file")
def file_failure(failure_id: int) -> Outcome:
    file = partial(file_bug, service(), caller(), failure_id)
    placed = partial(file, component=typed("component"), sub_component=typed("sub_component"))
    filed = file_asking_first("bug", placed)
    return done(f"Bug {filed} is filed.", "pages.bug", bug_id=filed)


@form(f"/failures/<{ID}:failure_id>/file/cancel")
def cancel(failure_id: int) -> Outcome:
    cancel_filing(service(), caller(), failure_id)
    return done("The filing is cancelled.")


@form(f"/failures/<{ID}:failure_id>/waive")
def waive_failure(failure_id: int) -> Outcome:
    view = show_failure(service(), caller(), failure_id)
    release = f"{view.product}/{view.release}"
    terms = typed("reason"), typed_day("until"), typed("cause")
    waiver = waive(service(), caller(), release, view.crd, view.check, *terms)
    return done(f"It is waived {term(waiver.expires_at, view.check)}.")


@form(f"/waivers/<{ID}:waiver>/revoke")
def revoke(waiver: int) -> Outcome:
    revoke_waiver(service(), caller(), waiver)
    return done("The waiver is revoked.")


@pages.get("/bugs/<bug:bug_id>")
def bug(bug_id: BugId) -> str:
    view = show_tracked_bug(service(), caller(), bug_id)
    failures = failures_of(service(), caller(), set(map(subject_of, view.links)))
    return render_template(
        "pages/bug.html", view=view, failures=failures, site=service().site_of(bug_id)
    )


@form("/bugs/<bug:bug_id>/unlink")
def unlink(bug_id: BugId) -> Outcome:
    view = unlink_bug(service(), caller(), bug_id, typed("crd"), typed("check"), typed("path"))
    if view.links:
        return done("The link is removed.")
    return done(f"Bug {bug_id} has no link any more.", "pages.queue")


@pages.get("/bugs")
def queue() -> str:
    """Judged whole, since a bug's place in the order depends on its verdict."""
    view = show_queue(service(), caller(), asked("release"), asked("qa_contact"))
    part = page_of(sorted(view.bugs, key=lambda bug: _URGENCY.index(bug.group)), BUGS_ON_A_PAGE)
    return render_template("pages/queue.html", view=view, part=part)
