"""Rules 4 and 5: we own our mistakes, exactly once, and wait for an admin after a restore."""

from contextlib import suppress

import pytest

from crdtrack.access.actions import create_token
from crdtrack.access.views import list_audit
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.operations.backups import confirm_restore
from crdtrack.outbox import store as outbox
from crdtrack.scheduler.actions import discard_build
from crdtrack.verification.actions import exempt_bug, verify_bug
from crdtrack.verification.jobs.queueing import queue_update
from crdtrack.web.app import create_app
from tests.support.reuse import set_up_once
from tests.support.tags import untag
from tests.support.world import GADGETS, QE, bad, build_name, ci, good, nightly, stream

STREAM = "4.3.0-0.nightly"
SEND_BACK = ["verify", "notify", "send_back"]
TAKEN_BACK = "crdtrack takes back"
RACES = {
    "a broken release": {"target_milestone": "4.2.0"},
    "an untracked release": {"target_milestone": "4.5.0"},
    "no release": {"target_milestone": "---"},
    "a link that fails": {"whiteboard": f"crdtrack:{GADGETS}/explain"},
    "a malformed link": {"whiteboard": "crdtrack:gadgets"},
}


@pytest.fixture
@set_up_once
def bug(world):
    """ON_QA and linked, with its fix published but not yet scanned. 4.2 stays broken."""
    world.configure(streams=[*world.settings["streams"], stream("nightly", "4.2")])
    world.publish(build_name("nightly", 1, "4.2"), bad())
    world.arrives(nightly(1), bad(), bad(name=GADGETS))
    bug = world.linked_bug()
    world.publish(nightly(2), good(), bad(name=GADGETS))
    return bug


def race(world, bug, **change):
    world.proxy.before_next_put(lambda: world.person.update(bug, **change))


def settled(world, bug):
    """The status and the number of comments, which further syncs must leave alone."""
    world.sync()
    found = world.status(bug), len(world.person.comments(bug))
    assert world.sync().problems == []
    assert (world.status(bug), len(world.person.comments(bug))) == found
    return found


def discard(world, name):
    untag(world, name)
    discard_build(world.service, SERVICE, STREAM, name)


def time_out(world):
    """Sync with the next write held up on its way. Returns what lets it arrive."""
    world.proxy.drop_next_put()
    assert world.sync().problems
    held = [call for call in world.proxy.calls if call.is_write][-1]
    return lambda: world.proxy._forward(held)


def kill_after_the_write(world, monkeypatch):
    def die(*_):
        raise SystemExit

    with monkeypatch.context() as patch, suppress(SystemExit):
        patch.setattr(outbox, "finish", die)
        world.sync()
    world.wait(minutes=6)


@pytest.mark.parametrize("edit", RACES)
def test_a_bug_that_is_edited_as_we_verify_it_goes_back_to_qa(world, bug, edit):
    race(world, bug, **RACES[edit])

    assert (world.sync().taken_back, world.status(bug)) == ([bug], "ON_QA")

    assert (settled(world, bug), world.sent("bug.verified")) == (("ON_QA", 2), [])
    assert world.sent("bug.taken_back") == []
    assert world.person.comments(bug)[1].startswith(TAKEN_BACK)
    assert world.run("bug", "show", bug).status == 1


def test_so_does_one_that_gains_a_failing_link_from_a_duplicate(world, bug):
    other = world.linked_bug(GADGETS, status="NEW")
    world.proxy.before_next_put(lambda: world.person.mark_duplicate(other, of=bug))

    assert settled(world, bug)[0] == "ON_QA"
    assert world.person.comments(bug)[-1].startswith(TAKEN_BACK)


def test_a_bug_that_is_hidden_just_after_our_write_is_announced_by_its_number(world, bug):
    def hide(reply):
        if world.proxy.calls[-1].is_write:
            world.person.restrict(bug)
        return reply

    world.proxy.replace_replies(hide)

    assert settled(world, bug) == ("VERIFIED", 1)
    assert world.sent("bug.verified") == [{"bug": bug, "restricted": True}]


def test_an_edit_that_leaves_the_verdict_true_takes_nothing_back(world, bug):
    world.publish(build_name("nightly", 2, "4.2"), good())
    race(world, bug, target_milestone="4.2.0", summary="Reworded")
    assert (settled(world, bug), len(world.sent("bug.verified"))) == (("VERIFIED", 1), 1)

    untag(world, *(build_name("nightly", day, "4.2") for day in (1, 2)))

    assert settled(world, bug) == ("VERIFIED", 1)


def test_a_bug_whose_verdict_was_taken_back_is_verified_when_it_is_fixed(world, bug):
    race(world, bug, target_milestone="4.2.0")
    world.sync()
    world.publish(build_name("nightly", 2, "4.2"), good())

    assert settled(world, bug) == ("VERIFIED", 3)


def test_an_approved_verdict_is_taken_back_although_writing_is_off(world, bug):
    world.configure_bugzilla(write=False)
    world.sync()
    race(world, bug, target_milestone="4.2.0")

    assert verify_bug(world.service, QE, bug, approve=True).status == "ON_QA"


@pytest.mark.parametrize("write", ["the verdict", "the taking back"])
@pytest.mark.parametrize("fault", ["drop_next_put", "drop_next_put_reply", "kill"])
def test_it_is_taken_back_once_whatever_fails(world, bug, monkeypatch, write, fault):
    if write == "the verdict":
        race(world, bug, target_milestone="4.2.0")
    else:
        world.sync()
        world.person.update(bug, target_milestone="4.2.0")
    if fault == "kill":
        kill_after_the_write(world, monkeypatch)
    else:
        getattr(world.proxy, fault)()
        world.sync()

    never_arrived = (write, fault) == ("the verdict", "drop_next_put")
    assert settled(world, bug) == ("ON_QA", 0 if never_arrived else 2)


def test_a_sending_back_is_taken_back_too(world, bug):
    world.configure_bugzilla(actions=SEND_BACK)
    world.sync()
    world.publish(nightly(3), bad(), bad(name=GADGETS))
    race(world, bug, target_milestone="4.5.0")

    assert (settled(world, bug), world.sent("bug.failed_qa")) == (("ON_QA", 3), [])


@pytest.mark.parametrize("day", [1, 2], ids=["red", "green"])
def test_a_verdict_goes_with_a_build_that_it_cites(world, bug, day):
    world.sync()

    discard(world, nightly(day))

    assert world.run("bug", "show", bug).status == 2
    assert settled(world, bug) == ("ON_QA", 2)
    assert f"{nightly(day)} no longer counts" in world.person.comments(bug)[1]


def test_it_stays_if_a_later_build_proves_the_fix(world, bug):
    world.sync()
    world.arrives(nightly(3), good(), bad(name=GADGETS))

    discard(world, nightly(2))

    assert (settled(world, bug), world.run("bug", "show", bug).status) == (("VERIFIED", 1), 0)


@pytest.mark.parametrize(
    ("moves", "comments"), [(["ON_QA", "VERIFIED"], 1), (["RELEASE_PENDING"], 2)], ids=str
)
def test_a_status_that_a_person_set_since_is_not_ours_to_take_back(world, bug, moves, comments):
    world.sync()
    for status in moves:
        world.wait(minutes=1)
        world.person.update(bug, status=status)

    discard(world, nightly(2))

    assert settled(world, bug) == (moves[-1], comments)


def test_a_person_who_races_the_taking_back_wins(world, bug):
    world.sync()
    discard(world, nightly(2))
    race(world, bug, status="ASSIGNED")

    assert settled(world, bug) == ("ASSIGNED", 3)


@pytest.mark.parametrize("status", ["ASSIGNED", "ON_QA", "RELEASE_PENDING"])
@pytest.mark.parametrize("was_seen", [False, True])
def test_a_write_that_arrives_after_its_retry_and_a_person_is_put_back(
    world, bug, status, was_seen
):
    arrive = time_out(world)
    assert world.sync().verified == [bug]
    world.person.update(bug, status=status)
    if was_seen:
        world.wait(minutes=10)
        world.sync()
        world.wait(minutes=10)

    arrive()

    assert world.status(bug) == "VERIFIED"
    assert (settled(world, bug), len(world.sent("bug.verified"))) == ((status, 3), 1)
    assert f"Putting it back to {status}" in world.person.comments(bug)[2]


def test_a_late_write_that_overwrote_nobody_is_left_alone(world, bug):
    arrive = time_out(world)
    world.sync()

    arrive()

    assert (settled(world, bug), world.run("bug", "show", bug).status) == (("VERIFIED", 2), 0)


@pytest.mark.parametrize("change", [{"status": "ASSIGNED"}, {"target_milestone": "4.2.0"}], ids=str)
def test_a_write_that_arrives_after_it_was_withdrawn_is_undone(world, bug, change):
    arrive = time_out(world)
    world.person.update(bug, **change)
    world.sync()
    world.wait(minutes=1)

    arrive()

    assert world.run("bug", "show", bug).status == 2
    assert settled(world, bug) == (change.get("status", "ON_QA"), 2)
    assert world.sent("bug.verified") == []


def test_a_fault_that_returns_gets_one_comment_each_time(world, bug):
    world.publish(ci(1), good())
    world.sync()
    world.publish(nightly(3), bad())
    world.proxy.drop_next_put_reply()
    world.sync()
    world.publish(ci(4), bad())
    world.publish(nightly(5), bad(1))

    assert (settled(world, bug), world.sent("bug.failed_qa")) == (("VERIFIED", 2), [])
    assert world.person.comments(bug)[1].startswith(f"The fault is back in {nightly(3)}")
    assert world.run("bug", "show", bug).status == 2

    world.arrives(nightly(6), good())
    world.publish(nightly(7), bad())
    assert settled(world, bug) == ("VERIFIED", 3)


@pytest.mark.parametrize("limit", ["exempt", {"write": False}, {"components": ["OLM"]}], ids=str)
def test_that_comment_keeps_within_the_limits(world, bug, limit):
    world.sync()
    exempt_bug(world.service, QE, bug) if limit == "exempt" else world.configure_bugzilla(**limit)
    world.publish(nightly(3), bad())

    assert settled(world, bug) == ("VERIFIED", 1)


def test_after_a_restore_nothing_is_written_or_ready_until_an_admin_confirms(world):
    world.arrives(nightly(1), bad(), good(name=GADGETS))
    exempt, other, file = world.linked_bug(), world.linked_bug(), world.folder / "backup"
    world.advisory()
    world.run("db", "backup", file)
    exempt_bug(world.service, QE, exempt)

    said = world.run("db", "restore", file, "--replace").stdout
    tally = world.arrives(nightly(2), good(), good(name=GADGETS))

    assert all(each in said for each in ("waivers", f"qe: bug.exempt (bug {exempt})", "db confirm"))
    assert (tally.planned, world.status(exempt), world.status(other)) == (2, "ON_QA", "ON_QA")
    assert (verify_bug(world.service, QE, other).verified, world.readiness().readiness) == (
        False,
        "unknown",
    )

    exempt_bug(world.service, QE, exempt)
    assert world.run("db", "confirm").stdout == "Confirmed the restore.\n"

    assert (world.sync().verified, world.readiness().readiness) == ([other], "ready")
    assert confirm_restore(world.service, SERVICE).restored_at is None
    assert (
        len(list_audit(world.service, SERVICE, bug=None, action="db.confirm", limit=9).entries) == 1
    )


def test_a_write_that_was_queued_and_approved_in_the_backup_waits_too(world, bug):
    world.configure_bugzilla(write=False)
    world.sync()
    with world.service.database.write() as tx:
        queue_update(world.service, tx, bug, QE)
    world.run("db", "backup", world.folder / "backup")
    world.run("db", "restore", world.folder / "backup", "--replace")
    world.configure_bugzilla(write=True)
    assert settled(world, bug) == ("ON_QA", 0)

    assert verify_bug(world.service, QE, bug, approve=True).verified


def test_only_an_admin_confirms_a_restore_over_the_api(world):
    world.run("db", "backup", world.folder / "backup")
    world.run("db", "restore", world.folder / "backup", "--replace")
    client = create_app(world.service).test_client()

    def confirm(actor):
        headers = {"Authorization": f"Bearer {create_token(world.service, SERVICE, actor)}"}
        return client.post("/api/v1/restore/confirmation", headers=headers)

    assert confirm(QE).status_code == 403
    assert confirm(Actor("admin", Role.ADMIN)).json["restored_at"]


def test_those_who_were_told_of_a_verdict_are_told_once_that_it_is_taken_back(world, bug):
    world.sync()
    world.person.update(bug, target_milestone="4.2.0")
    world.proxy.drop_next_put_reply()
    world.sync()

    settled(world, bug)

    (event,) = world.sent("bug.taken_back")
    assert (event["verdict"], event["build"]) == ("bug.verified", nightly(2))
    assert "now targets" in event["why"]


def test_a_comment_after_a_retried_write_leaves_the_advisory_ready(world, bug):
    world.advisory(bug)
    time_out(world)
    world.sync()
    world.wait(minutes=5)

    world.person.update(bug, comment="Thanks.")

    assert world.readiness().readiness == "ready"
