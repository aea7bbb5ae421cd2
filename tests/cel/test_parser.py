"""The grammar, its limits, and input that is no expression at all."""

import contextlib
import sys

import pytest

from crdtrack.cel.parser import parse
from crdtrack.cel.syntax import CompileError, position
from crdtrack.cel.types import BYTES, DOUBLE, INT, STRING, UINT
from tests.cel.generating import RULES, Generator, nodes


@pytest.mark.parametrize(
    ("text", "grouped"),
    [
        ("a || b && c == d + e * -f.g[h]", "a || (b && (c == (d + (e * (-((f.g)[h]))))))"),
        ("a - b - c / d % e", "(a - b) - ((c / d) % e)"),
        ("a < b in c", "(a < b) in c"),
        ("a ? b : c ? d : e", "a ? b : (c ? d : e)"),
        ("a && b && c && d", "(a && b) && (c && d)"),
        ("!!a == ---b", "a == -b"),
        ("a -1", "a - (1)"),
        ("-1.f()", "(-1).f()"),
        ("[a, ] + [,] // more\n + {a: b,}", "[a] + [] + {a: b}"),
    ],
)
def test_operators_group_as_on_the_server(text, grouped):
    assert parse(text) == parse(grouped)


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("-9223372036854775808", INT, -(2**63)),
        ("0x1fU", UINT, 31),
        ("0" * 5000 + "7", INT, 7),
        (".5e1", DOUBLE, 5.0),
        (r"'\x41\101\u00e9\U0001F600\n\`'", STRING, "AAé😀\n`"),
        (r"r'\d'", STRING, r"\d"),
        ("'''a'b\r\nc'''", STRING, "a'b\nc"),
        (r"b'é\xff\377'", BYTES, b"\xc3\xa9\xff\xff"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_literal_has_its_value(text, kind, value):
    assert (parse(text).kind, parse(text).value) == (kind, value)


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("self.a <= ", "column 11"),
        ("self.a = 1", "column 8"),
        ("a &&\n  f(b,)", "line 2, column 7"),
        ("a ? b ? c : d : e", "column 7"),
        ("'é' + 'a", "column 7"),
        (r"a + '\d'", "column 5"),
        (r"b'\u0041'", "column 1"),
        (r"'\U00110000'", "column 1"),
        ("9223372036854775808", "column 1"),
        ("1e999", "column 1"),
        ("-!a", "column 2"),
        ("a.in", "column 3"),
        ("namespace", "column 1"),
        ("a.`b`", "column 3"),
    ],
)
def test_fault_is_found_where_it_stands(text, where):
    with pytest.raises(CompileError) as raised:
        parse(text)
    assert position(text, raised.value.at) == where


@pytest.mark.parametrize(
    ("build", "most"),
    [
        (lambda count: "(" * count + "a" + ")" * count, 249),
        (lambda count: "a" + ".b" * count, 250),
        (lambda count: "a" + " + b" * count, 250),
        (lambda count: "a ? b : " * count + "c", 249),
        (lambda count: "a == (" * count + "b" + ")" * count, 124),
        (lambda count: "a" + " " * count, 99_999),
    ],
)
def test_limits_are_the_servers(build, most):
    limit = sys.getrecursionlimit()
    parse(build(most))
    for too_many in (most + 1, most * 50):
        with pytest.raises(CompileError, match=r"250 levels|100,000"):
            parse(build(too_many))
    assert sys.getrecursionlimit() == limit


def test_damaged_text_is_parsed_or_refused_at_a_place_within_it():
    generator = Generator(7)
    refused = tried = 0
    for _ in range(200):
        ruled = next(node for node in nodes(generator.schema_with_rules()) if RULES in node)
        text = ruled[RULES][0]["rule"]
        for _ in range(25):
            damaged = generator.damaged(text)
            if generator.chance(0.2):
                damaged = damaged.replace("a", chr(generator.random.randrange(0x11000)), 1)
            tried += 1
            with contextlib.suppress(CompileError):
                text = parse(damaged) and damaged
                continue
            refused += 1
            with pytest.raises(CompileError) as raised:
                parse(damaged)
            assert 0 <= raised.value.at <= len(damaged)
    assert 0 < refused < tried
