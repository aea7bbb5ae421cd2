"""A cluster at one moment: its objects, the version that it runs, and its CRDs."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.documents import value_at
from crdtrack.sources.common import quoted, text_at

Object = dict[str, Any]
CRD = "CustomResourceDefinition"
CLUSTER_VERSION = "ClusterVersion"
CLUSTER_OPERATOR = "ClusterOperator"
SUBSCRIPTION = "Subscription"
CSV = "ClusterServiceVersion"
INSTALL_PLAN = "InstallPlan"
CONFIG_MAP = "ConfigMap"
GROUPS = {
    CRD: "apiextensions.k8s.io",
    CLUSTER_VERSION: "config.openshift.io",
    CLUSTER_OPERATOR: "config.openshift.io",
    SUBSCRIPTION: "operators.coreos.com",
    CSV: "operators.coreos.com",
    INSTALL_PLAN: "operators.coreos.com",
    CONFIG_MAP: "",
}
"""The kinds that are read. Other groups have a Subscription or a ClusterVersion too."""
API_SERVER_OPERATOR = "kube-apiserver"
_VERSION_NAME = re.compile(r"[!-~]{1,200}")
NON_STRUCTURAL = "NonStructuralSchema"
NOT_ESTABLISHED = "the cluster has not established it"
_BOOKKEEPING = ("kubectl.kubernetes.io/last-applied-configuration", "operatorframework.io/")
_INSTALLED_ALONGSIDE = "operatorframework.io/installed-alongside-"


class Snapshot:
    def __init__(
        self,
        objects: Iterable[Object],
        server_version: str | None,
        unreadable: Iterable[ManifestFile] = (),
    ) -> None:
        self._by_kind: dict[str, list[Object]] = defaultdict(list)
        for each in objects:
            self._by_kind[each["kind"]].append(each)
        self.server_version = server_version
        self.unreadable = tuple(unreadable)

    def all(self, kind: str) -> list[Object]:
        """In order of name. A must-gather saves some objects twice, and the later copy counts."""
        by_age = sorted(self._by_kind[kind], key=_revision)
        newest = {(namespace_of(each), name_of(each)): each for each in by_age}
        return [newest[key] for key in sorted(newest)]

    def copies(self, kind: str) -> list[Object]:
        return self._by_kind[kind]


def is_wanted(value: Object) -> bool:
    group = str(value.get("apiVersion")).rpartition("/")[0]
    return GROUPS.get(text_at(value, "kind") or "") == group


def name_of(value: object) -> str:
    return text_at(value, "metadata", "name") or ""


def namespace_of(value: object) -> str:
    return text_at(value, "metadata", "namespace") or ""


def created_at(value: object) -> datetime | None:
    return time_at(value, "metadata", "creationTimestamp")


def objects_at(value: object, *keys: str) -> list[Object]:
    items = value_at(value, *keys)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def mapping_at(value: object, *keys: str) -> Object:
    mapping = value_at(value, *keys)
    return mapping if isinstance(mapping, dict) else {}


def time_at(value: object, *keys: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text_at(value, *keys) or "")
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def condition(value: object, name: str, status: bool) -> Object | None:
    """The condition of this type, if it has this status."""
    for each in objects_at(value, "status", "conditions"):
        if each.get("type") == name and str(each.get("status")) == str(status):
            return each
    return None


def _revision(value: Object) -> tuple[int, str]:
    text = text_at(value, "metadata", "resourceVersion") or ""
    return len(text), text


@dataclass(frozen=True)
class RunningVersion:
    name: str
    kubernetes: KubernetesVersion | None = None
    since: datetime | None = None
    """Since when the cluster has run only this version."""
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


def as_bytes(document: Object) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def lasting_part(crd: Object) -> Object:
    """The CRD without the fields that differ from cluster to cluster, or from day to day."""
    metadata = mapping_at(crd, "metadata")
    annotations = {
        key: value
        for key, value in mapping_at(metadata, "annotations").items()
        if not key.startswith(_BOOKKEEPING)
    }
    # The checks take any uid to mean that the server has accepted the CRD.
    kept = {"name": metadata.get("name"), "uid": "installed", "annotations": annotations}
    status = {"storedVersions": mapping_at(crd, "status").get("storedVersions")}
    if verdict := condition(crd, NON_STRUCTURAL, True):
        message = text_at(verdict, "message") or ""
        status["conditions"] = [{"type": NON_STRUCTURAL, "status": "True", "message": message}]
    return {
        "apiVersion": crd["apiVersion"],
        "kind": CRD,
        "metadata": kept,
        "spec": _without_certificate(mapping_at(crd, "spec")),
        "status": {key: value for key, value in status.items() if value},
    }


def looks_installed(crd: Object) -> bool:
    """Generators write a null `creationTimestamp` and empty `conditions`."""
    marks = (text_at(crd, "metadata", key) for key in ("uid", "resourceVersion"))
    return any(marks) or bool(objects_at(crd, "status", "conditions"))


def why_not_served(crd: Object) -> str | None:
    if text_at(crd, "metadata", "deletionTimestamp") or condition(crd, "Terminating", True):
        return "the cluster is deleting it"
    if not condition(crd, "Established", False):
        return None
    clash = text_at(condition(crd, "NamesAccepted", False), "message")
    return NOT_ESTABLISHED + (f" ({clash[:200]})" if clash else "")


def last_written(crd: Object) -> datetime | None:
    """The latest time at which its `spec` is known to have been written."""
    times = [
        time_at(entry, "time")
        for entry in objects_at(crd, "metadata", "managedFields")
        if "f:spec" in mapping_at(entry, "fieldsV1")
    ]
    return max(filter(None, [created_at(crd), *times]), default=None)


def written_for(crd: Object, namespace: str, csv: str) -> bool:
    """An OLM that leaves this mark writes each CRD of a plan, whether or not it exists."""
    return any(
        key.startswith(_INSTALLED_ALONGSIDE) and value == f"{namespace}/{csv}"
        for key, value in mapping_at(crd, "metadata", "annotations").items()
    )


def _without_certificate(spec: Object) -> Object:
    """A conversion webhook's certificate is renewed from time to time, so it is left out."""

    def stripped(value: Object) -> Object:
        return {
            key: stripped(item) if isinstance(item, dict) else item
            for key, item in value.items()
            if key != "caBundle"
        }

    conversion = mapping_at(spec, "conversion")
    return spec | {"conversion": stripped(conversion)} if conversion else spec
