"""A real etcd and kube-apiserver on loopback, with a kubeconfig of their own."""

import json
import os
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests

_PATIENCE_SECONDS = 40


@dataclass(frozen=True)
class ApiServer:
    binaries: Path
    folder: Path

    @property
    def kubeconfig(self):
        """Its current context is named `test`."""
        return self.folder / "kubeconfig"

    def kubectl(self, *arguments, stdin=None):
        command = [self.binaries / "kubectl", "--kubeconfig", self.kubeconfig]
        return subprocess.run(
            [*command, *arguments],
            input=stdin,
            capture_output=True,
            text=True,
            timeout=_PATIENCE_SECONDS,
            env={"HOME": str(self.folder)},
            check=False,
        )

    def get(self, path):
        """The JSON at a path, or nothing while the server cannot give it."""
        reply = self.kubectl("get", "--raw", path)
        return json.loads(reply.stdout) if reply.returncode == 0 else {}


def wait_for(condition, what):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.2)
    return result


@contextmanager
def apiserver_of(minor, folder):
    """Kubernetes `1.18` or `1.34`, from the folder that the environment names; else a skip."""
    variable = f"KUBE_{minor.replace('.', '_')}_BIN"
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a folder with etcd, kube-apiserver and kubectl {minor}")
    flags = ["--insecure-port=0"] if minor == "1.18" else service_account_flags(folder)
    with running_apiserver(Path(os.environ[variable]).resolve(), folder, *flags) as server:
        yield server


def service_account_flags(folder):
    """Servers from 1.20 do not start without a key to sign tokens with."""
    key = folder / "service-accounts.key"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
    return [
        f"--service-account-key-file={key}",
        f"--service-account-signing-key-file={key}",
        "--service-account-issuer=https://127.0.0.1",
    ]


@contextmanager
def running_apiserver(binaries, folder, *flags):
    """`binaries` holds etcd, kube-apiserver and kubectl; `folder` takes their data and logs."""
    client, peer, secure = free_ports(3)
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "kubeconfig").write_text(json.dumps(_kubeconfig(folder, secure, token)))
    etcd = [
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls=http://127.0.0.1:{client}",
        f"--advertise-client-urls=http://127.0.0.1:{client}",
        f"--listen-peer-urls=http://127.0.0.1:{peer}",
    ]
    apiserver = [
        f"--etcd-servers=http://127.0.0.1:{client}",
        f"--cert-dir={folder / 'certs'}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        f"--secure-port={secure}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.0.0.0/24",
        *flags,
    ]
    server = ApiServer(binaries, folder)
    with ExitStack() as stack:
        stack.enter_context(_process(binaries / "etcd", etcd, folder))
        stack.enter_context(_process(binaries / "kube-apiserver", apiserver, folder))
        wait_for(
            lambda: _is_healthy(folder, secure, token), f"kube-apiserver, whose log is in {folder}"
        )
        yield server


def _is_healthy(folder, port, token):
    """Asked without kubectl, which not every folder of servers has."""
    with requests.Session() as session:
        session.trust_env = False
        try:
            return session.get(
                f"https://127.0.0.1:{port}/healthz",
                headers={"Authorization": f"Bearer {token}"},
                verify=str(folder / "certs" / "apiserver.crt"),
                timeout=_PATIENCE_SECONDS,
            ).ok
        except OSError:
            return False


@contextmanager
def _process(program, arguments, folder):
    with (folder / f"{program.name}.log").open("w") as log:
        process = subprocess.Popen([program, *arguments], stdout=log, stderr=log, env={})
        try:
            yield
        finally:
            process.kill()
            process.wait()


def free_ports(number):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)
        ]
        return [listener.getsockname()[1] for listener in sockets]


def _kubeconfig(folder, port, token):
    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(folder / "certs" / "apiserver.crt"),
    }
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
