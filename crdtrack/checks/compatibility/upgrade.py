"""The update of the CRD itself, which the server can refuse though it would create the new CRD.

Each cause has a rule of its own, so that a waiver for what clients lose never covers it.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from crdtrack.checks.admission import CHECK as ADMISSION
from crdtrack.checks.admission import is_spared
from crdtrack.checks.base import CheckInput
from crdtrack.checks.compatibility.changes import Change, Impact, as_edit, remark, transition
from crdtrack.checks.server_view import nodes_with
from crdtrack.checks.serving.installing import (
    CA_BUNDLE_CHECKED,
    CA_BUNDLE_FIELD,
    LAST_APPLIED,
    has_invalid_ca_bundle,
)
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Outcome, Severity
from crdtrack.schema.crd import V1, VALIDATIONS, Crd, to_v1
from crdtrack.schema.documents import value_at
from crdtrack.schema.objects.values import same, shown

_REFUSES = "the server refuses the update of the CRD"
_PRESERVE = "preserveUnknownFields"


def refusals(old: Crd, new: Crd, era: KubernetesVersion, *, by_kubectl: bool) -> Iterator[Change]:
    """Of two decoded CRDs."""
    before, after = (to_v1(each).document.get("spec", {}) for each in (old, new))
    for steps in (("scope",), ("names", "kind"), ("group",), ("names", "plural")):
        if (was := value_at(before, *steps)) != (now := value_at(after, *steps)):
            field = ".".join(("spec", *steps))
            text = f"{transition(field, was, now)}, but it is immutable, so {_REFUSES}."
            yield Change("immutable-field-changed", Impact.BREAKING, text, field=field)
    yield from _stored_versions(old, before, {version.name for version in new.versions})
    if era >= CA_BUNDLE_CHECKED and has_invalid_ca_bundle(new):
        yield _ca_bundle(was_invalid=has_invalid_ca_bundle(old))
    # One from a cluster is what an update left, and not a file that anybody applies.
    if by_kubectl and not value_at(new.document, "metadata", "uid"):
        yield from _carried_settings(old, new)


def _stored_versions(old: Crd, spec: dict[str, Any], kept: set[str]) -> Iterator[Change]:
    stored = value_at(old.document, "status", "storedVersions")
    for entry in spec.get("versions", ()):
        if (name := entry.get("name", "")) in kept:
            continue
        change = f"Version {shown(name)} was removed"
        if entry.get("storage") or name in (stored or ()):
            text = f"{change}, but it is in `status.storedVersions`, so {_REFUSES}."
            yield Change("stored-version-removed", Impact.BREAKING, text, field="spec.versions")
        elif not stored:
            text = (
                f"{change}. If it ever was the storage version, it is in `status.storedVersions` "
                f"and {_REFUSES}; that cannot be decided."
            )
            yield Change("stored-version-removed", Impact.UNDECIDED, text, field="spec.versions")
        elif not entry.get("served"):
            yield remark(f"{change}, which was neither served nor stored", "spec.versions")


def _ca_bundle(*, was_invalid: bool) -> Change:
    if was_invalid:
        text = (
            f"The `caBundle` is still a placeholder, so {_REFUSES} where a certificate was "
            "injected; whether your installer injects it first cannot be decided."
        )
        return Change("ca-bundle-spoilt", Impact.UNDECIDED, text, field=CA_BUNDLE_FIELD)
    text = f"The new `caBundle` holds no certificate, so {_REFUSES}."
    return Change("ca-bundle-spoilt", Impact.BREAKING, text, field=CA_BUNDLE_FIELD)


def carried_over(old: Crd, new: Crd) -> dict[str, Any]:
    """The keys of `spec` that the server once defaulted, and that `kubectl apply` leaves there."""
    if new.variant.profiles:
        return {}  # The cluster-version operator replaces the whole `spec`.
    defaulted: dict[str, Any] = {}
    if new.api_version == V1 and old.preserves_unknown_fields:
        defaulted[_PRESERVE] = True
    if new.api_version != V1 and old.versions:
        defaulted["version"] = old.versions[0].name
    return {
        key: value
        for key, value in defaulted.items()
        if all(value_at(each, "spec", key) is None for each in (_as_applied(old), new.document))
    }


def _as_applied(crd: Crd) -> Any:
    """The file that the CRD came from. One from a cluster may have it in an annotation."""
    if not value_at(crd.document, "metadata", "uid"):
        return crd.document
    with suppress(KeyError, TypeError, ValueError):
        return json.loads(crd.annotations[LAST_APPLIED])
    return {}


def _carried_settings(old: Crd, new: Crd) -> Iterator[Change]:
    carried = carried_over(old, new)
    if new.versions and carried.get("version", new.versions[0].name) != new.versions[0].name:
        text = (
            f"`kubectl apply` keeps `spec.version: {carried['version']}`, which is no longer the "
            f"first of `versions`, so {_REFUSES}."
        )
        yield Change("setting-carried-over", Impact.BREAKING, text, field="spec.version")
    if _PRESERVE not in carried:
        return
    field = f"spec.{_PRESERVE}"
    change = f"`kubectl apply` keeps `{field}: true` from v1beta1 unless the file says `false`"
    converts = value_at(new.document, "spec", "conversion", "strategy") == "Webhook"
    if converts or any(nodes_with(each.schema, "default") for each in new.versions if each.schema):
        what = "a conversion webhook" if converts else "defaults"
        text = f"{change}. That rules out {what}, so {_REFUSES}."
        yield Change("setting-carried-over", Impact.BREAKING, text, field=field)
    else:
        yield remark(change, field)


def inadmissible(old: Crd, new: Crd, kubernetes: KubernetesVersion) -> Iterator[Change]:
    """What `admission` has against the new CRD, as far as it holds for the update too.

    The server spares an update some of its rules, but only those that the old CRD breaks already.
    """
    findings = _as_installed(new, kubernetes)
    causes = [each for each in findings if each.severity is Severity.ERROR]
    if spared := list(filter(is_spared, findings)):
        before = [*_as_installed(old, kubernetes), *_as_installed(to_v1(old), kubernetes)]
        broken = list(filter(is_spared, before))
        causes += [each for each in spared if not _is_excused(each, broken, old, new)]
    if causes:
        first, others = causes[0], f" and {len(causes) - 1} more" * (len(causes) > 1)
        text = f"The new CRD is invalid (`{first.rule}`{others}), so {_REFUSES}."
        edit = as_edit(sorted({(each.rule, each.path) for each in causes}))
        yield Change("update-invalid", Impact.BREAKING, text, first.path, first.field, edit=edit)


def _as_installed(crd: Crd, kubernetes: KubernetesVersion) -> tuple[Finding, ...]:
    """With a uid, `admission` tells the causes that last from those that concern creation."""
    findings = ADMISSION.judge(CheckInput(crd, kubernetes)).findings
    metadata = crd.document.get("metadata")
    if isinstance(metadata, dict) and any(each.severity is Severity.ERROR for each in findings):
        crd = Crd(crd.document | {"metadata": metadata | {"uid": "installed"}})
        judgement = ADMISSION.judge(CheckInput(crd, kubernetes))
        return () if judgement.outcome is Outcome.ERROR else judgement.findings
    return findings


def _is_excused(cause: Finding, broken: list[Finding], old: Crd, new: Crd) -> bool:
    if VALIDATIONS not in cause.field:
        # Any one violation excuses a schema from being structural.
        is_structural = all("openAPIV3Schema." not in each.field for each in broken)
        is_in_schema = new.preserves_unknown_fields and "openAPIV3Schema." in cause.field
        return cause.rule in {each.rule for each in broken} or (is_in_schema and not is_structural)
    if "cost" not in cause.rule:
        return (cause.rule, cause.path) in {(each.rule, each.path) for each in broken}
    # A rule may cost too much only while its version's schema stays exactly as it is.
    index = re.match(r"spec\.versions\[(\d+)", cause.field)
    version = new.versions[int(index[1]) if index else 0]
    return any(v.name == version.name and same(v.schema, version.schema) for v in old.versions)
