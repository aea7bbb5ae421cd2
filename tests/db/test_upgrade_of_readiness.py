"""What the stricter rules of readiness make of a database of format 0001."""

import gzip
import sqlite3
from contextlib import closing

import pytest

from crdtrack.advisories.views import list_waivers, show_advisory
from crdtrack.db.database import Database
from tests.db import formats
from tests.support.jira_world import jira_section, running_jira
from tests.support.world import GADGETS, QE, WIDGETS, bad, good, nightly

_LOSE_GADGETS = f"""
    DELETE FROM entries WHERE crd = '{GADGETS}'
    AND inventory_id = (SELECT inventory_id FROM builds WHERE name = '{nightly(3)}')
"""
PREVIEW = "TechPreviewNoUpgrade"
# Gadgets were waived in the fourth inventory, that of the third nightly, and passed in the first.
_WAIVED_IN_A_PREVIEW = f"""
    UPDATE waivers SET expires_at = '2999-01-01 00:00:00.000000';
    UPDATE entries SET feature_sets = '["{PREVIEW}"]' WHERE crd = '{GADGETS}' AND inventory_id = 4;
    INSERT INTO entries
    SELECT 100, 4, crd, '["Default"]', profiles, operator, file, version, purpose, declared, content
    FROM entries WHERE crd = '{GADGETS}' AND inventory_id = 1;
"""
_IN_CI_TOO = f"""
    UPDATE entries SET content = (SELECT content FROM entries WHERE id = 6)
    WHERE crd = '{GADGETS}' AND inventory_id = 3;
"""
_CI_IS_LATE = "UPDATE builds SET scanned_at = '2999-01-01 00:00:00.000000' WHERE inventory_id = 3;"
_CI_IS_RETIRED = "INSERT INTO retired_streams SELECT id FROM streams WHERE kind = 'ci';"
_MENDED_SINCE = """
    INSERT INTO builds (
        stream_id, name, digest, target, position, built_at, state, baseline, kubernetes,
        scanned_at, inventory_id, ruleset_id
    )
    SELECT stream_id, 'newer', 'sha256:0', target, x'ff', built_at, state, baseline, kubernetes,
        scanned_at, 1, ruleset_id
    FROM builds WHERE inventory_id = 4;
"""
_DEFAULT_JUDGED_AGAIN = """
    INSERT INTO judgements
    SELECT 1000, (SELECT content FROM entries WHERE id = 100), purpose, declared, "check",
        check_version, behaviour, 'other', outcome, complete, findings
    FROM judgements WHERE outcome = 'fail' AND content = (SELECT content FROM entries WHERE id = 6);
"""


def upgraded(world, statement):
    """The saved database after one change, beside the images and bugs that it was made from."""
    formats.fill(world)
    file = world.folder / "old.db"
    file.write_bytes(gzip.decompress((formats.FOLDER / "0001.db.gz").read_bytes()))
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript(statement)
    with closing(Database(f"sqlite:///{file}")) as old:
        old.prepare(may_upgrade=True)
    world.configure(database=f"sqlite:///{file}")
    world.receiver.messages.clear()


def test_a_loss_from_before_is_no_news_but_the_block_that_it_brings_is(world):
    upgraded(world, _LOSE_GADGETS)

    assert world.sync().problems == []

    assert [(each.crd, each.check) for each in world.readiness().reasons] == [(GADGETS, "presence")]
    assert world.failure(GADGETS, "presence").findings[0].first_bad == nightly(3)
    assert {m["type"] for m in world.receiver.messages} - {"backports.digest"} == {
        "advisory.blocked"
    }

    world.waive(GADGETS, "presence")
    world.sync()
    world.arrives(nightly(4), good(name=GADGETS))

    assert len(world.sent("advisory.ready")) == 1
    assert WIDGETS in [each["crd"] for each in world.sent("advisory.blocked")[1]["reasons"]]


def test_a_block_that_a_new_build_brings_with_the_upgrade_is_announced(world):
    upgraded(world, "SELECT 1")

    world.arrives(nightly(4), good())

    assert [data["build"] for data in world.sent("advisory.blocked")] == [nightly(4)]


def test_an_advisory_that_was_dropped_while_ready_is_blocked(world):
    upgraded(world, "UPDATE advisories SET state = 'dropped'")

    assert show_advisory(world.service, QE, "1").readiness == "blocked"


def test_imported_jira_issues_become_bugs_that_are_read_once_jira_is_configured(world):
    upgraded(world, """UPDATE advisories SET jira_issues = '["OCPBUGS-1", "ocpbugs-1"]'""")

    def reasons():
        assert world.sync().problems == []
        return [each.type for each in world.readiness().reasons if each.bug == "OCPBUGS-1"]

    assert show_advisory(world.service, QE, "1").bugs[2:] == ["OCPBUGS-1"]
    assert reasons() == ["bug_unreadable"]
    with running_jira(clock=world.now) as jira:
        assert jira.person.file("It breaks", status="ON_QA") == "OCPBUGS-1"
        bugzilla = world.settings["bugzilla"] | {"products": {"other": "Other"}}
        world.configure(bugzilla=bugzilla, jira=jira_section(jira))

        assert reasons() == ["bug_not_verified"]


def test_an_issue_with_an_impossible_number_still_holds_its_advisory(world):
    upgraded(world, """UPDATE advisories SET jira_issues = '["A-0", "B-123456789012"]'""")

    assert world.sync().problems == []

    assert [(each.type, each.bug) for each in world.readiness().reasons] == [
        ("bug_unreadable", "A-9999999999"),
        ("bug_unreadable", "B-9999999999"),
    ]


def test_an_old_waiver_does_not_follow_its_finding_to_another_feature_set(world):
    upgraded(world, _WAIVED_IN_A_PREVIEW)

    def blocks(day, default):
        variants = (
            bad(name=GADGETS, feature_set=PREVIEW),
            default(name=GADGETS, feature_set="Default"),
        )
        world.arrives(nightly(day), good(), *variants)
        return [each.message for each in world.readiness().reasons if each.crd == GADGETS]

    assert blocks(4, good) == []
    (message,) = blocks(5, bad)
    assert "Waiver 1 was given for other feature sets or profiles" in message


@pytest.mark.parametrize(
    ("change", "waived"),
    [
        (_IN_CI_TOO, ["", PREVIEW]),
        (_IN_CI_TOO + _CI_IS_LATE, [PREVIEW]),
        (_IN_CI_TOO + _CI_IS_RETIRED, [PREVIEW]),
        (_MENDED_SINCE, [PREVIEW]),
        (_DEFAULT_JUDGED_AGAIN, [PREVIEW]),
        ("UPDATE waivers SET created_at = '2000-01-01 00:00:00.000000'", []),
    ],
    ids=["two streams", "spread later", "retired", "older build", "judged again", "builds gone"],
)
def test_an_old_waiver_gets_the_variants_that_had_its_finding_when_it_was_given(
    world, change, waived
):
    upgraded(world, _WAIVED_IN_A_PREVIEW + change)

    (waiver,) = list_waivers(world.service, QE).waivers
    (finding,) = waiver.findings
    assert (finding.rule, list(map(str, finding.variants))) == ("no-description", waived)


def test_an_old_waiver_whose_builds_are_gone_covers_nothing(world):
    upgraded(world, _WAIVED_IN_A_PREVIEW + "UPDATE waivers SET created_at = '2000-01-01 00:00:00'")

    world.arrives(nightly(4), good(), bad(name=GADGETS, feature_set=PREVIEW))

    (reason,) = [each for each in world.readiness().reasons if each.check == "explain"]
    assert (reason.effect, reason.evidence.lapsed_waiver) == ("blocked", 1)
