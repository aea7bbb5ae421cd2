"""Inputs on which crdtrack once gave a wrong answer, each with the right one in its `case.json`."""

import json

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from tests.conftest import SHARED

CASES = sorted(path.parent.name for path in SHARED.glob("faults/*/case.json"))


@pytest.mark.parametrize("name", CASES or ["any"])
def test_a_reported_fault_gets_its_right_answer(shared, monkeypatch, name):
    monkeypatch.chdir(shared / "faults" / name)
    case = json.loads((shared / "faults" / name / "case.json").read_text())

    run = CliRunner().invoke(main, case["args"], catch_exceptions=False)

    missing = [words for words in case["mentions"] if words not in run.output]
    assert (run.exit_code, missing) == (case["exit"], []), f"{case['why']}\n{run.output}"
