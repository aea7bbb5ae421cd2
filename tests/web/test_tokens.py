import pytest


def status_with(client, token):
    return client.get("/api/v1/streams", headers={"Authorization": f"Bearer {token}"}).status_code


def test_a_token_is_printed_alone_stored_hashed_listed_and_revoked(world, client_for):
    token = world.run("token", "create", "ci", "--role", "viewer").stdout.removesuffix("\n")
    assert status_with(client_for(), token) == 200
    assert not any(token.encode() in f.read_bytes() for f in world.folder.glob("crdtrack.db*"))
    listed = world.run("token", "list").stdout.splitlines()[1].split()
    assert (listed[:3], listed[-1]) == (["ci", "viewer", "no"], "never")

    world.run("token", "revoke", "ci")

    assert status_with(client_for(), token) == 401
    assert world.run("token", "list").stdout.startswith("No tokens")


def test_a_token_expires_and_only_then_frees_its_name(world, client_for):
    admin = client_for("admin")
    wanted = {"name": "ci", "role": "qe", "expires_in": "2h"}
    first = admin.post("/api/v1/tokens", json=wanted).json["token"]
    world.wait(hours=1)
    assert status_with(admin, first) == 200
    assert admin.post("/api/v1/tokens", json=wanted).status_code == 409

    world.wait(hours=1)

    assert status_with(admin, first) == 401
    assert [t["expired"] for t in admin.get("/api/v1/tokens").json["tokens"]] == [False, True]
    second = admin.post("/api/v1/tokens", json=wanted).json["token"]
    assert (status_with(admin, first), status_with(admin, second)) == (401, 200)


def test_an_admin_pages_through_tokens_and_revokes_one_and_no_secret_shows(world, client_for):
    admin = client_for("admin")
    token = admin.post("/api/v1/tokens", json={"name": "night ci", "role": "qe"}).json["token"]

    first = admin.get("/api/v1/tokens?limit=1")
    second = admin.get(f"/api/v1/tokens?limit=1&after={first.json['next']}")
    revoked = admin.delete("/api/v1/tokens/night ci")

    assert (second.json["tokens"], second.json["next"]) == ([revoked.json], None)
    assert revoked.json["created_by"] == "admin-False"
    assert status_with(admin, token) == 401
    trail = world.run("audit", "--format", "json").stdout
    assert "token.revoke" in trail
    assert token not in second.text + trail


def test_the_grant_for_restricted_bugs_is_given_only_by_one_who_has_it(client_for):
    wanted = {"name": "security", "role": "viewer", "sees_restricted": True}

    assert client_for("admin").post("/api/v1/tokens", json=wanted).status_code == 403
    assert client_for("admin", True).post("/api/v1/tokens", json=wanted).status_code == 201


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("name", ["", "..", "a/b", "a\nb", " a", "x" * 129, "crdtrack", "anonymous"]),
        ("expires_in", ["", "0d", "-1d", "soon", "90", f"{10**9}d"]),
    ],
)
def test_an_unusable_name_or_lifetime_is_refused(client_for, key, values):
    admin = client_for("admin")

    for value in values:
        reply = admin.post("/api/v1/tokens", json={"name": "ci", "role": "qe", key: value})
        assert (value, reply.status_code) == (value, 422)
