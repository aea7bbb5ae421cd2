from flask import Response
from pydantic import Field

from crdtrack.actions import clones
from crdtrack.reports.plans import FilingView
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Id, Input, ReleaseName, guarded, reply

routes = guarded("clones", "Filing the backport that a release lacks.")


class FamilyPath(Input):
    bug: Id


class NewClone(Input):
    release: ReleaseName
    approve: bool = Field(default=False, description="File it although writing is off.")


@routes.post("/backports/<int:bug>/clones", responses={200: FilingView, 201: FilingView})
def create_clone(path: FamilyPath, body: NewClone) -> Response:
    """File the clone that a release lacks

    Answers 409 if it has one. With writing off, 200 only shows the clone. Needs the qe role.
    """
    view = clones.create_clone(service(), caller(), path.bug, **dict(body))
    return reply(view, 201 if view.bug else 200)
