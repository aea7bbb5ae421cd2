"""The expectations in a file."""

from collections.abc import Iterator
from typing import Any

from crdtrack.checks.expect.expectation import MAX_BYTES, Expectation
from crdtrack.model.errors import BadInput
from crdtrack.schema.lines import repeated_key
from crdtrack.schema.objects.values import shown
from crdtrack.schema.reader import describe, read_documents

_MAX_FILE_BYTES = 4 * MAX_BYTES


def read_expectations(data: bytes, name: str) -> list[Expectation]:
    """One for each YAML document, or item of a list. `name` is for error messages."""
    if len(data) > _MAX_FILE_BYTES:
        raise BadInput(f"{name}: the file is larger than {_MAX_FILE_BYTES >> 20} MiB")
    entries = list(_entries(data, name))
    # The last would win, and the claim under the first would silently go unchecked.
    if repeated := repeated_key(data):
        key, line = repeated
        advice = "list claims under `all`, and put `---` between expectations"
        raise BadInput(describe(name, line, f"{shown(key)} is given twice; {advice}"))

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


def _entries(data: bytes, name: str) -> Iterator[tuple[str, Any]]:
    for document in read_documents(data, name):
        value = document.value
        if isinstance(value, list):
            yield from ((f"item {number}", item) for number, item in enumerate(value, 1))
        elif isinstance(value, dict) and value.get("kind") == "CustomResourceDefinition":
            raise BadInput(describe(name, document.line, "this is a CRD, not an expectation"))
        elif value is not None:
            yield f"line {document.line}", value
