"""Kills, crashes and lost replies change nothing that users see. See docs/evidence.md."""

from contextlib import closing

import pytest

from tests.faults.saboteur import AFTER_AN_EFFECT, CRASH, DROP, KILL
from tests.faults.trial import ON_POSTGRES, ON_SQLITE, disturbed, undisturbed
from tests.support.postgres import Postgres
from tests.support.set_up_costs import variants

SIZE = 1


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return undisturbed(tmp_path_factory.mktemp("undisturbed"), SIZE)


def struck_after_an_effect(figures):
    return {fault for fault, moment in figures.faults if moment in AFTER_AN_EFFECT}


@pytest.mark.parametrize("tracker", variants("bugzilla", "jira-cloud"))
def test_a_sync_that_is_killed_or_gets_no_reply_verifies_a_bug_once(tmp_path, tracker):
    until_verified = undisturbed(tmp_path / "undisturbed", SIZE, chapters=3, tracker=tracker)

    figures = disturbed(
        tmp_path / "play", SIZE, until_verified, services=[("sync",)], zeal=0, tracker=tracker
    )

    assert struck_after_an_effect(figures) == {KILL, DROP}
    assert figures.repeated_webhooks


@pytest.mark.server
def test_serve_and_sync_on_sqlite_come_to_the_undisturbed_outcome(tmp_path, expected):
    figures = disturbed(tmp_path / "play", SIZE, expected, services=ON_SQLITE, zeal=0.3)

    assert struck_after_an_effect(figures) == {KILL, DROP}


@pytest.mark.server
def test_three_workers_on_a_crashing_postgresql_come_to_the_undisturbed_outcome(tmp_path, expected):
    with closing(Postgres(durable=True)) as server:
        options = {"services": ON_POSTGRES, "postgres": server, "crashes": 1}
        figures = disturbed(tmp_path / "play", SIZE, expected, zeal=0.1, **options)

    assert struck_after_an_effect(figures) == {KILL, DROP, CRASH}
