"""`sync` and `doctor`, for an admin who is not beside the database."""

from crdtrack.actions.doctor import Examination, examine
from crdtrack.jobs.sync import sync
from crdtrack.jobs.tally import Tally
from crdtrack.model.people import Actor, Role
from crdtrack.service import Service
from crdtrack.store import audit


def sync_now(service: Service, actor: Actor) -> Tally:
    actor.require(Role.ADMIN, "running every job")
    with service.database.write() as tx:
        audit.record(tx, service.now(), actor, "sync.run")
    return sync(service)


def examine_service(service: Service, actor: Actor) -> Examination:
    actor.require(Role.ADMIN, "examining the service")
    return examine(service.config)
