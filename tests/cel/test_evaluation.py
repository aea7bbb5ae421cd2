"""What expressions give, fail with and cost. `test_differential_writes` asks a server the same."""

from itertools import product

import pytest

from crdtrack.cel.compiler import compile_expression
from crdtrack.cel.declarations import function_names, overloads
from crdtrack.cel.environment import for_stored_rules
from crdtrack.cel.evaluation import Program
from crdtrack.cel.limits import CostExceeded, TooMuchWork
from crdtrack.cel.schemas import schema_type
from crdtrack.cel.values import EvaluationError, Panic
from crdtrack.model.kubernetes import KubernetesVersion

TRUE = r"""
    -7 / 2 == -3 && -7 % 2 == -1 && 7u / 2u == 3u && 1.0 / 0.0 > 1e308
    dyn(1) == 1.0 && dyn(1u) == 1 && dyn(1) != true && 2 > 1.5 && 'é' > 'z'
    (1 / 0 == 1 || true) && !(1 / 0 == 1 && false)
    [0, 1].exists(n, 1 / n == 1) && ![0, 2].all(n, 2 / n == 2)
    [1, 2, 3].filter(n, n > 1).map(n, n * 2) == [4, 6] && [1, 2].exists_one(n, n == 2)
    [[1], [2]].map(x, x.map(x, x + 1)) == [[2], [3]]
    {'a': 1}.all(k, v, k == 'a' && v == 1) && [5, 6].transformMap(i, v, v + i) == {0: 5, 1: 7}
    ['a'].transformMapEntry(i, v, {v: i}) == {'a': 0} && [5].transformList(i, v, i) == [0]
    'b' in ['a', 'b'] && !(3 in [1, 2]) && 'a' in {'a': 1} && !(dyn(true) in {1: 1})
    {'a': 1}.?b.orValue(2) == 2 && [1][?0].optMap(n, n + 1).value() == 2 && has({'a': 1}.a)
    [?optional.none(), ?optional.of(1)] == [1] && !optional.ofNonZeroValue('').hasValue()
    int('-012') == -12 && int(-1.9) == -1 && double('1e3') == 1000.0 && bool('T')
    string(1000000.0) == '1e+06' && string(0.5) == '0.5' && string(1u) == '1'
    type(1u) == uint && type([]) == list && type(duration('1s')) == google.protobuf.Duration
    size('日本') == 2 && size(bytes('日本')) == 6 && 'É a'.lowerAscii().upperAscii() == 'É A'
    'abcab'.indexOf('b', 2) == 4 && 'abcab'.lastIndexOf('ab', 2) == 0 && 'ab'.charAt(2) == ''
    'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'abc'.split('') == ['a', 'b', 'c']
    ['a', 'b'].join('-').replace('-', '+') == 'a+b' && ' a\n'.trim() == 'abc'.substring(0, 1)
    'a1b22'.findAll('[0-9]+') == ['1', '22'] && 'baé'.findAll('a*') == ['', 'a', '']
    'xay'.matches('a') && !'a\n'.matches('^a$') && 'abc'.find('x') == ''
    '%s %d %.1f %x'.format([['a'], 1, 1234.56, 'a']) == '["a"] 1 1,234.6 61'
    [1, 2].isSorted() && [2, 1].min() == 1 && [1.5].filter(n, false).sum() + 1.0 == 1.0
    [2, 1, 2].distinct().sort() == [1, 2] && ['bb', 'a'].sortBy(s, size(s))[0] == 'a'
    [[1], [2]].flatten().reverse() == [2, 1] && lists.range(3).slice(1, 3) == [1, 2]
    sets.equivalent([1, 1], [1]) && sets.contains([1, 2], [2]) && !sets.intersects([1], [2])
    duration('1h30m').getMinutes() == 90 && string(duration('1.5ms')) == '0.0015s'
    timestamp('2024-03-01T00:30:00+01:00').getDayOfYear() == 59
    timestamp('2024-07-01T02:00:00Z').getHours('America/New_York') == 22
    string(timestamp('2024-01-01T00:00:00+02:00') + duration('.5s')).endsWith(':00.5+02:00')
    url('https://[::1]:80/a b?x=1&x=2').getHostname() == '::1' && !isURL('example.com')
    url('/a b?x=1&x=2').getEscapedPath() == '/a%20b' && url('/?x=1&x=2').getQuery().x == ['1', '2']
    cidr('10.1.0.0/8').containsIP('10.2.0.1') && string(cidr('10.1.0.0/8').masked()) == '10.0.0.0/8'
    !isIP('01.1.1.1') && !isIP('::ffff:1.1.1.1')
    !ip.isCanonical('::0:1') && ip('::1').isLoopback()
    quantity('1Ki') == quantity('1024') && quantity('1k').add(1).asInteger() == 1001
    !quantity('1000m').isInteger() && quantity('0.1n').isGreaterThan(quantity('0'))
    quantity('1').sub(-9223372036854775807 - 1).asInteger() == -9223372036854775807
    quantity('-1').sub(-9223372036854775807 - 1).isGreaterThan(quantity('0'))
    semver('1.0.0-2').isLessThan(semver('1.0.0-a')) && semver('v01.2', true) == semver('1.2.0+b')
    !format.dns1123Label().validate('a-b').hasValue() && !format.named('x').hasValue()
    format.dns1123Label().validate('a.b').value() == ['must not contain dots']
    format.dns1123LabelPrefix().validate('web-ü-').hasValue()
    !format.dns1123LabelPrefix().validate('web_-').hasValue()
    url('ftp://%62ob:%3a@h/') == url('ftp://bob::@h/') && url('ftp://a%3ab@h') != url('ftp://a:b@h')
    size(url('/?q=%f0%9f%98').getQuery().q[0]) == 3 && url('/?q=%c3%bc').getQuery().q == ['ü']
""".strip().splitlines()


def run(text, value="", kubernetes="1.34"):
    environment = for_stored_rules(KubernetesVersion.parse(kubernetes))
    compiled = compile_expression(text, schema_type({"type": "string"}, environment), environment)
    return Program(compiled.root, environment).run(value)


@pytest.mark.parametrize("text", [line.strip() for line in TRUE])
def test_is_true(text):
    assert run(text)[:2] == (True, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("9223372036854775807 + 1", "integer overflow"),
        ("0u - 1u", "unsigned integer overflow"),
        ("1 % 0", "modulus by zero"),
        ("[1][1]", "index out of bounds: 1"),
        ("{'a': 1}.b", "no such key: b"),
        ("dyn(1) + 1.0", "no such overload"),
        ("dyn(1).lowerAscii()", "no such overload: lowerAscii(int)"),
        ("[1, 0].all(n, 1 / n == 1)", "division by zero"),
        ("int(self)", "type conversion error from 'string' to 'int'"),
        ("self.substring(1)", "index out of range: 1"),
        ("self.matches(self + '(')", "error parsing regexp: missing closing ): `(`"),
        ("[1].filter(n, false).max()", "max called on empty list"),
        ("optional.none().value()", "optional.none() dereference"),
        ("timestamp('9999-12-31T23:59:59Z') + duration('1s')", "timestamp overflow"),
        ("[1, 2].transformMapEntry(i, v, {'a': v})", "insert failed: key a already exists"),
    ],
)
def test_fails_in_the_servers_words(text, message):
    assert str(run(text).error) == message


def test_the_bare_name_of_a_time_has_no_value():
    error = run("duration == duration('1s')", kubernetes="1.31").error
    assert str(error) == "no such attribute(s): duration"


def test_a_bad_constant_fails_before_any_run():
    with pytest.raises(EvaluationError, match="type conversion"):
        run("true || int('x') == 1")


def test_a_search_in_an_empty_string_fails_only_on_older_servers():
    assert str(run("self.indexOf('a')", kubernetes="1.31").error) == "index out of range: 0"
    assert run("self.indexOf('a')", kubernetes="1.32").value == -1


@pytest.mark.parametrize(
    ("text", "minor", "before", "since"),
    [
        ("isIP('::00001') || isIP('::10000')", 32, True, False),
        ("isCIDR('00000::/8') && cidr('::/0').containsIP('::0ffff')", 32, True, False),
        ("'%e'.format([1234.5])", 33, "1.234500\u202f\xd7\u202f10⁰³", "1.234500\xd710⁰³"),
    ],
)
def test_an_answer_changes_with_the_server(text, minor, before, since):
    assert [run(text, kubernetes=f"1.{each}").value for each in (minor - 1, minor)] == [
        before,
        since,
    ]


def test_an_escaped_surrogate_is_the_replacement_character_where_it_compiles():
    assert run(r"'\ud83d\ude00'", kubernetes="1.32").value == "\ufffd\ufffd"


@pytest.mark.parametrize(
    ("text", "cost"),
    [
        ("self == 'a'", 2),
        ("self in ['a', 'b']", 1),
        ("self + self", 22),
        ("self.matches('^a+b*$')", 23),
        ("[1, 2, 3].all(n, n > 0)", 16),
        ("[1, 2].map(n, n)", 27),
        ("optional.of(1).optMap(unused, 2)", 3),
    ],
)
def test_costs_what_the_server_charges(text, cost):
    assert run(text, "a" * 100).cost == cost


@pytest.mark.parametrize(
    "text",
    [
        "lists.range(9000000000000000000).size() > 0 || true",
        "self.contains(self)",
        "[self]" + ".map(s, s + s)" * 60,
        "[lists.range(9000)].all(l, l.all(a, l.all(b, l.all(c, true))))",
    ],
)
def test_a_costly_rule_is_cancelled(text):
    assert isinstance(run(text, "a" * 100_000).error, CostExceeded)


@pytest.mark.parametrize(
    "text",
    [
        "[[1]]" + ".map(l, l + l)" * 60,
        "[dyn(self)]" + ".map(s, dyn(s + s))" * 60,
        "self.replace('', self)",
        "'%.999999999f'.format([1.0])",
        "quantity('1e999999999') == quantity('1')",
    ],
)
def test_work_that_costs_the_server_nothing_is_bounded_too(text):
    with pytest.raises(TooMuchWork):
        run(text, "a" * 100_000)


def test_the_deepest_rule_runs():
    assert run("(1 + " * 120 + "1" + ")" * 120).value == 121


def test_any_function_on_any_values_gives_a_value_or_a_cel_error():
    """A value of type dyn gets past the checker, so every function can meet every type."""
    environment = for_stored_rules(KubernetesVersion.parse("1.37"))
    self_type = schema_type({"x-kubernetes-int-or-string": True}, environment)
    texts = [
        *("null", "true", "-1", "2u", "0.0 / 0.0", "'%s'", "b'a'", "[]", "[dyn(1), dyn('a')]"),
        *("{'a': 1}", "duration('1s')", "timestamp(0)", "optional.none()", "int", "ip('::1')"),
        *("cidr('::/0')", "quantity('1')", "format.uri()"),
    ]
    values = [run(text).value for text in texts]
    calls = ["self[oldSelf]", "self in oldSelf", "self.all(a, b, a == oldSelf)", "-self"]
    calls += [f"self {sign} oldSelf" for sign in ("+", "-", "*", "/", "%", "<", "==", "&&")]
    for name in sorted(function_names(environment)):
        for each in overloads(name, environment) if name[0].isalpha() and "@" not in name else ():
            rest = ", ".join(["oldSelf"] * (len(each.params) - 1))
            calls.append(
                f"self.{name}({rest})" if each.member else f"{name}(self{rest and ', '}{rest})"
            )
    results = set()
    for text in filter(lambda call: not call.startswith(("format.", "optional.none")), set(calls)):
        program = Program(compile_expression(text, self_type, environment).root, environment)
        results |= {type(program.run(*pair).error) for pair in product(values, repeat=2)}
    assert results <= {type(None), EvaluationError, Panic}
