"""What people do from the pages."""

import pytest

from crdtrack.advisories.actions.advisories import edit_advisory
from tests.support.controlled import controlled_stream, pull
from tests.support.world import QE, bad, build_name, good, nightly, stream
from tests.web.pages.browsing import Browser


@pytest.fixture
def regressed(world):
    world.configure_bugzilla(write=False)
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    return f"/failures/{world.failure().id}"


def test_a_bug_is_found_linked_verified_on_approval_and_unlinked(world, regressed):
    bug = world.person.file("oc explain widgets is empty", status="ON_QA")
    qe = Browser(world)

    found = qe.submit(qe.open(regressed), "/suggest")
    linked = qe.submit(found, "/link", bug=bug)
    world.arrives(nightly(3), good(3))
    planned = qe.open(linked.path)
    approved = qe.submit(planned, "/approve", plan=f"verify-{bug}")
    unlinked = qe.press(qe.press(approved, "Remove link"), "Remove it")

    assert f"Link {bug}" in found.text
    assert "Not verified" in linked.text
    assert "Ready to verify" in planned.text
    assert f"Verified in {nightly(3)}" in approved.text
    assert world.status(bug) == "VERIFIED"
    assert (unlinked.status, world.failure().bugs) == (200, [])


def test_with_writing_off_a_bug_is_shown_before_it_is_filed(world, regressed):
    qe = Browser(world)

    preview = qe.submit(qe.open(regressed), "/file", component="Samples")
    assert "This bug would be filed" in preview.text
    assert world.person.bugs() == []

    filed = qe.press(preview, "Approve and file")
    (bug,) = world.person.bugs()
    assert (filed.path, bug["component"]) == (f"/bugs/{bug['id']}", "Samples")
    assert "widgets" not in qe.open("/failures?show=without_bug").text

    world.person.close(bug["id"], "NOTABUG")
    world.sync()
    assert "widgets" in qe.open("/failures?show=without_bug").text


def test_a_waiver_is_refused_given_and_revoked(world, regressed):
    world.advisory()
    qe = Browser(world)

    refused = qe.submit(
        qe.open(regressed), "/waivers/give", reason="Nobody uses it.", until="2001-01-01"
    )
    assert "2001-01-01 has passed" in refused.text
    assert "Nobody uses it." in refused.text

    waived = qe.submit(refused, "/waivers/give", reason="Nobody uses it.", until="")
    assert "Ready Nothing stands in the way" in qe.open("/advisories/RHBA-2020:0062").text

    qe.submit(waived, "/revoke")
    assert "Blocked For 1 reason" in qe.open("/advisories/RHBA-2020:0062").text


def test_a_missing_backport_is_cloned_or_declined(world):
    world.configure(streams=[stream("nightly", line) for line in ("4.1", "4.2", "4.3")])
    world.configure_bugzilla(write=False)
    for line in ("4.1", "4.2", "4.3"):
        world.publish(build_name("nightly", 1, line), bad())
    world.sync()
    bug, qe = world.linked_bug(), Browser(world)

    preview = qe.submit(qe.open(f"/backports/{bug}"), "/clone", release="4.2")
    assert len(world.person.bugs()) == 1
    cloned = qe.submit(preview, "/clone", approve="yes")
    declined = qe.submit(cloned, "/decline", release="4.1", reason="Too risky.")

    assert [each["target_milestone"] for each in world.person.bugs()] == ["4.3.0", "4.2.0"]
    assert "declined in progress Bug 2 on QA Bug 1" in qe.open("/backports").text

    qe.submit(declined, "/reconsider", release="4.1")
    gaps = qe.open("/backports?gaps_only=true").text
    assert ("With a gap 1" in gaps, "missing gap in progress" in gaps) == (True, True)


def test_a_form_that_fails_on_bugzilla_comes_back_with_what_was_typed(world, regressed):
    qe = Browser(world)
    world.proxy.answer_503()

    page = qe.submit(qe.open(regressed), "/link", bug="77")

    assert "Not done" in page.text
    assert page.forms[f"{regressed}/link"]["bug"] == "77"


def test_neither_a_trial_build_nor_a_dropped_advisory_passes_for_ready(world, regressed):
    world.advisory()
    qe, url = Browser(world), "/advisories/RHBA-2020:0062"

    assert "A trial" not in qe.open(url).text
    assert f"A trial. This judges {nightly(1)}" in qe.open(f"{url}?build={nightly(1)}").text

    edit_advisory(world.service, QE, "RHBA-2020:0062", build=nightly(1), dropped=True)
    assert "Dropped It will not ship" in qe.open(url).text
    assert "Nothing stands in the way" not in qe.open(url).text


def test_a_viewer_is_offered_no_form_that_changes_anything(scene):
    viewer = Browser(scene.world, "viewer")

    for url in ("/failures/1", f"/bugs/{scene.bugs.planned}", "/activity/plans"):
        assert set(viewer.open(url).forms) == {"/search", "/sign-out"}
        assert set(scene.qe.open(url).forms) > {"/search", "/sign-out"}


def test_suspect_commits_that_name_the_operator_come_first(world):
    with controlled_stream(world) as controlled:
        controlled.publish(1, good())
        controlled.sync()
        controlled.publish(2, bad())
        controlled.changelog(
            1,
            2,
            {"subject": "Unrelated", "url": "javascript:void(0)"},
            {"subject": "Drop the text", "pull": pull(7), "images": ["cluster-widget-operator"]},
        )
        controlled.sync()

    page = Browser(world).open(f"/failures/{world.failure().id}")

    assert page.text.index("Drop the text") < page.text.index("Unrelated")
    assert pull(7) in page.links
    assert "javascript:" not in page.html
