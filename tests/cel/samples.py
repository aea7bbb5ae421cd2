"""Rules on one schema, each with the first Kubernetes that takes it in a new CRD, or None."""

from tests.cel.generating import RULES
from tests.support.crds import v1

_TEXT = {"type": "string", "maxLength": 20}
_PORT = {"type": "object", "properties": {"name": _TEXT}}
FIELDS = {
    "size": {"type": "integer"},
    "ratio": {"type": "number"},
    "name": _TEXT,
    "namespace": _TEXT,
    "x-y.z": _TEXT,
    "since": {"type": "string", "format": "date-time"},
    "key": {"type": "string", "format": "byte", "maxLength": 20},
    "limit": {"x-kubernetes-int-or-string": True},
    "free": {"x-kubernetes-preserve-unknown-fields": True},
    "tags": {"type": "array", "maxItems": 10, "items": _TEXT},
    "labels": {"type": "object", "maxProperties": 10, "additionalProperties": _TEXT},
    "port": _PORT,
    "other": _PORT,
    "pod": _PORT | {"x-kubernetes-embedded-resource": True},
}

FIRST_ACCEPTED = {
    "self.tags.all(t, t.matches('^a')) && self.labels.exists_one(k, k == self.name)": 25,
    "self.__namespace__ == self.x__dash__y__dot__z": 25,
    "self.since + duration('1h') > timestamp('2024-01-01T00:00:00Z')": 25,
    "type(self.limit) == string ? self.limit == 'a' : self.limit > 1": 25,
    "self.key == b'a' && self.pod.metadata.name == self.pod.kind": 25,
    "self.key in [b'a']": 28,
    "self.key in [b'a', self.key]": 25,
    "self.tags.isSorted() && url(self.name).getHost() == self.name": 25,
    "self.port == oldSelf.port": 25,
    "self.size < self.ratio": 29,
    "self.tags.all(t, self.size < self.ratio)": 25,
    "self.port != null": 25,
    "self.?name.orValue('') == '' && quantity(self.name).isInteger()": 29,
    "sets.contains(self.tags, ['a'])": 30,
    "'%s %d'.format([self.name, self.size]) == 'a'": 30,
    "cidr('10.0.0.0/8').containsIP(ip(self.name))": 31,
    "self.tags.map(t, t)[?0].optMap(t, t.size()).hasValue()": 32,
    "self.tags[?0].optMap(t, t.size()).hasValue()": 29,
    "self.namespace == 'a'": 32,
    "!format.dns1123Label().validate(self.name).hasValue()": 32,
    "self.labels.all(key, value, key != value)": 33,
    "self.tags.first().hasValue()": 33,
    "semver(self.name).major() > 1": 34,
    "self.tags.sortBy(t, t.size()).distinct() == self.tags.slice(0, 1)": 35,
    "self.tags.includes('a')": 38,
    "self.size": None,
    "self.limit": None,
    "self.size == self.ratio": None,
    "self.size == null": None,
    "self.port == self.other": None,
    "self.free == 1": None,
    "self.pod.metadata.labels.size() > 0": None,
    "size > 1": None,
    "has(self)": None,
    "type(self.limit) == duration": None,
    "self.name.all(c, true)": None,
    "self.tags.all(t.a, true)": None,
    "self.tags.existsOne(t, true)": None,
    "self.name.reverse() == 'a'": None,
    "self.name in ['a', 1]": None,
    "self.name.matches('(?=a)')": None,
    "self.name.find('(') == 'a'": None,
    "duration('1d') > duration('1h')": None,
    "int('x') == 1": None,
    "self.limit[duration('1s')] == 1": None,
    "Port{name: 'a'} == self.port": None,
    "(" * 250 + "true" + ")" * 250: None,
}


def with_spec(fields, *rules):
    spec = {"type": "object", "properties": fields} | ({RULES: list(rules)} if rules else {})
    return v1({"type": "object", "properties": {"spec": spec}})


def with_rule(text, **keys):
    return with_spec(FIELDS, {"rule": text} | keys)
