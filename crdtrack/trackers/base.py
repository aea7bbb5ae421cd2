"""What crdtrack needs from a bug tracker."""

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Protocol

from crdtrack.config.trackers import TrackerConfig
from crdtrack.model.bugs import (
    Bug,
    BugAccess,
    BugId,
    BugQuery,
    Move,
    NewBug,
    ProductValues,
    Receipt,
    Workflow,
)
from crdtrack.model.errors import BadInput

UNSET = "---"
"""In a query's targets, stands for a bug that has none."""


class Tracker(Protocol):
    """One instance serves one thread.

    Every call may raise `Refused` (the tracker said no to that request) or `Unreachable`
    (no usable answer, so a write may have taken effect). Reads are retried briefly, and
    writes only if the tracker said that it was too busy to take them. `Busy` asks for a pause.
    No message holds a secret, or anything of a bug but its number or key.
    It is given only the bugs of its own tracker.

    Comments and descriptions are plain text, in both directions. The adapter adds whatever markup
    makes them show as written.
    """

    name: str
    """That of its `Site`."""
    search_lag: timedelta
    """For this long after a bug is filed or changed, a search may miss it. Reading it does not."""

    def read_bug(self, bug_id: BugId, /) -> Bug:
        """The bug as it is now. Missing, private and unreadable are states of a bug, not errors.

        Only this gives a bug that is never `abridged`, and only searches give none that has moved.
        """

    def read_bugs(self, bug_ids: Iterable[BugId], /) -> list[Bug]:
        """One bug for every id, in the order given."""

    def read_some(self, bug_ids: Collection[BugId], /) -> list[Bug]:
        """Read as many of these bugs as three requests allow, at least one, hidden ones included.

        A deleted bug may pass for a private one here. `read_bug` tells them apart.
        """

    def search(self, query: BugQuery, /) -> list[Bug]:
        """Every readable bug that matches, by number."""

    def list_readable(self, products: Collection[str], expected: Sequence[BugId], /) -> set[BugId]:
        """The products' readable bugs, from the lowest expected number to the highest.

        `expected` is sorted and not empty. While it is right, this takes one request where the
        tracker can count. Others may be included, and a search that lags may leave some out.
        """

    def sample_bug(self, product: str, /) -> Bug | None:
        """Any one, to show that the key, the product and the release field work."""

    def clock(self) -> datetime:
        """The tracker's own time."""

    def descriptions(self, bug_ids: Collection[BugId], /) -> dict[BugId, str]:
        """The first comment of each. One that is private or cannot be read is left out."""

    def moves(self, bug_id: BugId, /) -> list[Move]:
        """Its changes of status, oldest first."""

    def product_values(self, product: str, /) -> ProductValues:
        """Raises NotFound if our account can file no bug there."""

    def update(
        self,
        bug_id: BugId,
        /,
        *,
        status: str | None,
        comment: str,
        private: bool = False,
        resolution: str = "",
        duplicate_of: BugId | None = None,
        resume: bool = False,
    ) -> Receipt:
        """Comment, and then set the status. The comment's last line, its marker, always survives.

        An error can leave the comment alone, for which `find_update` gives `HalfDone`. `resume`
        then only sets the status, and gives the receipt of the attempt that did so first.
        """

    def find_update(self, bug_id: BugId, /, marker: str) -> Receipt | None:
        """The receipt of the update whose comment holds `marker`; None if it never arrived."""

    def find_updates(self, bug_id: BugId, /, marker: str) -> list[Receipt]:
        """One for each time that this update arrived, oldest first."""

    def create(self, bug: NewBug, /) -> BugId:
        """File it, in one write. The description's last line, its marker, always survives."""

    def complete(self, bug_id: BugId, bug: NewBug, /) -> None:
        """Add to a bug of ours whatever `create` could not, and it still lacks."""

    def find_created(
        self, product: str, /, marker: str, since: datetime | None = None
    ) -> BugId | None:
        """The first bug whose description holds `marker`, whatever its status. Clones copy it.

        A bug that was filed after `since` is found even if it has moved to another product.
        One that was filed within `search_lag` may not be found.
        """

    def find_creations(
        self, product: str, /, marker: str, since: datetime | None = None
    ) -> list[BugId]:
        """One for each time that this bug was filed, by number. Clones are not among them."""

    def close(self) -> None:
        """Release connections."""


class Site(Protocol):
    """What is known of a tracker without asking it.

    Mirrored bugs stay readable when its section leaves the config. What needs the section then
    raises BadInput.
    """

    @property
    def name(self) -> str:
        """As `tracker_of` gives it for its bugs."""

    @property
    def title(self) -> str:
        """Its name in a sentence."""

    @property
    def link_field(self) -> str:
        """What its users call the place where `tokens` are written."""

    @property
    def clones_are_copies(self) -> bool:
        """Whether a clone starts out with its original's tokens and target."""

    @property
    def conceals_bugs(self) -> bool:
        """Whether a private bug looks like a missing one, and drops out of other bugs' lists."""

    @property
    def is_configured(self) -> bool: ...

    @property
    def settings(self) -> TrackerConfig: ...

    @property
    def url(self) -> str:
        """What the URL of each bug starts with."""

    @property
    def identity(self) -> tuple[str, ...]:
        """The settings under which other values would be read, so that the mirror starts afresh."""

    @property
    def products(self) -> tuple[str, ...]:
        """Its names for our products, sorted."""

    @property
    def workflow(self) -> Workflow: ...

    def connect(self, pause: Callable[[float], None]) -> Tracker: ...

    def bug_url(self, bug_id: BugId) -> str: ...

    def parse_bug(self, text: str) -> BugId:
        """From its name or address, as people type them. No error repeats the address."""

    def tokens(self, bug: Bug) -> list[str]:
        """The links that are written on the bug, mistyped ones included."""

    def clone_header(self, parent: BugId) -> str:
        """Opens the description of a clone."""

    def clone_mentions(self, parents: Iterable[BugId] | None = None) -> tuple[str, ...]:
        """What to search for, to find the clones of these bugs or of any."""

    def ancestors_in(self, description: str) -> tuple[BugId, ...]:
        """Nearest first. A header that is quoted, or part of a sentence, is none."""

    def is_copied(self, description: str) -> bool:
        """Whether any part of it seems to come from another bug."""

    def clone_ban(self, bug: Bug, /) -> str | None:
        """Completes "the bug ...", if someone has marked it as not to be cloned."""


def configured(sites: Collection[Site]) -> list[Site]:
    """Raises BadInput if there is none."""
    if found := [site for site in sites if site.is_configured]:
        return found
    raise BadInput(f"the config has {' and '.join(f'no {site.name} section' for site in sites)}")


def parse_bug(sites: Collection[Site], text: str) -> BugId:
    """The bug that a person means, in whichever configured tracker names bugs that way."""
    objections = []
    for site in configured(sites):
        try:
            return site.parse_bug(text)
        except BadInput as error:
            objections.append(str(error))
    raise BadInput("; or ".join(objections))


def matches(query: BugQuery, bug: Bug) -> bool:
    """All but `mentions`, which would take every comment. Case is ignored, as trackers do."""
    since = query.changed_since and query.changed_since.replace(microsecond=0)
    return (
        bug.access is BugAccess.READABLE
        and _among(query.products, [bug.product])
        and (not query.statuses or _among(query.statuses, [bug.status]))
        and (not query.targets or _among(query.targets, bug.targets or [UNSET]))
        and (query.qa_contact is None or _among([query.qa_contact], [bug.qa_contact]))
        and (query.whiteboard or "").casefold() in bug.whiteboard.casefold()
        and not (since and bug.changed_at and bug.changed_at < since)
    )


def _among(wanted: Iterable[str], held: Iterable[str]) -> bool:
    return not set(map(str.casefold, wanted)).isdisjoint(map(str.casefold, held))
