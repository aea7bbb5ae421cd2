"""The expectations in a file."""

from collections.abc import Iterator
from typing import Any

import yaml

from crdtrack.checks.expect.expectation import MAX_BYTES, Expectation
from crdtrack.model.errors import BadInput
from crdtrack.schema.documents import Unparsable, decode_text, parse_documents
from crdtrack.schema.objects.values import shown

_MAX_FILE_BYTES = 4 * MAX_BYTES


def read_expectations(data: bytes, name: str) -> list[Expectation]:
    """One for each YAML document, or item of a list. `name` is for error messages."""
    if len(data) > _MAX_FILE_BYTES:
        raise BadInput(f"{name}: the file is larger than {_MAX_FILE_BYTES >> 20} MiB")
    try:
        text = decode_text(data)
        entries = list(_entries(text))
        _refuse_repeated_keys(text)
    except Unparsable as error:
        raise BadInput(f"{name}, {error}") from error

    found: dict[str, Expectation] = {}
    for place, entry in entries:
        try:
            expectation = Expectation.from_document(entry)
        except BadInput as error:
            raise BadInput(f"{name}, {place}: {error}") from error
        if found.setdefault(expectation.name, expectation) is not expectation:
            raise BadInput(f"{name}, {place}: the name {expectation.name} is used twice")
    if not found:
        raise BadInput(f"{name}: the file holds no expectation")
    return list(found.values())


def _entries(text: str) -> Iterator[tuple[str, Any]]:
    for document in parse_documents(text):
        value = document.value
        if isinstance(value, list):
            yield from ((f"item {number}", item) for number, item in enumerate(value, 1))
        elif isinstance(value, dict) and value.get("kind") == "CustomResourceDefinition":
            raise Unparsable(document.line, "this is a CRD, not an expectation")
        elif value is not None:
            yield f"line {document.line}", value


def _refuse_repeated_keys(text: str) -> None:
    """The last would win, and the claim under the first would silently go unchecked."""
    try:
        pending = list(yaml.compose_all(text, yaml.CSafeLoader))
    except yaml.YAMLError:
        return  # JSON that is not YAML, which programs write.
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if key.value in seen:
                    advice = "list claims under `all`, and put `---` between expectations"
                    line = key.start_mark.line + 1
                    raise Unparsable(line, f"{shown(key.value)} is given twice; {advice}")
                seen.add(key.value)
                pending.append(value)
