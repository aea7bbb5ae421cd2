"""Judging a claim about an example object or an update, in one version of a CRD."""

import re
from collections.abc import Iterator
from typing import Any

from crdtrack.checks.expect.claims import ELEMENTS, ExampleClaim, Fate, Miss
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.text import one_line
from crdtrack.schema.crd import Crd, Schema, Version
from crdtrack.schema.objects.admit import Admitted, Resource
from crdtrack.schema.objects.pruning import defaulted_nulls, dropped_fields
from crdtrack.schema.objects.values import Invalid, schema_of_field, shown

_INDEX = re.compile(r"\[[0-9]+\]")
_LISTED = 5
_QUOTED = 600


def example_misses(
    claim: ExampleClaim, crd: Crd, version: Version, kubernetes: KubernetesVersion
) -> Iterator[Miss]:
    resource = Resource(crd, version, kubernetes)
    objects = [claim.example] if claim.old is None else [claim.old, claim.example]
    implied = _implied(objects, resource, version)
    for kind in {str(obj["kind"]) for obj in objects if "kind" in obj} - {resource.kind}:
        yield _unfit(f"The example's kind {shown(kind)} is not this CRD's; omit it.")
        return
    old = None
    if claim.old is not None:
        old = _completed(claim.old, implied)
        if not claim.old_is_stored:
            created = resource.save(None, old)
            if objection := _objection_to_old(created, resource.lost_in_storage(old), claim.fate):
                yield objection
                return
            old = created.stored
        old = resource.read(old)
    example = _completed(claim.example, implied)
    admitted = resource.save(old, example)
    if slips := _metadata_slips(objects, admitted):
        yield _unfit(f"Give the example valid metadata, or it proves nothing: {_reasons(slips)}.")
    elif resource.needs_webhook and _writes_over_stored(resource, old, example):
        yield not_converted(resource)
    elif claim.fate is Fate.REJECTED:
        yield from _not_rejected(claim, admitted, version.schema or {})
    else:
        yield from _not_accepted(claim.fate, example, admitted)
        if claim.fate is Fate.PRESERVED:
            yield from _empty_metadata(resource, example, admitted)
            yield from _not_stored(resource, example)


def _writes_over_stored(
    resource: Resource, old: dict[str, Any] | None, example: dict[str, Any]
) -> bool:
    """A `status` is written over the object that was just created."""
    writes_status = resource.has_status and "status" in example
    return old is not None or (writes_status and not resource.create(example).errors)


def _implied(objects: list[dict[str, Any]], resource: Resource, version: Version) -> dict[str, Any]:
    """What the objects may leave out. Both sides of an update are one object."""
    stated = {key: value for obj in objects for key, value in obj.get("metadata", {}).items()}
    metadata = {key: stated[key] for key in ("name", "namespace") if key in stated}
    if "generateName" not in stated or len(objects) > 1:
        metadata.setdefault("name", _default_name(version))
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}


def _completed(obj: dict[str, Any], implied: dict[str, Any]) -> dict[str, Any]:
    return implied | obj | {"metadata": implied["metadata"] | obj.get("metadata", {})}


def _objection_to_old(created: Admitted, lost: list[str], fate: Fate) -> Miss | None:
    if created.errors:
        return _unfit(
            f"The object under `from` cannot be created: {_reasons(created.errors)}. "
            "Mend it, or put it under `from_stored`."
        )
    if (dropped := created.pruned + lost) and fate is not Fate.REJECTED:
        # Without its old value, a rule about the change does not run.
        return _unfit(f"The object under `from` is stored without {_some(dropped)}; mend it.")
    return not_evaluated(created.undecided) if created.undecided else None


def _unfit(message: str) -> Miss:
    return Miss("example-unfit", message, in_doubt=True)


def _default_name(version: Version) -> Any:
    """A singleton's schema may allow one name only."""
    schema = version.schema or {}
    for name in ("metadata", "name"):
        schema = schema.get("properties", {}).get(name, {})
    return schema.get("enum", ["example"])[0]


def _metadata_slips(objects: list[dict[str, Any]], admitted: Admitted) -> list[Invalid]:
    """Errors that any schema would leave, or that lie in the name that we made up."""
    is_named = any("name" in obj.get("metadata", {}) for obj in objects)
    return [
        error
        for error in admitted.errors
        if (error.keyword == "metadata" and _starts_with(error.path, "metadata"))
        or (error.path == "metadata.name" and not is_named)
    ]


def _not_rejected(claim: ExampleClaim, admitted: Admitted, schema: Schema) -> Iterator[Miss]:
    path = explain_path(claim.at)
    there = [e for e in admitted.errors if _is_within(e.path, claim.at, admitted.stored, schema)]
    said = [text for error in there for text in error.server] if claim.at else [admitted.message]
    if there and (not claim.message or any(claim.message in text for text in said)):
        return
    not_run = " That keeps the server from running CEL rules." if admitted.rules_not_run else ""
    if admitted.undecided:
        yield not_evaluated(admitted.undecided)
    elif there:
        message = f"The example is rejected, but not with {shown(claim.message, 200)}"
        is_worded = all(error.server for error in there)
        message += f": {_reasons(there)}.{not_run}"
        yield Miss("message-differs", message, path, in_doubt=not is_worded)
    elif admitted.errors:
        message = f"The example is rejected, but not at {claim.at}: {_reasons(admitted.errors)}."
        yield Miss("rejected-elsewhere", message + not_run, path)
    else:
        pruned = f" once {_some(admitted.pruned)} is pruned" if admitted.pruned else ""
        message = f"The example is accepted{pruned}; the schema should reject it."
        yield Miss("example-accepted", message, path)


def _not_accepted(fate: Fate, example: dict[str, Any], admitted: Admitted) -> Iterator[Miss]:
    for error in admitted.errors:
        message = f"The example is rejected: {_reasons([error])}."
        yield Miss("example-rejected", message, explain_path(error.path))
    lost = [*admitted.pruned, *defaulted_nulls(example, admitted.stored)]
    for path in lost:
        if fate is Fate.PRESERVED:
            fix = "declare it in the schema, as `nullable` if it is null"
            yield Miss("example-pruned", f"{path} is pruned; {fix}.", explain_path(path))
        elif not admitted.errors:
            message = (
                f"The example is accepted only without {path}, which is pruned before validation; "
                "take it out of the example, or claim `preserved`."
            )
            yield Miss("example-pruned", message, explain_path(path), in_doubt=True)
    if admitted.undecided and not admitted.errors:
        yield not_evaluated(admitted.undecided)


def _empty_metadata(
    resource: Resource, example: dict[str, Any], admitted: Admitted
) -> Iterator[Miss]:
    """Many servers write a null `creationTimestamp` back."""
    for path in () if admitted.errors else dropped_fields(example, resource.decode(example)):
        if path not in admitted.pruned and not path.endswith(".creationTimestamp"):
            message = f"{path} is dropped, as empty metadata is; take it out of the example."
            yield Miss("example-pruned", message, explain_path(path))


def _not_stored(resource: Resource, example: dict[str, Any]) -> Iterator[Miss]:
    if resource.needs_webhook:
        yield not_converted(resource)
    for path in resource.lost_in_storage(example):
        message = (
            f"{path} is pruned by {resource.stored_as}, the storage version; "
            "declare it there too, as `nullable` if it is null."
        )
        yield Miss("example-pruned", message, explain_path(path))


def not_converted(resource: Resource) -> Miss:
    message = (
        f"The answer depends on the webhook that converts the object to {resource.stored_as}, "
        f"the storage version, and back; try it in {resource.stored_as} instead."
    )
    return Miss("conversion-unknown", message, in_doubt=True)


def not_evaluated(paths: list[str]) -> Miss:
    message = f"The object meets a rule or a pattern that cannot be evaluated, at {_some(paths)}."
    return Miss("not-evaluated", message, explain_path(paths[0]), in_doubt=True)


def _is_within(path: str, at: str, value: Any, schema: Schema) -> bool:
    """`at` may leave out any index, and write an index or a map's key as `[]`."""
    at = f".{at.strip('.')}".rstrip(".")
    for step, is_member in _steps(f".{path}", value, schema):
        if _starts_with(at, step):
            at = at.removeprefix(step)
        elif is_member and at.startswith(ELEMENTS):
            at = at.removeprefix(ELEMENTS)
        elif not step.startswith("[") or at.startswith("["):
            break
    return not at


def _steps(path: str, value: Any, schema: Schema) -> Iterator[tuple[str, bool]]:
    """Each `.name` or `[0]`, and whether it is a member. Only the object shows where a key ends."""
    while path:
        if index := _INDEX.match(path):
            step, is_member, number = index[0], True, int(index[0][1:-1])
            has_item = isinstance(value, list) and number < len(value)
            value, schema = value[number] if has_item else None, schema.get("items") or {}
        else:
            fields = value if isinstance(value, dict) else {}
            keys = (key for key in fields if _starts_with(path, f".{key}"))
            name = max(keys, key=len, default=re.split(r"[.\[]", path[1:])[0])
            step, is_member = f".{name}", "additionalProperties" in schema
            value, schema = fields.get(name), schema_of_field(schema, name) or {}
        yield step, is_member
        path = path[len(step) :]


def _starts_with(path: str, step: str) -> bool:
    return path == step or path.startswith((f"{step}.", f"{step}["))


def explain_path(path: str) -> str:
    return _INDEX.sub("", path).replace(ELEMENTS, "")


def _reasons(errors: list[Invalid]) -> str:
    return "; ".join(map(_reason, errors[:_LISTED]))


def _reason(error: Invalid) -> str:
    said = f" (the server says: {cut(', '.join(error.server))})" if error.server else ""
    return f"{error.path or 'the object'} {error.message}{said}"


def cut(text: str) -> str:
    return one_line(text if len(text) <= _QUOTED else f"{text[:_QUOTED]}...")


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - _LISTED} more" if len(paths) > _LISTED else ""
    return ", ".join(path or "the root" for path in paths[:_LISTED]) + more
