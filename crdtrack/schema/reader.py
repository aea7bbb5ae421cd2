"""The CRDs in a file."""

import codecs
import re
from collections.abc import Iterator
from typing import Any

from crdtrack.model.errors import BadInput
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import Unparsable, parse_documents

READER_VERSION = 1
"""Raise it when the same bytes would give other CRDs, so that stored readings are redone."""

MAX_FILE_BYTES = 64 * 2**20
MAX_NAME_LENGTH = 253

_KIND = "CustomResourceDefinition"
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_KIND_ENDING_A_VALUE = re.compile(_KIND.encode() + rb"(?:List)?(?=[\"',}]|[ \t]*(?:[\r\n#,}]|\Z))")
_START_OF_A_VALUE = re.compile(rb"(?:^|:|[&!]\S*)[ \t]*[\"']?\Z")
_LOOK_BEHIND = 200
_TEMPLATE_ACTION = re.compile(r"\{\{-?\s*(?:[.$]|(?:if|include|range|template|with)\b)")
_SLIPS = (
    (re.compile(r"^ *\t\s*[\w-]", re.MULTILINE), "indent YAML with spaces, not tabs"),
    (re.compile("(?:^ *|:)\u00a0", re.MULTILINE), "replace the no-break space with a space"),
    (re.compile(r"^ *```", re.MULTILINE), "remove the Markdown fence"),
    (re.compile(r"^ *//", re.MULTILINE), "// does not start a comment"),
)


def may_hold_crd(data: bytes) -> bool:
    """Whether the kind appears as a whole value, rather than in a comment or in prose."""
    if data.startswith(_UTF16_MARKS):
        data = data.decode("utf-16", errors="replace").encode()
    for match in _KIND_ENDING_A_VALUE.finditer(data):
        before = data[max(0, match.start() - _LOOK_BEHIND) : match.start()]
        line = before.replace(b"\r", b"\n").rpartition(b"\n")[2]
        is_comment = len(line) < _LOOK_BEHIND and line.lstrip().startswith(b"#")
        if not is_comment and _START_OF_A_VALUE.search(line):
            return True
    return False


def read_crds(data: bytes, name: str) -> list[Crd]:
    """Every CRD in a YAML or JSON file, in order. `name` is for error messages."""
    if len(data) > MAX_FILE_BYTES:
        raise BadInput(f"{name}: the file is larger than {MAX_FILE_BYTES >> 20} MiB")
    text = ""
    try:
        text = _decode(data)
        return [
            _named(Crd(document), line)
            for line, value in parse_documents(text)
            for document in _crd_documents(value)
        ]
    except Unparsable as error:
        raise BadInput(f"{name}, {error}{_hint(text, error.line)}") from error


def _hint(text: str, line: int) -> str:
    if _TEMPLATE_ACTION.search(text):
        return "; it looks like a template: render it first"
    # A parser often stumbles a line or two after the slip.
    nearby = "\n".join(text.split("\n", line)[max(0, line - 3) : line])
    return next((f"; {advice}" for slip, advice in _SLIPS if slip.search(nearby)), "")


def _decode(data: bytes) -> str:
    encoding, label = ("utf-16", "UTF-16") if data.startswith(_UTF16_MARKS) else ("utf-8", "UTF-8")
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Unparsable(line, f"the text is not {label}; save the file as UTF-8") from error


def _crd_documents(value: Any) -> Iterator[dict[str, Any]]:
    if not isinstance(value, dict):
        return
    kind, items = value.get("kind"), value.get("items")
    if kind == _KIND:
        yield value
    elif isinstance(kind, str) and kind.endswith("List") and isinstance(items, list):
        # The API server leaves the kind and version out of the items of a typed list.
        implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
        for item in items:
            if isinstance(item, dict):
                yield from _crd_documents(item if "kind" in item else implied | item)


def _named(crd: Crd, line: int) -> Crd:
    if not crd.name:
        raise Unparsable(line, "a CustomResourceDefinition has no metadata.name")
    if len(crd.name) > MAX_NAME_LENGTH or " " in crd.name or not crd.name.isprintable():
        raise Unparsable(line, f"metadata.name {crd.name[:60]!r} cannot be the name of a CRD")
    return crd
