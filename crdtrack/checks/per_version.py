"""Findings for checks that judge each version of a CRD in turn."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from crdtrack.checks.server_view import SHARED_SCHEMA_FIELD
from crdtrack.model.results import Finding
from crdtrack.schema.crd import Crd, Version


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
