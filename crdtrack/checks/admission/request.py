"""A CRD as the server's validation receives it, and the causes that it gives for a refusal."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from crdtrack.checks.server_view import SHARED_SCHEMA_FIELD, PlacedSchema
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Severity
from crdtrack.schema import eras
from crdtrack.schema.crd import LIST_KEYS, V1, VALIDATIONS, Crd, Schema
from crdtrack.schema.decoding import schema_keywords
from crdtrack.schema.documents import Steps

# How a message describes each form of name.
LABEL = "at most 63 lower-case letters, digits and hyphens, with a letter first and no hyphen last"
SUBDOMAIN = "lower-case letters, digits and inner hyphens, in parts joined by dots"
QUALIFIED_NAME = (
    "at most 63 letters, digits and inner `-`, `_` or `.`, after an optional domain and `/`"
)
NOT_JUDGED = "cel-not-judged"
"""The one rule that is no cause: the server may accept what it is about."""
_LONGEST_QUOTE = 80
_MAPS_OF_SCHEMAS = ("properties", "patternProperties", "definitions", "dependencies")
_KEPT_EMPTY = ("required", LIST_KEYS, VALIDATIONS)
_KEPT_EMPTY_IN_CLAUSES = (*_KEPT_EMPTY, "properties")
Struct = dict[str, Any]
SHAREABLE = ("schema", "subresources", "additionalPrinterColumns", "selectableFields")
"""What is stated either once for all versions, or in each."""


def cause(field: str, rule: str, message: str) -> Finding:
    """One outside the schemas. One inside starts as a `Violation`."""
    return Finding(rule, Severity.ERROR, message, field=field)


def quoted(text: str) -> str:
    return repr(text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}...")


def choice_problem(what: str, stated: str | None, choices: Collection[str]) -> Iterator[str]:
    """A message, unless `stated` is one of the choices."""
    if stated not in choices:
        *others, last = choices
        problem = "is missing" if stated is None else f"cannot be {quoted(stated)}"
        yield f"{what} {problem}; use {', '.join(others)} or {last}."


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


class Part(NamedTuple):
    """One place that can hold the shareable keys: `spec` itself, or one of its versions."""

    field: str
    stated: Struct
    schema: PlacedSchema | None
    empty: list[Dropped]
    """The keywords that the schema had with an empty value, until it was decoded."""

    def field_of(self, key: str) -> str:
        is_shared_schema = key == "schema" and self.field == "spec"
        return "spec.validation" if is_shared_schema else f"{self.field}.{key}"


class Demands(NamedTuple):
    """All that the judging of a schema may know of its request."""

    era: KubernetesVersion
    is_new: bool
    is_strict: bool
    allows_defaults: bool


@dataclass(frozen=True)
class Request:
    written: Crd
    crd: Crd
    """Decoded."""
    era: KubernetesVersion
    is_new: bool = True
    """If not, it is judged as an update that changes nothing, which spares it some rules."""

    @property
    def is_v1(self) -> bool:
        return self.crd.api_version == V1

    @property
    def is_strict(self) -> bool:
        """The rules that came with v1 hold for neither v1beta1 nor CRDs that predate them."""
        return self.is_v1 and self.is_new

    @property
    def allows_defaults(self) -> bool:
        return self.is_v1 or (not self.is_new and self.era >= eras.V1_SERVED)

    @property
    def demands(self) -> Demands:
        return Demands(self.era, self.is_new, self.is_strict, self.allows_defaults)

    @property
    def metadata(self) -> Struct:
        metadata: Struct = self.crd.document.get("metadata", {})
        return metadata

    @property
    def spec(self) -> Struct:
        spec: Struct = self.crd.document.get("spec", {})
        return spec

    @property
    def shared(self) -> Part:
        return self.parts[0]

    @property
    def versions(self) -> list[Part]:
        return self.parts[1:]

    @property
    def schemas(self) -> list[PlacedSchema]:
        return [part.schema for part in self.parts if part.schema]

    @cached_property
    def parts(self) -> list[Part]:
        shared, versions = self._v1_layout() if self.is_v1 else self._v1beta1_layout()
        return [self._shared_part(shared), *self._version_parts(versions)]

    def _v1_layout(self) -> tuple[Struct, list[Struct]]:
        """What all versions have in common is kept once, where v1beta1 has it."""
        versions = self.spec.get("versions", [])
        first = versions[0] if versions else {}
        shared = {
            key: first[key]
            for key in SHAREABLE
            if key in first and all(version.get(key) == first[key] for version in versions[1:])
        }
        return shared, [_without(version, *shared) for version in versions]

    def _v1beta1_layout(self) -> tuple[Struct, list[Struct]]:
        spec = self.spec
        shared = {key: spec[key] for key in SHAREABLE if key in spec}
        if "validation" in spec:
            shared["schema"] = spec["validation"]
        versions = spec.get("versions", [])
        if not versions and "version" in spec:
            versions = [{"name": spec["version"], "served": True, "storage": True}]
        if self.era < eras.STRUCTURAL_SCHEMAS:
            versions = [_without(version, *SHAREABLE) for version in versions]
        return shared, versions

    def _shared_part(self, stated: Struct) -> Part:
        schema = stated.get("schema", {}).get("openAPIV3Schema")
        if schema is None:
            return Part("spec", stated, None, [])
        written = self.written.versions[0].schema if self.is_v1 else self.written.shared_schema
        placed = PlacedSchema(SHARED_SCHEMA_FIELD, schema)
        return Part("spec", stated, placed, self._empty_keywords(written, schema))

    def _version_parts(self, versions: list[Struct]) -> Iterator[Part]:
        for index, stated in enumerate(versions):
            field, placed, empty = f"spec.versions[{index}]", None, []
            if (schema := stated.get("schema", {}).get("openAPIV3Schema")) is not None:
                name = stated.get("name", "") if len(versions) > 1 else ""
                placed = PlacedSchema(f"{field}.schema.openAPIV3Schema", schema, name)
                empty = self._empty_keywords(self.written.versions[index].schema, schema)
            yield Part(field, stated, placed, empty)

    def _empty_keywords(self, written: Schema | None, decoded: Schema) -> list[Dropped]:
        return [
            dropped
            for dropped in dropped_keys(written, decoded)
            if dropped.is_empty and dropped.key in schema_keywords(self.era)
        ]


def _without(struct: Struct, *keys: str) -> Struct:
    return {key: value for key, value in struct.items() if key not in keys}
