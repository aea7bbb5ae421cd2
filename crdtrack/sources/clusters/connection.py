"""A cluster's API server, and taking a snapshot through it. Nothing here changes the cluster."""

import json
import re
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from crdtrack.model.errors import BadInput, Refused, Unreachable
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.network import retry_after, with_retries
from crdtrack.model.text import one_line
from crdtrack.schema import eras
from crdtrack.schema.crd import V1, V1BETA1
from crdtrack.sources import limits
from crdtrack.sources.clusters.snapshot import (
    CLUSTER_VERSION,
    CONFIG_MAP,
    COPY_LABEL,
    CRD,
    CSV,
    GROUPS,
    INSTALL_PLAN,
    SUBSCRIPTION,
    Object,
    RunningVersion,
    Snapshot,
    bundles_needed,
    name_of,
    objects_at,
    running_version,
)
from crdtrack.sources.common import json_object, quoted, text_at

PREFIX = "cluster:"
CONNECT_SECONDS = 10.0
ANSWER_SECONDS = 70.0
"""A little longer than the server gives itself."""
READ_SECONDS = 20.0
"""For a GET, which waits for no admission webhook."""
_MAX_ANSWER_BYTES = 64 * 2**20
_PAUSES_WHEN_BUSY = (1, 1, 1)
_LONGEST_PAUSE_SECONDS = 5
_WARNING = re.compile(r'299 \S+ "((?:\\.|[^"\\])*)"')
_DRY_RUN_SUPPORTED = KubernetesVersion.parse("1.13.0")
# Unknown keys are not asked about: a warning for each can be more headers than Python will read.
_DRY_RUN = "dryRun=All&fieldValidation=Ignore"
PAGE_SIZE = 40
"""A CRD or a plan can take more than a megabyte."""

if TYPE_CHECKING:
    from crdtrack.sources.clusters.kubeconfig import Endpoint


@dataclass(frozen=True)
class Answer:
    status: int
    body: dict[str, Any]
    """Empty unless the server sent a JSON object."""
    warnings: tuple[str, ...] = ()

    @property
    def message(self) -> str:
        return one_line(str(self.body.get("message", "")))


@contextmanager
def open_cluster(
    target: str, kubeconfig: Path | None = None, *, in_cluster: bool = False
) -> Iterator["Cluster"]:
    """`cluster:CONTEXT`, or `cluster:` for the current context."""
    if not target.startswith(PREFIX):
        raise BadInput(f"{quoted(target)} is not a cluster; write cluster: or cluster:CONTEXT")
    from crdtrack.sources.clusters.kubeconfig import endpoint_of, own_endpoint

    of_context = partial(endpoint_of, target.removeprefix(PREFIX), kubeconfig)
    with ExitStack() as pools:

        def log_in() -> "Endpoint":
            endpoint = own_endpoint() if in_cluster else of_context()
            pools.enter_context(endpoint.pool)
            return endpoint

        yield Cluster(one_line(target), log_in)


class Cluster:
    def __init__(self, name: str, log_in: Callable[[], "Endpoint"]) -> None:
        self.name = name
        self._log_in = log_in
        self._endpoint = log_in()
        self._login_has_worked = False
        self.kubernetes = self._version()

    def get(self, path: str) -> Answer:
        return self._request("GET", path)

    def dry_run_create(self, api_version: str, crd: dict[str, Any]) -> Answer:
        """What the server would say to creating the CRD. Raises if it will not let us ask."""
        answer = self._dry_run("POST", f"/apis/{api_version}/customresourcedefinitions", crd)
        if answer.status == 403 and "cannot create" in answer.message:
            raise Refused(
                f"{self.name} does not let you create customresourcedefinitions, "
                "which even a dry run needs"
            )
        return answer

    def dry_run_update(self, api_version: str, crd: dict[str, Any]) -> Answer:
        """What the server would say to replacing its CRD of this name."""
        name = quote(crd["metadata"]["name"], safe="")
        return self._dry_run("PUT", f"/apis/{api_version}/customresourcedefinitions/{name}", crd)

    def _dry_run(self, method: str, path: str, crd: dict[str, Any]) -> Answer:
        if self.kubernetes < _DRY_RUN_SUPPORTED:
            # A server that does not know the parameter would store the CRD.
            raise Refused(f"{self.name} runs Kubernetes {self.kubernetes}; a dry run needs 1.13")
        return self._request(method, f"{path}?{_DRY_RUN}", _as_kubectl_sends(crd))

    def _version(self) -> KubernetesVersion:
        answer = self.get("/version")
        if answer.status == 403:
            raise Refused(f"{self.name} does not let you read its version")
        try:
            return KubernetesVersion.parse(str(answer.body.get("gitVersion")))
        except BadInput as error:
            problem = f"does not answer as a Kubernetes API server (HTTP {answer.status})"
            raise Unreachable(f"{self.name} {problem}") from error

    def _request(self, method: str, path: str, body: bytes | None = None) -> Answer:
        exchange = partial(self._exchange, method, path, body)
        status, headers, data = with_retries(exchange, _wait_after, _PAUSES_WHEN_BUSY, time.sleep)
        if status == 401 and self._login_has_worked and self._renew_login():
            return self._request(method, path, body)
        if status == 401:
            raise Refused(f"{self.name} does not accept your credentials; log in again")
        self._login_has_worked = True
        warnings = _WARNING.findall(headers.get("Warning", ""))
        unescaped = (one_line(re.sub(r"\\(.)", r"\1", warning)) for warning in warnings)
        return Answer(status, json_object(data) or {}, tuple(unescaped))

    def _renew_login(self) -> bool:
        """Whether there is a new token for the same server, as one can expire during a read."""
        old, new = self._endpoint, self._log_in()
        if new.url != old.url or new.headers == old.headers:
            return False
        self._endpoint, self._login_has_worked = new, False
        return True

    def _exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, Any, bytes]:
        """Not through the Python client, whose models drop unknown keys and lack v1beta1."""
        import urllib3

        headers = self._endpoint.headers.copy()
        headers.update({"Accept": "application/json", "Content-Type": "application/json"})
        patience = READ_SECONDS if method == "GET" else ANSWER_SECONDS
        try:
            response = self._endpoint.pool.request(
                method,
                self._endpoint.url + path,
                body=body,
                headers=headers,
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=patience),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            return response.status, response.headers, response.read(_MAX_ANSWER_BYTES)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise Unreachable(f"cannot reach {self.name}: {_reason(error)}") from error


def _wait_after(reply: tuple[int, Any, bytes], pause: float) -> float | None:
    status, headers, _ = reply
    if status != 429:
        return None
    asked = retry_after(headers.get("Retry-After"), datetime.now(UTC))
    return min(pause if asked is None else asked, _LONGEST_PAUSE_SECONDS)


def _reason(error: Exception) -> str:
    """Why the request failed. The library's own message can hold the URL or a header."""
    from urllib3 import exceptions

    reasons: tuple[tuple[type[Exception], str], ...] = (
        (exceptions.SSLError, "TLS failed; check the certificates in the kubeconfig"),
        (exceptions.ProxyError, "the proxy failed"),
        (exceptions.NewConnectionError, "nothing answers at its address"),
        (exceptions.TimeoutError, "it did not answer in time"),
        (ValueError, "its address or token in the kubeconfig is malformed"),
    )
    return next((text for kind, text in reasons if isinstance(error, kind)), "the connection broke")


def _as_kubectl_sends(document: dict[str, Any]) -> bytes:
    """kubectl writes `1.0` as `1`, which a field for whole numbers needs."""

    def number(text: str) -> float:
        value = float(text)
        return int(value) if value.is_integer() and abs(value) < 1e21 else value

    plain = json.loads(json.dumps(document), parse_float=number)
    return json.dumps(plain, separators=(",", ":")).encode()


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
