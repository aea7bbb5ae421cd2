"""The `web` section."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from crdtrack.config import fields
from crdtrack.config.fields import Section, read_secret
from crdtrack.model.errors import BadInput
from crdtrack.model.network import is_loopback
from crdtrack.model.people import Role


def _network(text: object) -> IPv4Network | IPv6Network:
    try:
        return ip_network(str(text), strict=False)
    except ValueError:
        raise ValueError("must be an address or a network, such as 10.128.0.0/14") from None


def _encrypted_or_local(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not is_loopback(parts.hostname):
        raise ValueError("must be an https:// URL, unless it is on this machine")
    return url


Network = Annotated[IPv4Network | IPv6Network, PlainValidator(_network)]
Claims = Mapping[str, Any]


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
    default_role_domains: frozenset[str] = frozenset()
    default_role_claims: dict[str, frozenset[str]] = Field(default_factory=dict)
    default_role_for_everyone: bool = False
    sees_restricted: frozenset[str] = frozenset()

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.client_secret_env and self.client_secret_file:
            raise ValueError("takes client_secret_env or client_secret_file, not both")
        if not self.default_role and not any(self.roles.values()):
            raise ValueError("needs roles or default_role, or else nobody could sign in")
        is_restricted = bool(self.default_role_domains or self.default_role_claims)
        if not self.default_role and (is_restricted or self.default_role_for_everyone):
            raise ValueError("says who gets the default_role, and has none")
        if self.default_role and is_restricted == self.default_role_for_everyone:
            raise ValueError(
                "must say who gets the default_role, since a provider such as Google signs in "
                "anyone: either restrict it with default_role_domains or default_role_claims, "
                "or set default_role_for_everyone: true"
            )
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

    def groups_in(self, claims: Claims) -> list[str] | None:
        """None if the claim is absent."""
        return _values(claims, self.groups_claim)

    def role_of(self, claims: Claims) -> Role | None:
        """The highest that any of the person's groups, or the default, gives."""
        groups = self.groups_in(claims) or ()
        given = {role for role, members in self.roles.items() if is_in_any(members, groups)}
        default = self.default_role if self._gets_default_role(claims) else None
        return next((role for role in reversed(Role) if role in given or role == default), None)

    def lacks_any_of_its_claims(self, claims: Claims) -> bool:
        needed = [self.name_claim, self.groups_claim, *self.default_role_claims]
        needed += ["email", "email_verified"] if self.default_role_domains else []
        return any(_values(claims, name) is None for name in needed)

    def _gets_default_role(self, claims: Claims) -> bool:
        domains = {each.lower().removeprefix("@") for each in self.default_role_domains}
        return (not domains or self._domain(claims).lower() in domains) and all(
            is_in_any(allowed, _values(claims, name) or ())
            for name, allowed in self.default_role_claims.items()
        )

    def _domain(self, claims: Claims) -> str:
        """A private Google account can have a company's address, so only `hd` counts there."""
        if urlsplit(self.issuer).hostname == "accounts.google.com":
            return str(claims.get("hd", ""))
        _, at, domain = str(claims.get("email")).rpartition("@")
        return domain if at and _values(claims, "email_verified") == ["true"] else ""


def is_in_any(named: frozenset[str], groups: Collection[str]) -> bool:
    """Keycloak sends the group `leads` as the path `/leads`."""
    return any(group in named or group.removeprefix("/") in named for group in groups)


def _values(claims: Claims, path: str) -> list[str] | None:
    """The claim's name may hold dots itself, or be a path such as `realm_access.roles`."""
    found: Any = claims
    for step in [path] if path in claims else path.split("."):
        found = found.get(step) if isinstance(found, Mapping) else None
    if isinstance(found, list):
        return [value for value in found if isinstance(value, str)]
    if isinstance(found, bool):
        return [str(found).lower()]
    return [found] if isinstance(found, str) else None


class WebConfig(Section):
    session_lifetime: fields.Duration = timedelta(hours=12)
    largest_body_kib: int = Field(default=1024, ge=16)
    trusted_proxies: tuple[Network, ...] = ()
    oidc: OidcConfig | None = None

    def check_secrets(self) -> None:
        if self.oidc:
            self.oidc.client_secret()
