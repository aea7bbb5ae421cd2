"""Whether the server lets the new CRD replace the old: offline, and on real servers."""

import json
from copy import deepcopy
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from tests.checks.compatibility.comparing import compare, summary
from tests.checks.serving.building import CERTIFICATE, PLACEHOLDER, converting
from tests.support.apiserver import apiserver_of
from tests.support.crds import as_yaml, field, root, v1, v1beta1, version
from tests.support.targets import write_bundle_folder

REFUSALS = {
    *("stored-version-removed", "immutable-field-changed", "ca-bundle-spoilt"),
    *("setting-carried-over", "update-invalid"),
}
DEFAULTED = root({"replicas": field("integer"), "protocol": field(default="TCP")})
UNTYPED = root({"a": field(None)})
PRUNING = {"preserveUnknownFields": False}


class Upgrade(NamedTuple):
    old: dict
    new: dict
    refusal: str | None
    servers: tuple = ("1.34", "1.18")


def versions(*names, storage, build=v1):
    if build is v1beta1:
        return v1beta1(version=None, versions=[version(n, storage=n == storage) for n in names])
    return v1(versions=[version(name, root(), storage=name == storage) for name in names])


def preserving(schema):
    return v1(schema, preserveUnknownFields=True)


OLD = ("1.18",)
UPGRADES = {
    "a version is added": Upgrade(v1(), versions("v1", "v2", storage="v2"), None),
    "the storage version is dropped": Upgrade(
        versions("v1", "v2", storage="v1"), versions("v2", storage="v2"), "stored-version-removed"
    ),
    "another version is dropped": Upgrade(versions("v1", "v2", storage="v1"), v1(), None),
    "the scope changes": Upgrade(v1(), v1(scope="Cluster"), "immutable-field-changed"),
    "the kind changes": Upgrade(
        v1(), v1(names={"plural": "widgets", "kind": "Gadget"}), "immutable-field-changed"
    ),
    "the list kind changes": Upgrade(
        v1(), v1(names={"plural": "widgets", "kind": "Widget", "listKind": "Widgets"}), None
    ),
    "a certificate is spoilt": Upgrade(
        converting(CERTIFICATE), converting(PLACEHOLDER), "ca-bundle-spoilt", ("1.34",)
    ),
    "a placeholder is added": Upgrade(v1(), converting(PLACEHOLDER), "ca-bundle-spoilt", ("1.34",)),
    "an old server takes a placeholder": Upgrade(v1(), converting(PLACEHOLDER), None, OLD),
    "a certificate is added": Upgrade(converting(), converting(CERTIFICATE), None),
    "v1 has a default": Upgrade(v1beta1(), v1(DEFAULTED), "setting-carried-over", OLD),
    "v1 has a webhook": Upgrade(v1beta1(), converting(), "setting-carried-over", OLD),
    "v1 has neither": Upgrade(v1beta1(), v1(), None, OLD),
    "v1 says that it prunes": Upgrade(v1beta1(), v1(DEFAULTED, **PRUNING), None, OLD),
    "v1beta1 pruned": Upgrade(v1beta1(**PRUNING), v1(DEFAULTED), None, OLD),
    "v1beta1 said that it preserves": Upgrade(
        v1beta1(preserveUnknownFields=True), v1(DEFAULTED), None, OLD
    ),
    "v1beta1 lists another version first": Upgrade(
        versions("v1", storage="v1", build=v1beta1),
        versions("v2", "v1", storage="v1", build=v1beta1),
        "setting-carried-over",
        OLD,
    ),
    "pruning is turned off": Upgrade(v1(), preserving(root()), "update-invalid"),
    "pruning stays off": Upgrade(v1beta1(), preserving(root()), None, OLD),
    "the schema stops being structural": Upgrade(
        v1beta1(), preserving(UNTYPED), "update-invalid", OLD
    ),
    "the schema is not structural in another way": Upgrade(
        v1beta1(root(type=None)), preserving(UNTYPED), None, OLD
    ),
    "the new CRD is invalid": Upgrade(v1(), v1(UNTYPED), "update-invalid"),
}


def refusals(old, new, kubernetes="1.34"):
    return [each.rule for each in compare(old, new, kubernetes).errors if each.rule in REFUSALS]


@pytest.mark.parametrize("name", UPGRADES)
def test_a_refused_update_is_a_finding_of_its_own(name):
    old, new, refusal, servers = UPGRADES[name]

    for minor in servers:
        assert refusals(old, new, minor) == ([refusal] if refusal else [])


def test_a_placeholder_that_stays_is_a_warning():
    names = {"plural": "widgets", "kind": "Widget", "shortNames": ["w"]}
    old, new = converting(PLACEHOLDER), converting(PLACEHOLDER, names=names)

    assert summary(compare(old, new)) == ["warning ca-bundle-spoilt"]


def test_a_rule_may_cost_too_much_only_while_its_schema_stays_as_it_is():
    def costly(names=None, **more):
        rule = {"rule": "self.all(a, a.matches('^[a-z]+$'))"}
        tags = field("array", items=field(), maxItems=20, x_kubernetes_validations=[rule])
        names = {"plural": "widgets", "kind": "Widget", "shortNames": names}
        return v1(root({"tags": tags} | more), names=names)

    assert refusals(costly(), costly(names=["w"])) == []
    assert refusals(costly(), costly(size=field())) == ["update-invalid"]


def test_the_cluster_version_operator_carries_nothing_over():
    profile = {"include.release.openshift.io/self-managed-high-availability": "true"}

    assert refusals(v1beta1(), v1(DEFAULTED, annotations=profile), "1.21") == []


@pytest.mark.parametrize("command", ["check {new} --against {old}", "diff {old} {new}"])
def test_olm_carries_nothing_over(tmp_path, command):
    old, new = (
        write_bundle_folder(tmp_path / number, "widgets", number, {"crd.yaml": as_yaml(crd)})
        for number, crd in (("1.0.0", v1beta1()), ("2.0.0", v1(DEFAULTED)))
    )

    def output(folder):
        arguments = command.format(old=f"{old}{folder}", new=f"{new}{folder}")
        return CliRunner().invoke(main, f"{arguments} --kubernetes 1.21").stdout

    assert "setting-carried-over" in output("/manifests/crd.yaml")
    assert "setting-carried-over" not in output("")


def test_a_crd_from_a_cluster_carries_over_what_its_last_file_left_out():
    def installed(applied):
        crd = preserving(root())
        annotations = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(applied)}
        return crd | {"metadata": crd["metadata"] | {"uid": "1", "annotations": annotations}}

    assert refusals(installed(v1beta1()), v1(DEFAULTED)) == ["setting-carried-over"]
    assert refusals(installed(preserving(root())), v1(DEFAULTED)) == []


def test_waiving_that_clients_lose_a_version_does_not_hide_the_refusal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new, *_ = UPGRADES["the storage version is dropped"]
    waiver = {"crd": "widgets.example.com", "check": "compatibility", "rule": "version-removed"}
    for name, document in {"old": old, "new": new, "ok": waiver | {"reason": "moved"}}.items():
        (tmp_path / f"{name}.yaml").write_bytes(as_yaml(document))

    run = CliRunner().invoke(main, "check new.yaml --against old.yaml --waivers ok.yaml")

    assert (run.exit_code, "storedVersions" in run.stdout) == (1, True)
    assert "404" not in run.stdout


def in_group(document, group):
    copy = deepcopy(document)
    copy["spec"]["group"], copy["metadata"]["name"] = group, f"widgets.{group}"
    return json.dumps(copy)


@pytest.mark.server
@pytest.mark.parametrize("minor", ["1.34", "1.18"])
def test_kubectl_apply_and_the_dry_run_agree_with_the_check(minor, tmp_path, monkeypatch):
    upgrades = {name: each for name, each in UPGRADES.items() if minor in each.servers}
    groups = {name: f"upgrade{number}.example.com" for number, name in enumerate(upgrades)}
    apply = "apply", "-f-", "--validate=false"
    with apiserver_of(minor, tmp_path) as server:
        monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
        olds, news = (
            "\n".join(in_group(each[side], groups[name]) for name, each in upgrades.items())
            for side in (0, 1)
        )
        assert server.kubectl(*apply, stdin=olds).returncode == 0
        assert server.kubectl("wait", "--for=condition=Established", "crd", "--all").returncode == 0

        command = "check - --check admission --dry-run-on cluster: --format json"
        results = json.loads(CliRunner().invoke(main, command, input=news).stdout)["results"]
        applied = server.kubectl(*apply, stdin=news).stdout

    refused = [name for name, each in upgrades.items() if each.refusal]
    assert [name for name in upgrades if f"widgets.{groups[name]} " not in applied] == refused
    found = {each["crd"]: {finding["rule"] for finding in each["findings"]} for each in results}
    assert [name for name in upgrades if "update-refused" in found[f"widgets.{groups[name]}"]] == [
        name for name in refused if upgrades[name].refusal != "update-invalid"
    ]
