"""`serving` compares the names of the CRDs that a target installs together."""

import json

import pytest

from crdtrack.demo import dumps
from tests.checks.serving.building import CLASHES, NO_CLASHES, named
from tests.support.cluster import AT_OLD, day
from tests.support.crds import as_yaml

WIDGETS = named("widgets", "Widget", shortNames=["wg"])
GADGETS = named("gadgets", "Gadget", shortNames=["wg"])
BOTH = ["gadgets.example.com", "widgets.example.com"]


@pytest.fixture
def save(tmp_path):
    def saved(name, *documents):
        (tmp_path / name).write_bytes(as_yaml(*documents))
        return tmp_path / name

    return saved


@pytest.fixture
def failing(results):
    def names(*arguments):
        found = results(*arguments, "--check", "serving")
        return sorted(result["crd"] for result in found if result["outcome"] == "fail")

    return names


@pytest.mark.parametrize("case", CLASHES | NO_CLASHES)
def test_both_crds_that_claim_a_name_fail(save, failing, case):
    other = named(**(CLASHES | NO_CLASHES)[case])

    assert failing(save("crds.yaml", WIDGETS, other)) == (BOTH if case in CLASHES else [])


def test_files_named_one_by_one_are_installed_together_whichever_crd_is_asked_for(save, failing):
    files = save("a.yaml", WIDGETS), save("b.yaml", GADGETS)

    assert failing(*files) == BOTH
    assert failing(*files, "--crd", BOTH[0]) == BOTH[:1]


def test_copies_other_groups_and_other_feature_sets_do_not_clash(save, failing):
    def only_in(feature_set, plural):
        annotations = {"release.openshift.io/feature-set": feature_set}
        return named(plural, "Widget", annotations=annotations)

    assert failing(save("a.yaml", WIDGETS, WIDGETS, named("widgets", "Widget", "other.io"))) == []
    assert failing(save("b.yaml", only_in("Default", "widgets"), only_in("OKD", "gadgets"))) == []
    assert failing(save("c.yaml", WIDGETS, only_in("OKD", "gadgets"))) == BOTH


def test_only_new_accepts_a_clash_that_the_base_has(save, check):
    new = save("new.yaml", WIDGETS, GADGETS)
    options = "--only-new", "--check", "serving", "--against"

    assert check(new, *options, save("same.yaml", WIDGETS, GADGETS)).exit_code == 0
    assert check(new, *options, save("alone.yaml", WIDGETS)).exit_code == 1


def test_a_crd_that_a_cluster_has_not_established_fails(tmp_path, check):
    conditions = [
        {"type": "Established", "status": "False"},
        {"type": "NamesAccepted", "status": "False", "message": '"wg" is already in use'},
    ]
    loser = dumps.installed(GADGETS, day(2)) | {"status": {"conditions": conditions}}
    items = [AT_OLD, dumps.installed(WIDGETS, day(2)), loser]
    (tmp_path / "dump.yaml").write_bytes(dumps.dump(*items, kubernetes="1.34.3"))

    run = check(tmp_path / "dump.yaml", "--format", "json")

    (failed,) = (each for each in json.loads(run.stdout)["results"] if each["outcome"] == "fail")
    assert (run.exit_code, failed["crd"], failed["check"]) == (1, BOTH[0], "serving")
    assert '"wg" is already in use' in failed["findings"][0]["message"]
