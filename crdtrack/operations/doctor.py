"""Trying everything that the config names. It scans, writes and sends nothing."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

from crdtrack.bugs.jobs.mirror import require_same_bug
from crdtrack.bugs.store.mirror import LinkedBugFilter, load_bugs, newest_linked
from crdtrack.config.fields import longest_gap
from crdtrack.config.settings import Config
from crdtrack.config.streams import StreamConfig
from crdtrack.config.webhooks import WebhookConfig, WebhookFormat
from crdtrack.db.migrate import FORMAT
from crdtrack.db.state import unconfirmed_restore
from crdtrack.features import open_service
from crdtrack.history.evidence import stream_doubts
from crdtrack.history.jobs.unpacking import access_for, against_build, identify, open_source
from crdtrack.history.policy.builds import place_by_name, stem_of
from crdtrack.history.store.builds import newest_scanned, unscanned_builds
from crdtrack.history.store.streams import all_streams
from crdtrack.model.builds import Doubt, DoubtKind
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.model.network import is_loopback
from crdtrack.model.objects import UnreadObjects
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.model.releases import Release
from crdtrack.model.text import count, did_you_mean
from crdtrack.outbox import store as outbox
from crdtrack.outbox.views import list_destinations
from crdtrack.scheduler.views import queue_problem
from crdtrack.service import Service, sites_of
from crdtrack.service.views import View
from crdtrack.sources.clusters.source import declared_reader
from crdtrack.sources.objects import open_objects
from crdtrack.trackers.base import Site, Tracker

_STANDARD_SECRET_BYTES = 24


class Health(StrEnum):
    OK = "ok"
    NOTE = "note"
    MEND = "mend"


class Diagnosis(View):
    subject: str
    health: Health
    message: str


class Examination(View):
    healthy: bool
    diagnoses: list[Diagnosis]


class _Polled(NamedTuple):
    had_builds: bool = False
    doubts: tuple[Doubt, ...] = ()
    waiting: frozenset[str] = frozenset()
    """The builds that only wait for their turn to be scanned."""


Remarks = Iterator[tuple[Health, str]]


def examine_service(service: Service, actor: Actor) -> Examination:
    actor.require(Role.ADMIN, "examining the service")
    return examine(service.config)


def examine(config: Config) -> Examination:
    polled, sites = _as_last_polled(config), sites_of(config)
    trials: dict[str, Callable[[], Remarks]] = {
        "config": partial(_config, config),
        "database": partial(_database, config),
        **{
            f"stream {each.name}": partial(_stream, config, each, polled.get(each.name, _Polled()))
            for each in config.streams
        },
        **{name: partial(_tracker, config, sites[name]) for name in config.trackers or sites},
        "oidc": partial(_oidc, config),
        **{
            f"webhook {each.destination}": partial(_webhook, config, each)
            for each in config.webhooks
        },
    }
    diagnoses = [
        Diagnosis(subject=subject, health=health, message=message)
        for subject, trial in trials.items()
        for health, message in _to_the_first_error(trial())
    ]
    return Examination(
        healthy=all(d.health is not Health.MEND for d in diagnoses), diagnoses=diagnoses
    )


def _to_the_first_error(remarks: Remarks) -> Remarks:
    try:
        yield from remarks
    except CrdtrackError as error:
        yield Health.MEND, str(error)


def _config(config: Config) -> Remarks:
    if config.streams:
        yield (
            Health.OK,
            f"{count(len(config.streams), 'stream')} of {count(len(config.releases), 'release')}",
        )
    else:
        yield Health.MEND, "there are no streams, so nothing is checked; add one under `streams`"


def _database(config: Config) -> Remarks:
    with closing(open_service(config)) as service:
        with service.database.write() as tx:
            stuck = outbox.last_errors(tx)
            restored_at, jobs_problem = unconfirmed_restore(tx), queue_problem(service, tx)
        destinations = list_destinations(service, SERVICE).destinations
    yield Health.OK, f"{service.database.name} is writable, and in format {FORMAT}"
    if restored_at:
        step = "check what may have been lost, then run: crdtrack db confirm"
        yield Health.MEND, f"it was restored at {restored_at:%Y-%m-%d %H:%M} UTC; {step}"
    if jobs_problem:
        yield Health.MEND, jobs_problem
    for each in destinations:
        if not each.configured:
            left = count(each.waiting + each.dead, "undelivered message")
            yield Health.NOTE, f"{each.name} has left the config, with {left}"
            continue
        if each.name in stuck:
            yield Health.MEND, f"messages for {each.name} are waiting: {stuck[each.name]}"
        if each.dead:
            dead = count(each.dead, "dead letter")
            yield Health.MEND, f"{each.name} has {dead}; run: crdtrack webhook replay {each.name}"


def _stream(config: Config, settings: StreamConfig, polled: _Polled) -> Remarks:
    for doubt in polled.doubts:
        if doubt.kind is DoubtKind.BUILD_UNREAD and doubt.build in polled.waiting:
            yield Health.NOTE, f"{doubt.build} waits to be scanned"
        else:
            yield Health.MEND, f"{doubt.message} {doubt.step}"
    limit = settings.stale_after or config.stale_after
    if (gap := longest_gap(settings.schedule, datetime.now(UTC))) is None or gap >= limit:
        yield Health.MEND, "it goes stale between polls; poll more often, or raise `stale_after`"
    if settings.against:
        identify(against_build(config, settings), settings.kubernetes)
        yield Health.OK, "its `against` build can be read"
    if declared := declared_reader(settings.declared, access_for(config, settings)):
        yield Health.OK, f"`declared` holds {count(len(declared().files), 'file')}"
    if settings.objects:
        with open_objects(settings.objects, (), access_for(config, settings)) as objects:
            unread = next((each for each in objects.found if isinstance(each, UnreadObjects)), None)
        yield (Health.MEND, unread.message) if unread else (Health.OK, "it reaches its `objects`")
    if settings.takes_uploads:
        yield Health.OK, "it takes uploads"
        return
    said = any(doubt.kind is DoubtKind.NOTHING_LISTED for doubt in polled.doubts)
    yield from _source(config, settings, must_list=polled.had_builds and not said)


def _as_last_polled(config: Config) -> dict[str, _Polled]:
    """A stream that was never polled is left out, so that a new installation can pass."""
    try:
        with closing(open_service(config)) as service, service.database.read() as tx:
            doubts = stream_doubts(service, tx)
            return {
                name: _Polled(
                    newest_scanned(tx, stream) is not None,
                    doubts.get(name, ()),
                    frozenset(b.name for b in unscanned_builds(tx, stream) if not b.problem),
                )
                for name, stream in all_streams(tx).items()
                if stream.polled_at
            }
    except CrdtrackError:
        return {}  # The trial of the database says why.


def _source(config: Config, settings: StreamConfig, *, must_list: bool) -> Remarks:
    with closing(open_source(config, settings)) as source:
        offered = [listing.name for listing in source.listings()]
        names = sorted(filter(settings.takes, offered), key=place_by_name)
        if not names:
            others = f", only others such as {offered[0]}" if offered else ""
            # A cluster that has moved to its next release still offers a build.
            if must_list and not (offered and settings.of_clusters):
                yield Health.MEND, f"it had builds, and now lists none{others}"
            else:
                yield Health.NOTE, f"it answers, but has no build for this stream{others}"
            return
        lines = {Release.named_by(settings.product, name) for name in names} - {None}
        if len(lines) > 1:
            yield Health.NOTE, "its builds are of several minor versions; `builds` can narrow them"
        if len(stems := sorted(set(filter(None, map(stem_of, names))))) > 1:
            yield Health.NOTE, f"it mixes {stems[0]}* with {stems[1]}*; `builds` can narrow them"
        try:
            _, kubernetes = identify(source.read(source.locate(names[-1])), settings.kubernetes)
        except BadInput as error:
            raise BadInput(f"{names[-1]}: {error}") from error
    yield Health.OK, f"{count(len(names), 'build')}; read {names[-1]}, for Kubernetes {kubernetes}"


def _tracker(config: Config, site: Site) -> Remarks:
    if not site.is_configured:
        yield Health.NOTE, "it is not in the config, so no bug can be linked"
        return
    settings, ours = site.settings, {release.product for release in config.releases}
    for product in sorted(ours - config.products.keys()):
        yield Health.MEND, f"no bug of {product} can be verified; name it in `{site.name}.products`"
    if settings.api_key() is None:
        health = Health.MEND if settings.write else Health.NOTE
        lack = f"there is no secret in {settings.key_variable}"
        yield health, f"{lack}, so only public bugs can be read, and none written"
    with closing(site.connect(time.sleep)) as tracker:
        for name in site.products:
            if tracker.sample_bug(name):
                yield Health.OK, f"it has bugs of {name}, with the field {settings.release_field}"
            else:
                yield Health.NOTE, f"it answers, but shows no bug of {name}; check the spelling"
        if not site.products:
            lack = "no new bug is looked for or filed here"
            yield Health.NOTE, f"{lack}; to change that, name a product in `{site.name}.products`"
        elif settings.api_key():
            yield from _components(config, site, tracker)
        _try_a_mirrored_bug(config, site, tracker)
    if not settings.write:
        yield (
            Health.NOTE,
            f"writing is off; set `{site.name}.write: true` when the plans look right",
        )


def _components(config: Config, site: Site, tracker: Tracker) -> Remarks:
    offered: set[str] = set()
    for name in site.products:
        try:
            offered.update(tracker.product_values(name).components)
        except NotFound:
            place = f"{site.settings.product_key} {name}"
            yield Health.NOTE, f"there is no {place} that crdtrack's account may file in"
            return
    # An owner's component may be in the other tracker.
    has_all = all(each.tracker == site.name for each in config.products.values())
    owners = (owner.component for owner in config.owners.values() if owner.component and has_all)
    for name in sorted({*site.settings.components, *owners}):
        if name.casefold() not in map(str.casefold, offered):
            yield Health.NOTE, f"it offers no component {name}{did_you_mean(name, offered)}"


def _try_a_mirrored_bug(config: Config, site: Site, tracker: Tracker) -> None:
    try:
        with closing(open_service(config)) as service, service.database.read() as tx:
            known = load_bugs(tx, newest_linked(tx, LinkedBugFilter(tracker=site.name), limit=1))
    except CrdtrackError:
        return  # The trial of the database has said why.
    for bug in tracker.read_bugs(known):
        require_same_bug(site, known[bug.id].bug, bug)


def _oidc(config: Config) -> Remarks:
    settings = config.web.oidc
    if settings is None:
        return
    from crdtrack.sources.identity_provider import try_client

    root = (config.public_url or "http://127.0.0.1:8080").rstrip("/")
    answer = try_client(settings, f"{root}/sign-in/oidc/callback")
    if answer == "invalid_grant":
        yield Health.OK, f"{settings.issuer} answers, and does not refuse the client or its secret"
    else:
        yield (
            Health.NOTE,
            f"{settings.issuer} answers, but not as expected ({answer}); sign in once",
        )
    if settings.default_role_for_everyone:
        yield Health.NOTE, f"anyone whom it signs in gets the role {settings.default_role}"


def _webhook(config: Config, webhook: WebhookConfig) -> Remarks:
    address, keys = urlsplit(webhook.address()), webhook.signing_keys()
    trial = f"crdtrack webhook test {webhook.destination}"
    yield Health.OK, f"its settings are well formed; to send it a message, run: {trial}"
    tracked = {name for release in config.releases for name in (str(release), release.line)}
    for release in sorted(set(webhook.releases) - tracked):
        yield Health.MEND, f"no stream tracks {release}, which its `releases` names"
    if keys and len(keys[0]) < _STANDARD_SECRET_BYTES:
        yield (
            Health.MEND,
            f"its secret has {len(keys[0])} bytes, and Standard Webhooks asks for at least "
            f'{_STANDARD_SECRET_BYTES}; rotate it to: echo "whsec_$(openssl rand -base64 32)"',
        )
    if len(keys) > 1:
        yield Health.NOTE, "it signs with two secrets; drop the previous one once that is unused"
    if webhook.format is WebhookFormat.SLACK and webhook.url:
        yield Health.NOTE, "a Slack URL is a secret; move it to `url_env` or `url_file`"
    if address.scheme == "http" and not is_loopback(address.hostname):
        yield Health.NOTE, "its messages are not encrypted; use https"
