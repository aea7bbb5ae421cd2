"""The audit trail and events in words, with a link on each thing that they mention."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from flask import g, url_for
from markupsafe import Markup

from crdtrack.access.views import AuditEntryView, list_audit
from crdtrack.dashboards.search import AuditSubjects, BuildFinder, audit_subjects
from crdtrack.model.bugs import BUGZILLA, JIRA, BugId, Fault
from crdtrack.model.messages import MessageType
from crdtrack.model.text import listing, printable
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox.views import EventView
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import pages, prose

ACTIONS = {
    "advisory.attest": "vouched for {bug} in {advisory}: {reason}",
    "advisory.create": "created {advisory}{changes}",
    "advisory.edit": "changed {advisory}{changes}",
    "advisory.import": "imported {advisory}{changes}",
    "advisory.reopen": "reopened {advisory}",
    "advisory.ship": "saw that {advisory} has shipped",
    "advisory.unattest": "no longer vouches for {bug} in {advisory}",
    "backport.decline": "declined to backport {bug} to {release}: {reason}",
    "backport.reconsider": "took back the decline to backport {bug} to {release}",
    "bug.broken": "named {target} as a build that has the fault of {bug}",
    "bug.exempt": "{exempted} {bug}",
    "bug.link": "linked {bug} to {fault}",
    "bug.mistyped_token": "found a mistyped token in {bug}: {problems}",
    "bug.moved": "saw that bug {old_key} is now {bug}",
    "bug.unlink": "removed the link from {bug} to {fault}",
    "build.discard": "discarded {build} of {stream}",
    "build.scan": "had {build} of {stream} scanned",
    "build.upload": "uploaded {build} to {stream}",
    "builds.prune": "pruned old builds, {count} in all",
    "db.confirm": "confirmed the restore, so that writing goes on",
    "db.restore": "restored the database from a backup",
    "expectation.remove": "removed the expectation {expectation}",
    "expectation.save": "saved the expectation {expectation}",
    "job.retry": "had the job {name} tried again",
    "session.start": "signed in as {role}",
    "stream.retire": "retired {stream}, which left the config",
    "stream.return": "follows {stream} again",
    "sync.run": "started a sync",
    "token.create": "created the {role} token {name}",
    "token.revoke": "revoked the token {name}",
    "waiver.create": "waived {waived}: {reason}",
    "waiver.expire": "saw the waiver of {waived} expire",
    "waiver.revoke": "revoked the waiver of {waived}",
    "webhook.replay": "queued the dead messages for {destination} again",
    "webhook.test": "sent a test message to {destination}",
    "write.approved": "approved the plan to {to_write}",
    "write.cancelled": "cancelled the plan to {to_write}",
    "write.corrected": "corrected its own update of {bug}",
    "write.decided": "decided to {to_write}",
    "write.done": "{written}",
    "write.doubled": "found that a request which had timed out filed {bug}",
    "write.overruled": "saw that someone moved {bug} back to {status}",
    "write.reaffirmed": "found that its verdict on {bug} holds on other evidence",
    "write.withdrawn": "withdrew the plan to {to_write}",
}
"""Each follows the name of whoever did it."""
_MESSAGES = {
    MessageType.BUILD_REGRESSED: "build regressed",
    MessageType.BUILD_RECOVERED: "build recovered",
    MessageType.BUG_VERIFIED: "bug verified",
    MessageType.BUG_FAILED_QA: "bug failed QA",
    MessageType.BUG_TAKEN_BACK: "verdict taken back",
    MessageType.ADVISORY_READY: "advisory ready",
    MessageType.ADVISORY_BLOCKED: "advisory blocked",
    MessageType.BACKPORTS_DIGEST: "backport gaps",
    MessageType.STREAM_STALE: "stream stale",
    MessageType.WEBHOOK_TEST: "test message",
    MessageType.UPDATE_BUG: "update of a bug",
    MessageType.FILE_BUG: "new bug",
    MessageType.RESTORE_BUG: "correction",
    MessageType.DISOWN_BUG: "note on a bug filed twice",
}
MESSAGES = {kind.name_at(to): words for kind, words in _MESSAGES.items() for to in (BUGZILLA, JIRA)}
_WRITES = {
    Action.VERIFY: ("verify {bug}", "verified {bug} in {build}"),
    Action.NOTIFY: ("tell {bug} that its checks pass", "told {bug} that it passes in {build}"),
    Action.SEND_BACK: ("send {bug} back", "sent {bug} back for failing in {build}"),
    Action.WARN: ("tell {bug} that its check fails", "told {bug} that it fails in {build}"),
    Action.TAKE_BACK: ("take back the verdict on {bug}", "took back the verdict on {bug}"),
    Action.FILE: ("file a bug for {failure}", "filed {bug} for {failure}"),
}
"""What is to be done, and what was."""
_MISHAPS = {
    WriteState.REDUNDANT: ", just after a person did the same",
    WriteState.OVERRULED: ", but a person's change came first and is put back",
    WriteState.UNFOUNDED: ", but its grounds had changed by then",
}
_SETTINGS = {"errata_id": "erratum", "jira_issues": "issues", "pinned_id": "pinned build"}
_BLANK = re.compile(r"{(\w+)}")
_BUG = re.compile(r"\b[Bb]ug (\d{1,10}|[A-Z][A-Z0-9_]*-[1-9]\d{0,9})\b")


class Told(NamedTuple):
    """An event, ready to show."""

    headline: Markup
    details: list[Markup]


@pages.app_template_global()
def builds() -> BuildFinder:
    finder: BuildFinder = g.setdefault("builds", BuildFinder(service()))
    return finder


def _link(text: object, address: str | None) -> Markup:
    words = printable(str(text))
    return Markup('<a href="{}">{}</a>').format(address, words) if address else Markup.escape(words)


def _bug_link(bug: BugId | str, text: str | None = None) -> Markup:
    return _link(text or f"bug {bug}", url_for("pages.bug", bug_id=bug))


def _build_address(name: str, **where: str | None) -> str | None:
    build_id = builds().id_of(name, **where)
    return url_for("pages.build", build_id=build_id) if build_id else None


def _release_address(release: str, stream: str | None = None) -> str:
    product, _, line = release.rpartition("/")
    return url_for("pages.release", product=product, line=line, stream=stream)


@pages.app_template_global()
def filings_of(bug: BugId) -> list[AuditEntryView]:
    """The entry, if there is one, that has the text with which crdtrack filed the bug."""
    done = list_audit(service(), caller(), bug=bug, action="write.done").entries
    return [entry for entry in done if "new_bug" in entry.details]


def entry_sentences(entries: Sequence[AuditEntryView]) -> list[Markup]:
    subjects = audit_subjects(service(), [entry.details for entry in entries])
    builds().read(_cited(entry.details).get("name") for entry in entries)
    return [_AuditSentence(entry, subjects).sentence() for entry in entries]


def _cited(details: Mapping[str, Any]) -> dict[str, Any]:
    """The build that an entry is about."""
    evidence = details.get("plan", {}).get("evidence", {})
    cited = evidence.get("green") or evidence.get("red") or evidence.get("build") or details
    return {key: cited[key] for key in ("name", "stream", "digest") if key in cited}


class _AuditSentence:
    """Fills in a sentence: with a method where there is one, or else with the entry's details."""

    def __init__(self, entry: AuditEntryView, subjects: AuditSubjects) -> None:
        self._entry, self._details, self._subjects = entry, entry.details, subjects

    def _part(self, name: str) -> object:
        if hasattr(self, name):
            return getattr(self, name)()
        value = self._details.get(name, "")
        return printable("; ".join(value) if isinstance(value, list) else str(value))

    def sentence(self) -> Markup:
        return self._fill(ACTIONS.get(self._entry.action, self._entry.action))

    def _fill(self, words: str) -> Markup:
        return Markup.escape(words).format(**{n: self._part(n) for n in _BLANK.findall(words)})

    def bug(self) -> Markup:
        return _bug_link(self._entry.bug or "")

    def exempted(self) -> str:
        return "stopped all writes to" if self._details["exempt"] else "allowed writes again to"

    def fault(self) -> Markup:
        fault = Fault(*(self._details[key] for key in ("crd", "check", "path")))
        return _link(fault, url_for("pages.search", q=fault.crd))

    def failure(self) -> Markup:
        number = self._details["failure"]
        if not (failure := self._subjects.failures.get(number)):
            return Markup("a failure that no build shows any more")
        address = url_for("pages.failure", failure_id=number)
        return _link(f"{failure.subject} in {failure.release}", address)

    def release(self) -> Markup:
        return _link(self._details["release"], _release_address(self._details["release"]))

    def build(self) -> Markup:
        cited = _cited(self._details)
        return _link(cited["name"], _build_address(**cited))

    def expectation(self) -> str:
        document = self._details["document"]
        return printable(document.get("id") or document["name"])

    def advisory(self) -> Markup:
        name = self._subjects.advisories[self._details["advisory"]]
        return _link(name, url_for("pages.advisory", name=name))

    def changes(self) -> Markup:
        changes = list(self._changes())
        return Markup(": ") + Markup("; ").join(changes) if changes else Markup()

    def _changes(self) -> Iterator[Markup]:
        is_edit = self._entry.action == "advisory.edit"
        for name, value in self._details.items():
            if name == "advisory" or not (is_edit or (value and name not in ("name", "state"))):
                continue
            if name == "bugs" and value:
                shown = Markup(", ").join(_bug_link(bug, str(bug)) for bug in value[:10])
                value = shown + (f" and {len(value) - 10} more" if value[10:] else "")
            elif name == "pinned_id" and value:
                build = self._subjects.builds.get(value)
                address = url_for("pages.build", build_id=value)
                value = _link(build.name, address) if build else "that has been pruned"
            else:
                value = printable(listing(value) if isinstance(value, list) else str(value or ""))
            yield Markup("{} {}").format(_SETTINGS.get(name, name), value or "none")

    def waived(self) -> Markup:
        waiver = self._subjects.waivers[self._details["waiver"]]
        address = url_for("pages.failure", failure_id=waiver.id)
        return _link(f"{waiver.subject} in {waiver.release}", address)

    def reason(self) -> str:
        waiver = self._subjects.waivers.get(self._details.get("waiver", 0))
        return f"“{printable(waiver.reason if waiver else self._details['reason']).rstrip('.')}”"

    def _action(self) -> Action:
        return Action(self._details.get("plan", self._details).get("action", Action.FILE))

    def to_write(self) -> Markup:
        is_clone = self._action() is Action.FILE and self._entry.bug
        return self._fill("clone {bug} for {failure}" if is_clone else _WRITES[self._action()][0])

    def written(self) -> Markup:
        mishap = _MISHAPS.get(self._details.get("state", WriteState.WRITTEN), "")
        return self._fill(_WRITES[self._action()][1]) + mishap


def tell_events(events: Sequence[EventView]) -> list[Told]:
    builds().read(event.data.get("build") for event in events)
    return list(map(_told, events))


def _told(event: EventView) -> Told:
    """Chat needs a bug's address on a line of its own. Here the headline links it."""
    places = dict(_mentions(event.data))
    lines = [line for line in event.details if line != event.data.get("url")]
    return Told(_linked(event.headline, places), [_linked(line, places) for line in lines])


def _mentions(data: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The words by which an event's text may name something, with the address of that."""
    release = f"{data['product']}/{data['release']}" if "release" in data else None
    if release:
        yield release, _release_address(release)
        if stream := data.get("stream"):
            yield stream, _release_address(release, stream)
    if (build := data.get("build")) and (
        address := _build_address(build, release=release, digest=data["digest"])
    ):
        yield build, address
    if "advisory" in data:
        yield data["advisory"], url_for("pages.advisory", name=data["advisory"])
    for each in data.get("failures", ()):
        address = url_for("pages.failure", failure_id=each["id"])
        yield f"{each['check']} on {each['crd']}", address
        yield each["url"] or address, address


def _linked(text: str, places: Mapping[str, str]) -> Markup:
    names = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    mention = re.compile(rf"{_BUG.pattern}|(?<![\w`/-])(?:{names or '(?!)'})(?![\w`-])")
    parts, end = [], 0
    for found in mention.finditer(text):
        if text.count("`", 0, found.start()) % 2 == 0:
            link = _bug_link(found[1], found[0]) if found[1] else _link(found[0], places[found[0]])
            parts += [prose(text[end : found.start()]), link]
            end = found.end()
    return Markup().join([*parts, prose(text[end:])])
