"""A throwaway installation: a config, a database, sample builds and the servers around them."""

import base64
import os
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any, Self

import yaml
from standardwebhooks.webhooks import Webhook, WebhookVerificationError

from crdtrack.demo import samples
from crdtrack.demo.bugzilla.api import Api
from crdtrack.demo.bugzilla.person import Person
from crdtrack.demo.bugzilla.server import StandIn
from crdtrack.demo.bugzilla.site import PRODUCT, Site, products
from crdtrack.demo.jira import site as jira_site
from crdtrack.demo.jira.api import StandIn as Jira
from crdtrack.demo.jira.issues import Database
from crdtrack.demo.jira.person import Person as JiraPerson
from crdtrack.demo.samples import Samples
from crdtrack.demo.standins import EVERY_RELEASE
from crdtrack.features import open_service
from crdtrack.model.errors import Unreachable
from crdtrack.scheduler.jobs import sync
from crdtrack.service import Service, load_config, system_clock
from crdtrack.service.tally import Tally

_SHUTDOWN_POLL_SECONDS = 0.02
LAYERED_PRODUCT = "Sample Virtualization"
_FURTHER_VERSIONS = {LAYERED_PRODUCT: ["2.4.0"], PRODUCT: EVERY_RELEASE}
_OWNED = (*samples.IN_RELEASE_IMAGES, samples.GUEST)


class Receiver:
    def __init__(self) -> None:
        self.secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        self.messages: list[dict[str, Any]] = []
        """Each payload, with its `webhook-id` added as `id`."""
        self.status: int = HTTPStatus.NO_CONTENT

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_port}/hook"

    def __enter__(self) -> Self:
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                self.send_response(receiver._accept(body, dict(self.headers)))
                self.end_headers()

            def log_message(self, *_record: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        Thread(
            target=self._server.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True
        ).start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _accept(self, body: bytes, headers: dict[str, str]) -> int:
        try:
            payload = Webhook(self.secret).verify(body, headers)
        except (WebhookVerificationError, ValueError):
            return HTTPStatus.UNAUTHORIZED
        self.messages.append({"id": headers["webhook-id"], **payload})
        return self.status


class StoryClock:
    """Runs behind the real one, so that the story's weeks leave a history with likely dates."""

    def __init__(self) -> None:
        self._behind = timedelta()

    def __call__(self) -> datetime:
        return system_clock() - self._behind

    def set(self, time: datetime) -> None:
        self._behind = system_clock() - time


@dataclass(frozen=True)
class Stage:
    config_file: Path
    service: Service
    bugzilla: StandIn
    person: Person
    jira: Jira
    jira_person: JiraPerson
    samples: Samples
    clock: StoryClock

    def go_to(self, day: int) -> None:
        """The builds up to that day are there for the next sync."""
        self.samples.publish_through(day)
        self.clock.set(system_clock() if day == samples.TODAY else self.samples.done_at(day))

    def sync(self) -> Tally:
        tally = sync(self.service)
        if tally.problems:
            raise Unreachable("the demo cannot go on")
        return tally

    def sync_on(self, day: int) -> Tally:
        self.go_to(day)
        return self.sync()


@contextmanager
def set_stage() -> Iterator[Stage]:
    # Everything is on loopback, which a proxy from the environment could not reach.
    os.environ["no_proxy"] = "127.0.0.1"
    clock = StoryClock()
    components = sorted({crd.operator for crd in _OWNED})
    with (
        TemporaryDirectory(prefix="crdtrack-demo-") as name,
        StandIn(0, Api(clock, Site(products(_FURTHER_VERSIONS, components)))) as bugzilla,
        Jira(0, Database(clock, jira_site.usual(components))) as jira,
        Receiver() as receiver,
    ):
        folder = Path(name)
        builds = Samples(folder, clock())
        (folder / "bot.key").write_text("bot")
        (folder / "webhook.secret").write_text(receiver.secret)
        config_file = folder / "crdtrack.yaml"
        config_file.write_text(yaml.safe_dump(_config(bugzilla, jira, receiver), sort_keys=False))
        with closing(open_service(load_config(config_file), clock)) as service:
            trackers = bugzilla, Person(bugzilla.url), jira, JiraPerson(jira.url)
            yield Stage(config_file, service, *trackers, builds, clock)


def _config(bugzilla: StandIn, jira: Jira, receiver: Receiver) -> dict[str, object]:
    images = [
        {
            "name": stream.name,
            "product": stream.product,
            "release": stream.release,
            "kind": stream.kind,
            "layout": {"path": samples.IMAGES, "tags": f"{stream.name}-*"},
        }
        for stream in samples.IMAGE_STREAMS
    ]
    cluster = {
        "name": "lab-cluster",
        "release": samples.NIGHTLY_4_2.release,
        "kind": "nightly",
        "dumps": samples.DUMPS,
        "declared": samples.DECLARED,
    }
    bundles = {
        "name": "cnv-2.4",
        "product": "cnv",
        "release": "2.4",
        "kind": "stable",
        "kubernetes": "1.16.2",
        "layout": {"path": samples.IMAGES, "tags": "v2.4.*"},
    }
    owners = {crd.group: {"operator": crd.operator, "component": crd.operator} for crd in _OWNED}
    # Read every minute: a visitor should not wait long to see a bug verified.
    writing = {"write": True, "schedule": "* * * * *"}
    return {
        "anonymous_read": True,
        "streams": [*images, cluster, bundles],
        "owners": owners | {"fidelity": {"component": "OLM"}},
        "bugzilla": {
            "url": bugzilla.url,
            "products": {"cnv": LAYERED_PRODUCT},
            "api_key_file": "bot.key",
            **writing,
        },
        "jira": {
            "url": jira.url,
            "products": {samples.NIGHTLY_WITH_CEL.product: jira_site.PROJECT},
            "token_file": "bot.key",
            **writing,
        },
        "webhooks": [{"url": receiver.url, "secret_file": "webhook.secret"}],
    }
