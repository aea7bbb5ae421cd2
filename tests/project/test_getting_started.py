"""The guide's commands, run in order on the installation that the demo leaves."""

import re
import shlex

from click.testing import CliRunner

from crdtrack.cli.main import main
from crdtrack.demo.stage import set_stage
from crdtrack.demo.story import CHAPTERS
from tests.conftest import ROOT


def test_each_command_exits_as_the_guide_says(tmp_path, monkeypatch):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/getting-started.md").read_text(), re.S)
    lines = "".join(blocks).splitlines()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")  # So that the stage's own setting is undone.
    assert len(lines) > 10

    with set_stage() as stage:
        for chapter in CHAPTERS:
            list(chapter.steps(stage))
        for line in lines:
            words = shlex.split(line, comments=True)[1:]
            done = CliRunner().invoke(main, words, env={"CRDTRACK_CONFIG": str(stage.config_file)})
            print(f"$ {line}\n{done.output}")

            assert done.exit_code == (1 if "# exits 1" in line else 0), line
