"""What events hold, who gets them, and who may read them."""

from pathlib import Path
from types import SimpleNamespace

import jsonschema
import pytest
import yaml

from crdtrack.features import registry
from crdtrack.model.errors import BadInput
from crdtrack.model.messages import EVENT_TYPES
from crdtrack.model.people import SERVICE
from crdtrack.outbox.events import MOST_BYTES
from crdtrack.outbox.views import list_event_types
from crdtrack.service import load_config
from tests.outbox.helpers import a_round, api, happens, hook
from tests.support.world import GADGETS, WIDGETS, bad, good, nightly, untyped

TYPES = {
    each.type: each for each in list_event_types(SimpleNamespace(registry=registry), SERVICE).types
}


def test_every_type_of_event_has_a_schema():
    assert tuple(TYPES) == EVENT_TYPES


@pytest.mark.parametrize("kind", TYPES)
def test_each_type_has_the_version_and_fields_that_receivers_were_promised(kind):
    promised = yaml.safe_load(Path(__file__).with_name("event_fields.yaml").read_text())[kind]
    schema = TYPES[kind].data_schema
    models = [schema, *schema.get("$defs", {}).values()]
    fields = {name for model in models for name in model.get("properties", ())}

    assert (TYPES[kind].version, fields) == (promised["version"], set(promised["fields"]))


def test_messages_fit_the_served_schemas_and_are_what_the_api_lists(world):
    world.configure_bugzilla(actions=["verify", "send_back"])
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    world.linked_bug()
    world.arrives(nightly(3), good(1))
    world.arrives(nightly(28), bad(1))
    happens(world)
    a_round(world)
    client = api(world, "viewer")
    served = {each["type"]: each for each in client.get("/api/v1/event-types").json["types"]}
    events = client.get("/api/v1/events").json["events"]

    for message in world.receiver.messages:
        jsonschema.validate(message["data"], served[message["type"]]["data_schema"])
        assert (message["version"], message["truncated"]) == (1, False)
    assert sorted(map(str, world.sent())) == sorted(str(event["data"]) for event in events)
    assert {
        f"{nightly(2)} has 1 new or worsened failure",
        f"{nightly(3)} fixes 1 failure",
        f"Bug 1 is verified in {nightly(3)}",
        f"Bug 1 failed QA in {nightly(28)}",
        "Stream nightly is stale",
    } <= {event["headline"] for event in events}


def test_a_message_fits_the_limit_in_bytes_whatever_the_crds_hold(world, receiver):
    world.configure(webhooks=[hook(receiver)])
    fields = [f"{'界' * 5000}{number}" for number in range(5)]
    world.arrives(nightly(1), untyped(), kubernetes="1.15.0")
    world.arrives(nightly(2), untyped(*fields), kubernetes="1.15.0")

    (request,) = receiver.requests
    assert len(request.body) <= MOST_BYTES
    assert request.json["truncated"]
    assert "界…" in str(request.json["data"]["failures"])
    jsonschema.validate(request.json["data"], TYPES["build.regressed"].data_schema)


def test_each_destination_gets_only_the_part_that_it_asked_for(world, receiver):
    filters = {
        "gadgets": {"operators": ["gadget"]},
        "widgets": {"operators": ["widget"], "releases": ["openshift/4.3.z"]},
        "verdicts": {"types": ["bug.verified"], "releases": ["4.3"]},
        "next": {"releases": ["4.30", "cnv/4.3"]},
    }
    hooks = [hook(receiver, n, url=f"{receiver.url}/{n}", **only) for n, only in filters.items()]
    world.configure(webhooks=hooks, owners={GADGETS: "gadget"})
    world.arrives(nightly(1), good(), good(name=GADGETS))
    world.arrives(nightly(2), bad(), bad(name=GADGETS))
    world.linked_bug()
    world.arrives(nightly(3), good(1), bad(name=GADGETS))

    got = sorted(
        (each.path.rpartition("/")[2], each.json["type"], data.get("count"), about["crd"])
        for each in receiver.requests
        for data in [each.json["data"]]
        for about in data.get("failures") or data["links"]
    )
    assert got == [
        ("gadgets", "build.regressed", 1, GADGETS),
        ("verdicts", "bug.verified", None, WIDGETS),
        ("widgets", "bug.verified", None, WIDGETS),
        ("widgets", "build.recovered", 1, WIDGETS),
        ("widgets", "build.regressed", 1, WIDGETS),
    ]


def test_events_are_recorded_with_no_destination_and_paged_newest_first(world, receiver):
    world.configure(webhooks=[])
    for key in (1, 2, 3, 3):
        happens(world, key, problem=f"p{key}")
    world.configure(webhooks=[hook(receiver)])
    happens(world, 3)
    a_round(world)
    client = api(world, "viewer")

    first = client.get("/api/v1/events?limit=2&type=stream.stale").json
    rest = client.get(f"/api/v1/events?limit=2&after={first['next']}").json

    assert [e["data"]["problem"] for e in first["events"] + rest["events"]] == ["p3", "p2", "p1"]
    assert (rest["next"], receiver.requests) == (None, [])
    assert client.get("/api/v1/events?type=bug.verified").json["events"] == []


def test_a_bug_that_is_restricted_later_is_only_a_number_to_readers_and_replays(world, receiver):
    slack = {"name": "chat", "url": receiver.url, "format": "slack", "types": ["bug.verified"]}
    world.configure(webhooks=[slack])
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.arrives(nightly(2), good())
    world.person.restrict(bug)
    world.sync()
    admin, granted = api(world, "admin"), api(world, "viewer", sees_restricted=True)

    (event,) = admin.get(f"/api/v1/events?bug={bug}").json["events"]
    (sent,) = admin.get("/api/v1/deliveries").json["deliveries"]
    admin.post("/api/v1/destinations/chat/replay", json={"delivery": sent["id"]})
    world.sync()

    assert event["data"] == {"bug": bug, "restricted": True}
    jsonschema.validate(event["data"], TYPES["bug.verified"].data_schema)
    assert (WIDGETS in str(event), sent["event"]) == (False, event["id"])
    before, after = [request.json["text"] for request in receiver.requests]
    assert (WIDGETS in before, after) == (True, f"Bug {bug} is verified\n• It is restricted.")
    assert WIDGETS in granted.get(f"/api/v1/events?bug={bug}").text
    assert len(granted.get("/api/v1/deliveries").json["deliveries"]) == 2


def test_only_an_admin_tests_and_replays_and_only_webhooks(world, receiver):
    world.configure(webhooks=[hook(receiver)])
    qe, admin = api(world, "qe"), api(world, "admin")

    def status(client, path, **body):
        return client.post(f"/api/v1/destinations/{path}", json=body).status_code

    assert (status(qe, "team/test"), status(qe, "team/replay"), receiver.requests) == (403, 403, [])
    assert admin.post("/api/v1/destinations/team/test").json["state"] == "delivered"
    assert (status(admin, "other/test"), status(admin, "bugzilla/replay")) == (404, 409)
    assert status(admin, "team/replay", delivery=99) == 404
    assert qe.get("/api/v1/audit?action=webhook.test").json["entries"][0]["actor"] == "admin-False"
    assert "T0KEN" not in qe.get("/api/v1/destinations").text


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("name: a, format: slack", "exactly one of url, url_env and url_file"),
        ("url_env: A, format: slack", "needs a name"),
        ("name: bugzilla, url_env: A, format: slack", "is taken"),
        ("name: a, url_env: A, secret_env: B, types: [bug.verifed]", "did you mean bug.verified"),
        ("name: a, url_env: A, secret_env: B, types: [bugzilla.update]", "not a type of event"),
        ("name: a, url_env: A, secret_env: B, releases: [four]", "not a release"),
        ("name: a, url_env: A, secret_env: B, timeout: 10m", "at most 60s"),
        ("name: a, url_env: A, format: slack, previous_secret_env: B", "one of secret_env"),
    ],
)
def test_a_wrong_destination_is_refused_with_its_cause(tmp_path, settings, complaint):
    (tmp_path / "config.yaml").write_text(f"webhooks: [{{{settings}}}]")

    with pytest.raises(BadInput, match=rf"webhooks\[0\].*{complaint}"):
        load_config(tmp_path / "config.yaml")
