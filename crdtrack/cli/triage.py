"""`crdtrack queue` and `crdtrack suggest`."""

import shlex
from functools import partial

import click

from crdtrack.cli.context import BUG, ID, call, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import COULD_NOT_TELL, NO, say, warn
from crdtrack.model.bugs import BugId
from crdtrack.model.errors import Forbidden
from crdtrack.model.history import FailureState
from crdtrack.model.text import count, one_line
from crdtrack.triage.actions import (
    Confirmation,
    Suggestions,
    confirm_queue,
    read_queue,
    suggest_bugs,
)
from crdtrack.triage.evidence import ProposalView
from crdtrack.triage.policy.queue import Group, Taker
from crdtrack.triage.views import Queue, QueuedBug, show_queue

_HEADINGS = {
    Group.VERIFIABLE: "Verifiable now",
    Group.WAITING_FOR_BUILD: "Waiting for a build",
    Group.NEEDS_OLDER_BUILD: "Passes, but needs an older build that fails",
    Group.NEEDS_PERSON: "Needs a person",
    Group.NO_CHECK: "Has no check",
}
_TAKERS = {
    Taker.QE: "QE",
    Taker.ASSIGNEE: "the assignee",
    Taker.ADMIN: "an admin",
    Taker.CRDTRACK: "crdtrack",
}
_HISTORY = {
    FailureState.OPEN: "It still fails.",
    FailureState.FIXED: "It failed, and passes now.",
    FailureState.GONE: "It failed, and then went without passing.",
    None: "It was never seen to fail.",
}


@click.command()
@config_option
@click.option("--release", metavar="X.Y")
@click.option("--qa-contact", metavar="LOGIN", help="Or its part before the @.  [default: all]")
@click.option("--confirm", "code", metavar="CODE", help="Make the links proposed under this code.")
@click.option("--bug", "bugs", type=BUG, multiple=True, help="Confirm only this bug. Repeatable.")
@format_option
def queue(
    release: str | None,
    qa_contact: str | None,
    code: str | None,
    bugs: tuple[BugId, ...],
    output: str,
) -> None:
    """Show what each ON_QA bug waits for, and propose links for those that have none."""
    filters = {"--release": release, "--qa-contact": qa_contact}
    words = [word for option, value in filters.items() if value for word in (option, value)]
    command = shlex.join(["crdtrack", "queue", *words])
    if code is not None:
        done = call(confirm_queue, code, bugs, release, qa_contact)
        show(done, output, partial(_say_confirmation, command))
        return
    if bugs:
        raise click.UsageError("--bug chooses what to confirm, so it needs --confirm CODE")
    try:
        view = call(read_queue, release, qa_contact)
    except Forbidden:
        view = call(show_queue, release, qa_contact)
        warn("this is the last reading: asking the tracker for a new one needs the qe role")
    show(view, output, partial(_say_queue, command))
    if view.problem:
        warn(f"this is the reading of {view.read_at:%Y-%m-%d %H:%M} UTC: {view.problem}")
        raise click.exceptions.Exit(COULD_NOT_TELL)


@click.command()
@config_option
@click.argument("failure", type=ID)
@format_option
def suggest(failure: int, output: str) -> None:
    """Search the tracker for bugs about a failure, by its number in `crdtrack failures`.

    Links nothing. Exits 1 if it finds none.
    """
    view = call(suggest_bugs, failure)
    show(view, output, _say_suggestions)
    if not view.suggestions:
        raise click.exceptions.Exit(NO)


def _say_queue(command: str, view: Queue) -> None:
    for group, heading in _HEADINGS.items():
        if bugs := [bug for bug in view.bugs if bug.group is group]:
            say(f"{heading} ({len(bugs)})")
            # Proposals go last, next to the command that confirms them.
            for bug in sorted(bugs, key=lambda bug: bool(bug.proposals)):
                _say_bug(bug)
            say()
    if view.mistyped_tokens:
        say("Mistyped tokens")
        for each in view.mistyped_tokens:
            say(f"  {each.bug}  {each.problem}")
        say()
    say(f"{count(len(view.bugs), 'bug')} in the queue.")
    if unread := sum(bug.description_unread for bug in view.bugs):
        say(f"The descriptions of {unread} are not read yet. To read more: {command}")
    if view.code:
        say(f"To make the proposed links: {command} --confirm {view.code} [--bug N]...")


def _say_bug(bug: QueuedBug) -> None:
    about = ", ".join(filter(None, (bug.release, bug.qa_contact)))
    say(f"  {bug.id}  {one_line(f'{bug.summary} ({about})')}")
    if bug.group is not Group.NO_CHECK:
        say(f"      {one_line(bug.reason)}")
    if bug.group is Group.NEEDS_OLDER_BUILD:
        say(f"      Name an older build: crdtrack bug verify {bug.id} --broken TARGET")
    elif bug.plan:
        say(f"      Approve the planned write: crdtrack plan approve {bug.plan}")
    elif bug.group is not Group.NO_CHECK:
        say(f"      Next, for {_TAKERS[bug.taken_by]}: {bug.next_step}")
    for proposal in bug.proposals:
        _say_proposal(bug, proposal)


def _say_proposal(bug: QueuedBug, proposal: ProposalView) -> None:
    say(f"      proposed: {one_line(str(proposal.link(bug.id)))}")
    say(f"        {one_line(proposal.reason)}")
    if not proposal.path:
        say(f"        {_HISTORY[proposal.state]}")
    if proposal.doubt:
        say(f"        Linked only with --bug {bug.id}: {proposal.doubt}.")


def _say_confirmation(command: str, done: Confirmation) -> None:
    for link in done.linked:
        say(f"Linked bug {link.bug} to {one_line(str(link))}.")
    for bug, why in done.passed_over.items():
        say(f"Passed over bug {bug}: {why}.")
    say()
    _say_queue(command, done.queue)


def _say_suggestions(view: Suggestions) -> None:
    for each in view.suggestions:
        state = " ".join(filter(None, (each.status, each.resolution)))
        say(f"Bug {each.bug} [{state}] {one_line(each.summary)}")
        say(f"  {each.url}")
        for reason in each.reasons:
            say(f"  {one_line(reason)}")
        if each.other_release:
            say(f"  It targets {one_line(', '.join(each.targets))}, and would be judged there.")
        if each.doubt:
            say(f"  In doubt: {one_line(each.doubt)}.")
        link = ["--crd", view.crd, "--check", view.check, *("--path", each.path) * bool(each.path)]
        say(f"  To link it: crdtrack bug link {each.bug} {one_line(shlex.join(link))}")
        say()
    if view.unread:
        say(f"Of {count(view.unread, 'further bug')}, only the summary was read.")
    if not view.suggestions:
        say(f"No unlinked bug seems to be about {view.check} on {one_line(view.crd)}.")
        say(f"To file one: crdtrack bug file {view.failure}")
