"""The line that a finding's `field` leads to."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdtrack.offline.loading import Loader
from tests.support.crds import as_yaml, field, root, v1, v1beta1, version
from tests.support.targets import line_with, write

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

SHARED = "spec.validation.openAPIV3Schema"
FIELDS = {
    "a": field("object", title="plain", properties={"b": field(title="nested")}),
    "a].properties[b": field(format="odd"),
    "example.com/size": field("array", items=field(maxLength=7)),
}
V1 = v1(
    versions=[
        version("v1", root(FIELDS)) | {"additionalPrinterColumns": [{"jsonPath": ".x"}]},
        version("v2", root({"second": field()})),
    ],
    conversion={"webhook": {"clientConfig": {"url": "u"}, "conversionReviewVersions": ["v1"]}},
)


def line_of(field, data):
    return Loader().load(write("a.yaml", data)).crds[-1].line_of(field)


@pytest.mark.parametrize("dump", [as_yaml, lambda crd: json.dumps(crd, indent="\t")])
@pytest.mark.parametrize(
    ("crd", "field", "words"),
    [
        (V1, f"{SHARED}.properties[spec].properties[a].properties[b].title", "nested"),
        (V1, f"{SHARED}.properties[spec].properties[a].properties[b].format", "odd"),
        (V1, f"{SHARED}.properties[spec].properties[example.com/size].items.maxLength", "maxL"),
        (V1, f"{SHARED}.properties[spec].properties[example.com/size].absent", "example.com/size"),
        (V1, "spec.versions[1].schema.openAPIV3Schema.properties[spec].properties[second]", "sec"),
        (V1, "spec.additionalPrinterColumns[0].JSONPath", "jsonPath"),
        (V1, "spec.conversion.webhookClientConfig.url", "url"),
        (V1, "spec.conversion.conversionReviewVersions", "ReviewVersions"),
        (V1, "spec.versions[9].name", "versions"),
        (V1, "spec.names.kind", "Widget"),
        (v1beta1(), "spec.versions[0].schema.openAPIV3Schema.description", "A widget"),
        (v1beta1(version="V_1"), "spec.versions[0].name", "V_1"),
    ],
)
def test_servers_spelling_leads_to_the_files_line(dump, crd, field, words):
    assert line_of(field, dump(crd)) == line_with(words, dump(crd))


@pytest.mark.parametrize(
    "data",
    [
        b"---\n---\n# A comment\n" + as_yaml({"kind": "Role"}, v1(name="a.x.io"), v1(scope="Here")),
        as_yaml({"kind": "List", "items": [3, {"kind": "List", "items": [v1(scope="Here")]}]}),
        (json.dumps(v1(), indent=1) + json.dumps(v1(scope="Here"), indent=1)).encode(),
        as_yaml(v1()) + b"  scope: Here\n",
        b"x: &x\n  scope: Here\n" + as_yaml(v1(scope=None)) + b"  <<: [*x]\n",
        b"{kind: CustomResourceDefinition, metadata: {name: a.x.io},\n spec: {scope: Here}}",
    ],
    ids=["documents", "lists", "json-stream", "repeated-key", "merge", "flow"],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_lines_are_those_of_the_whole_file(data, encoding):
    saved = data.decode().replace("\n", "\r\n").encode(encoding)
    assert line_of("spec.scope", saved) == line_with("Here", data)


def test_key_that_yaml_reads_as_a_boolean_is_found():
    data = as_yaml(v1(root({"KEY": field()}))).replace(b"KEY", b"on")
    found = line_of(f"{SHARED}.properties[spec].properties[true]", data)
    assert found == line_with(" on:", data)


def test_finding_without_a_field_points_at_its_crd():
    assert line_of("", b"kind: Role\n---\n" + as_yaml(v1())) == 3


def test_finding_in_an_installplan_points_at_the_manifest():
    resource = {"kind": "CustomResourceDefinition", "manifest": json.dumps(v1())}
    data = as_yaml({"kind": "InstallPlan", "status": {"plan": [{"resource": resource}]}})
    assert line_of("spec.scope", data) == line_with("manifest:", data)


@given(st.lists(st.sampled_from([SHARED, "spec", "versions", *"[].0a\\\n"])).map("".join))
def test_any_field_has_a_line(field):
    assert 1 <= line_of(field, as_yaml(V1)) <= as_yaml(V1).count(b"\n")
