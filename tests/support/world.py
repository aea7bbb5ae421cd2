"""A whole installation in a folder, with a clock that the test moves."""

import json
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from click.testing import CliRunner

from crdtrack.advisories.actions import advisories, waivers
from crdtrack.cli.main import main
from crdtrack.dashboards.failures import list_failures
from crdtrack.db.database import Database
from crdtrack.demo.images import write_release_image
from crdtrack.demo.stage import Receiver
from crdtrack.features import open_service
from crdtrack.model.people import Actor, Role
from crdtrack.scheduler.jobs import sync
from crdtrack.service import load_config
from crdtrack.verification import actions as links
from crdtrack.verification.views import show_bug
from tests.support.bugzilla import FaultyProxy
from tests.support.crds import NAME, as_yaml, field, root, v1, v1beta1
from tests.support.postgres import shared_server
from tests.support.shortcuts import call_app, shortcut
from tests.support.standin import Person, StandIn

ON_POSTGRES = False
"""Set by `pytest --postgres`."""

QE = Actor("qe", Role.QE, sees_restricted=True, is_local=True)
WIDGETS = NAME
GADGETS = "gadgets.example.com"


def good(revision=0, *, name=WIDGETS, feature_set=None):
    """Passes both checks. Another revision is other content."""
    return _crd(root(title=f"r{revision}"), name, feature_set)


def bad(revision=0, *, name=WIDGETS, feature_set=None):
    """Fails `explain`, and only that."""
    return _crd(root(title=f"r{revision}", description=None), name, feature_set)


def untyped(*paths, keep=("a", "b")):
    """Fails `structural` at spec.PATH for each of `paths`."""
    fields = {name: field(None if name in paths else "string") for name in (*keep, *paths)}
    return v1beta1(root(fields))


def preserving():
    """Passes `explain` before Kubernetes 1.16.0, and fails it from then on."""
    return v1beta1()


def undecodable():
    """Neither check can judge it."""
    return v1(root(required="spec"))


def _crd(schema, name, feature_set):
    annotations = {"release.openshift.io/feature-set": feature_set} if feature_set else None
    return v1(schema, name=name, annotations=annotations)


def stream(kind, release="4.3", **more):
    name = f"{release}.0-0.{kind}"
    layout = {"path": "images", "tags": f"{name}-*"}
    return {"name": name, "release": release, "kind": kind, "layout": layout} | more


def build_name(kind, day, release="4.3"):
    return f"{release}.0-0.{kind}-2019-11-{day:02}-120000"


def nightly(day):
    return build_name("nightly", day)


def ci(day):
    return build_name("ci", day)


@dataclass
class Command:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Clock:
    """The real time, and whatever a test has skipped. The service and Bugzilla share it."""

    def __init__(self):
        self.skipped = timedelta()

    def __call__(self):
        return datetime.now(UTC) + self.skipped


@cache
def _empty_database():
    """Migrating takes longer than most tests do."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "empty.db")
        with closing(Database(f"sqlite:///{path}")) as database:
            database.prepare()
        return path.read_bytes()


class World:
    def __init__(self, folder, bugzilla, proxy, receiver, now=None, database=None):
        self.folder, self.proxy, self.receiver, self.now = folder, proxy, receiver, now or Clock()
        self.layout = folder / "images"
        self.config_file = folder / "crdtrack.yaml"
        self.bugzilla, self.person = bugzilla, Person(bugzilla.url)
        self.service = None
        (folder / "key").write_text("bot")
        (folder / "secret").write_text(receiver.secret)
        self.settings = {
            "streams": [stream("nightly"), stream("ci")],
            "bugzilla": {"url": proxy.url, "api_key_file": "key", "write": True},
            "webhooks": [{"url": receiver.url, "secret_file": "secret"}],
        }
        if database:
            self.settings["database"] = database
        else:
            (folder / "crdtrack.db").write_bytes(_empty_database())
        self.publish("unrelated", good())
        self.configure()

    def wait(self, **duration):
        self.now.skipped += timedelta(**duration)

    def configure(self, **settings):
        """Change top-level keys of the config, as if the service were restarted."""
        self.settings |= settings
        self.config_file.write_text(yaml.dump(self.settings, Dumper=yaml.CSafeDumper))
        self.close()
        self.service = open_service(load_config(self.config_file), self.now, pause=lambda _: None)

    def configure_bugzilla(self, **settings):
        self.configure(bugzilla=self.settings["bugzilla"] | settings)

    def close(self):
        if self.service:
            self.service.close()

    def publish(self, name, *crds, kubernetes="1.16.2", files=None, **options):
        if files is None:
            files = {
                f"0000_50_cluster-widget-operator_{number:02}_crd.yaml": as_yaml(crd)
                for number, crd in enumerate(crds)
            }
        files = files | {"0000_50_cluster-widget-operator_99.yaml": b"kind: Namespace\n"}
        return write_release_image(self.layout, name, files, kubernetes=kubernetes, **options)

    def arrives(self, name, *crds, **options):
        """Publish a build, and run every job without a problem."""
        self.publish(name, *crds, **options)
        tally = self.sync()
        assert tally.problems == []
        return tally

    def sync(self):
        return sync(self.service)

    def failures(self, **filters):
        return list_failures(self.service, QE, **filters).failures

    def failure(self, crd=WIDGETS, check="explain", release="4.3"):
        (found,) = self.failures(crd=crd, check=check, release=release)
        return found

    def linked_bug(self, crd=WIDGETS, check="explain", path="", status="ON_QA", **fields):
        bug = self.person.file("oc explain is empty", status=status, **fields)
        links.link_bug(self.service, QE, bug, crd, check, path)
        return bug

    def status(self, bug):
        return self.person.bug(bug)["status"]

    def unmet(self, bug):
        """The message of each condition that keeps the bug from being verified, by name."""
        conditions = show_bug(self.service, QE, bug).conditions
        return {each.name: each.message for each in conditions if not each.met}

    def advisory(self, *bug_ids):
        advisories.create_advisory(self.service, QE, "RHBA-2020:0062", "4.3", bug_ids)

    def readiness(self, build=None, reader=QE):
        return advisories.show_readiness_afresh(self.service, reader, "RHBA-2020:0062", build)

    def waive(self, crd=WIDGETS, check="explain", until=None):
        return waivers.waive(self.service, QE, "4.3", crd, check, "Accepted.", until)

    def sent(self, kind=None):
        return [m["data"] for m in self.receiver.messages if kind in (None, m["type"])]

    def run(self, *arguments):
        result = CliRunner().invoke(main, ["--config", str(self.config_file), *map(str, arguments)])
        assert "Traceback" not in result.stderr, result.stderr
        return Command(result.exit_code, result.stdout, result.stderr)


def new_database():
    """A context that gives a URL under `pytest --postgres`, and else None for the default."""
    return shared_server().database() if ON_POSTGRES else nullcontext()


@contextmanager
def running_servers(**bugzilla_options):
    """A clock, Bugzilla, the proxy in front of it, and a webhook receiver."""
    now = Clock()
    with (
        StandIn(clock=now, **bugzilla_options) as bugzilla,
        FaultyProxy(bugzilla.url) as proxy,
        Receiver() as receiver,
        shortcut(bugzilla.url, partial(call_app, bugzilla.app, bugzilla.url)),
        shortcut(proxy.url, proxy.answer_directly),
    ):
        yield now, bugzilla, proxy, receiver


@contextmanager
def running_world(folder, database=None, **bugzilla_options):
    with (
        nullcontext(database) if database else new_database() as url,
        running_servers(**bugzilla_options) as (now, bugzilla, proxy, receiver),
        closing(World(folder, bugzilla, proxy, receiver, now, url)) as world,
    ):
        yield world
