"""The connection to a cluster's API server. Nothing here changes anything in it."""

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
from urllib.parse import quote

from crdtrack.model.errors import BadInput, Refused, Unreachable
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.network import retry_after, with_retries
from crdtrack.model.text import one_line
from crdtrack.sources.common import json_object, quoted

if TYPE_CHECKING:
    from crdtrack.sources.clusters.kubeconfig import Endpoint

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
