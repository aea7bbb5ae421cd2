"""How this Bugzilla is set up: what an administrator would have entered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crdtrack.demo.standins import ACCOUNTS, BY_API_KEY, COMPONENTS, EVERY_RELEASE, VERSIONS

VERSION = "5.2+"
# Stock Bugzilla stops at 10,000. A low cap shows up clients that do not page.
SEARCH_CAP = 5

PRODUCT = "OpenShift Container Platform"
NO_MILESTONE = "---"
MILESTONES = (NO_MILESTONE, "4.1.z", "4.2.0", "4.3.0", "4.5.0")
GENERAL_COMPONENT = "General"
KEYWORDS = ("Regression", "Reopened")
PRIORITIES = ("unspecified", "urgent", "high", "medium", "low")
FLAG = "needinfo"

OPEN_STATUSES = ("NEW", "ASSIGNED", "POST", "MODIFIED", "ON_QA", "VERIFIED", "RELEASE_PENDING")
CLOSED = "CLOSED"
DUPLICATE = "DUPLICATE"
RESOLUTIONS = ("ERRATA", DUPLICATE, "NOTABUG", "WONTFIX", "CURRENTRELEASE")


@dataclass(frozen=True)
class Product:
    components: tuple[str, ...]
    versions: tuple[str, ...]
    milestones: tuple[str, ...]


@dataclass(frozen=True)
class Site:
    products: Mapping[str, Product]
    statuses: tuple[str, ...] = (*OPEN_STATUSES, CLOSED)
    """A bug starts in one of the first two. Only the last is closed."""
    resolutions: tuple[str, ...] = RESOLUTIONS

    @property
    def closed(self) -> str:
        return self.statuses[-1]

    def next_statuses(self, status: str | None) -> tuple[str, ...]:
        """The workflow. None is a bug that is being filed."""
        if status in (None, self.closed):
            return self.statuses[:2]
        return tuple(other for other in self.statuses if other != status)


def products(further: Mapping[str, Sequence[str]], components: Sequence[str]) -> dict[str, Product]:
    """The usual one, and others by their versions, which are also their milestones."""
    known = {PRODUCT: Product((*COMPONENTS, *components), VERSIONS, MILESTONES)}
    for name, versions in further.items():
        product = known.get(name, Product(tuple(components), (), (NO_MILESTONE,)))
        known[name] = Product(
            tuple(dict.fromkeys((*product.components, GENERAL_COMPONENT))),
            tuple(dict.fromkeys((*product.versions, *versions))),
            tuple(dict.fromkeys((*product.milestones, *versions))),
        )
    return known


USUAL = Site(products({PRODUCT: EVERY_RELEASE}, ()))


BY_LOGIN = {account.login: account for account in ACCOUNTS}
DEFAULT_ASSIGNEE = BY_API_KEY["dev"].login
DEFAULT_QA_CONTACT = BY_API_KEY["qa"].login
