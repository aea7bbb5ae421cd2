from flask import Response

from crdtrack.actions import plans as actions
from crdtrack.reports import audit, plans
from crdtrack.reports.bugs import BugView
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Id, Input, PageQuery, Text, guarded, reply

routes = guarded("plans", "What crdtrack would write to Bugzilla, and the record of what it did.")


class PlanPath(Input):
    plan: Text


class AuditQuery(PageQuery):
    bug: Id | None = None
    action: Text | None = None


@routes.get("/plans", responses={200: plans.Plans})
def list_plans() -> Response:
    """List every planned write in full"""
    return reply(plans.list_plans(service(), caller()))


@routes.post("/plans/<plan>/approval", responses={200: BugView})
def approve_plan(path: PlanPath) -> Response:
    """Write one plan although writing is off

    It is decided again first. Needs the qe role.
    """
    return reply(actions.approve_plan(service(), caller(), path.plan))


@routes.get("/audit", responses={200: audit.AuditTrail})
def list_audit(query: AuditQuery) -> Response:
    """List decisions and writes, newest first"""
    return reply(audit.list_audit(service(), caller(), **dict(query)))
