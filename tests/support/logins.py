"""Pull secrets and certificates for loopback servers."""

import base64
import json
import shutil
import subprocess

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
