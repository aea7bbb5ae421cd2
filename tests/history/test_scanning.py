from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import func, select

from crdtrack.checks.catalog import CHECKS
from crdtrack.db.tables import metadata
from crdtrack.history.jobs import judging, unpacking
from crdtrack.history.views.builds import list_builds, list_streams
from crdtrack.history.views.results import list_results
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from tests.support.crds import as_yaml
from tests.support.registry import FakeRegistry, Reply
from tests.support.world import GADGETS, QE, bad, ci, good, nightly, stream

BROKEN_FILE = {"ok.yaml": as_yaml(good()), "cut.yaml": b"kind: CustomResourceDefinition\nspec: [\n"}


def states(world):
    return {build.name: build.state for build in list_builds(world.service, QE).builds}


def rows(world):
    with world.service.database.read() as tx:
        return {
            name: tx.scalar(select(func.count()).select_from(table))
            for name, table in metadata.tables.items()
        }


@pytest.fixture
def registry(world):
    with FakeRegistry(world.layout) as registry:
        source = {"repository": registry.repository, "tags": "*.nightly-*"}
        world.configure(streams=[stream("nightly", layout=None, registry=source), stream("ci")])
        yield registry


def test_a_build_with_unchanged_crds_is_neither_parsed_nor_judged_and_adds_one_row(
    world, monkeypatch
):
    world.arrives(nightly(1), bad(), good(name=GADGETS))
    before = rows(world)
    monkeypatch.setattr(unpacking, "shipped_crds", None)
    for name, check in CHECKS.items():
        monkeypatch.setitem(CHECKS, name, check._replace(judge=None))

    world.arrives(nightly(2), bad(), good(name=GADGETS), kubernetes="1.16.3")

    assert rows(world) == before | {"builds": 2}
    results = list_results(world.service, QE, operator="widget", version=nightly(2)).results
    assert len(results) == 2 * len(CHECKS)
    assert [result.check for result in results if result.outcome != "pass"] == ["explain"]


def test_one_broken_stream_does_not_stop_the_others(world, registry):
    registry.down = True
    world.publish(ci(1), bad())

    tally = world.sync()

    assert (tally.scanned, len(tally.problems)) == ([ci(1)], 1)
    broken, working = list_streams(world.service, QE).streams
    assert (broken.freshness, working.freshness) == ("stale", "fresh")
    assert registry.repository in broken.problem


def test_the_baseline_is_what_the_first_poll_that_works_finds(world, registry):
    world.publish(nightly(1), good())
    world.publish(nightly(2), bad())
    registry.down = True
    world.sync()
    registry.down = False

    assert world.sync().scanned == [nightly(1), nightly(2)]
    assert world.sent() == []


@pytest.mark.parametrize("fault", ["cut_blobs", "wrong_digest", "missing_blobs"])
def test_a_bad_download_stores_nothing_and_the_next_poll_recovers(world, registry, fault):
    world.publish(nightly(1), bad())
    setattr(registry, fault, True)

    assert len(world.sync().problems) == 1
    assert (states(world), rows(world)["contents"]) == ({nightly(1): "pending"}, 0)

    setattr(registry, fault, False)
    assert world.sync().scanned == [nightly(1)]


def test_an_image_with_an_unreadable_crd_file_stores_no_half_and_is_reported_once(world):
    world.publish(nightly(1), files=BROKEN_FILE)

    (problem,) = world.sync().problems

    assert "cut.yaml" in problem
    assert (states(world), rows(world)["contents"]) == ({nightly(1): "unreadable"}, 0)
    assert world.sync().problems == []


def test_a_template_that_is_no_crd_does_not_fail_a_scan(world):
    world.arrives(nightly(1), good(), base_files={"deployment.yaml": b"image: {{.Release}}: ["})

    assert states(world) == {nightly(1): "scanned"}


def test_an_image_without_a_kubernetes_version_is_read_once_the_stream_gives_one(world):
    world.publish(nightly(1), good(), kubernetes=None)
    assert "set `kubernetes`" in world.sync().problems[0]

    world.configure(streams=[stream("nightly", kubernetes="1.16")])

    assert world.sync().scanned == [nightly(1)]


def test_a_build_pruned_before_its_scan_is_no_problem_and_is_scanned_if_it_returns(world, registry):
    digest = world.publish(nightly(1), good())
    registry.intercept = lambda request: Reply(404) if digest in request.path else None

    assert world.sync().problems == []
    assert states(world) == {nightly(1): "pruned"}

    registry.intercept = None
    assert world.sync().scanned == [nightly(1)]


def test_deleting_an_unreadable_tag_prunes_its_build(world, registry):
    world.publish(nightly(1), files=BROKEN_FILE)
    world.sync()
    registry.delete(nightly(1))
    world.sync()

    assert states(world) == {nightly(1): "pruned"}


def test_an_unreadable_against_build_stops_its_stream_and_says_so(world):
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:4.2.0")])
    world.publish(nightly(1), bad())

    (problem,) = world.sync().problems

    assert "against" in problem
    assert states(world) == {}


def test_a_crash_while_storing_leaves_the_build_pending_and_its_announcement_unsent(
    world, monkeypatch
):
    world.arrives(nightly(1), good())
    world.publish(nightly(2), bad())
    with monkeypatch.context() as patch:
        patch.setattr(judging, "announce_regressions", None)
        world.sync()
    assert (states(world)[nightly(2)], world.failures()) == ("pending", [])

    world.sync()

    assert len(world.sent("build.regressed")) == 1


def test_syncs_that_run_at_once_scan_each_build_and_announce_it_once(world):
    world.arrives(nightly(1), good())
    world.publish(nightly(2), bad())
    world.publish(nightly(3), bad())

    with ThreadPoolExecutor(4) as pool:
        tallies = list(pool.map(lambda _: world.sync(), range(4)))

    assert [tally.problems for tally in tallies] == [[]] * 4
    assert sorted(name for tally in tallies for name in tally.scanned) == [nightly(2), nightly(3)]
    assert len(world.sent()) == 1


def stricter(monkeypatch, title):
    """A new version of `structural` that fails a schema with this title."""

    def verdict(given):
        if title not in str(given.crd.document):
            return Judgement(Outcome.PASS)
        return Judgement(Outcome.FAIL, (Finding("title", Severity.ERROR, "A bad title."),))

    check = CHECKS["structural"]
    monkeypatch.setitem(
        CHECKS, check.name, check._replace(version=check.version + 1, judge=verdict)
    )


def test_a_changed_check_rejudges_history_in_silence_and_can_verify(world, monkeypatch):
    world.arrives(nightly(1), good(0))
    world.arrives(nightly(2), good(1))
    stricter(monkeypatch, "r1")

    world.arrives(nightly(3), good(1))

    (found,) = world.failure(check="structural").streams.values()
    assert (found.last_good, found.first_bad) == (nightly(1), nightly(2))
    assert world.sent() == []
    bug = world.linked_bug(check="structural")
    assert world.arrives(nightly(4), good(2)).verified == [bug]


def test_a_check_that_became_laxer_withdraws_its_failure_and_verifies_nothing(world, monkeypatch):
    stricter(monkeypatch, "r1")
    world.arrives(nightly(1), good(1))
    bug = world.linked_bug(check="structural")
    stricter(monkeypatch, "no such title")

    world.arrives(nightly(2), good(1))

    assert world.failures() == []
    assert list(world.unmet(bug)) == ["link_failed_before"]
