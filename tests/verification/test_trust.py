"""Rule 2: nothing is verified or ready on evidence in doubt, and sound evidence still counts."""

import json
import shutil
from datetime import timedelta

import pytest

from crdtrack.demo import dumps
from crdtrack.demo.images import bundle_contents, write_bundle_image
from crdtrack.history.views.builds import list_builds, list_streams
from crdtrack.model.people import SERVICE
from crdtrack.scheduler.actions import discard_build, upload_dump
from tests.sources.olm import samples as olm
from tests.support import cluster
from tests.support.controlled import controlled_stream
from tests.support.controller import FakeController, json_reply
from tests.support.crds import as_yaml
from tests.support.docker_registry import unpack_payloads
from tests.support.registry import FakeRegistry, Reply
from tests.support.reuse import set_up_once
from tests.support.set_up_costs import variants
from tests.support.tags import untag
from tests.support.targets import write_bundle_folder
from tests.support.world import QE, bad, build_name, ci, good, nightly, stream
from tests.web.pages.browsing import Browser

STREAM = "4.3.0-0.nightly"
FUTURE = f"{STREAM}-2091-11-02-120000"
OF_4_2 = build_name("nightly", 1, "4.2")
FALSE_BUILDS = {
    "another release": (nightly(2), OF_4_2),
    "an older nightly": (nightly(2), f"{STREAM}-2019-10-01-120000"),
    "a CI build": (nightly(2), ci(2)),
    "the future": (FUTURE, FUTURE),
}


@pytest.fixture
@set_up_once
def bug(world):
    """ON_QA, linked on a red nightly, and alone in an advisory."""
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.advisory(bug)
    return bug


@pytest.fixture
def registry(world):
    with FakeRegistry(world.layout) as registry:
        source = {"repository": registry.repository, "tags": f"{STREAM}-*"}
        world.configure(streams=[stream("nightly", layout=None, registry=source), stream("ci")])
        yield registry


def doubts(world):
    return [d.kind for each in list_streams(world.service, QE).streams for d in each.doubts]


def fail_manifest(registry, tag, status):
    refusal = Reply(status, headers={"Retry-After": "0"})
    registry.intercept = lambda request: refusal if request.path.endswith(tag) else None


def green_but_unwritten(world):
    world.configure_bugzilla(write=False)
    world.arrives(nightly(2), good())
    world.configure_bugzilla(write=True)


def assert_held_back(world, bug, *kinds):
    world.sync()
    assert (world.status(bug), world.person.comments(bug)) == ("ON_QA", [])
    assert doubts(world) == list(kinds)
    assert world.readiness().readiness != "ready"


def assert_verified(world, bug):
    world.sync()
    assert (world.status(bug), doubts(world)) == ("VERIFIED", [])
    assert world.readiness().readiness == "ready"


@pytest.mark.parametrize("kind", FALSE_BUILDS)
def test_a_build_that_contradicts_its_tag_is_no_fix_and_hides_no_later_build(world, bug, kind):
    tag, version = FALSE_BUILDS[kind]
    world.publish(version, good(), tag=tag)
    assert_held_back(world, bug, "contradiction")
    assert f"build discard {STREAM} {tag}" in world.unmet(bug)["no_newer_build_waits"]
    assert (world.failure().state, world.sent("build.recovered")) == ("open", [])

    world.arrives(nightly(3), good())
    assert_verified(world, bug)

    world.arrives(nightly(4), bad())
    assert (world.readiness().readiness, world.readiness().build) == ("blocked", nightly(4))


@pytest.mark.parametrize("kind", ["another release", "the future"])
@pytest.mark.parametrize("way_out", ["untag", "discard"])
def test_it_holds_a_sound_fix_back_until_it_is_removed(world, bug, kind, way_out):
    tag, version = {"another release": (nightly(3), OF_4_2), "the future": (FUTURE, FUTURE)}[kind]
    world.publish(nightly(2), good())
    world.publish(version, good(), tag=tag)
    assert_held_back(world, bug, "contradiction")

    untag(world, tag) if way_out == "untag" else discard_build(world.service, SERVICE, STREAM, tag)

    assert_verified(world, bug)
    assert (world.sync().problems, world.readiness().build) == ([], nightly(2))


def test_a_tag_that_is_pushed_again_with_the_right_image_counts(world, bug):
    world.publish(OF_4_2, good(), tag=nightly(2))
    world.sync()
    world.publish(nightly(2), good())

    assert_verified(world, bug)


def test_a_floating_tag_does_not_make_a_nightly_of_a_ci_build(world):
    world.configure(streams=[stream("nightly", layout={"path": "images", "tags": "[4l]*"})])
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.publish(ci(2), good(), tag="latest")

    assert ("a CI build" in world.sync().problems[0], world.status(bug)) == (True, "ON_QA")


@pytest.mark.parametrize("status", variants(503, 401, 403, 429, 500))
def test_nothing_is_verified_while_a_newer_build_cannot_be_located(world, registry, bug, status):
    green_but_unwritten(world)
    world.publish(nightly(3), good())
    fail_manifest(registry, nightly(3), status)
    assert_held_back(world, bug, "poll_incomplete")
    assert "not complete" in world.unmet(bug)["stream_is_fresh"]

    registry.intercept = None

    assert_verified(world, bug)


def test_an_older_build_that_cannot_be_located_holds_nothing_back(world, registry, bug):
    green_but_unwritten(world)
    fail_manifest(registry, nightly(1), 429)

    assert_verified(world, bug)


def test_a_ci_build_does_not_stand_in_for_a_nightly_that_could_not_be_polled(world, registry, bug):
    world.publish(ci(2), good())
    registry.status = 503

    assert_held_back(world, bug, "poll_incomplete")


@pytest.mark.parametrize(
    ("days", "doubt"), [((1, 2), "nothing_listed"), ((2,), "build_unlisted")], ids=str
)
def test_a_deleted_image_verifies_nothing(world, bug, days, doubt):
    green_but_unwritten(world)
    untag(world, *map(nightly, days))
    assert_held_back(world, bug, doubt)

    world.publish(nightly(3), good())

    assert_verified(world, bug)


@pytest.mark.parametrize("trouble", ["a failed poll", "a false build"])
def test_a_doubt_neither_sends_back_nor_takes_back_nor_tells_of_a_fix(
    world, registry, bug, trouble
):
    world.configure_bugzilla(actions=["verify", "notify", "send_back"])
    world.arrives(nightly(2), good())
    in_progress = world.linked_bug(status="ASSIGNED")
    if trouble == "a failed poll":
        registry.status = 503
    else:
        world.publish(OF_4_2, bad(), tag=nightly(3))

    world.sync()

    assert (world.status(bug), len(world.person.comments(bug))) == ("VERIFIED", 1)
    assert (world.person.comments(in_progress), world.sent("build.regressed")) == ([], [])
    assert world.readiness().readiness == "unknown"


def test_a_poll_by_a_clock_that_ran_ahead_keeps_no_stream_fresh(world, registry):
    world.arrives(nightly(1), good())
    world.advisory()
    world.wait(days=365)
    world.sync()
    world.wait(days=3 - 365)
    registry.status = 503

    world.sync()

    assert (doubts(world), world.readiness().readiness) == (["stale"], "unknown")
    assert [each["stream"] for each in world.sent("stream.stale")] == [STREAM]


def test_a_build_that_such_a_clock_let_in_is_doubted_afterwards(world):
    world.wait(days=365)
    world.arrives(f"{STREAM}-{world.now() - timedelta(days=1):%Y-%m-%d-%H%M%S}", good())
    world.wait(days=-365)

    world.sync()

    assert doubts(world) == ["contradiction"]


def test_a_build_that_a_slow_clock_took_for_the_future_is_read_afterwards(world, bug):
    world.publish(f"{STREAM}-{world.now():%Y-%m-%d-%H%M%S}", good())
    world.wait(days=-2)
    assert_held_back(world, bug, "contradiction")

    world.wait(days=2)

    assert_verified(world, bug)


def test_the_overview_shows_that_the_newest_builds_could_not_be_read(world):
    world.configure(streams=[stream("nightly")])
    world.arrives(nightly(1), good())
    assert "no regression" in Browser(world).open("/").text
    for day in (2, 3, 4):
        world.publish(nightly(day), good(), kubernetes=None)
    world.sync()

    text = Browser(world).open("/").text

    assert f"3 newer builds of stream {STREAM} could not be read" in text
    assert ("no regression" in text, "fresh" in text) == (False, False)


@pytest.fixture
def deliver(request, world, monkeypatch):  # noqa: C901
    """Hands a stream of the given kind its first or second build, as that kind gets them."""
    kind, folder = request.param, world.folder / "source"
    folder.mkdir()
    monkeypatch.chdir(folder)
    versions, catalog = {1: "2.4.0", 2: "2.4.1"}, []

    def follow(**source):
        world.configure(streams=[{"name": "it", "release": "4.3", "kind": "stable"} | source])

    def at(number, crd):
        state = {1: cluster.AT_OLD, 2: cluster.AT_NEW}[number]
        return [state, *cluster.operator(crd, cluster.day(number * 10 - 5), versions[number])]

    def tagged(number, crd):
        for tag in (f"4.3.{number}-x86_64", "latest", "4.3"):
            world.publish(f"4.3.{number}", crd, tag=tag)

    def controlled(number, crd):
        tag = f"rc_payload__{nightly(number)}"
        world.publish(nightly(number), crd, tag=tag)
        controller.publish("it", nightly(number), f"{registry.repository}:{tag}")

    def bundle_image(number, crd):
        for tag in (f"v{versions[number]}-{number}7", "v2.4"):
            write_bundle_image(
                folder, "widget", versions[number], {"c.yaml": as_yaml(crd)}, tag=tag
            )

    def bundle_folder(number, crd):
        write_bundle_folder(
            folder / str(number), "widget", versions[number], {"c.yaml": as_yaml(crd)}
        )

    def cataloged(number, crd):
        files = bundle_contents("widget", versions[number], {"c.yaml": as_yaml(crd)})
        objects = [data for path, data in files.items() if path.startswith("manifests")]
        catalog.append(olm.entry("widget", versions[number], objects=objects))
        olm.catalog_folder(
            widget=olm.package("widget", *[*versions.values()][:number])[:2] + catalog
        )

    def live(number, crd):
        server.objects = at(number, crd)

    def saved(number, crd):
        (folder / f"{number}.yaml").write_bytes(dumps.dump(*at(number, crd), kubernetes="1.16.2"))

    def uploaded(number, crd):
        upload_dump(world.service, QE, "it", dumps.dump(*at(number, crd), kubernetes="1.16.2"), "d")

    with (
        FakeRegistry(world.layout) as registry,
        FakeController() as controller,
        cluster.fake_cluster() as server,
    ):
        kubeconfig, olm_only = (
            str(server.write_kubeconfig(world.folder / "kube")),
            {"kubernetes": "1.16"},
        )
        give, source = {
            "registry": (
                tagged,
                {"registry": {"repository": registry.repository, "tags": "[4l]*"}},
            ),
            "layout": (tagged, {"layout": {"path": "images", "tags": "[4l]*"}}),
            "controller": (controlled, {"controller": {"url": controller.url}}),
            "bundle images": (bundle_image, {"layout": {"path": "source"}} | olm_only),
            "bundles": (bundle_folder, {"bundles": "source"} | olm_only),
            "catalog": (
                cataloged,
                {"catalog": {"path": "source/catalog", "package": "widget"}} | olm_only,
            ),
            "heads": (
                cataloged,
                {"catalog": {"path": "source/catalog", "packages": ["widget"]}} | olm_only,
            ),
            "cluster": (live, {"cluster": {"kubeconfig": kubeconfig}}),
            "dumps": (saved, {"dumps": "source"}),
            "uploads": (uploaded, {"uploads": True}),
        }[kind]
        follow(**source)
        yield give


@pytest.mark.parametrize(
    "deliver",
    [
        "registry",
        "layout",
        "controller",
        "bundle images",
        "bundles",
        "catalog",
        "heads",
        "cluster",
        "dumps",
        "uploads",
    ],
    indirect=True,
)
def test_every_kind_of_stream_verifies_a_sound_fix(world, deliver):
    deliver(1, bad())
    assert world.sync().problems == []
    bug = world.linked_bug()
    world.advisory(bug)
    world.wait(minutes=5)

    deliver(2, good())

    assert world.sync().problems == []
    assert_verified(world, bug)


@pytest.mark.parametrize("deliver", ["bundles", "dumps"], indirect=True)
def test_a_folder_that_was_emptied_is_in_doubt(world, deliver):
    deliver(1, good())
    world.sync()
    shutil.rmtree(world.folder / "source")
    (world.folder / "source").mkdir()

    world.sync()

    assert doubts(world) in (["nothing_listed"], ["poll_incomplete"])


def test_a_controller_that_prunes_and_rejects_raises_no_doubt(world):
    with controlled_stream(world) as controlled:
        controlled.publish(1, bad())
        controlled.publish(2, bad(), phase="Rejected")
        controlled.sync()
        bug = world.linked_bug()
        world.advisory(bug)
        controlled.publish(3, good())
        controlled.publish(4, good(), phase="Rejected")
        controlled.prune(1, 2)
        controlled.sync()
        controlled.prune(4)

        assert_verified(world, bug)


def test_the_real_images_and_controller_replies_raise_no_doubt(world, shared, tmp_path):
    layout = unpack_payloads(shared, tmp_path)
    replies = shared / "releases" / "controller"
    with FakeRegistry(layout) as registry, FakeController() as controller:

        def answer(request):
            name = "tags-ci" if "0.ci" in request.path else "tags-nightly-after-fix"
            text = (
                (replies / f"{name}.json")
                .read_text()
                .replace("registry.example.test", registry.host)
            )
            return json_reply(json.loads(text)) if request.path.endswith("/tags") else None

        controller.intercept = answer
        source = {"layout": None, "controller": {"url": controller.url}}
        others = [
            stream("nightly", line, layout={"path": str(layout), "tags": f"{line}.0-0.nightly-*"})
            for line in ("4.1", "4.2", "4.20")
        ]
        world.configure(streams=[stream("nightly", **source), stream("ci", **source), *others])
        assert (world.sync().problems, doubts(world)) == ([], [])
        bug = world.linked_bug("openshiftcontrollermanagers.operator.openshift.io")

        assert world.sync().verified == [bug]
    assert {each.state for each in list_builds(world.service, QE).builds} == {"scanned"}
