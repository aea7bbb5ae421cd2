"""The admin guide's first commands, run in order on the installation that the demo leaves."""

import re
import shlex

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from crdtrack.demo.stage import set_stage
from crdtrack.demo.story import CHAPTERS
from tests.conftest import ROOT


@pytest.mark.thorough  # It plays the demo's whole story, as test_demo.py does.
def test_each_command_exits_as_the_guide_says(tmp_path, monkeypatch):
    guide = (ROOT / "docs/guides/run-the-service.md").read_text()
    lines = "".join(re.findall(r"```sh\n(.*?)```", guide, re.S)).splitlines()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")  # So that the stage's own setting is undone.
    assert len(lines) > 5

    with set_stage() as stage:
        for chapter in CHAPTERS:
            list(chapter.steps(stage))
        for line in lines:
            words = shlex.split(line, comments=True)[1:]
            done = CliRunner().invoke(main, words, env={"CRDTRACK_CONFIG": str(stage.config_file)})
            print(f"$ {line}\n{done.output}")

            stated = re.search(r"# exits (\d)", line)
            assert done.exit_code == (int(stated[1]) if stated else 0), line
