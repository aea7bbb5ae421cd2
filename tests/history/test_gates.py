"""A stream counts a CRD only where its release's gates let it be applied."""

import pytest

from tests.support.crds import as_yaml, root, v1
from tests.support.gates import annotated, gate_manifests
from tests.support.world import GADGETS, nightly, stream

FAULTY = root(description=None)


def arrives(world, day, schema, *promoted, **conditions):
    files = {
        "0000_50_widget_crd.yaml": as_yaml(v1(schema, annotations=annotated(**conditions))),
        "0000_50_gadget_crd.yaml": as_yaml(v1(name=GADGETS, annotations=annotated())),
    }
    world.arrives(nightly(day), files=files | gate_manifests(*promoted))


@pytest.mark.parametrize("conditions", [{"gate": "Preview"}, {"major": "5"}, {"profiles": ()}])
def test_a_crd_that_is_mended_and_no_longer_applied_is_not_fixed(world, conditions):
    arrives(world, 1, FAULTY)
    bug = world.linked_bug()
    arrives(world, 2, root(), **conditions)
    assert (world.failure().state, world.status(bug)) == ("gone", "ON_QA")


def test_an_against_build_without_crds_compares_nothing_and_is_refused(world):
    world.publish("4.2.0")
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:4.2.0")])
    (problem,) = world.sync().problems
    assert "there is no CRD in" in str(problem)


def test_turning_the_gate_on_ships_the_same_file(world):
    arrives(world, 1, FAULTY)
    bug = world.linked_bug()
    arrives(world, 2, root(), gate="Preview")
    arrives(world, 3, root(), "Preview", gate="Preview")
    assert (world.failure().state, world.status(bug)) == ("fixed", "VERIFIED")
