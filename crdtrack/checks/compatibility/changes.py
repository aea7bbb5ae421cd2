"""What a comparison finds."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from dataclasses import field as dataclass_field
from enum import StrEnum
from typing import Any

from crdtrack.model.causes import cause_of
from crdtrack.model.results import Harm
from crdtrack.schema.objects.values import shown

Witness = dict[str, Any]


class Impact(StrEnum):
    """Worst first."""

    BREAKING = "breaking"
    UNDECIDED = "undecided"
    COMPATIBLE = "compatible"


DESCRIPTION_CHANGED = "description-changed"

_NEW_VERSION = "or make the change in a new API version"
MENDS = {
    "crd-removed": "Ship it until nothing uses it",
    "scope-changed": "Restore the scope, and give the other scope a CRD of its own",
    "name-changed": "Restore the name",
    "alias-removed": "Keep the old name among `shortNames` or `categories`",
    "version-removed": "Keep serving it, marked `deprecated`, until its clients have moved",
    "stored-version-removed": "Keep it listed, with `served: false`, until objects are migrated",
    "immutable-field-changed": "Restore it, or ship the change as another CRD",
    "ca-bundle-spoilt": "Remove the placeholder",
    "setting-carried-over": "State the new value in the file",
    "update-invalid": "Mend what `admission` reports",
    "storage-demands": "Accept what is stored, or convert it with a webhook",
    "storage-prunes": "Declare the field in the storage version, or convert with a webhook",
    "conversion-changed": "Check that objects still read the same in every version",
    "subresource-removed": "Restore it",
    "status-subresource-added": f"Move its writers to `/status` first, {_NEW_VERSION}",
    "scale-conflicts": "Point the subresource at a field of its own",
    "scale-changed": "Restore the path",
    "selectable-field-removed": "Restore it",
    "field-removed": "Keep the field, and describe it as deprecated",
    "field-constrained": "Choose a name that no object uses, or accept any value",
    "unknown-fields-pruned": "Declare them, or set `x-kubernetes-preserve-unknown-fields: true`",
    "unknown-fields-rejected": "Remove `additionalProperties: false`",
    "embedded-resource-added": f"Remove `x-kubernetes-embedded-resource`, {_NEW_VERSION}",
    "type-changed": "Restore the type, and add a new field for the new one",
    "nullable-removed": "Restore `nullable: true`",
    "required-added": "Leave it optional, or give it a default",
    "enum-narrowed": f"Allow every old value, {_NEW_VERSION}",
    "bound-tightened": f"Restore the old limit, {_NEW_VERSION}",
    "pattern-narrowed": f"Accept every old value, {_NEW_VERSION}",
    "format-narrowed": f"Restore the old format, {_NEW_VERSION}",
    "duplicates-rejected": f"Restore the list's type and keys, {_NEW_VERSION}",
    "merge-changed": "Check the clients that share this field, or restore its type and keys",
    "junctor-narrowed": f"Accept every old combination, {_NEW_VERSION}",
    "default-changed": f"Restore the default, {_NEW_VERSION}",
    "default-removed": f"Restore the default, {_NEW_VERSION}",
    "default-added": "Check that the default means what leaving the field out did",
    "default-conflicts": "Remove the default, or allow it beside the other fields",
    "rule-added": f"Let it pass what was valid before, {_NEW_VERSION}",
    "rule-changed": f"Let it pass whatever the old rule passed, {_NEW_VERSION}",
}
"""How to mend each change that is not compatible, by its rule."""

_STOP_THE_UPGRADE = (
    *("scope-changed", "stored-version-removed", "immutable-field-changed", "ca-bundle-spoilt"),
    *("setting-carried-over", "update-invalid"),
)
_ALTER_STORED_DATA = (
    *("crd-removed", "storage-prunes", "conversion-changed", "status-subresource-added"),
    *("field-removed", "unknown-fields-pruned", "type-changed", "nullable-removed"),
    *("default-changed", "default-removed", "default-added"),
)


def no_witness() -> None:
    return None


@dataclass(frozen=True)
class Change:
    rule: str
    impact: Impact
    text: str
    """What changed and what follows from it, in whole sentences."""
    path: str = ""
    field: str = dataclass_field(default="", compare=False)
    find_witness: Callable[[], Witness | None] = dataclass_field(default=no_witness, compare=False)
    """The search is put off until someone wants its result."""
    is_about_updates: bool = dataclass_field(default=False, compare=False)
    """It limits how an object may change, and not what it may hold."""
    is_ratcheted: bool = dataclass_field(default=False, compare=False)
    """An object that keeps the old value can still be edited in every other field."""
    edit: str = ""
    """What was done to the schema, in full, since `text` shortens long values."""
    shared_by: tuple[object, ...] = dataclass_field(default=(), compare=False)
    """Equal wherever one field of a shared type appears. Empty if the change is one CRD's own."""

    @property
    def harm(self) -> Harm:
        if self.rule in _STOP_THE_UPGRADE:
            return Harm.UPGRADE
        if self.rule in _ALTER_STORED_DATA:
            return Harm.STORED_DATA
        return Harm.NEW_OBJECTS if self.is_ratcheted else Harm.EDITS

    def cause(self, crd: str) -> str:
        """It rests on the edit and on the old CRD, so later work on the new CRD leaves it alone."""
        return cause_of(self.rule, self.edit or self.text, self.shared_by or crd)

    @property
    def message(self) -> str:
        return f"{self.text} {MENDS[self.rule]}." if self.rule in MENDS else self.text


def as_edit(*facts: Any) -> str:
    return json.dumps(facts, sort_keys=True)


def remark(change: str, field: str) -> Change:
    """A harmless change outside the schemas."""
    return Change("definition-changed", Impact.COMPATIBLE, f"{change}.", field=field)


def transition(keyword: str, old: Any, new: Any) -> str:
    """Such as "`maxItems` went from 5 to 3". None stands for a keyword that is not there."""
    if old is None:
        return f"`{keyword}: {shown(new, 100)}` was added"
    if new is None:
        return f"`{keyword}: {shown(old, 100)}` was removed"
    before, after = shown(old, 100), shown(new, 100)
    if before == after or max(len(before), len(after)) == 100:
        return f"`{keyword}` changed"
    return f"`{keyword}` went from {before} to {after}"


def listed(values: Iterable[Any]) -> str:
    texts = [shown(value) for value in values]
    rest = texts[5:]
    return ", ".join(texts[:5]) + (f" and {len(rest)} more" if rest else "")
