"""Asking an OpenID Connect provider who someone is: the code flow, with PKCE, state and nonce."""

import hmac
import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

from werkzeug.exceptions import ServiceUnavailable

from crdtrack.config.web import Claims, OidcConfig, is_in_any
from crdtrack.model.errors import BadInput, Forbidden, Refused, Unreachable
from crdtrack.model.people import RESERVED_NAMES, Actor
from crdtrack.model.text import one_line
from crdtrack.schema.documents import value_at
from crdtrack.sources.identity_provider import open_provider

log = logging.getLogger(__name__)

_SHOWN_GROUPS_BYTES = 1200
"""The sentence travels in the cookie, which browsers limit to 4 KiB."""

Attempt = dict[str, str]
"""What the browser keeps, in its cookie, while it is away at the provider."""


def begin(settings: OidcConfig, callback: str) -> tuple[str, Attempt]:
    """Where to send the browser."""
    with _provider(settings) as provider:
        attempt: Attempt = provider.create_authorization_url(callback)
    return attempt.pop("url"), attempt


def finish(
    settings: OidcConfig, callback: str, attempt: Attempt | None, reply: Mapping[str, str]
) -> tuple[Actor, str]:
    """Who came back with `reply`, and a sentence for them on the groups that arrived."""
    state = reply.get("state", "").encode()
    if not attempt or not hmac.compare_digest(attempt["state"].encode(), state):
        raise Forbidden("this sign-in did not start in this browser, or is over: start again")
    if "error" in reply or not reply.get("code"):
        cause = one_line(reply.get("error_description") or reply.get("error") or "it sent no code")
        raise Forbidden(f"the identity provider did not sign you in: {cause[:200]}")
    with _provider(settings) as provider:
        tokens = provider.fetch_access_token(
            callback, code=reply["code"], code_verifier=attempt["code_verifier"]
        )
        claims = _claims(settings, provider, tokens, attempt["nonce"])
    return _person(settings, claims)


def _claims(settings: OidcConfig, provider: Any, tokens: Any, nonce: str) -> dict[str, Any]:
    if "id_token" not in tokens:
        raise Refused("the identity provider sent no ID token")
    required = {
        "iss": {"essential": True, "values": [provider.server_metadata["issuer"]]},
        "aud": {"essential": True, "values": [settings.client_id]},
    }
    claims = dict(provider.parse_id_token(tokens, nonce, claims_options=required))
    lacking = settings.lacks_any_of_its_claims(claims)
    if not lacking or "userinfo_endpoint" not in provider.server_metadata:
        return claims
    more = dict(provider.userinfo(token=tokens))
    if more.get("sub") != claims["sub"]:
        raise Refused("the identity provider described another person than the one who signed in")
    if "email" in claims and more.get("email") != claims["email"]:
        more.pop("email_verified", None)  # It is about the other address.
    return more | claims


def _person(settings: OidcConfig, claims: Claims) -> tuple[Actor, str]:
    name = one_line(str(claims.get(settings.name_claim) or claims["sub"]))
    if not name or name in RESERVED_NAMES:
        raise Forbidden(f"nobody can sign in under the name {name!r}")
    groups, role = settings.groups_in(claims), settings.role_of(claims)
    arrived = _groups_that_arrived(settings, claims)
    if groups is None and (settings.roles or settings.sees_restricted):
        log.warning("for %s, %s", name, arrived)
    if role is None:
        nor = ", nor among those who get the default role" if settings.default_role else ""
        raise Forbidden(
            f"{name} is in no group that has a role here{nor}: ask an administrator; {arrived}"
        )
    return Actor(name, role, is_in_any(settings.sees_restricted, groups or ())), arrived


def _groups_that_arrived(settings: OidcConfig, claims: Claims) -> str:
    groups = settings.groups_in(claims)
    if groups is None:
        # Past 200 groups, Entra sends only where they could be fetched.
        too_many = value_at(claims, "_claim_names", settings.groups_claim)
        why = ", since there are too many groups for a token" if too_many else ""
        return f"the identity provider sent no {settings.groups_claim} claim{why}"
    if not groups:
        return "the identity provider sent an empty list of groups"
    named = settings.sees_restricted.union(*settings.roles.values())
    ordered = sorted(groups, key=lambda group: not is_in_any(named, [group]))
    sizes = accumulate(len(json.dumps(group)) for group in ordered)
    shown = ordered[: sum(size <= _SHOWN_GROUPS_BYTES for size in sizes)]
    rest = [f"and {len(groups) - len(shown)} more"] if len(shown) < len(groups) else []
    return one_line(f"the identity provider sent these groups: {', '.join(shown + rest)}")


@contextmanager
def _provider(settings: OidcConfig) -> Iterator[Any]:
    """Whoever is signing in is still a stranger, so the causes of faults go to the log."""
    try:
        with open_provider(settings) as provider:
            yield provider
    except (BadInput, Refused, Unreachable) as error:
        log.warning("signing in through %s failed: %s", settings.issuer, error)
        if isinstance(error, Refused):
            raise Refused(
                "the identity provider's answer cannot be accepted; the log says why"
            ) from error
        cause = "cannot be reached" if isinstance(error, Unreachable) else "is not set up correctly"
        raise ServiceUnavailable(f"the identity provider {cause}; the log says why") from error
