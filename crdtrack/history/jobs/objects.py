"""Holding a build against its stream's objects."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from crdtrack.checks.objects import Examiner, examine, kind_of
from crdtrack.checks.rules import severities_for
from crdtrack.config.streams import StreamConfig
from crdtrack.db.database import Transaction
from crdtrack.history.policy.objects import Suspect, Trial, Verdict, as_too_late, verdicts
from crdtrack.history.store.builds import newest_scanned
from crdtrack.history.store.contents import content_hash, load_crds, load_inventory
from crdtrack.history.store.runs import load_runs
from crdtrack.history.store.streams import all_streams
from crdtrack.model.builds import Build, Stream
from crdtrack.model.history import OBJECTS, InventoryEntry, Purpose, Result, Run, Subject
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Judgement, Outcome, Severity, overlap, regraded
from crdtrack.schema.crd import Crd
from crdtrack.service import Service
from crdtrack.service.tally import log
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.objects import open_objects

_Key = tuple[str, str, str]
"""A CRD's content, the Kubernetes version, and the content of the CRD that it replaces."""


class _Past(NamedTuple):
    """What a stream's history says of the objects of one variant of a CRD."""

    suspects: Sequence[Suspect]
    good: str
    """The content of the last CRD that they passed, or else of the `against` build's."""
    passes_later: bool


def with_objects(
    service: Service,
    settings: StreamConfig,
    access: RegistryAccess,
    build: Build,
    entries: Collection[InventoryEntry],
    kubernetes: KubernetesVersion,
    at_hand: Mapping[str, Crd],
) -> tuple[list[InventoryEntry], dict[str, Crd]]:
    """The entries with today's verdicts on objects, and `at_hand` with their documents."""
    kept = [entry for entry in entries if entry.purpose is not Purpose.OBJECTS]
    # Examples that pass must not close a failure of objects that the config no longer names.
    examples = [entry for entry in kept if entry.purpose is Purpose.EXAMPLES]
    with_examples = {entry.crd for entry in examples}
    shipped = [
        entry
        for entry in kept
        if entry.purpose is Purpose.SHIPPED and (settings.objects or entry.crd in with_examples)
    ]
    crds = dict(at_hand)
    if not shipped:
        return kept, crds
    with service.database.read() as tx:
        pasts = _pasts(tx, all_streams(tx)[settings.name], build, shipped)
        keys = {key for each in pasts.items() for key in _trials_needed(*each, str(kubernetes))}
        contents = {content for key in keys for content in (key[0], key[2]) if content}
        contents |= {entry.declared for entry in examples}
        stored = {**load_crds(tx, contents - crds.keys()), **crds}
    passing = [e for e in examples if not Verdict.of(stored[e.declared]).judgement.errors]
    trials = _tried(settings, access, keys, stored)
    for entry, past in pasts.items():
        own = {key[:2]: trials[key] for key in _trials_needed(entry, past, str(kubernetes))}
        today, good = (own.get((each, str(kubernetes))) for each in (entry.content, past.good))
        assert today
        for verdict in verdicts(today, past.suspects, good, own):
            if past.passes_later and verdict.judgement.outcome is Outcome.FAIL:
                verdict = as_too_late(verdict)
            if verdict.judgement.outcome is Outcome.SKIP:
                kept = [e for e in kept if not (e.crd == entry.crd and e in passing)]
            document = verdict.as_document()
            crds[content := content_hash(document)] = document
            kept.append(replace(entry, purpose=Purpose.OBJECTS, declared=content))
    return kept, crds


def _trials_needed(entry: InventoryEntry, past: _Past, kubernetes: str) -> set[_Key]:
    pairs = {(entry.content, kubernetes), (past.good, kubernetes)}
    for each in past.suspects:
        pairs |= {(each.content, each.kubernetes), (each.good, each.kubernetes)}
    return {(content, version, past.good) for content, version in pairs if content}


def _tried(
    settings: StreamConfig, access: RegistryAccess, keys: Iterable[_Key], crds: Mapping[str, Crd]
) -> dict[_Key, Trial]:
    """Try the stream's objects under each CRD. They are read once, so all meet the same."""
    examiners = {
        key: Examiner(crds[key[0]], KubernetesVersion.parse(key[1]), crds.get(key[2]))
        for key in sorted(keys)
    }
    doubts: list[Judgement | None] = [None] * len(examiners)
    if settings.objects:
        kinds = [kind_of(crds[content]) for content, _, _ in examiners]
        with open_objects(settings.objects, kinds, access) as objects:
            doubts = examine(list(examiners.values()), objects.found, ", ".join(settings.objects))
    for message in {doubt.findings[0].message for doubt in doubts if doubt}:
        log.warning("stream %s: %s", settings.name, message)
    # A lowered rule keeps its suspects, for the day when it is an error again.
    own = severities_for(OBJECTS, settings.severities)
    raised = {rule: severity for rule, severity in own.items() if severity is Severity.ERROR}
    return {
        key: Trial(
            *key[:2], crds[key[0]], [regraded(j, raised) for j in examiner.judgements(doubt)]
        )
        for (key, examiner), doubt in zip(examiners.items(), doubts, strict=True)
    }


def _pasts(
    tx: Transaction, stream: Stream, build: Build, shipped: Sequence[InventoryEntry]
) -> dict[InventoryEntry, _Past]:
    subjects = frozenset(Subject(entry.crd, OBJECTS) for entry in shipped)
    newest = newest_scanned(tx, stream)
    found = load_runs(tx, {stream.id: subjects}, {stream.id: newest}) if newest else {}
    against = load_inventory(tx, stream.against_inventory) if stream.against_inventory else []
    base = [each for each in against if each.purpose is Purpose.SHIPPED]
    return {
        entry: _past(tx, entry, build, found.get(stream.id, {}), base)
        for entry in dict.fromkeys(shipped)
    }


def _past(
    tx: Transaction,
    entry: InventoryEntry,
    build: Build,
    history: Mapping[Subject, Sequence[Run]],
    base: Sequence[InventoryEntry],
) -> _Past:
    def is_alike(other: InventoryEntry) -> bool:
        return other.crd == entry.crd and overlap(other.variant, entry.variant) is not None

    def own(run: Run) -> Run:
        alike = (r for r in run.results if r.entry.purpose is Purpose.OBJECTS and is_alike(r.entry))
        return replace(run, results=tuple(alike))

    runs = history.get(Subject(entry.crd, OBJECTS), ())
    earlier = [each for each in map(own, runs) if each.first.position <= build.position]
    last = next((run for run in reversed(earlier) if run.results), None)
    passed = (run.results[0].entry for run in reversed(earlier) if run.passes)
    good = next(passed, None) or next(filter(is_alike, base), None)
    return _Past(
        _suspects(tx, last.results, str(last.last.kubernetes)) if last else (),
        good.content if good else "",
        any(run.passes and run.last.position > build.position for run in runs),
    )


def _suspects(tx: Transaction, results: Sequence[Result], kubernetes: str) -> list[Suspect]:
    """The objects' faults in these results, with warnings that the stream has raised since."""
    documents = load_crds(tx, {result.entry.declared for result in results})
    stored = [each for key in sorted(documents) for each in Verdict.of(documents[key]).suspects]
    failed = (result for result in results if result.outcome is Outcome.FAIL)
    causes = {each.finding.cause for each in stored}
    raised = [
        Suspect(finding, result.entry.content, kubernetes, "")
        for result in failed
        for finding in result.judgement.errors
        if finding.object and finding.cause not in causes
    ]
    # Variants that overlap inherit the same ones.
    return list({(each, each.finding.cause): each for each in (*stored, *raised)}.values())
