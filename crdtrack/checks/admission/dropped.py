"""What decoding left out, found by comparing a value as written with the value as decoded."""

from collections.abc import Iterator
from typing import Any

from crdtrack.schema.crd import Schema
from crdtrack.schema.walk import JUNCTORS

Steps = tuple[str | int, ...]

# Go tells an empty list from an absent one, and a few of the server's rules do not look closer.
_COUNT_ANYWHERE = {"$ref": "", "dependencies": {}, "required": []}
_COUNT_AT_THE_ROOT = {
    **{keyword: [] for keyword in (*JUNCTORS - {"not"}, "enum", "x-kubernetes-list-map-keys")},
    **{keyword: {} for keyword in ("definitions", "patternProperties")},
}


def dropped_keys(written: Any, decoded: Any, steps: Steps = ()) -> Iterator[tuple[Steps, Any]]:
    """The steps to each key that is gone, with the value that it had."""
    if written == decoded:
        return
    if isinstance(written, dict) and isinstance(decoded, dict):
        for key, value in written.items():
            if key in decoded:
                yield from dropped_keys(value, decoded[key], (*steps, key))
            elif key.lower() not in {kept.lower() for kept in decoded if kept not in written}:
                yield (*steps, key), value
    elif isinstance(written, list) and isinstance(decoded, list):
        for index, pair in enumerate(zip(written, decoded, strict=True)):
            yield from dropped_keys(*pair, (*steps, index))


def with_empty_keywords(written: Schema | None, decoded: Schema) -> Schema:
    """The decoded schema, with those empty keywords put back that can get a CRD refused."""
    for steps, value in dropped_keys(written, decoded):
        counting: dict[Any, Any] = _COUNT_ANYWHERE | (_COUNT_AT_THE_ROOT if len(steps) == 1 else {})
        if steps[-1] in counting and value == counting[steps[-1]]:
            decoded = _with(decoded, steps, value)
    return decoded


def _with(container: Any, steps: Steps, value: Any) -> Any:
    step, rest = steps[0], steps[1:]
    copy = container.copy()
    copy[step] = _with(container[step], rest, value) if rest else value
    return copy
