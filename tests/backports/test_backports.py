"""Families as they are found in Bugzilla, and their states against the builds."""

from datetime import timedelta

import pytest

from crdtrack.advisories.evidence import next_releases
from crdtrack.backports.actions import create_clone, decline_backport, reconsider_backport
from crdtrack.backports.events import BackportsDigest
from crdtrack.backports.views import list_families
from crdtrack.bugs.jobs.mirror import refresh_bugs
from crdtrack.bugs.policy import families
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.model.errors import BadInput, Conflict, Forbidden
from crdtrack.model.people import ANONYMOUS
from crdtrack.verification.actions import link_bug, unlink_bug
from tests.support.cases import SITE
from tests.support.families import family, gaps, original, origins, states, track_releases
from tests.support.reuse import set_up_once
from tests.support.world import (
    GADGETS,
    QE,
    WIDGETS,
    bad,
    build_name,
    ci,
    good,
    nightly,
    running_world,
    stream,
)


@pytest.fixture
@set_up_once
def parent(world):
    """Verified in 4.2, while 4.1 fails."""
    track_releases(world)
    return original(world)


def half_made(world, parent, target="---"):
    """A header, and no dependency."""
    return world.person.file("Backport", target=target, description=SITE.clone_header(parent))


def next_bugs(world, *bugs):
    with world.service.database.read() as tx:
        return {bug: each.bugs for bug, each in next_releases(world.service, tx, bugs).items()}


def test_a_backport_from_missing_to_shipped(world, parent):
    assert states(world, parent) == {
        "4.1": ("missing",),
        "4.2": ("verified", parent),
        "4.3": ("unaffected",),
    }
    clone = world.person.clone(parent, target="4.1.z")
    assert states(world, clone)["4.1"] == ("in_progress", clone)
    assert origins(world, clone) == [("backport", parent)]
    assert next_bugs(world, parent, clone) == {clone: [parent]}

    world.person.update(clone, status="ON_QA")
    assert states(world, parent)["4.1"] == ("on_qa", clone)
    assert gaps(world) == [(parent, "4.1", "on_qa")]

    world.arrives(build_name("nightly", 9, "4.1"), good())
    assert states(world, parent)["4.1"] == ("verified", clone)
    world.person.close(clone, "ERRATA")
    assert (states(world, parent)["4.1"], gaps(world)) == (("shipped", clone), [])

    world.arrives(build_name("nightly", 10, "4.1"), bad(1))
    assert gaps(world) == [(parent, "4.1", "contradicted")]


@pytest.mark.parametrize("when", ["before the link", "before a sync", "after a sync"])
def test_a_clone_with_only_its_header_is_found(world, when):
    track_releases(world)
    bug = world.person.file("explain is empty", target="4.2.0")
    if when != "before the link":
        link_bug(world.service, QE, bug, WIDGETS, "explain")
    if when == "after a sync":
        world.sync()
    clone = half_made(world, bug)
    world.wait(minutes=1)
    link_bug(world.service, QE, bug, WIDGETS, "explain")
    refresh_bugs(world.service, [bug])

    found = family(world, bug)
    assert (found.untargeted, origins(world, clone)) == ([clone], [])
    assert f"Bug {clone} has no target" in found.releases["4.1"].next_step

    world.person.retarget(clone, "4.1.z")
    assert states(world, bug)["4.1"] == ("in_progress", clone)


def test_a_clone_that_moves_to_another_component_gives_its_links_back(world, parent):
    clone = world.person.clone(parent, target="4.1.z")
    world.person.retitle(clone, "Quite another title")
    assert states(world, parent)["4.1"] == ("in_progress", clone)

    world.person.update(clone, component="OLM")

    assert (states(world, parent)["4.1"], origins(world, clone)) == (("missing",), [])


def test_unlinking_the_original_unlinks_its_backports(world, parent):
    clone = world.person.clone(parent, target="4.1.z")
    world.sync()

    unlink_bug(world.service, QE, parent, WIDGETS, "explain")

    assert (origins(world, clone), gaps(world)) == ([], [])


def test_a_duplicate_is_followed_to_the_bug_that_survives(world, parent):
    clone = world.person.clone(parent, target="4.1.z")
    middle, last = (world.person.file(title, target="4.1.z") for title in ("One", "Two"))
    world.person.mark_duplicate(middle, of=last)
    world.person.mark_duplicate(clone, of=middle)

    assert states(world, parent)["4.1"] == ("in_progress", last)
    assert origins(world, last) == [("duplicate", middle)]
    assert next_bugs(world, last) == {last: [parent]}


def test_a_backport_closed_as_a_duplicate_of_its_original_is_still_missing(world, parent):
    world.person.mark_duplicate(world.person.clone(parent, target="4.1.z"), of=parent)

    assert states(world, parent)["4.1"] == ("missing",)


def test_blockers_are_read_and_not_followed(world, parent, monkeypatch):
    monkeypatch.setattr(families, "MOST_DEPENDENCIES", 3)
    others = [world.person.file(f"Other {number}", target="4.1.z") for number in range(4)]
    tracker = world.person.file("Tracker", target="4.1.z", depends_on=[parent, *others])

    def mirrored():
        assert states(world, parent)["4.1"][0] != "unknown"
        with world.service.database.read() as tx:
            return set(load_bugs(tx, [tracker, *others]))

    assert (mirrored(), origins(world, tracker)) == ({tracker}, [])
    link_bug(world.service, QE, tracker, WIDGETS, "structural")
    assert mirrored() == {tracker}


def test_a_backport_by_dependency_alone_is_shown_but_neither_verified_nor_cloned(world, parent):
    back = world.person.file("Backport it", target="4.1.z", depends_on=[parent], status="ON_QA")
    assert states(world, parent)["4.1"] == ("on_qa", back)
    assert (origins(world, back), gaps(world)) == ([], [(parent, "4.1", "on_qa")])
    assert next_bugs(world, back) == {back: [parent]}

    world.person.close(back, "WONTFIX")

    assert states(world, parent)["4.1"] == ("missing",)
    with pytest.raises(Conflict, match=f"bug {back} depends on this fix"):
        create_clone(world.service, QE, parent, "4.1")


def test_a_backport_may_skip_a_release_until_that_gets_the_fault(world):
    world.configure(streams=[stream("nightly", release) for release in ("4.3", "4.4", "4.5")])
    world.publish(build_name("nightly", 1, "4.4"), good(name=GADGETS))
    world.arrives(nightly(2), good())
    newer = world.linked_bug(status="VERIFIED", target="4.5.0")
    world.advisory(world.person.clone(newer, target="4.3.0", status="VERIFIED"))
    assert world.readiness().reasons == []
    assert family(world, newer).releases["4.4"].state == "unaffected"

    world.arrives(build_name("nightly", 3, "4.4"), bad())

    assert [each.type for each in world.readiness().reasons] == ["next_release_not_verified"]


def test_each_description_is_read_once(world, parent):
    clone = world.person.clone(parent, target="4.1.z")
    world.sync()
    world.person.update(clone, comment="Soon.")
    world.sync()

    read = [call.path for call in world.proxy.calls if call.path.endswith("/comment")]
    assert sorted(read) == [f"/rest/bug/{parent}/comment", f"/rest/bug/{clone}/comment"]


def test_a_clone_that_we_may_not_read_makes_older_releases_unknown(world):
    track_releases(world, failing=("4.1", "4.3"))
    bug = original(world)
    clone = world.person.clone(bug, target="4.1.z", groups=["embargoed"])

    found = states(world, bug)

    assert (found["4.1"], found["4.3"]) == (("unknown",), ("missing",))
    assert family(world, bug).releases["4.1"].unreadable == [clone]
    assert gaps(world) == [(bug, "4.1", "unknown"), (bug, "4.3", "missing")]


def test_a_member_that_turns_private_keeps_its_place(world, parent):
    forward = half_made(world, parent, "4.3.0")
    world.sync()
    world.person.restrict(forward)
    refresh_bugs(world.service, [forward])

    assert states(world, parent)["4.3"] == ("unknown", forward)
    assert next_bugs(world, parent) == {parent: [forward]}


def test_a_restricted_member_shows_only_its_number_without_the_grant(world, parent):
    (world.folder / "key").write_text("human")
    clone = world.person.clone(parent, target="4.1.z", assigned_to="qa@example.com")
    world.person.update(clone, summary="SECRET", groups=["embargoed"])
    assert states(world, parent)["4.1"] == ("in_progress", clone)

    assert states(world, parent, ANONYMOUS)["4.1"] == ("unknown",)
    assert "SECRET" not in list_families(world.service, ANONYMOUS).model_dump_json()
    assert gaps(world, ANONYMOUS, assignee="qa@example.com") == []
    assert gaps(world, assignee="qa@example.com") == [(parent, "4.1", "in_progress")]
    with pytest.raises(Forbidden):
        family(world, clone, ANONYMOUS)


def test_a_restricted_family_is_in_no_list_or_digest(world):
    (world.folder / "key").write_text("human")
    track_releases(world)
    bug = original(world, groups=["embargoed"])
    world.sync()

    assert gaps(world) == [(bug, "4.1", "missing")]
    assert list_families(world.service, ANONYMOUS).families == []
    assert (gaps(world, ANONYMOUS), world.sent("backports.digest")) == ([], [])


def test_another_bug_with_the_same_link_fills_the_gap_until_it_is_closed(world, parent):
    other = world.linked_bug(status="ASSIGNED", target="4.1.z")
    assert states(world, parent)["4.1"] == ("in_progress", other)

    world.person.close(other, "ERRATA")

    assert states(world, parent)["4.1"] == ("missing",)
    assert gaps(world) == [(parent, "4.1", "missing"), (other, "4.1", "contradicted")]


def test_a_stale_stream_or_a_missing_crd_is_never_unaffected(world, parent):
    world.arrives(build_name("nightly", 9, "4.1"), good(name=GADGETS))
    world.wait(days=1)

    releases = family(world, parent).releases

    assert (releases["4.1"].state, releases["4.3"].state) == ("unknown", "unknown")
    assert "not there" in releases["4.1"].message
    assert "stale" in releases["4.3"].message


def test_a_nightly_that_lags_behind_ci_contradicts_nothing(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.arrives(ci(2), good(1))
    world.arrives(nightly(3), bad())
    assert states(world, bug) == {"4.3": ("verified", bug)}

    world.arrives(nightly(4), bad(2))
    assert states(world, bug) == {"4.3": ("contradicted", bug)}
    assert world.sent("backports.digest") == []


def test_a_nightly_that_lags_behind_ci_contradicts_a_closed_bug(world):
    world.publish(nightly(1), bad())
    world.arrives(ci(2), good(1))
    bug = world.linked_bug(status="CLOSED", resolution="ERRATA")

    assert states(world, bug) == {"4.3": ("contradicted", bug)}


def test_a_ci_build_that_never_had_the_fault_hides_nothing(world):
    track_releases(world, failing=("4.3",))
    world.configure(streams=[*world.settings["streams"], stream("ci")])
    world.publish(ci(1), good())
    bug = original(world)

    assert states(world, bug)["4.3"] == ("missing",)


def test_a_list_tells_apart_two_products_with_one_release_number(tmp_path):
    with running_world(tmp_path, products={"CNV": ["4.3.0"]}) as world:
        world.configure(streams=[stream("nightly"), stream("ci", product="cnv")])
        world.configure_bugzilla(products={"cnv": "CNV"})
        world.linked_bug()
        world.linked_bug(product="CNV", target="4.3.0")

        found = list_families(world.service, QE)

    assert found.releases == ["cnv/4.3", "openshift/4.3"]
    assert [list(each.releases) for each in found.families] == [["cnv/4.3"], ["openshift/4.3"]]


def test_a_declined_backport_is_no_gap_until_it_is_reconsidered(world, parent):
    for _ in range(2):
        declined = decline_backport(world.service, QE, parent, "4.1", "Too risky.").releases["4.1"]

    assert (declined.state, declined.declined.author, gaps(world)) == ("wont_fix", "qe", [])
    assert len(world.person.bugs()) == 1
    assert len(world.run("audit", "--format", "json").stdout.split("backport.decline")) == 2

    reconsider_backport(world.service, QE, parent, "4.1")
    assert gaps(world) == [(parent, "4.1", "missing")]


def test_only_a_backport_that_is_lacking_can_be_declined(world, parent):
    for actor, release, reason, error in [
        (ANONYMOUS, "4.1", "No.", Forbidden),
        (QE, "4.1", " \n", BadInput),
        (QE, "4.2", "It has a bug.", Conflict),
        (QE, "4.3", "It is unaffected.", Conflict),
    ]:
        with pytest.raises(error):
            decline_backport(world.service, actor, parent, release, reason)


def test_a_release_drops_out_after_its_end_of_life(world, parent):
    tomorrow = world.now().date() + timedelta(days=1)
    world.configure(backports={"end_of_life": {"4.1": str(tomorrow)}})
    assert gaps(world) == [(parent, "4.1", "missing")]

    world.wait(days=2)

    assert (list(states(world, parent)), gaps(world)) == (["4.2", "4.3"], [])


@pytest.mark.parametrize("ends", [{"four": "2020-05-05"}, {"4.1": "May"}, {"4.1": 5}])
def test_an_end_of_life_needs_a_release_and_a_date(world, ends):
    with pytest.raises(BadInput, match=r"backports\.end_of_life"):
        world.configure(backports={"end_of_life": ends})


def test_the_digest_comes_once_a_day_while_gaps_remain(world):
    # Half a day away, so that no day ends while this runs.
    world.configure(backports={"digest_hour": (world.now().hour + 12) % 24})
    track_releases(world)
    bug = original(world)
    for days in (0, 0, 1):
        world.wait(days=days)
        world.sync()
    decline_backport(world.service, QE, bug, "4.1", "Too risky.")
    world.wait(days=1)
    world.sync()

    first, second = map(BackportsDigest.model_validate, world.sent("backports.digest"))
    assert second.day - first.day == timedelta(days=1)
    assert second.as_text()[1] == [
        f"openshift/4.1 is missing for bug {bug}, 1 day old: explain on {WIDGETS}"
    ]
    assert second.narrowed(lambda release, operator: operator == "widget") == second
    assert second.narrowed(lambda release, operator: release.line == "4.3") is None
    assert (second.bugs_described(), second.discreet([bug]).gaps) == ({bug}, [])
