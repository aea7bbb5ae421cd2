"""Claims and suites about a version that is not the storage version."""

import json

import pytest

from crdtrack.checks.base import CheckInput
from crdtrack.checks.expect import Suite
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Crd
from tests.checks.judging import rules
from tests.checks.test_expect import verdict
from tests.checks.test_expect_updates import spec, status
from tests.support.api_tests import LiveServer
from tests.support.apiserver import apiserver_of
from tests.support.crds import NAME, field, root, v1, version
from tests.support.writes import ruled

WEBHOOK = {
    "strategy": "Webhook",
    "webhook": {
        "clientConfig": {"service": {"namespace": "a", "name": "b"}},
        "conversionReviewVersions": ["v1"],
    },
}
_FIXED = ruled("string", {"rule": "self == oldSelf", "message": "is immutable"}, maxLength=9)
_IN_BOTH = {"kept": _FIXED, "size": field("integer", minimum=0)}
_IN_V1 = {"tier": field(default="gold"), "hidden": field(default="a")}
_IN_V1 |= {"note": field(), "mode": field(default="on")}
_IN_V2 = {"tier": field(), "zone": _FIXED, "shade": field(default="dark")}
_IN_V2 |= {"note": field(nullable=True), "mode": field(nullable=True)}


def _version(name, own, **flags):
    part = field("object", properties=_IN_BOTH | own)
    schema = root(properties={"spec": part, "status": part})
    return version(name, schema, **flags) | {"subresources": {"status": {}}}


def stored_as_v1(**spec):
    return v1(versions=[_version("v1", _IN_V1, storage=True), _version("v2", _IN_V2)], **spec)


PLAIN, HOOKED = stored_as_v1(), stored_as_v1(conversion=WEBHOOK)
UNKNOWN = "error conversion-unknown"
PRUNED, ACCEPTED = "fail example-pruned", "fail example-accepted"


@pytest.mark.parametrize(
    ("claim", "plain", "hooked"),
    [
        ({"accepted": spec(zone="a")}, "pass", "pass"),
        ({"rejected": spec(size=-1)}, "pass", "pass"),
        ({"rejected": spec(size=1)}, ACCEPTED, ACCEPTED),
        ({"rejected": spec(size=-1) | status(size=1)}, "pass", "pass"),
        ({"rejected": status(size=-1)}, "pass", UNKNOWN),
        ({"preserved": spec(kept="a")}, "pass", UNKNOWN),
        ({"preserved": spec(zone="a")}, PRUNED, UNKNOWN),
        ({"preserved": status(zone="a")}, PRUNED, UNKNOWN),
        ({"preserved": spec(note=None)}, PRUNED, UNKNOWN),
        ({"preserved": spec(mode=None)}, PRUNED, UNKNOWN),
        ({"preserved": spec(hidden="a")}, PRUNED, PRUNED),
        ({"from": spec(kept="a"), "rejected": spec(kept="b")}, "pass", UNKNOWN),
        ({"from": spec(zone="a"), "rejected": spec(zone="b")}, ACCEPTED, UNKNOWN),
        ({"from_stored": spec(zone="a"), "rejected": spec(zone="b")}, ACCEPTED, UNKNOWN),
        ({"from": status(zone="a"), "rejected": status(zone="b")}, ACCEPTED, UNKNOWN),
        ({"from": spec(zone="a"), "accepted": spec(zone="a")}, "error example-unfit", UNKNOWN),
    ],
)
def test_a_claim_goes_through_the_storage_version(claim, plain, hooked):
    claim = claim | {"version": "v2"}
    assert (verdict(claim, PLAIN), verdict(claim, HOOKED)) == (plain, hooked)


def test_a_webhook_has_no_say_in_the_storage_version():
    claim = {"version": "v1", "from": spec(kept="a"), "preserved": spec(kept="a", size=1)}
    assert verdict(claim, HOOKED) == "pass"


def obj(**fields):
    return json.dumps({"apiVersion": "example.com/v2", "kind": "Widget", "spec": fields})


READ_BACK = obj(tier="gold", mode="on")
DIFFERS, IMMUTABLE = "fail stored-differs", {"expectedError": "is immutable"}
TESTS = [
    ({"initial": obj(size=-1), "expectedError": "spec.size"}, "pass", "pass"),
    ({"initial": obj(zone="a", note=None, mode=None), "expected": READ_BACK}, "pass", UNKNOWN),
    ({"initial": obj(zone="a"), "expected": obj(zone="a", shade="dark")}, DIFFERS, UNKNOWN),
    ({"initial": obj(kept="a"), "updated": obj(kept="b")} | IMMUTABLE, "pass", UNKNOWN),
    ({"initial": obj(zone="a"), "updated": obj(zone="b")} | IMMUTABLE, ACCEPTED, UNKNOWN),
    ({"initial": obj(zone="a"), "updated": obj(zone="b"), "expected": READ_BACK}, "pass", UNKNOWN),
]


def verdict_of_test(entry, document):
    tests = {"onUpdate" if "updated" in entry else "onCreate": [entry]}
    check = Suite.from_document({"crdName": NAME, "tests": tests}).check
    judgement = check.judge(CheckInput(Crd(document), KubernetesVersion.parse("1.34")))
    return " ".join([judgement.outcome, *rules(judgement.errors)])


@pytest.mark.parametrize(("entry", "plain", "hooked"), TESTS)
def test_a_suite_goes_through_the_storage_version(entry, plain, hooked):
    assert (verdict_of_test(entry, PLAIN), verdict_of_test(entry, HOOKED)) == (plain, hooked)


@pytest.mark.server
def test_a_live_server_stores_the_same(tmp_path):
    with apiserver_of("1.34", tmp_path) as server, LiveServer(server) as live:
        assert live.install(PLAIN) is None
        passes = [live.run(PLAIN, entry)[0] for entry, _, _ in TESTS]
    assert passes == [plain == "pass" for _, plain, _ in TESTS]
