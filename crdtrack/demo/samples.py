"""Three weeks of sample builds, which end today: what is built on which day, with which flaws."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import Enum, auto
from functools import cache
from pathlib import Path

import yaml

from crdtrack.demo import dumps
from crdtrack.demo.dumps import Object
from crdtrack.demo.images import replace_file, write_bundle_image, write_release_image

GATEWAY_SUITE = b"""\
name: Gateway
crdName: gateways.ingress.example.com
tests:
  onUpdate:
    - name: Should scale without a timeout
      initial: |
        {apiVersion: ingress.example.com/v1, kind: Gateway, spec: {replicas: 1}}
      updated: &scaled |
        {apiVersion: ingress.example.com/v1, kind: Gateway, spec: {replicas: 2}}
      expected: *scaled
    - name: Should keep its timeout
      initial: |
        {apiVersion: ingress.example.com/v1, kind: Gateway, spec: {timeout: 30s}}
      updated: |
        {apiVersion: ingress.example.com/v1, kind: Gateway, spec: {timeout: 60s}}
      expectedError: timeout cannot change once it is set
"""
"""As its developers keep it, in the format of openshift/api. The first test came with a fix."""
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
BUNDLES = {0: "2.4.0-1", 8: "2.4.0-2", BUNDLE_BROKEN: "2.4.0-3", BUNDLE_FIXED: "2.4.0-4"}
"""The layered product's version, by the day that it is built."""


class Flaw(Enum):
    PRESERVES_UNKNOWN_FIELDS = auto()
    """The default of v1beta1. It empties `oc explain` on a newer Kubernetes."""
    NO_DESCRIPTION = auto()
    NO_ROOT_TYPE = auto()
    UNTYPED_FIELD = auto()
    NOT_NULLABLE = auto()
    UNGUARDED_RULE = auto()
    """A CEL rule reads an optional field without `has`."""


@dataclass(frozen=True)
class SampleCrd:
    operator: str
    kind: str

    @property
    def plural(self) -> str:
        return f"{self.kind.lower()}s"

    @property
    def group(self) -> str:
        return f"{self.operator}.example.com"

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}"

    @property
    def file_name(self) -> str:
        return f"0000_50_cluster-{self.operator}-operator_00_{self.plural}.crd.yaml"

    def text(self, flaws: Collection[Flaw] = ()) -> bytes:
        return _text(self, frozenset(flaws))

    def manifest(self, flaws: Collection[Flaw] = ()) -> Object:
        spec: Object = {
            "group": self.group,
            "names": {"kind": self.kind, "plural": self.plural},
            "scope": "Cluster",
            "version": "v1",
        }
        if Flaw.PRESERVES_UNKNOWN_FIELDS not in flaws:
            spec["preserveUnknownFields"] = False
        return {
            "apiVersion": "apiextensions.k8s.io/v1beta1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.name},
            "spec": spec | {"validation": {"openAPIV3Schema": self._schema(flaws)}},
        }

    def _schema(self, flaws: Collection[Flaw]) -> Object:
        replicas = _field("integer", "How many to run.")
        timeout = _field("string", "How long to wait, such as 30s. Null waits for ever.")
        phase = _field("string", "Pending, Running or Failed.")
        root = _field(
            "object",
            f"{self.kind} is a sample resource, made up for the demo.",
            spec=_field("object", "The state that is wanted.", replicas=replicas, timeout=timeout),
            status=_field("object", "The state that was last seen.", phase=phase),
        )
        if Flaw.NO_DESCRIPTION in flaws:
            del root["description"]
        if Flaw.NO_ROOT_TYPE in flaws:
            del root["type"]
        if Flaw.UNTYPED_FIELD in flaws:
            del replicas["type"]
        if Flaw.NOT_NULLABLE not in flaws:
            timeout["nullable"] = True
        return root


@dataclass(frozen=True)
class RuledCrd(SampleCrd):
    """A CRD of today: v1, with a CEL rule that keeps `timeout` from changing once it is set."""

    def manifest(self, flaws: Collection[Flaw] = ()) -> Object:
        guard = "!has(oldSelf.timeout) || has(self.timeout) && "
        rule = f"{'' if Flaw.UNGUARDED_RULE in flaws else guard}self.timeout == oldSelf.timeout"
        schema = self._schema(flaws)
        schema["properties"]["spec"]["x-kubernetes-validations"] = [
            {"rule": rule, "message": "timeout cannot change once it is set"}
        ]
        old = super().manifest(flaws)
        version = {"name": "v1", "served": True, "storage": True}
        return old | {
            "apiVersion": "apiextensions.k8s.io/v1",
            "spec": {key: old["spec"][key] for key in ("group", "names", "scope")}
            | {"versions": [version | {"schema": {"openAPIV3Schema": schema}}]},
        }


@cache
def _text(crd: SampleCrd, flaws: frozenset[Flaw]) -> bytes:
    """Most builds repeat most CRDs."""
    return yaml.dump(crd.manifest(flaws), Dumper=yaml.CSafeDumper, sort_keys=False).encode()


def _field(of_type: str, description: str, **properties: Object) -> Object:
    field: Object = {"description": description, "type": of_type}
    return field | {"properties": properties} if properties else field


ALERT = SampleCrd("monitoring", "Alert")
CONSOLE = SampleCrd("console", "Console")
FORWARDER = SampleCrd("logging", "Forwarder")
MIRROR = SampleCrd("registry", "Mirror")
POOL = SampleCrd("machines", "Pool")
RECORD = SampleCrd("dns", "Record")
ROLLOUT = SampleCrd("apps", "Rollout")
ROUTER = SampleCrd("ingress", "Router")
SNAPSHOT = SampleCrd("storage", "Snapshot")
TASK = SampleCrd("pipelines", "Task")

IN_RELEASE_IMAGES = (
    *(ALERT, CONSOLE, FORWARDER, MIRROR, POOL, RECORD, ROLLOUT, ROUTER, SNAPSHOT, TASK),
    SampleCrd("auth", "Provider"),
    SampleCrd("machines", "Machine"),
    SampleCrd("monitoring", "Probe"),
    SampleCrd("network", "Tunnel"),
    SampleCrd("scheduler", "Profile"),
    SampleCrd("storage", "Volume"),
)

GATEWAY = RuledCrd("ingress", "Gateway")
"""Alone in two much later releases."""

GUEST = SampleCrd("virt", "Guest")
DRAIN = SampleCrd("virt", "Drain")
"""With GUEST, in a layered product's bundles."""

CACHE = SampleCrd("vendor", "Cache")
"""A third party's, installed by OLM."""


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
    ships: tuple[SampleCrd, ...] = IN_RELEASE_IMAGES
    product: str = "openshift"

    @property
    def name(self) -> str:
        return f"{self.release}.0-0.{self.kind}"


def _flawed_in_4_3(router_fixed: int) -> tuple[FlawedBuilds, ...]:
    preserves = Flaw.PRESERVES_UNKNOWN_FIELDS
    return (
        FlawedBuilds(ROUTER, preserves, fixed=router_fixed),
        FlawedBuilds(CONSOLE, preserves, fixed=OTHERS_FIXED - 1),
        FlawedBuilds(MIRROR, preserves, fixed=OTHERS_FIXED),
        FlawedBuilds(POOL, preserves, fixed=OTHERS_FIXED),
        FlawedBuilds(RECORD, preserves),
        FlawedBuilds(ROLLOUT, Flaw.NO_DESCRIPTION, FAULT_RETURNS),
        # These are left for the visitor.
        FlawedBuilds(ALERT, Flaw.NO_DESCRIPTION, 14, fixed=18),
        FlawedBuilds(FORWARDER, Flaw.NO_DESCRIPTION, 16),
        FlawedBuilds(SNAPSHOT, preserves, 19),
        FlawedBuilds(SNAPSHOT, Flaw.UNTYPED_FIELD, 19),
        _AS_OLD_AS_THE_PRODUCT,
    )


_AS_OLD_AS_THE_PRODUCT = FlawedBuilds(TASK, Flaw.NO_DESCRIPTION)
_BEFORE_PRUNING = tuple(
    FlawedBuilds(crd, Flaw.PRESERVES_UNKNOWN_FIELDS) for crd in IN_RELEASE_IMAGES
)
_IN_4_2 = (*_BEFORE_PRUNING, _AS_OLD_AS_THE_PRODUCT)
_IN_4_1 = (*_IN_4_2, FlawedBuilds(ROLLOUT, Flaw.NO_DESCRIPTION))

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
    (FlawedBuilds(GATEWAY, Flaw.UNGUARDED_RULE, fixed=TODAY),),
    ships=(GATEWAY,),
    product="ocp",
)
"""Its product's bugs are in Jira. The story itself publishes today's build, which has the fix."""
OLDER_WITH_CEL = replace(NIGHTLY_WITH_CEL, release="4.18", days=(0,), kubernetes="1.31.6")
IMAGE_STREAMS = (NIGHTLY_4_1, NIGHTLY_4_2, NIGHTLY, CI, OLDER_WITH_CEL, NIGHTLY_WITH_CEL)


class Samples:
    """Writes the builds into `folder` as their days come."""

    def __init__(self, folder: Path, now: datetime) -> None:
        self._folder = folder
        self._day_zero = now.replace(microsecond=0) - timedelta(days=TODAY, hours=5)
        self._next_day = min(stream.days[0] for stream in IMAGE_STREAMS)
        (folder / DUMPS).mkdir()
        replace_file(folder / DECLARED, CACHE.text([Flaw.PRESERVES_UNKNOWN_FIELDS]))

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
        crd = CACHE.manifest([Flaw.PRESERVES_UNKNOWN_FIELDS, *dropped])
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
        files = {"guests.yaml": GUEST.text()}
        if day >= BUNDLE_BROKEN:
            flaws = [Flaw.NO_ROOT_TYPE, Flaw.PRESERVES_UNKNOWN_FIELDS] if day < BUNDLE_FIXED else []
            files["drains.yaml"] = DRAIN.text(flaws)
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
