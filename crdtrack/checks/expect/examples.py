"""Judging a claim about an example object, in one version of a CRD."""

import re
from collections.abc import Iterator
from typing import Any

from crdtrack.checks.expect.claims import ELEMENTS, ExampleClaim, Fate, Miss
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Crd, Version
from crdtrack.schema.objects.admit import Admitted, admit
from crdtrack.schema.objects.defaulting import defaulted_nulls
from crdtrack.schema.objects.values import Invalid, shown

_INDEX = re.compile(r"\[[0-9]+\]")
_LISTED = 5


def example_misses(
    claim: ExampleClaim, crd: Crd, version: Version, kubernetes: KubernetesVersion
) -> Iterator[Miss]:
    example = _completed(claim.example, crd, version)
    admitted = admit(crd, example, kubernetes)
    if not admitted.served:
        message = f"The example's kind {shown(example['kind'])} is not this CRD's; omit it."
        yield Miss("example-unfit", message, in_doubt=True)
    elif slips := _metadata_slips(claim, admitted):
        message = f"Give the example valid metadata, or it proves nothing: {_reasons(slips)}."
        yield Miss("example-unfit", message, in_doubt=True)
    elif claim.fate is Fate.REJECTED:
        yield from _not_rejected(claim.at, admitted)
    else:
        yield from _not_accepted(claim.fate, example, admitted)


def _completed(example: dict[str, Any], crd: Crd, version: Version) -> dict[str, Any]:
    spec, metadata = crd.document["spec"], example.get("metadata", {})
    implied = {
        "apiVersion": f"{spec.get('group')}/{version.name}",
        "kind": spec.get("names", {}).get("kind"),
    }
    name = {} if "generateName" in metadata else {"name": _default_name(version)}
    return implied | example | {"metadata": name | metadata}


def _default_name(version: Version) -> Any:
    """A singleton's schema may allow one name only."""
    schema = version.schema or {}
    for name in ("metadata", "name"):
        schema = schema.get("properties", {}).get(name, {})
    return schema.get("enum", ["example"])[0]


def _metadata_slips(claim: ExampleClaim, admitted: Admitted) -> list[Invalid]:
    """Errors that any schema would leave, or that lie in the name that we made up."""
    is_named = "name" in claim.example.get("metadata", {})
    return [
        error
        for error in admitted.errors
        if (error.keyword == "metadata" and _is_within(error.path, "metadata"))
        or (error.path == "metadata.name" and not is_named)
    ]


def _not_rejected(at: str, admitted: Admitted) -> Iterator[Miss]:
    if any(_is_within(error.path, at) for error in admitted.errors):
        return
    path = _explain_path(at)
    rules = [
        ruled
        for ruled in admitted.undecided
        if _is_within(ruled, at) or _is_within(path, _explain_path(ruled))
    ]
    if admitted.dropped_status and (not at or _is_within(at, "status")):
        yield _status_unseen()
    elif rules:
        yield _undecided(rules)
    elif admitted.errors:
        message = f"The example is rejected, but not at {at}: {_reasons(admitted.errors)}."
        yield Miss("rejected-elsewhere", message, path)
    else:
        pruned = f" once {_some(admitted.pruned)} is pruned" if admitted.pruned else ""
        message = f"The example is accepted{pruned}; the schema should reject it."
        yield Miss("example-accepted", message, path)


def _not_accepted(fate: Fate, example: dict[str, Any], admitted: Admitted) -> Iterator[Miss]:
    for error in admitted.errors:
        message = f"The example is rejected: {_reasons([error])}."
        yield Miss("example-rejected", message, _explain_path(error.path))
    if admitted.dropped_status:
        yield _status_unseen()
    lost = [*admitted.pruned, *defaulted_nulls(example, admitted.stored)]
    for path in lost:
        if path == "status" and admitted.dropped_status:
            continue
        if fate is Fate.PRESERVED:
            fix = "declare it in the schema, as `nullable` if it is null"
            yield Miss("example-pruned", f"{path} is pruned; {fix}.", _explain_path(path))
        elif not admitted.errors:
            message = (
                f"The example is accepted only without {path}, which is pruned before validation; "
                "take it out of the example, or claim `preserved`."
            )
            yield Miss("example-pruned", message, _explain_path(path), in_doubt=True)
    if admitted.undecided and not admitted.errors:
        yield _undecided(admitted.undecided)


def _status_unseen() -> Miss:
    message = (
        "The example's status is a subresource, which creation drops unseen; "
        "take it out of the example, and use `field` for claims about it."
    )
    return Miss("example-unfit", message, "status", in_doubt=True)


def _undecided(paths: list[str]) -> Miss:
    message = (
        f"The example's fate depends on a CEL rule, or a pattern beyond RE2, at {_some(paths)}. "
        "Neither is evaluated offline; claim the rule itself with `rule_matches`."
    )
    return Miss("needs-cel", message, _explain_path(paths[0]), in_doubt=True)


def _is_within(path: str, at: str) -> bool:
    """`at` may leave out any index, or write it as `[]`."""
    steps = re.findall(r"\[[0-9]*\]|[^.\[]+", at)
    for step in re.findall(r"\[[0-9]+\]|[^.\[]+", path):
        is_index = step.startswith("[")
        if steps and (step == steps[0] or (is_index and steps[0] == ELEMENTS)):
            del steps[0]
        elif not (is_index and steps and not steps[0].startswith("[")):
            break
    return not steps


def _explain_path(path: str) -> str:
    return _INDEX.sub("", path).replace(ELEMENTS, "")


def _reasons(errors: list[Invalid]) -> str:
    return "; ".join(f"{each.path or 'the object'} {each.message}" for each in errors[:_LISTED])


def _some(paths: list[str]) -> str:
    more = f" and {len(paths) - _LISTED} more" if len(paths) > _LISTED else ""
    return ", ".join(path or "the root" for path in paths[:_LISTED]) + more
