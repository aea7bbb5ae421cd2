"""Streams and builds."""

from datetime import datetime

from crdtrack.model.builds import Build, BuildState, Freshness, Phase, StreamKind
from crdtrack.model.people import Actor
from crdtrack.reports.evidence import freshness, known_streams
from crdtrack.reports.views import Page, View, one_more, paged
from crdtrack.rules import common_rules
from crdtrack.service import Service
from crdtrack.store import builds as build_store


class StreamView(View):
    name: str
    product: str
    release: str
    kind: StreamKind
    freshness: Freshness
    polled_at: datetime | None
    problem: str | None
    against: str | None
    newest_build: str | None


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


def list_streams(service: Service, reader: Actor) -> Streams:
    with service.database.read() as tx:
        streams = known_streams(service, tx)
        common = common_rules(tx)
        newest = [build_store.newest_scanned(tx, stream) for stream in streams]
    return Streams(
        streams=[
            StreamView(
                name=stream.name,
                product=stream.release.product,
                release=stream.release.line,
                kind=stream.kind,
                freshness=freshness(service, stream, common),
                polled_at=stream.polled_at,
                problem=stream.problem,
                against=stream.against,
                newest_build=build.name if build else None,
            )
            for stream, build in zip(streams, newest, strict=True)
        ]
    )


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
    return Builds(builds=[_view(build) for build in builds], next=cursor)


def _view(build: Build) -> BuildView:
    kubernetes = str(build.kubernetes) if build.kubernetes else None
    return BuildView.model_validate({**vars(build), "kubernetes": kubernetes})
