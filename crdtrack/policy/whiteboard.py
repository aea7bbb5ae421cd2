"""Links that people write in a bug's whiteboard: `crdtrack:CRD/CHECK` or `.../CHECK/PATH`."""

import re

from crdtrack.model.bugs import Bug, Link, LinkOrigin

PREFIX = "crdtrack:"

_TOKEN = re.compile(rf"(?<![\w-]){PREFIX}[^\s,;]*", re.IGNORECASE)
_LINK = re.compile(
    rf"(?i:{PREFIX})(?P<crd>[A-Za-z0-9][A-Za-z0-9.-]*)/(?P<check>\w[\w:.-]*)(?:/(?P<path>[!-~]*))?",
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


def has_token(bug: Bug) -> bool:
    return bool(_tokens(bug))


def _tokens(bug: Bug) -> list[str]:
    return [token.rstrip(_AROUND) for token in _TOKEN.findall(bug.whiteboard.replace("][", "] ["))]
