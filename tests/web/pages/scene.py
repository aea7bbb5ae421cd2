"""An installation in which every state that a page can show occurs."""

from types import SimpleNamespace

from crdtrack.advisories.actions import advisories, waivers
from crdtrack.history.actions import import_expectations
from crdtrack.verification import actions as links
from tests.support.crds import as_yaml, field, root, v1, v1beta1
from tests.support.world import QE, build_name, stream

MARKUP = "<img src=x onerror=alert(1)>\"'&"
SECRET = "Embargoed flaw in the gizmo"
ADVISORY = "RHBA-2020:0062"
OPERATORS = ("widget", "gadget", "gizmo", "sprocket", "dial", "lever", "valve", "piston")
DAYS = (1, 2, 3, 4, 5)


def crd(operator):
    return f"{operator}s.example.com"


def sample(operator, fault=None, description="A sample."):
    schemas = {
        None: root(description=description),
        "undescribed": root(description=None),
        "untyped": root({"replicas": field(None), MARKUP: field(None)}, description=description),
        "undecodable": root(required="spec"),
    }
    if fault == "preserving":
        return v1beta1(name=crd(operator))
    return v1(schemas[fault], name=crd(operator))


def publish(world, name, faults, operators=OPERATORS, **options):
    """A fault of "absent" leaves the operator out."""
    files = {
        f"0000_50_cluster-{each}-operator_00_crd.yaml": as_yaml(
            sample(each, faults.get(each), MARKUP if each == "widget" else "A sample.")
        )
        for each in operators
        if faults.get(each) != "absent"
    }
    world.publish(name, files=files, **options)


def _faults(day):
    return {
        "widget": "undescribed" if day >= 3 else None,
        "gadget": "undescribed" if day == 2 else None,
        "gizmo": "untyped" if day >= 4 else None,
        "sprocket": "preserving",
        "dial": "undescribed",
        "lever": "undecodable" if day == 3 else None,
        "valve": {1: "absent", 2: "undescribed"}.get(day, "absent"),
    }


def set_scene(world):
    """Writing ends up off, with one verification planned."""
    world.configure(streams=[stream("nightly"), stream("ci"), stream("nightly", "4.2")])
    world.configure_bugzilla(actions=["verify"])
    publish(
        world, build_name("nightly", 1, "4.2"), {"gadget": "undescribed", "dial": "undescribed"}
    )
    publish(world, build_name("nightly", 1), _faults(1), kubernetes="1.16.0-beta.2")
    world.sync()
    for day in DAYS[1:]:
        publish(world, build_name("nightly", day), _faults(day))
    publish(world, build_name("ci", 4), _faults(4))
    world.sync()

    def bug(summary, operator, check="explain", **fields):
        number = world.person.file(summary, status="ON_QA", **fields)
        links.link_bug(world.service, QE, number, crd(operator), check)
        return number

    verified = bug("oc explain gadgets is empty", "gadget")
    waiting = bug(f"oc explain widgets is empty {MARKUP}", "widget")
    restricted = bug(
        SECRET, "gizmo", "structural", groups=["embargoed"], qa_contact="bot@example.com"
    )
    unlinked = world.person.file("oc explain sprockets shows no description", status="ON_QA")
    advisories.create_advisory(world.service, QE, ADVISORY, "4.3", [verified, waiting, restricted])
    waivers.waive(world.service, QE, "4.3", crd("sprocket"), "explain", f"Internal. {MARKUP}")
    claim = {"name": "described", "crd": crd("piston"), "field": ".", "exists": True}
    import_expectations(world.service, QE, [claim])
    world.sync()
    world.configure_bugzilla(write=False, actions=["verify", "file"])
    planned = bug("gadgets have no description", "gadget", component="OLM")
    world.sync()
    return SimpleNamespace(
        verified=verified,
        waiting=waiting,
        restricted=restricted,
        unlinked=unlinked,
        planned=planned,
    )
