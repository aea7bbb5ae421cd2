"""Jobs that are failing, and those among them that are set aside."""

from datetime import datetime

from pydantic import Field

from crdtrack.db.database import Transaction
from crdtrack.db.state import FailingJob, list_failing_jobs
from crdtrack.model.people import Actor
from crdtrack.service import Service
from crdtrack.service.views import Page, View, one_more, paged


class JobView(View):
    id: int
    name: str
    attempts: int = Field(description="Since it last succeeded.")
    tried_at: datetime
    error: str
    set_aside_until: datetime | None = Field(description="When it gets another try by itself.")


class Jobs(Page):
    jobs: list[JobView]
    queue_problem: str | None = Field(default=None, description="Why the queue takes no jobs.")


def queue_problem(service: Service, tx: Transaction) -> str | None:
    """On SQLite there is no queue."""
    if not service.database.is_postgres:
        return None
    from crdtrack.scheduler.queue import why_no_job_runs

    return why_no_job_runs(tx)


def list_jobs(service: Service, reader: Actor, *, after: int = 0, limit: int | None = None) -> Jobs:
    with service.database.read() as tx:
        found = list_failing_jobs(tx, after, one_more(limit))
        problem = queue_problem(service, tx)
    jobs, cursor = paged(found, limit, lambda job: job.id)
    return Jobs(
        jobs=[job_view(job, service.now()) for job in jobs], next=cursor, queue_problem=problem
    )


def job_view(job: FailingJob, now: datetime) -> JobView:
    error = job.error or "it has not finished: it is running, or its process died"
    until = job.set_aside_until if job.is_set_aside(now) else None
    return JobView.model_validate(vars(job) | {"error": error, "set_aside_until": until})
