"""Taking a snapshot of a running cluster, with GET requests only."""

from collections.abc import Iterator
from urllib.parse import quote, urlencode

from crdtrack.model.errors import BadInput, Refused, Unreachable
from crdtrack.schema import eras
from crdtrack.schema.crd import V1, V1BETA1
from crdtrack.sources import limits
from crdtrack.sources.clusters.connection import Answer, Cluster
from crdtrack.sources.clusters.operators import COPY_LABEL, bundles_needed
from crdtrack.sources.clusters.snapshot import (
    CLUSTER_VERSION,
    CONFIG_MAP,
    CRD,
    CSV,
    GROUPS,
    INSTALL_PLAN,
    SUBSCRIPTION,
    Object,
    RunningVersion,
    Snapshot,
    name_of,
    objects_at,
    running_version,
)
from crdtrack.sources.common import text_at

PAGE_SIZE = 40
"""A CRD or a plan can take more than a megabyte."""


def take_snapshot(cluster: Cluster) -> Snapshot:
    """Raises rather than return a part, or a snapshot taken while the version changed."""
    reader = _Reader(cluster)
    version = reader.settled_version()[0]
    # OLM copies a CSV into every namespace that it watches.
    objects = reader.of_olm(CSV, labelSelector=f"!{COPY_LABEL}")
    objects += reader.of_olm(SUBSCRIPTION) + (plans := reader.of_olm(INSTALL_PLAN))
    for namespace, name in sorted(bundles_needed(Snapshot(plans, None), version)):
        objects += reader.config_map(namespace, name)
    # Read after the plans, so that each step that they call done has had its effect.
    objects += reader.crds()
    version_now, cluster_versions = reader.settled_version()
    if version_now != version:
        raise Unreachable(f"{cluster.name} changed its version while it was being read")
    reader.require_nothing_missed(objects)
    return Snapshot(objects + cluster_versions, str(cluster.kubernetes))


class _Reader:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._withheld: dict[str, Answer] = {}

    def settled_version(self) -> tuple[RunningVersion, list[Object]]:
        found = self._optional(CLUSTER_VERSION, "v1")
        try:
            version = running_version(Snapshot(found, str(self._cluster.kubernetes)))
        except BadInput as error:
            raise Unreachable(f"cannot read {self._cluster.name}: {error}") from error
        if version.unsettled:
            raise Unreachable(f"cannot read {self._cluster.name}: {version.unsettled}")
        return version, found

    def crds(self) -> list[Object]:
        api = V1 if eras.serves(self._cluster.kubernetes, V1) else V1BETA1
        return list(self._list(CRD, api, {}, optional=False))

    def of_olm(self, kind: str, **query: str) -> list[Object]:
        return self._optional(kind, "v1alpha1", **query)

    def config_map(self, namespace: str, name: str) -> list[Object]:
        """OLM's bundles can be cleaned away, so one that is gone only leaves its CRD unpaired."""
        path = f"/api/v1/namespaces/{quote(namespace, safe='')}/configmaps/{quote(name, safe='')}"
        answer = self._cluster.get(path)
        if answer.status == 404:
            return []
        if answer.status != 200 or answer.body.get("kind") != CONFIG_MAP:
            raise self._failure(answer, f"the configmap {namespace}/{name}")
        return [answer.body]

    def require_nothing_missed(self, objects: list[Object]) -> None:
        """A server answers 403 even for a kind that it lacks, so only its CRDs tell."""
        defined = {name_of(each) for each in objects if each["kind"] == CRD}
        for resource, answer in self._withheld.items():
            if resource in defined:
                raise self._failure(answer, resource)

    def _optional(self, kind: str, version: str, **query: str) -> list[Object]:
        return list(self._list(kind, f"{GROUPS[kind]}/{version}", query, optional=True))

    def _list(
        self, kind: str, api: str, query: dict[str, str], *, optional: bool
    ) -> Iterator[Object]:
        plural = f"{kind.lower()}s"
        resource, seen = f"{plural}.{GROUPS[kind]}", set[str]()
        query = query | {"limit": str(PAGE_SIZE)}
        while True:
            answer = self._cluster.get(f"/apis/{api}/{plural}?{urlencode(query)}")
            if optional and not seen and answer.status in (403, 404):
                self._withheld[resource] = answer
                return
            if answer.status != 200 or "items" not in answer.body:
                raise self._failure(answer, resource)
            for item in objects_at(answer.body, "items"):
                yield item | {"apiVersion": api, "kind": kind}
            if not (token := text_at(answer.body, "metadata", "continue")):
                return
            if token in seen or len(seen) * PAGE_SIZE > limits.FILES:
                raise Unreachable(f"{self._cluster.name} lists {resource} without end")
            seen.add(token)
            query["continue"] = token

    def _failure(self, answer: Answer, what: str) -> Refused | Unreachable:
        if answer.status == 403:
            return Refused(f"{self._cluster.name} does not let you read {what}")
        cause = "a cut or malformed answer" if answer.status == 200 else f"HTTP {answer.status}"
        return Unreachable(f"{self._cluster.name} gave {cause} for {what}")
