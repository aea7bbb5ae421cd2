"""What `check --objects` says of real and damaged objects, beside what a real server does."""

import copy
import json
import random
from collections import defaultdict
from typing import NamedTuple

import yaml

from crdtrack.offline.check import check_targets
from crdtrack.offline.request import Request
from crdtrack.schema.documents import parse_documents
from tests.support.api_tests import Refused

_ODD = ["", "x", "Not Valid!", "a" * 300, -1, 0, 7, 2**40, 1.5, True, None, [], {}, ["x"], {"a": 1}]
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_DRY = {"params": {"dryRun": "All", "fieldValidation": "Ignore"}}


class Fate(NamedTuple):
    can_recreate: bool
    can_edit: bool | None
    """Told only of an object that cannot be recreated."""
    is_stuck: bool
    """Updates of it or of its status fail. Told only of one that can be recreated."""
    is_pruned: bool
    defaulted: frozenset


def damaged(obj, chance):
    """A copy with one to three values removed, replaced, repeated or added."""
    obj = copy.deepcopy(obj)
    for _ in range(chance.choice([1, 1, 2, 3])):
        if not (places := list(_places(obj, ("apiVersion", "kind", "metadata")))):
            break
        holder, key = chance.choice(places)
        value, how = holder[key], chance.random()
        if how < 0.25:
            del holder[key]
        elif how < 0.55:
            holder[key] = copy.deepcopy(chance.choice(_ODD))
        elif isinstance(value, dict):
            value["unheardOf"] = copy.deepcopy(chance.choice(_ODD))
        elif isinstance(value, list):
            value += copy.deepcopy(value[:1])
        elif isinstance(value, str):
            holder[key] = chance.choice([value.upper(), value[1:], value * 9, f"{value}-"])
        elif type(value) is int:
            holder[key] = chance.choice([-value, value + 1, value * 1000])
    return obj


def _places(value, skipped=()):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        if key not in skipped:
            yield value, key
            if isinstance(value[key], dict | list):
                yield from _places(value[key])


def real_cases(api, crds, each):
    """Some of OpenShift's CRDs, with `each` objects from their tests, two thirds damaged."""
    chance = random.Random(18)
    suites = sorted(api.glob("*/*/tests/*/AAA_ungated.yaml"), key=lambda p: -p.stat().st_size)
    for suite in suites[:crds]:
        files = (suite.parents[2] / "zz_generated.crd-manifests").glob("*.yaml")
        plural = suite.parent.name.partition(".")[0]
        own = [f for f in sorted(files) if f"_{plural}." in f.name or f"_{plural}-" in f.name]
        if not own:
            continue
        crd = yaml.load(own[0].read_bytes(), yaml.CSafeLoader)
        tests = yaml.load(suite.read_bytes(), yaml.CSafeLoader)["tests"]
        texts = (
            t.get(k) for kind in tests.values() for t in kind or () for k in ("initial", "updated")
        )
        real = [parse_documents(text)[0].value for text in dict.fromkeys(filter(None, texts))]
        picked = (chance.choice(real) for _ in range(each))
        yield crd, [damaged(obj, chance) if n % 3 else obj for n, obj in enumerate(picked)]


def fates(live, folder, crd, objects):
    """Each object, with crdtrack's verdict and the server's. KUBECONFIG must name the server.

    The objects are stored under a CRD that takes anything, and then the real one replaces that.
    """
    (version,) = [each for each in crd["spec"]["versions"] if each["storage"]]
    crd = crd | {"spec": crd["spec"] | {"versions": [version], "conversion": None}}
    lax = {key: version[key] for key in ("name", "served", "storage")}
    lax |= {"schema": {"openAPIV3Schema": _ANYTHING}}
    assert live.install(crd | {"spec": crd["spec"] | {"versions": [lax]}}) is None
    path, before = live.collection(crd, version["name"]), {}
    head = {"apiVersion": f"{crd['spec']['group']}/{version['name']}"}
    head["kind"] = crd["spec"]["names"]["kind"]
    for number, obj in enumerate(objects):
        before[f"o{number}"] = live.call("POST", path, obj | head | _named(f"o{number}"))

    (folder / "crd.json").write_text(json.dumps(crd))
    request = Request([str(folder / "crd.json")], checks=["objects"], objects=["cluster:test"])
    said = defaultdict(list)
    for result in check_targets(request, lambda note: None):
        for finding in result.judgement.findings:
            assert finding.object, finding
            said[finding.object.rpartition("/")[2]].append(finding)

    live.change(crd)
    for stored in live.call("GET", path)["items"]:
        name = stored["metadata"]["name"]
        has_status = "status" in version.get("subresources", {}) and "status" in stored
        yield before[name], _told(said[name]), _seen(live, path, before[name], stored, has_status)
    live.uninstall(crd)


def _named(name):
    return {"metadata": {"name": name}}


def _told(findings):
    refusals = [each for each in findings if each.rule == "object-rejected"]
    errors = {each.rule for each in findings if each.severity == "error"}
    return Fate(
        can_recreate=None if "object-undecided" in errors else not refusals,
        can_edit=all(each.harm == "new-objects" for each in refusals) if refusals else None,
        is_stuck=not refusals and bool(errors & {"object-status-rejected", "object-uneditable"}),
        is_pruned="object-pruned" in errors,
        defaulted=frozenset(
            each.path.rpartition(".")[2] for each in findings if each.rule == "object-defaulted"
        ),
    )


def _seen(live, path, before, stored, has_status):
    def takes(method, path, obj):
        try:
            return bool(live.call(method, path, obj, **_DRY))
        except Refused:
            return False

    name = stored["metadata"]["name"]
    can_recreate = takes("POST", path, before | _named(f"{name}-again"))
    edited = stored | {"metadata": stored["metadata"] | {"labels": {"edited": "yes"}}}
    can_edit = takes("PUT", f"{path}/{name}", edited)
    keeps_status = not has_status or takes("PUT", f"{path}/{name}/status", stored)
    before, stored = before | _named(name), stored | _named(name)
    return Fate(
        can_recreate,
        None if can_recreate else can_edit,
        can_recreate and not (can_edit and keeps_status),
        any(_only_in(before, stored)),
        frozenset(_only_in(stored, before)),
    )


def _only_in(value, other):
    """The names of the fields that hold something in `value` alone."""
    if isinstance(value, dict) and isinstance(other, dict):
        for key, item in value.items():
            if item is not None and other.get(key) is None:
                yield key
            yield from _only_in(item, other.get(key))
    elif isinstance(value, list) and isinstance(other, list):
        for pair in zip(value, other, strict=True):
            yield from _only_in(*pair)
