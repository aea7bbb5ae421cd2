"""Trying everything that the config names. It scans, writes and sends nothing."""

from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from enum import StrEnum
from functools import partial
from urllib.parse import urlsplit

from crdtrack.config.schedules import longest_gap
from crdtrack.config.settings import Config
from crdtrack.config.streams import StreamConfig
from crdtrack.config.webhooks import WebhookConfig, WebhookFormat
from crdtrack.jobs.mirror import require_same_bug
from crdtrack.jobs.sources import access_for, open_source
from crdtrack.jobs.unpack import identify
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.model.people import SERVICE
from crdtrack.model.releases import Release
from crdtrack.model.text import count, did_you_mean
from crdtrack.policy.ordering import place_by_name, stem_of
from crdtrack.reports.deliveries import list_destinations
from crdtrack.reports.views import View
from crdtrack.service import Service, open_tracker
from crdtrack.sources.clusters.source import declared_reader
from crdtrack.sources.targets import read_target
from crdtrack.store import outbox
from crdtrack.store.bugs import LinkedBugFilter, load_bugs, newest_linked
from crdtrack.store.migrate import FORMAT
from crdtrack.tracker.base import Tracker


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


Remarks = Iterator[tuple[Health, str]]


def examine(config: Config) -> Examination:
    trials: dict[str, Callable[[], Remarks]] = {
        "config": partial(_config, config),
        "database": partial(_database, config),
        **{f"stream {each.name}": partial(_stream, config, each) for each in config.streams},
        "bugzilla": partial(_bugzilla, config),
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
    with closing(Service.open(config)) as service:
        with service.database.write() as tx:
            stuck = outbox.last_errors(tx)
        destinations = list_destinations(service, SERVICE).destinations
    yield Health.OK, f"{service.database.name} is writable, and in format {FORMAT}"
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


def _stream(config: Config, settings: StreamConfig) -> Remarks:
    limit = settings.stale_after or config.stale_after
    if (gap := longest_gap(settings.schedule, datetime.now(UTC))) is None or gap >= limit:
        yield Health.MEND, "it goes stale between polls; poll more often, or raise `stale_after`"
    if settings.against:
        identify(read_target(settings.against, access_for(config, settings)), settings.kubernetes)
        yield Health.OK, "its `against` build can be read"
    if declared := declared_reader(settings.declared, access_for(config, settings)):
        yield Health.OK, f"`declared` holds {count(len(declared().files), 'file')}"
    if settings.takes_uploads:
        yield Health.OK, "it takes uploads"
        return
    with closing(open_source(config, settings)) as source:
        offered = [listing.name for listing in source.listings()]
        names = sorted(filter(settings.takes, offered), key=place_by_name)
        if not names:
            others = f", only others such as {offered[0]}" if offered else ""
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


def _bugzilla(config: Config) -> Remarks:
    settings = config.bugzilla
    if settings is None:
        yield Health.NOTE, "it is not in the config, so no bug can be linked"
        return
    names = config.bugzilla_products
    for product in sorted({release.product for release in config.releases} - names.keys()):
        yield Health.MEND, f"no bug of {product} can be verified; name it in `bugzilla.products`"
    if settings.api_key() is None:
        health = Health.MEND if settings.write else Health.NOTE
        yield health, "there is no API key, so only public bugs can be read, and none written"
    with open_tracker(config) as tracker:
        for name in sorted(set(names.values())):
            if tracker.sample_bug(name):
                yield Health.OK, f"it has bugs of {name}, with the field {settings.release_field}"
            else:
                yield Health.NOTE, f"it answers, but shows no bug of {name}; check the spelling"
        if settings.api_key():
            yield from _components(config, tracker)
        _try_a_mirrored_bug(config, tracker)
    if not settings.write:
        yield Health.NOTE, "writing is off; set `bugzilla.write: true` when the plans look right"


def _components(config: Config, tracker: Tracker) -> Remarks:
    offered: set[str] = set()
    for name in sorted(set(config.bugzilla_products.values())):
        try:
            offered.update(tracker.product_values(name).components)
        except NotFound:
            yield Health.NOTE, f"there is no product {name} that crdtrack's account may file in"
            return
    owners = (owner.component for owner in config.owners.values() if owner.component)
    for name in sorted({*config.require_bugzilla().components, *owners}):
        if name.casefold() not in map(str.casefold, offered):
            yield Health.NOTE, f"it offers no component {name}{did_you_mean(name, offered)}"


def _try_a_mirrored_bug(config: Config, tracker: Tracker) -> None:
    try:
        with closing(Service.open(config)) as service, service.database.read() as tx:
            known = load_bugs(tx, newest_linked(tx, LinkedBugFilter(), limit=1))
    except CrdtrackError:
        return  # The trial of the database has said why.
    for bug in tracker.read_bugs(known):
        require_same_bug(config, known[bug.id].bug, bug)


def _webhook(config: Config, webhook: WebhookConfig) -> Remarks:
    address, keys = urlsplit(webhook.address()), webhook.signing_keys()
    trial = f"crdtrack webhook test {webhook.destination}"
    yield Health.OK, f"its settings are well formed; to send it a message, run: {trial}"
    tracked = {name for release in config.releases for name in (str(release), release.line)}
    for release in sorted(set(webhook.releases) - tracked):
        yield Health.MEND, f"no stream tracks {release}, which its `releases` names"
    if len(keys) > 1:
        yield Health.NOTE, "it signs with two secrets; drop the previous one once that is unused"
    if webhook.format is WebhookFormat.SLACK and webhook.url:
        yield Health.NOTE, "a Slack URL is a secret; move it to `url_env` or `url_file`"
    if address.scheme == "http" and address.hostname not in ("127.0.0.1", "localhost", "::1"):
        yield Health.NOTE, "its messages are not encrypted; use https"
