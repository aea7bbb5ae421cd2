"""A world whose one stream follows a loopback release controller."""

from contextlib import contextmanager

from tests.support.controller import FakeController
from tests.support.registry import FakeRegistry
from tests.support.world import nightly, stream

STREAM = stream("nightly")["name"]


def pull(number):
    return f"https://github.com/example/widgets/pull/{number}"


class Controlled:
    """Builds are given by their day."""

    def __init__(self, world, controller, registry):
        self._world, self.controller, self.registry = world, controller, registry
        controller.add_stream(STREAM)
        self.configure()

    def configure(self, backfill=None, **settings):
        source = {"url": self.controller.url, **settings}
        self._world.configure(
            streams=[stream("nightly", layout=None, controller=source, backfill=backfill)]
        )

    def publish(self, day, *crds, phase="Accepted"):
        self._world.publish(nightly(day), *crds)
        self.set_phase(day, phase)

    def set_phase(self, day, phase):
        pull_spec = f"{self.registry.repository}:{nightly(day)}"
        self.controller.publish(STREAM, nightly(day), pull_spec, phase)

    def changelog(self, old, new, *commits):
        self.controller.set_changelog(nightly(old), nightly(new), commits)

    def prune(self, *days):
        for day in days:
            self.controller.prune(STREAM, nightly(day))
            self.registry.delete(nightly(day))

    def sync(self):
        """Run every job, without a problem."""
        tally = self._world.sync()
        assert tally.problems == []
        return tally


@contextmanager
def controlled_stream(world):
    with FakeController() as controller, FakeRegistry(world.layout) as registry:
        yield Controlled(world, controller, registry)
