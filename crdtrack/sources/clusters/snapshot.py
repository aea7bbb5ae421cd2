"""The objects of one cluster at one moment, and ways to look into them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.documents import value_at
from crdtrack.sources.documents import text_at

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
