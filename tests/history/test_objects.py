"""A stream's `objects`: only a changed CRD mends a failure, and no value of theirs gets out."""

import json
import shlex
import zlib

import pytest
import yaml
from sqlalchemy import func, select

from crdtrack.db.tables import metadata
from crdtrack.history.events import BuildRegressed
from tests.support.crds import as_yaml, field, root, v1, version
from tests.support.objects import widget
from tests.support.targets import write_bundle_folder
from tests.support.world import ci, nightly, stream
from tests.web.pages.browsing import Browser

SECRET = "hunter2"


def crd(*modes, revision=0):
    return v1(root({"mode": field(enum=list(modes) or None)}, description=f"Take {revision}."))


OPEN, STRICT = crd(), crd("fast")
PATTERNED = v1(root({"mode": field(pattern="^[a-z0-9]+$")}))


def exist(world, **modes):
    objects = [
        widget({"mode": mode}, metadata={"name": name, "namespace": "shop"})
        for name, mode in modes.items()
    ]
    (world.folder / "objects.yaml").write_bytes(as_yaml(*objects))


def configure(world, **others):
    world.configure(streams=[stream("nightly", objects="objects.yaml"), stream("ci", **others)])


@pytest.fixture
def bug(world):
    """ON_QA for the second nightly, which refuses shop/old."""
    exist(world, old=SECRET, new="fast")
    configure(world)
    world.arrives(nightly(1), OPEN)
    world.arrives(nightly(2), STRICT)
    return world.linked_bug(check="objects")


def state(world):
    return world.failure(check="objects").state


def test_a_refused_object_is_a_regression_that_blocks_until_the_crd_takes_it(world, bug):
    world.advisory()
    (finding,) = world.failure(check="objects").findings
    assert (finding.object, finding.path) == ("shop/old", "spec.mode")
    assert len(world.sent("build.regressed")) == 1
    (reason,) = world.readiness().reasons
    assert (reason.check, reason.effect) == ("objects", "blocked")
    assert "shop/old" in world.run(*shlex.split(reason.reproduce)[1:]).stdout

    world.arrives(nightly(3), PATTERNED)

    assert (state(world), world.status(bug)) == ("fixed", "VERIFIED")
    assert world.readiness().reasons == []
    with world.service.database.read() as tx:
        cells = [
            c for table in metadata.sorted_tables for r in tx.execute(select(table)) for c in r
        ]
    texts = [zlib.decompress(c) if isinstance(c, bytes) and c[:2] == b"x\x9c" else c for c in cells]
    assert "shop/old" in str(texts)
    assert SECRET not in str([texts, world.sent(), world.person.bug(bug)])


@pytest.mark.parametrize(
    "today", [{"new": "fast"}, {"old": "fast"}, {}, None], ids=["gone", "changed", "none", "unread"]
)
def test_objects_that_go_change_or_cannot_be_read_mend_nothing(world, bug, today):
    world.advisory()
    exist(world, **today or {})
    if today is None:
        (world.folder / "objects.yaml").unlink()
    world.arrives(nightly(3), STRICT)
    world.arrives(nightly(4), crd("fast", revision=1))
    assert (state(world), world.status(bug)) == ("open", "ON_QA")

    world.arrives(nightly(5), crd("fast", "safe"))

    assert (state(world), world.status(bug)) == ("gone" if today else "open", "ON_QA")
    assert [reason.effect for reason in world.readiness().reasons][:1] == ["unknown"]
    assert len(world.sent("build.regressed")) == 1


def test_to_stop_serving_an_object_mends_none_of_its_fields(world):
    exist(world, old=SECRET)
    configure(world)
    world.arrives(nightly(1), OPEN)
    world.arrives(nightly(2), STRICT)
    bug = world.linked_bug(check="objects", path="spec.mode")
    world.arrives(nightly(3), v1(versions=[version("v2", root({"mode": field()}), storage=True)]))
    assert world.status(bug) == "ON_QA"


def test_a_base_that_was_not_held_against_the_objects_is_not_said_to_take_them(world):
    exist(world, old=SECRET)
    (world.folder / "base.yaml").write_bytes(as_yaml(STRICT))
    settings = {"objects": "objects.yaml", "against": "base.yaml", "kubernetes": "1.16"}
    world.configure(streams=[stream("nightly", **settings)])
    world.arrives(nightly(1), STRICT)
    assert "no object of it was checked in" in world.run("failures").stdout


def test_without_its_object_a_failure_is_mended_by_going_back_or_by_a_copy(world, bug):
    exist(world, new="fast")
    world.arrives(nightly(3), PATTERNED)
    assert world.status(bug) == "ON_QA"
    exist(world, old=SECRET)
    world.arrives(nightly(4), PATTERNED)
    assert world.status(bug) == "VERIFIED"

    world.arrives(nightly(5), STRICT)
    exist(world, new="fast")
    world.arrives(nightly(6), PATTERNED)
    assert state(world) == "fixed"


def test_a_failure_whose_object_is_gone_can_be_waived(world, bug):
    exist(world, new="fast")
    world.arrives(nightly(3), crd("fast", "safe"))
    world.advisory()
    world.waive(check="objects")
    assert world.readiness().readiness == "ready"


def test_a_pass_with_another_streams_objects_verifies_nothing(world, bug):
    (world.folder / "other.yaml").write_bytes(as_yaml(widget({"mode": "fast"})))
    configure(world, objects="other.yaml")
    world.arrives(ci(3), crd("fast", "safe"))
    assert "link_failed_before" in world.unmet(bug)


def test_a_filed_bug_and_the_pages_name_the_object_and_quote_nothing_of_it(world, caplog):
    caplog.set_level("DEBUG", "crdtrack")
    exist(world, old=SECRET)
    configure(world)
    world.configure(owners={"example.com": {"component": "samples"}})
    world.arrives(nightly(1), OPEN)
    world.arrives(nightly(2), STRICT)
    world.advisory()
    filed = world.run("bug", "file", world.failure(check="objects").id, "--format=json").json
    pages = [page.html for page in Browser(world).crawl().values()]
    for text in (world.person.description(filed["bug"]), str(pages)):
        assert "shop/old" in text
        assert SECRET not in text + caplog.text


def test_reports_open_with_the_object_and_spell_out_a_shared_change_once(world):
    def shipped(*modes):
        names = ("gadgets.example.com", "gizmos.example.com", "widgets.example.com")
        return [v1(root({"mode": field(enum=list(modes))}), name=name) for name in names]

    exist(world, old="slow")
    world.publish(nightly(1), *shipped("fast", "slow"))
    (world.folder / "base.yaml").write_bytes(as_yaml(*shipped("fast", "slow")))
    settings = {"objects": "objects.yaml", "against": "base.yaml", "kubernetes": "1.16"}
    world.configure(streams=[stream("nightly", **settings)])
    world.sync()
    world.arrives(nightly(2), *shipped("fast"))
    world.advisory()

    checks = ["objects", *["compatibility"] * 3]
    assert [reason.check for reason in world.readiness().reasons] == checks
    (message,) = world.sent("build.regressed")
    assert [each["check"] for each in message["failures"]] == checks
    headline, lines = BuildRegressed.model_validate(message).as_text()
    assert (len(lines), "4 new" in headline, "Also on gizmos" in lines[1]) == (2, True, True)
    name = world.readiness().advisory.name
    assert world.run("advisory", "status", name).stdout.count(", as above.") == 2
    listed = world.run("failures").stdout
    assert listed.startswith("REGRESSION  objects")
    assert (listed.count("cause enum-narrowed"), listed.count("1 finding as under #")) == (1, 2)


def test_a_new_object_fails_a_crd_that_has_not_changed(world):
    exist(world, new="fast")
    configure(world)
    world.arrives(nightly(1), STRICT)
    exist(world, old=SECRET)
    world.arrives(nightly(2), STRICT)
    assert world.failure(check="objects").streams["4.3.0-0.nightly"].cause.changed == ("objects",)


def test_a_late_build_is_not_mended_by_one_that_never_met_its_objects(world):
    exist(world, new="fast")
    configure(world)
    world.arrives(nightly(1), OPEN)
    world.arrives(nightly(3), STRICT)
    exist(world, old=SECRET)
    world.arrives(nightly(2), STRICT)
    assert world.failures(check="objects") == []


def test_readiness_waits_for_objects_that_are_new_to_the_config_or_unread(world):
    world.arrives(nightly(1), STRICT)
    world.advisory()
    configure(world)
    assert world.readiness().readiness == "unknown"
    world.sync()
    assert [(r.check, r.effect) for r in world.readiness().reasons] == [("objects", "unknown")]

    exist(world, new="fast")
    world.sync()

    assert world.readiness().readiness == "ready"


def publish_bundle(world, version, shipped, mode):
    folder = world.folder / "bundles" / version
    write_bundle_folder(folder, "widgets", version, {"crd.yaml": as_yaml(shipped)})
    path = folder / "manifests" / "widgets.clusterserviceversion.yaml"
    csv = yaml.safe_load(path.read_text())
    csv["metadata"]["annotations"] = {"alm-examples": json.dumps([widget({"mode": mode})])}
    path.write_bytes(as_yaml(csv))
    assert world.sync().problems == []


BUNDLES = {
    "name": "b",
    "release": "4.3",
    "kind": "nightly",
    "bundles": "bundles",
    "kubernetes": "1.34",
}


def test_a_bundles_examples_fail_until_they_or_the_crd_are_mended(world):
    world.configure(streams=[BUNDLES])
    publish_bundle(world, "1.0.0", STRICT, "slow")
    assert state(world) == "open"
    publish_bundle(world, "1.0.1", STRICT, "fast")
    assert state(world) == "fixed"


def test_an_object_that_is_gone_and_a_failing_example_do_not_hide_each_other(world):
    exist(world, old="slow")
    world.configure(streams=[BUNDLES | {"objects": "objects.yaml"}])
    publish_bundle(world, "1.0.0", OPEN, "fast")
    publish_bundle(world, "1.0.1", STRICT, "fast")
    world.advisory()
    exist(world, new="fast")

    publish_bundle(world, "1.0.2", crd("fast", "safe"), "wild")

    assert [each.effect for each in world.readiness().reasons] == ["blocked", "unknown"]


def test_a_waiver_covers_no_object_that_is_hit_later(world, bug):
    world.advisory()
    (waived,) = world.waive(check="objects").findings
    assert world.readiness().readiness == "ready"

    exist(world, old=SECRET, new="fast", vital="slow")
    world.arrives(nightly(3), STRICT)

    (reason,) = world.readiness().reasons
    assert [each.object for each in reason.evidence.findings] == ["shop/vital"]
    assert waived.object == "shop/old"
    world.waive(check="objects")
    assert world.readiness().readiness == "ready"


def crowd(size):
    return {f"w{number:04}": "slow" for number in range(size)}


def waived_crowd(world, size):
    exist(world, **crowd(size))
    configure(world)
    world.arrives(nightly(1), OPEN)
    world.arrives(nightly(2), STRICT)
    world.advisory()
    world.waive(check="objects")


def answer(world, day, shipped, **modes):
    exist(world, **modes)
    world.arrives(nightly(day), shipped)
    return world.readiness().readiness


@pytest.mark.parametrize("size", [1, 103, 350, 1000, 1100])
@pytest.mark.parametrize("later", [{}, {"zenith": "fast"}], ids=["deleted", "edited"])
def test_an_object_that_is_hit_after_a_waiver_blocks_even_when_it_has_gone(world, size, later):
    waived_crowd(world, size)
    many = crowd(size)
    assert answer(world, 3, STRICT, **many) == "ready"
    assert answer(world, 4, STRICT, **many, zenith="slow") == "blocked"
    assert answer(world, 5, STRICT, **many, **later) == "blocked"
    assert answer(world, 6, crd("fast", revision=1), **many, **later) == "blocked"

    world.waive(check="objects")

    assert answer(world, 7, STRICT, **many, **later) == "ready"


def test_a_waiver_outlives_the_objects_that_it_covers(world):
    waived_crowd(world, 150)
    assert answer(world, 3, STRICT, **crowd(120)) == "ready"


@pytest.mark.parametrize(("size", "then"), [(350, 360), (1100, 1100)])
def test_a_crd_that_takes_every_object_mends_the_failure(world, size, then):
    waived_crowd(world, size)
    bug = world.linked_bug(check="objects")
    answer(world, 3, STRICT, **crowd(then))
    answer(world, 4, PATTERNED, **crowd(then))
    assert (state(world), world.status(bug)) == ("fixed", "VERIFIED")


@pytest.mark.parametrize("size", [350, 1100])
def test_a_fix_is_not_shown_while_the_last_of_many_objects_is_gone(world, size):
    waived_crowd(world, size)
    bug = world.linked_bug(check="objects")
    answer(world, 3, STRICT, **crowd(size), zenith="x-ray")

    assert answer(world, 4, PATTERNED, **crowd(size)) == "unknown"
    assert world.status(bug) == "ON_QA"
    world.waive(check="objects")
    assert world.readiness().readiness == "ready"

    answer(world, 5, OPEN, **crowd(3))
    assert world.status(bug) == "VERIFIED"


def test_a_nightly_stores_little_however_many_objects_come_and_go(world):
    def growth(day, **modes):
        query = select(func.sum(func.length(metadata.tables["contents"].c.document)))
        with world.service.database.read() as tx:
            before = tx.scalar(query)
        answer(world, day, STRICT, **modes)
        with world.service.database.read() as tx:
            return tx.scalar(query) - before

    waived_crowd(world, 1100)
    for day in range(3, 7):
        others = {f"{day}-{name}": mode for name, mode in crowd(2000).items()}
        size = growth(day, **others)
        assert 0 < size < 10_000
    assert growth(7, **others) == 0


def test_an_edit_that_leaves_only_the_waived_fault_of_a_field_clears_no_other(world):
    both = v1(root({"mode": field(pattern="^f", maxLength=4)}))
    exist(world, old="slow")
    configure(world)
    world.arrives(nightly(1), OPEN)
    world.arrives(nightly(2), both)
    world.advisory()
    world.waive(check="objects")

    assert answer(world, 3, both, old="fastest") == "blocked"
    assert answer(world, 4, both, old="slow") == "blocked"


def test_a_change_that_mends_nothing_brings_no_deleted_object_under_a_waiver(world):
    waived_crowd(world, 1)
    longer = v1(root({"mode": field(enum=["fast"], maxLength=99)}))
    assert answer(world, 3, STRICT, **crowd(2)) == "blocked"
    assert answer(world, 4, longer, **crowd(1)) == "blocked"


def test_a_fault_whose_object_is_gone_sends_no_bug_back_once_its_field_has_changed(world):
    def shipped(mode):
        return v1(root({"mode": mode, "size": field(enum=["big"])}))

    def exist_with(**specs):
        objects = [widget(spec, metadata={"name": name}) for name, spec in specs.items()]
        (world.folder / "objects.yaml").write_bytes(as_yaml(*objects))

    exist_with(old={"mode": "slow"}, small={"size": "small"})
    configure(world)
    world.configure_bugzilla(actions=["verify", "send_back"])
    world.arrives(nightly(1), shipped(field(enum=["fast"])))
    bug = world.linked_bug(check="objects", path="spec.mode")
    world.arrives(nightly(2), shipped(field()))
    assert world.status(bug) == "VERIFIED"
    world.wait(minutes=10)
    world.configure_bugzilla(write=False)
    world.arrives(nightly(3), shipped(field(enum=["safe"])))

    exist_with(small={"size": "small"})
    world.arrives(nightly(4), shipped(field(pattern="^s")))
    world.configure_bugzilla(write=True)
    world.sync()

    assert world.status(bug) == "VERIFIED"


@pytest.mark.parametrize("raised_on", [1, 3])
def test_a_warning_that_a_stream_raises_keeps_its_objects_too(world, raised_on):
    def arrives(day, shipped, size):
        raised = ["object-defaulted"] * (day >= raised_on)
        world.configure(streams=[stream("nightly", objects="objects.yaml", error=raised)])
        exist(world, **crowd(size))
        world.arrives(nightly(day), shipped)

    defaulted = v1(root({"mode": field(), "size": field(default="big")}))
    arrives(1, OPEN, 150)
    arrives(2, defaulted, 150)
    arrives(3, defaulted, 150)
    world.advisory()
    world.waive(check="objects")
    arrives(4, defaulted, 150)
    assert world.readiness().readiness == "ready"
    arrives(5, defaulted, 151)
    arrives(6, defaulted, 150)
    assert world.readiness().readiness == "blocked"
    arrives(7, OPEN, 151)
    assert state(world) == "fixed"
