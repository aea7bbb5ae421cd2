"""The `Tracker` operations, in terms of Jira's calls.

An update is a comment and then a transition, and a clone is an issue and then its links. Each
step leaves a trace by which the next attempt tells what is still to do.
"""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from crdtrack.config.trackers import JiraConfig
from crdtrack.model.bugs import (
    JIRA,
    NO_RESOLUTION,
    Bug,
    BugAccess,
    BugId,
    BugKey,
    BugQuery,
    HalfDone,
    Move,
    NewBug,
    ProductValues,
    Receipt,
)
from crdtrack.model.errors import NotFound, Refused
from crdtrack.trackers.jira import replies
from crdtrack.trackers.jira.connection import Connection, Json, Refusal
from crdtrack.trackers.jira.reader import Reader, among, phrase
from crdtrack.trackers.jira.replies import (
    BLOCKS,
    CLONERS,
    PROPERTY,
    Change,
    Comment,
    ScreenField,
    Transition,
    is_same,
    key_of,
    split_component,
)
from crdtrack.trackers.jira.site import ancestors_in, as_markup, java_length
from crdtrack.trackers.text import postable, summary_line

_BOT_LABELS = ("jlp-", "post-merge-verification")
"""They tell of one issue's past, and so are not copied."""
_TEXT_KINDS = ("string", "date", "datetime", "any")


class JiraTracker:
    """A `Tracker`. It connects on first use, and tells Cloud from Data Center by asking."""

    name = JIRA

    def __init__(
        self,
        settings: JiraConfig,
        projects: Collection[str],
        pause: Callable[[float], None] = time.sleep,
    ) -> None:
        self.search_lag = settings.search_lag
        self._settings = settings
        self._connection = Connection(settings, pause)
        self._reader = Reader(self._connection, settings, projects)

    def read_bug(self, bug_id: BugId, /) -> Bug:
        bug = self._reader.one(bug_id, "comment")
        if bug.access is not BugAccess.READABLE:
            return bug
        pulls = self._reader.about(bug_id, "/remotelink", replies.pull_requests)
        found = () if isinstance(pulls, BugAccess) else pulls  # Linking can be switched off.
        return replace(bug, pull_requests=found, abridged=pulls is BugAccess.UNREADABLE)

    def read_bugs(self, bug_ids: Iterable[BugId], /) -> list[Bug]:
        wanted = list(bug_ids)
        return list(map(self._reader.each(wanted).__getitem__, wanted))

    def read_some(self, bug_ids: Collection[BugId], /) -> list[Bug]:
        return self._reader.some(bug_ids)

    def search(self, query: BugQuery, /) -> list[Bug]:
        return self._reader.search(query)

    def list_readable(self, products: Collection[str], expected: Sequence[BugId], /) -> set[BugId]:
        listed: set[BugId] = set()
        for project in products:
            its = [each for each in expected if str(each).startswith(f"{project}-")]
            listed.update(self._reader.listed(project, its) if its else ())
        return listed

    def sample_bug(self, product: str, /) -> Bug | None:
        _ = self._reader.parser  # Raises if the token or the name of a field is wrong.
        try:
            self._connection.get(f"read the project {product}", f"project/{product}", dict)
        except Refusal as refusal:
            if refusal.hides:
                return None
            raise
        # Jira refuses a search for a status that it does not have.
        on_qa = among("status", [self._settings.workflow.on_qa])
        project = among("project", [product])
        key = self._reader.newest(f"{project} AND {on_qa}") or self._reader.newest(project)
        return self._reader.one(key) if key else None

    def clock(self) -> datetime:
        return self._connection.clock()

    def descriptions(self, bug_ids: Collection[BugId], /) -> dict[BugId, str]:
        fetched = self._reader.fetch(bug_ids, ["description"], replies.description)
        found = {
            each: fetched[each]
            if each in fetched
            else self._reader.about(each, "", replies.description, fields="description")
            for each in sorted(set(bug_ids))
        }
        return {each: text for each, text in found.items() if not isinstance(text, BugAccess)}

    def moves(self, bug_id: BugId, /) -> list[Move]:
        return [each.move for each in self._changes(bug_id)]

    def product_values(self, product: str, /) -> ProductValues:
        self._issue_type(product)
        components, versions = (
            self._connection.get(f"read {product}", f"project/{product}/{part}", replies.active)
            for part in ("components", "versions")
        )
        parents = (split_component(name)[0] for name in components)
        return ProductValues(tuple(dict.fromkeys((*components, *parents))), versions, versions)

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
        """A duplicate keeps its link when it is reopened, so `duplicate_of` needs no call."""
        marker = postable(comment).rpartition("\n")[2]
        before = self._status(bug_id) if status else ""
        wanted = None if status is None or is_same(status, before) else status
        # Before the comment, which should not announce a move that cannot be made.
        transition = self._transition_to(bug_id, wanted, resolution) if wanted else None
        if not resume:
            body: Json = {"body": as_markup(comment), **_marked(marker=marker, status=wanted)}
            if private:
                body["visibility"] = {"type": "group", "value": self._settings.comment_group}
            self._connection.write(f"comment on {bug_id}", f"issue/{bug_id}/comment", body)
        if transition:
            if not resume and self._status(bug_id) != before:
                raise Refused(f"someone moved {bug_id} just as crdtrack commented on it")
            self._move(bug_id, transition, marker, resolution)
        receipts = self.find_updates(bug_id, marker) if transition or resume else []
        moved = [each for each in receipts if each.previous_status]
        return moved[0 if resume else -1] if moved else Receipt(previous_status=None)

    def find_update(self, bug_id: BugId, /, marker: str) -> Receipt | None:
        return next(iter(self.find_updates(bug_id, marker)), None)

    def find_updates(self, bug_id: BugId, /, marker: str) -> list[Receipt]:
        posted = self._connection.pages(
            f"read the comments of {bug_id}",
            f"issue/{bug_id}/comment",
            "comments",
            replies.comment,
            expand="properties",
        )
        marked = [each for each in posted if marker in (each.marker, *each.lines)]
        copies = [each for each in marked if each.author == marked[0].author]  # Others quote it.
        changes = self._changes(bug_id)
        ours = [each for each in changes if each.marker == marker] or _unmarked(copies, changes)
        if copies and copies[0].may_announce_a_move and not ours:
            return [HalfDone() for _ in copies]
        receipts = [
            Receipt(each.move.old, each.move.old_resolution, None, each is not changes[-1])
            for each in ours
        ]
        return receipts + [Receipt(previous_status=None) for _ in copies[len(ours) :]]

    def create(self, bug: NewBug, /) -> BugId:
        issue_type = self._issue_type(bug.product)
        screen = self._connection.pages(
            f"read what a new issue of {bug.product} needs",
            f"issue/createmeta/{bug.product}/issuetypes/{issue_type}",
            "fields",
            replies.screen_field,
        )
        text, _, marker = postable(bug.description).rpartition("\n")
        fields = {
            "project": {"key": bug.product},
            "issuetype": {"id": issue_type},
            "summary": summary_line(bug.summary, java_length),
            "description": as_markup("\n".join(filter(None, (text, _as_one_word(marker))))),
            **_screen_values(bug, list(screen), self._reader.parser.fields),
        }
        body = {"fields": fields, **_marked(marker=marker)}
        return self._connection.write(f"file a bug in {bug.product}", "issue", body, key_of)

    def complete(self, bug_id: BugId, bug: NewBug, /) -> None:
        filed = self._reader.one(bug_id)
        if filed.access is BugAccess.UNREADABLE:
            raise self._connection.unusable(f"finish {bug_id}", "gave no usable answer for it")
        if filed.access is not BugAccess.READABLE or filed.moved_to:
            return
        if bug.target and not filed.targets:
            self._set_target(bug_id, bug.target)
        # Jira shows the inward issue as the one that clones, or blocks, the outward one.
        original = () if filed.clone_of else ancestors_in(bug.description)[:1]
        links = [
            *((CLONERS, bug_id, each) for each in original),
            *((BLOCKS, each, bug_id) for each in bug.depends_on if each not in filed.depends_on),
            *((BLOCKS, bug_id, each) for each in bug.blocks if each not in filed.blocks),
        ]
        ends = self._reader.each({end for link in links for end in link[1:]} - {bug_id})
        hidden = {key for key in ends if ends[key].access is BugAccess.PRIVATE}
        for kind, inward, outward in links:
            if hidden.isdisjoint((inward, outward)):
                body = {"inwardIssue": {"key": inward}, "outwardIssue": {"key": outward}}
                purpose = f"link {inward} to {outward} as {kind}"
                self._connection.write(purpose, "issueLink", {"type": {"name": kind}, **body})

    def find_created(
        self, product: str, /, marker: str, since: datetime | None = None
    ) -> BugId | None:
        return next(iter(self.find_creations(product, marker, since)), None)

    def find_creations(
        self, product: str, /, marker: str, since: datetime | None = None
    ) -> list[BugId]:
        """Clones copy the description, but neither its creator nor its properties."""
        project, word = among("project", [product]), _as_one_word(marker)
        fields, me = ["creator", "description"], self._connection.account

        def parse(issue: Any) -> tuple[bool, str]:
            creator = issue["fields"].get("creator")
            return bool(creator) and replies.account(creator) == me, replies.description(issue)

        found = self._reader.matching(f"{project} AND description ~ {phrase(word)}", fields, parse)
        if since:
            recent = self._reader.filed_since(product, since, fields, parse)
            found |= {key: (is_by_us, text) for key, (is_by_us, text) in recent.items() if is_by_us}

        def is_ours(key: BugKey) -> bool:
            is_by_us, text = found[key]
            stored = self._reader.about(
                key, f"/properties/{PROPERTY}", lambda r: r["value"]["marker"]
            )
            if stored is BugAccess.UNREADABLE:
                raise self._connection.unusable(f"read {key}", "gave no usable answer for it")
            return stored == marker or (is_by_us and text.endswith(f"\n{word}"))

        return [*filter(is_ours, sorted(found))]

    def close(self) -> None:
        self._connection.close()

    def _status(self, key: BugId) -> str:
        return self._connection.get(f"read {key}", f"issue/{key}", replies.status, fields="status")

    def _changes(self, key: BugId) -> list[Change]:
        purpose = f"read the history of {key}"
        parse = partial(replies.change, workflow=self._settings.workflow)
        if self._connection.is_cloud:
            found = list(self._connection.pages(purpose, f"issue/{key}/changelog", "values", parse))
        else:
            found = self._connection.get(
                purpose,
                f"issue/{key}",
                lambda issue: list(map(parse, issue["changelog"]["histories"])),
                fields="status",
                expand="changelog",
            )
        return sorted(filter(None, found), key=lambda each: each.order)

    def _transition_to(self, key: BugId, status: str, resolution: str) -> Transition:
        """Listed each time, since ids differ between workflows and change in a migration."""
        offered = self._connection.get(
            f"list the transitions of {key}",
            f"issue/{key}/transitions",
            replies.transitions,
            expand="transitions.fields",
        )
        if fitting := [each for each in offered if is_same(status, each.to)]:
            return min(fitting, key=lambda each: ("resolution" in each.screen) != bool(resolution))
        why = "check jira.workflow" if offered else "it needs the Transition Issues permission"
        raise Refused(f"Jira offers crdtrack's account no transition of {key} to {status}: {why}")

    def _move(self, key: BugId, transition: Transition, marker: str, resolution: str) -> None:
        """A transition takes only the fields of its screen."""
        asked = transition.screen.get("resolution")
        if not resolution and asked and asked.get("required") and not asked.get("hasDefaultValue"):
            resolution = next(iter(self._settings.workflow.fixed), "")
        fields = {} if resolution in ("", NO_RESOLUTION) else {"resolution": {"name": resolution}}
        body = {
            "transition": {"id": transition.id},
            "fields": fields if asked else {},
            "historyMetadata": {"type": PROPERTY, "extraData": {PROPERTY: marker}},
        }
        self._connection.write(f"move {key} to {transition.to}", f"issue/{key}/transitions", body)
        if fields and not asked and not is_same(resolution, self._reader.one(key).resolution):
            self._edit(key, "the resolution", fields)

    def _set_target(self, key: BugId, target: str) -> None:
        editable = self._connection.get(
            f"read what can be edited in {key}", f"issue/{key}/editmeta", replies.edit_screen
        )
        for field in editable:
            if field.id in self._reader.parser.fields.target:
                self._edit(key, "the target", {field.id: _value(field, [target])})
                return
        field_name = self._settings.release_field
        raise Refused(f"Jira does not let crdtrack's account set the {field_name} of {key}")

    def _edit(self, key: BugId, what: str, fields: Json) -> None:
        purpose = f"set {what} of {key}"
        self._connection.write(purpose, f"issue/{key}", {"fields": fields}, method="PUT")

    def _issue_type(self, project: str) -> str:
        """The id of the type that we file."""
        name = self._settings.issue_type
        listed = self._connection.pages(
            f"list the issue types of {project}",
            f"issue/createmeta/{project}/issuetypes",
            "issueTypes",
            lambda each: (each["name"], str(each["id"])),
        )
        found = None
        if self._connection.account:  # Raises if the token is at fault.
            with suppress(Refusal):
                found = next((number for each, number in listed if is_same(name, each)), None)
        if found is None:
            raise NotFound(
                f"Jira has no project {project} in which crdtrack's account may file a {name}"
            )
        return found


def _marked(**value: str | None) -> Json:
    return {"properties": [{"key": PROPERTY, "value": {k: v for k, v in value.items() if v}}]}


def _as_one_word(marker: str) -> str:
    """Jira's search finds whole words, and splits them at hyphens by rules of its own."""
    return marker.replace("-", "") if marker.startswith(f"{PROPERTY}-") else marker


def _unmarked(copies: Sequence[Comment], changes: Collection[Change]) -> list[Change]:
    """Where a server keeps no metadata, our move is the one that our comment announced."""
    if any(each.marker for each in changes) or not (copies and copies[0].may_announce_a_move):
        return []
    first = copies[0]
    later = (c for c in changes if c.move.author == first.author and c.move.at >= first.at)
    return [c for c in later if not first.status or is_same(c.move.new, first.status)][:1]


def _screen_values(bug: NewBug, screen: Collection[ScreenField], ids: replies.Fields) -> Json:
    """What is unset is left out, since Jira can fail on a null.

    Jira refuses a field that is off the screen, so those that a bug can do without are left out
    too. The others are sent all the same: a bug must not be filed without its security level.
    """
    component = " / ".join(filter(None, (bug.component, bug.sub_component)))
    labels = [each for each in bug.keywords if not each.startswith(_BOT_LABELS)]
    optional = {
        "components": [component],
        "versions": [bug.version],
        "labels": labels,
        **dict.fromkeys(ids.target, [bug.target] if bug.target else []),
        **dict.fromkeys(ids.severity, [bug.severity] if bug.severity else []),
    }
    values = {f.id: _value(f, optional[f.id]) for f in screen if optional.get(f.id)}
    security = {"security": bug.groups[0]} if bug.groups else {}
    for name, given in (bug.further_fields | security).items():
        field = next((each for each in screen if is_same(name, each.id, each.name)), None)
        if field is None:
            values[name] = given
        elif field.id == "labels":
            values["labels"] = list(dict.fromkeys((*labels, *_listed(given))))
        else:
            values.setdefault(field.id, _value(field, _listed(given)))
    return values


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _value(field: ScreenField, given: Sequence[Any]) -> Any:
    """A name becomes the id of the value that it names. Anything else is sent as it is."""

    def chosen(each: Any) -> Any:
        if field.kind == "number":  # The config keeps numbers as they were typed.
            with suppress(TypeError, ValueError):
                return float(each)
        if not isinstance(each, str) or field.kind in _TEXT_KINDS:
            return each
        known = (number for name, number in field.choices.items() if is_same(each, name))
        return next(
            ({"id": number} for number in known),
            {"value" if field.kind == "option" else "name": each},
        )

    values = list(map(chosen, given))
    return values if field.is_list else next(iter(values), None)
