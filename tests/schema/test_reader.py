import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdtrack.model.errors import BadInput
from crdtrack.schema.reader import MAX_FILE_BYTES, may_hold_crd, read_crds
from tests.support import crds

HEAD = "kind: CustomResourceDefinition\nmetadata: {name: a.example.com}\n"
SAMPLE = crds.v1(crds.root(description="Größe: 5 €"))


def value_of(text):
    (crd,) = read_crds(f"{HEAD}value: {text}\n".encode(), "a.yaml")
    return crd.document["value"]


def names_in(data):
    return [crd.name for crd in read_crds(data, "a.yaml")]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[y, N, yes, No, ON, off, True]", [True, False, True, False, True, False, True]),
        ("['y', \"no\", yEs]", ["y", "no", "yEs"]),
        ("[~, null, NULL, nULL]", [None, None, None, "nULL"]),
        ("", None),
        ("[=, 2019-11-02, 12:30:45, 1.2.3, <<]", ["=", "2019-11-02", "12:30:45", "1.2.3", "<<"]),
        ("[0755, 0o17, 0x1F, 0b11, 089, -0]", [493, 15, 31, 3, 89, 0]),
        ("[1e3, 1_000, 1.0, 1.5, .5, +7, 1e999]", [1000, 1000, 1, 1.5, 0.5, 7, "1e999"]),
        ("[!!str 1, !!int '1', !!float 1, !!binary aGk=, !own 1]", ["1", 1, 1, "hi", "1"]),
        ("{y: 1, 2: 2, 1.5: 3}", {"true": 1, "2": 2, "1.5": 3}),
        ("{a: 1, a: 2}", {"a": 2}),
        ("{a: 1, <<: {a: 2, b: 2}, b: 3}", {"a": 2, "b": 3}),
        ("{<<: [{a: 1}, {a: 2, b: 2}]}", {"a": 1, "b": 2}),
        ("{'<<': 1}", {"<<": 1}),
        ("[&x {a: [1]}, *x]", [{"a": [1]}, {"a": [1]}]),
        ("|\n  yes", "yes\n"),
    ],
)
def test_yaml_means_what_it_means_to_kubernetes(text, value):
    assert json.dumps(value_of(text), sort_keys=True) == json.dumps(value, sort_keys=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (".inf", "no JSON form"),
        ("{~: 1}", "a key is null"),
        ("{[a]: 1}", "a key is a list"),
        ("{<<: 1}", "must be given a mapping"),
        ("*nowhere", "no complete anchor"),
        ("&loop [*loop]", "no complete anchor"),
        ("!!int x", "not a !!int"),
        ("a: b", "not valid YAML"),
        ("\x01", "control characters"),
        ("{{ .Values.name }}", "render it first"),
        pytest.param("[" * 300, "nested more than 200", id="deep"),
        pytest.param("[" * 100_000, "nested more than 200", id="deeper"),
    ],
)
def test_refusal_names_the_file_the_line_and_the_cause(text, cause):
    with pytest.raises(BadInput, match=rf"^a\.yaml, line 3: .*{cause}"):
        value_of(text)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("a:\n\tb: 1\n", "not tabs"),
        ("a:\u00a01\nb: 2\n", "no-break space"),
        ("```yaml\na: 1\n```\n", "Markdown fence"),
        ("- rule: !has(self.a) || self.a > 0\n", "quote a rule that starts with"),
        ("a: 1\n<<<<<<< HEAD\nb: 2\n", "merge conflict"),
        ("a\0:\0 \0b\0", "save the file as UTF-8"),
        ('// why\n{\n"a": 1\n}\n', "does not start a comment"),
    ],
)
def test_common_slips_are_named(text, advice):
    with pytest.raises(BadInput, match=advice):
        read_crds(text.encode(), "a.yaml")


def test_aliases_cannot_multiply_without_limit():
    levels = [f"&l{n + 1} [{', '.join([f'*l{n}'] * 9)}]" for n in range(9)]
    with pytest.raises(BadInput, match="aliases expand"):
        value_of(f"[&l0 {'x' * 1000}, {', '.join(levels)}]")


def test_aliases_cannot_get_around_the_depth_limit():
    with pytest.raises(BadInput, match="nested more than"):
        value_of(f"[&a {'[' * 150}{']' * 150}, {'[' * 150}*a{']' * 150}]")


def test_oversized_file_is_refused():
    with pytest.raises(BadInput, match="larger than 64 MiB"):
        read_crds(bytes(MAX_FILE_BYTES + 1), "a.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [crds.as_yaml(SAMPLE).decode(), json.dumps(SAMPLE, indent="\t", ensure_ascii=False)],
    ids=["yaml", "json"],
)
def test_byte_order_marks_and_line_ends_change_nothing(text, newline, encoding):
    data = ("\ufeff" + text.replace("\n", newline)).encode(encoding)
    assert may_hold_crd(data)
    assert [crd.document for crd in read_crds(data, "a")] == [SAMPLE]


def test_another_encoding_is_named_as_the_cause():
    with pytest.raises(BadInput, match="line 3: the text is not UTF-8"):
        read_crds(f"{HEAD}value: Größe".encode("latin-1"), "a.yaml")


def test_other_kinds_and_empty_documents_are_passed_over():
    documents = [None, {"kind": "Role"}, crds.v1(name="a.x.io"), "text", crds.v1(name="b.x.io")]
    assert names_in(crds.as_yaml(*documents)) == ["a.x.io", "b.x.io"]


def test_lists_are_opened():
    inner = {"kind": "List", "items": [crds.v1(), {"kind": "Role"}, 3]}
    assert names_in(crds.as_yaml({"kind": "List", "items": [inner]})) == [crds.NAME]


def test_items_of_a_typed_list_inherit_its_kind_and_api():
    item = {"metadata": {"name": "a.x.io"}}
    reply = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinitionList"}
    data = json.dumps(reply | {"items": [item]}).encode()
    assert may_hold_crd(data)
    assert [crd.api_version for crd in read_crds(data, "a")] == ["apiextensions.k8s.io/v1"]


def test_json_documents_may_follow_one_another():
    data = json.dumps(crds.v1(name="a.x.io")) + "\n" + json.dumps(crds.v1(name="b.x.io"))
    assert names_in(data.encode()) == ["a.x.io", "b.x.io"]


def test_yaml_may_open_with_a_brace():
    assert names_in(b"{kind: CustomResourceDefinition, metadata: {name: a.x.io}}") == ["a.x.io"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{\n"a": [1,\n', "line 3: not valid JSON"),
        (b'{"a": NaN}', "not finite"),
        pytest.param(b'{"a":' * 300 + b"1" + b"}" * 300, "nested more than", id="deep"),
        pytest.param(b'{"a":' * 100_000, "nested more than", id="deeper"),
    ],
)
def test_broken_json_is_refused_with_its_cause(data, cause):
    with pytest.raises(BadInput, match=cause):
        read_crds(data, "a.json")


def test_half_a_surrogate_pair_becomes_text_that_can_be_stored():
    (crd,) = read_crds(json.dumps(crds.v1() | {"value": "\ud800"}).encode(), "a.json")
    assert crd.document["value"] == "\ufffd"


@pytest.mark.parametrize("metadata", [None, {}, {"name": 3}, {"name": "a\nb"}, {"name": "a" * 254}])
def test_crd_without_a_usable_name_is_refused(metadata):
    with pytest.raises(BadInput, match=r"a\.yaml, line \d+: .*metadata\.name"):
        names_in(crds.as_yaml(crds.v1() | {"metadata": metadata}))


@pytest.mark.parametrize(
    "data",
    [
        b"kind: CustomResourceDefinition",
        b"kind: 'CustomResourceDefinition' # why\n",
        b"kind:\n  CustomResourceDefinition\n",
        b"kind: &k !!str CustomResourceDefinition\r",
        b'{"a":"# b","kind":"CustomResourceDefinition"}',
    ],
)
def test_any_spelling_of_the_kind_may_be_a_crd(data):
    assert may_hold_crd(data)


@pytest.mark.parametrize(
    "data",
    [
        b"kind: Deployment\nimage: {{.ReleaseImage}}\n",
        b"  # kind: CustomResourceDefinition\n",
        b"note: needs its CustomResourceDefinition\n",
        b"note: CustomResourceDefinition comes first\n",
    ],
)
def test_comments_and_prose_are_not_taken_for_a_crd(data):
    assert not may_hold_crd(data)


@given(
    st.binary(max_size=40) | st.text("{}[]:,-?&*!|>'\"%#<\\ \n\ta1.", max_size=40).map(str.encode)
)
def test_any_bytes_are_read_or_refused_by_name(data):
    try:
        found = read_crds(data, "a.yaml")
    except BadInput as error:
        found = str(error)
    assert found == [] or found.startswith("a.yaml, line ")
