"""Schemas of `spec`, their findings, and values that a real server is given to confirm them."""

from typing import NamedTuple

import yaml

from tests.checks.compatibility.cases import with_spec


class Sample(NamedTuple):
    name: str
    crd: dict
    findings: list
    values: list
    """If a finding is an error, the server refuses each. Otherwise it takes each."""


_STATED = """
a required field is not declared:
  spec: {properties: {display-name: string}, required: [displayName]}
  finds: [error required-undeclared spec.displayName]
  values: [{displayName: a}, {display-name: a}]
a field that allOf requires is not declared:
  spec: {properties: {a: string}, allOf: [{required: [b]}]}
  finds: [error required-undeclared spec.b]
  values: [{b: a}]
an item requires what it does not declare:
  spec: {items: {properties: {a: string}, required: [b]}}
  finds: [error required-undeclared spec.b]
  values: [[{b: a}]]
every choice requires what is not declared:
  spec: {properties: {a: string}, anyOf: [{required: [b]}, {required: [c]}]}
  finds: [error required-undeclared spec]
  values: [{b: a}, {c: a}]
one choice requires what is not declared:
  spec: {properties: {a: string}, oneOf: [{required: [a]}, {required: [c]}]}
  finds: [warning required-undeclared spec]
  values: [{a: a}]
a choice forbids what is not declared:
  spec: {properties: {a: string}, not: {required: [c]}}
  values: [{a: a}]
a map requires a key:
  spec: {additionalProperties: string, required: [cpu]}
  values: [{cpu: a}]
a free-form object requires a field:
  spec: {type: object, preserve: true, required: [name]}
  values: [{name: a}]
an item of a free-form list requires a field:
  spec: {items: {type: object, required: [name]}, preserve: true}
  values: [[{name: a}]]
an embedded resource requires its kind:
  spec: {properties: {a: string}, embedded: true, required: [kind, metadata]}
  values: [{apiVersion: v1, kind: Pod, metadata: {name: a}}]
a field is required twice:
  spec: {properties: {a: string}, required: [a, a]}
  finds: [warning name-repeated spec]
  values: [{a: a}]

the minimum is above the maximum:
  spec: {type: integer, minimum: 5, maximum: 3}
  finds: [error bounds-contradict spec]
  values: [3, 4, 5]
no integer lies between exclusive bounds:
  spec: {type: integer, minimum: 3, maximum: 4, exclusiveMinimum: true, exclusiveMaximum: true}
  finds: [error bounds-contradict spec]
  values: [3, 4]
a fraction lies between exclusive bounds:
  spec: {type: number, minimum: 3, maximum: 4, exclusiveMinimum: true, exclusiveMaximum: true}
  values: [3.5]
the bounds are equal:
  spec: {type: integer, minimum: 3, maximum: 3}
  values: [3]
no multiple lies between the bounds:
  spec: {type: integer, minimum: 11, maximum: 19, multipleOf: 10}
  finds: [error bounds-contradict spec]
  values: [10, 15, 20]
a multiple lies between the bounds:
  spec: {type: integer, minimum: 11, maximum: 29, multipleOf: 10}
  values: [20]
the bounds contradict through allOf:
  spec: {type: integer, minimum: 5, allOf: [{maximum: 3}]}
  finds: [error bounds-contradict spec]
  values: [3, 5]
the maximum overflows 64 bits:
  spec: {type: integer, maximum: 18446744073709551615}
  finds: [error bounds-contradict spec, warning bound-outside-format spec]
  values: [0, 1, -1]
the maximum overflows 32 bits, which counts from 1.36:
  spec: {type: integer, format: int32, minimum: 0, maximum: 4294967295}
  finds: [warning bound-outside-format spec]
  values: [1]
the lengths contradict:
  spec: {type: string, minLength: 3, maxLength: 2}
  finds: [error bounds-contradict spec]
  values: [aa, aaa]
the sizes of a list contradict:
  spec: {items: string, minItems: 1, maxItems: 0}
  finds: [error bounds-contradict spec]
  values: [[], [a]]
lengths mean nothing to a list:
  spec: {items: string, minLength: 3, maxLength: 2}
  values: [[a]]
more fields are required than allowed:
  spec: {properties: {a: string, b: string}, required: [a, b], maxProperties: 1}
  finds: [error bounds-contradict spec]
  values: [{a: a}, {a: a, b: b}]
more fields are demanded than declared:
  spec: {properties: {a: string}, minProperties: 2}
  finds: [error bounds-contradict spec]
  values: [{a: a, b: b}]

an enum of numbers is for strings:
  spec: {type: string, enum: [1, 2]}
  finds: [error enum-unusable spec]
  values: [1, "1"]
an enum of strings is for booleans:
  spec: {type: boolean, enum: ["true", "false"]}
  finds: [error enum-unusable spec]
  values: [true, "true"]
the enum of the items is on the list:
  spec: {items: string, enum: [a, b]}
  finds: [error enum-unusable spec]
  values: [[a], a, []]
two enums share nothing:
  spec: {type: string, allOf: [{enum: [a]}, {enum: [b]}]}
  finds: [error enum-unusable spec]
  values: [a, b]
two enums share a value:
  spec: {type: string, allOf: [{enum: [a, b]}, {enum: [b]}]}
  values: [b]
one value of an enum is too short:
  spec: {type: string, minLength: 1, enum: ["", a]}
  finds: [warning enum-unusable spec]
  values: [a]
one value of an enum was not quoted:
  spec: {type: string, enum: [auto, on]}
  finds: [warning enum-unusable spec]
  values: [auto]
an enum has both types of an int-or-string:
  spec: {intOrString: true, enum: [1, all]}
  values: [1, all]
an enum lists null:
  spec: {type: string, nullable: true, enum: [a, null]}
  values: [a]
an enum repeats a value:
  spec: {type: string, enum: [a, b, a]}
  finds: [warning name-repeated spec]
  values: [a]
"""

SAMPLES = [
    Sample(name, with_spec(stated["spec"]), stated.get("finds", []), stated["values"])
    for name, stated in yaml.load(_STATED, yaml.CSafeLoader).items()
]
