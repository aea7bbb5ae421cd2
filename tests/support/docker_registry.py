"""Debian's real `docker-registry` on a loopback port, and the means to fill it."""

import json
import re
import shutil
import subprocess
import tarfile
import time
import uuid
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
import requests

from crdtrack.sources.images.blobs import MANIFEST_TYPES, TAG_ANNOTATION
from tests.support.registry import PATH, LoopbackServer, Reply

BCRYPT_LOGIN = ("qe", "s3cret-word", "$2b$04$E35cjtHYteEvnBNMe4DHWuHMbm9Dg6dPY9JES92Tcs.RY2hDMobfO")
CRD_FILES_AND_KUBERNETES = {
    "4.1.0-0.nightly-2019-05-18-050636": (6, "1.13.4"),
    "4.2.0-0.nightly-2019-10-01-210901": (7, "1.14.6"),
    "4.3.0-0.nightly-2019-10-18-051534": (7, "1.16.0-beta.2"),
    "4.3.0-0.nightly-2019-11-02-092336": (7, "1.16.2"),
    "4.3.0-0.nightly-2019-11-13-233341": (7, "1.16.2"),
    "4.3.0-0.ci-2019-11-15-040751": (7, "1.16.2"),
    "4.3.0-0.nightly-2019-11-19-122017": (7, "1.16.2"),
    "4.18.0-0.nightly-2026-07-20-031500": (105, "1.31.0"),
    "4.19.0-0.nightly-2026-07-20-041500": (109, "1.32.0"),
    "4.20.0-0.nightly-2026-07-20-051500": (108, "1.33.0"),
    "4.20.0-0.nightly-multi-2026-07-20-061500": (108, "1.33.0"),
}
"""Of each real image, as the test data's README states them."""

_PATIENCE_SECONDS = 30
_REPLY = re.compile(r'"(GET|HEAD) (\S+) HTTP/[\d.]+" \d+ (\d+)')


def unpack_payloads(shared, dest):
    """Unpack the real release images under `dest`, and return their layout."""
    with tarfile.open(Path(shared) / "releases" / "payloads.tar.xz") as archive:
        if hasattr(tarfile, "data_filter"):
            archive.extraction_filter = tarfile.data_filter
        archive.extractall(dest)
    return Path(dest) / "payloads"


class DockerRegistry:
    """`certificate` is a pair of files, for TLS. `login` is (user, password, bcrypt hash)."""

    def __init__(self, tmp_dir, certificate=None, login=None):
        self._folder = Path(tmp_dir) / f"docker-registry-{uuid.uuid4().hex[:8]}"
        self._log = self._folder / "log"
        self._certificate = certificate
        self._login = login
        self._replies_seen = 0
        self._session = requests.Session()
        self._session.trust_env = False
        self._session.auth = login and login[:2]
        self._session.verify = str(certificate[0]) if certificate else True

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """After `stop`, it comes back with its images, on another port."""
        program = shutil.which("docker-registry")
        if not program:
            pytest.skip("docker-registry is not installed: apt-get install docker-registry")
        self._folder.mkdir(parents=True, exist_ok=True)
        config = self._folder / "config.yml"
        config.write_text(json.dumps(self._config()))
        with self._log.open("wb") as log:
            # It takes any REGISTRY_* variable for a setting, REGISTRY_AUTH_FILE included.
            command = [program, "serve", config]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, env={})
        try:
            self.host = self._wait_for(r"listening on (127\.0\.0\.1:\d+)")[1]
        except BaseException:
            self.stop()
            raise
        self.repository = f"{self.host}/{PATH}"
        self._url = f"{'https' if self._certificate else 'http'}://{self.host}/v2/{PATH}"
        return self

    def stop(self):
        self._session.close()
        self._process.kill()
        self._process.wait()

    def push(self, layout, tag):
        """Copy an image or a manifest list from a layout, and return its unchanged digest."""
        images = json.loads((Path(layout) / "index.json").read_bytes())["manifests"]
        tagged = {image.get("annotations", {}).get(TAG_ANNOTATION): image for image in images}
        self._push_manifest(Path(layout), tagged[tag], tag)
        return tagged[tag]["digest"]

    def delete(self, tag):
        """Prune an image: its manifest goes, and every tag of it."""
        accept = {"Accept": ", ".join(MANIFEST_TYPES)}
        head = self._call("HEAD", f"{self._url}/manifests/{tag}", headers=accept)
        self._call("DELETE", f"{self._url}/manifests/{head.headers['Docker-Content-Digest']}")

    def stored(self, digest):
        """The file in which it keeps a blob."""
        algorithm, _, name = digest.partition(":")
        return self._folder / f"data/docker/registry/v2/blobs/{algorithm}/{name[:2]}/{name}/data"

    def downloads(self):
        """The path and size of each GET since the last call, from the registry's own log."""
        mark = uuid.uuid4().hex
        self._session.head(f"{self._url}/manifests/{mark}", timeout=_PATIENCE_SECONDS)
        self._wait_for(f'"HEAD \\S+{mark}')
        replies = _REPLY.findall(self._log.read_text())
        fresh, self._replies_seen = replies[self._replies_seen :], len(replies)
        return [(path, int(size)) for method, path, size in fresh if method == "GET"]

    def _config(self):
        config = {
            "version": 0.1,
            "storage": {
                "filesystem": {"rootdirectory": str(self._folder / "data")},
                "delete": {"enabled": True},
            },
            "http": {"addr": "127.0.0.1:0", "secret": "test"},
        }
        if self._certificate:
            certificate, key = map(str, self._certificate)
            config["http"]["tls"] = {"certificate": certificate, "key": key}
        if self._login:
            user, _, hashed = self._login
            passwords = self._folder / "htpasswd"
            passwords.write_text(f"{user}:{hashed}\n")
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(passwords)}}
        return config

    def _wait_for(self, pattern):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (match := re.search(pattern, self._log.read_text())):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"docker-registry failed:\n{self._log.read_text()[-2000:]}")
            time.sleep(0.01)
        return match

    def _push_manifest(self, layout, descriptor, reference):
        data = _blob_path(layout, descriptor["digest"]).read_bytes()
        manifest = json.loads(data)
        if "manifests" in manifest:
            for image in manifest["manifests"]:
                self._push_manifest(layout, image, image["digest"])
        else:
            for blob in (manifest["config"], *manifest["layers"]):
                self._push_blob(layout, blob["digest"])
        headers = {"Content-Type": descriptor["mediaType"]}
        self._call("PUT", f"{self._url}/manifests/{reference}", data=data, headers=headers)

    def _push_blob(self, layout, digest):
        if self._session.head(f"{self._url}/blobs/{digest}", timeout=_PATIENCE_SECONDS).ok:
            return
        upload = self._call("POST", f"{self._url}/blobs/uploads/").headers["Location"]
        with _blob_path(layout, digest).open("rb") as blob:
            self._call("PUT", upload, params={"digest": digest}, data=blob)

    def _call(self, method, url, **arguments):
        response = self._session.request(method, url, timeout=_PATIENCE_SECONDS, **arguments)
        assert response.ok, f"{method} {url}: {response.status_code} {response.text}"
        return response


class Gateway(LoopbackServer):
    """A steady address in front of a DockerRegistry. It hangs up when the registry does."""

    def __init__(self, registry):
        super().__init__()
        self._registry = registry

    def serve(self, request):
        with closing(HTTPConnection(self._registry.host, timeout=_PATIENCE_SECONDS)) as upstream:
            try:
                upstream.request(request.method, request.path, headers=request.headers)
                reply = upstream.getresponse()
                return Reply(reply.status, reply.read(), dict(reply.getheaders()))
            except OSError:
                return None


def _blob_path(layout, digest):
    return layout / "blobs" / digest.replace(":", "/")
