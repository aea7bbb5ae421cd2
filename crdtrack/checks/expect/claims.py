"""What an expectation can claim, and reading claims from its keys. A likely slip is refused."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.text import did_you_mean
from crdtrack.schema.objects.scalars import search
from crdtrack.schema.objects.values import shown
from crdtrack.schema.patterns import pattern_problem

ELEMENTS = "[]"
"""After a field's name: the items of that array, or the values of that map."""
HEADER_KEYS = ("name", "crd", "version", "note")
_ABOUT_A_FIELD = (
    *("exists", "required", "has", "lacks", "enum_includes", "enum_excludes"),
    *("description_matches", "rule_matches"),
)
_OLD = ("from", "from_stored")
_ABOUT_A_PART = ("includes", "excludes", "is")
_BESIDE = {
    "field": _ABOUT_A_FIELD,
    "definition": _ABOUT_A_PART,
    "accepted": _OLD,
    "rejected": (*_OLD, "at", "message"),
    "preserved": _OLD,
}
"""The keys that may stand beside each subject of a claim."""
_CLAIM_KEYS = tuple(dict.fromkeys(key for each in _BESIDE for key in (each, *_BESIDE[each])))
_COLUMN_KEYS = ("name", "type", "jsonPath", "priority", "format", "description")
_EXTENSIONS = (
    *("embedded-resource", "int-or-string", "list-map-keys", "list-type", "map-type"),
    *("preserve-unknown-fields", "validations"),
)
_KEYWORDS = (
    *("type", "format", "description", "title", "default", "example", "externalDocs", "nullable"),
    *("enum", "pattern", "minLength", "maxLength", "minimum", "maximum", "multipleOf"),
    *("exclusiveMinimum", "exclusiveMaximum", "items", "minItems", "maxItems", "uniqueItems"),
    *("properties", "additionalProperties", "required", "minProperties", "maxProperties"),
    *("allOf", "anyOf", "oneOf", "not"),
    *(f"x-kubernetes-{name}" for name in _EXTENSIONS),
)
_FIELD_PATH = r"^[^\s.\[\]]+(\[\])*(\.[^\s.\[\]]+(\[\])*)*$"
_OBJECT_PATH = _FIELD_PATH.replace(r"(\[\])", r"(\[\d*\])")


@dataclass(frozen=True)
class FieldClaim:
    path: str
    """As `explain` spells it; empty for the resource itself."""
    exists: bool = True
    required: bool | None = None
    keywords: tuple[str, ...] = ()
    values: dict[str, Any] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()
    enum_includes: tuple[Any, ...] = ()
    enum_excludes: tuple[Any, ...] = ()
    description_matches: str = ""
    rule_matches: str = ""


class Fate(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    PRESERVED = "preserved"


@dataclass(frozen=True)
class ExampleClaim:
    fate: Fate
    example: dict[str, Any]
    at: str = ""
    """Where a rejected example must be found wrong."""
    message: str = ""
    """What the server's reply to a rejected example must contain."""
    old: dict[str, Any] | None = None
    """The object that the example updates."""
    old_is_stored: bool = False
    """It is there from before, whether or not it could be created now."""

    @property
    def version(self) -> str:
        """Empty unless an object names one."""
        stated = self.example.get("apiVersion") or (self.old or {}).get("apiVersion", "")
        return str(stated.partition("/")[2])


class Part(StrEnum):
    SERVED_VERSIONS = "served_versions"
    STORAGE_VERSION = "storage_version"
    SHORT_NAMES = "short_names"
    CATEGORIES = "categories"
    PRINTER_COLUMNS = "printer_columns"
    SUBRESOURCES = "subresources"
    SELECTABLE_FIELDS = "selectable_fields"


@dataclass(frozen=True)
class DefinitionClaim:
    part: Part
    includes: tuple[Any, ...] = ()
    excludes: tuple[Any, ...] = ()
    exactly: tuple[Any, ...] | None = None


Claim = FieldClaim | ExampleClaim | DefinitionClaim


class Miss(NamedTuple):
    """A claim that is false in one version of the CRD or, with `in_doubt`, not shown to be true."""

    rule: str
    message: str
    path: str = ""
    field: str = ""
    in_doubt: bool = False


def claims_a_presence(claim: Claim) -> bool:
    """Whether a missing version or schema makes the claim false, rather than empty."""
    if isinstance(claim, FieldClaim):
        return claim.exists
    if isinstance(claim, DefinitionClaim):
        return bool(claim.includes or claim.exactly)
    return claim.fate is not Fate.REJECTED


_NATURAL_GUESSES = {
    "absent": "write `exists: false`",
    "path": "did you mean field?",
    "description": "did you mean description_matches?",
    "example": "put the object under accepted, rejected or preserved",
    "object": "put the object under accepted, rejected or preserved",
    "survives": "did you mean preserved?",
    "apiVersion": "did you mean version?",
    "bug": "did you mean note?",
    **dict.fromkeys(("old", "initial"), "did you mean from?"),
    **{str(part): f"write `definition: {part}`, and `includes` beside it" for part in Part},
}


def read_claims(document: dict[str, Any]) -> tuple[Claim, ...]:
    _refuse_unknown_keys(document, (*HEADER_KEYS, "all", *_CLAIM_KEYS))
    inline = {key: value for key, value in document.items() if key not in HEADER_KEYS}
    if "all" not in inline:
        return (_claim(inline),)
    listed = inline.pop("all")
    if inline:
        raise BadInput(f"`{next(iter(inline))}` is beside `all`; move it into an item of `all`")
    if not (isinstance(listed, list) and listed):
        raise BadInput("`all` must be a list of claims, each starting with `- `")
    return tuple(_listed_claim(entry, number) for number, entry in enumerate(listed, 1))


def text_of(entry: dict[str, Any], key: str) -> str:
    """The text under a key; empty if the key is not there."""
    value = entry.get(key, "")
    if key in entry and not (isinstance(value, str) and value):
        advice = "" if value in (None, "") else "; put it in quotes"
        raise BadInput(f"`{key}` must be some text, but is {shown(value)}{advice}")
    return str(value)


def _listed_claim(entry: Any, number: int) -> Claim:
    try:
        if not isinstance(entry, dict):
            raise BadInput("it must be a mapping, such as `field: spec.size` and `exists: true`")
        _refuse_unknown_keys(entry, _CLAIM_KEYS)
        return _claim(entry)
    except BadInput as error:
        raise BadInput(f"claim {number}: {error}") from error


def _refuse_unknown_keys(entry: dict[str, Any], known: Collection[str]) -> None:
    for key in entry:
        if key in known:
            continue
        if key in HEADER_KEYS:
            raise BadInput(f"`{key}` belongs beside `all`, not inside it")
        guess = _NATURAL_GUESSES.get(key, "put it under `has`" if key in _KEYWORDS else "")
        hint = f"; {guess}" if guess else did_you_mean(key[:60], known)
        raise BadInput(f"unknown key {shown(key)}{hint or '; the keys are ' + ', '.join(known)}")


def _claim(entry: dict[str, Any]) -> Claim:
    subjects = [key for key in _BESIDE if key in entry]
    if not subjects:
        raise BadInput(
            "a claim needs `field` (`field: .` is the resource itself), `definition`, "
            "or an object under `accepted`, `rejected` or `preserved`"
        )
    subject = subjects[0]
    if len(subjects) > 1:
        raise BadInput(f"`{subject}` and `{subjects[1]}` are two claims; list them under `all`")
    for key in sorted(entry.keys() - {subject, *_BESIDE[subject]}):
        if key in _ABOUT_A_FIELD:
            raise BadInput(f"beside `{subject}` there can be no claim about a field; use `all`")
        fitting = " or ".join(f"`{each}`" for each in _BESIDE if key in _BESIDE[each])
        raise BadInput(f"`{key}` goes with {fitting} only")
    if subject == "definition":
        return _definition_claim(entry)
    return _field_claim(entry) if subject == "field" else _example_claim(entry, Fate(subject))


def _field_claim(entry: dict[str, Any]) -> FieldClaim:
    path, has = _path(entry, "field", _FIELD_PATH), entry.get("has")
    if len(entry) == 1:
        raise BadInput(f"nothing is claimed of the field; add one of {', '.join(_ABOUT_A_FIELD)}")
    exists = _flag(entry, "exists") is not False
    if not exists and len(entry) > 2:
        raise BadInput("with `exists: false` nothing else can be claimed of the field")
    if (not path or path.endswith("]")) and (not exists or "required" in entry):
        raise BadInput("only a field with a name can be absent, required or optional")
    keywords = _keywords(entry, "has")
    return FieldClaim(
        path,
        exists,
        _flag(entry, "required"),
        keywords=() if isinstance(has, dict) else keywords,
        values=has if isinstance(has, dict) else {},
        lacks=_keywords(entry, "lacks"),
        enum_includes=_one_or_more(entry, "enum_includes"),
        enum_excludes=_one_or_more(entry, "enum_excludes"),
        description_matches=_pattern(entry, "description_matches"),
        rule_matches=_pattern(entry, "rule_matches"),
    )


def _example_claim(entry: dict[str, Any], fate: Fate) -> ExampleClaim:
    example, olds = _object(entry, fate), [_object(entry, key) for key in _OLD if key in entry]
    if len(olds) > 1:
        raise BadInput("give `from` or `from_stored`, not both")
    for old in olds:
        stated = [{**obj, **obj.get("metadata", {})} for obj in (old, example)]
        for key in ("apiVersion", "name", "namespace"):
            if all(key in each for each in stated) and stated[0][key] != stated[1][key]:
                raise BadInput(f"an update cannot change `{key}`; leave it out of `{fate}`")
    at, message = _path(entry, "at", _OBJECT_PATH), text_of(entry, "message")
    return ExampleClaim(fate, example, at, message, next(iter(olds), None), "from_stored" in entry)


def _object(entry: dict[str, Any], key: str) -> dict[str, Any]:
    example = entry[key]
    if not isinstance(example, dict):
        raise BadInput(f"`{key}` must hold the object itself, such as `spec: {{size: 3}}`")
    for name in ("apiVersion", "kind"):
        text_of(example, name)
    if not isinstance(example.get("metadata", {}), dict):
        raise BadInput("the example's `metadata` must be a mapping")
    if "at" in example:
        raise BadInput(f"`at` is inside the example; indent it like `{key}`")
    return example


def _definition_claim(entry: dict[str, Any]) -> DefinitionClaim:
    name, parts = text_of(entry, "definition"), list(map(str, Part))
    if name not in parts:
        hint = did_you_mean(name[:60], parts) or f"; the parts are {', '.join(parts)}"
        raise BadInput(f"the definition has no part {shown(name)}{hint}")
    if len(entry) == 1:
        raise BadInput(f"nothing is claimed of {name}; add one of {', '.join(_ABOUT_A_PART)}")

    def members(key: str) -> tuple[Any, ...]:
        return tuple(_member(Part(name), each, key) for each in _one_or_more(entry, key))

    exactly = None if "is" not in entry else () if entry["is"] == [] else members("is")
    return DefinitionClaim(Part(name), members("includes"), members("excludes"), exactly)


def _member(part: Part, stated: Any, key: str) -> Any:
    if part is Part.PRINTER_COLUMNS and isinstance(stated, dict) and stated:
        for unknown in sorted(stated.keys() - set(_COLUMN_KEYS)):
            raise BadInput(f"a column has no {shown(unknown)}, only {', '.join(_COLUMN_KEYS)}")
        return stated
    if not (isinstance(stated, str) and stated):
        raise BadInput(f"`{key}` must be a name or a list of names, but holds {shown(stated)}")
    if part is Part.SUBRESOURCES and stated not in ("status", "scale"):
        raise BadInput(f"the subresources are status and scale, not {shown(stated)}")
    return stated.removeprefix(".") if part is Part.SELECTABLE_FIELDS else stated


def _path(entry: dict[str, Any], key: str, form: str) -> str:
    path = text_of(entry, key).removeprefix(".")
    if path and not search(form, path):
        raise BadInput(f"`{key}` must be a path such as spec.ports.name, not {shown(path)}")
    if re.search(r"(^|\.)properties\.spec(\.|$)|openAPIV3Schema\.", path):
        raise BadInput(f"`{key}` is a path in the object, such as spec.size, not in the CRD")
    return path


def _flag(entry: dict[str, Any], key: str) -> bool | None:
    if key in entry and not isinstance(entry[key], bool):
        raise BadInput(f"`{key}` must be true or false, but is {shown(entry[key])}")
    return entry.get(key)


def _one_or_more(entry: dict[str, Any], key: str) -> tuple[Any, ...]:
    if key not in entry:
        return ()
    if entry[key] in (None, [], {}):
        raise BadInput(f"`{key}` is empty")
    return tuple(entry[key]) if isinstance(entry[key], list) else (entry[key],)


def _keywords(entry: dict[str, Any], key: str) -> tuple[str, ...]:
    stated = _one_or_more(entry, key)
    with_values = key == "has" and isinstance(entry.get(key), dict)
    for keyword in (keywords := tuple(entry[key]) if with_values else stated):
        if not isinstance(keyword, str):
            more = ", or a mapping from keywords to values" if key == "has" else ""
            raise BadInput(f"`{key}` must be a keyword or a list of keywords{more}")
        if keyword not in _KEYWORDS:
            hint = did_you_mean(keyword[:60], _KEYWORDS) or did_you_mean(
                f"x-kubernetes-{keyword[:60]}" if "-" in keyword else "", _KEYWORDS
            )
            raise BadInput(f"{shown(keyword)} under `{key}` is not a schema keyword{hint}")
        if with_values and entry[key][keyword] is None:
            raise BadInput(f"`{keyword}` has no value; for any value write `has: {keyword}`")
    if "required" in keywords and isinstance(entry[key], dict) and entry[key]["required"] is True:
        raise BadInput("put `required: true` beside `field`, not under `has`")
    return keywords


def _pattern(entry: dict[str, Any], key: str) -> str:
    pattern = text_of(entry, key)
    if not pattern:
        return ""
    problem = pattern_problem(pattern)
    if problem or search(pattern, "") is None:
        raise BadInput(f"`{key}` is not an RE2 pattern: {(problem or 'it is too large')[:200]}")
    return pattern
