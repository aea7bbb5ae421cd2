"""Bugs and planned writes, as text."""

import click

from crdtrack.cli.context import show
from crdtrack.cli.output import NO, say, say_quoted, warn
from crdtrack.model.bugs import NewBug
from crdtrack.model.text import one_line
from crdtrack.model.writes import Action, WriteState
from crdtrack.reports.bugs import BugView, UpdateView
from crdtrack.reports.plans import FilingView

_WHAT = {
    Action.VERIFY: "verified in {}",
    Action.NOTIFY: "told the assignee that it passes in {}",
    Action.SEND_BACK: "sent back for failing in {}",
    Action.WARN: "said that the fault is back in {}",
    Action.TAKE_BACK: "took back its verdict from {}",
}
_HOW_IT_WENT = {
    WriteState.QUEUED: " (queued)",
    WriteState.WRITTEN: "",
    WriteState.WITHDRAWN: " (withdrawn before it was written)",
    WriteState.REDUNDANT: " (a moment after someone else)",
    WriteState.OVERRULED: " (and someone moved it back)",
    WriteState.UNFOUNDED: " (but its grounds had changed by then)",
}


def say_bug(view: BugView) -> None:
    status = " ".join(filter(None, (view.status, view.resolution))) or view.access
    say(f"Bug {view.id} [{status}] {one_line(view.summary or '')}".rstrip())
    if view.url:
        say(view.url)
    if view.exempted_by:
        say(f"crdtrack writes nothing to it: {one_line(view.exempted_by)} exempted it.")
    for each in view.verifications:
        what = _WHAT[each.action].format(each.build.name) + _HOW_IT_WENT[each.state]
        say(f"{each.decided_at:%Y-%m-%d %H:%M} UTC, by crdtrack: {what}.")
    if view.conditions:
        say()
        say("Its checks today:" if view.stage and view.stage.is_verified else "To verify it:")
    for condition in view.conditions:
        say(f"  {'[met]    ' if condition.met else '[not met]'} {one_line(condition.message)}")
        if condition.reproduce and not condition.met:
            say(f"            $ {condition.reproduce}")
    if view.pull_requests:
        say()
        say("Its pull requests, by the changelogs, which verify nothing:")
    for pull in view.pull_requests:
        builds = ", ".join(pull.reached.values())
        say(f"  {pull.url}: {f'reached {builds}' if builds else 'not seen in any'}")
    if view.planned:
        say()
        say_update(view.planned)
    if view.note:
        say()
        say(view.note)


def say_update(update: UpdateView) -> None:
    status = f"set {update.status}, with" if update.status else "add"
    label = "Held back" if update.objection else "Planned"
    say(f"{label}: {status} this {'private ' * update.private}comment:")
    say_quoted(update.comment)


def show_filing(filing: FilingView, output: str) -> None:
    """Exits 1 if the bug could only be shown."""
    show(filing, output, say_filing)
    if filing.bug is None:
        warn("nothing was filed, as bugzilla.write is off: add --approve to file this one")
        raise click.exceptions.Exit(NO)


def say_filing(filing: FilingView) -> None:
    if filing.bug:
        say(f"Filed bug {filing.bug}: {filing.url}")
    elif filing.new_bug:
        say("Planned: file this bug:")
        say_new_bug(filing.new_bug)


def say_new_bug(bug: NewBug) -> None:
    fields = {name.replace("_", "-"): value for name, value in vars(bug).items()}
    del fields["description"], fields["further-fields"]
    for name, value in (*fields.items(), *bug.further_fields.items()):
        if value:
            shown = ", ".join(map(str, value)) if isinstance(value, tuple | list) else value
            say(f"  {name}: {shown}")
    say_quoted(bug.description)
