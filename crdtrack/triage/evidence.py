"""The links that unlinked bugs seem to call for, and the bug to file for a failure."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from jinja2 import ChoiceLoader, PackageLoader
from pydantic import Field

from crdtrack.bugs.evidence import mirrored_product, target_release
from crdtrack.bugs.policy.links import survivor
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.bugs.store.links import links_as_stated, links_of, links_on, with_relatives
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.bugs.store.queue import load_descriptions, load_queue
from crdtrack.config.settings import OwnerConfig
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import find_failure, is_waived_by_file
from crdtrack.history.policy.runs import is_loss
from crdtrack.history.policy.wording import reproduce_command
from crdtrack.history.store.builds import newest_of_streams, newest_scanned
from crdtrack.history.store.failures import FailureFilter, failure_states, list_failures
from crdtrack.history.store.streams import all_streams
from crdtrack.model.bugs import Bug, BugId, BugTarget, Fault, Link, NewBug, ProductValues
from crdtrack.model.builds import StreamKind
from crdtrack.model.errors import BadInput
from crdtrack.model.history import (
    COMPATIBILITY,
    PRESENCE,
    Failure,
    FailureState,
    StreamFailure,
    Subject,
    key_of,
)
from crdtrack.model.releases import Release
from crdtrack.model.text import did_you_mean, one_line
from crdtrack.model.writes import Action
from crdtrack.service import Service
from crdtrack.service.views import View
from crdtrack.trackers.base import Site
from crdtrack.triage.policy.filing import (
    Filing,
    FilingRequest,
    KnownBug,
    first_appearance,
    objection_to_doubling,
    objection_to_filing,
    predecessors,
    target_for,
    value_for,
)
from crdtrack.triage.policy.proposals import faults_in, propose_links
from crdtrack.triage.store import filings_by_failure, filings_for, names_in_builds
from crdtrack.verification.comments import TEMPLATES

REGRESSION_KEYWORD = "Regression"
_LONGEST_SUMMARY = 255
_TEMPLATES = TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("crdtrack.triage"), PackageLoader("crdtrack.verification")])
)


class ProposalView(View):
    crd: str
    check: str
    path: str
    reason: str
    doubt: str | None = Field(description="If set, it is linked only when its bug is chosen.")
    failure: int | None = Field(description="Null if the check never failed in this release.")
    state: FailureState | None

    def link(self, bug_id: BugId) -> Link:
        return Link(bug_id, self.crd, self.check, self.path)


def unlinked_in(service: Service, tx: Transaction, release: Release) -> list[Bug]:
    """The release's ON_QA bugs that have no link."""
    return [bug for bug in unlinked_bugs(tx) if target_release(service, bug) == release]


def proposed_in(service: Service, tx: Transaction, release: Release) -> list[Link]:
    return _proposed_by_release(service, tx, [release])[release]


def _proposed_by_release(
    service: Service, tx: Transaction, releases: Collection[Release]
) -> dict[Release | None, list[Link]]:
    targets = {bug: target_release(service, bug) for bug in unlinked_bugs(tx)}
    bugs = {bug.id: bug for bug, target in targets.items() if target in releases}
    found: dict[Release | None, list[Link]] = {release: [] for release in releases}
    for bug_id, proposals in proposals_for(service, tx, bugs.values()).items():
        found[targets[bugs[bug_id]]] += (each.link(bug_id) for each in proposals)
    return found


def proposals_for(
    service: Service, tx: Transaction, bugs: Collection[Bug]
) -> dict[BugId, tuple[ProposalView, ...]]:
    bug_ids = [bug.id for bug in bugs]
    texts = dict.fromkeys(bug_ids, "")
    texts |= {bug_id: each.text for bug_id, each in load_descriptions(tx, bug_ids).items()}
    by_release: dict[Release | None, list[Bug]] = {}
    for bug in bugs:
        if faults_in(f"{bug.summary}\n{texts[bug.id]}"):
            by_release.setdefault(target_release(service, bug), []).append(bug)
    removed = set(links_as_stated(tx, bug_ids, removed=True))
    streams, newest, found = all_streams(tx), newest_of_streams(tx), {}
    for release, its_bugs in by_release.items():
        heads = [build.id for name, build in newest.items() if streams[name].release == release]
        crds = names_in_builds(tx, heads)
        failed = failure_states(tx, release) if release else {}
        for bug in its_bugs:
            found[bug.id] = tuple(
                ProposalView(
                    crd=each.link.crd,
                    check=each.link.check,
                    path=each.link.path,
                    reason=each.reason,
                    doubt=each.doubt,
                    failure=number,
                    state=state,
                )
                for each in propose_links(
                    bug,
                    texts[bug.id],
                    crds,
                    failed,
                    is_copied=service.site_of(bug.id).is_copied(texts[bug.id]),
                )
                for number, state in [failed.get(subject_of(each.link), (None, None))]
                if each.link not in removed
            )
    return found


def unlinked_bugs(tx: Transaction) -> list[Bug]:
    queue = load_queue(tx)
    linked = {link.bug for link in links_of(tx, [bug.id for bug in queue])}
    return [bug for bug in queue if bug.id not in linked]


@dataclass(frozen=True)
class Draft:
    failure_id: int
    first_bad: str = ""
    new_bug: NewBug | None = None
    """None if the failure needs no bug, or one cannot be made for it."""
    objection: str | None = None
    can_be_forced: bool = field(default=False, kw_only=True)
    is_needed: bool = True
    tracker: str | None = None
    """Where `new_bug` is to be filed."""


def planned_filings(service: Service, tx: Transaction, site: Site) -> Iterator[Draft]:
    """For the regressions that need a bug, if the config has them filed."""
    if Action.FILE not in site.settings.actions:
        return
    wanted = FailureFilter(state=FailureState.OPEN, regression=True)
    # A product with no tracker is listed under the first, with that as the objection.
    products, first = service.config.products, service.configured_sites[0].name
    releases = {
        each
        for each in service.config.releases
        if (products[each.product].tracker if each.product in products else first) == site.name
    }
    failures = list_failures(tx, wanted, releases=releases)
    drafter = _Drafter(service, tx, failures, filings_by_failure(tx, failures))
    drafts = (drafter.draft(failure_id, None) for failure_id in failures)
    yield from (draft for draft in drafts if draft.is_needed)


def draft_on_request(
    service: Service,
    tx: Transaction,
    failure_id: int,
    request: FilingRequest | None,
    in_place_of: Filing | None,
) -> Draft:
    others = [each for each in filings_for(tx, failure_id) if each != in_place_of]
    drafter = _Drafter(
        service, tx, {failure_id: find_failure(tx, failure_id)}, {failure_id: others}
    )
    return drafter.draft(failure_id, request)


def draft_again(service: Service, tx: Transaction, filing: Filing) -> Draft:
    if not list_failures(tx, FailureFilter(id=filing.failure)):
        return Draft(filing.failure, objection="the check no longer finds it", is_needed=False)
    return draft_on_request(service, tx, filing.failure, filing.request, filing)


def original_of(service: Service, filing: Filing) -> BugId | None:
    """The bug that it clones, if any."""
    return next(iter(service.sites[filing.tracker].ancestors_in(filing.new_bug.description)), None)


def objection_to_component(site: Site, bug: NewBug, *, asked: bool) -> str | None:
    """A person may file whatever `actions` lists, but only in the allowed components."""
    limits = site.settings.limits(site.name)
    limits = replace(limits, actions=frozenset({Action.FILE})) if asked else limits
    return limits.objection(Action.FILE, bug.component, None)


def has_shipped(tx: Transaction, release: Release) -> bool:
    """A stable stream of it has a build that is no candidate."""
    stable = (
        s for s in all_streams(tx).values() if (s.release, s.kind) == (release, StreamKind.STABLE)
    )
    builds = filter(None, (newest_scanned(tx, stream) for stream in stable))
    return any("-" not in (build.version or build.name) for build in builds)


class _Drafter:
    """Reads what is known of some failures' bugs once, for all of their drafts."""

    def __init__(
        self,
        service: Service,
        tx: Transaction,
        failures: Mapping[int, Failure],
        filings: Mapping[int, Sequence[Filing]],
    ) -> None:
        self._service, self._failures, self._filings = service, failures, filings
        self._linked: dict[Subject, set[BugId]] = defaultdict(set)
        for link in links_on(tx, {failure.subject for failure in failures.values()}):
            self._linked[subject_of(link)].add(link.bug)
        named = set[BugId]().union(*self._linked.values())
        named |= {filing.bug for each in filings.values() for filing in each if filing.bug}
        self._bugs = {i: each.bug for i, each in load_bugs(tx, named).items()}
        survivors = with_relatives(tx, (bug.id for bug in self._bugs.values() if bug.duplicate_of))
        self._bugs |= {i: each.bug for i, each in load_bugs(tx, survivors - named).items()}
        self._stages = {
            i: service.stage(survivor(bug, self._bugs)) for i, bug in self._bugs.items()
        }
        releases = {failure.release for failure in failures.values()}
        self._targets = {i: BugTarget(bug.filed_in, bug.targets) for i, bug in self._bugs.items()}
        self._may_be_for = cache(service.config.may_be_for)
        self._choices = cache(
            lambda p: mirrored_product(tx, service.sites[p.tracker], p.name).choices
        )
        self._has_shipped = cache(partial(has_shipped, tx))
        self._losses = cache(partial(_losses, tx))
        self._proposed = cache(partial(_proposed_by_release, service, tx, releases))

    def draft(self, failure_id: int, request: FilingRequest | None) -> Draft:
        """`request` is None when nobody asked."""
        config, failure = self._service.config, self._failures[failure_id]
        filings = self._filings[failure_id]
        known, asked = self._known_bugs(failure, filings), request is not None
        if objection := objection_to_filing(failure, known, filings, asked=asked):
            return Draft(failure_id, objection=objection, is_needed=False)
        if not asked and is_waived_by_file(self._service, failure):
            return Draft(failure_id, objection="its stream's waivers accept it", is_needed=False)
        if same := self._same_loss(failure):
            objection = f"it is the same loss as failure {same}: file that one"
            return Draft(failure_id, objection=objection, is_needed=False)
        request = request or FilingRequest()
        proposed = () if request.force else self._proposed()[failure.release]
        if objection := objection_to_doubling([Fault(*failure.subject)], proposed):
            # The schedule's is listed as held back, since it waits for a person.
            return Draft(failure_id, objection=objection, is_needed=not asked, can_be_forced=True)
        owner = _owner(request, config.component_of(failure.owner_key))
        try:
            product = config.product_of(failure.release)
            site = self._service.sites[product.tracker]
            new_bug = _new_bug(
                failure,
                site,
                product.name,
                self._choices(product),
                owner,
                predecessors(known),
                shipped=self._has_shipped(failure.release),
            )
        except BadInput as error:
            return Draft(failure_id, objection=str(error))
        new_bug = replace(new_bug, further_fields=site.settings.new_bug_fields)
        objection = objection_to_component(site, new_bug, asked=asked)
        first_bad = first_appearance(failure).first_bad
        return Draft(failure_id, first_bad.name, new_bug, objection, tracker=site.name)

    def _same_loss(self, failure: Failure) -> int | None:
        """The id of the `presence` failure that reports the same lost CRD as this one, if any."""
        crd, check = failure.subject
        is_twin = check == COMPATIBILITY and is_loss(set(map(key_of, failure.findings)))
        return self._losses(failure.release).get(crd) if is_twin else None

    def _known_bugs(self, failure: Failure, filings: Sequence[Filing]) -> list[KnownBug]:
        ours = {filing.bug for filing in filings if filing.bug}
        return [
            KnownBug(
                self._bugs[i],
                self._stages[i],
                i in ours or self._may_be_for(self._targets[i], failure.release),
            )
            for i in sorted(ours | self._linked[failure.subject])
        ]


def _losses(tx: Transaction, release: Release) -> dict[str, int]:
    """The open `presence` failures, by CRD."""
    only = FailureFilter(release=release, check=PRESENCE, state=FailureState.OPEN)
    return {each.subject.crd: number for number, each in list_failures(tx, only).items()}


def _owner(request: FilingRequest, configured: OwnerConfig) -> OwnerConfig:
    """A sub-component belongs to its component, so another component drops the configured one."""
    component = request.component or configured.component
    is_configured = (component or "").casefold() == (configured.component or "").casefold()
    usual = configured.sub_component if is_configured else None
    return OwnerConfig(component=component, sub_component=request.sub_component or usual)


def _new_bug(
    failure: Failure,
    site: Site,
    product: str,
    choices: ProductValues | None,
    owner: OwnerConfig,
    earlier: Sequence[BugId],
    *,
    shipped: bool,
) -> NewBug:
    release, subject = failure.release, failure.subject
    if choices is None:
        raise BadInput(f"the components of {product} have not been read yet: run crdtrack sync")
    version = value_for(release, choices.versions, shipped=False)
    if version is None and "unspecified" not in choices.versions:
        raise BadInput(f"{product} has no version for {release.line} in {site.title}")
    summary = one_line(f"{subject.crd} fails the {subject.check} check in {release.line}")
    return NewBug(
        product=product,
        component=_component(owner, failure.owner_key, product, choices),
        sub_component=owner.sub_component,
        summary=summary[:_LONGEST_SUMMARY],
        description=bug_description(failure, first_appearance(failure), earlier),
        version=version or "unspecified",
        target=target_for(release, choices.targets, shipped=shipped),
        keywords=(REGRESSION_KEYWORD,) if failure.is_regression else (),
    )


def bug_description(failure: Failure, began: StreamFailure, earlier: Sequence[BugId]) -> str:
    good, subject = began.last_good, failure.subject
    commands = [reproduce_command(began.first_bad, subject, good)]
    # The build that shows it to be a regression can be newer than the first bad one.
    showing = (s for s in failure.streams if s.own_regression and s.state is FailureState.OPEN)
    return (
        _TEMPLATES.get_template("file.txt")
        .render(
            failure=failure,
            began=began,
            reached_later=None if began.own_regression else next(showing, None),
            earlier=earlier,
            more="the first command above",
            commands=[*commands, reproduce_command(good, subject)] if good else commands,
        )
        .rstrip()
    )


def _component(owner: OwnerConfig, owner_key: str, product: str, choices: ProductValues) -> str:
    if owner.component is None:
        raise BadInput(f"`owners` names no component for {owner_key}: add one, or choose one")
    by_any_case = {name.casefold(): name for name in choices.components}
    if owner.component.casefold() not in by_any_case:
        hint = did_you_mean(owner.component, choices.components)
        raise BadInput(f"{product} has no component {owner.component}{hint}")
    return by_any_case[owner.component.casefold()]
