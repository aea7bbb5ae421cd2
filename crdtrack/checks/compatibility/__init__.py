"""Does anything that worked under the old CRD fail, lose data or change meaning under the new?

This module pairs files by variant, `definition` compares two CRDs, `upgrade` asks whether the
server lets one replace the other, and `schemas` walks their schemas. A suspicion is dropped when it
is disproved (`narrowing`, `prover`, `proofs`), and is a break when arithmetic or an example bears
it out (`examples`, `steering`, `witnesses`). Otherwise it stays undecided.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cached_property, partial

from crdtrack.checks.admission import CHECK as ADMISSION
from crdtrack.checks.base import Check, CheckInput, Reference
from crdtrack.checks.compatibility.changes import Change, Impact, Witness, as_edit
from crdtrack.checks.server_view import as_decoded
from crdtrack.checks.serving.installing import CA_BUNDLE_CHECKED
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import (
    Finding,
    Harm,
    Judgement,
    Outcome,
    Severity,
    Variant,
    cover,
    overlap,
)
from crdtrack.schema import decoding, eras
from crdtrack.schema.crd import V1, V1BETA1, Crd
from crdtrack.schema.decoding import Undecodable, decode
from crdtrack.schema.eras import era_of
from crdtrack.schema.objects.values import same

CHANGES = tuple(
    sorted(
        {
            *decoding.CHANGES,
            *eras.OBJECT_CHANGES,
            *eras.CEL_RELEASES,
            eras.RATCHETING,
            CA_BUNDLE_CHECKED,
        }
    )
)
"""Every change in Kubernetes that a comparison depends on."""
MAX_WITNESSES = 50
"""For one CRD. Later changes go without."""
_CANNOT_UPGRADE = "NoUpgrade"
_CRD_REMOVED = "crd-removed"
# What lay under a field, version or CRD that is gone or retyped was not compared.
_HIDING_RULES = (
    _CRD_REMOVED,
    "version-removed",
    "field-removed",
    "field-constrained",
    "type-changed",
    "unknown-fields-pruned",
)


class Rank(IntEnum):
    ERROR = auto()
    CANNOT_UPGRADE = auto()
    """A break, but no cluster that has the old CRD there is ever given the new one."""
    UNDECIDED = auto()
    COMPATIBLE = auto()


class Incomparable(Exception):
    """One side is not a CRD that the API server could hold."""

    def __init__(self, rule: str, message: str, path: str = "", field: str = "") -> None:
        super().__init__(message)
        self.finding = Finding(rule, Severity.ERROR, message, path, field)


@dataclass(frozen=True)
class Difference:
    """A change, and where it applies."""

    change: Change
    variants: tuple[Variant, ...]
    everywhere: bool
    """In every feature set and profile of the new file."""

    @cached_property
    def rank(self) -> Rank:
        if self.change.impact is not Impact.BREAKING:
            return Rank[self.change.impact.name]
        return Rank.CANNOT_UPGRADE if self._is_stranded else Rank.ERROR

    @property
    def severity(self) -> Severity | None:
        """Of the finding that the check makes of it, if it makes one."""
        if self.rank is Rank.COMPATIBLE:
            return None
        return Severity.ERROR if self.is_error else Severity.WARNING

    @property
    def is_error(self) -> bool:
        return self.rank is Rank.ERROR

    @property
    def harm(self) -> Harm | None:
        """Where clusters cannot upgrade, no object is carried over to be harmed."""
        return None if self._is_stranded or not self.severity else self.change.harm

    @cached_property
    def _is_stranded(self) -> bool:
        names = [name for variant in self.variants for name in variant.feature_sets or ("",)]
        return all(name.endswith(_CANNOT_UPGRADE) for name in names)

    def cause(self, crd: str) -> str:
        if self.change.rule == _CRD_REMOVED:
            # To accept its loss from one variant is not to accept its loss from the others.
            return replace(self.change, edit=as_edit(describe(self.variants))).cause(crd)
        return self.change.cause(crd)

    def as_finding(self, crd: str, witness: Witness | None = None) -> Finding:
        change = self.change
        message = change.message
        if not self.everywhere:
            message = f"In {describe(self.variants)}: {message}"
        if self.rank is Rank.CANNOT_UPGRADE:
            message += " This is a warning, since such clusters cannot upgrade."
        return Finding(
            change.rule,
            self.severity or Severity.WARNING,
            message,
            change.path,
            change.field,
            witness,
            cause=self.cause(crd),
            harm=self.harm,
        )


class Comparer:
    """Remembers its work, since the files of one CRD are often the same but for annotations."""

    def __init__(self, *, by_kubectl: bool) -> None:
        self._by_kubectl = by_kubectl
        self._compared: list[tuple[list[object], list[Change]]] = []

    def compare(
        self, new: Crd, references: Iterable[Crd], kubernetes: KubernetesVersion
    ) -> list[Difference] | None:
        """Worst first. None if the CRD is new wherever it applies. Raises Incomparable."""
        shared = [
            (old, where)
            for old in references
            if not old.is_absent and (where := overlap(old.variant, new.variant))
        ]
        if not shared:
            return None
        found: dict[Change, list[Variant]] = {}
        for old, where in sorted(shared, key=lambda pair: _order(pair[1])):
            for change in dict.fromkeys(self._changes(old, new, kubernetes)):
                found.setdefault(change, []).append(where)
        differences = [
            Difference(
                change, merged(where), len(where) == len(shared) and _fills(where, new.variant)
            )
            for change, where in found.items()
        ]
        return sorted(differences, key=lambda each: each.rank)

    def _changes(self, old: Crd, new: Crd, kubernetes: KubernetesVersion) -> list[Change]:
        era = eras.era_of(kubernetes, CHANGES)
        if new.is_absent:
            text = "The CRD is gone, so its objects can no longer be read or written."
            find = partial(_any_object, old, era)
            return [Change(_CRD_REMOVED, Impact.BREAKING, text, find_witness=find)]
        before, after = _content(old), _content(new)
        if all(map(same, before[:2], after[:2])):
            return []
        key = [new.name, era, bool(new.variant.profiles), *before, *after]
        for known, changes in self._compared:
            if same(known, key):
                return changes
        changes = _compare(old, new, kubernetes, by_kubectl=self._by_kubectl)
        self._compared.append((key, changes))
        return changes


def merged(variants: Sequence[Variant]) -> tuple[Variant, ...]:
    """The same ground, in fewer variants where that is easy."""
    profiles_of: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for variant in variants:
        profiles_of.setdefault(variant.feature_sets, []).append(variant.profiles)
    sets_of: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for feature_sets, profiles in profiles_of.items():
        sets_of.setdefault(_union(profiles), []).append(feature_sets)
    return tuple(sorted((Variant(_union(sets), key) for key, sets in sets_of.items()), key=_order))


def describe(variants: Iterable[Variant]) -> str:
    """Such as `Default on ibm-cloud-managed`."""
    return "; ".join(
        " on ".join(", ".join(names) for names in (each.feature_sets, each.profiles) if names)
        for each in variants
    )


def _union(lists: list[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(sorted(set().union(*lists))) if all(lists) else ()


def _order(variant: Variant) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return variant.feature_sets, variant.profiles


def _fills(parts: list[Variant], whole: Variant) -> bool:
    return whole in parts or cover(parts, [whole])


def _content(crd: Crd) -> tuple[object, ...]:
    return tuple(map(crd.document.get, ("apiVersion", "spec", "status")))


def _compare(
    old: Crd, new: Crd, kubernetes: KubernetesVersion, *, by_kubectl: bool
) -> list[Change]:
    # Most runs compare only equal files, and need none of this.
    from crdtrack.checks.compatibility.definition import Definition, DefinitionPair
    from crdtrack.checks.compatibility.effort import shared_effort
    from crdtrack.checks.compatibility.upgrade import inadmissible, refusals

    era = era_of(kubernetes, CHANGES)
    try:
        after, before = _decoded(new, era, is_old=False), _decoded(old, era, is_old=True)
        with shared_effort():
            changes = list(DefinitionPair(Definition(before), Definition(after), era).changes())
        refused = refusals(before, after, era, by_kubectl=by_kubectl)
        return [*changes, *refused, *inadmissible(old, new, kubernetes)]
    except RecursionError:
        message = "The CRD is nested too deeply to be compared; flatten it."
        raise Incomparable("undecodable", message) from None


def _any_object(old: Crd, era: KubernetesVersion) -> Witness | None:
    from crdtrack.checks.compatibility.definition import Definition, DefinitionPair

    try:
        before = Definition(_decoded(old, era, is_old=True))
    except (Incomparable, RecursionError):
        return None
    pair = DefinitionPair(before, Definition(Crd({})), era)
    return pair.any_object(before.served[0]) if before.served else None


def _decoded(crd: Crd, era: KubernetesVersion, *, is_old: bool) -> Crd:
    subject = "the old CRD" if is_old else "the CRD"
    if crd.api_version not in (V1, V1BETA1):
        message = f"The apiVersion of {subject}, {crd.api_version[:80]!r}, holds no CRDs; use {V1}."
        raise Incomparable("api-not-served", message, field="" if is_old else "apiVersion")
    try:
        return decode(crd, era) if is_old else as_decoded(crd, era)
    except Undecodable as error:
        message = f"The API server cannot decode {subject}: {error}."
        raise Incomparable(
            "undecodable", message, error.path, "" if is_old else error.field
        ) from error


def _judge(given: CheckInput) -> Judgement:
    try:
        comparer = Comparer(by_kubectl=given.is_plain_file)
        differences = comparer.compare(given.crd, given.references, given.kubernetes)
    except Incomparable as error:
        return Judgement(Outcome.ERROR, (error.finding,), complete=False)
    if differences is None:
        message = "The CRD is new, so there is nothing to compare it with."
        return Judgement(Outcome.SKIP, (Finding("new-crd", Severity.WARNING, message),))
    harms = [each for each in differences if each.severity]
    findings = tuple(
        each.as_finding(
            given.crd.name, each.change.find_witness() if index < MAX_WITNESSES else None
        )
        for index, each in enumerate(harms)
    )
    errors = [each.change.rule for each in harms if each.is_error]
    complete = not any(rule in _HIDING_RULES for rule in errors)
    return Judgement(Outcome.FAIL if errors else Outcome.PASS, findings, complete)


CHECK = Check(
    name="compatibility",
    version=2 + ADMISSION.version,
    summary="Whatever worked under the old CRD still works, keeps its data and means the same.",
    behaviour=lambda kubernetes: f"{era_of(kubernetes, CHANGES)}/{ADMISSION.behaviour(kubernetes)}",
    judge=_judge,
    reference=Reference.AGAINST,
    judges_absence=True,
)
