"""What a release lead does from the pages, and what they must not be misled about."""

import json
from io import BytesIO

import pytest

from crdtrack.advisories.actions.advisories import create_advisory
from crdtrack.advisories.actions.waivers import waive
from crdtrack.backports.actions import decline_backport
from crdtrack.verification.actions import link_bug
from tests.advisories.test_intended_changes import CHECK, crd, follow
from tests.support.families import family, original, track_releases
from tests.support.jira_world import world_on
from tests.support.reuse import set_up_once
from tests.support.set_up_costs import variants
from tests.support.world import GADGETS, QE, WIDGETS, bad, good, nightly
from tests.web.pages.browsing import Browser

NAME = "RHBA-2020:0062"
PAGE = f"/advisories/{NAME}"


@pytest.fixture(params=variants("bugzilla", "jira-cloud"))
def either(request, tmp_path):
    with world_on(request.param, tmp_path) as world:
        world.title = request.param.partition("-")[0].capitalize()
        yield world


def says_no_command(page):
    words = page.text.replace("crdtrack check", "")
    return not any(f"crdtrack {each}" in words for each in ("advisory", "waive", "backport", "bug"))


def test_an_advisory_is_created_filled_pinned_dropped_and_restored(either):
    world, qe = either, Browser(either)
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), good(2))
    unfixed = world.person.file("Not done", status="ASSIGNED")
    verified = world.person.file("Long done", status="VERIFIED")

    refused = qe.press(qe.open("/advisories"), "Create", name="7", bugs=f"{unfixed},")
    assert "cannot name an advisory" in refused.text
    created = qe.press(refused, "Create", name=NAME)
    assert f"Bug {unfixed} is ASSIGNED, not verified" in created.text
    assert says_no_command(created)

    read = qe.press(qe.press(created, "Take it out"), f"Read {world.title} now")
    assert "choose at least one bug" in qe.press(read, "Attach the ticked bugs").text
    attached = qe.press(read, "Attach the ticked bugs", bug=verified)
    assert world.readiness().advisory.bugs == [verified]
    assert "in no advisory 1" in read.text
    assert "in no advisory 1" not in attached.text

    pinned = qe.press(attached, "Pin", build=nightly(1))
    assert f"shipping it with {nightly(1)}" in pinned.text
    unpinned = qe.press(pinned, "Unpin")
    assert f"shipping it with {nightly(2)}" in unpinned.text

    dropped = qe.press(unpinned, "Drop it")
    assert "It will not ship" in dropped.text
    assert says_no_command(dropped)
    renamed = qe.press(qe.press(dropped, "Restore it"), "Save", name="Spring", operators="widgit")
    assert "has no CRD of operator widgit" in renamed.text
    assert says_no_command(renamed)
    assert qe.press(renamed, "Remove").path == "/advisories/Spring"
    assert world.readiness().advisory.bugs == []


def test_verified_bugs_become_a_new_advisory_and_one_in_two_shows_in_both(either):
    world, qe = either, Browser(either)
    world.arrives(nightly(1), good())
    bug = world.person.file("Long done", status="VERIFIED")

    found = qe.press(qe.open("/advisories?release=4.3"), f"Look in {world.title}")
    qe.press(found, "Create it with the ticked bugs", name=NAME)
    other = qe.press(qe.open("/advisories"), "Create", name="Other")
    twice = qe.press(other, "Attach", bugs=str(bug))

    assert f"also in {NAME}" in twice.text
    assert "also in Other" in qe.open(PAGE).text
    assert f"Bug {bug} is also in Other." in world.run("advisory", "status", NAME).stdout
    listed = qe.open("/advisories").text
    assert "Open 2" in listed
    assert listed.index("Other") < listed.index(NAME)

    qe.press(twice, "Drop it")
    assert "also in" not in qe.open(PAGE).text


def test_an_advisory_is_imported_from_a_file_or_its_text_and_never_from_a_path(world):
    world.arrives(nightly(1), good())
    bugs, qe = [world.person.file("Done", status="VERIFIED") for _ in range(2)], Browser(world)

    def erratum(*ids):
        return json.dumps(
            {"errata": {"rhba": {"id": 9, "fulladvisory": NAME}}, "bugs": {"idsfixed": ids}}
        )

    (world.folder / "erratum.json").write_text(erratum(*bugs))
    page = qe.open("/advisories")
    for text in ("", str(world.folder / "erratum.json"), "{"):
        assert "Not done" in qe.press(page, "Import", text=text).text

    for bug in bugs:  # Another file in the same form is no double click.
        upload = BytesIO(erratum(bug).encode()), "erratum.json"
        assert f"{NAME} is imported, with 1 bug." in qe.press(page, "Import", file=upload).text
        assert world.readiness().advisory.bugs == [bug]
    assert "with 2 bugs." in qe.press(page, "Import", text=erratum(*bugs)).text


def test_a_shipped_advisory_has_its_date_and_only_an_admin_reopens_it(world):
    world.arrives(nightly(1), good())
    bug = world.person.file("Done", status="VERIFIED")
    world.advisory(bug)
    world.wait(days=3)
    world.person.close(bug, "ERRATA")
    qe, admin = Browser(world), Browser(world, "admin")

    shipped = qe.press(qe.open(PAGE), "Read Bugzilla now")

    day = f"{world.readiness().advisory.shipped_at:%Y-%m-%d}"
    assert f"Shipped On {day}" in shipped.text
    assert f"{NAME} {day}" in qe.open("/advisories?state=shipped").text
    assert f"shipped since {day}" in world.run("advisory", "list").stdout
    assert {label for label, *_ in shipped.buttons} == {"Sign out", "Judge", "Save"}
    assert "open advisory" in admin.press(admin.open(PAGE), "Reopen it").text


def test_an_admin_attests_a_bug_that_cannot_be_read(world):
    world.arrives(nightly(1), good())
    world.advisory(world.person.file("Secret", groups=["embargoed"]))
    admin = Browser(world, "admin", sees_restricted=True)

    attested = admin.press(admin.open(PAGE), "Attest", reason="I have read it.")

    assert "Ready" in attested.text
    assert "Unknown" in admin.press(attested, "Withdraw the attestation").text


def test_a_trial_can_be_pinned_and_an_unknown_build_keeps_the_page(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    world.advisory()
    qe = Browser(world)

    typo = qe.open(f"{PAGE}?build=4.3.9")
    assert typo.status == 200
    assert "has no build named 4.3.9" in typo.text
    assert qe.open("/advisories/none?build=4.3.9").status == 404

    pinned = qe.press(qe.open(f"{PAGE}?build={nightly(1)}"), "Pin this build")
    assert "A trial" not in pinned.text
    assert world.readiness().build == nightly(1)


@pytest.fixture
@set_up_once
def compared(world):
    world.publish("4.2.0", crd(), crd(name=GADGETS))
    follow(world)
    world.arrives(nightly(1), crd(), crd(name=GADGETS))
    return world


def test_a_regression_is_waived_by_cause_and_by_path_and_every_waiver_shows(compared):
    world, qe = compared, Browser(compared)
    world.arrives(nightly(2), crd(url=9, size=1), crd(name=GADGETS))
    world.advisory()
    causes = {each.path: each.cause for each in world.failure(check=CHECK).findings}
    page = qe.open(PAGE)
    assert says_no_command(page)
    assert "tick at least one" in qe.press(page, "Waive", cause=[], reason="None.").text

    part = qe.press(page, "Waive", cause=causes["spec.size"], reason="Sizes are positive.")
    assert "Blocked" in part.text
    assert "Sizes are positive." in part.text

    qe.press(part, "Waive these paths", path="spec.*.url", reason="Short URLs.")
    waive(world.service, QE, "4.3", WIDGETS, CHECK, "All of it.")
    whole = qe.open(PAGE)
    assert [each.reason for each in world.readiness().waived] == [
        *("All of it.", "Short URLs.", "Sizes are positive.")
    ]
    assert "Ready" in qe.press(whole, "Revoke").text
    assert "All of it." not in qe.open("/waivers").text
    assert "All of it." in qe.open("/waivers?all=true").text


@pytest.mark.parametrize("every_crd", ["", "yes"])
def test_a_pinned_builds_regression_is_waived_though_later_builds_fix_it(compared, every_crd):
    world, qe = compared, Browser(compared)
    world.arrives(nightly(2), crd(url=9), crd(url=9, name=GADGETS))
    world.arrives(nightly(3), crd(), crd(name=GADGETS))
    create_advisory(world.service, QE, NAME, "4.3", build=nightly(2))

    qe.press(qe.open(PAGE), "Waive", reason="Fixed in the next one.", every_crd=every_crd)

    assert [each.crd for each in world.readiness().reasons] == ([] if every_crd else [WIDGETS])


def test_waiving_from_an_advisory_covers_nothing_that_its_page_did_not_show(compared):
    world, qe = compared, Browser(compared)
    world.arrives(nightly(2), crd(url=9), crd(name=GADGETS))
    world.advisory()
    page = qe.open(PAGE)
    world.arrives(nightly(3), crd(url=9, size=1), crd(name=GADGETS))

    qe.press(page, "Waive", reason="Short URLs.")

    (reason,) = world.readiness().reasons
    assert [each.path for each in reason.evidence.findings] == ["spec.size"]


def test_an_intended_change_is_accepted_with_one_button(compared):
    world, qe = compared, Browser(compared)
    world.arrives(nightly(2), crd(url=9), crd(name=GADGETS))
    bug = world.linked_bug(check=CHECK, status="CLOSED", resolution="NOTABUG")
    world.advisory()
    page = qe.open(PAGE)

    accepted = qe.press(page, "Accept the change")

    assert says_no_command(page)
    assert "Waived until the base moves past it" in accepted.text
    (waiver,) = world.readiness().waived
    assert waiver.reason == f"It was reported as bug {bug}, which was closed as NOTABUG."
    assert world.readiness().readiness == "ready"


def test_a_glob_of_crds_is_waived_from_the_list_of_waivers(compared):
    world, qe = compared, Browser(compared)
    world.arrives(nightly(2), crd(url=9), crd(size=1, name=GADGETS))
    world.advisory()

    page = qe.press(qe.open("/waivers"), "Waive", crd="*.example.com", check=CHECK, reason="Meant.")

    assert "with 1 other failure" in page.text
    assert world.readiness().readiness == "ready"


def test_a_failing_tracker_shows_on_the_pages_until_it_answers_again(either):
    world, read = either, f"Read {either.title} now"
    world.arrives(nightly(1), good())
    world.advisory(world.person.file("Done", status="VERIFIED"))
    world.sync()
    qe = Browser(world)

    if world.title == "Jira":
        world.jira.fail(503, on=".", times=1000)
    else:
        world.proxy.answer_503()
    assert world.sync().problems
    for url in ("/", "/backports", PAGE):
        assert f"{world.title} cannot be read" in qe.open(url).text
    assert "Nothing stands in the way" not in qe.open(PAGE).text
    assert "Not done" in qe.press(qe.open(PAGE), read).text

    world.proxy.heal()
    page = qe.press(qe.open(PAGE), read)
    assert "cannot be read" not in page.text
    assert "Nothing stands in the way" in page.text


def test_after_a_decline_the_hazard_is_named_apart_from_the_gap(world):
    track_releases(world, failing=("4.1", "4.3"))
    bug = original(world)
    decline_backport(world.service, QE, bug, "4.3", "Too risky.")

    page = Browser(world).open(f"/backports/{bug}")

    assert "The fix is lacking in 4.1. Upgrade hazard An upgrade from 4.2 to 4.3" in page.text
    assert says_no_command(page)


def test_a_clone_that_was_closed_without_a_fix_is_not_called_declined(either):
    world, is_jira = either, either.title == "Jira"
    closed, resolution = ("Closed", "Not a Bug") if is_jira else ("CLOSED", "NOTABUG")
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.person.update(bug, status=closed, resolution=resolution)
    world.sync()
    qe = Browser(world)

    assert family(world, bug).releases["4.3"].closed_as == resolution
    for url in ("/backports", f"/backports/{bug}"):
        assert f"closed as {resolution}" in qe.open(url).text
        assert "declined" not in qe.open(url).text.split("Filter")[-1]


def test_a_queued_clone_shows_and_can_be_cancelled_or_tried_again(world):
    track_releases(world)
    bug, qe = original(world), Browser(world)
    url = f"/backports/{bug}"

    def queue():
        world.proxy.drop_next_put()
        return qe.press(qe.open(url), "File the clone")

    queued = queue()
    assert "filing queued" in qe.open("/backports").text
    assert "waits to be filed" in queued.text
    assert "waits to be filed" in world.run("backports").stdout
    assert "filing queued" not in qe.press(queued, "Cancel the filing").text

    assert "is filed." in qe.press(queue(), "Try again now").text
    assert len(world.person.bugs()) == 2


def test_a_returned_regression_whose_bug_is_closed_needs_a_bug(world):
    world.arrives(nightly(1), bad())
    bug = world.person.file("oc explain is empty", status="VERIFIED")
    link_bug(world.service, QE, bug, WIDGETS, "explain")
    world.arrives(nightly(2), good())
    world.person.close(bug, "ERRATA")
    world.arrives(nightly(3), bad())
    qe = Browser(world)

    for url in ("/", "/failures"):
        assert "CLOSED ERRATA" in qe.open(url).text
        assert "no bug" in qe.open(url).text
    assert f"no open bug (closed: {bug})" in world.run("failures").stdout


def test_a_viewer_is_offered_no_form(scene):
    viewer = Browser(scene.world, "viewer")

    for url in ("/advisories?release=4.3", PAGE, "/waivers", f"/backports/{scene.bugs.waiting}"):
        assert set(viewer.open(url).forms) <= {"", "/search", "/sign-out"}
