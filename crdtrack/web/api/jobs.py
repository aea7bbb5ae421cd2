from flask import Response

from crdtrack.actions import jobs as actions
from crdtrack.reports import jobs
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Id, Input, PageQuery, guarded, reply

routes = guarded("jobs", "Background jobs that are failing.")


class JobPath(Input):
    job: Id


@routes.get("/jobs", responses={200: jobs.Jobs})
def list_jobs(query: PageQuery) -> Response:
    """List the jobs that have failed since they last succeeded"""
    return reply(jobs.list_jobs(service(), caller(), **dict(query)))


@routes.post("/jobs/<int:job>/retry", responses={200: jobs.JobView})
def retry_job(path: JobPath) -> Response:
    """Let a job that was set aside run when it is next due

    Needs the admin role.
    """
    return reply(actions.retry_job(service(), caller(), path.job))
