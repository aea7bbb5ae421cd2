"""What a cluster's objects are evidence of."""

import copy
import json

import pytest

from crdtrack.demo import dumps
from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile, Manifests, OriginKind
from tests.sources.clusters.samples import build_of, compared, declared, from_bundle
from tests.support.cluster import (
    AT_NEW,
    AT_OLD,
    DECLARED,
    MANGLED,
    NEW,
    UPGRADING,
    day,
    operator,
)
from tests.support.crds import NAME, as_yaml, v1

BOTH = ["crd", "installplan"]


def test_build_is_the_cluster_version_and_crds_belong_to_their_csv():
    build = build_of(AT_NEW, *operator(MANGLED, day(11)), v1(name="gadgets.example.com"))
    image = build.image
    assert (image.version, image.kind, image.created) == (NEW, OriginKind.CLUSTER, day(10))
    assert [(file.path, file.operator, file.version) for file in build.files] == [
        ("crd/gadgets.example.com", None, None),
        (f"crd/{NAME}", "widget-operator", "1.0.0"),
    ]


def test_subscription_names_the_operator():
    subscription = {
        "apiVersion": dumps.OLM_API,
        "kind": "Subscription",
        "spec": {"name": "widgets-certified"},
        "status": {"installedCSV": "widget-operator.v1.0.0"},
    }
    (file,) = build_of(AT_OLD, subscription, *operator(MANGLED, day(2))).files
    assert file.operator == "widgets-certified"


@pytest.mark.parametrize(
    ("when", "expected"),
    [(day(2), []), (day(10, 11, 30), []), (day(10), BOTH), (day(11), BOTH)],
    ids=["older version", "during the upgrade", "as it ended", "afterwards"],
)
def test_plan_and_its_crd_count_only_for_the_version_that_made_them(when, expected):
    build = build_of(AT_NEW, *operator(MANGLED, when), declares=declared())
    assert compared(build) == expected
    assert [("is not dated after" in each.reason) for each in build.unpaired] == [True] * (
        not expected
    )


@pytest.mark.parametrize(("version", "expected"), [(AT_OLD, BOTH), (AT_NEW, [])])
def test_undated_plan_counts_only_if_the_cluster_never_ran_another_version(version, expected):
    csv, plan, crd = operator(MANGLED, day(11))
    del plan["metadata"]["creationTimestamp"]
    assert compared(build_of(version, csv, plan, crd, declares=declared())) == expected


def test_old_plan_that_was_approved_after_the_upgrade_does_not_count():
    csv, plan, _ = operator(MANGLED, day(2))
    crd = dumps.installed(MANGLED, day(11))
    assert compared(build_of(AT_NEW, csv, plan, crd, declares=declared())) == []


@pytest.mark.parametrize(
    ("sign", "expected"),
    [
        ({}, ["installplan"]),
        (
            {"managedFields": [{"time": "2020-05-11T12:00:05Z", "fieldsV1": {"f:status": {}}}]},
            ["installplan"],
        ),
        ({"managedFields": [{"time": "2020-05-11T12:00:05Z", "fieldsV1": {"f:spec": {}}}]}, BOTH),
        (
            {
                "annotations": {
                    "operatorframework.io/installed-alongside-1": "operators/widget-operator.v1.0.0"
                }
            },
            BOTH,
        ),
    ],
)
def test_crd_left_by_an_older_version_counts_only_if_it_was_written_again(sign, expected):
    csv, old_plan, crd = operator(MANGLED, day(2))
    plan = dumps.install_plan(csv, [DECLARED], day(11))
    plan["status"]["plan"][0]["status"] = "Present"
    crd["metadata"] |= sign
    assert compared(build_of(AT_NEW, csv, old_plan, plan, crd, declares=declared())) == expected


def test_plan_that_awaits_approval_did_not_install_the_crd():
    installed = operator(MANGLED, day(2))
    plan = dumps.install_plan(installed[0], [DECLARED], day(11))
    plan["status"]["phase"], plan["status"]["plan"][0]["status"] = "RequiresApproval", "Unknown"
    assert compared(build_of(AT_NEW, *installed, plan, declares=declared())) == ["installplan"]


@pytest.mark.parametrize(("when", "expected"), [(day(2), []), (day(11), ["crd"])])
def test_crd_without_a_plan_goes_by_its_own_date(when, expected):
    csv, _, crd = operator(MANGLED, when)
    assert compared(build_of(AT_NEW, csv, crd, declares=declared("1.0.0"))) == expected


def test_crd_of_another_csv_than_its_last_plan_is_not_compared():
    _, plan, crd = operator(MANGLED, day(11))
    newer = dumps.csv("widget-operator", "2.0.0", MANGLED)
    build = build_of(AT_NEW, newer, plan, crd, declares=declared("1.0.0", "2.0.0"))
    assert (compared(build), build.files[0].version) == (["installplan"], "2.0.0")


def test_only_the_same_operator_version_is_compared():
    objects = AT_OLD, *operator(MANGLED, day(2))
    build = build_of(*objects, declares=declared("0.9.0", "1.0.0", "1.1.0"))
    assert [pair.declared.version for pair in build.installations] == ["1.0.0", "1.0.0"]
    build = build_of(*objects, declares=declared("1.1.0"))
    assert compared(build) == []
    assert build.unpaired[0].reason == "it is of version 1.0.0, but 1.1.0 is declared"


def test_plain_file_stands_for_the_newest_operator_version_only():
    _, earlier, _ = operator(v1(), day(2), "0.9.0")
    build = build_of(AT_OLD, earlier, *operator(DECLARED, day(3)), declares=declared())
    assert [pair.installed.version for pair in build.installations] == ["1.0.0", "1.0.0"]


def test_declarations_that_differ_are_not_chosen_among():
    both = Manifests((ManifestFile("crds.yaml", as_yaml(DECLARED, MANGLED)),))
    build = build_of(AT_OLD, *operator(MANGLED, day(2)), declares=both)
    assert (compared(build), "declare it differently" in build.unpaired[0].reason) == ([], True)


@pytest.mark.parametrize("compressed", [False, True])
def test_bundle_in_the_cluster_declares_the_installed_crd(compressed):
    objects = from_bundle(MANGLED, day(2), compressed=compressed)
    (pair,) = build_of(AT_OLD, *objects, declares=declared(crd=v1())).installations
    assert json.loads(pair.installed.data)["spec"] == MANGLED["spec"]
    assert json.loads(pair.declared.data) == DECLARED


def test_missing_bundle_is_a_gap_that_a_declaration_fills():
    objects = from_bundle(MANGLED, day(2))[:-1]
    (each,) = build_of(AT_OLD, *objects).unpaired
    assert "oc get configmap 0a1b2c -n marketplace" in each.reason
    assert compared(build_of(AT_OLD, *objects, declares=declared())) == ["crd"]


def test_dump_of_plans_alone_says_that_the_crd_is_missing():
    build = build_of(AT_OLD, operator(MANGLED, day(2))[1], declares=declared("1.0.0"))
    assert (compared(build), "it is missing" in build.unpaired[0].reason) == (["installplan"], True)


@pytest.mark.parametrize(("when", "problems"), [(day(2), 0), (day(11), 1)])
def test_broken_manifest_is_a_problem_only_in_a_current_plan(when, problems):
    csv, plan, crd = operator(DECLARED, when)
    plan["status"]["plan"][0]["resource"]["manifest"] = '{"kind": '
    assert sum(bool(file.problem) for file in build_of(AT_NEW, csv, plan, crd).files) == problems


@pytest.mark.parametrize(
    "change",
    [
        {"history": UPGRADING["status"]["history"], "desired": {"version": NEW}},
        {"desired": {"version": NEW}},
        {"conditions": [{"type": "Progressing", "status": "True"}]},
        {"history": []},
    ],
)
def test_cluster_in_mid_upgrade_is_no_evidence(change):
    version = AT_OLD | {"status": AT_OLD["status"] | change}
    with pytest.raises(BadInput, match="cannot read dump: it has not finished its move"):
        build_of(version, *operator(DECLARED, day(2)))


@pytest.mark.parametrize(("name", "status"), [("Terminating", "True"), ("Established", "False")])
def test_crd_that_is_not_served_is_left_out(name, status):
    csv, _, crd = operator(DECLARED, day(2))
    crd["status"]["conditions"] = [{"type": name, "status": status}]
    build = build_of(AT_OLD, csv, crd, declares=declared())
    assert (build.files, build.installations, list(build.unserved)) == ((), (), [NAME])


def test_digest_follows_content_and_ignores_bookkeeping():
    def digest(*objects, declares=DECLARED):
        return build_of(*objects, declares=declared(crd=declares)).image.digest

    def with_webhook(objects, certificate):
        webhook = {"clientConfig": {"caBundle": certificate}}
        objects[2]["spec"] = objects[2]["spec"] | {"conversion": {"webhook": webhook}}
        return objects

    objects = with_webhook(operator(MANGLED, day(2)), "b25l")
    again = with_webhook(operator(MANGLED, day(3)), "dHdv")
    for each in again:
        each["metadata"] |= {"uid": "1", "resourceVersion": "2", "managedFields": [{"time": "3"}]}
    assert digest(AT_OLD, *objects) == digest(*reversed(again), AT_OLD)
    others = {
        digest(AT_OLD, *objects),
        digest(AT_OLD, *objects, declares=MANGLED),
        digest(AT_OLD, *operator(DECLARED, day(2))),
        digest(AT_OLD, objects[0], objects[2]),
        digest(AT_NEW, *with_webhook(operator(MANGLED, day(11)), "b25l")),
    }
    assert len(others) == 5


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            if key != "schema":
                yield from places(value[key], (*path, key))


@pytest.mark.parametrize("junk", [None, 7, "x", [7], {"a": []}])
def test_any_value_of_the_wrong_type_gives_a_build_or_a_clear_error(junk):
    objects = json.loads(json.dumps([AT_NEW, *operator(MANGLED, day(11))]))
    builds = 0
    for *path, last in places(objects):
        holder = spoilt = copy.deepcopy(objects)
        for key in path:
            holder = holder[key]
        holder[last] = junk
        try:
            builds += bool(build_of(*spoilt, declares=declared()).image.digest)
        except BadInput as error:
            assert str(error).startswith("cannot read dump: ")  # noqa: PT017
    assert builds > 50
