"""A Bugzilla that tests share: the real one that the environment names, or the stand-in.

    export CRDTRACK_TEST_BUGZILLA_URL=https://bugs-staging.example.com
    export CRDTRACK_TEST_BUGZILLA_KEY=... CRDTRACK_TEST_BUGZILLA_PERSON_KEY=...
    pytest -m live

Use a test server: a run leaves its bugs there, and a failure's output can show the keys. The
server needs the keyword Regression, and QA contacts, milestones and the whiteboard switched on.
"""

from contextlib import contextmanager
from dataclasses import dataclass, field, fields

import pytest

from crdtrack.demo.bugzilla import site
from crdtrack.demo.standins import EMBARGOED
from tests.conftest import ORIGINAL_ENVIRONMENT
from tests.support.standin import Person, StandIn

PREFIX = "CRDTRACK_TEST_BUGZILLA_"
LIVE = pytest.param("live", marks=[pytest.mark.live, pytest.mark.server])


@dataclass(frozen=True)
class Server:
    """For a real one, each is read from PREFIX and its name in capitals."""

    url: str
    key: str = field(repr=False)
    """Of an account with editbugs, in neither `group` nor the insider group."""
    person_key: str = field(repr=False)
    """Of another with editbugs, in both."""
    flavour: str = "upstream"
    product: str = site.PRODUCT
    """With no default groups or sub-components, and with --- as its default target."""
    component: str = "OLM"
    version: str = "4.2.0"
    target: str = "4.1.z"
    severity: str = "high"
    group: str = EMBARGOED
    status: str = "ON_QA"
    next_status: str = "ASSIGNED"
    """A new bug can move to `status`, and between the two both ways."""

    @property
    def release_field(self):
        return "target_release" if self.flavour == "redhat" else "target_milestone"

    @property
    def person(self):
        return Person(self.url, self.person_key, red_hat=self.flavour == "redhat")


@contextmanager
def bugzilla_server(kind):
    """`kind` is live, or the flavour that the stand-in plays."""
    if kind != "live":
        with StandIn(red_hat=kind == "redhat") as standin:
            yield Server(standin.url, "bot", "human", kind)
        return
    named = {f.name: ORIGINAL_ENVIRONMENT.get(PREFIX + f.name.upper()) for f in fields(Server)}
    if not named["url"]:
        pytest.skip(f"no real Bugzilla is named in {PREFIX}URL")
    if not (named["key"] and named["person_key"]):
        pytest.fail(f"set {PREFIX}KEY and {PREFIX}PERSON_KEY too", pytrace=False)
    yield Server(**{name: value for name, value in named.items() if value})
