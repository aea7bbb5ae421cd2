"""Judging a claim about a CRD's definition: its versions, names, columns and subresources."""

from collections.abc import Iterator
from typing import Any

from crdtrack.checks.expect.claims import DefinitionClaim, Miss, Part
from crdtrack.schema.conversion import to_v1
from crdtrack.schema.crd import Crd
from crdtrack.schema.objects.values import same, shown

_OF_NAMES = {Part.SHORT_NAMES: "shortNames", Part.CATEGORIES: "categories"}
_OF_VERSIONS = {Part.SERVED_VERSIONS: "served", Part.STORAGE_VERSION: "storage"}
OF_ONE_VERSION = {
    Part.PRINTER_COLUMNS: "additionalPrinterColumns",
    Part.SUBRESOURCES: "subresources",
    Part.SELECTABLE_FIELDS: "selectableFields",
}
_COLUMN_DEFAULTS = {"priority": 0, "format": "", "description": ""}


def definition_misses(claim: DefinitionClaim, crd: Crd, version: str = "") -> Iterator[Miss]:
    """`version` is needed for the parts that each version has of its own."""
    members, field = _members(claim.part, to_v1(crd).document["spec"], version)
    wanted = claim.includes + (claim.exactly or ())
    problems = [
        *(f"lacks {shown(each, 200)}; add it" for each in wanted if not _among(each, members)),
        *(f"has {shown(each, 200)}; remove it" for each in claim.excludes if _among(each, members)),
    ]
    if claim.exactly is not None:
        others = (m for m in members if not any(_among(each, [m]) for each in claim.exactly))
        problems += [f"has {shown(_name(other))} too; remove it" for other in others]
    held = shown(list(map(_name, members)), 200)
    for problem in problems:
        yield Miss("definition-differs", f"`{claim.part}` is {held}, and so {problem}.", "", field)


def _members(part: Part, spec: dict[str, Any], version: str) -> tuple[list[Any], str]:
    """What the part holds, and its field."""
    entries = spec.get("versions") or ()
    if key := _OF_NAMES.get(part):
        return (spec.get("names") or {}).get(key) or [], f"spec.names.{key}"
    if key := _OF_VERSIONS.get(part):
        return [each.get("name") for each in entries if each.get(key)], "spec.versions"
    index = next(index for index, each in enumerate(entries) if each.get("name", "") == version)
    key = OF_ONE_VERSION[part]
    stated: Any = entries[index].get(key) or {}
    if part is Part.SUBRESOURCES:
        members = [name for name, value in stated.items() if value is not None]
    elif part is Part.SELECTABLE_FIELDS:
        members = [each.get("jsonPath", "").removeprefix(".") for each in stated]
    else:
        members = [_COLUMN_DEFAULTS | column for column in stated]
    return members, f"spec.versions[{index}].{key}"


def _among(wanted: Any, members: list[Any]) -> bool:
    """A column is known by its name, or by as many of its keys as the claim gives."""
    if isinstance(wanted, dict):
        return any(all(same(each.get(key), wanted[key]) for key in wanted) for each in members)
    return wanted in map(_name, members)


def _name(member: Any) -> Any:
    return member.get("name") if isinstance(member, dict) else member
