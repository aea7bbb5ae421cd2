"""What each supported release's builds say of some links."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.history import Run, StreamHistory, Subject
from crdtrack.model.releases import Release
from crdtrack.policy import backports
from crdtrack.policy.backports import Reading
from crdtrack.policy.cases import Case
from crdtrack.policy.links import subject_of
from crdtrack.reports.evidence import histories_by_release, present_paths
from crdtrack.service import Service
from crdtrack.store.database import Transaction
from crdtrack.store.failures import failed_variants, first_bad_builds
from crdtrack.store.holders import holders_of
from crdtrack.store.results import load_sheets


class Readings:
    """Most links plainly pass or fail in the newest builds. History is read only for the others."""

    def __init__(
        self,
        service: Service,
        tx: Transaction,
        releases: Sequence[Release],
        links: Collection[Link],
    ) -> None:
        subjects = set(map(subject_of, links))
        newest = _newest_results(service, tx, releases, subjects)
        self._newest = _cases(service, tx, newest, links)
        failed = failed_variants(tx, subjects)
        self._in_doubt = {
            (release, link)
            for release, case in self._newest.items()
            for link in links
            if not backports.plainly_fails(case, link)
            and not backports.plainly_passes(
                case, link, failed.get((release, subject_of(link)), ())
            )
        }
        wanted: dict[Release, set[Subject]] = {}
        for release, link in self._in_doubt:
            wanted.setdefault(release, set()).add(subject_of(link))
        doubted = {link for _, link in self._in_doubt}
        self._whole = _cases(service, tx, histories_by_release(service, tx, wanted), doubted)
        self._holders = holders_of(tx, {link.crd for link in doubted})
        self._known: dict[tuple[Release, Link, bool], Reading] = {}

    def read(self, release: Release, link: Link, *, has_open_bug: bool) -> Reading:
        key = release, link, has_open_bug
        if key not in self._known:
            self._known[key] = self._read(*key)
        return self._known[key]

    def _read(self, release: Release, link: Link, has_open_bug: bool) -> Reading:
        if (release, link) not in self._in_doubt:
            return backports.read_link(self._newest[release], link)
        case = self._whole[release]
        absent = backports.read_absence(case, link, self._holders[link.crd])
        return absent or backports.read_link(case, link, has_open_bug=has_open_bug)


def _newest_results(
    service: Service, tx: Transaction, releases: Sequence[Release], subjects: Collection[Subject]
) -> dict[Release, list[StreamHistory]]:
    """Each stream with one run for a subject: its newest eligible build, or its open failure."""
    streams = histories_by_release(service, tx, dict.fromkeys(releases, ()))
    heads = (stream.newest_eligible for each in streams.values() for stream in each)
    sheets = load_sheets(tx, (build.id for build in heads if build), subjects)
    began = first_bad_builds(tx, subjects)

    def with_results(stream: StreamHistory) -> StreamHistory:
        if not (head := stream.newest_eligible):
            return stream
        since = began.get(stream.stream.id, {}) if head == stream.newest else {}
        runs = {
            subject: (Run(since.get(subject, head), head, results),)
            for subject, results in sheets[head.id].items()
        }
        return replace(stream, runs=runs)

    return {release: list(map(with_results, each)) for release, each in streams.items()}


def _cases(
    service: Service,
    tx: Transaction,
    streams: dict[Release, list[StreamHistory]],
    links: Collection[Link],
) -> dict[Release, Case]:
    paths = present_paths(tx, links, [stream for each in streams.values() for stream in each])
    return {
        release: Case(Bug(0), service.now(), (), release, streams=each, paths=paths)
        for release, each in streams.items()
    }
