"""docs/rules.md against the code."""

import ast
import re
from pathlib import Path

from tests.checks.admission.samples import SAMPLES

ROOT = Path(__file__).parents[2]
CHECKS = ROOT / "crdtrack" / "checks"
SOURCES = [
    *CHECKS.glob("admission/*.py"),
    *(CHECKS / f"{name}.py" for name in ("structural", "server_view", "explain", "bundle")),
    ROOT / "crdtrack" / "offline" / "dry_run.py",
]
LOOK_LIKE_RULES = {"date-time"}


def rules_in_the_code():
    """Every string that is spelled like one, so that a new rule cannot go unnoticed."""
    strings = {
        node.value
        for source in SOURCES
        for node in ast.walk(ast.parse(source.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    found = {text for text in strings if re.fullmatch("(?!x-)[a-z]+(-[a-z]+)+", text)}
    return found - LOOK_LIKE_RULES | {sample.rule for sample in SAMPLES.values() if sample.rule}


def test_page_has_a_row_for_every_rule_and_for_no_other():
    listed = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs" / "rules.md").read_text(), re.M)
    assert set(listed) == rules_in_the_code()
