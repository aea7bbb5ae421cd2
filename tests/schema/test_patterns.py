"""Go limits a pattern's depth and size, where RE2 does not."""

import pytest

from crdtrack.schema.patterns import pattern_problem

DEEP, LARGE = "expression nests too deeply", "expression too large"
AT_THE_LIMITS = [
    ("(" * 999 + "a" + ")" * 999, None),
    ("(" * 1000 + "a" + ")" * 1000, DEEP),
    ("(?:" * 2000 + "a" + ")" * 2000, None),
    ("(?:a*" * 400 + ")+" * 400, None),
    ("(?:a*" * 600 + ")+" * 600, DEEP),
    (r"\([(]\Q(\E" * 2000, None),
    ("(?i)(?P<n>a|b*?)" * 2000, None),
    ("[a-z]{1000}" * 3355, None),
    ("[a-z]{1000}" * 3356, LARGE),
    ("(?:" + r"\pN\p{Greek}" * 800 + "){0,1000}", None),
    ("(?:" + "ab" * 1700 + "){1000,}", LARGE),
]


@pytest.mark.parametrize(("pattern", "problem"), AT_THE_LIMITS, ids=lambda one: str(one)[:12])
def test_a_pattern_past_a_limit_of_go_is_invalid(pattern, problem):
    assert pattern_problem(pattern, 30) == problem


@pytest.mark.parametrize(
    ("pattern", "is_new"),
    [(r"\p{Toto}", True), (r"[a\P{^Tangsa}]", True), (r"\Q\p{Toto}", False), (r"\p{Thai}", False)],
)
def test_an_older_go_lacks_the_newer_scripts(pattern, is_new):
    assert pattern_problem(pattern, 29) is None
    assert bool(pattern_problem(pattern, 28)) == is_new
