"""Random pairs of similar CRDs, and random objects. Nothing here shares code with the check.

All draw on few names and values, so that an object often sits right at a schema's limits.
"""

from copy import deepcopy

from tests.checks.compatibility.cases import schema as spelled_out
from tests.support.crds import v1

NAMES = ["a", "b", "c"]
VALUES = {
    "string": ["", "a", "b", "ab", "abc", "A1", "0", "1.2.3.4", "a\n"],
    "integer": [-1, 0, 1, 2, 3, 4, 6, 100],
    "number": [-0.5, 0, 0.5, 1, 1.5, 2, 3, 100],
    "boolean": [True, False],
}
_SIZES = [0, 1, 2, 3]
_REQUIRED = [[name] for name in NAMES] + [["a", "b"]]
_UNIONS = [[{"required": [name]} for name in names] for names in ("ab", "bc", "abc")]
_NUMERIC = {
    "minimum": [0, 1, 2],
    "maximum": [1, 3, 4],
    "exclusiveMinimum": [True],
    "exclusiveMaximum": [True],
    "multipleOf": [1, 2, 3],
    "not": [{"enum": [1]}, {"minimum": 3}],
    "rules": [["self > 0"], ["self <= 3"], ["self != 2"], ["self in [1, 2]"]],
}
_KEYWORDS = {
    "string": {
        "minLength": _SIZES,
        "maxLength": _SIZES,
        "pattern": ["^a", "^[a-z]*$", "^[ab]+$", "b$", "^.{0,2}$", "(?i)^a"],
        "format": ["password", "ipv4"],
        "rules": [["self.size() < 3"], ["self != ''"], ["self == 'a' || self.endsWith('b')"]],
        "anyOf": [[{"maxLength": 1}, {"pattern": "^a"}], [{"enum": ["a"]}, {"minLength": 2}]],
    },
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "boolean": {},
    "array": {
        "minItems": _SIZES,
        "maxItems": _SIZES,
        "listType": ["set", "atomic"],
        "rules": [["size(self) > 0"], ["self.all(x, x != 'b')"], ["self.exists(x, x == 1)"]],
    },
    "object": {
        "required": _REQUIRED,
        "minProperties": _SIZES,
        "maxProperties": _SIZES,
        "preserve": [True],
        "rules": [
            ["has(self.a)"],
            ["has(self.a) != has(self.b)"],
            ["!has(self.c) || has(self.a)"],
            ["has(self.a) && self.a == 'a' ? has(self.c) : !has(self.c)"],
            ["self.?b.orValue(1) != 2"],
            ["self.a != 0"],
        ],
        "oneOf": _UNIONS,
        "anyOf": _UNIONS,
        "not": [{"required": names} for names in _REQUIRED],
        "allOf": [[{"required": names}] for names in _REQUIRED],
    },
}


def random_pair(random):
    old = {"type": "object", "properties": {"spec": _schema(random, depth=2)}}
    new = deepcopy(old)
    for _ in range(random.choice([1, 1, 2])):
        _mutate(random, random.choice(list(_nodes(new["properties"]["spec"]))))
    sides = [v1(spelled_out(old)), v1(spelled_out(new))]
    return random.sample(sides, 2)


def random_object(random, document):
    root = document["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    spec = _value(random, root["properties"]["spec"])
    return {
        "apiVersion": "example.com/v1",
        "kind": "Widget",
        "metadata": {"name": "a"},
        "spec": spec,
    }


def _schema(random, depth):
    type_ = random.choice([*VALUES, *["object", "object", "array"] * depth])
    schema = {"type": type_}
    if type_ == "array":
        schema["items"] = _schema(random, depth - 1)
    elif type_ == "object" and random.random() < 0.2:
        schema["additionalProperties"] = _schema(random, depth - 1)
    elif type_ == "object":
        names = random.sample(NAMES, random.randint(1, 3))
        schema["properties"] = {name: _schema(random, depth - 1) for name in names}
    for _ in range(random.randint(0, 3)):
        _toggle_keyword(random, schema)
    return schema


def _nodes(schema):
    yield schema
    inside = [schema.get("items"), schema.get("additionalProperties")]
    for each in filter(None, [*inside, *schema.get("properties", {}).values()]):
        yield from _nodes(each)


def _mutate(random, schema):
    chance = random.random()
    if chance < 0.1:
        schema.clear()
        schema.update(_schema(random, depth=1))
    elif chance < 0.4 and "properties" in schema:
        name = random.choice(NAMES)
        if schema["properties"].pop(name, None) is None:
            schema["properties"][name] = _schema(random, depth=0)
    else:
        _toggle_keyword(random, schema)


def _toggle_keyword(random, schema):
    choices = _KEYWORDS[schema["type"]] | {"nullable": [True]}
    if values := VALUES.get(schema["type"]):
        choices |= {"enum": [random.sample(values, 2)], "default": values}
    keyword = random.choice(list(choices))
    if schema.pop(keyword, None) is None or random.random() < 0.5:
        schema[keyword] = random.choice(choices[keyword])
    # The server refuses a default that its own schema rejects.
    if schema.keys() - {"type", "nullable", "default"}:
        schema.pop("default", None)


def _value(random, schema):
    type_ = schema.get("type") or random.choice([*VALUES, "object"])
    if random.random() < 0.08:
        return None
    if type_ == "array":
        return [_value(random, schema["items"]) for _ in range(random.randint(0, 4))]
    if type_ != "object":
        return random.choice(schema.get("enum") or VALUES[type_])
    fields, rest = schema.get("properties", {}), schema.get("additionalProperties")
    is_open = rest or not schema or "x-kubernetes-preserve-unknown-fields" in schema
    return {
        name: _value(random, fields.get(name) or rest or {})
        for name in ([*NAMES, "d"] if is_open else fields)
        if random.random() < (0.6 if schema else 0.2)
    }
