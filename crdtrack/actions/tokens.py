"""Giving out API tokens, and taking them back."""

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import one_line
from crdtrack.service import Service
from crdtrack.store import audit, tokens


def create_token(service: Service, actor: Actor, owner: Actor) -> str:
    """The token itself, which is not stored and cannot be shown again."""
    actor.require(Role.ADMIN, "creating a token")
    if not owner.name or owner.name != one_line(owner.name):
        raise BadInput("a token's name must be one line of text")
    with service.database.write() as tx:
        token = tokens.add_token(tx, owner, service.now())
        audit.record(tx, service.now(), actor, "token.create", **vars(owner))
    return token


def revoke_token(service: Service, actor: Actor, name: str) -> None:
    actor.require(Role.ADMIN, "revoking a token")
    with service.database.write() as tx:
        if not tokens.remove_token(tx, name):
            raise NotFound(f"there is no token named {name}")
        audit.record(tx, service.now(), actor, "token.revoke", name=name)


def identify(service: Service, token: str) -> Actor | None:
    with service.database.read() as tx:
        return tokens.owner_of(tx, token)
