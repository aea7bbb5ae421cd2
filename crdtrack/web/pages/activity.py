"""The audit trail, events, deliveries and planned writes."""

from flask import render_template

from crdtrack.access.store import Outcome
from crdtrack.access.views import list_audit
from crdtrack.model.messages import EVENT_TYPES, DeliveryState, MessageType
from crdtrack.model.text import count
from crdtrack.outbox.actions import replay
from crdtrack.outbox.views import list_deliveries, list_destinations, list_events
from crdtrack.triage.actions import approve_plan
from crdtrack.triage.views import list_plans
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import pages
from crdtrack.web.pages.filters import asked, asked_among, asked_bug, asked_choice, asked_number
from crdtrack.web.pages.forms import done, form, typed
from crdtrack.web.pages.sentences import ACTIONS, MESSAGES, entry_sentences, tell_events

ROWS_ON_A_PAGE = 50


@pages.get("/activity")
def activity() -> str:
    view = list_audit(
        service(),
        caller(),
        bug=asked_bug("bug"),
        action=asked("action", ACTIONS),
        after=asked_number("after"),
        limit=ROWS_ON_A_PAGE,
    )
    return render_template("pages/audit.html", view=view, sentences=entry_sentences(view.entries))


@pages.get("/activity/events")
def events() -> str:
    kind = asked_among("type", EVENT_TYPES)
    view = list_events(
        service(),
        caller(),
        type=MessageType(kind) if kind else None,
        bug=asked_bug("bug"),
        after=asked_number("after"),
        limit=ROWS_ON_A_PAGE,
    )
    told = tell_events(view.events)
    return render_template("pages/events.html", view=view, told=told, kinds=MESSAGES)


@pages.get("/activity/deliveries")
def deliveries() -> str:
    destinations = list_destinations(service(), caller()).destinations
    view = list_deliveries(
        service(),
        caller(),
        destination=asked("destination", [each.name for each in destinations]),
        state=asked_choice("state", DeliveryState),
        event=asked_number("event") or None,
        after=asked_number("after"),
        limit=ROWS_ON_A_PAGE,
    )
    return render_template(
        "pages/deliveries.html",
        view=view,
        destinations=destinations,
        kinds=MESSAGES,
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
    return done(f"The write to bug {bug.id} is approved.")
