"""Which links a bug has: stated by a person, in a token on the bug, or passed on by a relative.

A token is `crdtrack:CRD/CHECK` or `crdtrack:CRD/CHECK/PATH`.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from crdtrack.bugs.policy.families import RelatedBugs
from crdtrack.model.bugs import TOKEN_PREFIX, Bug, BugAccess, BugId, Link, LinkOrigin
from crdtrack.model.text import did_you_mean, one_line

_LINK = re.compile(
    rf"(?i:{TOKEN_PREFIX})(?P<crd>[A-Za-z0-9][A-Za-z0-9.-]*)/"
    r"(?P<check>\w(?:[\w:.-]*[\w:-])?)(?:/(?P<path>[!-~]*))?",
    re.ASCII,
)


def token_for(link: Link) -> str:
    return "/".join(filter(None, (f"{TOKEN_PREFIX}{link.crd}", link.check, link.path)))


def token_links(bug_id: BugId, tokens: Iterable[str]) -> list[Link]:
    origin = LinkOrigin.WHITEBOARD
    return [
        Link(bug_id, m["crd"].lower(), m["check"], (m["path"] or "").strip("."), origin)
        for m in filter(None, map(_LINK.fullmatch, tokens))
    ]


def malformed_tokens(tokens: Iterable[str]) -> list[str]:
    return [token for token in tokens if not _LINK.fullmatch(token)]


def token_mistakes(
    bug_id: BugId, tokens: Collection[str], crds: Collection[str], checks: Collection[str]
) -> list[str]:
    """What is wrong with each token. Before the first scan, any CRD's name passes."""
    found = [f"{token} is not {TOKEN_PREFIX}CRD/CHECK[/PATH]" for token in malformed_tokens(tokens)]
    for link in token_links(bug_id, tokens):
        if link.check not in checks:
            found.append(f"{token_for(link)} names no check{did_you_mean(link.check, checks)}")
        elif crds and link.crd not in crds:
            in_full = [crd for crd in sorted(crds) if crd.startswith(link.crd)]
            hint = f"; did you mean {in_full[0]}?" if in_full else did_you_mean(link.crd, crds)
            found.append(f"{token_for(link)} names a CRD that no scanned build holds{hint}")
    return list(map(one_line, found))


@dataclass(frozen=True)
class Inheritance:
    links: Sequence[Link] = ()
    """Those that count."""
    confidential: Sequence[Link] = ()
    """Those that came from a restricted bug. One that is not among `links` is withheld."""


def inherit(
    relatives: RelatedBugs, own: Iterable[Link], removed: Collection[Link], before: Inheritance
) -> Inheritance:
    """Work out every bug's links, passing them on to backports and from duplicates.

    Hiding a bug takes back no link, and a link that a person removed is not inherited again.
    """
    bugs = relatives.bugs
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

    links = _pass_on(relatives, own, earlier, may_have)
    withheld = _pass_on(relatives, links, earlier, lambda link, _: link not in removed)[
        len(links) :
    ]
    entrusted = (k for k in links if k.via and not _is_public(bugs[k.via]) and k not in had_openly)
    return Inheritance(links, [*entrusted, *withheld])


def survivor(bug: Bug, bugs: Mapping[BugId, Bug]) -> Bug:
    """The end of a chain of duplicates, as far as it is known."""
    seen = set()
    while bug.duplicate_of and (heir := bugs.get(bug.duplicate_of)) and bug.id not in seen:
        seen.add(bug.id)
        bug = heir
    return bug


def _pass_on(
    relatives: RelatedBugs,
    first: Iterable[Link],
    earlier: Mapping[Link, Sequence[Link]],
    admits: Callable[[Link, Bug], bool],
) -> list[Link]:
    """`first`, and every link inherited from them. `earlier` has what each passed on before."""
    links = dict.fromkeys(first)
    waiting = deque(links)
    while waiting:
        link = waiting.popleft()
        former = _former_heirs(relatives, link, earlier.get(link, ()))
        for heir, origin in (*_heirs(relatives, link), *former):
            passed = replace(link, bug=heir.id, origin=origin, via=link.bug)
            if passed not in links and admits(passed, relatives.bugs[link.bug]):
                links[passed] = None
                waiting.append(passed)
    return list(links)


def _heirs(relatives: RelatedBugs, link: Link) -> Iterator[tuple[Bug, LinkOrigin]]:
    bug = relatives.bugs[link.bug]
    if bug.duplicate_of and (heir := relatives.bugs.get(bug.duplicate_of)):
        yield heir, LinkOrigin.DUPLICATE
    # Every backport had it from the source. Passed on, it would return to the source's release.
    if link.origin is not LinkOrigin.BACKPORT:
        yield from ((heir, LinkOrigin.BACKPORT) for heir in relatives.backports(bug))


def _former_heirs(
    relatives: RelatedBugs, link: Link, earlier: Iterable[Link]
) -> Iterator[tuple[Bug, LinkOrigin]]:
    """Bugs that inherited this link keep it while their relation to its bug cannot be read."""
    bug = relatives.bugs[link.bug]
    for passed in earlier:
        heir = relatives.bugs[passed.bug]
        if passed.origin is LinkOrigin.DUPLICATE:
            holds = bug.access is not BugAccess.READABLE
        else:
            holds = relatives.may_be_backport(bug, heir)
        if holds:
            yield heir, passed.origin


def _is_public(bug: Bug) -> bool:
    return bug.access is BugAccess.READABLE and not bug.restricted


def _is_as_private(heir: Bug, bug: Bug) -> bool:
    """Whether all who can see `heir` can see `bug`. A link tells what its bug is about."""
    return _is_public(bug) or (bool(bug.groups) and set(bug.groups) <= set(heir.groups))
