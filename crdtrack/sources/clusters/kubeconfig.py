"""Reading kubeconfig files by client-go's rules, so that a context means what it does to kubectl.

No message quotes a value from a file, since any of them could be a secret.
"""

import base64
import json
import os
import ssl
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import urllib3
from kubernetes import client, config
from requests.utils import get_environ_proxies

from crdtrack.model.errors import BadInput, Refused, Unreachable
from crdtrack.model.network import is_loopback
from crdtrack.model.text import did_you_mean, one_line
from crdtrack.schema.documents import Unparsable, decode_text, parse_documents, value_at
from crdtrack.sources.common import json_object, quoted, reason, text_at
from crdtrack.tls import client_context

PLUGIN_SECONDS = 120
Stanza = dict[str, Any]
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_OWN_CREDENTIALS = ("token", "username", "client-certificate", "client-certificate-data")
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True)
class Context:
    """A context's cluster and user, in the file's own keys, with absolute paths."""

    origin: str
    """What errors call this context."""
    cluster: Stanza
    user: Stanza = field(repr=False)


def find_context(name: str, kubeconfig: Path | None) -> Context:
    """The first file that sets the current context, or has an entry of some name, wins."""
    listed = str(kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")
    paths = [Path(each).expanduser() for each in listed.split(os.pathsep) if each]
    present = [path for path in paths if os.path.exists(path)]  # noqa: PTH110 (never raises)
    if not present:
        raise BadInput(f"there is no kubeconfig at {listed}; log in, or set KUBECONFIG")
    which = f"context {quoted(name)}" if name else "current context"
    unusable = f"the kubeconfig {listed} has no usable {which}"
    try:
        files = {path: _read(path) for path in present}
        contexts, clusters, users = (_merged(files, k) for k in ("context", "cluster", "user"))
    except BadInput as error:
        raise BadInput(f"{unusable}: {error}") from None
    current = (text_at(each, "current-context") for each in files.values())
    chosen = name or next(filter(None, current), "")
    context = contexts.get(chosen, {})
    cluster = clusters.get(str(context.get("cluster")), {})
    if not text_at(cluster, "server"):
        hint = "" if context else did_you_mean(chosen, contexts)
        raise BadInput(unusable + (hint or "; see `oc config get-contexts`"))
    origin = f"context {quoted(chosen)} of the kubeconfig {listed}"
    return Context(origin, cluster, users.get(str(context.get("user")), {}))


def _read(path: Path) -> Stanza:
    try:
        documents = parse_documents(decode_text(path.read_bytes()))
    except OSError as error:
        raise BadInput(f"{path} is unreadable ({reason(error)})") from error
    except Unparsable as error:
        raise BadInput(f"{path} is not valid YAML at line {error.line}") from None
    content: Any = next((each.value for each in documents if each.value is not None), {})
    if not isinstance(content, dict):
        raise BadInput(f"{path} is not a kubeconfig")
    return content


def _merged(files: dict[Path, Stanza], kind: str) -> dict[str, Stanza]:
    """Entries are taken whole: a later file adds no key to one that an earlier file has."""
    merged: dict[str, Stanza] = {}
    for path, content in files.items():
        items = content.get(f"{kind}s") or []
        if not isinstance(items, list) or not all(
            isinstance(item, dict) and isinstance(item.get(kind) or {}, dict) for item in items
        ):
            raise BadInput(f"{path} has a malformed list of {kind}s")
        own = {str(i.get("name")): _located(i.get(kind) or {}, path) for i in items}
        if len(own) < len(items):
            raise BadInput(f"{path} has two {kind}s of one name")
        merged = own | merged
    return merged


def _located(entry: Stanza, path: Path) -> Stanza:
    """Paths are relative to the file that holds them. An empty value is as good as none."""
    folder = path.absolute().parent
    entry = {key: value for key, value in entry.items() if value}
    entry |= {key: str(folder / str(entry[key])) for key in _PATH_KEYS if key in entry}
    command = text_at(entry, "exec", "command") or ""
    if os.sep in command:
        entry["exec"] = entry["exec"] | {"command": str(folder / command)}
    return entry


def credentials(context: Context) -> Stanza:
    """The user, with what its `tokenFile` or its exec plugin gives in their place."""
    user = dict(context.user)
    if token_file := user.pop("tokenFile", None):
        try:
            token = Path(token_file).read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            token, problem = "", f"is unreadable ({reason(error)})"
        else:
            problem = "is empty"
        if not (token or "token" in user):
            raise BadInput(f"the tokenFile {token_file} of {context.origin} {problem}")
        user["token"] = token or user["token"]
    plugin = user.pop("exec", None)
    if plugin and not any(key in user for key in _OWN_CREDENTIALS):
        user |= _from_plugin(plugin, context)
    return user


def _from_plugin(plugin: Any, context: Context) -> Stanza:
    command = text_at(plugin, "command")
    if not command or not text_at(plugin, "apiVersion"):
        raise BadInput(f"the exec plugin of {context.origin} needs a command and an apiVersion")
    subject = f"the exec plugin {command} of {context.origin}"
    try:
        done = _run_plugin(plugin, context.cluster)
    except FileNotFoundError:
        hint = one_line(text_at(plugin, "installHint") or "")
        raise BadInput(f"{subject} is not installed{hint and f': {hint}'}") from None
    except OSError as error:
        raise BadInput(f"{subject} cannot be run ({reason(error)})") from None
    except subprocess.TimeoutExpired:
        raise Unreachable(f"{subject} did not finish in {PLUGIN_SECONDS} s") from None
    except (LookupError, TypeError, ValueError):
        raise BadInput(f"{subject} has malformed args or env") from None
    if done.returncode:
        said = one_line((done.stderr or b"").decode(errors="replace"))[-300:]
        raise Refused(f"{subject} failed with status {done.returncode}{said and f': {said}'}")
    status = value_at(json_object(done.stdout), "status")
    found = {
        "token": text_at(status, "token"),
        "client-certificate-data": _base64(text_at(status, "clientCertificateData")),
        "client-key-data": _base64(text_at(status, "clientKeyData")),
    }
    if not any(found.values()):
        raise Refused(f"{subject} printed neither a token nor a certificate")
    return {key: value for key, value in found.items() if value}


def _base64(text: str | None) -> str:
    return base64.b64encode((text or "").encode()).decode()


def _run_plugin(plugin: Stanza, cluster: Stanza) -> subprocess.CompletedProcess[bytes]:
    """At a terminal it may ask the person to log in, and is given all the time that takes."""
    interactive = os.isatty(0) and plugin.get("interactiveMode") != "Never"
    spec: Stanza = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = _cluster_for_plugin(cluster)
    request = {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}
    own = {each["name"]: each.get("value") or "" for each in plugin.get("env") or ()}
    return subprocess.run(
        [plugin["command"], *(plugin.get("args") or ())],
        env={**os.environ, **own, "KUBERNETES_EXEC_INFO": json.dumps(request)},
        stdin=None if interactive else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if os.isatty(2) else subprocess.PIPE,
        timeout=None if interactive else PLUGIN_SECONDS,
        check=False,
    )


def _cluster_for_plugin(cluster: Stanza) -> Stanza:
    info = dict(cluster)
    if ca_file := info.pop("certificate-authority", None):
        with suppress(OSError):  # Connecting will say so.
            info["certificate-authority-data"] = _base64(Path(ca_file).read_text(encoding="utf-8"))
    for each in info.pop("extensions", ()):
        if each["name"] == _PLUGIN_EXTENSION:
            info["config"] = each["extension"]
    return info


@dataclass(frozen=True)
class Endpoint:
    url: str
    headers: urllib3.HTTPHeaderDict = field(repr=False)
    pool: urllib3.PoolManager


def own_endpoint() -> Endpoint:
    """The endpoint of the cluster that this pod runs in, with its service account."""
    settings = client.Configuration()
    load: Any = config.load_incluster_config
    try:
        load(settings)
    except (config.ConfigException, OSError) as error:
        raise BadInput("`in_cluster` needs a pod with a service account's token") from error
    return _endpoint(settings, Context("the pod's service account", {}, {}))


def endpoint_of(name: str, kubeconfig: Path | None) -> Endpoint:
    """The endpoint of a kubeconfig's context. An empty name means the current context."""
    context = find_context(name, kubeconfig)
    # The library merges files by other rules and hides a plugin's failure, so it gets neither.
    alone = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": context.cluster}],
        "users": [{"name": "it", "user": credentials(context)}],
    }
    settings = client.Configuration()
    load: Any = config.load_kube_config_from_dict
    try:
        load(alone, "it", settings, persist_config=False)
    # It raises almost anything, in words that may quote a secret.
    except Exception as error:
        raise BadInput(f"{context.origin} has {_unusable_part(context)}") from error
    try:
        return _endpoint(settings, context)
    except (AttributeError, TypeError, ValueError) as error:
        raise BadInput(f"{context.origin} has a malformed address, proxy or user") from error


def _unusable_part(context: Context) -> str:
    entries = context.cluster | context.user
    for key in ("certificate-authority", "client-certificate", "client-key"):
        if key in entries and not Path(entries[key]).is_file():
            return f"the {key} {entries[key]}, which does not exist"
    if "auth-provider" in entries:
        return "an auth-provider that gives no token; log in again"
    return "a malformed certificate or login"


def _endpoint(settings: Any, context: Context) -> Endpoint:
    headers = urllib3.HTTPHeaderDict()
    # As with kubectl, no credential crosses a network unencrypted.
    if settings.host.startswith("https:") or is_loopback(urlsplit(settings.host).hostname):
        for login in settings.auth_settings().values():
            if login["value"]:
                headers["Authorization"] = login["value"]
    headers.extend(_impersonation(context.user))
    options: dict[str, Any] = {}
    if settings.host.startswith("https:"):
        options["ssl_context"] = _tls(settings, context.origin)
        options["server_hostname"] = context.cluster.get("tls-server-name")
    return Endpoint(settings.host, headers, _pool(settings.host, context, options))


def _impersonation(user: Stanza) -> list[tuple[str, str]]:
    extras = user.get("as-user-extra", {})
    named = {
        "User": [user.get("as")],
        "Uid": [user.get("as-uid")],
        "Group": user.get("as-groups", ()),
        **{f"Extra-{quote(key, safe='')}": values for key, values in extras.items()},
    }
    return [(f"Impersonate-{key}", str(v)) for key, values in named.items() for v in values if v]


def _tls(settings: Any, origin: str) -> ssl.SSLContext:
    try:
        context = client_context(settings.ssl_ca_cert)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise BadInput(f"{origin} has a certificate or key that is not readable PEM") from error
    if not settings.verify_ssl:  # The kubeconfig says `insecure-skip-tls-verify`.
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _pool(url: str, context: Context, options: dict[str, Any]) -> urllib3.PoolManager:
    if "ssl_context" in options:
        options = options | {"cert_reqs": options["ssl_context"].verify_mode}
    address = urlsplit(url)
    usual = {} if is_loopback(address.hostname) else get_environ_proxies(url)
    named = context.cluster.get("proxy-url") or usual.get(address.scheme)
    if not named:
        return urllib3.PoolManager(**options)
    proxy = urllib3.util.parse_url(named if "://" in named else f"http://{named}")
    if proxy.scheme not in ("http", "https"):
        raise BadInput(
            f"{context.origin} is reached through a {proxy.scheme} proxy, "
            "and crdtrack supports only http and https proxies"
        )
    login = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth)) if proxy.auth else None
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login, **options)
