"""A cluster at one moment: its objects, the version that it runs, its CRDs and its operators."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.documents import AliasBudget, value_at
from crdtrack.schema.installplans import PlanReader
from crdtrack.sources import limits
from crdtrack.sources.common import json_object, quoted, text_at
from crdtrack.sources.olm.names import version_in, with_release, without_version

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
COPY_LABEL = "olm.copiedFrom"
_CREATED = ("Created", "WaitingForApi", "WaitingForAPI")
_UNDATED = datetime.min.replace(tzinfo=UTC)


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


class RunningVersion(NamedTuple):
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
        return versions.pop()._replace(kubernetes=kubernetes)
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


class InstallStep(NamedTuple):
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


def steps_by_crd(snapshot: Snapshot, version: RunningVersion) -> dict[str, list[InstallStep]]:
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
            step = InstallStep(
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
