"""Streams and builds."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from crdtrack.model.builds import Build, BuildState, Doubt, Freshness, Phase, Stream, StreamKind
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.history import StreamHistory
from crdtrack.model.people import Actor
from crdtrack.model.text import did_you_mean
from crdtrack.policy.trust import doubts
from crdtrack.reports.evidence import known_streams, stream_histories
from crdtrack.reports.views import Page, View, one_more, paged
from crdtrack.service import Service
from crdtrack.store import builds as build_store
from crdtrack.store.database import Transaction


class StreamView(View):
    name: str
    product: str
    release: str
    kind: StreamKind
    freshness: Freshness
    doubts: tuple[Doubt, ...] = Field(description="Why its evidence cannot be trusted now.")
    polled_at: datetime | None
    problem: str | None
    against: str | None
    newest_build: str | None = Field(description="The newest that was scanned.")
    newest_build_id: int | None
    newest_built_at: datetime | None


class Streams(View):
    streams: list[StreamView]


class BuildView(View):
    id: int
    stream: str
    name: str
    digest: str
    image_digest: str | None
    target: str
    built_at: datetime
    state: BuildState
    phase: Phase | None
    baseline: bool
    problem: str | None
    version: str | None
    kubernetes: str | None
    scanned_at: datetime | None


class Builds(Page):
    builds: list[BuildView]


def list_streams(service: Service, reader: Actor, *, release: str | None = None) -> Streams:
    with service.database.read() as tx:
        only = service.release(tx, release) if release else None
        streams = [each for each in known_streams(service, tx) if only in (None, each.release)]
        return Streams(streams=stream_views(service, tx, streams))


def stream_views(service: Service, tx: Transaction, streams: Sequence[Stream]) -> list[StreamView]:
    histories = stream_histories(service, tx, {stream.release for stream in streams}, ())

    def view(history: StreamHistory) -> StreamView:
        stream, build = history.stream, history.newest
        return StreamView(
            name=stream.name,
            product=stream.release.product,
            release=stream.release.line,
            kind=stream.kind,
            freshness=history.freshness,
            doubts=doubts(history),
            polled_at=stream.polled_at,
            problem=stream.problem,
            against=stream.against,
            newest_build=build.name if build else None,
            newest_build_id=build.id if build else None,
            newest_built_at=build.built_at if build else None,
        )

    by_name = {history.stream.name: history for history in histories}
    return [view(by_name[stream.name]) for stream in streams]


def list_builds(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    stream: str | None = None,
    name: str | None = None,
    state: BuildState | None = None,
    after: int = 0,
    limit: int | None = None,
) -> Builds:
    with service.database.read() as tx:
        found = build_store.list_builds(
            tx,
            release=service.release(tx, release) if release else None,
            stream=stream,
            name=name,
            state=state,
            after=after,
            limit=one_more(limit),
        )
    builds, cursor = paged(found, limit, lambda build: build.id)
    return Builds(builds=[build_view(build) for build in builds], next=cursor)


def find_build(tx: Transaction, build_id: int) -> Build:
    build = build_store.builds_by_id(tx, [build_id]).get(build_id)
    if build is None or build.stream is None:
        raise NotFound(f"no stream has a build {build_id}")
    return build


def find_stream(streams: Sequence[Stream], name: str) -> Stream:
    by_name = {stream.name: stream for stream in streams}
    if name not in by_name:
        raise NotFound(f"there is no stream {name} here{did_you_mean(name, by_name)}")
    return by_name[name]


def page_start(tx: Transaction, stream: str | None, after: int) -> Build | None:
    """The build that a page of one stream's builds goes back from."""
    build = find_build(tx, after) if after else None
    if build and build.stream != stream:
        raise BadInput(f"to go back from build {after}, name its stream, {build.stream}")
    return build


def build_view(build: Build) -> BuildView:
    kubernetes = str(build.kubernetes) if build.kubernetes else None
    return BuildView.model_validate({**vars(build), "kubernetes": kubernetes})
