"""Reading kubeconfig files by client-go's rules, so that a context means what it does to kubectl.

No message quotes a value from a file, since any of them could be a secret.
"""

import base64
import json
import os
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crdtrack.model.errors import BadInput, Refused, Unreachable
from crdtrack.model.text import did_you_mean, one_line
from crdtrack.schema.documents import Unparsable, decode_text, parse_documents, value_at
from crdtrack.sources.documents import json_object, text_at
from crdtrack.sources.errors import quoted, reason

PLUGIN_SECONDS = 120

Entry = dict[str, Any]
_PATH_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_OWN_CREDENTIALS = ("token", "username", "client-certificate", "client-certificate-data")
_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"


@dataclass(frozen=True)
class Context:
    """A context's cluster and user, in the file's own keys, with absolute paths."""

    origin: str
    """Names it in errors."""
    cluster: Entry
    user: Entry = field(repr=False)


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


def _read(path: Path) -> Entry:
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


def _merged(files: dict[Path, Entry], kind: str) -> dict[str, Entry]:
    """Entries are taken whole: a later file adds no key to one that an earlier file has."""
    merged: dict[str, Entry] = {}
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


def _located(entry: Entry, path: Path) -> Entry:
    """Paths are relative to the file that holds them. An empty value is as good as none."""
    folder = path.absolute().parent
    entry = {key: value for key, value in entry.items() if value}
    entry |= {key: str(folder / str(entry[key])) for key in _PATH_KEYS if key in entry}
    command = text_at(entry, "exec", "command") or ""
    if os.sep in command:
        entry["exec"] = entry["exec"] | {"command": str(folder / command)}
    return entry


def credentials(context: Context) -> Entry:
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


def _from_plugin(plugin: Any, context: Context) -> Entry:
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


def _run_plugin(plugin: Entry, cluster: Entry) -> subprocess.CompletedProcess[bytes]:
    """At a terminal it may ask the person to log in, and is given all the time that takes."""
    interactive = os.isatty(0) and plugin.get("interactiveMode") != "Never"
    spec: Entry = {"interactive": interactive}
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


def _cluster_for_plugin(cluster: Entry) -> Entry:
    info = dict(cluster)
    if ca_file := info.pop("certificate-authority", None):
        with suppress(OSError):  # Connecting will say so.
            info["certificate-authority-data"] = _base64(Path(ca_file).read_text(encoding="utf-8"))
    for each in info.pop("extensions", ()):
        if each["name"] == _PLUGIN_EXTENSION:
            info["config"] = each["extension"]
    return info
