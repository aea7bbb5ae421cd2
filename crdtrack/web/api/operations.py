"""Running the service: jobs, tokens, events and webhooks."""

from flask import Response
from pydantic import Field, StrictBool

from crdtrack.access import actions as access_actions
from crdtrack.access import views as access_views
from crdtrack.model.messages import DeliveryState, MessageType
from crdtrack.model.people import Role
from crdtrack.operations import backups, doctor
from crdtrack.operations.doctor import Examination
from crdtrack.outbox import actions as outbox_actions
from crdtrack.outbox import views as outbox_views
from crdtrack.scheduler import actions as scheduler_actions
from crdtrack.scheduler import views as scheduler_views
from crdtrack.service.tally import Tally
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import BugName, Id, Input, Number, PageQuery, Text, guarded, reply

operating_routes = guarded(
    "operating", "Running the service. These routes need the admin role.", Role.ADMIN
)


@operating_routes.post("/sync", responses={200: Tally})
def sync_now() -> Response:
    """Run every scheduled job once

    Answers when nothing is left to do. `problems` lists what went wrong without stopping the rest.
    """
    return reply(scheduler_actions.sync_now(service(), caller()))


@operating_routes.post("/examination", responses={200: Examination})
def examine_service() -> Response:
    """Try everything that the config names, and say what to mend"""
    return reply(doctor.examine_service(service(), caller()))


@operating_routes.post("/restore/confirmation", responses={200: backups.RestoreConfirmation})
def confirm_restore() -> Response:
    """Confirm that what a restore lost has been redone

    Until then, writes to the tracker wait as in a dry run, and no advisory is ready.
    """
    return reply(backups.confirm_restore(service(), caller()))


job_routes = guarded("jobs", "Background jobs that are failing.")


class JobPath(Input):
    job: Id


@job_routes.get("/jobs", responses={200: scheduler_views.Jobs})
def list_jobs(query: PageQuery) -> Response:
    """List the jobs that have failed since they last succeeded"""
    return reply(scheduler_views.list_jobs(service(), caller(), **dict(query)))


@job_routes.post("/jobs/<int:job>/retry", responses={200: scheduler_views.JobView})
def retry_job(path: JobPath) -> Response:
    """Let a job that was set aside run when it is next due

    Needs the admin role.
    """
    return reply(scheduler_actions.retry_job(service(), caller(), path.job))


token_routes = guarded(
    "tokens", "Who may use the API. These routes need the admin role.", Role.ADMIN
)


class TokenPath(Input):
    name: Text


class TokenInput(Input):
    name: Text
    role: Role
    sees_restricted: StrictBool = Field(
        default=False, description="Only a caller who has this grant can give it."
    )
    expires_in: Text | None = Field(default=None, description="Such as `12h` or `90d`.")


@token_routes.get("/tokens", responses={200: access_views.Tokens})
def list_tokens(query: PageQuery) -> Response:
    """List the tokens, without their secrets"""
    return reply(access_views.list_tokens(service(), caller(), **dict(query)))


@token_routes.post("/tokens", responses={201: access_views.NewToken})
def issue_token(body: TokenInput) -> Response:
    """Create a token

    A name that is in use is a 409, unless its token has expired.
    """
    return reply(access_actions.issue_token(service(), caller(), **dict(body)), 201)


@token_routes.delete("/tokens/<name>", responses={200: access_views.TokenView})
def revoke_token(path: TokenPath) -> Response:
    """Revoke a token, and sign out whoever signed in with it"""
    return reply(access_actions.revoke_token(service(), caller(), path.name))


event_routes = guarded("events", "What happened, and how the webhooks that tell of it fared.")


class EventQuery(PageQuery):
    type: MessageType | None = None
    bug: BugName | None = None


class DeliveryQuery(PageQuery):
    destination: Text | None = None
    state: DeliveryState | None = None
    event: Id | None = None


class DestinationPath(Input):
    destination: Text


class WhatToReplay(Input):
    delivery: Number | None = Field(default=None, description="By default, every dead letter.")


@event_routes.get("/events", responses={200: outbox_views.Events})
def list_events(query: EventQuery) -> Response:
    """List events, newest first"""
    return reply(outbox_views.list_events(service(), caller(), **dict(query)))


@event_routes.get("/event-types", responses={200: outbox_views.EventTypes})
def list_event_types() -> Response:
    """List the types of event, with the version and JSON Schema of each"""
    return reply(outbox_views.list_event_types(service(), caller()))


@event_routes.get("/deliveries", responses={200: outbox_views.Deliveries})
def list_deliveries(query: DeliveryQuery) -> Response:
    """List webhook messages and writes to trackers, newest first"""
    return reply(outbox_views.list_deliveries(service(), caller(), **dict(query)))


@event_routes.get("/destinations", responses={200: outbox_views.Destinations})
def list_destinations() -> Response:
    """List destinations, with the backlog and last error of each"""
    return reply(outbox_views.list_destinations(service(), caller()))


@event_routes.post("/destinations/<destination>/test", responses={200: outbox_views.DeliveryView})
def send_test(path: DestinationPath) -> Response:
    """Send a test message to a webhook

    The reply's `state` says whether the receiver took it. Needs the admin role.
    """
    return reply(outbox_actions.send_test(service(), caller(), path.destination))


@event_routes.post("/destinations/<destination>/replay", responses={200: outbox_actions.Replay})
def replay(path: DestinationPath, body: WhatToReplay) -> Response:
    """Queue a webhook's dead letters, or one of its messages, again

    Needs the admin role.
    """
    return reply(outbox_actions.replay(service(), caller(), path.destination, body.delivery))
