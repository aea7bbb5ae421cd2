"""Sentences made from what the jobs and reports return. The story states no result of its own."""

from collections.abc import Iterable

from crdtrack.advisories.actions.advisories import show_readiness_afresh
from crdtrack.advisories.policy.values import Reason
from crdtrack.backports.views import show_family
from crdtrack.demo.stage import Stage
from crdtrack.model.people import Actor, Role
from crdtrack.service.tally import Tally
from crdtrack.verification.views import show_bug

QE = Actor("demo", Role.QE)


def listed(words: Iterable[str]) -> str:
    """Without repeats, as in "a, b and c"."""
    *others, last = list(dict.fromkeys(words)) or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last


def sent(tally: Tally) -> str:
    return f"Sent {', '.join(tally.sent)}." if tally.sent else "Nothing is sent."


def status(stage: Stage, bug: int) -> str:
    """As Bugzilla has it."""
    return f"bug {bug} is {stage.person.bug(bug)['status']}"


def why_not_verified(stage: Stage, bug: int) -> str:
    unmet = (each for each in show_bug(stage.service, QE, bug).conditions if not each.met)
    return " ".join(first_sentences(each.message) for each in unmet)


def first_sentences(text: str, most: int = 1) -> str:
    return ". ".join(text.split(". ")[:most]).rstrip(".") + "."


def readiness(stage: Stage, advisory: str) -> str:
    view = show_readiness_afresh(stage.service, QE, advisory)
    causes = f" by {listed(map(_cause, view.reasons))}" if view.reasons else ""
    return f"{advisory} is {view.readiness}{causes}."


def backports(stage: Stage, bug: int) -> str:
    releases = show_family(stage.service, QE, bug).releases
    return ", ".join(f"{line} {release.state}" for line, release in releases.items())


def _cause(reason: Reason) -> str:
    return reason.crd or (f"bug {reason.bug}" if reason.bug else reason.type)
