"""Any bug as its page shows it, and what people are told before they add or remove a link."""

from collections.abc import Collection, Iterator

from crdtrack.advisories.store import holders_of
from crdtrack.bugs.evidence import target_release
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.bugs.store.links import links_as_stated, links_of, with_relatives
from crdtrack.bugs.store.mirror import is_tracked, load_bugs
from crdtrack.checks.catalog import COMPARISONS
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import common_rules
from crdtrack.history.store.builds import newest_of_streams
from crdtrack.history.store.contents import crd_names
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.history.store.streams import all_streams
from crdtrack.model.bugs import Bug, BugId, Fault, Link
from crdtrack.model.history import FailureState
from crdtrack.model.people import Actor, Role
from crdtrack.model.releases import Release
from crdtrack.service import Service
from crdtrack.service.views import View
from crdtrack.triage.store import names_in_builds
from crdtrack.verification.store import verifications_of
from crdtrack.verification.views import BugView, show_bug


def present_key(service: Service, bug_id: BugId) -> BugId:
    """Another, if the bug has moved."""
    with service.database.read() as tx:
        mirrored = load_bugs(tx, [bug_id]).get(bug_id)
    return (mirrored.bug.moved_to if mirrored else None) or bug_id


def show_known_bug(service: Service, reader: Actor, bug_id: BugId) -> BugView | None:
    """None if it is not mirrored. A bug that someone only looked at is not for a viewer."""
    with service.database.read() as tx:
        is_known = (
            is_tracked(tx, bug_id)
            or (reader.role is not Role.VIEWER and load_bugs(tx, [bug_id]))
            or links_as_stated(tx, [bug_id], removed=True)
            or verifications_of(tx, [bug_id])
        )
    return show_bug(service, reader, bug_id) if is_known else None


class LinkChoices(View):
    crds: list[str]
    checks: list[str]
    removed: list[Link]
    """The links that someone took off this bug."""


def show_link_choices(
    service: Service, bug_id: BugId, release: str | None, crd: str | None
) -> LinkChoices:
    """The CRDs are those of `release`. Suites have thousands of tests, so only `crd`'s come."""
    with service.database.read() as tx:
        tracked = next((each for each in service.config.releases if str(each) == release), None)
        checks = common_rules(tx).checks
        offered = [n for n, check in checks.items() if n.count(":") < 2 or check.only_crd == crd]
        present = links_of(tx, [bug_id])
        return LinkChoices(
            crds=sorted(_crds_of(tx, tracked) if tracked else crd_names(tx)),
            checks=list(dict.fromkeys((*offered, *COMPARISONS))),
            removed=[k for k in links_as_stated(tx, [bug_id], removed=True) if k not in present],
        )


def doubts_about_linking(
    service: Service, bug_id: BugId, faults: Collection[Fault], meant_for: Release | None
) -> list[str]:
    """Why these links to a mirrored bug would not do what they seem to. Empty if they would."""
    with service.database.read() as tx:
        bug = load_bugs(tx, [bug_id])[bug_id].bug
        doubts = list(_doubts(service, tx, bug, faults, meant_for))
        advisories = holders_of(tx, [bug_id]).get(bug_id)
    if doubts and advisories:
        doubts.append(f"It is in {', '.join(advisories)}, whose readiness will depend on the link")
    return doubts


def _doubts(
    service: Service, tx: Transaction, bug: Bug, faults: Collection[Fault], meant: Release | None
) -> Iterator[str]:
    config, release = service.config, target_release(service, bug)
    if meant and not (
        meant.product in config.products_at(bug.filed_in) and config.may_be_for(bug, meant)
    ):
        aim = release or " ".join(filter(None, (bug.product, ", ".join(bug.targets))))
        yield f"Bug {bug.id} is for {aim}, and this failure is in {meant}"
        yield f"A link is judged in its bug's own release, so {meant} still needs a bug"
    if release and (held := _crds_of(tx, release)):
        # A CRD that no build holds at all is refused, with a guess at what was meant.
        for crd in sorted({each.crd for each in faults} & crd_names(tx) - held):
            if not list_failures(tx, FailureFilter(release=release, crd=crd)):
                yield f"The newest builds of {release} have no {crd}, so the link cannot pass there"


def what_rests_on(service: Service, reader: Actor, link: Link) -> list[str]:
    """What changes if the link is removed. Empty if there is no such link for this reader."""
    with service.database.read() as tx:
        mirrored = load_bugs(tx, [link.bug]).get(link.bug)
        related = links_of(tx, with_relatives(tx, [link.bug]))
        if not (mirrored and reader.may_see(mirrored.bug) and link in related):
            return []
        return list(_consequences(service, tx, mirrored.bug, link, related))


def _consequences(
    service: Service, tx: Transaction, bug: Bug, link: Link, related: Collection[Link]
) -> Iterator[str]:
    lost = {link}
    while heirs := {
        each
        for each in related
        if each not in lost and each.fault == link.fault and each.via in {k.bug for k in lost}
    }:
        lost |= heirs
    losers, kept = sorted({each.bug for each in lost}), set(related) - lost

    if service.stage(bug).is_verified:
        yield f"The bug stays {bug.state}, but nothing warns it if this fault returns"
    elif any(each.bug == bug.id for each in kept):
        yield "The bug can then be verified on its other links alone"
    else:
        yield "crdtrack can no longer verify the bug"
    for heir in (each for each in losers if each != bug.id):
        yield f"Bug {heir} has this link from it, and loses it too"
    if not kept:
        yield "The fix leaves the backport matrix, with its gaps"
    advisories = {name for names in holders_of(tx, losers).values() for name in names}
    for name in sorted(advisories):
        yield f"Advisory {name} no longer requires this check to pass for it"
    release = target_release(service, bug)
    only = FailureFilter(release=release, crd=link.crd, check=link.check, state=FailureState.OPEN)
    is_kept = any((each.bug, subject_of(each)) == (bug.id, subject_of(link)) for each in kept)
    if release and not is_kept and list_failures(tx, only):
        yield f"The open failure in {release} loses this bug"


def _crds_of(tx: Transaction, release: Release) -> set[str]:
    streams = all_streams(tx)
    heads = [b.id for name, b in newest_of_streams(tx).items() if streams[name].release == release]
    return {each.crd for each in names_in_builds(tx, heads)}
