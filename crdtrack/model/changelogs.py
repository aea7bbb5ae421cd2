"""What went into a build, as a release controller tells it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Commit:
    """One change to a component. It says nothing of which CRDs that component ships."""

    images: tuple[str, ...]
    subject: str
    url: str
    """Of the commit, or empty."""
    pull_request: str
    """As `https://HOST/OWNER/REPO/pull/N` in lower case, or empty."""
    bugs: tuple[int, ...]
    """The Bugzilla bugs that its title names."""
