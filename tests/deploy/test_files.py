"""The Dockerfile, deploy/ and the operating manual against the program."""

import re

import click
import pytest
import yaml

from crdtrack.cli.logs import FORMAT_VARIABLE
from crdtrack.cli.main import main
from crdtrack.config.settings import CONFIG_VARIABLE, DATABASE_PASSWORD_VARIABLE
from crdtrack.config.trackers import BugzillaConfig, JiraConfig
from crdtrack.operations.metrics import gather_metrics
from crdtrack.service import load_config
from crdtrack.web.app import create_app
from tests.conftest import ROOT
from tests.support.dockerfile import default_command, setting
from tests.support.world import stream

DEPLOY = ROOT / "deploy"
# Dashboards depend on these, so none may be renamed.
METRICS = {
    "bugzilla_errors_total",
    "bugzilla_mirror_age_seconds",
    "failing_jobs",
    "jira_errors_total",
    "jira_mirror_age_seconds",
    "open_failures",
    "open_regressions",
    "outbox_dead_letters",
    "outbox_oldest_age_seconds",
    "outbox_waiting_messages",
    "scan_duration_seconds_count",
    "scan_duration_seconds_sum",
    "set_aside_jobs",
    "stream_pending_builds",
    "stream_poll_age_seconds",
    "stream_poll_failing",
    "stream_stale_after_seconds",
    "stream_unreadable_builds",
}
TEXT = "\n".join(path.read_text() for path in sorted(DEPLOY.rglob("*.yaml")))
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
CONTAINERS = [
    container
    for path in sorted((DEPLOY / "kubernetes" / "base").glob("*.yaml"))
    for document in yaml.safe_load_all(path.read_text())
    if document.get("kind") in ("Deployment", "Job")
    for container in document["spec"]["template"]["spec"]["containers"]
]
COMMANDS = [
    default_command(),
    *(each["command"] for each in SERVICES.values() if "build" in each),
    *(each["args"] for each in CONTAINERS if "args" in each),
]


def command_named(words):
    command = main
    while isinstance(command, click.Group):
        command, words = command.get_command(click.Context(command), words[0]), words[1:]
        assert command is not None
    return command, words


@pytest.mark.parametrize("folder", [".", "kubernetes/base"])
@pytest.mark.parametrize("marker", ["", "#: "], ids=["as shipped", "with the optional lines"])
def test_config_loads(tmp_path, folder, marker):
    text = (DEPLOY / folder / "crdtrack.yaml").read_text()
    (tmp_path / "crdtrack.yaml").write_text(re.sub(f"(?m)^{marker}", "", text))

    config = load_config(tmp_path / "crdtrack.yaml")

    assert config.database.startswith("postgresql://")
    assert bool(config.jira) == bool(marker)


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_container_runs_a_command_that_exists_on_the_exposed_port(words):
    command, arguments = command_named(words)

    options = command.make_context("crdtrack", arguments).params

    if command.name == "serve":
        assert (options["host"], str(options["port"])) == ("0.0.0.0", setting("EXPOSE"))


def test_both_deployments_migrate_serve_and_work():
    assert sorted(words[0] for words in COMMANDS[1:]) == sorted(["db", "serve", "worker"] * 2)


def test_alerts_advise_commands_that_exist():
    advice = re.findall(r"[Rr]un crdtrack ([a-z ]+)", TEXT)

    assert advice
    assert [line for line in advice if command_named(line.split())[1]] == []


def test_only_variables_that_crdtrack_reads_are_set():
    known = {FORMAT_VARIABLE, CONFIG_VARIABLE, DATABASE_PASSWORD_VARIABLE}
    known |= {BugzillaConfig.key_variable, JiraConfig.key_variable}

    assert set(re.findall(r"CRDTRACK_\w+", TEXT + setting("ENV"))) == known


def test_probes_pass_without_a_token(world):
    probes = [value for each in CONTAINERS for key, value in each.items() if key.endswith("Probe")]
    client = create_app(world.service).test_client()

    assert [client.get(each["httpGet"]["path"]).status_code for each in probes] == [200] * 3


def test_metrics_keep_their_names_and_alerts_name_their_real_labels(world):
    jira = {"url": world.proxy.url, "products": {"cnv": "CNV"}}
    world.configure(
        jira=jira, streams=[*world.settings["streams"], stream("ci", "2.4", product="cnv")]
    )
    families = gather_metrics(world.service)
    labels = {each.name: set(each.labels) for family in families for each in family.samples}
    (group,) = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]

    assert {name.removeprefix("crdtrack_") for name in labels} == METRICS
    for rule in group["rules"]:
        grouped_by = set(re.findall(r"by \((\w+)\)", rule["expr"]))
        for name in re.findall(r"crdtrack_\w+", rule["expr"]):
            assert labels[name] == grouped_by, rule["alert"]
        assert set(re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))) == grouped_by
