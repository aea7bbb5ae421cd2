"""Reading repeated blocks once must never change what a file means."""

from copy import deepcopy

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from crdtrack.schema import repeats
from crdtrack.schema.crd import PRESERVE
from crdtrack.schema.documents import parse_documents
from crdtrack.schema.objects.pruning import prune
from crdtrack.schema.reader import find_crds
from crdtrack.schema.repeats import RepeatReader
from tests.support.crds import as_yaml, field, root, v1

FIELDS = {f"f{number}": field() for number in range(40)}
NESTED = """\
a:
  properties:
    b:
      properties:
        c: |+
          text

      d: 1
    e: [f]
  g: "h"
i:
- j:
    properties:
      k: l
spec:
  m:
    properties:
      n: o
"""
PIECES = [
    *(
        "properties:",
        "spec:",
        "- properties:",
        "m: n",
        "- o",
        "p",
        "# q",
        "",
        "\t",
        "---",
        "...",
        "? r",
    ),
    *("s: |", "s: >2", 't: "', '"', "u: [", "]", "v: {", "}", "w: &x 1", "y: *x", "<<: {z: 1}"),
    *("z: !block |", "z: !!int '1'", "a: b\r...", "a: b\x85c: d"),
]


def read_in_turn(*texts):
    """By one reader that remembers even the smallest block."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(repeats, "_SMALLEST_BLOCK", 1)
        reader = RepeatReader()
        return [reader.values(text.encode(), text) for text in texts]


def whole(text):
    return [document.value for document in parse_documents(text)]


@st.composite
def edited_texts(draw):
    lines = NESTED.split("\n")
    for _ in range(draw(st.integers(1, 3))):
        line = " " * draw(st.integers(0, 10)) + draw(st.sampled_from(PIECES))
        lines.insert(draw(st.integers(0, len(lines))), line)
    return "\n".join(lines)


def test_files_share_a_block_that_both_have():
    shared = RepeatReader()
    documents = [v1(root(FIELDS, description=text)) for text in ("Old.", "New.")]

    crds = [find_crds(as_yaml(document), shared)[0].crd for document in documents]

    assert [crd.document for crd in crds] == documents
    old, new = (crd.versions[0].schema["properties"] for crd in crds)
    assert old is new


def test_variants_that_differ_only_in_their_metadata_share_their_spec():
    shared = RepeatReader()
    documents = [v1(root(FIELDS)) | {"metadata": {"name": name}} for name in ("a.b.c", "d.e.f")]

    one, other = (find_crds(as_yaml(each), shared)[0].crd.document for each in documents)

    assert [one, other] == documents
    assert one["spec"] is other["spec"]


def test_a_block_that_goes_on_past_a_known_one_is_read_to_its_end():
    shared = RepeatReader()
    documents = [v1(root(fields)) for fields in (FIELDS, FIELDS | {"z": field()}, FIELDS)]

    found = [find_crds(as_yaml(document), shared)[0].crd.document for document in documents]

    assert found == documents


def test_blocks_that_differ_in_any_one_letter_are_told_apart():
    shared = RepeatReader()
    for at in range(100):
        document = v1(root({"a": field(description=("x" * at + "y").ljust(1000, "x"))}))

        assert find_crds(as_yaml(document), shared)[0].crd.document == document


def test_pruning_one_use_of_a_block_leaves_the_other_whole():
    block = {"properties": {"long": "x" * 1000}}
    data = as_yaml({"a": block, "b": deepcopy(block)})
    (value,) = RepeatReader().values(data, data.decode())
    assert value["a"]["properties"] is value["b"]["properties"]
    schema = {"properties": {"a": {"properties": {"properties": {}}}, "b": {PRESERVE: True}}}

    pruned, _ = prune(value, schema, is_resource=False)

    assert pruned == {"a": {"properties": {}}, "b": block}


@given(text=edited_texts())
@example(text="a: |\n  properties:\n    b: c\n")
@example(text='a: "\n  properties:\n    b: c\n  "\n')
@example(text="a: {\n  properties:\n    b: c\n    d: e\n  }\n")
@example(text="a: &x 1\nb:\n  properties:\n    c: &x 2\nd: *x\n")
@example(text="a:\n  properties:\n    b: c\r...\r\nd: e\n")
@example(text="a:\n  properties:\n    |2\n      b\n")
@example(text="%TAG !! tag:own:\n---\na:\n  properties:\n    b: !!int '1'\n")
@example(text='{"a": NaN}\n---\nb:\n  properties:\n    c: d\n')
@example(text="a:\n  properties:\n    b: c\n# d\n    e: f\n---\na:\n  properties:\n    b: c\n")
@example(text='a:\n  properties:\n    b: "c\n  d"\n---\na:\n  properties:\n    b: "c\n')
@example(text="a:\n  properties:\n    - b: c\n  - d\n---\na:\n  properties:\n    - b: c\n")
def test_text_is_read_as_it_is_whole_or_not_at_all(text):
    for texts in ([NESTED, text], [text, NESTED], [text, text]):
        for each, values in zip(texts, read_in_turn(*texts), strict=True):
            assert values is None or repr(values) == repr(whole(each))


def test_blocks_inside_blocks_are_put_back():
    edited = NESTED.replace("e: [f]", "e: [z]")

    first, second = read_in_turn(NESTED, edited)

    assert [first, second] == [whole(NESTED), whole(edited)]
    old, new = (value["a"]["properties"]["b"]["properties"] for (value,) in (first, second))
    assert old is new


def test_a_file_that_does_not_come_apart_spoils_no_later_one():
    assert read_in_turn(f"a: [\n{NESTED}", NESTED) == [None, whole(NESTED)]


def test_a_block_that_comes_again_too_deep_is_refused():
    block = "\n" + " " * 50 + "properties:\n" + " " * 51 + "a: " + "[" * 180 + "]" * 180 + "\n"
    nested = "".join(f"{' ' * indent}k:\n" for indent in range(49))

    assert read_in_turn(f"k:{block}", nested + block) == [whole(f"k:{block}"), None]


@pytest.mark.parametrize("slip", ["[", "[" * 195 + "]" * 195])
def test_mistake_in_a_block_is_reported_at_its_line_of_the_file(slip):
    data = as_yaml(v1(root(FIELDS | {"last": "SLIP"}))).replace(b"SLIP", slip.encode())

    (unread,) = find_crds(data, RepeatReader())

    assert unread.line > len(FIELDS)
    assert [unread] == find_crds(data)
