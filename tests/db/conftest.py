from contextlib import closing

import pytest

from crdtrack.db.database import Database
from tests.support import world


@pytest.fixture
def url(tmp_path):
    """Of a database without tables, of the kind that this run is about."""
    if world.ON_POSTGRES:
        with world.shared_server().database(empty=True) as url:
            yield url
    else:
        yield f"sqlite:///{tmp_path}/new.db"


@pytest.fixture
def database(url):
    with closing(Database(url)) as database:
        database.prepare()
        yield database
