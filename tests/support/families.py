"""An installation that tracks 4.1, 4.2 and 4.3, for tests of backports."""

from crdtrack.backports.views import list_gaps, show_family
from crdtrack.verification.actions import link_bug
from crdtrack.verification.views import show_bug
from tests.support.reuse import set_up_once
from tests.support.world import QE, WIDGETS, bad, build_name, good, stream

RELEASES = ("4.1", "4.2", "4.3")


@set_up_once
def track_releases(world, failing=("4.1",)):
    world.configure(streams=[stream("nightly", release) for release in RELEASES])
    for day, release in enumerate(RELEASES, 1):
        world.publish(build_name("nightly", day, release), bad() if release in failing else good())
    assert world.sync().problems == []


def original(world, status="VERIFIED", **fields):
    """The linked bug that backports are cloned from."""
    bug = world.person.file("explain is empty", version="4.1.0", target="4.2.0", **fields)
    world.person.update(bug, status=status)
    link_bug(world.service, QE, bug, WIDGETS, "explain")
    return bug


def family(world, bug, reader=QE):
    return show_family(world.service, reader, bug)


def states(world, bug, reader=QE):
    """After a sync, each release's state and then its bugs."""
    assert world.sync().problems == []
    releases = family(world, bug, reader).releases
    return {name: (each.state, *each.bugs) for name, each in releases.items()}


def gaps(world, reader=QE, **filters):
    found = list_gaps(world.service, reader, **filters).gaps
    return [(gap.bug, gap.release, gap.state) for gap in found]


def origins(world, bug):
    return [(link.origin, link.via) for link in show_bug(world.service, QE, bug).links]
