import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from tests.support.registry import FakeRegistry
from tests.support.reuse import set_up_once
from tests.support.world import WIDGETS, bad, good, nightly, stream

SUBJECT = ("--crd", WIDGETS, "--check", "explain")


@pytest.fixture
@set_up_once
def regressed(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    return world


def test_failures_has_the_documented_json_shape(regressed):
    (failure,) = regressed.run("failures", "--release", "4.3", "--format", "json").json["failures"]

    expected = {"product": "openshift", "release": "4.3", "operator": "widget", "crd": WIDGETS}
    expected |= {"id": 1, "check": "explain", "state": "open", "regression": True, "bugs": []}
    assert expected.items() <= failure.items()
    history = {"state": "open", "first_bad": nightly(2), "last_good": nightly(1)}
    assert history.items() <= failure["streams"]["4.3.0-0.nightly"].items()


def test_failures_says_since_when_and_what_changed(regressed):
    text = regressed.run("failures").stdout

    assert f"REGRESSION  explain on {WIDGETS}" in text
    assert f"first bad {nightly(2)}, last good {nightly(1)}" in text
    assert "the CRD changed" in text


def test_bug_show_answers_no_with_the_reason_then_yes_then_could_not_tell(regressed):
    bug = regressed.person.file("Empty \x1b[2J[spec]", status="ON_QA")
    assert regressed.run("bug", "link", bug, *SUBJECT).status == 0

    waiting = regressed.run("bug", "show", bug)
    assert waiting.status == 1
    assert f"[not met] In {nightly(2)}, explain on {WIDGETS} fails." in waiting.stdout
    assert "[spec]" in waiting.stdout
    assert "\x1b" not in waiting.stdout

    regressed.arrives(nightly(3), good())
    assert regressed.run("bug", "show", bug).status == 0

    regressed.proxy.answer_503()
    assert regressed.run("bug", "show", bug).status == 2


def test_bug_verify_prints_the_plan_and_writes_it_only_when_approved(regressed):
    regressed.configure_bugzilla(write=False)
    bug = regressed.linked_bug()
    regressed.arrives(nightly(3), good())

    planned = regressed.run("bug", "verify", bug)
    assert (planned.status, regressed.status(bug)) == (1, "ON_QA")
    assert f"| Verified in {nightly(3)}" in planned.stdout

    assert regressed.run("bug", "verify", bug, "--approve").status == 0
    assert regressed.status(bug) == "VERIFIED"


def test_advisory_status_exits_unknown_blocked_and_ready(world):
    assert world.run("advisory", "create", "RHBA-1", "--release", "4.3").status == 0
    assert world.run("advisory", "status", "RHBA-1").status == 2

    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    blocked = world.run("advisory", "status", "RHBA-1")
    assert blocked.status == 1
    assert "crdtrack waive --release openshift/4.3" in blocked.stdout

    world.run("waive", "--release", "4.3", *SUBJECT, "--reason", "Known", "--author", "a lead")
    ready = world.run("advisory", "status", "RHBA-1")
    assert ready.status == 0
    assert "by a lead until" in ready.stdout


@pytest.mark.parametrize(
    ("arguments", "saying"),
    [
        (["bug", "show", 99], "there is no bug 99"),
        (["bug", "link", 99, *SUBJECT], "there is no bug 99"),
        (["bug", "link", 1, "--crd", "widget.example.com", "--check", "explain"], WIDGETS),
        (["bug", "unlink", 1, *SUBJECT], "not linked"),
        (["failures", "--release", "4.30"], "tracked: openshift/4.3"),
        (["failures", "--release", "four"], "not a release"),
        (["advisory", "create", "a/b", "--release", "4.3"], "cannot name an advisory"),
        (["advisory", "status", "RHBA-1"], "no advisory"),
        (["waive", "--release", "4.3", *SUBJECT, "--reason", " "], "needs a reason"),
        (["waive", "--release", "4.3", *SUBJECT, "--reason", "caf\udce9"], "UTF-8"),
        (["token", "revoke", "nobody"], "no token"),
        (["advisory", "status", "caf\udce9"], "UTF-8"),
        (["failures", "--config", "absent.yaml"], "absent.yaml: No such file"),
    ],
    ids=ascii,
)
def test_bad_input_gets_one_message_and_exit_2(regressed, arguments, saying):
    done = regressed.run(*arguments)

    (message,) = done.stderr.splitlines()
    assert (done.status, done.stdout) == (2, "")
    assert saying in message


def test_sync_names_an_unreachable_registry_once_and_exits_2(world):
    with FakeRegistry(world.layout) as registry:
        source = {"repository": registry.repository}
    world.configure(streams=[stream("nightly", layout=None, registry=source)])

    done = world.run("sync")

    (message,) = done.stderr.splitlines()
    assert done.status == 2
    assert source["repository"] in message


def test_sync_needs_its_secrets_and_reading_does_not(world):
    world.configure(webhooks=[{"url": world.receiver.url, "secret_env": "CRDTRACK_UNSET"}])

    assert world.run("failures").status == 0
    assert "$CRDTRACK_UNSET" in world.run("sync").stderr


def test_the_config_is_named_by_option_or_environment_or_asked_for(world):
    runner, path = CliRunner(), str(world.config_file)

    assert runner.invoke(main, ["failures", "--config", path]).exit_code == 0
    assert runner.invoke(main, ["failures"], env={"CRDTRACK_CONFIG": path}).exit_code == 0
    assert "CRDTRACK_CONFIG" in runner.invoke(main, ["failures"]).stderr


def test_a_fault_of_our_own_exits_2_and_never_1(world, monkeypatch):
    monkeypatch.setattr("crdtrack.cli.history.list_failures", None)

    done = CliRunner().invoke(main, ["--config", str(world.config_file), "failures"])

    assert done.exit_code == 2


def test_every_command_has_help():
    names = main.list_commands(None)

    assert {CliRunner().invoke(main, [name, "--help"]).exit_code for name in names} == {0}


def test_a_dropped_advisory_is_a_no_for_a_pipeline_even_if_nothing_blocks_it(world):
    world.arrives(nightly(1), good())
    world.advisory()
    assert world.run("advisory", "status", 1).status == 0

    world.run("advisory", "edit", 1, "--drop")

    assert world.run("advisory", "status", 1).status == 1
