"""The links that count for a bug: those that people stated, and those that other bugs pass on."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from crdtrack.model.bugs import Bug, Link, LinkOrigin
from crdtrack.policy.whiteboard import links_in


def effective_links(
    bugs: Mapping[int, Bug], stated: Iterable[Link], removed: Collection[Link]
) -> list[Link]:
    """`bugs` holds whole families. A link that a person removed is not inherited again."""
    links = dict.fromkeys([*stated, *(link for bug in bugs.values() for link in links_in(bug))])
    waiting = list(links)
    while waiting:
        link = waiting.pop(0)
        for heir, origin in _heirs(bugs[link.bug], bugs):
            passed = replace(link, bug=heir.id, origin=origin, via=link.bug)
            if passed not in links and passed not in removed:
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


def _heirs(bug: Bug, bugs: Mapping[int, Bug]) -> Iterator[tuple[Bug, LinkOrigin]]:
    if (heir := bugs.get(bug.duplicate_of or 0)) and _is_as_private(heir, bug):
        yield heir, LinkOrigin.DUPLICATE


def _is_as_private(heir: Bug, bug: Bug) -> bool:
    """A link says what a bug is about, so it must not reach people who cannot see that bug."""
    return not bug.restricted or (bool(bug.groups) and set(bug.groups) <= set(heir.groups))
