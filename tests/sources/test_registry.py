"""Registries that are slow, broken, busy or odd."""

import socket
from dataclasses import replace
from itertools import count
from threading import Event

import pytest
import zstandard

from crdtrack.demo.images import tag_image
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.sources import limits, transport
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.repositories import open_registry
from crdtrack.sources.targets import read_target
from tests.sources.samples import (
    DOCKER_IMAGE,
    OPERATOR,
    RELEASE,
    WHOLE,
    add_image,
    add_layer,
    add_list,
    contents,
    tar,
)
from tests.support.registry import FakeRegistry, Reply


@pytest.mark.parametrize(
    "name",
    ["", "ocp/release", "a.test", "a.test/OCP", "a.test/x:1", "a.test:99999/x", "https://a.test/x"],
)
def test_a_malformed_name_is_refused_at_once(name):
    with pytest.raises(BadInput, match="not a repository of the form HOST/REPO"):
        open_registry(name, RegistryAccess())


def test_a_tags_digest_costs_one_head_and_opening_costs_nothing(registry, repository, digest):
    assert registry.requests == []
    assert repository.digest("4.20.0") == digest
    assert [request.method for request in registry.requests] == ["HEAD"]


def test_a_digest_is_worked_out_when_the_registry_does_not_state_it(registry, repository, digest):
    registry.intercept = lambda request: Reply() if request.method == "HEAD" else None
    assert repository.digest("4.20.0") == digest


def test_every_page_of_tags_is_read(layout, registry, repository):
    image = add_image(layout, RELEASE, tag="a")
    for tag in "bcde":
        tag_image(layout, tag, image)
    registry.page_size = 2
    assert (repository.tags(), len(registry.requests)) == (list("abcde"), 3)


def test_an_empty_repository_has_no_tags_and_an_unknown_one_is_not_found(registry, repository):
    assert repository.tags() == []
    with pytest.raises(NotFound, match="no such repository"):
        open_registry(f"{registry.host}/other", RegistryAccess()).tags()


def test_a_link_to_more_tags_leads_neither_away_nor_on_for_ever(
    layout, registry, repository, monkeypatch
):
    monkeypatch.setattr(limits, "TAG_PAGES", 3)
    with FakeRegistry(layout) as other:
        link = {"Link": f'<{other.url}/v2/ocp/release/tags/list?last=a>; rel="next"'}
        registry.intercept = lambda _: Reply(200, b'{"tags": ["a"]}', link)
        with pytest.raises(Unreachable, match="does not end"):
            repository.tags()
    assert other.requests == []


def test_a_pruned_build_is_not_found_though_its_layers_are_remembered(registry, repository, digest):
    repository.read(digest)
    registry.delete("4.20.0")
    with pytest.raises(NotFound):
        repository.read(digest)


@pytest.mark.parametrize(
    ("switch", "value", "message"),
    [
        ("down", True, "the connection to 127.0.0.1"),
        ("status", 400, "answered 400 Bad Request"),
        ("status", 403, "answered 403 Forbidden"),
        ("status", 429, "answered 429 Too Many Requests"),
        ("status", 599, "answered 599"),
        ("cut_blobs", None, "was cut short"),
        ("wrong_digest", None, "does not match its digest"),
        ("missing_blobs", None, "lacks blob"),
    ],
)
def test_a_fault_returns_nothing_and_the_next_try_recovers(
    layout, registry, repository, digest, switch, value, message
):
    setattr(registry, switch, value or {add_layer(layout, OPERATOR)["digest"]})
    with pytest.raises(Unreachable, match=f"^cannot read {registry.repository}@.*{message}"):
        repository.read(digest)
    setattr(registry, switch, None)
    assert contents(repository.read(digest)) == WHOLE


@pytest.mark.parametrize(
    "reply",
    [
        Reply(200, b"<html>Sign in to the network</html>"),
        Reply(200, b'{"tags": "a"}'),
        Reply(200, b"not gzip", {"Content-Encoding": "gzip"}),
        Reply(200, b"{}", {"Content-Length": "2, 3"}),
        Reply(204),
        Reply(302),
        Reply(302, headers={"Location": "/again"}),
        Reply(302, headers={"Location": "http://[broken"}),
        Reply(302, headers={"Location": "http://127.0.0.1:port/"}),
        Reply(302, headers={"Location": "file:///nothing"}),
        Reply(401),
        Reply(401, headers={"WWW-Authenticate": "Bearer"}),
        Reply(401, headers={"WWW-Authenticate": 'Bearer realm="nowhere"'}),
        Reply(503, headers={"Retry-After": "\xb2"}),
    ],
)
def test_a_senseless_reply_is_one_plain_sentence(registry, repository, digest, reply):
    registry.intercept = lambda _: reply
    for ask in (repository.tags, lambda: repository.read(digest)):
        with pytest.raises(Unreachable) as raised:
            ask()
        assert registry.repository in str(raised.value)
        assert not {"<", "\n", "("} & set(str(raised.value))


def test_a_blob_longer_than_its_stated_size_is_not_read_on(registry, repository, digest):
    registry.intercept = lambda r: Reply(body=bytes(limits.MIB)) if "/blobs/" in r.path else None
    with pytest.raises(Unreachable, match="does not match its digest"):
        repository.read(digest)


@pytest.mark.parametrize(
    ("retry_after", "expected"),
    [(None, [0.5, 1]), ("3", [3, 3]), ("Sat, 02 Nov 2019 09:23:36 GMT", [0, 0])],
)
def test_a_busy_registry_is_waited_for(registry, repository, pauses, retry_after, expected):
    registry.fail_next(429, times=2, retry_after=retry_after)
    assert (repository.tags(), pauses) == ([], expected)


@pytest.mark.parametrize(("retry_after", "tries"), [(None, 4), ("3600", 1)])
def test_waiting_is_bounded(registry, repository, retry_after, tries):
    registry.fail_next(503, times=10, retry_after=retry_after)
    with pytest.raises(Unreachable, match="503 Service Unavailable"):
        repository.tags()
    assert len(registry.requests) == tries


def test_a_registry_that_asks_for_a_long_pause_gets_it(registry, repository, digest, monkeypatch):
    registry.fail_next(429, retry_after="60")
    with pytest.raises(Unreachable, match="429 Too Many Requests"):
        repository.tags()
    with pytest.raises(Unreachable, match="has asked not to be called yet"):
        repository.read(digest)
    assert len(registry.requests) == 1

    later = transport.time.monotonic() + 61
    monkeypatch.setattr(transport.time, "monotonic", lambda: later)
    assert contents(repository.read(digest)) == WHOLE


@pytest.mark.parametrize("architecture", ["arm64", "aarch64", "linux/arm64"])
def test_a_manifest_list_is_read_for_the_architecture_asked_for(layout, registry, architecture):
    images = {
        f"linux/{name}": add_image(layout, OPERATOR, RELEASE, config={"for": name}, tag=name)
        for name in ("amd64", "arm64")
    }
    listed = add_list(layout, images)
    target = f"{registry.repository}:4.20.0"

    image = read_target(target, RegistryAccess(architecture=architecture)).image

    assert (image.digest, image.list_digest) == (images["linux/arm64"]["digest"], listed["digest"])
    with pytest.raises(BadInput, match="no linux/s390x image, only amd64, arm64"):
        read_target(target, RegistryAccess(architecture="s390x"))


def test_zstd_and_whiteouts_come_through_a_registry(layout, repository):
    patch = zstandard.compress(tar({"release-manifests/.wh.a.yaml": b""}))
    image = add_image(layout, OPERATOR, RELEASE, patch, media_type=DOCKER_IMAGE)
    remaining = contents(repository.read(image["digest"]))
    assert remaining.keys() == WHOLE.keys() - {"release-manifests/a.yaml"}


@pytest.fixture
def mute_socket():
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        yield mute, open_registry(f"127.0.0.1:{mute.getsockname()[1]}/a", RegistryAccess())


def test_a_refused_connection_fails_without_waiting(mute_socket, pauses):
    _, repository = mute_socket
    with pytest.raises(Unreachable, match=r"127\.0\.0\.1:\d+ refused the connection$"):
        repository.tags()
    assert pauses == []


def test_a_server_that_never_answers_times_out(mute_socket, monkeypatch):
    monkeypatch.setattr(transport, "READ_SECONDS", 0.001)
    mute, repository = mute_socket
    mute.listen()
    with pytest.raises(Unreachable, match="did not answer in time"):
        repository.tags()


def test_a_download_that_stalls_is_given_up(registry, repository, digest, monkeypatch):
    monkeypatch.setattr(transport, "READ_SECONDS", 0.5)
    resume = Event()
    registry.intercept = lambda request: replace(registry.serve(request), stall=resume)
    with pytest.raises(Unreachable, match=r"the download from \S+ stalled"):
        repository.read(digest)
    resume.set()


def test_a_download_that_drags_on_is_given_up(repository, digest, monkeypatch):
    monkeypatch.setattr(transport.time, "monotonic", count(step=3600).__next__)
    with pytest.raises(Unreachable, match="too slow"):
        repository.read(digest)
