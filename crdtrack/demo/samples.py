"""Three weeks of sample builds, which end today: what is built on which day, with which flaws."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from crdtrack.demo import crds, dumps
from crdtrack.demo.bundles import write_bundle_image
from crdtrack.demo.crds import Flaw, SampleCrd
from crdtrack.demo.images import replace_file, write_release_image

TODAY = 20
"""Days count from the baseline, which is day 0."""

KUBERNETES_UPGRADED = 4
OTHERS_FIXED = 6
FIXED_IN_CI = 7
FIXED_IN_NIGHTLY = 9
BACKPORT_LINKED = 11
# One chapter ends on the day that the next begins, so that one sync serves both.
FAULT_RETURNS = BUNDLE_BROKEN = 13
BUNDLE_FIXED = OLM_BROKEN = 17
OLM_FIXED = 19

IMAGES = "images"
DUMPS = "dumps"
DECLARED = "declared.yaml"


@dataclass(frozen=True)
class FlawedBuilds:
    """The days on which a CRD is built with a flaw."""

    crd: SampleCrd
    flaw: Flaw
    first: int = 0
    fixed: int = TODAY + 1


@dataclass(frozen=True)
class ImageStream:
    release: str
    kind: str
    days: Sequence[int]
    kubernetes: str
    flawed: tuple[FlawedBuilds, ...]
    upgraded_kubernetes: str | None = None
    ships: tuple[SampleCrd, ...] = crds.IN_RELEASE_IMAGES

    @property
    def name(self) -> str:
        return f"{self.release}.0-0.{self.kind}"


def _flawed_in_4_3(router_fixed: int) -> tuple[FlawedBuilds, ...]:
    preserves = Flaw.PRESERVES_UNKNOWN_FIELDS
    return (
        FlawedBuilds(crds.ROUTER, preserves, fixed=router_fixed),
        FlawedBuilds(crds.CONSOLE, preserves, fixed=OTHERS_FIXED - 1),
        FlawedBuilds(crds.MIRROR, preserves, fixed=OTHERS_FIXED),
        FlawedBuilds(crds.POOL, preserves, fixed=OTHERS_FIXED),
        FlawedBuilds(crds.RECORD, preserves),
        FlawedBuilds(crds.ROLLOUT, Flaw.NO_DESCRIPTION, FAULT_RETURNS),
        # These are left for the visitor.
        FlawedBuilds(crds.ALERT, Flaw.NO_DESCRIPTION, 14, fixed=18),
        FlawedBuilds(crds.FORWARDER, Flaw.NO_DESCRIPTION, 16),
        FlawedBuilds(crds.SNAPSHOT, preserves, 19),
        FlawedBuilds(crds.SNAPSHOT, Flaw.UNTYPED_FIELD, 19),
        _AS_OLD_AS_THE_PRODUCT,
    )


_AS_OLD_AS_THE_PRODUCT = FlawedBuilds(crds.TASK, Flaw.NO_DESCRIPTION)
_BEFORE_PRUNING = tuple(
    FlawedBuilds(crd, Flaw.PRESERVES_UNKNOWN_FIELDS) for crd in crds.IN_RELEASE_IMAGES
)
_IN_4_2 = (*_BEFORE_PRUNING, _AS_OLD_AS_THE_PRODUCT)
_IN_4_1 = (*_IN_4_2, FlawedBuilds(crds.ROLLOUT, Flaw.NO_DESCRIPTION))

NIGHTLY_4_1 = ImageStream("4.1", "nightly", (0, 9, 18), "1.14.0", _IN_4_1)
NIGHTLY_4_2 = ImageStream("4.2", "nightly", (0, 6, 12, OLM_BROKEN, OLM_FIXED), "1.14.6", _IN_4_2)
NIGHTLY = ImageStream(
    "4.3", "nightly", range(TODAY + 1), "1.16.0-beta.2", _flawed_in_4_3(FIXED_IN_NIGHTLY), "1.16.2"
)
CI = ImageStream(
    "4.3", "ci", range(-1, TODAY, 2), "1.16.0-beta.2", _flawed_in_4_3(FIXED_IN_CI), "1.16.2"
)
NIGHTLY_WITH_CEL = ImageStream(
    "4.19",
    "nightly",
    (0, 12),
    "1.32.3",
    (FlawedBuilds(crds.GATEWAY, Flaw.UNGUARDED_RULE, fixed=TODAY),),
    ships=(crds.GATEWAY,),
)
"""The story itself publishes today's build, which has the fix."""
IMAGE_STREAMS = (NIGHTLY_4_1, NIGHTLY_4_2, NIGHTLY, CI, NIGHTLY_WITH_CEL)

BUNDLES = {0: "2.4.0-1", 8: "2.4.0-2", BUNDLE_BROKEN: "2.4.0-3", BUNDLE_FIXED: "2.4.0-4"}
"""The layered product's version, by the day that it is built."""


class Samples:
    """Writes the builds into `folder` as their days come."""

    def __init__(self, folder: Path, now: datetime) -> None:
        self._folder = folder
        self._day_zero = now.replace(microsecond=0) - timedelta(days=TODAY, hours=5)
        self._next_day = min(stream.days[0] for stream in IMAGE_STREAMS)
        (folder / DUMPS).mkdir()
        replace_file(folder / DECLARED, crds.CACHE.text([Flaw.PRESERVES_UNKNOWN_FIELDS]))

    def name(self, stream: ImageStream, day: int) -> str:
        return f"{stream.name}-{self._built_at(stream, day):%Y-%m-%d-%H%M%S}"

    def done_at(self, day: int) -> datetime:
        """When all of that day's builds are there."""
        return self._time(day, hours=4)

    def publish_through(self, last_day: int) -> None:
        for day in range(self._next_day, last_day + 1):
            for stream in IMAGE_STREAMS:
                if day in stream.days:
                    self.publish_release(stream, day)
            if day in BUNDLES:
                self._publish_bundle(day)
            if day in (OLM_BROKEN, OLM_FIXED, TODAY):
                self._dump_cluster(day)
            self._next_day = day + 1

    def _dump_cluster(self, day: int) -> None:
        """It runs 4.2 nightlies. The faulty OLM installs the operator, the fixed one today."""
        history = [
            (self.name(NIGHTLY_4_2, upgraded), self._time(upgraded, hours=2))
            for upgraded in (OLM_BROKEN, OLM_FIXED)
            if upgraded <= day
        ]
        installed, dropped = (TODAY, []) if day == TODAY else (OLM_BROKEN, [Flaw.NOT_NULLABLE])
        crd = crds.CACHE.manifest([Flaw.PRESERVES_UNKNOWN_FIELDS, *dropped])
        csv, when = dumps.csv("vendor-cache", "0.4.0", crd), self._time(installed, hours=3)
        dump = dumps.dump(
            dumps.cluster_version(*history),
            csv,
            dumps.install_plan(csv, [crd], when),
            dumps.installed(crd, when),
            kubernetes=NIGHTLY_4_2.kubernetes,
        )
        replace_file(self._folder / DUMPS / f"day-{day}.yaml", dump)

    def publish_release(self, stream: ImageStream, day: int) -> None:
        flawed = [builds for builds in stream.flawed if builds.first <= max(day, 0) < builds.fixed]
        files = {
            crd.file_name: crd.text([builds.flaw for builds in flawed if builds.crd == crd])
            for crd in stream.ships
        }
        upgraded = stream.upgraded_kubernetes if day >= KUBERNETES_UPGRADED else None
        write_release_image(
            self._folder / IMAGES,
            self.name(stream, day),
            files,
            kubernetes=upgraded or stream.kubernetes,
        )

    def _publish_bundle(self, day: int) -> None:
        files = {"guests.yaml": crds.GUEST.text()}
        if day >= BUNDLE_BROKEN:
            flaws = [Flaw.NO_ROOT_TYPE, Flaw.PRESERVES_UNKNOWN_FIELDS] if day < BUNDLE_FIXED else []
            files["drains.yaml"] = crds.DRAIN.text(flaws)
        version, created = BUNDLES[day], self._time(day, hours=1)
        write_bundle_image(
            self._folder / IMAGES, "virt", version, files, tag=f"v{version}", created=created
        )

    def _built_at(self, stream: ImageStream, day: int) -> datetime:
        """As in a real stream, no two builds take equally long."""
        started = self._time(day, hours=2 if stream is CI else 0)
        return started + timedelta(seconds=day * 1117 % 3000)

    def _time(self, day: int, *, hours: int) -> datetime:
        return self._day_zero + timedelta(days=day, hours=hours)
