"""An installation that holds a script's history, and the folder in which it is kept."""

import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import yaml

from benchmarks.history.bugs import all_bugs, store_bugs
from benchmarks.history.builds import store_builds
from benchmarks.history.script import END, KUBERNETES, Crd, Script, ScriptedBuild, file_of
from crdtrack.checks.catalog import CHECKS
from crdtrack.db.migrate import migrations_folder
from crdtrack.db.values import hash_of
from crdtrack.demo.images import write_release_image
from crdtrack.demo.stage import Receiver
from crdtrack.features import registry
from crdtrack.history.evidence import Rules
from crdtrack.model.bugs import BUGZILLA, Bug, BugQuery, ProductValues
from crdtrack.scheduler.jobs import sync
from crdtrack.service import Clock, Service, load_config, open_database
from crdtrack.sources.streams.layout import LayoutStream
from crdtrack.trackers.base import Site, Tracker

KEPT_IN = Path(__file__).parents[2] / "build" / "histories"
_LONGEST_GENERATION = timedelta(minutes=30)
LISTED_BUILDS = 2
"""Of each stream. Older images are gone, as nightlies are pruned."""


@dataclass
class QuietTracker:
    """A Bugzilla in which nothing happens. It answers from memory, so all time measured is ours."""

    bugs: Mapping[int, Bug]
    unclosed: Collection[Bug]
    clock: Clock
    search_lag: timedelta = timedelta()
    name: str = BUGZILLA

    def read_bugs(self, bug_ids: Iterable[int]) -> list[Bug]:
        return [self.bugs[each] for each in bug_ids]

    def read_bug(self, bug_id: int) -> Bug:
        return self.bugs[bug_id]

    read_some = read_bugs

    def list_readable(self, products: Collection[str], expected: Collection[int]) -> set[int]:
        return set(expected)

    def search(self, query: BugQuery) -> list[Bug]:
        return [bug for bug in self.unclosed if bug.status in query.statuses]

    def descriptions(self, bug_ids: Collection[int]) -> dict[int, str]:
        return {each: self.bugs[each].summary for each in bug_ids}

    def product_values(self, product: str) -> ProductValues:
        return ProductValues(("Samples",), ("unspecified",), ())


@dataclass(frozen=True)
class Installation(Service):
    bugs: Mapping[int, Bug] = field(default_factory=dict)

    @cached_property
    def _unclosed(self) -> list[Bug]:
        return [bug for bug in self.bugs.values() if not bug.resolution]

    def tracker(self, site: Site) -> AbstractContextManager[Tracker]:
        return nullcontext(cast(Tracker, QuietTracker(self.bugs, self._unclosed, self.now)))

    def sync(self) -> None:
        problems = sync(self).problems
        assert not problems, problems

    def publish(self, build: ScriptedBuild, crds: Iterable[Crd]) -> None:
        layouts = {
            each.name: each.layout.path
            for each in self.config.streams
            if isinstance(each, LayoutStream)
        }
        files = {crd.file: file_of(crd) for crd in crds}
        write_release_image(layouts[build.line.name], build.name, files, kubernetes=KUBERNETES)


@contextmanager
def opened(
    folder: Path, script: Script, bugzilla: str = "https://bugzilla.invalid"
) -> Iterator[Installation]:
    """Its clock starts where the script ends, or after the readings that generating it stored."""
    began = time.monotonic()
    start = END + _LONGEST_GENERATION if (folder / "crdtrack.yaml").exists() else END

    def now() -> datetime:
        return start + timedelta(seconds=time.monotonic() - began)

    with Receiver() as receiver:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "key").write_text("bot")
        (folder / "secret").write_text(receiver.secret)
        file = folder / "crdtrack.yaml"
        file.write_text(yaml.safe_dump(_settings(script, bugzilla, receiver.url)))
        config = load_config(file)
        with closing(
            Installation(config, open_database(config), registry, now, bugs=all_bugs(script))
        ) as it:
            it.database.prepare()
            yield it


def generate(folder: Path, script: Script) -> None:
    """The builds that are still listed arrive by a real sync."""
    builds, listed = list(script.builds()), LISTED_BUILDS * len(script.lines)
    with opened(folder, script) as installation:
        store_builds(installation, script, builds[:-listed])
        store_bugs(installation, script)
        for build in builds[-listed:]:
            installation.publish(build, script.crds_after(build.sprint, build.line.rank))
        installation.sync()


def kept(script: Script) -> Path:
    """Generated on first use, and again when the script, the tables or the checks change."""
    ours = (each for each in Path(__file__).parent.glob("*.py") if each.stem != "addresses")
    sources = sorted([*ours, *migrations_folder().rglob("*.py")])
    stamp = hash_of([vars(script), Rules(CHECKS).key, [each.read_text() for each in sources]])
    folder = KEPT_IN / f"{script.sprints}-sprints"
    mark = folder / "stamp"
    if not mark.exists() or mark.read_text() != stamp:
        print(f"  generating {folder}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        generate(folder, script)
        mark.write_text(stamp)
    return folder


def _settings(script: Script, bugzilla: str, receiver: str) -> dict[str, Any]:
    return {
        "streams": [
            {"name": s.name, "release": s.release, "kind": s.kind, "layout": {"path": s.name}}
            for s in script.lines
        ],
        "bugzilla": {
            "url": bugzilla,
            "api_key_file": "key",
            "write": True,
            "actions": ["verify", "notify", "file"],
        },
        "webhooks": [{"name": "receiver", "url": receiver, "secret_file": "secret"}],
        "anonymous_read": True,
    }
