"""Every way of linking makes the link that was proposed, and shows its doubt."""

import re
import shlex

import pytest

from crdtrack.verification.views import show_bug
from tests.support.crds import field, root, v1
from tests.support.world import GADGETS, QE, WIDGETS, bad, nightly
from tests.web.pages.browsing import Browser

FIELDS = {"size": field("integer", description=None)}


@pytest.fixture
def undescribed(world):
    """Neither the root nor `spec.size` has a description."""
    world.arrives(nightly(1), v1(root(FIELDS, description=None)), bad(name=GADGETS))


def links(world, bug):
    return [str(link) for link in show_bug(world.service, QE, bug).links]


def from_the_queue(world, _bug):
    qe = Browser(world)
    (url, *_) = (url for url in qe.open("/bugs").links if "bug=" in url)
    qe.submit(qe.open(url), "/link")


def from_the_suggestions_page(world, bug):
    qe = Browser(world)
    page = qe.submit(qe.open(f"/failures/{world.failure().id}"), "/suggest")
    path = re.search(r'name="path" value="(.*?)"', page.html)[1]
    qe.submit(page, "/link", bug=bug, path=path)


def from_the_suggested_command(world, _bug):
    printed = world.run("suggest", world.failure().id).stdout
    world.run(*shlex.split(re.search("crdtrack (bug link .*)", printed)[1]))


@pytest.mark.usefixtures("undescribed")
@pytest.mark.parametrize(
    "link", [from_the_queue, from_the_suggestions_page, from_the_suggested_command]
)
def test_the_path_is_kept_so_another_fault_verifies_nothing(world, link):
    bug = world.person.file("oc explain widgets.spec.size is empty", status="ON_QA")
    world.sync()

    link(world, bug)
    world.arrives(nightly(2), v1(root(FIELDS)), bad(name=GADGETS))

    assert links(world, bug) == [f"explain on {WIDGETS} at spec.size"]
    assert world.status(bug) == "ON_QA"


@pytest.mark.usefixtures("undescribed")
def test_a_doubt_shows_wherever_the_link_can_be_made(world):
    bug = world.person.file("oc explain widgets and oc explain gadgets are empty", status="ON_QA")
    world.sync()
    qe, failure = Browser(world), world.failure().id
    page = qe.open(f"/failures/{failure}?bug={bug}")
    shown = [qe.open("/bugs"), page, qe.submit(qe.open(f"/failures/{failure}"), "/suggest")]

    for text in (*(each.text for each in shown), world.run("suggest", failure).stdout):
        assert "In doubt: its text fits several CRDs" in text
    qe.submit(page, "/link")
    assert links(world, bug) == [f"explain on {WIDGETS}"]


def test_a_bug_with_two_faults_gets_both_links(world):
    world.arrives(nightly(1), v1(root(type=None, description=None)))
    bug = world.person.file("oc explain widgets is empty: NonStructuralSchema", status="ON_QA")
    world.sync()

    from_the_queue(world, bug)

    assert links(world, bug) == [f"explain on {WIDGETS}", f"structural on {WIDGETS}"]
