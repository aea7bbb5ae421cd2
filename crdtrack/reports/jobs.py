"""Jobs that are failing, and those among them that are set aside."""

from datetime import datetime

from pydantic import Field

from crdtrack.model.people import Actor
from crdtrack.reports.views import Page, View, one_more, paged
from crdtrack.service import Service
from crdtrack.store import failing_jobs
from crdtrack.store.failing_jobs import FailingJob


class JobView(View):
    id: int
    name: str
    attempts: int = Field(description="Since it last succeeded.")
    tried_at: datetime
    error: str
    set_aside_until: datetime | None = Field(description="When it gets another try by itself.")


class Jobs(Page):
    jobs: list[JobView]


def list_jobs(service: Service, reader: Actor, *, after: int = 0, limit: int | None = None) -> Jobs:
    with service.database.read() as tx:
        found = failing_jobs.list_jobs(tx, after, one_more(limit))
    jobs, cursor = paged(found, limit, lambda job: job.id)
    return Jobs(jobs=[job_view(job, service.now()) for job in jobs], next=cursor)


def job_view(job: FailingJob, now: datetime) -> JobView:
    return JobView(
        id=job.id,
        name=job.name,
        attempts=job.attempts,
        tried_at=job.tried_at,
        error=job.error or "it has not finished: it is running, or its process died",
        set_aside_until=job.set_aside_until if job.is_set_aside(now) else None,
    )
