"""A bug that a label on its pull request made Verified, with no look at the build."""

import pytest

from tests.support.controlled import controlled_stream, pull
from tests.support.jira_world import world_on
from tests.support.world import bad, good, nightly


@pytest.mark.parametrize(("tracker", "section"), [("bugzilla", "bugzilla"), ("jira-cloud", "jira")])
def test_a_fix_that_fails_gets_one_comment_and_blocks_the_advisory(tmp_path, tracker, section):
    with world_on(tracker, tmp_path) as world, controlled_stream(world) as controlled:

        def arrives(day, crd, brings):
            """Gives the comments on the bug, and the reasons against its advisory."""
            controlled.publish(day, crd)
            controlled.changelog(day - 1, day, {"pull": pull(brings)})
            controlled.sync()
            return len(world.person.comments(bug)), [r.type for r in world.readiness().reasons]

        def set_writing(on):
            world.configure(**{section: world.settings[section] | {"write": on}})

        controlled.publish(1, bad())
        controlled.sync()
        bug = world.linked_bug(status="MODIFIED")
        if section == "jira":
            world.person.remote_link(bug, f"{pull(7)}/files")
        else:
            world.person.update(bug, see_also={"add": [pull(7)]})
        world.person.update(bug, status="VERIFIED")
        world.advisory(bug)

        assert arrives(2, bad(2), brings=6) == (0, ["linked_check_fails"])
        set_writing(False)
        assert arrives(3, bad(3), brings=7) == (0, ["linked_check_fails"])
        assert "warn" in world.run("plan", "list", "--format", "json").stdout
        set_writing(True)
        assert arrives(4, bad(4), brings=8) == (1, ["linked_check_fails"])
        assert arrives(5, bad(5), brings=9) == (1, ["linked_check_fails"])
        assert arrives(6, good(), brings=10) == (1, [])

        (comment,) = world.person.comments(bug)
        assert f"The fix does not work in {nightly(4)}" in comment
        assert f"this bug:\n  {pull(7)}\n" in comment
        assert world.status(bug).upper() == "VERIFIED"
