"""See Also takes only addresses that Bugzilla knows for some tracker's bug or pull request."""

import re

from crdtrack.demo.bugzilla import values
from crdtrack.demo.bugzilla.faults import Code, Fault
from crdtrack.demo.bugzilla.values import Params

_GITHUB = re.compile(r"https?(://(?i:github\.com)/[^/]+/[^/]+/(?:issues|pull)/\d+(?:[?#].*)?)")
# Bugzilla and Jira. The real one knows a few more, and takes the numbers of its own bugs.
_OTHERS = re.compile(r"https?://[^/]+/(?:.*/)?(?:show_bug\.cgi\?id=\d+|browse/[A-Z]{2,}-\d+)")


def edited(current: set[str], request: Params) -> set[str]:
    """Addresses are compared whatever their case. There is `add` and `remove`, and no `set`."""
    kept = {url.lower(): url for url in current}
    for url in map(_checked, values.words(request.get("add"))):
        kept.setdefault(url.lower(), url)
    for url in values.words(request.get("remove")):
        kept.pop(url.lower(), None)
    return set(kept.values())


def _checked(url: str) -> str:
    if match := _GITHUB.fullmatch(url):
        return f"https{match[1]}"
    if _OTHERS.fullmatch(url):
        return url
    raise Fault(Code.BAD_SEE_ALSO, f"{url!r} is not the address of a bug or a pull request.")
