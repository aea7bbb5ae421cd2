import re

from tests.support.world import WIDGETS, bad, nightly


def operations(client):
    paths = client.get("/api/v1/openapi.json").json["paths"]
    return [(verb, re.sub(r"\{\w+\}", "1", path)) for path in paths for verb in paths[path]]


def statuses(client, *, reading):
    chosen = [(verb, path) for verb, path in operations(client) if (verb == "get") == reading]
    assert len(chosen) > 4
    return {client.open(path, method=verb).status_code for verb, path in chosen}


def test_every_route_needs_a_token(client_for):
    nobody = client_for()

    assert statuses(nobody, reading=True) | statuses(nobody, reading=False) == {401}
    assert nobody.get("/api/v1/streams").headers["WWW-Authenticate"].lower() == "bearer"


def test_every_route_of_the_api_is_in_its_document(client):
    rules = [rule for rule in client.application.url_map.iter_rules() if "/api/" in rule.rule]
    ours = [rule for rule in rules if not rule.endpoint.startswith(("openapi.", "swagger."))]

    assert len(ours) == len(operations(client))


def test_a_viewer_reads_and_cannot_write(client_for):
    viewer = client_for("viewer")

    assert statuses(viewer, reading=True) == {200, 404}
    assert statuses(viewer, reading=False) == {403}


def test_anonymous_reading_opens_no_write_and_excuses_no_wrong_token(world, client_for):
    world.configure(anonymous_read=True)
    nobody = client_for()

    assert statuses(nobody, reading=True) == {200, 404}
    assert statuses(nobody, reading=False) == {401}
    assert nobody.get("/api/v1/streams", headers={"Authorization": "Bearer x"}).status_code == 401


def test_a_token_is_printed_alone_stored_hashed_and_can_be_revoked(world, client_for):
    token = world.run("token", "create", "ci", "--role", "viewer").stdout.removesuffix("\n")
    headers = {"Authorization": f"Bearer {token}"}
    assert client_for().get("/api/v1/streams", headers=headers).status_code == 200
    assert not any(token.encode() in f.read_bytes() for f in world.folder.glob("crdtrack.db*"))

    world.run("token", "revoke", "ci")

    assert client_for().get("/api/v1/streams", headers=headers).status_code == 401


def test_only_its_number_leaves_a_restricted_bug_without_the_grant(world, client_for):
    (world.folder / "key").write_text("human")
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.person.update(bug, summary="Embargoed flaw", groups=["embargoed"])
    world.advisory(bug)
    outsider, insider = client_for("admin"), client_for("viewer", sees_restricted=True)

    seen = "".join(outsider.get(path).text for verb, path in operations(outsider) if verb == "get")
    link = outsider.post(f"/api/v1/bugs/{bug}/links", json={"crd": WIDGETS, "check": "explain"})

    assert not re.search("Embargoed|ON_QA|openshift-controller-manager", seen + link.text)
    assert link.status_code == 403
    assert insider.get(f"/api/v1/bugs/{bug}").json["summary"] == "Embargoed flaw"
