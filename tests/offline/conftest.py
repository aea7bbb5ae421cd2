import json

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main


@pytest.fixture
def check():
    """Run `crdtrack check`. An exception that would be a traceback fails the test."""

    def run(*arguments, stdin=None):
        command = ["check", *map(str, arguments)]
        return CliRunner().invoke(main, command, input=stdin, catch_exceptions=False)

    return run


@pytest.fixture
def results(check):
    return lambda *arguments: json.loads(check(*arguments, "--format", "json").stdout)["results"]


@pytest.fixture
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
