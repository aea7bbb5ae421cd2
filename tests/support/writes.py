"""A CRD that refuses things in every way, and writes to try on it."""

from tests.support.crds import field, root, v1, version


def ruled(type_, *rules, **keywords):
    stated = [rule if isinstance(rule, dict) else {"rule": rule} for rule in rules]
    return field(type_, x_kubernetes_validations=stated, **keywords)


def map_list(**properties):
    item = field("object", required=["name"], properties={"name": field(maxLength=9), **properties})
    keys = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    return field("array", items=item, maxItems=9) | keys


_NUMBERS = {"a": field("integer"), "b": field("integer")}
FIELDS = {
    "short": field(maxLength=1),
    "word": field(minLength=2, maxLength=5, pattern="^[a-z]+$"),
    "size": field("integer", minimum=1, maximum=1000000),
    "ratio": field("number", minimum=0.5, exclusiveMinimum=True, maximum=1000000, multipleOf=0.25),
    "mode": field(enum=["a", "b<"]),
    "day": field(format="date"),
    "one": field("array", items=field("integer", maximum=5), minItems=1, maxItems=1),
    "list": field("array", items=field(minLength=2)),
    "set": field("array", items=field(), x_kubernetes_list_type="set"),
    "map": field("object", additionalProperties=field("integer", maximum=5), maxProperties=2),
    "sets": field(
        "object", additionalProperties=field("array", items=field(), x_kubernetes_list_type="set")
    ),
    "pair": field("object", properties=_NUMBERS, required=["a"], minProperties=1),
    "any": field(anyOf=[{"format": "ipv4"}, {"format": "ipv6"}]),
    "either": field("object", properties=_NUMBERS, oneOf=[{"required": [key]} for key in "ab"]),
    "best": field(
        "object",
        properties=_NUMBERS,
        anyOf=[{"required": ["b"]}, {"properties": {"a": {"maximum": 1}}}],
    ),
    "all": field(allOf=[{"minLength": 2}, {"pattern": "^a"}], not_={"enum": ["ab"]}),
    "port": field(None, x_kubernetes_int_or_string=True),
    "ports": map_list(
        number=field("integer", maximum=5), fixed=ruled("integer", "self == oldSelf")
    ),
    "even": ruled("integer", {"rule": "self % 2 == 0", "message": "must be even"}),
    "grows": ruled("integer", {"rule": "self >= oldSelf", "message": "must not shrink"}),
    "free": field("object", maxProperties=1, x_kubernetes_preserve_unknown_fields=True),
    "inner": field(
        "object", x_kubernetes_embedded_resource=True, x_kubernetes_preserve_unknown_fields=True
    ),
    "other": field(),
}

INVALID = [
    *({"short": "a\n"}, {"word": "A"}, {"word": 'A"é\t'}, {"word": "Abcdef"}, {"word": 1}),
    *({"size": 0}, {"size": 1000001}, {"size": 1.5}, {"size": "1"}),
    *({"ratio": 0.5}, {"ratio": 0.8}, {"ratio": 2000000.5}),
    *({"mode": "c"}, {"day": "today"}, {"day": 1}, {"day": {}}, {"port": True}),
    *({"one": []}, {"one": [1, 2]}, {"one": [6]}, {"one": [None]}, {"list": ["a", "a"]}),
    *({"set": ["a", "a"]}, {"sets": {"k": ["a", "a"]}}, {"ports": [{"name": "<"}] * 2}),
    *({"map": {"k": 6}}, {"map": dict.fromkeys("abc", 1)}, {"pair": {}}, {"pair": {"b": 1}}),
    *({"any": "a"}, {"either": {}}, {"either": {"a": 1, "b": 1}}, {"best": {"a": 2}}),
    *({"all": "b"}, {"all": "a"}, {"all": "ab"}, {"inner": {"kind": "A"}}),
    *({"even": 1}, {"even": 1, "mode": "c"}, {"even": 1, "size": 0}, {"even": 1, "short": "ab"}),
    *({"ports": [{"name": "a", "number": 6}]}, {"free": {"a": 1, "b": 1}}),
]
"""Values of `spec` or `status` that cannot be created."""

CHANGES = [
    *((each, each | {"other": "a"}) for each in INVALID),
    *(({}, each) for each in INVALID),
    ({"size": 0}, {"size": -1}),
    ({"even": 1}, {"even": 3}),
    ({"grows": 2}, {"grows": 1}),
    ({"grows": 2}, {"grows": 3}),
    ({}, {"grows": 1}),
    ({"list": ["a"]}, {"list": ["a", "ab"]}),
    ({"map": {"k": 6}}, {"map": {"k": 6, "l": 1}}),
    ({"set": ["a", "a"]}, {"ports": [{"name": "a"}] * 2}),
    (
        {"ports": [{"name": "a", "number": 6}]},
        {"ports": [{"name": "b"}, {"name": "a", "number": 6}]},
    ),
    ({"ports": [{"name": "a", "number": 6}]}, {"ports": [{"name": "b", "number": 6}]}),
    ({"ports": [{"name": "a", "fixed": 1}]}, {"ports": [{"name": "b"}, {"name": "a", "fixed": 2}]}),
    ({"ports": [{"name": "a", "fixed": 1}]}, {"ports": [{"name": "b", "fixed": 2}]}),
    ({"best": {"a": 2}, "all": "a"}, {"best": {"a": 3}, "all": "a"}),
]
"""What is stored, under a looser schema, and what it is to become."""


def crd_with(part):
    """`part` is the schema of both `spec` and `status`."""
    schema = root(properties={"spec": part, "status": part})
    return v1(versions=[version("v1", schema, storage=True) | {"subresources": {"status": {}}}])


STRICT = crd_with(field("object", properties=FIELDS))
LOOSE = crd_with(field("object", x_kubernetes_preserve_unknown_fields=True))
