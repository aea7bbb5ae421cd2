"""How Bugzilla names bugs, marks clones and keeps links."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import parse_qs, urlsplit

from crdtrack.config.trackers import BugzillaConfig, WorkflowConfig
from crdtrack.model.bugs import BUGZILLA, LARGEST_BUG_ID, Bug, BugId, Workflow
from crdtrack.model.errors import BadInput
from crdtrack.trackers.base import Tracker
from crdtrack.trackers.text import MOST_ANCESTORS, tokens_in

_API_ADDRESS = re.compile(r"/(rest|rest\.cgi|xmlrpc\.cgi)$")
_BUG_NUMBER = re.compile(r"(?:(?:bug|bz|rhbz) ?)?#?(\d{1,10})", re.ASCII | re.IGNORECASE)
_CLONE_PHRASE = "initially created as a clone of Bug #"
_CLONED = re.compile(rf"\+\+\+ This bug was {_CLONE_PHRASE}(\d{{1,10}}) \+\+\+")
_HEADER = re.compile(rf"^[ \t]*{_CLONED.pattern}", re.ASCII | re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class BugzillaSite:
    """A `Site`."""

    name = BUGZILLA
    title = "Bugzilla"
    link_field = "whiteboard"
    clones_are_copies = False
    conceals_bugs = False

    section: BugzillaConfig | None = None
    products: tuple[str, ...] = ()

    @property
    def is_configured(self) -> bool:
        return self.section is not None

    @property
    def settings(self) -> BugzillaConfig:
        if self.section is None:
            raise BadInput("the config has no bugzilla section")
        return self.section

    @cached_property
    def url(self) -> str:
        return _API_ADDRESS.sub("", self.settings.url.rstrip("/"))

    @property
    def identity(self) -> tuple[str, ...]:
        return self.url, self.settings.release_field

    @cached_property
    def workflow(self) -> Workflow:
        return (self.section.workflow if self.section else WorkflowConfig()).as_workflow()

    def connect(self, pause: Callable[[float], None]) -> Tracker:
        from crdtrack.trackers.bugzilla.tracker import BugzillaTracker

        settings = self.settings
        return BugzillaTracker(
            settings.url,
            settings.api_key(),
            settings.release_field,
            settings.timeout.total_seconds(),
            protocol=settings.protocol,
            flavour=settings.flavour,
            pause=pause,
        )

    def bug_url(self, bug_id: BugId) -> str:
        return f"{self.url}/show_bug.cgi?id={bug_id}"

    def parse_bug(self, text: str) -> int:
        example, text = self.bug_url(1234), text.strip()
        match = _BUG_NUMBER.fullmatch(self._number_in(text) if "://" in text else text)
        if not match or not 1 <= int(match[1]) <= LARGEST_BUG_ID:
            raise BadInput(f"name a bug by its number, or as {example}")
        return int(match[1])

    def tokens(self, bug: Bug) -> list[str]:
        return tokens_in(bug.whiteboard)

    def clone_header(self, parent: BugId) -> str:
        return f"+++ This bug was {_CLONE_PHRASE}{parent} +++"

    def clone_mentions(self, parents: Iterable[BugId] | None = None) -> tuple[str, ...]:
        return (_CLONE_PHRASE,) if parents is None else tuple(map(self.clone_header, parents))

    def ancestors_in(self, description: str) -> tuple[int, ...]:
        numbers = dict.fromkeys(map(int, _HEADER.findall(description)))
        return tuple(number for number in numbers if 1 <= number <= LARGEST_BUG_ID)[:MOST_ANCESTORS]

    def is_copied(self, description: str) -> bool:
        return bool(_CLONED.search(description))

    def clone_ban(self, _bug: Bug, /) -> str | None:
        return None

    def _number_in(self, url: str) -> str:
        try:
            given, own = urlsplit(url), urlsplit(self.url)
        except ValueError:
            return ""
        if given.netloc.lower() != own.netloc.lower():
            raise BadInput(f"that address is not in the configured Bugzilla, {self.url}")
        if given.path.endswith("/show_bug.cgi"):
            return " ".join(parse_qs(given.query).get("id", []))
        return given.path.rstrip("/").rpartition("/")[2]
