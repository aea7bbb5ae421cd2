"""Bringing back a job that was set aside."""

from dataclasses import replace

from crdtrack.model.errors import NotFound
from crdtrack.model.people import Actor, Role
from crdtrack.reports.jobs import JobView, job_view
from crdtrack.service import Service
from crdtrack.store import audit, failing_jobs


def retry_job(service: Service, actor: Actor, job: int) -> JobView:
    """It runs when it is next due: for a scan, at its stream's next poll."""
    actor.require(Role.ADMIN, "retrying a job")
    with service.database.write() as tx:
        found = failing_jobs.find_job(tx, job_id=job)
        if found is None:
            raise NotFound(f"there is no failing job {job}")
        failing_jobs.bring_back(tx, found.name)
        audit.record(tx, service.now(), actor, "job.retry", name=found.name)
    return job_view(replace(found, set_aside_until=None), service.now())
