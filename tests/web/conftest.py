import pytest

from crdtrack.actions.tokens import create_token
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.web.app import create_app


@pytest.fixture
def client_for(world):
    """Makes a client with a new token of this role, or with none."""

    def make(role=None, sees_restricted=False):
        client = create_app(world.service).test_client()
        if role:
            owner = Actor(f"{role}-{sees_restricted}", Role(role), sees_restricted)
            token = create_token(world.service, SERVICE, owner)
            client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
        return client

    return make


@pytest.fixture
def client(client_for):
    return client_for("qe")
