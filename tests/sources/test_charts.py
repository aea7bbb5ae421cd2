"""Helm charts as targets: with a stand-in for helm, and with the real one."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from tests.support.crds import NAME, as_yaml
from tests.support.git import commit, git, new_repository, seal_git
from tests.support.registry import LoopbackServer, Reply
from tests.support.targets import write
from tests.support.world import bad, good

# It knows one switch and one template, and notes what it was given.
STAND_IN = """#!/bin/sh
{ echo "$@"; env; } > "${0%/*}/call"
case "$*" in *--values=*|*crds.enabled=true*) ;; *) exit ;; esac
printf -- '---\\n# Source: widgets/templates/crd.yaml\\n'
if [ -d "$3" ]; then cat "$3/templates/crd.yaml"; else tar xOf "$3" chart/templates/crd.yaml; fi |
  grep -v '{{'
"""
ON = "crds.enabled=true"


def chart(crd):
    guarded = b"{{- if or .Values.crds.enabled .Values.apis }}\n" + as_yaml(crd) + b"{{- end }}\n"
    return {
        "chart/Chart.yaml": "{apiVersion: v2, name: widgets, version: 1.0.0}",
        "chart/values.yaml": "{crds: {enabled: false, keep: true}, skipCRDs: true, debug: false}",
        "chart/templates/crd.yaml": guarded,
    }


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    seal_git(monkeypatch, tmp_path)
    monkeypatch.chdir(new_repository(tmp_path / "project"))
    commit(chart(bad()))
    with tarfile.open("chart.tgz", "w:gz") as packed:
        packed.add("chart")


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    Path(write(tmp_path / "bin/helm", STAND_IN)).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    return tmp_path / "bin/call"


@pytest.fixture
def real():
    if not shutil.which("helm"):
        pytest.skip("helm is not on PATH")


@pytest.fixture(params=["stand_in", pytest.param("real", marks=pytest.mark.server)])
def helm(request):
    request.getfixturevalue(request.param)


def check(*arguments):
    return CliRunner().invoke(main, ["check", *arguments], catch_exceptions=False)


@pytest.mark.parametrize("target", ["chart", "chart.tgz", "git:.@HEAD:chart"])
def test_a_chart_is_rendered_or_its_switch_is_named(helm, target):
    off = check(target)
    assert off.exit_code == 2
    assert f"may be apis=true or {ON} or skipCRDs=false:" in off.stderr

    write("on, really.yaml", "crds: {enabled: true}")
    for way in (
        [target, "--set", ON],
        [f"{target}#set={ON}"],
        [target, "--values=on, really.yaml"],
    ):
        run = check(*way, "--check", "explain", "--format", "json")
        (result,) = json.loads(run.stdout)["results"]
        assert (result["crd"], result["outcome"]) == (NAME, "fail")
        assert result["file"].endswith("chart/templates/crd.yaml")


def test_a_stream_renders_its_builds_and_its_against(helm, world):
    git("tag", "v1.0.0")
    commit(chart(good(name="gadgets.example.com")))
    git("tag", "v1.0.1")
    write(world.folder / "on.yaml", "crds: {enabled: true}")
    source = {"repository": "project", "path": "chart", "tags": "v*", "set": [ON]}
    stream = {"name": "w", "release": "1.0", "kind": "stable", "git": source}
    world.configure(streams=[stream | {"against": "project/chart.tgz#values=on.yaml"}])

    assert world.sync().problems == []

    gone = world.failure(NAME, "compatibility", "1.0").streams["w"]
    assert gone.first_bad == "v1.0.1"
    assert f"#set={ON}" in gone.reproduce


def test_without_helm_the_error_says_to_install_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    for target in ("chart", "chart.tgz"):
        run = check(target)
        assert (run.exit_code, "install helm" in run.stderr) == (2, True)


def test_helm_gets_nothing_of_the_users(stand_in, monkeypatch):
    for name in ("KUBECONFIG", "HELM_KUBETOKEN", "HELM_PLUGINS"):
        monkeypatch.setenv(name, "hunter2")
    check("chart", "--kubernetes", "1.29")
    call = stand_in.read_text()
    assert "hunter2" not in call
    assert f"KUBECONFIG={os.devnull}\n" in call
    assert "--kube-version=1.29" in call


@pytest.mark.server
def test_helm_fetches_nothing_and_all_kinds_of_crd_are_read(real):
    class Schemas(LoopbackServer):
        def serve(self, request):
            return Reply(body=b"{}")

    write("chart/crds/a.yaml", as_yaml(good(name="as.example.com"), good(name="bs.example.com")))
    write("chart/charts/sub/Chart.yaml", "{apiVersion: v2, name: sub, version: 1.0.0}")
    hook = good(name="hooks.example.com")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    write("chart/charts/sub/templates/hook.tpl", as_yaml(hook))
    with Schemas() as server:
        write("chart/values.schema.json", json.dumps({"$ref": f"{server.url}/schema.json"}))
        run = check("chart", "--check", "explain", "--format", "json")
        assert "no such file" in check("chart", "--values", f"{server.url}/values.yaml").stderr
    found = {result["crd"].partition(".")[0] for result in json.loads(run.stdout)["results"]}
    assert (found, server.requests) == ({"as", "bs", "hooks"}, [])

    write("chart/templates/broken.yaml", '{{ fail "name a region" }}')
    assert "name a region" in check("chart").stderr
