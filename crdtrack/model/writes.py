"""What all writes to the tracker have in common."""

from dataclasses import dataclass
from enum import StrEnum


class Action(StrEnum):
    VERIFY = "verify"
    NOTIFY = "notify"
    """Tell the assignee that the check passes already."""
    SEND_BACK = "send_back"
    FILE = "file"
    WARN = "warn"
    """Say that a verified bug's check fails, and leave its status."""
    TAKE_BACK = "take_back"
    """Undo a verdict of ours that has lost its grounds."""

    @property
    def is_only_a_comment(self) -> bool:
        return self in (Action.NOTIFY, Action.WARN)


class WriteState(StrEnum):
    QUEUED = "queued"
    WRITTEN = "written"
    WITHDRAWN = "withdrawn"
    """No longer justified when its turn came, so never written."""
    ABANDONED = "abandoned"
    """Its comment arrived alone, and by the next attempt it was no longer justified."""
    REDUNDANT = "redundant"
    """A person did the same a moment before our update arrived."""
    OVERRULED = "overruled"
    """A person undid it, after our update or just as it was sent."""
    UNFOUNDED = "unfounded"
    """It arrived, but its grounds had changed by then."""

    @property
    def is_given_up(self) -> bool:
        return self in (WriteState.WITHDRAWN, WriteState.ABANDONED)


@dataclass(frozen=True)
class Limits:
    """What crdtrack may do unasked. An empty list of names limits nothing."""

    section: str
    """Of the config."""
    actions: frozenset[Action] = frozenset()
    components: tuple[str, ...] = ()
    qa_contacts: tuple[str, ...] = ()

    def objection(self, action: Action, component: str, qa_contact: str | None) -> str | None:
        """A bug that is yet to be filed has no QA contact, so that limit does not apply to it."""
        if action is Action.TAKE_BACK:
            return None  # It repairs a write that was allowed.
        if action not in (*self.actions, Action.WARN):
            return f"{self.section}.actions does not list {action}"
        if not _lists(self.components, component):
            return f"{self.section}.components does not list {component}"
        if qa_contact is not None and not _lists(self.qa_contacts, qa_contact):
            return f"{self.section}.qa_contacts does not list {qa_contact or 'an unset QA contact'}"
        return None


def _lists(names: tuple[str, ...], name: str) -> bool:
    return not names or name.casefold() in map(str.casefold, names)
