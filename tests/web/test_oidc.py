import re
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

import pytest
import requests

from crdtrack.access.views import list_audit
from crdtrack.config.web import OidcConfig
from crdtrack.model.errors import BadInput
from crdtrack.model.people import SERVICE
from tests.support.oidc import CLIENT, SECRET, new_key, running_provider
from tests.support.signing_in import is_signed_in


@pytest.fixture
def provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def set_up(world, provider, client_for):
    """Configures the provider, and gives a browser."""
    (world.folder / "oidc").write_text(SECRET)

    def configure(**changes):
        settings = {
            "issuer": provider.url,
            "client_id": CLIENT,
            "client_secret_file": "oidc",
            "roles": {"admin": ["leads"], "qe": ["quality"], "viewer": ["staff"]},
            "sees_restricted": ["security"],
        }
        world.configure(web={"oidc": settings | changes, "trusted_proxies": ["127.0.0.1"]})
        return client_for()

    return configure


def visit_provider(browser, **query):
    """The address to which it sends the browser back."""
    away = browser.get("/sign-in/oidc", query_string=query).location
    return requests.get(away, allow_redirects=False, timeout=30).headers["Location"]


def sign_in(browser, **query):
    return browser.get(visit_provider(browser, **query))


def last_to_sign_in(world):
    (entry,) = list_audit(world.service, SERVICE, action="session.start", limit=1).entries
    return entry.actor, entry.details["role"], entry.details["sees_restricted"]


def test_a_person_signs_in_lands_where_they_were_going_and_stays_for_a_time(world, set_up):
    browser = set_up(label="Company SSO")
    assert "Sign in with Company SSO" in browser.get("/sign-in").text

    assert sign_in(browser, next="//evil.example").location == "/"
    assert sign_in(browser, next="/?release=4.3").location == "/?release=4.3"

    assert "tester" in browser.get("/").text
    assert browser.get("/api/v1/tokens").status_code == 403
    world.wait(hours=12)
    assert not is_signed_in(browser)


def test_groups_give_the_highest_role_and_apart_from_it_the_grant(world, provider, set_up):
    browser = set_up()

    for groups, role, grant in (
        (["staff", "leads", {"odd": 1}], "admin", False),
        (["staff", "security"], "viewer", True),
        ("quality", "qe", False),
        (["/leads", "/security"], "admin", True),
        (["/staff", "/other/leads", "/other/security"], "viewer", False),
    ):
        provider.person["groups"] = groups
        sign_in(browser)
        assert last_to_sign_in(world) == ("tester", role, grant)


def test_without_a_mapped_group_only_a_default_role_lets_a_person_in(world, provider, set_up):
    browser = set_up()
    for groups, why in ((["security", "Leads"], "in no group"), (None, "sent no groups claim")):
        provider.person["groups"] = groups
        reply = sign_in(browser)
        assert (reply.status_code, why in reply.text, is_signed_in(browser)) == (403, True, False)

    sign_in(set_up(default_role="viewer", default_role_for_everyone=True))

    assert last_to_sign_in(world) == ("tester", "viewer", False)


def test_claims_may_be_nested_or_come_from_userinfo_and_the_client_be_public(
    world, provider, set_up
):
    browser = set_up(groups_claim="realm.roles", name_claim="email", client_secret_file=None)
    provider.secret = None
    provider.userinfo |= {"realm": {"roles": ["leads"]}, "email": "qe@example.com"}

    sign_in(browser)

    assert last_to_sign_in(world) == ("qe@example.com", "admin", False)


def test_an_answer_that_does_not_prove_who_it_is_signs_nobody_in(provider, set_up):
    browser = set_up()
    faults = [
        {"claims": {"nonce": "another"}},
        {"claims": {"nonce": None}},
        {"claims": {"aud": "another"}},
        {"claims": {"aud": "another", "azp": CLIENT}},
        {"claims": {"iss": "https://other.example.com"}},
        {"claims": {"exp": 1}},
        {"claims": {"sub": None}},
        {"claims": {"groups": None}, "userinfo": {"sub": "u2", "groups": ["leads"]}},
        {"signing": new_key()},
        {"signing": new_key("unpublished")},
        {"reply": {"id_token": None}},
        {"reply": {"id_token": "nonsense"}},
        {"reply": {"id_token": "eyJhbGciOiJub25lIn0.eyJzdWIiOiJ1MSJ9."}},
        {"secret": "rotated"},
    ]

    for fault in faults:
        provider.reset()
        vars(provider).update(fault)
        assert (fault, sign_in(browser).status_code, is_signed_in(browser)) == (fault, 502, False)

    provider.reset()
    assert sign_in(browser).status_code == 303


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(set_up, client_for):
    browser, other = set_up(), client_for()
    answer = visit_provider(browser)
    assert other.get(answer).status_code == 403
    visit_provider(other)
    assert other.get(answer).status_code == 403

    assert browser.get(answer).status_code == 303
    assert browser.get(answer).status_code == 403
    assert not is_signed_in(other)


def test_a_code_that_was_issued_to_another_browser_fails_pkce(set_up, client_for):
    browser, other = set_up(), client_for()
    theirs, own = (parse_qs(urlsplit(visit_provider(each)).query) for each in (browser, other))

    reply = other.get("/sign-in/oidc/callback", query_string=own | {"code": theirs["code"]})

    assert (reply.status_code, is_signed_in(other)) == (502, False)


def test_a_refusal_by_the_provider_is_shown_as_text(set_up):
    browser = set_up()
    state = parse_qs(urlsplit(visit_provider(browser)).query)["state"]
    refusal = {"state": state, "error": "access_denied", "error_description": "<b>No</b>"}

    reply = browser.get("/sign-in/oidc/callback", query_string=refusal)

    assert (reply.status_code, "&lt;b&gt;No" in reply.text) == (403, True)


def test_nobody_signs_in_under_the_services_own_name(provider, set_up):
    provider.person["preferred_username"] = "crdtrack"

    assert sign_in(set_up()).status_code == 403


def test_a_provider_that_is_missing_or_not_the_configured_one_is_an_error_page(provider, set_up):
    assert set_up(issuer=f"{provider.url}/nothing").get("/sign-in/oidc").status_code == 503
    assert set_up(client_secret_file="missing").get("/sign-in/oidc").status_code == 503
    provider.metadata["issuer"] = "https://other.example.com"
    assert set_up().get("/sign-in/oidc").status_code == 502


def test_the_callback_is_at_the_public_url_or_else_where_the_proxy_says(world, set_up, client_for):
    def callback(browser, **options):
        headers = {"X-Forwarded-Proto": "https", "X-Forwarded-Prefix": "/crds"}
        away = browser.get("/sign-in/oidc", headers=headers, **options).location
        return parse_qs(urlsplit(away).query)["redirect_uri"]

    assert callback(set_up()) == ["https://localhost/crds/sign-in/oidc/callback"]
    world.configure(public_url="https://qe.example.com/crds/")
    assert callback(client_for(), base_url="https://qe.example.com") == [
        "https://qe.example.com/crds/sign-in/oidc/callback"
    ]


def test_a_sign_in_that_starts_under_another_name_moves_to_the_public_one(world, set_up):
    world.configure(public_url="http://qe.example.com")
    browser = set_up()

    moved = browser.get("/sign-in/oidc", query_string={"next": "/failures"}).location
    assert moved.startswith("http://qe.example.com/sign-in/oidc?")
    back = requests.get(browser.get(moved).location, allow_redirects=False, timeout=30)
    assert browser.get(back.headers["Location"]).location == "/failures"
    # As behind a proxy that rewrites the host.
    assert "/authorize?" in browser.get(moved.replace("qe.example.com", "localhost")).location


def test_settings_that_cannot_work_are_refused_by_name(set_up):
    for changes, saying in (
        ({"issuer": "http://sso.example.com"}, "web.oidc.issuer: must be an https://"),
        ({"roles": {}}, "nobody could sign in"),
        ({"roles": {"owner": ["leads"]}}, "'viewer', 'qe' or 'admin'"),
        ({"client_secret_env": "SECRET"}, "not both"),
        ({"default_role": "viewer"}, "must say who gets the default_role"),
        ({"default_role_domains": ["example.com"]}, "says who gets the default_role, and has none"),
        (
            {
                "default_role": "qe",
                "default_role_domains": ["a"],
                "default_role_for_everyone": True,
            },
            "either restrict it",
        ),
    ):
        with pytest.raises(BadInput, match=saying):
            set_up(**changes)


DOMAIN = {"default_role_domains": ["Example.com"]}
GOOGLE = DOMAIN | {"issuer": "https://accounts.google.com"}
TENANT = {"default_role_claims": {"tid": ["ours"]}}
ADDRESS = {"email": "qe@example.COM", "email_verified": True}


@pytest.mark.parametrize(
    ("keys", "claims", "role"),
    [
        (DOMAIN, ADDRESS, "viewer"),
        (DOMAIN, ADDRESS | {"email_verified": False}, None),
        (DOMAIN, {"email": "qe@example.com"}, None),
        (DOMAIN, ADDRESS | {"email": "qe@not-example.com"}, None),
        (DOMAIN, ADDRESS | {"email": "example.com"}, None),
        (DOMAIN, {"groups": ["leads"]}, "admin"),
        (GOOGLE, ADDRESS, None),
        (GOOGLE, ADDRESS | {"hd": "example.com"}, "viewer"),
        (TENANT, {"tid": "ours"}, "viewer"),
        (TENANT, {"tid": "theirs"}, None),
        (TENANT | DOMAIN, {"tid": "ours"}, None),
    ],
)
def test_the_default_role_goes_only_to_those_whom_the_config_names(keys, claims, role):
    usual = {
        "issuer": "https://sso.example.com",
        "client_id": CLIENT,
        "roles": {"admin": ["leads"]},
    }

    assert OidcConfig(**usual | keys, default_role="viewer").role_of(claims) == role


def test_the_address_for_the_default_role_may_come_from_userinfo(provider, set_up):
    browser = set_up(default_role="viewer", **DOMAIN)
    provider.person["groups"] = ["guests"]
    refusal = sign_in(browser)
    assert (refusal.status_code, "these groups: guests" in refusal.text) == (403, True)

    provider.userinfo |= ADDRESS
    assert sign_in(browser).status_code == 303


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"groups": ["<b>", "/leads"]}, "role admin; .* sent these groups: /leads, &lt;b&gt;"),
        ({"groups": None}, "role viewer; the identity provider sent no groups claim"),
        ({"groups": None, "_claim_names": {"groups": "src1"}}, "too many groups"),
        ({"groups": [*(str(uuid4()) for _ in range(199)), "quality"]}, r"quality, .* and \d+ more"),
    ],
)
def test_a_person_is_shown_which_groups_arrived(provider, set_up, claims, words):
    browser = set_up(default_role="viewer", default_role_for_everyone=True)
    provider.claims = claims

    assert len(sign_in(browser).headers["Set-Cookie"]) < 4000
    assert re.search(words, browser.get("/").text)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({}, r"\[ok\] +oidc"),
        ({"secret": "rotated"}, "oidc: .* refuses the client crdtrack or its secret"),
        ({"metadata": {"issuer": "https://other.example.com"}}, "oidc: .*other.example.com"),
        ({"metadata": {"jwks_uri": "http://127.0.0.1:1"}}, "oidc: .* gave no usable answer"),
    ],
)
def test_doctor_tries_the_issuer_and_the_secret(world, provider, set_up, fault, words):
    set_up()
    vars(provider).update(fault)

    ran = world.run("doctor")

    assert (ran.status, SECRET in ran.stdout) == (1 if fault else 0, False)
    assert re.search(words, ran.stdout)
