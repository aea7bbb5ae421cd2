"""A CRD's versions: what each has beside its schema, and how one is converted into another."""

from collections import Counter
from collections.abc import Iterator

from crdtrack.checks.admission.names import parse_url
from crdtrack.checks.admission.request import (
    LABEL,
    SUBDOMAIN,
    Part,
    Request,
    Struct,
    cause,
    choice_problem,
    quoted,
)
from crdtrack.model.results import Finding
from crdtrack.schema import eras
from crdtrack.schema.names import is_label, is_subdomain
from crdtrack.schema.walk import field_names, schema_at

_COLUMN_TYPES = ("integer", "number", "string", "boolean", "date")
_COLUMN_FORMATS = ("int32", "int64", "float", "double", "byte", "date", "date-time", "password")
_SELECTABLE_TYPES = ("string", "boolean", "integer")
_MOST_SELECTABLE = 8
_LONGEST_WARNING = 256
_STRATEGY = "spec.conversion.strategy"
_CLIENT = "spec.conversion.webhookClientConfig"
_REVIEWS = "spec.conversion.conversionReviewVersions"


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


def conversion_causes(request: Request) -> Iterator[Finding]:
    conversion = request.spec["conversion"]
    strategy = conversion.get("strategy")
    webhook = conversion.get("webhook", {}) if request.is_v1 else conversion
    client = webhook.get("clientConfig" if request.is_v1 else "webhookClientConfig")
    reviews = webhook.get("conversionReviewVersions", [])
    has_webhooks = request.era >= eras.STRUCTURAL_SCHEMAS
    has_reviews = request.era >= eras.REVIEW_VERSIONS

    for message in choice_problem("The conversion strategy", strategy, ("None", "Webhook")):
        yield cause(_STRATEGY, "conversion-invalid", message)
    if has_webhooks and strategy != "None" and request.crd.preserves_unknown_fields:
        message = "Conversion needs pruning; set `spec.preserveUnknownFields: false`."
        yield cause(_STRATEGY, "conversion-invalid", message)
    if strategy != "Webhook":
        message = "This is only for a webhook; remove it, or set `strategy: Webhook`."
        if has_webhooks and client is not None:
            yield cause(_CLIENT, "conversion-invalid", message)
        if has_reviews and reviews:
            yield cause(_REVIEWS, "conversion-invalid", message)
        return
    if has_webhooks:
        yield from _client(client or {})
    else:
        message = "Conversion webhooks are off before Kubernetes 1.15; set `strategy: None`."
        yield cause(_CLIENT, "conversion-invalid", message)
    if has_reviews and (reviews or request.is_v1):
        yield from _reviews(reviews, request)


def _client(client: Struct) -> Iterator[Finding]:
    if ("url" in client) == ("service" in client):
        message = "The webhook's client config needs a `url` or a `service`; give exactly one."
        yield cause(_CLIENT, "webhook-invalid", message)
    elif "service" in client:
        yield from _service(client["service"])
    else:
        address, _, fragment = client["url"].partition("#")
        url = parse_url(address)
        if not url or url.scheme != "https" or url.has_user or url.query or fragment:
            message = "Write the webhook's URL as https://host/path: no user, query or fragment."
            yield cause(f"{_CLIENT}.url", "webhook-invalid", message)


def _service(service: Struct) -> Iterator[Finding]:
    field = f"{_CLIENT}.service"
    # The server mixes these two up, and blames each for the other's absence.
    for key, blamed in (("name", "namespace"), ("namespace", "name")):
        if key not in service:
            message = f"The webhook's service has no `{key}`; add it."
            yield cause(f"{field}.{blamed}", "webhook-invalid", message)
    if not 0 < service.get("port", 443) < 2**16:
        message = "The webhook's port is out of range; use 1 to 65535."
        yield cause(f"{field}.port", "webhook-invalid", message)
    path = service.get("path", "/")
    segments = path[1:].removesuffix("/").split("/")
    if path != "/" and not (path.startswith("/") and all(map(is_subdomain, segments))):
        message = f"The webhook's path cannot be {quoted(path)}; after each `/` use {SUBDOMAIN}."
        yield cause(f"{field}.path", "webhook-invalid", message)


def _reviews(reviews: list[str], request: Request) -> Iterator[Finding]:
    rule = "review-versions-invalid"
    seen = set()
    for index, name in enumerate(reviews):
        if name in seen:
            yield cause(
                f"{_REVIEWS}[{index}]", rule, f"{quoted(name)} is listed twice; remove one."
            )
        elif not is_label(name):
            message = f"{quoted(name)} cannot be a review version; use {LABEL}."
            yield cause(f"{_REVIEWS}[{index}]", rule, message)
        seen.add(name)
    known = ("v1", "v1beta1") if request.era >= eras.MAP_TYPES else ("v1beta1",)
    if not reviews or (request.is_new and seen.isdisjoint(known)):
        message = (
            f"The webhook's `conversionReviewVersions` must list {' or '.join(known)}; add it."
        )
        yield cause(_REVIEWS, rule, message)
