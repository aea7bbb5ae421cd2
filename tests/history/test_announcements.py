import pytest

from crdtrack.demo.stage import Receiver
from crdtrack.scheduler.jobs import deliver
from crdtrack.service.tally import Tally
from tests.support.world import GADGETS, WIDGETS, bad, ci, good, nightly, stream, untyped


def announced(world):
    return [
        (data["build"], [(each["crd"], each["kind"]) for each in data["failures"]])
        for data in world.sent("build.regressed")
    ]


def test_a_baseline_announces_nothing_then_or_later(world):
    world.publish(nightly(1), good())
    world.arrives(nightly(2), bad())
    world.arrives(nightly(3), bad(1))
    world.arrives(ci(4), bad(1))

    assert world.failure().regression
    assert world.sent() == []


def test_a_build_sends_one_message_for_all_its_regressions(world):
    world.arrives(nightly(1), good(), good(name=GADGETS))
    digest = world.publish(nightly(2), bad(), bad(name=GADGETS))
    world.sync()

    assert announced(world) == [(nightly(2), [(GADGETS, "new"), (WIDGETS, "new")])]
    (data,) = world.sent()
    assert (data["digest"], data["release"], data["count"]) == (digest, "4.3", 2)
    assert data["failures"][0]["last_good"] == nightly(1)
    assert data["failures"][0]["cause"]["changed"] == ["crd"]


def test_a_regression_is_announced_once_per_release_where_it_began(world):
    world.publish(ci(1), good())
    world.arrives(nightly(1), good())
    world.publish(nightly(3), bad())
    world.arrives(ci(2), bad())
    world.arrives(nightly(4), bad(1))

    assert announced(world) == [(ci(2), [(WIDGETS, "new")])]


def test_a_late_bad_build_does_not_announce_it_again(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(5), bad())
    world.arrives(nightly(3), bad())
    world.arrives(nightly(7), good())
    world.arrives(ci(4), bad())

    assert [build for build, _ in announced(world)] == [nightly(5)]


def test_a_failure_that_returns_after_its_fix_is_announced_again(world):
    for day, crd in enumerate([good(), bad(), good(1), bad()], start=1):
        world.arrives(nightly(day), crd)

    assert [build for build, _ in announced(world)] == [nightly(2), nightly(4)]


def test_a_return_is_announced_although_a_dormant_stream_never_got_the_fix(world):
    world.arrives(nightly(1), good())
    world.arrives(ci(2), bad())
    for day, crd in enumerate([bad(), good(1), bad()], start=3):
        world.arrives(nightly(day), crd)

    assert [build for build, _ in announced(world)] == [ci(2), nightly(5)]


def test_a_failure_that_gains_a_finding_is_announced_with_just_that_finding(world):
    world.arrives(nightly(1), untyped("a"), kubernetes="1.15.0")
    world.arrives(nightly(2), untyped("a", "b"), kubernetes="1.15.0")
    world.arrives(nightly(3), untyped("b"), kubernetes="1.15.0")

    (data,) = world.sent()
    (failure,) = [each for each in data["failures"] if each["check"] == "structural"]
    assert (data["build"], failure["kind"]) == (nightly(2), "worsened")
    assert [finding["path"] for finding in failure["findings"]] == ["spec.b"]


def test_a_message_is_bounded_and_says_how_much_it_left_out(world):
    names = [f"thing{number}s.example.com" for number in range(60)]
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), good(), *(bad(name=name) for name in names))

    (data,) = world.sent()
    assert (data["count"], len(data["failures"])) == (60, 50)
    assert world.receiver.messages[0]["truncated"]


def recovered(world):
    return [
        (data["build"], [each["crd"] for each in data["failures"]])
        for data in world.sent("build.recovered")
    ]


def test_a_build_sends_one_message_for_all_that_it_fixes(world):
    world.arrives(nightly(1), good(), good(name=GADGETS))
    world.arrives(nightly(2), bad(), bad(name=GADGETS))
    world.arrives(nightly(3), good(1), good(name=GADGETS))
    world.arrives(nightly(4), good(2), good(name=GADGETS))

    assert recovered(world) == [(nightly(3), [GADGETS, WIDGETS])]


def test_a_recovery_waits_for_the_last_stream_that_had_the_failure(world):
    world.arrives(nightly(1), good())
    world.publish(ci(2), bad())
    world.arrives(nightly(3), bad())
    world.arrives(ci(4), good(1))
    world.arrives(nightly(5), good(1))

    assert recovered(world) == [(nightly(5), [WIDGETS])]


def test_a_recovery_is_announced_again_only_after_a_return_that_was_announced(world):
    for day, crd in [(1, good()), (3, bad()), (5, good(1))]:
        world.arrives(nightly(day), crd)
    world.arrives(ci(4), bad())
    world.arrives(ci(6), good(1))
    world.arrives(nightly(7), bad(1))
    world.arrives(nightly(8), good(2))

    assert [build for build, _ in recovered(world)] == [nightly(5), nightly(8)]


def test_neither_the_fix_of_a_baselines_failure_nor_a_vanished_crd_is_a_recovery(world):
    world.publish(nightly(1), good(), good(name=GADGETS))
    world.arrives(nightly(2), bad(), good(name=GADGETS))
    world.arrives(nightly(3), bad(), bad(name=GADGETS))
    world.arrives(nightly(4), good(1))

    assert recovered(world) == []


def test_a_stale_stream_is_announced_once_for_each_spell(world):
    world.configure(streams=[stream("nightly")])
    world.arrives(nightly(1), good())
    away, told = world.folder / "away", []
    for _spell in range(2):
        world.layout.rename(away)
        for hours in (5, 2, 7):
            world.wait(hours=hours)
            world.sync()
            told.append(len(world.sent("stream.stale")))
        away.rename(world.layout)
        world.sync()

    assert told == [0, 1, 1, 1, 2, 2]
    assert "images" in world.sent()[0]["problem"]


@pytest.mark.parametrize(("was_polled", "patience"), [(True, 15), (False, 360)])
def test_a_stream_gets_time_for_its_poll_after_a_start(world, was_polled, patience):
    world.configure(streams=[stream("nightly")])
    if was_polled:
        world.sync()
    told = []
    for minutes in (1000, patience - 2, 3):
        world.wait(minutes=minutes)
        deliver(world.service, Tally(), due_only=True)
        told.append(len(world.sent("stream.stale")))

    assert told == [0, 0, 1]


def regress(world):
    world.arrives(nightly(1), good())
    world.publish(nightly(2), bad())
    return world.sync()


def test_a_refused_message_is_repeated_under_the_same_id_until_it_is_taken(world):
    world.receiver.status = 500
    assert "HTTP 500" in regress(world).problems[0]

    world.receiver.status = 200
    world.sync()
    world.sync()

    first, second = world.receiver.messages
    assert first == second


def test_the_schedule_backs_off_between_attempts(world):
    world.receiver.status = 503
    regress(world)

    attempts = []
    for seconds in (10, 25, 35, 30):
        world.wait(seconds=seconds)
        deliver(world.service, Tally(), due_only=True)
        attempts.append(len(world.receiver.messages))

    assert attempts == [1, 2, 2, 3]


def test_a_redirect_is_not_a_delivery(world):
    world.receiver.status = 302

    assert regress(world).sent == []


def test_a_dead_receiver_holds_up_no_other_and_its_url_stays_out_of_messages(world):
    with Receiver() as dead:
        url = f"{dead.url}/T0KEN"
    world.configure(webhooks=[{"url": url, "secret_file": "secret"}, *world.settings["webhooks"]])

    (problem,) = regress(world).problems

    assert len(world.sent()) == 1
    assert "T0KEN" not in problem


def test_a_message_signed_with_another_secret_is_turned_down(world):
    (world.folder / "secret").write_text(Receiver().secret)

    assert "HTTP 401" in regress(world).problems[0]
    assert world.sent() == []
