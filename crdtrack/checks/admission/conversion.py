"""How a CRD's versions are converted into one another."""

from collections.abc import Iterator

from crdtrack.checks.admission.names import parse_url
from crdtrack.checks.admission.request import (
    LABEL,
    SUBDOMAIN,
    Request,
    Struct,
    cause,
    choice_problem,
    quoted,
)
from crdtrack.model.results import Finding
from crdtrack.schema import eras
from crdtrack.schema.names import is_label, is_subdomain

_STRATEGY = "spec.conversion.strategy"
_CLIENT = "spec.conversion.webhookClientConfig"
_REVIEWS = "spec.conversion.conversionReviewVersions"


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
