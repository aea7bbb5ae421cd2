"""What every check needs first: the CRD as the API server holds it, or why it cannot."""

import marshal
from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from crdtrack.checks.base import remember_last
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema import decoding, eras
from crdtrack.schema.crd import (
    EMBEDDED,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    PRESERVE,
    V1,
    V1BETA1,
    VALIDATIONS,
    Crd,
    Schema,
    Version,
)
from crdtrack.schema.decoding import Undecodable, decode
from crdtrack.schema.documents import value_at
from crdtrack.schema.walk import Node, walk

CHANGES = (*decoding.CHANGES, eras.V1_SERVED, eras.V1BETA1_REMOVED)
"""Every change that this module depends on."""
SHARED_SCHEMA_FIELD = "spec.validation.openAPIV3Schema"
SCHEMAS_REMEMBERED = 4
"""Few CRDs have more distinct schemas. Those that do are walked once for each check."""
TOO_DEEP = Finding(
    "undecodable", Severity.ERROR, "The CRD is nested too deeply to be judged; flatten it."
)
_MARSHAL_WITHOUT_REFERENCES = 2
_RECENT_VERSIONS: deque[tuple[object, object]] = deque(maxlen=SCHEMAS_REMEMBERED)
"""The `versions` of the latest CRDs, as written and as decoded."""
# Map types were never added to the server's list.
_NEED_STRUCTURE = frozenset({PRESERVE, EMBEDDED, INT_OR_STRING, LIST_TYPE, LIST_KEYS, VALIDATIONS})


class PlacedSchema(NamedTuple):
    field: str
    schema: Schema
    version: str = ""
    """Empty if the schema applies to every version."""

    def located(self, finding: Finding) -> Finding:
        """The finding, saying which version it is about where there is a choice."""
        if not self.version:
            return finding
        return replace(finding, message=f"In version {self.version}: {finding.message}")


def judge_decoded(crd: Crd, era: KubernetesVersion, judge: Callable[[Crd], Judgement]) -> Judgement:
    """Judge the decoded CRD, or answer `error` if the server could not decode it."""
    if unserved := unserved_api(crd, era):
        return _could_not_judge(unserved)
    try:
        return judge(as_decoded(crd, era))
    except Undecodable as error:
        message = f"The API server cannot decode the CRD: {error}."
        return _could_not_judge(
            Finding("undecodable", Severity.ERROR, message, error.path, error.field)
        )
    except RecursionError:
        return _could_not_judge(TOO_DEEP)


def as_decoded(crd: Crd, era: KubernetesVersion) -> Crd:
    """Raises Undecodable. The checks of one CRD share the answer."""
    return _decoded(crd, eras.era_of(era, decoding.CHANGES))


@remember_last(1)
def _decoded(crd: Crd, era: KubernetesVersion) -> Crd:
    """Variants with equal versions get one object for them, and so share the work on it."""
    parts = marshalled(crd)
    # Not by `==` of the values, to which 1, 1.0 and true are the same.
    written = parts and (era, crd.api_version, parts[0])
    for known, versions in tuple(_RECENT_VERSIONS):
        if known == written:
            rest = decode(Crd(_with_versions(crd.document, None)), era)
            return Crd(_with_versions(rest.document, versions))
    decoded = decode(crd, era)
    if written and (versions := value_at(decoded.document, "spec", "versions")):
        _RECENT_VERSIONS.append((written, versions))
    return decoded


def _with_versions(document: dict[str, Any], versions: object) -> dict[str, Any]:
    return document | {"spec": document["spec"] | {"versions": versions}}


def unserved_api(crd: Crd, era: KubernetesVersion) -> Finding | None:
    if eras.serves(era, crd.api_version):
        return None
    message = {
        V1: f"{V1} is not served before Kubernetes 1.16; use {V1BETA1}.",
        V1BETA1: f"{V1BETA1} is not served from Kubernetes 1.22; convert the CRD to {V1}.",
    }.get(crd.api_version, f"The apiVersion {crd.api_version[:80]!r} holds no CRDs; use {V1}.")
    return Finding("api-not-served", Severity.ERROR, message, field="apiVersion")


def placed_schemas(crd: Crd) -> list[PlacedSchema]:
    """Each schema where the server keeps it, which for v1 need not be where the file has it."""
    schemas = [version.schema for version in crd.versions]
    shared = crd.shared_schema
    first = schemas[0] if schemas else None
    if crd.api_version == V1 and first is not None and schemas.count(first) == len(schemas):
        return [PlacedSchema(SHARED_SCHEMA_FIELD, first)]
    own = [placed for placed in per_version_schemas(crd) if placed.schema is not shared]
    return own if shared is None else [PlacedSchema(SHARED_SCHEMA_FIELD, shared), *own]


def per_version_schemas(crd: Crd) -> list[PlacedSchema]:
    return [
        PlacedSchema(
            f"spec.versions[{index}].schema.openAPIV3Schema",
            version.schema,
            "" if version.schema is crd.shared_schema or len(crd.versions) == 1 else version.name,
        )
        for index, version in enumerate(crd.versions)
        if version.schema is not None
    ]


def must_be_structural(crd: Crd) -> bool:
    """Whether the server refuses this CRD for a violation, rather than setting a condition."""
    return crd.api_version == V1 or not crd.preserves_unknown_fields or uses_extensions(crd)


def uses_extensions(crd: Crd) -> bool:
    return any(
        not _NEED_STRUCTURE.isdisjoint(node.schema)
        for placed in placed_schemas(crd)
        for node in every_node(placed.schema)
    )


@remember_last(SCHEMAS_REMEMBERED)
def every_node(schema: Schema) -> tuple[Node, ...]:
    """The root and all below it, inside junctors too, in the file's order."""
    return tuple(walk(Node(schema), clauses=True))


def nodes_with(schema: Schema, keyword: str) -> list[Node]:
    return [node for node in every_node(schema) if keyword in node.schema]


@remember_last(1)
def marshalled(written: Crd) -> tuple[bytes, bytes] | None:
    """Its versions and the rest, unless it is too deep.

    They take about as many bytes as its JSON, and are many times quicker to write.
    """
    rest, versions = written.document, value_at(written.document, "spec", "versions")
    if versions:
        rest = _with_versions(rest, None)
    try:
        return _marshalled_versions(versions), marshal.dumps(rest, _MARSHAL_WITHOUT_REFERENCES)
    except ValueError:
        return None


@remember_last(SCHEMAS_REMEMBERED)
def _marshalled_versions(versions: Any) -> bytes:
    """Variants often share the very same ones."""
    return marshal.dumps(versions, _MARSHAL_WITHOUT_REFERENCES)


def _could_not_judge(finding: Finding) -> Judgement:
    return Judgement(Outcome.ERROR, (finding,), complete=False)


def schema_field(crd: Crd, version: Version) -> str:
    """Where the file has this version's schema."""
    if version.schema is not None and version.schema is crd.shared_schema:
        return SHARED_SCHEMA_FIELD
    index = next(index for index, each in enumerate(crd.versions) if each is version)
    return f"spec.versions[{index}].schema.openAPIV3Schema"


def merged(
    found: Iterable[tuple[Version | None, Finding]], *, among: Collection[Version]
) -> tuple[Finding, ...]:
    """Each finding once, naming its versions unless it is true of them all."""
    groups: dict[Finding, tuple[Finding, dict[str, None]]] = {}
    for version, finding in found:
        anywhere = replace(finding, field=finding.field.partition(".openAPIV3Schema")[2])
        _, names = groups.setdefault(anywhere, (finding, {}))
        if version:
            names[version.name] = None
    return tuple(
        _in_versions(finding, list(names)) if 0 < len(names) < len(among) else finding
        for finding, names in groups.values()
    )


def _in_versions(finding: Finding, names: list[str]) -> Finding:
    noun = "version" if len(names) == 1 else "versions"
    return replace(finding, message=f"In {noun} {', '.join(names)}: {finding.message}")
