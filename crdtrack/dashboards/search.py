"""Finding things: the search box, the choices of each filter, and what records mention."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, NamedTuple

from pydantic import Field

from crdtrack.advisories.store import WaivedFailure, names_by_id, search_advisories, waived_failures
from crdtrack.bugs.evidence import bugs_on_qa
from crdtrack.bugs.store.mirror import is_tracked, linked_bugs_in, load_bugs
from crdtrack.bugs.views import BugBrief, bug_brief
from crdtrack.dashboards.failures import FailureBrief, briefs_in_order
from crdtrack.db.database import Transaction
from crdtrack.db.state import stored_releases
from crdtrack.history.evidence import known_streams
from crdtrack.history.store.builds import (
    builds_by_id,
    builds_with_names,
    newest_of_streams,
    search_builds,
)
from crdtrack.history.store.changelogs import builds_with_pull
from crdtrack.history.store.failures import (
    FailureFilter,
    failed_checks,
    known_operators,
    list_failures,
    most_urgent,
)
from crdtrack.history.store.results import shipped_in
from crdtrack.history.views.builds import BuildView, build_view
from crdtrack.model.bugs import BugId, pull_request_url
from crdtrack.model.builds import Build
from crdtrack.model.errors import BadInput
from crdtrack.model.history import Failure
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.service import Service
from crdtrack.service.views import View

MOST_OF_A_KIND = 25
_LONGEST_SHORT_NAME = 16
_STAMPED = re.compile(r".*-\d{4}-(\d\d-\d\d)-(\d\d)(\d\d)\d\d")
_STAMP = re.compile(r"((?:\d{4}-)?\d\d-\d\d) +(\d\d):(\d\d)")
_BUG_WORD = re.compile(r"(?:bug +)?#?", re.I)


def short_name(build: str) -> str:
    """What tells a build from the others of its stream, as the grid prints it."""
    if match := _STAMPED.fullmatch(build):
        return f"{match[1]} {match[2]}:{match[3]}"
    return build if len(build) <= _LONGEST_SHORT_NAME else f"…{build[1 - _LONGEST_SHORT_NAME :]}"


def _part_of_name(text: str) -> str:
    """Undoes `short_name`."""
    return _STAMP.sub(r"\1-\2\3", text.lstrip("…")) or text


class CrdHit(View):
    name: str
    operator: str
    build: str = Field(description="The newest that ships it.")
    build_id: int


class UntrackedBug(View):
    """The text names a bug that has no link. The tracker was not asked whether it exists."""

    id: BugId
    tracker: str = Field(description="Such as `Bugzilla`.")
    url: str


class Hits(View):
    bug: BugBrief | None = None
    untracked_bug: UntrackedBug | None = None
    pull_request: str | None = Field(default=None, description="`builds` then brought it.")
    operators: list[str] = Field(default_factory=list)
    crds: list[CrdHit] = Field(default_factory=list)
    failures: list[FailureBrief] = Field(default_factory=list, description="Of those CRDs.")
    builds: list[BuildView] = Field(default_factory=list)
    advisories: list[str] = Field(default_factory=list)
    more: bool = Field(default=False, description="Whether some were left out.")


def search(service: Service, reader: Actor, q: str) -> Hits:
    """A bug's text is never searched, so no hit can tell what a restricted one says."""
    text = q.strip()
    if not text:
        return Hits()
    with service.database.read() as tx:
        if pull := pull_request_url(text):
            return Hits(pull_request=pull, builds=list(map(build_view, builds_with_pull(tx, pull))))
        hits, bug = _by_name(service, reader, tx, text), bug_named(service, text)
        if bug and is_tracked(tx, bug):
            found = bug_brief(service, reader, load_bugs(tx, [bug])[bug].bug)
            return hits.model_copy(update={"bug": found})
    # A part of a name, such as RHBA-2020, can look like a key.
    if isinstance(bug, int) or (bug and hits == Hits()):
        site = service.site_of(bug)
        untracked = UntrackedBug(id=bug, tracker=site.title, url=site.bug_url(bug))
        return hits.model_copy(update={"untracked_bug": untracked})
    return hits


def bug_named(service: Service, text: str) -> BugId | None:
    """By its number, its key, or its address in a tracker of ours. "Bug" or "#" may come first."""
    with suppress(BadInput):
        return service.parse_bug(_BUG_WORD.sub("", text, count=1))
    return None


def _by_name(service: Service, reader: Actor, tx: Transaction, text: str) -> Hits:
    most, lower = MOST_OF_A_KIND, text.lower()
    newest = sorted(newest_of_streams(tx).values(), key=lambda build: build.built_at)
    shipped = shipped_in(tx, newest, text)
    rows = [(build, each) for build in newest for each in shipped[build.id]]
    operators = sorted({each.operator for _, each in rows if lower in each.operator.lower()})
    crds = {
        each.crd: CrdHit(name=each.crd, operator=each.operator, build=b.name, build_id=b.id)
        for b, each in rows
        if lower in each.crd.lower()
    }
    names = sorted(crds, key=lambda name: (not name.startswith(lower), name))[:most]
    # A CRD that no build ships any longer is still found by its whole name.
    failures = list(most_urgent(tx, FailureFilter(), most + 1, crds={*names, lower}))
    builds = search_builds(tx, _part_of_name(text), most + 1)
    advisories = search_advisories(tx, text, most + 1)
    return Hits(
        operators=operators[:most],
        crds=[crds[name] for name in names],
        failures=briefs_in_order(service, reader, tx, failures[:most]),
        builds=[build_view(build) for build in builds[:most]],
        advisories=advisories[:most],
        more=max(map(len, (operators, crds, failures, builds, advisories))) > most,
    )


class BuildFinder:
    """Verdicts, advisories and events cite a build by name, which several builds may have."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._named: dict[str, list[tuple[Release, Build]]] = {}

    def read(self, names: Iterable[str | None]) -> None:
        """Spares a list one query for each of its rows."""
        unread = set(filter(None, names)) - self._named.keys()
        if not unread:
            return
        self._named |= {name: [] for name in unread}
        with self._service.database.read() as tx:
            releases = {each.name: each.release for each in known_streams(self._service, tx)}
            for build in builds_with_names(tx, unread):
                if build.stream in releases:
                    self._named[build.name].append((releases[build.stream], build))

    def id_of(
        self,
        name: str,
        release: str | None = None,
        stream: str | None = None,
        digest: str | None = None,
    ) -> int | None:
        """If its tag moved and no digest says which is meant, the last to bear the name."""
        self.read([name])
        fitting = [
            build.id
            for its_release, build in self._named[name]
            if release in (None, str(its_release))
            and stream in (None, build.stream)
            and digest in (None, build.digest, build.image_digest)
        ]
        return max(fitting, default=None)


class AuditSubjects(NamedTuple):
    """What entries of the audit trail know only by id."""

    advisories: dict[int, str]
    waivers: dict[int, WaivedFailure]
    failures: dict[int, Failure]
    builds: dict[int, Build]


def audit_subjects(service: Service, details: Collection[Mapping[str, Any]]) -> AuditSubjects:
    def ids(key: str) -> set[int]:
        return {each[key] for each in details if each.get(key)}

    with service.database.read() as tx:
        return AuditSubjects(
            names_by_id(tx, ids("advisory")),
            waived_failures(tx, ids("waiver")),
            list_failures(tx, FailureFilter(), ids=ids("failure")),
            builds_by_id(tx, ids("pinned_id")),
        )


def _releases(service: Service, reader: Actor, tx: Transaction) -> list[str]:
    releases = service.config.releases | stored_releases(tx)
    return [str(each) for each in reversed(service.config.succession.in_order(releases))]


def _qa_contacts(service: Service, reader: Actor, tx: Transaction) -> list[str]:
    return _people(bug.qa_contact for bug in bugs_on_qa(service, tx) if reader.may_see(bug))


def _assignees(service: Service, reader: Actor, tx: Transaction) -> list[str]:
    sites = service.configured_sites
    bugs = (bug for site in sites for bug in linked_bugs_in(tx, site.name, [], or_unresolved=True))
    return _people(bug.assignee for bug in bugs if reader.may_see(bug))


def _people(logins: Iterable[str]) -> list[str]:
    return sorted({login.casefold() for login in logins if login})


CHOICES: dict[str, Callable[[Service, Actor, Transaction], list[str]]] = {
    "release": _releases,
    "operator": lambda service, reader, tx: sorted(known_operators(tx)),
    "check": lambda service, reader, tx: sorted(failed_checks(tx)),
    "qa_contact": _qa_contacts,
    "assignee": _assignees,
}
"""By the name of each filter that several pages may have."""


def list_choices(service: Service, reader: Actor, name: str) -> list[str]:
    with service.database.read() as tx:
        return CHOICES[name](service, reader, tx)


def stream_names(service: Service, release: str | None) -> list[str]:
    with service.database.read() as tx:
        only = service.release(tx, release) if release else None
        return [each.name for each in known_streams(service, tx) if only in (None, each.release)]


def meant_by(text: str, choices: Collection[str]) -> list[str]:
    """The choices that equal the text, or else have it as a word. Case only settles a tie."""
    folded = text.casefold()
    word = re.compile(rf"(?<![^\W_]){re.escape(folded)}(?![^\W_])")
    return (
        [each for each in choices if each == text]
        or [each for each in choices if each.casefold() == folded]
        or [each for each in choices if word.search(each.casefold())]
    )


def similar_to(text: str, choices: Collection[str]) -> list[str]:
    folded = text.casefold()
    holding = [each for each in choices if folded in each.casefold()]
    return holding or get_close_matches(folded, choices, cutoff=0.75)
