"""`serving`: rules on what the server retypes in a resource."""

import pytest

from tests.checks.judging import judge, rules
from tests.support.api_tests import LiveServer, Refused, minors_at_hand
from tests.support.apiserver import apiserver_of
from tests.support.crds import field, root, v1
from tests.support.objects import PRESERVE, widget
from tests.support.writes import ruled

TEXT = field(maxLength=20)
TIMED = ruled("string", "self > duration('0s')", format="duration")
INNER = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "1s", "uid": "a"}}


def metadata(rule, **fields):
    return ruled("object", rule, properties={"name": TEXT, "uid": TEXT} | fields)


def embedded(**fields):
    return field("object", properties=fields, x_kubernetes_embedded_resource=True)


def holding(**fields):
    return v1(root({"inner": embedded(**fields)}))


HIDDEN = metadata("self.uid != ''")
WHOLE = metadata("self.uid != ''", generateName=TEXT)
NAMED = field("object", properties={"name": TIMED}, description=None)
UNTYPED = field(None, properties={"inner": embedded(metadata=HIDDEN)}) | PRESERVE
CRDS = {
    "a hidden field": (holding(metadata=HIDDEN), True),
    "a name with a format": (holding(metadata=NAMED), True),
    "the root's name with a format": (v1(root(properties={"metadata": NAMED})), True),
    "the name": (holding(metadata=metadata("self.name != ''")), False),
    "all four are declared": (holding(apiVersion=TEXT, kind=TEXT, metadata=WHOLE), False),
    "a rule that is never run": (
        holding(metadata=field("object", properties={"uid": ruled("string", "false")})),
        False,
    ),
    "below a value without a type": (v1(root(properties={"spec": UNTYPED})), False),
}


@pytest.mark.parametrize(("crd", "is_refused"), CRDS.values(), ids=CRDS)
def test_a_rule_that_cannot_be_run_is_an_error(crd, is_refused):
    assert judge("admission", crd, "1.34").outcome == "pass"
    assert list(rules(judge("serving", crd, "1.34").errors)) == ["rule-unrunnable"] * is_refused
    assert judge("serving", crd, "1.24").outcome == "pass"


@pytest.mark.server
@pytest.mark.parametrize("minor", minors_at_hand("1.34", also=["1.25"]))
def test_a_live_server_cannot_run_them(minor, tmp_path):
    with apiserver_of(minor, tmp_path) as server, LiveServer(server) as live:
        refused = {name: is_refused_by(live, crd) for name, (crd, _) in CRDS.items()}
    assert refused == {name: is_refused for name, (_, is_refused) in CRDS.items()}


def is_refused_by(live, crd):
    assert live.install(crd) is None
    try:
        obj = widget({"inner": INNER}, metadata={"name": "1s"})
        live.call("POST", live.collection(crd, "v1"), obj)
    except Refused as refusal:
        return "rule compile error" in str(refusal) or str(refusal)
    finally:
        live.uninstall(crd)
    return False
