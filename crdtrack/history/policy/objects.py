"""What a stream's objects say of a build, given what they said of the builds before it.

No object is stored, as it may hold secrets. A verdict is, as a document beside the CRD. Objects
come and go, so one that was at fault stays a suspect until a change to the CRD clears it.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain, repeat
from typing import Any, NamedTuple

from crdtrack.checks.base import Check, CheckInput
from crdtrack.model.history import OBJECTS
from crdtrack.model.results import Finding, Harm, Judgement, Outcome, Severity
from crdtrack.schema.crd import Crd, to_v1
from crdtrack.schema.documents import value_at
from crdtrack.schema.eras import era_of
from crdtrack.schema.objects.admit import CHANGES

MOST_NAMED = 100
"""Of the objects with one fault. Each nightly would otherwise store every name again."""
_OTHERS = "and "
_GONE = (
    "The object was at fault here, and has since changed or gone, which shows no fix. "
    "Put a copy of it as it was among the stream's `objects`, or waive the failure."
)


class Suspect(NamedTuple):
    """An object's fault that no CRD has been seen to mend."""

    finding: Finding
    content: str
    """The CRD under which it was last seen."""
    kubernetes: str
    good: str
    """A CRD under which the object did not have it. Empty if none is known."""


class Verdict(NamedTuple):
    judgement: Judgement
    suspects: Sequence[Suspect] = ()

    def as_document(self) -> Crd:
        judgement = asdict(self.judgement)
        suspects = [[asdict(each.finding), *each[1:]] for each in self.suspects]
        return Crd({"kind": "VerdictOnObjects", "judgement": judgement, "suspects": suspects})

    @classmethod
    def of(cls, stored: Crd) -> "Verdict":
        def finding(fields: dict[str, Any]) -> Finding:
            harm = fields["harm"] and Harm(fields["harm"])
            return replace(Finding(**fields), severity=Severity(fields["severity"]), harm=harm)

        judgement, suspects = stored.document["judgement"], stored.document["suspects"]
        findings = tuple(map(finding, judgement["findings"]))
        return cls(
            Judgement(Outcome(judgement["outcome"]), findings, judgement["complete"]),
            [Suspect(finding(first), *rest) for first, *rest in suspects],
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


class Trial(NamedTuple):
    """Today's objects under one CRD."""

    content: str
    kubernetes: str
    crd: Crd
    judgements: Sequence[Judgement]

    def faults(self) -> set[tuple[str, str, str | None]]:
        return {_key(each) for judgement in self.judgements for each in judgement.findings}

    def unsure_of(self) -> set[str | None]:
        """The objects that may have faults which did not show. None stands for all."""
        return {f.object for each in self.judgements if not each.complete for f in each.errors}


def verdicts(
    today: Trial,
    suspects: Iterable[Suspect],
    good: Trial | None,
    trials: Mapping[tuple[str, str], Trial],
) -> list[Verdict]:
    """`good` is the last CRD that passed. `trials` go by content and Kubernetes version."""
    suspects = list(suspects)
    faults = today.faults()
    failing = {_key(finding) for each in today.judgements for finding in each.errors}
    present = [each for each in suspects if _key(each.finding) in failing]
    absent = [each for each in suspects if _key(each.finding) not in faults]
    unmended, untestable = _uncleared(today, absent, trials)
    judgements = [_with_few_names(each) for each in today.judgements]
    decided = next((each for each in judgements if each.outcome is not Outcome.ERROR), None)
    errors = list(filter(names_an_object, decided.errors if decided else ()))
    held = [
        *unmended,
        *untestable,
        *(each._replace(content=today.content, kubernetes=today.kubernetes) for each in present),
        *_new_suspects(today, errors, suspects, good),
    ]
    if unmended or untestable:
        decided = _with_suspects(decided, unmended, untestable, fails=bool(errors))
    elif suspects and not judgements:
        decided = Judgement(Outcome.PASS)
    found = [*filter(None, [decided]), *(j for j in judgements if j.outcome is Outcome.ERROR)]
    return [Verdict(each, () if index else held) for index, each in enumerate(found)]


def as_too_late(failure: Verdict) -> Verdict:
    """Turn a failure into "undecided", for a build that is scanned after a newer one passed.

    Otherwise the newer build would look like its fix.
    """
    message = "A newer build passed before these objects were read, so it may not have met them."
    why = Finding("object-undecided", Severity.ERROR, message)
    findings = (why, *failure.judgement.findings)
    return failure._replace(judgement=Judgement(Outcome.ERROR, findings, complete=False))


def _uncleared(
    today: Trial, absent: Sequence[Suspect], trials: Mapping[tuple[str, str], Trial]
) -> tuple[list[Suspect], list[Suspect]]:
    """Of the faults that do not show today: those that the CRD still has, and those that it may.

    A fault is cleared if its own CRD still finds it in today's object, or if the CRD is back at
    what took the object.
    """
    faults, unsure = {key: each.faults() for key, each in trials.items()}, today.unsure_of()
    unmended, untestable = [], []
    for each in absent:
        path, key = each.finding.path, (each.content, each.kubernetes)
        rules = _rules_at(today.crd, path)
        is_sure = unsure.isdisjoint((None, each.finding.object))
        if is_sure and _key(each.finding) in faults[key]:
            continue
        if rules == _rules_at(trials[key].crd, path):
            unmended.append(each)
        elif not (each.good and rules == _rules_at(trials[each.good, key[1]].crd, path)):
            untestable.append(each)
    return unmended, untestable


def _new_suspects(
    today: Trial, named: Iterable[Finding], known: Sequence[Suspect], good: Trial | None
) -> Iterator[Suspect]:
    """Some room is kept for the objects that a later build names."""
    failed = (each for each in today.judgements if each.outcome is Outcome.FAIL)
    hit = (finding for each in failed for finding in each.errors if finding.object)
    limited = chain(zip(named, repeat(3 * MOST_NAMED)), zip(hit, repeat(2 * MOST_NAMED)))
    keys = {_key(each.finding) for each in known}
    room = Counter(key[:2] for key in keys)
    under_good, unsure = (good.faults(), good.unsure_of()) if good else (set(), set())
    for finding, most in limited:
        if (key := _key(finding)) not in keys and room[key[:2]] < most:
            keys.add(key)
            room[key[:2]] += 1
            was_taken = key not in under_good and unsure.isdisjoint((None, finding.object))
            taken_by = good.content if good and was_taken else ""
            yield Suspect(finding, today.content, today.kubernetes, taken_by)


def _with_suspects(
    today: Judgement | None,
    unmended: Sequence[Suspect],
    untestable: Sequence[Suspect],
    *,
    fails: bool,
) -> Judgement:
    gone = dict.fromkeys(
        Finding("object-gone", Severity.WARNING, _GONE, finding.path, object=finding.object)
        for finding, *_ in (*untestable, *unmended)
    )
    if not (fails or unmended):
        return Judgement(Outcome.SKIP, tuple(gone), complete=False)
    findings = (*(today.findings if today else ()), *(each.finding for each in unmended), *gone)
    return Judgement(Outcome.FAIL, findings, not untestable and (not today or today.complete))


def _with_few_names(judgement: Judgement) -> Judgement:
    """The rest get one label, which changes with any of them, so that a waiver covers no other."""
    names = defaultdict(list)
    named = []
    for finding in judgement.findings:
        names[fault := replace(finding, object=None)].append(finding.object)
        if len(names[fault]) <= MOST_NAMED:
            named.append(finding)
    for fault, hit in names.items():
        if rest := hit[MOST_NAMED:]:
            digest = zlib.crc32(repr(sorted(map(str, rest))).encode())
            named.append(replace(fault, object=f"{_OTHERS}{len(rest)} more ({digest:08x})"))
    return replace(judgement, findings=tuple(named))


def names_an_object(finding: Finding) -> bool:
    return finding.object is not None and not finding.object.startswith(_OTHERS)


def _key(finding: Finding) -> tuple[str, str, str | None]:
    return finding.rule, finding.path, finding.object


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
