import math

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import Engine, event

from crdtrack.operations.metrics import gather_metrics
from crdtrack.service.jobs import MOST_JOB_ATTEMPTS, record_failure
from crdtrack.web.app import create_app
from tests.support.receivers import scripted_receiver
from tests.support.world import GADGETS, bad, good, nightly, stream

NIGHTLY, CI = "4.3.0-0.nightly", "4.3.0-0.ci"


def scrape(world):
    """By name and label. Each scrape is of a new service and application, as after a restart."""
    world.configure(anonymous_read=True)
    reply = create_app(world.service).test_client().get("/metrics")
    assert (reply.status_code, reply.mimetype) == (200, "text/plain")
    return {
        " ".join([each.name.removeprefix("crdtrack_"), *each.labels.values()]): each.value
        for family in text_string_to_metric_families(reply.text)
        for each in family.samples
    }


def about(seconds):
    """The world's clock also runs by itself."""
    return pytest.approx(seconds, abs=600)


def test_metrics_need_a_token_unless_anyone_may_read(world, client_for):
    assert client_for().get("/metrics").status_code == 401
    assert client_for("viewer").get("/metrics").status_code == 200
    world.configure(anonymous_read=True)
    assert client_for().get("/metrics").status_code == 200


def test_a_new_installation_has_every_series_and_nothing_looks_fresh(world):
    never = {f"stream_poll_age_seconds {NIGHTLY}", "bugzilla_mirror_age_seconds"}
    world.configure(streams=[stream("nightly", stale_after="1h")])

    found = scrape(world)

    assert {name: value for name, value in found.items() if value} == {
        **dict.fromkeys(never, math.inf),
        f"stream_stale_after_seconds {NIGHTLY}": 3600,
    }
    assert {"open_regressions openshift/4.3", "outbox_dead_letters bugzilla"} < found.keys()


def test_an_empty_config_has_only_the_jobs(world):
    world.configure(streams=[], bugzilla=None, webhooks=[])

    assert scrape(world) == {"failing_jobs": 0, "set_aside_jobs": 0}


def test_ages_count_from_the_last_success(world):
    world.arrives(nightly(1), good())
    world.wait(hours=2)
    world.configure(streams=[stream("nightly"), stream("ci", layout={"path": "missing"})])
    world.proxy.answer_503()
    world.sync()

    found = scrape(world)

    assert [found[f"stream_poll_age_seconds {s}"] for s in (NIGHTLY, CI)] == [about(0), about(7200)]
    assert [found[f"stream_poll_failing {each}"] for each in (NIGHTLY, CI)] == [0, 1]
    assert found["bugzilla_mirror_age_seconds"] == about(7200)


def test_regressions_are_counted_while_they_are_open(world):
    def counts():
        found = scrape(world)
        return found["open_failures openshift/4.3"], found["open_regressions openshift/4.3"]

    world.arrives(nightly(1), good(), bad(name=GADGETS))
    world.arrives(nightly(2), bad(), bad(name=GADGETS))
    assert counts() == (2, 1)
    world.arrives(nightly(3), good(), bad(name=GADGETS))
    assert counts() == (1, 0)


def test_builds_that_are_not_scanned_are_counted(world):
    world.arrives(nightly(1), good())
    world.publish(nightly(2), good(), kubernetes=None)
    world.sync()

    found = scrape(world)

    assert [found[f"stream_unreadable_builds {each}"] for each in (NIGHTLY, CI)] == [1, 0]
    assert found[f"stream_pending_builds {NIGHTLY}"] == 0


def test_a_message_waits_ages_and_dies(world):
    names = ("waiting_messages", "oldest_age_seconds", "dead_letters")
    with scripted_receiver() as receiver:
        world.configure(webhooks=[{"name": "team", "url": receiver.url, "secret_file": "secret"}])
        world.arrives(nightly(1), good())
        world.publish(nightly(2), bad())
        receiver.answers(500)
        world.sync()
        world.wait(hours=2)
        assert [scrape(world)[f"outbox_{name} team"] for name in names] == [1, about(7200), 0]

        receiver.answers(410)
        world.sync()
        assert [scrape(world)[f"outbox_{name} team"] for name in names] == [0, 0, 1]


def test_a_job_counts_as_set_aside_until_its_next_try(world):
    with world.service.database.write() as tx:
        for name in ["digest", *["bugs"] * MOST_JOB_ATTEMPTS]:
            record_failure(world.service, tx, name, "it broke")

    assert [scrape(world)[name] for name in ("failing_jobs", "set_aside_jobs")] == [2, 1]
    world.wait(hours=1)
    assert [scrape(world)[name] for name in ("failing_jobs", "set_aside_jobs")] == [2, 0]


def test_mirroring_a_restricted_bug_changes_no_figure(world):
    def figures():
        return {name: value for name, value in scrape(world).items() if "age_seconds" not in name}

    world.arrives(nightly(1), bad())
    before = figures()
    world.person.restrict(world.linked_bug())
    world.sync()

    assert figures() == before


def test_more_streams_and_builds_take_no_more_queries(world):
    def queries():
        sent = []

        def note(*arguments):
            sent.append(arguments[2])

        event.listen(Engine, "before_cursor_execute", note)
        gather_metrics(world.service)
        event.remove(Engine, "before_cursor_execute", note)
        return len(sent)

    at_first = queries()
    world.configure(streams=[stream(kind, r) for kind in ("nightly", "ci") for r in ("4.3", "4.4")])
    world.arrives(nightly(1), bad(), bad(name=GADGETS))

    assert queries() == at_first


def test_each_scan_is_timed_once(world):
    world.publish(nightly(1), good())
    world.arrives(nightly(2), good())
    world.sync()

    found = scrape(world)

    assert [found[f"scan_duration_seconds_count {each}"] for each in (NIGHTLY, CI)] == [2, 0]
    assert found[f"scan_duration_seconds_sum {NIGHTLY}"] > 0


def test_bugzilla_errors_add_up_by_kind(world):
    world.sync()
    world.proxy.answer_503()
    world.sync()
    world.sync()
    world.proxy.heal()
    (world.folder / "key").write_text("not-a-key")
    world.sync()

    found = scrape(world)

    assert [found[f"bugzilla_errors_total {kind}"] for kind in ("unreachable", "refused")] == [2, 1]
