"""Who is in a family, who inherits its links, and which bug a backport waits for."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdtrack.advisories.policy.bugs import next_release
from crdtrack.backports.policy import (
    BackportState,
    LinkResult,
    judge_release,
    read_absence,
    read_link,
)
from crdtrack.bugs.policy.families import RelatedBugs
from crdtrack.bugs.policy.links import Inheritance, inherit
from crdtrack.model.bugs import Bug, BugAccess, Link
from crdtrack.model.builds import Freshness
from crdtrack.model.releases import Release, Succession
from crdtrack.verification.policy.conditions import decide
from tests.support.cases import SITE, case, ci, nightly

LINK = Link(1, "widgets.example.com", "explain")
TRACKED = [Release("openshift", 4, minor) for minor in (1, 2, 3)]


def bug(number, target, **fields):
    usual = {"product": "OCP", "component": "OLM", "summary": f"fault {number}", "status": "NEW"}
    return Bug(number, targets=(target,) if target else (), **usual | fields)


def duplicate(number, target, of, **fields):
    return bug(number, target, status="CLOSED", resolution="DUPLICATE", duplicate_of=of, **fields)


def private(number):
    return Bug(number, BugAccess.PRIVATE, restricted=True)


def kinship(bugs, ancestors=None):
    releases = {b.id: [Release.of("openshift", target) for target in b.targets] for b in bugs}
    return RelatedBugs({each.id: each for each in bugs}, ancestors or {}, releases, Succession())


def heirs(bugs, ancestors=None, removed=()):
    links = inherit(kinship(bugs, ancestors), [LINK], removed, Inheritance()).links
    return {link.bug for link in links} - {1}


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (f"{SITE.clone_header(9)}\n\n{SITE.clone_header(7)}\n\nText", (9, 7)),
        (f"For 4.1.\r\n\r\n{SITE.clone_header(9)}\r\n{SITE.clone_header(9)}", (9,)),
        (SITE.clone_header(9).replace("Bug #", "bug #"), (9,)),
        (f"> {SITE.clone_header(9)}\nSee {SITE.clone_header(8)}", ()),
        (f"{SITE.clone_header(0)}\n{SITE.clone_header(2**31)}\n{SITE.clone_header(10**30)}", ()),
    ],
)
def test_headers_are_whole_lines_nearest_first(description, expected):
    assert SITE.ancestors_in(description) == expected


INHERITANCE = {
    "retitled clone": ([bug(2, "4.1.z")], {2: [1]}, {2}),
    "cf_clone_of": ([bug(2, "4.1.z", clone_of=1)], {}, {2}),
    "same summary": ([bug(2, "4.1.z", summary="[4.1.z] Fault 1", depends_on=(1,))], {}, {2}),
    "same summary and no dependency": ([bug(2, "4.1.z", summary="fault 1")], {}, set()),
    "unrelated blocker": ([bug(2, "4.1.z", depends_on=(1,))], {}, set()),
    "split by component": ([bug(2, "4.1.z", component="Samples")], {2: [1]}, set()),
    "split by sub-component": ([bug(2, "4.1.z", sub_component="Hub")], {2: [1]}, set()),
    "other product": ([bug(2, "4.1.z", product="CNV")], {2: [1]}, set()),
    "same release": ([bug(2, "4.2.z")], {2: [1]}, set()),
    "back in the same release": ([bug(2, "4.1.z"), bug(3, "4.2.0")], {2: [1], 3: [2, 1]}, {2}),
    "past a clone with no target": ([bug(2, None), bug(3, "4.1.z")], {2: [1], 3: [2]}, {3}),
    "past a private clone": ([private(2), bug(3, "4.1.z")], {3: [2, 1]}, {3}),
    "its original": ([bug(2, "4.3.0")], {1: [2]}, {2}),
    "sibling": ([bug(2, "4.2.0", component="Samples"), bug(3, "4.1.z")], {1: [2], 3: [2]}, {3}),
    "cycle": ([bug(2, "4.1.z"), bug(3, "4.3.0")], {1: [3, 1], 2: [1], 3: [2]}, {2, 3}),
    "a backport's survivors": (
        [duplicate(2, "4.1.z", 3), duplicate(3, "4.1.z", 4), bug(4, "4.1.z", component="Samples")],
        {2: [1]},
        {2, 3, 4},
    ),
    "cycle of duplicates": ([duplicate(2, "4.1.z", 3), duplicate(3, None, 2)], {2: [1]}, {2, 3}),
    "a survivor's backport": (
        [duplicate(2, "4.1.z", 3), bug(3, "4.1.z"), bug(4, "4.0.z")],
        {2: [1], 4: [3]},
        {2, 3, 4},
    ),
    "a split's backport": ([bug(2, "4.2.0"), bug(3, "4.1.z")], {2: [1], 3: [2, 1]}, set()),
    "a split's backport that copied summary and dependency": (
        [bug(2, "4.2.0", summary="fault 1"), bug(3, "4.1.z", summary="fault 1", depends_on=(1, 2))],
        {2: [1], 3: [2, 1]},
        set(),
    ),
    "a split of its original": ([bug(2, "4.3.0"), bug(3, "4.3.0")], {1: [2], 3: [2]}, {2}),
    "a split of its backport": ([bug(2, "4.1.z"), bug(3, "4.1.z")], {2: [1], 3: [2, 1]}, {2}),
    "a split by way of another component": (
        [bug(2, "4.2.0", component="Samples"), bug(3, "4.2.0"), bug(4, "4.1.z")],
        {1: [2], 3: [2], 4: [3, 2]},
        set(),
    ),
    "a split that turned private": (
        [replace(bug(2, "4.2.0"), access=BugAccess.PRIVATE), bug(3, "4.1.z")],
        {3: [2, 1]},
        set(),
    ),
    "its duplicate": ([duplicate(2, "4.1.z", 1)], {}, set()),
}


@pytest.mark.parametrize("name", INHERITANCE)
def test_only_backports_and_survivors_inherit(name):
    others, ancestors, expected = INHERITANCE[name]

    assert heirs([bug(1, "4.2.0"), *others], ancestors) == expected


def test_a_link_does_not_leave_its_groups():
    bugs = [bug(1, "4.3.0", **SECRET), bug(2, "4.2.0"), bug(3, "4.1.z", **SECRET)]

    assert heirs(bugs, {2: [1], 3: [2, 1]}) == {3}


SECRET = {"restricted": True, "groups": ("embargoed",)}


def hidden(known):
    """As it is remembered."""
    return replace(
        private(known.id), product=known.product, component=known.component, targets=known.targets
    )


def after(*moments, stated=(LINK,)):
    """Who has the link at the last moment, and from whom it is withheld."""
    found = Inheritance()
    for bugs in moments:
        found = inherit(kinship(bugs), stated, (), found)
    having = {link.bug for link in found.links}
    return having, {link.bug for link in found.confidential} - having


TIES = {
    "duplicate": [duplicate(1, "4.2.0", 2), bug(2, "4.2.0")],
    "clone": [bug(1, "4.2.0"), bug(2, "4.1.z", clone_of=1)],
    "original": [bug(1, "4.1.z", clone_of=2), bug(2, "4.2.0")],
    "namesake": [bug(1, "4.2.0"), bug(2, "4.1.z", summary="fault 1", depends_on=(1,))],
}


@pytest.mark.parametrize("tie", TIES)
def test_hiding_a_bug_neither_takes_back_its_link_nor_reveals_it(tie):
    source, heir = public = TIES[tie]
    restricted, gone = [replace(source, **SECRET), heir], [hidden(source), heir]
    both_restricted = [replace(each, **SECRET) for each in public]

    assert after(public, restricted, restricted) == after(public, gone, gone) == ({1, 2}, set())
    assert after(restricted) == after(restricted, gone, gone) == ({1}, {2})
    assert after(both_restricted, restricted) == ({1}, {2})
    assert after(restricted, public) == ({1, 2}, set())
    assert after(restricted, stated=[LINK, replace(LINK, bug=2)]) == ({1, 2}, set())


def test_hiding_the_middle_of_a_chain_takes_back_no_link():
    first = bug(1, "4.3.0", blocks=(2,))
    middle = bug(2, "4.2.0", summary="fault 1", depends_on=(1,))
    last = bug(3, "4.1.z", summary="fault 1", depends_on=(2,))

    assert after([first, middle, last], [first, hidden(middle), last]) == ({1, 2, 3}, set())


def test_a_bug_that_moves_away_from_a_hidden_one_gives_its_link_back():
    source, heir = TIES["clone"]

    assert after([source, heir], [hidden(source), replace(heir, component="X")]) == ({1}, set())


def test_what_is_withheld_from_a_survivor_is_withheld_from_its_backport():
    bugs = [duplicate(1, "4.2.0", 2, **SECRET), bug(2, "4.2.0"), bug(3, "4.1.z", clone_of=2)]

    assert after(bugs) == ({1}, {2, 3})


def test_a_bug_is_not_verified_while_a_link_is_withheld_from_it():
    verdict = decide(case(nightly("RG"), withholders=[7]))

    (unmet,) = (each for each in verdict.conditions if not each.met)
    assert (verdict.proof, unmet.name) == (None, "bug_has_a_link")
    assert "from bug 7 is withheld" in unmet.message


def test_a_link_that_was_removed_skips_only_that_bug():
    bugs = [bug(1, "4.3.0"), bug(2, "4.2.0"), bug(3, "4.1.z")]

    assert heirs(bugs, {2: [1], 3: [2]}, [replace(LINK, bug=2)]) == {3}


NEEDY = bug(1, "4.1.z", depends_on=(2,))
NEXT = {
    "no relatives": (bug(1, "4.1.z"), [], {}, []),
    "the original": (bug(1, "4.2.0"), [bug(2, "4.1.z")], {2: [1]}, []),
    "a chain": (bug(1, "4.1.z"), [bug(2, "4.2.0"), bug(3, "4.3.0")], {1: [2, 3]}, [2]),
    "a skipped release": (bug(1, "4.1.z"), [bug(3, "4.3.0")], {1: [3]}, [3]),
    "an untracked release": (bug(1, "4.3.0"), [bug(2, "4.5.0")], {1: [2]}, [2]),
    "a dependency alone": (NEEDY, [bug(2, "4.2.0")], {}, [2]),
    "a blocker in another component": (NEEDY, [bug(2, "4.2.0", component="Samples")], {}, [2]),
    "a blocker that turned private": (NEEDY, [hidden(bug(2, "4.2.0", component="X"))], {}, [2]),
    "a blocker in its own release": (NEEDY, [bug(2, "4.1.z")], {}, []),
    "a blocker in a later release": (NEEDY, [bug(2, "4.3.0")], {}, []),
    "a blocker's survivor": (NEEDY, [duplicate(2, "4.2.0", 3), bug(3, "4.2.0")], {}, [3]),
    "a blocker's unread survivor": (NEEDY, [duplicate(2, "4.2.0", 3)], {}, [3]),
    "a blocker that is its duplicate": (NEEDY, [duplicate(2, "4.2.0", 1)], {}, []),
    "a survivor": (bug(1, "4.1.z"), [duplicate(2, "4.2.0", 3), bug(3, "4.2.0")], {1: [2]}, [3]),
    "a private survivor": (bug(1, "4.1.z"), [duplicate(2, "4.2.0", 3), private(3)], {1: [2]}, [3]),
    "a private parent": (bug(1, "4.1.z"), [private(2)], {1: [2]}, [2]),
    "an unread dependency": (bug(1, "4.3.0", depends_on=(2,)), [], {}, [2]),
    "a private backport": (bug(1, "4.2.0", blocks=(2,)), [private(2)], {}, []),
    "a copied private dependency": (
        bug(1, "4.1.z", depends_on=(2, 3, 4)),
        [bug(2, "4.2.0", depends_on=(3,)), private(3), private(4)],
        {1: [2]},
        [2, 4],
    ),
}


@pytest.mark.parametrize("name", NEXT)
def test_a_backport_waits_for_its_fix_in_the_next_release(name):
    backport, others, ancestors, expected = NEXT[name]
    known = kinship([backport, *others], ancestors)

    assert next_release(known, backport, TRACKED, {}).bugs == expected


def test_a_dependency_with_the_same_link_is_the_same_fix():
    bugs = [bug(1, "4.1.z", depends_on=(2,)), bug(2, "4.3.0")]
    links = {1: [LINK], 2: [replace(LINK, bug=2)]}

    assert next_release(kinship(bugs), bugs[0], TRACKED, links) == ([2], [TRACKED[1]])


@pytest.mark.parametrize(
    ("fields", "is_dependent", "is_likely"),
    [
        ({}, True, True),
        ({"depends_on": (1, 8)}, True, True),
        ({"depends_on": (1, 9)}, True, False),
        ({"clone_of": 9}, True, False),
        ({"targets": ("4.3.0",)}, True, False),
        ({"component": "Samples"}, False, False),
        ({"duplicate_of": 9}, False, False),
    ],
)
def test_a_dependency_alone_suggests_a_backport(fields, is_dependent, is_likely):
    other = replace(bug(2, "4.1.z", depends_on=(1,)), **fields)
    known = kinship([bug(1, "4.2.0", blocks=(2,), depends_on=(8,)), other])
    family, (release,) = known.family(1), known.releases(other)

    found = known.dependents(family, release)

    assert bool(found) is is_dependent
    assert any(known.looks_like_backport(family, each) for each in found) is is_likely


def test_the_backport_of_a_split_is_for_other_work():
    bugs = [bug(1, "4.2.0"), bug(2, "4.2.0"), bug(3, "4.1.z"), bug(4, "4.1.z")]

    assert kinship(bugs, {2: [1], 3: [2, 1], 4: [1]}).split_off(bugs[:1]) == {2, 3}


@pytest.mark.parametrize("streams", [("R.R", ".G"), ("R", ".G")])
def test_ci_outweighs_a_failing_nightly_only_while_a_bug_is_open(streams):
    lagging = case(nightly(streams[0]), ci(streams[1]))

    assert read_link(lagging, LINK).fails is True
    assert read_link(lagging, LINK, has_open_bug=True).fails is False


OLDER = replace(nightly("R").stream, release=TRACKED[0])


@pytest.mark.parametrize(
    ("stream", "holders", "check", "expected"),
    [
        (nightly("-"), [OLDER], "explain", (False, "has held widgets.example.com.")),
        (nightly("?-"), [OLDER], "explain", (None, "but nightly-1 is pending.")),
        (nightly("-", freshness=Freshness.STALE), [OLDER], "explain", (None, "is stale.")),
        (nightly("R-"), [OLDER, nightly("R").stream], "explain", None),
        (nightly(""), [OLDER], "explain", None),
        (nightly("-", of_clusters=True), [OLDER], "explain", None),
        (nightly("-"), [replace(OLDER, of_clusters=True)], "explain", None),
        (nightly("-"), [], "explain", None),
        (nightly("-"), [OLDER], "fidelity", None),
    ],
)
def test_a_release_that_never_shipped_the_crd_lacks_the_fault(stream, holders, check, expected):
    reading = read_absence(case(stream), case(stream).release, replace(LINK, check=check), holders)

    if expected:
        assert reading.fails is expected[0]
        assert reading.message.endswith(expected[1])
    else:
        assert reading is None


@given(
    st.lists(st.sampled_from(["4.1.z", "4.2.0", "4.3.0", None]), min_size=5, max_size=5),
    st.dictionaries(st.integers(1, 5), st.lists(st.integers(1, 6), max_size=2)),
    st.permutations(range(5)),
)
def test_any_graph_gives_the_same_families_in_any_order(targets, ancestors, order):
    bugs = [bug(number, target) for number, target in enumerate(targets, 1)]
    shuffled = [bugs[index] for index in order]

    families = kinship(bugs, ancestors).families(range(1, 6))

    assert sorted(number for each in families for number in each.ids) == [1, 2, 3, 4, 5]
    assert kinship(shuffled, ancestors).families(range(1, 6)) == families
    assert heirs(shuffled, ancestors) == heirs(bugs, ancestors)


@pytest.mark.parametrize(
    ("statuses", "when_red", "when_green", "without_verdict"),
    [
        ([], "missing", "unaffected", "unknown"),
        (["POST"], "in_progress", "in_progress", "in_progress"),
        (["ON_QA"], "on_qa", "on_qa", "on_qa"),
        (["VERIFIED"], "contradicted", "verified", "verified"),
        (["CLOSED ERRATA"], "contradicted", "shipped", "shipped"),
        (["CLOSED CURRENTRELEASE"], "contradicted", "shipped", "shipped"),
        (["CLOSED WONTFIX"], "wont_fix", "unaffected", "wont_fix"),
        (["CLOSED ERRATA", "NEW"], "in_progress", "in_progress", "in_progress"),
        (["CLOSED WONTFIX", "VERIFIED"], "contradicted", "verified", "verified"),
        (["VERIFIED", None], "unknown", "unknown", "unknown"),
    ],
)
def test_a_state_holds_the_bugs_against_the_builds(statuses, when_red, when_green, without_verdict):
    def having(number, state):
        status, _, resolution = (state or "").partition(" ")
        return bug(number, "4.1.z", status=status, resolution=resolution) if state else private(9)

    bugs = [having(number, state) for number, state in enumerate(statuses, 1)]

    found = [
        judge_release(TRACKED[0], SITE.workflow, [LinkResult(LINK, fails, "So.")], bugs).state
        for fails in (True, False, None)
    ]

    assert found == list(map(BackportState, (when_red, when_green, without_verdict)))
