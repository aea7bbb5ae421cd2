"""The release controller as a source, against written replies."""

import json
from contextlib import closing

import pytest

from crdtrack.model.builds import TEXT_CHARACTERS, Commit, Phase
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.base import Listing
from crdtrack.sources.controller import ControllerSource
from tests.sources.samples import WHOLE, contents
from tests.support.controller import FakeController, json_reply, text_reply
from tests.support.registry import Reply

STREAM = "4.20.0-0.nightly"
REPOSITORY = "https://github.com/example/widgets"
ENDS = {"from": {"name": "old"}, "to": {"name": "new"}}


@pytest.fixture
def controller():
    with FakeController() as controller:
        controller.add_stream(STREAM)
        yield controller


@pytest.fixture
def source(controller):
    with closing(ControllerSource(controller.url, STREAM, RegistryAccess())) as source:
        yield source


@pytest.fixture
def changelog(controller, source):
    def given(reply, old="old", new="new"):
        controller.intercept = lambda _: reply if isinstance(reply, Reply) else json_reply(reply)
        return source.changelog(old, new)

    return given


def updated(*commits, name="widgets"):
    return {"name": name, "path": f"{REPOSITORY}/tree/{'a' * 40}", "commits": commits}


def test_only_tags_that_were_built_are_listed_and_in_one_request(controller, source):
    assert source.listings() == []
    for phase in ("Accepted", "Rejected", "Failed", "Ready", "Pending", "Unheard-of"):
        controller.publish(STREAM, phase.lower(), "registry.invalid/ocp/release:x", phase)
    assert source.listings() == [
        Listing(phase.lower(), phase, settled=True)
        for phase in (Phase.READY, Phase.REJECTED, Phase.ACCEPTED)
    ]
    assert len(controller.requests) == 2


@pytest.mark.parametrize("reference", [":4.20.0", "@{}", ":stale@{}"])
def test_the_pull_spec_is_used_as_given_and_outlives_the_tag(
    controller, source, registry, digest, reference
):
    controller.publish(STREAM, "another-name", registry.repository + reference.format(digest))
    source.listings()
    location = source.locate("another-name")
    assert (location.digest, location.target) == (digest, f"{registry.repository}@{digest}")

    controller.prune(STREAM, "another-name")
    assert source.listings() == []
    assert contents(source.read(location)) == WHOLE


def test_a_tag_without_a_pull_spec_has_a_phase_and_no_image(controller, source):
    controller.publish(STREAM, "a", "", "Rejected")
    assert [listing.phase for listing in source.listings()] == [Phase.REJECTED]
    with pytest.raises(NotFound, match="lists no image for it"):
        source.locate("a")


@pytest.mark.parametrize(
    "pull_spec", ["oci:images:a", "/tmp/crds", "release:a", "a.invalid/r", "a.invalid/r@sha256:0"]
)
def test_a_pull_spec_names_nothing_but_an_image_in_a_registry(controller, source, pull_spec):
    controller.publish(STREAM, "a", pull_spec)
    source.listings()
    with pytest.raises(Unreachable, match="its pullSpec is not HOST/REPO:TAG"):
        source.locate("a")


def test_a_login_goes_to_the_registry_alone(controller, registry, digest, pull_secret):
    registry.login = ("basic", "qe:word")
    secret = pull_secret(dict.fromkeys((registry.host, controller.host), "qe:word"))
    controller.publish(STREAM, "a", f"{registry.repository}:4.20.0")

    def locate(access):
        with closing(ControllerSource(controller.url, STREAM, access)) as source:
            return source.locate(source.listings()[0].name).digest

    assert locate(RegistryAccess(secret)) == digest
    assert locate(RegistryAccess(usual_auth_files=(secret,))) == digest
    assert not any("Authorization" in request.headers for request in controller.requests)


def test_a_controller_may_have_a_private_authority(certificate):
    with FakeController(certificate) as controller:
        controller.add_stream(STREAM)
        access = RegistryAccess(ca_file=certificate[0])
        with closing(ControllerSource(f"{controller.url}/", STREAM, access)) as source:
            assert source.listings() == []


def test_an_unknown_stream_suggests_a_known_one(controller):
    source = ControllerSource(controller.url, "4.20.0-0.nigthly", RegistryAccess())
    with closing(source), pytest.raises(NotFound, match=f"no such stream.*{STREAM}"):
        source.listings()


@pytest.mark.parametrize("url", ["a.invalid", "ftp://a.invalid", "https://qe:hunter2@a.invalid"])
def test_a_malformed_url_is_refused_and_not_repeated(url):
    with pytest.raises(BadInput, match="a release controller's URL must") as raised:
        ControllerSource(url, STREAM, RegistryAccess())
    assert url not in str(raised.value)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (text_reply(404, "404 page not found"), "answered 404 Not Found"),
        (text_reply(500, "no\nlister"), "answered 500 Internal Server Error: 'no lister'$"),
        (Reply(503, b"<html>Application is not available"), "answered 503 Service Unavailable$"),
        (Reply(200, b"<html>Sign in"), "not a list of tags"),
        (json_reply({"name": STREAM}), "not a list of tags"),
        (json_reply({"tags": [{"name": "a b"}]}), "without a valid name"),
        (Reply(200, b'{"tags": []}', cut=True), "was cut short"),
        (Reply(200, b" " * 101), "more than the limit"),
    ],
)
def test_a_faulty_reply_is_never_an_empty_stream(controller, source, monkeypatch, reply, message):
    monkeypatch.setattr("crdtrack.sources.controller.REPLY_BYTES", 100)
    controller.intercept = lambda _: reply
    with pytest.raises(Unreachable, match=f"^cannot read stream {STREAM} of .*{message}"):
        source.listings()


def test_a_busy_controller_is_waited_for(controller, source, pauses):
    controller.fail_next(429, retry_after="2")
    assert (source.listings(), pauses) == ([], [2])


def test_a_commit_is_listed_once_with_every_image_that_has_it(changelog):
    merge = {"subject": "Mend\nit", "pullID": 7, "bugs": {"12": "", "x": "", "3": ""}}
    merge["issues"] = {"OCPBUGS-1": ""}
    direct = {"subject": "Bump", "commitURL": f"{REPOSITORY}/commit/abc"}
    images = [updated(merge, direct, name="a, b"), updated(merge, name="c")]
    assert changelog(ENDS | {"updatedImages": images}) == (
        Commit(("a", "b", "c"), "Mend it", "", f"{REPOSITORY}/pull/7", (3, 12, "OCPBUGS-1")),
        Commit(("a", "b"), "Bump", f"{REPOSITORY}/commit/abc", "", ()),
    )


def test_a_commits_links_are_web_addresses_and_its_subject_is_bounded(changelog):
    commit = {"subject": "x" * 5000, "commitURL": "javascript:x", "pullURL": "file:///pull/1"}
    (read,) = changelog(ENDS | {"updatedImages": [updated(commit)]})
    assert (read.url, read.pull_request, len(read.subject)) == ("", "", TEXT_CHARACTERS)


def test_a_rebuild_has_no_commits_which_is_not_the_same_as_unknown(changelog):
    rebuild = ENDS | {"rebuiltImages": [{"name": "widgets"}]}
    assert changelog(rebuild) == changelog(rebuild, "old-x86_64", "new-x86_64") == ()


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200),
        {"from": {"name": ""}, "to": {"name": ""}},
        ENDS | {"from": {"name": "older"}, "updatedImages": [updated({"subject": "a"})]},
        ENDS | {"updatedImages": [updated()]},
        ENDS | {"newImages": [{"name": "widgets"}]},
        ENDS | {"updatedImages": "widgets"},
        ENDS | {"updatedImages": [updated("a")]},
        ENDS | {"updatedImages": [updated({"subject": "a"}, {"subject": "b"})]},
        text_reply(400, "could not find tag: old"),
        text_reply(500, "Internal error"),
    ],
)
def test_a_changelog_that_is_blank_or_partial_is_unknown(changelog, monkeypatch, reply):
    monkeypatch.setattr("crdtrack.sources.controller.MOST_COMMITS", 1)
    assert changelog(reply) is None


@pytest.mark.parametrize("reply", [Reply(503), Reply(429), Reply(200, b"<html>Sign in")])
def test_a_controller_that_is_away_has_not_answered_blank(changelog, reply):
    with pytest.raises(Unreachable, match="the changes from old to new"):
        changelog(reply)


@pytest.fixture
def example(shared):
    return lambda name: json.loads((shared / f"releases/controller/{name}.json").read_bytes())


@pytest.mark.parametrize(
    ("name", "phases"),
    [
        ("tags-empty", []),
        ("tags-ci", ["Accepted"]),
        ("tags-nightly-before-fix", ["Rejected", "Accepted", "Accepted", "Accepted"]),
        ("tags-nightly-after-fix", ["Ready", "Rejected", "Accepted", "Accepted", "Accepted"]),
    ],
)
def test_the_example_lists_of_tags(controller, source, example, name, phases):
    controller.intercept = lambda _: json_reply(example(name))
    assert [listing.phase for listing in source.listings()] == phases


def test_the_example_changelogs(changelog, example):
    old, new = "4.3.0-0.nightly-2019-11-13-233341", "4.3.0-0.ci-2019-11-15-040751"
    commits = changelog(example("changelog-nightly-to-ci"), old, new)
    assert [c.pull_request.rpartition("/")[2] for c in commits] == ["313", "132", "269", "252"]
    assert [(commit.images, commit.bugs) for commit in commits if commit.bugs] == [
        (("cluster-openshift-controller-manager-operator",), (1769016,))
    ]
    assert changelog(example("release-ci-short")["changeLogJson"], old, new) is None
