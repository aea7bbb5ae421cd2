"""Claims about updates, about `status` and about a CRD's definition."""

import pytest

from crdtrack.checks.expect import Expectation
from crdtrack.model.errors import BadInput
from tests.checks.test_expect import judge, verdict
from tests.support.crds import NAME, root, v1, v1beta1, version
from tests.support.writes import STRICT


def spec(**fields):
    return {"spec": fields}


def status(**fields):
    return {"status": fields}


def ports(*items):
    return spec(ports=[dict(zip(("name", "fixed"), item, strict=True)) for item in items])


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        ({"from": spec(grows=1), "accepted": spec(grows=2)}, "pass"),
        ({"from": spec(grows=2), "accepted": spec(grows=1)}, "fail example-rejected"),
        ({"from": spec(grows=2), "rejected": spec(grows=1), "at": "spec.grows"}, "pass"),
        ({"from": spec(grows=1), "rejected": spec(grows=2)}, "fail example-accepted"),
        ({"from": spec(grows=2), "rejected": spec(grows=1), "message": "not shrink"}, "pass"),
        ({"rejected": spec(even=1), "message": "not shrink"}, "fail message-differs"),
        ({"rejected": spec(even=1, mode="c"), "at": "spec.even"}, "fail rejected-elsewhere"),
        ({"from": spec(), "preserved": spec(unknown=1)}, "fail example-pruned"),
        ({"from": spec(even=1), "rejected": spec(even=3)}, "error example-unfit"),
        ({"from": spec(grow=2), "accepted": spec(grows=1)}, "error example-unfit"),
        ({"from_stored": spec(even=1), "accepted": spec(even=1, other="a")}, "pass"),
        ({"from_stored": spec(even=1), "rejected": spec(even=3)}, "pass"),
        ({"from": ports(("a", 1)), "rejected": ports(("b", 1), ("a", 2))}, "pass"),
        ({"from": ports(("a", 1)), "accepted": ports(("b", 2), ("a", 1))}, "pass"),
        ({"preserved": status(size=1)}, "pass"),
        ({"preserved": status(unknown=1)}, "fail example-pruned"),
        ({"rejected": status(size=0), "at": "status.size"}, "pass"),
        ({"from": status(grows=2), "rejected": status(grows=1), "at": "status.grows"}, "pass"),
        ({"from": status(grows=2), "accepted": spec(other="a")}, "pass"),
    ],
)
def test_claims_about_an_update(claim, expected):
    assert verdict(claim, STRICT) == expected


@pytest.mark.parametrize("invalid", [{"size": 0}, {"even": 1}, {"map": {"k": 6}}])
@pytest.mark.parametrize(("part", "last_without"), [(spec, 29), (status, 32)])
def test_an_unchanged_value_may_stay_invalid_once_the_server_ratchets(invalid, part, last_without):
    claim = {"from_stored": part(**invalid), "accepted": part(**invalid, other="a")}
    assert verdict(claim, STRICT, f"1.{last_without}") == "fail example-rejected"
    assert verdict(claim, STRICT, f"1.{last_without + 1}") == "pass"


@pytest.mark.parametrize(
    ("example", "kubernetes", "said"),
    [
        (spec(short="ab"), "1.31", "spec.short: Too long: may not be longer than 1"),
        (spec(short="ab"), "1.32", "spec.short: Too long: may not be more than 1 bytes"),
        (spec(short="ab"), "1.34", "spec.short: Too long: may not be more than 1 byte)"),
        (spec(ports=[{"name": "a"}] * 2), "1.32", 'value: map[string]interface {}{"name":"a"}'),
        (spec(ports=[{"name": "a"}] * 2), "1.34", 'spec.ports[1]: Duplicate value: {"name":"a"}'),
        (spec(ratio=2000000.5), "1.34", "2.0000005e+06: spec.ratio in body should be less than"),
        (status(size=0), "1.25", "says: status.size: Invalid value: 0: status.size in body"),
        (status(size=0), "1.30", "says: size: Invalid value: 0: size in body"),
        (status(size=0), "1.31", "says: status.size: Invalid value: 0: size in body"),
    ],
)
def test_a_finding_quotes_the_server_of_its_version(example, kubernetes, said):
    assert said in judge({"accepted": example}, STRICT, kubernetes).errors[0].message


COLUMN = {"name": "Size", "type": "integer", "jsonPath": ".spec.replicas"}
DEFINED = v1(
    names={"plural": "widgets", "kind": "Widget", "shortNames": ["wd"]},
    versions=[
        version("v1", root(), storage=True)
        | {"subresources": {"status": {}}, "additionalPrinterColumns": [COLUMN]}
        | {"selectableFields": [{"jsonPath": ".spec.replicas"}]},
        version("v2", root(title="v2")),
        version("v3", root(), served=False),
    ],
)


@pytest.mark.parametrize(
    ("part", "true", "false"),
    [
        ("served_versions", {"includes": "v2", "excludes": "v3"}, {"includes": "v3"}),
        ("served_versions", {"is": ["v2", "v1"]}, {"is": "v1"}),
        ("storage_version", {"is": "v1"}, {"includes": "v2"}),
        ("short_names", {"includes": "wd"}, {"excludes": "wd"}),
        ("categories", {"is": []}, {"includes": "all"}),
        ("subresources", {"is": "status"}, {"includes": "scale"}),
        ("selectable_fields", {"includes": ".spec.replicas"}, {"excludes": "spec.replicas"}),
        ("printer_columns", {"is": "Size"}, {"is": []}),
        ("printer_columns", {"includes": COLUMN | {"priority": 0}}, {"includes": {"priority": 1}}),
    ],
)
def test_claims_about_the_definition(part, true, false):
    claim = {"definition": part, "version": "v1"}
    assert verdict(claim | true, DEFINED) == "pass"
    assert verdict(claim | false, DEFINED) == "fail definition-differs"


def test_the_definition_is_judged_in_each_served_version_as_the_server_holds_it():
    (finding,) = judge({"definition": "subresources", "includes": "status"}, DEFINED).findings
    assert finding.message.startswith("In version v2: ")
    assert finding.field == "spec.versions[1].subresources"
    selectable = {"definition": "selectable_fields", "includes": "spec.replicas", "version": "v1"}
    assert verdict(selectable, DEFINED, "1.29") == "fail definition-differs"
    old = v1beta1(additionalPrinterColumns=[{"name": "A", "type": "string", "JSONPath": ".a"}])
    column = {"definition": "printer_columns", "includes": {"jsonPath": ".a"}}
    assert verdict(
        {"all": [column, {"definition": "storage_version", "is": "v1"}]}, old, "1.18"
    ) == ("pass")


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ({"definition": "short_name", "includes": "a"}, "did you mean short_names"),
        ({"definition": "short_names"}, "nothing is claimed"),
        ({"definition": "subresources", "excludes": "stats"}, "status and scale"),
        ({"definition": "printer_columns", "excludes": {"path": ".a"}}, "a column has no"),
        ({"definition": "short_names", "excludes": {"name": "a"}}, "must be a name"),
        ({"accepted": {}, "message": "a"}, "goes with `rejected` only"),
        ({"accepted": {}, "from": {}, "from_stored": {}}, "not both"),
        ({"from": {"metadata": {"name": "a"}}, "rejected": {"metadata": {"name": "b"}}}, "`name`"),
    ],
)
def test_a_slip_is_refused(claim, cause):
    with pytest.raises(BadInput, match=cause):
        Expectation.from_document({"name": "it", "crd": NAME} | claim)
