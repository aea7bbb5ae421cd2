"""One spelling for a pull request, so that a tracker's and a changelog's can be compared."""

import re

_ADDRESS = re.compile(
    r"https?://(?:www\.)?(?P<repository>[\w.-]{1,253}(?::\d{1,5})?(?:/[\w.-]{1,100}){2})"
    r"/pull/0*(?P<number>[1-9]\d{0,9})(?:[/?#]\S*)?",
    re.ASCII,
)


def pull_request_url(address: str) -> str | None:
    """As `https://HOST/OWNER/REPO/pull/N` in lower case; None if it is no pull request."""
    match = _ADDRESS.fullmatch(address.strip().lower())
    return f"https://{match['repository']}/pull/{match['number']}" if match else None
