"""Reading bugs' words: which links they call for, and which failures they resemble."""

import tarfile
from contextlib import suppress

import pytest
import yaml

from crdtrack.bugs.policy import links as whiteboard
from crdtrack.history.store.contents import names_of
from crdtrack.model.bugs import Bug
from crdtrack.model.history import Failure, Subject
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding, Severity
from crdtrack.schema.crd import Crd
from crdtrack.triage.policy.proposals import Names, propose_links, resemblance
from tests.support.cases import SITE

OCM = "openshiftcontrollermanagers.operator.openshift.io"
KAS = "kubeapiservers.operator.openshift.io"
NODES = "nodemaintenances.kubevirt.io"
NGINX = "nginxingresscontrollers.k8s.nginx.org"
BUILDS = "builds.config.openshift.io"
NETWORKS = "networks.config.openshift.io"
OTHER_NETWORKS = "networks.operator.openshift.io"
NAD = "network-attachment-definitions.k8s.cni.cncf.io"
NAMES = {
    names.crd: names
    for names in (
        Names(OCM, "OpenShiftControllerManager"),
        Names(KAS, "KubeAPIServer"),
        Names(NODES, "NodeMaintenance"),
        Names(NGINX, "NginxIngressController"),
        Names(BUILDS, "Build"),
        Names(NETWORKS, "Network"),
        Names(OTHER_NETWORKS, "Network"),
        Names(NAD, "NetworkAttachmentDefinition", ("net-attach-def",)),
    )
}
CLONED = "+++ This bug was initially created as a clone of Bug #1 +++\n"


def names_in(crd):
    kind, *others = names_of(crd)
    return Names(crd.name, kind, tuple(others))


def proposed(summary, description="", failed=(), component="", crds=None):
    bug = Bug(1, summary=summary, component=component)
    found = propose_links(
        bug,
        description,
        crds or list(NAMES.values()),
        failed,
        is_copied=SITE.is_copied(description),
    )
    return ["?" * bool(each.doubt) + str(each.link) for each in found]


@pytest.mark.parametrize(
    ("summary", "description", "links"),
    [
        ("oc explain openshiftcontrollermanagers is empty", "", [f"explain on {OCM}"]),
        ("`kubectl explain --recursive Build` is empty", "", [f"explain on {BUILDS}"]),
        ("oc explain networks.operator shows nothing", "", [f"explain on {OTHER_NETWORKS}"]),
        ("oc explain net-attach-def shows nothing", "", [f"explain on {NAD}"]),
        ('NetworkAttachmentDefinitions lack "oc explain" output', "", [f"explain on {NAD}"]),
        ("No text for oc explain kubeapiserver.spec", "", [f"explain on {KAS} at spec"]),
        ("The node-maintenance operator's CRD is non-structural", "", [f"structural on {NODES}"]),
        ("node maintenance CRD has NonStructuralSchema", "", [f"structural on {NODES}"]),
        ("OLM loses nullable", f'InstallPlan: "name":"{NGINX}"', [f"fidelity on {NGINX}"]),
        ("oc explain networks is empty", f"for {NETWORKS}", [f"explain on {NETWORKS}"]),
        (
            "oc explain networks is empty",
            "",
            [f"?explain on {NETWORKS}", f"?explain on {OTHER_NETWORKS}"],
        ),
        ("Upgrade hangs", "I ran oc explain builds to find the field", [f"?explain on {BUILDS}"]),
        (
            "oc explain is empty for OpenShiftControllerManager",
            f"{CLONED}$ oc explain kubeapiservers",
            [f"explain on {OCM}"],
        ),
        (
            "oc explain is empty for the openshift-controller-manager operator",
            f"{CLONED}$ oc explain kubeapiservers\n$ oc explain openshiftcontrollermanagers",
            [f"explain on {OCM}"],
        ),
        ("oc explain is empty", f"{CLONED}$ oc explain kubeapiservers", [f"?explain on {KAS}"]),
        ("Breaking change in the Build CRD", "", [f"compatibility on {BUILDS}"]),
        (f'CustomResourceDefinition "{KAS}" is invalid', "", [f"admission on {KAS}"]),
        ("OLM strips defaults from the Build CRD", "", [f"fidelity on {BUILDS}"]),
        ("Builds fail on slow networks", "Please explain why builds fail.", []),
        ("oc explain crashes in recent builds", "All builds and networks.", []),
        ("oc explain builds.build.openshift.io is empty", "", []),
        ("oc explain buildconfigs is empty", "", []),
        ("KubeAPIServer is degraded", f"oc get {KAS}", []),
    ],
)
def test_links_are_proposed_from_a_crd_and_a_fault(summary, description, links):
    assert proposed(summary, description) == links


def test_of_several_readings_the_one_that_failed_is_proposed():
    failed = [Subject(NETWORKS, "explain")]
    assert proposed("oc explain networks", failed=failed) == [f"explain on {NETWORKS}"]


@pytest.mark.parametrize(
    ("case", "summary", "description", "check"),
    [
        (
            "non-structural/before.yaml",
            "node-maintenance operator's CRD: NonStructuralSchema",
            "spec.versions[0].schema.openAPIV3Schema.type: must not be empty at the root",
            "structural",
        ),
        (
            "empty-explain/description-before.yaml",
            "`oc explain openshiftcontrollermanagers` printed <empty>",
            f'{CLONED * 2}oc explain kubeapiservers\nfield "operator" does not exist',
            "explain",
        ),
        (
            "dropped-nullable/crd.yaml",
            "OLM dropped `nullable: true` from the nginx operator's CRD",
            "dropped-nullable/installplan-after.yaml",
            "fidelity",
        ),
    ],
)
def test_the_defining_bugs_are_told_from_every_real_crd(
    real, shared, case, summary, description, check
):
    if description.endswith(".yaml"):
        description = (shared / "cases" / description).read_text()
    names = names_in(Crd(yaml.safe_load((shared / "cases" / case).read_text())))
    crds = list((real | {names.crd: names}).values())
    failed = [Subject(names.crd, check)]
    assert proposed(summary, description, failed, crds=crds) == [f"{check} on {names.crd}"]


def test_no_real_crd_is_proposed_for_everyday_words(real, shared):
    text = "oc explain hangs: builds, images, networks, consoles, nodes, projects and the proxy"
    assert {BUILDS, NETWORKS} <= set(real)
    assert proposed(text, text, crds=list(real.values())) == []


@pytest.fixture(scope="module")
def real(shared):
    """The names of the real CRDs of OpenShift, KubeVirt and nginx."""
    found = {}
    with tarfile.open(shared / "corpus" / "crds.tar.xz") as archive:
        for member in archive:
            if not member.isfile() or "r-" not in member.name or member.size > 40_000:
                continue
            text = archive.extractfile(member).read()
            if any(group in text for group in (b"openshift.io", b"kubevirt.io", b"nginx.org")):
                with suppress(yaml.YAMLError):  # Broken files were sought out.
                    names = names_in(Crd(yaml.load(text, yaml.CSafeLoader)))
                    found[names.crd] = names
    return found


@pytest.mark.parametrize(
    ("summary", "description", "reasons"),
    [
        ("oc explain builds is empty", "", 2),
        ("The Build CRD is broken", "", 1),
        ("No docs", f"{BUILDS}: DESCRIPTION:\n   <empty>", 2),
        ("A field is wrong", f"In {BUILDS}, spec.buildDefaults has no type.", 2),
        ("Builds are slow", "oc explain pods is slow in all builds", 0),
        ("Upgrade hangs", f"watching {BUILDS} spec", 0),
    ],
)
def test_a_name_alone_or_an_everyday_word_suggests_nothing(summary, description, reasons):
    findings = [Finding("r", Severity.ERROR, "m", path) for path in ("spec", "spec.buildDefaults")]
    failure = Failure(Release("o", 4, 3), Subject(BUILDS, "explain"), "o", tuple(findings), ())
    found = resemblance(failure, NAMES[BUILDS], summary, description)
    assert len(found.reasons if found else ()) == reasons


def test_bugzilla_is_not_searched_for_an_everyday_word():
    assert all(" " in term or term == BUILDS for term in NAMES[BUILDS].search_terms())
    assert {"nodemaintenance", "node maintenance crd"} <= set(NAMES[NODES].search_terms())


@pytest.mark.parametrize(
    ("text", "links", "mistake"),
    [
        (f"[sig-api][crdtrack:{KAS}/explain][x]", [f"explain on {KAS}"], None),
        (f"See CRDTRACK:{KAS.upper()}/explain/.spec.a.", [f"explain on {KAS} at spec.a"], None),
        (f"crdtrack:{KAS}/expect:one,other", [f"expect:one on {KAS}"], None),
        ("http://crdtrack:8080/failures/1 not-crdtrack:x", [], None),
        (f"crdtrack: {KAS}/explain", [], "is not crdtrack:CRD/CHECK[/PATH]"),
        (f"crdtrack:{KAS}", [], "is not crdtrack:CRD/CHECK[/PATH]"),
        (f"crdtrack:{KAS}/explian", [f"explian on {KAS}"], "did you mean explain?"),
        ("crdtrack:kubeapiservers/explain", ["explain on kubeapiservers"], f"did you mean {KAS}?"),
    ],
)
def test_whiteboard_tokens(text, links, mistake):
    bug = Bug(1, whiteboard=text)
    mistakes = whiteboard.token_mistakes(bug.id, SITE.tokens(bug), NAMES, ["explain", "expect:one"])
    assert list(map(str, whiteboard.token_links(bug.id, SITE.tokens(bug)))) == links
    assert [mistake in each for each in mistakes] == ([True] if mistake else [])
