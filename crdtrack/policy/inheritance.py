"""The links that count for a bug: those that people stated, and those that other bugs pass on."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from crdtrack.model.bugs import Bug, BugAccess, Link, LinkOrigin
from crdtrack.policy.families import Kinship
from crdtrack.policy.whiteboard import links_in


@dataclass(frozen=True)
class Inheritance:
    links: Sequence[Link] = ()
    """Those that count."""
    confidential: Sequence[Link] = ()
    """Those that came from a restricted bug. One that is not among `links` is withheld."""


def inherit(
    kinship: Kinship, stated: Iterable[Link], removed: Collection[Link], before: Inheritance
) -> Inheritance:
    """Hiding a bug takes back no link, and one that a person removed is not inherited again."""
    bugs = kinship.bugs
    had = {link for link in before.links if link.via}
    had_openly = had.difference(before.confidential)
    earlier = defaultdict(list)
    for link in (*before.links, *before.confidential):
        if link.via:
            earlier[replace(link, bug=link.via)].append(link)

    def may_have(link: Link, source: Bug) -> bool:
        heir = bugs[link.bug]
        is_no_news = link in (had if heir.restricted else had_openly)
        return link not in removed and (is_no_news or _is_as_private(heir, source))

    own = [*stated, *(link for bug in bugs.values() for link in links_in(bug))]
    links = _pass_on(kinship, own, earlier, may_have)
    withheld = _pass_on(kinship, links, earlier, lambda link, _: link not in removed)[len(links) :]
    entrusted = (k for k in links if k.via and not _is_public(bugs[k.via]) and k not in had_openly)
    return Inheritance(links, [*entrusted, *withheld])


def survivor(bug: Bug, bugs: Mapping[int, Bug]) -> Bug:
    """The end of a chain of duplicates, as far as it is known."""
    seen = set()
    while (heir := bugs.get(bug.duplicate_of or 0)) and bug.id not in seen:
        seen.add(bug.id)
        bug = heir
    return bug


def _pass_on(
    kinship: Kinship,
    first: Iterable[Link],
    earlier: Mapping[Link, Sequence[Link]],
    admits: Callable[[Link, Bug], bool],
) -> list[Link]:
    """`first`, and then all that comes of them. `earlier` has what each had passed on before."""
    links = dict.fromkeys(first)
    waiting = deque(links)
    while waiting:
        link = waiting.popleft()
        former = _former_heirs(kinship, link, earlier.get(link, ()))
        for heir, origin in (*_heirs(kinship, link), *former):
            passed = replace(link, bug=heir.id, origin=origin, via=link.bug)
            if passed not in links and admits(passed, kinship.bugs[link.bug]):
                links[passed] = None
                waiting.append(passed)
    return list(links)


def _heirs(kinship: Kinship, link: Link) -> Iterator[tuple[Bug, LinkOrigin]]:
    bug = kinship.bugs[link.bug]
    if heir := kinship.bugs.get(bug.duplicate_of or 0):
        yield heir, LinkOrigin.DUPLICATE
    # Every backport had it from the source. Passed on, it would return to the source's release.
    if link.origin is not LinkOrigin.BACKPORT:
        yield from ((heir, LinkOrigin.BACKPORT) for heir in kinship.backports(bug))


def _former_heirs(
    kinship: Kinship, link: Link, earlier: Iterable[Link]
) -> Iterator[tuple[Bug, LinkOrigin]]:
    """A tie that can no longer be seen is taken to hold."""
    bug = kinship.bugs[link.bug]
    for passed in earlier:
        heir = kinship.bugs[passed.bug]
        if passed.origin is LinkOrigin.DUPLICATE:
            holds = bug.access is not BugAccess.READABLE
        else:
            holds = kinship.may_be_backport(bug, heir)
        if holds:
            yield heir, passed.origin


def _is_public(bug: Bug) -> bool:
    return bug.access is BugAccess.READABLE and not bug.restricted


def _is_as_private(heir: Bug, bug: Bug) -> bool:
    """A link says what a bug is about, so it must not reach people who cannot see that bug."""
    return _is_public(bug) or (bool(bug.groups) and set(bug.groups) <= set(heir.groups))
