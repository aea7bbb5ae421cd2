"""Bringing a build in from its release's page."""

from io import BytesIO

from crdtrack.demo import dumps
from tests.support.world import bad, good, nightly, stream
from tests.web.pages.browsing import Browser

RELEASE = "/releases/openshift/4.3"


def test_a_build_is_scanned_without_waiting_for_the_schedule(world):
    world.publish(nightly(1), bad())
    qe = Browser(world)

    refused = qe.press(qe.open(RELEASE), "Scan", stream=stream("nightly")["name"], build="typo")
    scanned = qe.press(refused, "Scan", build=nightly(1))

    assert "has no build named typo" in refused.text
    assert (scanned.path, world.failure().state) == ("/builds/1", "open")


def test_a_dump_may_be_larger_than_other_forms_unless_a_stranger_sends_it(world):
    world.configure(
        streams=[{"name": "lab", "release": "4.3", "kind": "stable", "uploads": True}],
        web={"largest_body_kib": 16},
    )
    qe, data = Browser(world), dumps.dump(good(), kubernetes="1.16.2") + b"# More.\n" * 9000
    page = qe.open(RELEASE)
    action, fields = page.form_with("Upload")

    strangers = qe.app.test_client().post(action, data=fields | {"dump": (BytesIO(data), "a.yaml")})
    uploaded = qe.press(page, "Upload", dump=(BytesIO(data), "a.yaml"))

    assert (strangers.status_code, uploaded.path) == (413, "/builds/1")
    assert "Not done: choose the file" in qe.press(page, "Upload").text
