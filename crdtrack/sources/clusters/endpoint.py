"""How to reach an API server: its address, the proxy on the way, TLS and the login."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import urllib3
from kubernetes import client, config
from requests.utils import get_environ_proxies

from crdtrack.model.errors import BadInput
from crdtrack.model.network import is_loopback
from crdtrack.sources.clusters.kubeconfig import Context, Entry, credentials, find_context
from crdtrack.tls import client_context


@dataclass(frozen=True)
class Endpoint:
    url: str
    headers: urllib3.HTTPHeaderDict = field(repr=False)
    pool: urllib3.PoolManager


def own_endpoint() -> Endpoint:
    """As the service account of the pod that this runs in."""
    settings = client.Configuration()
    load: Any = config.load_incluster_config
    try:
        load(settings)
    except (config.ConfigException, OSError) as error:
        raise BadInput("`in_cluster` needs a pod with a service account's token") from error
    return _endpoint(settings, Context("the pod's service account", {}, {}))


def endpoint_of(name: str, kubeconfig: Path | None) -> Endpoint:
    """Of a kubeconfig's context, or with no name of its current one."""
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


def _impersonation(user: Entry) -> list[tuple[str, str]]:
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
