"""Every route in the application's URL map, against every kind of caller."""

import re
from itertools import product

import pytest
from sqlalchemy import select

from crdtrack.db.tables import metadata
from tests.support.reuse import set_up_once
from tests.support.routes import routes_of
from tests.support.signing_in import csrf, sign_in
from tests.support.world import WIDGETS, bad, good, nightly

# A new route is guarded, or else it is named here because it says nothing of the data.
OPEN = {
    "healthz",
    "readyz",
    "static",
    "openapi.openapi",
    "openapi.doc_url",
    "openapi.static",
    "session.sign_in",
    "session.sign_out",
    "session.to_provider",
    "session.from_provider",
}


def guarded_routes(client):
    found = [route for route in routes_of(client.application) if route.endpoint not in OPEN]
    assert {(r.is_api, r.writes) for r in found} >= set(product([True, False], repeat=2))
    return found


def walk(client, form=None, only=lambda _: True):
    routes = filter(only, guarded_routes(client))
    return {route: client.open(route.path, method=route.method, data=form) for route in routes}


def outcome(reply):
    if reply.status_code == 401 or (reply.location or "").startswith("/sign-in"):
        return "asked who"
    if reply.status_code >= 500:
        return "failed"
    return "refused" if reply.status_code == 403 else "let in"


def unexpected(replies, expected):
    outcomes = {route: outcome(reply) for route, reply in replies.items()}
    return {route: found for route, found in outcomes.items() if found not in expected(route)}


def everything_stored(world):
    """But for when Bugzilla was last read: some reports ask it again, whoever is reading."""
    with world.service.database.read() as tx:
        return {
            name: sorted(map(repr, tx.execute(select(*(c for c in t.c if c.name != "read_at")))))
            for name, t in metadata.tables.items()
            if name not in ("products", "sweeps")
        }


@pytest.fixture
@set_up_once
def filled(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    world.advisory(world.linked_bug())
    world.waive()
    return world


@pytest.fixture
def browser_for(client_for, token_for):
    def make(role):
        browser = client_for()
        assert sign_in(browser, token_for(role)).status_code == 303
        return browser

    return make


def test_every_route_asks_a_stranger_who_they_are(filled, client_for):
    nobody, guesser = client_for(), client_for()
    guesser.environ_base["HTTP_AUTHORIZATION"] = "Bearer crdtrack_guess"
    before = everything_stored(filled)

    for client in (nobody, guesser):
        assert unexpected(walk(client, csrf(client)), lambda _: ["asked who"]) == {}
    assert nobody.get("/api/v1/streams").headers["WWW-Authenticate"].lower() == "bearer"
    assert everything_stored(filled) == before


def test_a_viewer_changes_nothing_by_token_or_by_session(filled, client_for):
    script, browser = client_for("viewer"), client_for()
    sign_in(browser, script.environ_base["HTTP_AUTHORIZATION"].removeprefix("Bearer "))
    before = everything_stored(filled), filled.person.bugs()

    by_token, by_session = walk(script), walk(browser, csrf(browser))

    reads = ["let in", "refused"]
    assert unexpected(by_token, lambda r: ["refused"] if r.writes else reads) == {}
    for route, reply in by_session.items():
        wanted = "asked who" if route.writes and route.is_api else outcome(by_token[route])
        assert (route, outcome(reply)) == (route, wanted)
    assert (everything_stored(filled), filled.person.bugs()) == before


def test_anonymous_reading_is_a_viewers_and_excuses_no_wrong_token(filled, client_for):
    filled.configure(anonymous_read=True)
    nobody, viewer = client_for(), walk(client_for("viewer"))
    before = everything_stored(filled)

    replies = walk(nobody, csrf(nobody))

    assert unexpected(replies, lambda r: ["asked who" if r.writes else outcome(viewer[r])]) == {}
    assert nobody.get("/api/v1/streams", headers={"Authorization": "Bearer x"}).status_code == 401
    assert everything_stored(filled) == before


@pytest.mark.parametrize("role", ["viewer", "qe"])
def test_a_role_is_refused_only_what_names_a_higher_one(filled, client_for, role):
    refused = {
        r: reply.text for r, reply in walk(client_for(role)).items() if reply.status_code == 403
    }

    higher = "needs the (qe|admin) role" if role == "viewer" else "needs the admin role"
    assert [route for route, text in refused.items() if not re.search(higher, text)] == []
    assert {r.method for r in refused if "/tokens" in r.path} == {"GET", "POST", "DELETE"}
    assert "/api/v1/failures" not in {route.path for route in refused}


def test_an_admin_is_let_in_everywhere(filled, client_for):
    assert unexpected(walk(client_for("admin")), lambda _: ["let in"]) == {}


def test_no_form_is_taken_without_its_csrf_token(filled, browser_for):
    browser, other = browser_for("admin"), browser_for("qe")
    before = everything_stored(filled)

    def expected(route):
        return ["asked who" if route.is_api else "refused"]

    for form in (None, {"csrf_token": "é"}, csrf(other)):
        assert unexpected(walk(browser, form, only=lambda r: r.writes), expected) == {}
    assert everything_stored(filled) == before


def test_every_page_keeps_to_the_content_security_policy(filled, browser_for):
    browser = browser_for("admin")
    pages = {r.path: reply for r, reply in walk(browser, only=lambda r: not r.is_api).items()}
    pages |= {path: browser.get(path) for path in ("/sign-in", "/api/v1/", "/nothing")}

    for path, reply in pages.items():
        policy = reply.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        inline = r"<style|<script(?![^>]* src=)|<[^>]* (?:style|on[a-z]+)=|=\"javascript:"
        assert (path, re.findall(inline, reply.text)) == (path, [])


def test_every_route_of_the_api_is_in_its_document_with_its_guard(filled, client_for):
    filled.configure(anonymous_read=True)
    nobody = client_for()
    paths = nobody.get("/api/v1/openapi.json").json["paths"]
    described = {(verb, path): each for path in paths for verb, each in paths[path].items()}

    replies = walk(nobody, only=lambda route: route.is_api)

    real = {
        (r.method.lower(), r.template): outcome(reply) == "let in" for r, reply in replies.items()
    }
    assert {route: {} in each["security"] for route, each in described.items()} == real


def test_only_its_number_leaves_a_restricted_bug_without_the_grant(world, client_for):
    (world.folder / "key").write_text("human")
    world.arrives(nightly(2), bad())
    bug = world.linked_bug()
    world.person.update(bug, summary="Embargoed flaw", groups=["embargoed"])
    world.advisory(bug)
    outsider, insider = client_for("admin"), client_for("viewer", sees_restricted=True)

    link = outsider.post(f"/api/v1/bugs/{bug}/links", json={"crd": WIDGETS, "check": "explain"})
    seen = {route: reply.text for route, reply in walk(outsider).items()} | {"link": link.text}

    secret = 'Embargoed|openshift-controller-manager|"ON_QA"'
    assert [route for route, text in seen.items() if re.search(secret, text)] == []
    assert link.status_code == 403
    assert insider.get(f"/api/v1/bugs/{bug}").json["summary"] == "Embargoed flaw"
