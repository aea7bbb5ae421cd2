"""A throwaway installation: a config, a database, an image layout and the servers around them."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from crdtrack.config.load import load_config
from crdtrack.demo.bugzilla.server import StandIn
from crdtrack.demo.receiver import Receiver
from crdtrack.service import Service


@dataclass(frozen=True)
class Stage:
    config_file: Path
    layout: Path
    service: Service
    bugzilla: StandIn
    receiver: Receiver


@contextmanager
def set_stage() -> Iterator[Stage]:
    # Everything is on loopback, which a proxy from the environment could not reach.
    os.environ["no_proxy"] = "127.0.0.1"
    with (
        TemporaryDirectory(prefix="crdtrack-demo-") as name,
        StandIn() as bugzilla,
        Receiver() as receiver,
    ):
        folder = Path(name)
        (folder / "bugzilla.key").write_text("bot")
        (folder / "webhook.secret").write_text(receiver.secret)
        config_file = folder / "crdtrack.yaml"
        config_file.write_text(yaml.safe_dump(_config(bugzilla, receiver), sort_keys=False))
        with closing(Service.open(load_config(config_file))) as service:
            yield Stage(config_file, folder / "images", service, bugzilla, receiver)


def _config(bugzilla: StandIn, receiver: Receiver) -> dict[str, object]:
    return {
        "anonymous_read": True,
        "streams": [
            {
                "name": f"4.3.0-0.{kind}",
                "release": "4.3",
                "kind": kind,
                "layout": {"path": "images", "tags": f"4.3.0-0.{kind}-*"},
            }
            for kind in ("nightly", "ci")
        ],
        "bugzilla": {"url": bugzilla.url, "api_key_file": "bugzilla.key", "write": True},
        "webhooks": [{"url": receiver.url, "secret_file": "webhook.secret"}],
    }
