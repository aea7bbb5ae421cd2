"""What holds for every form: a double click, a refusal, an ended session and an older tab."""

import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from crdtrack.advisories.views import list_waivers
from crdtrack.db.backups import write_backup
from tests.support.signing_in import is_signed_in, sign_in
from tests.support.world import QE, bad, good, nightly
from tests.web.pages.browsing import Browser, Page

OWN_PAGE = {"Origin": "http://localhost"}


@pytest.fixture
def qe(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    return Browser(world)


@pytest.fixture
def page(world, qe):
    return qe.open(f"/failures/{world.failure().id}")


def reasons(world):
    return [each.reason for each in list_waivers(world.service, QE).waivers]


def test_a_double_click_does_the_work_once_and_shows_its_success_once(world, qe, page):
    action, fields = page.form_with("File in Bugzilla")
    data = fields | {"component": "Samples"}

    def click(_):
        client = qe.app.test_client()
        client.set_cookie("crdtrack", qe.client.get_cookie("crdtrack").value)
        return client.post(action, data=data).location

    with ThreadPoolExecutor() as pool:
        at_once = list(pool.map(click, range(2)))
    qe.client.post(action, data=data)
    later = qe.press(page, "File in Bugzilla", component="Samples")

    (bug,) = world.person.bugs()
    assert [*at_once, later.path] == [f"/bugs/{bug['id']}"] * 3
    assert (later.text.count("is filed."), "Not done" in later.text) == (1, False)


def test_a_refused_form_comes_back_at_an_address_that_only_its_sender_can_reload(world, qe, page):
    refused = qe.press(page, "Waive", reason="Nobody\r\nuses it.", until="2001-01-01")

    for shown in (refused, qe.open(refused.url)):
        assert (shown.status, shown.path) == (200, page.path)
        assert "Not done: 2001-01-01 has passed" in shown.text
        assert shown.form_with("Waive")[1]["reason"] == "Nobody\r\nuses it."
    assert "Nobody" not in Browser(world).open(refused.url).text


def test_a_line_break_counts_once_and_too_long_a_text_is_kept(world, qe, page):
    refused = qe.press(page, "Waive", reason="Why? " * 300)
    assert "at most 1000 characters" in refused.text
    assert refused.form_with("Waive")[1]["reason"].count("Why?") == 300

    qe.press(refused, "Waive", reason="So.\r\n" * 225)
    assert reasons(world) == [("So.\n" * 225).strip()]


def test_a_form_outlives_its_session(world, qe, page):
    world.wait(days=2)

    asked = qe.press(page, "Waive", reason="Nobody uses it.")
    assert (asked.path, reasons(world)) == ("/sign-in", [])
    back = qe.press(asked, "Sign in", token=qe.token)
    assert (back.path, "you were signed out" in back.text) == (page.path, True)

    qe.press(back, "Waive")
    assert reasons(world) == ["Nobody uses it."]


def test_a_form_that_waits_for_a_sign_in_is_not_shown_to_whoever_else_signs_in(world, qe, page):
    world.wait(days=2)
    asked = qe.press(page, "Waive", reason="Nobody uses it.")

    back = qe.press(asked, "Sign in", token=Browser(world).token)

    assert (back.path, "Nobody" in back.text) == (page.path, False)


def test_a_form_that_is_sent_again_after_another_is_no_double_click(world, qe, page):
    waived = qe.press(page, "Waive", reason="Nobody uses it.")
    qe.press(waived, "Revoke")

    qe.press(page, "Waive", reason="Nobody uses it.")

    assert len(list_waivers(world.service, QE, active=True).waivers) == 1


def test_only_a_few_refused_forms_are_kept_for_a_day_and_in_no_backup(world, qe, page, monkeypatch):
    monkeypatch.setattr("crdtrack.access.store.MOST_FORMS_KEPT", 2)
    world.configure(web={"session_lifetime": "7d"})
    qe = Browser(world)
    page, refused = qe.open(page.url), []
    for number in range(3):
        refused.append(qe.press(page, "Waive", reason=f"Oops {number}", until="2001-01-01"))
        world.wait(hours=1)

    def kept():
        return ["Oops" in qe.open(each.url).text for each in refused]

    assert kept() == [False, True, True]
    write_backup(world.service.database, world.folder / "backup")
    assert b"Oops" not in gzip.decompress((world.folder / "backup").read_bytes())
    world.wait(days=1)
    assert kept() == [False, False, False]


@pytest.mark.parametrize("referrer", ["/failures?show=all", "//elsewhere.example.com/"])
def test_too_large_a_form_is_refused_on_its_own_page(qe, page, referrer):
    action, fields = page.form_with("Waive")
    headers = OWN_PAGE | {"Referer": f"http://localhost{referrer}"}

    reply = qe.client.post(action, data=fields | {"reason": "x" * 2**20}, headers=headers)

    assert reply.location == ("/" if "elsewhere" in referrer else referrer)
    assert "Not done: the body is larger than" in qe.open(reply.location).text


def test_nothing_of_a_strangers_form_is_kept(qe, page):
    action, fields = page.form_with("Waive")

    reply = qe.app.test_client().post(action, data=fields, headers=OWN_PAGE)

    assert reply.location == f"/sign-in?next={page.path}"


def test_an_older_tab_still_works_but_another_site_does_not(world, qe, page):
    def send(older, label, origin=OWN_PAGE, **typed):
        action, fields = older.form_with(label)
        return qe.client.post(action, data=fields | typed, headers=origin).status_code

    signing_in = Page(qe.client.get("/sign-in"))
    sign_in(qe.client, qe.token)

    assert send(page, "Waive", {"Origin": "http://localhost:81"}, reason="No.") == 403
    assert (send(page, "Waive", reason="Yes."), reasons(world)) == (303, ["Yes."])
    assert (send(page, "Sign out"), is_signed_in(qe.client)) == (303, False)
    assert (send(signing_in, "Sign in", token=qe.token), is_signed_in(qe.client)) == (303, True)


def test_behind_a_proxy_a_form_returns_under_its_prefix_and_never_to_another_site(qe, page):
    action, fields = page.form_with("Waive")
    mounted = {"environ_overrides": {"SCRIPT_NAME": "/crds"}}

    def goes_to(**typed):
        return qe.client.post(action, data=fields | typed, **mounted).location

    assert goes_to(reason="").startswith(f"/crds{page.path}?sent=")
    assert goes_to(reason="Yes.") == f"/crds{page.path}"
    assert goes_to(reason="Again.", form_page="//elsewhere.example.com") == "/crds/"


def test_a_doubt_about_filing_is_a_question_and_no_flag(world, qe, page):
    world.person.file("oc explain widgets is empty", status="ON_QA")

    asked = qe.press(page, "File in Bugzilla", component="Samples")
    assert "Bug 1 has no link, and may be about this fault" in asked.text
    assert ("--force" in asked.text, len(world.person.bugs())) == (False, 1)

    assert "Bug 2 is filed." in qe.press(asked, "File anyway").text
    assert world.person.bugs()[1]["component"] == "Samples"
