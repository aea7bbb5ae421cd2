"""What docs/contributing.md promises: a source is one new module, and no other file changes."""

import json
import sys

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from crdtrack.model.errors import BadInput
from crdtrack.sources import streams, targets
from tests.support.crds import as_yaml
from tests.support.world import WIDGETS, bad, good, nightly

TARGET = """
import os

from crdtrack.model.manifests import ManifestFile, Manifests


def read(target, access):
    text = os.environ[target.removeprefix("env:")]
    return Manifests((ManifestFile(target, text.encode()),))
"""

STREAM = """
from dataclasses import replace
from pathlib import Path

from crdtrack.config import fields
from crdtrack.config.fields import Section
from crdtrack.model.manifests import ReleaseImage
from crdtrack.sources.base import Listing, Location
from crdtrack.sources.files import read_folder
from crdtrack.sources.streams import StreamWithSource


class FoldersConfig(Section):
    path: fields.LocalPath


class FoldersStream(StreamWithSource):
    folders: FoldersConfig

    def open(self, access):
        return Folders(self.folders.path)


STREAM = FoldersStream


class Folders:
    def __init__(self, path):
        self.path = path

    def listings(self):
        return [Listing(folder.name) for folder in self.path.iterdir()]

    def locate(self, name):
        return Location(name, str(self.path / name))

    def created(self, location):
        return None

    def read(self, location):
        image = ReleaseImage(location.digest, location.digest, None, None, None)
        return replace(read_folder(Path(location.target)), image=image)

    def close(self):
        pass
"""


@pytest.fixture
def drop_in(tmp_path_factory, monkeypatch):
    """Through a second folder of the package, so that the checkout stays as it is."""
    added = []

    def add(package, name, text):
        folder = tmp_path_factory.mktemp("package")
        (folder / f"{name}.py").write_text(text)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(folder)])
        added.append(f"{package.__name__}.{name}")

    yield add
    for name in added:
        sys.modules.pop(name, None)


def test_one_module_adds_a_kind_of_target(drop_in):
    def check():
        arguments = ["check", "env:CRD", "--check", "explain", "--format", "json"]
        return CliRunner().invoke(main, arguments, env={"CRD": as_yaml(bad()).decode()})

    assert check().exit_code == 2
    drop_in(targets, "env", TARGET)

    (result,) = json.loads(check().stdout)["results"]
    assert (result["file"], result["crd"], result["outcome"]) == ("env:CRD", WIDGETS, "fail")


def test_one_module_adds_a_source_of_streams_with_its_config_key(drop_in, world):
    def configure(**source):
        common = {"name": "saved", "release": "4.3", "kind": "nightly", "kubernetes": "1.16.2"}
        world.configure(streams=[common | source])

    for day, crd in ((1, good()), (2, bad())):
        folder = world.folder / "saved" / nightly(day)
        folder.mkdir(parents=True)
        (folder / "crd.yaml").write_bytes(as_yaml(crd))
    drop_in(streams, "folders", STREAM)

    with pytest.raises(BadInput, match=r"streams\[0\]: unknown key 'foldrs'; did you mean folders"):
        configure(foldrs={"path": "saved"})
    with pytest.raises(BadInput, match=r"\[0\]\.folders: unknown key 'pth'; did you mean path"):
        configure(folders={"pth": "saved"})
    configure(folders={"path": "saved"})

    assert world.sync().problems == []
    seen = world.failure().streams["saved"]
    assert (seen.last_good, seen.first_bad) == (nightly(1), nightly(2))
