"""Errors in the API server's own words, which differ between Kubernetes versions."""

import json
from collections.abc import Iterable
from typing import Any

from crdtrack.cel.values import quoted, shortest
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras
from crdtrack.schema.objects.values import as_float, type_of

INVALID = "Invalid value"
OMITTED: Any = object()
"""In place of a value that the server leaves out."""

_KINDS_WITHOUT_VALUE = ("Required value", "Forbidden", "Too long")
_JSON_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


class Printed(str):
    """A value that is already in Go's spelling."""

    __slots__ = ()


def field_error(
    path: str, kind: str, value: Any, detail: str, kubernetes: KubernetesVersion
) -> str:
    """Such as `spec.size: Invalid value: 0: spec.size in body should be greater than 0`."""
    has_value = value is not OMITTED and kind not in _KINDS_WITHOUT_VALUE
    parts = (kind, _bad_value(value, kubernetes) if has_value else "", detail)
    root = "<nil>" if kubernetes >= eras.ERRORS_REWORDED else ""
    return ": ".join([path or root, *filter(None, parts)])


def refusal(kind: str, group: str, name: str, errors: Iterable[str]) -> str:
    """The whole message of a reply that refuses an object."""
    distinct = list(dict.fromkeys(errors))
    listed = distinct[0] if len(distinct) == 1 else f"[{', '.join(distinct)}]"
    return f"{kind}.{group} {quoted(name)} is invalid: {listed}"


def too_long(most: int, kubernetes: KubernetesVersion) -> str:
    if kubernetes < eras.LENGTHS_IN_BYTES:
        return f"may not be longer than {most}"
    return f"may not be more than {_counted(most, 'byte', kubernetes)}"


def too_many(most: int, kubernetes: KubernetesVersion) -> str:
    return f"must have at most {_counted(most, 'item', kubernetes)}"


def go_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    return text.translate(_JSON_ESCAPES)


def _counted(number: int, noun: str, kubernetes: KubernetesVersion) -> str:
    is_singular = number == 1 and kubernetes >= eras.VALUES_AS_JSON
    return f"{number} {noun}{'' if is_singular else 's'}"


def _bad_value(value: Any, kubernetes: KubernetesVersion) -> str:
    if isinstance(value, Printed):
        return value
    if kubernetes >= eras.VALUES_AS_JSON and isinstance(value, dict | list | None):
        return go_json(value)
    return '"null"' if value is None else _go_syntax(value)


def _go_syntax(value: Any) -> str:
    """As Go's `%#v`."""
    match type_of(value):
        case "object":
            fields = (f"{quoted(name)}:{_go_syntax(value[name])}" for name in sorted(value))
            return f"map[string]interface {{}}{{{', '.join(fields)}}}"
        case "array":
            return f"[]interface {{}}{{{', '.join(map(_go_syntax, value))}}}"
        case "string":
            return quoted(value)
        case "integer":
            return str(int(value))
        case "number":
            return shortest(as_float(value))
        case "boolean":
            return "true" if value else "false"
    return "interface {}(nil)"
