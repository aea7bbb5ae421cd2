"""Pull secrets and certificates for loopback servers."""

import base64
import json
import shutil
import subprocess
import sys
from textwrap import dedent

import pytest


def write_pull_secret(path, logins):
    """`logins` maps each key to `user:password`."""
    auths = {key: {"auth": base64.b64encode(v.encode()).decode()} for key, v in logins.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"auths": auths}))
    return path


def write_certificate(folder):
    """A self-signed certificate for 127.0.0.1 and registry.invalid, and its key."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:registry.invalid "
        "-out cert.pem -keyout key.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


def write_chain(folder):
    """A root with no key usage, as `openssl req` makes it, an intermediate and a server.

    Returns the root, the intermediate, and the server's chain and key.
    """
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    (folder / "bare.cnf").write_text("[req]\ndistinguished_name = name\n[name]\n")
    authority, server = "basicConstraints=critical,CA:TRUE", "subjectAltName=IP:127.0.0.1"
    for name, issuer, extension in (
        ("root", None, authority),
        ("intermediate", "root", authority),
        ("server", "intermediate", server),
    ):
        command = (
            "openssl req -config bare.cnf -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "
            f"-nodes -days 2 -subj /CN={name} -addext {extension} -out {name}.pem "
            f"-keyout {name}.key {f'-CA {issuer}.pem -CAkey {issuer}.key' if issuer else ''}"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    root, intermediate, chain = (folder / f"{n}.pem" for n in ("root", "intermediate", "server"))
    chain.write_text(chain.read_text() + intermediate.read_text())
    return root, intermediate, (chain, folder / "server.key")


def write_program(path, source):
    """A credential helper or an exec plugin."""
    path.write_text(f"#!{sys.executable} -IS\nimport json, os, sys\n{dedent(source)}")
    path.chmod(0o755)
    return path
