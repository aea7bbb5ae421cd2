"""Rules, and what each makes of one object. A real server is asked the same."""

from tests.checks.compatibility.cases import schema

TEXT = {"type": "string", "maxLength": 64}
SCHEMA = schema(
    {
        "properties": {
            "count": "integer",
            "ratio": "number",
            "name": TEXT,
            "absent": TEXT,
            "nothing": TEXT | {"nullable": True},
            "max-age": "integer",
            "namespace": TEXT,
            "data": TEXT | {"format": "byte"},
            "since": TEXT | {"format": "date-time"},
            "port": {"intOrString": True},
            "tags": {"items": TEXT, "maxItems": 9},
            "labels": {"additionalProperties": TEXT, "maxProperties": 9},
        }
    }
)
VALUE = {
    "count": 7,
    "ratio": 1,
    "name": "Ab-c",
    "nothing": None,
    "max-age": 3,
    "namespace": "x",
    "data": "aGk=",
    "since": "2020-01-31T12:00:00Z",
    "port": 80,
    "tags": ["a", "b", "a"],
    "labels": {"k": "v"},
}
PASSING = [
    "1 + self.count * 2 == 15 && -self.count / 2 == -3 && -self.count % 2 == -1",
    "self.ratio / 2.0 == .5 && double(self.count) > 6.5 && int('12') == 0xc",
    "self.max__dash__age == 3 && self.__namespace__ == 'x'",
    r"""'\x41\142' == "Ab" && r'\n'.size() == 2 && '''it's''' == "it\'s" // a comment""",
    "self.absent == 'x' || true",
    "!has(self.absent) && !has(self.nothing) && has(self.labels.k)",
    "self.?absent.orValue('x') == 'x' && self.?name.hasValue() && !self.labels[?'z'].hasValue()",
    "self.tags.exists_one(t, t == 'b') && self.tags.filter(t, t == 'a').size() == 2",
    "self.tags.map(t, t == 'a')[2] && 'k' in self.labels && self.labels.all(k, k == 'k')",
    "self.name.lowerAscii().split('-') == ['ab', 'c'] && self.name.replace('-', '') == 'Abc'",
    "self.name.matches('^A') && self.name.find('[a-z]+') == 'b' && self.name.indexOf('c') == 3",
    "string(self.data) == 'hi' && size(self.data) == 2",
    "type(self.port) == string ? self.port == 'http' : self.port == 80",
    "isIP('::1') && !isIP('1.2.3.04') && ip('192.0.2.1').family() == 4 && !isCIDR('1.2.3.4/33')",
    "url('https://a.b:1/c?d=e').getHost() == 'a.b:1' && url('http://a').getQuery() == {}",
    "!isURL('example') && !isURL('https://no host')",
    "format.dns1123Label().validate(self.name).hasValue()",
]
FAILING = [
    "self.absent != 'x'",
    "self.tags[3] == 'a'",
    "self.labels['z'] == 'v'",
    "self.count / (self.count - 7) == 0",
    "int(self.name) == 0",
    "self.tags.all(t, self.tags.exists_one(u, t == u))",
    "url(self.name).getScheme() == 'https'",
]
BEYOND_THE_EVALUATOR = [
    "self.since < timestamp('2021-01-01T00:00:00Z')",
    "self.since == self.since",
    "quantity('1Gi').isInteger()",
    "self.tags.all(i, t, i >= 0)",
    "self.tags == ['b', 'a', 'a']",
    "self.count +",
    "(" * 3000,
    "1" + " + 1" * 1500 + " > 0",
    "['aa']" + ".map(x, x + x)" * 40 + ".size() == 1",
]
