"""A CRD's versions, and what each has beside its schema."""

from collections import Counter
from collections.abc import Iterator

from crdtrack.checks.admission.request import (
    LABEL,
    Part,
    Request,
    Struct,
    cause,
    choice_problem,
    quoted,
)
from crdtrack.model.results import Finding
from crdtrack.schema import eras
from crdtrack.schema.names import is_label
from crdtrack.schema.walk import field_names, schema_at

_COLUMN_TYPES = ("integer", "number", "string", "boolean", "date")
_COLUMN_FORMATS = ("int32", "int64", "float", "double", "byte", "date", "date-time", "password")
_SELECTABLE_TYPES = ("string", "boolean", "integer")
_MOST_SELECTABLE = 8
_LONGEST_WARNING = 256


def version_causes(request: Request) -> Iterator[Finding]:
    yield from _names(request)
    yield from _storage([version.stated for version in request.versions])
    yield from _placement(request)
    for part in request.parts:
        yield from _deprecation(part)
        yield from _scale(part, selector_in_spec=request.era >= eras.STRUCTURAL_SCHEMAS)
        for index, column in enumerate(part.stated.get("additionalPrinterColumns", ())):
            field = f"{part.field}.additionalPrinterColumns[{index}]"
            yield from _column(field, column, "jsonPath" if request.is_v1 else "JSONPath")
        if "selectableFields" in part.stated:
            yield from _selectable_fields(part)


def _names(request: Request) -> Iterator[Finding]:
    names = [version.stated.get("name", "") for version in request.versions]
    named = {f"spec.versions[{index}].name": name for index, name in enumerate(names)}
    # Even in v1 the server keeps a `spec.version`, and judges the first name a second time there.
    if first := request.spec.get("version", names[0] if names else ""):
        named["spec.version"] = first
        if first != names[0]:
            message = "`version` is not the first of `versions`; remove it, or reorder them."
            yield cause("spec.version", "version-mismatch", message)
    for field, name in named.items():
        if not is_label(name):
            message = f"A version cannot be named {quoted(name)}; use {LABEL}."
            yield cause(field, "version-name-invalid", message)
    for name, times in Counter(names).items():
        if times > 1:
            message = f"{times} versions are named {quoted(name)}; rename or remove all but one."
            yield cause("spec.versions", "version-duplicated", message)


def _storage(versions: list[Struct]) -> Iterator[Finding]:
    stored = [version.get("name", "") for version in versions if "storage" in version]
    if not versions:
        message = "The CRD has no version; add one to `versions`, with `storage: true`."
        yield cause("spec.versions", "storage-version", message)
    elif len(stored) != 1:
        message = f"{len(stored)} versions have `storage: true`; set it on exactly one."
        yield cause("spec.versions", "storage-version", message)
    # The server looks the stored name up, and takes the first version that has it.
    if len(stored) != 1 or "storage" not in next(
        v for v in versions if v.get("name", "") in stored
    ):
        message = "The server cannot record which version it stores; mend `spec.versions`."
        yield cause("status.storedVersions", "storage-version", message)


def _placement(request: Request) -> Iterator[Finding]:
    """Only v1beta1 leaves it to the author where these go."""
    for key in ("schema", "subresources", "additionalPrinterColumns"):
        own = [version.stated.get(key) for version in request.versions]
        shared = request.shared.field_of(key)
        if key in request.shared.stated and own.count(None) < len(own):
            message = f"Both `{shared}` and a version's `{key}` are set; keep one or the other."
            yield cause(shared, "shared-and-per-version", message)
        if own and own[0] is not None and own.count(own[0]) == len(own):
            message = f"Every version has the same `{key}`; state it once, as `{shared}`."
            yield cause("spec.versions", "per-version-identical", message)


def _deprecation(version: Part) -> Iterator[Finding]:
    warning = version.stated.get("deprecationWarning")
    if warning is None:
        return
    if "deprecated" not in version.stated:
        message = "Only a deprecated version can have a warning; set `deprecated: true`."
    elif not warning.isprintable() or not 0 < len(warning.encode()) <= _LONGEST_WARNING:
        message = f"The warning must be one printable line of 1 to {_LONGEST_WARNING} bytes."
    else:
        return
    yield cause(f"{version.field}.deprecationWarning", "deprecation-warning-invalid", message)


def _scale(part: Part, *, selector_in_spec: bool) -> Iterator[Finding]:
    scale = part.stated.get("subresources", {}).get("scale")
    if scale is None:
        return
    prefixes: dict[str, tuple[str, ...]] = {
        "specReplicasPath": (".spec.",),
        "statusReplicasPath": (".status.",),
    }
    if "labelSelectorPath" in scale:
        prefixes["labelSelectorPath"] = (
            (".status.", ".spec.") if selector_in_spec else (".status.",)
        )
    for key, allowed in prefixes.items():
        if not scale.get(key, "").startswith(allowed):
            message = f"`{key}` needs a path that starts with `{'` or `'.join(allowed)}`; give one."
            yield cause(f"{part.field}.subresources.scale.{key}", "scale-path-invalid", message)


def _column(field: str, column: Struct, path_key: str) -> Iterator[Finding]:
    rule = "printer-column-invalid"
    if "name" not in column:
        yield cause(f"{field}.name", rule, "The printer column has no `name`; add one.")
    for message in choice_problem("The column's type", column.get("type"), _COLUMN_TYPES):
        yield cause(f"{field}.type", rule, message)
    if "format" in column:
        for message in choice_problem("The column's format", column["format"], _COLUMN_FORMATS):
            yield cause(f"{field}.format", rule, message)
    if path_key not in column:
        message = f"The printer column has no `{path_key}`; add it, spelled in just that way."
        yield cause(f"{field}.JSONPath", rule, message)
    elif not column[path_key].startswith("."):
        message = f"The column's `{path_key}` must start with a dot; write it as `.spec.size`."
        yield cause(f"{field}.JSONPath", rule, message)


def _selectable_fields(part: Part) -> Iterator[Finding]:
    field, rule = f"{part.field}.selectableFields", "selectable-field-invalid"
    if part.schema is None:
        message = (
            "The server wants selectable fields beside their schema: "
            "make both the same in all versions, or both differ."
        )
        yield cause(field, rule, message)
        return
    seen: set[tuple[str, ...]] = set()
    for index, selectable in enumerate(part.stated["selectableFields"]):
        path = selectable.get("jsonPath", "")
        names = field_names(path, brackets=False) or []
        schema = schema_at(part.schema.schema, names) if names else None
        if schema is None:
            problem = "is not a field of the schema; write it as `.spec.color`"
        else:
            problem = _selection_problem(names, schema, is_repeated=tuple(names) in seen)
            seen.add(tuple(names))
        if problem:
            message = f"The selectable field {quoted(path)} {problem}."
            yield cause(f"{field}[{index}].jsonPath", rule, message)
    if len(seen) > _MOST_SELECTABLE:
        yield cause(
            field, rule, f"Too many fields are selectable; keep {_MOST_SELECTABLE} at most."
        )


def _selection_problem(names: list[str], schema: Struct, *, is_repeated: bool) -> str:
    if names[0] == "metadata":
        return "is in `metadata`; remove it"
    if schema.get("type") not in _SELECTABLE_TYPES:
        return "is not a string, a boolean or an integer; select one that is"
    return "is listed twice; remove one" if is_repeated else ""
