"""Where libyaml and kubectl 1.34 scan the same text differently, kubectl is right."""

import pytest

from crdtrack.model.errors import BadInput
from crdtrack.schema.lines import line_at
from crdtrack.schema.reader import read_documents


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[0.0.0.0, fd00::]", ["0.0.0.0", "fd00::"]),
        ("[a:, 'b:]', c:d]", ["a:", "b:]", "c:d"]),
        ("{a:, b: c:}", {"a:": None, "b": "c:"}),
        ('{"a":, "b":[1]}', {"a": None, "b": [1]}),
        ("^[[:alpha:]]?\\/$", "^[[:alpha:]]?\\/$"),
        ("['a?', 'b\\']", ["a?", "b\\"]),
        (r'''"it\'s \\/ \\'"''', "it's \\/ \\'"),
        ("|\n  a:] \\' \\/", "a:] \\' \\/\n"),
    ],
)
def test_text_is_read_as_kubectl_reads_it(text, value):
    data = f"first: {text}\nlast: 1\n".encode()
    assert read_documents(data, "a.yaml")[0].value == {"first": value, "last": 1}
    assert line_at(data, (0, "last")) == data.count(b"\n")


@pytest.mark.parametrize("text", ["[::1]", "{pattern: ^a?$}", "[[http://a?b=c]]", r'"a\/b"'])
def test_text_that_kubectl_refuses_is_refused(text):
    with pytest.raises(BadInput, match=r"a\.yaml, line 2"):
        read_documents(f"first: 1\nlast: {text}\n".encode(), "a.yaml")
