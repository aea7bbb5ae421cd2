"""Seeded CRDs with CEL rules: well and ill typed, damaged, and at the edge of the cost budget.

The forms of expression are written down here from the language's documentation, not taken from
crdtrack's declarations, so that a function missing there shows.
"""

import copy
import random
import re

RULES = "x-kubernetes-validations"

# `<type>` is an expression of that type, `<T>` of one random type throughout the form. `<x:T|U>`
# is one of type U in which the variable x has type T.
_FORMS = {
    "bool": """
        <T> == <T> ; <T> != <T> ; <T> == <T> ; <O> < <O> ; <O> >= <O> ; <int> <= <double>
        <uint> > <int> ; <bool> && <bool> ; <bool> || <bool> ; !<bool> ; <T> in <list T>
        <string> in <map T> ; has(<field>) ; !has(<field>) || <bool> ; <T> == null ; null != <T>
        <string>.contains(<string>) ; <string>.startsWith(<string>) ; <string>.endsWith(<string>)
        <string>.matches(<regex>) ; matches(<string>, <regex>) ; <string>.matches(<string>)
        <list T>.all(x, <x:T|bool>) ; <list T>.exists(y, <y:T|bool>) ; <list T>.all(z, <z:T|bool>)
        <list T>.exists_one(x, <x:T|bool>) ; <list T>.existsOne(x, <x:T|bool>)
        <map T>.all(k, <k:string|bool>) ; <map T>.exists(k, v, <v:T|bool>)
        <dyn>.all(d, <d:dyn|bool>)
        <list T>.all(i, v, <v:T|bool>) ; <map T>.existsOne(k, v, <k:string|bool>)
        <list O>.isSorted() ; isURL(<string>) ; isQuantity(<string>) ; isIP(<string>)
        isCIDR(<string>) ; isSemver(<string>) ; isSemver(<string>, <bool>)
        ip.isCanonical(<string>)
        <ip>.isLoopback() ; <ip>.isUnspecified() ; <ip>.isGlobalUnicast()
        <ip>.isLinkLocalUnicast()
        <ip>.isLinkLocalMulticast() ; <cidr>.containsIP(<string>) ; <cidr>.containsIP(<ip>)
        <cidr>.containsCIDR(<string>) ; <cidr>.containsCIDR(<cidr>) ; <quantity>.isInteger()
        <quantity>.isLessThan(<quantity>) ; <quantity>.isGreaterThan(<quantity>)
        <semver>.isLessThan(<semver>) ; <semver>.isGreaterThan(<semver>) ; <optional T>.hasValue()
        sets.contains(<list T>, <list T>) ; sets.equivalent(<list T>, <list T>) ; bool(<string>)
        sets.intersects(<list T>, <list T>) ; type(<T>) == <type> ; <list T>.includes(<T>)
        <L> == <L> ; <L> != <L> ; <list T> == <list T> ; <map T> == <map T>
        <optional T> == <optional T> ; <dyn> > <O> ; <dyn> == <T> ; <T> in <dyn>""",
    "int": """
        <int> + <int> ; <int> - <int> ; <int> * <int> ; <int> / <int> ; <int> % <int> ; -<int>
        size(<string>) ; <string>.size() ; size(<list T>) ; <list T>.size() ; <map T>.size()
        size(<bytes>) ; int(<O>) ; int(<dyn>) ; <string>.indexOf(<string>) ; <list int>.sum()
        <string>.lastIndexOf(<string>, <int>) ; <list T>.indexOf(<T>) ; <list T>.lastIndexOf(<T>)
        <timestamp>.getFullYear() ; <timestamp>.getDayOfWeek(<string>) ; <duration>.getSeconds()
        <timestamp>.getDate() ; <timestamp>.getMilliseconds('UTC') ; <duration>.getHours()
        <timestamp>.getMonth() ; <timestamp>.getDayOfYear() ; <timestamp>.getDayOfMonth()
        <quantity>.asInteger() ; <quantity>.compareTo(<quantity>) ; sign(<quantity>) ; size(<dyn>)
        <quantity>.sign() ; <ip>.family() ; <cidr>.prefixLength() ; <semver>.major()
        <semver>.minor() ; <semver>.patch() ; <semver>.compareTo(<semver>)""",
    "uint": "uint(<O>) ; <uint> + <uint> ; <uint> % <uint> ; <list uint>.sum()",
    "double": """
        double(<O>) ; <double> * <double> ; -<double> ; <quantity>.asApproximateFloat()
        <list double>.sum() ; <double> / <double>""",
    "string": """
        <string> + <string> ; string(<O>) ; string(<dyn>) ; <string>.lowerAscii() ; <string>.trim()
        <string>.upperAscii() ; <string>.substring(<int>) ; <string>.substring(<int>, <int>)
        <string>.replace(<string>, <string>) ; <string>.replace(<string>, <string>, <int>)
        <string>.charAt(<int>) ; <string>.find(<regex>) ; <list string>.join() ; <url>.getHost()
        <list string>.join(<string>) ; <url>.getScheme() ; <url>.getHostname() ; <url>.getPort()
        <url>.getEscapedPath() ; string(<ip>) ; string(<cidr>) ; strings.quote(<string>)
        '%s: %d'.format([<T>, <int>]) ; <template>.format([<T>]) ; <string>.format(<list T>)
        <string>.reverse() ; <string> + <dyn>""",
    "bytes": "bytes(<string>) ; <bytes> + <bytes>",
    "duration": """
        duration(<string>) ; <duration> + <duration> ; <timestamp> - <timestamp>
        <list duration>.sum() ; duration(<O>)""",
    "timestamp": """
        timestamp(<string>) ; <timestamp> + <duration> ; <timestamp> - <duration>
        timestamp(<O>)""",
    "dyn": "dyn(<T>) ; <dyn>.a ; <dyn>[<O>] ; <dyn>[<type>] ; <dyn> + <dyn> ; dyn(<list T>)",
    "url": "url(<string>)",
    "ip": "ip(<string>) ; <cidr>.ip()",
    "cidr": "cidr(<string>) ; <cidr>.masked()",
    "quantity": "quantity(<string>) ; <quantity>.add(<quantity>) ; <quantity>.sub(<int>)",
    "semver": "semver(<string>) ; semver(<string>, true)",
    "format": "format.dns1123Label() ; format.uuid() ; format.named(<string>).value()",
    "list string": """
        <string>.split(<string>) ; <string>.split(<string>, <int>) ; <string>.findAll(<regex>)
        <string>.findAll(<regex>, <int>) ; <map T>.map(k, k) ; <url>.getQuery()[<string>]
        <format>.validate(<string>).value() ; <map T>.filter(k, <k:string|bool>)""",
    "list int": "lists.range(<int>)",
    "list": """
        [<E>] ; [<E>, <E>] ; [<E>, <E>, <E>,] ; [] ; [?<optional E>, <E>] ; <list E> + <list E>
        <list E>.filter(f, <f:E|bool>) ; <list T>.map(m, <m:T|E>) ; <list T>.map(m, <bool>, <m:T|E>)
        <list T>.transformList(i, v, <v:T|E>) ; <map T>.transformList(k, v, <bool>, <v:T|E>)
        <list E>.slice(<int>, <int>) ; <list E>.reverse() ; <list E>.distinct() ; <list E>.sort()
        <list E>.sortBy(s, <s:E|O>) ; [<list E>].flatten() ; <list E>.flatten(<int>)
        optional.unwrap([<optional E>]) ; [<optional E>].unwrapOpt()""",
    "map": """
        {<string>: <E>} ; {'a': <E>, 'b': <E>} ; {} ; {?'a': <optional E>}
        <map T>.transformMap(k, v, <v:T|E>)
        <list T>.transformMapEntry(i, v, {<string>: <v:T|E>})""",
    "optional": """
        optional.of(<E>) ; optional.none() ; optional.ofNonZeroValue(<E>) ; <list E>[?<int>]
        <map E>[?<string>] ; <map E>.?a ; <optional E>.or(<optional E>) ; <list E>.first()
        <optional T>.optMap(o, <o:T|E>) ; <optional T>.optFlatMap(o, <optional E>) ; <list E>.last()
        optional.of(<list E>)[<int>]""",
    "any": """
        <bool> ? <W> : <W> ; <list W>[<int>] ; <map W>[<string>] ; <map W>.a ; <list W>.min()
        <optional W>.orValue(<W>) ; <optional W>.value() ; <list W>.max()""",
}
_FORMS = {name: re.split(r" ; |\n +", forms.strip()) for name, forms in _FORMS.items()}
_LITERALS = {
    "bool": ["true", "false"],
    "int": ["0", "1", "2", "10", "-1", "0x1F", "1000000", "9223372036854775807"],
    "uint": ["0u", "7U"],
    "double": ["1.5", "1e3", ".5", "-2.0"],
    "string": [
        *("''", "'a'", '"abc"', "'1'", "'1h'", "'é日本'", r"'\n\u00e9\x41'", r"r'\d+('", "','"),
        *("'''a'b'''", "'2024-01-01T00:00:00Z'", "'a rather longer piece of text'", "'true'"),
    ],
    "bytes": ["b'abc'", r"b'\xff\000'"],
    "duration": ["duration('1h')", "duration('1.5s')"] * 4 + ["duration('1d')"],
    "timestamp": ["timestamp('2024-01-01T00:00:00Z')"] * 8 + ["timestamp('2024-01-01')"],
    "regex": ["'^[a-z]+$'", r"r'^\d{1,3}(\.\d{1,3}){3}$'", "'a|b'"] * 6
    + ["'('", "'(?=a)'", "'(?<n>a)'", r"'\\p{Letter}'"],
    "template": ["'%s'", "'%d'", "'%.2f'", "'%e %%'", "'%x'", "'%b'", "'%o'", "'%s %s'", "'%z'"],
    "type": [
        *("int", "string", "list", "map", "bool", "double", "null_type", "type", "bytes", "uint"),
        *("google.protobuf.Duration", "google.protobuf.Timestamp", "net.IP", "optional_type"),
        *("duration", "timestamp", "dyn", "optional", "kubernetes.URL", "google.protobuf.Any"),
    ],
}
_ORDERED = (
    ["string"] * 4 + ["int"] * 3 + ["double", "bool", "uint", "bytes", "duration", "timestamp"]
)
_LIBRARY = ["url", "ip", "cidr", "quantity", "semver", "format"]
_NAMES = [
    "a",
    "b",
    "c",
    "name",
    "items",
    "namespace",
    "x-y",
    "a.b",
    "x__y",
    "if",
    "self",
    "9z",
    "é",
]
_ESCAPED = {"namespace": "__namespace__", "if": "__if__", "x-y": "x__dash__y", "a.b": "a__dot__b"}
_ESCAPED["x__y"] = "x__underscores__y"
_FORMATS = {"byte": "bytes", "duration": "duration", "date": "timestamp", "date-time": "timestamp"}
_TYPES = {"integer": "int", "number": "double", "boolean": "bool"}
_NOISE = [
    *"()[]{}.,?:!-+*'\"`\\=&|<\n",
    *("==", "&&", "in", "null", "1", "1.0", "1u", "'a'", "self", "oldSelf", "has", "size", ".?"),
    *("//", "if", "0x", "1e", "99999999999999999999", "[]", "{}", ".all(x, true)", "dyn"),
]


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self._objects = []

    def chance(self, probability):
        return self.random.random() < probability

    def schema_with_rules(self):
        """A root schema. Most have one rule, so that one fault does not hide another."""
        self._objects = []
        root = self._object(0)
        if self.chance(0.3):
            root["properties"]["metadata"] = self._metadata()
        places = [root] * 3 + list(nodes(root))
        for _ in range(self.random.choice([1, 1, 1, 1, 2, 3])):
            place = self.random.choice(places)
            place.setdefault(RULES, []).append(self._rule(place, place is root))
        return root

    def damaged(self, text):
        words = re.findall(r"\w+|'[^']*'|\s+|.", text) or [""]
        at = self.random.randrange(len(words))
        other = self.random.choice(words)
        noise = self.random.choice(_NOISE)
        changes = ["", noise, words[at] + noise, other, words[at] * 2, words[at][:-1]]
        words[at] = self.random.choice(changes)
        return "".join(words)

    def damaged_schema(self, original):
        """A real schema with one change: to a rule, a bound or a type."""
        schema = copy.deepcopy(original)
        rule = self.random.choice(schema[RULES])
        place = self.random.choice(list(nodes(schema)))
        roll = self.random.random()
        if roll < 0.5:
            key = self.random.choice([key for key in ("rule", "messageExpression") if key in rule])
            rule[key] = self.damaged(rule[key])
        elif roll < 0.75:
            for node in nodes(schema):
                for keyword in ("maxItems", "maxLength", "maxProperties"):
                    if keyword in node and self.chance(0.6):
                        del node[keyword]
        elif roll < 0.85 and place is not schema:
            place.clear()
            place.update(self._schema(2))
        return schema

    def _schema(self, depth):
        kinds = ["string"] * 5 + ["integer"] * 2 + ["number", "boolean", "other"]
        kind = self.random.choice(
            kinds + ["array", "array", "map", "object"] * (2 if depth < 4 else 0)
        )
        if kind == "object":
            return self._object(depth)
        if kind == "array":
            items = self._object(depth + 1) if self.chance(0.4) else self._schema(depth + 1)
            return self._bounded({"type": "array", "items": items}, "maxItems")
        if kind == "map":
            values = {"type": "object", "additionalProperties": self._schema(depth + 1)}
            return self._bounded(values, "maxProperties")
        if kind == "other":
            extension = self.random.choice(["int-or-string"] * 3 + ["preserve-unknown-fields"])
            return self._bounded({f"x-kubernetes-{extension}": True}, "maxLength")
        schema = {"type": kind} | ({"nullable": True} if self.chance(0.1) else {})
        if kind != "string":
            return schema
        if self.chance(0.25):
            schema["format"] = self.random.choice([*_FORMATS, "uuid"])
        elif self.chance(0.2):
            schema["enum"] = ["a", "longer é"]
        return self._bounded(schema, "maxLength")

    def _object(self, depth):
        names = self.random.sample(_NAMES, self.random.randint(2, 5 if depth < 2 else 3))
        schema = {"type": "object", "properties": {name: self._schema(depth + 1) for name in names}}
        if self.chance(0.4):
            schema["required"] = self.random.sample(names, self.random.randint(1, len(names)))
        if depth and self.chance(0.08):
            schema["x-kubernetes-embedded-resource"] = True
        if self.chance(0.08):
            schema["x-kubernetes-preserve-unknown-fields"] = True
        return schema

    def _metadata(self):
        names = ["name", "generateName"][: self.random.randint(1, 2)]
        fields = {name: self._bounded({"type": "string"}, "maxLength") for name in names}
        return {"type": "object", "properties": fields}

    def _bounded(self, schema, keyword):
        if self.chance(0.7):
            schema[keyword] = self.random.choice([0, 1, 3, 10, 16, 63, 100, 253, 1000, 50_000])
        return schema

    def _rule(self, schema, is_root):
        rule = {"message": "no"}
        values = list(self._values("self", schema, is_root))
        if self.chance(0.15):
            if self.chance(0.3):
                rule["optionalOldSelf"] = self.chance(0.8)
            old = "oldSelf.value()" if rule.get("optionalOldSelf") else "oldSelf"
            values += self._values(old, schema, is_root)
        rule["rule"] = self._expression("bool", values, self.random.choice([1, 2, 2, 3, 3, 4]))
        if self.chance(0.1):
            rule["rule"] = self.damaged(rule["rule"])
        if self.chance(0.1):
            rule["messageExpression"] = self._expression("string", values, 2)
        if self.chance(0.04):
            name = self.random.choice(list(schema.get("properties", _NAMES)))
            rule["fieldPath"] = self.random.choice([f".{name}", f"['{name}']", name, f".{name}[0]"])
        if self.chance(0.03):
            rule["reason"] = self.random.choice(["FieldValueForbidden", "FieldValueRequired", "No"])
        return rule

    def _values(self, text, schema, is_resource=False):
        """Each value that can be named from here, with its type."""
        yield text, self._type(schema)
        for name, field in schema.get("properties", {}).items():
            if name not in ("9z", "é") or self.chance(0.05):
                spelled = name if self.chance(0.1) else _ESCAPED.get(name, name)
                yield from self._values(f"{text}.{spelled}", field)
                if self.chance(0.2):
                    yield f"{text}.?{spelled}", f"optional {self._type(field)}"
        if is_resource or "x-kubernetes-embedded-resource" in schema:
            yield f"{text}.{self.random.choice(['kind', 'metadata.name'])}", "string"
        for keyword, index in (("items", "[0]"), ("additionalProperties", "['k']")):
            if keyword in schema and self.chance(0.3):
                yield from self._values(text + index, schema[keyword])

    def _type(self, schema):
        if "items" in schema:
            return f"list {self._type(schema['items'])}"
        if "additionalProperties" in schema:
            return f"map {self._type(schema['additionalProperties'])}"
        if "properties" in schema:
            if not any(known is schema for known in self._objects):
                self._objects.append(schema)
            return f"object{[known is schema for known in self._objects].index(True)}"
        if schema.get("type") == "string":
            return _FORMATS.get(schema.get("format"), "string")
        return _TYPES.get(schema.get("type"), "dyn")

    def _expression(self, wanted, values, depth):
        if self.chance(0.012):
            wanted = self._some_type(values)
        if wanted == "field":
            return self.random.choice([text for text, _ in values if "." in text] or ["self.a"])
        named = [text for text, type_ in values if type_ == wanted]
        kind, _, element = wanted.partition(" ")
        if named and (depth <= 0 or self.chance(0.1 if wanted == "bool" else 0.6)):
            return self.random.choice(named[-3:] if self.chance(0.6) else named)
        if wanted in _LITERALS and (depth <= 0 or wanted not in _FORMS or self.chance(0.1)):
            return self.random.choice(_LITERALS[wanted])
        forms = _FORMS.get(wanted, []) + (_FORMS[kind] if element else [])
        if not forms:
            return self.random.choice(named or ["self"])
        if depth <= 0:
            forms = forms[:1]
        elif self.chance(0.12):
            forms = _FORMS["any"]
        if depth < -4:
            return "dyn(1)"
        return self._filled(self.random.choice(forms), wanted, values, depth - 1)

    def _filled(self, form, wanted, values, depth):
        holder = "list " if "<list T>" in form else "map " if "<map T>" in form else ""
        letters = {
            "T": self._some_type(values, holder),
            "O": self.random.choice(_ORDERED),
            "L": self.random.choice(_LIBRARY),
            "E": wanted.partition(" ")[2],
            "W": wanted,
        }

        def fill(hole):
            variable, bound, type_ = (
                re.sub(r"\b[TOLEW]\b", lambda letter: letters[letter[0]], part or "")
                for part in hole.groups()
            )
            inner = values + self._bound(variable, bound) if variable else values
            text = self._expression(
                type_, inner, max(depth, 1) if variable and depth >= 0 else depth
            )
            is_simple = not re.search(r"^[-!]| [-+*/%?<>=!&|i]", text)
            return text if is_simple or self.chance(0.03) else f"({text})"

        return re.sub(r"<(?:(\w):(\w+)\|)?(\w[\w ]*)>", fill, form)

    def _bound(self, variable, type_):
        if type_.startswith("object"):
            return list(self._values(variable, self._objects[int(type_.removeprefix("object"))]))
        return [(variable, type_)]

    def _some_type(self, values, holder=""):
        near = [type_.removeprefix(holder) for _, type_ in values if type_.startswith(holder)]
        if near and self.chance(0.8):
            return self.random.choice(near[-3:] if self.chance(0.5) else near)
        return self.random.choice([*_ORDERED, "dyn"])


def nodes(schema):
    yield schema
    for inner in (*schema.get("properties", {}).values(), schema.get("items")):
        if isinstance(inner, dict):
            yield from nodes(inner)
    if isinstance(schema.get("additionalProperties"), dict):
        yield from nodes(schema["additionalProperties"])
