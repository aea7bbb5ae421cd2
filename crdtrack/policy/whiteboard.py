"""Links that people write in a bug's whiteboard: `crdtrack:CRD/CHECK` or `.../CHECK/PATH`."""

import re
from collections.abc import Collection

from crdtrack.model.bugs import Bug, Link, LinkOrigin
from crdtrack.model.text import did_you_mean, one_line

PREFIX = "crdtrack:"

# Not the host in http://crdtrack:8080/.
_TOKEN = re.compile(rf"(?<![\w-])(?<!//){PREFIX}[^\s,;]*", re.IGNORECASE)
_LINK = re.compile(
    rf"(?i:{PREFIX})(?P<crd>[A-Za-z0-9][A-Za-z0-9.-]*)/"
    r"(?P<check>\w(?:[\w:.-]*[\w:-])?)(?:/(?P<path>[!-~]*))?",
    re.ASCII,
)
# Whiteboards are full of [tags], and sentences end in a full stop.
_AROUND = ".])\"'`"


def token_for(link: Link) -> str:
    return "/".join(filter(None, (f"{PREFIX}{link.crd}", link.check, link.path)))


def links_in(bug: Bug) -> list[Link]:
    matches = filter(None, map(_LINK.fullmatch, _tokens(bug)))
    return [
        Link(
            bug.id,
            m["crd"].lower(),
            m["check"],
            (m["path"] or "").strip("."),
            LinkOrigin.WHITEBOARD,
        )
        for m in matches
    ]


def malformed_tokens(bug: Bug) -> list[str]:
    return [token for token in _tokens(bug) if not _LINK.fullmatch(token)]


def mistakes(bug: Bug, crds: Collection[str], checks: Collection[str]) -> list[str]:
    """Before the first scan no CRD is known, and any name may be right."""
    found = [f"{token} is not {PREFIX}CRD/CHECK[/PATH]" for token in malformed_tokens(bug)]
    for link in links_in(bug):
        if link.check not in checks:
            found.append(f"{token_for(link)} names no check{did_you_mean(link.check, checks)}")
        elif crds and link.crd not in crds:
            in_full = [crd for crd in sorted(crds) if crd.startswith(link.crd)]
            hint = f"; did you mean {in_full[0]}?" if in_full else did_you_mean(link.crd, crds)
            found.append(f"{token_for(link)} names a CRD that no scanned build holds{hint}")
    return list(map(one_line, found))


def has_token(bug: Bug) -> bool:
    return bool(_tokens(bug))


def _tokens(bug: Bug) -> list[str]:
    return [token.rstrip(_AROUND) for token in _TOKEN.findall(bug.whiteboard.replace("][", "] ["))]
