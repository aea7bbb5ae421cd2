"""Filing the missing backport, and never a second one."""

import pytest

from crdtrack.access.actions import create_token
from crdtrack.backports.actions import create_clone, decline_backport
from crdtrack.model.errors import Conflict, Unreachable
from crdtrack.model.people import SERVICE
from crdtrack.triage.actions import file_bug
from crdtrack.web.app import create_app
from tests.support.cases import SITE
from tests.support.families import original, origins, states, track_releases
from tests.support.reuse import set_up_once
from tests.support.world import GADGETS, QE, WIDGETS, bad, build_name, good, stream


@pytest.fixture
@set_up_once
def parent(world):
    """Verified in 4.2, while 4.1 fails."""
    track_releases(world)
    return original(world, component="OLM", severity="high")


def clone(world, bug, release="4.1"):
    return create_clone(world.service, QE, bug, release).bug


def numbers(world):
    return [bug["id"] for bug in world.person.bugs()]


def test_the_clone_has_its_target_dependency_header_and_links(world, parent):
    made = world.run("backport", "clone", parent, "--release", "4.1", "--format", "json").json[
        "bug"
    ]

    bug, text = world.person.bug(made), world.person.description(made)
    wanted = {"target_milestone": "4.1.z", "depends_on": [parent], "component": "OLM"}
    wanted |= {"summary": "explain is empty", "severity": "high", "status": "NEW"}
    assert {name: bug[name] for name in wanted} == wanted
    assert text.startswith(f"{SITE.clone_header(parent)}\n\nexplain is empty\n\n")
    assert "$ crdtrack check " in text
    assert origins(world, made) == [("backport", parent)]
    assert states(world, parent)["4.1"] == ("in_progress", made)
    world.person.update(made, status="ON_QA")
    assert world.arrives(build_name("nightly", 9, "4.1"), good()).verified == [made]


def test_bugs_with_one_summary_and_one_first_bad_build_get_a_clone_each(world):
    world.configure(streams=[stream("nightly", release) for release in ("4.1", "4.2")])
    world.arrives(build_name("nightly", 1, "4.1"), bad(), bad(name=GADGETS))
    widgets, gadgets = (
        world.linked_bug(crd, status="VERIFIED", target="4.2.0") for crd in (WIDGETS, GADGETS)
    )

    clones = [clone(world, widgets), clone(world, gadgets)]

    assert [world.person.bug(each)["depends_on"] for each in clones] == [[widgets], [gadgets]]


def test_each_clone_hangs_on_the_next_newer_release_and_the_headers_stack(world):
    track_releases(world, failing=("4.1", "4.2"))
    newest = original(world)
    world.person.retarget(newest, "4.3.0")

    middle = clone(world, newest, "4.2")
    oldest = clone(world, newest, "4.1")

    assert world.person.bug(oldest)["depends_on"] == [middle]
    assert SITE.ancestors_in(world.person.description(oldest)) == (middle, newest)


@pytest.mark.parametrize("closed", [False, True])
def test_a_newer_release_gets_a_clone_that_blocks_the_older_bug_while_that_is_open(world, closed):
    track_releases(world, failing=("4.3",))
    older = original(world)
    if closed:
        world.person.close(older, "ERRATA")

    made = clone(world, older, "4.3")

    bug = world.person.bug(made)
    assert (bug["depends_on"], bug["blocks"]) == ([], [] if closed else [older])
    assert origins(world, made) == [("backport", older)]


def by_the_web_page(world, parent):
    world.person.clone(parent, target="4.1.z")


def retitled(world, parent):
    world.person.retitle(world.person.clone(parent, target="4.1.z"), "Something else")


def without_a_target(world, parent):
    world.person.clone(parent)


def with_only_a_header(world, parent):
    world.person.file(
        "Backport", component="OLM", target="4.1.z", description=SITE.clone_header(parent)
    )


def hidden_from_us(world, parent):
    world.person.restrict(world.person.clone(parent, target="4.1.z"))


def filed_for_the_failure(world, parent):
    file_bug(world.service, QE, world.failure(release="4.1").id, component="Samples")


def by_us(world, parent):
    clone(world, parent)


@pytest.mark.parametrize(
    "make",
    [
        by_the_web_page,
        retitled,
        without_a_target,
        with_only_a_header,
        hidden_from_us,
        filed_for_the_failure,
        by_us,
    ],
)
def test_none_is_filed_when_one_exists_whoever_made_it_a_moment_ago(world, parent, make):
    make(world, parent)

    with pytest.raises(Conflict):
        clone(world, parent)
    assert len(numbers(world)) == 2


@pytest.mark.parametrize("fault", ["drop_next_put", "drop_next_put_reply"])
def test_a_lost_request_or_reply_yields_one_clone(world, parent, fault):
    getattr(world.proxy, fault)()
    with pytest.raises(Unreachable):
        clone(world, parent)

    assert states(world, parent)["4.1"] == ("in_progress", parent + 1)
    assert len(numbers(world)) == 2


@pytest.mark.parametrize("change", [by_the_web_page, lambda w, bug: w.person.restrict(bug)])
def test_a_waiting_clone_is_withdrawn_when_its_family_changes(world, parent, change):
    world.proxy.drop_next_put()
    world.run("backport", "clone", parent, "--release", "4.1")
    change(world, parent)
    before = numbers(world)

    assert (world.sync().filed, numbers(world)) == ([], before)


def test_a_hidden_clone_is_respected_whichever_release_it_seems_to_be_for(world):
    track_releases(world, failing=("4.3",))
    older = original(world)
    world.person.restrict(world.person.clone(older, target="4.3.0"))

    with pytest.raises(Conflict, match="cannot be read"):
        clone(world, older, "4.3")


def test_a_release_that_needs_none_gets_none(world, parent):
    decline_backport(world.service, QE, parent, "4.1", "Too risky.")

    for release, cause in (("4.1", "wont_fix"), ("4.2", "verified"), ("4.3", "unaffected")):
        with pytest.raises(Conflict, match=cause):
            clone(world, parent, release)


def test_a_restricted_bug_is_never_copied(world, parent):
    (world.folder / "key").write_text("human")
    world.person.restrict(parent)

    with pytest.raises(Conflict, match="clone it in Bugzilla"):
        clone(world, parent)


def test_with_writing_off_the_api_shows_the_clone_and_files_it_once_approved(world, parent):
    world.configure_bugzilla(write=False)
    client = create_app(world.service).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {create_token(world.service, SERVICE, QE)}"

    replies = [
        client.post(f"/api/v1/backports/{parent}/clones", json={"release": "4.1", "approve": yes})
        for yes in (False, True, True)
    ]

    assert [reply.status_code for reply in replies] == [200, 201, 409]
    assert (replies[0].json["bug"], replies[0].json["new_bug"]["target"]) == (None, "4.1.z")
    assert len(numbers(world)) == 2
