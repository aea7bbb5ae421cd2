"""How Jira names issues, marks clones and keeps links, and how plain text goes into its markup."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import parse_qs, urlsplit

from crdtrack.config.trackers import JiraConfig, JiraWorkflowConfig
from crdtrack.model.bugs import JIRA, KEY_PATTERN, NO_RESOLUTION, Bug, BugId, BugKey, Workflow
from crdtrack.model.errors import BadInput
from crdtrack.trackers.base import Tracker
from crdtrack.trackers.text import MOST_ANCESTORS, cut, postable, tokens_in

TEXT_LIMIT = 32_767
_NO_CLONE = "jlp-no-clone"
_CLONE_PHRASE = "clone of issue"
_INTRODUCTION = "The following is the description of the original issue:"
_CLONED = re.compile(rf"This is a {_CLONE_PHRASE} ({KEY_PATTERN})\.")
_HEADER = re.compile(rf"\s*{_CLONED.pattern}(?: {_INTRODUCTION})?(?:\s*-{{3,}})?")
_BLOCK = "{noformat}"
_BLOCK_TAG = re.compile(r"\{(?:noformat|code)(?::[^{}\n]*)?\}")
_INVISIBLE = "\u200b"


@dataclass(frozen=True)
class JiraSite:
    """A `Site`."""

    section: JiraConfig | None = None
    products: tuple[str, ...] = ()

    name = JIRA
    title = "Jira"
    link_field = "labels"
    clones_are_copies = True
    conceals_bugs = True

    @property
    def is_configured(self) -> bool:
        return self.section is not None

    @property
    def settings(self) -> JiraConfig:
        if self.section is None:
            raise BadInput("the config has no jira section")
        return self.section

    @property
    def url(self) -> str:
        return self.settings.url

    @property
    def identity(self) -> tuple[str, ...]:
        """With the workflow, since statuses are mirrored in its spelling."""
        given = self.settings
        fields = (given.release_field, given.qa_contact_field, given.whiteboard_field)
        return self.url, *fields, given.workflow.model_dump_json(), *self.products

    @cached_property
    def workflow(self) -> Workflow:
        named = (self.section.workflow if self.section else JiraWorkflowConfig()).as_workflow()
        return replace(named, fixed=(*named.fixed, NO_RESOLUTION))

    def connect(self, pause: Callable[[float], None]) -> Tracker:
        from crdtrack.trackers.jira.tracker import JiraTracker

        return JiraTracker(self.settings, {self.settings.project, *self.products}, pause)

    def bug_url(self, bug_id: BugId) -> str:
        return f"{self.url}/browse/{bug_id}"

    def parse_bug(self, text: str) -> BugId:
        example, text = f"{self.settings.project}-1234", text.strip()
        try:
            return BugKey(self._key_in(text) if "://" in text else text)
        except ValueError:
            raise BadInput(f"name a bug by its key, as {example}, or by its address") from None

    def tokens(self, bug: Bug) -> list[str]:
        return tokens_in(bug.whiteboard)

    def clone_header(self, parent: BugId) -> str:
        return f"This is a {_CLONE_PHRASE} {parent}. {_INTRODUCTION}"

    def clone_mentions(self, parents: Iterable[BugId] | None = None) -> tuple[str, ...]:
        if parents is None:
            return (_CLONE_PHRASE,)
        return tuple(f"{_CLONE_PHRASE} {parent}" for parent in parents)

    def ancestors_in(self, description: str) -> tuple[BugId, ...]:
        return ancestors_in(description)

    def is_copied(self, description: str) -> bool:
        return bool(_CLONED.search(description))

    def clone_ban(self, bug: Bug, /) -> str | None:
        return f"has the label {_NO_CLONE}" if _NO_CLONE in bug.keywords else None

    def _key_in(self, url: str) -> str:
        given = urlsplit(url)
        if given.netloc.lower() != urlsplit(self.url).netloc.lower():
            raise BadInput(f"that address is not in the configured Jira, {self.url}")
        on_a_board = parse_qs(given.query).get("selectedIssue")
        return on_a_board[0] if on_a_board else given.path.rstrip("/").rpartition("/")[2]


def ancestors_in(description: str) -> tuple[BugKey, ...]:
    """From the headers that open it, one after the other."""
    found: list[BugKey] = []
    position = 0
    while len(found) < MOST_ANCESTORS and (header := _HEADER.match(description, position)):
        found.append(BugKey(header[1]))
        position = header.end()
    return tuple(dict.fromkeys(found))


def as_markup(text: str) -> str:
    """Shown as written: it mentions nobody, and embeds nothing. A clone's header stays first."""
    text = postable(text)
    header = _HEADER.match(text)
    opening, text = (
        (f"{header[0]} \n---\n", text[header.end() :].lstrip()) if header else ("", text)
    )
    # The tag would close the block.
    text = re.sub(r"\{(?=noformat|code)", "{" + _INVISIBLE, text, flags=re.IGNORECASE)
    room = TEXT_LIMIT - len(f"{opening}{_BLOCK}\n\n{_BLOCK}")
    return f"{opening}{_BLOCK}\n{cut(text, room, java_length)}\n{_BLOCK}"


def as_plain_text(markup: str) -> str:
    """Without the tags of blocks. Other markup reads well enough as it is."""
    text = _BLOCK_TAG.sub("", markup.replace("\r\n", "\n"))
    return text.replace("{" + _INVISIBLE, "{").strip("\n")


def java_length(text: str) -> int:
    """Jira counts an emoji as two characters."""
    return len(text.encode("utf-16-le")) // 2
