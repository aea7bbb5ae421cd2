"""`crdtrack check --objects`, and a bundle's `alm-examples`."""

import io
import json
import random
import shutil
from pathlib import Path

import pytest
import yaml

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import lists
from crdtrack.schema.crd import Crd
from crdtrack.schema.objects.admit import Resource
from crdtrack.sources import objects as source
from tests.support.cluster import fake_cluster
from tests.support.crds import NAME, as_yaml, field, root, v1, version
from tests.support.damage import damaged
from tests.support.objects import VALUES, widget
from tests.support.targets import write_bundle_folder

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

SECRET = "hunter2"
STRICT = v1(root({"mode": field(enum=["fast", "safe"]), "size": field("integer")}))


def named(name, spec=None, **rest):
    return widget(spec, metadata={"name": name, "namespace": "shop"}, **rest)


def listed(*objects):
    return {"apiVersion": "v1", "items": list(objects), "kind": "List", "metadata": {}}


def write(name, *documents):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(as_yaml(*documents))
    return name


@pytest.fixture
def survey(check):
    """The exit status, and the findings of `objects`."""

    def run(crd, *options, objects=None):
        if objects is not None:
            options += ("--objects", write("objects.yaml", *objects))
        done = check(write("crd.yaml", crd), "--check=objects", "--format=json", *options)
        assert SECRET not in done.output
        results = json.loads(done.stdout)["results"]
        return done.exit_code, [finding for result in results for finding in result["findings"]]

    return run


def brief(findings):
    return [(each["rule"], each["object"], each["path"]) for each in findings]


def test_each_object_that_is_refused_pruned_defaulted_or_unserved_is_named(survey):
    crd = v1(root({"mode": field(enum=["fast"]), "size": field("integer", default=3)}))
    objects = [
        named("fine", {"mode": "fast", "size": 1}),
        named("refused", {"mode": SECRET, "size": 1}),
        named("pruned", {"size": 1, "legacy": SECRET, "unset": None}),
        named("defaulted", {}),
        named("unserved", apiVersion="example.com/v1alpha1"),
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "other"}},
    ]
    status, findings = survey(crd, objects=objects)
    assert status == 1
    assert sorted(brief(findings)) == [
        ("object-defaulted", "shop/defaulted", "spec.size"),
        ("object-pruned", "shop/pruned", "spec.legacy"),
        ("object-rejected", "shop/refused", "spec.mode"),
        ("object-unserved", "shop/unserved", ""),
    ]
    assert survey(crd, objects=objects[:1]) == (0, [])


def test_text_opens_with_the_objects_and_groups_them(check):
    old = write("old.yaml", v1(root({"mode": field(), "size": field("integer"), "gone": field()})))
    objects = write("objects.yaml", *(named(f"w{n}", {"mode": "slow"}) for n in range(30)))
    lines = check(write("crd.yaml", STRICT), "--against", old, "--objects", objects).stdout
    assert lines.startswith(f"FAIL  objects  {NAME}\n")
    assert (lines.count("[object-rejected]"), "30 findings" in lines) == (1, True)


@pytest.mark.parametrize(
    ("kubernetes", "schema", "harm", "words"),
    [
        ("1.30", STRICT, "new-objects", "editable while `spec.mode` is unchanged"),
        ("1.29", STRICT, "edits", "no ratcheting before"),
        ("1.34", v1(root({"mode": field()}, required=["status"])), "edits", "does not help"),
    ],
)
def test_it_says_whether_ratcheting_keeps_the_object_editable(
    survey, kubernetes, schema, harm, words
):
    _, (finding,) = survey(schema, "--kubernetes", kubernetes, objects=[named("a", {"mode": "x"})])
    assert (finding["harm"], words in finding["message"]) == (harm, True)


@pytest.mark.parametrize(("kubernetes", "status"), [("1.32", 1), ("1.33", 0)])
def test_a_status_that_no_longer_fits_fails_only_where_it_cannot_be_updated(
    survey, kubernetes, status
):
    schema = root(properties={"status": field("object", properties={"total": field("integer")})})
    entry = version("v1", schema, storage=True) | {"subresources": {"status": {}}}
    objects = [named("a", status={"total": SECRET})]
    exited, findings = survey(v1(versions=[entry]), "--kubernetes", kubernetes, objects=objects)
    assert (exited, brief(findings)) == (
        status,
        [("object-status-rejected", "shop/a", "status.total")],
    )


def test_no_value_or_key_of_an_object_is_quoted(survey):
    def ruled(**rule):
        return field("object", additionalProperties=field(), x_kubernetes_validations=[rule])

    entry = field("object", properties={"total": field("integer", maximum=1)})
    spec = {
        "byKey": field("object", additionalProperties=entry),
        "closed": field("object", additionalProperties=False),
        "set": field("array", items=field(), x_kubernetes_list_type="set"),
        "computed": ruled(rule="false", messageExpression="self.a"),
        "failing": ruled(rule="self[self.a] == ''", message="Needs its key."),
        "opaque": field("object"),
    }
    values = [
        {"byKey": {f"{SECRET}.n[0]": {"total": 2, "old": 1}}},
        {"closed": {SECRET: 1}},
        {"set": [SECRET, SECRET]},
        {"computed": {"a": SECRET}},
        {"failing": {"a": SECRET}},
        {"opaque": {f"{SECRET}-token": 1}},
    ]
    objects = [named(f"w{n}", value) for n, value in enumerate(values)]
    objects.append(widget(metadata={"name": "labelled", "labels": {"a": f"{SECRET}!"}}))
    objects.append(named("version", apiVersion=f"example.com/{SECRET}"))
    _, findings = survey(v1(root(spec)), objects=objects)
    assert {each["path"] for each in findings} == {
        *("", "metadata", "spec.byKey.total", "spec.byKey.old", "spec.closed", "spec.set"),
        *("spec.computed", "spec.failing", "spec.opaque"),
    }


def test_the_keys_of_what_was_a_map_are_not_named_when_they_are_pruned(survey):
    old = write("old.yaml", v1(root({"m": field("object", additionalProperties=field())})))
    new = v1(root({"m": field("object")}))
    _, findings = survey(new, "--against", old, objects=[named("a", {"m": {SECRET: ""}})])
    assert brief(findings) == [("object-pruned", "shop/a", "spec.m")]


def test_a_default_that_the_base_has_too_is_not_new(survey):
    def crd(size):
        return v1(root({"size": field("integer", default=size), "mode": field(default="a")}))

    _, findings = survey(crd(2), "--against", write("old.yaml", crd(1)), objects=[named("a", {})])
    assert brief(findings) == [("object-defaulted", "shop/a", "spec.size")]


def test_only_new_accepts_what_the_base_refuses_too(survey):
    old, objects = write("old.yaml", STRICT), [named("a", {"mode": "x"})]
    assert survey(STRICT, "--against", old, "--only-new", objects=objects)[0] == 0


def test_the_objects_of_a_crd_that_is_gone_are_not_served(results):
    write("old/crds.yaml", STRICT, gadgets := v1(name="gadgets.example.com"))
    write("new/crds.yaml", gadgets)
    found = results("new", "--against", "old", "--objects", write("a.yaml", named("a")))
    (result,) = [each for each in found if each["check"] == "objects"]
    assert brief(result["findings"]) == [("object-unserved", "shop/a", "")]


@pytest.mark.parametrize(
    ("conversion", "status", "rule"),
    [(None, 1, "object-pruned"), ({"strategy": "Webhook"}, 2, "object-undecided")],
)
def test_the_storage_version_prunes_unless_a_webhook_decides(survey, conversion, status, rule):
    versions = [version("v1", root({"size": field()})), version("v2", root({}), storage=True)]
    crd = v1(versions=versions, conversion=conversion)
    exited, findings = survey(crd, objects=[named("a", {"size": "x"})])
    assert (exited, [(f["rule"], f["object"]) for f in findings]) == (status, [(rule, "shop/a")])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "apiVersion: v1\nkind: List\nitems: []\n",
        "apiVersion: v1\nkind: Namespace\n",
        f"a: !!int {SECRET}\n",
        f"a: *{SECRET}\n",
        f'{{"a": "{SECRET}',
        as_yaml({"apiVersion": "v1", "items": [named("a")]}).decode(),
        json.dumps(listed(named("a")) | {"metadata": {"continue": SECRET}}),
        as_yaml(named("a"), {"apiVersion": "example.com/v1"}).decode(),
    ],
)
def test_a_source_that_is_empty_cut_or_unreadable_is_no_pass(survey, text):
    Path("objects.yaml").write_text(text)
    status, findings = survey(STRICT, "--objects", "objects.yaml")
    assert (status, len(findings)) == (2, 1)


def test_what_cannot_be_read_hides_no_fault_and_outlasts_a_waiver(survey):
    write("objects/a.yaml", named("a", {"mode": "x"}))
    options = "--objects", "objects", "--objects", "missing.yaml"
    status, findings = survey(STRICT, *options)
    assert (status, [f["rule"] for f in findings]) == (1, ["object-rejected", "objects-unreadable"])
    assert survey(STRICT, *options, "--warn", "object-rejected")[0] == 2


@pytest.mark.parametrize("target", ["gather", "gather.tar.gz"])
def test_a_must_gather_gives_its_objects_once_and_its_other_files_are_left(survey, target):
    bad = named("a", {"mode": "x"})
    write("gather/image/namespaces/shop/example.com/widgets.yaml", listed(bad))
    write("gather/image/namespaces/shop/example.com/widgets/a.yaml", bad)
    for other in ("namespaces/shop/core/pods.yaml", "etcd_info/members.json"):
        Path(write(f"gather/image/{other}")).write_text("{ cut")
    shutil.make_archive("gather", "gztar", "gather")
    _, findings = survey(STRICT, "--objects", target)
    assert brief(findings) == [("object-rejected", "shop/a", "spec.mode")]


@pytest.mark.parametrize(
    "dump",
    [
        yaml.safe_dump,
        lambda value: yaml.safe_dump(value).replace("\n", "\r\n"),
        lambda value: yaml.safe_dump_all(value["items"]),
        lambda value: json.dumps(value, indent=1),
        lambda value: "\n".join(map(json.dumps, value["items"])),
    ],
)
def test_a_large_file_is_parsed_in_parts_that_lose_nothing(monkeypatch, dump):
    monkeypatch.setattr(lists, "PART_LENGTH", 400)
    objects = [named(f"w{n}", {"items": [n, "- x\nitems:\n- ]"]}) for n in range(400)]
    stream = io.BufferedReader(io.BytesIO(data := dump(listed(*objects)).encode()))
    documents = lists.documents_in_parts(stream)
    first = next(documents)
    assert stream.tell() < len(data) / 2
    found = [each for part in (first, *documents) for each in part.get("items", [part])]
    assert found == objects


@pytest.mark.parametrize("dump", [yaml.safe_dump, lambda value: json.dumps(value, indent=1)])
def test_a_large_file_that_is_cut_or_damaged_is_no_pass(survey, monkeypatch, dump):
    monkeypatch.setattr(lists, "PART_LENGTH", 400)
    lines = dump(listed(*(named(f"w{n}") for n in range(40)))).splitlines(keepends=True)
    for kept in range(150, 160):
        Path("objects.yaml").write_text("".join(lines[:kept]))
        assert survey(STRICT, "--objects", "objects.yaml")[0] == 2
    Path("objects.yaml").write_text("".join([*lines[:150], "@\n", *lines[150:]]))
    assert "line 151" in survey(STRICT, "--objects", "objects.yaml")[1][0]["message"]


@pytest.mark.parametrize("target", ["repo", "repo.tar.gz"])
@pytest.mark.parametrize("folder", ["apps", "core", "shop.example.org"])
def test_a_folder_that_only_looks_like_a_must_gathers_is_read(survey, target, folder):
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment"}
    write(f"repo/namespaces/shop/{folder}/all.yaml", deployment, named("a", {"mode": "x"}))
    write("repo/fine.yaml", named("b"))
    shutil.make_archive("repo", "gztar", "repo")
    assert brief(survey(STRICT, "--objects", target)[1]) == [
        ("object-rejected", "shop/a", "spec.mode")
    ]


def test_objects_come_from_standard_input(check):
    objects = as_yaml(named("a", {"mode": "x"}))
    assert "shop/a" in check(write("crd.yaml", STRICT), "--objects", "-", stdin=objects).stdout


def test_a_rule_that_looks_for_the_key_of_a_mistyped_value_refuses_edits(survey):
    rules = [{"rule": "'a' in self"}]
    labels = field("object", additionalProperties=field(), x_kubernetes_validations=rules)
    _, (finding,) = survey(v1(root({"labels": labels})), objects=[named("a", {"labels": {"a": 1}})])
    assert finding["harm"] == "edits"


def test_an_object_that_can_be_created_and_never_edited_is_named(survey):
    frozen = [{"rule": "self.mode == oldSelf.mode", "message": "The mode is immutable."}]
    spec = field("object", properties={"mode": field()}, x_kubernetes_validations=frozen)
    objects = [named("set", {"mode": SECRET}), named("unset", {})]
    status, findings = survey(v1(root(properties={"spec": spec})), objects=objects)
    assert (status, brief(findings)) == (1, [("object-uneditable", "shop/unset", "spec")])


@pytest.mark.parametrize(
    "schema",
    [
        lambda last: field(
            x_kubernetes_validations=[{"rule": f"self == '{last}'", "message": "No"}]
        ),
        lambda last: field(enum=["a" * 300 + last]),
        lambda last: field(pattern="a" * 300 + last),
    ],
)
def test_demands_that_read_the_same_have_other_causes(survey, schema):
    objects = [named("a", {"mode": "x"})]
    found = [survey(v1(root({"mode": schema(last)})), objects=objects)[1] for last in "bc"]
    assert len({finding["cause"] for (finding,) in found}) == 2


class Served:
    """A cluster's widgets, two to a page."""

    def __init__(self, server):
        self.server, self.expiries = server, []
        server.kubernetes = "v1.29.1"
        server.objects = [named(f"w{n}", {"mode": SECRET}) for n in range(5)]
        discovery = {
            "/apis/example.com": {"versions": [{"version": "v1"}]},
            "/apis/example.com/v1": {"resources": [{"name": "widgets"}]},
        }
        usual = server.reply

        def reply(target):
            if "continue=2" in target and self.expiries:
                return 410, {"message": SECRET, "metadata": {"continue": self.expiries.pop()}}
            return (200, discovery[target]) if target in discovery else usual(target)

        server.reply = reply


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setattr(source, "PAGE_SIZE", 2)
    with fake_cluster() as server:
        monkeypatch.setenv("KUBECONFIG", str(server.write_kubeconfig(Path("kube").resolve())))
        yield Served(server)


@pytest.mark.parametrize("expiries", [[], ["2"], [""]])
def test_a_cluster_is_paged_through_and_judged_as_its_version(survey, cluster, expiries):
    cluster.expiries = list(expiries)
    _, findings = survey(STRICT, "--objects", "cluster:lab")
    assert [(f["object"], f["harm"]) for f in findings] == [
        (f"shop/w{n}", "edits") for n in range(5)
    ]


@pytest.mark.parametrize("fault", [403, 410, 500, f'{{"message": "{SECRET}'.encode()])
def test_a_list_that_breaks_off_is_no_pass(survey, cluster, fault):
    cluster.server.faults["continue=2"] = fault
    status, findings = survey(v1(root({"mode": field()})), "--objects", "cluster:lab")
    assert (status, [each["rule"] for each in findings]) == (2, ["objects-unreadable"])


@pytest.mark.parametrize(
    ("examples", "outcome", "rules"),
    [
        (json.dumps([widget({"mode": "fast"})]), "pass", []),
        (json.dumps([widget({"mode": "x"}), {"kind": "Other"}]), "fail", ["object-rejected"]),
        ("[{", "error", ["examples-unreadable"]),
    ],
)
def test_a_bundles_examples_are_checked_with_no_option(results, examples, outcome, rules):
    write_bundle_folder(Path("bundle"), "widgets", "1.0.0", {"crd.yaml": as_yaml(STRICT)})
    path = Path("bundle/manifests/widgets.clusterserviceversion.yaml")
    csv = yaml.safe_load(path.read_text())
    csv["metadata"]["annotations"] = {"alm-examples": examples}
    write(path, csv)
    (result,) = [each for each in results("bundle") if each["check"] == "objects"]
    assert (result["outcome"], [each["rule"] for each in result["findings"]]) == (outcome, rules)


@pytest.mark.parametrize("kubernetes", ["1.18", "1.34", "1.36"])
def test_the_quick_pass_takes_no_object_that_a_write_refuses_and_prunes_as_it_does(kubernetes):
    crd = Crd(v1(root({f"f{n}": schema for n, (schema, *_) in enumerate(VALUES)})))
    resource = Resource(crd, crd.versions[0], KubernetesVersion.parse(kubernetes))
    chance, sure = random.Random(0), 0
    for number, (_, valid, invalid, _) in enumerate(VALUES):
        for value in (*valid, *invalid):
            obj = widget({f"f{number}": value})
            for each in (obj, *(damaged(obj, chance) for _ in range(4))):
                (altered, is_valid), written = resource.survey(each), resource.create(each)
                assert not (is_valid and written.errors), each
                if is_valid and "metadata" not in "".join(written.pruned):
                    assert len(altered) == len(written.pruned), each
                sure += is_valid
    assert sure > 100
