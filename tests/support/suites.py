"""Sample suites in the format of openshift/api, and the gates that go with them."""

import json

import yaml

from tests.support.crds import NAME, field, root, v1, version
from tests.support.writes import ruled

SUITE = f"{NAME}.v1.sizes"
RULE_PATH = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size"
LOOSENED = [{"op": "remove", "path": f"{RULE_PATH}/x-kubernetes-validations"}]
EVEN = 'spec.size: Invalid value: "integer": must be even'


def crd(*, fixed=True, feature_set=None, subresource=True):
    """Once it is fixed, `spec.size` must be even."""
    even = {"rule": "self % 2 == 0", "message": "must be even"}
    fields = {"size": ruled("integer", even) if fixed else field("integer")}
    schema = root(fields | {"colour": field(default="red")})
    schema["properties"]["status"] = field("object", properties={"up": field("integer", minimum=0)})
    entry = version("v1", schema, storage=True)
    return v1(
        versions=[entry | ({"subresources": {"status": {}}} if subresource else {})],
        annotations={"release.openshift.io/feature-set": feature_set} if feature_set else None,
    )


def obj(status=None, **spec):
    stated = {"apiVersion": "example.com/v1", "kind": "Widget", "spec": spec}
    return json.dumps(stated | ({"status": status} if status else {}))


ODD = {"name": "Should refuse an odd size", "initial": obj(size=1), "expectedError": EVEN}
MINIMAL = {"name": "Should be minimal", "initial": obj(), "expected": obj(colour="red")}


def suite(*tests, **keys):
    listed = {
        "onCreate": [test for test in tests if "updated" not in test],
        "onUpdate": [test for test in tests if "updated" in test],
    }
    document = {"apiVersion": "any", "name": "Widget", "crdName": NAME, "version": "v1"}
    return yaml.safe_dump(document | keys | {"tests": listed})


def gates(feature_set, *enabled, known=("Even", "Other")):
    lists = {"enabled": enabled, "disabled": [name for name in known if name not in enabled]}
    state = {key: [{"name": name} for name in names] for key, names in lists.items()}
    return {
        "apiVersion": "config.openshift.io/v1",
        "kind": "FeatureGate",
        "metadata": {"annotations": {"release.openshift.io/feature-set": feature_set}},
        "status": {"featureGates": [state]},
    }
