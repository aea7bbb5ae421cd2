"""Rule 7: reading and approving planned writes, limiting them, and the record that they leave."""

import pytest

from crdtrack.access.actions import create_token
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.scheduler.jobs import mirror_bugs, queue_writes
from crdtrack.service.tally import Tally
from crdtrack.web.app import create_app
from tests.support.reuse import set_up_once
from tests.support.world import bad, good, nightly


@pytest.fixture
@set_up_once
def bug(world):
    """Due to be verified, with writing off."""
    world.configure_bugzilla(write=False)
    world.arrives(nightly(1), bad())
    world.arrives(nightly(2), good())
    return world.linked_bug()


def plans(world):
    listed = world.run("plan", "list", "--format", "json").json["updates"]
    return {each["id"]: each for each in listed}


def client_for(world, role, sees_restricted=False):
    token = create_token(world.service, SERVICE, Actor(role, Role(role), sees_restricted))
    client = create_app(world.service).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
    return client


def test_the_plan_is_the_comment_that_gets_written(world, bug):
    planned = plans(world)[f"verify-{bug}"]["comment"]
    assert f"Verified in {nightly(2)}" in world.run("plan", "list").stdout
    world.configure_bugzilla(write=True)
    world.sync()

    assert world.person.comments(bug)[0].rpartition("\n")[0] == planned
    assert plans(world) == {}


def test_approval_writes_that_plan_once_and_no_other(world, bug):
    early = world.linked_bug(status="POST")

    statuses = [world.run("plan", "approve", f"notify-{early}").status for _ in range(2)]

    assert (statuses, len(world.person.comments(early))) == ([0, 2], 1)
    assert (world.sync().verified, list(plans(world))) == ([], [f"verify-{bug}"])


def test_a_plan_that_is_not_due_cannot_be_approved(world, bug):
    world.person.update(bug, status="ASSIGNED")

    for plan in (f"verify-{bug}", f"send_back-{bug}", "verify-999", "verify-0", "close-1"):
        assert world.run("plan", "approve", plan).status == 2
    assert world.person.comments(bug) == []


def test_an_approval_is_not_spent_on_a_queued_write_of_another_kind(world, bug):
    world.person.update(bug, status="POST")
    world.configure_bugzilla(write=True)
    mirror_bugs(world.service, Tally())
    queue_writes(world.service, Tally())
    world.configure_bugzilla(write=False)
    world.person.update(bug, status="ON_QA")

    assert world.run("plan", "approve", f"verify-{bug}").status == 0

    assert (world.status(bug), len(world.person.comments(bug))) == ("VERIFIED", 1)


def test_switching_writing_on_replays_nothing_stale(world, bug):
    assert plans(world)
    world.arrives(nightly(3), bad())
    world.configure_bugzilla(write=True)
    world.sync()

    assert world.person.comments(bug) == []


@pytest.mark.parametrize(
    ("key", "others", "ours"),
    [
        ("actions", "notify", "verify"),
        ("components", "OLM", "OpenShift-Controller-Manager"),
        ("qa_contacts", "dev@example.com", "QA@example.com"),
    ],
)
def test_a_limit_holds_a_write_back_even_from_approval(world, bug, key, others, ours):
    world.configure_bugzilla(write=True, **{key: [others]})
    assert world.sync().verified == []
    assert f"bugzilla.{key}" in world.run("plan", "approve", f"verify-{bug}").stderr

    world.configure_bugzilla(**{key: [others, ours]})

    assert world.sync().verified == [bug]


def test_an_exempted_bug_is_left_alone_until_that_is_undone(world, bug):
    world.run("bug", "exempt", bug)
    world.configure_bugzilla(write=True)
    world.person.retitle(bug, "Edited since")
    assert world.sync().verified == []
    assert "exempted" in world.run("bug", "verify", bug, "--approve").stdout

    world.run("bug", "exempt", bug, "--undo")

    assert world.sync().verified == [bug]


def test_a_run_writes_no_more_than_the_cap_even_after_an_outage(world, bug):
    second, third = world.linked_bug(), world.linked_bug()
    world.configure_bugzilla(write=True, max_writes=2)
    world.proxy.answer_503()
    world.sync()
    world.proxy.heal()

    first_run, second_run = world.sync(), world.sync()

    assert (first_run.verified, first_run.held_back) == ([bug, second], 1)
    assert second_run.verified == [third]


def test_private_comments_need_an_insider_and_never_fall_back_to_public(world, bug):
    world.configure_bugzilla(write=True, private_comments=True)
    assert "insider" in world.sync().problems[0]
    assert world.status(bug) == "ON_QA"

    (world.folder / "key").write_text("admin")
    world.sync()

    assert [each["is_private"] for each in world.person.all_comments(bug)[1:]] == [True]


def test_the_audit_trail_has_each_decision_and_write_with_its_evidence(world, bug):
    client_for(world, "qe").post(f"/api/v1/plans/verify-{bug}/approval")
    world.person.update(bug, status="ASSIGNED")
    world.sync()

    entries = world.run("audit", "--bug", bug, "--format", "json").json["entries"]

    assert [(each["actor"], each["action"]) for each in reversed(entries)][-3:] == [
        ("qe", "write.decided"),
        ("crdtrack", "write.done"),
        ("crdtrack", "write.overruled"),
    ]
    evidence = entries[1]["details"]["plan"]["evidence"]
    assert (evidence["links"][0]["red"]["name"], evidence["green"]["name"]) == (
        nightly(1),
        nightly(2),
    )
    assert f'write.done bug {bug} action="verify"' in world.run("audit").stdout


def test_a_viewer_can_read_plans_but_not_act_on_them(world, bug):
    viewer = client_for(world, "viewer")

    assert viewer.get("/api/v1/plans").json["updates"][0]["bug"] == bug
    assert viewer.post(f"/api/v1/plans/verify-{bug}/approval").status_code == 403
    assert viewer.put(f"/api/v1/bugs/{bug}/exemption").status_code == 403


def test_plans_and_the_audit_trail_say_nothing_of_a_restricted_bug(world, bug):
    (world.folder / "key").write_text("admin")
    world.person.restrict(bug)
    world.run("bug", "exempt", bug)
    world.run("bug", "exempt", bug, "--undo")
    outsider, insider = client_for(world, "qe"), client_for(world, "admin", sees_restricted=True)
    trail = f"/api/v1/audit?bug={bug}&limit=1"

    assert insider.get(trail).json["next"]
    assert outsider.get(trail).json == {"entries": [], "next": None}
    assert outsider.get("/api/v1/plans").json["updates"] == []
    assert outsider.post(f"/api/v1/plans/verify-{bug}/approval").status_code == 403


def test_a_dry_sync_says_how_many_writes_wait(world):
    world.configure_bugzilla(write=False)
    world.arrives(nightly(1), bad())
    world.linked_bug()
    world.publish(nightly(2), good())

    assert "Writing is off, with 1 write due" in world.run("sync").stdout
