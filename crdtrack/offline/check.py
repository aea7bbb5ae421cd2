"""Run checks on targets, with no config and no database."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.catalog import CHECKS, find_check
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile, ReleaseImage
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.model.text import count, did_you_mean, one_line
from crdtrack.offline.results import Result
from crdtrack.schema.crd import Crd
from crdtrack.schema.eras import newest_serving
from crdtrack.schema.reader import may_hold_crd, read_crds
from crdtrack.sources.targets import read_target


def check_targets(
    targets: Sequence[str],
    *,
    checks: Sequence[str] = (),
    crds: Sequence[str] = (),
    kubernetes: KubernetesVersion | None = None,
) -> list[Result]:
    """At least one result. Naming no `checks`, or no `crds`, means all of them."""
    if kubernetes and kubernetes.major != 1:
        raise BadInput(f"there is no Kubernetes {kubernetes}; give 1.Y, not an OpenShift release")
    chosen = [find_check(name) for name in dict.fromkeys(checks or CHECKS)]
    run = _Run(chosen, frozenset(crds), kubernetes)
    targets = list(dict.fromkeys(targets))
    results: list[Result] = []
    for target in targets:
        try:
            results += run.target(target)
        except CrdtrackError as error:
            if len(targets) == 1:
                raise
            results.append(Result(target, _unreadable(str(error))))

    where = _describe(targets)
    if absent := [name for name in crds if name not in run.names_seen]:
        hints = _unread_files(results) + _suggestion(absent[0], run.names_seen)
        raise NotFound(f"there is no CRD named {absent[0]!r} in {where}{hints}")
    if not results:
        raise NotFound(f"there is no CustomResourceDefinition to check in {where}")
    return results


@dataclass
class _Run:
    checks: list[Check]
    only: frozenset[str]
    kubernetes: KubernetesVersion | None
    names_seen: set[str] = field(default_factory=set)

    def target(self, target: str) -> Iterator[Result]:
        manifests = read_target(target)
        image = manifests.image
        if image and not (self.kubernetes or image.kubernetes):
            raise BadInput(f"{target} does not state its Kubernetes version; give --kubernetes")
        for file in manifests.files:
            # An image holds templates that are not YAML, so there only likely files are parsed.
            if file.problem or not image or may_hold_crd(file.data):
                yield from self._file(file, image)

    def _file(self, file: ManifestFile, image: ReleaseImage | None) -> Iterator[Result]:
        version = image.version if image else None
        stated = self.kubernetes or (image.kubernetes if image else None)
        try:
            crds = [crd for crd in _crds_in(file) if not crd.deleted]
        except BadInput as error:
            yield Result(file.path, _unreadable(str(error)), file.operator, version)
            return
        self.names_seen.update(crd.name for crd in crds)
        for crd in crds:
            if self.only and crd.name not in self.only:
                continue
            given = CheckInput(crd, stated or newest_serving(crd.api_version), stated is None)
            for check in self.checks:
                yield Result(
                    file=file.path,
                    judgement=check.judge(given),
                    operator=file.operator,
                    version=version,
                    crd=crd.name,
                    variant=crd.variant,
                    check=check.name,
                    kubernetes=given.kubernetes,
                )


def _crds_in(file: ManifestFile) -> list[Crd]:
    if file.problem:
        raise BadInput(f"{file.path}: {file.problem}")
    return read_crds(file.data, file.path)


def _unreadable(message: str) -> Judgement:
    finding = Finding("unreadable", Severity.ERROR, message)
    return Judgement(Outcome.ERROR, (finding,), complete=False)


def _describe(targets: list[str]) -> str:
    if len(targets) > 1:
        return "any of the targets"
    return "standard input" if targets == ["-"] else one_line(targets[0])


def _unread_files(results: list[Result]) -> str:
    causes = [result.judgement.findings[0].message for result in results if result.crd is None]
    return f"; {count(len(causes), 'file')} could not be read ({causes[0]})" if causes else ""


def _suggestion(name: str, known: set[str]) -> str:
    """People type the plural alone, as they would to `oc`."""
    in_a_group = sorted(full for full in known if full.startswith(f"{name}."))
    return f"; did you mean {in_a_group[0]}?" if in_a_group else did_you_mean(name, sorted(known))
