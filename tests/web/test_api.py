import gzip
import json
from collections import defaultdict

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from sqlalchemy import Engine, event

from tests.support.reuse import set_up_once
from tests.support.routes import routes_of
from tests.support.world import GADGETS, WIDGETS, bad, ci, good, nightly


@pytest.fixture
@set_up_once
def filled(world):
    world.arrives(nightly(1), good(), good(name=GADGETS))
    world.arrives(nightly(2), bad(), bad(name=GADGETS))
    world.advisory(world.linked_bug(), world.linked_bug(GADGETS))
    world.arrives(ci(3), good(), bad(name=GADGETS))
    world.waive()
    world.waive(GADGETS)
    return world


def test_the_openapi_document_is_valid_and_describes_the_replies(filled, client_for):
    client = client_for("admin")
    document = client.get("/api/v1/openapi.json").json
    validate(document)

    for route in routes_of(client.application):
        if operation := document["paths"].get(route.template, {}).get(route.method.lower()):
            reply = client.open(route.path, method=route.method, json={} if route.writes else None)
            status, described = str(reply.status_code), operation["responses"]
            assert status in described or reply.status_code >= 400, route
            if reply.data:
                content = described.get(status, described["default"])["content"]
                schema = content[reply.mimetype]["schema"] | {"components": document["components"]}
                Draft202012Validator(schema).validate(reply.json if reply.is_json else reply.text)


def test_no_two_different_schemas_share_a_name(client):
    """The document would hold only one of them, and so misdescribe the other's routes."""
    shapes = defaultdict(set)
    for routes in client.application.blueprints.values():
        for name, schema in getattr(routes, "components_schemas", {}).items():
            shapes[name].add((*(schema.properties or ()), *(schema.enum or ())))

    assert shapes
    assert {name: found for name, found in shapes.items() if len(found) > 1} == {}


@pytest.mark.parametrize("resource", ["builds", "results", "failures", "bugs", "waivers"])
def test_paging_one_by_one_gives_the_whole_list(filled, client, resource):
    whole = client.get(f"/api/v1/{resource}").json
    paged, query = [], {"limit": 1}
    while query.get("after", "") is not None:
        page = client.get(f"/api/v1/{resource}", query_string=query).json
        paged += page[resource]
        query["after"] = page["next"]

    assert len(paged) > 1
    assert (paged, None) == (whole[resource], whole["next"])


@pytest.mark.parametrize("resource", ["builds", "results", "failures", "bugs"])
def test_a_longer_page_takes_no_more_queries(filled, client, resource):
    statements = []

    def count(*arguments):
        statements[-1] += 1

    event.listen(Engine, "before_cursor_execute", count)
    for limit in (1, 100):
        statements.append(0)
        client.get(f"/api/v1/{resource}?limit={limit}")
    event.remove(Engine, "before_cursor_execute", count)

    assert statements[0] == statements[1] > 0


def test_results_are_read_by_operator_and_version(filled, client):
    def outcomes(**query):
        results = client.get("/api/v1/results", query_string=query | {"check": "explain"}).json
        return [(result["crd"], result["outcome"]) for result in results["results"]]

    assert outcomes(operator="widget", version=ci(3)) == [(GADGETS, "fail"), (WIDGETS, "pass")]
    assert outcomes(operator="other", version=ci(3)) == []


def test_the_api_and_the_command_line_give_the_same_data(filled, client):
    for path, command in (
        ("failures", ["failures"]),
        (f"failures?crd={GADGETS}&regression=true", ["failures", "--crd", GADGETS, "--regression"]),
        ("failures?regression=false", ["failures", "--no-regression"]),
        ("builds?state=pending", ["build", "list", "--state", "pending"]),
        ("audit?after=3&limit=1", ["audit", "--after", 3, "--limit", 1]),
        ("advisories/RHBA-2020:0062/readiness", ["advisory", "status", "RHBA-2020:0062"]),
    ):
        assert client.get(f"/api/v1/{path}").json == filled.run(*command, "--format", "json").json


def test_a_failure_is_linked_once_however_often_it_is_asked_and_can_be_unlinked(world, client):
    world.arrives(nightly(1), bad())
    bug, failure = world.person.file("Empty"), f"/api/v1/failures/{world.failure().id}"

    for _ in range(2):
        linked = client.post(f"{failure}/bugs", json={"bug": bug})
    assert (len(linked.json["links"]), client.get(failure).json["bugs"]) == (1, [bug])

    client.delete(f"/api/v1/bugs/{bug}/links", query_string={"crd": WIDGETS, "check": "explain"})
    assert client.get(failure).json["bugs"] == []


def test_a_bug_for_another_release_is_not_this_failures_bug(world):
    world.arrives(nightly(1), bad())
    world.linked_bug(target="4.2.0")

    assert world.failure().bugs == []


def test_a_waiver_is_in_the_name_of_the_token(filled, client):
    waiver = {"release": "openshift/4.3", "crd": WIDGETS, "check": "explain", "reason": "<b>No</b>"}

    reply = client.post("/api/v1/waivers", json=waiver)

    assert (reply.status_code, reply.json["author"]) == (201, "qe-False")
    assert reply.json["reason"] == "<b>No</b>"


MISTAKES = [
    ("GET", "failures?relase=4.3", None, 422, "did you mean release"),
    ("GET", "streams?limit=1", None, 422, "no such parameter"),
    ("GET", "failures?state=open&state=fixed", None, 422, "only once"),
    ("GET", "failures?release=4.9", None, 404, "4.9"),
    ("GET", "results?after=1", None, 422, "after"),
    ("GET", f"bugs/{10**30}", None, 422, "bug"),
    ("GET", "advisories/RHBA-2020:0063/readiness", None, 404, "did you mean RHBA-2020:0062"),
    ("GET", "advisories/1/readiness?build=nope", None, 404, "nope"),
    ("GET", "nothing", None, 404, ""),
    ("PUT", "failures", None, 405, ""),
    ("POST", "advisories", None, 422, "name: Field required"),
    ("POST", "advisories", [], 422, "JSON object"),
    ("POST", "bugs/1/verification", {"approve": "yes"}, 422, "approve"),
    ("POST", "advisories", {"name": "A", "release": 4.10}, 422, "release"),
    ("POST", "advisories", {"name": "A", "release": "4.3", "bugs": [99]}, 404, "no bug 99"),
    ("POST", "advisories", {"name": "RHBA-2020:0062", "release": "4.3"}, 409, "exists"),
    ("POST", "advisories", {"name": "x" * 2_000_000}, 413, "web.largest_body_kib"),
    ("POST", "bugs/1/links", {"crd": WIDGETS, "check": "explian"}, 422, "did you mean explain"),
    ("POST", "bugs/1/links", {"crd": "\ud800", "check": "explain"}, 422, "crd"),
]


def test_errors_are_problem_documents(filled, client):
    for method, path, body, status, saying in MISTAKES:
        reply = client.open(f"/api/v1/{path}", method=method, json=body)

        assert (path, reply.status_code, reply.json["status"]) == (path, status, status)
        assert reply.mimetype == "application/problem+json"
        assert saying in reply.json["detail"]


def test_a_body_with_no_required_field_may_be_left_out_but_not_garbled(world, client):
    world.arrives(nightly(1), bad())
    path = f"/api/v1/bugs/{world.linked_bug()}/verification"
    described = client.get("/api/v1/openapi.json").json["paths"]

    assert client.post(path).status_code == 200
    assert client.post(path, data='{"approve": true}').status_code == 422
    assert not described["/api/v1/bugs/{bug}/verification"]["post"]["requestBody"]["required"]
    assert described["/api/v1/waivers"]["post"]["requestBody"]["required"]


def test_the_openapi_document_follows_each_callers_prefix_and_encoding(client):
    path = "/api/v1/openapi.json"

    plain = client.get(path).json
    packed = client.get(path, headers={"Accept-Encoding": "gzip"})
    under = client.get(path, environ_overrides={"SCRIPT_NAME": "/under"}).json

    assert (packed.content_encoding, json.loads(gzip.decompress(packed.data))) == ("gzip", plain)
    assert (plain["servers"], under["servers"]) == ([{"url": "/"}], [{"url": "/under"}])


def test_linking_while_bugzilla_is_down_is_a_503(filled, client):
    filled.proxy.answer_503()

    assert client.post("/api/v1/failures/1/bugs", json={"bug": 1}).status_code == 503


def test_an_expectation_is_added_read_and_removed_without_a_restart(filled, client):
    document = {"name": "color", "crd": WIDGETS, "field": "spec.color", "exists": True}

    added = client.post("/api/v1/expectations", json=document)

    assert (added.status_code, added.json["streams"]["4.3.0-0.ci"]["outcome"]) == (201, "fail")
    assert client.get("/api/v1/expectations/color").json["document"] == document
    assert len(client.get("/api/v1/failures?check=expect:color").json["failures"]) == 1
    assert client.post("/api/v1/expectations", json=document | {"fild": "x"}).status_code == 422
    assert client.delete("/api/v1/expectations/color").status_code == 204
    assert client.get("/api/v1/failures?check=expect:color").json["failures"] == []


def test_an_anonymous_reader_gets_the_mirror_with_its_age_and_never_a_call_to_bugzilla(
    filled, client_for
):
    filled.configure(anonymous_read=True)
    nobody, before = client_for(), filled.proxy.requests

    for route in routes_of(nobody.application):
        nobody.open(route.path, method=route.method)
    ages = [
        nobody.get(f"/api/v1/{path}").json[field]
        for path, field in [
            ("bugs/1/current", "read_at"),
            ("backports/1", "mirrored_at"),
            ("advisories/1/readiness", "mirrored_at"),
            ("unattached-bugs?release=4.3", "mirrored_at"),
        ]
    ]

    assert all(ages)
    assert filled.proxy.requests == before
