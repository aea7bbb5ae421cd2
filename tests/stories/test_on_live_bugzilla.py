"""Whole stories on any real Bugzilla. They run on the stand-in too, to show that it tells the same.

The server keeps the bugs of earlier runs, so each story is about a CRD of its own. It needs
the server's `version` also as a target, and the older release's X.Y.0 as a version.
"""

from uuid import uuid4

import pytest

from tests.support.live_bugzilla import LIVE, bugzilla_server
from tests.support.set_up_costs import variants
from tests.support.world import bad, build_name, good, stream


@pytest.fixture(scope="module", params=["upstream", LIVE])
def server(request):
    with bugzilla_server(request.param) as server:
        yield server


class Story:
    """The server's `version` is of the newer release, and its `target` of the older."""

    def __init__(self, world, server, protocol):
        self.world, self.server, self.person = world, server, server.person
        self.newer, self.older = (v.rpartition(".")[0] for v in (server.version, server.target))
        self.crd = f"widgets.g{uuid4().hex[:12]}.example.com"
        (world.folder / "key").write_text(server.key)
        world.person = self.person
        world.settings |= {
            "streams": [stream("nightly", self.newer), stream("nightly", self.older)],
            "owners": {self.crd.partition(".")[2]: {"component": server.component}},
        }
        named = {name: getattr(server, name) for name in ("url", "product", "release_field")}
        world.configure_bugzilla(**named, protocol=protocol, workflow={"on_qa": server.status})

    def publish(self, release, day, crd):
        self.world.publish(build_name("nightly", day, release), crd(name=self.crd))

    def sync(self):
        tally = self.world.sync()
        assert tally.problems == []
        return tally

    def answer(self, *command):
        done = self.world.run(*command, "--format", "json")
        assert done.status == 0, done.stderr
        return done.json

    def bugs(self):
        """Those that name the CRD in their summary."""
        found = self.person._send("GET", f"bug?summary={self.crd}")["bugs"]
        return sorted(bug["id"] for bug in found)

    def reported_by_a_person(self):
        usual = {name: getattr(self.server, name) for name in ("product", "component", "version")}
        return self.person.file(
            f"oc explain {self.crd} is empty",
            **usual | {"target": self.server.version, "op_sys": "All", "platform": "All"},
            status=self.server.status,
        )


@pytest.fixture(params=variants("rest", "xmlrpc"))
def story(request, world, server):
    story = Story(world, server, request.param)
    story.publish(story.older, 1, bad)
    story.publish(story.newer, 1, good)
    story.sync()
    story.publish(story.newer, 2, bad)
    story.sync()
    return story


def test_a_linked_bug_is_verified_once_and_not_again_after_a_person_objects(story):
    world, person, bug = story.world, story.person, story.reported_by_a_person()
    story.answer("bug", "link", bug, "--crd", story.crd, "--check", "explain")
    assert story.sync().verified == []

    story.publish(story.newer, 3, good)
    assert (story.sync().verified, story.sync().verified) == ([bug], [])

    (comment,) = person.comments(bug)
    assert world.status(bug) == "VERIFIED"
    assert all(build_name("nightly", day, story.newer) in comment for day in (2, 3))
    assert [each["bug"] for each in world.sent("bug.verified")] == [bug]
    person.update(bug, status=story.server.status)
    story.sync()
    assert (world.status(bug), person.comments(bug)) == (story.server.status, [comment])


def test_a_filing_that_bugzilla_refuses_is_corrected_and_makes_one_bug(story):
    world, failure = story.world, story.world.failure(story.crd, release=story.newer).id
    world.configure_bugzilla(new_bug_fields={"severity": "no such severity"})
    refused = world.run("bug", "file", failure)
    assert refused.status == 2
    assert "does not know a value" in refused.stderr
    assert story.bugs() == []

    world.configure_bugzilla(new_bug_fields={"severity": story.server.severity})
    bug = story.answer("bug", "file", failure)["bug"]
    story.sync()

    filed = story.person.bug(bug)
    assert (filed["severity"], filed["keywords"]) == (story.server.severity, ["Regression"])
    assert story.bugs() == world.failure(story.crd, release=story.newer).bugs == [bug]


def test_a_clone_is_filed_once_and_verified_by_its_own_release(story):
    world, person, bug = story.world, story.person, story.reported_by_a_person()
    story.answer("bug", "link", bug, "--crd", story.crd, "--check", "explain")
    story.publish(story.newer, 3, good)
    story.sync()

    clone = story.answer("backport", "clone", bug, "--release", story.older)["bug"]

    assert world.run("backport", "clone", bug, "--release", story.older).status != 0
    assert (story.bugs(), person.bug(clone)["depends_on"]) == ([bug, clone], [bug])
    person.update(clone, status=story.server.status)
    assert story.sync().verified == []
    story.publish(story.older, 4, good)
    assert story.sync().verified == [clone]
    releases = story.answer("backports", bug)["releases"]
    assert {name: (each["state"], each["bugs"]) for name, each in releases.items()} == {
        story.newer: ("verified", [bug]),
        story.older: ("verified", [clone]),
    }
