"""The audit trail, events, deliveries and planned writes."""

from flask import render_template

from crdtrack.access.store import Outcome
from crdtrack.access.views import list_audit
from crdtrack.model.messages import DeliveryState
from crdtrack.model.text import count
from crdtrack.outbox.actions import replay
from crdtrack.outbox.views import list_deliveries, list_destinations, list_events
from crdtrack.triage.actions import approve_plan
from crdtrack.triage.views import list_plans
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import asked, asked_bug, asked_choice, asked_number, pages
from crdtrack.web.pages.forms import done, form, typed

ROWS_ON_A_PAGE = 50


@pages.get("/activity")
def activity() -> str:
    view = list_audit(
        service(),
        caller(),
        bug=asked_bug("bug"),
        action=asked("action"),
        after=asked_number("after"),
        limit=ROWS_ON_A_PAGE,
    )
    return render_template("pages/audit.html", view=view)


@pages.get("/activity/events")
def events() -> str:
    view = list_events(service(), caller(), after=asked_number("after"), limit=ROWS_ON_A_PAGE)
    return render_template("pages/events.html", view=view)


@pages.get("/activity/deliveries")
def deliveries() -> str:
    view = list_deliveries(
        service(),
        caller(),
        destination=asked("destination"),
        state=asked_choice("state", DeliveryState),
        event=asked_number("event") or None,
        after=asked_number("after"),
        limit=ROWS_ON_A_PAGE,
    )
    return render_template(
        "pages/deliveries.html",
        view=view,
        destinations=list_destinations(service(), caller()).destinations,
        states=list(DeliveryState),
    )


@form("/activity/deliveries/replay")
def replay_dead() -> Outcome:
    queued = replay(service(), caller(), typed("destination")).queued
    return done(f"Queued again: {count(len(queued), 'message')}.", "pages.deliveries")


@pages.get("/activity/plans")
def plans() -> str:
    return render_template("pages/plans.html", view=list_plans(service(), caller()))


@form("/activity/plans/approve")
def approve() -> Outcome:
    bug = approve_plan(service(), caller(), typed("plan"))
    return done(f"The write to bug {bug.id} is approved.", "pages.bug", bug_id=bug.id)
