"""CRDs with one fault, or none, in their schemas."""

from tests.checks.admission.building import (
    EMBEDDED,
    FIELD,
    SCHEMA,
    STATUS,
    Sample,
    bad_field,
    bad_rule,
    embedded,
    item,
    listing,
    refused,
    ruled,
    with_field,
    with_version,
)
from tests.support.crds import field, root, v1, v1beta1, version

KEYWORDS = {
    "no schema": refused(
        v1(versions=[version("v1", storage=True)]),
        "schema-missing",
        "spec.versions[0].schema.openAPIV3Schema",
    ),
    "no schema in v1beta1": Sample(v1beta1(validation=None)),
    "no schema to prune by": refused(
        v1beta1(validation=None, preserveUnknownFields=False),
        "schema-missing",
        "spec.versions[0].schema.openAPIV3Schema",
    ),
    "preserving v1": refused(
        v1(preserveUnknownFields=True), "unknown-fields-preserved", "spec.preserveUnknownFields"
    ),
    "not structural": bad_field({}, "type-missing", ".type"),
    "not structural in v1beta1": Sample(with_field({}, v1beta1)),
    "not structural with an extension": refused(
        v1beta1(root({"a": {}, "b": {"x-kubernetes-int-or-string": True}})),
        "type-missing",
        f"{FIELD}.type",
    ),
    "misspelt type": bad_field(field("int"), "type-unknown", ".type"),
    "misspelt type in v1beta1": Sample(with_field(field("int"), v1beta1)),
    "null type": refused(with_field(field("null"), v1beta1), "type-unknown", f"{FIELD}.type"),
    "nullable root": refused(v1(root(nullable=True)), "root-nullable", f"{SCHEMA}.nullable"),
    **{
        f"status with root {keywords}": refused(
            with_version(root(**keywords), subresources=STATUS), "root-keyword-with-status", SCHEMA
        )
        for keywords in ({"anyOf": [{"required": ["spec"]}]}, {"maxProperties": 9}, {"allOf": []})
    },
    "status with a root that is no object": refused(
        v1beta1(root(type="string"), subresources=STATUS),
        "root-keyword-with-status",
        f"{SCHEMA}.type",
    ),
    "unique items": bad_field(
        field("array", items=field(), uniqueItems=True), "unique-items", ".uniqueItems"
    ),
    "closed object": bad_field(
        item(additionalProperties=False), "properties-and-map", ".additionalProperties"
    ),
    "open object": Sample(with_field(item(additionalProperties=True))),
    "reference hides the missing type": bad_field({"$ref": "#/b"}, "unsupported-keyword", ".$ref"),
    "empty dependencies": bad_field(item(dependencies={}), "unsupported-keyword", ".dependencies"),
    "inside definitions": bad_field(
        field(definitions={"b": {"id": "b"}}),
        "unsupported-keyword",
        ".definitions",
        ".definitions[b].id",
    ),
    "$schema": refused(with_field({"$schema": "a"}), "unsupported-keyword", SCHEMA),
    "$schema in v1beta1": Sample(with_field({"$schema": "a"}, v1beta1)),
    "$schema is hidden": bad_field(
        {"$schema": "a", "uniqueItems": True}, "unique-items", ".uniqueItems"
    ),
    "empty list in metadata": refused(
        v1(root(properties={"metadata": {"type": "object", "required": []}})),
        "metadata-overspecified",
        f"{SCHEMA}.properties[metadata]",
    ),
    "long class names": Sample(with_field(field(pattern=r"\p{Letter}[\P{lowercase letter}]\pl"))),
    **{
        f"class {name}": bad_field(field(pattern=rf"\p{{{name}}}"), "pattern-invalid", ".pattern")
        for name in ("Alphabetic", "Old_Italic")
    },
    "resource in metadata": bad_field(
        embedded(b=field("object") | EMBEDDED),
        "embedded-in-metadata",
        ".properties[metadata].properties[b].x-kubernetes-embedded-resource",
    ),
}

LISTS = {
    "map list": Sample(with_field(listing("map", item(), ["k"]))),
    "key with a default": Sample(
        with_field(listing("map", item(field(default="a"), required=None), ["k"]))
    ),
    "list type": bad_field(listing("bag", field()), "list-type-invalid", ".x-kubernetes-list-type"),
    "list type on a string": bad_field(
        field(x_kubernetes_list_type="set"), "list-type-invalid", ".type"
    ),
    "keys alone": bad_field(
        listing(None, item(), ["k"]), "list-type-invalid", ".x-kubernetes-list-type"
    ),
    "map type": bad_field(
        field(x_kubernetes_map_type="deep"), "map-type-invalid", ".type", ".x-kubernetes-map-type"
    ),
    **{
        f"keys {keys}": bad_field(
            listing("map", item(), keys), "list-keys-invalid", ".x-kubernetes-list-map-keys"
        )
        for keys in ([], ["k", "k"], ["other"])
    },
    "object as key": bad_field(
        listing("map", item(item()), ["k"]), "list-keys-invalid", ".items.properties[k].type"
    ),
    "optional key": bad_field(
        listing("map", item(field(nullable=True), required=None), ["k"]),
        "list-key-optional",
        ".items.properties[k].default",
        ".items.properties[k].nullable",
    ),
    "map of strings": bad_field(
        listing("map", field(), ["k"]), "list-items-invalid", ".items.type"
    ),
    "set of objects": bad_field(
        listing("set", item()), "list-items-invalid", ".items.x-kubernetes-map-type"
    ),
    "set of atomic objects": Sample(
        with_field(listing("set", item(x_kubernetes_map_type="atomic")))
    ),
    "set of sets": bad_field(
        listing("set", listing("set", field())),
        "list-items-invalid",
        ".items.x-kubernetes-list-type",
    ),
    "set with nulls": bad_field(
        listing("set", field(nullable=True)), "list-items-invalid", ".items.nullable"
    ),
}

DEFAULTS = {
    "default": Sample(with_field(item(default={"k": "a"}))),
    "default in v1beta1": refused(
        with_field(field(default="a"), v1beta1, preserveUnknownFields=False),
        "default-forbidden",
        f"{FIELD}.default",
    ),
    "default kind": refused(
        v1(root(properties={"kind": field(default="Widget")})),
        "default-forbidden",
        f"{SCHEMA}.properties[kind].default",
    ),
    "default for all labels": bad_field(
        embedded(labels=field("object", additionalProperties=field(default="a"))),
        "default-forbidden",
        ".properties[metadata].properties[labels].additionalProperties.default",
    ),
    "default of another type": bad_field(field(default=1), "default-invalid", ".default"),
    "default lacks a field": bad_field(item(default={}), "default-invalid", ".default.k"),
    "default with a bad item": bad_field(
        field("array", items=field(), default=["a", 1]), "default-invalid", ".default.[1]"
    ),
    "default meets no clause": bad_field(
        item(required=None, anyOf=[{"required": ["k"]}], default={}),
        "default-invalid",
        ".default",
        ".default.k",
    ),
    "default with an unknown field": bad_field(
        item(default={"k": "a", "other": 1}), "default-pruned", ".default"
    ),
    "default resource": bad_field(
        field("object", default={"kind": "Pod"}) | EMBEDDED,
        "default-invalid",
        ".default.apiVersion",
    ),
    "default resource with mistyped labels": bad_field(
        field("object", default={"metadata": {"labels": 1}}) | EMBEDDED,
        "default-invalid",
        ".default.metadata",
    ),
    "default name": bad_field(
        embedded(name=field(default="a/b")),
        "default-invalid",
        ".properties[metadata].properties[name].default",
    ),
    "default in a map is not judged": Sample(
        with_field(field("object", additionalProperties=field(default=1)))
    ),
    "default of an int-or-string is not typed": Sample(
        with_field({"x-kubernetes-int-or-string": True, "default": True})
    ),
    "default may repeat in a set": Sample(with_field(listing("set", field(), default=["a", "a"]))),
    "structure hides a default": bad_field(field("array", default=1), "items-missing", ".items"),
}

CEL = {
    "rule": Sample(
        with_field(ruled(r"self.k != ')\'' // (", fieldPath="['k']", reason="FieldValueForbidden"))
    ),
    "empty rule": bad_rule(ruled(" "), "cel-rule-invalid", "rule"),
    "rule of two lines": bad_rule(ruled("true\n|| true"), "cel-rule-invalid", "message"),
    **{
        f"rule with {key} {text!r}": bad_rule(ruled(**{key: text}), "cel-rule-invalid", key)
        for key, text in (
            *(("message", text) for text in (" ", "a\nb")),
            ("messageExpression", " "),
            ("reason", "Bad"),
            *(("fieldPath", text) for text in ("k", ".other", "['k'", r"['\k']", ".k[0]")),
        )
    },
    **{
        f"rule {text}": bad_rule(ruled(text), "cel-malformed", "rule")
        for text in ("has(self.k", "self.k == 'a", "self.k in ['a')")
    },
    "rule without a type": bad_field(
        ruled(schema={"x-kubernetes-preserve-unknown-fields": True}),
        "cel-untyped",
        ".x-kubernetes-validations",
    ),
    "old self in a map list": Sample(with_field(listing("map", ruled("self == oldSelf"), ["k"]))),
    "old self as text": Sample(with_field(listing("atomic", ruled("self.k != 'oldSelf'")))),
    "old self in a plain list": bad_field(
        listing("atomic", ruled("self == oldSelf")),
        "cel-old-self",
        ".items.x-kubernetes-validations[0].rule",
    ),
    "optional old self unused": bad_rule(
        ruled(optionalOldSelf=True), "cel-old-self", "optionalOldSelf"
    ),
}
