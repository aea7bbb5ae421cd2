"""The operators that OLM has installed, and the CRDs that each owns."""

from collections import defaultdict
from typing import NamedTuple

from crdtrack.schema.documents import value_at
from crdtrack.sources.clusters.snapshot import (
    CSV,
    SUBSCRIPTION,
    Object,
    Snapshot,
    name_of,
    objects_at,
)
from crdtrack.sources.documents import text_at
from crdtrack.sources.olm.names import version_in, with_release, without_version

COPY_LABEL = "olm.copiedFrom"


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
    """As its bundle is named."""
    version = text_at(csv, "spec", "version")
    return version and with_release(version, value_at(csv, "spec", "release"))
