"""Which version a cluster runs, and since when."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.sources.clusters.snapshot import (
    CLUSTER_OPERATOR,
    CLUSTER_VERSION,
    Object,
    Snapshot,
    condition,
    name_of,
    objects_at,
    time_at,
)
from crdtrack.sources.documents import text_at
from crdtrack.sources.errors import quoted

API_SERVER_OPERATOR = "kube-apiserver"

_VERSION_NAME = re.compile(r"[!-~]{1,200}")


@dataclass(frozen=True)
class RunningVersion:
    name: str
    kubernetes: KubernetesVersion | None = None
    since: datetime | None = None
    """From when all that happened was this version's doing."""
    had_others: bool = False
    unsettled: str | None = None
    """Why the cluster is no evidence for any version."""

    def covers(self, time: datetime | None) -> bool:
        """Whether something done at this time, which may be unknown, was done by this version."""
        if time is None or self.since is None:
            return not self.had_others
        return time >= self.since


def running_version(snapshot: Snapshot) -> RunningVersion:
    kubernetes = _kubernetes(snapshot)
    copies = snapshot.copies(CLUSTER_VERSION)
    if len({text_at(each, "spec", "clusterID") for each in copies}) > 1:
        raise BadInput("it mixes several clusters; give each dump by itself")
    versions = {_from_history(each) for each in copies}
    if len(versions) > 1:
        names = " and ".join(sorted({version.name for version in versions}))
        raise BadInput(f"it mixes ClusterVersions that differ ({names}); give each dump by itself")
    if versions:
        return replace(versions.pop(), kubernetes=kubernetes)
    if kubernetes is None:
        raise BadInput("it states no version; add the output of `oc get clusterversion -o yaml`")
    return RunningVersion(str(kubernetes), kubernetes)


def _from_history(cluster_version: Object) -> RunningVersion:
    newest, *older = objects_at(cluster_version, "status", "history") or [{}]
    desired = text_at(cluster_version, "status", "desired", "version")
    name = desired or text_at(newest, "version") or ""
    if not _VERSION_NAME.fullmatch(name):
        raise BadInput(f"its ClusterVersion names no usable version ({quoted(name)})")
    has_arrived = newest.get("state") == "Completed" and newest.get("version") == name
    if not has_arrived or condition(cluster_version, "Progressing", True):
        unsettled = f"it has not finished its move to {name}, so it is evidence for no version"
        return RunningVersion(name, unsettled=unsettled)
    # During an upgrade either OLM may be at work. A first installation has only one.
    since = time_at(newest, "completionTime" if older else "startedTime")
    return RunningVersion(name, since=since, had_others=bool(older))


def _kubernetes(snapshot: Snapshot) -> KubernetesVersion | None:
    """A must-gather lacks `/version`, but has the operator's report of what it runs."""
    reported = (
        text_at(entry, "version")
        for operator in snapshot.all(CLUSTER_OPERATOR)
        if name_of(operator) == API_SERVER_OPERATOR
        for entry in objects_at(operator, "status", "versions")
        if entry.get("name") == API_SERVER_OPERATOR
    )
    text = snapshot.server_version or next(reported, None)
    return KubernetesVersion.parse(text) if text else None
