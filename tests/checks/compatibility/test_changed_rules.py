"""A changed CEL rule is safe if that is proved, and a break if an object or update shows it."""

import json
import re
from contextlib import closing
from random import Random

import pytest

from crdtrack.cel import limits
from crdtrack.checks.compatibility import effort, witnesses
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.objects.pruning import apply_defaults
from crdtrack.schema.objects.rules import broken_rules
from tests.checks.compatibility.cases import schema, with_spec
from tests.checks.compatibility.comparing import compare, summary
from tests.checks.compatibility.live import Client
from tests.support.apiserver import apiserver_of

KUBERNETES = KubernetesVersion.parse("1.34")
TEXT = {"type": "string", "maxLength": 20}
FIELDS = {
    "a": "integer",
    "b": "integer",
    "s": TEXT,
    "e": {"type": "string", "enum": ["x", "y"]},
    "p": {"intOrString": True},
    "d": TEXT | {"format": "duration"},
    "o": {"properties": {"n": "integer", "on": "boolean"}},
    "l": {"items": {"properties": {"n": "integer", "s": TEXT}}, "maxItems": 3},
    "m": {"additionalProperties": "integer", "maxProperties": 3},
}


def crd(rule, fields=FIELDS):
    is_optional = "oldSelf.?" in rule or "oldSelf.hasValue" in rule
    stated = {"rule": rule, "message": "No."} | ({"optionalOldSelf": True} if is_optional else {})
    return with_spec({"properties": fields, "required": ["b"], "rules": [stated]})


SAFE = [
    ("self.a > 0", "!has(self.a) || self.a > 0"),
    ("self.s.startsWith('x')", "has(self.s) && self.s.startsWith('x')"),
    ("isQuantity(self.s)", "has(self.s) ? isQuantity(self.s) : true"),
    ("url(self.s).getPort() == ''", "self.b > 9 || url(self.s).getPort() == ''"),
    ("self.o.n > 0", "self.?o.?n.orValue(1) > 0"),
    ("self.l.all(i, i.n > 0)", "!has(self.l) || self.l.all(j, !has(j.n) || j.n > 0)"),
    ("self.l.exists(i, i.n == 1)", "self.l.exists(i, i.n == 1 || i.s == 'x')"),
    ("self.m.all(k, self.m[k] > 0)", "self.m.all(k, k == 'x' || self.m[k] > 0)"),
    ("self.l.map(i, i.n).sum() < 9", "!has(self.l) || self.l.map(i, i.n).sum() < 9"),
    ("self.a == oldSelf.a", "!has(oldSelf.a) || self.a == oldSelf.a"),
    ("self.b > oldSelf.b", "self.b >= oldSelf.b"),
    ("self.b <= 10", "self.b < 100"),
    ("self.s in ['x']", "self.s in ['y', 'x']"),
    ("self.b > 0", "self.b > 0 || oldSelf.hasValue() && self == oldSelf.value()"),
    ("self.a > 0", "self.a > 0 || self.a == oldSelf.a"),
    (long := " || ".join(f"self.l[{n}].n == self.a" for n in range(40)), f"{long} || has(self.e)"),
]
BREAKING = [
    ("self.b <= 100", "self.b <= 10"),
    ("!has(self.a) || self.a > 0", "self.a > 0"),
    ("!has(self.a) || self.a > 0", "has(self.a) && self.a > 0"),
    ("self.b > 0 || has(self.a)", "self.b > 0"),
    ("self.l.all(i, has(i.n) || has(i.s))", "self.l.all(i, has(i.n)) || self.l.all(i, has(i.s))"),
    ("!self.l.exists(i, has(i.n))", "!self.l.exists(i, has(i.n) || has(i.s))"),
    ("has(self.p) || self.b > 0", "self.p < 5 || !(self.p < 5) || self.b > 0"),
    ("quantity(self.s).asInteger() >= 0", "quantity(self.s).asInteger() > 0"),
    ("self.d <= duration('2h')", "self.d < duration('1h')"),
    ("self.b >= oldSelf.b", "self.b > 0 || self.b == oldSelf.?b.orValue(1)"),
]
BREAKING_UPDATES = [
    ("self.b >= oldSelf.b", "self.b == oldSelf.b"),
    ("self.b >= oldSelf.b", "self.b > oldSelf.b"),
    ("!has(oldSelf.a) || has(self.a)", "has(oldSelf.a) == has(self.a)"),
    ("size(self.l) >= size(oldSelf.l)", "self.l == oldSelf.l"),
    ("oldSelf.?b.orValue(0) < 9", "oldSelf.?b.orValue(0) < 5"),
    ("int(self.s) - int(oldSelf.s) < 30", "int(self.s) - int(oldSelf.s) < 20"),
    ("oldSelf.m.all(k, k in self.m)", "oldSelf.m.all(k, self.m[k] >= oldSelf.m[k])"),
    ("self.d - oldSelf.d < duration('9m')", "self.d - oldSelf.d < duration('4m')"),
]


@pytest.mark.parametrize(("old", "new"), SAFE, ids=lambda rule: rule[:40])
def test_a_rule_that_only_gains_a_guard_or_a_branch_is_safe(old, new):
    assert summary(compare(crd(old), crd(new))) == []


@pytest.mark.parametrize(("old", "new"), BREAKING)
def test_a_changed_rule_with_a_witness_is_an_error(old, new):
    assert summary(compare(crd(old), crd(new))) == ["error rule-changed spec +witness"]


MISCALLED = ["size() > 0", "matches()", "self.s.matches()", "matches(self.s)", "has()", "self.b >"]


@pytest.mark.parametrize("branch", [*MISCALLED, "self.typo", "self.s > 1"])
def test_a_rule_that_does_not_compile_is_never_safe(branch):
    found = summary(compare(crd("self.b > 0"), crd(f"self.b > 0 || {branch}")))

    assert found == ["error update-invalid spec", "warning rule-changed spec"]


@pytest.mark.parametrize("rule", MISCALLED)
def test_an_old_rule_that_does_not_compile_proves_nothing(rule):
    assert summary(compare(crd(rule), crd("self.a > 0"))) != []


def refused_update(old, new):
    (finding,) = compare(crd(old), crd(new)).errors
    return map(json.loads, re.search(r"update from (.*) to (.*})\. ", finding.message).groups())


@pytest.mark.parametrize(("old", "new"), BREAKING_UPDATES)
def test_a_changed_transition_rule_names_an_update_that_it_refuses(old, new):
    before, after = refused_update(old, new)

    assert (passes(crd(old), after, before), passes(crd(new), after, before)) == (True, False)


def test_an_update_that_a_rule_further_up_forbids_shows_nothing():
    def counter(rule):
        count = {"type": "integer", "rules": [rule]}
        return with_spec({"properties": {"n": count}, "rules": ["self.n - oldSelf.n == 0"]})

    judgement = compare(counter("self >= oldSelf"), counter("self == oldSelf"))

    assert summary(judgement) == ["warning rule-changed spec.n"]


@pytest.mark.parametrize(
    ("kubernetes", "found"), [("1.29", []), ("1.34", ["warning rule-changed spec"])]
)
def test_a_rule_that_starts_to_read_the_old_value_is_no_longer_ratcheted(kubernetes, found):
    old, new = crd("self.b > 0"), crd("self.b > 0 || oldSelf.b == 7")

    assert summary(compare(old, new, kubernetes)) == found


def test_a_branch_is_no_proof_once_a_default_changes_what_the_rule_sees():
    defaulted = FIELDS | {"o": {"properties": {"n": {"type": "integer", "default": 1}}}}
    old = crd("!has(self.o.n)", FIELDS | {"o": {"properties": {"n": "integer"}}})

    judgement = compare(old, crd("!has(self.o.n) || self.b > 9", defaulted))

    assert "error rule-changed spec +witness" in summary(judgement)


@pytest.mark.parametrize("type_", ["integer", "number"])
@pytest.mark.parametrize(
    ("old", "new"),
    [("< 1.5", "< 1"), (">= 0", ">= 0.5"), ("<= 0", "<= -0.5"), ("> -1.5", "> -1")],
)
def test_a_fraction_in_a_rule_is_not_cut_off(type_, old, new):
    def sides(*bounds):
        return (with_spec({"type": type_, "rules": [f"self {each}"]}) for each in bounds)

    assert summary(compare(*sides(old, new))) == ["error rule-changed spec +witness"]
    assert summary(compare(*sides(new, old))) == []


@pytest.mark.parametrize(
    ("rule", "new", "expected"),
    [
        ("self == oldSelf", {"properties": {"a-b": TEXT}}, ["error rule-changed spec"]),
        (
            "has(self.a__dash__b)",
            {"additionalProperties": TEXT},
            ["error rule-changed spec +witness"],
        ),
        ("1 < 2", {"properties": {"a-b": TEXT}}, []),
    ],
)
def test_a_rule_that_stays_is_not_safe_once_it_sees_another_type(rule, new, expected):
    old = {"properties": {"a-b": FIELDS["d"]}}

    judgement = compare(*(with_spec(side | {"rules": [rule]}) for side in (old, new)))

    assert summary(judgement) == expected


def test_two_spellings_of_a_reserved_word_are_two_keys_of_a_map():
    judgement = compare(crd("!has(self.m.__if__)"), crd("!has(self.m.if)"))

    assert summary(judgement) != []


def test_a_default_further_down_can_break_a_rule_that_stays():
    defaulted = FIELDS | {"o": {"properties": {"n": {"type": "integer", "default": 1}}}}
    rule = "!has(self.o) || !has(self.o.n) || has(self.a)"
    old = crd(rule, FIELDS | {"o": {"properties": {"n": "integer"}}})

    assert "error default-conflicts spec +witness" in summary(compare(old, crd(rule, defaulted)))


def test_a_slow_rule_has_one_budget_for_all_the_values_of_a_search(monkeypatch):
    spent = []
    monkeypatch.setattr(limits, "_STEPS", 10_000)
    monkeypatch.setattr(limits.Budget, "spend", counted(limits.Budget.spend, spent))
    doubled = "[self.b]" + ".map(x, [x, x])" * 40

    judgement = compare(crd("self.b > 0"), crd(f"{doubled} == {doubled}"))

    assert summary(judgement) == ["warning rule-changed spec"]
    assert sum(spent) < 100_000


def many_rules(text, count):
    fields = {f"f{n}": "integer" for n in range(count)}
    return with_spec({"properties": fields, "rules": [text.format(name) for name in fields]})


def test_one_changed_term_of_a_thousand_is_found():
    old, new = (" && ".join(f"self.b != {n}" for n in range(k, k + 1000)) for k in (0, 1))

    (finding,) = compare(crd(old), crd(new)).findings

    assert finding.witness["spec"]["b"] == 1000


def test_rules_about_other_fields_do_not_use_up_a_proof(monkeypatch):
    monkeypatch.setattr(effort, "_STEPS_FOR_A_CRD", 0)
    old, new = (many_rules(f"!has(self.{{0}}) || self.{{0}} > {n}", 40) for n in (1, 0))

    assert summary(compare(old, new)) == []


def test_the_searches_of_a_crd_share_one_limit(monkeypatch):
    tried = []
    monkeypatch.setattr(effort, "_STEPS_FOR_A_CRD", 2_000)
    monkeypatch.setattr(witnesses, "_EFFORT_FOR_ALL_RULES", 0)
    monkeypatch.setattr(ComparedPlace, "refuses", lambda *given: tried.append(given))
    old, new = (many_rules(f"!has(self.{{0}}) || self.{{0}} / {n} > 0", 8) for n in (2, 1))

    findings = compare(old, new).findings

    assert [finding.severity for finding in findings] == ["warning"] * 8
    assert 8 < len(tried) < 600


def test_a_rule_that_moves_up_from_nullable_items_now_meets_their_nulls():
    item = TEXT | {"nullable": True}
    old = {"items": item | {"rules": ["isIP(self)"]}, "maxItems": 3}
    new = {"items": item, "maxItems": 3, "rules": ["self.all(x, isIP(x))"]}

    (finding,) = compare(with_spec(old), with_spec(new)).findings

    assert finding.rule == "rule-added"


def counted(spend, spent):
    def spending(budget, steps):
        spent.append(steps)
        spend(budget, steps)

    return spending


def test_of_a_long_rule_the_part_that_changed_is_shown():
    def rule(limit):
        return f"{'self.b != 1 && ' * 20}self.b < {limit}{' && self.b != 2' * 20}"

    (finding,) = compare(crd(rule(100)), crd(rule(50))).findings

    before, after = re.findall("`(.*?)`", finding.message)
    assert ("self.b < 100" in before, "self.b < 50" in after) == (True, True)
    assert max(len(before), len(after)) < 70


ATOMS = [
    *(f"has(self.{name})" for name in (*FIELDS, "o.n", "m.k")),
    *("self.a < 1", "self.a <= 1", "self.a == self.b", "self.a < self.b", "self.b > 0"),
    *("self.b / self.a == 1", "self.s == 'x'", "self.s in ['x', '1']", "int(self.s) > 0"),
    *("size(self.s) < 1", "self.e == 'x'", "self.e == self.s", "self.p < 1", "self.p == 'x'"),
    *("self.o.on", "self.?o.n.orValue(0) > 0", "self.m['k'] > 0", "size(self.l) > 1"),
    *("self.l[0].n > 0", "self.m.all(k, self.m[k] > 0)", "self.m.exists(k, k == self.s)"),
    *("self.a == oldSelf.a", "self.b >= oldSelf.b", "has(oldSelf.a)", "self.o == oldSelf.o"),
]
ITEM_ATOMS = ["has(i.n)", "has(i.s)", "i.n > 0", "i.n > 1", "i.n == self.b", "i.s == 'x'"]
LOOPS = ["all(i, {})", "exists(i, {})", "exists_one(i, {})", "filter(i, {}).size() < 1"]
FORMS = ["({} || {})", "({} && {})", "!({})", "({} ? {} : {})", "(({}) == ({}))"]


def random_rule(random, atoms, depth):
    if depth == 0 or random.random() < 0.2:
        return random.choice(atoms)
    if random.random() < 0.25 and "i." not in atoms[0]:
        body = random_rule(random, random.sample(ITEM_ATOMS, 2), 1)
        return f"self.l.{random.choice(LOOPS).format(body)}"
    return random.choice(FORMS).format(*(random_rule(random, atoms, depth - 1) for _ in range(3)))


def random_value(random):
    def some(**choices):
        return {
            name: random.choice(each) for name, each in choices.items() if random.random() < 0.6
        }

    numbers = [0, 1, 2]
    items = [some(n=numbers, s=["x", ""]) for _ in range(random.randint(0, 3))]
    value = some(a=numbers, s=["x", "1", ""], e=["x", "y"], p=[0, 1, "x"], d=["1h"], l=[items])
    nested = some(o=[some(n=numbers, on=[True, False])], m=[some(k=numbers, x=numbers)])
    return value | nested | {"b": random.choice(numbers)}


def passes(document, value, before):
    root = document["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    new, old = (each and apply_defaults({"spec": each}, root) for each in (value, before))
    return not broken_rules(new, root, KUBERNETES, old)


def test_no_rule_that_is_called_safe_refuses_what_the_old_one_passed():
    defaults = [
        {"a": {"type": "integer", "default": 1}},
        {"o": schema({"properties": {"n": {"type": "integer", "default": 0}, "on": "boolean"}})},
    ]
    proved = 0
    for random in map(Random, range(40)):
        atoms = random.sample(ATOMS, 3)
        old, other = (random_rule(random, atoms, 2) for _ in range(2))
        new = random.choice([other, other, f"{other} || {old}", old.replace("&&", "||")])
        sides = crd(old), crd(new, FIELDS | random.choice([{}, {}, *defaults]))
        if new == old or any("rule" in each.rule for each in compare(*sides).findings):
            continue
        proved += 1
        for _ in range(60):
            value, before = random_value(random), random.choice([None, random_value(random)])
            assert passes(sides[1], value, before) or not passes(sides[0], value, before), (
                old,
                new,
            )
    assert proved > 8


@pytest.mark.server
def test_a_real_server_confirms_each_witness_and_each_refused_update(tmp_path):
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}
    with apiserver_of("1.34", tmp_path) as server, closing(Client(server)) as client:
        for pair in BREAKING + BREAKING_UPDATES:
            for rule in pair:
                client.install(crd(rule))
        for old, new in BREAKING:
            (finding,) = compare(crd(old), crd(new)).errors
            assert client.fate(crd(old), finding.witness) == "whole"
            assert client.fate(crd(new), finding.witness).startswith("rejected")
        for old, new in BREAKING_UPDATES:
            before, after = (widget | {"spec": each} for each in refused_update(old, new))
            assert client.fate(crd(old), after, over=before) == "whole"
            assert client.fate(crd(new), after, over=before).startswith("rejected")


PAIRS = "self.l.all(x, self.l.exists(y, x == y))"
LONG = {"b": "integer", "l": {"items": "integer", "maxItems": 700}}


def rows(rule, most):
    item = {"properties": {"b": "integer", "l": {"items": "integer", "maxItems": 30}}}
    others = [{"rule": PAIRS}, {"rule": PAIRS.replace("x == y", "x <= y")}]
    item |= {"required": ["b"], "rules": [{"rule": rule}, *others]}
    return with_spec({"properties": {"rows": {"items": item, "maxItems": most}}})


@pytest.mark.parametrize(
    ("old", "new", "is_safe"),
    [
        ("self.b > 0", f"{PAIRS} || self.b > 0", False),
        (f"self.b > 0 || {PAIRS}", f"{PAIRS} || self.b > 0", False),
        (f"self.b > 0 || {PAIRS}", f"self.b > 1 || {PAIRS} || self.b > 0", False),
        (f"self.b > 0 ? true : {PAIRS}", f"self.b > 1 ? true : {PAIRS} || self.b > 0", False),
        (f"self.b > 0 || {PAIRS}", f"self.b < 9 ? {PAIRS} || self.b > 0 : true", False),
        (f"self.b > 1 && {PAIRS} || self.b > 0", f"self.b > 0 && {PAIRS} || self.b > 0", False),
        (f"self.b > 0 || {PAIRS}", f"self.b < 9 ? self.b > 0 || {PAIRS} : true", True),
        (f"self.b > 0 || {PAIRS}", f"self.b > 0 || !has(self.l) || {PAIRS}", True),
        ("self.b > 0", f"self.b > 0 || {PAIRS}", True),
        (PAIRS, f"!has(self.l) || {PAIRS}", True),
        (f"self.b > 0 && {PAIRS}", PAIRS, True),
        (f"self.b > 0 && {PAIRS}", f"self.b >= 0 && {PAIRS}", True),
        ("self.b > 0", "self.l.exists(x, x == 1) || self.b > 0", True),
    ],
)
def test_a_weaker_rule_is_not_safe_if_it_can_run_out_of_budget(old, new, is_safe):
    found = summary(compare(crd(old, LONG), crd(new, LONG)))
    assert found == ([] if is_safe else ["warning rule-changed spec"])


def test_the_costly_branch_does_refuse_an_old_value():
    value = {"spec": {"b": 1, "l": list(range(700))}}
    for rule, is_refused in (("self.b > 0", False), (f"{PAIRS} || self.b > 0", True)):
        root = crd(rule, LONG)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        assert bool(list(broken_rules(value, root, KUBERNETES))) is is_refused


def test_only_what_an_old_value_can_hold_counts_towards_the_budget():
    new = crd(f"!has(self.l) || {PAIRS}", LONG)
    assert summary(compare(crd("true", {"b": "integer"}), new)) == []
    short = LONG | {"l": {"items": "integer", "maxItems": 9}}
    assert summary(compare(crd("self.b > 0", short), crd(f"{PAIRS} || self.b > 0", LONG))) == []


@pytest.mark.parametrize(("most", "found"), [(100, []), (1000, ["warning rule-changed spec.rows"])])
def test_the_rules_of_an_object_share_a_budget(most, found):
    weaker = f"{PAIRS.replace('x == y', 'x >= y')} || self.b > 0"
    assert summary(compare(rows("self.b > 0", most), rows(weaker, most))) == found
