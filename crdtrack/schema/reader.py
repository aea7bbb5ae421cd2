"""The CRDs in a file."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.text import as_utf8
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import (
    AliasBudget,
    Document,
    Steps,
    Unparsable,
    YamlBuilder,
    decode_text,
    parse_documents,
)
from crdtrack.schema.repeats import RepeatReader

READER_VERSION = 4
"""Raise it when the same bytes would give other CRDs, so that stored readings are redone."""
MAX_FILE_BYTES = 64 * 2**20
MAX_NAME_LENGTH = 253
CUT_LIST = "its list is cut short; save it again"
_KIND = "CustomResourceDefinition"
_GROUP = "apiextensions.k8s.io"
_GROUP_AS_API_VERSION = re.compile(rb"""apiVersion["']?[ \t]*:[ \t]*["']?apiextensions\.k8s\.io""")
_KIND_ENDING_A_VALUE = re.compile(_KIND.encode() + rb"(?:List)?(?=[\"',}]|[ \t]*(?:[\r\n#,}]|\Z))")
_START_OF_A_VALUE = re.compile(rb"(?:^|:|[&!]\S*)[ \t]*[\"']?\Z")
_LOOK_BEHIND = 200
# Kubernetes cuts a file at each `---` before it parses, so even a comment above one is a document.
_EMPTY_FIRST_DOCUMENT = re.compile(rb"(?:[ \t]*+(?:#.*+|\r)?\n)++---")
_SLIPS = (
    (r"^ *\t\s*[\w-]", "indent YAML with spaces, not tabs"),
    ("(?:^ *|:)\u00a0", "replace the no-break space with a space"),
    (r"\brule: +!", "quote a rule that starts with `!`"),
    (r"^ *```", "remove the Markdown fence"),
    (r"^ *//", "// does not start a comment"),
    (r"^(?:<{7} |={7}\r?$)", "resolve the merge conflict"),
    (r"\x00.\x00", "save the file as UTF-8"),
)
UNRENDERED = "this is an unrendered Helm or Go template; render it first, or name its chart"
# Patterns are compiled on first use, since most runs meet no template.
_ACTION = r"\{\{-?\s*(?:[.$(\"]|/\*|[a-z]\w*[ }])"
_HELM_ACTION = r"\{\{[^{}]{0,200}(?:\.(?:Values|Release|Chart)\.|\b(?:include|template) \")"
_OPENS_A_VALUE = r"[ \t]*(?:- +)*(?:[^\s#:][^\n#:]{0,200}:[ \t]+)?"
_PROSE = frozenset({"description", "example", "message", "managedFields", "status"})
_FREE_TEXT = frozenset({"annotations", "openAPIV3Schema", "deprecationWarning"})


class Position(NamedTuple):
    """Where an object is in its file."""

    steps: Steps
    """The number of its document, then the way down through any lists."""
    embedded: bool = False
    """The steps lead to a string that holds the object, so its parts have no lines of their own."""


class Found(NamedTuple):
    crd: Crd
    place: Position


class Unread(NamedTuple):
    """A CRD that a file holds or refers to, and that cannot be had."""

    cause: str
    line: int
    crd_name: str | None = None


class PlacedObject(NamedTuple):
    value: dict[str, Any]
    steps: Steps


def must_be_parsed(file: ManifestFile) -> bool:
    """A release image holds templates that are not YAML. A bundle holds only manifests."""
    return file.is_of_a_bundle or may_hold_crd(file.data)


def is_read_by_opm(data: bytes, steps: Steps) -> bool:
    """opm reads only a file's first document, and looks into no list."""
    return steps == (0,) and not _EMPTY_FIRST_DOCUMENT.match(data)


def may_hold_crd(data: bytes) -> bool:
    """Whether the kind or its API version appears as a value, rather than in a comment or prose."""
    mentions = chain(crd_mentions(data), _uncommented(_GROUP_AS_API_VERSION, data))
    return next(mentions, None) is not None


def crd_mentions(data: bytes) -> Iterator[bytes]:
    return filter(_START_OF_A_VALUE.search, _uncommented(_KIND_ENDING_A_VALUE, data))


def _uncommented(pattern: re.Pattern[bytes], data: bytes) -> Iterator[bytes]:
    """What stands before each match on its line."""
    data = as_utf8(data)
    for match in pattern.finditer(data):
        before = data[max(0, match.start() - _LOOK_BEHIND) : match.start()]
        line = before.replace(b"\r", b"\n").rpartition(b"\n")[2]
        if len(line) >= _LOOK_BEHIND or not line.lstrip().startswith(b"#"):
            yield line


def read_crds(data: bytes, name: str) -> list[Crd]:
    """Every CRD in a YAML or JSON file, in order, or BadInput. `name` is for error messages."""
    return [found.crd for found in _all_found(data, name)]


def shipped_crds(file: ManifestFile) -> list[Crd]:
    """The same, without those that opm leaves out of a bundle."""
    return [
        found.crd
        for found in _all_found(file.data, file.path)
        if not file.is_of_a_bundle or is_read_by_opm(file.data, found.place.steps)
    ]


def _all_found(data: bytes, name: str) -> Iterator[Found]:
    for entry in find_crds(data):
        if isinstance(entry, Unread):
            raise BadInput(describe(name, entry.line, entry.cause))
        yield entry


def find_crds(data: bytes, repeats: RepeatReader | None = None) -> list[Found | Unread]:
    """Never raises: a file that does not parse is one `Unread`.

    Files that are much alike are read sooner if they are given the same `repeats`.
    """
    if len(data) > MAX_FILE_BYTES:
        return [Unread(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", line=0)]
    budget = AliasBudget()
    try:
        text = decode_text(data)
        values = repeats.values(data, text) if repeats else None
        if values is None:
            values = [document.value for document in _documents(text, budget)]
    except Unparsable as error:
        return [Unread(error.cause, error.line)]
    return crds_among(placed_objects(values), data, budget)


def placed_objects(documents: list[Any]) -> list[PlacedObject]:
    return [found for index, value in enumerate(documents) for found in _objects(value, (index,))]


def crds_among(
    objects: list[PlacedObject], data: bytes, budget: AliasBudget | None = None
) -> list[Found | Unread]:
    """`data` is the file that the objects came from."""
    return _with_lines(list(_entries(objects, budget or AliasBudget())), data)


def read_documents(
    data: bytes, name: str, dialect: type[YamlBuilder] = YamlBuilder
) -> list[Document]:
    """Any YAML or JSON file, read as a CRD's is and refused with the same advice."""
    try:
        return _documents(decode_text(data), AliasBudget(), dialect)
    except Unparsable as error:
        raise BadInput(describe(name, error.line, error.cause)) from error


def describe(name: str, line: int, cause: str) -> str:
    return f"{name}, line {line}: {cause}" if line else f"{name}: {cause}"


def _documents(
    text: str, budget: AliasBudget, dialect: type[YamlBuilder] = YamlBuilder
) -> list[Document]:
    try:
        return parse_documents(text, budget, dialect)
    except Unparsable as error:
        if not error.line:
            raise
        if line := action_that_broke(text, error.line):
            raise Unparsable(line, UNRENDERED) from error
        raise Unparsable(error.line, error.cause + _advice(text, error.line)) from error


def _advice(text: str, line: int) -> str:
    # A parser often stumbles a line or two after the slip.
    nearby = "\n".join(text.split("\n", line)[max(0, line - 3) : line])
    return next((f"; {advice}" for slip, advice in _SLIPS if re.search(slip, nearby, re.M)), "")


def objects_in(document: Any) -> list[dict[str, Any]]:
    """The document itself, or the members of a list, a bare array or an OpenShift Template."""
    return [each.value for each in _objects(document, ())]


def _objects(value: Any, steps: Steps) -> Iterator[PlacedObject]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            # Arrays also hold references, which name a kind and have no body.
            if isinstance(item, dict) and not item.keys().isdisjoint(("metadata", "spec", "items")):
                yield from _objects(item, (*steps, index))
    if not isinstance(value, dict):
        return
    kind, items = value.get("kind"), value.get("items")
    if kind == "Template" and isinstance(value.get("objects"), list):
        yield from _objects(value["objects"], (*steps, "objects"))
        return
    if not (isinstance(kind, str) and kind.endswith("List") and isinstance(items, list)):
        yield PlacedObject(value, steps)
        return
    # The API server leaves the kind and version out of the items of a typed list.
    implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
    for index, item in enumerate(items):
        if isinstance(item, dict):
            yield from _objects(
                item if "kind" in item else implied | item, (*steps, "items", index)
            )


_FoundAt = tuple[Found | Unread, Steps]


def _entries(objects: list[PlacedObject], budget: AliasBudget) -> Iterator[_FoundAt]:
    plans = None
    for value, steps in objects:
        kind = value.get("kind")
        if kind == _KIND:
            yield _named(Crd(value), Position(steps))
        elif kind == "InstallPlan":
            from crdtrack.schema.installplans import PlanReader

            plans = plans or PlanReader([each.value for each in objects], budget, MAX_FILE_BYTES)
            for step in plans.crd_steps(value):
                place = Position(steps + step.steps, embedded=True)
                if step.problem:
                    yield Unread(step.problem, 0, step.name or None), place.steps
                else:
                    yield _named(Crd(step.document), place)
        elif _is_cut_list(value):
            yield Unread(CUT_LIST, 0), steps
        elif is_meant_for_a_crd(value):
            yield Unread(f"the kind is missing or misspelt; write `kind: {_KIND}`", 0), steps


def _is_cut_list(value: dict[str, Any]) -> bool:
    """`oc` prints a list's kind after its items."""
    items = value.get("items")
    return isinstance(items, list) and any(
        each.get("kind") == "InstallPlan" or is_meant_for_a_crd(each)
        for each in (value, *objects_in(items))
    )


def is_meant_for_a_crd(value: dict[str, Any]) -> bool:
    """By its kind or, if that is misspelt or cut off, by its API version."""
    kind = str(value.get("kind") or "")
    is_of_the_group = str(value.get("apiVersion")).partition("/")[0] == _GROUP
    return kind == _KIND or (is_of_the_group and ("spec" in value or _KIND.startswith(kind)))


def _named(crd: Crd, place: Position) -> _FoundAt:
    if not crd.name:
        cause = f"a {_KIND} has no metadata.name"
    elif "${" in crd.name:
        cause = "metadata.name holds a parameter; fill it in first, as with `oc process`"
    elif "{{" in crd.name:
        cause = UNRENDERED
    elif len(crd.name) > MAX_NAME_LENGTH or " " in crd.name or not crd.name.isprintable():
        cause = f"metadata.name {crd.name[:60]!r} cannot be the name of a CRD"
    else:
        return Found(crd, place), place.steps
    return Unread(cause, 0), place.steps


def _with_lines(entries: list[_FoundAt], data: bytes) -> list[Found | Unread]:
    if all(isinstance(entry, Found) for entry, _ in entries):
        return [entry for entry, _ in entries]
    from crdtrack.schema.lines import line_at

    return [
        entry._replace(line=line_at(data, steps)) if isinstance(entry, Unread) else entry
        for entry, steps in entries
    ]


class Action(NamedTuple):
    steps: Steps
    harmless: bool
    """It is in free text, such as an annotation, where the server would take it as it is."""


def action_that_broke(text: str, error_line: int) -> int | None:
    """The line of the template action that explains a syntax error, if one does."""
    if "{{" not in text:
        return None
    for number, line in enumerate(text.split("\n"), start=1):
        if "{{" not in line or line.lstrip().startswith("#"):
            continue
        # Descriptions quote templates too, so a line that parsed must be plainly Helm's.
        is_near = error_line - 2 <= number <= error_line
        is_suspect = is_near or "{{-" in line or re.search(_HELM_ACTION, line)
        start = ".*" if number == error_line else _OPENS_A_VALUE
        if is_suspect and re.match(start + _ACTION, line):
            return number
    return None


def action_in(document: dict[str, Any]) -> Action | None:
    """The worst action that is left in a CRD that parsed."""
    return min(_actions(document, ()), key=lambda action: action.harmless, default=None)


def _actions(value: Any, steps: Steps) -> Iterator[Action]:
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in _PROSE and not key.endswith("/last-applied-configuration"):
                yield from _actions(item, (*steps, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _actions(item, (*steps, index))
    elif isinstance(value, str) and "{{" in value:
        is_free = not _FREE_TEXT.isdisjoint(steps)
        if re.search(_HELM_ACTION if is_free else _ACTION, value):
            yield Action(steps, harmless=is_free)
