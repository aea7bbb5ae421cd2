"""A manifest at an https:// URL, as a target."""

import io
import json
import zipfile

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from crdtrack.model.errors import BadInput, Forbidden
from crdtrack.model.people import Actor, Role
from crdtrack.verification.actions import add_broken
from tests.support.crds import as_yaml, field, root, v1
from tests.support.registry import LoopbackServer, Reply
from tests.support.world import WIDGETS, bad, nightly, stream

SECRET = "hunter2"


class Forge(LoopbackServer):
    def serve(self, request):
        return self.replies.get(request.path, Reply(404))


@pytest.fixture
def forge(certificate):
    with Forge(certificate) as server:
        server.replies = {"/crds.yaml": Reply(body=as_yaml(bad()))}
        yield server


@pytest.fixture
def run(certificate):
    def invoke(*arguments):
        command = [*arguments, "--ca-file", str(certificate[0])]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    return invoke


def moved(location):
    return Reply(302, headers={"Location": location})


def test_a_release_asset_is_followed_to_its_storage(forge, certificate, run):
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        archive.writestr("crds/a.yaml", as_yaml(bad()))
    with Forge(certificate) as storage:
        storage.replies = {f"/1?sig={SECRET}": Reply(body=as_yaml(bad()))}
        forge.replies["/latest.yaml"] = moved("/v1.yaml")
        forge.replies["/v1.yaml"] = moved(f"{storage.url}/1?sig={SECRET}")
        forge.replies["/all.zip?raw=true"] = Reply(body=zipped.getvalue())
        targets = [f"{forge.url}/latest.yaml", f"{forge.url}/all.zip?raw=true"]
        done = run("check", *targets, "--check", "explain", "--format", "json")
    found = [(each["file"], each["outcome"]) for each in json.loads(done.stdout)["results"]]
    assert found == [(targets[0], "fail"), (f"{targets[1]}/crds/a.yaml", "fail")]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(404), "404 Not Found"),
        (Reply(body=b"\n<!DOCTYPE html><title>crds.yaml</title>"), "raw file"),
        (Reply(body=as_yaml(bad()), cut=True), "cut short"),
        (Reply(body=b"#" * 5000), "larger than the limit"),
        (moved("/crds.yaml"), "redirects without end"),
    ],
)
def test_what_is_not_the_whole_manifest_is_no_answer(forge, run, monkeypatch, reply, words):
    monkeypatch.setattr("crdtrack.sources.limits.FILE_BYTES", 4000)
    forge.replies["/crds.yaml"] = reply
    done = run("check", f"{forge.url}/crds.yaml")
    assert (done.exit_code, words in done.stderr) == (2, True)


def test_nothing_is_read_without_tls(forge, run):
    with Forge() as plain:
        forge.replies["/crds.yaml"] = moved(f"{plain.url}/crds.yaml")
        assert "without TLS" in run("check", f"{forge.url}/crds.yaml", "--plain-http").stderr
        assert "must start with https://" in run("check", f"{plain.url}/crds.yaml").stderr
    assert plain.requests == []


@pytest.mark.parametrize(
    ("form", "status"),
    [
        ("https://{}/crds.yaml?ref=v1&token=hunter2", 1),
        ("https://{}/absent.yaml?hunter2", 2),
        ("https://me:hunter2@{}/crds.yaml", 2),
        ("https://me:hunter2/x@{}/crds.yaml", 2),
        ("https://hunter2@{}/crds.yaml", 2),
        ("http://{}/crds.yaml?token=hunter2", 2),
        ("git:https://hunter2@{}/repo@main", 2),
    ],
)
def test_no_output_shows_a_credential(forge, run, form, status):
    forge.replies[f"/crds.yaml?ref=v1&token={SECRET}"] = forge.replies.pop("/crds.yaml")
    url = form.format(forge.host)
    checks = [run("check", url, "--format", each) for each in ("text", "json", "junit")]
    others = [run("diff", url, url, "--format", "json"), run("explain", url, "gadgets")]
    assert [done.exit_code for done in checks] == [status] * 3
    assert SECRET not in "".join(done.output for done in checks + others)


def test_a_streams_against_can_be_a_url(forge, certificate, world):
    forge.replies[f"/old.yaml?token={SECRET}"] = Reply(body=as_yaml(v1(root({"a": field()}))))
    against = {"against": f"{forge.url}/old.yaml?token={SECRET}", "kubernetes": "1.16.2"}
    world.configure(
        streams=[stream("nightly", **against)], registries={"ca_file": str(certificate[0])}
    )
    world.arrives(nightly(1), v1(root({"a": field()})))
    world.arrives(nightly(2), v1(root({"b": field()})))

    failure = world.failure(WIDGETS, "compatibility")
    assert f"{forge.url}/old.yaml?hidden-" in str(failure)
    assert SECRET not in f"{failure}{world.sent()}"
    assert len(forge.requests) == 1

    with pytest.raises(Forbidden):
        add_broken(world.service, Actor("qe", Role.ADMIN), world.linked_bug(), forge.url + "/a:b")
    assert len(forge.requests) == 1
    with pytest.raises(BadInput, match="must not hold a login"):
        world.configure(streams=[stream("nightly", against=f"https://{SECRET}@{forge.host}/a")])
