"""All that a run has led to, as facts that do not depend on numbering, ports or timing."""

import json
import re
from collections import Counter

from crdtrack.advisories.views import show_readiness
from crdtrack.backports.views import list_gaps
from crdtrack.history.views.builds import list_builds
from crdtrack.model.errors import NotFound
from tests.faults.story import ADVISORY, all_bugs
from tests.support.world import QE

IRREVOCABLE = ("bug", "comment", "webhook", "changed webhook")
"""The kinds of fact that catching up cannot take back."""

_INCIDENTAL = re.compile(
    r"127\.0\.0\.1:\d+|crdtrack-?[a-z]+-?[0-9a-f]{8,}|Bug #\d+|OCPBUGS-\d+|/failures/\d+"
)


def outcome(world, receivers):
    bugs = all_bugs(world)
    names = {bug.id: f"{bug.summary} [{bug.target}]" for bug in bugs}
    facts = [*_in_the_tracker(bugs, names), *_in_crdtrack(world, names)]
    for number, receiver in enumerate(receivers):
        facts += _received(number, list(receiver.messages), names)
    return Counter((kind, _as_text(details)) for kind, *details in facts)


def describe(expected, found):
    differences = {"missing": expected - found, "unexpected": found - expected}
    return "\n".join(
        f"{how} {kind}: {details}"
        for how, facts in differences.items()
        for kind, details in sorted(facts.elements())
    )


def _in_the_tracker(bugs, names):
    for bug in bugs:
        name = names[bug.id]
        yield "bug", name
        yield "status", name, bug.status
        for text in bug.texts:
            yield "comment", name, text
        for *kind, other in bug.links:
            yield "link", name, kind, names.get(other)


def _in_crdtrack(world, names):
    for build in list_builds(world.service, QE).builds:
        yield "build", build.name, build.state
    for failure in world.failures():
        streams = {name: (s.state, s.first_bad, s.last_good) for name, s in failure.streams.items()}
        bugs = sorted(names.get(bug, "") for bug in failure.bugs)
        subject = failure.release, failure.crd, failure.check
        yield "failure", subject, failure.state, failure.regression, streams, bugs
    for gap in list_gaps(world.service, QE).gaps:
        yield "gap", names.get(gap.bug), gap.release, gap.state
    try:
        answer = show_readiness(world.service, QE, ADVISORY)
    except NotFound:
        return
    yield "readiness", answer.readiness, answer.build, sorted(r.type for r in answer.reasons)


def _received(number, messages, names):
    first = {}
    for message in messages:
        if first.setdefault(message["id"], message) != message:
            yield "changed webhook", number, message
    for message in first.values():
        yield "webhook", number, message["type"], _gist(message["type"], message["data"], names)


def _gist(kind, data, names):
    if kind.startswith("advisory."):  # Its reasons are those of the moment that it was noticed.
        return data["advisory"], data["previous"]
    if kind.startswith("bug."):
        return data | {"bug": names.get(data["bug"]), "url": None}
    return data | {"failures": [failure | {"id": None} for failure in data.get("failures", ())]}


def _as_text(details):
    return _INCIDENTAL.sub("_", json.dumps(details, sort_keys=True))
