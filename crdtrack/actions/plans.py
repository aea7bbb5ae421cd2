"""Approving one planned write."""

import re

from crdtrack.actions.bugs import approve_update
from crdtrack.actions.filing import file_bug
from crdtrack.model.bugs import LARGEST_BUG_ID
from crdtrack.model.errors import NotFound
from crdtrack.model.people import Actor
from crdtrack.model.writes import Action
from crdtrack.reports.bugs import BugView, show_bug
from crdtrack.service import Service

_PLAN_ID = re.compile(rf"({'|'.join(Action)})-(\d{{1,10}})", re.ASCII)


def approve_plan(service: Service, actor: Actor, plan_id: str) -> BugView:
    """It is decided again first, so nothing is written that the evidence no longer calls for."""
    match = _PLAN_ID.fullmatch(plan_id)
    if not match or not 1 <= int(match[2]) <= LARGEST_BUG_ID:
        raise NotFound(f"{plan_id!r} names no plan, as verify-1234 would")
    action, number = Action(match[1]), int(match[2])
    if action is not Action.FILE:
        return approve_update(service, actor, number, action)
    filed = file_bug(service, actor, number, approve=True).bug
    assert filed
    return show_bug(service, actor, filed)
