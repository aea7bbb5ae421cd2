"""Values and the keywords that refuse them. A live server confirms the same table."""

from tests.support.crds import field

PRESERVE = {"x-kubernetes-preserve-unknown-fields": True}
INT_OR_STRING = {"x-kubernetes-int-or-string": True}
EMBEDDED = {"type": "object", "x-kubernetes-embedded-resource": True, **PRESERVE}
POD = {"apiVersion": "v1", "kind": "Pod"}

_PAIR = field("object", properties={"a": field(), "b": field()})
_SET = field("array", items=field("number"), x_kubernetes_list_type="set")
_MAP = field(
    "array",
    items=_PAIR | {"required": ["a"]},
    x_kubernetes_list_type="map",
    x_kubernetes_list_map_keys=["a"],
)
_EITHER = [{"required": ["a"]}, {"required": ["b"]}]

VALUES = [
    # schema, valid values, invalid values, the keyword that refuses those
    (field(), ["", "1"], [1, True, [], {}], "type"),
    (field("integer"), [1, 2.0, 2**63 - 1], [1.5, True, "1", 2**63], "type"),
    (field("number"), [1, 1.5], ["1", False], "type"),
    (field("array", items=field()), [[]], [[None], [1]], "type"),
    (field("array", items=field(nullable=True)), [[None]], [[1]], "type"),
    (field("object", additionalProperties=field()), [{"a": "b"}], [{"a": 1}], "type"),
    (INT_OR_STRING, [1, "50%"], [1.5, True], "type"),
    (field("integer", format="int32"), [2**31], ["1"], "type"),
    (field(enum=["a"], nullable=True), ["a"], ["b", None], "enum"),
    (field("number", enum=[1, 2.5]), [1, 1.5, 2.5], [2], "enum"),
    (field(maxLength=2), ["日本"], ["abc"], "maxLength"),
    (field(minLength=2), ["ab"], ["é", ""], "minLength"),
    (field(pattern=r"^\pL+$"), ["é"], ["a\n", "1"], "pattern"),
    (field(pattern=r"\d"), ["a1b"], ["٣"], "pattern"),
    (field("integer", minimum=1), [1], [0], "minimum"),
    (field("number", minimum=1.5), [1, 1.5], [1.25, 0], "minimum"),
    (field("number", minimum=1, exclusiveMinimum=True), [1.1], [1], "minimum"),
    (field("number", maximum=1, exclusiveMaximum=True), [0.9], [1], "maximum"),
    (field("number", multipleOf=0.1), [0.3], [0.35], "multipleOf"),
    (field("integer", multipleOf=3), [0, -6], [4], "multipleOf"),
    (field("array", items=field(), minItems=1), [["a"]], [[]], "minItems"),
    (field("array", items=field(), maxItems=0), [[]], [["a"]], "maxItems"),
    (_PAIR | {"minProperties": 1}, [{"a": ""}], [{}], "minProperties"),
    (_PAIR | {"maxProperties": 1}, [{"a": ""}], [{"a": "", "b": ""}], "maxProperties"),
    (_PAIR | {"required": ["a"]}, [{"a": ""}], [{}], "required"),
    (field("object", additionalProperties=False), [{}], [{"a": 1}], "additionalProperties"),
    (_PAIR | {"anyOf": _EITHER}, [{"a": "", "b": ""}], [{}], "anyOf"),
    (_PAIR | {"oneOf": _EITHER}, [{"b": ""}], [{}, {"a": "", "b": ""}], "oneOf"),
    (_PAIR | {"allOf": _EITHER}, [{"a": "", "b": ""}], [{"a": ""}], "required"),
    (field(not_={"enum": ["a"]}), ["b"], ["a"], "not"),
    (_SET, [[1, 2]], [[1, 2, 1]], "x-kubernetes-list-type"),
    (_MAP, [[{"a": "1"}, {"a": "2"}]], [[{"a": ""}, {"a": "", "b": ""}]], "x-kubernetes-list-type"),
    (EMBEDDED, [POD], [{"apiVersion": "v1"}, POD | {"kind": "1a"}], "kind"),
    (EMBEDDED, [POD | {"apiVersion": "a/v1"}], [POD | {"apiVersion": "a/b/c"}], "apiVersion"),
    (
        EMBEDDED,
        [POD | {"metadata": {"name": "A b", "labels": {"a.b/c": ""}}}],
        [
            POD | {"metadata": metadata}
            for metadata in (
                {"name": "a/b"},
                {"namespace": "A"},
                {"labels": {"a": 1}},
                {"labels": {"a": "b c"}},
                {"annotations": {"a b": ""}},
                {"finalizers": ["orphan", "foregroundDeletion"]},
                {"ownerReferences": [POD | {"name": "a"}]},
                {"creationTimestamp": "today"},
            )
        ],
        "metadata",
    ),
    *(
        (field(format=name), valid, invalid, "format")
        for name, valid, invalid in (
            ("bsonobjectid", ["0" * 24], ["0" * 23]),
            ("byte", ["YQ==", "YWJj"], ["YQ", ""]),
            ("cidr", ["010.0.0.0/8", "fe80::/64"], ["10.0.0.0/33", "10.0.0.0"]),
            ("creditcard", ["4111 1111 1111 1111"], ["4111 1111 1111 1112"]),
            ("date", ["2020-02-29"], ["2021-02-29", "2020-1-1"]),
            ("date-time", ["2020-01-01T00:00:00.5+01:00"], ["2020-01-01T24:00:00Z", "2020-01-01"]),
            ("duration", ["1h30m", "0", "3 days"], ["5", "1 year"]),
            ("email", ["a@b", "Jo <a.b@c.d>"], ["a", "a..b@c"]),
            ("hexcolor", ["#fA0"], ["#ffff"]),
            ("hostname", ["a-b.example.com", "münchen.de"], ["a_b.com", "1.2.3.4"]),
            ("ipv4", ["1.2.3.4"], ["1.2.3.256", "::1"]),
            ("ipv6", ["::1"], ["1.2.3.4", "fe80::1%eth0"]),
            ("isbn", ["0321751043", "978-0321751041"], ["0321751044", "978-0321751042"]),
            ("mac", ["00:11:22:aa:bb:cc", "0011.22aa.bbcc"], ["00:11:22"]),
            ("rgbcolor", ["rgb(0, 1,255)"], ["rgb(0,0,256)"]),
            ("ssn", ["123-45-6789"], ["123456789"]),
            ("uri", ["https://a.b:1/c?d", "/a", "mailto:a"], ["a/b", "http://a b/", "/%zz"]),
            ("uuid4", ["a987fbc94bed40788f079141ba07c9f3"], ["a987fbc94bed30788f079141ba07c9f3"]),
        )
    ),
]


def widget(spec=None, **rest):
    """An object for the sample CRDs."""
    header = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}
    return header | ({} if spec is None else {"spec": spec}) | rest
