# Each side is `both` plus `old` or `new`. It is the schema of `spec`, unless it has `root` (the
# whole schema), `versions`, `crd` or `v1beta1` (keys of the CRD's spec). A bare word is a type,
# objects and arrays need none, and cases.py lists the short names of extensions.
# `finds` is every finding; none means compatible.

# Fields and pruning
a removed field is pruned:
  old: {properties: {a: string, b: string}}
  new: {properties: {a: string}}
  finds: [error field-removed spec.b +witness]
a field removed from the values of a map:
  old: {additionalProperties: {properties: {a: string, b: boolean}, required: [a]}}
  new: {additionalProperties: {properties: {a: string}, required: [a]}}
  finds: [error field-removed spec.b +witness]
a removed field is kept where unknown fields are:
  old: {properties: {a: string, b: {properties: {c: integer}}}}
  new: {properties: {a: string}, preserve: true}
fields become a map of their type:
  old: {properties: {a: string, b: string}}
  new: {additionalProperties: string}
fields become a map of another type:
  old: {properties: {a: string, b: integer}}
  new: {additionalProperties: string}
  finds: [error type-changed spec.b +witness]
a map becomes fields:
  old: {additionalProperties: string}
  new: {properties: {a: string}}
  finds: [error unknown-fields-pruned spec +witness]
a map refuses every key:
  old: {additionalProperties: string}
  new: {additionalProperties: false}
  finds: [error unknown-fields-rejected spec +witness]
a free-form object becomes a map of strings:
  old: {type: object, preserve: true}
  new: {additionalProperties: string}
  finds: [error type-changed spec +witness]
a free-form object declares a field:
  both: {type: object, preserve: true}
  new: {properties: {a: integer}}
  finds: [error field-constrained spec.a +witness]
a list stops preserving the fields of its items:
  both: {items: {properties: {a: string}}}
  old: {preserve: true}
  finds: [error unknown-fields-pruned spec +witness]
preserving moves from a list to its items:
  old: {items: {properties: {a: string}}, preserve: true}
  new: {items: {properties: {a: string}, preserve: true}}
a list that must be empty has no items to break:
  old: {items: string, maxItems: 0}
  new: {items: integer, maxItems: 0}
an object becomes an embedded resource:
  both: {type: object, preserve: true}
  new: {embedded: true}
  finds: [error embedded-resource-added spec +witness]
an embedded resource becomes a free-form object:
  both: {type: object, preserve: true}
  old: {embedded: true}
an embedded resource loses its implicit fields:
  both: {properties: {a: string}}
  old: {embedded: true}
  finds:
    - error field-removed spec.apiVersion +witness
    - error field-removed spec.kind +witness
    - error field-removed spec.metadata +witness
the implicit fields are spelled out:
  old: {root: {properties: {spec: string}}}
  new:
    root:
      properties: {spec: string, kind: string, apiVersion: string, metadata: object}
      required: [metadata, kind]
the implicit fields are left out:
  old: {root: {properties: {spec: string, kind: string, apiVersion: string, metadata: object}}}
  new: {root: {properties: {spec: string}}}
names get shorter:
  old: {root: {type: object}}
  new: {root: {properties: {metadata: {properties: {name: {type: string, maxLength: 63}}}}}}
  finds: [error bound-tightened metadata.name +witness]
names keep the length that the server allows:
  old: {root: {type: object}}
  new: {root: {properties: {metadata: {properties: {name: {type: string, maxLength: 253}}}}}}

# Types and null
integer widens to number: {old: integer, new: number}
string widens to int-or-string: {old: string, new: {intOrString: true}}
object widens to anything: {old: {properties: {a: string}}, new: {preserve: true}}
anything narrows to an object:
  old: {preserve: true}
  new: {type: object, preserve: true}
  finds: [error type-changed spec +witness]
a list becomes an object, which is one finding:
  old: {items: string, nullable: true}
  new: {properties: {a: string}, required: [a]}
  finds: [error type-changed spec +witness]
a number that was always whole becomes an integer:
  old: {type: number, enum: [1, 2]}
  new: {type: integer}
null is no longer an item:
  old: {items: {type: string, nullable: true}}
  new: {items: string}
  finds: [error nullable-removed spec +witness]
null now gets the default:
  both: {type: string, default: a}
  old: {nullable: true}
  finds: [error nullable-removed spec +witness]
null no longer gets the default:
  both: {type: string, default: a}
  new: {nullable: true}
  finds: [warning default-changed spec]
an enum never took null:
  both: {type: string, enum: [a]}
  old: {nullable: true}

# Required
a field becomes required:
  both: {properties: {a: string}}
  new: {required: [a]}
  finds: [error required-added spec.a +witness]
a defaulted field becomes required:
  both: {properties: {a: {type: string, default: x}}}
  new: {required: [a]}
a field that a rule demanded becomes required:
  both: {properties: {a: string}}
  old: {rules: [has(self.a)]}
  new: {required: [a]}
the only field of a non-empty object becomes required:
  both: {properties: {a: string}, minProperties: 1}
  new: {required: [a]}
one of two alternatives becomes required:
  both: {properties: {a: string, b: string}, oneOf: [{required: [a]}, {required: [b]}]}
  new: {required: [a]}
  finds: [error required-added spec.a +witness]
a status field becomes required, which creation cannot show:
  both: {versions: {v1: {subresources: {status: {}}}}}
  old: {root: {properties: {status: {properties: {a: string}}}}}
  new: {root: {properties: {status: {properties: {a: string}, required: [a]}}}}
  finds: [error required-added status.a]

# Enums and bounds
an enum loses a value that the pattern had ruled out:
  both: {type: string, pattern: ^a}
  old: {enum: [a, b]}
  new: {enum: [a]}
a pattern becomes the enum that it was:
  old: {type: string, pattern: ^(on|of+?f)$, maxLength: 3}
  new: {type: string, enum: ["on", "off"]}
a range becomes the enum that it was:
  old: {type: integer, minimum: 1, maximum: 3}
  new: {type: integer, enum: [3, 2, 1]}
a boolean must be true:
  old: boolean
  new: {type: boolean, enum: [true]}
  finds: [error enum-narrowed spec +witness]
limits that every enum value meets:
  both: {type: string, enum: [ab, abc]}
  new: {maxLength: 3, minLength: 2, pattern: ^ab}
a length that one enum value exceeds:
  both: {type: string, enum: [ab, abc]}
  new: {maxLength: 2}
  finds: [error bound-tightened spec +witness]
lengths that the pattern already sets:
  both: {type: string, pattern: "^[a-z]{2,8}$"}
  new: {minLength: 2, maxLength: 8}
a length that the pattern exceeds:
  both: {type: string, pattern: '^v[0-9]+(\.[0-9]+)*$'}
  new: {maxLength: 4096}
  finds: [error bound-tightened spec +witness]
a date was never empty:
  both: {type: string, format: date-time}
  new: {minLength: 1}
a length on bytes:
  both: {type: string, format: byte}
  new: {maxLength: 100}
  finds: [error bound-tightened spec +witness]
a length that a format may or may not exceed:
  both: {type: string, format: mac}
  new: {maxLength: 100}
  finds: [warning bound-tightened spec]
a length too great for a witness:
  old: string
  new: {type: string, maxLength: 1000000}
  finds: [error bound-tightened spec]
limits of zero say nothing:
  old: {items: string}
  new: {items: {type: string, minLength: 0}, minItems: 0}
an exclusive maximum is the next integer down:
  old: {type: integer, maximum: 9}
  new: {type: integer, maximum: 10, exclusiveMaximum: true}
an exclusive minimum of a number is not the next integer up:
  old: {type: number, minimum: 0, exclusiveMinimum: true}
  new: {type: number, minimum: 1}
  finds: [error bound-tightened spec +witness]
a maximum between two multiples:
  both: {type: integer, multipleOf: 10}
  old: {maximum: 1009}
  new: {maximum: 1000}
a smaller step: {old: {type: integer, multipleOf: 4}, new: {type: integer, multipleOf: 2}}
a larger step:
  old: {type: integer, multipleOf: 2}
  new: {type: integer, multipleOf: 4}
  finds: [error bound-tightened spec +witness]
a set cannot outgrow its enum:
  both: {items: {type: string, enum: [a, b, c]}, listType: set}
  new: {maxItems: 3}
a map list gets shorter:
  both:
    items: {properties: {name: {type: string, pattern: "^[a-z]{2}$"}, at: {type: string, format: date}}, required: [name, at]}
    listType: map
    listKeys: [name]
  new: {maxItems: 20}
  finds: [error bound-tightened spec +witness]
a list must not be empty:
  both: {items: string}
  new: {minItems: 1}
  finds: [error bound-tightened spec +witness]
an object cannot outgrow its fields:
  both: {properties: {a: string, b: string}, required: [a]}
  new: {minProperties: 1, maxProperties: 2}
a map gets smaller:
  both: {additionalProperties: integer}
  new: {maxProperties: 3}
  finds: [error bound-tightened spec +witness]

# Patterns and formats
a wider pattern:
  old: {type: string, pattern: "^[a-z]+$"}
  new: {type: string, pattern: "(?i)^[a-z][-a-z0-9]*$"}
the same pattern in other words:
  old: {type: string, pattern: '^\d\d*(ms|s)$'}
  new: {type: string, pattern: '\A[[:digit:]]+m?s\z'}
a pattern narrowed far from its start:
  old: {type: string, pattern: "^sha256:[a-fA-F0-9]{64}$"}
  new: {type: string, pattern: "^sha256:[a-f0-9]{64}$"}
  finds: [error pattern-narrowed spec +witness]
a pattern that matches everything: {old: string, new: {type: string, pattern: ".*"}}
a pattern that misses only line breaks:
  old: string
  new: {type: string, pattern: "^.*$"}
  finds: [error pattern-narrowed spec +witness]
a pattern with word boundaries:
  old: {type: string, pattern: "^[a-z]+$"}
  new: {type: string, pattern: '\b[a-z]+\b'}
  finds: [warning pattern-narrowed spec]
a format that the server ignores: {old: string, new: {type: string, format: colour}}
a wider format: {old: {type: string, format: uuid4}, new: {type: string, format: uuid}}
another format:
  old: {type: string, format: date-time}
  new: {type: string, format: date}
  finds: [error format-narrowed spec +witness]

# Defaults
a default changes:
  old: {type: integer, default: 1}
  new: {type: integer, default: 0}
  finds: [error default-changed spec]
a default is removed:
  old: {type: boolean, default: false}
  new: boolean
  finds: [error default-removed spec]
a default is removed from a required field:
  old: {properties: {a: {type: string, default: x}}, required: [a]}
  new: {properties: {a: string}, required: [a]}
  finds: [error default-removed spec.a +witness]
a default is added:
  old: string
  new: {type: string, default: a}
  finds: [warning default-added spec]
a default is added to a field that was always there:
  old: {properties: {a: string}, required: [a]}
  new: {properties: {a: {type: string, default: x}}, required: [a]}
a default spells out the defaults inside it:
  both: {properties: {a: {type: string, default: x}}}
  old: {default: {}}
  new: {default: {a: x}}
the default of a new field overfills its object:
  old: {properties: {a: string}, maxProperties: 1}
  new: {properties: {a: string, b: {type: string, default: x}}, maxProperties: 1}
  finds: [error default-conflicts spec +witness]
a new default breaks its own rule once it is filled in:
  old: {properties: {a: integer}}
  new:
    properties:
      a: integer
      retry:
        default: {}
        properties: {policy: {type: string, default: Timed}, seconds: integer}
        rules: ["self.?policy.orValue('') != 'Timed' || has(self.seconds)"]
  finds: [error default-conflicts spec.retry +witness]
a new default meets its own rule once it is filled in:
  old: {properties: {a: integer}}
  new:
    properties:
      a: integer
      retry: {default: {}, properties: {limit: {type: integer, default: 3}}, rules: ["self.?limit.orValue(1) > 0"]}
an old field gains a default that its fields make too large:
  old: {properties: {a: {properties: &two {b: {type: integer, default: 1}, c: {type: integer, default: 1}}, maxProperties: 1}}}
  new: {properties: {a: {properties: *two, maxProperties: 1, default: {}}}}
  finds: [warning default-added spec.a, error default-conflicts spec.a +witness]
a new default inside a map is out of bounds:
  old: {additionalProperties: {properties: {a: string}}}
  new: {additionalProperties: {properties: {a: string, weight: {type: integer, minimum: 1, default: 0}}}}
  finds: [error default-conflicts spec.weight +witness]
a new default cannot stay as it is in an update:
  old: {properties: {a: string}}
  new: {properties: {a: string, b: {default: {}, properties: {turn: {type: integer, default: 0}}, rules: ["!has(self.turn) || self.turn > oldSelf.turn"]}}}
  finds: [error default-conflicts spec.b]
the values of a map gain a default that is out of bounds:
  old: {additionalProperties: {type: integer, minimum: 1}}
  new: {additionalProperties: {type: integer, minimum: 1, default: 0}}
  finds: [error default-conflicts spec]
a default takes one side of a union:
  both: {rules: [has(self.a) != has(self.b)]}
  old: {properties: {a: string, b: string}}
  new: {properties: {a: string, b: {type: string, default: x}}}
  finds: [warning default-added spec.b, error default-conflicts spec +witness]

# List and map types
a list becomes a set:
  both: {items: integer}
  new: {listType: set}
  finds: [error duplicates-rejected spec +witness]
a list becomes a map:
  both: {items: {properties: {k: string, v: string}, required: [k]}}
  new: {listType: map, listKeys: [k]}
  finds: [error duplicates-rejected spec +witness]
a list whose rule forbade duplicates becomes a set:
  both: {items: {type: string, maxLength: 9}, maxItems: 9}
  old: {rules: ["self.all(x, self.exists_one(y, x == y))"]}
  new: {listType: set}
  finds: [warning duplicates-rejected spec]
a set becomes atomic:
  both: {items: string}
  old: {listType: set}
  finds: [warning merge-changed spec]
a map list gains a key:
  both: {items: {properties: {k: string, v: string}, required: [k, v]}, listType: map}
  old: {listKeys: [k]}
  new: {listKeys: [k, v]}
  finds: [warning merge-changed spec]
the keys of a map list are reordered:
  both: {items: {properties: {k: string, v: string}, required: [k, v]}, listType: map}
  old: {listKeys: [v, k]}
  new: {listKeys: [k, v]}
a map becomes atomic:
  both: {additionalProperties: string}
  new: {mapType: atomic}
  finds: [warning merge-changed spec]
a map was granular already: {both: {additionalProperties: string}, new: {mapType: granular}}

# Junctors
oneOf is added:
  both: {properties: {a: string, b: string}}
  new: {oneOf: [{required: [a]}, {required: [b]}]}
  finds: [error junctor-narrowed spec +witness]
oneOf gains a branch for a new field:
  old: {properties: {a: string, b: string}, oneOf: [{required: [a]}, {required: [b]}]}
  new:
    properties: {a: string, b: string, c: string}
    oneOf: [{required: [c]}, {required: [b]}, {required: [a]}]
oneOf gains a branch for an old field:
  both: {properties: {a: string, b: string, c: string}}
  old: {oneOf: [{required: [a]}, {required: [b]}]}
  new: {oneOf: [{required: [a]}, {required: [b]}, {required: [c]}]}
  finds: [error junctor-narrowed spec +witness]
oneOf becomes anyOf:
  both: {properties: {a: string, b: string}}
  old: {oneOf: [{required: [a]}, {required: [b]}]}
  new: {anyOf: [{required: [a]}, {required: [b]}]}
anyOf becomes oneOf:
  both: {properties: {a: string, b: string}}
  old: {anyOf: [{required: [a]}, {required: [b]}]}
  new: {oneOf: [{required: [a]}, {required: [b]}]}
  finds: [error junctor-narrowed spec +witness]
a union gains a member:
  old:
    properties: {kind: {type: string, enum: [A, B]}, a: string}
    required: [kind]
    oneOf: [&a {properties: {kind: {enum: [A]}}, required: [a]}, &b {properties: {kind: {enum: [B]}}}]
  new:
    properties: {kind: {type: string, enum: [A, B, C]}, a: string}
    required: [kind]
    oneOf: [*a, *b, {properties: {kind: {enum: [C]}}}]
anyOf gains a format:
  old: {type: string, anyOf: [{format: ipv4}]}
  new: {type: string, anyOf: [{format: ipv6}, {format: ipv4}]}
anyOf loses a format:
  old: {type: string, anyOf: [{format: ipv4}, {format: ipv6}]}
  new: {type: string, anyOf: [{format: ipv4}]}
  finds: [error junctor-narrowed spec +witness]
not is added:
  old: string
  new: {type: string, not: {enum: [root]}}
  finds: [error junctor-narrowed spec +witness]
not forbids less:
  old: {type: string, not: {enum: [root, admin]}}
  new: {type: string, not: {enum: [root]}}
keywords move out of allOf:
  old: {properties: {a: string}, allOf: [{required: [a]}, {properties: {a: {maxLength: 5}}}]}
  new: {properties: {a: {type: string, maxLength: 5}}, required: [a]}
allOf tightens a field:
  both: {properties: {a: string}}
  new: {allOf: [{properties: {a: {maxLength: 5}}}]}
  finds: [error bound-tightened spec.a +witness]

# CEL rules
a rule is added:
  both: {properties: {low: integer, high: integer}, required: [low, high]}
  new: {rules: [self.low <= self.high]}
  finds: [error rule-added spec +witness]
a rule is added to a list:
  both: {items: {properties: {port: integer}, required: [port]}, maxItems: 9}
  new: {rules: ["self.all(p, p.port != 8443)"]}
  finds: [error rule-added spec +witness]
a rule that needs a library is added:
  both: {type: string, maxLength: 20}
  new: {rules: [isQuantity(self)]}
  finds: [error rule-added spec +witness]
a field becomes immutable:
  old: string
  new: {type: string, rules: [self == oldSelf]}
  finds: [error rule-added spec]
a rule with optionalOldSelf also runs on creation:
  old: integer
  new: {type: integer, rules: [{rule: oldSelf.hasValue() || self < 5, optionalOldSelf: true}]}
  finds: [error rule-added spec +witness]
the resource becomes a singleton:
  old: {root: {type: object}}
  new: {root: {type: object, rules: ["self.metadata.name == 'cluster'"]}}
  finds: [error rule-added +witness]
a rule on a new field:
  old: {properties: {a: string}}
  new: {properties: {a: string, b: {type: string, rules: [self == oldSelf, "self != ''"]}}}
a rule about a new field:
  old: {properties: {a: integer}}
  new:
    properties: {a: integer, b: integer}
    rules: ["!has(self.b) || self.b > self.a", has(self.b) == has(oldSelf.b), "self.?b.orValue(1) > 0"]
a rule about a new field of each item:
  old: {items: {properties: {a: integer}}, maxItems: 9}
  new: {items: {properties: {a: integer, b: integer}}, maxItems: 9, rules: ["self.all(i, !has(i.b) || i.b > 0)"]}
a rule about a new member of a union:
  old: {properties: {type: {type: string, enum: [A]}}}
  new:
    properties: {type: {type: string, enum: [A, B]}, b: string}
    rules: ["has(self.type) && self.type == 'B' ? has(self.b) : !has(self.b)"]
a rule that demands a new field:
  old: {properties: {a: string}}
  new: {properties: {a: string, b: string}, rules: [has(self.b)]}
  finds: [error rule-added spec +witness]
a rule that the default of a new field meets:
  old: {properties: {a: string}}
  new: {properties: {a: string, b: {type: integer, default: 3}}, rules: [self.b > 0]}
a rule that needs a library to pass a new default:
  old: {properties: {a: string}}
  new: {properties: {a: string, b: {type: string, maxLength: 9, default: 1Gi}}, rules: [isQuantity(self.b)]}
a rule that fails where a parent is absent:
  old: {properties: {a: {properties: {b: string}}}}
  new: {properties: {a: {properties: {b: string, c: string}}}, rules: ["!has(self.a.c)"]}
  finds: [error rule-added spec +witness]
keywords become rules:
  old: {type: string, maxLength: 9, pattern: "^x[a-z]*$"}
  new: {type: string, maxLength: 9, rules: ["size(self) < 10 && self.startsWith('x')"]}
a fractional minimum, which lets 2 pass, becomes a rule:
  old: {type: number, minimum: 2.5}
  new: {type: number, rules: ["self >= 2.5"]}
  finds: [error rule-added spec +witness]
a rule becomes a fractional maximum, which refuses 2:
  old: {type: number, rules: ["self < 2.5"]}
  new: {type: number, maximum: 2.5, exclusiveMaximum: true}
  finds: [error bound-tightened spec +witness]
a lower minimum that is exclusive refuses 2:
  old: {type: number, minimum: 2.5}
  new: {type: number, minimum: 2.25, exclusiveMinimum: true}
  finds: [error bound-tightened spec +witness]
a lower minimum beside the old one refuses 2:
  both: {type: number, minimum: 2.5}
  new: {allOf: [{minimum: 2.25, exclusiveMinimum: true}]}
  finds: [error bound-tightened spec +witness]
a rule becomes a fractional maximum that takes as much:
  old: {type: number, rules: ["self <= 2.5"]}
  new: {type: number, maximum: 2.5}
a rule stops rounding a large integer:
  old: {type: integer, rules: ["self >= -18014398509481984.0"]}
  new: {type: integer, rules: ["self >= -18014398509481984"]}
  finds: [error rule-changed spec +witness]
a rule becomes a maximum that the server rounds down:
  old: {type: integer, rules: ["self <= 18014398509481985"]}
  new: {type: integer, maximum: 18014398509481985}
  finds: [error bound-tightened spec +witness]
rules become keywords:
  old: {type: string, rules: ["self.size() <= 9", "self.matches('^[a-z]+$')"]}
  new: {type: string, maxLength: 9, pattern: "^[a-z]*$"}
a rule is respelled and split:
  both: {properties: {a: string, b: string}, required: [a, b]}
  old: {rules: ["self.a != 'x' && size(self.b) > size(self.a)"]}
  new: {rules: ['(self.a != "x")', "self.a.size() < self.b.size() // so"]}
a rule is removed: {old: {type: string, rules: [self == oldSelf]}, new: string}
a rule gains an alternative:
  both: {properties: {a: string, b: string, c: string}}
  old: {rules: [has(self.a) || has(self.b)]}
  new: {rules: [has(self.a) || has(self.b) || has(self.c)]}
a rule changes:
  both: {properties: {low: integer, high: integer}, required: [low, high]}
  old: {rules: [self.low <= self.high]}
  new: {rules: [self.low < self.high]}
  finds: [error rule-changed spec +witness]
a rule gives way to an unrelated one:
  both: {properties: {a: string, b: string}}
  old: {rules: [has(self.a)]}
  new: {rules: [has(self.b)]}
  finds: [error rule-added spec +witness]
a witness meets the old rules around it:
  old:
    root:
      rules: &root ["self.metadata.name == 'cluster'"]
      properties:
        spec:
          properties: {mode: &mode {type: string, enum: [A, B]}, url: &url {type: string, maxLength: 99, rules: [isURL(self)]}, b: string}
          required: [mode, url]
          rules: &union ["self.mode == 'B' ? has(self.b) : !has(self.b)"]
  new:
    root:
      rules: *root
      properties:
        spec:
          properties: {mode: *mode, url: *url, b: {type: string, minLength: 1}}
          required: [mode, url]
          rules: *union
  finds: [error bound-tightened spec.b +witness]
a witness passes an old rule that needs a library:
  both: {required: [size]}
  old: {properties: {size: &size {type: string, maxLength: 9, rules: [isQuantity(self)]}, b: string}}
  new: {properties: {size: *size}}
  finds: [error field-removed spec.b +witness]

# Rules that move
a rule moves from a list to its items:
  both: {maxItems: 5}
  old: {items: &short {type: string, maxLength: 50}, rules: ["self.all(net, isCIDR(net))"]}
  new: {items: {<<: *short, rules: [isCIDR(self)]}}
a rule moves from items to their list:
  both: {maxItems: 5}
  old: {items: {<<: *short, rules: [isCIDR(self)]}}
  new: {items: *short, rules: ["self.all(net, isCIDR(net))"]}
a rule moves from a map to its values:
  both: {maxProperties: 5}
  old: {additionalProperties: *short, rules: ["self.all(key, isURL(self[key]))"]}
  new: {additionalProperties: {<<: *short, rules: [isURL(self)]}}
a rule moves three levels down:
  old:
    properties: {ports: {maxItems: 5, items: {properties: {number: integer}}}}
    rules: ["!has(self.ports) || self.ports.all(p, !has(p.number) || p.number % 2 == 0)"]
  new: {properties: {ports: {maxItems: 5, items: {properties: {number: {type: integer, rules: ["self % 2 == 0"]}}}}}}
a rule tightens as it moves down:
  old: {properties: {a: integer}, rules: ["!has(self.a) || self.a > 0"]}
  new: {properties: {a: {type: integer, rules: ["self > 1"]}}}
  finds: [error rule-added spec.a +witness]
a rule loses its condition as it moves down:
  old: {properties: {a: integer, b: string}, rules: ["has(self.b) || self.a > 0"]}
  new: {properties: {a: {type: integer, rules: ["self > 0"]}, b: string}}
  finds: [error rule-added spec.a +witness]
a rule is reworded beyond proof as it moves down:
  old: {properties: {a: integer}, rules: ["!has(self.a) || self.a % 4 == 0"]}
  new: {properties: {a: {type: integer, rules: ["self % 2 == 0"]}}}
  finds: [warning rule-added spec.a]
a rule becomes a keyword further down:
  old: {properties: {a: integer}, rules: ["!has(self.a) || self.a > 0"]}
  new: {properties: {a: {type: integer, minimum: 1}}}
a status loses a value that a rule further up allowed:
  both: {versions: {v1: {subresources: {status: {}}}}}
  old: {root: {properties: {status: {properties: {a: {type: string, enum: [A, B]}, b: string}, rules: ["!has(self.b) || self.a == 'B'"]}}}}
  new: {root: {properties: {status: {properties: {a: {type: string, enum: [A]}, b: string}}}}}
  finds: [error enum-narrowed status.a]
a rule is added below an unrelated one that is removed:
  old: {properties: {a: {properties: {b: string, c: string}}}, rules: ["self.?a.b == oldSelf.?a.b"]}
  new: {properties: {a: {properties: {b: string, c: string}, rules: ["!has(self.c) || !has(oldSelf.c) || self.c.find('x+y+z+') == oldSelf.c.find('x+y+z+')"]}}}
  finds: [error rule-added spec.a]
a limit too large for a witness is lowered below a rule that is removed:
  old: {properties: {a: {items: integer, maxItems: 90000}}, rules: ["!has(self.a) || size(self.a) != 1"]}
  new: {properties: {a: {items: integer, maxItems: 80000}}}
  finds: [error bound-tightened spec.a]
a rule meets absent values as it moves up:
  old: {properties: {a: {type: integer, rules: ["self % 2 == 0"]}}}
  new: {properties: {a: integer}, rules: ["self.a % 2 == 0"]}
  finds: [error rule-added spec +witness]
a rule that moves up is no longer ratcheted with its field:
  old: {properties: {a: {type: integer, rules: ["self % 2 == 0"]}, b: string}}
  new: {properties: {a: integer, b: string}, rules: ["!has(self.a) || self.a % 2 == 0"]}
  finds: [warning rule-added spec]
immutability moves from an object to its fields:
  old: {properties: {a: string, b: {properties: {c: integer}}}, rules: [self == oldSelf]}
  new: {properties: {a: {type: string, rules: [self == oldSelf]}, b: {properties: {c: integer}, rules: [self == oldSelf]}}}
immutability moves from a field to its object:
  old: {properties: {a: {type: string, rules: [self == oldSelf]}}}
  new: {properties: {a: string}, rules: ["!has(oldSelf.a) || !has(self.a) || oldSelf.a == self.a"]}
immutability moves up and forbids setting the field:
  old: {properties: {a: {type: string, rules: [self == oldSelf]}}}
  new: {properties: {a: string}, rules: [self == oldSelf]}
  finds: [error rule-added spec]
a rule repeats that a set has no duplicates:
  both: {items: *short, maxItems: 5, listType: set}
  new: {rules: ["self.all(a, self.exists_one(b, a == b))"]}
  finds: [warning rule-added spec]

# Names, versions and subresources
the scope changes: {old: {crd: {scope: Cluster}}, new: {crd: {}}, finds: [error scope-changed, error immutable-field-changed]}
the kind changes:
  old: {crd: {}}
  new: {crd: {names: {plural: widgets, kind: Gadget}}}
  finds: [error name-changed +witness, error immutable-field-changed]
the list kind changes:
  old: {crd: {}}
  new: {crd: {names: {plural: widgets, kind: Widget, listKind: Widgets}}}
  finds: [error name-changed]
default names are spelled out:
  old: {crd: {}}
  new: {crd: {names: {plural: widgets, kind: Widget, listKind: WidgetList, singular: widget, shortNames: [w]}}}
a short name is removed:
  old: {crd: {names: {plural: widgets, kind: Widget, shortNames: [w]}}}
  new: {crd: {}}
  finds: [error alias-removed]
a version is no longer served:
  old: {versions: {v1: {}, v2: {}}}
  new: {versions: {v1: {}, v2: {served: false}}}
  finds: [error version-removed +witness]
versions are reordered, and another one stores:
  old: {versions: {v1: {}, v2: {}}}
  new: {versions: {v2: {}, v1: {deprecated: true}}}
a version that nobody could reach changes:
  old: {versions: {v1: {}, v2: {served: false}}}
  new: {versions: {v1: {}, v2: {served: false, root: {type: object}}}}
a version that was not served is removed:
  old: {versions: {v1: {}, v2: {served: false}}}
  new: {versions: {v1: {}}}
  finds: [warning stored-version-removed]
the storage version is removed:
  old: {versions: {v2: {served: false}, v1: {}}}
  new: {versions: {v1: {}}}
  finds: [error stored-version-removed]
the new storage version lacks a field:
  old: {versions: {v1: {}}}
  new: {versions: {v2: {root: {type: object}}, v1: {}}}
  finds: [error storage-prunes spec +witness]
a webhook starts converting:
  both: {versions: {v1: {}, v2: {}}}
  new: {crd: {conversion: &webhook {strategy: Webhook, webhook: {clientConfig: {url: "https://127.0.0.1"}, conversionReviewVersions: [v1]}}}}
  finds: [warning conversion-changed]
the new storage version requires a new field:
  old: {versions: {v1: {}}}
  new: {versions: {v2: &demanding {root: {properties: {spec: string, runner: string}, required: [runner]}}, v1: {}}}
  finds: [error storage-demands runner]
a webhook supplies what the new storage version requires:
  old: {versions: {v1: {}}}
  new: {versions: {v2: *demanding, v1: {}}, crd: {conversion: *webhook}}
a default supplies what the new storage version requires:
  old: {versions: {v1: {}}}
  new: {versions: {v2: {root: {properties: {spec: string, runner: {type: string, default: a}}, required: [runner]}}, v1: {}}}
a version that is not stored requires a new field:
  old: {versions: {v1: {}}}
  new: {versions: {v1: {}, v2: *demanding}}
the new storage version makes a field immutable:
  old: {versions: {v1: {}}}
  new: {versions: {v2: {root: {properties: {spec: {type: string, rules: [self == oldSelf]}}}}, v1: {}}}
a rule loses its guard for a status that creation drops:
  both: {versions: &apart {v1: {subresources: {status: {}}}}}
  old:
    root:
      properties: &defaulted {status: {default: {}, properties: {ready: {type: boolean, default: false}}}}
      rules: &guarded ["!has(self.status) || !self.status.ready"]
  new: {root: {properties: *defaulted, rules: &unguarded ["!self.status.ready"]}}
  finds: [error rule-changed +witness]
a rule loses its guard for a status that always has its default:
  old: {root: {properties: *defaulted, rules: *guarded}}
  new: {root: {properties: *defaulted, rules: *unguarded}}
a rule relies on the default of a new status that creation drops:
  both: {versions: *apart}
  old: {root: {type: object}}
  new: {root: {properties: *defaulted, rules: *unguarded}}
  finds: [error rule-added +witness]
a rule for updates relies on the default of the status:
  both: {versions: *apart}
  old: {root: {properties: *defaulted, rules: ["!has(oldSelf.status) || self.status.ready == oldSelf.status.ready"]}}
  new: {root: {properties: *defaulted, rules: [self.status.ready == oldSelf.status.ready]}}
a status that creation drops becomes required:
  both: {versions: *apart}
  old: {root: {properties: *defaulted}}
  new: {root: {properties: *defaulted, required: [status]}}
  finds: [error required-added status +witness]
the status subresource is removed:
  old: {versions: {v1: {subresources: {status: {}}}}}
  new: {versions: {v1: {}}}
  finds: [error subresource-removed]
the status subresource is added:
  both: {root: {properties: {status: {properties: {phase: string}}}}}
  new: {versions: {v1: {subresources: {status: {}}}}}
  finds: [error status-subresource-added status +witness]
the status subresource comes with the status:
  old: {root: {type: object}}
  new: {root: {properties: {status: object}}, versions: {v1: {subresources: {status: {}}}}}
scale reads another field:
  old: {versions: {v1: {subresources: {scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.a}}}}}
  new: {versions: {v1: {subresources: {scale: {specReplicasPath: .spec.b, statusReplicasPath: .status.a}}}}}
  finds: [error scale-changed]
a selectable field is removed:
  old: {versions: {v1: {selectableFields: [{jsonPath: .spec}]}}}
  new: {versions: {v1: {}}}
  finds: [error selectable-field-removed]

# v1beta1
v1 prunes what v1beta1 kept:
  both: {root: {properties: {spec: {properties: {config: object}}}}}
  old: {v1beta1: {}}
  finds: [error unknown-fields-pruned spec.config +witness, error unknown-fields-pruned +witness]
v1 preserves at the root only:
  old: {v1beta1: {}, root: {properties: {spec: {properties: {a: string}}}}}
  new: {root: {properties: {spec: {properties: {a: string}}}, preserve: true}}
  finds: [error unknown-fields-pruned spec +witness]
v1 preserves all that v1beta1 kept:
  old: {v1beta1: {validation: null}}
  new: {root: {type: object, preserve: true}}
v1beta1 pruned already:
  old: {v1beta1: {preserveUnknownFields: false, subresources: {status: {}}}}
  new: {versions: {v1: {subresources: {status: {}}}}}
v1beta1 keeps a field that it no longer declares:
  old: {v1beta1: {}, root: {properties: {spec: {properties: {a: string, b: string}}}}}
  new: {v1beta1: {}, root: {properties: {spec: {properties: {a: string}}}}}
v1beta1 declares one more field:
  old: {v1beta1: {}, root: {properties: {spec: {properties: {a: string}}}}}
  new: {v1beta1: {}, root: {properties: {spec: {properties: {a: string, b: string}}}}}
  finds: [warning field-constrained spec.b +witness]
v1beta1 gets its first schema:
  old: {v1beta1: {validation: null}}
  new: {v1beta1: {}}
  finds: [error field-constrained spec +witness]
the root gets its type:
  old: {v1beta1: {}, root: {type: null, properties: {spec: string}}}
  new: {v1beta1: {}}

# True is not 1
numbers become booleans in an enum:
  both: {preserve: true}
  old: {enum: [0, 1]}
  new: {enum: [false, true]}
  finds: [error enum-narrowed spec +witness]
a number becomes a boolean in a default:
  old: {type: object, preserve: true, default: {a: 0}}
  new: {type: object, preserve: true, default: {a: false}}
  finds: [error default-changed spec]

# Limits that the server cuts to an int64
a maximum that overflows refuses every integer:
  both: {type: integer}
  new: {maximum: 9223372036854775807}
  finds: [error bound-tightened spec +witness]
a fractional factor refuses every integer:
  both: {type: integer}
  new: {multipleOf: 0.5}
  finds: [error bound-tightened spec +witness]

# Demands that stay, over values that change
a rule compares strings where it compared durations:
  both: {rules: ["self.a <= self.b"], required: [a, b]}
  old: {properties: {a: {type: string, format: duration}, b: {type: string, format: duration}}}
  new: {properties: {a: string, b: string}}
  finds: [error rule-changed spec +witness]
a rule sees a double where it saw an integer:
  both: {rules: ["type(self) == int"]}
  old: {type: integer}
  new: {type: number}
  finds: [error rule-changed spec +witness]
a rule does not mention the field that is retyped:
  both: {rules: ["has(self.a)"]}
  old: {properties: {a: string, b: integer}}
  new: {properties: {a: string, b: number}}
a rule counts the nulls that a map now keeps:
  both: {rules: ["size(self) < 3"]}
  old: {additionalProperties: integer}
  new: {additionalProperties: {type: integer, nullable: true}}
  finds: [warning rule-changed spec]
a looser rule counts the nulls that a map now fills in:
  old: {additionalProperties: integer, rules: ["size(self) < 3"]}
  new: {additionalProperties: {type: integer, default: 1}, rules: ["size(self) < 4"]}
  finds: [warning rule-changed spec]
maxProperties counts the nulls that a map now keeps:
  both: {maxProperties: 3}
  old: {additionalProperties: integer}
  new: {additionalProperties: {type: integer, nullable: true}}
  finds: [warning bound-tightened spec]
a rule that selects a field takes its null for absent:
  both: {rules: ["!has(self.a) || self.a > 0", "!has(self.m) || has(self.a)"]}
  old: {properties: {a: integer, m: {additionalProperties: integer}}}
  new: {properties: {a: {type: integer, nullable: true}, m: {additionalProperties: {type: integer, nullable: true}}}}
an immutable object keeps a null further down:
  both: {rules: [self == oldSelf]}
  old: {properties: {a: {properties: {b: string}}}}
  new: {properties: {a: {properties: {b: {type: string, nullable: true}}}}}
  finds: [warning rule-changed spec]
an immutable object starts to keep unknown fields:
  both: {properties: {a: string}, rules: [self == oldSelf]}
  new: {preserve: true}
  finds: [warning rule-changed spec]
an immutable object keeps a field that it no longer declares:
  both: {preserve: true, rules: [self == oldSelf]}
  old: {properties: {a: string, b: string}}
  new: {properties: {a: string}}
  finds: [warning rule-changed spec]
an immutable object is no longer a resource:
  both: {type: object, preserve: true, rules: [self == oldSelf]}
  old: {embedded: true}
  finds: [warning rule-changed spec]
an immutable object gains a field with a default:
  both: {rules: [self == oldSelf]}
  old: {properties: {a: string}}
  new: {properties: {a: string, b: {type: integer, default: 1}}}
an immutable object gains a default that differs from itself:
  both: {rules: [self == oldSelf]}
  old: {properties: {a: string}}
  new: {properties: {a: string, b: {items: {type: string, format: date}, listType: set, default: ["2020-01-31"]}}}
  finds: [error rule-changed spec]
a rule compares times where it compared strings:
  both: {type: string, maxLength: 40, rules: [self == oldSelf]}
  old: {format: datetime}
  new: {format: date-time}
  finds: [error rule-changed spec]
two strings of an enum become one duration:
  both: {type: string, enum: [1h, 60m], rules: [self != oldSelf]}
  new: {format: duration}
  finds: [error rule-changed spec]
a library compares items that are retyped:
  both: {maxItems: 3, rules: ["sets.contains(self, oldSelf)"]}
  old: {items: {properties: {a: {type: string, format: duration}}}}
  new: {items: {properties: {a: string}}}
  finds: [error rule-changed spec]
a rule sees an integer as before where strings are allowed too:
  both: {rules: ["self != 0"]}
  old: {type: integer}
  new: {intOrString: true}
a null now counts as a member of a union:
  both: {oneOf: [{required: [a]}, {required: [b]}]}
  old: {properties: {a: string, b: string}}
  new: {properties: {a: {type: string, nullable: true}, b: string}}
  finds: [warning junctor-narrowed spec]
a null can only help to meet anyOf:
  both: {anyOf: [{required: [a]}, {required: [b]}]}
  old: {properties: {a: string, b: string}}
  new: {properties: {a: {type: string, nullable: true}, b: string}}
an enum from further up refuses null:
  both: {properties: {a: {type: boolean, nullable: true}}}
  new: {allOf: [{properties: {a: {enum: [true, false]}}}]}
  finds: [error nullable-removed spec.a +witness]
a new default breaks a junctor further up:
  both: {anyOf: [{properties: {a: {maxProperties: 1}}}]}
  old: {properties: {a: {properties: {b: string}}}}
  new: {properties: {a: {properties: {b: string, c: {type: string, default: x}}}}}
  finds: [error default-conflicts spec +witness]

# Defaults of members
items lose their default:
  old: {items: {type: string, default: x}}
  new: {items: string}
  finds: [error default-removed spec]
items with a default become nullable:
  old: {items: {type: string, default: x}}
  new: {items: {type: string, default: x, nullable: true}}
  finds: [warning default-changed spec]
the values of a map get another default:
  old: {additionalProperties: {type: string, default: x}}
  new: {additionalProperties: {type: string, default: z}}
  finds: [error default-changed spec]

# Another storage version
the new storage version only validates more:
  both: {root: {properties: {spec: {additionalProperties: {type: string, nullable: true}}}}}
  old: {versions: {v1: {}}}
  new: {versions: {v2: {root: {properties: {spec: {additionalProperties: {type: integer, nullable: true, enum: [1]}}}}}, v1: {}}}
  finds: [error storage-demands spec, error storage-demands spec]
the new storage version has a scalar for an object:
  both: {root: {properties: {spec: {items: {properties: {a: string}}}}}}
  old: {versions: {v1: {}}}
  new: {versions: {v2: {root: {properties: {spec: {items: string}}}}, v1: {}}}
  finds: [error storage-prunes spec.a +witness, error storage-demands spec]
the new storage version drops nulls:
  both: {root: {properties: {spec: {type: string, nullable: true}}}}
  old: {versions: {v1: {}}}
  new: {versions: {v2: {root: {properties: {spec: string}}}, v1: {}}}
  finds: [error storage-prunes spec]
the new storage version declares part of a free-form object:
  both: {root: {properties: {spec: {type: object, preserve: true}}}}
  old: {versions: {v1: {}}}
  new: {versions: {v2: {root: {properties: {spec: {preserve: true, properties: {a: {properties: {b: string}}}}}}}, v1: {}}}
  finds: [error storage-prunes spec.a +witness]
the new storage version has a default:
  old: {versions: {v1: {}}}
  new: {versions: {v2: {root: {properties: {spec: {type: string, default: x}}}}, v1: {}}}
  finds: [warning default-added spec]
only the old storage version had a default:
  old: {versions: {v0: {served: false, root: {properties: {spec: {type: string, default: x}}}}, v1: {}}}
  new: {versions: {v2: {}, v1: {}, v0: {served: false}}}
  finds: [error default-removed spec]
the old storage version had a field that no client could reach:
  old: {versions: {v0: {served: false, root: {properties: {spec: string, a: string}}}, v1: {}}}
  new: {versions: {v2: {}, v1: {}, v0: {served: false}}}

# Scale
scale reads a field that could be a percentage:
  both: {root: {properties: {spec: {properties: {a: {intOrString: true}}}}}}
  new: {versions: {v1: {subresources: {scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.a}}}}}
  finds: [error scale-conflicts spec.a +witness]
scale reads its selector from an object:
  both: {root: {properties: {spec: {properties: {a: integer, b: {additionalProperties: string}}}}}}
  old: {versions: {v1: {subresources: {scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.a}}}}}
  new: {versions: {v1: {subresources: {scale: {specReplicasPath: .spec.a, statusReplicasPath: .status.a, labelSelectorPath: .spec.b}}}}}
  finds: [error scale-conflicts spec.b +witness]

# Nulls that are now kept
an enum refuses the null that was dropped:
  both: {type: string, enum: [a, b]}
  new: {nullable: true}
  finds: [warning enum-narrowed spec]
an enum that lists null refuses it too:
  old: {type: string, enum: [a]}
  new: {type: string, enum: [a, null], nullable: true}
  finds: [warning enum-narrowed spec]
an enum refuses the null that got the default:
  both: {required: [a]}
  old: {properties: {a: {type: string, enum: [x], default: x}}}
  new: {properties: {a: {type: string, enum: [x], default: x, nullable: true}}}
  finds: [warning enum-narrowed spec.a]
the null of a required enum was refused before:
  both: {required: [a]}
  old: {properties: {a: {type: string, enum: [x]}}}
  new: {properties: {a: {type: string, enum: [x], nullable: true}}}
the enum of a map's values refuses the null that was dropped:
  old: {additionalProperties: {type: string, enum: [x]}}
  new: {additionalProperties: {type: string, enum: [x], nullable: true}}
  finds: [warning enum-narrowed spec]
a null item was refused before:
  old: {items: {type: string, enum: [x]}}
  new: {items: {type: string, enum: [x], nullable: true}}
an enum from further up refuses the null that was dropped:
  both: {allOf: [{properties: {a: {enum: [x]}}}]}
  old: {properties: {a: string}}
  new: {properties: {a: {type: string, nullable: true}}}
  finds: [warning enum-narrowed spec.a]
an enum of objects sees a null further down:
  both: {enum: [{a: {}}]}
  old: {properties: {a: {properties: {b: string}}}}
  new: {properties: {a: {properties: {b: {type: string, nullable: true}}}}}
  finds: [warning enum-narrowed spec]
maxProperties counts a null field:
  both: {maxProperties: 1}
  old: {properties: {a: string, b: string}}
  new: {properties: {a: {type: string, nullable: true}, b: string}}
  finds: [warning bound-tightened spec]
maxProperties has room for a null field:
  both: {maxProperties: 2}
  old: {properties: {a: string, b: string}}
  new: {properties: {a: {type: string, nullable: true}, b: string}}
a junctor counts a null field:
  both: {not: {minProperties: 2}}
  old: {properties: {a: string, b: string}}
  new: {properties: {a: {type: string, nullable: true}, b: string}}
  finds: [warning junctor-narrowed spec]
a looser junctor sees a null field:
  old: {properties: {a: string, b: string}, not: {required: [a]}}
  new: {properties: {a: {type: string, nullable: true}, b: string}, not: {required: [a, b]}}
  finds: [warning junctor-narrowed spec]

# Defaults of `self` and of `oldSelf`
only the served version of an immutable object gains a default:
  old: &frozen_versions
    root: &frozen {properties: {spec: {properties: {a: string}, rules: [self == oldSelf]}}}
    versions: {v1: {}, v2: {}}
  new:
    root: *frozen
    versions:
      v1: {}
      v2: &defaulting {root: {properties: {spec: {properties: {a: string, b: {type: integer, default: 1}}, rules: [self == oldSelf]}}}}
  finds: [error default-conflicts spec.b]
the storage version of an immutable object gains the field without its default:
  old: *frozen_versions
  new:
    root: &declaring {properties: {spec: {properties: {a: string, b: integer}, rules: [self == oldSelf]}}}
    versions: {v1: {}, v2: *defaulting}
  finds: [error default-conflicts spec.b]
only the storage version of an immutable object gains a default:
  old: *frozen_versions
  new: {root: *declaring, versions: {v1: *defaulting, v2: {}}}
  finds: [error default-conflicts spec.b]
the served version prunes the stored default of an immutable object:
  old: *frozen_versions
  new: {root: *frozen, versions: {v1: *defaulting, v2: {}}}
both versions of an immutable object gain a default:
  old: *frozen_versions
  new: {versions: {v1: *defaulting, v2: *defaulting}}
objects of the old storage version lack the default of an immutable object:
  old: *frozen_versions
  new: {root: *frozen, versions: {v2: *defaulting, v1: {}}}
  finds: [warning default-conflicts spec.b]
only the served version gains a default that no rule compares:
  both: {root: {properties: {spec: {properties: {a: string}, rules: [self.a == oldSelf.a]}}}}
  old: {versions: {v1: {}, v2: {}}}
  new: {versions: {v1: {}, v2: {root: {properties: {spec: {properties: {a: string, b: {type: integer, default: 1}}, rules: [self.a == oldSelf.a]}}}}}}

# What an old rule does not imply
immutability moves down and changes sides where unknown fields are kept:
  old: {properties: {a: {properties: {b: string}, preserve: true}}, rules: [oldSelf == self]}
  new: {properties: {a: {properties: {b: string}, preserve: true, rules: [self == oldSelf]}}}
  finds: [warning rule-added spec.a]
immutability moves down to a string and changes sides:
  old: {properties: {a: string}, rules: [oldSelf == self]}
  new: {properties: {a: {type: string, rules: [self == oldSelf]}}}
immutability moves down to a field that equality overlooked:
  old: {properties: {a__dot__b: integer}, rules: [self == oldSelf]}
  new: {properties: {a__dot__b: {type: integer, rules: [self == oldSelf]}}}
  finds: [error rule-added spec.a__dot__b]
a rule sees whole numbers become integers:
  both: {enum: [4, 5], rules: [type(self) == double]}
  old: {type: number}
  new: {type: integer}
  finds: [error rule-changed spec +witness]
a rule sees the strings of an int-or-string become durations:
  both: {rules: [self.a <= self.b]}
  old: {properties: {a: &either {intOrString: true, enum: [5m, 10m]}, b: *either}}
  new: {properties: {a: &duration {type: string, format: duration, enum: [5m, 10m]}, b: *duration}}
  finds: [error rule-changed spec +witness]
a rule moves up from the nullable values of a map that becomes an object:
  old: {items: {additionalProperties: {type: integer, nullable: true, rules: [self < 9]}, required: [k], maxProperties: 5}, maxItems: 5}
  new: {items: {properties: {k: {type: integer, nullable: true}}, required: [k], preserve: true, rules: [self.k < 9]}, maxItems: 5}
  finds: [error rule-added spec +witness]

# Whole numbers
a looser limit cuts off the integer zero:
  old: {type: number, maximum: 0}
  new: {type: number, maximum: 0.5, exclusiveMaximum: true}
  finds: [error bound-tightened spec +witness]

# Values that only an update can set
an enum loses a value that no new object could have:
  both: {type: string, rules: &starts_pending [{rule: "oldSelf.hasValue() || self == 'Pending'", optionalOldSelf: true}]}
  old: {enum: [Pending, Active, Retired]}
  new: {enum: [Pending, Active]}
  finds: [error enum-narrowed spec]
a field that starts as false becomes immutable:
  old: {type: boolean, rules: [&starts_false {rule: "oldSelf.hasValue() || !self", optionalOldSelf: true}]}
  new: {type: boolean, rules: [*starts_false, self == oldSelf]}
  finds: [error rule-added spec]
a rule for new objects comes to hold in updates too:
  both: {type: string, enum: [Pending, Active]}
  old: {rules: *starts_pending}
  new: {rules: ["self == 'Pending'"]}
  finds: [error rule-added spec]

# Fields that storage has already
an immutable object gains the storage version's field without its default:
  old: &hiding {root: *frozen, versions: {v1: *defaulting, v2: {}}}
  new: {root: *declaring, versions: {v1: *defaulting, v2: {}}}
  finds: [error default-conflicts spec.b]
an immutable object gains the storage version's field and its default:
  old: *hiding
  new: {versions: {v1: *defaulting, v2: *defaulting}}
  finds: [warning rule-changed spec.b]
a rule on a new field meets the storage version's default:
  old: {root: {properties: {spec: {properties: {a: string}}}}, versions: {v1: {}, v2: {}}}
  new:
    root: {properties: {spec: {properties: {a: string, b: integer}, rules: ["!has(self.a) || !has(self.b)"]}}}
    versions: {v1: &default_alone {root: {properties: {spec: {properties: {a: string, b: {type: integer, default: 1}}}}}}, v2: {}}
  finds: [warning rule-changed spec.b]
a version gains the storage version's field, which no rule reads:
  old: {root: {properties: {spec: {properties: {a: string}}}}, versions: {v1: *default_alone, v2: {}}}
  new: {versions: {v1: *default_alone, v2: *default_alone}}

# Rules that come with other changes
a rule limits only the new member of an enum:
  old: {items: {type: string, enum: [A, B]}, maxItems: 3}
  new: {items: {type: string, enum: [A, B, All]}, maxItems: 3, rules: ["!('All' in self) || size(self) == 1"]}
  finds: [warning rule-added spec]
a rule takes the place of minProperties:
  both: {properties: {a: string, b: string}}
  old: {minProperties: 1}
  new: {rules: [has(self.a) || has(self.b)]}
  finds: [warning rule-added spec]
a rule demands more than minProperties did:
  both: {properties: {a: string, b: string}}
  old: {minProperties: 1}
  new: {rules: [has(self.a)]}
  finds: [error rule-added spec +witness]
a rule on a new field of a map's values:
  both: {maxProperties: 9}
  old: {additionalProperties: {properties: {min: integer}}}
  new:
    additionalProperties: {properties: {min: integer, max: integer}}
    rules: ["self.all(k, !has(self[k].max) || self[k].max >= self[k].min)"]
a rule on an old field of a map's values:
  both: {maxProperties: 9, additionalProperties: {properties: {min: integer}}}
  new: {rules: ["self.all(k, !has(self[k].min) || self[k].min > 0)"]}
  finds: [error rule-added spec +witness]
a rule tests what another one parses:
  both: {type: string, maxLength: 20}
  old: {rules: ["quantity(self).isGreaterThan(quantity('0'))"]}
  new: {rules: ["quantity(self).isGreaterThan(quantity('0'))", isQuantity(self)]}
a field is required that a rule above needs:
  both: {maxItems: 5, rules: ["self.all(x, x.name != '')"]}
  old: {items: {properties: {name: *short}}}
  new: {items: {properties: {name: *short}, required: [name]}}
a field is required that a rule above only guards:
  both: {maxItems: 5, rules: ["self.all(x, !has(x.name) || x.name != '')"]}
  old: {items: {properties: {name: *short}}}
  new: {items: {properties: {name: *short}, required: [name]}}
  finds: [error required-added spec.name +witness]
a bound repeats a rule above:
  both: {rules: ["!has(self.a) || self.a > 0"]}
  old: {properties: {a: integer}}
  new: {properties: {a: {type: integer, minimum: 1}}}
a bound goes past a rule above:
  both: {rules: ["!has(self.a) || self.a > 0"]}
  old: {properties: {a: integer}}
  new: {properties: {a: {type: integer, minimum: 2}}}
  finds: [error bound-tightened spec.a +witness]
keywords repeat rules above, however those are put:
  both:
    rules: ["!has(self.a) || self.a != ''", "self.?b.orValue(1) > 0", "!has(self.m) || self.m.all(k, self.m[k].startsWith('x'))"]
  old: {properties: {a: *short, b: integer, m: {maxProperties: 5, additionalProperties: *short}}}
  new:
    properties:
      a: {type: string, maxLength: 50, minLength: 1}
      b: {type: integer, minimum: 0, exclusiveMinimum: true}
      m: {maxProperties: 5, additionalProperties: {type: string, maxLength: 50, pattern: ^x}}
fractional bounds repeat rules above:
  both: {rules: ["!has(self.a) || self.a >= 0.5", "!has(self.b) || self.b <= -0.5"]}
  old: {properties: {a: number, b: number}}
  new: {properties: {a: {type: number, minimum: 0.5}, b: {type: number, maximum: -0.5}}}
a fractional bound takes the place of its rule:
  old: {type: number, rules: [self >= 0.5]}
  new: {type: number, minimum: 0.5}
a rule above bounds a value only while another is set:
  both: {rules: ["!has(self.a) || !has(self.b) || self.a > 0"]}
  old: {properties: {a: integer, b: integer}}
  new: {properties: {a: {type: integer, minimum: 1}, b: integer}}
  finds: [error bound-tightened spec.a +witness]
a rule above bounds a map's keys and not its values:
  both: {maxProperties: 5, rules: ["self.all(k, size(k) < 30)"]}
  old: {additionalProperties: *short}
  new: {additionalProperties: {type: string, maxLength: 29}}
  finds: [error bound-tightened spec +witness]
a map's key is required that a rule above only seems to name:
  both: {rules: ["!has(self.m) || has(self.m.x__dash__y)"]}
  old: {properties: {m: {additionalProperties: string}}}
  new: {properties: {m: {additionalProperties: string, required: [x-y]}}}
  finds: [error required-added spec.m.x-y]
a default takes a map past the size that a rule above allowed:
  old: {properties: {m: {additionalProperties: string}}, rules: ["!has(self.m) || size(self.m) <= 1"]}
  new: {properties: {m: {properties: {x: {type: string, default: d}}, preserve: true, maxProperties: 1}}}
  finds: [error bound-tightened spec.m +witness, warning bound-tightened spec.m]

# A served version gains a field that storage has
an immutable value lies inside it:
  old:
    root: {properties: {spec: {properties: {a: string}}}}
    versions:
      v1: &holds_frozen {root: {properties: {spec: {properties: {a: string, o: {default: {}, properties: {b: {type: integer, default: 1, rules: [self == oldSelf]}}}}}}}}
      v2: {}
  new: {versions: {v1: *holds_frozen, v2: *holds_frozen}}
  finds: [warning rule-changed spec.o]
storage kept it as an unknown field:
  old:
    root: {properties: {spec: {properties: {a: string}, rules: [self == oldSelf]}}}
    versions: {v1: &keeps_all {root: {properties: {spec: {properties: {a: string}, preserve: true}}}}, v2: {}}
  new:
    root: {properties: {spec: {properties: {a: string, b: integer}, rules: [self == oldSelf]}}}
    versions: {v1: *keeps_all, v2: {}}
  finds: [warning rule-changed spec.b]
the served field is narrower than the stored one:
  old:
    root: {properties: {spec: {properties: {a: string}}}}
    versions: {v1: &stores_both {root: {properties: {spec: {properties: {a: string, b: integer}}}}}, v2: {}}
  new:
    root: {properties: {spec: {properties: {a: string, b: {type: integer, maximum: 1}}}}}
    versions: {v1: *stores_both, v2: {}}
  finds: [warning field-constrained spec.b]
the served object counts its fields:
  old: {root: {properties: {spec: {properties: {a: string}, maxProperties: 1}}}, versions: {v1: *stores_both, v2: {}}}
  new: {root: {properties: {spec: {properties: {a: string, b: integer}, maxProperties: 1}}}, versions: {v1: *stores_both, v2: {}}}
  finds: [warning field-constrained spec.b]
