"""The connection to a cluster's API server. Nothing here changes anything in it."""

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from crdtrack.model.errors import BadInput, Refused, Unreachable
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.retrying import retry_after
from crdtrack.model.text import one_line
from crdtrack.sources.documents import json_object
from crdtrack.sources.errors import quoted

PREFIX = "cluster:"

CONNECT_SECONDS = 10.0
ANSWER_SECONDS = 70.0
"""A little longer than the server gives itself."""
READ_SECONDS = 20.0
"""For a GET, which waits for no admission webhook."""

_MAX_ANSWER_BYTES = 64 * 2**20
_TRIES_WHEN_BUSY = 4
_LONGEST_PAUSE_SECONDS = 5
_WARNING = re.compile(r'299 \S+ "((?:\\.|[^"\\])*)"')
_DRY_RUN_SUPPORTED = KubernetesVersion.parse("1.13.0")
# Unknown keys are not asked about: a warning for each can be more headers than Python will read.
_DRY_RUN = "customresourcedefinitions?dryRun=All&fieldValidation=Ignore"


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
    client = _own_client() if in_cluster else _client(target.removeprefix(PREFIX), kubeconfig)
    try:
        yield Cluster(one_line(target), client)
    finally:
        client.rest_client.pool_manager.clear()


class Cluster:
    def __init__(self, name: str, client: Any) -> None:
        self.name = name
        self._client = client
        self.kubernetes = self._version()

    def get(self, path: str) -> Answer:
        return self._request("GET", path)

    def dry_run_create(self, api_version: str, crd: dict[str, Any]) -> Answer:
        """What the server would say to creating the CRD. Raises if it will not let us ask."""
        if self.kubernetes < _DRY_RUN_SUPPORTED:
            # A server that does not know the parameter would create the CRD.
            raise Refused(f"{self.name} runs Kubernetes {self.kubernetes}; a dry run needs 1.13")
        answer = self._request("POST", f"/apis/{api_version}/{_DRY_RUN}", _as_kubectl_sends(crd))
        if answer.status == 403 and "cannot create" in answer.message:
            raise Refused(
                f"{self.name} does not let you create customresourcedefinitions, "
                "which even a dry run needs"
            )
        return answer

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
        for tries_left in reversed(range(_TRIES_WHEN_BUSY)):
            status, headers, data = self._exchange(method, path, body)
            if status != 429 or not tries_left:
                break
            asked = retry_after(headers.get("Retry-After"), datetime.now(UTC))
            time.sleep(min(1 if asked is None else asked, _LONGEST_PAUSE_SECONDS))
        if status == 401:
            raise Refused(f"{self.name} does not accept your credentials; log in again")
        warnings = _WARNING.findall(headers.get("Warning", ""))
        unescaped = (one_line(re.sub(r"\\(.)", r"\1", warning)) for warning in warnings)
        return Answer(status, json_object(data) or {}, tuple(unescaped))

    def _exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, Any, bytes]:
        """The client's models drop unknown keys and lack v1beta1, so we use only its pool."""
        import urllib3

        configuration = self._client.configuration
        headers = {"Accept": "application/json", "Content-Type": "application/json"}
        for setting in configuration.auth_settings().values():
            if setting["value"]:
                headers[setting["key"]] = setting["value"]
        patience = READ_SECONDS if method == "GET" else ANSWER_SECONDS
        try:
            response = self._client.rest_client.pool_manager.request(
                method,
                configuration.host + path,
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


def _own_client() -> Any:
    """As the service account of the pod that this runs in."""
    from kubernetes import client, config

    load: Callable[..., None] = config.load_incluster_config
    configuration = client.Configuration()
    try:
        load(configuration)
    except (config.ConfigException, OSError) as error:
        raise BadInput("`in_cluster` needs a pod with a service account's token") from error
    return client.ApiClient(configuration)


def _client(context: str, kubeconfig: Path | None) -> Any:
    from kubernetes import client, config

    load: Callable[..., None] = config.load_kube_config
    files = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
    try:
        configuration = client.Configuration()
        load(files, context or None, configuration, persist_config=False)
        return client.ApiClient(configuration)
    # A malformed file raises almost anything, in words that may quote a secret.
    except Exception as error:
        raise BadInput(one_line(_kubeconfig_problem(files, context))) from error


def _kubeconfig_problem(files: str, context: str) -> str:
    if not any(Path(file).expanduser().is_file() for file in files.split(os.pathsep)):
        return f"there is no kubeconfig at {files}; log in, or set KUBECONFIG"
    which = f"context {quoted(context)}" if context else "current context"
    return f"the kubeconfig {files} has no usable {which}; see `oc config get-contexts`"


def _reason(error: Exception) -> str:
    """Not the library's own words, which can hold the URL or a header."""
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
    """It writes `1.0` as `1`, which a field for whole numbers needs."""

    def number(text: str) -> float:
        value = float(text)
        return int(value) if value.is_integer() and abs(value) < 1e21 else value

    plain = json.loads(json.dumps(document), parse_float=number)
    return json.dumps(plain, separators=(",", ":")).encode()
