"""The automata agree with RE2 itself."""

import math
from itertools import islice, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdtrack.checks.compatibility.regex import Undecidable, specimens, strings
from crdtrack.schema.objects.scalars import search

SHORT_TEXTS = ["".join(each) for size in range(4) for each in product("abA0.\n", repeat=size)]
ATOMS = ["a", "b", ".", r"\.", r"\d", "[^a]", "[]a-b]", "^", "$", r"\x41", r"\Qa.\E", "[[:upper:]]"]
FORMS = [
    "{}{}",
    "{}|{}",
    "({})*{}",
    "(?:{})+?{}",
    "({}){{1,2}}{}",
    "(?i:{}){}",
    "({}|){}",
    "{}(?s){}",
]

patterns = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=6,
)


@given(patterns, patterns)
def test_a_string_is_found_exactly_when_one_pattern_takes_more_than_another(old, new):
    found = list(islice(strings((old,), new, 0, 3), 5))

    assert all(search(old, text) and not search(new, text) for text in found)
    assert found or not any(search(old, text) and not search(new, text) for text in SHORT_TEXTS)


def test_a_long_string_is_found_at_the_first_length_that_the_pattern_allows():
    assert next(strings(("^(abc)+$",), None, 10_000, math.inf)) == "abc" * 3334


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("^(tmp|var|proc)/$", {"tmp/", "var/", "proc/"}),
        (r"^v\d(-rc|-beta)?$", {"v0", "v0-rc", "v0-beta"}),
        (r"\b(on|off)\b", {"on", "off"}),
    ],
)
def test_specimens_take_each_alternative_and_each_optional_part(pattern, expected):
    assert expected <= set(specimens(pattern, lambda _: None))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (r"^\p{Greek}$", "^[a-z]$"),
        ("^[α-ω]$", "^[a-z]$"),  # noqa: RUF001
        ("^a$", "(?m)^a$"),
        ("^a$", "("),
        ("a[ab]{40}$", "a[ab]{40}$|c"),
    ],
)
def test_what_the_automata_cannot_cover_is_never_taken_for_a_proof(old, new):
    with pytest.raises(Undecidable):
        next(strings((old,), new, 0, math.inf))
