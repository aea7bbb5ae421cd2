"""What developers, testers and the build system do, in chapters.

Each chapter yields the commands that its people run. The next begins once crdtrack has caught up.
"""

import shutil
from typing import NamedTuple

from tests.support.jira_world import JiraWorld
from tests.support.world import bad, build_name, good, stream

ADVISORY = "RHBA-2020:0062"
STREAMS = (("nightly", "4.2"), ("nightly", "4.3"), ("ci", "4.3"))


class Seen(NamedTuple):
    id: int | str
    summary: str
    target: str
    status: str
    texts: list[str]
    """The description and the comments."""
    links: list[tuple]


def all_bugs(world):
    person, bugs = world.person, []
    if isinstance(world, JiraWorld):
        for bug in map(person.bug, person.search("order by key")):
            texts = [bug["description"], *person.comments(bug["key"])]
            bugs.append(
                Seen(bug["key"], bug["summary"], bug["target"], bug["status"], texts, bug["links"])
            )
        return bugs
    for bug in person.bugs():
        texts = [each["text"] for each in person.all_comments(bug["id"])]
        links = [("depends on", other) for other in bug["depends_on"]]
        bugs.append(
            Seen(bug["id"], bug["summary"], bug["target_milestone"], bug["status"], texts, links)
        )
    return bugs


def settings(repository):
    def in_registry(kind, release):
        source = {"repository": repository, "tags": f"{release}.0-0.{kind}-*"}
        return stream(kind, release, layout=None, registry=source)

    return {
        "streams": [in_registry(*each) for each in STREAMS],
        "owners": {"example.com": {"component": "Samples"}},
        "backports": {"digest": False},  # What it holds depends on the minute that it is sent.
    }


class Story:
    """`size` CRDs fail from the start, and as many regress, each in a build of its own."""

    def __init__(self, world, size):
        assert 1 <= size <= 6, "the builds must fit in a month"
        self._world, self._person, self._day = world, world.person, 0
        self._old = [f"old{n}s.example.com" for n in range(size)]
        self._new = [f"new{n}s.example.com" for n in range(size)]
        self._unattended = "unattendeds.example.com"
        self._linked = []
        self._crds = {name: good(name=name) for name in self._new}
        self._crds |= {name: bad(name=name) for name in (*self._old, self._unattended)}
        self._shipped = {each: dict(self._crds) for each in STREAMS}

    @property
    def chapters(self):
        return [
            self.the_first_builds_are_found,
            self.bugs_are_linked,
            self.the_nightly_fixes_them,
            self.backports_and_an_advisory_are_made,
            self.regressions_are_filed_and_block_the_advisory,
            self.ci_verifies_their_fixes,
            self.the_nightlies_catch_up,
        ]

    def the_first_builds_are_found(self):
        for kind, release in STREAMS:
            self._build(kind, release, {})
        return []

    def bugs_are_linked(self):
        statuses = dict.fromkeys(self._old, "ON_QA") | {self._unattended: "POST"}
        bugs = {
            crd: self._person.file(f"{crd} has no description", version="4.2.0", target="4.3.0")
            for crd in statuses
        }
        for crd, bug in bugs.items():
            self._person.update(bug, status=statuses[crd])
        self._linked = [bugs[crd] for crd in self._old]
        return [("bug", "link", n, "--crd", crd, "--check", "explain") for crd, n in bugs.items()]

    def the_nightly_fixes_them(self):
        for crd in self._old:
            self._build("nightly", "4.3", _fixed(crd, self._unattended))
        return []

    def backports_and_an_advisory_are_made(self):
        bugs = [word for bug in self._linked for word in ("--bug", bug)]
        return [
            *(("backport", "clone", bug, "--release", "4.2") for bug in self._linked),
            ("advisory", "create", ADVISORY, "--release", "4.3", *bugs),
        ]

    def regressions_are_filed_and_block_the_advisory(self):
        for crd in self._new:
            self._build("nightly", "4.3", {crd: bad(name=crd)})
        return []

    def ci_verifies_their_fixes(self):
        for bug in all_bugs(self._world):
            if bug.status.upper() == "NEW":
                self._person.update(bug.id, status="ON_QA")
        self._build("ci", "4.3", self._shipped["nightly", "4.3"])
        self._build("ci", "4.3", _fixed(*self._new))
        return []

    def the_nightlies_catch_up(self):
        for crd in self._new:
            self._build("nightly", "4.3", _fixed(crd))
        self._build("nightly", "4.2", _fixed(*self._old))
        return []

    def push(self, served):
        """A chapter's builds appear together, so that each run has the same to decide on."""
        shutil.copy(self._world.layout / "index.json", served / "next")
        (served / "next").replace(served / "index.json")

    def _build(self, kind, release, changes):
        self._day += 1
        crds = self._shipped[kind, release]
        crds |= changes
        self._world.publish(build_name(kind, self._day, release), *crds.values())


def _fixed(*names):
    return {name: good(1, name=name) for name in names}
