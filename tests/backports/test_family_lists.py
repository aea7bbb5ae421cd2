"""Which families and gaps the lists hold, and in what order."""

import pytest

from crdtrack.backports.actions import decline_backport
from crdtrack.backports.views import list_families
from crdtrack.model.people import ANONYMOUS
from crdtrack.verification.actions import link_bug
from tests.support.families import RELEASES, gaps, original, states, track_releases
from tests.support.world import GADGETS, QE, bad, build_name, good, stream


def listed(world, reader=QE, limit=1, **filters):
    found, page = [], None
    while page is None or page.next:
        after = int(page.next) if page else 0
        page = list_families(world.service, reader, **filters, after=after, limit=limit)
        found += [each.bug for each in page.families]
    return found


def test_pages_hold_each_family_once_by_its_newest_bug_under_any_filter(world):
    world.configure(streams=[stream("nightly", each) for each in RELEASES], owners={GADGETS: "gad"})
    for day, release in enumerate(RELEASES, 1):
        widgets = bad() if release == "4.1" else good()
        world.publish(build_name("nightly", day, release), widgets, good(name=GADGETS))
    world.sync()
    first, *middle = (original(world) for _ in range(6))
    gadget = world.person.file("No description", target="4.2.0")
    link_bug(world.service, QE, gadget, GADGETS, "explain")
    world.person.close(gadget, "ERRATA")
    assert listed(world, state="missing") == [*reversed(middle), first]
    backport = world.person.clone(first, target="4.1.z")
    world.person.update(backport, assigned_to="qa@example.com")
    world.sync()

    for limit in (1, 2, 100):
        assert listed(world, limit=limit) == [first, gadget, *reversed(middle)]
    assert listed(world, operator="gad") == listed(world, state="shipped") == [gadget]
    assert listed(world, assignee="QA@example.com") == listed(world, gaps_only=True) == [first]
    assert listed(world, state="in_progress", release="4.1") == [first, *reversed(middle)]


def test_a_filter_by_state_or_release_finds_what_the_whole_list_shows(world):
    (world.folder / "key").write_text("human")
    world.configure(streams=[stream("nightly", each) for each in RELEASES])
    passing, failing = ("everywhere", "once", "hidden", "needless"), ("refused", "declined", "lost")
    crds = {kind: f"{kind}s.example.com" for kind in (*passing, *failing, "gone")}
    for day, release in enumerate(RELEASES, 1):
        shipped = [(bad if k in failing else good)(name=crds[k]) for k in (*passing, *failing)]
        world.publish(build_name("nightly", day, release), *shipped, good(name=crds["gone"]))
    world.publish(build_name("nightly", 4, "4.3"), *shipped)
    world.sync()

    def fixed(kind, *backports):
        bugs = [world.person.file(kind, target="4.2.0")]
        link_bug(world.service, QE, bugs[0], crds[kind], "explain")
        bugs += [world.person.clone(bugs[0], target=each) for each in backports]
        for bug in bugs:
            world.person.close(bug, "ERRATA")
        return bugs

    for kind in ("once", "gone"):
        fixed(kind)
    for kind in ("everywhere", "needless", "lost"):
        fixed(kind, "4.1.z", "4.3.0")
    world.person.restrict(fixed("hidden", "4.1.z", "4.3.0")[1])
    for kind in ("needless", "refused"):
        world.person.close(world.person.clone(fixed(kind)[0], target="4.1.z"), "WONTFIX")
    world.person.restrict(fixed("lost", "4.1.z")[1])
    fixed("refused")
    decline_backport(world.service, QE, fixed("declined")[0], "4.1", "Too risky.")
    world.sync()

    for reader in (QE, ANONYMOUS):
        whole = list_families(world.service, reader).families
        for state in ("shipped", "unaffected", "wont_fix", "unknown", None):
            for release in (None, "4.1"):
                expected = [
                    each.bug
                    for each in whole
                    for shown in [
                        [s.state for r, s in each.releases.items() if release in (None, r)]
                    ]
                    if state in (None, *shown)
                ]
                assert listed(world, reader, 100, state=state, release=release) == expected
                assert expected or state == "unknown"


def test_a_restricted_backport_changes_neither_order_nor_filters_for_those_who_cannot_see_it(world):
    (world.folder / "key").write_text("human")
    track_releases(world)
    first, second = original(world), original(world)
    hidden = world.person.clone(first, target="4.1.z")
    world.person.update(hidden, assigned_to="qa@example.com")
    world.person.restrict(hidden)
    world.sync()

    assert (listed(world), listed(world, assignee="qa@example.com")) == ([first, second], [first])
    assert listed(world, ANONYMOUS) == [second, first]
    assert listed(world, ANONYMOUS, assignee="qa@example.com") == []


@pytest.mark.parametrize(
    ("resolution", "answers"), [("", "later"), ("ERRATA", "later"), ("NOTABUG", "earlier later")]
)
def test_a_fault_that_returns_is_the_gap_of_its_latest_bug_alone(world, resolution, answers):
    track_releases(world, failing=("4.1", "4.2"))
    bugs = {"earlier": original(world), "later": original(world)}
    world.person.close(bugs["earlier"], "ERRATA")
    if resolution:
        world.person.close(bugs["later"], resolution)
    world.sync()

    assert {bug for bug, release, _ in gaps(world) if release == "4.1"} == {
        bugs[each] for each in answers.split()
    }
    assert states(world, bugs["earlier"])["4.1"] == ("missing",)


def test_a_pass_without_the_variant_that_failed_long_ago_clears_no_release(world):
    track_releases(world, failing=())
    bug, default = original(world), good(feature_set="Default")
    preview = [make(feature_set="TechPreviewNoUpgrade") for make in (bad, good)]
    for day, crds in enumerate(([default, preview[0]], [default, preview[1]], [default]), 5):
        world.arrives(build_name("nightly", day, "4.1"), *crds)
        assert states(world, bug)["4.1"] == [("missing",), ("unaffected",), ("unknown",)][day - 5]
