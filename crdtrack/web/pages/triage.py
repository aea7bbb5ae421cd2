"""Failures, with the forms that give one a bug."""

from contextlib import suppress
from functools import partial

from flask import render_template

from crdtrack.access.store import Outcome
from crdtrack.advisories.views import list_waivers
from crdtrack.dashboards.failures import Selection, list_briefs, show_failure
from crdtrack.dashboards.timelines import show_timeline
from crdtrack.model.bugs import Fault, parse_bug_id
from crdtrack.model.errors import BadInput
from crdtrack.model.releases import Release
from crdtrack.triage.actions import cancel_filing, file_bug, suggest_bugs
from crdtrack.triage.evidence import ProposalView
from crdtrack.triage.views import show_proposals, waiting_filings
from crdtrack.web.access import caller, service
from crdtrack.web.pages.bugs import link_asking_first, ticked_proposals
from crdtrack.web.pages.common import ID, pages, writing_is_on
from crdtrack.web.pages.filters import Part, asked, asked_choice, asked_number
from crdtrack.web.pages.forms import done, file_asking_first, form, found, typed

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
        site=site,
        writes=writing_is_on(site),
    )


@form(f"/failures/<{ID}:failure_id>/link")
def link_failure(failure_id: int) -> Outcome:
    view = show_failure(service(), caller(), failure_id)
    bug_id = service().parse_bug(typed("bug"))
    faults = [Fault(view.crd, view.check, typed("path")), *ticked_proposals(bug_id)]
    return link_asking_first(bug_id, faults, Release.of(view.product, view.release))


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
