"""The mirror, whiteboard tokens, and linking by hand."""

import logging

import pytest

from crdtrack.bugs.jobs.mirror import mirror
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.bugs.store.queue import queued_ids
from crdtrack.bugs.views import list_bugs
from crdtrack.db.tables import metadata
from crdtrack.triage.views import show_queue
from crdtrack.verification.actions import link_bug
from crdtrack.verification.evidence import bugs_to_decide
from tests.support.world import QE, WIDGETS, bad, good, nightly, running_world, stream

TOKEN = f"crdtrack:{WIDGETS}/explain"
LINK = ("--crd", WIDGETS, "--check", "explain")


def tracked(world):
    return {bug.id: bug for bug in list_bugs(world.service, QE).bugs}


def requests_to_mirror(world):
    world.proxy.calls.clear()
    mirror(world.service)
    return len(world.proxy.calls)


def settle(world):
    """Leave the changes so far behind the overlap of the next search."""
    world.wait(minutes=1)
    mirror(world.service)
    world.wait(minutes=1)


def test_requests_grow_with_the_bugs_that_changed_and_not_with_those_tracked(world):
    bugs, idle = [], []
    for _ in range(2):
        bugs += [world.person.file("x", whiteboard=TOKEN) for _ in range(20)]
        settle(world)
        idle.append(requests_to_mirror(world))
    world.person.update(bugs[0], ids=bugs[:12], status="POST")

    assert idle[0] == idle[1]
    assert requests_to_mirror(world) == idle[1] + 3  # The stand-in gives five to a page.
    assert [bug.id for bug in tracked(world).values() if bug.status == "POST"] == bugs[:12]


def test_the_sweep_reaches_every_hidden_bug_however_small_the_pages(world):
    bugs = [world.person.file("x", whiteboard=TOKEN) for _ in range(14)]
    queued = world.person.file("x", status="ON_QA")
    settle(world)
    for bug in (bugs[-1], queued):
        world.person.restrict(bug)

    for _ in range(3):
        mirror(world.service)

    assert [bug.id for bug in tracked(world).values() if bug.access == "private"] == bugs[-1:]
    assert show_queue(world.service, QE).bugs == []


def test_a_hidden_or_garbled_bug_keeps_its_links_and_stops_no_other(world):
    world.arrives(nightly(1), bad())
    hidden, garbled, fine = (
        world.person.file("x", whiteboard=TOKEN, status="ON_QA") for _ in range(3)
    )
    world.sync()
    world.person.restrict(hidden)

    def garble(_path, body):
        for bug in body.get("bugs", []):
            if isinstance(bug, dict) and bug["id"] == garbled:
                bug["status"] = None

    world.proxy.rewrite_replies(garble)
    world.arrives(nightly(2), good())

    assert [world.status(bug) for bug in (hidden, garbled, fine)] == ["ON_QA", "ON_QA", "VERIFIED"]
    assert [bug.access for bug in tracked(world).values()] == ["private", "unreadable", "readable"]
    assert world.failure().bugs == [hidden, garbled, fine]


def test_changes_made_during_an_outage_are_read_after_it(world):
    bug = world.linked_bug(status="NEW")
    settle(world)
    world.proxy.answer_503()
    late = world.person.file("x", whiteboard=TOKEN)
    world.wait(hours=1)
    assert world.sync().problems

    world.proxy.heal()
    world.sync()

    assert list(tracked(world)) == [bug, late]


def test_a_product_or_release_that_joins_the_config_is_read_from_the_start(tmp_path):
    with running_world(tmp_path, products={"CNV": ["2.4.0"], "Other": ["4.3.0"]}) as world:
        cnv, _other = (
            world.person.file("x", product=product, target=target, whiteboard=TOKEN, status="ON_QA")
            for product, target in (("CNV", "2.4.0"), ("Other", "4.3.0"))
        )
        older = world.person.file("x", target="4.2.0", status="ON_QA")
        settle(world)
        assert (tracked(world), show_queue(world.service, QE).bugs) == ({}, [])

        world.configure(streams=[stream("nightly"), stream("nightly", "4.2")])
        mirror(world.service)
        assert [bug.id for bug in show_queue(world.service, QE).bugs] == [older]

        world.configure(streams=[stream("nightly"), stream("ci", "2.4", product="cnv")])
        world.configure_bugzilla(products={"cnv": "CNV"})
        mirror(world.service)
        assert {bug.id: bug.release for bug in tracked(world).values()} == {cnv: "cnv/2.4"}
        assert [bug.id for bug in show_queue(world.service, QE).bugs] == [cnv]


def test_an_unlinked_bug_leaves_nothing_behind_when_it_leaves_the_queue(world):
    bug = world.person.file("x", status="ON_QA")
    mirror(world.service)
    with world.service.database.read() as tx:
        site = world.service.site_of(bug)
        assert (queued_ids(tx, site.name), bugs_to_decide(world.service, tx, site)) == ({bug}, [])

    world.person.update(bug, status="VERIFIED")
    mirror(world.service)

    with world.service.database.read() as tx:
        assert (queued_ids(tx, site.name), load_bugs(tx, [bug])) == (set(), {})


def test_a_token_links_for_as_long_as_it_is_in_the_whiteboard(world):
    world.arrives(nightly(1), bad())
    bug = world.person.file("x")
    world.person.update(bug, whiteboard=f"[qe] {TOKEN}")
    world.sync()
    assert world.failure().bugs == [bug]

    refused = world.run("bug", "unlink", bug, *LINK)
    assert (refused.status, f"take {TOKEN} out" in refused.stderr) == (2, True)

    world.person.update(bug, whiteboard="[qe]")
    world.sync()
    assert world.failure().bugs == []


@pytest.mark.parametrize("token", ["crdtrack:widgets", "crdtrack:widgets/explain"])
def test_a_mistyped_token_is_reported_and_holds_the_bug(world, token):
    world.arrives(nightly(1), bad())
    bug = world.person.file("x", whiteboard=f"{TOKEN} {token}", status="ON_QA")
    new = world.person.file("x", whiteboard=token)
    world.publish(nightly(2), good())

    first, second = world.run("sync"), world.run("sync")

    assert f"bug {new}: {token} " in first.stderr
    assert token not in second.stderr
    assert world.status(bug) == "ON_QA"
    queue = show_queue(world.service, QE)
    assert [each.bug for each in queue.mistyped_tokens] == [bug, new]
    assert [each.group for each in queue.bugs] == ["needs_person"]


def test_the_token_of_a_restricted_bug_is_not_logged(world):
    world.person.file(
        "x", whiteboard="crdtrack:secret", groups=["embargoed"], cc=["bot@example.com"]
    )
    assert "secret" not in world.run("sync").stderr
    assert len(show_queue(world.service, QE).mistyped_tokens) == 1


def test_linking_by_number_or_address_and_unlinking(world):
    world.arrives(nightly(1), bad())
    one, two, hidden = (world.person.file("x") for _ in range(3))
    world.person.restrict(hidden)

    for bug in (one, one, f"{world.proxy.url}/show_bug.cgi?id={two}#c3"):
        assert world.run("bug", "link", bug, *LINK).status == 0
    for bug, saying in ((999, "no bug 999"), (hidden, "is private"), ("one", "by its number")):
        refused = world.run("bug", "link", bug, *LINK)
        assert (refused.status, saying in refused.stderr) == (2, True)
    assert world.failure().bugs == [one, two]

    assert [world.run("bug", "unlink", one, *LINK).status for _ in range(2)] == [0, 2]
    assert world.failure().bugs == [two]


def test_the_key_reaches_no_log_or_table(world, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("crdtrack"), "propagate", True)
    caplog.set_level(logging.DEBUG)
    world.arrives(nightly(1), bad())
    link_bug(world.service, QE, world.person.file("x"), WIDGETS, "explain")
    (world.folder / "key").write_text("the-secret-key")
    caplog.clear()

    problems = world.sync().problems
    world.proxy.answer_503()
    problems += world.sync().problems

    assert all(cause in str(problems) for cause in ("error 306", "HTTP 503"))
    assert "reading bugs" in caplog.text
    assert "the-secret-key" in world.proxy.calls[-1].target
    with world.service.database.read() as tx:
        stored = str([tx.execute(table.select()).all() for table in metadata.tables.values()])
    assert WIDGETS in stored
    assert "the-secret-key" not in f"{problems}{caplog.text}{stored}"


def test_bug_show_names_a_token_whose_check_is_misspelt(world):
    world.arrives(nightly(1), bad())
    bug = world.person.file("Empty", status="ON_QA", whiteboard=f"crdtrack:{WIDGETS}/explian")
    world.sync()

    assert "did you mean explain?" in world.unmet(bug)["bug_has_a_link"]


def test_one_sync_with_the_clock_a_year_ahead_leaves_the_mirror_listening(world):
    linked = world.person.file("x", whiteboard=TOKEN)
    queued = world.person.file("x", status="ON_QA")
    world.wait(days=365)
    mirror(world.service)
    world.wait(days=-365)
    world.person.update(linked, ids=[linked, queued], status="POST")

    mirror(world.service)

    assert (tracked(world)[linked].status, show_queue(world.service, QE).bugs) == ("POST", [])
