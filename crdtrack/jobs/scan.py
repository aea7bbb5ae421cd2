"""Scanning one build, and judging stored builds again when a check has changed."""

from crdtrack import __version__
from crdtrack.config.settings import StreamConfig
from crdtrack.jobs.failures import redo_failures, update_failures
from crdtrack.jobs.judge import bases_for, judge_contents, judge_image
from crdtrack.jobs.tally import log
from crdtrack.model.builds import Build, BuildState, Stream
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.service import Service
from crdtrack.sources.repository import ImageRepository
from crdtrack.store import builds as build_store
from crdtrack.store import rulesets
from crdtrack.store.contents import save_judgements, save_ruleset
from crdtrack.store.runs import fold_again, fold_in
from crdtrack.store.streams import all_streams


def reading_settings(settings: StreamConfig) -> str:
    """All that could make an unreadable build readable."""
    return f"{__version__} {settings.kubernetes or '-'}"


def scan(
    service: Service,
    settings: StreamConfig,
    stream: Stream,
    repository: ImageRepository,
    build: Build,
) -> bool:
    """One transaction stores the build, its history and its announcement. True if this call did."""
    try:
        image = judge_image(service, repository.read(build.digest), settings.kubernetes)
    except NotFound as error:
        _record_problem(service, build, BuildState.PRUNED, error)
        log.info("%s was pruned before it could be scanned", build.name)
        return False
    except BadInput as error:
        _record_problem(service, build, BuildState.UNREADABLE, error, reading_settings(settings))
        raise
    except CrdtrackError as error:
        _record_problem(service, build, BuildState.PENDING, error)
        raise

    with service.database.write() as tx:
        if not build_store.record_scan(tx, build.id, image.save(service, tx)):
            return False
        changed = fold_in(tx, stream, build)
        update_failures(service, tx, stream.release, changed, quiet=build.baseline)
    log.info("scanned %s%s", build.name, " (baseline)" if build.baseline else "")
    return True


def rejudge(service: Service) -> None:
    """Bring all history to today's checks, so that red and green are always judged alike."""
    with service.database.read() as tx:
        outdated = {
            group: rulesets.contents_of(tx, group)
            for group, bases in rulesets.groups_in_use(tx).items()
            if bases != bases_for(group[1])
        }
    if not outdated:
        return
    log.info("the checks have changed: judging the stored builds again")
    for (_, kubernetes), contents in outdated.items():
        judgements = judge_contents(service, contents, kubernetes, {})
        with service.database.write() as tx:
            save_judgements(tx, judgements)
    with service.database.write() as tx:
        rulesets.move_groups(
            tx, {group: save_ruleset(tx, bases_for(group[1])) for group in outdated}
        )
        streams = all_streams(tx).values()
        for stream in streams:
            fold_again(tx, stream)
        redo_failures(service, tx, (stream.release for stream in streams))


def _record_problem(
    service: Service,
    build: Build,
    state: BuildState,
    error: Exception,
    read_with: str | None = None,
) -> None:
    with service.database.write() as tx:
        build_store.record_no_scan(tx, build, state, str(error), read_with)
