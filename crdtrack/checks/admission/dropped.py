"""What decoding left out, found by comparing a value as written with the value as decoded."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from crdtrack.schema.crd import Schema
from crdtrack.schema.documents import Steps
from crdtrack.schema.extensions import LIST_KEYS, VALIDATIONS

_MAPS_OF_SCHEMAS = ("properties", "patternProperties", "definitions", "dependencies")
_KEPT_EMPTY = ("required", LIST_KEYS, VALIDATIONS)
_KEPT_EMPTY_IN_CLAUSES = (*_KEPT_EMPTY, "properties")


class Dropped(NamedTuple):
    steps: Steps
    """To the mapping that had the key."""
    key: str
    value: Any

    @property
    def is_empty(self) -> bool:
        """Go tells an empty value from a null one, and a few of the server's rules do too."""
        return self.value in ([], {}) or (self.key, self.value) == ("$ref", "")

    def place(self, *, in_schema: bool) -> tuple[str, str]:
        """Its field and its path. `in_schema` says whether the steps start at a schema."""
        field, names, in_map = "", [], ""
        for step in self.steps:
            field += f"[{step}]" if in_map or isinstance(step, int) else f".{step}"
            if in_map == "properties":
                names.append(str(step))
            in_map = str(step) if in_schema and not in_map and step in _MAPS_OF_SCHEMAS else ""
            in_schema = in_schema or step == "openAPIV3Schema"
        return f"{field}.{self.key}", ".".join(names)


def dropped_keys(written: Any, decoded: Any, steps: Steps = ()) -> Iterator[Dropped]:
    if written == decoded:
        return
    if isinstance(written, dict) and isinstance(decoded, dict):
        respelled = {key.lower() for key in decoded.keys() - written.keys()}
        for key, value in written.items():
            if key in decoded:
                yield from dropped_keys(value, decoded[key], (*steps, key))
            elif key.lower() not in respelled:
                yield Dropped(steps, key, value)
    elif isinstance(written, list) and isinstance(decoded, list):
        # The lengths differ only where an old server took another spelling of the key.
        for index, (item, kept) in enumerate(zip(written, decoded, strict=False)):
            yield from dropped_keys(item, kept, (*steps, index))


def as_compared(schema: Schema, empty: list[Dropped]) -> Schema:
    """With its empty keywords back where the server compares it with a fixed schema.

    That is the root's `metadata`, and the two clauses of an int-or-string.
    """
    for steps, key, _ in empty:
        in_metadata = steps == ("properties", "metadata")
        in_clause = steps[-2:-1] == ("anyOf",) and isinstance(steps[-1], int)
        if (in_metadata and key in _KEPT_EMPTY) or (in_clause and key in _KEPT_EMPTY_IN_CLAUSES):
            # No other rule minds an empty `required`, so that stands in for the others.
            schema = _with(schema, (*steps, "required"), [])
    return schema


def _with(container: Any, steps: Steps, value: Any) -> Any:
    step, rest = steps[0], steps[1:]
    copy = container.copy()
    copy[step] = _with(container[step], rest, value) if rest else value
    return copy
