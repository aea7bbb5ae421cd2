"""The image, a wheel and a git URL. The dependencies are installed once, by the Dockerfile."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
import yaml

from crdtrack.demo.images import write_release_image
from tests.conftest import ROOT
from tests.support import git
from tests.support.crds import as_yaml
from tests.support.dockerfile import STRANGER, build_image, default_command, run, setting
from tests.support.postgres import shared_server
from tests.support.processes import Background, crdtrack
from tests.support.world import bad, nightly, stream

pytestmark = pytest.mark.packaging

ON_LOOPBACK = ("--host", "127.0.0.1", "--port", "0")


@pytest.fixture(scope="module")
def image():
    # Not under pytest's own folder, which other users may not enter.
    with tempfile.TemporaryDirectory(prefix="crdtrack-image-") as name:
        Path(name).chmod(0o755)
        built = build_image(Path(name))
        (built.root / "etc" / "crdtrack").mkdir(parents=True)
        run("chmod", "-R", "a-w", built.root / "opt")
        (built.root / "tmp").mkdir()
        (built.root / "tmp").chmod(0o1777)
        yield built


def in_container(image):
    """No HOME, no user's name, and a working folder that cannot be written to."""
    env = image.env | {"TMPDIR": str(image.root / "tmp"), "CRDTRACK_LOG_FORMAT": "json"}
    return {"env": env, "cwd": image.root / "opt", **STRANGER}


def run_in(image, *arguments):
    return run(*json.loads(setting("ENTRYPOINT")), *arguments, **in_container(image))


@contextmanager
def started(image, log, *arguments):
    with log.open("w") as output:
        command = [*json.loads(setting("ENTRYPOINT")), *arguments]
        process = subprocess.Popen(command, stdout=output, stderr=output, **in_container(image))
    running = Background(process, log)
    try:
        yield running
    finally:
        status = running.stop()
    assert status == 0, running.output
    assert {json.loads(line)["level"] for line in running.output.splitlines()} == {"info"}


def configure(image, database):
    config = Path(image.env["CRDTRACK_CONFIG"])
    write_release_image(
        config.parent / "images", nightly(1), {"crd.yaml": as_yaml(bad())}, kubernetes="1.16.2"
    )
    config.write_text(yaml.safe_dump({"database": database, "streams": [stream("nightly")]}))
    run("chmod", "-R", "a+rX", config.parent)


def assert_serves_the_failure(image, url):
    token = run_in(image, "token", "create", "reader", "--role", "viewer").strip()
    headers = {"Authorization": f"Bearer {token}"}
    for path in ("/healthz", "/readyz", "/", "/static/crdtrack.css"):
        assert requests.get(url + path, headers=headers, timeout=30).status_code == 200, path
    metrics = requests.get(f"{url}/metrics", headers=headers, timeout=30).text
    assert 'crdtrack_open_failures{release="openshift/4.3"} 1.0' in metrics


def test_the_image_serves_from_sqlite_as_any_user(image, tmp_path):
    configure(image, f"sqlite:///{image.inside(setting('VOLUME'))}/crdtrack.db")

    with started(image, tmp_path / "log", *default_command(), *ON_LOOPBACK) as server:
        server.wait_for("(the first sync is done)")
        assert_serves_the_failure(image, server.wait_for(r'serving on ([^"]+)'))


def test_the_image_migrates_serves_and_works_on_postgresql(image, tmp_path):
    with shared_server().database(empty=True) as database:
        configure(image, database)
        run_in(image, "db", "upgrade")
        with (
            started(image, tmp_path / "web", "serve", "--no-worker", *ON_LOOPBACK) as web,
            started(image, tmp_path / "worker", "worker") as worker,
        ):
            worker.wait_for(f"(scanned {nightly(1)})")
            assert_serves_the_failure(image, web.wait_for(r'serving on ([^"]+)'))


def test_the_image_reads_a_git_repository(image, monkeypatch):
    git.seal_git(monkeypatch, image.root)
    monkeypatch.chdir(git.new_repository(image.root / "repository"))
    git.commit({"crd.yaml": as_yaml(bad())})
    if STRANGER:  # git trusts no repository of another user's.
        run("chown", "-R", str(STRANGER["user"]), ".")

    report = run_in(image, "check", f"git:{Path.cwd().as_uri()}@main", "--check", "structural")

    assert "1 passed" in report
    assert {"git", "openssh-client"} <= set(image.packages)


def built_wheel(folder):
    """From the source archive, so that what that lacks is noticed too."""
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT)
    return next((folder / "dist").glob("*.whl"))


def venv_with_dependencies(image, folder):
    """Links to the image's, without crdtrack itself or its `postgres` extra."""
    programs = Path(image.env["PATH"].partition(":")[0])
    run(programs / "python", "-m", "venv", "--without-pip", folder)
    (theirs,), (ours,) = (each.glob("lib/*/site-packages") for each in (programs.parent, folder))
    for entry in theirs.iterdir():
        if not entry.name.startswith(("crdtrack", "psycopg", "procrastinate")):
            (ours / entry.name).symlink_to(entry)
    return folder / "bin"


@pytest.mark.parametrize(
    "source", [built_wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"]
)
def test_an_installed_copy_runs_the_demo(image, tmp_path, source):
    programs = venv_with_dependencies(image, tmp_path / "venv")
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    run(*pip, "install", "-c", ROOT / "constraints.txt", source(tmp_path))

    done = crdtrack("demo", "--once", command=[programs / "crdtrack"], cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    assert "is ready." in done.stdout
