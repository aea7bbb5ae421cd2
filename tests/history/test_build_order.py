"""The order of builds whose names hold a version."""

import pytest

from crdtrack.history.policy.builds import place_by_name


@pytest.mark.parametrize("suffix", ["", "-x86_64", "-multi", "-multi-x86_64", "-multi-aarch64"])
def test_an_architecture_is_no_prerelease(suffix):
    names = [f"4.20.{each}{suffix}" for each in ("0-ec.6", "0-rc.2", "0-rc.10", "0", "1")]
    backwards = names[::-1]
    assert sorted(backwards, key=place_by_name) == names


def test_releases_of_one_version_are_ordered_as_olm_orders_them():
    ends = ("0-rc.1+20", "0-rc.1.1", "0", "0+9", "0+9.1", "0+10", "0+a", "0+a.2", "0+a-b", "1-rc.1")
    names = [f"1.0.{end}" for end in ends]
    backwards = names[::-1]
    assert sorted(backwards, key=place_by_name) == names
