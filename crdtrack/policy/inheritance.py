"""The links that count for a bug: those that people stated, and those that other bugs pass on."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from crdtrack.model.bugs import Bug, Link, LinkOrigin
from crdtrack.policy.families import Kinship
from crdtrack.policy.whiteboard import links_in


def effective_links(
    kinship: Kinship, stated: Iterable[Link], removed: Collection[Link]
) -> list[Link]:
    """A link that a person removed is not inherited again."""
    bugs = kinship.bugs
    links = dict.fromkeys([*stated, *(link for bug in bugs.values() for link in links_in(bug))])
    waiting = deque(links)
    while waiting:
        link = waiting.popleft()
        for heir, origin in _heirs(kinship, link):
            passed = replace(link, bug=heir.id, origin=origin, via=link.bug)
            is_new = passed not in links and passed not in removed
            if is_new and _is_as_private(heir, bugs[link.bug]):
                links[passed] = None
                waiting.append(passed)
    return list(links)


def survivor(bug: Bug, bugs: Mapping[int, Bug]) -> Bug:
    """The end of a chain of duplicates, as far as it is known."""
    seen = set()
    while (heir := bugs.get(bug.duplicate_of or 0)) and bug.id not in seen:
        seen.add(bug.id)
        bug = heir
    return bug


def _heirs(kinship: Kinship, link: Link) -> Iterator[tuple[Bug, LinkOrigin]]:
    bug = kinship.bugs[link.bug]
    if heir := kinship.bugs.get(bug.duplicate_of or 0):
        yield heir, LinkOrigin.DUPLICATE
    # Every backport had it from the source. Passed on, it would return to the source's release.
    if link.origin is not LinkOrigin.BACKPORT:
        yield from ((heir, LinkOrigin.BACKPORT) for heir in kinship.backports(bug))


def _is_as_private(heir: Bug, bug: Bug) -> bool:
    """A link says what a bug is about, so it must not reach people who cannot see that bug."""
    return not bug.restricted or (bool(bug.groups) and set(bug.groups) <= set(heir.groups))
