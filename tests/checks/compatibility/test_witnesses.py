"""A rule that is tightened gets a witness, however deep in the value the difference lies."""

import pytest

from crdtrack.cel import limits
from crdtrack.checks.compatibility import witnesses
from tests.checks.compatibility.cases import Case, with_spec
from tests.checks.compatibility.comparing import compare, summary, takes_whole

TEXT = {"type": "string", "maxLength": 200}
BYTES = TEXT | {"format": "byte"}
PERCENT = {"type": "integer", "minimum": 0, "maximum": 100}


def list_of(items, **more):
    return {"items": items, "maxItems": 12, **more}


def map_of(values):
    return {"additionalProperties": values, "maxProperties": 12}


def fields(**required):
    return {"properties": required, "required": list(required)}


def enum(*members):
    return {"type": "string", "enum": list(members)}


DISK = fields(name=TEXT, bus=enum("sata", "scsi", "virtio"))
DISK["properties"] |= {"cache": {"properties": {"mode": enum("none", "back"), "size": "integer"}}}
DISKS = list_of(DISK, listType="map", listKeys=["name"])
# No likely string meets both of its rules.
KEY = BYTES | {"rules": ["string(self).startsWith('BEGIN')", "string(self).endsWith('END')"]}

# The schema, the rule, and what stands for `$` in it before and after.
TIGHTENINGS = {
    "a whole number in a string": (TEXT, "int(self) < $", "4000", "300"),
    "a fraction in a string": (TEXT, "double(self) >= $", "0.25", "0.75"),
    "a number in one piece": (TEXT, "int(self.split('x')[1]) <= $", "2160", "1080"),
    "a prefix length": (TEXT, "cidr(self).prefixLength() < $", "27", "26"),
    "a network": (TEXT, "cidr('172.16.0.0/$').containsIP(self)", "12", "13"),
    "a kind of address": (TEXT, "isIP(self)$", "", " && !ip(self).isLinkLocalUnicast()"),
    "a scheme": (TEXT, "url(self).getScheme() in ['s3', 'gs'$]", ", 'oci'", ""),
    "a host": (TEXT, "url(self).getHostname().endsWith('$.org')", "", ".example"),
    "a quantity": (TEXT, "quantity(self).isGreaterThan(quantity('$Mi'))", "64", "65"),
    "a version": (TEXT, "semver(self).minor() < $", "20", "17"),
    "a duration": (TEXT, "duration(self).getMinutes() < $", "50", "40"),
    "a time": (TEXT, "timestamp(self).getFullYear() < $", "2200", "2100"),
    "bytes": (BYTES, "!string(self).startsWith('$')", "PRIVATE", "PRIV"),
    "the number of pieces": (TEXT, "self.split(';').size() < $", "7", "5"),
    "the size of a piece": (TEXT, "self.split('.')[1].size() < $", "40", "20"),
    "case": (TEXT, "self$ == 'ON'", ".upperAscii()", ""),
    "an alternative": (TEXT, "!self.matches('^(tmp|var$)/')", "", "|proc"),
    "a pattern on one piece": (TEXT, "self.split('=')[1].matches('^v[0-9]$$')", "+", "{1,3}"),
    "a map's values": (map_of(TEXT), "self.all(k, size(self[k]) < $)", "90", "45"),
    "a map's keys": (map_of(TEXT), "self.all(k, !k.$('.local'))", "endsWith", "contains"),
    "a map of lists": (map_of(list_of("integer")), "self.all(k, v, size(v) < $)", "9", "6"),
    "a total": (list_of(PERCENT), "self.sum() < $", "900", "700"),
    "a product": (fields(x="integer", y="integer"), "self.x * self.y < $", "9000", "5000"),
    "a count": (DISKS, "self.filter(d, d.bus == 'scsi').size() < $", "7", "5"),
    "several tests of one item": (
        DISKS,
        "self.all(d, d.bus == 'virtio' && d.?cache.?mode.orValue('') == 'back'"
        " ? !has(d.cache.size) || d.cache.size < $ : true)",
        "512",
        "256",
    ),
    "two fields": (
        fields(net=TEXT, host="integer"),
        "self.host - cidr(self.net).prefixLength() < $",
        "12",
        "9",
    ),
    "a null": (
        map_of({"type": "integer", "nullable": True}),
        "$",
        "true",
        "self.all(k, v, v * 0 == 0)",
    ),
    "beside a field that is hard to fill": (fields(key=KEY, n=TEXT), "int(self.n) < $", "80", "70"),
}


def sides(schema, rule, before, after):
    texts = (rule.replace("$", each, 1) for each in (before, after))
    return [with_spec(schema | {"rules": [{"rule": text, "message": "No."}]}) for text in texts]


TIGHTENED = [Case(name, *sides(*stated), []) for name, stated in TIGHTENINGS.items()]


@pytest.mark.parametrize("case", TIGHTENED, ids=lambda case: case.name)
def test_a_tightened_rule_is_an_error_with_a_witness(case):
    judgement = compare(case.old, case.new)

    assert summary(judgement) == ["error rule-changed spec +witness"]
    assert takes_whole(case.old, judgement.errors[0].witness)
    assert not takes_whole(case.new, judgement.errors[0].witness)


@pytest.fixture
def little_effort(monkeypatch):
    monkeypatch.setattr(witnesses, "_EFFORT_FOR_ALL_RULES", 300_000)


@pytest.mark.usefixtures("little_effort")
@pytest.mark.parametrize("name", ["a network", "a total", "a map's keys", "an alternative"])
def test_the_same_change_turned_round_is_no_error(name):
    old, new = sides(*TIGHTENINGS[name])

    assert not compare(new, old).errors


@pytest.mark.usefixtures("little_effort")
def test_a_value_that_another_old_rule_refuses_shows_nothing():
    ports = list_of(TEXT | {"rules": ["int(self) < 50"]})

    assert not compare(*sides(ports, "self.all(p, int(p) < $)", "90", "60")).errors


def test_a_witness_is_the_same_each_time():
    old, new = sides(*TIGHTENINGS["a count"])

    assert compare(old, new).findings == compare(old, new).findings


@pytest.mark.usefixtures("little_effort")
def test_rules_that_are_searched_in_vain_leave_effort_for_the_next():
    def limited(looser, tighter):
        vain = {f"n{n}": {"type": "integer", "rules": [f"self * 3 < {looser}"]} for n in range(4)}
        return with_spec({"properties": vain | {"z": TEXT | {"rules": [f"int(self) < {tighter}"]}}})

    assert "error rule-changed spec.z +witness" in summary(compare(limited(5, 90), limited(9, 60)))


@pytest.mark.usefixtures("little_effort")
def test_a_rule_that_is_slow_on_large_values_ends_the_search(monkeypatch):
    spent, spend = [], limits.Budget.spend

    def counting(budget, steps):
        spent.append(steps)
        spend(budget, steps)

    monkeypatch.setattr(limits.Budget, "spend", counting)
    slow = "self.all(k, self[k].all(x, self[k].all(y, x - y < 2 || true)) && size(self[k]) * 2 < $)"
    schema = {"additionalProperties": {"items": PERCENT, "maxItems": 300}, "maxProperties": 2}

    assert not compare(*sides(schema, slow, "500", "590")).errors
    assert sum(spent) < 200_000


@pytest.mark.usefixtures("little_effort")
def test_a_rule_with_very_many_ways_to_fail_ends_the_search():
    rule = "self.x * 3 < $"
    for number in range(20):
        rule = f"({rule}) == (self.y * 0 < {number + 1})"

    assert not compare(*sides(fields(x="integer", y="integer"), rule, "5", "9")).errors


def test_a_whole_number_in_a_witness_is_written_as_an_integer():
    old = with_spec({"type": "number", "minimum": 0})
    new = with_spec({"type": "number", "minimum": -0.25, "exclusiveMinimum": True})

    (finding,) = compare(old, new).findings

    assert repr(finding.witness["spec"]) == "0"
