"""Installed outside the checkout, crdtrack must still find its migrations and templates."""

import subprocess
import sys

import pytest

from tests.conftest import ORIGINAL_ENVIRONMENT, ROOT
from tests.support.processes import crdtrack

pytestmark = pytest.mark.packaging


def run(*command, **options):
    """With the user's own pip settings, which name the package index."""
    done = subprocess.run(
        command, env=ORIGINAL_ENVIRONMENT, capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr


def built_wheel(folder):
    """From the source archive, so that what that lacks is noticed too."""
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT)
    return next((folder / "dist").glob("*.whl"))


@pytest.mark.parametrize(
    "source", [built_wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"]
)
def test_an_installed_copy_runs_the_demo(tmp_path, source):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    run(programs / "pip", "install", "-c", ROOT / "constraints.txt", source(tmp_path))

    done = crdtrack("demo", "--once", command=[programs / "crdtrack"], cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    assert "is ready." in done.stdout
