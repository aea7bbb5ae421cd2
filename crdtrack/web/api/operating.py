from flask import Response

from crdtrack.actions import backups
from crdtrack.actions import operating as actions
from crdtrack.actions.doctor import Examination
from crdtrack.jobs.tally import Tally
from crdtrack.model.people import Role
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import guarded, reply

routes = guarded("operating", "Running the service. These routes need the admin role.", Role.ADMIN)


@routes.post("/sync", responses={200: Tally})
def sync_now() -> Response:
    """Run every scheduled job once

    Answers when nothing is left to do. `problems` lists what went wrong without stopping the rest.
    """
    return reply(actions.sync_now(service(), caller()))


@routes.post("/examination", responses={200: Examination})
def examine_service() -> Response:
    """Try everything that the config names, and say what to mend"""
    return reply(actions.examine_service(service(), caller()))


@routes.post("/restore/confirmation", responses={200: backups.RestoreConfirmation})
def confirm_restore() -> Response:
    """Confirm that what a restore lost has been redone

    Until then, writes to Bugzilla wait as in a dry run, and no advisory is ready.
    """
    return reply(backups.confirm_restore(service(), caller()))
