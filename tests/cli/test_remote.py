"""The same commands on two equal installations: in one's database, and through the other's API."""

import json
import re
import shlex

import pytest

from crdtrack.access.actions import create_token
from crdtrack.cli import remote
from crdtrack.db import state
from crdtrack.demo import dumps
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.web.app import create_app
from tests.project.test_docs import commands
from tests.support import cluster
from tests.support.serving import run_remotely, serving
from tests.support.world import running_world
from tests.web.pages.scene import ADVISORY, set_scene

OFFLINE = {"check", "diff", "explain", "rules", "demo"}
BESIDE_THE_DATABASE = ["serve", "worker", "db upgrade", "db backup FILE", "db restore FILE"]

WIDGETS = "--crd widgets.example.com --check explain"
# Each command after the status that it must have. Lists come after what fills them.
SCRIPT = f"""
0 failures
0 failures --release 4.3 --state open --format json
0 failures {WIDGETS} --no-regression
2 failures --release 4.9
0 build list --limit 3 --state scanned
0 build list --stream 4.3.0-0.nightly --format json
0 build scan 4.3.0-0.ci 4.3.0-0.ci-2019-11-04-120000
0 bug show {{verified}} --format json
1 bug show {{bugzilla}}/show_bug.cgi?id={{waiting}}
2 bug show https://bugs.example.com/show_bug.cgi?id=1
1 bug show {{unlinked}}
1 bug show {{restricted}} --format json
2 bug show 999
0 queue --release 4.3
2 queue --confirm wrong --bug {{unlinked}}
0 queue --confirm {{code}} --release 4.3 --bug {{unlinked}} --format json
0 bug link {{unlinked}} {WIDGETS} --path spec
0 bug unlink {{unlinked}} {WIDGETS} --path spec
0 bug exempt {{planned}}
0 bug exempt {{planned}} --undo
1 bug verify {{planned}}
0 plan list
0 plan list --format json
0 plan approve verify-{{planned}}
1 suggest {{failure}}
1 bug file {{failure}} --component OLM
0 backports
0 backports --state missing --format csv
0 backports {{verified}} --format json
0 backport decline {{verified}} --release 4.2 --reason 'Zu spät & "riskant"'
0 backport reconsider {{verified}} --release 4.2
1 backport clone {{verified}} --release 4.2
0 waive --release 4.3 {WIDGETS} --reason Accepted. --until 2999-01-31
0 waiver revoke 1
0 waiver list
0 waiver list --active --format json
1 advisory status https://errata.example.com/errata/{ADVISORY}
1 advisory status {ADVISORY} --format markdown
1 advisory status {ADVISORY} --build 4.3.0-0.nightly-2019-11-02-120000 --format json
2 advisory status RHBA-2020:0063
0 advisory unattached --release 4.3
0 advisory create 'extras 1' --release 4.3 --bug {{private}} --operator widget
0 advisory attest 'extras 1' {{private}} --reason Seen.
0 advisory unattest 'extras 1' {{private}}
0 advisory edit 'extras 1' --all-operators --no-drop --add-bug {{planned}} --format json
0 advisory import erratum.json --release 4.3
0 advisory list --state open
0 expectation add expectations.yaml
0 expectation show color
0 expectation remove color
0 expectation list --format json
0 build upload lab dump.yaml
2 build upload lab erratum.json
0 build discard 4.3.0-0.ci 4.3.0-0.ci-2019-11-04-120000
0 token create pipeline --role qe --expires-in 90d --sees-restricted
0 token list
0 token revoke pipeline
0 webhook test hook
0 webhook list
0 webhook deliveries --limit 3 --after 4
0 webhook replay hook
1 job list
0 job retry 1
0 audit --limit 5 --after 20
0 audit --bug {{planned}} --format json
0 db confirm
0 sync
0 doctor
"""
STEPS = [(int(line[0]), line[2:]) for line in SCRIPT.strip().splitlines()]

_PARTICULAR = re.compile(
    r"(?<!-)\d{4}-\d\d-\d\d(?:(?:[T ]| at )\d\d:\d\d[:.\d]*)?"
    r"|127\.0\.0\.1[:-]\w+|\b(?:crdtrack|msg)_[\w-]+|\b[0-9a-f]{16,}\b|\S*/(?:here|there)\b"
)


def prepare(world):
    """Returns what the script's blanks stand for."""
    bugs = set_scene(world)
    world.configure(
        streams=[
            *world.settings["streams"],
            {"name": "lab", "release": "4.3", "kind": "stable", "uploads": True},
        ],
        webhooks=[world.settings["webhooks"][0] | {"name": "hook"}],
    )
    with world.service.database.write() as tx:
        state.save_attempt(tx, "poll", 5, world.now(), world.now().replace(year=2999))
    return vars(bugs) | {
        "bugzilla": world.proxy.url,
        "private": world.person.file("A flaw", groups=["embargoed"]),
        "failure": world.failure("dials.example.com").id,
        "code": world.run("queue", "--release", "4.3", "--format", "json").json["code"],
        "token": create_token(world.service, SERVICE, Actor("lead", Role.ADMIN, True)),
    }


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    erratum = {
        "errata": {"rhba": {"id": 7, "fulladvisory": "RHBA-2020:7-01"}},
        "bugs": {"bugs": []},
    }
    (tmp_path / "erratum.json").write_text(json.dumps(erratum), encoding="utf-16")
    (tmp_path / "expectations.yaml").write_text(
        "- {name: color, crd: widgets.example.com, field: spec.color, exists: true}\n"
        "- {name: size, crd: dials.example.com, field: spec.size, exists: false}\n"
    )
    objects = cluster.operator(cluster.MANGLED, cluster.day(2))
    (tmp_path / "dump.yaml").write_bytes(dumps.dump(cluster.AT_OLD, *objects, kubernetes="1.16.2"))
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
    return tmp_path


def test_each_command_prints_and_exits_through_the_api_as_it_does_locally(files, monkeypatch):
    monkeypatch.setenv("LOGNAME", "lead")
    monkeypatch.setattr(remote, "LARGEST_PAGE", 2)
    with running_world(files / "here") as here, running_world(files / "there") as there:
        local_blanks, remote_blanks = prepare(here), prepare(there)
        wrong = []
        with serving(create_app(there.service)) as url:
            for status, line in STEPS:
                local = here.run(*shlex.split(line.format(**local_blanks)))
                words = shlex.split(line.format(**remote_blanks))
                through = run_remotely(url, remote_blanks["token"], *words)

                if local.status != status or not alike(local, through):
                    wrong.append(line)
                    print(line, local, through, sep="\n")

    assert wrong == []


def alike(local, through):
    return (
        (through.status, general(through.stdout)) == (local.status, general(local.stdout))
        # Progress goes to the log of whoever does the work.
        and general(local.stderr).endswith(general(through.stderr))
        and (through.status != 2 or through.stderr)
    )


def general(text):
    """Without times, ports, folders and random ids."""
    return _PARTICULAR.sub("*", text)


def test_every_command_is_compared_or_is_known_to_be_local():
    lines = [line for _, line in STEPS] + BESIDE_THE_DATABASE + list(OFFLINE)
    named = {tuple(line.split()[:length]) for line in lines for length in (1, 2)}

    assert [path for path, _ in commands() if path not in named] == []


@pytest.mark.parametrize("line", BESIDE_THE_DATABASE)
def test_a_command_for_the_database_does_not_take_the_local_one_for_the_servers(line, tmp_path):
    config = tmp_path / "crdtrack.yaml"
    config.write_text("streams: []")

    done = run_remotely("https://a.invalid", "secret", *line.split(), CRDTRACK_CONFIG=str(config))

    assert (done.status, list(tmp_path.iterdir())) == (2, [config])
    assert f"`{line.removesuffix(' FILE')}` works only beside the database" in done.stderr


def test_naming_the_config_shows_that_the_local_database_is_meant(tmp_path):
    config = tmp_path / "crdtrack.yaml"
    config.write_text("streams: []")

    assert (
        run_remotely("https://a.invalid", "secret", "--config", config, "db", "upgrade").status == 0
    )
