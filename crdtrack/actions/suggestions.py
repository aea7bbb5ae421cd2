"""Looking in Bugzilla for bugs that may be about a failure. Nothing is stored or linked."""

from collections.abc import Sequence
from datetime import timedelta

from pydantic import Field

from crdtrack.model.bugs import Bug, BugQuery
from crdtrack.model.history import Failure
from crdtrack.model.people import Actor, Role
from crdtrack.policy.links import subject_of
from crdtrack.policy.mentions import Names, faults_in
from crdtrack.policy.proposals import propose_links
from crdtrack.policy.suggestions import Resemblance, resemblance
from crdtrack.reports.failures import find_failure
from crdtrack.reports.views import View
from crdtrack.service import Service
from crdtrack.store.links import links_as_stated, links_of
from crdtrack.store.names import names_in_builds

CHANGED_WITHIN = timedelta(days=365)
MOST_DESCRIPTIONS = 30
MOST_SUGGESTIONS = 10


class Suggestion(View):
    bug: int
    url: str
    summary: str
    status: str
    resolution: str | None
    restricted: bool
    component: str
    targets: tuple[str, ...]
    other_release: bool = Field(description="A link to it would be judged in another release.")
    reasons: tuple[str, ...]
    path: str = Field(description="The field that it names. A link should be narrowed to that.")
    doubt: str | None


class Suggestions(View):
    failure: int
    crd: str
    check: str
    suggestions: list[Suggestion] = Field(description="The likeliest first.")
    unread: int = Field(description="How many further bugs were judged by their summaries alone.")


def suggest_bugs(service: Service, actor: Actor, failure: int) -> Suggestions:
    actor.require(Role.QE, "searching Bugzilla")
    settings = service.config.require_bugzilla()
    with service.database.read() as tx:
        failed = find_failure(tx, failure)
        builds = [b.id for s in failed.streams for b in (s.first_bad, s.last_good) if b]
        crds = names_in_builds(tx, builds)
    names = next(
        (each for each in crds if each.crd == failed.subject.crd), Names(failed.subject.crd)
    )
    products = (service.config.bugzilla_product(failed.release),)
    with service.tracker() as tracker:
        since = tracker.clock() - CHANGED_WITHIN
        query = BugQuery(products, changed_since=since, mentions=names.search_terms())
        bugs = _undecided(service, failed, list(filter(actor.may_see, tracker.search(query))))
        bugs.sort(key=lambda bug: _promise(bug, failed, names), reverse=True)
        descriptions = tracker.descriptions([bug.id for bug in bugs[:MOST_DESCRIPTIONS]])
    alike = {
        bug: found
        for bug in bugs
        if (found := resemblance(failed, names, bug.summary, descriptions.get(bug.id, "")))
    }

    def rank(item: tuple[Bug, Resemblance]) -> tuple[object, ...]:
        bug, found = item
        in_release = service.config.may_be_for(bug, failed.release)
        return in_release, not bug.resolution, found.score, bug.id

    return Suggestions(
        failure=failure,
        crd=failed.subject.crd,
        check=failed.subject.check,
        suggestions=[
            Suggestion(
                bug=bug.id,
                url=settings.bug_url(bug.id),
                summary=bug.summary,
                status=bug.status,
                resolution=bug.resolution or None,
                restricted=bug.restricted,
                component=bug.component,
                targets=bug.targets,
                other_release=not service.config.may_be_for(bug, failed.release),
                reasons=found.reasons,
                path=found.path,
                doubt=_doubt(bug, descriptions.get(bug.id, ""), failed, crds),
            )
            for bug, found in sorted(alike.items(), key=rank, reverse=True)[:MOST_SUGGESTIONS]
        ],
        unread=len(bugs[MOST_DESCRIPTIONS:]),
    )


def _undecided(service: Service, failure: Failure, bugs: list[Bug]) -> list[Bug]:
    """Without those that are linked to it, or that someone unlinked from it."""
    bug_ids = [bug.id for bug in bugs]
    with service.database.read() as tx:
        links = links_of(tx, bug_ids) + links_as_stated(tx, bug_ids, removed=True)
    decided = {link.bug for link in links if subject_of(link) == failure.subject}
    return [bug for bug in bugs if bug.id not in decided]


def _doubt(bug: Bug, description: str, failure: Failure, crds: Sequence[Names]) -> str | None:
    """What the queue would say against this link."""
    proposals = propose_links(bug, description, crds, ())
    for each in proposals:
        if subject_of(each.link) == failure.subject:
            return each.doubt
    return f"its text better fits {proposals[0].link}" if proposals else None


def _promise(bug: Bug, failure: Failure, names: Names) -> tuple[object, ...]:
    """Whose description is most worth a request."""
    has_fault = failure.subject.check in faults_in(bug.summary)
    return has_fault, bool(names.mention_in(bug.summary)), not bug.resolution, bug.id
