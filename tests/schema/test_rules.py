"""A schema's CEL rules, run on objects."""

import pytest

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.objects.rules import broken_rules, holds
from tests.checks.judging import judge
from tests.support.crds import v1

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def ruled(schema, *rules):
    rules = [{"rule": rule} if isinstance(rule, str) else rule for rule in rules]
    return schema | {"x-kubernetes-validations": rules}


def object_of(**fields):
    return {"type": "object", "properties": fields}


def list_of(items, kind="atomic"):
    keys = {"x-kubernetes-list-map-keys": ["name"]} if kind == "map" else {}
    return {"type": "array", "items": items, "x-kubernetes-list-type": kind} | keys


def broken(schema, value, old=None, kubernetes="1.34", **options):
    version, before = KubernetesVersion.parse(kubernetes), None if old is None else {"spec": old}
    return broken_rules({"spec": value}, object_of(spec=schema), version, before, **options)


def said(*arguments, **options):
    return [each.server for each in broken(*arguments, **options)]


PORT = object_of(name=STRING, port=INTEGER)
A1, A2, B1 = {"name": "a", "port": 1}, {"name": "a", "port": 2}, {"name": "b", "port": 1}


@pytest.mark.parametrize(
    ("schema", "value", "rule"),
    [
        (STRING | {"format": "duration"}, "2 days", "self == duration('48h')"),
        (STRING | {"format": "duration"}, "0s", "self == duration('0s')"),
        (STRING | {"format": "duration"}, "0 days", "self == duration('0s')"),
        (STRING | {"format": "date"}, "2024-02-29", "self.getDate() == 29"),
        (STRING | {"format": "date-time"}, "2024-01-01T01:00:00+01:00", "self.getHours() == 0"),
        (STRING | {"format": "byte"}, "YWJj", "self == b'abc'"),
        ({"type": "number"}, 1, "self + 0.5 == 1.5"),
        ({"x-kubernetes-int-or-string": True}, "5%", "type(self) == string"),
        (
            object_of(**{"a-b": INTEGER, "if": INTEGER}),
            {"a-b": 1, "if": 1},
            "self.a__dash__b == self.__if__",
        ),
        (object_of(a=STRING | {"nullable": True}), {"a": None}, "!has(self.a)"),
        (
            {"type": "object", "x-kubernetes-embedded-resource": True},
            {"kind": "Pod", "metadata": {"name": "a"}},
            "self.kind + self.metadata.name == 'Poda'",
        ),
        (list_of(INTEGER, "set"), [1, 2], "self == [2, 1] && size(self + [2, 3]) == 3"),
        (list_of(INTEGER), [1, 2], "self != [2, 1] && size(self + [2, 3]) == 4"),
    ],
)
def test_values_have_the_type_of_their_schema(schema, value, rule):
    assert said(ruled(schema, rule), value) == []
    assert [each.failed for each in broken(ruled(schema, f"!({rule})"), value)] == [False]


@pytest.mark.parametrize("rule", ["'%s'.format([dyn(self)]) != ''", "dyn(self).all(k, v, v > 1)"])
def test_walking_onto_a_null_field_fails_the_rule(rule):
    schema = ruled(object_of(a=INTEGER | {"nullable": True}), rule)
    assert [each.failed for each in broken(schema, {"a": None})] == [True]


def test_a_stored_duration_that_cannot_be_read_fails_the_rule():
    [message] = said(ruled(STRING | {"format": "duration"}, "self > duration('1s')"), "soon")
    assert "Invalid duration soon: unable to parse soon as duration" in message


def test_a_map_list_is_compared_and_merged_by_its_keys():
    ports = list_of(PORT, "map")
    assert not said(ruled(ports, "self == oldSelf"), [A1, B1], [B1, A1])
    assert said(ruled(ports, "self == oldSelf"), [A2, B1], [B1, A1])
    assert not said(ruled(ports, "(oldSelf + self).map(p, p.port) == [2, 1]"), [A2], [A1, B1])


def test_a_set_remembers_what_an_earlier_rule_added_to_it():
    schema = ruled(list_of(INTEGER, "set"), "size(self + [2]) == 2", "self == [2]")
    assert not broken(schema, [1])


def test_a_transition_rule_runs_only_where_there_was_a_value():
    ports = list_of(ruled(PORT, "self.port == oldSelf.port"), "map")
    assert not broken(ports, [A2])
    assert [each.path for each in broken(ports, [B1, A2], [A1])] == ["spec[1]"]


def test_an_optional_old_self_runs_on_creation_too():
    schema = ruled(INTEGER, {"rule": "self <= oldSelf.orValue(3)", "optionalOldSelf": True})
    assert broken(schema, 5)
    assert not broken(schema, 5, 7)


def test_an_optional_old_self_has_lost_its_schema():
    rule = {"rule": "has(oldSelf.value().a__dash__b)", "optionalOldSelf": True}
    assert broken(ruled(object_of(**{"a-b": INTEGER}), rule), {"a-b": 1}, {"a-b": 1})


def test_a_map_list_still_equals_an_optional_old_self():
    rule = {"rule": "self == oldSelf.value()", "optionalOldSelf": True}
    assert not broken(ruled(list_of(PORT, "map"), rule), [A1, B1], [B1, A1])
    assert broken(ruled(list_of(PORT, "map"), rule), [A1, B1], [B1, A2])


def test_ratcheting_spares_an_unchanged_value():
    schema = object_of(a=ruled(INTEGER, "self < 0"), b=INTEGER)
    assert not broken(schema, {"a": 1, "b": 2}, {"a": 1}, ratchet=True)
    assert broken(schema, {"a": 2}, {"a": 1}, ratchet=True)
    assert broken(schema, {"a": 1}, {"a": 1})


def test_items_without_keys_are_ratcheted_with_their_whole_list():
    schema = list_of(ruled(INTEGER, "self < 2"))
    assert not broken(schema, [5, 1], [5, 1], ratchet=True)
    assert broken(schema, [5, 0], [5, 1], ratchet=True)


@pytest.mark.parametrize("rule", ["self != oldSelf", "self / 0 == 1"])
def test_ratcheting_spares_neither_a_transition_rule_nor_a_failure(rule):
    assert broken(ruled(INTEGER, rule), 1, 1, ratchet=True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, 'spec: Invalid value: "object": failed rule: self.port < 1'),
        ({"message": " low "}, 'spec: Invalid value: "object": low'),
        ({"messageExpression": "'not ' + self.name"}, 'spec: Invalid value: "object": not a'),
        ({"messageExpression": "'a\\nb'", "message": "low"}, 'spec: Invalid value: "object": low'),
        (
            {"reason": "FieldValueForbidden", "fieldPath": ".port", "message": "low"},
            "spec.port: Forbidden: low",
        ),
        ({"reason": "FieldValueDuplicate"}, 'spec: Duplicate value: "object"'),
        (
            {"rule": "self.port / 0 == 1", "message": "low"},
            'spec: Invalid value: "object": division by zero evaluating rule: low',
        ),
    ],
)
def test_the_servers_message(keys, message):
    assert said(ruled(PORT, {"rule": "self.port < 1"} | keys), A1, kubernetes="1.33") == [message]


def test_newer_servers_show_the_value():
    schema = ruled(INTEGER, {"rule": "false", "message": "no"})
    assert said(schema, 7, kubernetes="1.35") == ["spec: Invalid value: 7: no"]


@pytest.mark.parametrize(
    ("kubernetes", "passes"), [("1.31", False), ("1.32.3", False), ("1.32.4", True), ("1.32", True)]
)
def test_older_servers_find_a_network_only_at_the_start_of_another(kubernetes, passes):
    schema = ruled(STRING, "cidr('10.0.0.0/8').containsCIDR(self)")
    assert not broken(schema, "10.0.0.0/16", kubernetes=kubernetes)
    assert (not broken(schema, "10.1.0.0/16", kubernetes=kubernetes)) is passes


def test_rules_do_not_run_before_1_25():
    assert not broken(ruled(INTEGER, "false"), 1, kubernetes="1.24")


def test_one_costly_rule_ends_the_check():
    (only,) = said(ruled(STRING, "self.contains(self)", "false"), "a" * 20_000)
    assert "call cost exceeds limit" in only


def test_the_rules_of_an_object_share_a_budget():
    (only,) = broken(list_of(ruled(STRING, "self.contains(self)")), ["a" * 9000] * 20)
    assert only.path == "spec[12]"
    assert "running out of cost budget" in only.server


@pytest.mark.parametrize("rule", ["self <", "self.replace('', self) != ''"])
def test_a_rule_that_cannot_be_run_is_never_a_pass(rule):
    text, kubernetes = "a" * 100_000, KubernetesVersion.parse("1.34")
    assert [each.judged for each in broken(ruled(STRING, rule), text)] == [False]
    assert holds({"rule": rule}, text, STRING, kubernetes) is None


@pytest.mark.parametrize(
    ("schema", "field"),
    [
        (ruled(INTEGER, "self > 1") | {"default": 2}, None),
        (ruled(INTEGER, "self > 1") | {"default": 1}, "default"),
        (ruled(INTEGER, "self > oldSelf") | {"default": 1}, "default"),
        (ruled(INTEGER, "self >") | {"default": 1}, "default"),
        (
            ruled(INTEGER, {"rule": "oldSelf.hasValue()", "optionalOldSelf": True})
            | {"default": 1},
            "default",
        ),
        (object_of(a=ruled(INTEGER, "self > 1")) | {"default": {"a": 1}}, "default.a"),
    ],
)
def test_a_default_must_pass_its_rules(schema, field):
    errors = judge("admission", v1(object_of(spec=schema)), "1.34").errors
    assert [each.field.partition("[spec].")[2] for each in errors] == ([field] if field else [])
