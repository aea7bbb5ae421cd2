"""What a stream's objects say of a build, given what they said of the builds before it.

No object is stored, as it may hold secrets. A verdict is, as a document beside the CRD. Objects
come and go, so one that was at fault stays a suspect, and a finding of the failure, until a change
to the CRD clears it. Where a fault hits too many to keep their names, they are also one suspect
together: a crowd, which is known by its label, and is gone once any object joins or leaves it.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from crdtrack.checks.base import Check, CheckInput
from crdtrack.model.history import OBJECTS
from crdtrack.model.objects import OBJECT_GONE
from crdtrack.model.results import Finding, Harm, Judgement, Outcome, Severity, regraded
from crdtrack.schema.crd import Crd, to_v1
from crdtrack.schema.documents import value_at
from crdtrack.schema.eras import era_of
from crdtrack.schema.objects.admit import CHANGES

_MOST_SHOWN = 100
_MOST_KEPT = 1000
"""Of the names of objects with one fault. A nightly would otherwise store them all again."""
_LABEL = re.compile(r"and (\d+) more \([0-9a-f]{8}\)")
_GONE = (
    "The object was at fault here, and has since changed or gone, which shows no fix. "
    "Put a copy of it as it was among the stream's `objects`, or waive the failure."
)
_CROWD_GONE = (
    "Too many objects were at fault here to keep their names, and they are no longer the same "
    "ones, so they can show no fix. Undo the change to the CRD, or waive the failure."
)


class _Fault(NamedTuple):
    """What a finding says, whichever object it is about."""

    rule: str
    path: str
    cause: str

    @classmethod
    def of(cls, finding: Finding) -> "_Fault":
        return cls(finding.rule, finding.path, finding.cause or finding.message)


class Suspect(NamedTuple):
    """An object's fault, or a crowd's, that no CRD has been seen to mend."""

    finding: Finding
    content: str
    """The CRD under which it was last seen."""
    kubernetes: str
    good: str
    """A CRD under which the object did not have it. Empty if none is known."""

    @property
    def name(self) -> str:
        return self.finding.object or ""

    @property
    def is_crowd(self) -> bool:
        return bool(_LABEL.fullmatch(self.name))

    def named(self, name: str) -> "Suspect":
        return self._replace(finding=replace(self.finding, object=name))


class Verdict(NamedTuple):
    judgement: Judgement
    suspects: Sequence[Suspect] = ()

    def as_document(self) -> Crd:
        names = defaultdict(list)
        for each in self.suspects:
            names[each.named(""), each.finding.cause].append(each.name)
        suspects = [[asdict(each.finding), *each[1:], hit] for (each, _), hit in names.items()]
        judgement = asdict(self.judgement)
        return Crd({"kind": "VerdictOnObjects", "judgement": judgement, "suspects": suspects})

    @classmethod
    def of(cls, stored: Crd) -> "Verdict":
        def finding(fields: dict[str, Any]) -> Finding:
            enums = {"severity": Severity, "usual_severity": Severity, "harm": Harm}
            typed: dict[str, Any] = {k: fields[k] and enum(fields[k]) for k, enum in enums.items()}
            return Finding(**fields | typed)

        judgement, suspects = stored.document["judgement"], stored.document["suspects"]
        findings = tuple(map(finding, judgement["findings"]))
        groups = ((Suspect(finding(first), *rest), names) for first, *rest, names in suspects)
        return cls(
            Judgement(Outcome(judgement["outcome"]), findings, judgement["complete"]),
            [each.named(name) for each, names in groups for name in names],
        )


def _judge(given: CheckInput) -> Judgement:
    return Verdict.of(given.references[0]).judgement


CHECK = Check(
    name=OBJECTS,
    version=1,
    summary="The custom resources that exist are still accepted, served and whole.",
    behaviour=lambda kubernetes: str(era_of(kubernetes, CHANGES)),
    judge=_judge,
)


@dataclass(frozen=True)
class Trial:
    """Today's objects under one CRD."""

    content: str
    kubernetes: str
    crd: Crd
    judgements: Sequence[Judgement]

    def finds(self, suspect: Suspect) -> bool:
        return suspect.name in self._names.get(_Fault.of(suspect.finding), ())

    def finds_alike(self, suspect: Suspect) -> bool:
        """By the same rule at the same path, whatever the cause."""
        place = suspect.finding.rule, suspect.finding.path
        return any(suspect.name in hit for fault, hit in self._names.items() if fault[:2] == place)

    def may_hide(self, suspect: Suspect) -> bool:
        """Whether the object, or any in the crowd, may have faults which did not show."""
        if suspect.is_crowd:
            return bool(self._unsure)
        return not self._unsure.isdisjoint((None, suspect.name))

    def takes(self, suspect: Suspect) -> bool:
        """Whether the object, or all of the crowd, is known to have no such fault."""
        if suspect.is_crowd:
            place = suspect.finding.rule, suspect.finding.path
            return not self._unsure and all(fault[:2] != place for fault in self._names)
        return not (self.may_hide(suspect) or self.finds_alike(suspect))

    @cached_property
    def _names(self) -> dict[_Fault, set[str]]:
        """The objects that have each fault, and their label as a crowd."""
        found = _by_fault(finding for each in self.judgements for finding in each.findings)
        return {fault: {*hit, _label(hit)} for fault, hit in found.items()}

    @cached_property
    def _unsure(self) -> set[str | None]:
        """None stands for all objects."""
        return {f.object for each in self.judgements if not each.complete for f in each.errors}


def verdicts(
    today: Trial,
    suspects: Collection[Suspect],
    good: Trial | None,
    trials: Mapping[tuple[str, str], Trial],
) -> list[Verdict]:
    """`good` is the last CRD that passed. `trials` go by content and Kubernetes version.

    The judgements get the check's own severities back, as a stream can change its settings.
    """
    absent = (each for each in suspects if not today.finds(each))
    unmended, untestable = _uncleared(today, absent, trials)
    gone = _with_crowds_joined([*unmended, *untestable])
    decided = next((each for each in today.judgements if each.outcome is not Outcome.ERROR), None)
    errors = decided.errors if decided else ()
    held = _held(today, errors, suspects, gone, good)
    if gone and (errors or unmended):
        found = (*(decided.findings if decided else ()), *(each.finding for each in gone))
        is_complete = not untestable and (not decided or decided.complete)
        decided = Judgement(Outcome.FAIL, (*found, *map(_why_gone, gone)), is_complete)
    elif gone:
        decided = Judgement(Outcome.SKIP, tuple(map(_why_gone, gone)), complete=False)
    elif suspects and not today.judgements:
        decided = Judgement(Outcome.PASS)
    undecided = (each for each in today.judgements if each.outcome is Outcome.ERROR)
    return [
        Verdict(regraded(_with_few_names(each), {}), () if index else held)
        for index, each in enumerate(filter(None, [decided, *undecided]))
    ]


def as_too_late(failure: Verdict) -> Verdict:
    """Turn a failure into "undecided", for a build that is scanned after a newer one passed.

    Otherwise the newer build would look like its fix.
    """
    message = "A newer build passed before these objects were read, so it may not have met them."
    why = Finding("object-undecided", Severity.ERROR, message)
    findings = (why, *failure.judgement.findings)
    return failure._replace(judgement=Judgement(Outcome.ERROR, findings, complete=False))


def _uncleared(
    today: Trial, absent: Iterable[Suspect], trials: Mapping[tuple[str, str], Trial]
) -> tuple[list[Suspect], list[Suspect]]:
    """Of the faults that do not show today: those that the CRD still has, and those that it may.

    A fault is cleared if its own CRD still finds it in today's object, or if the CRD is back at
    what took the object.
    """

    @cache
    def is_as_in(content: str, kubernetes: str, path: str) -> bool:
        return _rules_at(today.crd, path) == _rules_at(trials[content, kubernetes].crd, path)

    unmended, untestable = [], []
    for each in absent:
        # If the object fails there for another cause, that suspect takes over.
        is_accounted_for = today.finds_alike(each) or not today.may_hide(each)
        if is_accounted_for and trials[each.content, each.kubernetes].finds(each):
            continue
        if is_as_in(each.content, each.kubernetes, each.finding.path):
            unmended.append(each)
        elif not (each.good and is_as_in(each.good, each.kubernetes, each.finding.path)):
            untestable.append(each)
    return unmended, untestable


def _with_crowds_joined(gone: Sequence[Suspect]) -> list[Suspect]:
    """Each fault keeps one crowd for all that are gone, or a busy cluster would add one a night."""
    crowds = defaultdict(list)
    for each in gone:
        if each.is_crowd:
            crowds[_Fault.of(each.finding)].append(each)
    joined = [each for each in gone if not each.is_crowd]
    for first, *others in crowds.values():
        labels = {each.name for each in (first, *others)}
        good = first.good if all(each.good == first.good for each in others) else ""
        name = _label(labels) if len(labels) > 1 else first.name
        joined.append(first.named(name)._replace(good=good))
    return joined


def _held(
    today: Trial,
    errors: Iterable[Finding],
    known: Iterable[Suspect],
    gone: Sequence[Suspect],
    good: Trial | None,
) -> list[Suspect]:
    """The suspects that the next build inherits, in an order that does not depend on the past."""
    was_good = {(_Fault.of(each.finding), each.name): each.good for each in known}

    def seen(fault: _Fault, finding: Finding) -> Suspect:
        new = Suspect(finding, today.content, today.kubernetes, "")
        taken_by = good.content if good and good.takes(new) else ""
        return new._replace(good=was_good.get((fault, new.name), taken_by))

    held, lost = list(gone), _by_fault(each.finding for each in gone if not each.is_crowd)
    for fault, hit in _by_fault(errors).items():
        names = sorted(hit, key=lambda name: ((fault, name) not in was_good, name))
        room = max(_MOST_KEPT - len(lost.get(fault, ())), 0)
        held += [seen(fault, hit[name]) for name in names[:room]]
        if names[room:]:
            held.append(seen(fault, replace(hit[names[room]], object=_label(hit))))
    return sorted(held, key=lambda each: (_Fault.of(each.finding), each.name))


def _why_gone(suspect: Suspect) -> Finding:
    message, name = (_CROWD_GONE, None) if suspect.is_crowd else (_GONE, suspect.name)
    return Finding(OBJECT_GONE, Severity.WARNING, message, suspect.finding.path, object=name)


def _with_few_names(judgement: Judgement) -> Judgement:
    """The rest get one label, which changes with any of them, so that a waiver covers no other."""
    shown = []
    for hit in _by_fault(judgement.findings).values():
        names = sorted(name for name in hit if not _LABEL.fullmatch(name))[:_MOST_SHOWN]
        shown += [hit[name] for name in names]
        if len(hit) > len(names):
            shown.append(replace(hit[max(hit)], object=_label(hit)))
    return replace(judgement, findings=tuple(shown))


def _by_fault(findings: Iterable[Finding]) -> dict[_Fault, dict[str, Finding]]:
    """And then by the object's name."""
    found: dict[_Fault, dict[str, Finding]] = {}
    for each in findings:
        found.setdefault(_Fault.of(each), {}).setdefault(each.object or "", each)
    return found


def _label(names: Collection[str]) -> str:
    """Counts the objects that are not shown, and digests all. Some names may be of crowds."""
    crowds = [int(match[1]) for name in names if (match := _LABEL.fullmatch(name))]
    count = max(len(names) - len(crowds) - _MOST_SHOWN, *crowds, 1)
    return f"and {count} more ({zlib.crc32(repr(sorted(names)).encode()):08x})"


def _rules_at(crd: Crd, path: str) -> object:
    """All of a CRD that can decide what happens at a path of an object."""
    spec = to_v1(crd).document.get("spec")
    versions = value_at(spec, "versions")
    return (
        crd.preserves_unknown_fields,
        value_at(spec, "conversion", "strategy") == "Webhook",
        [
            [value_at(each, key) for key in ("name", "served", "storage", "subresources")]
            + [_along(value_at(each, "schema", "openAPIV3Schema"), path)]
            for each in (versions if isinstance(versions, list) else ())
        ],
    )


def _along(schema: Any, path: str) -> Any:
    """Without descriptions, and without the fields that are neither above the path nor below."""
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key != "description"}
    for key in kept.keys() & {"items", "additionalProperties"}:
        kept[key] = _along(kept[key], path)
    if isinstance(fields := kept.get("properties"), dict):
        kept["properties"] = {
            name: _along(field, path[len(name) + 1 :])
            for name, field in fields.items()
            if not path or f"{path}.".startswith(f"{name}.")
        }
    return kept
