"""Developers' test suites in the service: a bug is linked to one test, or to them all."""

import pytest

from crdtrack.web.app import create_app
from tests.support.suites import MINIMAL, ODD, SUITE, crd, gates, obj, suite
from tests.support.world import WIDGETS, build_name, nightly, stream

WHOLE, ONE = f"expect:{SUITE}", f"expect:{SUITE}:should-refuse-an-odd-size"
PREVIEW = "TechPreviewNoUpgrade"


def add(world, text, *options):
    folder = world.folder / "tests"
    folder.mkdir(exist_ok=True)
    (folder / "Sizes.yaml").write_text(text)
    return world.run("expectation", "add", folder, "--format", "json", *options)


def arrives(world, day, *documents):
    return world.arrives(nightly(day), *documents, kubernetes="1.32.3")


def outcomes(world):
    listed = world.run("expectation", "list", "--format", "json").json["expectations"]
    return {each["check"]: each["streams"]["4.3.0-0.nightly"]["outcome"] for each in listed}


@pytest.mark.parametrize("check", [ONE, WHOLE])
def test_the_test_that_came_with_a_fix_verifies_its_bug(world, check):
    arrives(world, 1, crd(fixed=False))
    assert add(world, suite(MINIMAL, ODD)).status == 0
    assert outcomes(world) == {WHOLE: "fail", f"{WHOLE}:should-be-minimal": "pass", ONE: "fail"}
    bug = world.linked_bug(check=check)
    assert world.sync().verified == []

    assert arrives(world, 2, crd()).verified == [bug]

    shown = world.folder / "shown.yaml"
    shown.write_text(world.run("expectation", "show", check).stdout)
    options = "--crd", WIDGETS, "--check", check, "--expect", shown
    builds = (f"oci:{world.layout}:{nightly(day)}" for day in (1, 2))
    assert [world.run("check", build, *options).status for build in builds] == [1, 0]


def test_a_skip_verifies_nothing_and_a_gate_alone_changes_the_result(world):
    broken, fixed = (crd(fixed=each, feature_set=PREVIEW) for each in (False, True))
    default = crd(fixed=False, feature_set="Default")
    custom = crd(feature_set="CustomNoUpgrade")
    arrives(world, 1, default, broken, custom, gates("Default"), gates(PREVIEW, "Even"))
    add(world, suite(ODD, featureGates=["Even"]))
    bug = world.linked_bug(check=ONE)

    arrives(world, 2, default, broken, custom, gates("Default"), gates(PREVIEW))
    assert "does not apply" in world.unmet(bug)["link_passes_now"]

    on = gates(PREVIEW, "Even", "Unrelated")
    assert arrives(world, 3, default, fixed, custom, gates("Default"), on).verified == [bug]

    arrives(world, 4, default, fixed, custom, gates("Default", "Even"), on)
    assert outcomes(world)[ONE] == "fail"


def test_a_fix_that_brings_its_own_gate_is_verified(world):
    names = "Default", PREVIEW, "CustomNoUpgrade"
    before = [crd(fixed=False, feature_set=name) for name in names]
    after = [crd(fixed=name != "Default", feature_set=name) for name in names]
    arrives(world, 1, *before, gates("Default", known=["Old"]), gates(PREVIEW, "Old", known=()))
    add(world, suite(ODD, featureGates=["Even"]))
    bug = world.linked_bug(check=ONE)

    assert arrives(world, 2, *after, gates("Default"), gates(PREVIEW, "Even")).verified == [bug]


@pytest.mark.parametrize("other", [PREVIEW, "CustomNoUpgrade"])
def test_a_suite_for_a_newer_gate_holds_up_no_release_until_it_has_that_gate(world, other):
    before = [crd(fixed=False, feature_set=name) for name in ("Default", other)]
    listed = gates("Default", known=["Old"])
    world.publish(base := build_name("nightly", 1, "4.2"), *before, listed, kubernetes="1.32.3")
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:{base}")])
    arrives(world, 1, *before, listed)
    add(world, suite(ODD, featureGates=["Even"]))
    world.advisory()

    assert outcomes(world)[ONE] != "pass"
    assert world.readiness().readiness == "ready"
    if other == PREVIEW:
        arrives(world, 2, *before, gates("Default", "Even"))
        assert world.readiness().readiness == "blocked"


@pytest.mark.parametrize("passed_in", ["the base", "the stream"])
def test_a_suite_for_an_unknown_gate_is_a_doubt_in_a_variant_that_passed_it(world, passed_in):
    def variants(*, default_passes):
        return crd(fixed=default_passes, feature_set="Default"), crd(
            fixed=False, feature_set=PREVIEW
        )

    listed = gates("Default", known=["Old"])
    base = variants(default_passes=passed_in == "the base")
    world.publish(name := build_name("nightly", 1, "4.2"), *base, listed, kubernetes="1.32.3")
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:{name}")])
    arrives(world, 1, *variants(default_passes=passed_in == "the stream"), listed)
    add(world, suite(ODD, featureGates=["Even"]))
    arrives(world, 2, *variants(default_passes=False), listed)
    world.advisory()

    assert world.readiness().readiness == "unknown"


def test_a_misspelt_gate_verifies_nothing(world):
    listed = gates("Default"), gates(PREVIEW, "Even")
    broken = crd(fixed=False, feature_set=PREVIEW)
    arrives(world, 1, broken, crd(fixed=False, feature_set="CustomNoUpgrade"), *listed)
    add(world, suite(ODD, featureGates=["Evn"]))
    world.linked_bug(check=ONE)

    assert arrives(world, 2, broken, crd(feature_set="CustomNoUpgrade"), *listed).verified == []


def test_a_suite_cannot_lose_a_test_that_a_bug_is_linked_to(world):
    arrives(world, 1, crd(fixed=False))
    add(world, suite(ODD))
    bug = world.linked_bug(check=ONE)

    assert "exists and differs" in add(world, suite(MINIMAL, ODD)).stderr
    assert add(world, suite(MINIMAL, ODD), "--replace").status == 0
    for refused in (
        add(world, suite(MINIMAL), "--replace"),
        world.run("expectation", "remove", SUITE),
    ):
        assert f"bug {bug} is linked to {ONE}" in refused.stderr
    assert "remove or replace its suite" in world.run("expectation", "remove", ONE).stderr
    assert ONE in outcomes(world)


def test_of_a_folder_of_suites_one_must_be_about_a_known_crd(world):
    arrives(world, 1, crd())
    unknown = suite(ODD, crdName="gadgets.example.com")
    assert "no scanned build holds" in add(world, unknown).stderr
    assert add(world, f"{unknown}---\n{suite(ODD)}").status == 0


def test_more_tests_than_sqlite_takes_terms_can_be_listed(world):
    arrives(world, 1, crd())
    assert add(world, suite(*[MINIMAL] * 1001)).status == 0
    assert list(outcomes(world).values()) == ["pass"] * 1002


def test_on_the_page_of_a_build_a_suite_stands_for_its_tests(world):
    arrives(world, 1, crd(fixed=False))
    add(world, suite(MINIMAL, ODD))
    world.configure(anonymous_read=True)
    page = create_app(world.service).test_client().get("/builds/1").text
    assert f"/failures/{world.failure(check=WHOLE).id}" in page
    assert (WHOLE in page, ONE in page) == (True, False)


def variants(default, preview):
    return crd(fixed=default, feature_set="Default"), crd(fixed=preview, feature_set=PREVIEW)


def even_in(*feature_sets):
    return [gates(name, *["Even"] * (name in feature_sets)) for name in ("Default", PREVIEW)]


def test_a_crd_that_is_split_is_not_fixed_while_a_part_is_only_skipped(world):
    arrives(world, 1, crd(fixed=False), *even_in("Default", PREVIEW))
    add(world, suite(ODD, featureGates=["Even"]))
    bug = world.linked_bug(check=ONE)

    assert arrives(world, 2, *variants(True, False), *even_in("Default")).verified == []
    assert world.failure(check=ONE).state != "fixed"
    assert arrives(world, 3, *variants(True, True), *even_in("Default", PREVIEW)).verified == [bug]


def test_a_fix_in_one_variant_does_not_count_for_another_that_is_skipped_since_it_failed(world):
    arrives(world, 1, *variants(False, True), *even_in("Default", PREVIEW))
    add(world, suite(ODD, featureGates=["Even"]))
    bug = world.linked_bug(check=ONE)
    for day, preview in enumerate([True, False, True], 2):
        assert arrives(world, day, *variants(False, preview), *even_in(PREVIEW)).verified == []

    assert arrives(world, 5, *variants(True, True), *even_in("Default", PREVIEW)).verified == [bug]


@pytest.mark.parametrize("preview", ["waived", "old", "waived later"])
def test_a_failure_in_a_preview_hides_no_regression_that_is_skipped_in_default(world, preview):
    def waive():
        for check in (ONE, WHOLE):
            world.waive(check=check)

    both = even_in("Default", PREVIEW)
    arrives(world, 1, *variants(True, preview != "old"), *both)
    add(world, suite(ODD, featureGates=["Even"]))
    world.advisory()
    arrives(world, 2, *variants(True, False), *both)
    if preview == "waived":
        waive()
    arrives(world, 3, *variants(False, False), *both)
    assert world.readiness().readiness == "blocked"
    if preview == "waived later":
        arrives(world, 4, *variants(False, True), *even_in(PREVIEW))

    arrives(world, 5, *variants(False, False), *even_in(PREVIEW))

    assert "unknown" in [each.effect for each in world.readiness().reasons]
    waive()
    assert world.readiness().readiness == "ready"


NEGATIVE = ODD | {"initial": obj(size=-2), "expectedError": "must be positive"}
"""It has the same name, and no CRD here passes it."""


@pytest.mark.parametrize(
    ("check", "before", "after"),
    [
        (ONE, [NEGATIVE, ODD], [ODD]),
        (ONE, [NEGATIVE], [ODD, NEGATIVE]),
        (WHOLE, [ODD, NEGATIVE | {"name": "Negative"}], [ODD]),
    ],
    ids=["a namesake moves up", "a namesake comes first", "the whole suite is linked"],
)
def test_a_replaced_suite_cannot_swap_a_bugs_test_for_one_that_passes(world, check, before, after):
    arrives(world, 1, crd(fixed=False))
    add(world, suite(*before))
    bug = world.linked_bug(check=check)
    arrives(world, 2, crd())

    refused = add(world, suite(*after), "--replace")

    assert world.sync().verified == []
    assert world.status(bug) == "ON_QA"
    assert f"bug {bug} is linked to {check}" in refused.stderr


def test_a_suite_that_is_linked_whole_may_rename_correct_and_gain_tests(world):
    arrives(world, 1, crd(fixed=False))
    add(world, suite(NEGATIVE))
    world.linked_bug(check=WHOLE)
    for tests in ([ODD], [ODD | {"name": "Odd"}], [MINIMAL, ODD]):
        assert add(world, suite(*tests), "--replace").status == 0
