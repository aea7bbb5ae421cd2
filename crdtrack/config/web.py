"""The `web` section."""

from collections.abc import Collection
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from crdtrack.config import fields
from crdtrack.config.secrets import read_secret
from crdtrack.config.section import Section
from crdtrack.model.errors import BadInput
from crdtrack.model.people import Role


def _network(text: object) -> IPv4Network | IPv6Network:
    try:
        return ip_network(str(text), strict=False)
    except ValueError:
        raise ValueError("must be an address or a network, such as 10.128.0.0/14") from None


def _encrypted_or_local(url: str) -> str:
    parts = urlsplit(url)
    try:
        local = ip_address(str(parts.hostname)).is_loopback
    except ValueError:
        local = parts.hostname == "localhost"
    if parts.scheme != "https" and not local:
        raise ValueError("must be an https:// URL, unless it is on this machine")
    return url


Network = Annotated[IPv4Network | IPv6Network, PlainValidator(_network)]


class OidcConfig(Section):
    issuer: Annotated[fields.HttpUrl, AfterValidator(_encrypted_or_local)]
    client_id: str
    client_secret_env: str | None = None
    client_secret_file: fields.LocalPath | None = None
    label: str = "single sign-on"
    scopes: tuple[str, ...] = ("profile", "email")
    name_claim: str = "preferred_username"
    groups_claim: str = "groups"
    roles: dict[Role, frozenset[str]] = Field(default_factory=dict)
    default_role: Role | None = None
    sees_restricted: frozenset[str] = frozenset()

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.client_secret_env and self.client_secret_file:
            raise ValueError("takes client_secret_env or client_secret_file, not both")
        if not self.default_role and not any(self.roles.values()):
            raise ValueError("needs roles or default_role, or else nobody could sign in")
        return self

    def client_secret(self) -> str | None:
        """None for a public client, which PKCE alone protects."""
        if not (self.client_secret_env or self.client_secret_file):
            return None
        secret = read_secret(self.client_secret_env, self.client_secret_file)
        if secret is None:
            origin = self.client_secret_file or f"${self.client_secret_env}"
            raise BadInput(f"{origin} is empty or unset, and must hold the OIDC client's secret")
        return secret

    def role_of(self, groups: Collection[str]) -> Role | None:
        """The highest that any of the groups, or the default, gives."""
        given = {role for role, members in self.roles.items() if members.intersection(groups)}
        return next((r for r in reversed(Role) if r in given or r == self.default_role), None)


class WebConfig(Section):
    session_lifetime: fields.Duration = timedelta(hours=12)
    largest_body_kib: int = Field(default=1024, ge=16)
    trusted_proxies: tuple[Network, ...] = ()
    oidc: OidcConfig | None = None

    def check_secrets(self) -> None:
        if self.oidc:
            self.oidc.client_secret()
