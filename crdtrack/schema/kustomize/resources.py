"""The objects of a build: choosing among them, and changing their fields.

No value is changed in place, since files are parsed once and overlays share their bases.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from crdtrack.cel.go_patterns import re2_options
from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.documents import MAX_DEPTH, MAX_VALUES, TOO_MANY_VALUES, Steps, value_at
from crdtrack.schema.kustomize.files import Object, text_in

CRD = "CustomResourceDefinition"

_LONGEST_TEXT = 2**20
_REQUIREMENT = re.compile(
    r"\s*(!?)\s*([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^)]*)\))?\s*(?:,|\Z)"
)


class Identity(NamedTuple):
    group: str
    version: str
    kind: str
    name: str
    namespace: str

    @classmethod
    def of(cls, document: Object) -> "Identity":
        group, _, version = text_in(document, "apiVersion").rpartition("/")
        kind = text_in(document, "kind")
        name, namespace = (value_at(document, "metadata", key) for key in ("name", "namespace"))
        if not (kind and name):
            raise BadInput(f"an object lacks its {'metadata.name' if kind else 'kind'}")
        return cls(group, version, kind, str(name), "" if kind == CRD else str(namespace or ""))

    def __str__(self) -> str:
        return f"{self.kind} {self.name} ({self.group and f'{self.group}/'}{self.version})"

    @property
    def effective(self) -> "Identity":
        return self._replace(namespace=self.namespace or "default")


@dataclass(eq=False)
class Resource:
    document: Object
    file: ManifestFile
    steps: Steps
    former: tuple[Identity, ...] = ()
    """Patches and references can use a name from before a prefix or a namespace was added."""
    is_exact: bool = True
    """False once a patch of more than its metadata was passed over, which no CRD's is."""

    def __post_init__(self) -> None:
        self.identity = Identity.of(self.document)

    @property
    def identities(self) -> tuple[Identity, ...]:
        return (*self.former, self.identity)

    @property
    def is_crd(self) -> bool:
        return self.document.get("kind") == CRD

    def become(self, document: Object) -> None:
        if (identity := Identity.of(document)) != self.identity:
            self.former = self.identities
        self.document, self.identity = document, identity

    def is_selected_by(self, selector: Object) -> bool:
        """Each part of the identity is a pattern. One that is left out matches anything."""
        wanted = [(key, text) for key in Identity._fields if (text := text_in(selector, key))]
        return any(
            all(_matches(pattern, getattr(each.effective, key)) for key, pattern in wanted)
            for each in self.identities
        ) and all(
            _meets(value_at(self.document, "metadata", key) or {}, text_in(selector, option))
            for key, option in (("labels", "labelSelector"), ("annotations", "annotationSelector"))
        )


def _matches(pattern: str, text: str) -> bool:
    import re2

    try:
        return re2.fullmatch(pattern, text, re2_options()) is not None
    except re2.error as error:
        raise BadInput(f"{pattern!r} is no regular expression") from error


def _meets(labels: Any, selector: str) -> bool:
    position, is_met = 0, isinstance(labels, dict)
    while is_met and position < len(selector):
        if not (match := _REQUIREMENT.match(selector, position)):
            raise BadInput(f"{selector!r} is no selector")
        negated, key, sign, value, word, listed = match.groups()
        values = [value] if sign else [each.strip() for each in (listed or "").split(",")]
        has = key in labels and (not (sign or word) or labels[key] in values)
        position, is_met = match.end(), has != bool(negated or sign == "!=" or word == "notin")
    return is_met


def merged(value: Any, patch: Any) -> Any:
    """A strategic merge. No list of a CRD's spec has a merge key, so a list replaces a list."""
    if not isinstance(patch, dict):
        return patch
    directive = patch.get("$patch", "merge")
    if directive not in ("merge", "replace", "delete"):
        raise BadInput(f"there is no $patch: {directive}")
    if directive == "delete":
        return None
    result = dict(value) if isinstance(value, dict) and directive == "merge" else {}
    for key in (key for key in patch if key != "$patch"):
        result[key] = merged(result.get(key), patch[key])
        if result[key] is None:
            del result[key]
    return result


def edited(value: Any, path: Sequence[str], edit: Callable[[Any], Any], *, create: bool) -> Any:
    """With `edit` applied at a field spec's path, which passes through lists."""
    if not path:
        return edit(value)
    if isinstance(value, list):
        return [edited(item, path, edit, create=create) for item in value]
    key = path[0].removesuffix("[]")
    if value_at(value, key) is None and not (create and key == path[0]):
        return value
    if not isinstance(value, dict | None):
        raise BadInput(f"{key} cannot be set in what is no mapping")
    return (value or {}) | {key: edited(value_at(value, key), path[1:], edit, create=create)}


def dotted(path: str) -> list[str]:
    """The parts of a path such as `.metadata.annotations.[a.io/b]` or `spec.versions.[name=v1]`."""
    parts = re.findall(r"\[[^\]]*\]|(?:\\\.|[^.\[])+", path)
    return [part if "=" in part else part.strip("[]").replace("\\.", ".") for part in parts]


def values_at(value: Any, path: Sequence[str]) -> Iterator[Any]:
    if not path:
        yield value
        return
    for key in _keys(value, path[0]):
        yield from values_at(value[key], path[1:])


def replaced(value: Any, path: Sequence[str], edit: Callable[[Any], Any], *, create: bool) -> Any:
    """With `edit` applied at each place that a dotted path leads to."""
    if not path:
        return edit(value)
    part = path[0]
    if create and not _keys(value, part):
        if part.startswith("[") and isinstance(value, list | None):
            field, _, wanted = part[1:-1].partition("=")
            value = [*(value or ()), {field: wanted} if field else wanted]
        elif part == str(len(value) if isinstance(value, list) else 0) and not isinstance(
            value, dict
        ):
            value = [*(value or ()), None]
        elif isinstance(value, dict | None):
            value = (value or {}) | {part: None}
    if not (keys := _keys(value, part)):
        return value
    result = value.copy()
    for key in keys:
        result[key] = replaced(value[key], path[1:], edit, create=create)
    return result


def _keys(value: Any, part: str) -> list[Any]:
    if isinstance(value, dict):
        return [part] if part in value else []
    if not isinstance(value, list):
        return []
    if not part.startswith("["):
        return [index for index in range(len(value)) if part in ("*", str(index))]
    field, _, wanted = part[1:-1].partition("=")
    found = [value_at(item, field) if field else item for item in value]
    # kustomize searches for the pattern, so `[name=v1]` chooses v1beta1 too.
    pattern = f".*(?:{wanted}).*"
    return [
        n for n, each in enumerate(found) if each is not None and _matches(pattern, as_text(each))
    ]


def require_within_limits(document: Object) -> None:
    """Each copy of a value into itself doubles it, so a few small patches can make a huge CRD."""
    level: list[Any] = [document]
    values = 0
    for _ in range(MAX_DEPTH):
        values += sum(map(len, level))
        if values > MAX_VALUES:
            raise BadInput(TOO_MANY_VALUES)
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for each in inner for value in each if isinstance(value, dict | list)]
        if not level:
            return
    raise BadInput(f"it nests values more than {MAX_DEPTH} levels deep")


def as_text(scalar: Any) -> str:
    if isinstance(scalar, dict | list) or len(str(scalar)) > _LONGEST_TEXT:
        raise BadInput("a value that is used as text is a mapping, a list or too long")
    return str(scalar).lower() if isinstance(scalar, bool) else str(scalar)
