"""Whether a build is what its name says."""

from datetime import UTC, datetime, timedelta

import pytest

from crdtrack.history.policy.builds import contradiction

NOW = datetime(2020, 1, 1, tzinfo=UTC)
NIGHTLY = "4.3.0-0.nightly-2019-11-19-122017"


@pytest.mark.parametrize(
    ("name", "version"),
    [
        (NIGHTLY, NIGHTLY),
        (f"{NIGHTLY}-x86_64", NIGHTLY),
        (f"rc_payload__{NIGHTLY}", NIGHTLY),
        ("nightly-2019-11-19-122017", NIGHTLY),
        ("4.3.0-0.nightly-multi-2019-11-19-122017", NIGHTLY),
        ("4.3.0-0.nightly-2020-01-01-003000", "4.3.0-0.nightly-2020-01-01-003000"),
        ("4.12.6-x86_64", "4.12.6"),
        ("4.20.0-multi-x86_64", "4.20.0"),
        ("4.20.0-ec.3-aarch64", "4.20.0-ec.3"),
        ("4.19.0-okd-scos.5-x86_64", "4.19.0-okd-scos.5"),
        ("rhel8.4-4.3.1", "4.3.1"),
        *((tag, NIGHTLY) for tag in ("latest", "4.3", "latest-4.3", "4.3.0-0.nightly", "4.3-ci")),
        *((tag, "2.4.0") for tag in ("v2.4.0", "v2.4.0-12", "v2.4-12", "v2.4", "v2", "heads")),
        *((tag, "1.0.0+2") for tag in ("v1.0.0", "v1.0.0-2", "1.0.0_2")),
        ("v4.6.0", "4.6.0-202010311441.p0"),
        ("v1.2.0-0.g1a2b3c", "1.2.0"),
        ("1.0.0+0a1b2c3d", "1.0.0"),
    ],
)
def test_ordinary_names_contradict_nothing(name, version):
    assert contradiction(name, NOW, version, NOW - timedelta(days=1)) is None


@pytest.mark.parametrize(
    ("name", "version"),
    [
        (NIGHTLY, "4.2.0-0.nightly-2019-10-01-210901"),
        (NIGHTLY, "4.2.0-0.nightly-2019-11-19-122017"),
        (NIGHTLY, "4.3.0-0.nightly-2019-10-18-051534"),
        (NIGHTLY, "4.3.0-0.ci-2019-11-19-122017"),
        (NIGHTLY, "4.3.0"),
        (NIGHTLY, "4.3.0-rc.1"),
        (NIGHTLY, "0.0.1-snapshot"),
        (NIGHTLY, "scratch"),
        ("nightly-2019-11-20-122017", NIGHTLY),
        ("4.3.10-x86_64", "4.3.1"),
        ("4.3.1-x86_64", "4.3.10"),
        ("4.3.0-x86_64", "4.3.0-rc.3"),
        ("4.3.0-rc.2", "4.3.0-rc.1"),
        ("4.3.0", NIGHTLY),
        ("4.3", "4.2.9"),
        ("4.19.0-okd-scos.5", "4.19.0-okd-scos.4"),
        ("v2.4.1-3", "2.4.0"),
    ],
)
def test_an_image_of_another_build_contradicts_its_tag(name, version):
    assert contradiction(name, NOW, version) == f"its image calls itself {version}"


@pytest.mark.parametrize(
    ("name", "version", "created"),
    [
        ("4.3.0-0.nightly-2091-11-19-122017", None, None),
        ("4.3.0-0.nightly-2020-01-01-020000", None, None),
        ("latest", "4.3.0-0.nightly-2091-11-19-122017", None),
        ("4.3.5", "4.3.5", NOW + timedelta(days=1)),
    ],
)
def test_no_build_comes_from_the_future(name, version, created):
    assert "in the future" in contradiction(name, NOW, version, created)
