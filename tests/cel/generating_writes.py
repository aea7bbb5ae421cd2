"""Seeded schemas with rules that a server accepts, and values to write under them."""

import copy
import re

from tests.cel.generating import RULES, Generator, nodes
from tests.checks.judging import judge
from tests.support.crds import v1

LIST_TYPE = "x-kubernetes-list-type"
LIST_KEYS = "x-kubernetes-list-map-keys"

_TEXTS = {
    "any": "|a|b|abc|a,b,,c|A b |1|-7|+5|1.5|1e3|0x1p4|inf|true|T|é日本|aaa|%s|%d%%|a\n|\u2003x|k",
    "url": "https://example.com|/a/b?x=1&x=2&y|HTTP://u:p@h:80/a b#f|https://[::1]:8/%2f|a:b|*|//h/p"
    "|https://h/é?q=%zz&r=a+b;c|http://[fe80::1%25e]/|x/y|https://h:x|s3://b%41/?",
    "ip": "10.0.0.1|127.0.0.1|0.0.0.0|224.0.0.9|169.254.1.1|255.255.255.255|::1|::|fe80::1|ff12::1"
    "|2001:DB8::1|2001:db8:0:0:1:0:0:1|::ffff:1.2.3.4|1:2:3:4:5:6:7.8.9.1|fe80::1%e|01.2.3.4",
    "cidr": "10.0.0.0/8|10.1.2.3/16|0.0.0.0/0|127.0.0.1/32|::/0|2001:db8::1/32|fe80::/10|::1/129",
    "quantity": "1|0|500m|1.5Gi|1Ki|2e3|-1.0|100M|1E|8Ei|9999999999999999999|1e-12|.5|1n|3u|1000m",
    "semver": "1.2.3|0.1.0|1.2.3-alpha.1|1.2.3-alpha.b+x.7|1.2.3-1|v1.2|01.02.03|2|1.10.0+b",
    "duration": "1h|0|-1.5s|1h30m|100ms|1.001us|2562047h|.5m|1d",
    "timestamp": "2024-02-29T23:59:59Z|1999-12-31T22:00:00.120-05:30|0001-01-01T00:00:00Z"
    "|9999-12-31T23:59:59Z|2024-07-01T1:02:03+14:00|1969-12-31T23:59:59.999999999Z",
    "zone": "UTC|+05:30|-08:00|America/New_York|Asia/Kolkata|2:00|Nowhere",
    "name": "a|my-name|a.b|a-|A_b|x.io/Name|/a|1a|2024-01-01|YWJj|2024-01-01T00:00:00Z|/p|"
    + "a" * 64,
    "template": "%s|%d|%.2f|%f|%e|%.3e|%x|%X|%b|%o|%s%%|%s %s|%",
    "format": "dns1123Label|dns1123Subdomain|dns1035Label|qualifiedName|labelValue|uri|uuid|byte"
    "|dns1123LabelPrefix|dns1123SubdomainPrefix|dns1035LabelPrefix|date|datetime|other",
}
_TEXTS = {kind: texts.split("|") for kind, texts in _TEXTS.items()}
_TEXTS["regex"] = ["^[a-z]+$", r"\d+", "a*", "", "(?i)A|b", ".", r"\b", r"\pL", "[", "^$", "a??"]
# The functions that want a certain kind of text.
_READERS = {
    "url": "url|isURL",
    "ip": "ip|isIP|isCanonical|containsIP",
    "cidr": "cidr|isCIDR|containsCIDR",
    "quantity": "quantity|isQuantity",
    "semver": "semver|isSemver",
    "duration": "duration",
    "timestamp": "timestamp",
    "zone": "getDayOfWeek",
    "name": "validate",
    "format": "named",
}
_FORMATTED = {
    "byte": ["YWJj", "YQ==", "/+8=", "w6k="],
    "duration": ["1h", "60m", "1.5s", "2 days", "1w3d", "0"],
    "date": ["2024-02-29", "1970-01-01"],
    "date-time": [
        *("2024-01-01T00:00:00Z", "2024-01-01T02:00:00+02:00", "1999-12-31T23:59:59.5Z"),
        "2030-06-15T12:00:00.123456789-07:00",
    ],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
}
_SCALARS = {
    "integer": [0, 1, 1, 2, 3, 10, -1, -7, 1000000, 2**63 - 1, -(2**63)],
    "number": [0, 1, 1.5, -2.25, 0.1, 1234567.891, 1e21, 1e-7, 3],
    "boolean": [True, False],
}
_SHOWN = [
    *("string", "string", "string", "int", "int", "double", "uint", "duration", "timestamp"),
    *("bool", "bool", "list string", "list int", "list double", "map string", "dyn", "bytes"),
]
_TRANSITIONS = """
    self == oldSelf ; self != oldSelf ; oldSelf == self ; self >= oldSelf ; self == self
    size(self) >= size(oldSelf) ; oldSelf.all(x, x in self) ; self + oldSelf == self
    size(oldSelf + self) == size(self) ; (self + oldSelf)[0] == oldSelf[0] ; size(self) < 2
    self.all(x, self.exists_one(y, x == y)) ; self.all(x, oldSelf.exists(y, x == y))
    sets.contains(self, oldSelf) ; has(self.a) == has(oldSelf.a) ; [self] == [oldSelf]
    !oldSelf.hasValue() || self == oldSelf.value() ; oldSelf.orValue(self) == self
    oldSelf.hasValue() ; oldSelf.optMap(o, size(o) <= size(self)).orValue(true) ; false
    oldSelf.?a == self.?a ; oldSelf.?x__dash__y == self.?x__dash__y ; self != self"""
_TRANSITIONS = re.split(r" ; |\n +", _TRANSITIONS.strip())
_REASONS = ["FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate"]


class WriteGenerator(Generator):
    def __init__(self, seed, kubernetes):
        super().__init__(seed)
        self._kubernetes = kubernetes

    def ruled_object(self, *, rules=3):
        """The schema of an object with a few rules in it, of which the server accepts each."""
        self._objects = []
        schema = self._object(1)
        for node in nodes(schema):
            self._make_writable(node)
        places = [schema] * 3 + list(nodes(schema))
        wanted = self.random.randint(1, rules)
        while wanted:
            place = self.random.choice(places if rules > 1 else [schema])
            place[RULES] = [*place.get(RULES, ()), self._some_rule(place)]
            if self.is_accepted(schema):
                wanted -= 1
            elif not (place[RULES].pop() and place[RULES]):
                del place[RULES]
        return schema

    def is_accepted(self, schema):
        crd = v1({"type": "object", "properties": {"spec": schema}})
        return not judge("admission", crd, str(self._kubernetes)).errors

    def value(self, schema):
        if schema.get("nullable") and "enum" not in schema and self.chance(0.2):
            return None
        if "items" in schema:
            return _without_twins([self.value(schema["items"]) for _ in self._some(schema)], schema)
        if "additionalProperties" in schema:
            keys = (self.random.choice(["a", "k", "b", "x-y", "é"]) for _ in self._some(schema))
            return {key: self.value(schema["additionalProperties"]) for key in keys}
        if "properties" in schema:
            return self._object_value(schema)
        if "enum" in schema or "format" in schema:
            return self.random.choice(schema.get("enum") or _FORMATTED[schema["format"]])
        kind = schema.get("type") or self.random.choice(["string", "integer"])
        if kind != "string":
            return self.random.choice(_SCALARS[kind])
        return self._text("any" if self.chance(0.8) else self.random.choice(list(_TEXTS)))[:40]

    def changed(self, value, schema):
        """Mostly as it was."""
        if value is None or self.chance(0.15):
            return self.value(schema)
        if isinstance(value, list) and "items" in schema:
            items = [self.changed(item, schema["items"]) for item in value]
            if self.chance(0.3):
                self.random.shuffle(items)
            return _without_twins(items, schema)
        if isinstance(value, dict) and self.chance(0.8):
            fields, values = schema.get("properties", {}), schema.get("additionalProperties")
            return {
                name: self.changed(item, inner) if (inner := fields.get(name, values)) else item
                for name, item in value.items()
            }
        return copy.deepcopy(value)

    def _some(self, schema):
        most = schema.get("maxItems", schema.get("maxProperties"))
        return range(min(self.random.choice([0, 1, 2, 2, 3, 4]), most))

    def _object_value(self, schema):
        value = {
            name: self.value(field)
            for name, field in schema["properties"].items()
            if name in schema.get("required", ()) or self.chance(0.9)
        }
        if schema.get("x-kubernetes-embedded-resource"):
            labels = {"labels": {"a": self.random.choice("bc")}}
            value |= {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"} | labels}
        if schema.get("x-kubernetes-preserve-unknown-fields") and self.chance(0.6):
            value[self.random.choice(["more", "other"])] = self.random.choice([1, "a", [1], {}])
        return value

    def _make_writable(self, node):
        """Bounds that are cheap and leave room for values, and lists of each type."""
        if "items" in node or "additionalProperties" in node:
            node["maxItems" if "items" in node else "maxProperties"] = 5
        elif "properties" not in node and node.get("type") in ("string", None):
            node["maxLength"] = 40
        items = node.get("items", {})
        names = [
            name
            for name, field in items.get("properties", {}).items()
            if field.get("type") in ("string", "integer") and not field.get("nullable")
        ]
        if names and self.chance(0.7):
            items["required"] = names[: self.random.randint(1, 2)]
            node |= {LIST_TYPE: "map", LIST_KEYS: items["required"]}
        elif items.get("type") not in ("object", "array", None) and self.chance(0.4):
            items.pop("nullable", None)
            node[LIST_TYPE] = "set"

    def _some_rule(self, place):
        if self.chance(0.25):
            rule = {"rule": self.random.choice(_TRANSITIONS)}
            if re.search(r"oldSelf\.(\?|hasV|orV|opt)", rule["rule"]):
                rule["optionalOldSelf"] = True
        elif self.chance(0.4):
            # The message shows the very value, and not only whether it passed a test.
            values = list(self._values("self", place))
            shown = self._expression(self.random.choice(_SHOWN), values, self.random.randint(1, 3))
            form = self.random.choice(["string({})", "'=%s'.format([{}])"])
            rule = {"rule": f"[{shown}].size() == 0", "messageExpression": form.format(shown)}
        else:
            rule = self._rule(place, is_root=False)
        if self.chance(0.5):
            rule.pop("message", None)
        if self.chance(0.1):
            rule["reason"] = self.random.choice(_REASONS)
        if self.chance(0.1):
            rule["fieldPath"] = f"['{self.random.choice(list(place.get('properties', 'k')))}']"
        return rule

    def _text(self, kind):
        text = self.random.choice(_TEXTS[kind])
        if kind not in ("any", "zone") and self.chance(0.25):
            at = self.random.randint(0, len(text))
            added = self.random.choice(["", *"0159.:/-+%[]@ aeE", "::"])
            text = text[:at] + added + text[at + self.random.randint(0, 1) :]
        return text

    def _filled(self, form, wanted, values, depth):
        for kind, functions in _READERS.items():
            form = re.sub(rf"\b({functions})\(<string>", rf"\1(<text {kind}>", form)
        form = re.sub("<(regex|template)>", r"<text \1>", form)
        return super()._filled(form, wanted, values, depth)

    def _expression(self, wanted, values, depth):
        if wanted.startswith("text ") or (wanted == "string" and self.chance(0.1)):
            text = self._text(wanted.partition(" ")[2] or "any")
            # The server checks some literals when it compiles, but not a sum of them.
            return f"{text!r} + ''" if self.chance(0.5) else repr(text)
        return super()._expression(wanted, values, depth)


def _without_twins(items, schema):
    if LIST_TYPE not in schema:
        return items
    names = schema.get(LIST_KEYS)
    return list(
        {repr([item[n] for n in names] if names else item): item for item in items}.values()
    )
