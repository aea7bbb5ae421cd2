from datetime import UTC, datetime

import pytest

from crdtrack.history.policy.builds import position, time_in_name
from crdtrack.model.errors import BadInput
from crdtrack.model.releases import Release, find_release
from crdtrack.model.results import Variant, overlap, uncovered

CREATED = datetime(2026, 1, 1, tzinfo=UTC)
HA = "self-managed-high-availability"


@pytest.mark.parametrize(
    "names",
    [
        ["4.3.0-0.nightly-2019-10-18-051534", "4.3.0-0.ci-2019-11-02-092336"],
        ["4.20.0-ec.2", "4.20.0-ec.10", "4.20.0-rc.0", "4.20.0", "4.20.9", "4.20.10", "4.21.0"],
        ["4.12.0-rc.1-x86_64", "4.12.0-x86_64", "4.12.6-x86_64", "4.12.10-x86_64"],
        ["4.20.0-okd-scos.ec.5", "4.20.0-okd-scos.0", "4.20.0-okd-scos.11"],
        ["v2.9", "v2.10.0"],
    ],
)
def test_builds_are_ordered_by_the_time_or_version_in_their_names(names):
    placed = [position(name, time_in_name(name) or CREATED) for name in names]

    assert placed == sorted(placed)


def test_a_name_without_time_or_version_is_ordered_by_creation():
    assert position("zebra", CREATED) < position("aardvark", CREATED.replace(day=2))


def test_an_impossible_date_is_no_time():
    assert time_in_name("4.3.0-0.nightly-2019-13-45-000000") is None


@pytest.mark.parametrize(
    ("text", "line"),
    [("4.3.0", "4.3"), ("4.3.z", "4.3"), ("4.10", "4.10"), ("---", None), ("4", None)],
)
def test_bugzillas_spellings_of_a_release(text, line):
    assert getattr(Release.of("openshift", text), "line", None) == line


def test_the_product_may_be_left_out_only_where_there_is_no_doubt():
    tracked = [Release("openshift", 4, 3), Release("openshift", 2, 4), Release("cnv", 2, 4)]

    assert (find_release("4.3", tracked), find_release("cnv/2.4", tracked)) == tuple(tracked[::2])
    with pytest.raises(BadInput, match=r"cnv/2\.4 or openshift/2\.4"):
        find_release("2.4", tracked)


@pytest.mark.parametrize(
    ("variants", "others", "gaps"),
    [
        ([Variant()], [Variant(("A",), ("p",))], []),
        ([Variant(("Default",)), Variant(("A",))], [Variant()], []),
        ([Variant(("A",))], [Variant()], [Variant(("Default",), (HA,))]),
        ([Variant((), ("p",))], [Variant(("A", "B"), ("p", "q"))], [Variant(("A", "B"), ("q",))]),
        ([], [Variant()], [Variant()]),
    ],
    ids=["merged", "split", "default-lost", "profile-lost", "all-lost"],
)
def test_variants_are_compared_by_where_they_apply(variants, others, gaps):
    assert uncovered(variants, others) == gaps


def test_variants_overlap_only_where_both_feature_set_and_profile_do():
    assert overlap(Variant(("A", "B")), Variant(("B",), ("p",))) == Variant(("B",), ("p",))
    assert overlap(Variant(("A",), ("p",)), Variant(("A",), ("q",))) is None
