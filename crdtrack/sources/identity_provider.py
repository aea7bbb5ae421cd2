"""The connection to an OpenID Connect provider."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import OAuthError
from authlib.integrations.flask_client import FlaskIntegration, FlaskOAuth2App
from authlib.integrations.requests_client import OAuth2Session
from joserfc.errors import JoseError

from crdtrack.config.web import OidcConfig
from crdtrack.model.errors import Refused, Unreachable
from crdtrack.model.text import one_line
from crdtrack.tls.adapter import TrustingAdapter

_TIMEOUT_SECONDS = 10
# RFC 6749 has the first for a wrong secret. Keycloak answers the second.
_BAD_CLIENT = ("invalid_client", "unauthorized_client")


class _Session(OAuth2Session):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.mount("https://", TrustingAdapter())


class _Provider(FlaskOAuth2App):
    client_cls = _Session


@contextmanager
def open_provider(settings: OidcConfig) -> Iterator[Any]:
    """Authlib's client. Discovered anew each time: signing in is rare, and no key is ever stale."""
    provider = _Provider(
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
    try:
        issuer = provider.load_server_metadata()["issuer"]
        if str(issuer).rstrip("/") != settings.issuer.rstrip("/"):
            raise Refused(one_line(f"{settings.issuer} calls itself {issuer}"))
        yield provider
    except requests.JSONDecodeError as error:
        raise Unreachable(f"{settings.issuer} does not answer in JSON") from error
    except OSError as error:
        raise Unreachable(one_line(f"{settings.issuer} gave no usable answer: {error}")) from error
    except (AuthlibBaseError, JoseError, LookupError, RuntimeError, TypeError, ValueError) as error:
        cause = one_line(f"{type(error).__name__}: {error}")
        raise Refused(f"the answer of {settings.issuer} cannot be accepted: {cause}") from error


def try_client(settings: OidcConfig, callback: str) -> str:
    """Redeem a made-up code, and return the OAuth error that it earns.

    Raises if the provider objects to the client instead.
    """
    with open_provider(settings) as provider:
        provider.fetch_jwk_set()
        made_up = secrets.token_urlsafe(48)
        try:
            provider.fetch_access_token(callback, code=made_up, code_verifier=made_up)
        except OAuthError as error:
            if error.error not in _BAD_CLIENT:
                return one_line(str(error.error))[:80]
            raise Refused(
                f"{settings.issuer} refuses the client {settings.client_id} or its secret "
                f"({error.error})"
            ) from None
    return "no error"
