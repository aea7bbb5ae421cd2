import pytest

from crdtrack.access.actions import create_token
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.web.app import create_app


@pytest.fixture
def token_for(world):
    def make(role, sees_restricted=False):
        owner = Actor(f"{role}-{sees_restricted}", Role(role), sees_restricted)
        return create_token(world.service, SERVICE, owner)

    return make


@pytest.fixture
def client_for(world, token_for):
    """Makes a client with a new token of this role, or with none."""
    apps = {}

    def make(role=None, sees_restricted=False):
        # `world.configure` makes another service. The app keeps its own, and so its id, alive.
        if id(world.service) not in apps:
            apps[id(world.service)] = create_app(world.service)
        client = apps[id(world.service)].test_client()
        if role:
            client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token_for(role, sees_restricted)}"
        return client

    return make


@pytest.fixture
def client(client_for):
    return client_for("qe")
