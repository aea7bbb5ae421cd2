"""The check `objects` on the command line: what `--objects` names, and bundles' examples."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from crdtrack.checks.objects import Examiner, examine, judge_examples, kind_of
from crdtrack.model.results import Judgement, Outcome
from crdtrack.model.text import count, listing
from crdtrack.offline.loaded import Loaded, LoadedCrd, name_of
from crdtrack.offline.request import OBJECTS, Request
from crdtrack.offline.results import Result

if TYPE_CHECKING:
    from crdtrack.offline.references import OtherSide


def results_of_examples(
    request: Request, targets: Sequence[Loaded], base: "OtherSide | None"
) -> Iterator[Result]:
    def judged(owned: LoadedCrd) -> list[Judgement]:
        return judge_examples(owned.crd, owned.kubernetes, owned.examples)

    former = base.loaded.owned if base and request.only_new else ()
    for target in targets:
        for each in target.owned:
            if request.wants(each.crd.name):
                known = (j for old in former if old.crd.name == each.crd.name for j in judged(old))
                yield from _results(each, target, judged(each), known)


def results_of_objects(
    request: Request,
    targets: Sequence[Loaded],
    base: "OtherSide | None",
    gone: Sequence[LoadedCrd],
    is_excluded: Callable[[str], bool],
    note: Callable[[str], None],
) -> Iterator[Result]:
    """`gone` has a placeholder for each CRD that only the base has."""
    subjects = [(each, t) for t in targets for each in t.crds if request.wants(each.crd.name)]
    names = {each.crd.name for each, _ in subjects}
    subjects += [(each, targets[0]) for each in gone if each.crd.name not in names]
    if not (subjects and request.objects):
        return
    from crdtrack.sources.objects import open_objects

    olds = [
        next((o.crd for o in base.counterparts(s)), None) if base else None for s, _ in subjects
    ]
    kinds = [kind_of(each.crd, old) for (each, _), old in zip(subjects, olds, strict=True)]
    with open_objects(request.objects, kinds, request.access, is_excluded) as objects:
        if version := objects.kubernetes:
            subjects = [
                (each._replace(kubernetes=version) if each.kubernetes_assumed else each, target)
                for each, target in subjects
            ]
        pairs = [(each, old) for (each, _), old in zip(subjects, olds, strict=True)]
        examiners = [Examiner(each.crd, each.kubernetes, old) for each, old in pairs]
        in_base = {
            index: Examiner(old, each.kubernetes, old)
            for index, (each, old) in enumerate(pairs)
            if old and request.only_new
        }
        source = name_of(request.objects)
        doubts = examine([*examiners, *in_base.values()], objects.found, source)
    for index, ((each, target), examiner) in enumerate(zip(subjects, examiners, strict=True)):
        known = in_base[index].judgements() if index in in_base else ()
        yield from _results(each, target, examiner.judgements(doubts[index]), known)
    if any(examiner.examined for examiner in examiners):
        note(_tally(examiners, source))


def _results(
    subject: LoadedCrd, target: Loaded, judgements: Iterable[Judgement], base: Iterable[Judgement]
) -> Iterator[Result]:
    known = {
        (f.rule, f.path, f.object, f.severity)
        for judgement in base
        if judgement.outcome is not Outcome.ERROR
        for f in judgement.findings
    }
    for judgement in judgements:
        version = target.image.version if target.image else None
        old = (f for f in judgement.findings if (f.rule, f.path, f.object, f.severity) in known)
        result = Result.of_crd(subject, OBJECTS, judgement, version)
        yield result._replace(preexisting=frozenset(old))


def _tally(examiners: Sequence[Examiner], source: str) -> str:
    numbers = {each.kind.resource: each.examined for each in examiners}
    without = sorted(name for name, number in numbers.items() if not number)
    lack = f", and none of {listing(without)}" if without else ""
    return f"read {count(sum(numbers.values()), 'object')} from {source}{lack}"
