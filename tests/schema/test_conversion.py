from copy import deepcopy

from crdtrack.schema.crd import Crd, to_v1
from tests.support.crds import root, v1, v1beta1, version


def spec_in_v1(**spec):
    return to_v1(Crd(v1beta1(**spec))).document["spec"]


def test_a_single_version_gets_the_schema_and_the_old_defaults():
    document = v1beta1(scope=None)
    before = deepcopy(document)
    assert to_v1(Crd(document)).document == v1(preserveUnknownFields=True)
    assert document == before


def test_a_v1_crd_is_left_alone():
    assert to_v1(Crd(v1())).document == v1()


def test_shared_settings_move_into_every_version():
    spec = spec_in_v1(
        versions=[version("v1", storage=True), version("v2")],
        subresources={"status": {}},
        additionalPrinterColumns=[{"name": "Size", "JSONPath": ".spec.size"}],
    )
    shared = {
        "subresources": {"status": {}},
        "additionalPrinterColumns": [{"name": "Size", "jsonPath": ".spec.size"}],
    }
    assert spec["versions"] == [
        version("v1", root(), storage=True) | shared,
        version("v2", root()) | shared,
    ]


def test_a_conversion_webhook_is_regrouped():
    client = {"url": "https://example.com"}
    spec = spec_in_v1(conversion={"strategy": "Webhook", "webhookClientConfig": client})
    webhook = {"clientConfig": client, "conversionReviewVersions": ["v1beta1"]}
    assert spec["conversion"] == {"strategy": "Webhook", "webhook": webhook}
