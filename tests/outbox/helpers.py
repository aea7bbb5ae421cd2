from crdtrack.access.actions import create_token
from crdtrack.history.events import StreamStale
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.outbox.events import announce
from crdtrack.outbox.views import list_deliveries, list_destinations
from crdtrack.scheduler.jobs import deliver
from crdtrack.service.tally import Tally
from crdtrack.web.app import create_app


def hook(receiver, name="team", **settings):
    return {"name": name, "url": receiver.url, "secret_file": "secret", **settings}


def happens(world, key=1, problem=None):
    event = StreamStale(
        product="openshift",
        release="4.3",
        stream="nightly",
        polled_at=None,
        stale_after_seconds=60,
        problem=problem,
    )
    with world.service.database.write() as tx:
        announce(world.service, tx, event, key)


def a_round(world, *, due_only=True, **wait):
    world.wait(**wait)
    tally = Tally()
    deliver(world.service, tally, due_only=due_only)
    return tally


def states(world, **filters):
    return [each.state for each in list_deliveries(world.service, SERVICE, **filters).deliveries]


def destination(world, name="team", reader=SERVICE):
    return next(d for d in list_destinations(world.service, reader).destinations if d.name == name)


def api(world, role, sees_restricted=False):
    owner = Actor(f"{role}-{sees_restricted}", Role(role), sees_restricted)
    client = create_app(world.service).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = (
        f"Bearer {create_token(world.service, SERVICE, owner)}"
    )
    return client
