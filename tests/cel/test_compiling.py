"""What `admission` says of CEL rules: types, versions and cost."""

import json
import re

import pytest

from crdtrack.model.results import Outcome
from tests.cel.generating import RULES, Generator
from tests.cel.samples import FIRST_ACCEPTED, with_rule, with_spec
from tests.checks.judging import judge, rules
from tests.support.crds import v1

_NAME_RULE = {"rule": "self.all(t, t.matches('^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$'))"}


def admission(document, kubernetes="1.34"):
    return judge("admission", document, kubernetes)


def tags(rule=_NAME_RULE, text=None, **keywords):
    items = {"type": "string"} | (text or {})
    return {"type": "array", "items": items, RULES: [rule]} | keywords


def as_advised(document, message):
    """The CRD with the bounds that a finding suggests."""
    document = json.loads(json.dumps(document))
    for keyword, value, place in re.findall(r"`(max\w+): (\d+)` on (?:`(.+?)`|the root)", message):
        schema = document["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        for step in re.findall(r"\[\*\]|a\.b|[^.\[]+", place):
            inner = schema.get("items") or schema.get("additionalProperties")
            schema = inner if step == "[*]" else schema["properties"][step]
        schema[keyword] = int(value)
    return document


@pytest.mark.parametrize(("text", "first"), FIRST_ACCEPTED.items(), ids=lambda one: str(one)[:40])
def test_rule_is_accepted_from_its_first_kubernetes_and_older_ones_say_so(text, first):
    if first is None:
        for kubernetes in ("1.25", "1.34", "1.40"):
            (error,) = admission(with_rule(text), kubernetes).errors
            assert error.rule in ("cel-invalid", "cel-malformed")
        return
    for kubernetes in (f"1.{first}", "1.40"):
        assert admission(with_rule(text), kubernetes).findings == ()
    for minor in {25, first - 1} if first > 25 else ():
        (error,) = admission(with_rule(text), f"1.{minor}").errors
        assert error.rule == "cel-too-new"
        assert error.message.endswith(f"from Kubernetes 1.{first}.")


@pytest.mark.parametrize(
    ("text", "until_1_32", "later"),
    [
        (r"self.name == '\ud83d\ude00'", Outcome.PASS, Outcome.FAIL),
        ("self.tags.all(t, __result__)", Outcome.ERROR, Outcome.FAIL),
        ("self.?name.optMap(__result__, 1).hasValue()", Outcome.ERROR, Outcome.PASS),
    ],
)
def test_what_1_33_reads_otherwise(text, until_1_32, later):
    outcomes = [admission(with_rule(text), each).outcome for each in ("1.32", "1.33")]
    assert outcomes == [until_1_32, later]


@pytest.mark.parametrize(("length", "outcome"), [(2**61, Outcome.FAIL), (2**62, Outcome.PASS)])
def test_the_bytes_of_a_huge_max_length_overflow(length, outcome):
    name = {"type": "string", "maxLength": length, RULES: [{"rule": "self.contains('a')"}]}
    assert admission(with_spec({"name": name})).outcome is outcome


def test_finding_gives_the_field_the_rule_and_the_column():
    (error,) = admission(with_rule("self.size > 0 && self.nmae != ''")).errors
    assert (error.path, error.field[-32:]) == ("spec", f"{RULES}[0].rule")
    assert error.message == (
        "In the rule `self.size > 0 && self.nmae != ''`, at column 22: "
        "there is no field `nmae`; did you mean name?"
    )


def test_long_rule_is_shown_around_its_fault():
    (error,) = admission(with_rule("true && " * 50 + "self.nope" + " && true" * 50)).errors
    assert re.search(r"`\.\.\..{20,40}self\.nope.{20,40}\.\.\.`, at column 405", error.message)


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"messageExpression": "self.size"}, "messageExpression"),
        ({"messageExpression": "'size ' + string(self.size)"}, "messageExpression"),
        ({"optionalOldSelf": True}, "rule"),
    ],
)
def test_other_keys_of_a_rule_are_compiled_with_it(keys, field):
    errors = admission(with_rule("self.size >= oldSelf.size", **keys)).errors
    assert f"[0].{field}" in {error.field.rpartition(RULES)[2] for error in errors}


def test_budget_ends_at_the_servers_number():
    def at(items):
        return admission(with_spec({"tags": tags(text={"maxLength": 63}, maxItems=items)}))

    assert at(42_016).findings == ()
    assert rules(at(42_017).findings) == ["cel-cost"]


def test_cost_blames_the_missing_bounds_and_only_those():
    document = with_spec({"tags": tags(), "other": {"type": "string"}})
    message = next(one.message for one in admission(document).errors if one.rule == "cel-cost")
    assert set(re.findall(r"`(max\w+): \d+` on `(.+?)`", message)) == {
        ("maxItems", "spec.tags"),
        ("maxLength", "spec.tags[*]"),
    }
    assert admission(as_advised(document, message)).findings == ()


def test_cost_blames_a_list_above_the_rule():
    inner = tags(text={"maxLength": 63}, maxItems=100)
    document = with_spec({"groups": {"type": "array", "items": inner}})
    message = next(one.message for one in admission(document).errors if one.rule == "cel-cost")
    assert message.endswith("it fits if you set `maxItems: 256` on `spec.groups`.")


def test_cost_names_a_value_that_no_bound_reaches():
    costs = admission(with_rule("string(1).contains(string(2))")).errors
    assert any("no size for the value at column 7" in one.message for one in costs)


def test_suggested_bounds_leave_room_for_a_default_further_up():
    pairs = {"rule": "self.all(t, self.exists_one(u, u.contains(t)))"}
    holder = {"type": "object", "properties": {"tags": tags(pairs)}}
    document = with_spec({"all": holder | {"default": {"tags": ["a" * 200]}}})
    message = next(one.message for one in admission(document).errors if one.rule == "cel-cost")
    assert admission(as_advised(document, message)).findings == ()


@pytest.mark.parametrize(
    ("costly", "way", "cheap"),
    [
        ("'n is ' + string(self.n)", ".format(", "'n is %s'.format([self.n])"),
        ("'s is ' + self.?s.orValue('')", "`has()`", "has(self.s) ? 's is ' + self.s : 'no s'"),
    ],
)
def test_cost_names_the_way_around_a_value_without_a_size(costly, way, cheap):
    def saying(text):
        fields = {"n": {"type": "integer"}, "s": {"type": "string", "maxLength": 9}}
        rule = {"rule": "has(self.n)", "messageExpression": text}
        return with_spec({"it": {"type": "object", "properties": fields, RULES: [rule]}})

    assert any(way in one.message for one in admission(saying(costly)).errors)
    assert admission(saying(cheap)).findings == ()


@pytest.mark.parametrize(("message", "errors"), [("\x1c", 0), ("\x1c\na", 1), ("\x85\na", 0)])
def test_a_message_is_trimmed_of_what_go_calls_space(message, errors):
    document = with_spec({"tags": tags({"rule": "true", "message": message})})
    assert len(admission(document).errors) == errors


def test_rules_that_fit_alone_can_exceed_the_schemas_budget_together():
    fields = {f"t{n}": tags(text={"maxLength": 63}, maxItems=40_000 + n) for n in range(14)}
    errors = admission(with_spec(fields)).errors
    assert rules(errors) == ["cel-total-cost"] * 5
    assert {error.path for error in errors} == {"", *(f"spec.t{n}" for n in range(10, 14))}
    advice = next(error.message for error in errors if not error.path)
    assert admission(as_advised(with_spec(fields), advice)).findings == ()


def test_suggested_bounds_fit_for_generated_rules():
    generator, followed = Generator(11), 0
    for _ in range(400):
        document = v1(generator.schema_with_rules())
        for error in admission(document).errors:
            if error.rule == "cel-cost" and "it fits if" in error.message:
                followed += 1
                after = admission(as_advised(document, error.message)).errors
                assert ("cel-cost", error.field) not in {(one.rule, one.field) for one in after}
    assert followed > 10


def test_stored_crd_keeps_newer_libraries_and_costly_rules():
    costly = tags(text={"maxLength": 63}, maxItems=50_000)
    for document in (with_rule("self.tags.sort() == self.tags"), with_spec({"tags": costly})):
        assert admission(document).outcome is Outcome.FAIL
        document["metadata"]["uid"] = "1"
        assert admission(document).outcome is Outcome.PASS


def test_servers_before_cel_drop_rules_and_say_so():
    judgement = admission(with_rule("self.size <="), "1.24")
    assert judgement.outcome is Outcome.PASS
    assert "none of these is enforced" in judgement.findings[0].message
    assert admission(with_rule(1), "1.22").outcome is Outcome.PASS
    assert rules(admission(with_rule(1), "1.23").errors) == ["undecodable"]


@pytest.mark.parametrize(
    "text",
    [
        "google.protobuf.Duration{seconds: 1} > duration('1s')",
        "self.?size" + ".optMap(x, x)" * 40 + ".hasValue()",
        "[1]" + ".map(x, {x: x})" * 60 + ".size() > 0",
    ],
    ids=["message", "doubling tree", "doubling type"],
)
def test_rule_that_cannot_be_judged_is_an_error(text):
    judgement = admission(with_rule(text))
    assert (judgement.outcome, rules(judgement.errors)) == (Outcome.ERROR, ["cel-not-judged"])


@pytest.mark.parametrize(
    "text",
    [
        " && ".join(["self.size > 1"] * 2000),
        "[" * 240 + "]" * 240 + ".size() > 0",
        "[1].all(x, " * 240 + "true" + ")" * 240,
    ],
    ids=["long", "deep list", "deep macro"],
)
def test_rule_just_within_the_limits_is_judged(text):
    assert admission(with_rule(text)).outcome is Outcome.PASS
