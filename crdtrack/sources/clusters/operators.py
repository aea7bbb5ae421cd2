"""The operators that OLM has installed, and what its InstallPlans say about each CRD."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from crdtrack.schema.documents import AliasBudget, value_at
from crdtrack.schema.installplans import PlanReader
from crdtrack.sources import limits
from crdtrack.sources.clusters.snapshot import (
    CONFIG_MAP,
    CRD,
    CSV,
    INSTALL_PLAN,
    SUBSCRIPTION,
    Object,
    RunningVersion,
    Snapshot,
    created_at,
    name_of,
    namespace_of,
    objects_at,
)
from crdtrack.sources.common import json_object, text_at
from crdtrack.sources.olm.names import version_in, with_release, without_version

COPY_LABEL = "olm.copiedFrom"
_CREATED = ("Created", "WaitingForApi", "WaitingForAPI")
_UNDATED = datetime.min.replace(tzinfo=UTC)


class Operator(NamedTuple):
    csv: str
    name: str
    version: str | None


class Operators:
    def __init__(self, snapshot: Snapshot) -> None:
        originals = [csv for csv in snapshot.all(CSV) if not _is_copy(csv)]
        # A dump of one namespace may hold only the copies that OLM puts in each.
        csvs = {name_of(csv): csv for csv in (*snapshot.all(CSV), *originals)}
        self._versions = {name: _version_of(csv) for name, csv in csvs.items()}
        self._packages = {
            without_version(csv): package
            for subscription in snapshot.all(SUBSCRIPTION)
            for key in ("currentCSV", "installedCSV")
            if (csv := text_at(subscription, "status", key))
            and (package := text_at(subscription, "spec", "name"))
        }
        self._owners: dict[str | None, list[str]] = defaultdict(list)
        for name in sorted(csvs, key=lambda name: (_is_outgoing(csvs[name]), name)):
            owned = objects_at(csvs[name], "spec", "customresourcedefinitions", "owned")
            for crd in {text_at(entry, "name") for entry in owned}:
                self._owners[crd].append(name)

    def named(self, csv: str) -> Operator:
        """A plan outlives its CSV, whose name then has to tell the version."""
        prefix, version = without_version(csv), version_in(csv)
        return Operator(csv, self._packages.get(prefix, prefix), self._versions.get(csv) or version)

    def owning(self, crd: str) -> list[Operator]:
        """Those that are being replaced come last."""
        return [self.named(csv) for csv in self._owners[crd]]


def _is_copy(csv: Object) -> bool:
    label = text_at(csv, "metadata", "labels", COPY_LABEL)
    return bool(label) or text_at(csv, "status", "reason") == "Copied"


def _is_outgoing(csv: Object) -> bool:
    return text_at(csv, "status", "phase") in ("Replacing", "Deleting")


def _version_of(csv: Object) -> str | None:
    """The operator's version, spelled as in its bundle's name."""
    version = text_at(csv, "spec", "version")
    return version and with_release(version, value_at(csv, "spec", "release"))


@dataclass(frozen=True)
class Step:
    """One plan's step for one CRD."""

    namespace: str
    plan: str
    csv: str
    is_current: bool
    """The version that the cluster now runs made the plan."""
    created_crd: bool
    carried_out: bool
    in_bundle: bool
    """The step only points to the bundle's ConfigMap, so `manifest` is the declaration."""
    manifest: Object
    problem: str
    """Why a current step has no manifest."""

    @property
    def path(self) -> str:
        return f"installplan/{self.namespace}/{self.plan}"


def steps_by_crd(snapshot: Snapshot, version: RunningVersion) -> dict[str, list[Step]]:
    """Oldest first."""
    reader = PlanReader(snapshot.all(CONFIG_MAP), AliasBudget(), limits.TOTAL_BYTES)
    steps = defaultdict(list)
    for plan in sorted(snapshot.all(INSTALL_PLAN), key=lambda plan: created_at(plan) or _UNDATED):
        is_current = version.covers(created_at(plan))
        entries = list(_crd_entries(plan))
        # Both walk the same steps. An old plan's manifests are never looked at.
        readings = list(reader.crd_steps(plan)) if is_current else [None] * len(entries)
        for entry, reading in zip(entries, readings, strict=True):
            status = text_at(entry, "status")
            is_complete = status is None and text_at(plan, "status", "phase") == "Complete"
            step = Step(
                namespace=namespace_of(plan),
                plan=name_of(plan),
                csv=text_at(entry, "resolving") or "",
                is_current=is_current,
                created_crd=status in _CREATED,
                carried_out=is_complete or status in (*_CREATED, "Present"),
                in_bundle=_reference(entry) is not None,
                manifest=reading.document if reading else {},
                problem=reading.problem if reading else "",
            )
            steps[text_at(entry, "resource", "name") or name_of(step.manifest)].append(step)
    return dict(steps)


def bundles_needed(snapshot: Snapshot, version: RunningVersion) -> set[tuple[str, str]]:
    """The namespace and name of each ConfigMap that a current plan points to."""
    return {
        (namespace, name)
        for plan in snapshot.all(INSTALL_PLAN)
        if version.covers(created_at(plan))
        for reference in map(_reference, _crd_entries(plan))
        if (namespace := text_at(reference, "namespace")) and (name := text_at(reference, "name"))
    }


def _crd_entries(plan: Object) -> Iterator[Object]:
    entries = objects_at(plan, "status", "plan")
    return (entry for entry in entries if text_at(entry, "resource", "kind") == CRD)


def _reference(entry: Object) -> Object | None:
    manifest = json_object((text_at(entry, "resource", "manifest") or "").encode())
    return manifest if text_at(manifest, "kind") == CONFIG_MAP else None
