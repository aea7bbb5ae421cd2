"""Asking an OpenID Connect provider who someone is: the code flow, with PKCE, state and nonce."""

import hmac
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App
from joserfc.errors import JoseError
from werkzeug.exceptions import ServiceUnavailable

from crdtrack.config.web import OidcConfig
from crdtrack.model.errors import BadInput, Forbidden, Refused
from crdtrack.model.people import RESERVED_NAMES, Actor
from crdtrack.model.text import one_line

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10

Attempt = dict[str, str]
"""What the browser keeps, in its cookie, while it is away at the provider."""


def begin(settings: OidcConfig, callback: str) -> tuple[str, Attempt]:
    """Where to send the browser."""
    with _provider(settings) as provider:
        attempt: Attempt = provider.create_authorization_url(callback)
    return attempt.pop("url"), attempt


def finish(
    settings: OidcConfig, callback: str, attempt: Attempt | None, reply: Mapping[str, str]
) -> Actor:
    """Who came back with `reply`."""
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
    complete = settings.name_claim in claims and _groups(settings, claims) is not None
    if complete or "userinfo_endpoint" not in provider.server_metadata:
        return claims
    more = dict(provider.userinfo(token=tokens))
    if more.get("sub") != claims["sub"]:
        raise Refused("the identity provider described another person than the one who signed in")
    return more | claims


def _groups(settings: OidcConfig, claims: Mapping[str, Any]) -> list[str] | None:
    """The claim's name may hold dots itself, or be a path such as `realm_access.roles`."""
    path = settings.groups_claim
    found: Any = claims
    for step in [path] if path in claims else path.split("."):
        found = found.get(step) if isinstance(found, Mapping) else None
    if isinstance(found, list):
        return [group for group in found if isinstance(group, str)]
    return [found] if isinstance(found, str) else None


def _person(settings: OidcConfig, claims: Mapping[str, Any]) -> Actor:
    name = one_line(str(claims.get(settings.name_claim) or claims["sub"]))
    if not name or name in RESERVED_NAMES:
        raise Forbidden(f"nobody can sign in under the name {name!r}")
    groups = _groups(settings, claims)
    role = settings.role_of(groups or ())
    if role is None and groups is None:
        raise Forbidden(f"the identity provider sent no {settings.groups_claim} claim for {name}")
    if role is None:
        raise Forbidden(f"{name} is in no group that has a role here: ask an administrator")
    return Actor(name, role, sees_restricted=not settings.sees_restricted.isdisjoint(groups or ()))


@contextmanager
def _provider(settings: OidcConfig) -> Iterator[Any]:
    """Discovered anew each time: signing in is rare, and no key is ever stale.

    Whoever is signing in is still a stranger, so the causes of faults go to the log.
    """
    try:
        provider = _client(settings)
        issuer = provider.load_server_metadata()["issuer"]
        if str(issuer).rstrip("/") != settings.issuer.rstrip("/"):
            raise ValueError(f"it calls itself {issuer}")
        yield provider
    except (BadInput, OSError) as error:
        _log(settings, error)
        failed = isinstance(error, requests.RequestException)
        cause = "cannot be reached" if failed else "is not set up correctly"
        raise ServiceUnavailable(f"the identity provider {cause}; the log says why") from error
    except (AuthlibBaseError, JoseError, LookupError, RuntimeError, TypeError, ValueError) as error:
        _log(settings, error)
        raise Refused(
            "the identity provider's answer cannot be accepted; the log says why"
        ) from error


def _client(settings: OidcConfig) -> Any:
    return FlaskOAuth2App(
        FlaskIntegration("oidc"),
        client_id=settings.client_id,
        client_secret=settings.client_secret(),
        server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": " ".join(dict.fromkeys(("openid", *settings.scopes))),
            "code_challenge_method": "S256",
            "default_timeout": _TIMEOUT_SECONDS,
        },
    )


def _log(settings: OidcConfig, error: Exception) -> None:
    cause = one_line(f"{type(error).__name__}: {error}")
    log.warning("signing in through %s failed: %s", settings.issuer, cause)
